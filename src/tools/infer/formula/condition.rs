//! A condition is a formula over predicates on expressions, in disjunctive or conjunctive normal
//! form.

use super::{Expression, FloatTest, Points, Predicate, Rows};
use std::rc::Rc;

/// A predicate applied to expressions, or its negation.
#[derive(Clone)]
pub struct Atom {
    pub predicate: Predicate,
    /// A predicate of one operand has it twice.
    pub operands: [Rc<Expression>; 2],
    pub is_negated: bool,
}

/// A condition with no groups is true.
#[derive(Clone, Default)]
pub struct Condition {
    pub groups: Vec<Vec<Atom>>,
    /// Whether the groups are joined by `||` and their atoms by `&&`, and not the reverse.
    pub is_disjunction: bool,
}

/// The value of a condition on some points. An atom has no value where it shifts too far or divides
/// by zero.
pub struct Evaluation {
    /// The points where it is true and every atom has a value. These are the points that its
    /// `llvm.assume` lines let through.
    pub admitted: Rows,
    /// The points where it is true if each atom without a value is taken to be true.
    pub possibly_true: Rows,
}

impl Atom {
    /// How hard it is to read.
    pub fn cost(&self) -> u32 {
        let is_named = self.predicate.signs().is_none();
        let operands = self.operands[..self.predicate.operands()]
            .iter()
            .map(|operand| operand.cost());
        let is_negation_written = match self.predicate {
            Predicate::Negative
            | Predicate::Float(_, FloatTest::Class(..) | FloatTest::SignBit) => false,
            _ => self.is_negated && (is_named || self.is_float_ordering()),
        };
        // These must lose to a comparison with a constant that says the same.
        let is_unusual = matches!(
            self.predicate,
            Predicate::NegatedPowerOf2OrZero | Predicate::Float(_, FloatTest::Integral)
        );
        2 + u32::from(is_named)
            + u32::from(is_negation_written)
            + 2 * u32::from(is_unusual)
            + operands.sum::<u32>()
    }

    fn is_float_ordering(&self) -> bool {
        matches!(
            self.predicate,
            Predicate::Float(_, FloatTest::Less | FloatTest::LessOrEqual)
        )
    }

    fn text(&self, names: &[String]) -> String {
        let [left, right] = &self.operands;
        let Some(signs) = self.predicate.signs() else {
            let arguments: Vec<String> = self.operands[..self.predicate.operands()]
                .iter()
                .map(|operand| operand.text(names))
                .collect();
            let name = match (self.is_negated, self.predicate) {
                (true, Predicate::Negative) => "isNonNegative".into(),
                (true, predicate) => format!("!{}", predicate.name()),
                (false, predicate) => predicate.name(),
            };
            return format!("{name}({})", arguments.join(", "));
        };
        // A constant is written on the right.
        let (left, right, at) = if left.is_constant() {
            (right, left, 2)
        } else {
            (left, right, 0)
        };
        let text = format!(
            "{} {} {}",
            left.operand_text(names),
            signs[at + usize::from(self.is_negated)],
            right.operand_text(names)
        );
        if self.is_negated && self.is_float_ordering() {
            format!("!({text})")
        } else {
            text
        }
    }
}

impl Condition {
    pub fn cost(&self) -> u32 {
        self.groups.iter().flatten().map(Atom::cost).sum()
    }

    pub fn evaluate(&self, points: &Points) -> Evaluation {
        let mut undefined = Rows::NONE;
        let mut may_hold = |atom: &Atom| {
            let [left, right] = atom
                .operands
                .each_ref()
                .map(|operand| operand.evaluate(points));
            let (truth, no_value) = atom
                .predicate
                .evaluate([&left, &right], &points.widths[atom.operands[0].class]);
            undefined = undefined | no_value;
            no_value | if atom.is_negated { !truth } else { truth }
        };
        let join = |is_any: bool, parts: &mut dyn Iterator<Item = Rows>| {
            if is_any {
                parts.fold(Rows::NONE, |all, rows| all | rows)
            } else {
                parts.fold(!Rows::NONE, |all, rows| all & rows)
            }
        };
        let mut groups = self
            .groups
            .iter()
            .map(|group| join(!self.is_disjunction, &mut group.iter().map(&mut may_hold)));
        let possibly_true = join(self.is_disjunction, &mut groups);
        Evaluation {
            admitted: possibly_true & !undefined,
            possibly_true,
        }
    }

    pub fn text(&self, names: &[String]) -> String {
        let [outer, inner] = if self.is_disjunction {
            [" || ", " && "]
        } else {
            [" && ", " || "]
        };
        let group = |atoms: &Vec<Atom>| {
            let text = atoms
                .iter()
                .map(|atom| atom.text(names))
                .collect::<Vec<String>>()
                .join(inner);
            if atoms.len() > 1 && self.groups.len() > 1 {
                format!("({text})")
            } else {
                text
            }
        };
        if self.groups.is_empty() {
            "true".into()
        } else {
            self.groups
                .iter()
                .map(group)
                .collect::<Vec<String>>()
                .join(outer)
        }
    }
}
