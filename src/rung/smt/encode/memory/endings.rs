//! The ways in which a function ends.

use super::blocks::is_number;
use super::escapes::Route;
use super::fn_attributes::Through;
use super::history::Writers;
use super::log::Reach;
use super::outside::Outside;
use super::pointers::Pointer;
use super::{Effects, Secret, State};
use crate::ir::{ApproximationKind, Function, PROVENANCE_BITS, Side};
use crate::ir::{FnAttributes, Space, TAG_BITS, Usage};
use crate::rung::smt::encode::Encoder;
use crate::rung::smt::encode::values::{Lane, Value};
use crate::solver::terms::{FALSE, TRUE};

use super::seen::{Probe, View};

impl Encoder<'_> {
    /// The run ends here. The caller then sees memory, if it gets control back.
    pub(in crate::rung::smt::encode) fn exit(&mut self, shows_memory: bool) {
        let reached = self.reached;
        if let Some(world) = self.surroundings.as_mut().filter(|_| reached != FALSE) {
            world.exits.push((
                reached,
                shows_memory,
                State {
                    thrown: Vec::new(),
                    ..world.state.clone()
                },
            ));
        }
    }

    /// An exception that is not the function's own comes straight from a callee, and holds nothing new.
    pub(in crate::rung::smt::encode) fn unwind(&mut self, thrown: Vec<Lane>, is_own: bool) {
        if self.function.fn_attributes.contains(FnAttributes::NOUNWIND) {
            return self.undefined_if(TRUE);
        }
        let space = Space {
            bits: self.terms.width(thrown[0].bits) - PROVENANCE_BITS,
            ..Space::DEFAULT
        };
        let pointer = self.pointer(thrown[0], space);
        if is_own {
            self.escape_unless_poison((pointer, thrown[0].poison), TRUE, Route::Untracked);
        }
        let (reached, (terms, world)) = (self.reached, self.parts());
        let earlier = if world.effects.thrown.is_empty() {
            thrown.clone()
        } else {
            world.effects.thrown.clone()
        };
        let either = |(own, other): (&Lane, &Lane)| Lane {
            bits: terms.ite(reached, own.bits, other.bits),
            poison: terms.ite(reached, own.poison, other.poison),
        };
        world.effects.thrown = thrown.iter().zip(&earlier).map(either).collect();
        world.effects.unwinds.push(reached);
        self.exit(true);
    }

    pub(in crate::rung::smt::encode) fn give_back(&mut self, value: Option<&Value>) {
        let function = self.function;
        for (ty, lane) in function
            .result
            .scalars()
            .into_iter()
            .zip(value.into_iter().flat_map(|own| &own.lanes))
        {
            for pointer in self.pointers_in(*lane, ty) {
                let is_fresh =
                    |own: &Function| own.result_attributes.pointer.usage.contains(Usage::NOALIAS);
                let (terms, world) = self.parts();
                let mut ways = vec![is_number(terms, pointer.address, 0)];
                for (number, _) in world
                    .outside
                    .locals
                    .iter()
                    .filter(|(_, own)| own.is_heap && is_fresh(function))
                {
                    let is_new = [
                        is_number(terms, pointer.block, (*number).into()),
                        terms.not(world.state.has_escaped(Secret::Block(*number))),
                    ];
                    ways.push(terms.all(&is_new));
                }
                let is_own = terms.any(&ways);
                let is_claimed = if is_fresh(function) && !is_fresh(&world.scope.pair.source) {
                    terms.not(is_own)
                } else {
                    FALSE
                };
                self.doubt(ApproximationKind::Attribute, is_claimed);
            }
            self.escape_lane(*lane, ty, Route::Returned);
        }
        self.exit(true);
    }

    /// What the function does, once all of it is encoded.
    pub(in crate::rung::smt::encode) fn conclude(&mut self) -> Option<(Effects, Outside)> {
        self.surroundings.as_ref()?;
        self.reached = TRUE;
        self.weigh_unencoded_metadata();
        self.doubt_lost_undef();
        let (terms, world) = self.parts();
        let exits = std::mem::take(&mut world.exits);
        let mut last = None;
        let none = terms.constant(u32::BITS, 0u8);
        let mut state: Option<State> = None;
        for (condition, shows_memory, mut own) in exits.into_iter().rev() {
            last = Some(last.map_or(own.last.unwrap_or(none), |others| {
                terms.ite(condition, own.last.unwrap_or(none), others)
            }));
            (own.counts, own.last, own.barrier) = Default::default();
            match &mut state {
                Some(others) if shows_memory => {
                    others.merge(terms, &mut world.outside, condition, &own)
                }
                None if shows_memory => state = Some(own),
                _ => {}
            }
        }
        (world.effects.last, world.state) = (last, state.unwrap_or_default());
        let is_heap = |secret: &Secret| matches!(secret, Secret::Block(own) if world.outside.locals[own].is_heap);
        world.state.escaped = world
            .state
            .escaped
            .iter()
            .filter(|(secret, _)| is_heap(secret))
            .map(|(secret, own)| (*secret, *own))
            .collect();
        let view = View {
            sees_owned: true,
            ..self.view(Reach {
                others: true,
                errno: true,
                arguments: Vec::new(),
            })
        };
        let (mut seen, is_induction) = (self.probed(&view), self.induction.is_some());
        let (terms, world) = self.parts();
        let (
            Probe {
                block,
                address,
                owner,
            },
            unwinds,
        ) = (world.outside.probe?, terms.any(&world.effects.unwinds));
        let byte = Pointer {
            tag: terms.constant(TAG_BITS, 0u8),
            block: world.outside.probed_block(terms, block),
            address,
            space: Space {
                bits: terms.width(address),
                ..Space::DEFAULT
            },
        };
        let (is_open, returns) = (
            world.is_uninitialised(terms, byte, Through::Any),
            terms.not(unwinds),
        );
        let is_open = terms.all(&[is_open, returns]);
        seen.is_undef = terms.any(&[seen.is_undef, is_open]);
        // A byte of the target that counts as open may have been written by a callee under a new promise, or by a loop.
        if world.side == Side::Source
            || !is_induction && !world.parameters.iter().any(|own| own.initializes_anew)
        {
            let is_kept = terms.not(is_open);
            seen.poison = terms.all(&[seen.poison, is_kept]);
        }
        world.record_owner(terms, byte, owner);
        world.note_accesses_aside(terms, address);
        for (own, (usage, ending)) in world.parameters.iter().flat_map(|own| {
            [
                (Usage::DEAD_ON_RETURN, returns),
                (Usage::DEAD_ON_UNWIND, unwinds),
            ]
            .map(|each| (own, each))
        }) {
            if own.usage.contains(usage) {
                let is_it = world.has_written(terms, byte, Some(own.tag), Writers::Sure);
                let is_dead = terms.all(&[is_it, ending]);
                seen.poison = terms.any(&[seen.poison, is_dead]);
            }
        }
        (
            world.effects.seen,
            world.effects.probe,
            world.effects.exclusive,
        ) = (Some(seen), Some(address), world.exclusive_tags());
        self.surroundings
            .take()
            .map(|own| (own.effects, own.outside))
    }
}
