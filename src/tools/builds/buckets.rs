//! Groups differences by their root cause, under the user's rules and the shipped ones.

use super::record::{Blame, RootCause, Site};
use super::{Category, Record};
use crate::frontend::input::{self, InputError};
use crate::rung::evidence::Kind;
use regex::Regex;
use serde::Deserialize;
use std::path::Path;

#[derive(Debug, thiserror::Error)]
pub enum BadRules {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("{file}:{line}: {cause}")]
    Invalid {
        file: String,
        line: usize,
        cause: String,
    },
    #[error("no bucket rule is named `{0}`")]
    NoSuchBucket(String),
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Pattern, regex::Error> {
        Regex::new(&text).map(Pattern)
    }
}

/// All that is given must match.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Matcher {
    function: Option<Pattern>,
    module: Option<Pattern>,
    pass: Option<Pattern>,
    operation: Option<Pattern>,
    rule: Option<Pattern>,
    source: Option<Pattern>,
    target: Option<Pattern>,
    line: Option<Pattern>,
    kind: Option<Kind>,
    site: Option<Site>,
    blame: Option<Blame>,
    /// Whether a side or a pass has been found guilty.
    blamed: Option<bool>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    name: String,
    #[serde(default)]
    description: String,
    #[serde(rename = "match")]
    matcher: toml::Spanned<Matcher>,
    #[serde(default)]
    accepted: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    #[serde(default, rename = "bucket")]
    rules: Vec<Rule>,
}

impl Matcher {
    fn is_empty(&self) -> bool {
        let Matcher {
            function,
            module,
            pass,
            operation,
            rule,
            source,
            target,
            line,
            kind,
            site,
            blame,
            blamed,
        } = self;
        [
            function, module, pass, operation, rule, source, target, line,
        ]
        .iter()
        .all(|own| own.is_none())
            && (kind, site, blame, blamed) == (&None, &None, &None, &None)
    }

    /// `record` is one of the findings of `function`, or that itself.
    fn matches(&self, function: &Record, record: &Record) -> bool {
        let cause: Option<&RootCause> = record.root_cause.as_ref();
        let (source, target) = (
            cause.and_then(|own| own.source.as_ref()),
            cause.and_then(|own| own.target.as_ref()),
        );
        let texts: [(&Option<Pattern>, Vec<Option<&str>>); 8] = [
            (
                &self.function,
                vec![Some(&function.report.name), function.demangled.as_deref()],
            ),
            (&self.module, vec![Some(&function.module)]),
            (&self.pass, vec![record.pass.as_deref()]),
            (&self.operation, vec![cause.map(|own| &*own.operation)]),
            (&self.rule, vec![cause.and_then(|own| own.rule.as_deref())]),
            (&self.source, vec![source.map(|own| &*own.instruction)]),
            (&self.target, vec![target.map(|own| &*own.instruction)]),
            (
                &self.line,
                [source, target].map(|own| own?.line.as_deref()).into(),
            ),
        ];
        texts.iter().all(|(pattern, own)| {
            pattern
                .as_ref()
                .is_none_or(|pattern| own.iter().flatten().any(|own| pattern.0.is_match(own)))
        }) && self.kind.is_none_or(|own| {
            record
                .report
                .counterexample
                .as_ref()
                .is_some_and(|found| found.kind == own)
        }) && self
            .site
            .is_none_or(|own| cause.is_some_and(|cause| cause.site == own))
            && self.blame.is_none_or(|own| record.blame == Some(own))
            && self
                .blamed
                .is_none_or(|own| own == (record.blame.is_some() || record.pass.is_some()))
    }
}

/// The name of a difference that no rule matches. It leaves out values and lines, which change from run to run.
pub fn signature(record: &Record) -> String {
    let kind = record
        .report
        .counterexample
        .as_ref()
        .map_or(String::new(), |own| own.kind.to_string());
    let place =
        record
            .root_cause
            .as_ref()
            .map_or(String::new(), |own| match (&own.rule, &own.target) {
                (Some(rule), _) => format!(" at {}: {rule}", own.operation),
                (_, None) => format!(" at a lost {}", own.operation),
                _ => format!(" at {}", own.operation),
            });
    format!(
        "{}{kind}{place}",
        record
            .pass
            .as_ref()
            .map_or(String::new(), |own| format!("{own}: "))
    )
}

impl Rules {
    fn parse(file: &str, text: &str) -> Result<Rules, BadRules> {
        let invalid = |at: usize, cause: &str| BadRules::Invalid {
            file: file.into(),
            line: 1 + text[..at].matches('\n').count(),
            cause: cause.into(),
        };
        let rules: Rules = toml::from_str(text)
            .map_err(|own| invalid(own.span().map_or(0, |own| own.start), own.message()))?;
        match rules
            .rules
            .iter()
            .find(|own| own.matcher.get_ref().is_empty())
        {
            Some(rule) => Err(invalid(
                rule.matcher.span().start,
                "`match` is empty; to match all, write function = \"\"",
            )),
            None => Ok(rules),
        }
    }

    /// The user's rules come before the shipped ones, and the first that matches counts.
    pub fn new(path: Option<&Path>, accepted: &[String]) -> Result<Rules, BadRules> {
        let read = |path: &Path| {
            Rules::parse(
                &path.display().to_string(),
                &encoding_rs::UTF_8.decode(&input::read_file(path)?).0,
            )
        };
        let mut all = path.map(read).transpose()?.unwrap_or_default();
        all.rules
            .extend(Rules::parse("buckets.toml", include_str!("buckets.toml"))?.rules);
        if let Some(name) = accepted
            .iter()
            .find(|name| all.rules.iter().all(|own| own.name != **name))
        {
            return Err(BadRules::NoSuchBucket(name.clone()));
        }
        all.rules
            .iter_mut()
            .for_each(|own| own.accepted |= accepted.contains(&own.name));
        Ok(all)
    }

    pub fn assign(&self, record: &mut Record) {
        if record.category != Category::Different && record.further.is_empty() {
            return;
        }
        // A rule that says nothing of the cause also accepts what is undecided behind a difference.
        let sorted = |finding: &Record| {
            let rule = self
                .rules
                .iter()
                .find(|rule| rule.matcher.get_ref().matches(record, finding));
            let bucket = rule.map_or_else(|| signature(finding), |rule| rule.name.clone());
            let is_fault_of_rungs = finding.category == Category::Error;
            (
                (finding.category == Category::Different).then_some(bucket),
                !is_fault_of_rungs && rule.is_some_and(|rule| rule.accepted),
            )
        };
        let (first, further): (_, Vec<_>) =
            (sorted(record), record.further.iter().map(sorted).collect());
        (record.bucket, record.accepted) = first;
        record
            .further
            .iter_mut()
            .zip(further)
            .for_each(|(finding, sorted)| (finding.bucket, finding.accepted) = sorted);
    }

    pub fn description(&self, bucket: &str) -> &str {
        self.rules
            .iter()
            .find(|own| own.name == bucket)
            .map_or("", |own| &own.description)
    }
}
