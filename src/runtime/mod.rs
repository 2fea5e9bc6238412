//! Budgets, timings, the on-disk cache, S-expressions and worker processes. This room imports no other.
//!
//! | File | Job |
//! |---|---|
//! | `budget` | How much work may still be done, by the clock or by a count of steps |
//! | `cache` | A folder of JSON values that processes share |
//! | `lisp` | The S-expressions of `encodings/` and `instructions/` |
//! | `processes` | The memory of a tree of processes, and how to kill one |
//! | `stats` | The timings that `--stats` shows |
//! | `workers/` | Checks pairs in several processes, so that a crash loses only one |

pub mod budget;
pub mod cache;
pub mod lisp;
pub mod processes;
pub mod stats;
pub mod workers;
