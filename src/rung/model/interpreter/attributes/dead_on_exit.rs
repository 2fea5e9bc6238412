//! `dead_on_return` and `dead_on_unwind`. See the LangRef, "Parameter Attributes"
//! (`LangRef.html#paramattrs`).
//!
//! The caller does not read the memory after that kind of exit, as if what was written through the
//! parameter had become poison. In the target, it is made poison. In the source, the entire object
//! is left out when the final memories are compared. `dead_on_return` implies `dead_on_unwind`.

use crate::ir::{Reason, Usage};
use crate::rung::model::interpreter::{Ending, Halt, Interpreter};
use crate::rung::model::memory::Byte;

/// The most bytes of one write that are made poison.
const MOST_BYTES: u64 = 1 << 12;

/// The attributes that make memory dead when the function unwinds.
pub(super) const ON_UNWIND: Usage = Usage::DEAD_ON_UNWIND.union(Usage::DEAD_ON_RETURN);

impl Interpreter<'_> {
    /// `dead` has the attributes that apply to the kind of exit that the run is taking.
    pub(super) fn poison_dead_memory(&mut self, dead: Usage) -> Result<(), Halt> {
        if self.is_source() {
            return Ok(());
        }

        for record in self.history.accesses.clone() {
            let attributes = self.usage_of(record.pointer) & dead;
            if record.writes && !attributes.is_empty() {
                let cause = if attributes.contains(Usage::DEAD_ON_UNWIND) {
                    Reason::Explained("dead_on_unwind", "what was written there is now poison")
                } else {
                    Reason::Explained("dead_on_return", "what was written there is now poison")
                };
                self.blame(cause, &[]);
                let size = record.size.min(MOST_BYTES) as usize;
                self.write_bytes(record.pointer, vec![Byte::Poison; size])?;
            }
        }
        Ok(())
    }

    pub(super) fn record_dead_objects(&mut self, ending: &Ending) {
        let dead = match ending {
            Ending::Unwinds(_) => ON_UNWIND,
            _ => Usage::DEAD_ON_RETURN,
        };
        for parameter in &self.history.parameters {
            let attributes = &self.function.parameters[parameter.index].attributes;
            if attributes.pointer.usage.intersects(dead) {
                self.history.effects.dead.insert(parameter.pointer.object);
            }
        }
    }
}
