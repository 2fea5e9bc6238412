//! The result for one function of a build. Its JSON form is a line of `rungs check` with more
//! fields.

use super::category::Category;
use crate::frontend::input::Case;
use crate::proof::verdict::{Limit, Report};
use crate::tools::builds::demangle::demangled;
use crate::tools::builds::shard::Shard;
use crate::tools::{builds::digest, root_cause::RootCause};
use serde::{Deserialize, Serialize};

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

/// The versions of the programs that have made a module, as far as they are known.
#[derive(Clone, Debug, Default, Hash, PartialEq, Serialize, Deserialize)]
pub struct Compilers {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old: Option<String>,
    /// For `opt` and `llc`, that program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new: Option<String>,
}

impl Compilers {
    fn is_empty(&self) -> bool {
        *self == Compilers::default()
    }
}

/// What a bug report needs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reproduction {
    /// The module as it was before the refuted pass. For `llc`, the function before its reduction.
    pub before: String,
    /// The reduced pair, as a fixture.
    pub reduced: String,
    /// The words of a command that shows it with LLVM's own tools. Its standard input is `input`
    /// or, without one, `reduced`.
    pub command: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// The guilty pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pass: Option<String>,
    /// That pass and the root cause in the reduced pair. The findings of one bug mostly share it.
    pub cause: String,
    /// The rule that is broken.
    pub langref: String,
    /// A program in IR that misbehaves, if compiled code can show the difference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub report: Report,
    pub category: Category,
    /// A name for the module that stays the same from one run to the next.
    pub module: String,
    #[serde(default, skip_serializing_if = "Compilers::is_empty")]
    pub compilers: Compilers,
    /// In the review of a patch, the category that the function had without the patch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before_patch: Option<Category>,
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
    /// It is about a mutant. Its bucket is then the cause in its reproduction.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_mutant: bool,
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
    /// Beside the `run_size` of a shard: a digest of the names of the modules of all shards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modules_digest: Option<String>,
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

/// Identifies a record within its run: the module, the function, and the number of a planted fault.
pub type Identity = (String, String, Option<u64>);

impl From<Report> for Record {
    fn from(report: Report) -> Record {
        Record {
            category: Category::of(&report),
            module: String::new(),
            compilers: Compilers::default(),
            before_patch: None,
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
            is_mutant: false,
            further: Vec::new(),
            refuted: None,
            fault: None,
            shard: None,
            module_size: 1,
            run_size: None,
            modules_digest: None,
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
        digest(&(self.identity(), &self.input))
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
            category: Category::of(&report),
            report,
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
