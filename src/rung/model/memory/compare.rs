//! Whether what one run of the target did to the world refines what one run of the source did.

use super::answers::Outside;
use super::heap::{Block, Byte, Memory, Reach, Touch};
use crate::ir::{Callee, FIRST_LOCAL, FnAttributes, Pointer, Space, Type, ValueId};
use crate::rung::model::interpreter::Ending;
use crate::rung::model::sets::Set;
use dashu_int::UBig;
use std::{collections::BTreeSet, sync::Arc};

/// Of two blocks that differ where neither was written to, so many such bytes are compared.
const UNWRITTEN_BYTES: usize = 16;

/// An event, with what its callee could see.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Made {
    pub event: u64,
    pub callee: Arc<Callee>,
    pub arguments: Vec<(Type, Set)>,
    pub memory: Memory,
    pub reads: Reach,
    /// The blocks that `noalias` has kept its callee from.
    pub barred: BTreeSet<u32>,
    /// It is marked `tail`, and its callee uses the caller's stack.
    pub misuses_stack: bool,
    pub is_access: bool,
    pub catches: String,
    pub outcome: Option<Ending>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Effects {
    pub events: Vec<Made>,
    /// The memory at the end, and what of it the caller can see.
    pub last: Option<(Memory, Reach)>,
    pub touches: Vec<Touch>,
    /// The blocks from outside that no other thread may be using.
    pub unshared: BTreeSet<u32>,
    pub is_doubtful: bool,
    /// It is a run that can happen, but LLVM may rightly have changed an atomic access in it.
    pub has_atomic: bool,
    /// A callee was kept from a whole block for `noalias`, so a violation stands and agreement proves nothing.
    pub has_barred: bool,
    /// It turns on where a local or a global lies, or on its frame being there.
    pub sees_address: bool,
    /// How many events may have written what no pointer reaches.
    pub hidden_writes: usize,
    /// The blocks that `inttoptr` was taken to give, that are returned, and that the caller no longer reads.
    pub guessed: BTreeSet<u32>,
    pub returned: BTreeSet<u32>,
    pub dead: BTreeSet<u32>,
    /// The tags of the `noalias` parameters whose blocks a callee has used on its own.
    pub exclusive: BTreeSet<u32>,
    /// The blocks that `noalias` results point to, each with its call.
    pub fresh: BTreeSet<(u32, Vec<UBig>)>,
    /// The blocks that were asked for in turn, each with whether the world refused it.
    pub allocations: Vec<(u32, bool)>,
}

/// The first place where two runs part. An event is given by its place in the sequence.
#[derive(Clone, Debug, PartialEq)]
pub enum Parting {
    Callee(usize),
    Argument {
        event: usize,
        at: usize,
    },
    Tail(usize),
    /// Before an event, or else at the end.
    Byte {
        event: Option<usize>,
        place: Pointer,
        bytes: [Byte; 2],
    },
    Life {
        event: Option<usize>,
        block: u32,
        is_alive_in_source: bool,
    },
    /// An access of the target, which has made so many `earlier` ones, claims something false of a byte.
    Claim {
        instruction: ValueId,
        earlier: usize,
        place: Pointer,
        cause: &'static str,
    },
    Ending,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Allowed,
    /// They differ in a way that may be allowed.
    Doubtful,
    Parts(Parting),
}

impl Verdict {
    fn or_else(self, next: impl FnOnce() -> Verdict) -> Verdict {
        if self == Verdict::Allowed {
            next()
        } else {
            self
        }
    }

    fn first(all: impl IntoIterator<Item = Verdict>) -> Verdict {
        all.into_iter()
            .find(|own| *own != Verdict::Allowed)
            .unwrap_or(Verdict::Allowed)
    }
}

struct Comparison<'c> {
    outside: &'c Outside<'c>,
    effects: [&'c Effects; 2],
}

impl Effects {
    /// Whether the source's run, with this ending and these effects, allows the target's.
    pub fn allow<'c>(
        &'c self,
        own: &Ending,
        outside: &'c Outside<'c>,
        (ending, other): (&Ending, &'c Effects),
    ) -> Verdict {
        let comparison = Comparison {
            outside,
            effects: [self, other],
        };
        let verdict = match ending {
            Ending::Undefined => Verdict::Parts(Parting::Ending),
            _ => Verdict::first(
                (0..self.events.len().max(other.events.len())).map(|at| comparison.event(at)),
            )
            .or_else(|| comparison.ending(own, ending)),
        };
        // One callee cannot keep from a block in one run, and use it in the other.
        let bars_differ = self
            .events
            .iter()
            .zip(&other.events)
            .any(|(own, other)| own.barred != other.barred);
        let is_doubtful = match verdict {
            Verdict::Allowed => self.has_barred || other.has_barred,
            _ => bars_differ || self.allocations_may_be_mispaired(other),
        };
        let rests_on_atomic = other.has_atomic || self.has_atomic && *ending != Ending::Undefined;
        match is_doubtful
            || rests_on_atomic
            || self.is_doubtful
            || other.is_doubtful
            || outside.is_unreal.get()
        {
            true => Verdict::Doubtful,
            false => verdict,
        }
    }

    /// Which allocation stands for which is a guess. Those that only one run makes may be the same, and fare alike.
    fn allocations_may_be_mispaired(&self, other: &Effects) -> bool {
        let [ours, theirs] = [(self, other), (other, self)].map(|(own, other)| {
            own.allocations
                .iter()
                .filter(|own| !other.allocations.contains(own))
        });
        ours.zip(theirs)
            .any(|((_, fails), (_, other_fails))| fails != other_fails)
    }
}

impl Comparison<'_> {
    fn event(&self, at: usize) -> Verdict {
        // One that touches only memory, and surely returns, may have no effect at all.
        let may_vanish = |own: &Made| {
            let (fn_attributes, calls) = (own.callee.facts.fn_attributes, |run: &Effects| {
                run.events
                    .iter()
                    .filter(|made| made.callee == own.callee)
                    .count()
            });
            // Other threads can tell how often this one makes a `convergent` call.
            fn_attributes.contains(
                FnAttributes::WRITES_NO_HIDDEN | FnAttributes::WILLRETURN | FnAttributes::NOUNWIND,
            ) && (!fn_attributes.contains(FnAttributes::CONVERGENT)
                || calls(self.effects[0]) == calls(self.effects[1]))
        };
        let events = self.effects.map(|own| own.events.get(at));
        let [Some(own), Some(other)] = events.map(|own| {
            own.filter(|_| events[0].map(|own| own.event) == events[1].map(|own| own.event))
        }) else {
            let is_alike = events[0].zip(events[1]).is_some_and(|(own, other)| {
                own.callee.name == other.callee.name
                    || own.callee.is_indirect != other.callee.is_indirect
            });
            return if is_alike || events.into_iter().flatten().any(may_vanish) {
                Verdict::Doubtful
            } else {
                Verdict::Parts(Parting::Callee(at))
            };
        };
        let arguments = own.arguments.iter().zip(&other.arguments).enumerate();
        let verdict = Verdict::first(arguments.map(|(place, ((ty, own), (_, other)))| {
            self.value(
                ty,
                [own, other],
                Parting::Argument {
                    event: at,
                    at: place,
                },
            )
        }))
        .or_else(
            || match self.memory(Some(at), &own.reads, [&own.memory, &other.memory]) {
                // It reads only a part of its block.
                Verdict::Parts(_) if own.is_access => Verdict::Doubtful,
                verdict => verdict,
            },
        )
        .or_else(|| {
            if other.misuses_stack {
                Verdict::Parts(Parting::Tail(at))
            } else {
                Verdict::Allowed
            }
        })
        .or_else(|| {
            if own.catches == other.catches {
                Verdict::Allowed
            } else {
                Verdict::Doubtful
            }
        })
        // The callee is shown the same, so it could only guess at a block that the target alone has let escape.
        .or_else(|| {
            let is_known_alike = other
                .reads
                .escaped
                .blocks
                .is_subset(&own.reads.escaped.blocks);
            if is_known_alike {
                Verdict::Allowed
            } else {
                Verdict::Doubtful
            }
        });
        if verdict != Verdict::Allowed
            && may_vanish(own)
            && own.reads.arguments.iter().any(|own| *own >= FIRST_LOCAL)
        {
            Verdict::Doubtful
        } else {
            verdict
        }
    }

    fn last_outcomes(&self) -> [Option<&Ending>; 2] {
        self.effects.map(|own| own.events.last()?.outcome.as_ref())
    }

    fn ending(&self, own: &Ending, other: &Ending) -> Verdict {
        let result = match (own, other) {
            (Ending::Returns(own), Ending::Returns(other)) => self.value(
                &self.outside.pair.source.result,
                [own, other],
                Parting::Ending,
            ),
            (Ending::Unwinds(own), Ending::Unwinds(other)) if own.allows(other) => Verdict::Allowed,
            // Both pass on what one callee threw, whose provenance then differs only by what has escaped to it.
            (Ending::Unwinds(_), Ending::Unwinds(_))
                if self.last_outcomes() == [Some(own), Some(other)] =>
            {
                Verdict::Doubtful
            }
            (Ending::Stops | Ending::Traps, _) if own == other => return Verdict::Allowed,
            _ => Verdict::Parts(Parting::Ending),
        };
        let last = self.effects[0]
            .last
            .as_ref()
            .zip(self.effects[1].last.as_ref());
        result
            .or_else(|| {
                last.map_or(Verdict::Allowed, |((own, reads), (other, _))| {
                    self.memory(None, reads, [own, other])
                })
            })
            .or_else(|| {
                self.effects[0]
                    .first_false_claim(self.outside, self.effects[1])
                    .map_or(Verdict::Allowed, Verdict::Parts)
            })
    }

    /// Whether two blocks may be the same one after all, or one may stand in for the other.
    fn may_stand_for(&self, own: u32, other: u32) -> bool {
        let globals = self
            .outside
            .objects
            .global(own)
            .zip(self.outside.objects.global(other));
        let shares_end = |own: &[crate::ir::Cell], other: &[crate::ir::Cell]| {
            own.ends_with(other) || other.ends_with(own)
        };
        own != other
            && (own >= FIRST_LOCAL && other != 0
                || globals.is_some_and(|(own, other)| {
                    own.name == other.name
                        || own.may_be_merged
                            && own
                                .contents
                                .as_ref()
                                .zip(other.contents.as_ref())
                                .is_some_and(|(own, other)| shares_end(own, other))
                }))
    }

    /// For two pointers of one address.
    fn provenance(&self, own: Pointer, other: Pointer, parting: Parting) -> Verdict {
        let is_guessed = self.effects[0].guessed.contains(&own.object)
            || self.effects[1].guessed.contains(&other.object);
        match own.provenance() {
            0 => Verdict::Allowed,
            _ if own.provenance() == other.provenance() => Verdict::Allowed,
            _ if other.object == 0
                || is_guessed
                || own.object == other.object
                || self.may_stand_for(own.object, other.object) =>
            {
                Verdict::Doubtful
            }
            _ => Verdict::Parts(parting),
        }
    }

    fn value(&self, ty: &Type, [own, other]: [&Set; 2], parting: Parting) -> Verdict {
        if own.allows(other) {
            return Verdict::Allowed;
        }
        let lane = |(at, ty): (usize, &Type)| {
            let [own, other] = [own, other].map(|set| set.lanes_at(at..at + 1));
            let pointer = |set: &Set, space: Space| {
                set.member(0)[0]
                    .as_ref()
                    .map(|bits| Pointer::of(bits, space))
            };
            match ty
                .space()
                .and_then(|space| Some((space, pointer(&own, space)?, pointer(&other, space)?)))
            {
                _ if own.allows(&other) => Verdict::Allowed,
                Some(_) if own.len() > 1 => Verdict::Doubtful,
                Some((space, first, second)) if other.len() == 1 => {
                    match first.address == second.address {
                        true if first.address == 0
                            && !self.outside.pair.source.platform.has_valid_null(space) =>
                        {
                            Verdict::Allowed
                        }
                        true => self.provenance(first, second, parting.clone()),
                        false if self.may_stand_for(first.object, second.object) => {
                            Verdict::Doubtful
                        }
                        false => Verdict::Parts(parting.clone()),
                    }
                }
                _ => Verdict::Parts(parting.clone()),
            }
        };
        let by_lanes = Verdict::first(ty.scalars().into_iter().enumerate().map(lane));
        by_lanes.or_else(|| {
            if own.is_independent() {
                Verdict::Allowed
            } else {
                Verdict::Parts(parting)
            }
        })
    }

    fn memory(&self, event: Option<usize>, reads: &Reach, memories: [&Memory; 2]) -> Verdict {
        let numbers: BTreeSet<u32> = memories
            .iter()
            .flat_map(|own| own.blocks.keys().copied())
            .collect();
        let visible = numbers.into_iter().filter(|own| {
            reads.includes(self.outside, *own)
                && (event.is_some() || !self.effects[0].dead.contains(own))
        });
        Verdict::first(visible.map(|number| {
            self.block(
                event,
                number,
                memories
                    .map(|own| own.block(self.outside, number))
                    .each_ref()
                    .map(|own| &**own),
            )
        }))
    }

    fn block(&self, event: Option<usize>, number: u32, blocks: [&Block; 2]) -> Verdict {
        let [own, other] = blocks;
        match (own.is_alive, other.is_alive) {
            _ if own.made.as_ref().map(|own| &own.range)
                != other.made.as_ref().map(|own| &own.range)
                && own.made.is_some()
                && own.is_alive =>
            {
                return Verdict::Doubtful;
            }
            (true, true) => {}
            (false, is_alive) if own.is_on_stack() || !is_alive => return Verdict::Allowed,
            // A front end that does not optimise leaves out the scopes of variables.
            (true, false)
                if own.is_on_stack()
                    && self.outside.pair.source.is_unoptimised()
                    && !self.outside.pair.is_of_one_module() =>
            {
                return Verdict::Doubtful;
            }
            (is_alive_in_source, _) => {
                return Verdict::Parts(Parting::Life {
                    event,
                    block: number,
                    is_alive_in_source,
                });
            }
        }
        let mut addresses: BTreeSet<u64> = own
            .written
            .keys()
            .chain(other.written.keys())
            .copied()
            .collect();
        if own.ground != other.ground {
            let range = own
                .made
                .as_ref()
                .map(|own| own.range.clone())
                .or_else(|| Some(self.outside.placed().remove(&number)?.1))
                .unwrap_or_default();
            addresses.extend(
                range
                    .filter(|own| !addresses.contains(own))
                    .take(UNWRITTEN_BYTES)
                    .collect::<Vec<u64>>(),
            );
        }
        let byte = |address: u64| {
            let bytes = blocks.map(|own| {
                own.byte(self.outside, number, address, |rng| {
                    Byte::Data(rng.u8(..), 0)
                })
            });
            let parting = || Parting::Byte {
                event,
                place: Pointer {
                    object: number,
                    tag: 0,
                    address,
                },
                bytes: bytes.clone(),
            };
            // LLVM takes it that to leave a byte as it is refines to make it undef, though it may be poison.
            if bytes == [Byte::Undef, Byte::Poison] && !other.written.contains_key(&address) {
                return Verdict::Doubtful;
            }
            let is_padding = |touch: &Touch| {
                touch.access.aliasing().is_padding()
                    && touch.holds(Pointer {
                        object: number,
                        tag: 0,
                        address,
                    })
            };
            if bytes[0] == bytes[1] {
                Verdict::Allowed
            } else if self.effects[0].touches.iter().any(is_padding) {
                Verdict::Doubtful
            } else {
                self.byte(bytes[0].options(), bytes[1].options(), parting)
            }
        };
        Verdict::first(addresses.into_iter().map(byte)).or_else(|| {
            if own.ground == other.ground {
                Verdict::Allowed
            } else {
                Verdict::Doubtful
            }
        })
    }

    fn byte(&self, own: Vec<&Byte>, others: Vec<&Byte>, parting: impl Fn() -> Parting) -> Verdict {
        let values: BTreeSet<u8> = own
            .iter()
            .filter_map(|own| {
                if let Byte::Data(bits, _) = own {
                    Some(*bits)
                } else {
                    None
                }
            })
            .collect();
        let is_any: bool = own.contains(&&Byte::Undef) || values.len() > usize::from(u8::MAX);
        let allows = |other: &Byte| match (own[0], other) {
            _ if own.contains(&&Byte::Poison)
                || is_any && *other != Byte::Poison
                || own.contains(&other) =>
            {
                Verdict::Allowed
            }
            (Byte::Data(_, provenance), Byte::Data(bits, other_provenance)) => {
                let [first, second] =
                    [provenance, other_provenance].map(|own| Pointer::with_provenance(*own, 0));
                match values.contains(bits) {
                    true => self.provenance(first, second, parting()),
                    false if self.may_stand_for(first.object, second.object) => Verdict::Doubtful,
                    false => Verdict::Parts(parting()),
                }
            }
            _ => Verdict::Parts(parting()),
        };
        Verdict::first(
            others
                .into_iter()
                .collect::<indexmap::IndexSet<&Byte>>()
                .into_iter()
                .map(allows),
        )
    }
}
