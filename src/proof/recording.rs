//! Solves a pair again to record the queries for `--emit-smt`, and decides whether they make up a
//! proof.

use super::Setup;
use super::linked::Linked;
use super::obstacles::against_proof;
use super::rules::split::Platforms;
use super::smt::{SmtAnswer, SmtSession};
use super::verdict::CheckDirection;
use crate::ir::Pair;
use crate::runtime::budget::Budget;
use crate::runtime::stats::Stats;
use crate::solver::decide::RecordedQuery;

pub struct Recording {
    /// In the order in which they were asked.
    pub queries: Vec<PairQuery>,
    /// Whether the queries, with their recorded answers, prove the pair.
    pub is_proof: bool,
}

/// A query, with the direction and the platform that it is about.
pub struct PairQuery {
    pub direction: CheckDirection,
    /// What distinguishes the platform, such as `vscale = 2`.
    pub settings: Vec<String>,
    pub query: RecordedQuery,
}

/// Records the queries for each direction that the options ask for, on each platform.
pub fn record_queries(pair: &Pair, setup: Setup<'_>, budget: &Budget) -> Recording {
    let mut directions = vec![(CheckDirection::Forward, pair.clone())];
    if setup.options.both_ways {
        directions.push((CheckDirection::Backward, pair.reversed()));
    }
    let mut queries = Vec::new();
    let mut is_proof = true;
    for (direction, pair) in directions {
        let platforms = Platforms::of(&pair, setup.options.vscale);
        is_proof &= platforms.gap.is_none();
        for variant in &platforms.variants {
            let linked = Linked::of(&variant.pair);
            let (recorded, is_proved) = record_linked(&linked, setup, budget);
            is_proof &= is_proved && against_proof(&linked.pair).is_none();
            queries.extend(recorded.into_iter().map(|query| PairQuery {
                direction,
                settings: variant.settings.clone(),
                query,
            }));
        }
    }
    Recording { queries, is_proof }
}

/// Returns the queries of a proof by unrolling, or else of a simulation, with `true`. If
/// neither proves the pair, returns the queries of the unrolling, with `false`.
fn record_linked(linked: &Linked, setup: Setup<'_>, budget: &Budget) -> (Vec<RecordedQuery>, bool) {
    let mut stats = Stats::default();
    let mut session = SmtSession::recording(linked.smt(setup), &mut stats);
    let unrolling_budget = budget.share(setup.search.shares().recorded_unrolling);
    session.prove_by_unrolling(setup.options.unroll, &unrolling_budget);
    let is_proved = matches!(session.answer(), SmtAnswer::Proved(_));
    let unrolling_queries = session.take_recorded();
    let is_refuted = matches!(session.answer(), SmtAnswer::Refuted(_));
    if !is_proved
        && !is_refuted
        && session
            .prove_by_simulation(|simulation| setup.search.find_simulation(simulation, budget))
    {
        return (session.take_recorded(), true);
    }
    (unrolling_queries, is_proved)
}
