//! Runs one function on one input.

use super::arms::{self, Arms, Effect, Lane, Shape, Tuple};
use super::choices::{self, Effort, Oracle};
use super::cross;
use super::sets::{Combinations, Set};
use crate::budget::{Budget, Exhausted};
use crate::ir::{Attributes, BlockId, Compute, Definition, Function, Op, Range, Scalar, Terminator, ValueId};
use crate::verdict::Hints;
use dashu_int::UBig;
use smallvec::{SmallVec, smallvec};

/// Below this many combinations, filling columns costs more than it saves.
const WORTH_A_COLUMN: usize = 16;
/// The most lanes, over all its members, of an aggregate that is undef in several.
const MOST_LANES: usize = 1 << 17;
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
    Traps,
    Undefined,
    /// Stopped for being too long.
    Cut,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// An argument or an instruction.
    Value(ValueId),
    Terminator(BlockId),
}

/// One line of a traced run.
#[derive(Clone, Debug)]
pub struct Event {
    pub place: Place,
    /// `None` for no result, or for undefined behaviour.
    pub value: Option<Value>,
    pub cause: Option<Cause>,
}

/// A flag, clause or attribute that was broken, and the operands that broke it.
#[derive(Clone, Debug)]
pub struct Cause {
    pub name: &'static str,
    pub operands: Vec<Lane>,
}

enum Halt {
    Ended(Ending),
    Exhausted,
}

impl From<Exhausted> for Halt {
    fn from(_: Exhausted) -> Halt {
        Halt::Exhausted
    }
}

pub struct Interpreter<'a> {
    function: &'a Function,
    effort: Effort,
    hints: &'a Hints,
    /// `None` is the model's own arms, for which the kernels may stand in.
    planted: Option<Arms>,
    budget: &'a Budget,
    values: Vec<Value>,
    longest_run: usize,
    unspent: usize,
    cause: Option<Cause>,
    pub oracle: Oracle,
    /// False when the last run may have missed a behaviour, as it depended on a sample.
    pub whole: bool,
    pub trace: Option<Vec<Event>>,
}

pub fn shape(function: &Function, id: ValueId, compute: &Compute) -> Shape {
    let typed_by: ValueId = if compute.op == Op::Select { id } else { compute.operands[0] };
    Shape { op: compute.op, flags: compute.flags, width: function.width(typed_by), result_width: function.width(id) }
}

pub fn within<N: PartialOrd>(start: &N, end: &N, bits: &N) -> bool {
    if start <= end { start <= bits && bits < end } else { start <= bits || bits < end }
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
            _ => Value { set: Set::lane(None), whole: true },
        };
        Interpreter {
            function,
            effort,
            hints,
            planted,
            budget,
            values: function.values.iter().map(initial).collect(),
            longest_run: effort.instructions + function.instruction_count(),
            unspent: 0,
            cause: None,
            oracle: Oracle::default(),
            whole: true,
            trace: None,
        }
    }

    pub fn run(&mut self, input: &[Scalar]) -> Result<Ending, Exhausted> {
        (self.whole, self.cause) = (true, None);
        let Err(Halt::Ended(ending)) = self.execute(input) else { return Err(Exhausted) };
        self.work(OPERATIONS_PER_STEP)?;
        Ok(ending)
    }

    fn work(&mut self, operations: usize) -> Result<(), Exhausted> {
        self.unspent += operations;
        if self.unspent < 16 * OPERATIONS_PER_STEP {
            return Ok(());
        }
        self.budget.spend((std::mem::take(&mut self.unspent) / OPERATIONS_PER_STEP) as u64)
    }

    fn execute(&mut self, input: &[Scalar]) -> Result<std::convert::Infallible, Halt> {
        let function: &Function = self.function;
        for (parameter, lanes) in function.parameter_lanes() {
            let id: ValueId = parameter.value;
            let value: Value = match &input[lanes] {
                [Scalar::Int(bits)] => Value { set: Set::lane(Some(bits.clone())), whole: true },
                lanes => given(&function.values[id].ty.lanes(), lanes, self.effort, self.hints),
            };
            let constrained = self.constrain(value, &parameter.attributes);
            self.assign(id, constrained)?;
        }
        let (mut from, mut at, mut length): (BlockId, BlockId, usize) = (0, 0, 0);
        loop {
            let body: &[ValueId] = &function.blocks[at].body;
            length += body.len() + 1;
            if length > self.longest_run {
                return Err(Halt::Ended(Ending::Cut));
            }
            self.work(body.len() + 1)?;
            // All phis read before any is written.
            let incoming = body.iter().map_while(|id| match &function.values[*id].definition {
                Definition::Phi(arms) => {
                    arms.iter().find(|(block, _)| *block == from).map(|(_, arm)| self.values[*arm].clone())
                }
                _ => None,
            });
            let mut incoming = incoming.collect::<SmallVec<[Value; 4]>>().into_iter();
            for id in body {
                let value = incoming.next().map_or_else(|| self.instruction(*id), Ok);
                self.assign(*id, value)?;
            }
            let next = self.terminator(at);
            let returned: Option<Value> = match &next {
                Err(Halt::Ended(Ending::Returns(set))) => Some(Value { set: set.clone(), whole: self.whole }),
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

    fn note(&mut self, place: Place, value: Option<&Value>) {
        if let Some(trace) = &mut self.trace {
            trace.push(Event { place, value: value.cloned(), cause: self.cause.take() });
        }
    }

    fn blame(&mut self, name: &'static str, operands: &[&Lane]) {
        if self.trace.is_some() && self.cause.is_none() {
            self.cause = Some(Cause { name, operands: operands.iter().map(|lane| (*lane).clone()).collect() });
        }
    }

    fn undefined(&mut self, name: &'static str, operands: &[&Lane]) -> Halt {
        self.cause = None;
        self.blame(name, operands);
        Halt::Ended(Ending::Undefined)
    }

    /// Undefined if the value may be poison, or two reads of it may differ.
    fn require_defined(&mut self, value: &Value, on_poison: &'static str, on_undef: &'static str) -> Result<(), Halt> {
        if value.set.defined().is_none() {
            return Err(self.undefined(if value.set.has_poison() { on_poison } else { on_undef }, &[]));
        }
        self.whole &= value.whole;
        Ok(())
    }

    fn restrict(&mut self, value: Value, ranges: &[Range]) -> Value {
        let inside = |bits: &UBig| ranges.iter().any(|range| within(&range.start, &range.end, bits));
        let outside = value.set.members().find(|member| member[0].as_ref().is_some_and(|bits| !inside(bits)));
        match outside {
            Some(outside) => {
                self.blame("range", &[&outside[0]]);
                Value { set: Set::lane(None), whole: true }
            }
            None => value,
        }
    }

    fn constrain(&mut self, mut value: Value, attributes: &Attributes) -> Result<Value, Halt> {
        if let Some(range) = &attributes.range {
            value = self.restrict(value, std::slice::from_ref(range));
        }
        if attributes.noundef {
            self.require_defined(&value, "noundef-is-poison", "noundef-is-undef")?;
        }
        Ok(value)
    }

    fn terminator(&mut self, block: BlockId) -> Result<BlockId, Halt> {
        let function: &Function = self.function;
        let terminator: &Terminator = &function.blocks[block].terminator;
        let mut decided = |id: &ValueId| -> Result<Lane, Halt> {
            let value: Value = self.values[*id].clone();
            self.require_defined(&value, "branch-on-poison", "branch-on-undef")?;
            Ok(value.set.member(0).swap_remove(0))
        };
        match terminator {
            Terminator::Jump(to) => Ok(*to),
            Terminator::Branch { condition, then, otherwise } => {
                Ok(if decided(condition)? == Some(UBig::ONE) { *then } else { *otherwise })
            }
            Terminator::Switch { value, default, cases } => {
                let bits: Lane = decided(value)?;
                Ok(cases.iter().find(|(case, _)| Some(case) == bits.as_ref()).map_or(*default, |(_, to)| *to))
            }
            Terminator::Unreachable => Err(self.undefined("unreachable", &[])),
            Terminator::Return(_) if function.promises.noreturn => Err(self.undefined("noreturn", &[])),
            Terminator::Return(None) => Err(Halt::Ended(Ending::Returns(Set::One(Tuple::new())))),
            Terminator::Return(Some(id)) => {
                let value: Value = self.constrain(self.values[*id].clone(), &function.result_attributes)?;
                self.whole &= value.whole;
                Err(Halt::Ended(Ending::Returns(value.set)))
            }
        }
    }

    fn instruction(&mut self, id: ValueId) -> Result<Value, Halt> {
        let function: &Function = self.function;
        match &function.values[id].definition {
            Definition::Compute(compute) => self.call_or_compute(id, compute),
            Definition::Freeze(operand) => Ok(self.freeze(id, self.values[*operand].clone())),
            Definition::Extract { aggregate, path } => {
                let lanes = function.values[*aggregate].ty.lanes_at(path);
                let Value { set, whole } = &self.values[*aggregate];
                Ok(Value { set: set.map(|member| member[lanes.clone()].into()), whole: *whole })
            }
            Definition::Insert { aggregate, element, path } => {
                let lanes = function.values[id].ty.lanes_at(path);
                let Value { set, whole } = &self.values[*aggregate];
                let replaced = |mut member: Tuple, with: &[Lane]| {
                    member[lanes.clone()].clone_from_slice(with);
                    member
                };
                // Forgetting the old lanes first keeps the combinations few.
                let rest = Value { set: set.map(|member| replaced(member, &vec![None; lanes.len()])), whole: *whole };
                let element: Value = self.values[*element].clone();
                self.combine(&[&rest, &element], |_, members| Ok(replaced(members[0].clone(), &members[1])))
            }
            Definition::Trap if function.promises.willreturn => Err(self.undefined("willreturn", &[])),
            Definition::Trap => Err(Halt::Ended(Ending::Traps)),
            Definition::Argument | Definition::Constant(_) | Definition::Phi(_) => {
                unreachable!("set before it is reached")
            }
        }
    }

    fn freeze(&mut self, id: ValueId, operand: Value) -> Value {
        if operand.set.defined().is_some() {
            self.whole &= operand.whole;
            return Value { whole: true, ..operand };
        }
        let mut member: Tuple = self.pick(id, &operand.set, operand.whole);
        for (lane, width) in member.iter_mut().zip(self.function.values[id].ty.lanes()) {
            if lane.is_none() {
                let (values, whole) = choices::arbitrary(width, self.effort, self.hints, Some(id));
                *lane = self.pick(id, &values, whole).swap_remove(0);
            }
        }
        Value { set: Set::One(member), whole: true }
    }

    /// A hinted member comes first, so that a limit on runs does not lose it.
    fn pick(&mut self, freeze: ValueId, set: &Set, whole: bool) -> Tuple {
        self.whole &= whole;
        let hinted = |member: Tuple| {
            member.iter().flatten().all(|bits| choices::frozen(self.hints, freeze).any(|hint| hint == bits))
        };
        let first: usize = if self.hints.frozen.is_empty() { 0 } else { set.members().position(hinted).unwrap_or(0) };
        set.member((first + self.oracle.choose(set.len())) % set.len())
    }

    fn call_or_compute(&mut self, id: ValueId, compute: &Compute) -> Result<Value, Halt> {
        let mut operands: SmallVec<[Value; 3]> = SmallVec::new();
        for (at, operand) in compute.operands.iter().enumerate() {
            let value: Value = self.values[*operand].clone();
            operands.push(match &compute.site {
                Some(site) => self.constrain(value, &site.arguments[at])?,
                None => value,
            });
        }
        let mut value: Value = self.compute(id, compute, &operands.iter().collect::<SmallVec<[&Value; 3]>>())?;
        let Some(site) = &compute.site else { return Ok(value) };
        if !site.ranges.is_empty() {
            value = self.restrict(value, &site.ranges);
        }
        self.constrain(value, &site.result)
    }

    fn compute(&mut self, id: ValueId, compute: &Compute, operands: &[&Value]) -> Result<Value, Halt> {
        let shape: Shape = shape(self.function, id, compute);
        let lanes: usize = self.function.values[id].ty.lane_count();
        let whole: bool = operands.iter().all(|operand| operand.whole);
        let combinations: usize = operands.iter().fold(1, |product, operand| product.saturating_mul(operand.set.len()));
        self.whole &= whole || !arms::may_be_undefined(shape.op);
        if shape.op == Op::Select && (combinations > 1 || lanes != 1) {
            return Ok(select(operands, lanes));
        }
        if self.planted.is_none() && (WORTH_A_COLUMN..=self.effort.combinations).contains(&combinations) {
            let sets: Vec<&Set> = operands.iter().map(|operand| &operand.set).collect();
            // Only the arms can say why a result is poison.
            if let Some(set) =
                cross::words(shape, &sets, self.budget)?.filter(|set| self.trace.is_none() || !set.is_poison())
            {
                return Ok(Value { whole: whole || set.is_poison(), set });
            }
        }
        let apply: Arms = self.planted.unwrap_or(arms::apply);
        let value: Value = self.combine(operands, |this, members| {
            let operands: SmallVec<[&Lane; 3]> = members.iter().map(|member| &member[0]).collect();
            match apply(shape, &operands) {
                Effect::Gives(result) => Ok(result),
                Effect::Either(down, up) => Ok(smallvec![Some(if this.oracle.choose(2) == 0 { down } else { up })]),
                Effect::Undefined(name) => Err(this.undefined(name, &operands)),
                Effect::Poison(cause) => {
                    cause.into_iter().for_each(|name| this.blame(name, &operands));
                    Ok(smallvec![None; lanes])
                }
            }
        })?;
        self.whole &= value.whole && combinations <= self.effort.tuples || !arms::may_be_undefined(shape.op);
        Ok(value)
    }

    /// Applies `each` to every combination of one member from each operand.
    fn combine(
        &mut self,
        operands: &[&Value],
        mut each: impl FnMut(&mut Self, &[Tuple]) -> Result<Tuple, Halt>,
    ) -> Result<Value, Halt> {
        let mut whole: bool = operands.iter().all(|operand| operand.whole);
        let mut members: SmallVec<[Tuple; 3]> = operands.iter().map(|operand| operand.set.member(0)).collect();
        let set: Set = if operands.iter().all(|operand| operand.set.len() == 1) {
            Set::One(each(self, &members)?)
        } else {
            let sizes: Vec<usize> = operands.iter().map(|operand| operand.set.len()).collect();
            let mut combinations = Combinations::new(&sizes, self.effort.tuples);
            whole &= combinations.are_all();
            let mut results: Vec<Tuple> = Vec::new();
            while let Some(indices) = combinations.advance() {
                members = operands.iter().zip(indices).map(|(operand, at)| operand.set.member(*at)).collect();
                results.push(each(self, &members)?);
                self.work(2)?;
            }
            Set::of(results)
        };
        Ok(Value { whole: whole || set.is_poison(), set })
    }
}

/// The union of the arms that the condition may take, which spares the product of their members.
fn select(operands: &[&Value], lanes: usize) -> Value {
    let [condition, then, otherwise] = operands else { unreachable!("select has three operands") };
    let value: Value = match condition.set.defined().map(|mut lanes| lanes.all(UBig::is_one)) {
        Some(true) => (*then).clone(),
        Some(false) => (*otherwise).clone(),
        None if condition.set.is_poison() => Value { set: Set::One(smallvec![None; lanes]), whole: true },
        None => Value {
            set: Set::of(then.set.members().chain(otherwise.set.members()).collect()),
            whole: then.whole && otherwise.whole,
        },
    };
    Value { whole: value.whole && condition.whole || value.set.is_poison(), ..value }
}

/// An argument or a constant, in which each undef lane varies on its own.
fn given(widths: &[u32], lanes: &[Scalar], effort: Effort, hints: &Hints) -> Value {
    let lane = |(width, scalar): (&u32, &Scalar)| match scalar {
        Scalar::Undef => choices::arbitrary(*width, effort, hints, None),
        other => (Set::lane(other.int().cloned()), true),
    };
    let (mut sets, wholes): (Vec<Set>, Vec<bool>) = widths.iter().zip(lanes).map(lane).unzip();
    let whole: bool = !wholes.contains(&false);
    if sets.len() == 1 {
        return Value { set: sets.swap_remove(0), whole };
    }
    let sizes: Vec<usize> = sets.iter().map(Set::len).collect();
    let mut combinations = Combinations::new(&sizes, effort.tuples.min(MOST_LANES / sets.len().max(1)));
    let mut members: Vec<Tuple> = Vec::new();
    while let Some(indices) = combinations.advance() {
        members.push(sets.iter().zip(indices).flat_map(|(set, at)| set.member(*at)).collect());
    }
    Value { set: Set::of(members), whole: whole && combinations.are_all() }
}
