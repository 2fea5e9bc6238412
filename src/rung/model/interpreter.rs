//! Runs one function on one input.

use super::arms::{self, Arms, Lane, Tuple};
use super::choices::{self, Effort, Oracle};
use super::cycles::Watch;
use super::floats::Number;
use super::memory::{Draw, Effects, Heap};
use super::sets::Set;
use crate::ir::{
    Attributes, BlockId, Definition, FnAttributes, Function, Mode, Range, Scalar, Terminator, Type,
    ValueId,
};
use crate::rung::evidence::Hints;
use crate::runtime::budget::{Budget, Exhausted};
use dashu_int::UBig;
use index_vec::IndexVec;
use index_vec::index_vec;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::rc::Rc;

/// How many scalar operations make one step of a budget.
const OPERATIONS_PER_STEP: usize = 8;

#[derive(Clone, Debug)]
pub struct Value {
    pub set: Set,
    /// False when the set is only a sample of what reads may give.
    pub whole: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ending {
    Returns(Set),
    Unwinds(Set),
    /// It stays for ever in a callee or in a loop.
    Stops,
    Traps,
    Undefined,
    /// Stopped for being too long, or at an operation whose result is not known.
    Cut,
}

/// All that a caller can tell of one run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Run {
    pub ending: Ending,
    /// For a pair that touches the world.
    pub effects: Option<Rc<Effects>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// An argument or an instruction.
    Value(ValueId),
    Terminator(BlockId),
    Entry,
}

/// One line of a traced run.
#[derive(Clone, Debug)]
pub struct Event {
    pub place: Place,
    /// `None` for no result, or for undefined behaviour.
    pub value: Option<Value>,
    pub cause: Option<Cause>,
    /// What the LangRef left it to choose.
    pub choice: Option<&'static str>,
    /// What a steered world made up for it.
    pub draws: Vec<Draw>,
}

/// A flag, clause or attribute that was broken, and the operands that broke it.
#[derive(Clone, Debug)]
pub struct Cause {
    pub name: &'static str,
    pub operands: Vec<Lane>,
}

pub enum Halt {
    Ended(Ending),
    /// An `invoke` goes on at its landing pad, with this exception.
    Lands(Set),
    Exhausted,
}

impl From<Exhausted> for Halt {
    fn from(_: Exhausted) -> Halt {
        Halt::Exhausted
    }
}

pub struct Interpreter<'a> {
    pub(super) function: &'a Function,
    pub(super) effort: Effort,
    pub(super) hints: &'a Hints,
    /// `None` is the model's own arms, for which the kernels may stand in.
    pub(super) planted: Option<Arms>,
    pub(super) budget: &'a Budget,
    pub(super) values: IndexVec<ValueId, Value>,
    /// The values that bear on where a run goes, and not only on what it returns.
    pub(super) steering: Vec<ValueId>,
    pub(super) loops: std::cell::OnceCell<Option<crate::ir::Loops>>,
    /// The instructions that cannot change how a run ends.
    pub is_idle: IndexVec<ValueId, bool>,
    /// The instruction that is being run.
    pub(super) current: ValueId,
    has_parallel_loop: bool,
    longest_run: usize,
    unspent: usize,
    cause: Option<Cause>,
    choice: Option<&'static str>,
    /// What the current instruction has chosen to give, by the place and the operands of the choice.
    pub(super) chosen: FxHashMap<(usize, Tuple), Tuple>,
    pub oracle: Oracle,
    /// False when the last run may have missed a behaviour, as it depended on a sample.
    pub whole: bool,
    pub trace: Option<Vec<Event>>,
    pub heap: Option<Heap<'a>>,
}

pub fn within<N: PartialOrd>(start: &N, end: &N, bits: &N) -> bool {
    if start <= end {
        start <= bits && bits < end
    } else {
        start <= bits || bits < end
    }
}

impl<'a> Interpreter<'a> {
    pub fn new(
        function: &'a Function,
        effort: Effort,
        hints: &'a Hints,
        planted: Option<Arms>,
        budget: &'a Budget,
    ) -> Self {
        let initial = |value: &crate::ir::Value| match &value.definition {
            Definition::Constant(lanes) => given(&value.ty.lanes(), lanes, effort, hints),
            _ => Value::poison(value.ty.lane_count()),
        };
        Interpreter {
            function,
            effort,
            hints,
            planted,
            budget,
            values: function.values.iter().map(initial).collect(),
            steering: idle_instructions(function, false)
                .into_iter_enumerated()
                .filter(|own| !own.1)
                .map(|own| own.0)
                .collect(),
            loops: Default::default(),
            is_idle: idle_instructions(function, true),
            longest_run: effort.instructions + function.instruction_count(),
            current: ValueId::PLACEHOLDER,
            has_parallel_loop: function
                .blocks
                .iter()
                .any(|block| !block.parallel_groups.is_empty()),
            unspent: 0,
            cause: None,
            choice: None,
            oracle: Oracle::default(),
            whole: true,
            trace: None,
            heap: None,
            chosen: FxHashMap::default(),
        }
    }

    pub fn run(&mut self, input: &[Scalar]) -> Result<Run, Exhausted> {
        (self.whole, self.cause) = (true, None);
        self.heap = self.heap.take().map(|own| Heap::new(own.outside, own.side));
        let Err(Halt::Ended(ending)) = self.execute(input) else {
            return Err(Exhausted);
        };
        self.work(OPERATIONS_PER_STEP)?;
        Ok(Run {
            effects: self.heap.is_some().then(|| self.effects(&ending).into()),
            ending,
        })
    }

    pub(super) fn work(&mut self, operations: usize) -> Result<(), Exhausted> {
        self.unspent += operations;
        if self.unspent < 16 * OPERATIONS_PER_STEP {
            return Ok(());
        }
        self.budget
            .spend((std::mem::take(&mut self.unspent) / OPERATIONS_PER_STEP) as u64)
    }

    fn execute(&mut self, input: &[Scalar]) -> Result<std::convert::Infallible, Halt> {
        let function = self.function;
        if !function.platform.allows_vscale(function.platform.vscale) {
            let halt = self.undefined("vscale_range", &[]);
            self.note(Place::Entry, None);
            return Err(halt);
        }
        for (at, (parameter, lanes)) in function.parameter_lanes().enumerate() {
            let id = parameter.value;
            let value = match &input[lanes] {
                [Scalar::Int(bits)] => Value {
                    set: Set::lane(Some(bits.clone())),
                    whole: true,
                },
                lanes => given(
                    &function.values[id].ty.lanes(),
                    lanes,
                    self.effort,
                    self.hints,
                ),
            };
            let constrained = self.receive(at, parameter, value).and_then(|own| {
                self.constrain(own, &function.values[id].ty, &parameter.attributes)
            });
            self.assign(id, constrained)?;
        }
        for id in &function.preamble {
            self.values[*id] = self.instruction(*id)?;
        }
        let (mut from, mut at, mut length) = (BlockId::ENTRY, BlockId::ENTRY, 0usize);
        let (mut watch, once) = (Watch::default(), function.instruction_count());
        loop {
            if length > once {
                self.watch(&mut watch, (from, at), length)?;
            }
            if self.has_parallel_loop {
                self.note_edge(from, at);
            }
            let body = &function.blocks[at].body;
            length += body.len() + 1;
            if length > self.longest_run {
                return Err(Halt::Ended(Ending::Cut));
            }
            self.work(body.len() + 1)?;
            // All phis read before any is written.
            let incoming = body
                .iter()
                .map_while(|id| match &function.values[*id].definition {
                    Definition::Phi(arms, _) => arms
                        .iter()
                        .find(|(block, _)| *block == from)
                        .map(|(_, arm)| self.values[*arm].clone()),
                    _ => None,
                });
            let mut incoming = incoming.collect::<SmallVec<[Value; 4]>>().into_iter();
            let mut pad = None;
            for id in body {
                if !self.chosen.is_empty() {
                    self.chosen.clear();
                }
                // What an idle instruction chooses is not worth another run, and what it cannot tell does not matter.
                let unmodelled_attributes =
                    self.is_idle[*id].then(|| (self.whole, std::mem::take(&mut self.oracle)));
                let value = match incoming.next() {
                    Some(value) => {
                        self.flagged(*id, function.values[*id].definition.flags(), value)
                    }
                    None => self.instruction(*id),
                };
                if let Some(earlier) = unmodelled_attributes {
                    (self.whole, self.oracle) = earlier;
                }
                match value {
                    Err(Halt::Ended(Ending::Cut)) if self.is_idle[*id] => {}
                    Err(Halt::Lands(thrown)) => {
                        self.note(Place::Value(*id), None);
                        self.heap
                            .iter_mut()
                            .for_each(|own| own.thrown = Some(thrown.clone()));
                        pad = function.unwinds_to(*id);
                    }
                    value => self.assign(*id, value)?,
                }
            }
            let next = pad.map_or_else(|| self.terminator(at), Ok);
            let returned = match &next {
                Err(Halt::Ended(Ending::Returns(set))) => Some(Value {
                    set: set.clone(),
                    whole: self.whole,
                }),
                _ => None,
            };
            self.note(Place::Terminator(at), returned.as_ref());
            (from, at) = (at, next?);
        }
    }

    fn assign(&mut self, id: ValueId, value: Result<Value, Halt>) -> Result<(), Halt> {
        self.note(Place::Value(id), value.as_ref().ok());
        self.values[id] = value?;
        Ok(())
    }

    pub(super) fn note(&mut self, place: Place, value: Option<&Value>) {
        if let Some(trace) = &mut self.trace {
            let draws = self
                .heap
                .as_ref()
                .map(|own| own.outside.draws.take())
                .unwrap_or_default();
            trace.push(Event {
                place,
                value: value.cloned(),
                cause: self.cause.take(),
                choice: self.choice.take(),
                draws,
            });
        }
    }

    pub(super) fn blame(&mut self, name: &'static str, operands: &[&Lane]) {
        if self.trace.is_some() && self.cause.is_none() {
            self.cause = Some(Cause {
                name,
                operands: operands.iter().map(|lane| (*lane).clone()).collect(),
            });
        }
    }

    pub(super) fn note_choice(&mut self, what: &'static str) {
        self.choice = self.choice.or(self.trace.as_ref().map(|_| what));
    }

    pub(super) fn undefined(&mut self, name: &'static str, operands: &[&Lane]) -> Halt {
        self.cause = None;
        self.blame(name, operands);
        Halt::Ended(Ending::Undefined)
    }

    /// Undefined if the value may be poison, or two reads of it may differ.
    pub(super) fn require_defined(
        &mut self,
        value: &Value,
        on_poison: &'static str,
        on_undef: &'static str,
    ) -> Result<(), Halt> {
        if value.set.defined().is_none() {
            return Err(self.undefined(
                if value.set.has_poison() {
                    on_poison
                } else {
                    on_undef
                },
                &[],
            ));
        }
        self.whole &= value.whole;
        Ok(())
    }

    /// Makes poison of each lane that is not `allowed`.
    pub(super) fn restrict(
        &mut self,
        value: Value,
        name: &'static str,
        allowed: impl Fn(&UBig) -> bool,
    ) -> Value {
        let mut outside = None;
        let mut restricted = |set: &Set| {
            let mut kept = |lane: Lane| match lane {
                Some(bits) if !allowed(&bits) => {
                    outside.get_or_insert(bits);
                    None
                }
                lane => lane,
            };
            Set::of(
                set.members()
                    .map(|member| member.into_iter().map(&mut kept).collect())
                    .collect(),
            )
        };
        let set = match &value.set {
            Set::Lanes(lanes) => Set::of_lanes(lanes.iter().map(restricted).collect()),
            other => restricted(other),
        };
        if outside.is_some() {
            self.blame(name, &[&outside]);
        }
        Value {
            whole: value.whole || set.is_poison(),
            set,
        }
    }

    fn within_ranges(&mut self, value: Value, ranges: &[Range]) -> Value {
        let inside = |bits: &UBig| {
            ranges
                .iter()
                .any(|range| within(&range.start, &range.end, bits))
        };
        if ranges.is_empty() {
            value
        } else {
            self.restrict(value, "range", inside)
        }
    }

    pub(super) fn constrain(
        &mut self,
        value: Value,
        ty: &Type,
        attributes: &Attributes,
    ) -> Result<Value, Halt> {
        let mut value = self.within_ranges(value, attributes.range.as_slice());
        if let Some(format) = (attributes.nofpclass != 0).then(|| ty.format()).flatten() {
            value = self.restrict(value, "nofpclass", |bits| {
                Number::new(format, bits).class() & attributes.nofpclass == 0
            });
        }
        if attributes.pointer != Default::default() {
            value = self.constrain_pointers(value, ty, &attributes.pointer)?;
        }
        if attributes.noundef {
            self.require_defined(&value, "noundef-is-poison", "noundef-is-undef")?;
        }
        Ok(value)
    }

    fn terminator(&mut self, block: BlockId) -> Result<BlockId, Halt> {
        let function = self.function;
        let terminator = &function.blocks[block].terminator;
        let mut decided = |id: &ValueId| -> Result<Lane, Halt> {
            let value = self.values[*id].clone();
            self.require_defined(&value, "branch-on-poison", "branch-on-undef")?;
            Ok(value.set.member(0).swap_remove(0))
        };
        match terminator {
            Terminator::Jump(to) | Terminator::Invoke { normal: to, .. } => Ok(*to),
            Terminator::Resume(id) => {
                self.whole &= self.values[*id].whole;
                Err(self.unwind(self.values[*id].set.clone()))
            }
            Terminator::Branch {
                condition,
                then,
                otherwise,
            } => Ok(if decided(condition)? == Some(UBig::ONE) {
                *then
            } else {
                *otherwise
            }),
            Terminator::Switch {
                value,
                default,
                cases,
            } => {
                let bits = decided(value)?;
                Ok(cases
                    .iter()
                    .find(|(case, _)| Some(case) == bits.as_ref())
                    .map_or(*default, |(_, to)| *to))
            }
            Terminator::Unreachable => Err(self.undefined("unreachable", &[])),
            Terminator::Return(_) if function.fn_attributes.contains(FnAttributes::NORETURN) => {
                Err(self.undefined("noreturn", &[]))
            }
            Terminator::Return(id) => {
                let value = id.map_or(Value::poison(0), |id| self.values[id].clone());
                let returned = function.parameters.iter().find(|own| {
                    own.attributes.returned && function.values[own.value].ty == function.result
                });
                let lanes = returned
                    .into_iter()
                    .flat_map(|own| self.values[own.value].set.member(0))
                    .zip(value.set.member(0));
                if { lanes }.any(|(own, other)| own.is_some() && other.is_some() && own != other)
                    && value.set.len() == 1
                    && returned.is_some_and(|own| self.values[own.value].set.len() == 1)
                {
                    return Err(self.undefined("returned: the function returns another value", &[]));
                }
                let value = self.constrain(value, &function.result, &function.result_attributes)?;
                self.whole &= value.whole;
                if self.heap.is_some() {
                    self.give_back(&value.set)?;
                }
                Err(Halt::Ended(Ending::Returns(value.set)))
            }
        }
    }

    fn instruction(&mut self, id: ValueId) -> Result<Value, Halt> {
        let function = self.function;
        self.current = id;
        match &function.values[id].definition {
            Definition::Compute(own) => self.call(id, &own.operands, |this, operands| {
                this.compute(id, own, operands)
            }),
            Definition::Vector(own) => self.call(id, &own.operands, |this, operands| {
                this.vector(id, own, operands)
            }),
            Definition::Memory(own) => self.call(id, &own.operands, |this, operands| {
                this.memory(id, own, operands)
            }),
            Definition::Call(own) => {
                let result = self.call(id, &own.operands, |this, operands| {
                    this.unknown_call(id, own, operands)
                })?;
                let declared = function
                    .called(own)
                    .map(|(_, own)| &own.result)
                    .filter(|_| !own.site.result.noundef);
                self.constrain(
                    result,
                    &function.values[id].ty,
                    &Attributes::definedness(declared),
                )
            }
            Definition::Landing { .. } => Ok(Value {
                set: self
                    .heap
                    .as_mut()
                    .and_then(|own| own.thrown.take())
                    .expect("only an exception leads here"),
                whole: true,
            }),
            Definition::Freeze(operand) => Ok(self.freeze(id, self.values[*operand].clone())),
            Definition::Extract { aggregate, path } => {
                let Value { set, whole } = &self.values[*aggregate];
                Ok(Value {
                    set: set.lanes_at(function.values[*aggregate].ty.lanes_at(path)),
                    whole: *whole,
                })
            }
            Definition::Insert {
                aggregate,
                element,
                path,
            } => {
                let (aggregate, element) = (
                    self.values[*aggregate].clone(),
                    self.values[*element].clone(),
                );
                self.inserted(&aggregate, function.values[id].ty.lanes_at(path), &element)
            }
            Definition::Trap if function.fn_attributes.contains(FnAttributes::WILLRETURN) => {
                Err(self.undefined("willreturn", &[]))
            }
            Definition::Trap => Err(Halt::Ended(Ending::Traps)),
            Definition::Argument | Definition::Constant(_) | Definition::Phi(..) => {
                unreachable!("set before it is reached")
            }
        }
    }

    /// Does `work`, under the attributes of the call if the instruction is one.
    fn call(
        &mut self,
        id: ValueId,
        operands: &[ValueId],
        work: impl FnOnce(&mut Self, &[Value]) -> Result<Value, Halt>,
    ) -> Result<Value, Halt> {
        let function = self.function;
        let mut values: SmallVec<[Value; 3]> = operands
            .iter()
            .map(|operand| self.values[*operand].clone())
            .collect();
        let Some(site) = function.values[id].definition.site() else {
            return work(self, &values);
        };
        for ((value, operand), attributes) in values.iter_mut().zip(operands).zip(&site.arguments) {
            *value = self.constrain(value.clone(), &function.values[*operand].ty, attributes)?;
        }
        let result = work(self, &values)?;
        let result = self.within_ranges(result, &site.ranges);
        self.constrain(result, &function.values[id].ty, &site.result)
    }

    /// Lanes of these widths that are each undef.
    pub(super) fn undef(&self, widths: &[u32]) -> Value {
        given(
            widths,
            &vec![Scalar::Undef; widths.len()],
            self.effort,
            self.hints,
        )
    }

    fn freeze(&mut self, id: ValueId, operand: Value) -> Value {
        self.whole &= operand.whole;
        let mut member = match &operand.set {
            Set::Lanes(lanes) => lanes
                .iter()
                .enumerate()
                .flat_map(|(at, lane)| self.pick((id, at), lane))
                .collect(),
            other => self.pick((id, 0), other),
        };
        if member.contains(&None) {
            for (at, width) in self.function.values[id].ty.lanes().into_iter().enumerate() {
                member[at] = member[at]
                    .take()
                    .or_else(|| self.any_value((id, at), width));
            }
        }
        Value {
            set: Set::One(member),
            whole: true,
        }
    }

    /// A fixed choice of any value, for a lane of an instruction.
    pub(super) fn any_value(&mut self, (id, lane): (ValueId, usize), width: u32) -> Lane {
        let hinted: Vec<UBig> = self.hints.chosen(id, lane).cloned().into_iter().collect();
        let (values, whole) = choices::arbitrary(width, self.effort, hinted);
        self.whole &= whole;
        self.pick((id, lane), &values).swap_remove(0)
    }

    /// A member, for the lanes of an instruction from `first` on. One that is hinted comes first, so that a limit on
    /// runs does not lose it.
    fn pick(&mut self, (id, first): (ValueId, usize), set: &Set) -> Tuple {
        let is_hinted = |member: Tuple| {
            member
                .iter()
                .zip(first..)
                .all(|(lane, at)| lane.is_none() || lane.as_ref() == self.hints.chosen(id, at))
        };
        let hinted: usize = if self.hints.chosen.is_empty() {
            0
        } else {
            set.members().position(is_hinted).unwrap_or(0)
        };
        set.member((hinted + self.oracle.choose(set.len())) % set.len())
    }
}

fn idle_instructions(function: &Function, result_counts: bool) -> IndexVec<ValueId, bool> {
    let may_end_run = |id: &ValueId| {
        let definition: &Definition = &function.values[*id].definition;
        definition.site().is_some_and(|site| {
            site.arguments
                .iter()
                .chain([&site.result])
                .any(|own| own.noundef)
        }) || matches!(
            definition,
            Definition::Trap
                | Definition::Memory(_)
                | Definition::Call(_)
                | Definition::Landing { .. }
        ) || matches!(definition, Definition::Compute(own) if arms::may_be_undefined(own.op) || own.mode != Mode::Lanes)
    };
    let counts = |block: &&crate::ir::Block| {
        result_counts || !matches!(block.terminator, Terminator::Return(_))
    };
    let ends = function
        .blocks
        .iter()
        .filter(counts)
        .filter_map(|block| block.terminator.operand());
    let (mut is_idle, mut needed): (IndexVec<ValueId, bool>, Vec<ValueId>) = (
        index_vec![true; function.values.len()],
        function
            .instructions()
            .filter(may_end_run)
            .chain(ends)
            .collect(),
    );
    while let Some(id) = needed.pop() {
        if std::mem::take(&mut is_idle[id]) {
            needed.extend(function.values[id].definition.operands());
        }
    }
    is_idle
}

/// An argument or a constant, in which each undef lane varies on its own.
fn given(widths: &[u32], lanes: &[Scalar], effort: Effort, hints: &Hints) -> Value {
    let lane = |(width, scalar): (&u32, &Scalar)| {
        let hinted = hints
            .undef
            .iter()
            .filter(|(own, _)| own == width)
            .map(|(_, bits)| bits.clone());
        let (set, whole) = match scalar {
            Scalar::Undef => choices::arbitrary(*width, effort, hinted.collect()),
            other => (Set::lane(other.int().cloned()), true),
        };
        Value { set, whole }
    };
    Value::of_lanes(widths.iter().zip(lanes).map(lane).collect())
}
