//! Says which exceptions the landing pad of an `invoke` catches.

use crate::ir::{Definition, Function, Type, ValueId};

/// The clauses of a landing pad, in a form that can be compared between two functions. The default
/// stands for a plain call, and for a pad that is only a cleanup.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Catches {
    /// `catch` or `filter`, with its operand by name, since two functions number values differently.
    clauses: Vec<(&'static str, String)>,
    /// An exception that no clause matches bypasses the pad.
    may_skip_pad: bool,
}

impl Function {
    /// The clauses of the landing pad of a call.
    pub fn catches(&self, call: ValueId) -> Catches {
        let Some(pad) = self.unwinds_to(call) else {
            return Catches::default();
        };
        for id in &self.blocks[pad].body {
            if let Definition::Landing {
                clauses,
                is_cleanup,
            } = &self.values[*id].definition
            {
                let catches_all = clauses
                    .iter()
                    .any(|(kind, id)| *kind == "catch" && self.is_null(*id));
                return Catches {
                    clauses: clauses
                        .iter()
                        .map(|(kind, id)| (*kind, self.operand_text(*id)))
                        .collect(),
                    may_skip_pad: !(clauses.is_empty() || *is_cleanup || catches_all),
                };
            }
        }
        Catches::default()
    }

    /// Whether an exception may bypass the landing pad of an `invoke`, because no clause matches
    /// it.
    pub fn may_skip_pad(&self, call: ValueId) -> bool {
        self.catches(call).may_skip_pad
    }

    fn is_null(&self, id: ValueId) -> bool {
        matches!(self.values[id].ty, Type::Pointer(_)) && self.literal(id) == Some(0)
    }
}
