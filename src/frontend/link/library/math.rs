//! Turns a call of a math function into an operation, which sets `errno` where C has it report an
//! error.

use super::allocators::merged_site;
use super::names::{EXACT, WITH_ERRNO, is_in};
use crate::frontend::link::builder::{Builder, classes};
use crate::frontend::link::originals;
use crate::ir::{
    Aliasing, Builtin, Call, Compute, Definition, Flag, FnAttributes, Form, Format, Function, Op,
    Type, ValueId,
};
use std::sync::Arc;

/// A call that means the same as an operation.
pub struct MathCall {
    compute: Compute,
    pub may_set_errno: bool,
}

impl MathCall {
    pub fn of(function: &Function, id: ValueId, call: &Call, name: &str) -> Option<MathCall> {
        let ty = &function.values[id].ty;
        let stem = match ty {
            Type::Float(Format::Single) => name.strip_suffix('f')?,
            Type::Float(Format::Double) => name,
            Type::Float(Format::Quad | Format::X87) => name.strip_suffix('l')?,
            _ => return None,
        };
        if !is_in(EXACT, stem) && !is_in(WITH_ERRNO, stem) {
            return None;
        }
        // C does not say which of two zeros `fmin` and `fmax` return.
        let (op, added) = match stem {
            "fmin" => (Op::MinNum, Some(Flag::Nsz)),
            "fmax" => (Op::MaxNum, Some(Flag::Nsz)),
            "fmod" => (Op::FRem, None),
            _ => (Op::named(&format!("llvm.{stem}"))?, None),
        };
        let operands = call.arguments().to_vec();
        let types = Vec::from_iter(operands.iter().map(|operand| &function.values[*operand].ty));
        let fits = match op.form() {
            Form::FloatCall(count) => types == vec![ty; count],
            Form::FloatBinary => types == [ty, ty],
            _ => types == [ty, &Type::Int(32)],
        };
        let site = merged_site(function, call).filter(|_| fits)?;
        let fn_attributes = function.call_attributes(id, call).fn_attributes;
        let may_set_errno =
            is_in(WITH_ERRNO, stem) && !fn_attributes.contains(FnAttributes::WRITES_NO_ERRNO);
        // `frem` takes no attributes, and a function that sets `errno` is not `speculatable`.
        if op == Op::FRem
            && !site
                .arguments
                .iter()
                .chain([&site.result])
                .all(|it| it.constrains_nothing())
            || may_set_errno && fn_attributes.contains(FnAttributes::SPECULATABLE)
        {
            return None;
        }
        let flags = call.flags.iter().chain(added).collect();
        let compute = Compute {
            site: op.is_intrinsic().then_some(site),
            ..Compute::new(op, flags, operands)
        };
        Some(MathCall {
            compute,
            may_set_errno,
        })
    }

    /// An approximation need not set `errno` as the function would.
    pub fn is_approximate(&self) -> bool {
        self.may_set_errno && self.compute.flags.has(Flag::Afn)
    }

    /// Replaces the call `id`, which is no `invoke`.
    pub fn replace(
        self,
        function: &mut Function,
        id: ValueId,
        ignores_errno_of_approximations: bool,
    ) {
        let sets_errno =
            self.may_set_errno && !(self.is_approximate() && ignores_errno_of_approximations);
        let (op, operands) = (self.compute.op, self.compute.operands.clone());
        let aliasing = function.call_at(id).site.aliasing.clone();
        originals::record_call(function, id);
        function.values[id].definition = Definition::Compute(self.compute);
        if sets_errno {
            set_errno(
                &mut Builder::after(function, id),
                op,
                &operands,
                id,
                aliasing,
            );
        }
    }
}

/// C, "Treatment of error conditions". Only the exponentials and `atan2` are taken to report an
/// underflow, as in glibc.
fn set_errno(
    b: &mut Builder<'_>,
    op: Op,
    operands: &[ValueId],
    result: ValueId,
    aliasing: Option<Arc<Aliasing>>,
) {
    let floats = Vec::from_iter(
        operands
            .iter()
            .copied()
            .filter(|it| b.ty(*it).format().is_some()),
    );
    let gives_from = |b: &mut Builder<'_>, of_result: u16, of_operands: u16| {
        let mut tests = Vec::from_iter(floats.iter().map(|it| b.is_in_classes(*it, of_operands)));
        tests.push(b.is_in_classes(result, of_result));
        b.fold(Op::And, &tests)
    };
    let mut errors = Vec::new();
    use Op::*;
    // An exponential has no domain error either, but it must agree with the `pow` that it replaces,
    // even where the solver takes its value for a NaN.
    if !matches!(op, LdExp | SinH | CosH | TanH | ATan | ATan2) {
        errors.push((
            true,
            gives_from(b, classes::NAN, classes::FINITE | classes::INFINITE),
        ));
    }
    if matches!(
        op,
        Exp | Exp2 | Exp10 | LdExp | SinH | CosH | Pow | Log | Log2 | Log10 | Fma | ATan2
    ) {
        let mut is_out_of_range = gives_from(b, classes::INFINITE, classes::FINITE);
        if matches!(op, Exp | Exp2 | Exp10 | LdExp | Pow | ATan2) {
            let underflows = gives_from(b, classes::ZERO, classes::FINITE & !classes::ZERO);
            is_out_of_range = b.op(Or, &[is_out_of_range, underflows]);
        }
        errors.push((false, is_out_of_range));
    }
    for (is_domain_error, happens) in errors {
        let happens = b.freeze(happens);
        b.only_if(happens, |b| {
            let kind = b.constant(&Type::Int(1), is_domain_error.into());
            let write = b.builtin(Builtin::SetErrno, &[kind], Type::Void);
            if let Some(site) = b.function.values[write].definition.site_mut() {
                site.aliasing = aliasing.clone();
            }
        });
    }
}
