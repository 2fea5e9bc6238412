//! The gates, which `scripts/test` runs by number before anything else. Gate 4 has a separate
//! binary.

mod claims;
mod correct_variants;
pub mod counts;
mod determinism;
mod import_graph;
mod imports;
mod manual;
mod totality;
mod usage;
