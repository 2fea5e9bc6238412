//! A translation validator for LLVM IR: proves that one function may replace another, or shows an
//! input on which it may not.
//!
//! Parse a [`Module`], take its [`Case`]s, [`check`] each, and read the [`Report`].
//!
//! ```
//! use rungs::{Module, Options, Verdict};
//!
//! let text = "
//!     define i8 @src(i8 %x) {
//!       %half = sdiv i8 %x, 2
//!       ret i8 %half
//!     }
//!     define i8 @tgt(i8 %x) {
//!       %half = ashr i8 %x, 1
//!       ret i8 %half
//!     }";
//! let cases = Module::parse("half.ll", text)?.cases()?;
//! let report = rungs::check(&cases[0], &Options::default());
//!
//! assert_eq!(report.verdict, Verdict::Refuted);
//! let counterexample = report.counterexample.unwrap();
//! assert_eq!(counterexample.inputs().collect::<Vec<_>>(), [("%x", "i8 -1")]);
//! assert_eq!((&*counterexample.source, &*counterexample.target), ("i8 0", "i8 -1"));
//! # Ok::<(), rungs::InputError>(())
//! ```

#[doc(hidden)]
pub mod cli;
#[allow(missing_docs, reason = "public only through `internals`")]
mod frontend;
#[allow(missing_docs, reason = "public only through `internals`")]
mod ir;
mod proof;
mod report;
#[allow(missing_docs, reason = "public only through `internals`")]
mod rung;
mod runtime;
mod search;
mod serve;
#[allow(missing_docs, reason = "public only through `internals`")]
mod solver;
#[allow(missing_docs, reason = "public only through `internals`")]
mod tools;

pub use frontend::input::{Case, InputError, Module, match_by_name};
pub use proof::Options;
pub use proof::verdict::{Limit, Report, Verdict};
pub use rung::evidence::{Counterexample, Kind, Outcome, Rung, RungReport, Undef};
pub use search::check;
#[doc(hidden)]
pub use tools::internals;
