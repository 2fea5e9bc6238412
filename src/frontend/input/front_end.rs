//! Gives an old build what the new compiler's front end has stated in the optimiser's input, and the old one did not.
//!
//! An instruction is held to stem from one of those in the optimiser's input that have its place in the source text. It
//! is given only what all of those state.

use super::Module;
use super::facts::add_all;
use crate::ir::{
    Aliasing, Definition, Field, Function, Given, MemoryInstruction, MemoryOp, OffsetFlags, Op,
};
use crate::ir::{FnAttributes, Stride, TypeTag, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};

/// An instruction of the optimiser's input.
#[derive(Clone, Copy)]
struct Stated<'m> {
    function: &'m Function,
    id: ValueId,
}

pub struct FrontEnd<'m> {
    module: &'m Module,
    functions: FxHashMap<&'m str, &'m crate::frontend::llvm::Definition>,
    by_line: FxHashMap<&'m str, Vec<Stated<'m>>>,
    /// The keys of the types that its tags mention.
    types: FxHashSet<u64>,
}

impl<'m> Stated<'m> {
    fn all_in(function: &'m Function) -> impl Iterator<Item = Stated<'m>> {
        function
            .instructions()
            .map(move |id| Stated { function, id })
    }

    fn definition(self) -> &'m Definition {
        &self.function.values[self.id].definition
    }

    fn tags(self) -> impl Iterator<Item = &'m TypeTag> {
        let aliasing = self.definition().aliasing();
        aliasing
            .tag
            .iter()
            .chain(aliasing.fields.iter().flatten().map(|field| &field.tag))
    }
}

/// `None` for anything else, such as a copy, of which passes make both loads and stores.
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
    Some(&function.called(call)?.0.name)
}

/// Whether passes may have made an access with the tag `old` of one that another front end tags `stated`.
fn may_stem_from(old: &TypeTag, stated: &TypeTag) -> bool {
    let is_of_type = stated
        .ancestors
        .iter()
        .any(|ty| ty.name == old.ancestors[0].name);
    let (base, offset) = old.path[0];
    is_of_type
        && (old.is_scalar()
            || stated
                .path
                .iter()
                .any(|(ty, at)| (ty.layout, *at) == (base.layout, offset)))
}

/// The most specific tag that holds whichever of these the access stems from.
fn common_tag(origins: &[&TypeTag]) -> Option<TypeTag> {
    let first = *origins.first()?;
    let scalars = (0..first.ancestors.len()).map(|from| TypeTag::scalar(&first.ancestors[from..]));
    let mut candidates = origins.iter().copied().cloned().chain(scalars);
    candidates.find(|general| origins.iter().all(|origin| origin.implies(general)))
}

/// The one index of a `getelementptr` that is not a constant, if the others are not negative.
#[derive(PartialEq)]
struct Index {
    stride: u64,
    /// The operation that computes it, past any extension. Passes move terms from one index to another.
    arithmetic: Option<Op>,
}

fn index_of(function: &Function, id: ValueId) -> Option<(OffsetFlags, Option<Index>)> {
    let Definition::Memory(MemoryInstruction {
        op: MemoryOp::Offset { flags, strides, .. },
        operands,
        ..
    }) = &function.values[id].definition
    else {
        return None;
    };
    let is_forward = |index: ValueId| {
        function
            .signed_literal(index)
            .is_some_and(|steps| steps >= 0)
    };
    let others: Vec<(&Stride, &ValueId)> = strides
        .iter()
        .zip(&operands[1..])
        .filter(|(_, index)| !is_forward(**index))
        .collect();
    let arithmetic = |mut index: ValueId| loop {
        match &function.values[index].definition {
            Definition::Compute(cast) if matches!(cast.op, Op::ZExt | Op::SExt) => {
                index = cast.operands[0]
            }
            Definition::Compute(sum)
                if matches!(sum.op, Op::Add | Op::Sub | Op::Xor)
                    && !is_forward(sum.operands[1]) =>
            {
                return Some(sum.op);
            }
            _ => return None,
        }
    };
    match others[..] {
        [] => None,
        [(Stride::Element(stride), index)] if function.literal(*index).is_none() => Some((
            *flags,
            Some(Index {
                stride: *stride,
                arithmetic: arithmetic(*index),
            }),
        )),
        _ => Some((*flags, None)),
    }
}

impl<'m> FrontEnd<'m> {
    pub fn new(module: &'m Module) -> FrontEnd<'m> {
        let (mut by_line, mut types): (FxHashMap<&str, Vec<Stated<'_>>>, FxHashSet<u64>) =
            Default::default();
        for stated in module
            .ir
            .functions
            .iter()
            .flat_map(|function| Stated::all_in(function))
        {
            types.extend(
                stated
                    .tags()
                    .flat_map(|tag| &tag.path)
                    .map(|(ty, _)| ty.key),
            );
            stated
                .function
                .lines
                .get(&stated.id)
                .into_iter()
                .for_each(|line| by_line.entry(line).or_default().push(stated));
        }
        FrontEnd {
            module,
            functions: module.by_name(),
            by_line,
            types,
        }
    }

    /// `signature` is that of the function's definition.
    pub fn tell(&self, function: &mut Function, signature: &str) {
        let namesake = self.functions.get(&*function.name);
        let stated = namesake.and_then(|definition| definition.function.as_deref().ok());
        let bodies = stated
            .map(|stated| self.module.ir.with_callees(stated))
            .unwrap_or_default();
        let anywhere: Vec<Stated<'_>> = bodies.into_iter().flat_map(Stated::all_in).collect();
        let told = |id: ValueId| Some((id, self.told(function, id, &anywhere)?));
        let changes: Vec<(ValueId, Definition)> =
            function.instructions().filter_map(told).collect();
        let mut is_changed = !changes.is_empty();
        changes
            .into_iter()
            .for_each(|(id, definition)| function.values[id].definition = definition);
        if let Some(stated) =
            stated.filter(|_| namesake.is_some_and(|definition| definition.signature == signature))
        {
            is_changed |= tell_header(function, stated);
        }
        function.given.extend(is_changed.then_some(Given::FrontEnd));
    }

    /// Those at an instruction's very place, and those on its line.
    fn near(&self, function: &Function, id: ValueId) -> [Vec<Stated<'m>>; 2] {
        let on_line = function
            .lines
            .get(&id)
            .and_then(|line| self.by_line.get(&**line))
            .cloned()
            .unwrap_or_default();
        let is_at_column = |stated: &&Stated<'_>| {
            stated.function.columns.get(&stated.id) == function.columns.get(&id)
        };
        [
            on_line.iter().filter(is_at_column).copied().collect(),
            on_line,
        ]
    }

    /// The instruction with what is stated of it, if that is more. `anywhere` is all that the function may stem from.
    fn told(
        &self,
        function: &Function,
        id: ValueId,
        anywhere: &[Stated<'m>],
    ) -> Option<Definition> {
        let old = &function.values[id].definition;
        let mut told = old.clone();
        if let Definition::Memory(MemoryInstruction {
            op: MemoryOp::Offset { flags, .. },
            ..
        }) = &mut told
        {
            flags.set(
                OffsetFlags::NUW,
                flags.contains(OffsetFlags::NUW) || self.has_unsigned_index(function, id),
            );
        } else if let (Some(callee), None) = (callee_of(function, id), &old.aliasing().tag) {
            // A function of libm writes only `errno`, which is an `int`.
            let calls = anywhere
                .iter()
                .filter(|stated| callee_of(stated.function, stated.id) == Some(callee));
            let tags: Vec<&TypeTag> = calls
                .map(|stated| stated.definition().aliasing().tag.as_ref())
                .collect::<Option<_>>()?;
            told.set_aliasing(Aliasing {
                tag: common_tag(&tags),
                ..old.aliasing().clone()
            });
        } else if old.aliasing().has_types() {
            let [at_column, on_line] = self.near(function, id);
            let places = [&at_column[..], &on_line[..], anywhere];
            let tag = old
                .aliasing()
                .tag
                .as_ref()
                .map(|tag| self.tag_for(tag, is_store(old), places));
            let fields = old
                .aliasing()
                .fields
                .as_ref()
                .map(|fields| fields_for(fields, places));
            told.set_aliasing(Aliasing {
                tag,
                fields,
                ..old.aliasing().clone()
            });
        }
        (told != *old).then_some(told)
    }

    /// clang says `nuw` where the index has an unsigned type.
    fn has_unsigned_index(&self, function: &Function, id: ValueId) -> bool {
        let Some((flags, index @ Some(_))) = index_of(function, id) else {
            return false;
        };
        let [at_column, _] = self.near(function, id);
        let origins: Vec<_> = at_column
            .iter()
            .filter_map(|stated| index_of(stated.function, stated.id))
            .collect();
        flags.contains(OffsetFlags::INBOUNDS)
            && origins.iter().any(|(_, stated)| *stated == index)
            && origins
                .iter()
                .all(|(flags, _)| flags.contains(OffsetFlags::NUW))
    }

    /// The nearest of `places` that has a possible origin counts.
    fn tag_for(&self, old: &TypeTag, stores: Option<bool>, places: [&[Stated<'m>]; 3]) -> TypeTag {
        if old.is_opaque() || old.is_constant {
            return old.clone();
        }
        let origins = |place: &[Stated<'m>]| {
            let is_alike = |stated: &&Stated<'_>| {
                stores
                    .zip(is_store(stated.definition()))
                    .is_none_or(|(first, second)| first == second)
            };
            let tags = place
                .iter()
                .filter(is_alike)
                .flat_map(|stated| stated.tags());
            Some(
                tags.filter(|stated| may_stem_from(old, stated))
                    .collect::<Vec<&TypeTag>>(),
            )
            .filter(|found| !found.is_empty())
        };
        // Two descriptions of one struct would be taken for two structs, whose members never overlap.
        let is_described_alike = old.path.iter().all(|(ty, _)| self.types.contains(&ty.key));
        let kept = || {
            if is_described_alike || old.is_scalar() {
                old.clone()
            } else {
                TypeTag::scalar(&old.ancestors)
            }
        };
        let common = places
            .into_iter()
            .find_map(origins)
            .and_then(|origins| common_tag(&origins));
        common
            .filter(|tag| !is_described_alike || tag.implies(old))
            .unwrap_or_else(kept)
    }
}

fn fields_for(old: &[Field], places: [&[Stated<'_>]; 3]) -> Vec<Field> {
    let is_like = |(old, stated): (&Field, &Field)| {
        (old.offset, old.size) == (stated.offset, stated.size)
            && !old.tag.is_opaque()
            && may_stem_from(&old.tag, &stated.tag)
    };
    let origins = places.into_iter().map(|place| {
        let all = place
            .iter()
            .filter_map(|stated| stated.definition().aliasing().fields.as_deref());
        all.filter(|stated| stated.len() == old.len() && old.iter().zip(*stated).all(is_like))
            .collect::<FxHashSet<&[Field]>>()
    });
    let nearest = { origins }
        .find(|found| !found.is_empty())
        .filter(|found| found.len() == 1);
    nearest.into_iter().flatten().next().unwrap_or(old).to_vec()
}

/// Returns whether anything is new.
fn tell_header(function: &mut Function, stated: &Function) -> bool {
    // Passes change what the parameters of a local function stand for, and pass poison for one that is unused.
    if function.is_local && !function.is_unoptimised() {
        return false;
    }
    let (before, uses) = (function.declaration(), function.use_counts());
    for (parameter, stated) in function.parameters.iter_mut().zip(&stated.parameters) {
        let mut told = stated.attributes.clone();
        // What passes have inferred may be narrower.
        told.range = parameter.attributes.range.clone().or(told.range);
        if uses[parameter.value] > 0 || parameter.attributes.noundef || !told.noundef {
            add_all(&mut parameter.attributes, &told);
        }
    }
    add_all(&mut function.result_attributes, &stated.result_attributes);
    function.fn_attributes |= stated.fn_attributes - FnAttributes::RESTRICTIONS;
    function.declaration() != before
}
