//! Tracks the names given to `--func` that no result has had so far.

pub struct UnmatchedNames(Vec<String>);

impl UnmatchedNames {
    pub fn new(names: &[String]) -> UnmatchedNames {
        UnmatchedNames(
            names
                .iter()
                .map(|name| name.trim_start_matches('@').into())
                .collect(),
        )
    }

    /// Crosses off the names of a result, which may go by either of two.
    pub fn see(&mut self, names: [&str; 2]) {
        self.0.retain(|name| !names.contains(&name.as_str()));
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.0.iter().cloned()
    }
}
