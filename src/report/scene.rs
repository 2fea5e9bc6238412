//! The memory and the calls of a counterexample, in words.

use super::STRONG;
use crate::rung::evidence::scene::{
    Call, CallEnding, CallKind, Content, Divergence, Invocation, MadeBy, Object, Scene,
};

const MOST_LINES: usize = 24;

fn limited(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MOST_LINES + 1 {
        let more = lines.len() - MOST_LINES;
        lines.splice(MOST_LINES.., [format!("... {more} more")]);
    }
    lines
}

/// An address in an object, such as `A+8`.
fn place(object: &str, offset: i64) -> String {
    if offset == 0 {
        object.into()
    } else {
        format!("{object}{offset:+}")
    }
}

fn invocation(call: &Invocation) -> String {
    let callee = &call.callee;
    let arguments = call.arguments.join(", ");
    match call.kind {
        CallKind::Function | CallKind::Assembly => format!("{callee}({arguments})"),
        CallKind::Indirect => format!("({callee})({arguments})"),
        CallKind::Access => format!("`{}`", format!("{callee} {arguments}").trim_end()),
        CallKind::Output => format!("printing {callee}"),
    }
}

/// What a run does next, as a phrase to follow "the source" or "the target".
fn next_action(next: Option<&Invocation>, is_first: bool) -> String {
    let Some(call) = next else {
        return if is_first {
            "makes no call"
        } else {
            "makes no further call"
        }
        .into();
    };
    match call.kind {
        CallKind::Output => format!("prints {}", call.callee),
        CallKind::Access | CallKind::Assembly => format!("runs {}", invocation(call)),
        CallKind::Function | CallKind::Indirect => format!("calls {}", invocation(call)),
    }
}

/// Says where the two runs first differ in memory or calls.
pub fn divergence(scene: &Scene) -> Option<String> {
    let when = |call: Option<usize>| {
        let Some(at) = call else {
            return "at the end".into();
        };
        match scene.calls.get(at).map(|call| &call.invocation) {
            Some(call) if call.kind == CallKind::Function => {
                format!("at call {} ({})", at + 1, call.callee)
            }
            _ => format!("at call {}", at + 1),
        }
    };
    let sides =
        |source: &str, target: &str| format!("{source} in the source and {target} in the target");
    let life = |is_alive: &bool| if *is_alive { "alive" } else { "dead" };
    Some(match scene.parting.as_ref()? {
        Divergence::Callee {
            call,
            source,
            target,
        } => {
            let [source, target] =
                [source, target].map(|next| next_action(next.as_ref(), *call == 0));
            format!(
                "at call {}, the source {source} and the target {target}",
                call + 1
            )
        }
        Divergence::Argument {
            call,
            argument,
            source,
            target,
        } => {
            format!(
                "{}, argument {} is {}",
                when(Some(*call)),
                argument + 1,
                sides(source, target)
            )
        }
        Divergence::Tail { call, .. } => {
            format!(
                "{}, the target says `tail`, and the callee uses its stack",
                when(Some(*call))
            )
        }
        Divergence::Contents {
            call,
            block,
            offset,
            source,
            target,
        } => {
            format!(
                "{}, {} holds {}",
                when(*call),
                place(block, *offset),
                sides(source, target)
            )
        }
        Divergence::Claim {
            block,
            offset,
            instruction,
            cause,
            ..
        } => {
            format!(
                "at {}, the target's `{instruction}` breaks {cause}",
                place(block, *offset)
            )
        }
        Divergence::Life {
            call,
            block,
            source,
            target,
        } => {
            format!(
                "{}, {block} is {}",
                when(*call),
                sides(life(source), life(target))
            )
        }
    })
}

fn description(object: &Object) -> String {
    let mut extent = Vec::new();
    if let Some(size) = object.size {
        extent.push(format!("{size} byte{}", if size == 1 { "" } else { "s" }));
    }
    if let Some(address) = &object.address {
        extent.push(format!("at {address}"));
    }
    let mut notes = Vec::new();
    if !extent.is_empty() {
        notes.push(extent.join(" "));
    }
    if !object.alive {
        notes.push("dead".into());
    }
    if object.read_only {
        notes.push("read-only".into());
    }
    notes.join(", ")
}

/// A line for each value, or one line for a run of equal values at even distances.
fn content_lines(mut contents: &[Content]) -> Vec<String> {
    const SHORTEST_RUN: usize = 4;
    let mut lines = Vec::new();
    while let [first, rest @ ..] = contents {
        let stride = rest
            .first()
            .map_or(0, |second| second.offset.wrapping_sub(first.offset));
        let continues = |pair: &&[Content]| {
            pair[1].value == first.value && pair[1].offset.wrapping_sub(pair[0].offset) == stride
        };
        let count = 1 + contents.windows(2).take_while(continues).count();
        let Content { offset, value } = first;
        if count < SHORTEST_RUN {
            lines.push(format!("{offset:+}: {value}"));
            contents = rest;
        } else {
            let [second, last] = [1, count - 1].map(|at| contents[at].offset);
            lines.push(format!("{offset:+}, {second:+}, ... {last:+}: {value}"));
            contents = &contents[count..];
        }
    }
    lines
}

/// An entry for each object of which there is something to say.
fn memory(objects: &[Object]) -> Vec<String> {
    let is_shown =
        |object: &&Object| !description(object).is_empty() || !object.contents.is_empty();
    let objects: Vec<_> = objects.iter().filter(is_shown).collect();
    let widest = objects
        .iter()
        .map(|object| object.name.len())
        .max()
        .unwrap_or(0);
    let entry = |object: &Object| {
        let mut text = format!("{:widest$}  {}", object.name, description(object));
        for line in limited(content_lines(&object.contents)) {
            text += &format!("\n  {:widest$}    {line}", "");
        }
        text
    };
    objects.into_iter().map(entry).collect()
}

fn call(call: &Call) -> String {
    let ending = match (call.ending, &call.result) {
        (CallEnding::Returns, Some(result)) => Some(format!("returns {result}")),
        (CallEnding::Returns, None)
            if matches!(call.invocation.kind, CallKind::Access | CallKind::Output) =>
        {
            None
        }
        (CallEnding::Returns, None) => Some("returns".into()),
        (CallEnding::Unwinds, _) => Some("unwinds".into()),
        (CallEnding::Stops, _) => Some("never returns".into()),
    };
    let listed = |verb: &str, all: Vec<String>| {
        (!all.is_empty()).then(|| format!("{verb} {}", limited(all).join(", ")))
    };
    let writes = call.writes.iter().map(|write| {
        format!(
            "{} at {}",
            write.value,
            place(&write.place.block, write.place.offset)
        )
    });
    let effects: Vec<String> = [
        ending,
        listed("leaves", writes.collect()),
        listed("frees", call.frees.clone()),
    ]
    .into_iter()
    .flatten()
    .collect();
    let only = match call.made_by {
        MadeBy::Both => "",
        MadeBy::Source => " (source only)",
        MadeBy::Target => " (target only)",
    };
    format!(
        "{} {}",
        invocation(&call.invocation),
        effects.join(", and ")
    )
    .trim_end()
    .to_string()
        + only
}

/// The objects and the calls, each under a title if there are any.
pub fn sections(scene: &Scene) -> String {
    let sections = [
        ("memory on entry", memory(&scene.memory)),
        ("calls", scene.calls.iter().map(call).collect()),
    ];
    let section = |(title, lines): (&str, Vec<String>)| {
        format!(
            "  {STRONG}{title}{STRONG:#}\n  {}\n\n",
            limited(lines).join("\n  ")
        )
    };
    sections
        .into_iter()
        .filter(|(_, lines)| !lines.is_empty())
        .map(section)
        .collect()
}
