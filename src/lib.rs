//! A translation validator for LLVM IR: proves that one function may replace another, or shows an input on which it
//! may not.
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

mod alive_tv;
mod batch;
#[allow(missing_docs, reason = "public only through `internals`")]
mod battery;
mod budget;
#[doc(hidden)]
pub mod cli;
mod fuzz;
mod infer;
mod input;
#[doc(hidden)]
pub mod internals;
#[allow(missing_docs, reason = "public only through `internals`")]
mod ir;
mod ladder;
mod link;
#[allow(missing_docs, reason = "public only through `internals`")]
mod llvm;
mod mutate;
mod proof;
mod reduce;
mod release;
mod report;
#[allow(missing_docs, reason = "public only through `internals`")]
mod rung;
mod verdict;
mod widths;

pub use input::{Case, InputError, Module, match_by_name};
pub use ladder::{Options, check};
pub use verdict::{Counterexample, Kind, Limit, Outcome, Report, Rung, RungReport, Undef, Verdict};
