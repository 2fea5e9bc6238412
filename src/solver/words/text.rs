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
            Kind::Not => format!("!{}", parts[0]),
            Kind::Ite => format!("({} ? {} : {})", parts[0], parts[1], parts[2]),
            Kind::Extend(Sign::Unsigned) => call("zext"),
            Kind::Extend(Sign::Signed) => call("sext"),
            Kind::Slice(low) => format!("{}[{}:{low}]", parts[0], low + node.width - 1),
            Kind::IsZero => format!("({} == 0)", parts[0]),
            Kind::Integer(Sign::Unsigned) => call("unsigned"),
            Kind::Integer(Sign::Signed) => call("signed"),
            Kind::AtMostZero => format!("({} <= 0)", sum_text(&parts, &node.numbers)),
            Kind::Opaque(operator) => call(&format!("{operator:?}").to_lowercase()),
            Kind::Apply(index) => call(&self.function_names[index as usize]),
            Kind::Constant | Kind::Variable(_) => unreachable!("these are written above"),
        }
    }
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
            (None, size) => size.to_string(),
        };
    }
    text
}
