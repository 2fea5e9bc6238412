//! Helps a user to deal with differences: groups them, recognises known ones, looks for those that
//! they mask, and reduces them for a bug report.

pub mod baseline;
pub mod buckets;
mod diagnosis;
mod guilty_pass;
mod langref;
pub mod masked;
pub mod reduction;
pub mod reproduce;
pub mod reproduce_llc;
