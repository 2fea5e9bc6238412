//! The members of a battery: the pairs in `fixtures/battery`, or mutants of a user's pair.

use super::BatteryError;
use crate::frontend::input::Module;
use crate::ir::{Function, Pair};
use crate::tools::mutate;
use serde::{Deserialize, Serialize};

const SURROGATE_SEEDS: [u64; 3] = [11, 23, 57];
/// The most lesions that are planted in a user's pair.
const MOST_LESIONS: usize = 40;

macro_rules! files {
    ($($name:literal)*) => {
        [$((
            $name,
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/battery/", $name)),
        )),*]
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
    /// A rewrite that is plausible but wrong.
    Rival,
    /// A rival whose arguments are masked so that they cannot reach its fault.
    Decoy,
    /// A mutant with a random opcode swapped.
    Surrogate,
    /// A right rewrite with a plausible fault planted in it.
    Lesion,
    /// A fault of a kind that some rung declares it cannot see.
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

/// What the manifest states about a member. The counts come from arithmetic, not from a rung.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expected {
    /// What is wrong, in the words of [`Rung::blind_to`](crate::Rung::blind_to) where they apply.
    /// `None` if the member is right.
    pub fault: Option<String>,
    /// On how many inputs without poison or undef refinement fails.
    pub violations: u64,
    /// On how many of those inputs the compiled outputs differ.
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
    /// Text to find in the target, and its replacement.
    plant: Option<[String; 2]>,
    /// The bits of each argument that are kept.
    mask: Option<u64>,
    /// The seed of a surrogate's mutation.
    seed: Option<u64>,
    #[serde(flatten)]
    expected: Expected,
}

/// The name and the target of the surrogate with this seed.
fn surrogate(target: &Function, seed: u64) -> Option<(String, Function)> {
    let mutation = fastrand::Rng::with_seed(seed).choice(mutate::opcode_swaps(target))?;
    Some((
        format!("seed {seed}: {}", mutation.describe(target)),
        mutation.apply(target),
    ))
}

/// Reads the catalogue. `files` has the name and the text of the manifest and of each file that it
/// names.
pub fn members(files: &[(&str, &str)]) -> Result<Vec<Member>, BatteryError> {
    let text = |name: &str| {
        files
            .iter()
            .find(|(file, _)| *file == name)
            .map(|(_, text)| *text)
            .ok_or(BatteryError::Unreadable(format!("there is no {name}")))
    };
    let manifest: Manifest = toml::from_str(text("catalogue.toml")?)
        .map_err(|error| BatteryError::Unreadable(error.to_string()))?;
    manifest
        .member
        .into_iter()
        .map(|entry| member(text(&entry.file)?, entry))
        .collect()
}

fn member(text: &str, entry: Entry) -> Result<Member, BatteryError> {
    let read = |text: &str| -> Result<[Function; 2], BatteryError> {
        let cases = Module::parse(&entry.file, text)
            .and_then(|module| module.cases())
            .map_err(|error| BatteryError::Unreadable(error.to_string()))?;
        cases[0]
            .pair()
            .map(|pair| pair.functions().map(Function::clone))
            .ok_or(BatteryError::Unreadable(format!(
                "{} holds no pair",
                entry.file
            )))
    };
    let [source, mut target] = read(text)?;
    let mut name = entry.name.clone();
    if let Some([old, new]) = &entry.plant {
        let (before, after) = text.split_at(text.find("@tgt(").unwrap_or(0));
        let [_, planted] = read(&(before.to_string() + &after.replacen(old, new, 1)))?;
        if target.is_identical_to(&planted) {
            return Err(BatteryError::PlantsNothing(name));
        }
        target = planted;
    }
    if let Some(seed) = entry.seed {
        (name, target) = surrogate(&target, seed).ok_or(BatteryError::PlantsNothing(name))?;
        if name != entry.name {
            return Err(BatteryError::Unreadable(format!(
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

/// The members for a user's pair: the pair itself, its target with each lesion, and the surrogates.
pub fn around(pair: &Pair) -> Vec<Member> {
    let [source, target] = pair.functions();
    let lesions = mutate::lesions(target);
    let spread = lesions
        .iter()
        .rev()
        .step_by(lesions.len().div_ceil(MOST_LESIONS).max(1))
        .rev();
    let member = |role, name, target| Member {
        name,
        role,
        functions: [source.clone(), target],
        expected: None,
    };
    let mut members = vec![member(
        Role::Reference,
        "the pair as given".into(),
        target.clone(),
    )];
    for lesion in spread {
        members.push(member(
            Role::Lesion,
            lesion.describe(target),
            lesion.apply(target),
        ));
    }
    for seed in SURROGATE_SEEDS {
        if let Some((name, mutant)) = surrogate(target, seed) {
            members.push(member(Role::Surrogate, name, mutant));
        }
    }
    members
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lesion_that_plants_nothing_is_an_error() {
        let manifest = |old: &str| {
            format!(
                "[[member]]\nname = 'idle'\nrole = 'lesion'\nfile = 'double_plus.ll'\n\
                 plant = ['{old}', 'shl nsw']\nviolations = 0\ndifferences = 0"
            )
        };
        assert!(members(&[("catalogue.toml", &manifest("shl")), FILES[1]]).is_ok());
        let result = members(&[("catalogue.toml", &manifest("ashr")), FILES[1]]);
        assert!(matches!(result, Err(BatteryError::PlantsNothing(name)) if name == "idle"));
    }
}
