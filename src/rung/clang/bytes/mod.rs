//! Runs the real bytes of a lifted function: natively, or else under qemu. `model` and `smt` share the
//! lifter, so only this checks it.
//!
//! | File | Job |
//! |---|---|
//! | `monitor`, `monitor.c` | A child process whose memory and registers rungs sets, and which runs until it faults |
//! | `player` | Has a function repeat a [`Script`](crate::rung::evidence::script::Script) of the model |
//! | `abi` | Passes arguments and results, and checks what the ABI requires at a call and a return |
//! | `library` | Plays the callees that a script leaves out, such as `memcpy` |

mod abi;
mod library;
mod monitor;
mod player;

pub use monitor::Runner;
#[cfg(test)]
pub use monitor::{Monitor, Registers, Stop};
pub use player::play;
