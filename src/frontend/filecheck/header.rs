//! The signature of a function: what its first line spells out, and the rest from the input.

use super::IncompleteChecks;
use super::directives::{Block, Shape};
use super::input::Input;
use super::numbered::{Unspelled, UsedDefinitions};
use super::syntax::{self, STRING_ATTRIBUTE};
use super::variables::{PLACEHOLDER, WILDCARD};
use crate::frontend::input::items::GLOBAL;
use crate::frontend::pattern::pattern;
use regex::Regex;

pattern!(STACK_ALIGNMENT, r"alignstack=(\d+)");
pattern!(
    BEFORE_ATTRIBUTES,
    r"^(\s*(local_)?unnamed_addr)?(\s*addrspace\(\d+\))?"
);

/// The first line of a function, as `{start}@{name}({parameters}){end}`.
#[derive(Clone, Copy)]
struct Parts<'h> {
    start: &'h str,
    name: &'h str,
    /// `None` if the line stops before their closing parenthesis.
    parameters: Option<&'h str>,
    /// Without parameters, all that follows the name.
    end: &'h str,
}

pub struct Header {
    start: String,
    name: String,
    pub parameters: String,
    end: String,
}

impl<'h> Parts<'h> {
    fn of(line: &'h str) -> Parts<'h> {
        let Some(global) = GLOBAL.find(line) else {
            return Parts {
                start: "",
                name: line,
                parameters: None,
                end: "",
            };
        };
        let rest = line[global.end()..].trim();
        let (parameters, end) = syntax::parenthesised(rest).unzip();
        Parts {
            start: &line[..global.start()],
            name: &global.as_str()[1..],
            parameters,
            end: end.unwrap_or(rest),
        }
    }
}

/// Whether the input's text for a part of the signature matches what a line has there, such as
/// `define {{.*}} i32`. The line then says nothing new.
fn matches(partial: &str, original: &str) -> bool {
    let compact = |text: &str| text.split_whitespace().collect::<String>();
    let pattern = regex::escape(&compact(&PLACEHOLDER.replace_all(partial, "\u{2}")))
        .replace(WILDCARD, ".*")
        .replace('\u{2}', r"[-\w.$]+");
    Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(&compact(original)))
}

/// What a group and the `Function Attrs:` line have in common. LLVM prints both in one order.
fn plain_words(attributes: &str) -> Vec<String> {
    let plain = STRING_ATTRIBUTE
        .replace_all(attributes, "")
        .replace(['(', ')', '='], " ");
    plain.split_whitespace().map(String::from).collect()
}

impl Header {
    /// `line` is the first of `block`, and `original` is the function in the input.
    pub fn read(
        block: &Block,
        line: &str,
        original: Option<&str>,
        input: &Input<'_>,
        used: &mut UsedDefinitions<'_>,
    ) -> Result<Header, IncompleteChecks> {
        let line = used.with_known_metadata(line);
        let spelled = Parts::of(&line);
        let original = original.and_then(|text| text.lines().next()).map(Parts::of);
        let has_start = ["define ", "declare "]
            .iter()
            .any(|word| spelled.start.starts_with(word))
            && !spelled.start.contains(WILDCARD);
        let whole_parameters = spelled.parameters.filter(|text| !text.contains(WILDCARD));
        let is_last = spelled.end.ends_with('{') || block.shape == Shape::Declaration;
        let has_end = spelled.parameters.is_some() && is_last && !spelled.end.contains(WILDCARD);
        // A line may begin and stop anywhere, so what it has of each end need only match a part.
        let agrees = |original: &Parts<'_>| {
            let parameters = original.parameters.unwrap_or_default();
            let rest = match spelled.parameters {
                Some(_) => original.end.to_string(),
                None => format!("({parameters}){}", original.end),
            };
            (has_start || matches(&format!("{WILDCARD}{}", spelled.start), original.start))
                && (whole_parameters.is_some()
                    || spelled
                        .parameters
                        .is_none_or(|text| matches(text, parameters)))
                && (has_end || matches(&format!("{}{WILDCARD}", spelled.end), &rest))
        };
        let is_whole = has_start && whole_parameters.is_some() && has_end;
        let fallback = original.filter(agrees).or(is_whole.then_some(spelled));
        let fallback = fallback.ok_or(IncompleteChecks::PartialSignature(block.lines[0].number))?;
        let mut header = Header {
            start: if has_start {
                spelled.start
            } else {
                fallback.start
            }
            .into(),
            name: fallback.name.into(),
            parameters: whole_parameters
                .or(fallback.parameters)
                .unwrap_or_default()
                .into(),
            end: if has_end { spelled.end } else { fallback.end }.into(),
        };
        let original_group = original.and_then(|parts| syntax::group_in(parts.end));
        let original_attributes =
            original_group.map(|group| input.group(&group.as_str()[" #".len()..]));
        header.settle_attributes(block, has_end, original_attributes, used)?;
        Ok(header)
    }

    /// The function's attributes are those of its group if the lines define that, or else those of
    /// the `Function Attrs:` line, or else the input's.
    fn settle_attributes(
        &mut self,
        block: &Block,
        has_end: bool,
        original: Option<&str>,
        used: &mut UsedDefinitions<'_>,
    ) -> Result<(), IncompleteChecks> {
        let group = syntax::group_in(&self.end)
            .filter(|_| has_end)
            .map(|group| group.as_str().trim());
        let attributes = match (group.and_then(|key| used.group(key)), &block.attributes) {
            (Some(defined), Some(comment))
                if plain_words(defined) != plain_words(&comment.text) =>
            {
                return Err(IncompleteChecks::Contradiction(comment.number));
            }
            (Some(_), _) => return Ok(()),
            // That line has no string attributes, such as the target's features.
            (None, Some(comment)) => {
                let strings = STRING_ATTRIBUTE.find_iter(original.unwrap_or_default());
                strings.fold(comment.text.clone(), |list, string| {
                    list + " " + string.as_str()
                })
            }
            (None, None) if group.is_none() => return Ok(()),
            (None, None) => {
                if original.is_none() || !used.keeps_input_groups() {
                    used.lacks(Unspelled::FunctionAttributes);
                }
                original.unwrap_or_default().into()
            }
        };
        let mut end = self.end.clone();
        end.replace_range(
            syntax::group_in(&self.end).map_or(0..0, |group| group.range()),
            "",
        );
        let (before, after) =
            end.split_at(BEFORE_ATTRIBUTES.find(&end).map_or(0, |found| found.end()));
        // Only in a group is the alignment of the stack written with `=`.
        let attributes = STACK_ALIGNMENT.replace(&attributes, "alignstack($1)");
        self.end = format!("{before} {attributes}{after}");
        Ok(())
    }

    pub fn text(&self) -> String {
        let Header {
            start,
            name,
            parameters,
            end,
        } = self;
        format!("{start}@{name}({parameters}){end}\n")
    }
}
