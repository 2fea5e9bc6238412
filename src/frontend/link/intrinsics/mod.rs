//! Gives meaning to the intrinsics that are no operation of `ir`. One that gets none here stays a
//! call of an unknown function with the intrinsic's attributes, which can prove and never refutes.
//!
//! | File | Intrinsics |
//! |---|---|
//! | `vectors` | Compress and expand, the `vp` accesses, and the `experimental` ones that the vectoriser emits |
//! | `queries` | `objectsize`, `is.constant` and `load.relative`, which ask what LLVM knows |
//! | `markers` | `invariant.*`, `launder`, `strip`, and a `va_list` that is never read |
//! | `stack` | `stacksave` and `stackrestore` |
//! | `constrained` | `experimental.constrained.*` |
//! | `x86` | Masked accesses, `addcarry` and `pclmulqdq` |
//!
//! The others of a processor are lifted from its instructions, by `frontend::machine`.

mod constrained;
mod markers;
mod queries;
mod stack;
mod vectors;
mod x86;

use super::builder::{self, Builder};
use super::deferral::Deferral;
use super::{direction_of, library};
use crate::frontend::llvm::without_type_suffixes;
use crate::ir::{
    ApproximationKind, Block, Call, CallAttributes, CallSite, Definition, Direction, Flags,
    Function, Side, Terminator, Type, ValueId,
};

/// Gives a body for a call of a processor's intrinsic, which has the name.
pub type Lift = fn(&Function, ValueId, &str) -> Option<Function>;

/// A call of an intrinsic, with its name after `llvm.` and without type suffixes.
struct Intrinsic {
    id: ValueId,
    name: String,
    call: Call,
}

impl Intrinsic {
    fn at(function: &Function, id: ValueId) -> Option<Intrinsic> {
        let Definition::Call(call) = &function.values[id].definition else {
            return None;
        };
        let (callee, _) = function.called(call)?;
        let name = without_type_suffixes(&callee.name)
            .strip_prefix("llvm.")?
            .into();
        Some(Intrinsic {
            id,
            name,
            call: call.clone(),
        })
    }

    /// The calls that a meaning can replace.
    fn all(function: &Function) -> Vec<Intrinsic> {
        let all = function
            .calls()
            .filter_map(|(id, _)| Intrinsic::at(function, id));
        all.filter(|it| function.unwinds_to(it.id).is_none() && !it.adds_attributes(function))
            .collect()
    }

    /// Whether the call says more of what the intrinsic does than its declaration, which LLVM has
    /// made.
    fn adds_attributes(&self, function: &Function) -> bool {
        let declared = function
            .called(&self.call)
            .map(|(_, declaration)| declaration);
        let bare = CallSite::bare(self.call.arguments().len());
        let known = CallAttributes::of(
            declared,
            Default::default(),
            &bare,
            function.values[self.id].ty == Type::Void,
        );
        !function
            .call_attributes(self.id, &self.call)
            .beyond(&known)
            .is_empty()
    }

    /// Whether it has an attribute on an argument or on its result.
    fn has_value_attributes(&self) -> bool {
        let site = &self.call.site;
        !site.ranges.is_empty()
            || !site
                .arguments
                .iter()
                .chain([&site.result])
                .all(|it| it.constrains_nothing())
    }

    /// A function of the call's type. `build` is given its parameters, and returns its result.
    fn body(
        &self,
        caller: &Function,
        build: impl FnOnce(&mut Builder<'_>, &[ValueId]) -> Option<Option<ValueId>>,
    ) -> Option<Function> {
        let (mut body, parameters) = builder::signature_of(caller, self.id, self.call.arguments());
        body.name = self.name.clone();
        body.labels.push("entry".into());
        let entry = body.blocks.push(Block::default());
        let result = build(&mut Builder::at(&mut body, entry, 0), &parameters)?;
        body.blocks[entry].terminator = Terminator::Return(result);
        Some(body)
    }
}

pub fn resolve(functions: &mut [Function; 2], deferral: &Deferral, lift: Lift) {
    markers::resolve(functions);
    constrained::resolve(functions, deferral);
    // In a target of its own, the call could also be lowered before the size is known.
    let source_asks_size = Intrinsic::all(&functions[Side::Source])
        .iter()
        .any(|it| it.name == "objectsize");
    let is_changed = !functions[Side::Source].is_identical_to(&functions[Side::Target]);
    for side in Side::BOTH {
        let function = &mut functions[side];
        stack::resolve(function, side);
        for intrinsic in Intrinsic::all(function) {
            let Intrinsic { id, name, call } = &intrinsic;
            match &**name {
                "load.relative" => queries::load_relative(function, &intrinsic),
                "is.constant" => queries::is_constant(function, &intrinsic, side),
                _ if deferral.has_call(function, call) => {}
                "objectsize" if source_asks_size => queries::object_size(function, &intrinsic),
                _ if call.flags != Flags::NONE => {}
                _ => {
                    let body = vectors::body(function, &intrinsic)
                        .or_else(|| x86::body(function, &intrinsic))
                        .or_else(|| lift(function, *id, name));
                    if let Some(body) = body {
                        library::inline_body(function, *id, &body, direction_of(side));
                    }
                }
            }
        }
        queries::mark_unread_tables(function, side);
    }
    if is_changed {
        mark_unchecked_lengths(&mut functions[Side::Target]);
    }
}

/// The attributes of a `vp` intrinsic do not say that too great a length is undefined.
fn mark_unchecked_lengths(target: &mut Function) {
    let mut intrinsics = target
        .calls()
        .filter_map(|(id, _)| Intrinsic::at(target, id));
    let unchecked = intrinsics.find(|it| {
        it.name
            .trim_start_matches("experimental.")
            .starts_with("vp.")
    });
    drop(intrinsics);
    if let Some(Intrinsic { id, .. }) = unchecked {
        target.approximate(
            ApproximationKind::VectorLength,
            Direction::BlocksProof,
            target.place_of(id),
        );
    }
}
