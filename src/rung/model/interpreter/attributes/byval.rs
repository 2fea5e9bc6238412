//! `byval`. See the LangRef, "Parameter Attributes" (`LangRef.html#paramattrs`).
//!
//! The function works on a copy of the pointee that the caller has made. So the pointer that was
//! passed is replaced by one to a new stack object, whose bytes come from the environment.

use crate::ir::{Parameter, Pointer};
use crate::rung::model::interpreter::{Halt, Interpreter};
use crate::rung::model::memory::{Backing, Layout};

impl Interpreter<'_> {
    /// A pointer to the copy, if the parameter is `byval`.
    pub(in crate::rung::model::interpreter) fn copy_byval(
        &mut self,
        parameter: &Parameter,
    ) -> Result<Option<Pointer>, Halt> {
        let attributes = &parameter.attributes.pointer;
        match &attributes.pointee {
            Some(pointee) if pointee.is_byval => {
                let layout = Layout {
                    size: pointee.size,
                    align: attributes.align.max(1),
                };
                self.allocate_on_stack(parameter.value, layout, Backing::Entry)
                    .map(Some)
            }
            _ => Ok(None),
        }
    }
}
