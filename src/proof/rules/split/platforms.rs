//! Lists the platforms that a pair may run on: each `vscale`, and each denormal mode that
//! `denormal-fp-math` leaves dynamic.

use super::lanewise::is_independent_of_vscale;
use crate::ir::{Denormals, Flushing, Function, MAX_LANES, Pair, Platform};
use crate::proof::verdict::Limit;

/// The pair, specialised to one platform.
pub struct Variant {
    pub pair: Pair,
    /// What sets it apart from the other variants, such as `vscale = 2`.
    pub settings: Vec<String>,
}

/// Why some values of `vscale` were not checked.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Gap {
    #[error("vscale has no upper bound; `vscale_range` can limit it")]
    Unlimited,
    #[error("it may be {0}; try --vscale {0}")]
    UpTo(u32),
    #[error("past that a vector has over {MAX_LANES} lanes")]
    TooManyLanes,
    #[error("the next is undecided: {0}")]
    Undecided(Limit),
}

pub struct Platforms {
    /// In increasing order of `vscale`.
    pub variants: Vec<Variant>,
    /// If this is `None`, a proof of every variant is a proof for every platform.
    pub gap: Option<Gap>,
}

impl Platforms {
    /// `vscale` goes up to `max_vscale`, unless the source's `vscale_range` starts above that.
    pub fn of(pair: &Pair, max_vscale: u32) -> Platforms {
        if !pair.functions().into_iter().any(Function::uses_vscale) {
            return Platforms::without_vscale(pair);
        }
        let platform = pair.source.platform;
        let (min, max) = platform.vscale_range.unwrap_or((1, None));
        let is_narrower = |(tgt_min, tgt_max): (u32, Option<u32>)| {
            platform.vscale_range.is_none()
                || tgt_min > min
                || tgt_max.unwrap_or(u32::MAX) < max.unwrap_or(u32::MAX)
        };
        let one_is_enough = !pair.target.platform.vscale_range.is_some_and(is_narrower)
            && is_independent_of_vscale(pair);
        let last_wanted = if one_is_enough {
            min
        } else {
            max_vscale.max(min).min(max.unwrap_or(u32::MAX))
        };
        let [src_lanes, tgt_lanes] = pair.functions().map(Function::scalable_lanes);
        let last = last_wanted.min((MAX_LANES / src_lanes.max(tgt_lanes).max(1)) as u32);
        let gap = if last < last_wanted {
            Some(Gap::TooManyLanes)
        } else if one_is_enough || max == Some(last_wanted) {
            None
        } else {
            Some(max.map_or(Gap::Unlimited, Gap::UpTo))
        };
        let at_vscale = |vscale: u32| Variant {
            pair: if vscale == 1 {
                pair.clone()
            } else {
                pair.changed(|function| function.at_vscale(vscale))
            },
            settings: vec![format!("vscale = {vscale}")],
        };
        let variants = (min..=last)
            .filter(|vscale| platform.allows_vscale(*vscale))
            .map(at_vscale)
            .flat_map(in_each_denormal_mode)
            .collect();
        Platforms { variants, gap }
    }

    fn without_vscale(pair: &Pair) -> Platforms {
        let has_range = |function: &Function| function.platform.vscale_range.is_some();
        let pair = if pair.functions().into_iter().any(has_range) {
            with_platform(pair, |platform| platform.vscale_range = None)
        } else {
            pair.clone()
        };
        let settings = Vec::new();
        Platforms {
            variants: in_each_denormal_mode(Variant { pair, settings }),
            gap: None,
        }
    }
}

fn with_platform(pair: &Pair, change: impl Fn(&mut Platform)) -> Pair {
    pair.changed(|function| {
        let mut function = function.clone();
        change(&mut function.platform);
        function
    })
}

/// Every mode that `denormals` may be at run time.
fn static_modes(denormals: Denormals) -> Vec<Denormals> {
    let expand = |flushing: Flushing| match flushing {
        Flushing::Dynamic => vec![
            Flushing::Ieee,
            Flushing::PreserveSign,
            Flushing::PositiveZero,
        ],
        known => vec![known],
    };
    let mut modes = Vec::new();
    for output in expand(denormals.output) {
        for input in expand(denormals.input) {
            modes.push(Denormals { output, input });
        }
    }
    modes
}

fn in_each_denormal_mode(variant: Variant) -> Vec<Variant> {
    let platform = variant.pair.source.platform;
    let general_modes = static_modes(platform.denormals);
    let f32_modes = match platform.single_denormals {
        Some(denormals) => static_modes(denormals).into_iter().map(Some).collect(),
        None => vec![None],
    };
    let has_one_mode = general_modes.len() == 1 && f32_modes.len() == 1;
    if has_one_mode
        || !variant
            .pair
            .functions()
            .into_iter()
            .any(Function::has_floats)
    {
        return vec![variant];
    }
    let mut variants = Vec::new();
    for general_mode in general_modes {
        for &f32_mode in &f32_modes {
            let mut settings = variant.settings.clone();
            settings.push(format!("denormal-fp-math = {general_mode}"));
            if let Some(mode) = f32_mode {
                settings.push(format!("denormal-fp-math-f32 = {mode}"));
            }
            let pair = with_platform(&variant.pair, |platform| {
                platform.denormals = general_mode;
                platform.single_denormals = f32_mode;
            });
            variants.push(Variant { pair, settings });
        }
    }
    variants
}
