//! The names from `--func` that no result has had so far.

pub struct Unseen(Vec<String>);

impl Unseen {
    pub fn new(names: &[String]) -> Unseen {
        Unseen(
            names
                .iter()
                .map(|name| name.trim_start_matches('@').into())
                .collect(),
        )
    }

    /// A result may go by either of two names.
    pub fn see(&mut self, names: [&str; 2]) {
        self.0.retain(|name| !names.contains(&name.as_str()));
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.0.iter().cloned()
    }
}
