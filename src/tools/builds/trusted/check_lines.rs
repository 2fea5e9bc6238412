//! Takes back a verdict on `CHECK` lines where it may depend on something that they leave out.

use crate::frontend::filecheck::Unspelled;
use crate::proof::verdict::{Limit, Verdict};
use crate::tools::builds::Record;

/// What a function's lines rely on and do not show.
#[derive(Default)]
pub struct Omissions {
    /// The target was checked without these.
    pub claims: Vec<Unspelled>,
    /// The local callees that were checked as the input has them. A pass may have changed one
    /// together with its calls.
    pub callees: Vec<String>,
}

impl Omissions {
    pub fn applied_to(&self, record: Record) -> Record {
        let unspelled = |claim: &Unspelled| {
            format!(
                "the CHECK lines do not spell out {claim}; regenerate them with --check-globals"
            )
        };
        let on_call = self
            .claims
            .iter()
            .find(|claim| matches!(claim, Unspelled::CallAttributes(_)));
        let reason = match record.report.verdict {
            Verdict::Proved | Verdict::Bounded => self.claims.first().map(unspelled),
            Verdict::Refuted => on_call.map(unspelled).or_else(|| {
                let callee = self.callees.first()?;
                Some(format!(
                    "it differs unless @{callee} has changed too, and no CHECK lines spell that out"
                ))
            }),
            _ => None,
        };
        let Some(reason) = reason else {
            return record;
        };
        let mut record = record.undecided(Limit::Claim, reason);
        record.report.identical = false;
        record
    }
}
