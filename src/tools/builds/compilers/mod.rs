//! Runs compilers and optimisers, and reads the files that say how to run them.
//!
//! | File | Job |
//! |---|---|
//! | `origins` | Where each version of each module comes from |
//! | `compiler`, `database` | Run a user's compiler, and read a `compile_commands.json` |
//! | `optimiser` | A program that runs LLVM's passes |
//! | `llc` | Runs a back end on IR |
//! | `run_lines`, `opt_flags` | Read the `opt` commands of an LLVM test, and select their flags |

pub mod compiler;
mod database;
pub mod llc;
pub mod opt_flags;
pub mod optimiser;
pub mod origins;
pub mod run_lines;
