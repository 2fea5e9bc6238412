//! Splits the functions of a run into parts, which separate machines can check.

use serde::{Deserialize, Serialize};

/// The `number`th of `of` parts of a run, counting from 1.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shard {
    pub number: u32,
    pub of: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("give K/N with K from 1 to N, such as 2/8")]
pub struct BadShard;

impl Shard {
    /// Whether the function with this name in this module belongs to the shard.
    pub fn contains(self, module: &str, name: &str) -> bool {
        // This hashes text, and does not use `Hash`, so that all releases and machines agree.
        let key = format!("{module}\n{name}");
        xxhash_rust::xxh3::xxh3_64(key.as_bytes()) % u64::from(self.of)
            == u64::from(self.number - 1)
    }
}

impl std::str::FromStr for Shard {
    type Err = BadShard;

    fn from_str(text: &str) -> Result<Shard, BadShard> {
        let (number, of) = text.split_once('/').ok_or(BadShard)?;
        match (number.parse(), of.parse()) {
            (Ok(number), Ok(of)) if (1..=of).contains(&number) => Ok(Shard { number, of }),
            _ => Err(BadShard),
        }
    }
}

impl std::fmt::Display for Shard {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}/{}", self.number, self.of)
    }
}
