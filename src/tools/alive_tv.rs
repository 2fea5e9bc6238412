//! The work of `rungs alive-tv`: the pairs that `alive-tv` finds in its files, and the checks that its flags ask for.

use super::check::{lost_report, unread_report};
use crate::frontend::input::{self, Case, InputError, Module, Subject, SymbolChange};
use crate::ir::{Block, Function};
use crate::proof::verdict::{Report, Verdict};
use crate::runtime::workers::{Loss, Work};
use crate::search::{self, Options};
use index_vec::index_vec;
use serde::{Deserialize, Serialize};

pub struct Run {
    /// The name and the content of a file, and perhaps of a second that holds the targets.
    pub files: Vec<(String, Vec<u8>)>,
    /// What the names of a pair's functions start with.
    pub stems: [String; 2],
    /// If there are any, only these are compared by name.
    pub functions: Vec<String>,
    pub passes: String,
    pub is_bidirectional: bool,
    pub options: Options,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Transformation {
    pub report: Report,
    pub reverse: Option<Report>,
    pub listings: Option<[String; 2]>,
    pub source_is_always_undefined: bool,
    /// It is the one pair of its file, after which no summary follows.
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
    /// Also says whether they are the pairs of one file.
    fn cases(&self) -> Result<(Vec<Case>, bool), InputError> {
        let (file, content) = &self.files[0];
        let old = Module::parse(file, content)?;
        // `alive-tv` passes over these in silence, which hides a name that is misspelt.
        let mut warnings = Vec::new();
        let (mut cases, are_pairs) = match &self.files[1..] {
            [(file, content), ..] => (self.by_name(&old, &Module::parse(file, content)?), false),
            [] => {
                let mut pairs = old.cases_named(&self.stems[0], &self.stems[1]);
                pairs.retain(|case| match &case.subject {
                    Subject::Invalid(half @ InputError::NoPartner { .. }) => {
                        (warnings.push(half.to_string()), false).1
                    }
                    _ => true,
                });
                if pairs.is_empty() {
                    warnings.push(format!(
                        "{file} has no pair, so each function is checked against what `{}` makes of it",
                        self.passes
                    ));
                    (
                        self.by_name(
                            &old,
                            &Module::parse_optimised(file, content, &self.pipeline())?,
                        ),
                        false,
                    )
                } else {
                    (pairs, true)
                }
            }
        };
        cases
            .iter_mut()
            .take(1)
            .for_each(|first| first.warnings.append(&mut warnings));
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

    /// None at all is no error to `alive-tv`.
    fn by_name(&self, old: &Module, new: &Module) -> Vec<Case> {
        let mut cases = input::match_by_name(old, new).unwrap_or_default();
        let is_named = |case: &Case| {
            self.functions.is_empty() || self.functions.iter().any(|name| case.is_named(name))
        };
        let wanted = input::with_premises(cases.iter(), is_named);
        // Only functions are counted, but a symbol that may differ is not passed over.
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

    /// Only such a source is refined by a target that is nothing but `unreachable`.
    fn is_always_undefined(case: &Case, options: &Options) -> bool {
        let nothing = |own: &Function| Function {
            blocks: index_vec![Block::default()],
            labels: index_vec!["entry".into()],
            ..own.clone()
        };
        case.pair().is_some_and(|pair| {
            search::check(&case.retargeted(nothing(&pair.target)), options).verdict
                == Verdict::Proved
        })
    }
}

impl Work for Run {
    /// The cases, and whether there is just one pair.
    type Opened = (Vec<Case>, bool);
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
            .map(|own| {
                (
                    search::unchecked(own, Verdict::Unknown, String::new()),
                    is_alone,
                )
            })
            .collect();
        ((cases, is_alone), headings)
    }

    fn run(&self, (cases, is_alone): &Self::Opened, job: usize, threads: usize) -> Transformation {
        let (case, options) = (
            &cases[job],
            Options {
                threads,
                ..self.options.clone()
            },
        );
        let report = search::check(case, &options);
        let reversed = case
            .pair()
            .filter(|_| self.is_bidirectional && report.verdict == Verdict::Proved);
        Transformation {
            reverse: reversed.map(|pair| {
                search::check(
                    &Case {
                        subject: Subject::Pair(pair.reversed()),
                        ..case.clone()
                    },
                    &options,
                )
            }),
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
