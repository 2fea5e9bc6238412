//! Puts what every operation on floats obeys around its definition: NaN bits, denormal modes and fast-math flags.

use super::Lane;
use super::encodings::{Choose, Encodings, Instance, Liberty, Operation};
use crate::ir::{Flag, Flags, Flushing, Form, Op};
use crate::solver::terms::language::{LanguageError, Meaning};
use crate::solver::terms::{FALSE, FloatOperator, Layout, Operator, TRUE, Term, Terms};

/// The choices that are treated unlike the rest: which NaN to give, the sign of a zero that is given under `nsz`, and
/// the bits in which a result that may be rewritten deviates from the exact one.
pub const NAN: &str = "nan";
pub const ZERO: &str = "zero";
pub const DEVIATION: &str = "deviation";
const OPERAND_ZEROS: [&str; 2] = ["first-zero", "second-zero"];

impl Operation {
    /// The layout of each operand that is a float.
    pub fn layout_at(&self, operand: usize) -> Option<Layout> {
        self.layout.filter(|_| {
            operand == 0
                || !matches!(
                    self.op.form(),
                    Form::CallWithExponent | Form::CallWithClasses
                )
        })
    }

    /// Whether the sign of a zero here can change more than the sign of a zero that the operation gives.
    fn sees_sign_of_zero(&self, operand: usize) -> bool {
        self.op.is_uninterpreted() || operand == 1 && matches!(self.op, Op::FDiv | Op::CopySign)
    }
}

impl Encodings {
    pub fn instantiate(
        &self,
        terms: &mut Terms,
        operation: &Operation,
        operands: &[Lane],
        choose: Choose<'_>,
    ) -> Result<Instance<'_>, LanguageError> {
        let (op, flags) = (operation.op, operation.flags);
        if !op.is_float() && !flags.iter().any(|flag| Flags::FAST.has(flag)) {
            return self.definition(terms, operation, operands, choose);
        }
        let (mut operands, mut checked) = (operands.to_vec(), Vec::new());
        for (at, Lane { bits, .. }) in operands.iter_mut().enumerate() {
            let Some(layout) = operation.layout_at(at) else {
                continue;
            };
            checked.push((layout, *bits));
            if !op.keeps_bits() {
                *bits = self.flushed(terms, layout, *bits, operation.denormals.input)?;
            }
            if flags.has(Flag::Nsz) && operation.sees_sign_of_zero(at) {
                *bits = self.with_any_zero(terms, *bits, OPERAND_ZEROS[at], choose)?;
            }
        }
        let mut instance = self.definition(terms, operation, &operands, choose)?;
        if let (Some(layout), Some(result)) = (operation.result_layout, instance.values.first_mut())
        {
            if !op.keeps_bits() {
                *result = self.with_any_nan(terms, operation, &checked, *result, choose)?;
                let flushed = self.flushed(terms, layout, *result, operation.denormals.output)?;
                if flushed != *result {
                    let flushes = choose(
                        terms,
                        Liberty {
                            name: "flush",
                            natural: FALSE,
                            result: Some(*result),
                        },
                    );
                    *result = terms.ite(flushes, flushed, *result);
                }
            }
            if flags.has(Flag::Nsz) {
                *result = self.with_any_zero(terms, *result, ZERO, choose)?;
            }
            checked.push((layout, *result));
            if flags.rewrite_flags() != Flags::NONE && !op.keeps_bits() {
                let natural = terms.constant(layout.width, 0u8);
                let deviation = choose(
                    terms,
                    Liberty {
                        name: DEVIATION,
                        natural,
                        result: Some(*result),
                    },
                );
                *result = terms.binary(Operator::Xor, *result, deviation);
                checked.push((layout, *result));
            }
        }
        for (flag, test) in [(Flag::Nnan, "is-nan"), (Flag::Ninf, "is-infinite")]
            .into_iter()
            .filter(|(flag, _)| flags.has(*flag))
        {
            let each = checked
                .iter()
                .map(|(layout, bits)| self.call(terms, test, &[(*layout).into(), (*bits).into()]));
            let each: Vec<Term> = each.collect::<Result<_, _>>()?;
            instance.poison.push((flag.name(), terms.any(&each)));
        }
        Ok(instance)
    }

    fn flushed(
        &self,
        terms: &mut Terms,
        layout: Layout,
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

    fn with_any_zero(
        &self,
        terms: &mut Terms,
        bits: Term,
        name: &str,
        choose: Choose<'_>,
    ) -> Result<Term, LanguageError> {
        let natural = terms.extract(terms.width(bits) - 1, 1, bits);
        let sign = choose(
            terms,
            Liberty {
                name,
                natural,
                result: Some(bits),
            },
        );
        self.call(terms, "zero-signed", &[sign.into(), bits.into()])
    }

    fn with_any_nan(
        &self,
        terms: &mut Terms,
        operation: &Operation,
        operands: &[(Layout, Term)],
        result: Term,
        choose: Choose<'_>,
    ) -> Result<Term, LanguageError> {
        let Some(to) = operation.result_layout.filter(|_| !operands.is_empty()) else {
            return Ok(result);
        };
        let with = |(from, bits): &(Layout, Term), last: Term| -> [Meaning; 4] {
            [(*from).into(), (*bits).into(), to.into(), last.into()]
        };
        let mut natural = terms.constant(to.width, 0u8);
        for (at, operand) in operands.iter().enumerate().rev() {
            let is_nan = self.call(terms, "is-nan", &with(operand, result)[..2])?;
            let mut moved = self.call(terms, "as-nan", &with(operand, result))?;
            // So that `fsub -0.0, x` is `fneg x`.
            if (operation.op, at) == (Op::FSub, 1) {
                moved = self.call(terms, "negated", &[moved.into()])?;
            }
            natural = terms.ite(is_nan, moved, natural);
        }
        let wish = choose(
            terms,
            Liberty {
                name: NAN,
                natural,
                result: Some(result),
            },
        );
        let handed = operands
            .iter()
            .map(|operand| self.call(terms, "hands-on", &with(operand, wish)));
        let allowed = handed
            .collect::<Result<Vec<Term>, _>>()
            .map(|each| terms.any(&each))?;
        let mut nan = self.call(terms, "granted", &[to.into(), wish.into(), allowed.into()])?;
        if operation.op == Op::Canonicalize {
            nan = self.call(terms, "quieted", &[to.into(), nan.into()])?;
        }
        Ok(terms.float(FloatOperator::WithNaN, to, &[result, nan]))
    }
}
