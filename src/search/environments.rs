//! The states that a pair may be run in: each `vscale`, and each mode that `denormal-fp-math` leaves dynamic.

use super::lanewise::lanes_are_alike;
use crate::ir::{Denormals, Flushing, Function, MAX_LANES, Pair, Platform};
use crate::proof;
use crate::proof::verdict::{Limit, Report, Verdict};
use crate::rung::evidence::Outcome;

/// The pair in one state.
pub struct State {
    pub pair: Pair,
    /// What sets it apart, such as `vscale = 2`.
    pub settings: Vec<String>,
}

/// Why some values of `vscale` were not checked.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Gap {
    #[error("it may be any greater; `vscale_range` can limit it")]
    Unlimited,
    #[error("it may be {0}; try --vscale {0}")]
    UpTo(u32),
    #[error("past that a vector has over {MAX_LANES} lanes")]
    TooManyLanes,
    #[error("the next is undecided: {0}")]
    Undecided(Limit),
}

pub struct States {
    /// Their `vscale` never falls.
    pub each: Vec<State>,
    /// If there is none, a proof in them all holds in every state.
    pub gap: Option<Gap>,
}

/// `most_vscale` bounds the values that are tried, unless the source's `vscale_range` starts above it.
pub fn of(pair: &Pair, most_vscale: u32) -> States {
    if !pair.functions().into_iter().any(Function::uses_vscale) {
        let has_range = pair
            .functions()
            .iter()
            .any(|own| own.platform.vscale_range.is_some());
        let pair = if has_range {
            changed(pair, |own| own.vscale_range = None)
        } else {
            pair.clone()
        };
        return States {
            each: in_each_denormal_mode(State {
                pair,
                settings: Vec::new(),
            }),
            gap: None,
        };
    }
    let platform = pair.source.platform;
    let (least, most) = platform.vscale_range.unwrap_or((1, None));
    let is_narrower = |(own_least, own_most): (u32, Option<u32>)| {
        platform.vscale_range.is_none()
            || own_least > least
            || own_most.unwrap_or(u32::MAX) < most.unwrap_or(u32::MAX)
    };
    let one_will_do =
        !pair.target.platform.vscale_range.is_some_and(is_narrower) && lanes_are_alike(pair);
    let last = if one_will_do {
        least
    } else {
        most_vscale.max(least).min(most.unwrap_or(u32::MAX))
    };
    let lanes = pair
        .functions()
        .map(Function::scalable_lanes)
        .into_iter()
        .max()
        .unwrap_or(0)
        .max(1);
    let fitting = last.min((MAX_LANES / lanes) as u32);
    let gap = match most {
        _ if fitting < last => Some(Gap::TooManyLanes),
        _ if one_will_do || most == Some(last) => None,
        _ => Some(most.map_or(Gap::Unlimited, Gap::UpTo)),
    };
    let at_vscale = |vscale: u32| State {
        pair: if vscale == 1 {
            pair.clone()
        } else {
            pair.changed(|function| function.at_vscale(vscale))
        },
        settings: vec![format!("vscale = {vscale}")],
    };
    let vscales = (least..=fitting).filter(|own| platform.allows_vscale(*own));
    States {
        each: vscales
            .map(at_vscale)
            .flat_map(in_each_denormal_mode)
            .collect(),
        gap,
    }
}

fn changed(pair: &Pair, change: impl Fn(&mut Platform)) -> Pair {
    pair.changed(|function| {
        let mut function = function.clone();
        change(&mut function.platform);
        function
    })
}

fn settled(denormals: Denormals) -> Vec<Denormals> {
    let modes = |mode: Flushing| match mode {
        Flushing::Dynamic => vec![
            Flushing::Ieee,
            Flushing::PreserveSign,
            Flushing::PositiveZero,
        ],
        known => vec![known],
    };
    let with_output = |output: Flushing| {
        modes(denormals.input)
            .into_iter()
            .map(move |input| Denormals { output, input })
    };
    modes(denormals.output)
        .into_iter()
        .flat_map(with_output)
        .collect()
}

fn in_each_denormal_mode(state: State) -> Vec<State> {
    let Platform {
        denormals,
        single_denormals,
        ..
    } = state.pair.source.platform;
    let singles = single_denormals.map_or(vec![None], |own| {
        settled(own).into_iter().map(Some).collect()
    });
    let with_singles = |general: Denormals| singles.iter().map(move |single| (general, *single));
    let modes: Vec<(Denormals, Option<Denormals>)> = settled(denormals)
        .into_iter()
        .flat_map(with_singles)
        .collect();
    if modes.len() == 1 || !state.pair.functions().into_iter().any(Function::has_floats) {
        return vec![state];
    }
    let in_mode = |(general, single): (Denormals, Option<Denormals>)| {
        let settings = [format!("denormal-fp-math = {general}")]
            .into_iter()
            .chain(single.map(|own| format!("denormal-fp-math-f32 = {own}")));
        State {
            pair: changed(&state.pair, |own| {
                (own.denormals, own.single_denormals) = (general, single)
            }),
            settings: state.settings.iter().cloned().chain(settings).collect(),
        }
    };
    modes.into_iter().map(in_mode).collect()
}

impl States {
    /// One report for them all, from those that `check` gives, up to the first that finds no proof. `None` if even the
    /// least `vscale` makes too many lanes.
    pub fn check_each(mut self, mut check: impl FnMut(&Pair) -> Report) -> Option<Report> {
        let (mut passed, mut covered) = (Vec::new(), None);
        for (at, state) in self.each.iter().enumerate() {
            let mut report = check(&state.pair);
            let found = report
                .counterexample
                .iter_mut()
                .chain(&mut report.counterexamples);
            found.for_each(|own| own.settings = state.settings.clone());
            match (report.verdict, report.limit) {
                (Verdict::Proved | Verdict::Bounded, _) => {}
                (_, Some(limit)) if covered.is_some() => {
                    self.gap = Some(Gap::Undecided(limit));
                    break;
                }
                _ => return Some(report),
            }
            let vscale = |at: usize| self.each.get(at).map(|own| own.pair.source.platform.vscale);
            covered = vscale(at)
                .filter(|_| vscale(at + 1) != vscale(at))
                .or(covered);
            passed.push(report);
        }
        // A bound on loops stands, and a proof is vacuous only if it is so in every state.
        let weakest = passed
            .iter()
            .min_by_key(|report| (report.verdict == Verdict::Proved, report.vacuous))?
            .clone();
        let split = proof::by_split(&Vec::from_iter(&passed)).filter(|_| passed.len() > 1);
        Some(match (self.gap.zip(covered), split) {
            (Some((gap, covered)), _) => bounded(weakest, covered, gap),
            (None, Some(split)) => proof::conclude(split, weakest, None),
            (None, None) => weakest,
        })
    }
}

fn bounded(mut report: Report, covered: u32, gap: Gap) -> Report {
    let reasons = report.reason.take().into_iter().chain([format!(
        "no counterexample with vscale up to {covered}, and {gap}"
    )]);
    report
        .warnings
        .retain(|warning| warning != crate::proof::verdict::VACUOUS);
    for rung in report
        .rungs
        .iter_mut()
        .filter(|own| own.outcome == Outcome::Proved)
    {
        (rung.outcome, rung.exhaustive) = (Outcome::Bounded, false);
        rung.detail = format!("no violation with vscale up to {covered}");
    }
    Report {
        verdict: Verdict::Bounded,
        vacuous: false,
        derivation: None,
        reason: Some(reasons.collect::<Vec<String>>().join("; ")),
        ..report
    }
}
