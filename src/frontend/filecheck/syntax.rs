//! The little of IR's grammar that is needed to put lines together. LLVM checks the result.

use crate::frontend::pattern::pattern;
use regex::Match;

pattern!(
    /// A value, a block or a named type, with its name as the first group.
    pub LOCAL, r#"%("[^"]*"|[-\w.$]+)"#
);
pattern!(STRING_OR_GROUP, r#""[^"]*"| #\d+"#);
pattern!(pub LABEL, r#"^("[^"]*"|[-\w.$]+):"#);
pattern!(pub STRING_ATTRIBUTE, r#""[^"]*"(="[^"]*")?"#);
pattern!(
    CALL,
    r#"(?:^|\s)(?:call|invoke) (.*?)\s*@("[^"]*"|[-\w.$]+)\("#
);

/// Each character that is outside brackets and strings, with its offset. The outermost brackets
/// count as outside.
fn outer_characters(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0;
    let mut is_in_string = false;
    text.char_indices().filter(move |(_, letter)| {
        is_in_string ^= *letter == '"';
        let before = depth;
        match letter {
            _ if is_in_string => return false,
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' => depth -= 1,
            _ => {}
        }
        before.min(depth) <= 0
    })
}

/// The trimmed parts of a text between the separators that no bracket or string encloses.
pub fn split_outer(text: &str, separator: char) -> Vec<&str> {
    let ends = outer_characters(text)
        .filter(|(_, letter)| *letter == separator)
        .map(|(at, _)| at);
    let mut start = 0;
    let parts = ends
        .chain([text.len()])
        .map(|end| &text[std::mem::replace(&mut start, end + 1)..end]);
    parts
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .collect()
}

/// For a text that starts with `(`: what is inside that, and what follows its `)`.
pub fn parenthesised(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('(')?;
    let (end, _) = outer_characters(text).find(|(_, letter)| *letter == ')')?;
    Some((&inside[..end - 1], &text[end + 1..]))
}

/// The attribute group of a call, a signature or a variable, as in ` #0`.
pub fn group_in(line: &str) -> Option<Match<'_>> {
    STRING_OR_GROUP
        .find_iter(line)
        .find(|found| found.as_str().starts_with(' '))
}

pub fn is_local_function(item: &str) -> bool {
    item.starts_with("define internal ") || item.starts_with("define private ")
}

/// The function that a line calls directly.
pub fn callee(line: &str) -> Option<&str> {
    Some(CALL.captures(line)?.get(2)?.as_str())
}

/// The type at the start of an argument.
fn leading_type(argument: &str) -> String {
    match split_outer(argument, ' ')[..] {
        [pointer, space, ..] if space.starts_with("addrspace(") => format!("{pointer} {space}"),
        [first, ..] => first.into(),
        [] => String::new(),
    }
}

/// The callee of a direct call, and a declaration that the call fits.
pub fn declaration_for(line: &str) -> Option<(&str, String)> {
    let call = CALL.captures(line)?;
    let name = call.get(2)?.as_str();
    let mut words = split_outer(call.get(1)?.as_str(), ' ');
    // A call of a variadic function spells out its parameters.
    let parameters = match words.pop_if(|last| last.starts_with('(')) {
        Some(spelled) => spelled.to_string(),
        None => {
            let (arguments, _) = parenthesised(&line[call.get_match().end() - 1..])?;
            let types: Vec<String> = split_outer(arguments, ',')
                .into_iter()
                .map(leading_type)
                .collect();
            format!("({})", types.join(", "))
        }
    };
    let space = words
        .pop_if(|last| last.starts_with("addrspace("))
        .unwrap_or_default();
    Some((
        name,
        format!("declare {} {space} @{name}{parameters}\n", words.last()?),
    ))
}
