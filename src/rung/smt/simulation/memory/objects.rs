//! The objects of a pair, and the ones that a provenance may name.

use super::bounds::Bounds;
use super::pointees::{OUTSIDE, ObjectSet, Pointees};
use super::private_allocas::private_allocas;
use crate::ir::{FnAttributes, Function, MemoryOp, Objects, Pair, Side, Type, Usage, ValueId};
use crate::rung::smt::simulation::{Lane, Simulator, Stop};
use crate::solver::terms::with_stack;
use crate::solver::words::{Kind, NAME_WIDTH, Sign, Word, Words};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

/// An `alloca` or a `byval` parameter of either function, or one of each that correspond.
pub struct Local {
    pub provenance: Word,
    pub address: Word,
    /// Its region of memory, which is 0 unless it is accessed only through pointers to it alone.
    pub region: usize,
    pub is_paired: bool,

    /// For each function, whether it has lifetime markers there.
    pub is_marked: [bool; 2],
}

#[derive(Default)]
pub struct ObjectTable {
    pub pointer_bits: u32,
    pub locals: Vec<Local>,
    pub local_of: FxHashMap<(Side, ValueId), usize>,
    /// The bit of each parameter, or 0 if it is no pointer.
    pub of_parameter: Vec<ObjectSet>,
    of_fresh_result: FxHashMap<(Side, ValueId), ObjectSet>,
    next_bit: u32,

    pub stack: ObjectSet,
    /// The stack objects that are no parameters.
    pub allocas: ObjectSet,
    /// The stack objects that have a region of their own.
    pub private: ObjectSet,
    /// The source's `noalias` parameters.
    pub noalias: ObjectSet,
    /// The target's parameters that it must not capture, and those that it `initializes`.
    pub uncaptured: ObjectSet,
    pub initialised: ObjectSet,
    /// What the target's attributes forbid it to read, and to write.
    pub forbidden: [ObjectSet; 2],
    /// Whether either function frees an object itself.
    pub has_free: bool,

    pointees: FxHashMap<Word, Pointees>,
    pub bounds: FxHashMap<Word, Bounds>,
    globals: FxHashMap<u32, Lane>,
    /// The number of the global that a provenance names.
    pub global_of: FxHashMap<Word, u32>,
}

/// A variable whose low bits are zero.
pub fn aligned_address(words: &mut Words, name: &str, width: u32, align: u64) -> Word {
    let zeros = align.max(1).ilog2().min(width - 2);
    let high = words.variable(name, width - zeros);
    let high = words.extend(Sign::Unsigned, width, high);
    words.scale(high, 1 << zeros)
}

impl ObjectTable {
    pub fn new(
        pair: &Pair,
        objects: &Objects,
        words: &mut Words,
        no_object: Word,
    ) -> Result<ObjectTable, Stop> {
        let values = pair
            .functions()
            .into_iter()
            .flat_map(|function| &function.values);
        let types = values
            .filter(|it| it.ty.has_pointer())
            .flat_map(|it| it.ty.first_class_parts());
        let spaces = IndexSet::<_>::from_iter(types.filter_map(Type::space));
        if spaces.len() > 1
            || spaces.iter().any(|it| {
                it.number != 0 || it.bits != it.index_bits || !(16..=64).contains(&it.bits)
            })
        {
            return Err(Stop::Unsupported(
                "an address space other than the default one",
            ));
        }
        let mut instructions = pair
            .functions()
            .into_iter()
            .flat_map(Function::memory_instructions);
        let mut table = ObjectTable {
            pointer_bits: spaces.first().map_or(u64::BITS, |it| it.bits),
            has_free: instructions.any(|(_, it)| it.frees()),
            ..ObjectTable::default()
        };
        table.add_locals(pair, objects, words)?;
        table.add_parameters(pair)?;
        let at_null = if pair.source.platform.is_null_valid {
            Pointees::outside_or(0)
        } else {
            Pointees::NONE
        };
        table.pointees.insert(no_object, at_null);
        Ok(table)
    }

    fn new_bit(&mut self) -> Result<ObjectSet, Stop> {
        let bit = 1 << self.next_bit;
        if bit == OUTSIDE {
            return Err(Stop::Unsupported(
                "more than 127 stack objects and pointer parameters",
            ));
        }
        self.next_bit += 1;
        Ok(bit)
    }

    fn add_locals(
        &mut self,
        pair: &Pair,
        objects: &Objects,
        words: &mut Words,
    ) -> Result<(), Stop> {
        let private = pair.functions().map(private_allocas);
        let mut sites = Vec::new();
        for side in Side::BOTH {
            let function = pair.functions()[side];
            for (&id, local) in &objects.locals[side] {
                let parameter = function.parameters.iter().find(|it| it.value == id);
                let align = match (function.values[id].definition.memory_op(), parameter) {
                    (Some(MemoryOp::Alloca { align, .. }), _) => *align,
                    (_, Some(parameter)) => parameter.attributes.pointer.align,
                    _ => continue,
                };
                sites.push((
                    local.first_object,
                    side == Side::Target,
                    side,
                    id,
                    align,
                    local.is_unmarked,
                ));
            }
        }
        sites.sort_by_key(|site| (site.0, site.1));
        for group in sites.chunk_by(|first, second| first.0 == second.0) {
            let bit = self.new_bit()?;
            self.stack |= bit;
            let is_private = group
                .iter()
                .all(|&(_, _, side, id, ..)| private[side].contains(&id));
            self.private |= if is_private { bit } else { 0 };
            let mut is_marked = [false; 2];
            for &(_, _, side, id, _, is_unmarked) in group {
                self.local_of.insert((side, id), self.locals.len());
                is_marked[side] = !is_unmarked;
            }
            // The target chooses the address of an object that both have.
            let (_, _, side, id, align, _) = group[group.len() - 1];
            let name = format!("%{}", pair.functions()[side].names[id]);
            let provenance = words.variable(format!("object of {name}"), NAME_WIDTH);
            self.pointees.insert(provenance, Pointees::only(bit));
            self.allocas |= if pair.functions()[side].values[id].definition.is_alloca() {
                bit
            } else {
                0
            };
            self.locals.push(Local {
                provenance,
                address: aligned_address(words, &name, self.pointer_bits, align),
                region: if is_private {
                    self.private.count_ones() as usize
                } else {
                    0
                },
                is_paired: group.len() > 1,

                is_marked,
            });
        }
        Ok(())
    }

    fn add_parameters(&mut self, pair: &Pair) -> Result<(), Stop> {
        let forbids = |flags: FnAttributes| pair.target.fn_attributes.intersects(flags);
        let kinds = [
            (
                Usage::NO_READ,
                FnAttributes::READS_NO_ARGUMENT,
                FnAttributes::READS_NO_OTHER,
            ),
            (
                Usage::NO_WRITE,
                FnAttributes::WRITES_NO_ARGUMENT,
                FnAttributes::WRITES_NO_OTHER,
            ),
        ];
        for (src, tgt) in pair.source.parameters.iter().zip(&pair.target.parameters) {
            let bit = match self.local_of.get(&(Side::Source, src.value)) {
                Some(local) => 1 << local,
                None if matches!(pair.source.values[src.value].ty, Type::Pointer(_)) => {
                    self.new_bit()?
                }
                None => 0,
            };
            self.of_parameter.push(bit);
            let if_so = |holds: bool| if holds { bit } else { 0 };
            let attributes = &tgt.attributes.pointer;
            self.noalias |= if_so(src.is_noalias() && !src.attributes.is_byval());
            self.uncaptured |= if_so(attributes.usage.intersects(Usage::CAPTURES_NONE));
            self.initialised |= if_so(!attributes.initializes.is_empty());
            for (forbidden, (usage, on_arguments, _)) in self.forbidden.iter_mut().zip(kinds) {
                *forbidden |= if_so(attributes.usage.contains(usage) || forbids(on_arguments));
            }
        }
        for (forbidden, (_, _, on_others)) in self.forbidden.iter_mut().zip(kinds) {
            *forbidden |= if forbids(on_others) { OUTSIDE } else { 0 };
        }
        Ok(())
    }

    pub fn region_count(&self) -> usize {
        1 + self.private.count_ones() as usize
    }

    pub fn region_of(&self, pointees: Pointees) -> usize {
        match pointees.tracked & self.private {
            0 => 0,
            private => self.locals[private.trailing_zeros() as usize].region,
        }
    }

    /// Whether each object of `inner` is one of `outer`. A parameter without `noalias` names no object of its own.
    pub fn has_all_of(&self, outer: Pointees, inner: Pointees) -> bool {
        let plain =
            self.of_parameter.iter().fold(0, |all, bit| all | bit) & !(self.stack | self.noalias);
        outer.includes(inner.without_bases(plain))
    }

    /// The objects that are not private, but for those in `excluded`.
    pub fn all_but(&self, excluded: ObjectSet) -> Pointees {
        Pointees::outside_or(!(OUTSIDE | self.private | excluded))
    }

    /// The objects that the instruction `id` allocates. Past the last bit they are untracked.
    pub fn allocated_by(&mut self, side: Side, id: ValueId) -> Pointees {
        if !self.of_fresh_result.contains_key(&(side, id)) {
            let bit = self.new_bit().unwrap_or(0);
            self.of_fresh_result.insert((side, id), bit);
        }
        match self.of_fresh_result[&(side, id)] {
            0 => Pointees::UNNAMED,
            bit => Pointees::only(bit),
        }
    }
}

impl Simulator<'_> {
    pub fn pointees(&mut self, provenance: Word) -> Pointees {
        if let Some(known) = self.memory.objects.pointees.get(&provenance) {
            return *known;
        }
        let pointees = match self.words[provenance].kind {
            Kind::Ite => {
                let [then, otherwise] = [1, 2].map(|at| self.words[provenance].operands[at]);
                with_stack(|| self.pointees(then).union(self.pointees(otherwise)))
            }
            _ => self.memory.objects.all_but(0),
        };
        self.memory.objects.pointees.insert(provenance, pointees);
        pointees
    }

    pub(in crate::rung::smt::simulation) fn pointees_of_all<'l>(
        &mut self,
        lanes: impl IntoIterator<Item = &'l Lane>,
    ) -> Pointees {
        let pointers = Vec::from_iter(
            lanes
                .into_iter()
                .filter(|it| it.provenance != self.memory.no_object),
        );
        pointers.iter().fold(Pointees::NONE, |all, lane| {
            all.union(self.pointees(lane.provenance))
        })
    }

    /// Says what a new provenance may name.
    pub(in crate::rung::smt::simulation) fn declare_pointees(
        &mut self,
        provenance: Word,
        pointees: Pointees,
    ) {
        self.memory
            .objects
            .pointees
            .entry(provenance)
            .or_insert(pointees);
    }

    /// The same, for `pointees` that depend on what has escaped. Only the source's run tells that of machine code.
    pub(in crate::rung::smt::simulation) fn declare_escaped_pointees(
        &mut self,
        provenance: Word,
        pointees: Pointees,
    ) {
        if !(self.is_lifted() && self.side == Side::Target) {
            self.declare_pointees(provenance, pointees);
        }
    }

    /// What a pointer from memory or from a callee may point to.
    pub(in crate::rung::smt::simulation) fn escaped_objects(&self) -> Pointees {
        Pointees::outside_or(self.state.escaped)
    }

    /// The objects that `pointees` may really overlap, if nothing says that `noalias` is kept.
    pub(in crate::rung::smt::simulation) fn widened(&self, pointees: Pointees) -> Pointees {
        let noalias = self.memory.objects.noalias;
        match pointees.as_set() {
            set if set & noalias != 0 => pointees.union(Pointees::outside_or(noalias)),
            set if set & OUTSIDE != 0 => pointees.union(Pointees::only(noalias)),
            _ => pointees,
        }
    }

    /// Whether the provenance may be that of a parameter which the target must not capture, or of a
    /// private object.
    pub(in crate::rung::smt::simulation) fn may_be_restricted(&mut self, provenance: Word) -> bool {
        let objects = &self.memory.objects;
        let restricted = objects.uncaptured | objects.private;
        provenance != self.memory.no_object && self.pointees(provenance).tracked & restricted != 0
    }

    pub(super) fn global_pointer(&mut self, number: u32) -> Lane {
        if let Some(known) = self.memory.objects.globals.get(&number) {
            return *known;
        }
        let global = self
            .objects
            .global(number)
            .expect("each global has a number");
        let width = self.memory.objects.pointer_bits;
        let start = aligned_address(
            &mut self.words,
            &format!("@{}", global.name),
            width,
            global.align,
        );
        let provenance = self
            .words
            .variable(format!("object of @{}", global.name), NAME_WIDTH);
        let pointer = Lane {
            provenance,
            ..self.plain(start)
        };
        let objects = &mut self.memory.objects;
        objects
            .pointees
            .insert(provenance, Pointees::global(number));
        objects.globals.insert(number, pointer);
        if !global.may_be_null {
            objects.global_of.insert(provenance, number);
            let least = self.words.constant(width, global.size.into());
            let size = if global.is_sized {
                least
            } else {
                self.unknown_size(provenance)
            };
            let is_smaller = self.words.less(Sign::Unsigned, size, least);
            let is_large_enough = self.words.not(is_smaller);
            self.facts.axiom(&mut self.words, is_large_enough);
            self.define_bounds(provenance, Bounds { start, size });
        }
        pointer
    }
}
