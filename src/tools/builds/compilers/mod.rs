//! Runs compilers and optimisers, and reads the files that say how to run them.
//!
//! | File | Job |
//! |---|---|
//! | `units`, `origin` | The versions of each module of a build, and where each comes from |
//! | `modules`, `project` | The modules, or the sources, that paths stand for |
//! | `program` | Runs any of these programs, and says why it has failed |
//! | `compiler`, `source` | A user's compiler, and what it compiles |
//! | `database`, `cargo` | List the sources of a `compile_commands.json`, and of a Cargo project |
//! | `exclusions` | The patterns that leave files out |
//! | `optimiser` | A program that runs LLVM's passes |
//! | `llc` | Runs a back end on IR |
//! | `run_lines`, `opt_flags` | Read the `opt` commands of an LLVM test, and select their flags |
//! | `llc_lines` | The same for its `llc` commands |

mod cargo;
pub mod compiler;
mod database;
pub mod exclusions;
pub mod llc;
pub mod llc_lines;
pub mod modules;
pub mod opt_flags;
pub mod optimiser;
pub mod origin;
pub mod program;
pub mod project;
pub mod run_lines;
pub mod source;
pub mod units;
