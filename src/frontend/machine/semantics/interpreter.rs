//! Runs an entry: names, helpers, and the forms that decide what is evaluated.

use super::decode::{Decoded, Instruction, Refusal};
use super::interface::{Flow, Machine};
use super::table::{Entry, Table};
use crate::frontend::machine::graph::{Kind, Node};
use crate::frontend::machine::object::{Object, Place, Relocation, Via};
use crate::ir::Op;
use crate::runtime::lisp::{Expression, LanguageError};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug)]
pub enum Value {
    /// It is known as soon as the instruction is decoded, and takes the width of the bits that it meets.
    Number(i128),
    Bits(Node),
    /// An operation or a helper, as an argument.
    Function(&'static str),
    Nothing,
}

pub type Outcome<T = Value> = Result<T, Refusal>;

pub struct Interpreter<'i> {
    pub machine: &'i mut dyn Machine,
    pub object: &'i Object,
    pub instruction: &'i Instruction,
    pub entry: &'static Entry,
    table: &'static Table,
    bytes: &'i [u8],
    /// Those from `scope` on belong to the helper that is running.
    names: SmallVec<[(&'static str, Value); 32]>,
    scope: usize,
    pub flow: Flow,
    /// The relocations of the instruction that no operand has taken yet.
    pub relocations: SmallVec<[(u64, Relocation); 2]>,
    /// The place that an operand refers to.
    pub named: Option<Place>,
    /// For x86-64: the address and the contents of the operand in memory, and the alignment that it needs.
    pub address: Option<Node>,
    pub loaded: Option<Node>,
    pub align: Option<u64>,
}

/// Runs `instruction` on `machine`. Gives what follows it, and the place that it names.
pub fn run(
    object: &Object,
    instruction: &Instruction,
    machine: &mut dyn Machine,
) -> Outcome<(Flow, Option<Place>)> {
    let relocations = object.relocations_in(instruction.address..instruction.end());
    let mut interpreter = Interpreter {
        machine,
        object,
        instruction,
        entry: instruction.entry().ok_or(Refusal::Unknown)?,
        table: Table::of(object.processor),
        bytes: object.bytes_from(instruction.address),
        names: SmallVec::new(),
        scope: 0,
        flow: Flow::Next,
        relocations: relocations.map(|(at, it)| (at, *it)).collect(),
        named: None,
        address: None,
        loaded: None,
        align: None,
    };
    interpreter.sequence(&interpreter.entry.body)?;
    if let Decoded::X86(decoded, offsets) = &instruction.decoded {
        interpreter.touch_memory_operand(decoded, offsets)?;
    }
    match interpreter.relocations.is_empty() {
        true => Ok((interpreter.flow, interpreter.named)),
        false => Err(Refusal::Relocation),
    }
}

pub fn misused(name: &str) -> Refusal {
    LanguageError::Undefined(format!("{name} of these operands")).into()
}

impl Interpreter<'_> {
    fn sequence(&mut self, body: &'static [Expression]) -> Outcome {
        let (outer, mut last) = (self.names.len(), Value::Nothing);
        for expression in body {
            last = self.evaluate(expression)?;
        }
        self.names.truncate(outer);
        Ok(last)
    }

    fn number(&mut self, expression: &'static Expression) -> Outcome<i128> {
        match self.evaluate(expression)? {
            Value::Number(number) => Ok(number),
            _ => Err(expression.malformed().into()),
        }
    }

    fn variable(&self, name: &str) -> Option<Value> {
        let found = self.names[self.scope..]
            .iter()
            .rev()
            .find(|(its_name, _)| *its_name == name);
        found.map(|(_, value)| *value)
    }

    fn field(&self, name: &str) -> Option<i128> {
        match &self.instruction.decoded {
            Decoded::X86(decoded, _) => super::x86_fields::field(decoded, self.bytes, name),
            Decoded::AArch64(word) => {
                let (_, low, width) = self
                    .entry
                    .encoding
                    .fields
                    .iter()
                    .find(|it| *it.0 == *name)?;
                Some((word >> low & ((1 << width) - 1)).into())
            }
        }
    }

    fn evaluate(&mut self, expression: &'static Expression) -> Outcome {
        let (head, arguments) = match expression {
            Expression::Number(number) => return Ok(Value::Number((*number).into())),
            Expression::Name(name) => {
                return match self
                    .variable(name)
                    .or_else(|| self.field(name).map(Value::Number))
                {
                    Some(value) => Ok(value),
                    None => match self
                        .table
                        .helpers
                        .get(name)
                        .filter(|it| it.parameters.is_none())
                    {
                        Some(constant) => self.in_helper([], &constant.body),
                        None => Ok(Value::Function(name)),
                    },
                };
            }
            Expression::List(_) => expression.call().ok_or_else(|| expression.malformed())?,
        };
        match (head, arguments) {
            ("let", [Expression::Name(name), value]) => {
                let value = self.evaluate(value)?;
                self.names.push((name, value));
                Ok(Value::Nothing)
            }
            ("do", body) => self.sequence(body),
            ("if", [condition, arms @ ..]) => {
                match arms.get(usize::from(self.number(condition)? == 0)) {
                    Some(arm) => self.evaluate(arm),
                    None => Ok(Value::Nothing),
                }
            }
            ("pick", [position, arms @ ..]) => {
                let arm = arms
                    .get(self.number(position)? as usize)
                    .ok_or(Refusal::Unknown)?;
                self.evaluate(arm)
            }
            ("lanes" | "each", [count, Expression::Name(index), body @ ..]) => {
                let mut lanes = Vec::new();
                for lane in 0..self.number(count)? {
                    self.names.push((index, Value::Number(lane)));
                    lanes.push(self.sequence(body)?);
                    self.names.pop();
                }
                if head == "each" {
                    Ok(Value::Nothing)
                } else {
                    self.call("concat", &lanes)
                }
            }
            (
                "fold",
                [
                    count,
                    Expression::Name(index),
                    Expression::Name(total),
                    start,
                    body @ ..,
                ],
            ) => {
                let mut value = self.evaluate(start)?;
                for lane in 0..self.number(count)? {
                    self.names
                        .extend([(&**index, Value::Number(lane)), (&**total, value)]);
                    value = self.sequence(body)?;
                    self.names.truncate(self.names.len() - 2);
                }
                Ok(value)
            }
            _ => {
                let values = arguments.iter().map(|it| self.evaluate(it));
                let values: SmallVec<[Value; 4]> = values.collect::<Outcome<_>>()?;
                match self.variable(head) {
                    Some(Value::Function(name)) => self.call(name, &values),
                    _ => self.call(head, &values),
                }
            }
        }
    }

    fn call(&mut self, name: &'static str, values: &[Value]) -> Outcome {
        match self
            .table
            .helpers
            .get(name)
            .and_then(|it| Some((it.parameters.as_ref()?, &it.body)))
        {
            Some((parameters, body)) if parameters.len() == values.len() => self.in_helper(
                parameters
                    .iter()
                    .map(|it| &**it)
                    .zip(values.iter().copied()),
                body,
            ),
            Some(_) => Err(misused(name)),
            None => self.builtin(name, values),
        }
    }

    fn in_helper(
        &mut self,
        arguments: impl IntoIterator<Item = (&'static str, Value)>,
        body: &'static [Expression],
    ) -> Outcome {
        let outer = std::mem::replace(&mut self.scope, self.names.len());
        self.names.extend(arguments);
        let value = self.sequence(body);
        self.names
            .truncate(std::mem::replace(&mut self.scope, outer));
        value
    }

    /// An address in the instruction's own section or, in a library, anywhere.
    pub fn unrelocated(&mut self, address: u64) -> Outcome<Node> {
        let section = self.object.section_at(self.instruction.address);
        if !self.object.is_linked
            && !section.is_some_and(|it| (it.address..=it.addresses().end).contains(&address))
        {
            return Err(Refusal::Relocation);
        }
        let place = *self.named.insert(Place::internal(address));
        Ok(self.machine.graph().leaf(Kind::Address(place)))
    }

    /// The place of a relocation. Only one for a thread-local symbol may name such a symbol.
    pub fn relocated_place(&mut self, relocation: &Relocation, bias: i64) -> Outcome<Place> {
        let place = *self.named.insert(self.object.place_of(relocation, bias));
        match relocation.via.is_thread_local() == self.object.is_thread_local(place) {
            true => Ok(place),
            false => Err(Refusal::Relocation),
        }
    }

    /// `address`, less the start of the thread-local block from which `via` measures it.
    pub fn measured(&mut self, address: Node, via: Via) -> Node {
        let graph = self.machine.graph();
        let base = match via {
            Via::ThreadOffset => graph.leaf(Kind::ThreadPointer),
            Via::ModuleOffset => graph.leaf(Kind::ModuleBlock),
            Via::Address | Via::Slot(_) => return address,
        };
        graph.apply(Op::Sub, &[address, base])
    }
}
