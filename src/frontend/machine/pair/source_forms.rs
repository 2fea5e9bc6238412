//! What a function of IR may hold that leaves no trace in machine code, or none that rungs can match.

use crate::ir::{self, CallForm, Definition, Function};

/// What no machine code can be matched with, as a noun phrase.
pub fn unmatched_construct(source: &Function) -> Option<String> {
    if source.platform.may_flush() || source.platform.big_endian {
        return Some("a `denormal-fp-math` or a byte order that is not the default".into());
    }
    source.instructions().find_map(|id| {
        let is_unmatched = match &source.values[id].definition {
            Definition::Call(call) => {
                let callee = call.operands.last().and_then(|it| source.global_at(*it));
                !matches!(call.form, CallForm::Function { .. })
                    || source.unwinds_to(id).is_some()
                    || callee.is_some_and(|it| it.name.starts_with("llvm."))
            }
            _ => {
                source.values[id].ty.is_scalable()
                    || source.values[id]
                        .ty
                        .space()
                        .is_some_and(|it| it != ir::AddressSpace::DEFAULT)
            }
        };
        is_unmatched.then(|| {
            format!(
                "`{}`, which rungs cannot match in machine code",
                source.instruction_text(id)
            )
        })
    })
}

/// Removes the calls that only steer a compiler or a cache: `llvm.prefetch`, and inline assembly without an
/// instruction that hands its one operand back.
pub fn drop_hints(source: &mut Function) {
    let hints = Vec::from_iter(source.calls().filter_map(|(id, call)| {
        match (&call.form, call.arguments()) {
            (CallForm::Assembly { text, .. }, [operand]) => (is_identity(text)
                && source.values[id].ty == source.values[*operand].ty)
                .then_some(id),
            _ => source
                .called(call)
                .filter(|(callee, _)| callee.name.starts_with("llvm.prefetch"))
                .map(|_| id),
        }
    }));
    for id in hints {
        let operand = source.call_at(id).arguments()[0];
        source.replace_uses(id, operand);
        source.remove(id);
    }
}

fn is_identity(assembly: &str) -> bool {
    let constraints = assembly
        .split_once("\"\", \"")
        .map_or("", |(_, it)| it.trim_end_matches('"'));
    matches!(constraints.split(',').collect::<Vec<_>>()[..], ["=r" | "=w" | "=x", "0", ref clobbers @ ..] if clobbers.iter().all(|it| ["~{dirflag}", "~{fpsr}", "~{flags}"].contains(it)))
}
