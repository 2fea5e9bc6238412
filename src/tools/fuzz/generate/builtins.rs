//! Generates functions from the templates of `builtins.txt`, which has the constructs that get their meaning by linking.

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

    /// Fills each hole. `$(a|b)` is one of its options, and `$(sort)` a value or a constant of that sort.
    fn fill(&self, template: &str, rng: &mut Rng) -> String {
        let Some((before, hole, after)) = template.split_once("$(").and_then(|(before, rest)| {
            rest.split_once(')')
                .map(|(hole, after)| (before, hole, after))
        }) else {
            return template.into();
        };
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
            self.fill(after, rng)
        )
    }

    fn function_text(mut self, rng: &mut Rng) -> String {
        let (mut body, mut result) = (String::new(), ("void", String::new()));
        for number in 0..rng.usize(1..=3) {
            let (sort, template) = self.templates[rng.usize(..self.templates.len())];
            let name = format!("%v{number}");
            body += &self
                .fill(template, rng)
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
fn module_text(rng: &mut Rng) -> String {
    let sections = Vec::from_iter(TEMPLATES.split("\n== "));
    let (common, family) = (
        Family::parse(sections[0]),
        Family::parse(sections[rng.usize(1..sections.len())]),
    );
    common.prelude + &family.function_text(rng)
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
        if let Some(function) = read(&module_text(rng)) {
            return function;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_template_is_read_and_printed_as_valid_ir() {
        let mut rng = Rng::with_seed(0);
        for _ in 0..1000 {
            let text = module_text(&mut rng);
            let function = read(&text).unwrap_or_else(|| panic!("{text}"));
            let printed = Function::module_text(&[("f", &function)]);
            assert!(read(&printed).is_some(), "{text}\n{printed}");
        }
    }
}
