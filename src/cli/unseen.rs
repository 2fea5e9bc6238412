//! The names from `--func` that no result has had so far.

use crate::verdict::Report;

pub struct Unseen(Vec<String>);

impl Unseen {
    pub fn new(names: &[String]) -> Unseen {
        Unseen(names.iter().map(|name| name.trim_start_matches('@').into()).collect())
    }

    pub fn see(&mut self, report: &Report) {
        self.0.retain(|name| *name != report.name && *name != report.target_name);
    }

    pub fn names(self) -> impl Iterator<Item = String> {
        self.0.into_iter()
    }
}
