//! Turns a question into goals that can be solved one at a time.

use super::parts::{self, Outline, Part};
use super::problem::Problem;
use super::question::Question;
use crate::ir::{Format, Side};
use crate::rung::smt::violations::{Cut, Violation};
use crate::rung::smt::{EncodedFunction, Float, Origin, as_nan_choice};
use crate::solver::terms::{FALSE, FloatLayout, Operator, TRUE, Term, Terms, fold};
use rustc_hash::FxHashMap;

/// A [`Question`], which asks whether refinement can fail, split into goals that are solved one at
/// a time. Refinement holds if none of them has a solution.
pub struct Goals<'c> {
    pub(super) question: Question<'c>,
    pub list: Vec<Goal>,
    /// The target's first read of each undef argument, with the argument's bits, which replace it
    /// in the goals. See [`EncodedFunction::identify_first_reads`].
    aliases: FxHashMap<Term, Term>,
    /// The target before `aliases` was applied to it. Witnesses are guessed from how it uses its
    /// reads of undef, so the reads must still be visible.
    unaliased_target: EncodedFunction,
    /// For each choice, a number for the quantifier that binds it, and another number for each
    /// argument's undef flag. [`Goals::outline`] treats two variables as alike only if these agree.
    roles: FxHashMap<Term, usize>,
}

pub struct Goal {
    part: Part,
    /// `full` without the assumed facts that share no variable with this goal's violations. It is
    /// solved first, as it is smaller. If it is unsatisfiable, so is `full`.
    pub relaxed: Term,
    /// The condition that all assumed facts hold, and that one of the violations does.
    pub full: Term,
}

impl Goal {
    /// The goal that `given` holds and any of `violations` does.
    fn unsplit(
        terms: &mut Terms,
        given: Term,
        violations: &[Violation],
        lanes: Vec<usize>,
    ) -> Goal {
        let conditions = Vec::from_iter(violations.iter().map(|(condition, _)| *condition));
        let fails = terms.any(&conditions);
        let full = terms.all(&[given, fails]);
        Goal {
            part: Part {
                lanes,
                ..Part::default()
            },
            relaxed: full,
            full,
        }
    }
}

impl<'c> Goals<'c> {
    /// The goals for `question`, on the inputs for which `assumed` holds.
    pub fn new(terms: &mut Terms, mut question: Question<'c>, assumed: Term) -> Goals<'c> {
        let inputs = question.comparison.inputs;
        let unaliased_target = question.target.clone();
        let mut groups = std::mem::take(&mut question.groups);
        let source = &question.source;
        let mut roots = Vec::new();
        if source.environment().is_some() {
            roots.extend(groups.iter().flatten().map(|(condition, _)| *condition));
        }
        roots.extend(source.roots(&source.all_lanes()));
        let mut aliases = FxHashMap::default();
        if source.mentions_fixed(terms, &roots) {
            // Each group has the violations for one use of a value. A fixed choice of the source is
            // the same at every use, so the groups are merged. They then share the source's reads
            // too, which cannot make a false proof, but can make a false counterexample.
            let has_reads = source.choices.iter().any(|choice| !choice.is_fixed);
            question.is_exact &= groups.len() == 1 || !has_reads;
            groups = vec![groups.concat()];
        } else {
            aliases = question
                .target
                .identify_first_reads(terms, inputs, &mut groups);
        }
        let given = terms.all(&[assumed, question.given]);
        Goals {
            list: split(terms, &question.comparison.source, given, groups),
            roles: parts::roles([&source.choices, &question.target.choices], inputs),
            aliases,
            unaliased_target,
            question,
        }
    }

    /// A key under which goals that differ only in variable names are equal, as those for the lanes
    /// of a vector often are, so that only one is solved. `None` if such goals may have different
    /// answers, or are unlikely to occur.
    pub fn outline(&self, terms: &Terms, goal: &Goal) -> Option<Outline> {
        let source = &self.question.source;
        if source.result.len() <= 1 || source.has_memory_objects() {
            return None;
        }
        Some(parts::outline(terms, goal.relaxed, &self.roles))
    }

    /// The quantified problem for `term`, which is `goal.relaxed` or `goal.full`.
    pub fn problem(&self, terms: &mut Terms, goal: &Goal, term: Term) -> Problem<'c> {
        let Question { source, target, .. } = &self.question;
        let comparison = self.question.comparison;
        let facts = match source.environment() {
            Some(environment) if term != FALSE => environment.layout_constraints(terms, term),
            _ => TRUE,
        };
        let term = terms.conjunction(&[facts, term]);
        // The search for witnesses is exact only if no choice of the source is an argument of one
        // of the uninterpreted functions that stand for memory and callees. If one may be, a
        // solution may be a false counterexample.
        let choice_may_reach_environment = source.environment().is_some()
            && terms.needs_abstraction(term)
            && source.mentions_any(terms, term);
        let lanes = &goal.part.lanes;
        Problem {
            purpose: match self.question.cut {
                Cut::Ignored => "refinement",
                Cut::IsViolation => "loop-bound",
            },
            goal: term,
            inputs: comparison.inputs,
            source: source.choices.clone(),
            target: target.choices.clone(),
            aliases: self.aliases.clone(),
            aims: source.aims(lanes, Some(target)),
            roots: [source.roots(lanes), self.unaliased_target.roots(lanes)],
            suggestions: self.suggestions(terms, &goal.part),
            is_approximate: comparison.is_approximate() || choice_may_reach_environment,
        }
    }

    /// Terms of the target that a choice of the source might copy: the result, then each float of
    /// the result with either sign, then the other values.
    fn suggestions(&self, terms: &mut Terms, part: &Part) -> Vec<Term> {
        let Question { source, target, .. } = &self.question;
        let result_types = self.question.comparison.functions[Side::Source]
            .result
            .scalars();
        let mut suggestions =
            Vec::from_iter(part.lanes.iter().map(|lane| target.result[*lane].bits));
        let is_chosen = |layout: &FloatLayout| {
            let mut choices = source.choices.iter();
            choices.any(|choice| choice.origin == Origin::Operation(layout.width))
        };
        for &lane in &part.lanes {
            let Some(format) = result_types.get(lane).and_then(|ty| ty.format()) else {
                continue;
            };
            let layout = FloatLayout::from(format);
            let mut result = target.result[lane].bits;
            if format == Format::X87 {
                let [high, low] = [terms.extract(64, 16, result), terms.extract(0, 63, result)];
                result = terms.binary(Operator::Concat, high, low);
            }
            let sign = terms.constant(layout.width, fold::power(layout.width - 1));
            for bits in [result, terms.binary(Operator::Xor, result, sign)] {
                suggestions.extend([bits, terms.extract(layout.width - 1, 1, bits)]);
                let float = |layout: FloatLayout| Float {
                    bits,
                    layout: Some(layout),
                };
                for chosen in Format::ALL
                    .map(FloatLayout::from)
                    .into_iter()
                    .filter(is_chosen)
                {
                    suggestions.push(as_nan_choice(terms, float(layout), float(chosen)));
                }
            }
        }
        let cone = terms.cone(&part.violations);
        let computed = target.computed.iter().rev().map(|(_, bits)| *bits);
        suggestions
            .extend(computed.filter(|bits| cone.is_empty() || cone.binary_search(bits).is_ok()));
        suggestions
    }
}

/// Splits "`given` holds and some violation in `groups` does" into independent goals.
fn split(
    terms: &mut Terms,
    source: &EncodedFunction,
    given: Term,
    mut groups: Vec<Vec<Violation>>,
) -> Vec<Goal> {
    if source.environment().is_none() {
        if source.result.len() <= 1 {
            return vec![Goal::unsplit(terms, given, &groups[0], source.all_lanes())];
        }
        // Without memory there is one group, whose first violation is that the target is undefined.
        // Split that into its causes, which may concern different lanes.
        let (tgt_undefined, _) = groups[0].remove(0);
        for safety_condition in terms.conjuncts(tgt_undefined, false) {
            groups[0].push((terms.not(safety_condition), None));
        }
    }
    for group in &mut groups {
        group.retain(|(condition, _)| *condition != FALSE);
    }
    if source.has_memory_objects() {
        split_with_memory(terms, source, given, groups)
    } else {
        split_by_choices(terms, source, given, groups)
    }
}

/// One goal for each group of violations (those for one use of a value) that depends on a choice of
/// the source, and one for all the other groups. Those are solved together because the facts about
/// memory bear on all of them alike.
fn split_with_memory(
    terms: &mut Terms,
    source: &EncodedFunction,
    given: Term,
    groups: Vec<Vec<Violation>>,
) -> Vec<Goal> {
    let (with_choices, without_choices): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| {
        group
            .iter()
            .any(|(condition, _)| source.mentions_any(terms, *condition))
    });
    let mut goals = Vec::new();
    for group in [without_choices.concat()].into_iter().chain(with_choices) {
        let lanes = group.iter().filter_map(|(_, lane)| *lane).collect();
        goals.push(Goal::unsplit(terms, given, &group, lanes));
    }
    goals
}

/// One goal for each set of violations that are linked by choices of the source.
fn split_by_choices(
    terms: &mut Terms,
    source: &EncodedFunction,
    given: Term,
    groups: Vec<Vec<Violation>>,
) -> Vec<Goal> {
    let facts: Vec<(Term, Vec<Term>)> = terms
        .conjuncts(given, true)
        .into_iter()
        .map(|fact| (fact, terms.variables(&[fact])))
        .collect();
    let parts: Vec<Part> = groups
        .into_iter()
        .flat_map(|group| parts::split(terms, group, &source.choices))
        .collect();
    let mut goals = Vec::new();
    for part in parts {
        let is_relevant = |unknowns: &[Term]| {
            unknowns.is_empty()
                || unknowns
                    .iter()
                    .any(|unknown| part.unknowns.contains(unknown))
        };
        let mut conjuncts: Vec<Term> = facts
            .iter()
            .filter(|(_, unknowns)| is_relevant(unknowns))
            .map(|(fact, _)| *fact)
            .collect();
        let has_every_fact = conjuncts.len() == facts.len();
        let fails = terms.any(&part.violations);
        conjuncts.push(fails);
        let relaxed = terms.all(&conjuncts);
        let full = if has_every_fact {
            relaxed
        } else {
            terms.all(&[given, fails])
        };
        goals.push(Goal {
            part,
            relaxed,
            full,
        });
    }
    goals
}
