//! `rungs battery`: measures what each rung can catch, by running it alone on pairs with known
//! faults. Those pairs are the battery's *members*.

mod audit;
mod catalogue;

pub use audit::{Audit, audit};
pub use catalogue::{Expected, FILES, Member, Role};

use super::check::{Files, NotOnePair};
use crate::frontend::input::{Case, Module};
use crate::ir::Function;
use crate::proof::Options;
use crate::proof::verdict::{Report, Verdict};
use crate::rung::evidence::{Outcome, Rung, RungReport};
use crate::runtime::workers::{Loss, Work};
use crate::search;
use serde::{Deserialize, Serialize};

/// Why the battery, or one member of it, could not be run.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum BatteryError {
    #[error("the lesion `{0}` plants nothing")]
    PlantsNothing(String),
    #[error("the catalogue is unreadable: {0}")]
    Unreadable(String),
    #[error(transparent)]
    NotOnePair(#[from] NotOnePair),
    #[error("{0} was lost: {1}")]
    Lost(String, String),
}

/// The work of `rungs battery`.
pub struct Battery {
    /// The user's pair, in place of the catalogue.
    pub pair: Option<Files>,
    pub options: Options,
}

/// The results of each rung on one member.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    pub role: Role,
    pub verdict: Verdict,
    /// The share of the model's inputs that show no violation.
    pub score: Option<f64>,
    /// The instruction counts of the source and of the target.
    pub instructions: [usize; 2],
    pub rungs: Vec<RungReport>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<Expected>,
}

impl Row {
    pub fn of(&self, rung: Rung) -> Option<&RungReport> {
        self.rungs.iter().find(|result| result.name == rung)
    }

    pub fn is_caught_by(&self, rung: Rung) -> bool {
        self.of(rung)
            .is_some_and(|result| result.outcome == Outcome::Refuted)
    }
}

impl Battery {
    fn members(&self) -> Result<Vec<Member>, BatteryError> {
        let Some(files) = &self.pair else {
            return catalogue::members(&FILES);
        };
        let (_, pair) = files.only_pair()?;
        Ok(catalogue::around(&pair))
    }

    /// Puts all members into one module, so that clang runs only once for all of them.
    fn cases(&self) -> Result<Vec<(Member, Case)>, BatteryError> {
        let members = self.members()?;
        let names: Vec<String> = (0..members.len())
            .flat_map(|at| [format!("src{at}"), format!("tgt{at}")])
            .collect();
        let functions: Vec<(&str, &Function)> = names
            .iter()
            .map(String::as_str)
            .zip(members.iter().flat_map(|member| &member.functions))
            .collect();
        let cases = Module::parse("battery", Function::module_text(&functions))
            .and_then(|module| module.cases());
        let cases = cases.map_err(|error| BatteryError::Unreadable(error.to_string()))?;
        search::precompile(&cases, &self.options);
        Ok(members.into_iter().zip(cases).collect())
    }
}

impl Work for Battery {
    type Opened = Result<Vec<(Member, Case)>, BatteryError>;
    type Heading = String;
    type Done = Result<Row, BatteryError>;

    fn units(&self) -> usize {
        1
    }

    fn open(&self, _unit: usize) -> (Self::Opened, Vec<String>) {
        let cases = self.cases();
        let names = cases.as_ref().map_or(vec![String::new()], |cases| {
            cases
                .iter()
                .map(|(member, _)| member.name.clone())
                .collect()
        });
        (cases, names)
    }

    fn run(&self, opened: &Self::Opened, job: usize, threads: usize) -> Result<Row, BatteryError> {
        let (member, case) = &opened.as_ref().map_err(BatteryError::clone)?[job];
        let alone = |rung: &Rung| {
            let options = Options {
                rungs: vec![*rung],
                threads,
                deepens: false,
                ..self.options.clone()
            };
            (*rung, search::check(case, &options))
        };
        let reports: Vec<(Rung, Report)> = self.options.rungs.iter().map(alone).collect();
        let some = |verdict: Verdict| reports.iter().any(|(_, report)| report.verdict == verdict);
        let conflict = some(Verdict::Conflict) || some(Verdict::Proved) && some(Verdict::Refuted);
        let verdict = if conflict {
            Some(Verdict::Conflict)
        } else {
            reports
                .iter()
                .map(|(_, report)| report.verdict)
                .min_by_key(|verdict| verdict.uncertainty())
        };
        let rungs: Vec<RungReport> = reports
            .into_iter()
            .filter_map(|(rung, report)| {
                report.rungs.into_iter().find(|result| result.name == rung)
            })
            .collect();
        let model = rungs
            .iter()
            .find(|result| result.name == Rung::Model)
            .and_then(|result| result.violations.zip(result.inputs));
        Ok(Row {
            name: member.name.clone(),
            role: member.role,
            verdict: verdict.unwrap_or(Verdict::Unknown),
            score: model
                .filter(|(_, inputs)| *inputs > 0)
                .map(|(violations, inputs)| 1.0 - violations as f64 / inputs as f64),
            instructions: member.functions.each_ref().map(Function::instruction_count),
            rungs,
            expected: member.expected.clone(),
        })
    }

    fn lost(
        &self,
        _unit: usize,
        name: Option<&String>,
        loss: Loss,
        _millis: u64,
    ) -> Result<Row, BatteryError> {
        Err(BatteryError::Lost(
            name.map_or("the battery".into(), String::clone),
            loss.to_string(),
        ))
    }
}
