//! The objects of a pair, and the ones that a provenance may name.

use crate::ir::{
    Definition, FnAttributes, Function, MemoryOp, Objects, Op, Pair, Side, Type, Usage, ValueId,
};
use crate::rung::smt::simulation::{Lane, Simulator, Stop};
use crate::solver::terms::with_stack;
use crate::solver::words::{Kind, Linear, NAME_WIDTH, Sign, Word, Words};
use indexmap::IndexSet;
use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

/// A bit for each *tracked* object: first the stack objects, then what each pointer parameter
/// points to, and then the results of each call that allocates.
pub type ObjectSet = u128;

/// In [`State::uninitialised`](crate::rung::smt::simulation::State), all the untracked objects.
pub const OUTSIDE: ObjectSet = 1 << (ObjectSet::BITS - 1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Globals {
    None,
    One(u32),
    Any,
}

/// The objects that a pointer may access. A `noalias` parameter counts as an object of its own, so
/// two of these are apart only for accesses that the source makes. See [`Simulator::widened`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointees {
    pub tracked: ObjectSet,
    globals: Globals,
    /// The objects of the caller and of callees, and `errno`.
    unnamed: bool,
    /// Whether the pointer may be based on no parameter, and yet point to an untracked object.
    is_foreign: bool,
}

impl Pointees {
    pub const NONE: Pointees = Pointees::only(0);
    pub const UNNAMED: Pointees = Pointees {
        unnamed: true,
        is_foreign: true,
        ..Pointees::NONE
    };
    pub const ALL: Pointees = Pointees::outside_or(!OUTSIDE);

    pub const fn only(tracked: ObjectSet) -> Pointees {
        Pointees {
            tracked,
            globals: Globals::None,
            unnamed: false,
            is_foreign: false,
        }
    }

    /// These tracked objects, and every untracked one.
    pub const fn outside_or(tracked: ObjectSet) -> Pointees {
        Pointees {
            tracked,
            globals: Globals::Any,
            unnamed: true,
            is_foreign: true,
        }
    }

    /// What a parameter without `noalias` points to.
    pub fn of_parameter(bit: ObjectSet) -> Pointees {
        Pointees {
            is_foreign: bit == 0,
            ..Pointees::outside_or(bit)
        }
    }

    /// The parameters and tracked objects that the pointer may be based on, with [`OUTSIDE`] for all
    /// else.
    pub fn bases(self) -> ObjectSet {
        self.tracked | if self.is_foreign { OUTSIDE } else { 0 }
    }

    pub fn union(self, second: Pointees) -> Pointees {
        let globals = match (self.globals, second.globals) {
            (Globals::None, only) | (only, Globals::None) => only,
            (first, second) if first == second => first,
            _ => Globals::Any,
        };
        Pointees {
            tracked: self.tracked | second.tracked,
            globals,
            unnamed: self.unnamed || second.unnamed,
            is_foreign: self.is_foreign || second.is_foreign,
        }
    }

    pub fn includes(self, second: Pointees) -> bool {
        self.union(second) == self
    }

    pub fn overlaps(self, second: Pointees) -> bool {
        let share_global = match (self.globals, second.globals) {
            (Globals::None, _) | (_, Globals::None) => false,
            (Globals::One(first), Globals::One(second)) => first == second,
            _ => true,
        };
        self.tracked & second.tracked != 0 || share_global || self.unnamed && second.unnamed
    }

    pub fn is_within(self, tracked: ObjectSet) -> bool {
        Pointees::only(tracked).includes(self)
    }

    /// The tracked objects, with [`OUTSIDE`] for all others.
    pub fn as_set(self) -> ObjectSet {
        self.tracked
            | if self.is_within(self.tracked) {
                0
            } else {
                OUTSIDE
            }
    }
}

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

/// What is known of an object: where it starts, and its size.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub start: Word,
    pub size: Word,
}

#[derive(Default)]
pub struct Catalogue {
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

/// The `alloca`s whose pointers are never captured, and never mixed with those to other objects.
fn private_allocas(function: &Function) -> FxHashSet<ValueId> {
    let shared = function.values.len();
    let mut classes = UnionFind::<usize>::new(shared + 1);
    let is_pointer = |id: &ValueId| {
        let value = &function.values[*id];
        value.ty.has_pointer() && !matches!(value.definition, Definition::Constant(_))
    };
    let mut allocas = Vec::new();
    for (id, value) in function.values.iter_enumerated() {
        let mut operands = value.definition.operands();
        use MemoryOp::*;
        let joined = match (&value.definition, value.definition.memory_op()) {
            (_, Some(Alloca { .. })) => {
                allocas.push(id);
                continue;
            }
            (_, Some(Gep { .. } | Identity)) | (Definition::Phi(..), _) => id.index(),
            (Definition::Compute(compute), _) if compute.op == Op::Select => id.index(),
            (
                _,
                Some(
                    Load(_)
                    | Compare(..)
                    | Copy
                    | Move
                    | Fill
                    | LifetimeStart
                    | LifetimeEnd
                    | TailCall { .. },
                ),
            ) => {
                operands.clear();
                shared
            }
            (_, Some(Store(_))) => {
                operands.truncate(1);
                shared
            }
            (Definition::Call(call), _) => {
                let mut arguments = call.site.arguments.iter();
                operands.retain(|_| !arguments.next().is_some_and(|it| it.is_byval()));
                shared
            }
            _ => shared,
        };
        for member in operands.into_iter().chain([id]).filter(is_pointer) {
            classes.union(joined, member.index());
        }
    }
    for returned in function
        .blocks
        .iter()
        .filter_map(|block| block.terminator.operand())
    {
        classes.union(shared, returned.index());
    }
    let mut members = FxHashMap::from_iter([(classes.find(shared), 1)]);
    for id in &allocas {
        *members.entry(classes.find(id.index())).or_default() += 1;
    }
    allocas
        .into_iter()
        .filter(|id| members[&classes.find(id.index())] == 1)
        .collect()
}

/// A variable whose low bits are zero.
pub fn aligned_address(words: &mut Words, name: &str, width: u32, align: u64) -> Word {
    let zeros = align.max(1).ilog2().min(width - 2);
    let high = words.variable(name, width - zeros);
    let high = words.extend(Sign::Unsigned, width, high);
    words.scale(high, 1 << zeros)
}

impl Catalogue {
    pub fn new(
        pair: &Pair,
        objects: &Objects,
        words: &mut Words,
        no_object: Word,
    ) -> Result<Catalogue, Stop> {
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
        let mut catalogue = Catalogue {
            pointer_bits: spaces.first().map_or(u64::BITS, |it| it.bits),
            has_free: instructions.any(|(_, it)| it.frees()),
            ..Catalogue::default()
        };
        catalogue.add_locals(pair, objects, words)?;
        catalogue.add_parameters(pair)?;
        let at_null = if pair.source.platform.is_null_valid {
            Pointees::outside_or(0)
        } else {
            Pointees::NONE
        };
        catalogue.pointees.insert(no_object, at_null);
        Ok(catalogue)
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
    pub fn declare_pointees(&mut self, provenance: Word, pointees: Pointees) {
        self.memory
            .objects
            .pointees
            .entry(provenance)
            .or_insert(pointees);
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
        objects.pointees.insert(
            provenance,
            Pointees {
                globals: Globals::One(number),
                is_foreign: true,
                ..Pointees::NONE
            },
        );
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

    /// No object is larger than half the address space.
    fn unknown_size(&mut self, provenance: Word) -> Word {
        let width = self.memory.objects.pointer_bits;
        let size = self.words.apply("size", width - 1, &[provenance]);
        self.words.extend(Sign::Unsigned, width, size)
    }

    /// Records the bounds of an object, and that it neither holds null nor wraps.
    pub(super) fn define_bounds(&mut self, provenance: Word, bounds: Bounds) {
        if self
            .memory
            .objects
            .bounds
            .insert(provenance, bounds)
            .is_some()
        {
            return;
        }
        let [start, size] =
            [bounds.start, bounds.size].map(|it| self.words.integer(it, Sign::Unsigned));
        let least = Linear::constant((!self.pair.source.platform.is_null_valid).into());
        let width = self.memory.objects.pointer_bits;
        let fits = start
            .plus(1, &size)
            .and_then(|end| self.words.fits(&end, Sign::Unsigned, width));
        for axiom in [self.words.at_most(&least, &start), fits]
            .into_iter()
            .flatten()
        {
            // A constant size that no object can have gives no axiom.
            if axiom != Word::FALSE && self.words.is_natural(bounds.size) {
                self.facts.axiom(&mut self.words, axiom);
            }
        }
    }

    pub(in crate::rung::smt::simulation) fn bounds(&mut self, provenance: Word) -> Bounds {
        if let Some(known) = self.memory.objects.bounds.get(&provenance) {
            return *known;
        } else if self.words[provenance].kind == Kind::Ite {
            let [selector, then, otherwise] =
                [0, 1, 2].map(|at| self.words[provenance].operands[at]);
            let [then, otherwise] = [then, otherwise].map(|arm| with_stack(|| self.bounds(arm)));
            let start = self.words.ite(selector, then.start, otherwise.start);
            let size = self.words.ite(selector, then.size, otherwise.size);
            self.memory
                .objects
                .bounds
                .insert(provenance, Bounds { start, size });
            return Bounds { start, size };
        }
        let start = self
            .words
            .apply("start", self.memory.objects.pointer_bits, &[provenance]);
        let bounds = Bounds {
            start,
            size: self.unknown_size(provenance),
        };
        self.define_bounds(provenance, bounds);
        bounds
    }
}
