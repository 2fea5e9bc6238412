//! The memory and the calls of a counterexample, in words.

use super::STRONG;
use crate::rung::evidence::picture::{
    Block, Call, CallEnding, CallKind, Invocation, MadeBy, Parting, Scene,
};

const MOST_LINES: usize = 24;

fn limited(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MOST_LINES + 1 {
        let more = lines.len() - MOST_LINES;
        lines.splice(MOST_LINES.., [format!("... {more} more")]);
    }
    lines
}

/// `A+8`.
fn place(block: &str, offset: i64) -> String {
    if offset == 0 {
        block.into()
    } else {
        format!("{block}{offset:+}")
    }
}

fn invocation(own: &Invocation) -> String {
    let (callee, arguments) = (&own.callee, own.arguments.join(", "));
    match own.kind {
        CallKind::Function | CallKind::Assembly => format!("{callee}({arguments})"),
        CallKind::Indirect => format!("({callee})({arguments})"),
        CallKind::Access => format!("`{}`", format!("{callee} {arguments}").trim_end()),
        CallKind::Output => format!("printing {callee}"),
    }
}

/// What a run does next, after its name.
fn deed(next: Option<&Invocation>, is_first: bool) -> String {
    match next.map(|own| (own.kind, own)) {
        None if is_first => "makes no call".into(),
        None => "makes no further call".into(),
        Some((CallKind::Output, own)) => format!("prints {}", own.callee),
        Some((CallKind::Access | CallKind::Assembly, own)) => format!("runs {}", invocation(own)),
        Some((CallKind::Function | CallKind::Indirect, own)) => {
            format!("calls {}", invocation(own))
        }
    }
}

pub fn parting(scene: &Scene) -> Option<String> {
    let when = |call: Option<usize>| match call
        .map(|at| (at + 1, scene.calls.get(at).map(|own| &own.invocation)))
    {
        None => "at the end".into(),
        Some((number, Some(own))) if own.kind == CallKind::Function => {
            format!("at call {number} ({})", own.callee)
        }
        Some((number, _)) => format!("at call {number}"),
    };
    let sides =
        |source: &str, target: &str| format!("{source} in the source and {target} in the target");
    let life = |is_alive: &bool| if *is_alive { "alive" } else { "dead" };
    Some(match scene.parting.as_ref()? {
        Parting::Callee {
            call,
            source,
            target,
        } => {
            let [source, target] = [source, target].map(|own| deed(own.as_ref(), *call == 0));
            format!(
                "at call {}, the source {source} and the target {target}",
                call + 1
            )
        }
        Parting::Argument {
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
        Parting::Tail { call, .. } => {
            format!(
                "{}, the target says `tail`, and the callee uses its stack",
                when(Some(*call))
            )
        }
        Parting::Contents {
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
        Parting::Claim {
            block,
            offset,
            instruction,
            cause,
        } => {
            format!(
                "at {}, the target's `{instruction}` breaks {cause}",
                place(block, *offset)
            )
        }
        Parting::Life {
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

fn description(block: &Block) -> String {
    let size = block
        .size
        .map(|own| format!("{own} byte{}", if own == 1 { "" } else { "s" }));
    let extent: Vec<String> = size
        .into_iter()
        .chain(block.address.iter().map(|own| format!("at {own}")))
        .collect();
    let notes = [
        (!extent.is_empty()).then(|| extent.join(" ")),
        (!block.alive).then(|| "dead".into()),
        block.read_only.then(|| "read-only".into()),
    ];
    notes
        .into_iter()
        .flatten()
        .collect::<Vec<String>>()
        .join(", ")
}

fn memory(blocks: &[Block]) -> Vec<String> {
    let blocks: Vec<&Block> = blocks
        .iter()
        .filter(|own| !description(own).is_empty() || !own.contents.is_empty())
        .collect();
    let widest = blocks.iter().map(|own| own.name.len()).max().unwrap_or(0);
    let drawn = |block: &&Block| {
        let contents: Vec<String> = block
            .contents
            .iter()
            .map(|own| format!("{:+}: {}", own.offset, own.value))
            .collect();
        let contents: String = limited(contents)
            .iter()
            .map(|line| format!("\n  {:widest$}    {line}", ""))
            .collect();
        format!("{:widest$}  {}{contents}", block.name, description(block))
    };
    blocks.iter().map(drawn).collect()
}

fn call(own: &Call) -> String {
    let ending = match (own.ending, &own.result) {
        (CallEnding::Returns, Some(result)) => Some(format!("returns {result}")),
        (CallEnding::Returns, None)
            if matches!(own.invocation.kind, CallKind::Access | CallKind::Output) =>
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
    let writes = own.writes.iter().map(|own| {
        format!(
            "{} at {}",
            own.value,
            place(&own.place.block, own.place.offset)
        )
    });
    let deeds: Vec<String> = [
        ending,
        listed("leaves", writes.collect()),
        listed("frees", own.frees.clone()),
    ]
    .into_iter()
    .flatten()
    .collect();
    let only = match own.made_by {
        MadeBy::Both => "",
        MadeBy::Source => " (source only)",
        MadeBy::Target => " (target only)",
    };
    format!("{} {}", invocation(&own.invocation), deeds.join(", and "))
        .trim_end()
        .to_string()
        + only
}

/// The blocks and the calls, each under a title if there are any.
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
