//! Says which calls can follow a change of width: those of an unknown callee, such as the `@use`
//! by which LLVM's tests give a value another use. Any function of the new type is as good as one
//! of the old.

use crate::frontend::link::is_folded;
use crate::ir::{Body, CallForm, Definition, Function, Global, MemoryOp, Type};

/// What ties a pair to the widths that it is written at.
#[derive(Debug, thiserror::Error)]
pub enum Fixed {
    #[error("{0}, and the sizes in memory do not change with the width")]
    Memory(String),
    #[error("{0}, whose types do not change with the width")]
    Call(String),
    #[error("it refers to @{0}, whose body does not change with the width")]
    Body(String),
    #[error("it has metadata or declarations that would be lost at another width")]
    Unprintable,
}

/// Whether LLVM gives the function a meaning by its name or by its attributes. That meaning is for
/// one signature.
pub fn is_known(callee: &Global) -> bool {
    let mut declaration = callee.declaration.iter();
    callee.name.starts_with("llvm.")
        || is_folded(&callee.name)
        || declaration.any(|it| !it.allocator.is_empty())
}

/// Checks that only unknown callees see the integers for whose widths `is_scaled` holds.
pub fn check(function: &Function, is_scaled: impl Fn(u32) -> bool) -> Result<(), Fixed> {
    for global in &function.globals {
        if global.declaration.iter().any(|it| it.body != Body::Absent) {
            return Err(Fixed::Body(global.name.clone()));
        }
    }
    for (id, instruction) in function.memory_instructions() {
        if !matches!(instruction.op, MemoryOp::Global(_)) {
            return Err(Fixed::Memory(function.place_of(id)));
        }
    }
    let is_scaled = |part: &Type| matches!(part, Type::Int(width) if is_scaled(*width));
    for id in function.instructions() {
        let can_change = match &function.values[id].definition {
            Definition::Landing { .. } => false,
            Definition::Call(call) if matches!(call.form, CallForm::Function { .. }) => {
                let mut values = call.arguments().iter().chain([&id]);
                let changes = values.any(|it| function.values[*it].ty.has_part(&is_scaled));
                match function.called(call) {
                    Some((callee, declared)) => {
                        declared.ty.is_some()
                            && !(changes && (is_known(callee) || !call.site.allocator.is_empty()))
                    }
                    None => !function.mismatches_callee(call),
                }
            }
            Definition::Call(_) => false,
            _ => true,
        };
        if !can_change {
            return Err(Fixed::Call(function.place_of(id)));
        }
    }
    Ok(())
}
