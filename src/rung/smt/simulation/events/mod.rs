//! Events: the calls, allocations and exits that both functions must make in the same order.
//!
//! The source records each, with new variables for what comes of it. The target must find one that
//! follows the same event as its own, and then takes over those variables.

mod joins;
mod matching;

use super::memory::{Change, Extent, Havoc, Pointees, Tags};
use super::obligations::Validity;
use super::table::Table;
use super::{Lane, Obligation, Role, Simulator, State, Stop, Value};
use crate::ir::{Family, FnAttributes, Terminator, ValueId};
use crate::solver::words::{Kind, NAME_WIDTH, Path, Word};
use std::rc::Rc;

/// An event is found through this many of the events that may come just before it.
const MAX_PREDECESSORS: usize = 24;
/// The width of the selector that a landing pad gives.
const SELECTOR_BITS: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// With the number of the callee.
    Call(u32),
    /// With the stack object, the size of an element and the alignment.
    Alloca(usize, u64, u64),
    /// With whether the new object is zeroed.
    Allocate(Family, bool),
    Free(Family),
    /// Takes the address of a stack object as an integer, which an `inttoptr` may then rely on.
    Expose,
    /// Declares alias scopes.
    Declare(Tags),
    Return,
    Unwind,
    Trap,
}

/// What may happen during an event. Those of the source count for both functions.
#[derive(Clone, Copy)]
pub struct Effects {
    pub reads: Pointees,
    pub writes: Pointees,
    pub ends_epoch: bool,
    pub may_not_return: bool,
    pub may_unwind: bool,
}

impl Effects {
    pub const NONE: Effects = Effects {
        reads: Pointees::NONE,
        writes: Pointees::NONE,
        ends_epoch: false,
        may_not_return: false,
        may_unwind: false,
    };
    const NEW_EPOCH: Effects = Effects {
        ends_epoch: true,
        ..Effects::NONE
    };
}

/// One lane of an event's result.
#[derive(Clone, Copy)]
pub struct Output {
    pub width: u32,
    /// For a pointer, what it may point to.
    pub pointees: Option<Pointees>,
}

struct Event {
    /// A variable that stands for it. Later events have greater ones.
    name: Word,
    at: Option<ValueId>,
    before: State,
    operands: Vec<Value>,
    effects: Effects,
    /// The objects whose contents can be seen during it.
    visible: Pointees,
    /// The condition that it has returned or unwound.
    history: Word,
    /// The result, and if a landing pad may follow, whether it unwinds and with what exception.
    outputs: Value,
}

impl Event {
    /// What it does to the shared memory.
    fn change(&self) -> Change {
        Change::Havoc(Havoc {
            name: self.name,
            extents: [Extent::from(self.effects.writes)].into(),
            compared: self.visible,
        })
    }
}

/// A call of the source that only reads, and always returns.
#[derive(Clone)]
pub struct PureCall {
    pub id: ValueId,
    pub validity: Validity,
    pub state: State,
    pub operands: Vec<Value>,
    /// A name for the callee, the arguments and the memory together.
    pub key: Word,
    pub reads: Pointees,
    pub result: Value,
}

#[derive(Default)]
pub struct Events {
    /// By the action, and by the name of an event that may come just before, or an `ite` of them.
    of_source: Table<(Action, Word), Rc<Event>>,
    pub pure_calls: Table<u32, PureCall>,
    /// The states of the source after its joins, by their path and the samples of their last event.
    joins: Table<(Path, u64), State>,
    /// The state and the exception with which the last `invoke` unwinds.
    pub unwinding: Option<(State, Value)>,
    /// The last instruction does not return.
    pub has_ended: bool,
}

pub type Checkpoint = [usize; 3];

impl Events {
    pub fn checkpoint(&self) -> Checkpoint {
        [
            self.of_source.len(),
            self.pure_calls.len(),
            self.joins.len(),
        ]
    }

    pub fn roll_back(&mut self, [of_source, pure_calls, joins]: &Checkpoint) {
        self.of_source.truncate(*of_source);
        self.pure_calls.truncate(*pure_calls);
        self.joins.truncate(*joins);
        self.has_ended = false;
    }
}

impl Simulator<'_> {
    pub(super) fn leave_function(&mut self, action: Action, lanes: &[Lane]) -> Result<(), Stop> {
        let forbidding = match action {
            Action::Unwind => FnAttributes::NOUNWIND,
            Action::Trap => FnAttributes::WILLRETURN,
            _ => FnAttributes::empty(),
        };
        if self.function().fn_attributes.intersects(forbidding) {
            self.undefined_unless(Obligation::Defined, Word::FALSE)?;
        } else {
            let reads = self.memory.objects.all_but(self.memory.objects.stack);
            self.event(
                action,
                &[lanes.into()],
                &[],
                Effects {
                    reads,
                    ..Effects::NONE
                },
            )?;
        }
        self.events.has_ended = false;
        Ok(())
    }

    /// The pointer that an `alloca` of the stack object at `index` gives, if it may run many times or
    /// its `count` varies.
    pub(super) fn alloca_event(
        &mut self,
        index: usize,
        element_size: u64,
        align: u64,
        count: Lane,
    ) -> Result<Lane, Stop> {
        let output = Output {
            width: self.memory.objects.pointer_bits,
            pointees: Some(Pointees::only(1 << index)),
        };
        let action = Action::Alloca(index, element_size, align);
        Ok(self.event(action, &[[count].into()], &[output], Effects::NONE)?[0])
    }

    /// The pointer that an allocation of a `new` object gives. A reallocation has an `old` object, which
    /// is kept if there is no new one.
    pub(super) fn allocation_event(
        &mut self,
        family: Family,
        is_zeroed: bool,
        operands: &[Value],
        new: Pointees,
        old: Option<Pointees>,
    ) -> Result<Lane, Stop> {
        let either = new.union(old.unwrap_or(Pointees::NONE));
        let effects = old.map_or(Effects::NONE, |reads| Effects {
            reads,
            writes: either,
            ..Effects::NEW_EPOCH
        });
        let output = Output {
            width: self.memory.objects.pointer_bits,
            pointees: Some(either),
        };
        Ok(self.event(
            Action::Allocate(family, is_zeroed),
            operands,
            &[output],
            effects,
        )?[0])
    }

    pub(super) fn free_event(&mut self, family: Family, operands: &[Value]) -> Result<(), Stop> {
        self.event(Action::Free(family), operands, &[], Effects::NEW_EPOCH)
            .map(drop)
    }

    pub(super) fn exposure_event(&mut self, operands: &[Value]) -> Result<(), Stop> {
        self.event(Action::Expose, operands, &[], Effects::NONE)
            .map(drop)
    }

    pub(super) fn declaration_event(&mut self, scopes: Tags) -> Result<(), Stop> {
        self.event(Action::Declare(scopes), &[], &[], Effects::NEW_EPOCH)
            .map(drop)
    }

    /// `last_event`, and the first few events that it is a choice among.
    fn possible_last_events(&self) -> Vec<Word> {
        let mut found = vec![self.state.last_event];
        let mut next = 0;
        while next < found.len().min(MAX_PREDECESSORS) {
            if self.words[found[next]].kind == Kind::Ite {
                let arms = &self.words[found[next]].operands[1..];
                found.extend(Vec::from_iter(
                    arms.iter().copied().filter(|it| !found.contains(it)),
                ));
            }
            next += 1;
        }
        found
    }

    /// Makes an event, and returns its outputs.
    pub(super) fn event(
        &mut self,
        action: Action,
        operands: &[Value],
        outputs: &[Output],
        effects: Effects,
    ) -> Result<Value, Stop> {
        self.check_pending_scopes()?;
        let mut result = match self.role {
            Role::LookingAhead => return Err(Stop::AtEvent),
            Role::Following => self.follow_event(action, operands, outputs)?,
            Role::Leading | Role::Exploring => {
                let event = Rc::new(self.new_event(action, operands, outputs, effects));
                for previous in self.possible_last_events() {
                    self.events
                        .of_source
                        .insert((action, previous), event.clone());
                }
                self.take_effect(&event);
                event.outputs.clone()
            }
        };
        if result.len() > outputs.len() {
            let unwinding = Value::from_iter(result.drain(outputs.len()..));
            self.unwind(unwinding[0].bits, unwinding[1..].into())?;
        }
        Ok(result)
    }

    fn new_output(&mut self, name: &str, event: Word, output: Output) -> Lane {
        let bits = self.words.apply(name, output.width, &[event]);
        let poison = self.poison_from_outside(&format!("{name}.poison"), &[event]);
        let mut lane = Lane {
            poison,
            reads: self.loaded_reads(bits),
            ..self.plain(bits)
        };
        if let Some(pointees) = output.pointees {
            lane.provenance = self.words.variable("object", NAME_WIDTH);
            self.declare_pointees(lane.provenance, pointees);
        }
        lane
    }

    fn new_event(
        &mut self,
        action: Action,
        operands: &[Value],
        outputs: &[Output],
        effects: Effects,
    ) -> Event {
        let name = self
            .words
            .variable(format!("event{}", self.events.of_source.len()), NAME_WIDTH);
        let mut lanes = Value::new();
        for (at, output) in outputs.iter().enumerate() {
            lanes.push(self.new_output(&format!("{action:?}.{at}"), name, *output));
            // Two results of one callee should not look alike, except when two runs are explored.
            if self.role == Role::Leading {
                let sample = self.words.variable("sample", output.width);
                self.samples.copy(lanes[at].bits, sample);
            }
        }
        if effects.ends_epoch {
            self.memory.accesses.lent |= self.pointees_of_all(operands.iter().flatten()).tracked;
        }
        let mut visible = effects.reads.union(effects.writes);
        if effects.may_unwind {
            // The caller sees its memory if the exception passes by, or skips the landing pad.
            let has_pads = self
                .pair
                .functions()
                .iter()
                .any(|it| it.personality.is_some());
            if !has_pads
                || self
                    .current
                    .is_some_and(|id| self.function().may_skip_pad(id))
            {
                visible = visible.union(self.memory.objects.all_but(self.memory.objects.stack));
            }
            if has_pads {
                let exception = [
                    (1, None),
                    (
                        self.memory.objects.pointer_bits,
                        Some(self.escaped_objects()),
                    ),
                    (SELECTOR_BITS, None),
                ];
                for (at, (width, pointees)) in exception.into_iter().enumerate() {
                    lanes.push(self.new_output(
                        &format!("exception{at}"),
                        name,
                        Output { width, pointees },
                    ));
                }
            }
        }
        let history = if effects.may_not_return {
            let returned = self.words.variable("returned", 1);
            self.facts.order_premise(returned, self.state.history);
            returned
        } else {
            self.state.history
        };
        Event {
            name,
            at: self.current,
            before: self.state.clone(),
            operands: operands.to_vec(),
            effects,
            visible,
            history,
            outputs: lanes,
        }
    }

    fn take_effect(&mut self, event: &Event) {
        let Effects {
            writes, ends_epoch, ..
        } = event.effects;
        self.state.last_event = event.name;
        self.state.history = event.history;
        self.state.escaped |= event.before.escaped;
        if ends_epoch {
            self.state.epoch = event.name;
        }
        if writes != Pointees::NONE {
            self.memory.written.push((self.side, writes.into()));
            self.change(0, event.change());
            // That is `Assumption::NoUndefFromOutside`.
            let outside = if writes.includes(Pointees::outside_or(0)) {
                super::memory::OUTSIDE
            } else {
                0
            };
            self.state.uninitialised &= !(writes.tracked | outside);
        }
    }

    /// Goes on along the path on which the callee returns. If it unwinds, an `invoke` has an edge to
    /// follow, and a plain call leaves the function.
    fn unwind(&mut self, unwinds: Word, exception: Value) -> Result<(), Stop> {
        let function = self.function();
        let id = self.current.expect("only an instruction unwinds");
        let returns = self.words.not(unwinds);
        let [unwinding, returning] = [unwinds, returns].map(|it| self.narrow(it));
        let before = self.state.clone();
        if let Some(path) = unwinding {
            self.state.path = path;
            let is_invoke = |block: &crate::ir::Block| {
                matches!(block.terminator, Terminator::Invoke { .. })
                    && block.body.last() == Some(&id)
            };
            if function.blocks.iter().any(is_invoke) {
                self.events.unwinding = Some((self.state.clone(), exception));
            } else {
                self.leave_function(Action::Unwind, &exception)?;
            }
        }
        self.state = State {
            path: returning.unwrap_or(before.path),
            ..before
        };
        self.events.has_ended = returning.is_none();
        Ok(())
    }
}
