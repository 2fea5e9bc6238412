//! Gives an old build what the new compiler's front end has stated in the optimiser's input, and the old one did not.

use super::Module;
use super::facts::add_all;
use crate::ir::{Aliasing, Definition, Field, Function, Given, MemoryOp, Promises, TypeTag, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};

/// An instruction of the optimiser's input that has `!tbaa` or `!tbaa.struct`.
#[derive(Clone, Copy)]
struct Tagged<'m> {
    /// `None` for a copy, of which passes make both loads and stores.
    is_store: Option<bool>,
    aliasing: &'m Aliasing,
}

pub struct FrontEnd<'m> {
    module: &'m Module,
    functions: FxHashMap<&'m str, &'m crate::llvm::Definition>,
    by_line: FxHashMap<&'m str, Vec<Tagged<'m>>>,
    /// The keys of the types that its tags mention.
    types: FxHashSet<u64>,
}

fn is_store(definition: &Definition) -> Option<bool> {
    match definition.memory_op()? {
        MemoryOp::Load(_) => Some(false),
        MemoryOp::Store(_) => Some(true),
        _ => None,
    }
}

fn tagged(function: &Function) -> impl Iterator<Item = (ValueId, Tagged<'_>)> {
    let typed = function.aliasing().filter(|(_, aliasing)| aliasing.has_types());
    typed.map(|(id, aliasing)| (id, Tagged { is_store: is_store(&function.values[id].definition), aliasing }))
}

impl<'m> Tagged<'m> {
    fn tags(self) -> impl Iterator<Item = &'m TypeTag> {
        self.aliasing.tag.iter().chain(self.aliasing.fields.iter().flatten().map(|field| &field.tag))
    }
}

/// Whether passes may have made an access with the tag `old` of one that another front end tags `stated`.
fn may_stem_from(old: &TypeTag, stated: &TypeTag) -> bool {
    let is_of_type = stated.ancestors.iter().any(|ty| ty.name == old.ancestors[0].name);
    let (base, offset) = old.path[0];
    is_of_type && (old.is_scalar() || stated.path.iter().any(|(ty, at)| (ty.name, *at) == (base.name, offset)))
}

/// The most specific tag that holds whichever of these the access stems from.
fn common_tag(origins: &[&TypeTag]) -> Option<TypeTag> {
    let first = *origins.first()?;
    let scalars = (0..first.ancestors.len()).map(|from| TypeTag::scalar(&first.ancestors[from..]));
    let mut candidates = origins.iter().copied().cloned().chain(scalars);
    candidates.find(|general| origins.iter().all(|origin| origin.implies(general)))
}

impl<'m> FrontEnd<'m> {
    pub fn new(module: &'m Module) -> FrontEnd<'m> {
        let (mut by_line, mut types): (FxHashMap<&str, Vec<Tagged<'_>>>, FxHashSet<u64>) = Default::default();
        for function in &module.ir.functions {
            for (id, access) in tagged(function) {
                types.extend(access.tags().flat_map(|tag| &tag.path).map(|(ty, _)| ty.key));
                function.lines.get(&id).into_iter().for_each(|line| by_line.entry(line).or_default().push(access));
            }
        }
        FrontEnd { module, functions: module.by_name(), by_line, types }
    }

    /// `signature` is that of the function's definition.
    pub fn tell(&self, function: &mut Function, signature: &str) {
        let namesake = self.functions.get(&*function.name);
        let stated = namesake.and_then(|definition| definition.function.as_deref().ok());
        let has_new_tags = self.retag(function, stated);
        let same_header = stated.filter(|_| namesake.is_some_and(|definition| definition.signature == signature));
        if same_header.is_some_and(|stated| tell_header(function, stated)) || has_new_tags {
            function.given.insert(Given::FrontEnd);
        }
    }

    /// Each access takes the tag of those that it may stem from: the ones on its line, or else in the whole function.
    fn retag(&self, function: &mut Function, stated: Option<&Function>) -> bool {
        let bodies = stated.map(|stated| self.module.ir.with_callees(stated)).unwrap_or_default();
        let anywhere: Vec<Tagged<'_>> = bodies.into_iter().flat_map(tagged).map(|(_, access)| access).collect();
        let mut changes: Vec<(ValueId, Aliasing)> = Vec::new();
        for (id, access) in tagged(function) {
            let nearby = function.lines.get(&id).and_then(|line| self.by_line.get(&**line)).unwrap_or(&anywhere);
            let tag = access.aliasing.tag.as_ref().map(|tag| self.tag_for(tag, access.is_store, nearby));
            let fields = access.aliasing.fields.as_ref().map(|fields| fields_for(fields, nearby));
            let retagged = Aliasing { tag, fields, ..access.aliasing.clone() };
            changes.extend((retagged != *access.aliasing).then_some((id, retagged)));
        }
        let is_changed = !changes.is_empty();
        changes.into_iter().for_each(|(id, aliasing)| function.values[id].definition.set_aliasing(aliasing));
        is_changed
    }

    fn tag_for(&self, old: &TypeTag, is_store: Option<bool>, nearby: &[Tagged<'_>]) -> TypeTag {
        if old.is_opaque() || old.is_constant {
            return old.clone();
        }
        let alike =
            nearby.iter().filter(|stated| is_store.zip(stated.is_store).is_none_or(|(first, second)| first == second));
        let origins: Vec<&TypeTag> =
            alike.flat_map(|stated| stated.tags()).filter(|stated| may_stem_from(old, stated)).collect();
        // Two descriptions of one struct would be taken for two structs, whose members never overlap.
        let is_described_alike = old.path.iter().all(|(ty, _)| self.types.contains(&ty.key));
        let kept = || if is_described_alike || old.is_scalar() { old.clone() } else { TypeTag::scalar(&old.ancestors) };
        common_tag(&origins).filter(|tag| !is_described_alike || tag.implies(old)).unwrap_or_else(kept)
    }
}

fn fields_for(old: &[Field], nearby: &[Tagged<'_>]) -> Vec<Field> {
    let is_like = |(old, stated): (&Field, &Field)| {
        (old.offset, old.size) == (stated.offset, stated.size)
            && !old.tag.is_opaque()
            && may_stem_from(&old.tag, &stated.tag)
    };
    let all = nearby.iter().filter_map(|stated| stated.aliasing.fields.as_deref());
    let origins: FxHashSet<&[Field]> =
        all.filter(|stated| stated.len() == old.len() && old.iter().zip(*stated).all(is_like)).collect();
    origins.iter().next().filter(|_| origins.len() == 1).map_or(old, |only| *only).to_vec()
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
    function.promises |= stated.promises - Promises::RESTRICTIONS;
    function.declaration() != before
}
