//! Writes a word for people to read.

use super::{Fold, Kind, Sign, Word, Words};

impl Sign {
    fn letter(self) -> &'static str {
        match self {
            Sign::Unsigned => "u",
            Sign::Signed => "s",
        }
    }
}

impl Words {
    /// The text of `word`, down to `depth` operators. `name_of` may give a name for any part.
    pub fn text(&self, word: Word, depth: u32, name_of: &dyn Fn(Word) -> Option<String>) -> String {
        let node = &self[word];
        if let Some(value) = self.signed_value(word) {
            return match node.width {
                1 => (value != 0).to_string(),
                _ => value.to_string(),
            };
        } else if let Some(name) = name_of(word) {
            return name;
        } else if let Kind::Variable(number) = node.kind {
            return self.variable_names[number as usize].clone();
        } else if depth == 0 {
            return format!("#{}", word.index());
        }
        let is_free = matches!(node.kind, Kind::Not | Kind::Integer(_));
        let depth = depth - u32::from(!is_free);
        let parts = Vec::from_iter(
            node.operands
                .iter()
                .map(|it| self.text(*it, depth, name_of)),
        );
        let call = |name: &str| format!("{name}({})", parts.join(", "));
        let infix = |operator: &str| format!("({})", parts.join(operator));
        match node.kind {
            Kind::Sum => format!("({})", sum_text(&parts, &node.numbers)),
            Kind::Product => infix(" * "),
            Kind::And | Kind::Fold(Fold::And) => infix(" & "),
            Kind::Fold(Fold::Or) => infix(" | "),
            Kind::Fold(Fold::Xor) => infix(" ^ "),
            Kind::Fold(Fold::Max(sign)) => call(&format!("{}max", sign.letter())),
            Kind::Fold(Fold::Min(sign)) => call(&format!("{}min", sign.letter())),
            Kind::Not => self
                .negation_text(node.operands[0], depth, name_of)
                .unwrap_or_else(|| format!("!{}", parts[0])),
            Kind::Ite => format!("({} ? {} : {})", parts[0], parts[1], parts[2]),
            Kind::Extend(Sign::Unsigned) => call("zext"),
            Kind::Extend(Sign::Signed) => call("sext"),
            Kind::Slice(low @ 1..) if low + node.width == self.width(node.operands[0]) => {
                format!("({} >> {low})", parts[0])
            }
            Kind::Slice(low) => format!("{}[{}:{low}]", parts[0], low + node.width - 1),
            Kind::IsZero => format!("({} == 0)", parts[0]),
            Kind::Integer(Sign::Unsigned) => call("unsigned"),
            Kind::Integer(Sign::Signed) => call("signed"),
            Kind::AtMostZero => inequality_text(&parts, &node.numbers),
            Kind::Opaque(operator) => call(&format!("{operator:?}").to_lowercase()),
            Kind::Apply(index) => call(&self.function_names[index as usize]),
            Kind::Constant | Kind::Variable(_) => unreachable!("these are written above"),
        }
    }

    /// The text of `!atom`, if there is one without a `!`.
    fn negation_text(
        &self,
        atom: Word,
        depth: u32,
        name_of: &dyn Fn(Word) -> Option<String>,
    ) -> Option<String> {
        let (node, depth) = (&self[atom], depth.checked_sub(1)?);
        let texts =
            |words: &[Word]| Vec::from_iter(words.iter().map(|it| self.text(*it, depth, name_of)));
        match node.kind {
            Kind::IsZero => Some(format!("({} != 0)", texts(&node.operands)[0])),
            Kind::AtMostZero => {
                let mut numbers = Vec::from_iter(node.numbers.iter().map(|it| it.wrapping_neg()));
                *numbers.last_mut()? += 1;
                Some(inequality_text(&texts(&node.operands), &numbers))
            }
            Kind::And if node.operands.iter().all(|it| self[*it].kind == Kind::Not) => {
                let cases = Vec::from_iter(node.operands.iter().map(|it| self[*it].operands[0]));
                Some(format!("({})", texts(&cases).join(" | ")))
            }
            _ => None,
        }
    }
}

/// Says that a sum is at most 0, with its negative summands on the right.
fn inequality_text(parts: &[String], numbers: &[i128]) -> String {
    let side = |sign: i128| {
        let kept = Vec::from_iter(numbers.iter().map(|it| it.saturating_mul(sign).max(0)));
        Some(sum_text(parts, &kept))
            .filter(|it| !it.is_empty())
            .unwrap_or("0".into())
    };
    format!("({} <= {})", side(1), side(-1))
}

fn sum_text(parts: &[String], numbers: &[i128]) -> String {
    let mut text = String::new();
    for (at, number) in numbers.iter().enumerate().filter(|(_, it)| **it != 0) {
        text += match (text.is_empty(), *number < 0) {
            (true, false) => "",
            (true, true) => "-",
            (false, false) => " + ",
            (false, true) => " - ",
        };
        text += &match (parts.get(at), number.unsigned_abs()) {
            (Some(part), 1) => part.clone(),
            (Some(part), size) => format!("{size} * {part}"),
            (None, size @ 65535..) if (size + 1).is_power_of_two() && *number > 0 => {
                format!("2^{} - 1", size.ilog2() + 1)
            }
            (None, size) => size.to_string(),
        };
    }
    text
}
