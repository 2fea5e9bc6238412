//! The work of each command. `cli` parses the arguments, and `report` prints the results.
//!
//! - [`alive_tv`]: checks what Alive2's `alive-tv` would, given its arguments.
//! - [`artifacts`]: writes SMT-LIB files, reproducers and fixtures, for the other tools.
//! - [`battery`]: measures what each rung catches, on pairs with known faults.
//! - [`builds`]: compares whole builds (`diff`), and checks LLVM's passes (`opt`).
//! - [`check`]: checks the pairs in the files that a user names.
//! - [`fuzz`]: looks for disagreements and false passes on generated pairs.
//! - [`infer`]: finds the flags, precondition or general form of a rewrite.
//! - [`internals`]: entry points for the project's tests and benchmarks.
//! - [`machine_files`]: reads objects, assembly and C headers, for `check` and `diff`.
//! - [`mutate`]: makes small changes to a function, for the tools that plant faults.
//! - [`reduce`]: shrinks a pair while its verdict stays the same.
//! - [`root_cause`]: finds the instruction at which the runs of a counterexample part.
//! - [`widths`]: rewrites a pair at different integer widths, for `--widths` and `infer`.

pub mod alive_tv;
pub mod artifacts;
pub mod battery;
pub mod builds;
pub mod check;
pub mod fuzz;
pub mod infer;
pub mod internals;
pub mod machine_files;
pub mod mutate;
pub mod reduce;
pub mod root_cause;
pub mod widths;
