//! Takes back a verdict on `CHECK` lines where it may rest on something that they leave out.

use crate::frontend::filecheck::{Expected, Unspelled};
use crate::frontend::input::{Case, Module};
use crate::ir::quoted;
use crate::proof::verdict::{Limit, Verdict};
use crate::rung::evidence::Kind;
use crate::tools::builds::Record;

/// What a function's lines rely on and do not show.
#[derive(Default)]
pub struct Omissions {
    claims: Vec<Unspelled>,
    /// The local callees that are checked as the input has them. A pass may have changed one
    /// together with its calls.
    callees: Vec<String>,
}

impl Omissions {
    pub fn of(case: &Case, input: &Module, expected: &Expected) -> Omissions {
        let claims_of = |symbol: &str| expected.symbols.get(symbol)?.outcome.as_ref().ok();
        let globals = case
            .pair()
            .into_iter()
            .flat_map(|pair| &pair.target.globals);
        let callees = globals
            .filter(|global| global.declaration.is_some())
            .map(|global| &global.name);
        Omissions {
            claims: claims_of(&quoted(&case.name)).cloned().unwrap_or_default(),
            callees: callees
                .filter(|name| input.has_discardable(name) && claims_of(name).is_none())
                .cloned()
                .collect(),
        }
    }

    pub fn applied_to(&self, record: Record) -> Record {
        let kind = record
            .report
            .counterexample
            .as_ref()
            .map(|found| found.kind);
        let is_in_the_way = |claim: &&Unspelled| match (record.report.verdict, claim) {
            (Verdict::Proved | Verdict::Bounded, _) => **claim != Unspelled::LoopMetadata,
            (Verdict::Refuted, Unspelled::CallAttributes(_)) => true,
            // A run of the source that never ends is all that `mustprogress` can break.
            (Verdict::Refuted, Unspelled::LoopMetadata) => {
                kind == Some(Kind::Termination)
                    || record.root_cause.as_ref().is_some_and(|cause| {
                        cause
                            .rule
                            .as_deref()
                            .is_some_and(|rule| rule.contains("mustprogress"))
                    })
            }
            _ => false,
        };
        let reason = match (self.claims.iter().find(is_in_the_way), self.callees.first()) {
            (Some(claim), _) => format!(
                "the CHECK lines do not spell out {claim}; regenerate them with --check-globals"
            ),
            (None, Some(callee)) if kind.is_some() => {
                format!(
                    "it differs unless @{callee} has changed too, and no CHECK lines spell that out"
                )
            }
            _ => return record,
        };
        let mut record = record.undecided(Limit::Claim, reason);
        record.report.identical = false;
        record
    }
}
