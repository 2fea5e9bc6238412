//! `rungs alive-tv`: finds the pairs that `alive-tv` would in its files, and runs the checks that
//! its flags ask for.

use super::check::{lost_report, unread_report};
use crate::frontend::input::{self, Case, InputError, Module, Subject, SymbolChange};
use crate::ir::{Block, Function};
use crate::proof::verdict::{Report, Verdict};
use crate::proof::{self, Options};
use crate::runtime::workers::{Loss, Work};
use crate::search;
use index_vec::index_vec;
use serde::{Deserialize, Serialize};

/// The work of `rungs alive-tv`.
pub struct Run {
    /// The name and the content of a file, and perhaps of a second that holds the targets.
    pub files: Vec<(String, Vec<u8>)>,
    /// The prefixes of the names of source and target functions, such as `src` and `tgt`.
    pub stems: [String; 2],
    /// If not empty, only these functions are compared when two modules are matched by name.
    pub functions: Vec<String>,
    /// The pipeline or the level, such as `O2`, that makes the targets for a file without pairs.
    pub passes: String,
    /// Whether a proved pair is also checked from target to source.
    pub is_bidirectional: bool,
    pub options: Options,
}

/// The result for one pair.
#[derive(Clone, Serialize, Deserialize)]
pub struct Transformation {
    pub report: Report,
    /// The report on the reversed pair, if that was checked.
    pub reverse: Option<Report>,
    /// The text of the source and of the target.
    pub listings: Option<[String; 2]>,
    pub source_is_always_undefined: bool,
    /// Whether it is the only pair of its file. `alive-tv` prints no totals after such a pair.
    pub is_alone: bool,
}

impl Transformation {
    /// Whether it stands for a file that could not be read or optimised.
    pub fn is_fatal(&self) -> bool {
        self.report.verdict == Verdict::Error && self.report.name.is_empty()
    }
}

impl From<Report> for Transformation {
    fn from(report: Report) -> Transformation {
        Transformation {
            report,
            reverse: None,
            listings: None,
            source_is_always_undefined: false,
            is_alone: false,
        }
    }
}

impl Run {
    /// Returns the cases, and whether they are named pairs within one file.
    fn cases(&self) -> Result<(Vec<Case>, bool), InputError> {
        let (file, content) = &self.files[0];
        let old = Module::parse(file, content)?;
        if let Some((file, content)) = self.files.get(1) {
            return Ok((self.by_name(&old, &Module::parse(file, content)?), false));
        }
        // `alive-tv` silently skips a function without a partner, which hides a misspelt name.
        let mut warnings = Vec::new();
        let mut cases = Vec::new();
        for case in old.cases_named(&self.stems[0], &self.stems[1]) {
            match &case.subject {
                Subject::Invalid(error @ InputError::NoPartner { .. }) => {
                    warnings.push(error.to_string())
                }
                _ => cases.push(case),
            }
        }
        let are_pairs = !cases.is_empty();
        if !are_pairs {
            warnings.push(format!(
                "{file} has no pair, so each function is checked against what `{}` makes of it",
                self.passes
            ));
            let new = Module::parse_optimised(file, content, &self.pipeline())?;
            cases = self.by_name(&old, &new);
        }
        if let Some(first) = cases.first_mut() {
            first.warnings.append(&mut warnings);
        }
        Ok((cases, are_pairs))
    }

    fn pipeline(&self) -> String {
        let is_level = ["O0", "O1", "O2", "O3", "Os", "Oz"].contains(&&*self.passes);
        if is_level {
            format!("default<{}>", self.passes)
        } else {
            self.passes.clone()
        }
    }

    /// Pairs the functions of two modules by name. As in `alive-tv`, it is no error if none match.
    fn by_name(&self, old: &Module, new: &Module) -> Vec<Case> {
        let mut cases = input::match_by_name(old, new).unwrap_or_default();
        let is_named = |case: &Case| {
            self.functions.is_empty() || self.functions.iter().any(|name| case.is_named(name))
        };
        let wanted = input::with_premises(cases.iter(), is_named);
        // `alive-tv` counts only functions, but a symbol that may have changed must be reported
        // too.
        let is_broken = |case: &Case| {
            matches!(
                case.subject,
                Subject::Symbol(SymbolChange::Broken { .. } | SymbolChange::Unclear(_))
            )
        };
        cases.retain(|case| {
            wanted.contains(&case.name) && (case.has_two_functions() || is_broken(case))
        });
        cases
    }

    /// Whether the source has UB on every input. Only such a source is refined by a target that is
    /// nothing but `unreachable`.
    fn is_always_undefined(case: &Case, options: &Options) -> bool {
        let only_unreachable = |function: &Function| Function {
            blocks: index_vec![Block::default()],
            labels: index_vec!["entry".into()],
            ..function.clone()
        };
        case.pair().is_some_and(|pair| {
            search::check(&case.retargeted(only_unreachable(&pair.target)), options).verdict
                == Verdict::Proved
        })
    }
}

impl Work for Run {
    /// The cases, and whether there is just one pair.
    type Opened = (Vec<Case>, bool);
    /// A blank report on the pair, and whether it is the only one.
    type Heading = (Report, bool);
    type Done = Transformation;

    fn units(&self) -> usize {
        1
    }

    fn open(&self, _unit: usize) -> (Self::Opened, Vec<Self::Heading>) {
        let (cases, are_pairs) = self
            .cases()
            .unwrap_or_else(|error| (vec![Case::invalid(&self.files[0].0, error)], true));
        let is_alone = are_pairs && cases.len() == 1;
        let headings: Vec<Self::Heading> = cases
            .iter()
            .map(|case| {
                (
                    proof::unchecked(case, Verdict::Unknown, String::new()),
                    is_alone,
                )
            })
            .collect();
        ((cases, is_alone), headings)
    }

    fn run(&self, (cases, is_alone): &Self::Opened, job: usize, threads: usize) -> Transformation {
        let case = &cases[job];
        let options = Options {
            threads,
            ..self.options.clone()
        };
        let report = search::check(case, &options);
        let reverse = match case.pair() {
            Some(pair) if self.is_bidirectional && report.verdict == Verdict::Proved => {
                let reversed = Case {
                    subject: Subject::Pair(pair.reversed()),
                    ..case.clone()
                };
                Some(search::check(&reversed, &options))
            }
            _ => None,
        };
        Transformation {
            reverse,
            listings: case
                .pair()
                .map(|pair| pair.functions().map(Function::listing)),
            source_is_always_undefined: report.vacuous && Run::is_always_undefined(case, &options),
            is_alone: *is_alone,
            ..report.into()
        }
    }

    fn lost(
        &self,
        _unit: usize,
        heading: Option<&Self::Heading>,
        loss: Loss,
        millis: u64,
    ) -> Transformation {
        match heading {
            Some((report, is_alone)) => Transformation {
                is_alone: *is_alone,
                ..lost_report(report, loss, millis).into()
            },
            None => unread_report(&self.files[0].0, &loss).into(),
        }
    }
}
