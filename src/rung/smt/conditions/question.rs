//! The condition under which a target fails to refine a source.

use super::comparison::Comparison;
use crate::ir::Side;
use crate::rung::smt::violations::{self, Cut, Violation, Violations};
use crate::rung::smt::{ApproximationGuard, Effects, EncodedFunction};
use crate::solver::terms::{FALSE, TRUE, Term, Terms};

/// Asks whether refinement can fail: is there an input on which `given` holds, and so does one of
/// the violations in `groups`?
#[derive(Clone)]
pub struct Question<'c> {
    pub(super) comparison: &'c Comparison<'c>,
    pub(super) cut: Cut,
    /// Copies of the two encoded functions. With memory or calls, each `result` is extended by the
    /// other lanes that the violations compare, such as call arguments.
    pub(super) source: EncodedFunction,
    pub(super) target: EncodedFunction,
    /// What must hold of the source, above all that it is defined.
    pub(super) given: Term,
    /// The violations, grouped by the use of a value that they concern. The source may read undef
    /// differently for each group.
    pub(super) groups: Vec<Vec<Violation>>,
    /// Whether a solution is certainly a counterexample.
    pub(super) is_exact: bool,
    /// The conditions under which a claim of the target may be false. They are not in `groups`, and
    /// [`Question::about_claims`] asks about them afterwards.
    deferred_guards: Vec<ApproximationGuard>,
    /// The approximations that a solution may depend on.
    pub(super) approximation_guards: Vec<ApproximationGuard>,
}

impl<'c> Question<'c> {
    /// `cut` says whether a run that exceeds the unroll bound counts as a violation.
    pub fn new(terms: &mut Terms, comparison: &'c Comparison<'c>, cut: Cut) -> Question<'c> {
        let mut question = Question {
            comparison,
            cut,
            source: comparison.source.clone(),
            target: comparison.target.clone(),
            given: TRUE,
            groups: Vec::new(),
            is_exact: true,
            deferred_guards: Vec::new(),
            approximation_guards: Vec::new(),
        };
        match (&comparison.source.effects, &comparison.target.effects) {
            (Some(src), Some(tgt)) => question.compare_effects(terms, [&src.0, &tgt.0]),
            _ => question.compare_results(terms),
        }
        question
    }

    /// Compares functions without memory or calls. All violations form one group, and the first is
    /// that the target is undefined, which `split` in `goals.rs` relies on.
    fn compare_results(&mut self, terms: &mut Terms) {
        let Question { source, target, .. } = &*self;
        let src_is_defined = terms.not(source.undefined);
        let src_ends = terms.not(source.cut);
        let tgt_ends = terms.not(target.cut);
        let src_returns = terms.not(source.traps);
        let (given, is_compared, exceeds_bound) = match self.cut {
            Cut::IsViolation => (src_is_defined, TRUE, terms.any(&[source.cut, target.cut])),
            Cut::Ignored => (terms.all(&[src_is_defined, src_ends]), tgt_ends, FALSE),
        };
        let traps_differ = terms.distinct(source.traps, target.traps);
        let mut group = vec![
            (target.undefined, None),
            (exceeds_bound, None),
            (terms.all(&[is_compared, traps_differ]), None),
        ];
        for (lane, (src, tgt)) in source.result.iter().zip(&target.result).enumerate() {
            let src_is_value = terms.not(src.poison);
            let differs = terms.distinct(src.bits, tgt.bits);
            let is_wrong = terms.any(&[tgt.poison, differs]);
            let violation = terms.all(&[is_compared, src_returns, src_is_value, is_wrong]);
            group.push((violation, Some(lane)));
        }
        self.given = given;
        self.groups = vec![group];
    }

    /// Compares functions with memory or calls: their results, events, memory and attributes.
    fn compare_effects(&mut self, terms: &mut Terms, [src_effects, tgt_effects]: [&Effects; 2]) {
        let Question { source, target, .. } = &*self;
        let mut found = Violations::new(
            terms,
            self.comparison.functions[Side::Source],
            [(source, src_effects), (target, tgt_effects)],
            self.cut,
        );
        let mut given = terms.not(source.undefined);
        // The source must not pick a `freeze` with foreknowledge of what a callee will return, and
        // so become undefined later. Where it could, a mismatch at a call counts as a violation
        // even if the source has undefined behaviour after that call.
        let may_use_foreknowledge = source.mentions_fixed(terms, &[source.undefined])
            && source.mentions_fixed(terms, &violations::revealed_to_callees(src_effects));
        if may_use_foreknowledge {
            let fails_early = found.fails_early(terms, (source, src_effects), tgt_effects);
            given = terms.any(&[given, fails_early]);
            found.groups.push(vec![(fails_early, None)]);
        }
        // `proof/rules/unrolling.rs` asks with `Cut::IsViolation` only after `Cut::Ignored` has
        // ruled out every other violation for the runs that end within the bound. So it remains to
        // ask whether a run is cut, unless a choice of the source decides that.
        if self.cut == Cut::IsViolation && !source.mentions_any(terms, source.cut) {
            found.groups = vec![vec![(terms.any(&[source.cut, target.cut]), None)]];
            found.deferred_guards.clear();
        }
        let src_ends = match self.cut {
            Cut::Ignored => terms.not(source.cut),
            Cut::IsViolation => TRUE,
        };
        self.given = terms.all(&[given, src_ends]);
        self.is_exact = !(may_use_foreknowledge
            || found.may_be_spurious
            || src_effects.is_approximate
            || tgt_effects.is_approximate
            || violations::differ_in_claims(src_effects, tgt_effects));
        (self.source.result, self.target.result) = found.lanes.into_iter().unzip();
        self.groups = found.groups;
        self.deferred_guards = found.deferred_guards;
        self.approximation_guards = found.approximation_guards;
    }

    /// The follow-up question, whether a claim of the target can be false. `None` if it has none.
    pub fn about_claims(mut self, terms: &Terms) -> Option<Question<'c>> {
        if self.deferred_guards.is_empty() {
            return None;
        }
        let claims = std::mem::take(&mut self.deferred_guards);
        let conditions = Vec::from_iter(claims.iter().map(|claim| claim.condition));
        // The source must avoid every violation and satisfy the claims with the same fixed choices,
        // so the earlier violations stay in the question. They are dropped, as already ruled out,
        // if neither the claims nor the source's undefined behaviour depend on a fixed choice.
        let roots = [&conditions[..], &[self.source.undefined]].concat();
        if !self.source.mentions_fixed(terms, &roots) {
            self.groups.clear();
        }
        for condition in conditions {
            self.groups.push(vec![(condition, None)]);
        }
        self.is_exact = false;
        self.approximation_guards = claims;
        Some(self)
    }
}
