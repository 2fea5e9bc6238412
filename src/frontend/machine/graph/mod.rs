//! The values that machine code computes, as a graph of expressions over bits.
//!
//! Equal expressions are one [`Node`]. The constructors simplify, and every rule is an equality: nothing
//! here refines, so nothing can hide a fault. A vector is a concatenation of its lanes, and a float is its
//! bits. No operation gives poison: a shift by too much gives what it does in SMT-LIB, and a division or
//! a conversion is guarded by the instruction that makes it.
//!
//! | File | Job |
//! |---|---|
//! | `nodes` | The data, and queries on it |
//! | `pieces` | Slices, concatenations and extensions |
//! | `arithmetic` | Sums, addresses, shifts and the folding of constants |
//! | `logic` | Bitwise operations, comparisons and `select`. Flags become comparisons here |

mod arithmetic;
mod logic;
mod nodes;
mod pieces;

pub use nodes::{Graph, Kind, Node, REALIGNED, mask};
