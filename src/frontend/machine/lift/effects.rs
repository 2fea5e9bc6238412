//! Prints the loads, stores, checks and calls of a machine instruction as LLVM instructions.

use super::body::{Call, CheckKind, Effect, Unlifted};
use super::text::{POINTER, Printer, Role, with_attributes};
use crate::frontend::machine::graph::Node;
use crate::frontend::machine::semantics::Transfer;
use crate::ir::machine::Passed;
use crate::ir::{Type, convention_text, quoted};

impl Printer<'_> {
    pub(super) fn print_effect(&mut self, effect: &Effect) {
        let writer = &mut self.writer;
        match *effect {
            Effect::Load {
                result,
                is_table_entry: true,
                ..
            } if !self.demand.live.contains(&result) => {}
            Effect::Load {
                address,
                result,
                align,
                ..
            } => {
                let width = writer.body.graph.width(result);
                let ty = if width == 64 && self.pointers.contains(&result) {
                    POINTER
                } else {
                    Type::Int(width)
                };
                let pointer = writer.cast(address, &POINTER);
                let loaded = writer.assign(format!("load {ty}, {pointer}, align {align}"));
                let bits = writer.bits(loaded, &ty);
                writer.define(result, bits);
            }
            Effect::Store {
                address,
                value,
                align,
            } => {
                let (value, pointer) = (writer.typed(value), writer.cast(address, &POINTER));
                writer.statement(format!("store {value}, {pointer}, align {align}"));
            }
            Effect::Transfer(kind, [to, second, length]) => {
                let (name, second) = match kind {
                    Transfer::Copy => ("llvm.memcpy.p0.p0.i64", writer.cast(second, &POINTER)),
                    Transfer::Move => ("llvm.memmove.p0.p0.i64", writer.cast(second, &POINTER)),
                    Transfer::Fill => ("llvm.memset.p0.i64", writer.typed(second)),
                };
                let arguments = [
                    writer.cast(to, &POINTER),
                    second,
                    writer.typed(length),
                    "i1 false".into(),
                ];
                let call = writer.intrinsic("void", name, &arguments);
                writer.statement(call);
            }
            Effect::Call(ref call) => self.print_call(call),
            Effect::Operation {
                op,
                ref operands,
                result,
            } => {
                let value = writer.operation(op, operands, writer.body.graph.width(result));
                writer.define(result, value);
            }
            // A source's `llvm.assume` would be taken for true.
            Effect::Check {
                kind: CheckKind::Extension,
                ..
            } if self.role == Role::Source => {}
            Effect::Check {
                kind: CheckKind::Convention,
                reason,
                ..
            } if self.role == Role::Source => {
                writer.error.get_or_insert(Unlifted::Whole(format!(
                    "what may be a breach of the ABI ({reason})"
                )));
            }
            Effect::Check { holds, reason, .. } => {
                let condition = writer.typed(holds);
                let call = writer.intrinsic("void", "llvm.assume", &[condition]);
                self.checks.push((self.block, writer.lines.len(), reason));
                writer.statement(call);
            }
            Effect::Lifetime { object, starts } => {
                let name = if starts {
                    "llvm.lifetime.start.p0"
                } else {
                    "llvm.lifetime.end.p0"
                };
                let call = writer.intrinsic("void", name, &[format!("ptr %s{object}")]);
                writer.statement(call);
            }
        }
    }

    /// Stores the bytes of a `byval` argument to an `alloca` of their own.
    fn copy_of(&mut self, pieces: &[Node], passed: &Passed) -> String {
        let name = format!("%c{}", self.copies.len());
        let mut size = 0;
        for piece in pieces {
            let value = self.writer.typed(*piece);
            let pointer = self
                .writer
                .assign(format!("getelementptr i8, ptr {name}, i64 {size}"));
            self.writer
                .statement(format!("store {value}, ptr {pointer}, align 1"));
            size += self.writer.body.graph.width(*piece) / 8;
        }
        self.copies.push(format!(
            "{name} = alloca [{size} x i8], align {}",
            passed.attributes.pointer.align
        ));
        name
    }

    fn print_call(&mut self, call: &Call) {
        let prototype = &call.prototype;
        let mut lanes = call.arguments.iter();
        let mut arguments = Vec::new();
        for passed in &prototype.arguments {
            let value = match passed.attributes.is_byval() {
                true => self.copy_of(lanes.next().map_or(&[], |it| it), passed),
                false => self.put_together(&passed.ty, &mut lanes.by_ref().map(|it| it[0])),
            };
            arguments.push(with_attributes(passed, &value));
        }
        let callee = match &call.callee {
            Ok(name) => {
                self.printed
                    .callees
                    .entry(quoted(name))
                    .or_insert_with(|| prototype.clone());
                format!("@{}", quoted(name))
            }
            Err(pointer) => self.put_together(&POINTER, &mut std::iter::once(*pointer)),
        };
        let result = &prototype.result;
        let fixed = prototype.fixed.map(|count| {
            let types = prototype.arguments[..count]
                .iter()
                .map(|it| it.ty.to_string());
            format!(
                "({})",
                Vec::from_iter(types.chain(["...".into()])).join(", ")
            )
        });
        let (convention, attributes) = (
            convention_text(prototype.convention),
            result.attributes.text(&result.ty),
        );
        let text = format!(
            "call {convention}{attributes} {} {} {callee}({})",
            result.ty,
            fixed.unwrap_or_default(),
            arguments.join(", ")
        );
        if result.ty == Type::Void {
            return self.writer.statement(text);
        }
        let (value, mut lanes) = (self.writer.assign(text), Vec::new());
        self.take_apart(value, &result.ty, &mut lanes);
        for ((name, ty), result) in lanes.into_iter().zip(&call.results) {
            if self.demand.live.contains(result) {
                let bits = self.writer.bits(name, &ty);
                self.writer.define(*result, bits);
            }
        }
    }
}
