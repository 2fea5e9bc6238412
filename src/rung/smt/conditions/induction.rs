//! The obligations that one encoding of an induction plan leaves, and the facts that they may use.

use super::choices::with_witnesses;
use super::problem::Problem;
use crate::ir::{Function, Side};
use crate::rung::smt::plan::Plan;
use crate::rung::smt::violations::{Cut, Violations};
use crate::rung::smt::{Choice, InductiveEncoding, Inputs, Obligation, Subject};
use crate::solver::facts::{Case, Context, Radius};
use crate::solver::terms::{FALSE, TRUE, Term, Terms};
use rustc_hash::FxHashMap;

/// The obligations of one encoding of a plan, and the facts that they may assume. The source's
/// fixed choices are already replaced by witnesses here. Its reads of undef are not.
pub struct InductionConditions {
    inputs: Inputs,
    pub obligations: Vec<Obligation>,
    /// What the obligations may assume, such as the invariants and that the source is defined. The
    /// source's reads of undef are still variables in it.
    facts: Context,
    /// The first witness for each read of the source: the target's read with the same origin and
    /// number, or else the representative value.
    pub copied_reads: FxHashMap<Term, Term>,
    /// `facts` with each read of the source replaced as in `copied_reads`, for trying an obligation
    /// without a search for witnesses.
    pub facts_with_copied_reads: Context,
    pub src_reads: Vec<Choice>,
    tgt_choices: Vec<Choice>,
    /// The target's values, the latest first, to suggest as witnesses for the source's reads.
    tgt_values: Vec<Term>,
}

impl InductionConditions {
    pub fn new(
        terms: &mut Terms,
        src_function: &Function,
        plan: &Plan<'_>,
        inputs: &Inputs,
        encoded: &[InductiveEncoding; 2],
    ) -> InductionConditions {
        let [source, target] = encoded;
        let mut src_reads = source.function.choices.clone();
        src_reads.retain(|choice| !choice.is_fixed);
        let mut obligations =
            obligations(terms, src_function, plan, encoded, !src_reads.is_empty());
        let mut goals = Vec::from_iter(obligations.iter().map(|obligation| obligation.violation));
        let facts = facts(terms, encoded, &goals);

        let witnesses = fixed_choice_witnesses(terms, inputs, encoded);
        terms.replace_choices(&mut goals, witnesses.clone());
        for (obligation, goal) in obligations.iter_mut().zip(goals) {
            obligation.violation = goal;
        }
        let tgt_reads = &target.loops.reads;
        let copied_reads: FxHashMap<Term, Term> = source
            .loops
            .reads
            .iter()
            .map(|(key @ (origin, _), src_read)| match tgt_reads.get(key) {
                Some(tgt_read) => (*src_read, *tgt_read),
                None => (*src_read, inputs.representative(terms, *origin)),
            })
            .collect();
        let facts = substituted(terms, &facts, &witnesses);
        InductionConditions {
            inputs: inputs.clone(),
            obligations,
            facts_with_copied_reads: substituted(terms, &facts, &copied_reads),
            facts,
            copied_reads,
            src_reads,
            tgt_choices: target.function.choices.clone(),
            tgt_values: target
                .function
                .computed
                .iter()
                .rev()
                .map(|(_, bits)| *bits)
                .collect(),
        }
    }

    /// The problem of violating `obligation`, under all the facts and for all reads of the source.
    pub fn problem<'a>(
        &'a mut self,
        terms: &mut Terms,
        obligation: &Obligation,
        purpose: &'a str,
    ) -> Problem<'a> {
        let case = Case {
            path: Vec::new(),
            violation: vec![obligation.violation],
        };
        let goal = self.facts.sliced(terms, &case, Radius::All);
        let tgt_values = self.tgt_values.iter().copied();
        Problem {
            purpose,
            goal,
            inputs: &self.inputs,
            source: self.src_reads.clone(),
            target: self.tgt_choices.clone(),
            aliases: FxHashMap::default(),
            is_approximate: terms.needs_abstraction(goal),
            roots: [vec![goal], vec![goal]],
            aims: Vec::new(),
            suggestions: obligation
                .witness_hint
                .into_iter()
                .chain(tgt_values)
                .collect(),
        }
    }
}

/// The base case and the step of each invariant, then refinement, then the target's claims.
fn obligations(
    terms: &mut Terms,
    src_function: &Function,
    plan: &Plan<'_>,
    encoded: &[InductiveEncoding; 2],
    src_reads_undef: bool,
) -> Vec<Obligation> {
    let [src_loops, tgt_loops] = encoded.each_ref().map(|encoding| &encoding.loops);
    let with_effects = encoded
        .each_ref()
        .map(|encoding| (&encoding.function, encoding.effects()));
    let violations = Violations::new(terms, src_function, with_effects, Cut::Ignored);
    let mut obligations = [&tgt_loops.obligations[..], &src_loops.obligations].concat();
    for group in &violations.groups {
        // A group has the violations for one use of a value. The source reads undef once for that
        // use, and the same read must avoid all its violations. Without such reads, each is proved
        // separately.
        let size = if src_reads_undef {
            group.len().max(1)
        } else {
            1
        };
        for chunk in group.chunks(size) {
            let conditions = Vec::from_iter(chunk.iter().map(|(condition, _)| *condition));
            let (_, first_lane) = chunk[0];
            let compared_lanes = first_lane.map(|lane| violations.lanes[lane]);
            obligations.push(Obligation {
                subject: Subject::Behaviour,
                violation: terms.any(&conditions),
                witness_hint: compared_lanes.map(|(_, tgt_lane)| tgt_lane.bits),
            });
        }
    }
    obligations.extend(violations.deferred_guards.iter().map(|guard| Obligation {
        subject: Subject::Claim(guard.kind, guard.at),
        violation: guard.condition,
        witness_hint: None,
    }));

    // At a loop that the target lacks, the encoding stops following the source's run if the gate is
    // false or the step ends, while the target's run goes on. The two cannot be compared then, so
    // such a paused run can violate only the invariants of loops that the target lacks.
    let is_paused = terms.any(&src_loops.pauses);
    let is_finished = terms.not(is_paused);
    for obligation in &mut obligations {
        let counts = match obligation.subject {
            Subject::RelationalInvariant(index, ..) if plan.invariants[index].target.is_none() => {
                TRUE
            }
            _ => is_finished,
        };
        obligation.violation = terms.conjunction(&[obligation.violation, counts]);
    }
    obligations.retain(|obligation| obligation.violation != FALSE);
    obligations
}

/// What the obligations may assume: what holds wherever the source is defined, which includes the
/// invariants, and lemmas about the terms in those facts and in `goals`.
fn facts(terms: &mut Terms, encoded: &[InductiveEncoding; 2], goals: &[Term]) -> Context {
    let [src_loops, tgt_loops] = encoded.each_ref().map(|encoding| &encoding.loops);
    let mut facts = src_loops.context.clone();
    for path in tgt_loops.context.path_conditions() {
        facts.note_path(terms, path);
    }
    for lemma in src_loops.lemmas.iter().chain(&tgt_loops.lemmas) {
        facts.assume_invariant(terms, TRUE, *lemma);
    }
    let environment = encoded[Side::Source].environment();
    for fact in environment.extent_constraints() {
        facts.assume(terms, TRUE, fact);
    }
    let roots = [&facts.roots(), goals].concat();
    facts.assume_product_lemmas(terms, &roots);
    facts
}

/// One witness for each fixed choice of the source, which all obligations share.
///
/// A choice before a loop has to suit every step of it, so a witness must not depend on a step that
/// is still to come. It is therefore made only of what the source has already computed, and of
/// choices that the target makes in the same loop or in an enclosing one.
fn fixed_choice_witnesses(
    terms: &mut Terms,
    inputs: &Inputs,
    [source, target]: &[InductiveEncoding; 2],
) -> FxHashMap<Term, Term> {
    let mut witnesses: FxHashMap<Term, Term> = FxHashMap::default();
    let mut times_used: FxHashMap<Term, usize> = FxHashMap::default();
    for src_choice in source
        .function
        .choices
        .iter()
        .filter(|choice| choice.is_fixed)
    {
        let src_nest = &source.loops.steps_at_choice[&src_choice.variable];
        let tgt_nest = |choice: &Choice| &target.loops.steps_at_choice[&choice.variable];
        let copy = target
            .function
            .choices
            .iter()
            .filter(|choice| choice.is_fixed && choice.origin == src_choice.origin)
            .filter(|choice| src_nest.starts_with(tgt_nest(choice)))
            .min_by_key(|choice| {
                let levels_out = src_nest.len() - tgt_nest(choice).len();
                (times_used.get(&choice.variable).copied(), levels_out)
            })
            .map(|choice| choice.variable);
        let witness = src_choice
            .guess
            .or(copy)
            .unwrap_or_else(|| inputs.representative(terms, src_choice.origin));
        *times_used.entry(witness).or_default() += 1;
        let witness = with_witnesses(terms, witness, &witnesses);
        witnesses.insert(src_choice.variable, witness);
    }
    witnesses
}

fn substituted(terms: &mut Terms, facts: &Context, witnesses: &FxHashMap<Term, Term>) -> Context {
    if witnesses.is_empty() {
        return facts.clone();
    }
    let changed = terms.replace_choices(&mut facts.roots(), witnesses.clone());
    facts.mapped(terms, &changed)
}
