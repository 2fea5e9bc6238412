//! Says which exceptions the landing pad of an `invoke` catches.

use crate::ir::{Definition, Function, ValueId};

impl Function {
    /// The clauses of the landing pad of an `invoke`, as text to compare: `catch @type;cleanup`. It
    /// is empty for a plain call, and for a pad that is only a cleanup.
    pub fn catches(&self, call: ValueId) -> String {
        let mut pad = self
            .unwinds_to(call)
            .into_iter()
            .flat_map(|pad| &self.blocks[pad].body);
        let text = |id: &ValueId| {
            let Definition::Landing {
                clauses,
                is_cleanup,
            } = &self.values[*id].definition
            else {
                return None;
            };
            let text: String = clauses
                .iter()
                .map(|(kind, id)| format!("{kind} {};", self.operand_text(*id)))
                .collect();
            // A bare cleanup sees every exception, as the caller of a plain call does.
            let sees_the_rest = *is_cleanup && !text.is_empty() && !text.contains("catch null;");
            Some(if sees_the_rest {
                text + "cleanup"
            } else {
                text
            })
        };
        pad.find_map(text).unwrap_or_default()
    }

    /// Whether an exception may bypass the landing pad of an `invoke`, because no clause matches
    /// it.
    pub fn may_skip_pad(&self, call: ValueId) -> bool {
        let catches = self.catches(call);
        !(catches.is_empty() || catches.ends_with("cleanup") || catches.contains("catch null;"))
    }
}
