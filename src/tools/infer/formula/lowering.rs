//! Writes expressions and conditions as instructions, at the start of a function.

use super::expression::{Constant, Node};
use super::{Atom, Condition, Expression, Predicate};
use crate::ir::{BlockId, Compute, Definition, Flags, Form, Function, Op, Scalar, Type, ValueId};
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
            Form::Compare => Type::Int(1),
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
        let value = crate::ir::Value {
            ty: Type::Int(width),
            definition: Definition::Constant(vec![bits.clone()]),
        };
        let known = self.function.values.position(|existing| *existing == value);
        known.unwrap_or_else(|| self.function.add_constant(&value.ty, bits))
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
            Node::Unary(op, _) | Node::Binary(op, _) => self.compute(op, &operands),
        }
    }

    /// A comparison that is true where the predicate is.
    fn comparison(&mut self, predicate: Predicate, [a, b]: [ValueId; 2]) -> (Op, ValueId, Operand) {
        use {Constant::Number, Operand::*, Predicate::*};
        let count = |this: &mut Self, value: ValueId| this.compute(Op::CountOnes, &[value]);
        match predicate {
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

    fn atom(&mut self, atom: &Atom) -> ValueId {
        let operands = atom
            .operands
            .each_ref()
            .map(|operand| self.expression(operand));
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
        let is_same = self.compute(Op::Eq, &[self.function.parameters[parameter].value; 2]);
        self.compute(Op::Assume, &[is_same]);
    }
}
