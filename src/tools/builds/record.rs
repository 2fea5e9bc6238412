//! The result for one function of a build. Its JSON form is a line of `rungs check` with more
//! fields.

use crate::frontend::input::Case;
use crate::ir::{BlockId, ValueId};
use crate::proof::verdict::{Limit, Report, Rule, Verdict};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    Identical,
    Equivalent,
    /// A function that no other module can use, and that has no counterpart. It is covered by the
    /// results of its users.
    Discarded,
    Different,
    /// Any `unknown` verdict. The field `limit` says why.
    TimeOut,
    Missing,
    Bounded,
    Unsupported,
    Error,
}

impl Category {
    pub fn of(report: &Report) -> Category {
        match report.verdict {
            Verdict::Proved
                if report
                    .derivation
                    .as_ref()
                    .is_some_and(|proof| proof.rule == Rule::Discarded) =>
            {
                Category::Discarded
            }
            Verdict::Proved if report.identical => Category::Identical,
            Verdict::Proved => Category::Equivalent,
            Verdict::Refuted => Category::Different,
            Verdict::Unknown => Category::TimeOut,
            Verdict::Missing => Category::Missing,
            Verdict::Bounded => Category::Bounded,
            Verdict::Unsupported => Category::Unsupported,
            Verdict::Error | Verdict::Conflict => Category::Error,
        }
    }

    pub fn passes(self) -> bool {
        matches!(
            self,
            Category::Identical | Category::Equivalent | Category::Discarded
        )
    }
}

impl std::fmt::Display for Category {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(match self {
            Category::Identical => "Identical",
            Category::Equivalent => "Equivalent",
            Category::Discarded => "Discarded",
            Category::Different => "Different",
            Category::TimeOut => "TimeOut",
            Category::Missing => "Missing",
            Category::Bounded => "Bounded",
            Category::Unsupported => "Unsupported",
            Category::Error => "Error",
        })
    }
}

/// The build that does not refine the reference.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Blame {
    Old,
    New,
    Both,
    /// The difference is cleared.
    Neither,
}

/// An instruction of a function.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredLocation", into = "StoredLocation")]
pub enum Location {
    Instruction(ValueId),
    Terminator(BlockId),
}

/// A [`Location`] as the cache holds it.
#[derive(Serialize, Deserialize)]
enum StoredLocation {
    Instruction(usize),
    Terminator(usize),
}

impl From<Location> for StoredLocation {
    fn from(location: Location) -> StoredLocation {
        match location {
            Location::Instruction(id) => StoredLocation::Instruction(id.index()),
            Location::Terminator(block) => StoredLocation::Terminator(block.index()),
        }
    }
}

impl From<StoredLocation> for Location {
    fn from(location: StoredLocation) -> Location {
        match location {
            StoredLocation::Instruction(id) => Location::Instruction(id.into()),
            StoredLocation::Terminator(block) => Location::Terminator(block.into()),
        }
    }
}

/// The step of one run at which the two runs diverge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    /// Its index in the counterexample's run.
    pub step: usize,
    pub instruction: String,
    pub value: String,
    /// Such as `zlib.c:12`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<String>,
    /// `None` for an instruction of an inlined callee, and in a record that was read from JSON.
    #[serde(skip)]
    pub location: Option<Location>,
}

/// The kind of instruction at which two runs diverge.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Site {
    Instruction,
    Store,
    Branch,
    Call,
    Return,
    Attribute,
}

/// Where the two runs of a counterexample diverge. `target` is `None` if the target lacks a store
/// or a call of the source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RootCause {
    pub site: Site,
    /// The opcode, with the predicate of a comparison, or the callee of a call: `icmp slt`, `@f`.
    pub operation: String,
    /// The flag or the rule that makes the target poison or undefined there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    pub source: Option<Place>,
    pub target: Option<Place>,
}

impl RootCause {
    /// Its locations in the source and in the target.
    pub fn locations(&self) -> [Option<Location>; 2] {
        [&self.source, &self.target].map(|place| place.as_ref()?.location)
    }

    pub fn set_locations(&mut self, locations: [Option<Location>; 2]) {
        for (place, location) in [&mut self.source, &mut self.target]
            .into_iter()
            .zip(locations)
        {
            if let Some(place) = place {
                place.location = location;
            }
        }
    }
}

/// A fault that `--inject` has planted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    pub number: u64,
    pub description: String,
    /// For a fault that is caught: whether the root cause is the faulty instruction or its first
    /// user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub located: Option<bool>,
    /// For a fault that passes: whether the model or compiled code can tell it from the original.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observable: Option<bool>,
}

/// How many passes change a function, and how many of those are proved.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Steps {
    pub changing: usize,
    pub proved: usize,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Listings {
    pub source: String,
    pub target: String,
}

/// What a bug report needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reproduction {
    /// The module as it was before the refuted pass.
    pub before: String,
    /// The reduced pair, as a fixture.
    pub reduced: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub report: Report,
    pub category: Category,
    /// A name for the module that stays the same from one run to the next.
    pub module: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub demangled: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blame: Option<Blame>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps: Option<Steps>,
    /// The first pass that is refuted, or else the first that is not proved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pass: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root_cause: Option<RootCause>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bucket: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accepted: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_baseline: bool,
    /// The two functions that the counterexample is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listings: Option<Listings>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reproduction: Option<Reproduction>,
    /// For a difference, what else is wrong or undecided in the same function. These findings count
    /// once the difference is excused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub further: Vec<Record>,
    /// The pair that the counterexample is about. It is kept until the search for masked findings.
    #[serde(skip)]
    pub refuted: Option<Box<Case>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// How many functions of the module have a record, in all shards.
    pub module_size: usize,
    /// How many records the run or the shard has. Only the last record of a finished run says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_size: Option<usize>,
    /// A digest of the options of the run.
    #[serde(rename = "run_digest")]
    pub run: String,
    /// A digest of everything that was read for the module.
    #[serde(rename = "input_digest")]
    pub input: String,
    /// A digest of the build of rungs that made the record. A stored line may lack it.
    #[serde(
        rename = "build_digest",
        default,
        skip_serializing_if = "String::is_empty"
    )]
    pub build: String,
}

/// The `number`th of `of` parts of a run, counting from 1.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shard {
    pub number: u32,
    pub of: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("give K/N with K from 1 to N, such as 2/8")]
pub struct BadShard;

impl Shard {
    /// Whether the function of this record belongs to the shard.
    pub fn contains(self, record: &Record) -> bool {
        // This hashes text, and does not use `Hash`, so that all releases and machines agree.
        let key = format!("{}\n{}", record.module, record.report.name);
        xxhash_rust::xxh3::xxh3_64(key.as_bytes()) % u64::from(self.of)
            == u64::from(self.number - 1)
    }
}

impl std::str::FromStr for Shard {
    type Err = BadShard;

    fn from_str(text: &str) -> Result<Shard, BadShard> {
        let (number, of) = text.split_once('/').ok_or(BadShard)?;
        match (number.parse(), of.parse()) {
            (Ok(number), Ok(of)) if (1..=of).contains(&number) => Ok(Shard { number, of }),
            _ => Err(BadShard),
        }
    }
}

impl std::fmt::Display for Shard {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}/{}", self.number, self.of)
    }
}

/// Identifies a record within its run: the module, the function, and the number of a planted fault.
pub type Identity = (String, String, Option<u64>);

/// The readable form of a Rust or C++ symbol.
pub fn demangled(name: &str) -> Option<String> {
    // Rust's legacy mangling is C++'s with a hash at the end, which only Rust's demangler removes.
    let has_hash = name.len() > 20
        && name
            .get(name.len() - 20..)
            .is_some_and(|end| end.starts_with("17h"));
    if (name.starts_with("_R") || has_hash)
        && let Ok(demangled) = rustc_demangle::try_demangle(name)
    {
        return Some(format!("{demangled:#}"));
    }
    if !name.starts_with("_Z") {
        return None;
    }
    cpp_demangle::Symbol::new(name).ok()?.demangle().ok()
}

impl From<Report> for Record {
    fn from(report: Report) -> Record {
        Record {
            category: Category::of(&report),
            module: String::new(),
            demangled: demangled(&report.name),
            report,
            blame: None,
            steps: None,
            pass: None,
            root_cause: None,
            bucket: None,
            accepted: false,
            in_baseline: false,
            listings: None,
            reproduction: None,
            further: Vec::new(),
            refuted: None,
            fault: None,
            shard: None,
            module_size: 1,
            run_size: None,
            run: String::new(),
            input: String::new(),
            build: String::new(),
        }
    }
}

impl Record {
    pub fn identity(&self) -> Identity {
        (
            self.module.clone(),
            self.report.name.clone(),
            self.fault.as_ref().map(|fault| fault.number),
        )
    }

    /// Identifies the question that the record answers: which function, in which input.
    pub fn digest(&self) -> u128 {
        super::digest(&(self.identity(), &self.input))
    }

    /// The record itself, and then its further findings.
    pub fn findings(&self) -> impl Iterator<Item = &Record> {
        std::iter::once(self).chain(&self.further)
    }

    pub fn display_name(&self) -> &str {
        self.demangled.as_deref().unwrap_or(&self.report.name)
    }

    /// Turns the record into an undecided one, for this reason.
    pub fn undecided(self, limit: Limit, reason: String) -> Record {
        let report = Report {
            rungs: Vec::new(),
            ..self.report.undecided(limit, reason)
        };
        Record {
            report,
            category: Category::TimeOut,
            root_cause: None,
            listings: None,
            refuted: None,
            ..self
        }
    }

    /// Swaps the main finding with the further finding at this index.
    pub fn promote(&mut self, further: usize) {
        use std::mem::swap;
        let Record {
            report,
            category,
            blame,
            pass,
            root_cause,
            bucket,
            accepted,
            in_baseline,
            listings,
            reproduction,
            ..
        } = &mut self.further[further];
        report.file.clone_from(&self.report.file);
        report.target_file.clone_from(&self.report.target_file);
        report.name.clone_from(&self.report.name);
        report.target_name.clone_from(&self.report.target_name);
        report.millis = self.report.millis;
        swap(report, &mut self.report);
        swap(category, &mut self.category);
        swap(blame, &mut self.blame);
        swap(pass, &mut self.pass);
        swap(root_cause, &mut self.root_cause);
        swap(bucket, &mut self.bucket);
        swap(accepted, &mut self.accepted);
        swap(in_baseline, &mut self.in_baseline);
        swap(listings, &mut self.listings);
        swap(reproduction, &mut self.reproduction);
    }

    /// Whether it is accepted or in the baseline, and so does not fail the run.
    pub fn is_excused(&self) -> bool {
        self.accepted || self.in_baseline
    }
}
