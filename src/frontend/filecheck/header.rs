//! The signature of a function: what its first line spells out, and the rest from the input.

use super::Unread;
use super::directives::{Block, Shape};
use super::input::Input;
use super::numbered::{Needs, Unspelled};
use super::syntax::{self, STRING_ATTRIBUTE, pattern};
use super::variables::WILDCARD;
use crate::frontend::input::items::GLOBAL;

pattern!(pub GROUP, r" #(\d+)");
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

/// Whether a part of a line, such as `define {{.*}} i32`, has no word that the input's lacks.
fn says_no_more(partial: &str, original: &str) -> bool {
    let separators = [' ', ',', '(', ')', WILDCARD];
    let known: Vec<&str> = original.split(separators).collect();
    partial
        .split(separators)
        .all(|word| word.is_empty() || known.contains(&word))
}

fn sorted_words(attributes: &str) -> Vec<String> {
    let plain = STRING_ATTRIBUTE
        .replace_all(attributes, "")
        .replace(['(', ')', '='], " ");
    let mut words: Vec<String> = plain.split_whitespace().map(String::from).collect();
    words.sort();
    words
}

impl Header {
    /// `line` is the first of `block`, and `original` is the function in the input.
    pub fn read(
        block: &Block,
        line: &str,
        original: Option<&str>,
        input: &Input<'_>,
        needs: &mut Needs<'_>,
    ) -> Result<Header, Unread> {
        let line = needs.with_known_metadata(line);
        let spelled = Parts::of(&line);
        let original = original.and_then(|text| text.lines().next()).map(Parts::of);
        let or_original = |is_whole: bool, part: fn(Parts<'_>) -> &str| match original {
            _ if is_whole && !part(spelled).contains(WILDCARD) => Ok(part(spelled).to_string()),
            Some(original) if says_no_more(part(spelled), part(original)) => {
                Ok(part(original).into())
            }
            _ => Err(Unread::PartialSignature(block.lines[0].number)),
        };
        let has_start =
            spelled.start.starts_with("define ") || spelled.start.starts_with("declare ");
        let is_last = spelled.end.ends_with('{') || block.shape == Shape::Declaration;
        let has_end = spelled.parameters.is_some() && is_last && !spelled.end.contains(WILDCARD);
        let mut header = Header {
            start: or_original(has_start, |parts| parts.start)?,
            name: original.unwrap_or(spelled).name.into(),
            parameters: or_original(spelled.parameters.is_some(), |parts| {
                parts.parameters.unwrap_or_default()
            })?,
            end: or_original(has_end, |parts| parts.end)?,
        };
        let original_group = original.and_then(|parts| GROUP.captures(parts.end));
        let original_attributes = original_group.map(|group| input.group(&group[1]));
        header.settle_attributes(block, has_end, original_attributes, needs)?;
        Ok(header)
    }

    /// The function's attributes are those of its group if the lines define that, or else those of
    /// the `Function Attrs:` line, or else the input's.
    fn settle_attributes(
        &mut self,
        block: &Block,
        has_end: bool,
        original: Option<&str>,
        needs: &mut Needs<'_>,
    ) -> Result<(), Unread> {
        let group = GROUP
            .find(&self.end)
            .filter(|_| has_end)
            .map(|group| group.as_str().trim());
        let attributes = match (group.and_then(|key| needs.group(key)), &block.attributes) {
            (Some(defined), Some(comment))
                if sorted_words(defined) != sorted_words(&comment.text) =>
            {
                return Err(Unread::Contradiction(comment.number));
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
                if original.is_none() {
                    needs.lacks(Unspelled::FunctionAttributes);
                }
                original.unwrap_or_default().into()
            }
        };
        let end = GROUP.replace(&self.end, "");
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
