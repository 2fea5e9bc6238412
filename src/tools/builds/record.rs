//! The result for one function of a build. Its JSON form is a line of `rungs check`, with more fields.

use super::sharded_run::Shard;
use crate::frontend::input::Case;
use crate::proof::verdict::{Report, Rule, Verdict};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    Identical,
    Equivalent,
    /// No other module can use it, and it has no counterpart: it counts through the results of its users.
    Discarded,
    Different,
    /// Any `unknown`, whose `limit` says which.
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

/// The side that does not refine the reference.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Blame {
    Old,
    New,
    Both,
    /// The difference is cleared.
    Neither,
}

/// One side of the place where two runs part.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    /// Its index in the counterexample's run.
    pub step: usize,
    pub instruction: String,
    pub value: String,
    /// Such as `zlib.c:12`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<String>,
}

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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RootCause {
    pub site: Site,
    /// The opcode, or the callee of a call.
    pub operation: String,
    /// The flag or the rule that makes the target poison or undefined there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    pub source: Option<Place>,
    pub target: Option<Place>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    pub number: u64,
    pub description: String,
    /// For one that is caught: whether the root cause is the planted instruction or its first user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub located: Option<bool>,
    /// For one that is passed: whether the model or compiled code can tell it from the original.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observable: Option<bool>,
}

/// The way through the passes that change a function.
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
    /// The module as the guilty pass was given it.
    pub before: String,
    pub reduced: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub report: Report,
    pub category: Category,
    /// Names the module in a way that stays the same from one run to the next.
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
    /// For a difference, what else is wrong or undecided in the same function, which counts once it is excused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub further: Vec<Record>,
    /// The pair that the counterexample is about, until what lies behind the difference has been looked for.
    #[serde(skip)]
    pub refuted: Option<Box<Case>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// How many functions of the module have a record, in all shards.
    pub module_size: usize,
    /// How many records the run, or the shard, has. Only its last says so, and only if it got to its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_size: Option<usize>,
    /// Digests of the run's options, and of all that was read for the module.
    #[serde(rename = "run_digest")]
    pub run: String,
    #[serde(rename = "input_digest")]
    pub input: String,
    /// Of the build of rungs that made it. A stored line need not say.
    #[serde(
        rename = "build_digest",
        default,
        skip_serializing_if = "String::is_empty"
    )]
    pub build: String,
}

/// What tells a record from the others of its run.
pub type Identity = (String, String, Option<u64>);

pub fn demangled(name: &str) -> Option<String> {
    let by_rust = rustc_demangle::try_demangle(name)
        .ok()
        .map(|own| format!("{own:#}"));
    // Rust's older scheme is C++'s with a hash at the end, which only Rust's reader takes off.
    let is_rust = name.starts_with("_R")
        || name.len() > 20
            && name
                .get(name.len() - 20..)
                .is_some_and(|own| own.starts_with("17h"));
    let by_cpp = || {
        cpp_demangle::Symbol::new(name)
            .ok()?
            .demangle()
            .ok()
            .filter(|_| name.starts_with("_Z"))
    };
    by_rust.filter(|_| is_rust).or_else(by_cpp)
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
            self.fault.as_ref().map(|own| own.number),
        )
    }

    /// Of the question that it answers.
    pub fn digest(&self) -> u128 {
        super::digest(&(self.identity(), &self.input))
    }

    pub fn name_for_people(&self) -> &str {
        self.demangled.as_deref().unwrap_or(&self.report.name)
    }

    /// The same evidence, which falls short of a verdict for this reason.
    pub fn undecided(self, limit: crate::proof::verdict::Limit, reason: String) -> Record {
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

    /// Lets one of its further findings stand for the function, in the place of the first.
    pub fn lead_with(&mut self, further: usize) {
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
        (report.file, report.target_file) =
            (self.report.file.clone(), self.report.target_file.clone());
        (report.name, report.target_name) =
            (self.report.name.clone(), self.report.target_name.clone());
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

    pub fn is_excused(&self) -> bool {
        self.accepted || self.in_baseline
    }
}
