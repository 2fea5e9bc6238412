//! Decides a goal that contains float operators or uninterpreted functions, by interpreting as few
//! of them as possible.
//!
//! Replacing an operator by a fresh variable can only add solutions. If the abstraction is
//! unsatisfiable, so is the goal; a solution of the abstraction has to be checked on the goal.

use super::{Method, Sampler, Solver, lemmas};
use crate::runtime::budget::Budget;
use crate::solver::terms::{
    Assignment, FloatOperator, Node, Operator, Program, Replaced, Term, Terms,
};
use crate::solver::{Answer, Reason};
use rustc_hash::FxHashMap;

/// An application is tied by congruence to at most this many earlier applications of its function.
const MAX_CONGRUENCES: usize = 24;
/// How many assignments are tried around a solution of an abstraction.
const NEARBY_SAMPLES: usize = 48;
/// The back end's circuit for a float remainder grows with the range of the exponent, and it cannot
/// be interrupted while it builds one. A wider remainder is therefore never interpreted.
const MAX_REMAINDER_WIDTH: u32 = 32;

/// A function, with the widths of its result and of its operands.
type Signature = (Operator, u32, Vec<u32>);

/// Which float operators the back end interprets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Nothing,
    /// Conversions, and rounding to an integral value.
    Conversions,
    Everything,
}

impl Level {
    fn interprets(self, operator: Operator) -> bool {
        use FloatOperator::*;
        match operator {
            Operator::Float(WithNaN, _) | Operator::Apply(_) => false,
            Operator::Float(Convert(_) | FromSigned | Round(_), _) => self != Level::Nothing,
            _ => self == Level::Everything,
        }
    }
}

/// Returns an equivalent goal, in which each float operator that `level` does not interpret is
/// replaced by its lemma.
pub fn with_lemmas(terms: &mut Terms, goal: Term, level: Level) -> Replaced {
    terms.replace_abstract(goal, |terms, node| {
        if level.interprets(node.operator) {
            None
        } else {
            lemmas::expand(terms, node)
        }
    })
}

/// Returns a goal that is satisfiable if `goal` is, with a variable for each application that
/// `level` does not interpret. After `f(a)` has become `v1`, `f(b)` becomes `ite(a = b, v1, v2)`.
fn with_variables(terms: &mut Terms, goal: Term, level: Level) -> Replaced {
    let mut applications: FxHashMap<Signature, Vec<(Node, Term)>> = FxHashMap::default();
    terms.replace_abstract(goal, |terms, node| {
        if level.interprets(node.operator) {
            return None;
        }
        let widths = node.operands.iter().map(|operand| terms.width(*operand));
        let earlier = applications
            .entry((node.operator, node.width, widths.collect()))
            .or_default();
        let mut value = terms.variable("uninterpreted".into(), node.width);
        for (application, earlier_value) in earlier.iter().rev().take(MAX_CONGRUENCES) {
            let mut operands = application.operands.clone();
            let is_same = all_equal(terms, &operands, &node.operands);
            value = terms.ite(is_same, *earlier_value, value);
            if node.operator.is_commutative() {
                operands.swap(0, 1);
                let is_swapped = all_equal(terms, &operands, &node.operands);
                value = terms.ite(is_swapped, *earlier_value, value);
            }
        }
        earlier.push((node.clone(), value));
        Some(value)
    })
}

fn all_equal(terms: &mut Terms, left: &[Term], right: &[Term]) -> Term {
    let equalities: Vec<Term> = std::iter::zip(left, right)
        .map(|(left, right)| terms.equal(*left, *right))
        .collect();
    terms.all(&equalities)
}

/// Whether `goal` has a float remainder that is too wide for the back end.
pub fn has_wide_remainder(terms: &Terms, goal: Term) -> bool {
    let is_wide_remainder = |term: Term| {
        matches!(terms[term].operator, Operator::Float(FloatOperator::Rem, _))
            && terms.width(term) > MAX_REMAINDER_WIDTH
    };
    terms.needs_abstraction(goal) && terms.cone(&[goal]).into_iter().any(is_wide_remainder)
}

impl Solver<'_> {
    /// Tries each useful level, from the most abstract to the most exact.
    pub(super) fn by_abstraction(&mut self, goal: Term, budget: &Budget) -> Answer {
        let levels = self.useful_levels(goal);
        let mut reason = Reason::Approximation;
        for (tried, &level) in levels.iter().enumerate() {
            // The levels that remain get equal shares of what is left.
            let slice = budget.slice(budget.left() / (levels.len() - tried) as u64);
            let expanded = with_lemmas(&mut self.terms, goal, level);
            let abstracted = with_variables(&mut self.terms, expanded.root, level);
            let abstracted = expanded.followed_by(&abstracted);
            let answer = if self.shortcuts && !self.terms.needs_abstraction(abstracted.root) {
                self.solve(abstracted.root, &slice)
            } else {
                self.by_portfolio(vec![abstracted.root], &slice)
            };
            tracing::debug!(goal = goal.index(), ?level, %answer, "tried an abstraction");
            reason = match answer {
                Answer::Unsat => return Answer::Unsat,
                Answer::Sat(point) => match self.solution_near(goal, &abstracted, point, budget) {
                    Some(solution) => return Answer::Sat(solution),
                    None => Reason::Approximation,
                },
                Answer::Unknown(reason) => reason,
            };
        }
        Answer::Unknown(reason)
    }

    /// A level is useful if it interprets an operator of `goal` that the level before it does not.
    fn useful_levels(&self, goal: Term) -> Vec<Level> {
        let mut has_conversions = false;
        let mut has_arithmetic = false;
        for term in self.terms.cone(&[goal]) {
            let operator = self.terms[term].operator;
            if operator.is_abstract() && Level::Conversions.interprets(operator) {
                has_conversions = true;
            } else if operator.is_abstract() && Level::Everything.interprets(operator) {
                has_arithmetic = true;
            }
        }
        let mut levels = Vec::new();
        if self.shortcuts {
            levels.push(Level::Nothing);
        }
        if self.shortcuts && has_conversions {
            levels.push(Level::Conversions);
        }
        if (has_arithmetic || !self.shortcuts) && !has_wide_remainder(&self.terms, goal) {
            levels.push(Level::Everything);
        }
        levels
    }

    /// Looks for a solution of `goal` at `point`, which satisfies `abstraction`, and then at points
    /// that differ from it in a few variables.
    pub(super) fn solution_near(
        &mut self,
        goal: Term,
        abstraction: &Replaced,
        mut point: Assignment,
        budget: &Budget,
    ) -> Option<Assignment> {
        // Give each uninterpreted application in the goal the value of its replacement.
        let replacements: Vec<Term> = abstraction.applications.values().copied().collect();
        let mut program = Program::new(&self.terms, &replacements);
        program.load(&point).run();
        let variables = self.terms.variables(&[goal]);
        point.retain(|term, _| variables.binary_search(term).is_ok());
        let applications = abstraction.applications.iter();
        point.extend(applications.map(|(old, new)| (*old, program.value(*new).clone())));

        // A sample redraws one or two variables on average.
        let redraw_chance = 1.5 / variables.len().max(3) as f32;
        let answer = self.attempt(Method::Evaluation, goal, |solver| {
            let mut program = Program::new(&solver.terms, &[goal]);
            let mut sampler = Sampler::new(&solver.terms, goal, &solver.likely_flags);
            for index in 0..NEARBY_SAMPLES {
                if index > 0 && budget.spend(program.cost()).is_err() {
                    break;
                }
                let chance = if index == 0 { 0.0 } else { redraw_chance };
                let sample = sampler.vary(point.clone(), chance);
                if program.load(&sample).run().holds(goal) {
                    return Answer::Sat(sample);
                }
            }
            Answer::INCONCLUSIVE
        });
        match answer {
            Answer::Sat(solution) => Some(solution),
            _ => None,
        }
    }
}
