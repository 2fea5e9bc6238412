//! Gives the old build the flags, attributes and `!tbaa` tags that only the new compiler's front
//! end emits, such as clang 22's `nuw` on a `getelementptr`. They are read from the input of the
//! new optimiser, never from its output.
//!
//! The *origins* of an instruction of the old build are the instructions of that input which it may
//! have been derived from, found by debug location. It is given only what all its origins state.

use super::attributes::add_all;
use crate::frontend::input::Module;
use crate::frontend::llvm;
use crate::ir::analysis::Implies;
use crate::ir::{
    Aliasing, Definition, FactOrigin, Field, FnAttributes, Function, MemoryInstruction, MemoryOp,
    OffsetFlags, Op, Stride, TypeTag, ValueId,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// The input of the new optimiser, indexed for finding origins.
pub struct FrontEnd<'m> {
    module: &'m Module,
    definitions: FxHashMap<&'m str, &'m llvm::Definition>,
    /// Its instructions, by `file:line`.
    by_line: FxHashMap<&'m str, Vec<Origin<'m>>>,
    /// The keys of the types on the access paths of its `!tbaa` tags.
    type_keys: FxHashSet<u64>,
}

/// An instruction of the optimiser's input.
#[derive(Clone, Copy)]
struct Origin<'m> {
    function: &'m Function,
    id: ValueId,
}

/// Possible origins, nearest first: those at the same line and column, those on the same line, and
/// those anywhere in the same function or its callees.
type OriginsByDistance<'a, 'm> = [&'a [Origin<'m>]; 3];

impl<'m> Origin<'m> {
    fn all_in(function: &'m Function) -> impl Iterator<Item = Origin<'m>> {
        function
            .instructions()
            .map(move |id| Origin { function, id })
    }

    fn definition(self) -> &'m Definition {
        &self.function.values[self.id].definition
    }

    /// Its `!tbaa` tag, and those in its `!tbaa.struct`.
    fn tags(self) -> impl Iterator<Item = &'m TypeTag> {
        let aliasing = self.definition().aliasing();
        let field_tags = aliasing.fields.iter().flatten().map(|field| &field.tag);
        aliasing.tag.iter().chain(field_tags)
    }
}

impl<'m> FrontEnd<'m> {
    pub fn new(module: &'m Module) -> FrontEnd<'m> {
        let mut by_line: FxHashMap<&str, Vec<Origin<'_>>> = FxHashMap::default();
        let mut type_keys = FxHashSet::default();
        for function in &module.ir.functions {
            for origin in Origin::all_in(function) {
                let types = origin.tags().flat_map(|tag| &tag.path);
                type_keys.extend(types.map(|(ty, _)| ty.key));
                if let Some(line) = function.lines.get(&origin.id) {
                    by_line.entry(line).or_default().push(origin);
                }
            }
        }
        FrontEnd {
            module,
            definitions: module.definitions_by_name(),
            by_line,
            type_keys,
        }
    }

    /// Adds what the front end states to a function of the old build. `signature` is that of the
    /// function's definition.
    pub fn apply_to_source(&self, function: &mut Function, signature: &str) {
        let definition = self.definitions.get(&*function.name);
        let unoptimised = definition.and_then(|definition| definition.function.as_deref().ok());
        let bodies = unoptimised
            .map(|unoptimised| self.module.ir.with_callees(unoptimised))
            .unwrap_or_default();
        let anywhere: Vec<Origin<'_>> = bodies.into_iter().flat_map(Origin::all_in).collect();
        let changes: Vec<(ValueId, Definition)> = function
            .instructions()
            .filter_map(|id| Some((id, self.annotated(function, id, &anywhere)?)))
            .collect();
        let mut is_changed = !changes.is_empty();
        for (id, annotated) in changes {
            function.values[id].definition = annotated;
        }
        if let Some(unoptimised) = unoptimised
            && definition.is_some_and(|definition| definition.signature == signature)
        {
            is_changed |= add_header_attributes(function, unoptimised);
        }
        if is_changed {
            function.fact_origins.insert(FactOrigin::FrontEnd);
        }
    }

    fn origins_on_line(&self, function: &Function, id: ValueId) -> &[Origin<'m>] {
        let line = function.lines.get(&id);
        let origins = line.and_then(|line| self.by_line.get(&**line));
        origins.map_or(&[], Vec::as_slice)
    }

    fn origins_at_column(&self, function: &Function, id: ValueId) -> Vec<Origin<'m>> {
        let column = function.columns.get(&id);
        self.origins_on_line(function, id)
            .iter()
            .filter(|origin| origin.function.columns.get(&origin.id) == column)
            .copied()
            .collect()
    }

    /// An instruction with what its origins state, or `None` if that changes nothing. `anywhere`
    /// holds the instructions of the unoptimised function and of its callees.
    fn annotated(
        &self,
        function: &Function,
        id: ValueId,
        anywhere: &[Origin<'m>],
    ) -> Option<Definition> {
        let old = &function.values[id].definition;
        let aliasing = old.aliasing();
        let mut annotated = old.clone();
        if let Definition::Memory(MemoryInstruction {
            op: MemoryOp::Gep { flags, .. },
            ..
        }) = &mut annotated
        {
            if !flags.contains(OffsetFlags::NUW) && self.has_unsigned_index(function, id) {
                flags.insert(OffsetFlags::NUW);
            }
        } else if let Some(callee) = callee_of(function, id)
            && aliasing.tag.is_none()
        {
            // A call of a libm function may be tagged `int`, since it writes only `errno`.
            let tags: Vec<&TypeTag> = anywhere
                .iter()
                .filter(|origin| callee_of(origin.function, origin.id) == Some(callee))
                .map(|origin| origin.definition().aliasing().tag.as_ref())
                .collect::<Option<_>>()?;
            annotated.set_aliasing(Aliasing {
                tag: common_tag(&tags),
                ..aliasing.clone()
            });
        } else if aliasing.has_types() {
            let at_column = self.origins_at_column(function, id);
            let origins = [&at_column[..], self.origins_on_line(function, id), anywhere];
            let tag = aliasing.tag.as_ref();
            let fields = aliasing.fields.as_ref();
            annotated.set_aliasing(Aliasing {
                tag: tag.map(|tag| self.tag_for(tag, is_store(old), origins)),
                fields: fields.map(|fields| fields_for(fields, origins)),
                ..aliasing.clone()
            });
        }
        (annotated != *old).then_some(annotated)
    }

    /// Whether a `getelementptr inbounds` may be given `nuw`, which clang emits where the index has
    /// an unsigned type. Every origin with an index of unknown sign must have the flag, and one of
    /// them must have a similar index.
    fn has_unsigned_index(&self, function: &Function, id: ValueId) -> bool {
        let Some(gep) = Gep::of(function, id).filter(|gep| gep.index.is_some()) else {
            return false;
        };
        let origins: Vec<Gep> = self
            .origins_at_column(function, id)
            .iter()
            .filter_map(|origin| Gep::of(origin.function, origin.id))
            .collect();
        gep.flags.contains(OffsetFlags::INBOUNDS)
            && origins.iter().any(|origin| origin.index == gep.index)
            && origins
                .iter()
                .all(|origin| origin.flags.contains(OffsetFlags::NUW))
    }

    /// The `!tbaa` tag to put in place of `old`, taken from the nearest origins that fit it.
    /// `stores` is what [`is_store`] says of the access.
    fn tag_for(
        &self,
        old: &TypeTag,
        stores: Option<bool>,
        origins: OriginsByDistance<'_, 'm>,
    ) -> TypeTag {
        if old.is_opaque() || old.is_constant {
            return old.clone();
        }
        let is_same_direction = |origin: &&Origin<'_>| {
            let origin_stores = is_store(origin.definition());
            stores.is_none() || origin_stores.is_none() || stores == origin_stores
        };
        let fitting_tags = |origins: &[Origin<'m>]| {
            origins
                .iter()
                .filter(is_same_direction)
                .flat_map(|origin| origin.tags())
                .filter(|tag| may_derive_from(old, tag))
                .collect::<Vec<&TypeTag>>()
        };
        let nearest = origins
            .into_iter()
            .map(fitting_tags)
            .find(|tags| !tags.is_empty());
        // If the two front ends describe a struct differently, it would be taken for two structs,
        // whose members never alias. So the old access path cannot be kept then.
        let is_described_alike = old
            .path
            .iter()
            .all(|(ty, _)| self.type_keys.contains(&ty.key));
        match nearest.and_then(|tags| common_tag(&tags)) {
            Some(tag) if !is_described_alike || tag.implies(old) => tag,
            _ if is_described_alike || old.is_scalar() => old.clone(),
            _ => TypeTag::scalar(&old.ancestors),
        }
    }
}

/// The `!tbaa.struct` to put in place of `old`: that of the nearest origins that fit it, if they
/// all agree.
fn fields_for(old: &[Field], origins: OriginsByDistance<'_, '_>) -> Vec<Field> {
    let fits = |(old, stated): (&Field, &Field)| {
        (old.offset, old.size) == (stated.offset, stated.size)
            && !old.tag.is_opaque()
            && may_derive_from(&old.tag, &stated.tag)
    };
    for origins in origins {
        let mut fitting = origins
            .iter()
            .filter_map(|origin| origin.definition().aliasing().fields.as_deref())
            .filter(|stated| stated.len() == old.len() && old.iter().zip(*stated).all(fits));
        if let Some(first) = fitting.next() {
            let is_unanimous = fitting.all(|stated| stated == first);
            return if is_unanimous { first } else { old }.to_vec();
        }
    }
    old.to_vec()
}

/// Adds the attributes of a function's unoptimised version. Returns whether any was new.
fn add_header_attributes(function: &mut Function, unoptimised: &Function) -> bool {
    // Passes may change what the parameters of a local function mean.
    if function.is_local && !function.is_unoptimised() {
        return false;
    }
    let before = function.declaration();
    let use_counts = function.use_counts();
    for (parameter, stated) in function.parameters.iter_mut().zip(&unoptimised.parameters) {
        let mut added = stated.attributes.clone();
        // A range that passes have inferred may be narrower.
        added.range = parameter.attributes.range.clone().or(added.range);
        // A pass drops `noundef` from an unused parameter, and has callers pass poison for it.
        let may_be_given_poison =
            use_counts[parameter.value] == 0 && !parameter.attributes.noundef && added.noundef;
        if !may_be_given_poison {
            add_all(&mut parameter.attributes, &added);
        }
    }
    add_all(
        &mut function.result_attributes,
        &unoptimised.result_attributes,
    );
    function.fn_attributes |= unoptimised.fn_attributes - FnAttributes::RESTRICTIONS;
    function.declaration() != before
}

/// Whether an access is a store or a load. Returns `None` for anything else, such as a `memcpy`,
/// which passes turn into both loads and stores.
fn is_store(definition: &Definition) -> Option<bool> {
    match definition.memory_op()? {
        MemoryOp::Load(_) => Some(false),
        MemoryOp::Store(_) => Some(true),
        _ => None,
    }
}

fn callee_of(function: &Function, id: ValueId) -> Option<&str> {
    let Definition::Call(call) = &function.values[id].definition else {
        return None;
    };
    let (callee, _) = function.called(call)?;
    Some(&callee.name)
}

/// Whether an access tagged `old` may be derived from one that the new front end tags `stated`.
fn may_derive_from(old: &TypeTag, stated: &TypeTag) -> bool {
    let has_access_type = stated
        .ancestors
        .iter()
        .any(|ty| ty.name == old.ancestors[0].name);
    let (base, offset) = old.path[0];
    let has_base = || {
        stated
            .path
            .iter()
            .any(|(ty, at)| (ty.layout, *at) == (base.layout, offset))
    };
    has_access_type && (old.is_scalar() || has_base())
}

/// The most specific tag that each of `tags` implies.
fn common_tag(tags: &[&TypeTag]) -> Option<TypeTag> {
    let first = *tags.first()?;
    let scalars = (0..first.ancestors.len()).map(|from| TypeTag::scalar(&first.ancestors[from..]));
    let mut candidates = tags.iter().copied().cloned().chain(scalars);
    candidates.find(|general| tags.iter().all(|tag| tag.implies(general)))
}

/// A `getelementptr` that has an index which is not a non-negative constant.
struct Gep {
    flags: OffsetFlags,
    /// That index, if there is only one and it is not a constant.
    index: Option<VariableIndex>,
}

#[derive(PartialEq)]
struct VariableIndex {
    stride: u64,
    /// See [`index_arithmetic`]. It is compared because passes move terms between indices.
    arithmetic: Option<Op>,
}

impl Gep {
    fn of(function: &Function, id: ValueId) -> Option<Gep> {
        let Definition::Memory(MemoryInstruction {
            op: MemoryOp::Gep { flags, strides, .. },
            operands,
            ..
        }) = &function.values[id].definition
        else {
            return None;
        };
        let maybe_negative: Vec<(&Stride, &ValueId)> = strides
            .iter()
            .zip(&operands[1..])
            .filter(|(_, index)| !is_non_negative_literal(function, **index))
            .collect();
        let index = match maybe_negative[..] {
            [] => return None,
            [(Stride::Element(stride), index)] if function.literal(*index).is_none() => {
                Some(VariableIndex {
                    stride: *stride,
                    arithmetic: index_arithmetic(function, *index),
                })
            }
            _ => None,
        };
        Some(Gep {
            flags: *flags,
            index,
        })
    }
}

/// The `add`, `sub` or `xor` that computes an index, looking through extensions. One whose second
/// operand is a non-negative constant does not count.
fn index_arithmetic(function: &Function, mut index: ValueId) -> Option<Op> {
    loop {
        let Definition::Compute(compute) = &function.values[index].definition else {
            return None;
        };
        match compute.op {
            Op::ZExt | Op::SExt => index = compute.operands[0],
            Op::Add | Op::Sub | Op::Xor
                if !is_non_negative_literal(function, compute.operands[1]) =>
            {
                return Some(compute.op);
            }
            _ => return None,
        }
    }
}

fn is_non_negative_literal(function: &Function, id: ValueId) -> bool {
    function.signed_literal(id).is_some_and(|value| value >= 0)
}
