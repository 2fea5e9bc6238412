//! Writes expressions and conditions as instructions, at the start of a function.

use super::expression::{Constant, Node};
use super::float::{ALL_CLASSES, NAN};
use super::{Atom, Condition, Expression, FloatTest, Predicate};
use crate::ir::{
    BlockId, Compute, Definition, Flags, Form, Function, Op, Scalar, Type, ValueId,
    VectorInstruction, VectorOp,
};
use dashu_int::{IBig, ops::UnsignedAbs};

enum Operand {
    Value(ValueId),
    Fixed(Constant),
}

/// Inserts instructions at the start of the entry block, and reuses those that it has written.
pub struct Lowering<'f> {
    function: &'f mut Function,
    variables: Vec<ValueId>,
    /// What the new values' names start with.
    stem: &'static str,
    written: Vec<ValueId>,
}

impl<'f> Lowering<'f> {
    /// The variables are the parameters at these indices.
    pub fn new(
        function: &'f mut Function,
        parameters: &[usize],
        stem: &'static str,
    ) -> Lowering<'f> {
        let variables: Vec<ValueId> = parameters
            .iter()
            .map(|at| function.parameters[*at].value)
            .collect();
        Lowering {
            function,
            variables,
            stem,
            written: Vec::new(),
        }
    }

    /// The text of the instructions written so far.
    pub fn lines(&self) -> Vec<String> {
        let line = |id: &ValueId| match &self.function.values[*id].definition {
            Definition::Compute(Compute {
                op: Op::Eq,
                operands,
                ..
            }) if operands[0] == operands[1] => {
                format!(
                    "{}  ; may fail only for undef or poison",
                    self.function.instruction_text(*id)
                )
            }
            _ => self.function.instruction_text(*id),
        };
        self.written.iter().map(line).collect()
    }

    fn write(&mut self, ty: Type, definition: Definition) -> ValueId {
        let is_same = |id: &&ValueId| {
            self.function.values[**id].definition == definition
                && self.function.values[**id].ty == ty
        };
        if let Some(id) = self.written.iter().find(is_same) {
            return *id;
        }
        let name = if ty == Type::Void {
            String::new()
        } else {
            self.function.new_name(self.stem, 1)
        };
        let id = self
            .function
            .insert(BlockId::ENTRY, self.written.len(), ty, definition);
        self.function.names[id] = name;
        self.written.push(id);
        id
    }

    fn compute(&mut self, op: Op, operands: &[ValueId]) -> ValueId {
        let ty = self.function.values[operands[0]].ty.clone();
        let mut operands = operands.to_vec();
        if op.form() == Form::CallWithSwitch {
            // `abs`, `ctlz` and `cttz` get `i1 false`, so that they never give poison.
            operands.push(self.number(1, IBig::ZERO));
        }
        let ty = match op.form() {
            Form::Compare | Form::FloatCompare | Form::CallWithClasses => Type::Int(1),
            Form::CallVoid => Type::Void,
            Form::CallWithOverflow => Type::tuple(&[ty, Type::Int(1)]),
            _ => ty,
        };
        self.write(
            ty,
            Definition::Compute(Compute::new(op, Flags::NONE, operands)),
        )
    }

    fn number(&mut self, width: u32, number: IBig) -> ValueId {
        let bits =
            Scalar::Int((number & ((IBig::ONE << width as usize) - IBig::ONE)).unsigned_abs());
        self.constant(Type::Int(width), vec![bits])
    }

    fn constant(&mut self, ty: Type, lanes: Vec<Scalar>) -> ValueId {
        let value = crate::ir::Value {
            ty,
            definition: Definition::Constant(lanes),
        };
        let known = self.function.values.position(|existing| *existing == value);
        known.unwrap_or_else(|| {
            self.function
                .add_value(String::new(), value.ty, value.definition)
        })
    }

    /// `scalar` with the type of the constant `like`. For a vector that is a splat, which is poison
    /// in the lanes in which the constant is.
    pub fn shaped_like(&mut self, scalar: ValueId, like: ValueId) -> ValueId {
        let crate::ir::Value { ty, definition } = self.function.values[like].clone();
        let (true, Definition::Constant(lanes)) = (ty.is_vector(), definition) else {
            return scalar;
        };
        let poison = self.constant(ty.clone(), vec![Scalar::Poison; lanes.len()]);
        let first = self.number(64, IBig::ZERO);
        let mask = lanes
            .iter()
            .map(|lane| lane.int().map_or(Scalar::Poison, |_| 0.into()));
        let mask = self.constant(ty.with_element(Type::Int(32)), mask.collect());
        let mut write = |op: VectorOp, operands: [ValueId; 3], suffix: &str| {
            let instruction = VectorInstruction {
                op,
                operands: operands.into(),
                site: None,
            };
            let id = self.write(ty.clone(), Definition::Vector(instruction));
            let name = format!("{}.{suffix}", self.function.names[scalar]);
            if !self.function.names.contains(&name) && !self.function.labels.contains(&name) {
                self.function.names[id] = name;
            }
            id
        };
        let inserted = write(VectorOp::InsertElement, [poison, scalar, first], "insert");
        write(VectorOp::Shuffle, [inserted, poison, mask], "splat")
    }

    /// An integer with the bits of a value.
    fn bits_of(&mut self, value: ValueId) -> ValueId {
        let Type::Float(format) = self.function.values[value].ty else {
            return value;
        };
        let cast = Compute::new(Op::BitCast, Flags::NONE, vec![value]);
        self.write(Type::Int(format.width()), Definition::Compute(cast))
    }

    fn with_constant(&mut self, op: Op, left: ValueId, right: Constant) -> ValueId {
        let width = self.function.width(left);
        let right = self.number(width, right.number(width));
        self.compute(op, &[left, right])
    }

    pub fn expression(&mut self, expression: &Expression) -> ValueId {
        let operands: Vec<ValueId> = expression
            .operands()
            .iter()
            .map(|operand| self.expression(operand))
            .collect();
        let width = self.function.width(self.variables[expression.class]);
        match expression.node {
            Node::Variable(at) => self.variables[at],
            Node::Constant(Constant::Float(float)) => self.constant(
                Type::Float(float.format),
                vec![Scalar::Int(float.bits().into())],
            ),
            Node::Constant(constant) => self.number(width, constant.number(width)),
            Node::Not(_) => self.with_constant(Op::Xor, operands[0], Constant::Number(-1)),
            Node::Negation(_) => {
                let zero = self.number(width, IBig::ZERO);
                self.compute(Op::Sub, &[zero, operands[0]])
            }
            Node::Unary(op, _) if op.form().is_cast() => self.write(
                Type::Int(width),
                Definition::Compute(Compute::new(op, Flags::NONE, operands)),
            ),
            Node::Unary(op, _) | Node::Binary(op, _) | Node::Sign(op, ..) => {
                self.compute(op, &operands)
            }
        }
    }

    /// A comparison that is true where the predicate is.
    fn comparison(&mut self, predicate: Predicate, [a, b]: [ValueId; 2]) -> (Op, ValueId, Operand) {
        use {Constant::Number, Operand::*, Predicate::*};
        let count = |this: &mut Self, value: ValueId| this.compute(Op::CountOnes, &[value]);
        match predicate {
            Float(..) => unreachable!("`float_test` writes those"),
            Equal => (Op::Eq, a, Value(b)),
            Below => (Op::Ult, a, Value(b)),
            Less => (Op::Slt, a, Value(b)),
            Negative => (Op::Slt, a, Fixed(Number(0))),
            SignMask => (Op::Eq, a, Fixed(Constant::SignedMin)),
            PowerOf2 => (Op::Eq, count(self, a), Fixed(Number(1))),
            PowerOf2OrZero => (Op::Ule, count(self, a), Fixed(Number(1))),
            NegatedPowerOf2 | NegatedPowerOf2OrZero => {
                let zero = self.number(self.function.width(a), IBig::ZERO);
                let negated = self.compute(Op::Sub, &[zero, a]);
                self.comparison(
                    if predicate == NegatedPowerOf2 {
                        PowerOf2
                    } else {
                        PowerOf2OrZero
                    },
                    [negated; 2],
                )
            }
            MaskOrZero => {
                let next = self.with_constant(Op::Add, a, Number(1));
                self.comparison(NoCommonBits, [a, next])
            }
            Mask | ShiftedMask => {
                let filled = if predicate == ShiftedMask {
                    let below = self.with_constant(Op::Add, a, Number(-1));
                    self.compute(Op::Or, &[a, below])
                } else {
                    a
                };
                let next = self.with_constant(Op::Add, filled, Number(1));
                // `common` is 0 only if `filled` is a mask or zero, and `least` is 1 unless `a` is
                // zero.
                let common = self.compute(Op::And, &[filled, next]);
                let least = self.with_constant(Op::UMin, a, Number(1));
                (Op::Ult, common, Value(least))
            }
            NoCommonBits => (Op::Eq, self.compute(Op::And, &[a, b]), Fixed(Number(0))),
            Subset => (Op::Eq, self.compute(Op::And, &[a, b]), Value(a)),
            NoOverflow {
                op: Op::Shl,
                is_signed,
            } => {
                let shifted = self.compute(Op::Shl, &[a, b]);
                (
                    Op::Eq,
                    self.compute(if is_signed { Op::AShr } else { Op::LShr }, &[shifted, b]),
                    Value(a),
                )
            }
            NoOverflow { op, is_signed } => {
                let name = format!(
                    "llvm.{}{op}.with.overflow",
                    if is_signed { 's' } else { 'u' }
                );
                let aggregate = self.compute(Op::named(&name).unwrap_or(op), &[a, b]);
                let overflow = Definition::Extract {
                    aggregate,
                    path: vec![1],
                };
                (Op::Eq, self.write(Type::Int(1), overflow), Fixed(Number(0)))
            }
        }
    }

    fn float_test(&mut self, test: FloatTest, is_negated: bool, [a, b]: [ValueId; 2]) -> ValueId {
        // A constant is written on the right.
        let is_swapped = matches!(self.function.values[a].definition, Definition::Constant(_));
        let (ops, right) = match test {
            FloatTest::Class(NAN, _) => {
                let zero = self.constant(self.function.values[a].ty.clone(), vec![0.into()]);
                ([Op::FUno, Op::FOrd], zero)
            }
            FloatTest::Class(mask, _) => {
                let mask = if is_negated { mask ^ ALL_CLASSES } else { mask };
                ([Op::IsClass; 2], self.number(32, mask.into()))
            }
            FloatTest::SignBit => {
                let bits = self.bits_of(a);
                let op = if is_negated { Op::Sge } else { Op::Slt };
                return self.with_constant(op, bits, Constant::Number(0));
            }
            FloatTest::Integral => ([Op::FOeq, Op::FUne], self.compute(Op::FTrunc, &[a])),
            FloatTest::Equal => ([Op::FOeq, Op::FUne], b),
            FloatTest::Less if is_swapped => ([Op::FOgt, Op::FUle], b),
            FloatTest::Less => ([Op::FOlt, Op::FUge], b),
            FloatTest::LessOrEqual if is_swapped => ([Op::FOge, Op::FUlt], b),
            FloatTest::LessOrEqual => ([Op::FOle, Op::FUgt], b),
        };
        let operands = if is_swapped { [right, a] } else { [a, right] };
        self.compute(ops[usize::from(is_negated)], &operands)
    }

    fn atom(&mut self, atom: &Atom) -> ValueId {
        let operands = atom
            .operands
            .each_ref()
            .map(|operand| self.expression(operand));
        if let Predicate::Float(_, test) = atom.predicate {
            return self.float_test(test, atom.is_negated, operands);
        }
        let (op, left, right) = self.comparison(atom.predicate, operands);
        let op = match op {
            Op::Eq if atom.is_negated => Op::Ne,
            Op::Ult if atom.is_negated => Op::Uge,
            Op::Ule if atom.is_negated => Op::Ugt,
            Op::Slt if atom.is_negated => Op::Sge,
            op => op,
        };
        match right {
            Operand::Value(right) => self.compute(op, &[left, right]),
            Operand::Fixed(constant) => self.with_constant(op, left, constant),
        }
    }

    fn join(&mut self, op: Op, parts: Vec<ValueId>) -> Option<ValueId> {
        parts
            .into_iter()
            .reduce(|all, part| self.compute(op, &[all, part]))
    }

    /// Writes one `llvm.assume` for a disjunction, or one for each group of a conjunction.
    pub fn assume(&mut self, condition: &Condition) {
        let mut alternatives = Vec::new();
        for group in &condition.groups {
            let atoms: Vec<ValueId> = group.iter().map(|atom| self.atom(atom)).collect();
            if condition.is_disjunction {
                alternatives.extend(self.join(Op::And, atoms));
            } else if let Some(clause) = self.join(Op::Or, atoms) {
                self.compute(Op::Assume, &[clause]);
            }
        }
        if let Some(disjunction) = self.join(Op::Or, alternatives) {
            self.compute(Op::Assume, &[disjunction]);
        }
    }

    /// Assumes `icmp eq %p, %p`, which rules out undef, whose two reads may differ, and poison.
    pub fn assume_defined(&mut self, parameter: usize) {
        let bits = self.bits_of(self.function.parameters[parameter].value);
        let is_same = self.compute(Op::Eq, &[bits; 2]);
        self.compute(Op::Assume, &[is_same]);
    }
}
