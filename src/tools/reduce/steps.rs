//! The ways to make functions smaller, the boldest first. A step may give invalid IR, which the reader then refuses.

use crate::ir::{
    Attributes, BlockId, Definition, Flag, Function, Parameter, Platform, Scalar, Terminator, Type,
    ValueId,
};
use dashu_int::{UBig, ops::BitTest};
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug)]
pub enum Replacement {
    Operand(usize),
    Zero,
    NewArgument,
}

#[derive(Clone, Debug)]
pub enum Edit {
    /// Removes every instruction whose result is not used.
    Sweep,
    Jump(BlockId, BlockId),
    /// Joins a block with the one that it jumps to.
    Merge(BlockId),
    DropFlag(ValueId, Flag),
    DropCallAttributes(ValueId),
    DropAttributes(Option<usize>),
    DropPromises,
    Constant(ValueId, Scalar),
}

#[derive(Clone, Debug)]
pub enum Step {
    One(usize, Edit),
    /// Removes these instructions, each given with its function.
    Replace(Vec<(usize, ValueId)>, Replacement),
    DropParameter(usize),
    /// The byte order and the denormal modes.
    DropEnvironment,
    /// Keeps these lanes of each vector of this length.
    Shorten(u32, std::ops::Range<usize>),
    Narrow {
        from: u32,
        to: u32,
    },
}

/// Every accepted step lowers this, so a reduction ends.
pub fn size(functions: &[Function]) -> [usize; 5] {
    let mut size: [usize; 5] = [0; 5];
    for function in functions {
        size[0] += function.instruction_count()
            + function
                .blocks
                .iter()
                .map(|block| block.terminator.successors().len())
                .sum::<usize>();
        size[1] += function.parameters.len();
        size[2] += used(function)
            .flat_map(|id| function.values[id].ty.lanes())
            .sum::<u32>() as usize;
        let text = Function::module_text(&[("f", function)]);
        size[3] += text.split_ascii_whitespace().count();
        let weight = |(ty, scalar): (&Type, Scalar)| match (ty.width(), scalar) {
            (_, Scalar::Int(bits)) if ty.format().is_some() => bits.count_ones(),
            (width, Scalar::Int(bits)) if bits.bit(width as usize - 1) => {
                2 * ((UBig::ONE << width as usize) - bits).bit_len() + 1
            }
            (_, Scalar::Int(bits)) => 2 * bits.bit_len(),
            (width, Scalar::Poison | Scalar::Undef) => 2 * width as usize + 2,
        };
        size[4] += function.constants().into_iter().map(weight).sum::<usize>();
    }
    size
}

fn used(function: &Function) -> impl Iterator<Item = ValueId> {
    let constants = function
        .use_counts()
        .into_iter_enumerated()
        .filter(|(id, uses)| {
            *uses > 0 && matches!(function.values[*id].definition, Definition::Constant(_))
        });
    function
        .parameters
        .iter()
        .map(|own| own.value)
        .chain(function.instructions())
        .chain(constants.map(|(id, _)| id))
}

pub fn all(functions: &[Function]) -> Vec<Step> {
    let each = |edits: &dyn Fn(&Function) -> Vec<Edit>| -> Vec<Step> {
        functions
            .iter()
            .enumerate()
            .flat_map(|(at, function)| {
                edits(function)
                    .into_iter()
                    .map(move |edit| Step::One(at, edit))
            })
            .collect()
    };
    let mut steps = each(&|function| {
        let jumps = function.blocks.iter_enumerated().flat_map(|(from, block)| {
            block
                .terminator
                .successors()
                .into_iter()
                .map(move |to| Edit::Jump(from, to))
        });
        [Edit::Sweep]
            .into_iter()
            .chain(jumps)
            .chain(function.blocks.indices().map(Edit::Merge))
            .collect()
    });
    // What both functions have goes first, and together, so that what is left is the difference between them.
    let shared = functions[0].instructions().filter_map(|id| {
        let other = functions.get(1)?;
        let twin = other
            .instructions()
            .find(|own| other.instruction_text(*own) == functions[0].instruction_text(id))?;
        Some(vec![(0, id), (1, twin)])
    });
    let single = functions
        .iter()
        .enumerate()
        .flat_map(|(at, function)| function.instructions().map(move |id| vec![(at, id)]));
    for places in shared.chain(single) {
        let operands = (0..functions[places[0].0].values[places[0].1]
            .definition
            .operands()
            .len())
            .map(Replacement::Operand);
        let everywhere = (places.len() == functions.len()).then_some(Replacement::NewArgument);
        steps.extend(
            operands
                .chain([Replacement::Zero])
                .chain(everywhere)
                .map(|with| Step::Replace(places.clone(), with)),
        );
    }
    steps.extend((0..functions[0].parameters.len()).map(Step::DropParameter));
    steps.push(Step::DropEnvironment);
    let lengths = functions
        .iter()
        .flat_map(|own| &own.values)
        .filter(|own| own.ty.is_vector() && !own.ty.is_scalable());
    for length in lengths
        .map(|own| own.ty.lane_count())
        .filter(|length| *length > 1)
        .collect::<BTreeSet<usize>>()
    {
        steps.extend(
            [0..length / 2, length / 2..length].map(|kept| Step::Shorten(length as u32, kept)),
        );
    }
    let widths: BTreeSet<u32> = functions
        .iter()
        .flat_map(|function| used(function).flat_map(|id| function.values[id].ty.lanes()))
        .collect();
    for from in widths {
        steps.extend(
            BTreeSet::from([1, 2, 3, 4, 8, 16, from / 2])
                .range(1..from)
                .map(|to| Step::Narrow { from, to: *to }),
        );
    }
    steps.extend(each(&|function| {
        let attributes = (0..function.parameters.len())
            .map(Some)
            .chain([None])
            .map(Edit::DropAttributes);
        attributes
            .chain([Edit::DropPromises])
            .chain(used(function).flat_map(|id| refinements(function, id)))
            .collect()
    }));
    steps
}

fn refinements(function: &Function, id: ValueId) -> Vec<Edit> {
    match (&function.values[id].definition, &function.values[id].ty) {
        (Definition::Compute(compute), _) => compute
            .flags
            .iter()
            .map(|flag| Edit::DropFlag(id, flag))
            .chain([Edit::DropCallAttributes(id)])
            .collect(),
        (Definition::Constant(lanes), Type::Int(width)) => {
            let halved = lanes[0].int().map_or(UBig::ZERO, |bits| bits >> 1);
            [
                UBig::ZERO,
                UBig::ONE,
                (UBig::ONE << *width as usize) - 1u8,
                halved,
            ]
            .map(|bits| Edit::Constant(id, Scalar::Int(bits)))
            .into()
        }
        (Definition::Constant(_), ty) if ty.has_part(&|part| part.space().is_some()) => {
            vec![Edit::Constant(id, 0.into())]
        }
        (Definition::Constant(lanes), _) => lanes
            .iter()
            .take(4)
            .cloned()
            .chain([0.into()])
            .map(|lane| Edit::Constant(id, lane))
            .collect(),
        (Definition::Phi(_, flags), _) => {
            flags.iter().map(|flag| Edit::DropFlag(id, flag)).collect()
        }
        (Definition::Vector(_) | Definition::Memory(_) | Definition::Call(_), _) => {
            vec![Edit::DropCallAttributes(id)]
        }
        _ => Vec::new(),
    }
}

impl Step {
    pub fn apply(&self, original: &[Function]) -> Option<Vec<Function>> {
        let mut functions = original.to_vec();
        match self {
            Step::One(at, edit) => edit.apply(&mut functions[*at])?,
            Step::Replace(places, with) => places
                .iter()
                .try_for_each(|(at, id)| replace(&mut functions[*at], *id, *with))?,
            Step::DropParameter(at) => functions.iter_mut().for_each(|function| {
                let id = function.parameters.remove(*at).value;
                function.values[id].definition =
                    Definition::Constant(vec![0.into(); function.values[id].ty.lane_count()]);
            }),
            Step::DropEnvironment => functions.iter_mut().for_each(|function| {
                function.platform = Platform {
                    vscale_range: function.platform.vscale_range,
                    ..Platform::default()
                }
            }),
            Step::Shorten(length, kept) => functions
                .iter_mut()
                .try_for_each(|function| shorten(function, *length, kept))?,
            Step::Narrow { from, to } => functions
                .iter_mut()
                .for_each(|function| narrow(function, *from, *to)),
        }
        Some(functions)
    }
}

impl Edit {
    fn apply(&self, function: &mut Function) -> Option<()> {
        match self {
            Edit::Sweep => function.remove_unused(),
            Edit::Jump(from, to) => {
                function.blocks[*from].terminator = Terminator::Jump(*to);
                function.prune_blocks();
            }
            Edit::Merge(first) => {
                let Terminator::Jump(second) = function.blocks[*first].terminator else {
                    return None;
                };
                let entries = function
                    .blocks
                    .iter()
                    .flat_map(|block| block.terminator.successors())
                    .filter(|to| *to == second)
                    .count();
                let taken = (entries == 1).then(|| std::mem::take(&mut function.blocks[second]))?;
                function.blocks[*first].body.extend(taken.body);
                function.blocks[*first].terminator = taken.terminator;
                for value in &mut function.values {
                    if let Definition::Phi(arms, _) = &mut value.definition {
                        arms.iter_mut()
                            .filter(|(from, _)| *from == second)
                            .for_each(|(from, _)| *from = *first);
                    }
                }
                function.prune_blocks();
            }
            Edit::DropFlag(id, flag) => function.values[*id].definition.toggle(*flag),
            Edit::DropCallAttributes(id) => {
                let site = function.values[*id].definition.site_mut()?;
                site.ranges.clear();
                site.arguments
                    .iter_mut()
                    .chain([&mut site.result])
                    .for_each(|own| *own = Attributes::default());
            }
            Edit::DropAttributes(at) => {
                let own = at.map_or(&mut function.result_attributes, |at| {
                    &mut function.parameters[at].attributes
                });
                let bare = Attributes {
                    abi: own.abi.clone(),
                    ..Attributes::default()
                };
                let is_last = Attributes {
                    noundef: false,
                    ..own.clone()
                } == bare;
                *own = Attributes {
                    noundef: own.noundef && !is_last,
                    ..bare
                };
            }
            Edit::DropPromises => function.fn_attributes = Default::default(),
            Edit::Constant(id, scalar) => {
                function.values[*id].definition =
                    Definition::Constant(vec![scalar.clone(); function.values[*id].ty.lane_count()])
            }
        }
        Some(())
    }
}

fn replace(function: &mut Function, id: ValueId, with: Replacement) -> Option<()> {
    let ty = function.values[id].ty.clone();
    let new = match with {
        Replacement::Operand(at) => function.values[id]
            .definition
            .operands()
            .get(at)
            .copied()
            .filter(|own| function.values[*own].ty == ty)?,
        Replacement::Zero => function.add_constant(&ty, 0.into()),
        Replacement::NewArgument => {
            let value: ValueId = (ty != Type::Void)
                .then(|| function.insert(BlockId::ENTRY, 0, ty, Definition::Argument))?;
            function.remove(value);
            function.parameters.push(Parameter {
                value,
                attributes: Attributes::default(),
            });
            value
        }
    };
    function.replace_uses(id, new);
    function.remove(id);
    Some(())
}

fn shorten(function: &mut Function, length: u32, kept: &std::ops::Range<usize>) -> Option<()> {
    let shorter = |part: Type| {
        if part == Type::vector(length, part.element().clone()) {
            Type::vector(kept.len() as u32, part.element().clone())
        } else {
            part
        }
    };
    for value in &mut function.values {
        let ty = value.ty.mapped(&shorter);
        if let (Definition::Constant(lanes), true) = (&mut value.definition, ty != value.ty) {
            *lanes = ty.is_vector().then(|| lanes[kept.clone()].to_vec())?;
        }
        value.ty = ty;
    }
    function.result = function.result.mapped(&shorter);
    Some(())
}

/// A constant keeps its meaning where it has one: the extremes, and the last bit's position.
fn narrowed_bits(bits: &UBig, from: u32, to: u32) -> UBig {
    let [old, new] = [from, to].map(|width| {
        [
            UBig::ONE << (width as usize - 1),
            (UBig::ONE << (width as usize - 1)) - 1u8,
            (width - 1).into(),
        ]
    });
    old.iter()
        .position(|own| own == bits && *bits > UBig::ONE)
        .map_or(bits % (UBig::ONE << to as usize), |at| new[at].clone())
}

fn narrow(function: &mut Function, from: u32, to: u32) {
    function.resize(
        |_| false,
        |width| if width == from { to } else { width },
        |_, width, bits| {
            if width == from {
                narrowed_bits(bits, from, to)
            } else {
                bits.clone()
            }
        },
    );
}
