//! Adds to the definition of a float operation the rules that all of them obey: which NaN may be
//! returned, how denormals are flushed, and what fast-math flags allow.

use super::encodings::{ChoiceRequest, Choose, Encodings, Instance, Operation};
use super::value::Lane;
use crate::ir::{Flag, Flags, Flushing, Form, Format, Op};
use crate::solver::terms::language::{LanguageError, Meaning};
use crate::solver::terms::{FALSE, FloatLayout, FloatOperator, Operator, TRUE, Term, Terms};

/// The name of the choice of which NaN an operation returns.
pub const NAN: &str = "nan";
/// The name of the choice of the sign of a zero result under `nsz`.
pub const ZERO: &str = "zero";
/// The name of the choice of a mask that is XORed into the exact result. It models the flags that
/// let LLVM rewrite an operation, such as `reassoc`.
pub const DEVIATION: &str = "deviation";
/// The names of the choices of the sign of a zero in the first and the second operand under `nsz`.
const OPERAND_ZEROS: [&str; 2] = ["first-zero", "second-zero"];

impl From<Format> for FloatLayout {
    fn from(format: Format) -> FloatLayout {
        FloatLayout {
            // Without the integer bit that `x86_fp80` stores.
            width: format.width() - u32::from(format == Format::X87),
            precision: format.precision(),
        }
    }
}

impl Operation {
    /// The float format of the operand at this index, or `None` if that operand is an integer.
    pub fn layout_at(&self, operand: usize) -> Option<FloatLayout> {
        let ends_in_integer = matches!(
            self.op.form(),
            Form::CallWithExponent | Form::CallWithClasses
        );
        if operand > 0 && ends_in_integer {
            None
        } else {
            self.layout
        }
    }

    /// Whether the sign of a zero in this operand can affect a nonzero result. For example,
    /// `fdiv 1.0, -0.0` is negative infinity.
    fn depends_on_sign_of_zero(&self, operand: usize) -> bool {
        self.op.is_uninterpreted() || operand == 1 && matches!(self.op, Op::FDiv | Op::CopySign)
    }
}

/// Asks for the choice `name`, which will be applied to the float `result`.
fn request(terms: &mut Terms, choose: Choose<'_>, name: &str, natural: Term, result: Term) -> Term {
    choose(
        terms,
        ChoiceRequest {
            name,
            natural,
            result: Some(result),
        },
    )
}

impl Encodings {
    /// The bits of a float as `layout` has them. They differ from those of its lane only for
    /// `x86_fp80`.
    pub fn as_number(
        &self,
        terms: &mut Terms,
        layout: Option<FloatLayout>,
        bits: Term,
    ) -> Result<Term, LanguageError> {
        if layout == Some(Format::X87.into()) {
            self.call(terms, "from-x87", &[bits.into()])
        } else {
            Ok(bits)
        }
    }

    /// Applies a scalar operation to `operands`. `choose` supplies a term for each nondeterministic
    /// choice that the operation makes.
    pub fn instantiate(
        &self,
        terms: &mut Terms,
        operation: &Operation,
        operands: &[Lane],
        choose: Choose<'_>,
    ) -> Result<Instance<'_>, LanguageError> {
        let Operation { op, flags, .. } = *operation;
        if !op.is_float() && !flags.iter().any(|flag| Flags::FAST.has(flag)) {
            return self.apply_definition(terms, operation, operands, choose);
        }

        // The float operands, and later the result. `nnan` and `ninf` apply to all of them.
        let mut floats = Vec::new();
        let mut operands = operands.to_vec();
        let only_copies = op.keeps_bits() && op != Op::IsClass;
        for (index, Lane { bits, .. }) in operands.iter_mut().enumerate() {
            let Some(layout) = operation.layout_at(index) else {
                continue;
            };
            let number = self.as_number(terms, Some(layout), *bits)?;
            floats.push((layout, number));
            if !only_copies {
                *bits = number;
            }
            if !op.keeps_bits() {
                *bits = self.flushed(terms, layout, *bits, operation.denormals.input)?;
            }
            if flags.has(Flag::Nsz) && operation.depends_on_sign_of_zero(index) {
                *bits = self.with_any_zero(terms, *bits, OPERAND_ZEROS[index], choose)?;
            }
        }

        let gives_x87 = operation.result_layout == Some(Format::X87.into()) && !only_copies;
        let mut on_numbers = operation.clone();
        if gives_x87 {
            on_numbers.results[0] -= 1;
        }
        let mut instance = self.apply_definition(terms, &on_numbers, &operands, choose)?;
        if let (Some(layout), Some(result)) = (operation.result_layout, instance.values.first_mut())
        {
            if !op.keeps_bits() {
                *result = self.with_any_nan(terms, op, &floats, layout, *result, choose)?;
                let flushed = self.flushed(terms, layout, *result, operation.denormals.output)?;
                if flushed != *result {
                    let flushes = request(terms, choose, "flush", FALSE, *result);
                    *result = terms.ite(flushes, flushed, *result);
                }
            }
            if flags.has(Flag::Nsz) {
                *result = self.with_any_zero(terms, *result, ZERO, choose)?;
            }
            floats.push((
                layout,
                self.as_number(terms, Some(layout).filter(|_| only_copies), *result)?,
            ));
            if flags.rewrite_flags() != Flags::NONE && !op.keeps_bits() {
                let exact = terms.constant(layout.width, 0u8);
                let deviation = request(terms, choose, DEVIATION, exact, *result);
                *result = terms.binary(Operator::Xor, *result, deviation);
                floats.push((layout, *result));
            }
            if gives_x87 {
                *result = self.call(terms, "to-x87", &[(*result).into()])?;
            }
        }

        for (flag, test) in [(Flag::Nnan, "is-nan"), (Flag::Ninf, "is-infinite")] {
            if flags.has(flag) {
                let mut causes = Vec::new();
                for &(layout, bits) in &floats {
                    causes.push(self.call(terms, test, &[layout.into(), bits.into()])?);
                }
                instance.poison.push((flag.name(), terms.any(&causes)));
            }
        }
        Ok(instance)
    }

    /// The float `bits`, with a denormal replaced by zero if `mode` says so.
    fn flushed(
        &self,
        terms: &mut Terms,
        layout: FloatLayout,
        bits: Term,
        mode: Flushing,
    ) -> Result<Term, LanguageError> {
        let keeps_sign = match mode {
            Flushing::Ieee | Flushing::Dynamic => return Ok(bits),
            Flushing::PreserveSign => TRUE,
            Flushing::PositiveZero => FALSE,
        };
        self.call(
            terms,
            "flushed",
            &[layout.into(), bits.into(), keeps_sign.into()],
        )
    }

    /// The float `bits`, with a nondeterministic sign if it is zero, as `nsz` allows.
    fn with_any_zero(
        &self,
        terms: &mut Terms,
        bits: Term,
        name: &str,
        choose: Choose<'_>,
    ) -> Result<Term, LanguageError> {
        let natural = terms.extract(terms.width(bits) - 1, 1, bits);
        let sign = request(terms, choose, name, natural, bits);
        self.call(terms, "zero-signed", &[sign.into(), bits.into()])
    }

    /// The float `result`, with nondeterministic bits if it is a NaN. The choice ranges over all
    /// bit patterns, and the helper `allowed-nan` maps it to a NaN that the LangRef allows for
    /// these operands.
    fn with_any_nan(
        &self,
        terms: &mut Terms,
        op: Op,
        operands: &[(FloatLayout, Term)],
        layout: FloatLayout,
        result: Term,
        choose: Choose<'_>,
    ) -> Result<Term, LanguageError> {
        if operands.is_empty() {
            return Ok(result);
        }
        let arguments = |(from, bits): &(FloatLayout, Term), last: Term| -> [Meaning; 4] {
            [(*from).into(), (*bits).into(), layout.into(), last.into()]
        };
        let mut natural = terms.constant(layout.width, 0u8);
        for (index, operand) in operands.iter().enumerate().rev() {
            let is_nan = self.call(terms, "is-nan", &arguments(operand, result)[..2])?;
            let mut propagated = self.call(terms, "as-nan", &arguments(operand, result))?;
            // By default `fsub` flips the sign of a NaN in its second operand, so that
            // `fsub -0.0, %x` gives the same bits as `fneg %x`.
            if op == Op::FSub && index == 1 {
                propagated = self.call(terms, "negated", &[propagated.into()])?;
            }
            natural = terms.ite(is_nan, propagated, natural);
        }
        let chosen = request(terms, choose, NAN, natural, result);
        let mut propagates = Vec::new();
        for operand in operands {
            propagates.push(self.call(terms, "propagates-payload", &arguments(operand, chosen))?);
        }
        let is_propagated = terms.any(&propagates);
        let mut nan = self.call(
            terms,
            "allowed-nan",
            &[layout.into(), chosen.into(), is_propagated.into()],
        )?;
        if op == Op::Canonicalize {
            nan = self.call(terms, "quieted", &[layout.into(), nan.into()])?;
        }
        Ok(terms.float(FloatOperator::WithNaN, layout, &[result, nan]))
    }
}
