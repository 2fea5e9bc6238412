//! Finds where the two runs of a counterexample part.
//!
//! Two versions need not take the same steps. So a step is *suspect* only if the other run has none that does the same
//! to the same values, nor one that comes to its result in another way. The cause is the first suspect step that can be
//! seen from outside, or the earliest that it got a suspect value from.

use super::record::{Place, RootCause, Site};
use crate::ir::{Function, Pair};
use crate::rung::evidence::picture::{Parting, Scene};
use crate::rung::evidence::{Counterexample, Kind, Step};
use regex::Regex;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// What stands in an instruction and is no operand.
static ORNAMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"align \d+|(range|dereferenceable\w*|initializes|byval|sret)\([^%@]*?\) |label %("[^"]*"|[-\w.$]+)|\d+ x "#,
    )
    .expect("it is valid")
});
static OPERAND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"[%@]("[^"]*"|[-\w.$]+)|-?\b\d[\w.+-]*|\b(true|false|null|poison|undef)\b"#)
        .expect("it is valid")
});

/// A step, taken apart.
struct Deed<'r> {
    step: &'r Step,
    name: Option<&'r str>,
    site: Site,
    /// With the predicate of a comparison.
    operation: String,
    /// Sorted, since two versions often differ in the order alone.
    operands: Vec<String>,
    /// The steps that gave them.
    inputs: Vec<usize>,
    /// How many steps before it have their like in the other run, or `None` if it has one itself.
    unmatched_after: Option<usize>,
}

fn deeds<'r>(run: &'r [Step], found: &Counterexample, function: &Function) -> Vec<Deed<'r>> {
    let names = function
        .parameters
        .iter()
        .map(|own| function.operand_text(own.value));
    let arguments: FxHashMap<String, usize> = names.zip(0..found.inputs.len()).collect();
    let mut latest: FxHashMap<&str, usize> = FxHashMap::default();
    let deed = |(at, step): (usize, &'r Step)| {
        let (name, text) = match step
            .instruction
            .split_once(" = ")
            .filter(|(name, _)| name.starts_with('%'))
        {
            Some((name, text)) => (Some(name), text),
            None => (None, step.instruction.as_str()),
        };
        let text = ORNAMENT.replace_all(text.trim_start_matches("tail "), "");
        let (words, mut operands): (Vec<&str>, Vec<&str>) = (
            text.split(' ').collect(),
            OPERAND.find_iter(&text).map(|own| own.as_str()).collect(),
        );
        let callee = || {
            operands
                .iter()
                .find(|own| own.starts_with('@'))
                .map_or("call", |own| own)
                .to_string()
        };
        let (site, operation) = match words[0] {
            "store" => (Site::Store, "store".into()),
            "br" | "switch" => (Site::Branch, words[0].into()),
            "ret" | "resume" | "unreachable" => (Site::Return, words[0].into()),
            "call" if name.is_some() && callee().starts_with("@llvm.") => {
                (Site::Instruction, callee())
            }
            "call" | "invoke" => (Site::Call, callee()),
            "icmp" | "fcmp" => {
                let predicate = words[1..]
                    .iter()
                    .find(|own| own.len() <= 3 && **own != "nsz");
                (
                    Site::Instruction,
                    format!("{} {}", words[0], predicate.unwrap_or(&"")),
                )
            }
            word if word.starts_with(['%', '(']) || text.starts_with("ptr") && word == "ptr" => {
                (Site::Attribute, "argument".into())
            }
            word => (Site::Instruction, word.into()),
        };
        let mut inputs: Vec<usize> = operands
            .iter()
            .filter_map(|own| latest.get(own).copied())
            .collect();
        if operation == "phi" {
            inputs.retain(|own| run[*own].value == step.value);
            operands.clear();
        }
        let value = |own: &str| match (latest.get(own), arguments.get(own)) {
            (Some(at), _) => Some(run[*at].value.clone()),
            (_, Some(at)) => Some(format!("argument {at}")),
            _ => (!own.starts_with('%')).then(|| own.into()),
        };
        let mut operands: Vec<String> = operands.into_iter().filter_map(value).collect();
        operands.sort();
        latest.extend(name.map(|name| (name, at)));
        Deed {
            step,
            name,
            site,
            operation,
            operands,
            inputs,
            unmatched_after: None,
        }
    };
    run.iter().enumerate().map(deed).collect()
}

impl Deed<'_> {
    fn is_like(&self, other: &Deed<'_>) -> bool {
        (&self.operation, &self.operands, &self.step.value)
            == (&other.operation, &other.operands, &other.step.value)
    }

    fn is_trivial(&self) -> bool {
        self.site == Site::Branch && self.operands.is_empty()
            || self.operation.starts_with("@llvm.lifetime")
    }

    /// How sure it is that `other` stands in this one's place.
    fn likeness(&self, other: &Deed<'_>) -> u8 {
        let shares = self.operands.iter().any(|own| other.operands.contains(own));
        u8::from(self.site == other.site && self.site != Site::Instruction) * 2
            + u8::from(self.name.is_some() && self.name == other.name) * 2
            + u8::from(self.operation == other.operation)
            + u8::from(shares)
            + u8::from(shares && self.operands == other.operands)
    }
}

fn mark_unmatched(own: &mut [Deed<'_>], others: &[Deed<'_>]) {
    let (mut free, mut matched): (Vec<&Deed<'_>>, usize) = (others.iter().collect(), 0);
    for deed in own.iter_mut().filter(|own| !own.is_trivial()) {
        match free.iter().position(|other| deed.is_like(other)) {
            Some(at) => (_, matched) = (free.remove(at), matched + 1),
            None => deed.unmatched_after = Some(matched),
        }
    }
}

/// The unmatched step of the other run that is most like `deed`.
fn rival(deed: &Deed<'_>, others: &[Deed<'_>]) -> Option<usize> {
    let rank = |at: usize| {
        let distance = others[at].unmatched_after?.abs_diff(deed.unmatched_after?);
        Some((
            deed.likeness(&others[at]),
            std::cmp::Reverse((distance, at)),
        ))
        .filter(|(likeness, _)| *likeness >= 2)
    };
    (0..others.len())
        .filter_map(rank)
        .max()
        .map(|(_, order)| order.0.1)
}

fn is_suspect(deed: &Deed<'_>, others: &[Deed<'_>]) -> bool {
    let has_its_value = |other: &Deed<'_>| other.step.value == deed.step.value;
    // A small number or a truth value is in every run by chance, so only its rival can excuse it.
    let is_excused = || match rival(deed, others) {
        Some(at) if deed.likeness(&others[at]) >= 3 => has_its_value(&others[at]),
        _ => others.iter().any(has_its_value),
    };
    deed.unmatched_after.is_some() && (deed.site != Site::Instruction || !is_excused())
}

/// The earliest step that the one at `start` gets a suspect value from.
fn origin(run: &[Deed<'_>], others: &[Deed<'_>], start: usize) -> usize {
    let earlier = |at: &usize| {
        run[*at]
            .inputs
            .iter()
            .copied()
            .filter(|own| is_suspect(&run[*own], others))
            .min()
    };
    std::iter::successors(Some(start), earlier)
        .last()
        .unwrap_or(start)
}

/// The first suspect step that something outside the function can see.
fn first_effect(run: &[Deed<'_>], others: &[Deed<'_>]) -> Option<usize> {
    let is_seen = |deed: &Deed<'_>| match deed.site {
        Site::Instruction => deed.step.value == "UB",
        // Each version has branches that the other lacks.
        Site::Branch => {
            deed.step.value == "UB"
                || deed.inputs.iter().any(|own| {
                    is_suspect(&run[*own], others) && rival(&run[*own], others).is_some()
                })
        }
        _ => true,
    };
    run.iter()
        .position(|deed| is_seen(deed) && (is_suspect(deed, others) || deed.site == Site::Branch))
}

fn place(function: &Function, run: &[Deed<'_>], step: usize) -> Place {
    let Step {
        instruction, value, ..
    } = run[step].step.clone();
    let of_values = function
        .lines
        .iter()
        .filter(|(id, _)| function.instruction_text(**id) == instruction);
    let of_blocks = function
        .last_lines
        .iter()
        .filter(|(id, _)| function.terminator_text(**id) == instruction);
    let line = of_values
        .map(|(_, line)| line)
        .chain(of_blocks.map(|(_, line)| line))
        .next()
        .cloned();
    Place {
        step,
        instruction,
        value,
        line,
    }
}

pub fn find(found: &Counterexample, pair: &Pair) -> Option<RootCause> {
    let mut source = deeds(&found.source_run, found, &pair.source);
    let mut target = deeds(&found.target_run, found, &pair.target);
    mark_unmatched(&mut source, &target);
    mark_unmatched(&mut target, &source);
    let (lost, last) = (first_effect(&source, &target), target.len().checked_sub(1)?);
    let blamed = (found.kind == Kind::Ub).then_some(last).filter(|own| {
        // Where the target goes wrong by a rule of its own, what it has stored before is beside the point.
        target[origin(&target, &source, *own)].step.cause.is_some()
            && !target[..last]
                .iter()
                .any(|own| own.site == Site::Branch && own.unmatched_after.is_some())
    });
    // No run shows a false claim about aliasing, but the model has marked the access that makes it.
    let claims = matches!(
        found
            .scene
            .as_ref()
            .and_then(|scene| scene.parting.as_ref()),
        Some(Parting::Claim { .. })
    );
    let claiming = |deed: &Deed<'_>| matches!(&found.scene, Some(Scene { parting: Some(Parting::Claim { instruction, .. }), .. }) if *instruction == deed.step.instruction);
    let blamed = target.iter().position(claiming).or(blamed);
    let effect = blamed.or_else(|| first_effect(&target, &source));
    let is_first = |at: &usize| {
        let is_before = |other: usize| {
            source[*at].unmatched_after <= target[other].unmatched_after
                && rival(&target[other], &source) != Some(*at)
        };
        matches!(source[*at].site, Site::Store | Site::Call)
            && blamed.is_none()
            && effect.is_none_or(is_before)
    };
    let (own, other) = match lost.filter(is_first) {
        Some(lost) => (Some(lost), None),
        None => {
            let at = effect
                .filter(|_| claims)
                .unwrap_or_else(|| origin(&target, &source, effect.unwrap_or(last)));
            (rival(&target[at], &source), Some(at))
        }
    };
    let deed = other.map(|at| &target[at]).or(own.map(|at| &source[at]))?;
    Some(RootCause {
        site: deed.site,
        operation: deed.operation.clone(),
        rule: deed
            .step
            .cause
            .as_ref()
            .filter(|_| other.is_some())
            .map(|own| own.split(':').next().unwrap_or(own).into()),
        source: own.map(|at| place(&pair.source, &source, at)),
        target: other.map(|at| place(&pair.target, &target, at)),
    })
}
