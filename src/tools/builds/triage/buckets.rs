//! Groups differences into buckets by their root cause, under the user's rules and the shipped
//! ones.

use crate::frontend::input::{self, InputError};
use crate::rung::evidence::Kind;
use crate::tools::builds::record::Blame;
use crate::tools::builds::{Category, Record};
use crate::tools::root_cause::Site;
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

/// The conditions of a rule, each on one field of a record. All that are present must hold.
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
    /// Whether the record blames a build or a pass.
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

/// Whether one of the texts matches, or there is no pattern.
fn admits(pattern: &Option<Pattern>, texts: &[Option<&str>]) -> bool {
    let Some(Pattern(regex)) = pattern else {
        return true;
    };
    texts.iter().flatten().any(|text| regex.is_match(text))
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
        let patterns = [
            function, module, pass, operation, rule, source, target, line,
        ];
        patterns.iter().all(|pattern| pattern.is_none())
            && kind.is_none()
            && site.is_none()
            && blame.is_none()
            && blamed.is_none()
    }

    /// `finding` is the record `function` itself, or one of its further findings.
    fn matches(&self, function: &Record, finding: &Record) -> bool {
        let cause = finding.root_cause.as_ref();
        let source = cause.and_then(|cause| cause.source.as_ref());
        let target = cause.and_then(|cause| cause.target.as_ref());
        let found_kind = finding
            .report
            .counterexample
            .as_ref()
            .map(|found| found.kind);
        let is_blamed = finding.blame.is_some() || finding.pass.is_some();
        admits(
            &self.function,
            &[Some(&function.report.name), function.demangled.as_deref()],
        ) && admits(&self.module, &[Some(&function.module)])
            && admits(&self.pass, &[finding.pass.as_deref()])
            && admits(&self.operation, &[cause.map(|cause| &*cause.operation)])
            && admits(&self.rule, &[cause.and_then(|cause| cause.rule.as_deref())])
            && admits(&self.source, &[source.map(|place| &*place.instruction)])
            && admits(&self.target, &[target.map(|place| &*place.instruction)])
            && admits(
                &self.line,
                &[source, target].map(|place| place?.line.as_deref()),
            )
            && self.kind.is_none_or(|kind| found_kind == Some(kind))
            && self
                .site
                .is_none_or(|site| cause.is_some_and(|cause| cause.site == site))
            && self.blame.is_none_or(|blame| finding.blame == Some(blame))
            && self.blamed.is_none_or(|blamed| blamed == is_blamed)
    }
}

/// The bucket for a difference that no rule matches, such as `poison at add: nsw`. It leaves out
/// values and lines, which change from run to run.
pub fn signature(record: &Record) -> String {
    if let Some(reproduction) = record.reproduction.as_ref().filter(|_| record.is_mutant) {
        return reproduction.cause.clone();
    }
    let mut signature = String::new();
    if let Some(pass) = &record.pass {
        signature += &format!("{pass}: ");
    }
    if let Some(found) = &record.report.counterexample {
        signature += &found.kind.to_string();
    }
    if let Some(cause) = &record.root_cause {
        let operation = &cause.operation;
        signature += &match (&cause.rule, &cause.target) {
            (Some(rule), _) => format!(" at {operation}: {rule}"),
            (None, None) => format!(" at a lost {operation}"),
            (None, Some(_)) => format!(" at {operation}"),
        };
    }
    signature
}

/// Whether it is a difference, or a mutant on which the compiler fails.
fn has_bucket(finding: &Record) -> bool {
    finding.category == Category::Different || finding.is_mutant && finding.reproduction.is_some()
}

impl Rules {
    fn parse(file: &str, text: &str) -> Result<Rules, BadRules> {
        let invalid = |at: usize, cause: &str| BadRules::Invalid {
            file: file.into(),
            line: 1 + text[..at].matches('\n').count(),
            cause: cause.into(),
        };
        let rules: Rules = toml::from_str(text)
            .map_err(|error| invalid(error.span().map_or(0, |span| span.start), error.message()))?;
        if let Some(rule) = rules
            .rules
            .iter()
            .find(|rule| rule.matcher.get_ref().is_empty())
        {
            let cause = "`match` is empty; to match all, write function = \"\"";
            return Err(invalid(rule.matcher.span().start, cause));
        }
        Ok(rules)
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
            .find(|name| all.rules.iter().all(|rule| rule.name != **name))
        {
            return Err(BadRules::NoSuchBucket(name.clone()));
        }
        for rule in &mut all.rules {
            rule.accepted |= accepted.contains(&rule.name);
        }
        Ok(all)
    }

    /// Sets the bucket of each finding of a record, and whether it is accepted.
    pub fn assign(&self, record: &mut Record) {
        if !has_bucket(record) && record.further.is_empty() {
            return;
        }
        let (bucket, accepted) = self.classify(record, record);
        record.bucket = bucket;
        record.accepted = accepted;
        for at in 0..record.further.len() {
            let (bucket, accepted) = self.classify(record, &record.further[at]);
            record.further[at].bucket = bucket;
            record.further[at].accepted = accepted;
        }
    }

    /// Returns the bucket of a finding, and whether it is accepted. A rule that says nothing of the
    /// root cause also accepts an undecided further finding.
    fn classify(&self, function: &Record, finding: &Record) -> (Option<String>, bool) {
        let rule = self
            .rules
            .iter()
            .find(|rule| rule.matcher.get_ref().matches(function, finding));
        let bucket = rule.map_or_else(|| signature(finding), |rule| rule.name.clone());
        let accepted =
            finding.category != Category::Error && rule.is_some_and(|rule| rule.accepted);
        (has_bucket(finding).then_some(bucket), accepted)
    }

    pub fn description(&self, bucket: &str) -> &str {
        self.rules
            .iter()
            .find(|rule| rule.name == bucket)
            .map_or("", |rule| &rule.description)
    }
}
