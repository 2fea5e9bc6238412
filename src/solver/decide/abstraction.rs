//! Decides a goal that has float operators or unknown functions in it, by leaving as much as it can uninterpreted.

use super::z3::Answer;
use super::{Method, Points, Solver};
use crate::rung::smt::encode::{Failure, encodings};
use crate::runtime::budget::Budget;
use crate::solver::terms::floats::Direction;
use crate::solver::terms::language::{self, Helpers, Meaning};
use crate::solver::terms::{
    Assignment, FALSE, FloatOperator, Layout, Node, Operator, Program, Replaced, TRUE, Term, Terms,
};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// An application is held equal to this many earlier ones of its function, where their operands are equal.
const MOST_CONGRUENCES: usize = 24;
const NEARBY_POINTS: usize = 48;
/// Z3's circuit for a remainder grows with the range of the exponent, and it cannot be stopped while it builds one.
const WIDEST_REMAINDER: u32 = 32;
/// The size of an integer has at least this width in a core, so that equal numbers of different widths are equal terms.
const COMMON_WIDTH: u32 = 66;

static LEMMAS: LazyLock<Helpers> = LazyLock::new(|| {
    let files = encodings::FILES
        .iter()
        .filter(|(name, _)| ["common.lisp", "float-classes.lisp"].contains(name));
    let texts = files
        .map(|(_, text)| *text)
        .chain([include_str!("lemmas.lisp")]);
    let mut helpers = Helpers::default();
    for form in texts.flat_map(|text| language::parse(text).expect("the tests read the same text"))
    {
        assert!(language::define(&mut helpers, &form), "{form}");
    }
    helpers
});

/// A function, with the widths of its result and of its operands.
type Signature = (Operator, u32, Vec<u32>);

/// How much Z3 is left to interpret.
#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Nothing,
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

/// A term that is equal to `node`, and in which a float operator is applied only to ordinary sizes.
pub fn lemma(terms: &mut Terms, node: &Node) -> Option<Term> {
    let Operator::Float(operator, precision) = node.operator else {
        return None;
    };
    let (layout, a) = (
        Layout {
            width: node.width,
            precision,
        },
        node.operands[0],
    );
    let call = |terms: &mut Terms, name: &str, arguments: &[Meaning]| {
        language::call(&LEMMAS, terms, name, arguments).expect("the tests apply each lemma")
    };
    let truth = |holds: bool| Meaning::from(if holds { TRUE } else { FALSE });
    let mut arguments: Vec<Meaning> = [layout.into()]
        .into_iter()
        .chain(node.operands.iter().map(|own| (*own).into()))
        .collect();
    let name = match operator {
        FloatOperator::Add => "add",
        FloatOperator::Mul => "mul",
        FloatOperator::Div => "div",
        FloatOperator::Rem => "fmod",
        FloatOperator::Fma => "fma",
        FloatOperator::Sqrt => "sqrt",
        FloatOperator::WithNaN => "with-nan",
        FloatOperator::Round(direction) => {
            let is_symmetric = !matches!(direction, Direction::Up | Direction::Down);
            let size = if is_symmetric {
                call(terms, "absolute", &[a.into()])
            } else {
                a
            };
            arguments.push(terms.float(operator, layout, &[size]).into());
            "round"
        }
        FloatOperator::Convert(precision) => {
            let (from, size) = (
                Layout {
                    width: terms.width(a),
                    precision,
                },
                call(terms, "absolute", &[a.into()]),
            );
            let core = if from == layout {
                a
            } else {
                terms.convert(size, from, layout)
            };
            arguments = vec![
                from.into(),
                a.into(),
                layout.into(),
                core.into(),
                truth(layout.holds(from)),
            ];
            "convert"
        }
        FloatOperator::FromSigned => {
            let width = terms.width(a);
            let (negative, zero) = (terms.extract(width - 1, 1, a), terms.constant(width, 0u8));
            let negated = terms.binary(Operator::Sub, zero, a);
            let size = terms.ite(negative, negated, a);
            let size = terms.extend(Operator::ZeroExtend, COMMON_WIDTH.max(width + 1), size);
            let is_finite = width <= 1 << (layout.exponent_bits() - 1);
            arguments = vec![
                a.into(),
                layout.into(),
                terms.float(operator, layout, &[size]).into(),
                truth(is_finite),
            ];
            "from-signed"
        }
    };
    Some(call(terms, name, &arguments))
}

/// The same goal, with its lemma in the place of each float operator that `level` does not interpret.
pub fn with_lemmas(terms: &mut Terms, goal: Term, level: Level) -> Replaced {
    terms.replace_abstract(goal, |terms, node| {
        (!level.interprets(node.operator)).then(|| lemma(terms, node))?
    })
}

/// A goal that holds if `goal` does, with a variable for each application that `level` does not interpret.
fn with_variables(terms: &mut Terms, goal: Term, level: Level) -> Replaced {
    let mut earlier: FxHashMap<Signature, Vec<(Node, Term)>> = FxHashMap::default();
    terms.replace_abstract(goal, |terms, node| {
        (!level.interprets(node.operator)).then_some(())?;
        let widths: Vec<u32> = node.operands.iter().map(|own| terms.width(*own)).collect();
        let others = earlier
            .entry((node.operator, node.width, widths))
            .or_default();
        let mut value = terms.variable("uninterpreted".into(), node.width);
        for (other, its_value) in others.iter().rev().take(MOST_CONGRUENCES) {
            let mut operands = other.operands.clone();
            for _ in 0..=usize::from(node.operator.is_commutative()) {
                let same: Vec<Term> = operands
                    .iter()
                    .zip(&node.operands)
                    .map(|(own, new)| terms.equal(*own, *new))
                    .collect();
                let same = terms.all(&same);
                value = terms.ite(same, *its_value, value);
                operands.swap(0, usize::from(node.operator.is_commutative()));
            }
        }
        others.push((node.clone(), value));
        Some(value)
    })
}

pub fn is_too_large(terms: &Terms, goal: Term) -> bool {
    let is_it = |node: &Node| {
        matches!(node.operator, Operator::Float(FloatOperator::Rem, _))
            && node.width > WIDEST_REMAINDER
    };
    terms.needs_abstraction(goal) && terms.cone(&[goal]).iter().any(|term| is_it(&terms[*term]))
}

impl Solver<'_> {
    pub(super) fn by_abstraction(&mut self, goal: Term, budget: &Budget) -> Answer {
        let has = |terms: &Terms, is_it: &dyn Fn(&Node) -> bool| {
            terms.cone(&[goal]).iter().any(|term| is_it(&terms[*term]))
        };
        let converts = has(&self.terms, &|node| {
            node.operator.is_abstract() && Level::Conversions.interprets(node.operator)
        });
        let computes = has(&self.terms, &|node| {
            node.operator.is_abstract()
                && Level::Everything.interprets(node.operator)
                && !Level::Conversions.interprets(node.operator)
        });
        let is_too_large = is_too_large(&self.terms, goal);
        let levels = [
            (Level::Nothing, self.shortcuts),
            (Level::Conversions, self.shortcuts && converts),
            (
                Level::Everything,
                (computes || !self.shortcuts) && !is_too_large,
            ),
        ];
        let levels: Vec<Level> = levels
            .into_iter()
            .filter(|(_, is_tried)| *is_tried)
            .map(|(level, _)| level)
            .collect();
        let mut failure = Failure::Approximation;
        for (at, level) in levels.iter().enumerate() {
            let slice = budget.slice(budget.left() / (levels.len() - at) as u64);
            let mut same = with_lemmas(&mut self.terms, goal, *level);
            let Replaced {
                root: weaker,
                applications,
            } = with_variables(&mut self.terms, same.root, *level);
            same.applications = same
                .applications
                .into_iter()
                .filter_map(|(old, new)| Some((old, *applications.get(&new)?)))
                .collect();
            let is_plain = self.shortcuts && !self.terms.needs_abstraction(weaker);
            match if is_plain {
                self.solve(weaker, &slice)
            } else {
                self.by_portfolio(vec![weaker], &slice)
            } {
                Ok(None) => return Ok(None),
                Ok(Some(point)) => match self.near(goal, &same, point, budget) {
                    Some(point) => return Ok(Some(point)),
                    None => failure = Failure::Approximation,
                },
                Err(own) => failure = own,
            }
        }
        Err(failure)
    }

    /// An assignment that satisfies `goal`, if `point` or one near it does: it satisfies an abstraction of the goal.
    pub(super) fn near(
        &mut self,
        goal: Term,
        abstraction: &Replaced,
        mut point: Assignment,
        budget: &Budget,
    ) -> Option<Assignment> {
        let mut program = Program::new(
            &self.terms,
            &abstraction
                .applications
                .values()
                .copied()
                .collect::<Vec<Term>>(),
        );
        program.load(&point).run();
        let unknowns = self.terms.unknowns(&[goal]);
        point.retain(|term, _| unknowns.binary_search(term).is_ok());
        point.extend(
            abstraction
                .applications
                .iter()
                .map(|(old, new)| (*old, program.value(*new).clone())),
        );
        let attempt = |this: &mut Self| {
            let (mut program, mut points) = (
                Program::new(&this.terms, &[goal]),
                Points::new(&this.terms, goal, &this.usual),
            );
            let (cost, chance): (u64, f32) = (program.cost(), 1.5 / unknowns.len().max(3) as f32);
            let tried = (0..NEARBY_POINTS).take_while(|at| *at == 0 || budget.spend(cost).is_ok());
            tried
                .map(|at| points.vary(point.clone(), if at == 0 { 0.0 } else { chance }))
                .find(|own| program.load(own).run().holds(goal))
                .map(Some)
        };
        self.attempt(Method::Points, attempt).flatten()
    }
}
