//! Terms, and ways to decide them. It knows nothing of `ir`.

pub mod decide;
pub mod terms;
