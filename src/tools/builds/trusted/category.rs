//! Sorts a verdict into the category that a build reports, and says which categories pass.

use crate::proof::verdict::{Limit, Report, Rule, Verdict};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    Identical,
    Equivalent,
    /// A function that no other module can use, and that has no counterpart. It is covered by the
    /// results of its users.
    Discarded,
    Different,
    /// The time or the steps ran out. In results of earlier releases, any `unknown` verdict.
    TimeOut,
    /// Any other `unknown` verdict. The field `limit` says why.
    Unknown,
    Missing,
    Bounded,
    Unsupported,
    Error,
}

impl Category {
    pub fn of(report: &Report) -> Category {
        match report.verdict {
            Verdict::Proved
                if report
                    .derivation
                    .as_ref()
                    .is_some_and(|proof| proof.rule == Rule::Discarded) =>
            {
                Category::Discarded
            }
            Verdict::Proved if report.identical => Category::Identical,
            Verdict::Proved => Category::Equivalent,
            Verdict::Refuted => Category::Different,
            Verdict::Unknown if matches!(report.limit, Some(Limit::Time | Limit::Steps)) => {
                Category::TimeOut
            }
            Verdict::Unknown => Category::Unknown,
            Verdict::Missing => Category::Missing,
            Verdict::Bounded => Category::Bounded,
            Verdict::Unsupported => Category::Unsupported,
            Verdict::Error | Verdict::Conflict => Category::Error,
        }
    }

    pub fn passes(self) -> bool {
        matches!(
            self,
            Category::Identical | Category::Equivalent | Category::Discarded
        )
    }
}

impl std::fmt::Display for Category {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(match self {
            Category::Identical => "Identical",
            Category::Equivalent => "Equivalent",
            Category::Discarded => "Discarded",
            Category::Different => "Different",
            Category::TimeOut => "TimeOut",
            Category::Unknown => "Unknown",
            Category::Missing => "Missing",
            Category::Bounded => "Bounded",
            Category::Unsupported => "Unsupported",
            Category::Error => "Error",
        })
    }
}
