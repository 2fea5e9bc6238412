//! Asks the environment how a call ends: with undefined behaviour, by unwinding, never, or by
//! returning a value.

use super::Invocation;
use crate::ir::{AddressSpace, Callee, FnAttributes, Function, Pointer, Reason, Type};
use crate::rung::evidence::{CalleePart, Topic};
use crate::rung::model::interpreter::{Ending, Halt, Interpreter, Value};
use crate::rung::model::memory::{Escaped, SharedEnvironment};
use crate::rung::model::value::{Set, Tuple};
use dashu_int::UBig;
use fastrand::Rng;
use smallvec::smallvec;
use std::rc::Rc;

/// The questions about one call. Each says what to invent if the environment has no answer yet.
struct Questions<'q, 'a> {
    env: Rc<SharedEnvironment<'a>>,
    key: &'q [UBig],
    escaped: Escaped,
}

impl Questions<'_, '_> {
    fn ask(&self, part: CalleePart, invent: impl FnOnce(&mut Rng) -> UBig) -> UBig {
        self.env
            .ask(Topic::Answer(part), self.key.iter().cloned(), invent)
    }

    /// This is so only if the environment was given that answer, as by the solver.
    fn is_given(&self, part: CalleePart) -> bool {
        self.ask(part, |_| UBig::ZERO).is_one()
    }

    fn rarely(&self, part: CalleePart, once_in: u8) -> bool {
        self.ask(part, |rng| self.env.rarely(once_in, rng).into())
            .is_one()
    }

    fn rarely_unless_forced(&self, part: CalleePart, once_in: u8) -> bool {
        self.ask(part, |rng| {
            self.env.rarely_unless_forced(once_in, rng).into()
        })
        .is_one()
    }

    fn lane(&self, part: CalleePart, ty: &Type) -> UBig {
        let bits = self.ask(part, |rng| self.env.invent(ty, rng));
        match ty.space() {
            Some(space) => self.escaped.admit(Pointer::of(&bits, space)).lane(space),
            None => bits,
        }
    }
}

/// Address space 0, as the function's data layout has it.
fn exception_space(function: &Function) -> AddressSpace {
    let scalars = function.values.iter().flat_map(|value| value.ty.scalars());
    let mut spaces = scalars.filter_map(Type::space);
    spaces
        .find(|space| space.number == 0)
        .unwrap_or(AddressSpace::DEFAULT)
}

/// The values that `bits` has if its low byte is undef.
fn with_undef_low_byte(bits: &UBig, width: u32) -> Set {
    let low = width.min(u8::BITS) as usize;
    let member = |byte: u16| smallvec![Some(bits >> low << low | UBig::from(byte))];
    Set::of((0..1 << low).map(member).collect())
}

impl Interpreter<'_> {
    pub(super) fn call_outcome(
        &mut self,
        invocation: &Invocation<'_>,
        key: &[UBig],
    ) -> Result<Value, Halt> {
        let Invocation { id, call, .. } = *invocation;
        let function = self.function;
        let callee = call.linked();
        let has_fact = |attribute: FnAttributes| callee.facts.fn_attributes.contains(attribute);
        let claimed = function.call_attributes(id, call).fn_attributes;
        let questions = Questions {
            env: self.env().clone(),
            key,
            escaped: self.heap().escaped().clone(),
        };
        if callee.is_read_only()
            && !has_fact(FnAttributes::SPECULATABLE)
            && questions.is_given(CalleePart::Undefined)
        {
            return Err(self.undefined(Reason::Sentence(
                "the callee is undefined on these arguments",
            )));
        }
        // Exceptions are more interesting in a function that can catch them.
        let unwinds_once_in = if function.personality.is_some() {
            4
        } else {
            32
        };
        if !has_fact(FnAttributes::NOUNWIND)
            && questions.rarely_unless_forced(CalleePart::Unwinds, unwinds_once_in)
        {
            let pointer = Type::Pointer(exception_space(function));
            let exception = Set::One(smallvec![
                Some(questions.lane(CalleePart::Thrown(0), &pointer)),
                Some(questions.lane(CalleePart::Thrown(1), &Type::Int(32))),
            ]);
            self.record_outcome(callee, Ending::Unwinds(exception.clone()));
            self.check_callee_may_unwind(claimed)?;
            let is_caught = function.unwinds_to(id).is_some()
                && !(function.may_skip_pad(id) && questions.rarely(CalleePart::Uncaught, 4));
            return Err(if is_caught {
                Halt::Lands(exception)
            } else {
                self.unwind(exception)
            });
        }
        if !has_fact(FnAttributes::WILLRETURN)
            && (has_fact(FnAttributes::NORETURN)
                || questions.rarely_unless_forced(CalleePart::Stops, 32))
        {
            self.record_outcome(callee, Ending::Stops);
            self.check_callee_may_diverge(claimed)?;
            return Err(Halt::Ended(Ending::Stops));
        }
        self.check_callee_may_return(claimed)?;
        let result = self.call_result(invocation, &questions);
        self.record_outcome(callee, Ending::Returns(result.set.clone()));
        self.record_noalias_result(callee, &function.values[id].ty, &result.set, key);
        Ok(result)
    }

    fn call_result(&self, invocation: &Invocation<'_>, questions: &Questions<'_, '_>) -> Value {
        let ty = &self.function.values[invocation.id].ty;
        let lane = |(scalar, at): (&Type, u32)| {
            let is_poison = !questions.env.pair.is_machine_code()
                && questions.rarely(CalleePart::Poison(at), 48);
            if is_poison {
                None
            } else {
                Some(questions.lane(CalleePart::Lane(at), scalar))
            }
        };
        let lanes: Tuple = ty.scalars().into_iter().zip(0..).map(lane).collect();
        if let Some(index) = self.returned_argument(invocation.call, ty) {
            return invocation.operands[index].clone();
        }
        let is_undef = ty.is_scalar()
            && ty.space().is_none()
            && self.env().is_undef(Topic::Answer(CalleePart::Lane(0)), || {
                questions.key.to_vec()
            });
        Value::complete(match &lanes[..] {
            [Some(bits)] if is_undef => with_undef_low_byte(bits, ty.width()),
            _ => Set::One(lanes),
        })
    }

    fn record_outcome(&mut self, callee: &Callee, ending: Ending) {
        if !callee.is_read_only()
            && let Some(event) = self.history.effects.events.last_mut()
        {
            event.outcome = Some(ending);
        }
    }
}
