//! Draws assignments that are likely to satisfy a goal: boundary values, the goal's constants, and
//! copies of other variables. The seed is fixed, so runs repeat.

use crate::solver::terms::{Assignment, Term, Terms, fold};
use dashu_int::UBig;
use fastrand::Rng;
use rustc_hash::FxHashMap;

/// A flag takes its unlikely value in one draw of this many.
const UNLIKELY_ONE_IN: u8 = 6;

pub struct Sampler {
    /// Each variable with its width.
    variables: Vec<(Term, u32)>,
    constants: Vec<UBig>,
    likely_flags: FxHashMap<Term, bool>,
    rng: Rng,
}

impl Sampler {
    /// Samples the variables of `goal`. `likely_flags` biases some one-bit variables to a value.
    pub fn new(terms: &Terms, goal: Term, likely_flags: &FxHashMap<Term, bool>) -> Sampler {
        let cone = terms.cone(&[goal]);
        let mut variables = cone.clone();
        variables.retain(|term| terms[*term].operator.is_variable());
        let mut sampler = Sampler::over(terms, variables);
        let constants = cone.iter().filter_map(|term| terms.value(*term).cloned());
        sampler.constants.extend(constants);
        sampler.likely_flags = likely_flags.clone();
        sampler
    }

    /// Samples these variables, with no goal to take constants from.
    pub fn over(terms: &Terms, variables: Vec<Term>) -> Sampler {
        let with_width = |variable| (variable, terms.width(variable));
        Sampler {
            variables: variables.into_iter().map(with_width).collect(),
            constants: vec![UBig::ZERO, UBig::ONE],
            likely_flags: FxHashMap::default(),
            rng: Rng::with_seed(1),
        }
    }

    /// Redraws each variable of `point` with probability `chance`.
    pub fn vary(&mut self, mut point: Assignment, chance: f32) -> Assignment {
        for index in 0..self.variables.len() {
            let (variable, width) = self.variables[index];
            if self.rng.f32() < chance {
                let bits = match self.likely_flags.get(&variable) {
                    Some(likely) => (*likely != (self.rng.u8(..UNLIKELY_ONE_IN) == 0)).into(),
                    None if width == 1 => self.rng.bool().into(),
                    None => self.draw(width, &point),
                };
                point.insert(variable, bits);
            }
        }
        point
    }

    fn draw(&mut self, width: u32, point: &Assignment) -> UBig {
        let rng = &mut self.rng;
        let words: Vec<u64> = (0..width.div_ceil(64)).map(|_| rng.u64(..)).collect();
        let random = fold::truncated(UBig::from_words(&words), width);
        let bits = match rng.u8(..12) {
            0 | 1 => self.constants[rng.usize(..self.constants.len())].clone(),
            // A constant plus -1, 0 or 1.
            2 => {
                &self.constants[rng.usize(..self.constants.len())] + fold::ones(width) + rng.u8(..3)
            }
            3 => {
                let (copied, _) = self.variables[rng.usize(..self.variables.len())];
                point.get(&copied).cloned().unwrap_or_default()
            }
            // A plausible shift amount.
            4 | 5 => rng.u32(..=width).into(),
            // The least or the greatest signed value.
            6 => fold::power(width - 1) - rng.u8(..2),
            7 => fold::ones(width),
            8 => fold::power(rng.u32(..width)),
            9 => random >> rng.usize(..width as usize),
            _ => random,
        };
        fold::truncated(bits, width)
    }
}
