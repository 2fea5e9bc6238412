//! Encodes one instruction.

use super::values::Value;
use super::{Encoder, Failure};
use crate::ir::{Attributes, Definition, Range, Side, Type, ValueId};
use crate::solver::terms::{Layout, Operator, TRUE, Term, Terms};
use smallvec::SmallVec;

impl Encoder<'_> {
    pub(super) fn value(&mut self, id: ValueId) -> Value {
        let own = &self.function.values[id];
        match (&self.values[id], &own.definition) {
            (Some(value), _) => value.clone(),
            (None, Definition::Constant(lanes)) => {
                self.choices.constant(self.terms, &own.ty.lanes(), lanes)
            }
            (None, _) => unreachable!("a definition dominates its uses"),
        }
    }

    pub(super) fn undefined_if(&mut self, condition: Term) {
        self.undefined
            .push(self.terms.all(&[self.reached, condition]));
        if let Some(induction) = self
            .induction
            .as_mut()
            .filter(|own| own.side == Side::Source)
        {
            let (guard, cause) = if condition == TRUE {
                (TRUE, self.reached)
            } else {
                (self.reached, condition)
            };
            let holds = self.terms.not(cause);
            induction.own.context.assume(self.terms, guard, holds);
        }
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
                let [start, end] = [&range.start, &range.end]
                    .map(|bound| terms.constant(terms.width(lane.bits), bound.clone()));
                let [offset, size] =
                    [lane.bits, end].map(|term| terms.binary(Operator::Sub, term, start));
                terms.binary(Operator::ULess, offset, size)
            };
            let inside: Vec<Term> = ranges.iter().map(inside).collect();
            let inside = terms.any(&inside);
            let outside = terms.not(inside);
            lane.poison = terms.any(&[lane.poison, outside]);
        }
    }

    pub(super) fn constrain(
        &mut self,
        mut value: Value,
        ty: &Type,
        attributes: &Attributes,
    ) -> Result<Value, Failure> {
        if let Some(format) = (attributes.nofpclass != 0).then(|| ty.format()).flatten() {
            let classes = self.terms.constant(u16::BITS, attributes.nofpclass);
            for lane in &mut value.lanes {
                let arguments = [
                    Layout::from(format).into(),
                    lane.bits.into(),
                    classes.into(),
                ];
                let ruled_out = self.encodings.call(self.terms, "in-classes", &arguments)?;
                lane.poison = self.terms.any(&[lane.poison, ruled_out]);
            }
        }
        if let Some(range) = &attributes.range {
            self.restrict(&mut value, std::slice::from_ref(range));
        }
        if attributes.pointer != Default::default() {
            value = self.constrain_pointers(value, ty, &attributes.pointer)?;
        }
        if attributes.noundef {
            self.require_defined(&value)
        } else {
            Ok(value)
        }
    }

    /// For anything but a phi or a trap.
    pub(super) fn instruction(&mut self, id: ValueId) -> Result<Value, Failure> {
        let function = self.function;
        self.current = Some(id);
        Ok(match &function.values[id].definition {
            Definition::Compute(own) => self.call(id, &own.operands, |this, operands| {
                this.compute(id, own, operands)
            })?,
            Definition::Vector(own) => self.call(id, &own.operands, |this, operands| {
                this.vector(id, own, operands)
            })?,
            Definition::Memory(own) => self.call(id, &own.operands, |this, operands| {
                this.memory(id, own, operands)
            })?,
            Definition::Call(own) => {
                let result = self.call(id, &own.operands, |this, operands| {
                    this.unknown_call(id, own, operands)
                })?;
                let declared = function
                    .called(own)
                    .map(|(_, own)| &own.result)
                    .filter(|_| !own.site.result.noundef);
                self.constrain(
                    result,
                    &function.values[id].ty,
                    &Attributes::definedness(declared),
                )?
            }
            Definition::Landing { .. } => self.landing(),
            Definition::Freeze(operand) => {
                let operand = self.value(*operand);
                self.choices.freeze(self.terms, id, &operand)
            }
            Definition::Extract { aggregate, path } => {
                let whole = self.value(*aggregate);
                self.choices.part(
                    self.terms,
                    &whole,
                    &whole.lanes[function.values[*aggregate].ty.lanes_at(path)],
                )
            }
            Definition::Insert {
                aggregate,
                element,
                path,
            } => {
                let (Value { mut lanes, reads }, element) =
                    (self.value(*aggregate), self.value(*element));
                let element = self.choices.after(self.terms, &element, &reads)?;
                lanes[function.values[id].ty.lanes_at(path)].copy_from_slice(&element.lanes);
                Value {
                    lanes,
                    reads: element.reads,
                }
            }
            Definition::Argument
            | Definition::Constant(_)
            | Definition::Phi(..)
            | Definition::Trap => {
                unreachable!("the walk over blocks handles these")
            }
        })
    }

    /// Does `work`, under the attributes of the call if the instruction is one.
    fn call(
        &mut self,
        id: ValueId,
        operands: &[ValueId],
        work: impl FnOnce(&mut Self, &[Value]) -> Result<Value, Failure>,
    ) -> Result<Value, Failure> {
        let function = self.function;
        let mut values: SmallVec<[Value; 3]> = operands
            .iter()
            .map(|operand| self.value(*operand))
            .collect();
        let Some(site) = function.values[id].definition.site() else {
            return work(self, &values);
        };
        for ((value, operand), attributes) in values.iter_mut().zip(operands).zip(&site.arguments) {
            *value = self.constrain(value.clone(), &function.values[*operand].ty, attributes)?;
        }
        let mut result = work(self, &values)?;
        if !site.ranges.is_empty() {
            self.restrict(&mut result, &site.ranges);
        }
        self.constrain(result, &function.values[id].ty, &site.result)
    }
}
