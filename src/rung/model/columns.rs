//! Runs a function without loops or undef on a column of inputs at once, one instruction at a time.

use super::arms::{self, Effect};
use super::compute::shape;
use super::floats::Number;
use super::interpreter::within;
use super::kernels::{self, Column, Mask, ROWS};
use crate::ir::{
    Attributes, BlockId, BlockOrder, Compute, Definition, Flags, FnAttributes, Format, Function,
    Mode, Op, Range, Scalar, Terminator, ValueId,
};
use index_vec::IndexVec;
use index_vec::index_vec;
use std::array::from_fn;

/// Past this many, the columns leave the cache and their memory starts to count.
const MOST_COLUMNS: usize = 8192;
const NOWHERE: Mask = [false; ROWS];

pub struct Columns<'a> {
    function: &'a Function,
    order: Vec<BlockId>,
    /// Where each value's lanes start in `columns`. The last entry is for the result, and then comes the end.
    starts: IndexVec<ValueId, usize>,
    columns: Vec<Column>,
    /// For each block, the rows that enter it.
    entering: IndexVec<BlockId, Mask>,
    pub undefined: Mask,
    pub trapped: Mask,
    /// The rows that met a choice, which only the scalar interpreter can follow.
    pub irregular: Mask,
}

fn mark(marks: &mut Mask, active: &Mask, when: impl Fn(usize) -> bool) {
    for row in 0..ROWS {
        marks[row] |= active[row] & when(row);
    }
}

impl<'a> Columns<'a> {
    pub fn new(function: &'a Function) -> Option<Columns<'a>> {
        let order = BlockOrder::of(function);
        let types = || {
            function
                .values
                .iter()
                .map(|value| &value.ty)
                .chain([&function.result])
        };
        let mut starts: IndexVec<ValueId, usize> = index_vec![0];
        types().for_each(|ty| _ = starts.push(starts[starts.len() - 1] + ty.lane_count()));
        let count = starts[starts.len() - 1];
        let is_irregular = |value: &crate::ir::Value| match &value.definition {
            Definition::Compute(own) if own.op != Op::Select => {
                own.mode != Mode::Lanes || own.allows_rewrites()
            }
            other => {
                matches!(other, Definition::Vector(_))
                    || other.flags() != Flags::NONE
                    || other.site().is_some()
            }
        };
        let is_allowed = function.platform.allows_vscale(function.platform.vscale);
        if !is_allowed || function.has_memory_or_calls() || function.values.iter().any(is_irregular)
        {
            return None;
        }
        if order.has_cycle()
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
        let entering = index_vec![NOWHERE; function.blocks.len()];
        let (undefined, trapped, irregular) = (NOWHERE, NOWHERE, NOWHERE);
        Some(Columns {
            function,
            order: order.blocks,
            starts,
            columns,
            entering,
            undefined,
            trapped,
            irregular,
        })
    }

    fn lanes(&self, id: ValueId) -> std::ops::Range<usize> {
        self.starts[id]..self.starts[id + 1]
    }

    pub fn result(&self) -> &[Column] {
        &self.columns[self.lanes(self.function.values.next_idx())]
    }

    pub fn run(&mut self, input: &[Column]) {
        let function = self.function;
        (self.undefined, self.trapped, self.irregular) = (NOWHERE, NOWHERE, NOWHERE);
        self.entering.raw.fill(NOWHERE);
        self.entering[0] = [true; ROWS];
        for (parameter, lanes) in function.parameter_lanes() {
            let own = self.lanes(parameter.value);
            self.columns[own].clone_from_slice(&input[lanes]);
            self.constrain(parameter.value, &parameter.attributes, &[true; ROWS]);
        }
        for place in 0..self.order.len() {
            let block = self.order[place];
            let mut active = self.entering[block];
            if active.contains(&true) {
                function.blocks[block]
                    .body
                    .iter()
                    .for_each(|id| self.instruction(*id, &mut active));
                self.terminator(block, &active);
            }
        }
    }

    fn constrain(&mut self, id: ValueId, attributes: &Attributes, active: &Mask) {
        let lanes = self.lanes(id);
        let format = self
            .function
            .values
            .get(id)
            .map_or(&self.function.result, |own| &own.ty)
            .format();
        self.columns[lanes]
            .iter_mut()
            .for_each(|column| constrain(column, format, attributes, active, &mut self.undefined));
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
        let (function, start) = (self.function, self.starts[id]);
        match &function.values[id].definition {
            Definition::Compute(compute) => self.compute(id, compute, active),
            Definition::Freeze(operand) => {
                self.copy(self.lanes(*operand), start, active);
                for lane in self.lanes(id) {
                    mark(&mut self.irregular, active, |row| {
                        self.columns[lane].poison[row]
                    });
                }
            }
            Definition::Extract { aggregate, path } => {
                let (lanes, first) = (
                    function.values[*aggregate].ty.lanes_at(path),
                    self.starts[*aggregate],
                );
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
                mark(
                    if function.fn_attributes.contains(FnAttributes::WILLRETURN) {
                        &mut self.undefined
                    } else {
                        &mut self.trapped
                    },
                    active,
                    |_| true,
                );
                *active = NOWHERE;
            }
            Definition::Vector(_) => unreachable!("a function that has one is not run by column"),
            // A phi is written on each edge that leads to it.
            Definition::Phi(..) | Definition::Argument | Definition::Constant(_) => {}
        }
    }

    fn compute(&mut self, id: ValueId, compute: &Compute, active: &Mask) {
        let (lanes, count) = (
            self.lanes(id),
            compute
                .operands
                .iter()
                .map(|own| self.lanes(*own).len())
                .max()
                .unwrap_or(0),
        );
        match count {
            1 if compute
                .operands
                .iter()
                .all(|own| self.lanes(*own).len() == 1) =>
            {
                self.apply(id, compute, 0, lanes.clone(), active)
            }
            _ if self.function.values[id].ty.is_vector() => lanes
                .clone()
                .enumerate()
                .for_each(|(at, out)| self.apply(id, compute, at, out..out + 1, active)),
            _ => mark(&mut self.irregular, active, |_| true),
        }
        if let Some(site) = &compute.site {
            self.columns[lanes]
                .iter_mut()
                .filter(|_| !site.ranges.is_empty())
                .for_each(|column| restrict(column, &site.ranges));
            self.constrain(id, &site.result, active);
        }
    }

    /// Fills the columns at `lanes` from lane `at` of the operands.
    fn apply(
        &mut self,
        id: ValueId,
        compute: &Compute,
        at: usize,
        lanes: std::ops::Range<usize>,
        active: &Mask,
    ) {
        let shape = shape(self.function, id, compute);
        let (before, rest) = self.columns.split_at_mut(lanes.start);
        let (out, after) = rest.split_at_mut(lanes.len());
        let column = |operand: &ValueId| match (self.starts[*operand] + at)
            .min(self.starts[*operand + 1] - 1)
        {
            at if at < lanes.start => &before[at],
            at => &after[at - lanes.end],
        };
        let last = compute.operands.len() - 1;
        let mut operands: [&Column; 3] = from_fn(|at| column(&compute.operands[at.min(last)]));
        let mut passed = Vec::new();
        if let Some(site) = compute
            .site
            .as_ref()
            .filter(|site| !site.arguments.iter().all(Attributes::constrain_nothing))
        {
            passed.extend(operands.map(Column::clone));
            passed
                .iter_mut()
                .zip(&site.arguments)
                .for_each(|(each, own)| {
                    constrain(each, shape.format, own, active, &mut self.undefined)
                });
            operands = from_fn(|at| &passed[at]);
        }
        let mut undefined = NOWHERE;
        if !matches!(out, [_]) || !kernels::apply(shape, operands, &mut out[0], &mut undefined) {
            for row in (0..ROWS).filter(|row| active[*row]) {
                let lanes =
                    operands.map(|column| (!column.poison[row]).then(|| column.bits[row].into()));
                match arms::apply(shape, &lanes.each_ref()[..=last]) {
                    Effect::Gives(result) => {
                        out.iter_mut().zip(result).for_each(|(column, lane)| {
                            column.poison[row] = lane.is_none();
                            column.bits[row] =
                                lane.and_then(|bits| bits.try_into().ok()).unwrap_or(0);
                        })
                    }
                    Effect::Poison(_) => {
                        out.iter_mut().for_each(|column| column.poison[row] = true)
                    }
                    Effect::Undefined(_) => undefined[row] = true,
                    Effect::AnyOf(_) | Effect::Unspecified(_) | Effect::Unknown => {
                        self.irregular[row] = true
                    }
                }
            }
        }
        mark(&mut self.undefined, active, |row| undefined[row]);
    }

    fn terminator(&mut self, block: BlockId, active: &Mask) {
        let function = self.function;
        let terminator = &function.blocks[block].terminator;
        let mut decided = |id: &ValueId| -> [u64; ROWS] {
            let column = &self.columns[self.starts[*id]];
            mark(&mut self.undefined, active, |row| column.poison[row]);
            column.bits
        };
        match terminator {
            Terminator::Jump(to) => self.leave(block, *to, active),
            Terminator::Branch {
                condition,
                then,
                otherwise,
            } => {
                let bits = decided(condition);
                self.leave(block, *then, &from_fn(|row| active[row] & (bits[row] != 0)));
                self.leave(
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
                let (bits, mut rest) = (decided(value), *active);
                for (case, to) in cases {
                    let case: u64 = case.try_into().unwrap_or_default();
                    self.leave(block, *to, &from_fn(|row| rest[row] & (bits[row] == case)));
                    rest = from_fn(|row| rest[row] & (bits[row] != case));
                }
                self.leave(block, *default, &rest);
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

    fn leave(&mut self, from: BlockId, to: BlockId, rows: &Mask) {
        let function = self.function;
        mark(&mut self.entering[to], rows, |_| true);
        for id in &function.blocks[to].body {
            let Definition::Phi(arms, _) = &function.values[*id].definition else {
                break;
            };
            if let Some((_, arm)) = arms.iter().find(|(block, _)| *block == from) {
                self.copy(self.lanes(*arm), self.starts[*id], rows);
            }
        }
    }
}

fn restrict(column: &mut Column, ranges: &[Range]) {
    let mut inside = NOWHERE;
    for range in ranges {
        let [start, end] =
            [&range.start, &range.end].map(|bound| u64::try_from(bound).unwrap_or_default());
        mark(&mut inside, &[true; ROWS], |row| {
            within(&start, &end, &column.bits[row])
        });
    }
    mark(&mut column.poison, &[true; ROWS], |row| !inside[row]);
}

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
    if let Some(format) = format.filter(|_| attributes.nofpclass != 0) {
        mark(&mut column.poison, active, |row| {
            Number {
                format,
                bits: column.bits[row].into(),
            }
            .class()
                & attributes.nofpclass
                != 0
        });
    }
    if attributes.noundef {
        mark(undefined, active, |row| column.poison[row]);
    }
}
