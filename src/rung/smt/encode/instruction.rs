//! Encodes one instruction.

use super::values::{Lane, Origin, Reads, Value, most};
use super::{Encoder, Failure, Rounding};
use crate::ir::{Attributes, Compute, Definition, Function, Op, Range, ValueId};
use crate::rung::smt::terms::{Operator, Term, Terms};
use smallvec::SmallVec;

impl Encoder<'_> {
    pub(super) fn value(&mut self, id: ValueId) -> Value {
        let own = &self.function.values[id];
        match (&self.values[id], &own.definition) {
            (Some(value), _) => value.clone(),
            (None, Definition::Constant(lanes)) => self.choices.constant(self.terms, &own.ty.lanes(), lanes),
            (None, _) => unreachable!("a definition dominates its uses"),
        }
    }

    pub(super) fn undefined_if(&mut self, condition: Term) {
        self.undefined.push(self.terms.all(&[self.reached, condition]));
    }

    /// Undefined if the value may be poison or its reads may differ. Returns what it is otherwise.
    pub(super) fn require_defined(&mut self, value: &Value) -> Result<Value, Failure> {
        let (ill_defined, value) = self.choices.ill_defined(self.terms, value)?;
        self.undefined_if(ill_defined);
        Ok(value)
    }

    fn restrict(&mut self, value: &mut Value, ranges: &[Range]) {
        let terms: &mut Terms = self.terms;
        for lane in &mut value.lanes {
            let inside = |range: &Range| {
                let [start, end] =
                    [&range.start, &range.end].map(|bound| terms.constant(terms.width(lane.bits), bound.clone()));
                let [offset, size] = [lane.bits, end].map(|term| terms.binary(Operator::Sub, term, start));
                terms.binary(Operator::ULess, offset, size)
            };
            let inside: Vec<Term> = ranges.iter().map(inside).collect();
            let inside: Term = terms.any(&inside);
            let outside: Term = terms.not(inside);
            lane.poison = terms.any(&[lane.poison, outside]);
        }
    }

    pub(super) fn constrain(&mut self, mut value: Value, attributes: &Attributes) -> Result<Value, Failure> {
        if let Some(range) = &attributes.range {
            self.restrict(&mut value, std::slice::from_ref(range));
        }
        if attributes.noundef { self.require_defined(&value) } else { Ok(value) }
    }

    /// For anything but a phi or a trap.
    pub(super) fn instruction(&mut self, id: ValueId) -> Result<Value, Failure> {
        let function: &Function = self.function;
        Ok(match &function.values[id].definition {
            Definition::Compute(compute) => self.call_or_compute(id, compute)?,
            Definition::Freeze(operand) => {
                let operand: Value = self.value(*operand);
                self.choices.freeze(self.terms, id, &operand)
            }
            Definition::Extract { aggregate, path } => {
                let Value { lanes, reads } = self.value(*aggregate);
                Value { lanes: lanes[function.values[*aggregate].ty.lanes_at(path)].into(), reads }
            }
            Definition::Insert { aggregate, element, path } => {
                let (Value { mut lanes, reads }, element) = (self.value(*aggregate), self.value(*element));
                let element: Value = self.choices.after(self.terms, &element, &reads)?;
                lanes[function.values[id].ty.lanes_at(path)].copy_from_slice(&element.lanes);
                Value { lanes, reads: element.reads }
            }
            Definition::Argument | Definition::Constant(_) | Definition::Phi(_) | Definition::Trap => {
                unreachable!("the walk over blocks handles these")
            }
        })
    }

    fn call_or_compute(&mut self, id: ValueId, compute: &Compute) -> Result<Value, Failure> {
        let mut operands: SmallVec<[Value; 3]> = SmallVec::new();
        let mut reads = Reads::new();
        for (at, operand) in compute.operands.iter().enumerate() {
            let mut value: Value = self.value(*operand);
            if let Some(site) = &compute.site {
                value = self.constrain(value, &site.arguments[at])?;
            }
            // Only one arm of a `select` is ever seen, so the two may share their reads.
            let earlier: &Reads = if compute.op == Op::Select && at == 2 { &operands[0].reads } else { &reads };
            value = self.choices.after(self.terms, &value, earlier)?;
            reads = most(&reads, &value.reads);
            operands.push(value);
        }
        let widths: Vec<u32> = self.function.values[id].ty.lanes();
        let mut value = Value { lanes: SmallVec::new(), reads };
        // An operation on values of several lanes acts on each lane alone.
        let repeats: usize = operands[operands.len() - 1].lanes.len();
        for at in 0..repeats {
            let lanes: SmallVec<[Lane; 3]> =
                operands.iter().map(|own| own.lanes[at.min(own.lanes.len() - 1)]).collect();
            let results: &[u32] = if repeats == 1 { &widths } else { &widths[at..=at] };
            let operands = Value { lanes: lanes.iter().copied().collect(), reads: value.reads.clone() };
            value.lanes.extend(self.scalar(compute, &operands, results)?);
        }
        let Some(site) = &compute.site else { return Ok(value) };
        if !site.ranges.is_empty() {
            self.restrict(&mut value, &site.ranges);
        }
        self.constrain(value, &site.result)
    }

    /// `operands` holds one lane for each operand.
    fn scalar(&mut self, compute: &Compute, operands: &Value, results: &[u32]) -> Result<Vec<Lane>, Failure> {
        let Encoder { terms, choices, roundings, model_roundings, encodings, .. } = self;
        let choose = |terms: &mut Terms| {
            if operands.reads.is_empty() {
                return choices.fresh(terms, Origin::Rounding, true);
            }
            // The rounding is fixed for each value of the operands read, so it is an unknown function of them.
            let mut bits: Vec<Term> = operands.lanes.iter().map(|lane| lane.bits).collect();
            let pilots: Vec<Term> = choices.piloted(terms, operands).lanes.iter().map(|lane| lane.bits).collect();
            let own = Rounding { op: compute.op, pilots };
            let function: Option<usize> = match model_roundings {
                None => Some(roundings.len()),
                Some(others) => own.counterpart(others, roundings, &mut bits),
            };
            roundings.push(own);
            match function {
                Some(function) => terms.make(Operator::Apply(function as u32), 1, &bits),
                None => choices.fresh(terms, Origin::Rounding, true),
            }
        };
        let instance = encodings.instantiate(terms, (compute.op, compute.flags), &operands.lanes, results, choose)?;
        instance.undefined.iter().for_each(|(_, condition)| self.undefined_if(*condition));
        Ok(instance.lanes(self.terms, &operands.lanes))
    }
}

impl Rounding {
    /// Which of the target's roundings the source copies: any is a choice that it may make. Swaps `bits` to suit.
    fn counterpart(&self, others: &[Rounding], earlier: &[Rounding], bits: &mut [Term]) -> Option<usize> {
        let sorted = |rounding: &Rounding| {
            (rounding.op, rounding.pilots.iter().copied().collect::<std::collections::BTreeSet<Term>>())
        };
        let repeats: usize = earlier.iter().filter(|other| sorted(other) == sorted(self)).count();
        let alike: Vec<usize> = (0..others.len()).filter(|at| sorted(&others[*at]) == sorted(self)).collect();
        let at: usize = alike
            .get(repeats)
            .or(alike.last())
            .copied()
            .or_else(|| others.iter().position(|other| other.op == self.op))?;
        if others[at].pilots[0] == self.pilots[1] && others[at].pilots[0] != self.pilots[0] {
            bits.swap(0, 1);
        }
        Some(at)
    }
}
