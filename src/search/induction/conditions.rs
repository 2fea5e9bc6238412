//! All that one encoding of a plan leaves to prove, and the proof of each part.

use crate::ir::Function;
use crate::proof::witness::Problem;
use crate::rung::smt::encode::plan::Plan;
use crate::rung::smt::encode::{
    ApproximationGuard, Choice, EncodedFunction, Failure, Inputs, Obligation, Subject,
};
use crate::rung::smt::violations::Cut;
use crate::rung::smt::violations::Violations;
use crate::runtime::budget::{Budget, STEPS_PER_MILLISECOND as MILLISECOND};
use crate::solver::decide::{CaseResult, Solver, rule_out_case};
use crate::solver::facts::{Case, Context, Radius};
use crate::solver::terms::{FALSE, TRUE, Term, Terms};
use rustc_hash::FxHashMap;
use std::time::Instant;

/// What the solver may spend on a goal that lacks some of the facts, or on one that the proof can do without.
const BRIEF: u64 = 150 * MILLISECOND;

/// Small diagrams, then also the solver: on an outline of the goal, on the goal for a moment, and at length.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Effort {
    Diagrams,
    Arithmetic,
    Brief,
    Whole,
}

pub struct VerificationConditions<'a> {
    inputs: &'a Inputs,
    pub obligations: Vec<Obligation>,
    /// With the source's reads of undef still to be chosen, and with each a copy of the target's.
    open: Context,
    copied: Context,
    copies: FxHashMap<Term, Term>,
    reads: Vec<Choice>,
    target: Vec<Choice>,
    computed: Vec<Term>,
}

/// A term for each fixed choice of the source, once and for all.
///
/// It must not depend on a step that is still to come, since a choice before a loop has to suit all its steps. So it is
/// made only of what the source has computed, and of choices that the target makes no more often.
fn witnesses(
    terms: &mut Terms,
    inputs: &Inputs,
    [source, target]: [&EncodedFunction; 2],
) -> FxHashMap<Term, Term> {
    let [own, theirs] = [source, target].map(EncodedFunction::gathered);
    let (mut known, mut uses): (FxHashMap<Term, Term>, FxHashMap<Term, usize>) = Default::default();
    for choice in source.choices.iter().filter(|own| own.is_fixed) {
        let around = &own.surrounding[&choice.variable];
        let suits = |other: &&Choice| {
            other.is_fixed
                && other.origin == choice.origin
                && around.starts_with(&theirs.surrounding[&other.variable])
        };
        let rank = |other: &&Choice| {
            (
                uses.get(&other.variable).copied(),
                around.len() - theirs.surrounding[&other.variable].len(),
            )
        };
        let copy = target
            .choices
            .iter()
            .filter(suits)
            .min_by_key(rank)
            .map(|own| own.variable);
        let mut term = [choice
            .guess
            .or(copy)
            .unwrap_or_else(|| inputs.representative(terms, choice.origin))];
        *uses.entry(term[0]).or_default() += 1;
        let mentioned = terms.reachable(&term, |own| terms.mentions_choice(own));
        terms.replace_choices(
            &mut term,
            mentioned
                .iter()
                .filter_map(|own| Some((*own, *known.get(own)?)))
                .collect(),
        );
        known.insert(choice.variable, term[0]);
    }
    known
}

fn replaced(terms: &mut Terms, context: &Context, map: &FxHashMap<Term, Term>) -> Context {
    if map.is_empty() {
        return context.clone();
    }
    let changed = terms.replace_choices(&mut context.roots(), map.clone());
    context.mapped(terms, &changed)
}

impl<'a> VerificationConditions<'a> {
    pub fn new(
        terms: &mut Terms,
        function: &Function,
        plan: &Plan<'_>,
        inputs: &'a Inputs,
        sides: [&EncodedFunction; 2],
    ) -> VerificationConditions<'a> {
        let ([source, target], [own, theirs]) = (sides, sides.map(EncodedFunction::gathered));
        let [environment, other_world] =
            sides.map(|own| own.world.as_deref().expect("an induction has a world"));
        let violations = Violations::new(
            terms,
            function,
            [(source, &environment.0), (target, &other_world.0)],
            Cut::Excused,
        );
        let mut obligations = [&theirs.obligations[..], &own.obligations].concat();
        let reads: Vec<Choice> = source
            .choices
            .iter()
            .filter(|own| !own.is_fixed)
            .copied()
            .collect();
        for group in violations.groups {
            // One read of undef must answer all the ways of its use.
            let size: usize = if reads.is_empty() {
                1
            } else {
                group.len().max(1)
            };
            for ways in group.chunks(size) {
                let way = terms.any(&ways.iter().map(|(way, _)| *way).collect::<Vec<Term>>());
                let wanted = ways[0].1.map(|lane| violations.lanes[lane].1.bits);
                obligations.push(Obligation {
                    subject: Subject::Behaviour,
                    way,
                    wanted,
                });
            }
        }
        let claim = |doubt: &ApproximationGuard| Obligation {
            subject: Subject::Claim(doubt.kind, doubt.at),
            way: doubt.condition,
            wanted: None,
        };
        obligations.extend(violations.claims.iter().map(claim));
        let pauses = terms.any(&own.pauses);
        let goes_on = terms.not(pauses);
        for Obligation { subject, way, .. } in &mut obligations {
            let is_of_lone_loop = matches!(subject, Subject::RelationalInvariant(at, ..) if plan.invariants[*at].target.is_none());
            *way = terms.conjunction(&[*way, if is_of_lone_loop { TRUE } else { goes_on }]);
        }
        obligations.retain(|own| own.way != FALSE);
        let mut context = own.context.clone();
        theirs
            .context
            .path_conditions()
            .for_each(|turn| context.note_path(terms, turn));
        [own, theirs]
            .iter()
            .flat_map(|own| &own.lemmas)
            .for_each(|lemma| context.assume_invariant(terms, TRUE, *lemma));
        environment
            .1
            .extent_facts()
            .for_each(|fact| context.assume(terms, TRUE, fact));
        context.assume_product_lemmas(
            terms,
            &[
                context.roots(),
                obligations.iter().map(|own| own.way).collect(),
            ]
            .concat(),
        );

        let fixed = witnesses(terms, inputs, sides);
        let mut ways: Vec<Term> = obligations.iter().map(|own| own.way).collect();
        terms.replace_choices(&mut ways, fixed.clone());
        obligations
            .iter_mut()
            .zip(ways)
            .for_each(|(own, way)| own.way = way);
        let copy = |((origin, number), read): (&(_, u32), &Term)| {
            (
                *read,
                theirs
                    .reads
                    .get(&(*origin, *number))
                    .copied()
                    .unwrap_or_else(|| inputs.representative(terms, *origin)),
            )
        };
        let copies: FxHashMap<Term, Term> = own.reads.iter().map(copy).collect();
        let open = replaced(terms, &context, &fixed);
        VerificationConditions {
            inputs,
            obligations,
            copied: replaced(terms, &open, &copies),
            open,
            copies,
            reads,
            target: target.choices.clone(),
            computed: target
                .computed
                .iter()
                .rev()
                .map(|(_, bits)| *bits)
                .collect(),
        }
    }

    /// Whether an obligation is shown to be kept. It is an error only if the whole budget ends.
    pub fn settle(
        &mut self,
        solver: &mut Solver<'_>,
        own: &Obligation,
        effort: Effort,
        budget: &Budget,
    ) -> Result<bool, Failure> {
        let mut way = [own.way];
        solver.terms.replace_choices(&mut way, self.copies.clone());
        let cases = if way[0] == FALSE {
            Vec::new()
        } else {
            self.copied.cases(&mut solver.terms, way[0])
        };
        let is_kept = cases
            .iter()
            .all(|case| self.rules_out(solver, case, effort, budget));
        if is_kept || self.by_other_reads(solver, own, effort, budget) {
            return Ok(true);
        }
        Ok(budget.spend(1).map(|()| false)?)
    }

    fn rules_out(
        &mut self,
        solver: &mut Solver<'_>,
        case: &Case,
        effort: Effort,
        budget: &Budget,
    ) -> bool {
        let start = Instant::now();
        let nearby = solver.shortcuts.then(|| {
            let is_thorough = effort > Effort::Arithmetic;
            rule_out_case(
                &mut self.copied,
                &mut solver.terms,
                case,
                is_thorough,
                budget,
            )
        });
        solver.stats.record("nearby facts", start);
        let mut goals = match nearby {
            Some(CaseResult::RuledOut) => return true,
            Some(CaseResult::Open(hard)) => hard,
            None => Vec::new(),
        };
        goals.dedup();
        goals.truncate((effort as usize).min(2));
        // The outline that looks deeper is mostly the one that is needed.
        goals.reverse();
        let outlines = goals.len();
        if effort > Effort::Arithmetic {
            goals.extend(
                [Radius::Linked, Radius::All]
                    .map(|own| self.copied.sliced(&mut solver.terms, case, own)),
            );
        }
        goals.dedup();
        goals.iter().enumerate().any(|(at, goal)| {
            let is_last = at + 1 == goals.len() && effort == Effort::Whole;
            let time = if is_last {
                budget.left() / 2
            } else if at < outlines {
                BRIEF / 3
            } else {
                BRIEF
            };
            let slice = budget.slice(time);
            if at < outlines {
                solver.rules_out_by_arithmetic(*goal, &slice)
            } else {
                solver.rules_out(*goal, &slice)
            }
        })
    }

    fn problem(&mut self, terms: &mut Terms, own: &Obligation, purpose: &'a str) -> Problem<'a> {
        let goal = self.open.sliced(
            terms,
            &Case {
                path: Vec::new(),
                rest: vec![own.way],
            },
            Radius::All,
        );
        Problem {
            purpose,
            goal,
            inputs: self.inputs,
            source: self.reads.clone(),
            target: self.target.clone(),
            aliases: FxHashMap::default(),
            roots: [vec![goal], vec![goal]],
            aims: Vec::new(),
            suggestions: own
                .wanted
                .into_iter()
                .chain(self.computed.iter().copied())
                .collect(),
            is_approximate: terms.needs_abstraction(goal),
        }
    }

    fn by_other_reads(
        &mut self,
        solver: &mut Solver<'_>,
        own: &Obligation,
        effort: Effort,
        budget: &Budget,
    ) -> bool {
        if self.reads.is_empty() || effort <= Effort::Arithmetic {
            return false;
        }
        let slice = budget.slice(if effort == Effort::Whole {
            budget.left() / 2
        } else {
            BRIEF
        });
        matches!(
            self.problem(&mut solver.terms, own, "")
                .solve(solver, &slice),
            Ok(None)
        )
    }

    /// Poses an obligation with all the facts, so that it can be recorded.
    pub fn pose(
        &mut self,
        solver: &mut Solver<'_>,
        own: &Obligation,
        purpose: &'a str,
        budget: &Budget,
    ) -> bool {
        let mut problem = self.problem(&mut solver.terms, own, purpose);
        problem
            .source
            .iter_mut()
            .for_each(|read| read.guess = self.copies.get(&read.variable).copied());
        matches!(problem.solve(solver, budget), Ok(None))
    }
}
