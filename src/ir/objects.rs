//! Numbers the blocks of memory that a pair names, so that a block has the same number in both functions.

use super::{
    Attributes, BlockOrder, Definition, Function, Global, MemoryOp, Pair, Side, TAG_BITS, Usage,
    ValueId,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// The block that holds `errno`. The globals follow it, and then the blocks that only a caller knows.
pub const ERRNO_OBJECT: u32 = 1;
/// From here on, blocks are made by the functions themselves, and may become known outside.
pub const FIRST_LOCAL: u32 = 1 << 14;
/// From here on, they cannot.
pub const FIRST_PRIVATE: u32 = 1 << 15;

/// An instruction that makes a block, or a `byval` parameter.
#[derive(Clone, Copy, Debug)]
pub struct Local {
    /// The first block that it makes.
    pub block: u32,
    /// The other function makes blocks of the same numbers.
    pub is_paired: bool,
    /// It is dead until `llvm.lifetime.start`.
    pub starts_dead: bool,
    /// No marker starts or ends its life.
    pub is_unmarked: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Objects {
    pub globals: Vec<Arc<Global>>,
    /// For the source and for the target, the block of each of its globals.
    pub blocks: [Vec<u32>; 2],
    pub locals: [FxHashMap<ValueId, Local>; 2],
    /// How far apart the blocks are that one instruction makes, each time that it is run.
    pub stride: u32,
    /// For each parameter, the tag of the pointers that are based on it. It is 0 if nothing turns on that.
    pub tags: Vec<u32>,
}

/// An instruction that makes a block, with what a partner must have in common with it.
struct Maker<'f> {
    id: ValueId,
    /// The place of a `byval` parameter, whose block the caller has filled.
    parameter: Option<usize>,
    name: &'f str,
    is_heap: bool,
    size: Option<u64>,
    /// The bytes that an allocator is asked for, if constant. Partners may differ in it.
    request: Option<u64>,
    align: u64,
    is_private: bool,
}

/// Two functions may pair their locals in any way: a poor way only loses a proof.
impl Objects {
    pub fn of(pair: &Pair) -> Objects {
        Objects::new(pair, false)
    }

    /// An induction compares the blocks that no caller sees, too.
    pub fn with_private_pairs(pair: &Pair) -> Objects {
        Objects::new(pair, true)
    }

    fn new(pair: &Pair, pairs_private: bool) -> Objects {
        let mut objects = Objects {
            tags: tags(pair),
            ..Objects::default()
        };
        objects.number_globals(pair);
        let [sources, targets] = pair.functions().map(makers);
        let mut partners: Vec<Option<usize>> = vec![None; targets.len()];
        let same_name = |own: &Maker<'_>, other: &Maker<'_>| {
            own.name == other.name && !own.name.starts_with(|first: char| first.is_ascii_digit())
        };
        let same_request = |own: &Maker<'_>, other: &Maker<'_>| {
            own.request.is_some() && own.request == other.request
        };
        let best_first: [fn(&Maker<'_>, &Maker<'_>) -> bool; 3] =
            [same_name, same_request, |_, _| true];
        for is_alike in best_first {
            for (at, target) in targets
                .iter()
                .enumerate()
                .filter(|(_, own)| pairs_private || !own.is_private || own.is_heap)
            {
                let suits = |(own_at, own): &(usize, &Maker<'_>)| {
                    (own.parameter, own.is_heap, own.size)
                        == (target.parameter, target.is_heap, target.size)
                        && (own.is_heap
                            || (pairs_private || !own.is_private) && own.align <= target.align)
                        && is_alike(own, target)
                        && !partners.contains(&Some(*own_at))
                };
                partners[at] = partners[at].or(sources
                    .iter()
                    .enumerate()
                    .find(suits)
                    .map(|(own_at, _)| own_at));
            }
        }
        let number = |at: usize| partners[at].unwrap_or(sources.len() + at);
        let is_shared = |number: usize| {
            sources.get(number).is_some_and(|own| !own.is_private)
                || targets.iter().enumerate().any(|(at, own)| {
                    !own.is_private && partners[at].unwrap_or(sources.len() + at) == number
                })
        };
        let numbered = [
            sources.iter().zip(0..).collect::<Vec<_>>(),
            targets.iter().zip((0..).map(number)).collect(),
        ];
        for ((locals, function), makers) in objects
            .locals
            .iter_mut()
            .zip(pair.functions())
            .zip(numbered)
        {
            let starts = function
                .memory_instructions()
                .filter(|(_, own)| own.op == MemoryOp::LifetimeStart);
            let started: FxHashSet<ValueId> = starts.map(|(_, own)| own.operands[0]).collect();
            let ends = function
                .memory_instructions()
                .filter(|(_, own)| own.op == MemoryOp::LifetimeEnd);
            let ended: FxHashSet<ValueId> = ends.map(|(_, own)| own.operands[0]).collect();
            for (maker, number) in makers {
                let block = if is_shared(number) {
                    FIRST_LOCAL
                } else {
                    FIRST_PRIVATE
                } + number as u32;
                let (is_paired, starts_dead) = (
                    partners.contains(&Some(number)),
                    started.contains(&maker.id),
                );
                locals.insert(
                    maker.id,
                    Local {
                        block,
                        is_paired,
                        starts_dead,
                        is_unmarked: !starts_dead && !ended.contains(&maker.id),
                    },
                );
            }
        }
        Objects {
            stride: (sources.len() + targets.len()) as u32,
            ..objects
        }
    }

    /// A constant whose address means nothing may have another name in the target.
    fn number_globals(&mut self, pair: &Pair) {
        let [source, target] = pair.functions();
        let changed = changed_tables(source, target);
        self.globals = source.globals.clone();
        self.blocks[Side::Source] = (ERRNO_OBJECT + 1..).take(self.globals.len()).collect();
        for global in &target.globals {
            let is_alike = |own: &Global| own.is_like(global) && !changed.contains(&*own.name);
            let is_renamed = |(own, block): (&Arc<Global>, &u32)| {
                let is_plain = |cell: &super::Cell| matches!(cell, super::Cell::Data(_));
                own.may_be_merged
                    && global.may_be_merged
                    && own
                        .contents
                        .as_ref()
                        .is_some_and(|cells| cells.iter().all(is_plain))
                    && is_alike(own)
                    && own.align <= global.align
                    && !self.blocks[1].contains(block)
                    && !target
                        .globals
                        .iter()
                        .any(|other| other.name == own.name && is_alike(other))
            };
            let same = source
                .globals
                .iter()
                .position(|own| own.name == global.name && is_alike(own));
            let at = same
                .or(source
                    .globals
                    .iter()
                    .zip(&self.blocks[Side::Source])
                    .position(is_renamed))
                .unwrap_or_else(|| {
                    self.globals.push(global.clone());
                    self.globals.len() - 1
                });
            // Passes raise the alignment of a global that they define.
            if global.is_exact && global.align > self.globals[at].align {
                Arc::make_mut(&mut self.globals[at]).align = global.align;
            }
            self.blocks[1].push(ERRNO_OBJECT + 1 + at as u32);
        }
    }

    pub fn global(&self, block: u32) -> Option<&Global> {
        self.globals
            .get(block.checked_sub(ERRNO_OBJECT + 1)? as usize)
            .map(|own| &**own)
    }

    pub fn global_objects(&self) -> std::ops::Range<u32> {
        ERRNO_OBJECT + 1..ERRNO_OBJECT + 1 + self.globals.len() as u32
    }

    /// The block of a global that the initialiser of `holder` names.
    pub fn object_named(&self, holder: u32, name: &str) -> Option<u32> {
        let side = self.blocks.iter().find(|own| own.contains(&holder))?;
        side.iter()
            .copied()
            .find(|block| self.global(*block).is_some_and(|own| own.name == name))
    }

    /// The block that an instruction makes when it has been run `count` times before. Numbers can run out.
    pub fn nth_object(&self, local: Local, count: u32) -> Option<u32> {
        let offset = count.checked_mul(self.stride)?;
        (local.block % FIRST_LOCAL + offset < FIRST_LOCAL).then_some(local.block + offset)
    }
}

impl Global {
    /// Whether code that relies on `other` can rely on this in its place.
    pub fn keeps_attributes_of(&self, other: &Global) -> bool {
        self.align >= other.align
            && self.is_thread_local == other.is_thread_local
            && (self.is_sized || !other.is_sized)
            && (other.may_be_null || !self.may_be_null)
            && (other.may_be_merged || !self.may_be_merged)
    }

    pub fn is_like(&self, other: &Global) -> bool {
        (self.space, self.size, self.is_constant, &self.contents)
            == (other.space, other.size, other.is_constant, &other.contents)
    }
}

/// The constants that hold the address of a global that is not the same in both modules, or of such a constant.
fn changed_tables<'f>(source: &'f Function, target: &Function) -> FxHashSet<&'f str> {
    let others: FxHashMap<&str, &Global> = target
        .globals
        .iter()
        .map(|own| (&*own.name, &**own))
        .collect();
    let differs = |own: &&Arc<Global>| {
        others
            .get(&*own.name)
            .is_some_and(|other| !own.is_like(other))
    };
    let direct: FxHashSet<&str> = source
        .globals
        .iter()
        .filter(differs)
        .map(|own| &*own.name)
        .collect();
    let mut changed: FxHashSet<&str> = FxHashSet::default();
    while let Some(table) = source.globals.iter().find(|own| {
        let is_changed = |cell: &super::Cell| matches!(cell, super::Cell::Address { global, .. } if direct.contains(&**global) || changed.contains(&**global));
        !direct.is_empty() && !changed.contains(&*own.name) && own.contents.iter().flatten().any(is_changed)
    }) {
        changed.insert(&table.name);
    }
    changed
}

impl Function {
    /// Whether anything turns on a pointer's being based on this parameter.
    fn needs_tag(&self, attributes: &Attributes) -> bool {
        let (arguments, others) = (
            self.fn_attributes.bits() & 3,
            self.fn_attributes.bits() >> 6 & 3,
        );
        arguments != others
            || attributes.pointer.usage != Usage::empty()
            || !attributes.pointer.initializes.is_empty()
    }

    /// Whether a pointer among its arguments needs a tag, and cannot have one.
    pub fn has_untagged_pointer(&self) -> bool {
        self.parameters.iter().zip(1..).any(|(own, tag): (_, u32)| {
            let ty = &self.values[own.value].ty;
            let lacks_room = tag >> TAG_BITS > 0 && ty.has_part(&|part| part.space().is_some());
            self.needs_tag(&own.attributes)
                && (lacks_room || !ty.is_scalar() && ty.has_part(&|part| part.space().is_some()))
        })
    }
}

fn tags(pair: &Pair) -> Vec<u32> {
    let tag = |at: usize| {
        let needs = |function: &Function| function.needs_tag(&function.parameters[at].attributes);
        let is_pointer = matches!(
            pair.source.values[pair.source.parameters[at].value].ty,
            super::Type::Pointer(_)
        );
        if is_pointer && pair.functions().into_iter().any(needs) {
            at as u32 + 1
        } else {
            0
        }
    };
    (0..pair.source.parameters.len()).map(tag).collect()
}

fn makers(function: &Function) -> Vec<Maker<'_>> {
    let leaking = leaking(function);
    let maker = |id: ValueId, is_heap: bool, size: Option<u64>, align: u64| Maker {
        id,
        parameter: None,
        name: &function.names[id],
        is_heap,
        size,
        request: None,
        align,
        is_private: !leaking.contains(&id),
    };
    let copies = function
        .parameters
        .iter()
        .enumerate()
        .filter_map(|(at, own)| {
            let size = own
                .attributes
                .pointer
                .pointee
                .as_ref()
                .filter(|own| own.is_copied)?
                .size;
            Some(Maker {
                parameter: Some(at),
                is_private: false,
                ..maker(own.value, false, Some(size), 0)
            })
        });
    let made = function
        .memory_instructions()
        .filter_map(|(id, own)| match own.op {
            MemoryOp::Alloca { size, align, .. } => Some(maker(
                id,
                false,
                function
                    .literal(own.operands[0])
                    .map(|count| count.saturating_mul(size)),
                align,
            )),
            MemoryOp::Allocate { .. } => {
                let factors = function
                    .literal(own.operands[0])
                    .zip(function.literal(own.operands[1]));
                Some(Maker {
                    request: factors.map(|(count, size)| count.saturating_mul(size)),
                    ..maker(id, true, None, 0)
                })
            }
            _ => None,
        });
    // Inlining shuffles the allocas, and leaves their uses in order.
    let in_order = BlockOrder::of(function)
        .blocks
        .into_iter()
        .flat_map(|own| &function.blocks[own].body);
    let is_marker = |own: &Definition| {
        matches!(
            own.memory_op(),
            Some(MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd)
        )
    };
    let uses = in_order
        .map(|id| &function.values[*id].definition)
        .filter(|own| !is_marker(own))
        .flat_map(Definition::operands);
    let (uses, mut made): (indexmap::IndexSet<ValueId>, Vec<Maker<'_>>) =
        (uses.collect(), made.collect());
    made.sort_by_key(|own| {
        (!own.is_heap).then(|| uses.get_index_of(&own.id).unwrap_or(usize::MAX))
    });
    copies.chain(made).collect()
}

/// The values whose address or provenance may be seen from outside, by some use of them or of what is made of them.
fn leaking(function: &Function) -> FxHashSet<ValueId> {
    let mut stack: Vec<ValueId> = function
        .blocks
        .iter()
        .filter_map(|block| block.terminator.operand())
        .collect();
    for id in function.instructions() {
        let definition = &function.values[id].definition;
        match (definition, definition.memory_op()) {
            (Definition::Call(call), _) => stack.extend(&call.operands),
            (_, Some(MemoryOp::Store(_) | MemoryOp::MaskedStore)) => {
                stack.push(definition.operands()[0])
            }
            (
                _,
                Some(
                    MemoryOp::ToInteger
                    | MemoryOp::ToAddress
                    | MemoryOp::Compare(..)
                    | MemoryOp::Mask,
                ),
            ) => stack.extend(definition.operands()),
            _ => {}
        }
    }
    let mut found = FxHashSet::default();
    while let Some(id) = stack.pop() {
        let value = &function.values[id];
        let is_fresh = matches!(
            value.definition.memory_op(),
            Some(MemoryOp::Load(_) | MemoryOp::Allocate { .. })
        );
        if value.ty.has_part(&|part| part.space().is_some()) && found.insert(id) && !is_fresh {
            stack.extend(value.definition.operands());
        }
    }
    found
}
