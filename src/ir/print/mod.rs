//! Writes `ir` as text, exactly as LLVM would.
//!
//! The reader compares this text with LLVM's listing, line by line, and rejects a function that
//! does not match. So nothing can be dropped silently in reading.

mod attributes;
mod floats;
mod instruction;
mod memory;
mod metadata;
mod module;
mod values;

pub use attributes::convention_text;
pub use metadata::group_text;

use dashu_int::{UBig, ops::BitTest};

/// The bits of an integer as a signed decimal.
pub fn signed_text(width: u32, bits: &UBig) -> String {
    if bits.bit(width as usize - 1) {
        format!("-{}", (UBig::ONE << width as usize) - bits)
    } else {
        bits.to_string()
    }
}

fn joined(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<String>>().join(", ")
}

/// Joins the lanes of a vector, and abbreviates a long run of equal ones as `0 8 times`.
pub fn joined_in_runs(lanes: Vec<String>) -> String {
    const LONG_RUN: usize = 4;
    let run = |run: &[String]| {
        if run.len() < LONG_RUN {
            run.join(", ")
        } else {
            format!("{} {} times", run[0], run.len())
        }
    };
    joined(lanes.chunk_by(|lane, next| lane == next).map(run))
}
