//! `nounwind`, `willreturn` and `noreturn`: LangRef, "Function Attributes"
//! (LangRef.html#function-attributes).
//!
//! Each rules out one manner of leaving a function or a call. To leave in that manner all the same
//! is undefined behaviour, which is encoded exactly in both functions.

use crate::ir::FnAttributes;

/// How a function or a call ends.
#[derive(Clone, Copy)]
pub enum Ending {
    Returns,
    Unwinds,
    /// It neither returns nor unwinds: it traps, exits the program, or runs forever.
    Diverges,
}

/// Whether it is undefined behaviour for a function or a call with these attributes to end in this
/// manner.
pub fn forbids(attributes: FnAttributes, ending: Ending) -> bool {
    attributes.contains(match ending {
        Ending::Returns => FnAttributes::NORETURN,
        Ending::Unwinds => FnAttributes::NOUNWIND,
        Ending::Diverges => FnAttributes::WILLRETURN,
    })
}
