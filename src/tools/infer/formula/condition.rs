//! A condition: predicates on expressions, in two layers of `&&` and `||`.

use super::{Expression, Points, Predicate, Rows};
use std::rc::Rc;

#[derive(Clone)]
pub struct Atom {
    pub predicate: Predicate,
    /// A predicate of one operand has it twice.
    pub operands: [Rc<Expression>; 2],
    pub is_negated: bool,
}

/// With no group it is true.
#[derive(Clone, Default)]
pub struct Condition {
    pub groups: Vec<Vec<Atom>>,
    /// It holds if all the atoms of some group do, and not if some atom of each group does.
    pub is_any_group: bool,
}

/// What a condition says of some points.
pub struct Ruling {
    /// It is true, and all of it has a value. These are the points that its `llvm.assume` lines let through.
    pub admitted: Rows,
    /// It would be true under some reading of a shift that is too far, or of a division by zero.
    pub arguable: Rows,
}

impl Atom {
    pub fn cost(&self) -> u32 {
        let is_named = self.predicate.signs().is_none();
        let operands = self.operands[..self.predicate.operands()]
            .iter()
            .map(|own| own.cost());
        2 + u32::from(is_named)
            + u32::from(is_named && self.is_negated && self.predicate != Predicate::Negative)
            + operands.sum::<u32>()
    }

    fn text(&self, names: &[String]) -> String {
        let [left, right] = &self.operands;
        let Some(signs) = self.predicate.signs() else {
            let arguments: Vec<String> = self.operands[..self.predicate.operands()]
                .iter()
                .map(|own| own.text(names))
                .collect();
            let name = match (self.is_negated, self.predicate) {
                (true, Predicate::Negative) => "isNonNegative".into(),
                (true, own) => format!("!{}", own.name()),
                (false, own) => own.name(),
            };
            return format!("{name}({})", arguments.join(", "));
        };
        let (left, right, at) = if left.is_constant() {
            (right, left, 2)
        } else {
            (left, right, 0)
        };
        format!(
            "{} {} {}",
            left.operand_text(names),
            signs[at + usize::from(self.is_negated)],
            right.operand_text(names)
        )
    }
}

impl Condition {
    pub fn cost(&self) -> u32 {
        self.groups.iter().flatten().map(Atom::cost).sum()
    }

    pub fn rule(&self, points: &Points) -> Ruling {
        let mut undefined = Rows::NONE;
        let mut may_hold = |atom: &Atom| {
            let [left, right] = atom.operands.each_ref().map(|own| own.evaluate(points));
            let (truth, open) = atom
                .predicate
                .evaluate([&left, &right], &points.widths[atom.operands[0].class]);
            undefined = undefined | open;
            open | if atom.is_negated { !truth } else { truth }
        };
        let join = |is_any: bool, parts: &mut dyn Iterator<Item = Rows>| {
            if is_any {
                parts.fold(Rows::NONE, |all, own| all | own)
            } else {
                parts.fold(!Rows::NONE, |all, own| all & own)
            }
        };
        let mut groups = self
            .groups
            .iter()
            .map(|own| join(!self.is_any_group, &mut own.iter().map(&mut may_hold)));
        let arguable = join(self.is_any_group, &mut groups);
        Ruling {
            admitted: arguable & !undefined,
            arguable,
        }
    }

    pub fn text(&self, names: &[String]) -> String {
        let [outer, inner] = if self.is_any_group {
            [" || ", " && "]
        } else {
            [" && ", " || "]
        };
        let group = |atoms: &Vec<Atom>| {
            let text = atoms
                .iter()
                .map(|own| own.text(names))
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
