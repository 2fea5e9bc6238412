//! Seeded, well-typed functions over everything that rungs models, mostly on domains small enough to enumerate.

mod floats;
mod loops;
mod memory;
mod vectors;

use crate::ir::{
    Attributes, Block, BlockId, Compute, Definition, Flags, Form, Format, Function, Op, Parameter,
    Range, Scalar, Terminator, Type, ValueId,
};
use fastrand::Rng;

const MOST_INPUT_BITS: u32 = 9;
/// A few functions are too wide to enumerate, since only those reach the methods for hard arithmetic.
const ONE_WIDE_IN: u8 = 40;

/// What a function may have besides integers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feature {
    Vectors,
    Floats,
    Memory,
    Calls,
    Loops,
}

struct Generator<'r> {
    rng: &'r mut Rng,
    function: Function,
    block: BlockId,
    /// The values that dominate the end of `block`.
    available: Vec<ValueId>,
    /// The width of most values.
    width: u32,
    /// The length of most vectors, and the format of most floats, if there are to be any.
    length: Option<u32>,
    format: Option<Format>,
}

impl Feature {
    fn is_in(self, function: &Function) -> bool {
        let is_it = |part: &Type| {
            if self == Feature::Vectors {
                part.is_vector()
            } else {
                matches!(part, Type::Float(_))
            }
        };
        function
            .instructions()
            .any(|id| function.values[id].ty.has_part(&is_it))
    }
}

/// It has at least one of the `wanted` features, if any are.
pub fn function(rng: &mut Rng, wanted: &[Feature]) -> Function {
    let first = rng.choice(wanted);
    if let Some(feature @ (Feature::Memory | Feature::Calls)) = first {
        return memory::function(rng, *feature == Feature::Calls);
    } else if first == Some(&Feature::Loops) {
        return loops::function(rng);
    }
    loop {
        let function = draw(rng, first);
        if first.is_none_or(|feature| feature.is_in(&function)) {
            return function;
        }
    }
}

fn draw(rng: &mut Rng, first: Option<&Feature>) -> Function {
    let [has_vectors, has_floats] =
        [Feature::Vectors, Feature::Floats].map(|own| first == Some(&own) || rng.u8(..5) == 0);
    let width: u32 = if rng.u8(..ONE_WIDE_IN) == 0 {
        64
    } else {
        [1, 2, 3, 3, 4, 4, 4, 8][rng.usize(..8)]
    };
    let length = has_vectors.then(|| [2, 2, 2, 3, 4][rng.usize(..5)]);
    let format = has_floats.then(|| {
        [
            &Format::ALL[..],
            &[Format::Half, Format::Single, Format::Single],
        ]
        .concat()[rng.usize(..8)]
    });
    let width = if (has_vectors || has_floats) && (width < 64 || rng.u8(..4) > 0) {
        width.min(4)
    } else {
        width
    };
    let mut generator = Generator {
        rng,
        function: Function::default(),
        block: BlockId::ENTRY,
        available: Vec::new(),
        width,
        length,
        format,
    };
    generator.parameters();
    generator.new_block();
    if has_vectors {
        generator.vector();
    }
    if has_floats {
        generator.float_instruction();
    }
    generator.instructions(3);
    match generator.rng.u8(..12) {
        0..=2 => generator.diamond(),
        3 => generator.counted_loop(width.min(3)),
        _ => {}
    }
    generator.instruction();
    generator.finish()
}

impl Generator<'_> {
    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    fn bits(&mut self, width: u32) -> u64 {
        let all = u64::MAX >> (64 - width.min(64));
        [
            0,
            1,
            1,
            2,
            all,
            all >> 1,
            all ^ all >> 1,
            u64::from(width) - 1,
            self.rng.u64(..),
            self.rng.u64(..),
        ][self.rng.usize(..10)]
            & all
    }

    fn range(&mut self, width: u32) -> Option<Range> {
        let (start, end) = (self.bits(width), self.bits(width));
        (start != end).then(|| Range {
            start: start.into(),
            end: end.into(),
        })
    }

    fn attributes(&mut self, ty: &Type, rarity: u8) -> Attributes {
        let range = if let (Type::Int(width), true) = (ty.element(), self.one_in(3 * rarity)) {
            self.range(*width)
        } else {
            None
        };
        let nofpclass: u16 = if ty.takes_fast_math() && self.one_in(rarity) {
            self.rng.u16(..1024) & self.rng.u16(..)
        } else {
            0
        };
        Attributes {
            nofpclass,
            noundef: *ty != Type::Void && self.one_in(rarity),
            range,
            ..Attributes::default()
        }
    }

    fn parameters(&mut self) {
        let mut room = if self.width > MOST_INPUT_BITS {
            2 * self.width
        } else {
            MOST_INPUT_BITS
        };
        for name in ["x", "y", "z"].into_iter().take(self.rng.usize(1..=3)) {
            let ty = match self.rng.u8(..16) {
                0 if name != "x" => Type::tuple(&[Type::Int(self.width), Type::Int(1)]),
                1..=3 if name != "x" => Type::Int(1),
                4 if let Some(format) = self.format.filter(|_| name == "y") => Type::Float(format),
                5.. if let Some(length) = self.length.filter(|_| name != "x") => {
                    Type::vector(length, Type::Int(self.width))
                }
                _ => Type::Int(self.width),
            };
            // A float is too wide to enumerate, and is let in all the same.
            let Some(left) = room.checked_sub(if ty.format().is_some() {
                0
            } else {
                ty.lanes().iter().sum()
            }) else {
                continue;
            };
            let (attributes, value) = (
                self.attributes(&ty, 4),
                self.function
                    .add_value(name.into(), ty, Definition::Argument),
            );
            // A NaN is chosen for each value that undef may give, which soon makes too many runs to enumerate.
            let noundef = attributes.noundef || self.format.is_some() && !self.one_in(3);
            self.function.parameters.push(Parameter {
                value,
                attributes: Attributes {
                    noundef,
                    ..attributes
                },
            });
            self.available.push(value);
            room = left;
        }
    }

    fn new_block(&mut self) -> BlockId {
        self.function
            .labels
            .push(format!("b{}", self.function.blocks.len()));
        self.function.blocks.push(Block::default());
        self.function.blocks.last_idx()
    }

    fn add(&mut self, ty: Type, definition: Definition) -> ValueId {
        let id = self.function.insert(
            self.block,
            self.function.blocks[self.block].body.len(),
            ty.clone(),
            definition,
        );
        self.available.extend((ty != Type::Void).then_some(id));
        id
    }

    /// Mostly a recent value, so that little of the function is dead.
    fn recent(&mut self, fits: impl Fn(&Type) -> bool) -> Option<ValueId> {
        let fitting: Vec<ValueId> = self
            .available
            .iter()
            .rev()
            .copied()
            .filter(|id| fits(&self.function.values[*id].ty))
            .collect();
        (!fitting.is_empty()).then(|| {
            fitting[if self.rng.bool() {
                0
            } else {
                self.rng.usize(..fitting.len())
            }]
        })
    }

    fn constant(&mut self, ty: &Type) -> ValueId {
        let lanes = ty.scalars().into_iter().map(|own| match self.rng.u8(..24) {
            0 => Scalar::Poison,
            1 | 2 if own.width() <= 4 => Scalar::Undef,
            _ if let Some(format) = own.format() => Scalar::Int(self.float_bits(format).into()),
            _ => self.bits(own.width()).into(),
        });
        let lanes: Vec<Scalar> = lanes.collect();
        self.function
            .add_value(String::new(), ty.clone(), Definition::Constant(lanes))
    }

    fn operand(&mut self, ty: &Type) -> ValueId {
        self.recent(|own| own == ty)
            .filter(|_| !self.one_in(3))
            .unwrap_or_else(|| self.constant(ty))
    }

    fn integer(&mut self) -> ValueId {
        self.recent(|ty| matches!(ty, Type::Int(_)))
            .expect("the first parameter is an integer")
    }

    /// An integer, or a vector of them.
    fn integers(&mut self) -> ValueId {
        self.recent(|ty| matches!(ty.element(), Type::Int(_)))
            .expect("the first parameter is an integer")
    }

    fn condition(&mut self) -> ValueId {
        let comparisons: Vec<Op> = Op::ALL
            .iter()
            .copied()
            .filter(|op| op.form() == Form::Compare)
            .collect();
        let op = comparisons[self.rng.usize(..comparisons.len())];
        self.recent(|ty| *ty == Type::Int(1))
            .filter(|_| self.rng.bool())
            .unwrap_or_else(|| {
                let first = self.integer();
                self.compute_on(op, first)
            })
    }

    fn instructions(&mut self, most: usize) {
        (0..self.rng.usize(..=most)).for_each(|_| self.instruction());
    }

    fn instruction(&mut self) {
        let aggregate = self.recent(|ty| matches!(ty, Type::Struct { .. }));
        match (self.rng.u8(..20), aggregate) {
            (0..=7, Some(aggregate)) => {
                let (ty, at) = (
                    self.function.values[aggregate].ty.clone(),
                    self.rng.usize(..2),
                );
                let (member, path) = (ty.members()[at].clone(), vec![at as u32]);
                let element = self.one_in(4).then(|| self.operand(&member));
                match element {
                    Some(element) => self.add(
                        ty,
                        Definition::Insert {
                            aggregate,
                            element,
                            path,
                        },
                    ),
                    None => self.add(member, Definition::Extract { aggregate, path }),
                };
            }
            (8 | 9, _) => {
                // The model enumerates what `freeze` may give.
                let widest = self.width.max(if self.length.is_some() { 6 } else { 8 });
                if let Some(operand) = self.recent(|ty| ty.lanes().iter().sum::<u32>() <= widest) {
                    self.add(
                        self.function.values[operand].ty.clone(),
                        Definition::Freeze(operand),
                    );
                }
            }
            (10 | 11, _) => _ = self.compute(Op::Select),
            _ if self.length.is_some() && self.one_in(3) => self.vector_instruction(),
            _ if self.format.is_some() && !self.one_in(5) => self.float_instruction(),
            (roll, _) => {
                let choices: Vec<Op> = Op::ALL
                    .iter()
                    .copied()
                    .filter(|op| !op.is_float() && op.is_intrinsic() == (roll % 4 == 0))
                    .collect();
                let op = choices[self.rng.usize(..choices.len())];
                self.compute(op);
            }
        }
    }

    fn cast(&mut self, op: Op, operand: ValueId, width: u32) -> ValueId {
        let op = match width.cmp(&self.function.width(operand)) {
            std::cmp::Ordering::Less => Op::Trunc,
            std::cmp::Ordering::Equal => Op::BitCast,
            std::cmp::Ordering::Greater if op == Op::SExt => op,
            std::cmp::Ordering::Greater => Op::ZExt,
        };
        self.flagged(
            op,
            self.function.values[operand]
                .ty
                .with_element(Type::Int(width)),
            vec![operand],
        )
    }

    fn compute(&mut self, op: Op) -> ValueId {
        let first = if matches!(op, Op::Expect | Op::ExpectWithProbability)
            || op.form() == Form::CallWithScale && !self.one_in(4)
        {
            self.integer()
        } else {
            self.integers()
        };
        self.compute_on(op, first)
    }

    fn compute_on(&mut self, op: Op, mut first: ValueId) -> ValueId {
        if op == Op::ByteSwap {
            first = self.cast(Op::SExt, first, 16);
        }
        let (width, bit): (u32, Type) = (self.function.width(first), Type::Int(1));
        let ty = self.function.values[first].ty.clone();
        let (result, mut operands) = match op.form() {
            Form::Cast => {
                let to = match op {
                    Op::Trunc => self.rng.u32(1..=width),
                    Op::BitCast => width,
                    _ if self.one_in(8) => [32, 64, 65][self.rng.usize(..3)],
                    _ => self.width.max(width + 1),
                };
                return self.cast(op, first, to);
            }
            Form::Select => {
                let first = self.recent(|_| true).unwrap_or(first);
                let ty = self.function.values[first].ty.clone();
                let condition = if ty.is_vector() && self.rng.bool() {
                    self.operand(&ty.with_element(bit))
                } else {
                    self.condition()
                };
                let mut arms = [first, self.operand(&ty)];
                self.rng.shuffle(&mut arms);
                return self.flagged(op, ty, vec![condition, arms[0], arms[1]]);
            }
            Form::CallVoid => (Type::Void, vec![self.condition()]),
            Form::Call(1) => (ty, vec![first]),
            Form::CallWithSwitch => (
                ty,
                vec![
                    first,
                    self.function.add_constant(&bit, self.rng.u64(..2).into()),
                ],
            ),
            Form::Compare => (ty.with_element(bit), vec![first, self.operand(&ty)]),
            Form::CallThreeWay => (
                ty.with_element(Type::Int(self.width.max(2))),
                vec![first, self.operand(&ty)],
            ),
            Form::CallWithOverflow => (
                Type::tuple(&[ty.clone(), ty.with_element(bit)]),
                vec![first, self.operand(&ty)],
            ),
            _ => (ty.clone(), vec![first, self.operand(&ty)]),
        };
        if operands.len() == 2 && op.form() != Form::CallWithSwitch && self.one_in(4) {
            operands.swap(0, 1);
        }
        match op.form() {
            Form::Call(3) => operands.push(self.operand(&result)),
            Form::CallWithScale => operands.push(
                self.function
                    .add_constant(&Type::Int(32), self.rng.u64(..u64::from(width)).into()),
            ),
            _ => {}
        }
        self.flagged(op, result, operands)
    }

    fn flagged(&mut self, op: Op, ty: Type, operands: Vec<ValueId>) -> ValueId {
        let compute = Compute::new(op, self.flags(op, &ty), operands);
        self.attributed(ty, compute)
    }

    /// Flags that allow a rewrite leave little to decide, and so are rare.
    fn flags(&mut self, op: Op, ty: &Type) -> Flags {
        let rarity = |flag: crate::ir::Flag| {
            if Flags::FAST.rewrite_flags().has(flag) {
                250
            } else if Flags::FAST.has(flag) {
                7
            } else {
                4
            }
        };
        op.flags_for(ty)
            .filter(|flag| self.one_in(rarity(*flag)))
            .collect()
    }

    fn attributed(&mut self, ty: Type, mut compute: Compute) -> ValueId {
        // LLVM 22 cannot compile these for x86, and one of them would cost a whole batch its compiled code.
        compute.op = match (compute.op, ty.format()) {
            (Op::Minimum, Some(Format::Quad)) => Op::MinNum,
            (Op::Maximum, Some(Format::Quad)) => Op::MaxNum,
            (op, _) => op,
        };
        let first = self.function.values[compute.operands[0]].ty.clone();
        if let Some(site) = &mut compute.site {
            (site.result, site.arguments[0]) =
                (self.attributes(&ty, 8), self.attributes(&first, 12));
            site.probability =
                (compute.op == Op::ExpectWithProbability).then(|| "double 5.000000e-01".into());
            if let (Type::Int(width), true) = (ty.element(), self.one_in(20)) {
                site.ranges.extend(self.range(*width));
            }
        }
        self.add(ty, Definition::Compute(compute))
    }

    /// The type for a phi.
    fn carried_type(&mut self) -> Type {
        let recent = self.recent(|ty| ty.is_vector() || ty.format().is_some());
        recent.map_or(Type::Int(self.width), |id| {
            self.function.values[id].ty.clone()
        })
    }

    /// Arms that meet again in a phi, unless they trap or are unreachable.
    fn diamond(&mut self) {
        let is_switch = self.one_in(3);
        let (value, ty) = (
            if is_switch {
                self.integer()
            } else {
                self.condition()
            },
            self.carried_type(),
        );
        let (head, before) = (self.block, self.available.len());
        let arms: Vec<BlockId> = (0..2 + usize::from(is_switch))
            .map(|_| self.new_block())
            .collect();
        let (join, case) = (self.new_block(), self.bits(self.function.width(value)));
        self.function.blocks[head].terminator = match arms[..] {
            [default, first, second] => Terminator::Switch {
                value,
                default,
                cases: vec![(case.into(), first), ((case ^ 1).into(), second)],
            },
            _ => Terminator::Branch {
                condition: value,
                then: arms[0],
                otherwise: arms[1],
            },
        };
        let mut incoming = Vec::new();
        for arm in arms {
            self.block = arm;
            self.instructions(1);
            match self.rng.u8(..10) {
                0 if !incoming.is_empty() => {}
                1 if !incoming.is_empty() => _ = self.add(Type::Void, Definition::Trap),
                _ => {
                    incoming.push((arm, self.operand(&ty)));
                    self.function.blocks[arm].terminator = Terminator::Jump(join);
                }
            }
            self.available.truncate(before);
        }
        self.block = join;
        let flags = self.flags(Op::Select, &ty);
        self.add(ty, Definition::Phi(incoming, flags));
    }

    /// Counts down from a value of at most `bits` bits, so that it ends within the default bound.
    fn counted_loop(&mut self, bits: u32) {
        let (value, ty, counter) = (self.integer(), self.carried_type(), Type::Int(bits));
        let (count, start) = (self.cast(Op::ZExt, value, bits), self.operand(&ty));
        let (entry, head, body, exit) = (
            self.block,
            self.new_block(),
            self.new_block(),
            self.new_block(),
        );
        (self.function.blocks[entry].terminator, self.block) = (Terminator::Jump(head), head);
        let (left, carried) = (
            self.add(counter.clone(), Definition::Argument),
            self.add(ty.clone(), Definition::Argument),
        );
        let [zero, one] = [0, 1].map(|bits| self.function.add_constant(&counter, bits.into()));
        let (op, then, otherwise) = if self.rng.bool() {
            (Op::Eq, exit, body)
        } else {
            (Op::Ne, body, exit)
        };
        let (condition, before) = (
            self.function.append(head, Type::Int(1), op, &[left, zero]),
            self.available.len(),
        );
        (self.function.blocks[head].terminator, self.block) = (
            Terminator::Branch {
                condition,
                then,
                otherwise,
            },
            body,
        );
        if bits > 1 && self.one_in(4) {
            self.counted_loop(bits - 1);
        }
        self.instruction();
        let (latch, next) = (self.block, self.operand(&ty));
        let fewer = self.function.append(latch, counter, Op::Sub, &[left, one]);
        self.function.values[left].definition =
            Definition::Phi(vec![(entry, count), (latch, fewer)], Flags::NONE);
        self.function.values[carried].definition =
            Definition::Phi(vec![(entry, start), (latch, next)], Flags::NONE);
        (self.function.blocks[latch].terminator, self.block) = (Terminator::Jump(head), exit);
        self.available.truncate(before);
    }

    fn finish(mut self) -> Function {
        let result = self.available[self.available.len() - 1];
        let ty = self.function.values[result].ty.clone();
        self.function.result_attributes = self.attributes(&ty, 10);
        if self.one_in(10) {
            self.function.fn_attributes |= crate::ir::FnAttributes::WILLRETURN;
        }
        (
            self.function.result,
            self.function.blocks[self.block].terminator,
        ) = (ty, Terminator::Return(Some(result)));
        // Values of many types seldom meet, and a change to one that is not used shows nothing.
        if (self.length.is_some() || self.format.is_some()) && !self.one_in(3) {
            self.function.remove_unused();
        }
        self.function
    }
}
