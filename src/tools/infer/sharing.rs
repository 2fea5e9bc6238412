//! Finds the instructions that a rewrite leaves alone. A pair writes such an instruction twice, but
//! in the program that is rewritten there is only one.

use crate::ir::{CallForm, Definition, Function, ValueId};
use std::collections::{BTreeMap, BTreeSet};

/// Which values of the source stand for which of the target.
pub struct Sharing<'f> {
    source: &'f Function,
    target: &'f Function,
    /// For a parameter or an instruction of the source, its *counterpart*: the one of the target
    /// that applies the same operation to the same operands, whatever its flags. The counterpart of
    /// a call is the next call of the same callee, whatever its arguments.
    counterparts: BTreeMap<ValueId, ValueId>,
}

/// The definition without its operands.
fn operation(function: &Function, id: ValueId) -> Definition {
    let mut definition = function.values[id].definition.clone();
    for operand in definition.operands_mut() {
        *operand = ValueId::PLACEHOLDER;
    }
    definition
}

/// The definition without its operands and its flags.
pub fn opcode(function: &Function, id: ValueId) -> Definition {
    let mut definition = operation(function, id);
    for flag in definition.flags().iter() {
        definition.toggle(flag);
    }
    definition
}

impl<'f> Sharing<'f> {
    pub fn of([source, target]: [&'f Function; 2]) -> Sharing<'f> {
        let parameters = source.parameters.iter().zip(&target.parameters);
        let mut sharing = Sharing {
            source,
            target,
            counterparts: parameters
                .map(|(src, tgt)| (src.value, tgt.value))
                .collect(),
        };
        let mut free = Vec::from_iter(target.instructions().map(|id| (id, opcode(target, id))));
        for src in source.instructions() {
            let wanted = opcode(source, src);
            let candidates = free
                .iter()
                .enumerate()
                .filter(|(_, (tgt, opcode))| sharing.could_match(src, *tgt, wanted == *opcode));
            // Calls are matched in order.
            let best = candidates.min_by_key(|(_, (tgt, _))| match wanted {
                Definition::Call(_) => (false, false),
                _ => (
                    operation(source, src) != operation(target, *tgt),
                    source.names[src] != target.names[*tgt],
                ),
            });
            if let Some((at, _)) = best {
                sharing.counterparts.insert(src, free.remove(at).0);
            }
        }
        sharing
    }

    fn could_match(&self, src: ValueId, tgt: ValueId, has_same_opcode: bool) -> bool {
        let [in_source, in_target] = [&self.source.values[src], &self.target.values[tgt]];
        in_source.ty == in_target.ty
            && match (&in_source.definition, &in_target.definition) {
                (Definition::Call(src), Definition::Call(tgt))
                    if matches!(src.form, CallForm::Function { .. }) =>
                {
                    let callees = src.operands.last().zip(tgt.operands.last());
                    src.form == tgt.form
                        && callees.is_some_and(|(src, tgt)| self.matches(*src, *tgt))
                }
                // The operands of a phi may come later.
                (Definition::Phi(..), _) => {
                    has_same_opcode && self.source.names[src] == self.target.names[tgt]
                }
                _ => has_same_opcode && self.operands(src, tgt).all(|(a, b)| self.matches(a, b)),
            }
    }

    /// The operands of two instructions, side by side.
    pub fn operands(
        &self,
        src: ValueId,
        tgt: ValueId,
    ) -> impl Iterator<Item = (ValueId, ValueId)> + use<> {
        let in_source = self.source.values[src].definition.operands();
        in_source
            .into_iter()
            .zip(self.target.values[tgt].definition.operands())
    }

    /// Whether they are counterparts, or equal constants.
    pub fn matches(&self, src: ValueId, tgt: ValueId) -> bool {
        let value = &self.source.values[src];
        if self.source.preamble.contains(&src) {
            self.source.operand_text(src) == self.target.operand_text(tgt)
        } else if matches!(value.definition, Definition::Constant(_)) {
            *value == self.target.values[tgt]
        } else {
            self.counterparts.get(&src) == Some(&tgt)
        }
    }

    pub fn counterparts(&self) -> impl Iterator<Item = (ValueId, ValueId)> {
        self.counterparts.iter().map(|(src, tgt)| (*src, *tgt))
    }

    /// The *shared* instructions, each in the source and in the target: the counterparts that have
    /// the same flags too, and all that are calls.
    pub fn shared(&self) -> impl Iterator<Item = (ValueId, ValueId)> {
        self.counterparts()
            .filter(|(src, tgt)| match operation(self.source, *src) {
                Definition::Argument => false,
                Definition::Call(_) => true,
                in_source => in_source == operation(self.target, *tgt),
            })
    }

    /// The values of the source that are computed alike in both functions, from the arguments and
    /// from the results of calls.
    pub fn equal_values(&self) -> BTreeSet<ValueId> {
        let shared: BTreeSet<ValueId> = self.shared().map(|(src, _)| src).collect();
        let mut equal: BTreeSet<ValueId> = self.source.values.indices().collect();
        for id in self.source.instructions() {
            equal.remove(&id);
        }
        for id in self.source.instructions().filter(|id| shared.contains(id)) {
            let is_equal = match &self.source.values[id].definition {
                Definition::Call(_) => true,
                Definition::Freeze(_) | Definition::Phi(..) | Definition::Memory(_) => false,
                pure => pure.operands().iter().all(|it| equal.contains(it)),
            };
            if is_equal {
                equal.insert(id);
            }
        }
        equal
    }

    /// The constants that both functions pass to a call, or compute an argument of a call from in
    /// the same way: each in the source, with its counterpart.
    pub fn constants_of_extra_uses(&self) -> BTreeMap<ValueId, ValueId> {
        let is_call =
            |id: ValueId| matches!(self.source.values[id].definition, Definition::Call(_));
        let mut waiting = Vec::from_iter(self.counterparts().filter(|(src, _)| is_call(*src)));
        let mut found = BTreeMap::new();
        while let Some((src, tgt)) = waiting.pop() {
            for (src, tgt) in self.operands(src, tgt) {
                if self.matches(src, tgt) && found.insert(src, tgt).is_none() {
                    waiting.push((src, tgt));
                }
            }
        }
        found.retain(|id, _| matches!(self.source.values[*id].definition, Definition::Constant(_)));
        found
    }
}
