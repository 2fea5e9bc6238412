//! Generates random, well-typed functions that cover every operation that rungs models. Most have
//! few enough inputs to enumerate.
//!
//! This file builds functions on integers, and `control_flow`, `floats` and `vectors` add their
//! instructions to it. `memory`, `loops` and `builtins` are separate generators that write text.
//!
//! A seed must always give the same function, so the order of the draws from `rng` matters.

mod builtins;
mod control_flow;
mod floats;
mod loops;
mod memory;
mod vectors;

pub use builtins::siblings;

use crate::ir::{
    Attributes, Block, BlockId, Compute, Definition, Flags, Form, Format, Function, Op, Parameter,
    Range, Scalar, Terminator, Type, ValueId,
};
use fastrand::Rng;

/// The most bits that the parameters of a narrow function have together, not counting floats.
const MOST_INPUT_BITS: u32 = 9;
/// One function in this many uses `i64`. It cannot be enumerated, but only wide functions reach the
/// solver's methods for hard arithmetic.
const ONE_WIDE_IN: u8 = 40;

/// What a function may have besides integers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feature {
    Vectors,
    Floats,
    Memory,
    Calls,
    Loops,
    /// Target intrinsics, the C library, atomics, the objects of C++, constrained floats and
    /// fast-math.
    Builtins,
}

struct Generator<'r> {
    rng: &'r mut Rng,
    function: Function,
    /// The block that new instructions are appended to.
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
    /// Whether the function computes a value of this kind. Only for `Vectors` and `Floats`.
    fn is_in(self, function: &Function) -> bool {
        let has_feature = |part: &Type| {
            if self == Feature::Vectors {
                part.is_vector()
            } else {
                matches!(part, Type::Float(_))
            }
        };
        function
            .instructions()
            .any(|id| function.values[id].ty.has_part(&has_feature))
    }
}

/// Generates a function. If any features are `wanted`, it has at least one of them.
pub fn function(rng: &mut Rng, wanted: &[Feature]) -> Function {
    let required = rng.choice(wanted);
    if let Some(feature @ (Feature::Memory | Feature::Calls)) = required {
        return memory::function(rng, *feature == Feature::Calls);
    } else if required == Some(&Feature::Loops) {
        return loops::function(rng);
    } else if required == Some(&Feature::Builtins) {
        return builtins::function(rng);
    }
    loop {
        let function = draw(rng, required);
        if required.is_none_or(|feature| feature.is_in(&function)) {
            return function;
        }
    }
}

fn draw(rng: &mut Rng, required: Option<&Feature>) -> Function {
    let [has_vectors, has_floats] = [Feature::Vectors, Feature::Floats]
        .map(|feature| required == Some(&feature) || rng.u8(..5) == 0);
    let width = if rng.u8(..ONE_WIDE_IN) == 0 {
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
        .concat()[rng.usize(..9)]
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

    /// The bits of an integer constant, mostly a boundary value.
    fn bits(&mut self, width: u32) -> u64 {
        let all = u64::MAX >> (64 - width.min(64));
        let options = [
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
        ];
        options[self.rng.usize(..options.len())] & all
    }

    fn range(&mut self, width: u32) -> Option<Range> {
        let start = self.bits(width);
        let end = self.bits(width);
        (start != end).then(|| Range {
            start: start.into(),
            end: end.into(),
        })
    }

    /// Attributes for a value of this type. The greater `rarity` is, the fewer there are.
    fn attributes(&mut self, ty: &Type, rarity: u8) -> Attributes {
        let range = if let (Type::Int(width), true) = (ty.element(), self.one_in(3 * rarity)) {
            self.range(*width)
        } else {
            None
        };
        let nofpclass = if ty.takes_fast_math() && self.one_in(rarity) {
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
        let mut bits_left = if self.width > MOST_INPUT_BITS {
            2 * self.width
        } else {
            MOST_INPUT_BITS
        };
        for name in ["x", "y", "z"].into_iter().take(self.rng.usize(1..=3)) {
            let ty = match self.rng.u8(..16) {
                0 if name != "x" => Type::tuple(&[Type::Int(self.width), Type::Int(1)]),
                1..=3 if name != "x" => Type::Int(1),
                4 if name == "y"
                    && let Some(format) = self.format =>
                {
                    Type::Float(format)
                }
                5.. if name != "x"
                    && let Some(length) = self.length =>
                {
                    Type::vector(length, Type::Int(self.width))
                }
                _ => Type::Int(self.width),
            };
            // A float is too wide to enumerate anyway, so it does not count against the limit.
            let bits = if ty.format().is_some() {
                0
            } else {
                ty.lanes().iter().sum()
            };
            let Some(left) = bits_left.checked_sub(bits) else {
                continue;
            };
            let attributes = self.attributes(&ty, 4);
            let value = self
                .function
                .add_value(name.into(), ty, Definition::Argument);
            // Each value of an undef argument may lead to a separate choice of NaN, which soon
            // makes too many runs to enumerate.
            let noundef = attributes.noundef || self.format.is_some() && !self.one_in(3);
            self.function.parameters.push(Parameter {
                value,
                attributes: Attributes {
                    noundef,
                    ..attributes
                },
            });
            self.available.push(value);
            bits_left = left;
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
        if ty != Type::Void {
            self.available.push(id);
        }
        id
    }

    /// An available value whose type `fits`. It is often the latest, so that little of the function
    /// is dead.
    fn recent(&mut self, fits: impl Fn(&Type) -> bool) -> Option<ValueId> {
        let fitting: Vec<ValueId> = self
            .available
            .iter()
            .rev()
            .copied()
            .filter(|id| fits(&self.function.values[*id].ty))
            .collect();
        if fitting.is_empty() {
            return None;
        }
        let age = if self.rng.bool() {
            0
        } else {
            self.rng.usize(..fitting.len())
        };
        Some(fitting[age])
    }

    fn constant(&mut self, ty: &Type) -> ValueId {
        let lanes = ty
            .scalars()
            .into_iter()
            .map(|lane| match self.rng.u8(..24) {
                0 => Scalar::Poison,
                1 | 2 if lane.width() <= 4 => Scalar::Undef,
                _ if let Some(format) = lane.format() => {
                    Scalar::Int(self.float_bits(format).into())
                }
                _ => self.bits(lane.width()).into(),
            });
        let lanes: Vec<Scalar> = lanes.collect();
        self.function
            .add_value(String::new(), ty.clone(), Definition::Constant(lanes))
    }

    fn operand(&mut self, ty: &Type) -> ValueId {
        match self.recent(|recent_ty| recent_ty == ty) {
            Some(recent) if !self.one_in(3) => recent,
            _ => self.constant(ty),
        }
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
        if let Some(recent) = self.recent(|ty| *ty == Type::Int(1))
            && self.rng.bool()
        {
            return recent;
        }
        let first = self.integer();
        self.compute_on(op, first)
    }

    fn instructions(&mut self, most: usize) {
        for _ in 0..self.rng.usize(..=most) {
            self.instruction();
        }
    }

    fn instruction(&mut self) {
        let aggregate = self.recent(|ty| matches!(ty, Type::Struct { .. }));
        match (self.rng.u8(..20), aggregate) {
            (0..=7, Some(aggregate)) => {
                let ty = self.function.values[aggregate].ty.clone();
                let at = self.rng.usize(..2);
                let member = ty.members()[at].clone();
                let path = vec![at as u32];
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
                // The model enumerates the results of `freeze`, so its operand must be narrow.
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

    /// Casts `operand` to `width`. `op` only says whether an extension is `sext` or `zext`.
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

    /// Appends `op` with `first` as an operand, and draws the remaining operands.
    fn compute_on(&mut self, op: Op, mut first: ValueId) -> ValueId {
        if op == Op::ByteSwap {
            first = self.cast(Op::SExt, first, 16);
        }
        let width = self.function.width(first);
        let bit = Type::Int(1);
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

    /// Appends an operation with random flags.
    fn flagged(&mut self, op: Op, ty: Type, operands: Vec<ValueId>) -> ValueId {
        let compute = Compute::new(op, self.flags(op, &ty), operands);
        self.attributed(ty, compute)
    }

    /// Draws flags for `op`. Fast-math flags that allow a rewrite, such as `reassoc`, leave little
    /// to decide and so are rare.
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

    /// Appends an operation, with random attributes if it is a call of an intrinsic.
    fn attributed(&mut self, ty: Type, mut compute: Compute) -> ValueId {
        // LLVM 22 cannot compile these for x86, and a single one would fail the whole batch.
        compute.op = match (compute.op, ty.format()) {
            (Op::Minimum, Some(Format::Quad)) => Op::MinNum,
            (Op::Maximum, Some(Format::Quad)) => Op::MaxNum,
            (op, _) => op,
        };
        let first = self.function.values[compute.operands[0]].ty.clone();
        if let Some(site) = &mut compute.site {
            site.result = self.attributes(&ty, 8);
            site.arguments[0] = self.attributes(&first, 12);
            site.probability =
                (compute.op == Op::ExpectWithProbability).then(|| "double 5.000000e-01".into());
            if let (Type::Int(width), true) = (ty.element(), self.one_in(20)) {
                site.ranges.extend(self.range(*width));
            }
        }
        self.add(ty, Definition::Compute(compute))
    }

    /// Returns the latest value from the function.
    fn finish(mut self) -> Function {
        let result = self.available[self.available.len() - 1];
        let ty = self.function.values[result].ty.clone();
        self.function.result_attributes = self.attributes(&ty, 10);
        if self.one_in(10) {
            self.function.fn_attributes |= crate::ir::FnAttributes::WILLRETURN;
        }
        self.function.result = ty;
        self.function.blocks[self.block].terminator = Terminator::Return(Some(result));
        // With many types, many values go unused, and mutating one of those would show nothing.
        if (self.length.is_some() || self.format.is_some()) && !self.one_in(3) {
            self.function.remove_unused();
        }
        self.function
    }
}
