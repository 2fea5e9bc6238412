//! Memory, as a log of writes that both functions share for as long as they write the same.
//!
//! | File | Job |
//! |---|---|
//! | `objects` | The objects of the pair, and which of them a pointer may point to |
//! | `pointees`, `bounds`, `private_allocas` | Sets of objects, their places, and those that are accessed by name alone |
//! | `pointers` | `getelementptr`, comparisons and casts |
//! | `addresses` | The provenance of an address in machine code |
//! | `locations` | Ranges of bytes, and when two are apart |
//! | `log` | The versions of memory |
//! | `reading` | What a version holds at a location |
//! | `comparison` | That a version of the target refines one of the source |
//! | `versions` | When machine code has come to a version of the source |
//! | `accesses` | That an access of the target is allowed, mostly because the source makes it too |
//! | `captures` | That the target captures a parameter only where the source does |
//! | `type_tags` | `!tbaa` tags that only the target has |
//! | `scopes` | Alias scopes that only the target has |
//! | `transfers` | Loads, stores, copies and fills |
//! | `sweeps` | Loops that fill or copy an array |
//! | `lifetimes` | Allocation, lifetime markers and `free` |

mod accesses;
mod addresses;
mod bounds;
mod captures;
mod comparison;
mod lifetimes;
mod locations;
mod log;
mod objects;
mod pointees;
mod pointers;
mod private_allocas;
mod reading;
mod scopes;
mod sweeps;
mod transfers;
mod type_tags;
mod versions;

pub use accesses::{Access, AccessKind};
pub use comparison::Place;
pub use lifetimes::members;
pub use locations::{Extent, Location, Tags};
pub use log::{Change, Content, Entry, Havoc, Version};
pub use pointees::{OUTSIDE, ObjectSet, Pointees};
pub use sweeps::{Sweep, Swept};

use super::obligations::Validity;
use super::table::Table;
use super::{Obligation, Simulator, Stop, Value};
use crate::ir::{MemoryInstruction, MemoryOp, Objects, Pair, Side, ValueId};
use crate::solver::words::{MAX_WIDTH, NAME_WIDTH, Word, Words};
use smallvec::SmallVec;

/// The size of the widest scalar.
pub const MAX_SCALAR_BYTES: u64 = MAX_WIDTH as u64 / 8;

pub struct Memory {
    /// The provenance of null, and of anything that is no pointer.
    pub no_object: Word,
    /// The provenance of an address in machine code that may lie in any object.
    any_object: Word,
    addresses: addresses::Addresses,
    versions: versions::SharedVersions,
    /// For machine code, the loads of bytes that are not known, by their memory and their address without a constant.
    unknown_loads: rustc_hash::FxHashMap<(Word, Word), Vec<Word>>,
    pub log: log::Log,
    pub objects: objects::ObjectTable,
    pub accesses: accesses::Accesses,
    /// Where each function has written so far, for the frame of a loop.
    pub written: Vec<(Side, Extent)>,
    /// Where the source has stored a pointer that may be based on a parameter with `captures`, by its
    /// provenance, and the condition that it is poison.
    captured: Table<Word, (Validity, Word)>,
    tags: locations::TagTable,
    new_tags: Vec<type_tags::NewTag>,
    scoped: scopes::Scoped,
    /// Whether some write is a whole loop's, so that samples say nothing of its size.
    has_sweeps: bool,
    /// The objects that were copied while they might hold undef. A load of the copy reads them as they were then.
    copied_uninitialised: ObjectSet,
    /// Whether a load has given up at a merge of memories.
    pub has_stopped_at_merge: bool,
    overlaps: lifetimes::Overlaps,
}

#[derive(Clone)]
pub struct Checkpoint {
    pub accesses: usize,
    pub written: usize,
    scoped: usize,
    captured: usize,
    new_tags: usize,
    versions: usize,
}

impl Memory {
    pub fn new(pair: &Pair, objects: &Objects, words: &mut Words) -> Result<Memory, Stop> {
        let no_object = words.variable("no object", NAME_WIDTH);
        Ok(Memory {
            no_object,
            any_object: words.variable("any object", NAME_WIDTH),
            addresses: Default::default(),
            versions: Default::default(),
            unknown_loads: Default::default(),
            log: log::Log::default(),
            objects: objects::ObjectTable::new(pair, objects, words, no_object)?,
            accesses: Default::default(),
            written: Vec::new(),
            captured: Table::default(),
            tags: locations::TagTable::new(pair),
            scoped: scopes::Scoped::new(pair),
            overlaps: Default::default(),
            has_sweeps: false,
            copied_uninitialised: 0,
            has_stopped_at_merge: false,
            new_tags: Vec::new(),
        })
    }

    /// The contents of each region on entry.
    pub fn initial_versions(&mut self, words: &mut Words) -> SmallVec<[Version; 4]> {
        let regions = 0..self.objects.region_count();
        regions.map(|_| self.log.initial(words)).collect()
    }

    /// Whether the target has scopes that hold only up to their next declaration.
    fn renews_target_scopes(&self) -> bool {
        self.tags.renews_scopes && self.scoped.are_in_target
    }

    pub fn has_new_scopes(&self) -> bool {
        self.scoped.are_new
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            accesses: self.accesses.len(),
            written: self.written.len(),
            captured: self.captured.len(),
            scoped: self.scoped.accesses.len(),
            new_tags: self.new_tags.len(),
            versions: self.versions.of_source.len(),
        }
    }

    pub fn roll_back(&mut self, checkpoint: &Checkpoint) {
        self.accesses.truncate(checkpoint.accesses);
        self.written.truncate(checkpoint.written);
        self.captured.truncate(checkpoint.captured);
        self.scoped.accesses.truncate(checkpoint.scoped);
        self.scoped.pending.clear();
        self.new_tags.truncate(checkpoint.new_tags);
        self.versions.of_source.truncate(checkpoint.versions);
    }
}

impl Simulator<'_> {
    pub(super) fn memory_instruction(
        &mut self,
        id: ValueId,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<Value, Stop> {
        match &instruction.op {
            MemoryOp::Global(index) => {
                return Ok(
                    [self.global_pointer(self.objects.global_numbers[self.side][*index])].into(),
                );
            }
            MemoryOp::Members => return Ok(operands.iter().flatten().copied().collect()),
            MemoryOp::Identity | MemoryOp::ThreadLocal => return Ok(operands[0].clone()),
            MemoryOp::Gep { flags, strides, .. } => return self.gep(*flags, strides, operands),
            MemoryOp::Compare(op, flags) => {
                return self.compare_pointers(id, *op, *flags, operands);
            }
            MemoryOp::ToInteger | MemoryOp::ToAddress | MemoryOp::FromInteger | MemoryOp::Mask => {
                return self.cast_pointer(id, &instruction.op, operands);
            }
            MemoryOp::Alloca { size, align, .. } => {
                return self.alloca(id, *size, *align, operands);
            }
            MemoryOp::Allocate { family, is_zeroed } => {
                return self.allocate(id, *family, *is_zeroed, operands);
            }
            MemoryOp::Load(access) => return self.load(id, access, operands[0][0]),
            MemoryOp::MaskedLoad | MemoryOp::MaskedStore => {
                return self.masked_access(id, instruction, operands);
            }
            MemoryOp::Store(access) => self.store(
                instruction.operands[0],
                access,
                &operands[0],
                operands[1][0],
            )?,
            MemoryOp::Copy | MemoryOp::Move | MemoryOp::Fill => {
                self.transfer(instruction, operands)?
            }
            MemoryOp::LifetimeStart => self.lifetime_marker(operands[0][0], true)?,
            MemoryOp::LifetimeEnd => self.lifetime_marker(operands[0][0], false)?,
            MemoryOp::Free(family) => self.free(*family, operands)?,
            MemoryOp::Marker => self.declare_scopes(id)?,
            MemoryOp::Assume(bundles) => self.assume_bundles(bundles, &operands[1..])?,
            MemoryOp::TailCall { accesses_escaped } => {
                let mut reach = self.pointees_of_all(operands.iter().flatten());
                reach.tracked |= if *accesses_escaped {
                    self.state.escaped
                } else {
                    0
                };
                self.require_true(
                    Obligation::Tail,
                    !self.is_following() || reach.tracked & self.memory.objects.stack == 0,
                )?;
            }
            MemoryOp::Violation(_) => {
                let operand = operands.first().map(|it| it[0]);
                if self.is_following() || !operand.is_some_and(|it| self.may_be_undef(it)) {
                    let is_harmless = operand.map_or(Word::FALSE, |lane| {
                        let is_zero = self.words.is_zero(lane.bits);
                        self.words.or(is_zero, lane.poison)
                    });
                    self.undefined_unless(Obligation::Defined, is_harmless)?;
                }
            }
        }
        Ok(Value::new())
    }

    /// The obligations about memory that need both functions to have run to their ends.
    pub fn check_whole_run(&mut self) -> Result<(), Stop> {
        self.check_overlapping_lifetimes()?;
        self.check_outlasting_objects()?;
        self.check_new_tags()
    }
}
