//! Pairs the allocation sites of the target with those of the source.
//!
//! Any pairing is sound. A poor one only loses a proof.

use super::{FIRST_LOCAL, FIRST_PRIVATE, Local, Objects};
use crate::ir::{BlockOrder, Definition, Function, MemoryOp, Pair, Side, ValueId};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

/// An `alloca`, a heap allocation or a `byval` parameter.
struct Site<'f> {
    id: ValueId,
    /// The position of a `byval` parameter.
    parameter: Option<usize>,
    name: &'f str,
    /// A number says nothing, unless the lifter has given it to the object that it takes for that one.
    has_telling_name: bool,
    is_heap: bool,
    /// The size of a stack object, if it is constant. Paired sites have the same.
    size: Option<u64>,
    /// The size of a heap object, if it is constant. Paired sites may differ in it.
    request: Option<u64>,
    align: u64,
    /// Its objects never escape.
    is_private: bool,
    /// Nothing but lifetime markers use it.
    is_unused: bool,
}

impl Objects {
    pub(super) fn number_locals(&mut self, pair: &Pair, pairs_private: bool) {
        let [sources, targets] = pair.functions().map(sites);
        let partners = partners(&sources, &targets, pairs_private);
        // A site of the target takes its partner's number, or else one after all the source's.
        let target_numbers = partners
            .iter()
            .enumerate()
            .map(|(at, partner)| partner.unwrap_or(sources.len() + at));
        let numbered: [Vec<(&Site<'_>, usize)>; 2] = [
            sources.iter().zip(0..).collect(),
            targets.iter().zip(target_numbers).collect(),
        ];
        let escaping: FxHashSet<usize> = numbered
            .iter()
            .flatten()
            .filter(|(site, _)| !site.is_private)
            .map(|(_, number)| *number)
            .collect();
        for side in Side::BOTH {
            let function = pair.functions()[side];
            let started = marked(function, MemoryOp::LifetimeStart);
            let ended = marked(function, MemoryOp::LifetimeEnd);
            for &(site, number) in &numbered[side] {
                let first = if escaping.contains(&number) {
                    FIRST_LOCAL
                } else {
                    FIRST_PRIVATE
                };
                let starts_dead = started.contains(&site.id);
                let local = Local {
                    first_object: first + number as u32,
                    is_paired: partners.contains(&Some(number)),
                    starts_dead,
                    is_unmarked: !starts_dead && !ended.contains(&site.id),
                };
                self.locals[side].insert(site.id, local);
            }
        }
        self.stride = (sources.len() + targets.len()) as u32;
    }
}

/// For each site of the target, the position of its partner among `sources`. Sites are paired by
/// name first, then by the size that they request, and then in order.
fn partners(sources: &[Site<'_>], targets: &[Site<'_>], pairs_private: bool) -> Vec<Option<usize>> {
    let is_eligible =
        |site: &Site<'_>| pairs_private && !site.is_unused || !site.is_private || site.is_heap;
    let are_compatible = |src: &Site<'_>, tgt: &Site<'_>| {
        (src.parameter, src.is_heap, src.size) == (tgt.parameter, tgt.is_heap, tgt.size)
            && is_eligible(src)
            && (src.is_heap || src.align <= tgt.align)
    };
    let criteria: [fn(&Site<'_>, &Site<'_>) -> bool; 3] = [
        |src, tgt| src.name == tgt.name && tgt.has_telling_name,
        |src, tgt| src.request.is_some() && src.request == tgt.request,
        |_, _| true,
    ];
    let mut partners = vec![None; targets.len()];
    for are_alike in criteria {
        for (at, tgt) in targets.iter().enumerate() {
            if partners[at].is_none() && is_eligible(tgt) {
                partners[at] = sources.iter().enumerate().position(|(src_at, src)| {
                    are_compatible(src, tgt)
                        && are_alike(src, tgt)
                        && !partners.contains(&Some(src_at))
                });
            }
        }
    }
    partners
}

/// The pointers that are operands of a lifetime marker of this kind.
fn marked(function: &Function, marker: MemoryOp) -> FxHashSet<ValueId> {
    function
        .memory_instructions()
        .filter(|(_, instruction)| instruction.op == marker)
        .map(|(_, instruction)| instruction.operands[0])
        .collect()
}

/// The `byval` parameters, then the heap allocations, and then the `alloca`s by first use.
fn sites(function: &Function) -> Vec<Site<'_>> {
    let escaping = escaping_pointers(function);
    let used = operands_by_first_use(function);
    let site = |id: ValueId| Site {
        id,
        parameter: None,
        name: &function.names[id],
        has_telling_name: function.is_machine_code()
            || !function.names[id].starts_with(|c: char| c.is_ascii_digit()),
        is_heap: false,
        size: None,
        request: None,
        align: 0,
        is_private: !escaping.contains(&id),
        is_unused: function.values[id].definition.is_alloca() && !used.contains(&id),
    };
    let mut sites = Vec::new();
    for (at, parameter) in function.parameters.iter().enumerate() {
        if let Some(pointee) = &parameter.attributes.pointer.pointee
            && pointee.is_byval
        {
            sites.push(Site {
                parameter: Some(at),
                size: Some(pointee.size),
                is_private: false,
                ..site(parameter.value)
            });
        }
    }
    let mut allocas = Vec::new();
    for (id, instruction) in function.memory_instructions() {
        let literal = |at: usize| function.literal(instruction.operands[at]);
        match instruction.op {
            MemoryOp::Alloca { size, align, .. } => {
                let size = literal(0).map(|count| count.saturating_mul(size));
                allocas.push(Site {
                    size,
                    align,
                    ..site(id)
                });
            }
            MemoryOp::Allocate { .. } => {
                let factors = literal(0).zip(literal(1));
                let request = factors.map(|(count, size)| count.saturating_mul(size));
                sites.push(Site {
                    is_heap: true,
                    request,
                    ..site(id)
                });
            }
            _ => {}
        }
    }
    // Inlining reorders the `alloca`s, but leaves their uses in order.

    allocas.sort_by_key(|alloca| used.get_index_of(&alloca.id).unwrap_or(usize::MAX));
    sites.extend(allocas);
    sites
}

/// Lifetime markers do not count as uses.
fn operands_by_first_use(function: &Function) -> IndexSet<ValueId> {
    use MemoryOp::{LifetimeEnd, LifetimeStart};
    BlockOrder::of(function)
        .blocks
        .into_iter()
        .flat_map(|block| &function.blocks[block].body)
        .map(|id| &function.values[*id].definition)
        .filter(|definition| !matches!(definition.memory_op(), Some(LifetimeStart | LifetimeEnd)))
        .flat_map(Definition::operands)
        .collect()
}

/// The pointers whose address or provenance may be observed: they, or pointers derived from them,
/// are returned, passed to a call, stored, compared, masked or converted to integers.
fn escaping_pointers(function: &Function) -> FxHashSet<ValueId> {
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
        if value.ty.has_pointer() && found.insert(id) && !is_fresh {
            stack.extend(value.definition.operands());
        }
    }
    found
}
