//! The steps that make functions smaller. A step may give invalid IR, which the reader then
//! rejects.

use crate::ir::{
    Attributes, BlockId, BlockOrder, Definition, Flag, Function, Parameter, Platform, Scalar,
    Terminator, Type, ValueId,
};
use dashu_int::{UBig, ops::BitTest};
use std::collections::BTreeSet;

/// What replaces the uses of a removed instruction.
#[derive(Clone, Copy, Debug)]
pub enum Replacement {
    Operand(usize),
    Zero,
    /// A new parameter.
    NewArgument,
}

/// A change to one function.
#[derive(Clone, Debug)]
pub enum Edit {
    /// Removes every instruction whose result is not used.
    RemoveUnused,
    /// Replaces the terminator of the first block with a jump to the second.
    Jump(BlockId, BlockId),
    /// Joins a block with the one that it jumps to.
    Merge(BlockId),
    DropFlag(ValueId, Flag),
    DropCallAttributes(ValueId),
    /// Drops the attributes of this parameter, or of the result for `None`. `noundef` is dropped
    /// only if it is the last one left.
    DropAttributes(Option<usize>),
    DropFunctionAttributes,
    Constant(ValueId, Scalar),
}

/// A change to the list of functions, which keeps their signatures equal.
#[derive(Clone, Debug)]
pub enum Step {
    /// Edits the function at this index.
    One(usize, Edit),
    /// Removes these instructions, each given with the index of its function.
    Replace(Vec<(usize, ValueId)>, Replacement),
    DropParameter(usize),
    /// Resets the platform, such as the byte order and the denormal modes, except for
    /// `vscale_range`.
    DropPlatform,
    /// Keeps these lanes of each vector of this length.
    Shorten(u32, std::ops::Range<usize>),
    /// Changes every integer type of one width to a narrower one.
    Narrow {
        from: u32,
        to: u32,
    },
}

/// The size of some functions. Sizes compare field by field, and every accepted step lowers the
/// size, so a reduction ends.
#[derive(Default, PartialEq, PartialOrd)]
pub struct Size {
    instructions_and_edges: usize,
    parameters: usize,
    /// The total width of the values in use.
    bits: usize,
    /// The words in the printed text, which counts flags and attributes.
    words: usize,
    /// How far the constants are from zero.
    constants: usize,
}

pub fn size(functions: &[Function]) -> Size {
    let mut size = Size::default();
    for function in functions {
        size.instructions_and_edges += function.instruction_count()
            + function
                .blocks
                .iter()
                .map(|block| block.terminator.successors().len())
                .sum::<usize>();
        size.parameters += function.parameters.len();
        size.bits += used(function)
            .flat_map(|id| function.values[id].ty.lanes())
            .sum::<u32>() as usize;
        let text = Function::module_text(&[("f", function)]);
        size.words += text.split_ascii_whitespace().count();
        let weight = |(ty, scalar): (&Type, Scalar)| match (ty.width(), scalar) {
            (_, Scalar::Int(bits)) if ty.format().is_some() => bits.count_ones(),
            (width, Scalar::Int(bits)) if bits.bit(width as usize - 1) => {
                2 * ((UBig::ONE << width as usize) - bits).bit_len() + 1
            }
            (_, Scalar::Int(bits)) => 2 * bits.bit_len(),
            (width, Scalar::Poison | Scalar::Undef) => 2 * width as usize + 2,
        };
        size.constants += function.constants().into_iter().map(weight).sum::<usize>();
    }
    size
}

/// The parameters, the instructions and the constants that have a use.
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
        .map(|parameter| parameter.value)
        .chain(function.instructions())
        .chain(constants.map(|(id, _)| id))
}

/// Every step that may apply to the functions, the largest changes first.
pub fn all(functions: &[Function]) -> Vec<Step> {
    let mut steps = edits_of_each(functions, control_flow_edits);
    steps.extend(replacements(functions));
    steps.extend((0..functions[0].parameters.len()).map(Step::DropParameter));
    steps.push(Step::DropPlatform);
    steps.extend(type_changes(functions));
    steps.extend(edits_of_each(functions, attribute_and_constant_edits));
    steps
}

fn edits_of_each(functions: &[Function], edits: fn(&Function) -> Vec<Edit>) -> Vec<Step> {
    let mut steps = Vec::new();
    for (at, function) in functions.iter().enumerate() {
        steps.extend(edits(function).into_iter().map(|edit| Step::One(at, edit)));
    }
    steps
}

fn control_flow_edits(function: &Function) -> Vec<Edit> {
    let mut edits = vec![Edit::RemoveUnused];
    for (from, block) in function.blocks.iter_enumerated() {
        for to in block.terminator.successors() {
            edits.push(Edit::Jump(from, to));
        }
    }
    edits.extend(function.blocks.indices().map(Edit::Merge));
    edits
}

/// Steps that remove an instruction. Those that source and target have in common are removed first,
/// and from both at once, so that what remains is the difference between them.
fn replacements(functions: &[Function]) -> Vec<Step> {
    let mut removals = Vec::new();
    if let [src, tgt, ..] = functions {
        for src_id in src.instructions() {
            let text = src.instruction_text(src_id);
            if let Some(tgt_id) = tgt
                .instructions()
                .find(|id| tgt.instruction_text(*id) == text)
            {
                removals.push(vec![(0, src_id), (1, tgt_id)]);
            }
        }
    }
    for (at, function) in functions.iter().enumerate() {
        removals.extend(function.instructions().map(|id| vec![(at, id)]));
    }
    let mut steps = Vec::new();
    for places in removals {
        let (at, id) = places[0];
        let operands = functions[at].values[id].definition.operands();
        let step = |with| Step::Replace(places.clone(), with);
        steps.extend((0..operands.len()).map(Replacement::Operand).map(step));
        steps.push(step(Replacement::Zero));
        if places.len() == functions.len() {
            steps.push(step(Replacement::NewArgument));
        }
    }
    steps
}

/// Steps that halve vectors, and then those that narrow integers.
fn type_changes(functions: &[Function]) -> Vec<Step> {
    let mut steps = Vec::new();
    let lengths = functions
        .iter()
        .flat_map(|function| &function.values)
        .filter(|value| value.ty.is_vector() && !value.ty.is_scalable());
    let lengths: BTreeSet<usize> = lengths
        .map(|value| value.ty.lane_count())
        .filter(|length| *length > 1)
        .collect();
    for length in lengths {
        steps.extend(
            [0..length / 2, length / 2..length].map(|kept| Step::Shorten(length as u32, kept)),
        );
    }
    let widths: BTreeSet<u32> = functions
        .iter()
        .flat_map(|function| used(function).flat_map(|id| function.values[id].ty.lanes()))
        .collect();
    // An access to a part of a byte has rules of its own, which would change the subject.
    let has_memory = functions
        .iter()
        .any(|it| it.memory_instructions().next().is_some());
    let least = if has_memory { 8 } else { 1 };
    for from in widths.into_iter().filter(|from| *from > least) {
        steps.extend(
            BTreeSet::from([1, 2, 3, 4, 8, 16, from / 2])
                .range(least..from)
                .map(|to| Step::Narrow { from, to: *to }),
        );
    }
    steps
}

fn attribute_and_constant_edits(function: &Function) -> Vec<Edit> {
    let parameters = 0..function.parameters.len();
    let mut edits: Vec<Edit> = parameters.map(Some).map(Edit::DropAttributes).collect();
    edits.extend([Edit::DropAttributes(None), Edit::DropFunctionAttributes]);
    edits.extend(used(function).flat_map(|id| value_edits(function, id)));
    edits
}

/// Edits that drop a flag or the call attributes of an instruction, or simplify a constant.
fn value_edits(function: &Function, id: ValueId) -> Vec<Edit> {
    match (&function.values[id].definition, &function.values[id].ty) {
        (Definition::Compute(compute), _) => compute
            .flags
            .iter()
            .map(|flag| Edit::DropFlag(id, flag))
            .chain([Edit::DropCallAttributes(id)])
            .collect(),
        (Definition::Constant(lanes), Type::Int(width)) => {
            let halved = lanes[0].int().map_or(UBig::ZERO, |bits| bits >> 1);
            // As the bound of a loop, -1 would make the run as long as it can be.
            let minus_one = (!BlockOrder::of(function).has_cycle())
                .then(|| (UBig::ONE << *width as usize) - 1u8);
            let simpler = [Some(UBig::ZERO), Some(UBig::ONE), minus_one, Some(halved)];
            let simpler = simpler.into_iter().flatten();
            simpler
                .map(|bits| Edit::Constant(id, Scalar::Int(bits)))
                .collect()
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
            Step::Replace(places, with) => {
                for (at, id) in places {
                    replace(&mut functions[*at], *id, *with)?;
                }
            }
            Step::DropParameter(at) => {
                for function in &mut functions {
                    let id = function.parameters.remove(*at).value;
                    function.values[id].definition =
                        Definition::Constant(vec![0.into(); function.values[id].ty.lane_count()]);
                }
            }
            Step::DropPlatform => {
                for function in &mut functions {
                    function.platform = Platform {
                        vscale_range: function.platform.vscale_range,
                        ..Platform::default()
                    }
                }
            }
            Step::Shorten(length, kept) => {
                for function in &mut functions {
                    shorten(function, *length, kept)?;
                }
            }
            Step::Narrow { from, to } => {
                for function in &mut functions {
                    narrow(function, *from, *to);
                }
            }
        }
        Some(functions)
    }
}

impl Edit {
    fn apply(&self, function: &mut Function) -> Option<()> {
        match self {
            Edit::RemoveUnused => function.remove_unused(),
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
                if entries != 1 {
                    return None;
                }
                let taken = std::mem::take(&mut function.blocks[second]);
                function.blocks[*first].body.extend(taken.body);
                function.blocks[*first].terminator = taken.terminator;
                for value in &mut function.values {
                    if let Definition::Phi(arms, _) = &mut value.definition {
                        for (from, _) in arms {
                            if *from == second {
                                *from = *first;
                            }
                        }
                    }
                }
                function.prune_blocks();
            }
            Edit::DropFlag(id, flag) => function.values[*id].definition.toggle(*flag),
            Edit::DropCallAttributes(id) => {
                let site = function.values[*id].definition.site_mut()?;
                site.ranges.clear();
                site.arguments.fill(Attributes::default());
                site.result = Attributes::default();
            }
            Edit::DropAttributes(at) => {
                let attributes = at.map_or(&mut function.result_attributes, |at| {
                    &mut function.parameters[at].attributes
                });
                let bare = Attributes {
                    abi: attributes.abi.clone(),
                    ..Attributes::default()
                };
                let is_last = Attributes {
                    noundef: false,
                    ..attributes.clone()
                } == bare;
                *attributes = Attributes {
                    noundef: attributes.noundef && !is_last,
                    ..bare
                };
            }
            Edit::DropFunctionAttributes => function.fn_attributes = Default::default(),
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
            .filter(|operand| function.values[*operand].ty == ty)?,
        Replacement::Zero => function.add_constant(&ty, 0.into()),
        Replacement::NewArgument => {
            if ty == Type::Void {
                return None;
            }
            let value = function.insert(BlockId::ENTRY, 0, ty, Definition::Argument);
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
        if let Definition::Constant(lanes) = &mut value.definition
            && ty != value.ty
        {
            if !ty.is_vector() {
                return None;
            }
            *lanes = lanes[kept.clone()].to_vec();
        }
        value.ty = ty;
    }
    function.result = function.result.mapped(&shorter);
    Some(())
}

/// Truncates a constant, except that the signed minimum, the signed maximum and `width - 1` become
/// those of the new width.
fn narrowed_bits(bits: &UBig, from: u32, to: u32) -> UBig {
    let [old, new] = [from, to].map(|width| {
        [
            UBig::ONE << (width as usize - 1),
            (UBig::ONE << (width as usize - 1)) - 1u8,
            (width - 1).into(),
        ]
    });
    old.iter()
        .position(|special| special == bits && *bits > UBig::ONE)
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
