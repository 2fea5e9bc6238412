//! The members of a battery: those of `fixtures/battery`, or those made from a user's pair.

use super::Flaw;
use crate::frontend::input::Module;
use crate::ir::{Function, Pair};
use crate::tools::mutate::{self};
use serde::{Deserialize, Serialize};

const SURROGATE_SEEDS: [u64; 3] = [11, 23, 57];
/// The most lesions that are planted in a user's pair.
const MOST_LESIONS: usize = 40;

macro_rules! files {
    ($($name:literal)*) => {
        [$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/battery/", $name)))),*]
    };
}

pub const FILES: [(&str, &str); 9] = files!(
    "catalogue.toml" "double_plus.ll" "double_plus_less.ll" "sdiv2_to_ashr.ll" "udiv4_to_ashr.ll"
    "slt_to_sign_of_difference.ll" "needle.ll" "late_iteration.ll" "needless_assumption.ll"
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// A rewrite that is taken to be right.
    Reference,
    /// Plausible and wrong.
    Rival,
    /// A rival under tests that cannot reach its fault.
    Decoy,
    /// An unguided mutant.
    Surrogate,
    /// A fault planted in a right rewrite.
    Lesion,
    /// A fault of a kind that some rung says it is blind to.
    Probe,
}

impl Role {
    pub const ALL: [Role; 6] = [
        Role::Reference,
        Role::Rival,
        Role::Decoy,
        Role::Surrogate,
        Role::Lesion,
        Role::Probe,
    ];
}

/// What the manifest states, from arithmetic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expected {
    /// What is wrong, in the words of [`Rung::blind_to`](crate::Rung::blind_to) where they apply. None if it is right.
    pub fault: Option<String>,
    /// Of the plain inputs: on how many refinement fails, and on how many the compiled outputs differ.
    pub violations: u64,
    pub differences: u64,
}

pub struct Member {
    pub name: String,
    pub role: Role,
    pub functions: [Function; 2],
    pub expected: Option<Expected>,
}

#[derive(Deserialize)]
struct Manifest {
    member: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    role: Role,
    file: String,
    /// Text of the target, and what takes its place.
    plant: Option<[String; 2]>,
    /// The bits of each argument that are kept.
    mask: Option<u64>,
    seed: Option<u64>,
    #[serde(flatten)]
    expected: Expected,
}

fn surrogate(target: &Function, seed: u64) -> Option<(String, Function)> {
    let mutation = fastrand::Rng::with_seed(seed).choice(mutate::opcode_swaps(target))?;
    Some((
        format!("seed {seed}: {}", mutation.describe(target)),
        mutation.apply(target),
    ))
}

/// `files` are the manifest and what it names.
pub fn members(files: &[(&str, &str)]) -> Result<Vec<Member>, Flaw> {
    let text = |name: &str| {
        files
            .iter()
            .find(|(own, _)| *own == name)
            .map(|(_, text)| *text)
            .ok_or(Flaw::Unreadable(format!("there is no {name}")))
    };
    let manifest: Manifest = toml::from_str(text("catalogue.toml")?)
        .map_err(|error| Flaw::Unreadable(error.to_string()))?;
    manifest
        .member
        .into_iter()
        .map(|entry| member(text(&entry.file)?, entry))
        .collect()
}

fn member(text: &str, entry: Entry) -> Result<Member, Flaw> {
    let read = |text: &str| -> Result<[Function; 2], Flaw> {
        let cases = Module::parse(&entry.file, text)
            .and_then(|module| module.cases())
            .map_err(|error| Flaw::Unreadable(error.to_string()))?;
        cases[0]
            .pair()
            .map(|pair| pair.functions().map(Function::clone))
            .ok_or(Flaw::Unreadable(format!("{} holds no pair", entry.file)))
    };
    let [source, mut target] = read(text)?;
    let mut name = entry.name.clone();
    if let Some([old, new]) = &entry.plant {
        let (before, after) = text.split_at(text.find("@tgt(").unwrap_or(0));
        let [_, planted] = read(&(before.to_string() + &after.replacen(old, new, 1)))?;
        if std::mem::replace(&mut target, planted).is_identical_to(&target) {
            return Err(Flaw::PlantsNothing(name));
        }
    }
    if let Some(seed) = entry.seed {
        (name, target) = surrogate(&target, seed).ok_or(Flaw::PlantsNothing(name))?;
        if name != entry.name {
            return Err(Flaw::Unreadable(format!(
                "the surrogate that is pinned as `{}` is now `{name}`",
                entry.name
            )));
        }
    }
    let functions = [source, target].map(|function| {
        entry
            .mask
            .map_or(function.clone(), |mask| mutate::masked(&function, mask))
    });
    Ok(Member {
        name,
        role: entry.role,
        functions,
        expected: Some(entry.expected),
    })
}

/// The pair itself, then its target with each lesion, then the surrogates.
pub fn around(pair: &Pair) -> Vec<Member> {
    let [source, target] = pair.functions();
    let lesions = mutate::lesions(target);
    let spread = lesions
        .iter()
        .rev()
        .step_by(lesions.len().div_ceil(MOST_LESIONS).max(1))
        .rev();
    let lesions = spread.map(|lesion| {
        (
            Role::Lesion,
            (lesion.describe(target), lesion.apply(target)),
        )
    });
    let surrogates = SURROGATE_SEEDS
        .into_iter()
        .filter_map(|seed| Some((Role::Surrogate, surrogate(target, seed)?)));
    let all = [(
        Role::Reference,
        ("the pair as given".into(), target.clone()),
    )]
    .into_iter()
    .chain(lesions)
    .chain(surrogates);
    all.map(|(role, (name, target))| Member {
        name,
        role,
        functions: [source.clone(), target],
        expected: None,
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lesion_that_plants_nothing_is_an_error() {
        let manifest = |old: &str| {
            format!(
                "[[member]]\nname = 'idle'\nrole = 'lesion'\nfile = 'double_plus.ll'\nplant = ['{old}', 'shl nsw']\nviolations = 0\ndifferences = 0"
            )
        };
        assert!(members(&[("catalogue.toml", &manifest("shl")), FILES[1]]).is_ok());
        assert!(
            matches!(members(&[("catalogue.toml", &manifest("ashr")), FILES[1]]), Err(Flaw::PlantsNothing(name)) if name == "idle")
        );
    }
}
