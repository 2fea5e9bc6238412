//! A `Family` is a pair whose types and constants are expressed in terms of one width, so that it
//! can be written at any width.

use super::callees::{self, Fixed};
use super::counts;
use super::printing::survives_printing;
use super::reading::{Literal, Reading, Scale};
use crate::frontend::input::Case;
use crate::ir::{Definition, Function, Mode, Pair, Side, Type, ValueId};
use dashu_int::UBig;
use index_vec::IndexVec;
use indexmap::IndexMap;
use std::collections::{BTreeSet, VecDeque};

/// How many combinations of readings [`Family::fit`] tries.
const MOST_FITS: usize = 64;

/// Why a pair cannot be written at some width, or at any width but its original one.
#[derive(Debug, thiserror::Error)]
pub enum ResizeError {
    #[error(transparent)]
    Fixed(#[from] Fixed),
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
    /// The source and the target, in which no two operands share a constant.
    functions: [Function; 2],
    /// The values that keep their types at every width.
    kept: [IndexVec<ValueId, bool>; 2],
    /// The values that count bits.
    counts: [IndexVec<ValueId, bool>; 2],
    /// The integer widths of the pair as given that are scaled.
    widths: BTreeSet<u32>,
    /// The width that `--widths` sets, as it is in the pair as given. The rest follow from it.
    pub main: u32,
    /// The readings of each constant, the likeliest first.
    readings: IndexMap<Literal, Vec<Reading>>,
}

/// The constants that keep their types: those that are unused, and those that are not data, such as
/// the `i1` of `ctlz`, a shuffle mask or a lane index.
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
            Definition::Compute(compute) if compute.mode == Mode::Lanes => {
                &compute.operands[compute.free_operands().len()..]
            }
            Definition::Vector(vector) if vector.op.ends_with_place() => {
                &vector.operands[vector.operands.len() - 1..]
            }
            _ => &[],
        };
        for &operand in fixed {
            if is_constant(operand) {
                kept[operand] = true;
            }
        }
    }
    kept
}

impl Family {
    /// `pair` is that of `case`.
    pub fn of(case: &Case, pair: &Pair) -> Result<Family, ResizeError> {
        let mut functions = pair.functions().map(Function::clone);
        for function in &mut functions {
            function.unshare_constants();
        }
        let kept = functions.each_ref().map(kept);
        let counts = counts::of(&functions);
        let mut met = Vec::new();
        for side in Side::BOTH {
            for (id, value) in functions[side].values.iter_enumerated() {
                if kept[side][id] {
                    continue;
                }
                for scalar in value.ty.scalars() {
                    if let Type::Int(width) = scalar {
                        met.push(*width);
                    }
                }
            }
        }
        // `i1` is not scaled, unless the pair has no wider integer.
        let main = *met
            .iter()
            .find(|width| **width > 1)
            .or(met.first())
            .ok_or(ResizeError::NoInteger)?;
        let widths: BTreeSet<u32> = met
            .into_iter()
            .filter(|width| *width > 1)
            .chain([main])
            .collect();
        for function in pair.functions() {
            callees::check(function, |width| widths.contains(&width))?;
        }
        if pair.has_memory_or_calls() && !survives_printing(case, pair) {
            return Err(Fixed::Unprintable.into());
        }
        let mut family = Family {
            functions,
            kept,
            counts,
            widths,
            main,
            readings: IndexMap::new(),
        };
        let mut literals = Vec::new();
        family.resized(&Scale::new(), |literal| {
            literals.push(literal.clone());
            literal.bits
        });
        family.readings = literals
            .into_iter()
            .map(|literal| (literal.clone(), literal.readings(&family.widths)))
            .collect();
        Ok(family)
    }

    /// Both functions with their types scaled, and with `bits` of each constant in its place.
    fn resized(&self, scale: &Scale, mut bits: impl FnMut(Literal) -> UBig) -> [Function; 2] {
        Side::BOTH.map(|side| {
            let mut function = self.functions[side].clone();
            function.resize(
                |id| self.kept[side][id],
                |width| scale.get(&width).copied().unwrap_or(width),
                |id, width, old| {
                    if !self.widths.contains(&width) {
                        return old.clone();
                    }
                    let is_count = id.is_some_and(|id| self.counts[side][id]);
                    bits(Literal {
                        width,
                        bits: old.clone(),
                        is_count,
                    })
                },
            );
            function
        })
    }

    /// The new widths, if the main one becomes `main`. A multiple or a divisor of the main width
    /// keeps its ratio, and any remaining width keeps its distance, as far as that keeps them all
    /// in order.
    fn scale(&self, main: u32) -> Result<Scale, ResizeError> {
        let wanted = |old: u32| match (old.is_multiple_of(self.main), self.main.is_multiple_of(old))
        {
            (true, _) => main * (old / self.main),
            (_, true) => main.div_ceil(self.main / old),
            _ => (main + old).saturating_sub(self.main),
        };
        let mut scale = Scale::from([(self.main, main)]);
        let mut above = main;
        let mut below = main;
        for old in self.widths.range(self.main + 1..) {
            above = wanted(*old).max(above + 1);
            scale.insert(*old, above);
        }
        let narrower: Vec<u32> = self.widths.range(..self.main).copied().collect();
        for (still_narrower, old) in narrower.into_iter().enumerate().rev() {
            below = wanted(old).max(still_narrower as u32 + 1).min(below - 1);
            if below == 0 {
                return Err(ResizeError::NoRoom(old));
            }
            scale.insert(old, below);
        }
        Ok(scale)
    }

    /// The pair at this width. `choice` says which reading of each constant to take, and defaults
    /// to the first.
    fn as_read(&self, width: u32, choice: &[usize]) -> Result<[Function; 2], ResizeError> {
        let scale = self.scale(width)?;
        let mut error = None;
        let functions = self.resized(&scale, |literal| {
            let reading = self
                .readings
                .get_full(&literal)
                .map(|(at, _, all)| &all[choice.get(at).copied().unwrap_or(0)]);
            reading
                .and_then(|reading| reading.bits(literal.width, &scale))
                .unwrap_or_else(|| {
                    error = Some(ResizeError::Constant(literal.to_string()));
                    UBig::ZERO
                })
        });
        error.map_or(Ok(functions), Err)
    }

    /// The pair at this width, with the first reading of each constant.
    pub fn at(&self, width: u32) -> Result<[Function; 2], ResizeError> {
        self.as_read(width, &[])
    }

    /// Chooses among the readings: 31 may be a plain number, or all but three bits. Moves to the
    /// front the likeliest readings under which `holds` is true at twice the width, if any are
    /// found.
    pub fn fit(&mut self, holds: impl Fn(&[Function; 2]) -> bool) {
        let first = vec![0; self.readings.len()];
        let mut waiting: VecDeque<(Vec<usize>, usize)> = [(first, self.readings.len() - 1)].into();
        for _ in 0..MOST_FITS {
            let Some((choice, last_changed)) = waiting.pop_front() else {
                return;
            };
            if self
                .as_read(2 * self.main, &choice)
                .is_ok_and(|functions| holds(&functions))
            {
                for (readings, taken) in self.readings.values_mut().zip(choice) {
                    readings.swap(0, taken);
                }
                return;
            }
            // The target's constants come last, and are more often the ones that depend on the
            // width.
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

    /// A sentence for each constant that is not read as the number that it is written as.
    pub fn constants(&self) -> Vec<String> {
        let texts = self.readings.iter().filter_map(|(literal, all)| {
            Some(format!(
                "{literal} is {}",
                all[0].text(literal.width, self.main)?
            ))
        });
        texts
            .collect::<indexmap::IndexSet<String>>()
            .into_iter()
            .collect()
    }
}
