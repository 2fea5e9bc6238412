//! Encodes the terminator of a basic block.

use super::Walker;
use crate::ir::{BlockId, Terminator};
use crate::rung::smt::attributes::returned;
use crate::rung::smt::attributes::termination::{Ending, forbids};
use crate::rung::smt::failure::Failure;
use crate::rung::smt::values::Value;
use crate::solver::terms::{TRUE, Term};

impl Walker<'_, '_> {
    /// Returns each successor of `block` with the condition that the branch goes there. The unwind
    /// edge of an `invoke` is not among them.
    pub(super) fn terminator(&mut self, block: BlockId) -> Result<Vec<(BlockId, Term)>, Failure> {
        let function = self.values.function;
        let terminator = &function.blocks[block].terminator;
        self.values.current = None;
        let operand = terminator
            .operand()
            .map(|id| self.values.get(self.terms, id));
        let mut successors = Vec::new();
        match (terminator, operand) {
            (Terminator::Resume(_), Some(exception)) => {
                let exception = self.values.choices.fix_reads(self.terms, &exception);
                self.required_calls()?
                    .unwind(exception.lanes.into_vec(), true);
            }
            (Terminator::Jump(next) | Terminator::Invoke { normal: next, .. }, _) => {
                successors.push((*next, TRUE))
            }
            (
                Terminator::Branch {
                    then, otherwise, ..
                },
                Some(condition),
            ) => {
                let condition = self.values.require_defined(self.terms, &condition)?.lanes[0].bits;

                successors.extend([(*then, condition), (*otherwise, self.terms.not(condition))]);
            }
            (Terminator::Switch { default, cases, .. }, Some(value)) => {
                let bits = self.values.require_defined(self.terms, &value)?.lanes[0].bits;
                for (case, next) in cases {
                    let case = self.terms.constant(self.terms.width(bits), case.clone());
                    successors.push((*next, self.terms.equal(bits, case)));
                }
                let matches: Vec<Term> = successors.iter().map(|(_, matches)| *matches).collect();
                let matches_any = self.terms.any(&matches);
                successors.push((*default, self.terms.not(matches_any)));
            }
            (Terminator::Return(_), result)
                if !forbids(function.fn_attributes, Ending::Returns) =>
            {
                self.ret(result)?
            }
            // What is left is `unreachable`, and `ret` in a `noreturn` function.
            _ => self.values.undefined_if(self.terms, TRUE),
        }
        Ok(successors)
    }

    fn ret(&mut self, mut result: Option<Value>) -> Result<(), Failure> {
        let function = self.values.function;
        if let Some(value) = result {
            returned::check_result(self.terms, self.values, &value);
            result = Some(self.apply_attributes(
                value,
                &function.result,
                &function.result_attributes,
            )?);
        }
        if let Some(mut calls) = self.calls() {
            calls.return_to_caller(result.as_ref());
        }
        if let Some(value) = result {
            let earlier = self.flow.result.take().unwrap_or_else(|| value.clone());
            self.flow.result = Some(Value::either(
                self.terms,
                self.values.reached,
                &value,
                &earlier,
            ));
        }
        Ok(())
    }
}
