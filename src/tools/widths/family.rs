//! A pair whose types and constants are known by what they are to its width.

use super::counts;
use super::reading::{Literal, Reading, Scale};
use crate::ir::{Definition, Function, Mode, Pair, Type, ValueId};
use dashu_int::UBig;
use index_vec::IndexVec;
use indexmap::IndexMap;
use std::collections::{BTreeSet, VecDeque};

/// So many ways to read the constants are tried.
const MOST_FITS: usize = 64;

/// Why a pair has no form at some width, or at any other.
#[derive(Debug, thiserror::Error)]
pub enum Misfit {
    #[error("it has memory or calls, whose sizes do not change with the width")]
    MemoryOrCalls,
    #[error("it has no integer")]
    NoInteger,
    #[error("there is no room for a type that is narrower, as i{0} is")]
    NoRoom(u32),
    #[error("its constant {0} does not fit")]
    Constant(String),
    #[error("it is not valid IR at this width, or is past a limit")]
    Invalid,
}

/// A pair at every width.
pub struct Family {
    /// No two operands are one constant.
    functions: [Function; 2],
    /// For each function, the values that keep their types, and those that count bits.
    kept: [IndexVec<ValueId, bool>; 2],
    counts: [IndexVec<ValueId, bool>; 2],
    widths: BTreeSet<u32>,
    /// The width that is set. The others follow.
    pub main: u32,
    /// For each constant, the likeliest first.
    readings: IndexMap<Literal, Vec<Reading>>,
}

/// Constants that nothing uses, and those that are no data: switches of intrinsics, masks and numbers of lanes.
fn kept(function: &Function) -> IndexVec<ValueId, bool> {
    let is_constant =
        |id: ValueId| matches!(function.values[id].definition, Definition::Constant(_));
    let mut kept: IndexVec<ValueId, bool> = function
        .use_counts()
        .iter_enumerated()
        .map(|(id, uses)| *uses == 0 && is_constant(id))
        .collect();
    for id in function.instructions() {
        let fixed = match &function.values[id].definition {
            Definition::Compute(own) if own.mode == Mode::Lanes => {
                &own.operands[own.free_operands().len()..]
            }
            Definition::Vector(own) if own.op.ends_with_place() => {
                &own.operands[own.operands.len() - 1..]
            }
            _ => &[],
        };
        fixed
            .iter()
            .filter(|own| is_constant(**own))
            .for_each(|own| kept[*own] = true);
    }
    kept
}

impl Family {
    pub fn of(pair: &Pair) -> Result<Family, Misfit> {
        if pair.has_memory_or_calls() {
            return Err(Misfit::MemoryOrCalls);
        }
        let mut functions = pair.functions().map(Function::clone);
        functions.iter_mut().for_each(Function::unshare_constants);
        let (kept, counts) = (functions.each_ref().map(kept), counts::of(&functions));
        let values = functions
            .iter()
            .zip(&kept)
            .flat_map(|(own, kept)| own.values.iter().zip(kept));
        let types = values
            .filter(|(_, is_kept)| !**is_kept)
            .flat_map(|(own, _)| own.ty.scalars());
        let met: Vec<u32> = types
            .filter_map(|own| {
                if let Type::Int(width) = own {
                    Some(*width)
                } else {
                    None
                }
            })
            .collect();
        // A truth value stays one, unless there is nothing else.
        let main = *met
            .iter()
            .find(|own| **own > 1)
            .or(met.first())
            .ok_or(Misfit::NoInteger)?;
        let widths: BTreeSet<u32> = met
            .into_iter()
            .filter(|own| *own > 1)
            .chain([main])
            .collect();
        let mut family = Family {
            functions,
            kept,
            counts,
            widths,
            main,
            readings: IndexMap::new(),
        };
        let mut literals = Vec::new();
        family.resized(&Scale::new(), |own| {
            (literals.push(own.clone()), own.bits).1
        });
        family.readings = literals
            .into_iter()
            .map(|own| (own.clone(), own.readings(&family.widths)))
            .collect();
        Ok(family)
    }

    fn resized(&self, scale: &Scale, mut bits: impl FnMut(Literal) -> UBig) -> [Function; 2] {
        [0, 1].map(|side| {
            let mut function = self.functions[side].clone();
            function.resize(
                |id| self.kept[side][id],
                |width| scale.get(&width).copied().unwrap_or(width),
                |id, width, own| match id.is_some_and(|id| self.counts[side][id]) {
                    is_count if self.widths.contains(&width) => bits(Literal {
                        width,
                        bits: own.clone(),
                        is_count,
                    }),
                    _ => own.clone(),
                },
            );
            function
        })
    }

    /// A multiple or a part of the main width stays one, as far as the order allows. Any other keeps its distance.
    fn scale(&self, main: u32) -> Result<Scale, Misfit> {
        let wanted = |old: u32| match (old.is_multiple_of(self.main), self.main.is_multiple_of(old))
        {
            (true, _) => main * (old / self.main),
            (_, true) => main.div_ceil(self.main / old),
            _ => (main + old).saturating_sub(self.main),
        };
        let (mut scale, mut above, mut below): (Scale, u32, u32) =
            ([(self.main, main)].into(), main, main);
        for old in self.widths.range(self.main + 1..) {
            above = wanted(*old).max(above + 1);
            scale.insert(*old, above);
        }
        for (still_narrower, old) in self
            .widths
            .range(..self.main)
            .copied()
            .enumerate()
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
        {
            below = wanted(old).max(still_narrower as u32 + 1).min(below - 1);
            (below > 0)
                .then(|| scale.insert(old, below))
                .ok_or(Misfit::NoRoom(old))?;
        }
        Ok(scale)
    }

    /// `choice` says which reading of each constant to take.
    fn as_read(&self, width: u32, choice: &[usize]) -> Result<[Function; 2], Misfit> {
        let (scale, mut misfit) = (self.scale(width)?, None);
        let functions = self.resized(&scale, |own| {
            let reading = self
                .readings
                .get_full(&own)
                .map(|(at, _, all)| &all[choice.get(at).copied().unwrap_or(0)]);
            reading
                .and_then(|reading| reading.bits(own.width, &scale))
                .unwrap_or_else(|| {
                    misfit = Some(Misfit::Constant(own.to_string()));
                    UBig::ZERO
                })
        });
        misfit.map_or(Ok(functions), Err)
    }

    pub fn at(&self, width: u32) -> Result<[Function; 2], Misfit> {
        self.as_read(width, &[])
    }

    /// 31 may be a number, or all but three bits. This takes the likeliest readings under which `holds` at twice the
    /// width, if there are any.
    pub fn fit(&mut self, holds: impl Fn(&[Function; 2]) -> bool) {
        let first: Vec<usize> = vec![0; self.readings.len()];
        let mut waiting: VecDeque<(Vec<usize>, usize)> = [(first, self.readings.len() - 1)].into();
        for _ in 0..MOST_FITS {
            let Some((choice, last_changed)) = waiting.pop_front() else {
                return;
            };
            if self
                .as_read(2 * self.main, &choice)
                .is_ok_and(|own| holds(&own))
            {
                return self
                    .readings
                    .values_mut()
                    .zip(choice)
                    .for_each(|(all, taken)| all.swap(0, taken));
            }
            // The target's constants come last, and are more often the ones that follow from the width.
            for at in (0..=last_changed)
                .rev()
                .filter(|at| choice[*at] + 1 < self.readings[*at].len())
                .take(MOST_FITS)
            {
                let mut next = choice.clone();
                next[at] += 1;
                waiting.push_back((next, at));
            }
        }
    }

    pub fn is_ambiguous(&self) -> bool {
        self.readings.values().any(|all| all.len() > 1)
    }

    pub fn constants(&self) -> Vec<String> {
        let texts = self.readings.iter().filter_map(|(own, all)| {
            Some(format!("{own} is {}", all[0].text(own.width, self.main)?))
        });
        texts
            .collect::<indexmap::IndexSet<String>>()
            .into_iter()
            .collect()
    }
}
