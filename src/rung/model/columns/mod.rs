//! The column-wise fast path: runs a function on [`ROWS`] inputs at once, one instruction at a
//! time.
//!
//! Each input is a *row*, and each lane of each value is a [`Column`]. Blocks run in topological
//! order, each under the mask of the rows that reach it. Only a function without loops, memory,
//! `undef` or lanes wider than 64 bits qualifies. A row that meets a nondeterministic choice is
//! left to the interpreter.

pub mod kernels;
mod product;

pub use product::apply_to_sets;

use super::scalar::{self, Effect, Shape, float::Number};
use super::value::is_in_range;
use crate::ir::{
    Attributes, BlockId, BlockOrder, Compute, Definition, Flags, FnAttributes, Format, Function,
    Mode, Op, Range, Scalar, Terminator, ValueId,
};
use crate::rung::evidence::Kind;
use index_vec::{IndexVec, index_vec};
use kernels::{Column, Mask, ROWS};
use std::array::from_fn;

/// With more columns than this, they leave the cache and their memory starts to matter.
const MOST_COLUMNS: usize = 8192;
const NO_ROWS: Mask = [false; ROWS];
const ALL_ROWS: Mask = [true; ROWS];

/// The state of one function on a column of inputs.
pub struct Columns<'a> {
    function: &'a Function,
    order: Vec<BlockId>,
    /// Where the lanes of each value start in `columns`. Two more entries give the start and the
    /// end of the function's result.
    starts: IndexVec<ValueId, usize>,
    columns: Vec<Column>,
    /// For each block, the rows that enter it.
    entering: IndexVec<BlockId, Mask>,
    pub undefined: Mask,
    pub trapped: Mask,
    /// The rows that met something that only the interpreter can follow, such as a choice.
    pub needs_interpreter: Mask,
}

/// Adds to `marks` the `active` rows for which `when` holds.
fn mark(marks: &mut Mask, active: &Mask, when: impl Fn(usize) -> bool) {
    for row in 0..ROWS {
        marks[row] |= active[row] & when(row);
    }
}

fn is_unsupported(definition: &Definition) -> bool {
    match definition {
        Definition::Compute(compute) if compute.op != Op::Select => {
            compute.mode != Mode::Lanes || compute.allows_rewrites()
        }
        Definition::Vector(_) => true,
        _ => definition.flags() != Flags::NONE || definition.site().is_some(),
    }
}

impl<'a> Columns<'a> {
    /// `None` if the function cannot be run by column.
    pub fn new(function: &'a Function) -> Option<Columns<'a>> {
        let order = BlockOrder::of(function);
        let types = || {
            function
                .values
                .iter()
                .map(|value| &value.ty)
                .chain([&function.result])
        };
        let mut starts = index_vec![0];
        let mut count = 0;
        for ty in types() {
            count += ty.lane_count();
            starts.push(count);
        }
        if !function.platform.allows_vscale(function.platform.vscale)
            || function.has_memory_or_calls()
            || function
                .values
                .iter()
                .any(|value| is_unsupported(&value.definition))
            || order.has_cycle()
            || count > MOST_COLUMNS
            || types().any(|ty| ty.lanes().iter().any(|width| *width > 64))
        {
            return None;
        }
        let mut columns = vec![Column::filled(0, false); count];
        for (value, start) in function.values.iter().zip(&starts) {
            let Definition::Constant(lanes) = &value.definition else {
                continue;
            };
            for (column, lane) in columns[*start..].iter_mut().zip(lanes) {
                *column = match lane {
                    Scalar::Int(bits) => Column::filled(bits.try_into().ok()?, false),
                    Scalar::Poison => Column::filled(0, true),
                    Scalar::Undef => return None,
                };
            }
        }
        Some(Columns {
            function,
            order: order.blocks,
            starts,
            columns,
            entering: index_vec![NO_ROWS; function.blocks.len()],
            undefined: NO_ROWS,
            trapped: NO_ROWS,
            needs_interpreter: NO_ROWS,
        })
    }

    fn lanes(&self, id: ValueId) -> std::ops::Range<usize> {
        self.starts[id]..self.starts[id + 1]
    }

    pub fn result(&self) -> &[Column] {
        &self.columns[self.lanes(self.function.values.next_idx())]
    }

    /// `input` has a column for each lane of the arguments.
    pub fn run(&mut self, input: &[Column]) {
        let function = self.function;
        self.undefined = NO_ROWS;
        self.trapped = NO_ROWS;
        self.needs_interpreter = NO_ROWS;
        self.entering.raw.fill(NO_ROWS);
        self.entering[BlockId::ENTRY] = ALL_ROWS;
        for (parameter, input_lanes) in function.parameter_lanes() {
            let lanes = self.lanes(parameter.value);
            self.columns[lanes].clone_from_slice(&input[input_lanes]);
            self.constrain(parameter.value, &parameter.attributes, &ALL_ROWS);
        }
        for position in 0..self.order.len() {
            let block = self.order[position];
            let mut active = self.entering[block];
            if active.contains(&true) {
                for id in &function.blocks[block].body {
                    self.instruction(*id, &mut active);
                }
                self.terminator(block, &active);
            }
        }
    }

    /// Applies attributes to a value, or to the function's result if `id` is past the last value.
    fn constrain(&mut self, id: ValueId, attributes: &Attributes, active: &Mask) {
        let lanes = self.lanes(id);
        let ty = self
            .function
            .values
            .get(id)
            .map_or(&self.function.result, |value| &value.ty);
        let format = ty.format();
        for column in &mut self.columns[lanes] {
            constrain(column, format, attributes, active, &mut self.undefined);
        }
    }

    /// Copies the lanes at `from` to those at `to`, on the given rows.
    fn copy(&mut self, from: std::ops::Range<usize>, to: usize, rows: &Mask) {
        for (from, to) in from.zip(to..) {
            let Ok([from, to]) = self.columns.get_disjoint_mut([from, to]) else {
                continue;
            };
            for (row, copied) in rows.iter().enumerate() {
                to.bits[row] = if *copied {
                    from.bits[row]
                } else {
                    to.bits[row]
                };
                to.poison[row] = if *copied {
                    from.poison[row]
                } else {
                    to.poison[row]
                };
            }
        }
    }

    fn instruction(&mut self, id: ValueId, active: &mut Mask) {
        let function = self.function;
        let start = self.starts[id];
        match &function.values[id].definition {
            Definition::Compute(compute) => self.compute(id, compute, active),
            Definition::Freeze(operand) => {
                self.copy(self.lanes(*operand), start, active);
                for lane in self.lanes(id) {
                    mark(&mut self.needs_interpreter, active, |row| {
                        self.columns[lane].poison[row]
                    });
                }
            }
            Definition::Extract { aggregate, path } => {
                let lanes = function.values[*aggregate].ty.lanes_at(path);
                let first = self.starts[*aggregate];
                self.copy(first + lanes.start..first + lanes.end, start, active);
            }
            Definition::Insert {
                aggregate,
                element,
                path,
            } => {
                self.copy(self.lanes(*aggregate), start, active);
                self.copy(
                    self.lanes(*element),
                    start + function.values[id].ty.lanes_at(path).start,
                    active,
                );
            }
            Definition::Memory(_) | Definition::Call(_) | Definition::Landing { .. } => {
                unreachable!("such a function has no columns")
            }
            Definition::Trap => {
                let marks = if function.fn_attributes.contains(FnAttributes::WILLRETURN) {
                    &mut self.undefined
                } else {
                    &mut self.trapped
                };
                mark(marks, active, |_| true);
                *active = NO_ROWS;
            }
            Definition::Vector(_) => unreachable!("a function that has one is not run by column"),
            // A phi is written on each edge into its block.
            Definition::Phi(..) | Definition::Argument | Definition::Constant(_) => {}
        }
    }

    fn compute(&mut self, id: ValueId, compute: &Compute, active: &Mask) {
        let lanes = self.lanes(id);
        let is_scalar = |operand: &ValueId| self.lanes(*operand).len() == 1;
        if !compute.operands.is_empty() && compute.operands.iter().all(is_scalar) {
            self.apply(id, compute, 0, lanes.clone(), active);
        } else if self.function.values[id].ty.is_vector() {
            for (at, out) in lanes.clone().enumerate() {
                self.apply(id, compute, at, out..out + 1, active);
            }
        } else {
            mark(&mut self.needs_interpreter, active, |_| true);
        }
        if let Some(site) = &compute.site {
            if !site.ranges.is_empty() {
                for column in &mut self.columns[lanes] {
                    restrict(column, &site.ranges);
                }
            }
            self.constrain(id, &site.result, active);
        }
    }

    /// Fills the columns at `lanes` from lane `at` of the operands. A scalar serves every lane.
    fn apply(
        &mut self,
        id: ValueId,
        compute: &Compute,
        at: usize,
        lanes: std::ops::Range<usize>,
        active: &Mask,
    ) {
        let shape = Shape::of(self.function, id, compute);
        let (before, rest) = self.columns.split_at_mut(lanes.start);
        let (out, after) = rest.split_at_mut(lanes.len());
        let column = |operand: ValueId| {
            let index = (self.starts[operand] + at).min(self.starts[operand + 1] - 1);
            if index < lanes.start {
                &before[index]
            } else {
                &after[index - lanes.end]
            }
        };
        let last = compute.operands.len() - 1;
        let mut operands: [&Column; 3] = from_fn(|at| column(compute.operands[at.min(last)]));
        // The attributes of an argument apply to this call only, so they act on a copy.
        let mut copies = Vec::new();
        if let Some(site) = &compute.site
            && !site.arguments.iter().all(Attributes::constrains_nothing)
        {
            copies.extend(operands.map(Column::clone));
            for (copy, attributes) in copies.iter_mut().zip(&site.arguments) {
                constrain(copy, shape.format, attributes, active, &mut self.undefined);
            }
            operands = from_fn(|at| &copies[at]);
        }
        let mut undefined = NO_ROWS;
        if out.len() != 1 || !kernels::apply(shape, operands, &mut out[0], &mut undefined) {
            // Without a kernel, go row by row.
            for row in (0..ROWS).filter(|row| active[*row]) {
                let lanes =
                    operands.map(|column| (!column.poison[row]).then(|| column.bits[row].into()));
                match scalar::apply(shape, &lanes.each_ref()[..=last]) {
                    Effect::Gives(result) => {
                        for (column, lane) in out.iter_mut().zip(result) {
                            column.poison[row] = lane.is_none();
                            column.bits[row] =
                                lane.and_then(|bits| bits.try_into().ok()).unwrap_or(0);
                        }
                    }
                    Effect::Poison(_) => {
                        for column in out.iter_mut() {
                            column.poison[row] = true;
                        }
                    }
                    Effect::Undefined(_) => undefined[row] = true,
                    Effect::AnyOf(_) | Effect::Unspecified(_) | Effect::Unknown => {
                        self.needs_interpreter[row] = true
                    }
                }
            }
        }
        mark(&mut self.undefined, active, |row| undefined[row]);
    }

    fn terminator(&mut self, block: BlockId, active: &Mask) {
        let function = self.function;
        let terminator = &function.blocks[block].terminator;
        let mut branch_on = |id: &ValueId| -> [u64; ROWS] {
            let column = &self.columns[self.starts[*id]];
            mark(&mut self.undefined, active, |row| column.poison[row]);
            column.bits
        };
        match terminator {
            Terminator::Jump(to) => self.take_edge(block, *to, active),
            Terminator::Branch {
                condition,
                then,
                otherwise,
            } => {
                let bits = branch_on(condition);
                self.take_edge(block, *then, &from_fn(|row| active[row] & (bits[row] != 0)));
                self.take_edge(
                    block,
                    *otherwise,
                    &from_fn(|row| active[row] & (bits[row] == 0)),
                );
            }
            Terminator::Switch {
                value,
                default,
                cases,
            } => {
                let bits = branch_on(value);
                let mut rest = *active;
                for (case, to) in cases {
                    let case: u64 = case.try_into().unwrap_or_default();
                    self.take_edge(block, *to, &from_fn(|row| rest[row] & (bits[row] == case)));
                    rest = from_fn(|row| rest[row] & (bits[row] != case));
                }
                self.take_edge(block, *default, &rest);
            }
            Terminator::Return(Some(id))
                if !function.fn_attributes.contains(FnAttributes::NORETURN) =>
            {
                let result = function.values.next_idx();
                self.copy(self.lanes(*id), self.starts[result], active);
                self.constrain(result, &function.result_attributes, active);
            }
            Terminator::Return(None)
                if !function.fn_attributes.contains(FnAttributes::NORETURN) => {}
            Terminator::Invoke { .. } | Terminator::Resume(_) => {
                unreachable!("a function with a call has no columns")
            }
            Terminator::Return(_) | Terminator::Unreachable => {
                mark(&mut self.undefined, active, |_| true)
            }
        }
    }

    /// Sends `rows` along an edge, and sets the phis at its end for them.
    fn take_edge(&mut self, from: BlockId, to: BlockId, rows: &Mask) {
        let function = self.function;
        mark(&mut self.entering[to], rows, |_| true);
        for id in &function.blocks[to].body {
            let Definition::Phi(incoming, _) = &function.values[*id].definition else {
                break;
            };
            if let Some((_, value)) = incoming.iter().find(|(block, _)| *block == from) {
                self.copy(self.lanes(*value), self.starts[*id], rows);
            }
        }
    }
}

/// Poisons the rows that are in none of the `ranges`.
fn restrict(column: &mut Column, ranges: &[Range]) {
    let mut inside = NO_ROWS;
    for range in ranges {
        let [start, end] =
            [&range.start, &range.end].map(|bound| u64::try_from(bound).unwrap_or_default());
        mark(&mut inside, &ALL_ROWS, |row| {
            is_in_range(&start, &end, &column.bits[row])
        });
    }
    mark(&mut column.poison, &ALL_ROWS, |row| !inside[row]);
}

/// Applies `range`, `nofpclass` and `noundef` to a column.
fn constrain(
    column: &mut Column,
    format: Option<Format>,
    attributes: &Attributes,
    active: &Mask,
    undefined: &mut Mask,
) {
    if let Some(range) = &attributes.range {
        restrict(column, std::slice::from_ref(range));
    }
    if let Some(format) = format
        && attributes.nofpclass != 0
    {
        mark(&mut column.poison, active, |row| {
            let bits = column.bits[row].into();
            Number { format, bits }.class() & attributes.nofpclass != 0
        });
    }
    if attributes.noundef {
        mark(undefined, active, |row| column.poison[row]);
    }
}

/// For each kind of violation, the rows on which the target has it, provided that the source is
/// defined there. A row counts as the first kind that includes it.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub fn violations(source: &Columns<'_>, target: &Columns<'_>) -> [(Kind, Mask); 4] {
    let mut poison = NO_ROWS;
    let mut value = NO_ROWS;
    for (src, tgt) in source.result().iter().zip(target.result()) {
        for row in 0..ROWS {
            let must_match = !src.poison[row] & !source.trapped[row];
            poison[row] |= must_match & tgt.poison[row];
            value[row] |= must_match & (src.bits[row] != tgt.bits[row]);
        }
    }
    let termination = from_fn(|row| source.trapped[row] != target.trapped[row]);
    [
        (Kind::Ub, target.undefined),
        (Kind::Termination, termination),
        (Kind::Poison, poison),
        (Kind::Value, value),
    ]
}
