//! Turns a jump through a table into a `switch`.
//!
//! The length of a table is a guess. So the default of the `switch` must be shown to be unreachable.

use super::body::{Effect, Exit};
use super::control_flow::Site;
use super::round::Round;
use crate::frontend::machine::graph::{Graph, Kind, Node, mask};
use crate::frontend::machine::object::{Base, Element, Form, Object, Via};
use crate::ir::Op;

const MAX_ENTRIES: u128 = 4096;
/// How many blocks before the jump may hold the test of its index.
const MAX_GUARD_DISTANCE: usize = 3;

/// The number that an entry holds, at the file's own addresses.
fn entry_at(object: &Object, address: u64, size: u64) -> Option<u128> {
    let start = object.constant_at(
        crate::frontend::machine::object::Place::internal(address),
        size,
    )?;
    match object.contents(start..start + size)?[..] {
        [Element::Bytes(bytes)] => Some(
            bytes
                .iter()
                .rev()
                .fold(0, |high, byte| high << 8 | u128::from(*byte)),
        ),
        [Element::Pointer(place)] => object.address_of(place).map(u128::from),
        [Element::Relocated(at, relocation)]
            if relocation.via == Via::Address && relocation.form == Form::Relative(4) =>
        {
            let start = object.symbols[relocation.symbol?].address?;
            Some(
                start
                    .wrapping_add_signed(relocation.addend)
                    .wrapping_sub(at)
                    .into(),
            )
        }
        _ => None,
    }
}

/// The index in `address`, which is a table plus a multiple of that, and the address of the table.
fn index_in(graph: &mut Graph, address: Node) -> Option<(Node, Node)> {
    let [mut index, table] = graph.matching(Op::Add, address)?;
    graph.place(table)?;
    if let Some((unscaled, _)) = graph.with_constant(Op::Shl, index) {
        index = unscaled;
    }
    Some((index, table))
}

impl Round<'_> {
    /// `None` if `target` is not computed from one entry of a table. `known` has the targets that have blocks.
    pub fn jump_through_table(&mut self, target: Node, site: Site, known: &[Site]) -> Option<Exit> {
        let (object, graph) = (self.input.object, &mut self.body.graph);
        let mut leaves = graph.leaves(target);
        leaves.retain(|it| !matches!(graph.kind(*it), Kind::Constant(_) | Kind::Address(_)));
        let [entry] = leaves[..] else { return None };
        let address = *self.loaded_from.get(&entry)?;
        let (index, table) = index_in(graph, address)?;
        let Base::Internal(start) = graph.place(table)?.base else {
            return None;
        };
        let size = u64::from(graph.width(entry) / 8);
        let jump = self.step.instruction.as_ref()?.address;
        let function = object.symbol_around(jump)?.name.split('.').next()?;
        let evaluate = |graph: &mut Graph, root: Node, node: Node, bits: u128| {
            let known = |graph: &Graph, it: Node| {
                if it == node {
                    Some(bits)
                } else {
                    object.address_of(graph.place(it)?).map(u128::from)
                }
            };
            graph.evaluate(root, &known).map(|it| it as u64)
        };
        // An index that starts above 0 may have moved its offset into the address.
        let first =
            (start.wrapping_sub(evaluate(graph, address, index, 0)?) as i64 / size as i64) as u128;
        let greatest = graph.greatest(index).min(
            self.guarded_length()
                .map_or(MAX_ENTRIES, |it| it.saturating_sub(1)),
        );
        let graph = &mut self.body.graph;
        let mut cases = Vec::new();
        for count in 0..=greatest.min(MAX_ENTRIES) {
            let case = first.wrapping_add(count) & mask(64);
            let held =
                evaluate(graph, address, index, case).and_then(|it| entry_at(object, it, size));
            let to = held.and_then(|it| evaluate(graph, target, entry, it));
            // A table of functions is no jump table. The cold part of this function, as in `f.cold`, is its own.
            let is_label = |to: &u64| {
                let ends_function = object
                    .symbol_around(to - 1)
                    .filter(|it| it.addresses().is_some_and(|it| it.end == *to));
                let around = object
                    .symbol_around(*to)
                    .filter(|it| it.name != function || it.address != Some(*to));
                around
                    .into_iter()
                    .chain(ends_function)
                    .any(|it| it.name.split('.').next() == Some(function))
            };
            match to.filter(|it| *it > 0).filter(is_label) {
                // A case that cannot happen has the label at the function's end.
                Some(to)
                    if object
                        .symbol_around(to)
                        .is_none_or(|it| it.name.split('.').next() != Some(function)) => {}
                Some(to) => cases.push((case, to)),
                None => break,
            }
        }
        let targets = self.findings.tables.entry((site.copy, jump)).or_default();
        targets.extend(cases.iter().map(|(_, to)| *to));
        if cases.is_empty() {
            return None;
        }
        for step in self.steps.iter_mut().chain([&mut self.step]) {
            for effect in &mut step.effects {
                if let Effect::Load {
                    result,
                    is_table_entry,
                    ..
                } = effect
                {
                    *is_table_entry |= *result == entry;
                }
            }
        }
        let narrow = graph.unextended(index);
        let fits = mask(graph.width(narrow));
        cases.retain(|(case, to)| *case <= fits && known.contains(&site.at(*to)));
        let cases = cases
            .into_iter()
            .map(|(case, to)| (case, self.number_of(site.at(to))));
        Some(Exit::Switch {
            index: narrow,
            cases: cases.collect(),
        })
    }

    /// The number of entries, going by the last unsigned comparison with a constant before the jump.
    fn guarded_length(&self) -> Option<u128> {
        let (graph, blocks) = (&self.body.graph, &self.body.blocks);
        let mut block = self.block;
        for _ in 0..MAX_GUARD_DISTANCE {
            let before = *blocks[block].predecessors.first()?;
            if let Exit::Branch {
                condition, then, ..
            } = blocks[before].exit
                && let Some([low, high]) = graph.matching(Op::Ult, condition)
            {
                return if then == block {
                    graph.value(high)
                } else {
                    graph.value(low)?.checked_add(1)
                };
            }
            block = before;
        }
        None
    }
}
