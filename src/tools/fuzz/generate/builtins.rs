//! Generates functions from the templates of `builtins.txt`, which has the constructs that get
//! their meaning by linking.

use crate::ir::Function;
use fastrand::Rng;

const TEMPLATES: &str = include_str!("builtins.txt");

/// The functions of one section of the file.
struct Family {
    /// What precedes the function in its module.
    prelude: String,
    /// The function's first line, and those that it always starts with.
    header: String,
    /// The values of the header, each with its sort.
    values: Vec<(String, &'static str)>,
    /// The constants of each sort, with its type.
    sorts: Vec<Sort>,
    /// Each with the sort of its result, which is empty if it has none.
    templates: Vec<(&'static str, &'static str)>,
}

/// The choices for the holes of one function. Each is drawn apart, so that one can be changed
/// alone.
struct Choices {
    rng: Rng,
    /// How many holes are left before the one that is changed.
    until_changed: Option<usize>,
}

impl Choices {
    fn next_hole(&mut self) -> Rng {
        let is_changed = self.until_changed == Some(0);
        self.until_changed = self.until_changed.and_then(|it| it.checked_sub(1));
        Rng::with_seed(self.rng.u64(..) ^ if is_changed { u64::MAX } else { 0 })
    }
}

/// A type, or a role such as that of a string or a length.
struct Sort {
    name: &'static str,
    ty: &'static str,
    constants: Vec<&'static str>,
}

impl Family {
    fn parse(section: &'static str) -> Family {
        let mut family = Family {
            prelude: String::new(),
            header: String::new(),
            values: Vec::new(),
            sorts: Vec::new(),
            templates: Vec::new(),
        };
        for (keyword, rest) in section.lines().filter_map(|line| line.split_once(' ')) {
            let (name, body) = rest.split_once(" = ").unwrap_or(("", rest));
            match keyword {
                "module" => family.prelude += &format!("{rest}\n"),
                "header" => family.header += &format!("{rest}\n"),
                "values" => family
                    .values
                    .extend(body.split(' ').map(|value| (value.into(), name))),
                "sort" => {
                    let mut words = body.split(" | ");
                    let ty = words.next().unwrap_or_default();
                    family.sorts.push(Sort {
                        name,
                        ty,
                        constants: words.collect(),
                    });
                }
                "let" => family.templates.push((name, body)),
                "do" => family.templates.push(("", rest)),
                _ => {}
            }
        }
        family
    }

    /// Fills each hole. `$(a|b)` is one of its options, and `$(sort)` a value or a constant of that
    /// sort.
    fn fill(&self, template: &str, choices: &mut Choices) -> String {
        let Some((before, hole, after)) = template.split_once("$(").and_then(|(before, rest)| {
            rest.split_once(')')
                .map(|(hole, after)| (before, hole, after))
        }) else {
            return template.into();
        };
        let mut rng = choices.next_hole();
        let filling = match self.sorts.iter().find(|sort| sort.name == hole) {
            Some(sort) => {
                let values = Vec::from_iter(
                    self.values
                        .iter()
                        .filter(|it| it.1 == hole)
                        .map(|it| &*it.0),
                );
                match (rng.u8(..6), values.last()) {
                    (0 | 1, Some(latest)) => Some(*latest),
                    (2 | 3, Some(_)) => rng.choice(values),
                    (_, latest) => rng.choice(&sort.constants).or(latest).copied(),
                }
            }
            None => rng.choice(Vec::from_iter(hole.split('|'))),
        };
        format!(
            "{before}{}{}",
            filling.unwrap_or("poison"),
            self.fill(after, choices)
        )
    }

    fn function_text(mut self, choices: &mut Choices) -> String {
        let (mut body, mut result) = (String::new(), ("void", String::new()));
        for number in 0..choices.rng.usize(1..=3) {
            let (sort, template) = self.templates[choices.rng.usize(..self.templates.len())];
            let name = format!("%v{number}");
            body += &self
                .fill(template, choices)
                .replace("%r", &name)
                .replace("; ", "\n");
            body.push('\n');
            if let Some(found) = self.sorts.iter().find(|it| it.name == sort) {
                result = (found.ty, name.clone());
                self.values.push((name, sort));
            }
        }
        let (ty, value) = result;
        format!(
            "{}define {ty} {}{body}ret {ty} {value}\n}}\n",
            self.prelude, self.header
        )
    }
}

/// The text of a module, whose last function is the one to test.
fn module_text(seed: u64, changed_hole: Option<usize>) -> String {
    let mut rng = Rng::with_seed(seed);
    let sections = Vec::from_iter(TEMPLATES.split("\n== "));
    let (common, family) = (
        Family::parse(sections[0]),
        Family::parse(sections[rng.usize(1..sections.len())]),
    );
    common.prelude
        + &family.function_text(&mut Choices {
            rng,
            until_changed: changed_hole,
        })
}

fn read(text: &str) -> Option<Function> {
    let parsed = crate::frontend::llvm::read_text(text).ok()?;
    parsed
        .module
        .functions
        .last()
        .map(|function| Function::clone(function))
}

pub fn function(rng: &mut Rng) -> Function {
    loop {
        if let Some(function) = read(&module_text(rng.u64(..), None)) {
            return function;
        }
    }
}

/// Two functions that differ in one hole. `None` if the draw gives no such two.
pub fn siblings(rng: &mut Rng) -> Option<[Function; 2]> {
    let seed = rng.u64(..);
    let [first, second] = [None, Some(rng.usize(..10))].map(|hole| module_text(seed, hole));
    (first != second).then(|| Some([read(&first)?, read(&second)?]))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_template_is_read_and_printed_as_valid_ir() {
        for seed in 0..1000 {
            let text = module_text(seed, None);
            let function = read(&text).unwrap_or_else(|| panic!("{text}"));
            let printed = Function::module_text(&[("f", &function)]);
            assert!(read(&printed).is_some(), "{text}\n{printed}");
        }
    }
}
