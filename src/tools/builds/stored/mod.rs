//! Files of results, with one line of JSON for each record: writing, resuming, reading and merging.

pub mod journal;
pub mod merge;
pub mod reader;
