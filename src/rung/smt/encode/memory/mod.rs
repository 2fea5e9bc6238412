//! Encodes what a function does to the world around it: its memory, and its calls.

mod access;
mod allocation;
mod blocks;
mod calls;
mod candidates;
mod delegation;
mod endings;
mod escapes;
mod fn_attributes;
mod footprints;
mod hazards;
mod history;
mod lives;
mod log;
mod loops;
mod outside;
mod owners;
mod pointers;
mod quiet;
mod reading;
mod seen;
mod stretches;
mod uninitialised;

pub use blocks::resized;
pub use calls::Event;
pub use fn_attributes::symbolic_lane;
pub use hazards::Hazard;
pub use loops::Located;
pub use outside::{AbstractionLevel, Outside};
pub use owners::Owner;
pub use quiet::Asked;
pub use seen::Seen;
pub use stretches::Stretch;

use super::values::{Lane, Reads};
use crate::ir::{
    Approximation, ApproximationKind, Direction, FnAttributes, Function, Objects, Pair, Side,
    ValueId, quoted,
};
use crate::solver::terms::{FALSE, Term, Terms};
use log::Version;
use pointers::Pointer;
use std::collections::BTreeMap;

/// What a pair that touches the world is encoded with.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub pair: &'a Pair,
    pub objects: &'a Objects,
    pub abstraction: AbstractionLevel,
}

/// What a callee may come to know of: a local block, or the pointers that are based on a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secret {
    Block(u32),
    Tag(u32),
}

/// How many times a callee has been called.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Count {
    least: u32,
    most: u32,
    term: Term,
}

/// What control carries from block to block, besides values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    memory: Version,
    counts: BTreeMap<u32, Count>,
    /// The name of the last event.
    last: Option<Term>,
    /// That of the last that may synchronise with another thread.
    barrier: Option<Term>,
    /// The condition under which each has escaped.
    escaped: BTreeMap<Secret, Term>,
    /// The exception that is in flight.
    thrown: Vec<Lane>,
}

/// What the encoder has gathered of one function.
pub struct Surroundings<'a> {
    scope: Scope<'a>,

    side: Side,
    pub outside: Outside,
    pub state: State,
    /// The parameters that have a tag or a promise.
    parameters: Vec<fn_attributes::Based>,
    /// What only the target promises of the whole function.
    new_promises: FnAttributes,
    /// The most reads of undef that any stored value makes, with each stored value's kept apart from the others'.
    stored_reads: Reads,
    /// A scope starts anew in a cycle; a call has scopes; a call may write what it is not given.
    renews_scopes: bool,
    has_scoped_call: bool,
    has_writing_call: bool,
    accesses: Vec<history::Touch>,
    reads: Vec<uninitialised::Read>,
    strays: Vec<history::Stray>,
    loans: Vec<hazards::Loan>,
    /// The pointers that were put in private blocks, each with when it is poison, and when it was put there.
    stashed: Vec<((Pointer, Term), Term)>,
    /// How many blocks each instruction has made.
    made: BTreeMap<ValueId, u32>,
    /// For the call that ends the current block, the condition that it unwinds and the state that it then leaves.
    pub unwinding: Option<(Term, State)>,
    /// How the run may end: the condition, whether memory is then seen, and the state.
    exits: Vec<(Term, bool, State)>,
    effects: Effects,
}

/// What a function does that its caller and its callees can see, besides its result.
#[derive(Clone, Default)]
pub struct Effects {
    pub events: Vec<Event>,
    pub quiet: Vec<Asked>,
    pub unwinds: Vec<Term>,
    pub stops: Vec<Term>,
    pub thrown: Vec<Lane>,
    pub last: Option<Term>,
    /// The probed byte, when the function has returned or unwound.
    pub seen: Option<Seen>,
    pub owner: Option<Owner>,
    pub hazards: Vec<Hazard>,
    pub lives: lives::Lives,
    pub approximation_guards: Vec<ApproximationGuard>,
    /// Those that are about alias metadata and the like. They seldom hold, and are put to the solver last.
    pub claims: Vec<ApproximationGuard>,
    footprints: Vec<footprints::Footprint>,
    /// The tags of the `noalias` parameters, one a bit.
    exclusive: u64,
    /// The address at which the two memories are compared.
    pub probe: Option<Term>,
    /// A counterexample may be one that the model, which is more exact, rejects.
    pub is_approximate: bool,
}

/// A condition under which a proof would need more than is encoded.
#[derive(Clone, Copy)]
pub struct ApproximationGuard {
    pub kind: ApproximationKind,
    pub side: Side,
    /// `None` for a function as a whole.
    pub at: Option<ValueId>,
    pub condition: Term,
}

impl ApproximationGuard {
    pub fn approximation(&self, functions: [&Function; 2]) -> Approximation {
        let function = functions[self.side];
        let place = self.at.map_or_else(
            || format!("in the header of @{}", quoted(&function.name)),
            |id| function.place_of(id),
        );
        Approximation {
            kind: self.kind,
            direction: Direction::BlocksProof,
            place,
        }
    }
}

impl State {
    /// `earlier` where the condition holds, and else this.
    pub fn merge(
        &mut self,
        terms: &mut Terms,
        outside: &mut Outside,
        condition: Term,
        earlier: &State,
    ) {
        self.memory = outside.log.merged(condition, earlier.memory, self.memory);
        for (name, earlier) in [
            (&mut self.last, earlier.last),
            (&mut self.barrier, earlier.barrier),
        ] {
            if earlier != *name {
                let none = terms.constant(u32::BITS, 0u8);
                *name = Some(terms.ite(condition, earlier.unwrap_or(none), name.unwrap_or(none)));
            }
        }
        let keys: Vec<Secret> = earlier
            .escaped
            .keys()
            .chain(self.escaped.keys())
            .copied()
            .collect();
        for key in keys
            .into_iter()
            .collect::<std::collections::BTreeSet<Secret>>()
        {
            let either = terms.ite(condition, earlier.has_escaped(key), self.has_escaped(key));
            self.escaped.insert(key, either);
        }
        for callee in earlier
            .counts
            .keys()
            .chain(self.counts.keys())
            .copied()
            .collect::<std::collections::BTreeSet<u32>>()
        {
            let (own, other) = (self.count(terms, callee), earlier.count(terms, callee));
            let (least, most) = (own.least.min(other.least), own.most.max(other.most));
            // Any way to name the calls will do for a proof, if no two on a path have the same name.
            let count = match outside.abstraction {
                AbstractionLevel::Coarse => {
                    if own.most == most {
                        own
                    } else {
                        other
                    }
                }
                _ => Count {
                    least,
                    most,
                    term: terms.ite(condition, other.term, own.term),
                },
            };
            outside.is_coarse |= outside.abstraction == AbstractionLevel::Coarse && own != other;
            self.counts.insert(callee, count);
        }
        for (own, other) in self.thrown.iter_mut().zip(&earlier.thrown) {
            *own = Lane {
                bits: terms.ite(condition, other.bits, own.bits),
                poison: terms.ite(condition, other.poison, own.poison),
            };
        }
    }

    fn has_escaped(&self, secret: Secret) -> Term {
        self.escaped.get(&secret).copied().unwrap_or(FALSE)
    }

    fn count(&self, terms: &mut Terms, callee: u32) -> Count {
        let none = || Count {
            least: 0,
            most: 0,
            term: terms.constant(u32::BITS, 0u8),
        };
        self.counts.get(&callee).copied().unwrap_or_else(none)
    }
}

impl<'a> Surroundings<'a> {
    pub fn new(scope: Scope<'a>, side: Side, outside: Outside) -> Surroundings<'a> {
        let function = scope.pair.functions()[side];
        Surroundings {
            scope,
            side,
            outside,
            state: State::default(),
            parameters: Vec::new(),
            new_promises: function.fn_attributes
                - scope.pair.source.fn_attributes
                - FnAttributes::RESTRICTIONS,
            renews_scopes: function.renews_scopes(),
            has_scoped_call: function
                .calls()
                .any(|(id, _)| function.values[id].definition.aliasing().has_scopes()),
            has_writing_call: function.calls().any(|(_, call)| {
                !call
                    .linked()
                    .facts
                    .fn_attributes
                    .contains(FnAttributes::WRITES_NOTHING)
            }),
            reads: Vec::new(),
            stored_reads: Reads::new(),
            accesses: Vec::new(),
            strays: Vec::new(),
            loans: Vec::new(),
            stashed: Vec::new(),
            made: BTreeMap::new(),
            unwinding: None,
            exits: Vec::new(),
            effects: Effects::default(),
        }
    }

    /// The tags of the `noalias` parameters, one a bit.
    fn exclusive_tags(&self) -> u64 {
        self.parameters
            .iter()
            .filter(|own| own.is_noalias())
            .map(|own| 1 << own.tag)
            .sum()
    }
}

impl<'a> super::Encoder<'a> {
    fn world(&mut self) -> &mut Surroundings<'a> {
        self.parts().1
    }

    fn parts(&mut self) -> (&mut Terms, &mut Surroundings<'a>) {
        (
            self.terms,
            self.surroundings
                .as_mut()
                .expect("a function with a pointer or a call has surroundings"),
        )
    }

    /// A proof fails where the condition holds, though the target may be right.
    fn doubt(&mut self, kind: ApproximationKind, condition: Term) {
        let (at, condition) = (self.current, self.terms.all(&[self.reached, condition]));
        let world = self.world();
        world
            .effects
            .approximation_guards
            .extend((condition != FALSE).then_some(ApproximationGuard {
                kind,
                side: world.side,
                at,
                condition,
            }));
    }
}
