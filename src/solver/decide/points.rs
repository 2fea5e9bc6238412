//! Seeded assignments that are likely to satisfy a goal if any does.

use crate::solver::terms::{Assignment, Term, Terms, fold};
use dashu_int::UBig;
use fastrand::Rng;
use rustc_hash::FxHashMap;

pub struct Points {
    unknowns: Vec<(Term, u32)>,
    constants: Vec<UBig>,
    usual: FxHashMap<Term, bool>,
    rng: Rng,
}

impl Points {
    /// `usual` gives some flags the value that they mostly have: a poison argument makes most goals plainly false.
    pub fn new(terms: &Terms, goal: Term, usual: &FxHashMap<Term, bool>) -> Points {
        let cone = terms.cone(&[goal]);
        let mut points = Points::over(
            terms,
            cone.iter()
                .copied()
                .filter(|term| terms[*term].operator.is_unknown())
                .collect(),
        );
        points
            .constants
            .extend(cone.iter().filter_map(|term| terms.value(*term).cloned()));
        Points {
            usual: usual.clone(),
            ..points
        }
    }

    pub fn over(terms: &Terms, unknowns: Vec<Term>) -> Points {
        let unknowns: Vec<(Term, u32)> = unknowns
            .into_iter()
            .map(|term| (term, terms.width(term)))
            .collect();
        Points {
            unknowns,
            constants: vec![UBig::ZERO, UBig::ONE],
            usual: FxHashMap::default(),
            rng: Rng::with_seed(1),
        }
    }

    fn draw(&mut self, width: u32, point: &Assignment) -> UBig {
        let rng = &mut self.rng;
        let random = fold::truncated(
            UBig::from_words(
                &(0..width.div_ceil(64))
                    .map(|_| rng.u64(..))
                    .collect::<Vec<u64>>(),
            ),
            width,
        );
        let bits = match rng.u8(..12) {
            0 | 1 => self.constants[rng.usize(..self.constants.len())].clone(),
            2 => {
                &self.constants[rng.usize(..self.constants.len())] + fold::ones(width) + rng.u8(..3)
            }
            3 => point
                .get(&self.unknowns[rng.usize(..self.unknowns.len())].0)
                .cloned()
                .unwrap_or_default(),
            4 | 5 => rng.u32(..=width).into(),
            6 => fold::power(width - 1) - rng.u8(..2),
            7 => fold::ones(width),
            8 => fold::power(rng.u32(..width)),
            9 => random >> rng.usize(..width as usize),
            _ => random,
        };
        fold::truncated(bits, width)
    }

    /// Draws each unknown of `point` anew with the given chance.
    pub fn vary(&mut self, mut point: Assignment, chance: f32) -> Assignment {
        for at in 0..self.unknowns.len() {
            let (unknown, width) = self.unknowns[at];
            if self.rng.f32() < chance {
                let bits = match self.usual.get(&unknown) {
                    Some(usual) => (*usual != (self.rng.u8(..6) == 0)).into(),
                    None if width == 1 => self.rng.bool().into(),
                    None => self.draw(width, &point),
                };
                point.insert(unknown, bits);
            }
        }
        point
    }
}
