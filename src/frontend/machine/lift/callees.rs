//! What the lifter is told of the functions that may be called, and which calls of a compiler's own
//! making it knows.

use crate::frontend::machine::semantics::Transfer;
use crate::ir::machine::{Passed, Prototype};
use crate::ir::{AddressSpace, Form, Format, Op, Type};
use rustc_hash::FxHashMap;

#[derive(Clone, Default)]
pub struct Callees {
    /// A function that is not here is inlined, if the file defines it.
    pub by_name: FxHashMap<String, KnownCallee>,
    /// The calls through a pointer.
    pub indirect: Vec<CallShape>,
}

#[derive(Clone, Default)]
pub struct KnownCallee {
    /// A variadic function has one for each call of it that is known.
    pub shapes: Vec<CallShape>,
    pub is_noreturn: bool,
}

/// A call of the source, with what helps to recognise it. Machine code does not say which registers are
/// arguments.
#[derive(Clone, Default)]
pub struct CallShape {
    pub prototype: Prototype,
    /// For each scalar of the arguments, its value if that is constant, and the bytes that it points to.
    pub constants: Vec<Option<u128>>,
    pub strings: Vec<Option<Vec<u8>>>,
    /// The offset in a struct from which the function pointer is loaded.
    pub field: Option<i64>,
    pub line: Option<String>,
}

/// A function that a back end calls in the place of an instruction.
#[derive(Clone, Copy)]
pub enum Runtime {
    Transfer(Transfer),
    Operation(Op),
    /// `__tls_get_addr`.
    ThreadAddress,
}

impl Callees {
    pub fn is_noreturn(&self, name: &str) -> bool {
        self.by_name
            .get(name)
            .map_or(name == "__stack_chk_fail", |it| it.is_noreturn)
    }

    /// The source's own call of such a function is matched as a call.
    pub fn runtime(&self, name: &str) -> Option<(Runtime, Prototype)> {
        let (pointer, size) = (Type::Pointer(AddressSpace::DEFAULT), Type::Int(64));
        let transfer = |kind: Transfer, second: Type| {
            (
                Runtime::Transfer(kind),
                pointer.clone(),
                vec![pointer.clone(), second, size.clone()],
            )
        };
        let wide = |op: Op| {
            (
                Runtime::Operation(op),
                Type::Int(128),
                vec![Type::Int(128); 2],
            )
        };
        let [half, single] = [Format::Half, Format::Single].map(Type::Float);
        let (runtime, result, arguments) = match name {
            _ if self.by_name.contains_key(name) => return None,
            "memcpy" => transfer(Transfer::Copy, pointer.clone()),
            "memmove" => transfer(Transfer::Move, pointer.clone()),
            "memset" => transfer(Transfer::Fill, Type::Int(32)),
            "__tls_get_addr" => (
                Runtime::ThreadAddress,
                pointer.clone(),
                vec![pointer.clone()],
            ),
            "__divti3" => wide(Op::SDiv),
            "__udivti3" => wide(Op::UDiv),
            "__modti3" => wide(Op::SRem),
            "__umodti3" => wide(Op::URem),
            "__extendhfsf2" => (Runtime::Operation(Op::FPExt), single, vec![half]),
            "__truncsfhf2" => (Runtime::Operation(Op::FPTrunc), half, vec![single]),
            _ => {
                let of_double = float_operation(name).map(|it| (it, Format::Double));
                let ((op, count), format) = of_double.or_else(|| {
                    Some((float_operation(name.strip_suffix('f')?)?, Format::Single))
                })?;
                (
                    Runtime::Operation(op),
                    Type::Float(format),
                    vec![Type::Float(format); count],
                )
            }
        };
        let prototype = Prototype {
            result: Passed::plain(result),
            arguments: arguments.into_iter().map(Passed::plain).collect(),
            ..Prototype::default()
        };
        Some((runtime, prototype))
    }
}

/// The operation that a function of libm is, with the number of its operands.
fn float_operation(name: &str) -> Option<(Op, usize)> {
    let op = match name {
        "fmod" => return Some((Op::FRem, 2)),
        "fmin" => Op::MinNum,
        "fmax" => Op::MaxNum,
        _ => Op::named(&format!("llvm.{name}"))?,
    };
    match op.form() {
        Form::FloatCall(count) => Some((op, count)),
        _ => None,
    }
}
