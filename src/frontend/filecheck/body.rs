//! Puts the lines of one function or global together, or says why they are not all of it.

use super::IncompleteChecks;
use super::directives::{Block, Kind, Shape};
use super::header::Header;
use super::input::Input;
use super::locals;
use super::numbered::{Unspelled, UsedDefinitions};
use super::syntax;
use super::variables::{WILDCARD, Written};

fn is_debug_record(line: &str) -> bool {
    line.starts_with("#dbg_")
        || syntax::callee(line).is_some_and(|name| name.starts_with("llvm.dbg."))
}

/// `line` if it has no wildcard. `number` is where it is in the test.
fn exact(line: String, number: usize, written: &Written) -> Result<String, IncompleteChecks> {
    match &written.undefined {
        _ if !line.contains(WILDCARD) => Ok(line),
        Some(undefined @ IncompleteChecks::Undefined(at, _)) if *at == number => {
            Err(undefined.clone())
        }
        _ => Err(IncompleteChecks::Wildcard(number)),
    }
}

/// The attribute group at the end of each direct call of `callee`, as in ` #0`, or nothing.
fn groups_of_calls<'t>(lines: impl Iterator<Item = &'t str>, callee: Option<&str>) -> Vec<&'t str> {
    let calls = lines.filter(|line| callee.is_some() && syntax::callee(line) == callee);
    calls
        .map(|line| syntax::group_in(line).map_or("", |group| group.as_str()))
        .collect()
}

/// The group that the input has on the same call as `lines[at]`: the one at the same place among
/// the calls of that callee, or else the one that all those calls share.
fn original_group<'o>(lines: &[String], at: usize, original: &'o str) -> Option<&'o str> {
    let callee = syntax::callee(&lines[at]);
    let count = |lines: &[String]| groups_of_calls(lines.iter().map(String::as_str), callee).len();
    let mut groups = groups_of_calls(original.lines().skip(1), callee);
    if groups.len() == count(lines) {
        groups = groups
            .get(count(&lines[..at]))
            .copied()
            .into_iter()
            .collect();
    }
    groups.dedup();
    match groups[..] {
        [only] if !only.is_empty() => Some(only),
        _ => None,
    }
}

/// The instructions and labels, with only the attribute groups and metadata that are known.
fn instructions(
    block: &Block,
    written: &Written,
    original: &str,
    used: &mut UsedDefinitions<'_>,
) -> Result<Vec<String>, IncompleteChecks> {
    let mut body = Vec::new();
    for (at, (line, text)) in block.lines.iter().zip(&written.lines).enumerate().skip(1) {
        // A blank line precedes a label, so the generator cannot use `-NEXT` there. A block that
        // such a line skips is unreachable, or else a branch to it is invalid, unless it is the
        // first.
        let may_skip_blocks = at > 1 && (line.is_block_label() || text == "}");
        if line.kind != Kind::Next && !may_skip_blocks {
            return Err(IncompleteChecks::Gap(line.number));
        }
        if text == "}" && at + 1 == block.lines.len() || is_debug_record(text) {
            continue;
        }
        if syntax::callee(text) == Some("llvm.experimental.noalias.scope.decl")
            && !used.take_nodes(text)
        {
            used.lacks(Unspelled::Metadata("alias.scope".into()));
            continue;
        }
        let mut text = used.with_known_metadata(text);
        if let Some(group) = syntax::group_in(&text)
            && used.group(group.as_str().trim()).is_none()
        {
            let known =
                original_group(&written.lines, at, original).filter(|_| used.keeps_input_groups());
            if known.is_none() {
                used.lacks(Unspelled::CallAttributes(line.number));
            }
            text.replace_range(group.range(), known.unwrap_or_default());
        }
        body.push(exact(text, line.number, written)?);
    }
    Ok(body)
}

/// `original` is the function in the input, unless the passes have added it.
pub fn function(
    block: &Block,
    written: &Written,
    original: Option<&str>,
    input: &Input<'_>,
    used: &mut UsedDefinitions<'_>,
) -> Result<String, IncompleteChecks> {
    let header = Header::read(block, &written.lines[0], original, input, used)?;
    let original = original.unwrap_or_default();
    if block.shape == Shape::Declaration && !used.unspelled.is_empty() {
        return Err(IncompleteChecks::UndefinedGroup(block.lines[0].number));
    }
    let body = instructions(block, written, original, used)?;
    let function = locals::Function {
        parameters: &header.parameters,
        body: &body,
        locals: &written.locals,
        original,
        types: &input.types,
    };
    let names = function.names()?;
    let mut text = header.text();
    if block.shape != Shape::Declaration {
        if body.is_empty() {
            return Err(IncompleteChecks::NoBody(block.lines[0].number));
        }
        text.extend(names.entry.iter().map(|label| format!("{label}:\n")));
        text.extend(body.iter().map(|line| format!("  {line}\n")));
        text += "}\n";
    }
    Ok(names.apply(&text))
}

/// A variable or an alias.
pub fn global(
    block: &Block,
    written: &Written,
    input: &Input<'_>,
    used: &mut UsedDefinitions<'_>,
) -> Result<String, IncompleteChecks> {
    let line = exact(
        used.with_known_metadata(&written.lines[0]),
        block.lines[0].number,
        written,
    )?;
    if syntax::group_in(&line).is_some_and(|group| used.group(group.as_str().trim()).is_none()) {
        return Err(IncompleteChecks::UndefinedGroup(block.lines[0].number));
    }
    Ok(with_type_names(&line, written, input)? + "\n")
}

/// Whether a line about the rest of the module, such as a named type, says what the input does.
pub fn repeats_input(written: &Written, input: &Input<'_>) -> bool {
    let line = &written.lines[0];
    let is_idle = line.starts_with("source_filename ") || *line == WILDCARD.to_string();
    is_idle || with_type_names(line, written, input).is_ok_and(|line| input.has_line(&line))
}

/// Outside a function, a variable with `%` can only be a named type.
fn with_type_names(
    line: &str,
    written: &Written,
    input: &Input<'_>,
) -> Result<String, IncompleteChecks> {
    let scope = locals::Function {
        parameters: "",
        body: &[],
        locals: &written.locals,
        original: "",
        types: &input.types,
    };
    Ok(scope.names()?.apply(line))
}
