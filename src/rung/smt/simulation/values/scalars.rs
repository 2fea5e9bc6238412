//! Scalar operations, lane by lane and as reductions.
//!
//! Their meaning comes from `encodings/`, by way of a template of terms for each operation and its
//! types. Only `nsw`, `nuw` and `exact` on linear operations are restated here, as comparisons of
//! integers, and a test proves those equal to the encodings.

use super::{Lane, Value, bits_of};
use crate::ir::{Compute, Flag, Flags, Mode, Op, Rounding, ValueId};
use crate::rung::smt::simulation::{Obligation, Role, Simulator, Stop};
use crate::rung::smt::values::encodings::Operation;
use crate::rung::smt::values::{self, operation_of};
use crate::solver::terms::{FloatLayout, Operator, Term, Terms};
use crate::solver::words::{Effort, Fold, Kind, Linear, MAX_INTEGER_WIDTH, Sign, Word, mask};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::rc::Rc;

pub type Lanes = SmallVec<[Lane; 2]>;
type Conditions = SmallVec<[Word; 2]>;

/// An operation applied to variables.
struct Template {
    operands: Vec<values::Lane>,
    /// All the terms below, each after its operands.
    order: Vec<Term>,
    results: Vec<Term>,
    poison: Vec<Term>,
    undefined: Vec<Term>,
    /// Whether the operation is nondeterministic. The terms then give one possible result.
    makes_choice: bool,
}

type TemplateKey = (Op, Flags, SmallVec<[u32; 4]>, [Option<FloatLayout>; 2]);

pub struct Templates {
    terms: Terms,
    by_key: FxHashMap<TemplateKey, Rc<Template>>,
}

impl Default for Templates {
    fn default() -> Templates {
        Templates {
            terms: Terms::new(false),
            by_key: FxHashMap::default(),
        }
    }
}

/// The words for an operation on particular operands.
pub struct Instance {
    pub results: SmallVec<[Word; 2]>,
    /// The conditions under which the operation itself creates poison.
    pub poison: Conditions,
    pub undefined: Conditions,
}

const WRAP_FLAGS: [(Flag, Sign); 2] = [(Flag::Nuw, Sign::Unsigned), (Flag::Nsw, Sign::Signed)];

impl Simulator<'_> {
    pub(in crate::rung::smt::simulation) fn compute(
        &mut self,
        id: ValueId,
        compute: &Compute,
        operands: &[Value],
    ) -> Result<Value, Stop> {
        let function = self.function();
        let lanes_at = |index: usize| -> SmallVec<[Lane; 3]> {
            operands
                .iter()
                .map(|it| it[index.min(it.len() - 1)])
                .collect()
        };
        if (compute.op, compute.mode) == (Op::Select, Mode::Lanes) {
            let selected = (0..operands[1].len())
                .map(|index| self.select(&lanes_at(index)))
                .collect();
            return self.apply_fast_math_flags(id, compute.flags, selected);
        }
        bits_of(function.values[id].ty.element())?;
        let operation = operation_of(function, id, compute.op, compute.flags, compute.operands[0]);
        if compute.rounding != Rounding::default() {
            return Err(Stop::Unsupported("a rounding mode that is not the default"));
        }
        match compute.mode {
            Mode::Lanes => {
                let mut fields: [Value; 2] = Default::default();
                for index in 0..operands.iter().map(Value::len).max().unwrap_or(1) {
                    let results = self.scalar(&operation, &lanes_at(index))?;
                    fields
                        .iter_mut()
                        .zip(results)
                        .for_each(|(field, lane)| field.push(lane));
                }
                Ok(fields.into_iter().flatten().collect())
            }
            Mode::Reduced => {
                let mut total = operands[0][0];
                for lane in &operands[operands.len() - 1][usize::from(operands.len() == 1)..] {
                    total = self.scalar(&operation, &[total, *lane])?[0];
                }
                self.apply_fast_math_flags(id, compute.flags, smallvec![total])
            }
            _ => Err(Stop::Unsupported("an `llvm.vp` intrinsic")),
        }
    }

    /// `select` on one lane of its condition and of each arm.
    pub fn select(&mut self, lanes: &[Lane]) -> Lane {
        let condition = lanes[0];
        let decided = self
            .look_up(condition.bits)
            .map_or(condition.bits, Word::of);
        let mut result = self.either_lane(decided, lanes[1], lanes[2]);
        result.reads = match self.reads_of(&[condition, result]) {
            Some(reads) => reads,
            None => {
                let parts = Vec::from_iter(lanes.iter().flat_map(|lane| [lane.bits, lane.poison]));
                if result.poison != Word::FALSE {
                    result.poison = self.words.apply("select.poison", 1, &parts);
                }
                result.bits = self.opaque_result("select", self.words.width(result.bits), lanes);
                self.values.undef.only(result.bits)
            }
        };
        result.poison = self.words.or(condition.poison, result.poison);
        result
    }

    /// Applies the fast-math flags of an instruction that only passes a value on, as a phi does.
    pub(in crate::rung::smt::simulation) fn apply_fast_math_flags(
        &mut self,
        id: ValueId,
        flags: Flags,
        value: Value,
    ) -> Result<Value, Stop> {
        if flags == Flags::NONE {
            return Ok(value);
        }
        let operation = operation_of(self.function(), id, Op::BitCast, flags, id);
        value
            .into_iter()
            .map(|lane| Ok(self.scalar(&operation, &[lane])?[0]))
            .collect()
    }

    fn scalar(&mut self, operation: &Operation, operands: &[Lane]) -> Result<Lanes, Stop> {
        match self.pair.is_machine_code() && operation.op.is_arithmetic() {
            true => self.float_as_compiled(operation, operands),
            false => self.scalar_as_written(operation, operands),
        }
    }

    pub(super) fn scalar_as_written(
        &mut self,
        operation: &Operation,
        operands: &[Lane],
    ) -> Result<Lanes, Stop> {
        let template = self.template(operation, operation.flags, operands)?;
        let reads = self.reads_of(operands);
        let mut inherited = Word::FALSE;
        // `llvm.expect` is the one operation besides `select` that ignores poison in an operand.
        let is_hint = matches!(operation.op, Op::Expect | Op::ExpectWithProbability);
        for lane in &operands[..if is_hint { 1 } else { operands.len() }] {
            inherited = self.words.or(inherited, lane.poison);
        }
        let instance = if reads.is_none() || template.makes_choice {
            if !template.undefined.is_empty() {
                return Err(Stop::Unsupported(
                    "an operation that may be undefined and makes a choice",
                ));
            }
            self.opaque_instance(
                operation,
                operands,
                template.makes_choice,
                !template.poison.is_empty(),
                reads.is_none(),
            )?
        } else {
            self.exact_instance(operation, operands)?
        };
        for &condition in &instance.undefined {
            let is_defined = self.words.not(condition);
            self.undefined_unless(Obligation::Defined, is_defined)?;
        }
        let poison = self.with_poison(inherited, &instance.poison);
        let lane = |&bits: &Word| Lane {
            poison,
            reads: reads.unwrap_or_else(|| self.values.undef.only(bits)),
            ..self.plain(bits)
        };
        let results: Lanes = instance.results.iter().map(lane).collect();
        match (&results[..], reads, template.makes_choice) {
            ([result], Some(_), false) => self.note_non_wrapping(operation, operands, *result),
            ([result], None, false)
                if self.role == Role::Leading && operands.iter().all(|it| *it == operands[0]) =>
            {
                let merged = self.instantiate(operation, Flags::NONE, operands)?.results[0];
                self.values.shared.rereading.insert(merged, *result);
            }
            _ => {}
        }
        Ok(results)
    }

    /// `inherited`, or one of the `causes`. The target leaves out a cause that the source has nowhere
    /// and that is proved impossible, so that a flag that LLVM has inferred leaves no trace.
    pub(in crate::rung::smt::simulation) fn with_poison(
        &mut self,
        inherited: Word,
        causes: &[Word],
    ) -> Word {
        let (mut poison, mut new) = (inherited, Conditions::new());
        for &cause in causes.iter().filter(|cause| **cause != Word::FALSE) {
            if self.is_shared(cause) {
                poison = self.words.or(poison, cause);
            } else {
                new.push(cause);
            }
        }
        for cause in new {
            let [is_clean, is_impossible] = [poison, cause].map(|it| self.words.not(it));
            if !self.proves_given(is_clean, is_impossible, Effort::Cases) {
                poison = self.words.or(poison, cause);
            }
        }
        poison
    }

    fn template(
        &mut self,
        operation: &Operation,
        flags: Flags,
        operands: &[Lane],
    ) -> Result<Rc<Template>, Stop> {
        let widths = operands.iter().map(|lane| self.words.width(lane.bits));
        let all_widths = widths
            .clone()
            .chain(operation.results.iter().copied())
            .collect();
        let key = (
            operation.op,
            flags,
            all_widths,
            [operation.layout, operation.result_layout],
        );
        let Templates { terms, by_key } = &mut self.values.templates;
        if let Some(template) = by_key.get(&key) {
            return Ok(template.clone());
        }
        let variables = Vec::from_iter(widths.map(|width| values::Lane {
            bits: terms.variable(String::new(), width),
            poison: terms.variable(String::new(), 1),
        }));
        let mut makes_choice = false;
        let operation = Operation {
            flags,
            ..operation.clone()
        };
        let instance =
            self.encodings
                .instantiate(terms, &operation, &variables, &mut |_, request| {
                    makes_choice = true;
                    request.natural
                });
        let instance =
            instance.map_err(|_| Stop::Unsupported("an operation without an encoding"))?;
        let [poison, undefined] = [&instance.poison, &instance.undefined]
            .map(|named| Vec::from_iter(named.iter().map(|(_, condition)| *condition)));
        let template = Rc::new(Template {
            order: terms.cone(&[&instance.values[..], &poison, &undefined].concat()),
            operands: variables,
            results: instance.values,
            poison,
            undefined,
            makes_choice,
        });
        by_key.insert(key, template.clone());
        Ok(template)
    }

    /// What the encodings give for the operation with these flags.
    pub(super) fn instantiate(
        &mut self,
        operation: &Operation,
        flags: Flags,
        operands: &[Lane],
    ) -> Result<Instance, Stop> {
        let template = self.template(operation, flags, operands)?;
        let mut images = FxHashMap::default();
        for (variable, lane) in template.operands.iter().zip(operands) {
            images.extend([(variable.bits, lane.bits), (variable.poison, lane.poison)]);
        }
        self.budget.spend(template.order.len() as u64 / 2)?;
        let imported =
            self.words
                .import(&self.values.templates.terms, &template.order, &mut images);
        imported.ok_or(Stop::Unsupported(
            "an operation that needs more than 128 bits",
        ))?;
        let image = |terms: &[Term]| terms.iter().map(|term| images[term]).collect();
        Ok(Instance {
            results: image(&template.results),
            poison: image(&template.poison),
            undefined: image(&template.undefined),
        })
    }

    fn exact_instance(
        &mut self,
        operation: &Operation,
        operands: &[Lane],
    ) -> Result<Instance, Stop> {
        let mut flags = operation.flags;
        let mut restated = Conditions::new();
        for flag in operation.flags.iter() {
            if let Some(holds) = self.linear_flag(operation, flag, operands) {
                restated.push(self.words.not(holds));
                flags = flags.toggled(flag);
            }
        }
        let mut instance = self.instantiate(operation, flags, operands)?;
        instance.poison.extend(restated);
        if operation.op == Op::And && self.is_following() {
            self.relate_remainder(operands[0].bits, operands[1].bits);
        }
        if let Some(&exact) = instance.results.first()
            && let Some(preferred) = self.preferred_result(operation, operands, exact)
        {
            instance.results[0] = preferred;
        }
        Ok(instance)
    }

    /// The unroller's remainder `count & mask` takes the low bits of each summand of `count`, which hides
    /// from arithmetic that it is the remainder of `count`. So that is stated.
    fn relate_remainder(&mut self, count: Word, mask: Word) -> Option<()> {
        let width = self.words.width(count);
        let bits = self
            .words
            .value(mask)
            .filter(|it| [1, 3, 7].contains(it))?
            .count_ones();
        let is_loop_count =
            self.pair.has_cycle() && (bits + 2..=MAX_INTEGER_WIDTH).contains(&width);
        let low = is_loop_count.then(|| self.words.slice(count, 0, bits))?;
        if self.words[low].operands[..] == [count] {
            return None;
        }
        let high = self.words.slice(count, bits, width - bits);
        let [whole, high, low] =
            [count, high, low].map(|it| self.words.integer(it, Sign::Unsigned));
        let parts = low.plus(1 << bits, &high)?;
        for bound in [
            self.words.at_most(&whole, &parts)?,
            self.words.at_most(&parts, &whole)?,
        ] {
            self.assume_principal(bound);
        }
        Some(())
    }

    /// The condition that `flag` is kept, if that is linear in the operands.
    fn linear_flag(
        &mut self,
        operation: &Operation,
        flag: Flag,
        operands: &[Lane],
    ) -> Option<Word> {
        let (first, last) = (operands[0].bits, operands[operands.len() - 1].bits);
        let width = self.words.width(first);
        let amount = self.words.value(last).filter(|it| *it < width.into());
        if let (Flag::Exact, Op::LShr | Op::AShr, Some(amount @ 1..)) = (flag, operation.op, amount)
        {
            let lost = self.words.slice(first, 0, amount as u32);
            return Some(self.words.is_zero(lost));
        } else if let (Flag::Exact, Some(amount @ 1..)) =
            (flag, self.shift_of_division(operation.op, last))
        {
            let lost = self.words.slice(first, 0, amount);
            return Some(self.words.is_zero(lost));
        }
        let (_, sign) = WRAP_FLAGS
            .into_iter()
            .find(|(wrap_flag, _)| *wrap_flag == flag)?;
        if width > MAX_INTEGER_WIDTH {
            let [left, right] = [first, last].map(|word| self.words.possible_bits(word));
            let greatest = match operation.op {
                Op::Add => left.checked_add(right),
                Op::Mul => left.checked_mul(right),
                Op::Shl => amount.and_then(|it| left.checked_mul(1 << it)),
                Op::Trunc => Some(left),
                _ => None,
            };
            let value_bits = operation.results[0] - u32::from(sign == Sign::Signed);
            if greatest.is_some_and(|it| it <= mask(value_bits)) {
                return Some(Word::TRUE);
            }
            // The encodings compute one bit wider than the widest word.
            let name = format!(
                "{}.keeps.{}.{}",
                operation.op.name(),
                flag.name(),
                operation.results[0]
            );
            return Some(self.words.apply(&name, 1, &[first, last]));
        }
        let [left, right] = [first, last].map(|word| self.words.integer(word, sign));
        let exact: Linear = match operation.op {
            Op::Add => left.plus(1, &right)?,
            Op::Sub => left.plus(-1, &right)?,
            Op::Shl => left.times(1 << amount?)?,
            Op::Trunc => left,
            _ => return None,
        };
        self.words.fits(&exact, sign, operation.results[0])
    }

    /// For a division by a positive power of two, its exponent.
    fn shift_of_division(&self, op: Op, divisor: Word) -> Option<u32> {
        let divisor = u128::try_from(self.words.signed_value(divisor)?).ok()?;
        (matches!(op, Op::SDiv | Op::UDiv) && divisor.is_power_of_two()).then(|| divisor.ilog2())
    }

    /// A word that equals `exact` unless the result is poison, and that the opposite function is
    /// likelier to have too.
    fn preferred_result(
        &mut self,
        operation: &Operation,
        operands: &[Lane],
        exact: Word,
    ) -> Option<Word> {
        let (first, last) = (operands[0].bits, operands[operands.len() - 1].bits);
        let width = self.words.width(exact);
        let has = |flag: Flag| operation.flags.has(flag);
        let fold = |this: &mut Self, fold: Fold| Some(this.words.fold(fold, &[first, last]));
        let alternative = match operation.op {
            Op::SMax => return fold(self, Fold::Max(Sign::Signed)),
            Op::SMin => return fold(self, Fold::Min(Sign::Signed)),
            Op::UMax => return fold(self, Fold::Max(Sign::Unsigned)),
            Op::UMin => return fold(self, Fold::Min(Sign::Unsigned)),
            Op::SExt => return Some(self.extension(operands[0], Sign::Signed, width)),
            Op::ZExt if !has(Flag::Nneg) => {
                return Some(self.extension(operands[0], Sign::Unsigned, width));
            }
            Op::ZExt => self.extension(operands[0], Sign::Signed, width),
            // That is how LLVM writes a `zext` of a `trunc`.
            Op::And if width == 64 && self.words.value(last) == Some(mask(32)) => {
                let bits = self.words.slice(first, 0, 32);
                return Some(self.extension(
                    Lane {
                        bits,
                        ..operands[0]
                    },
                    Sign::Unsigned,
                    width,
                ));
            }
            Op::Abs if last == Word::TRUE => {
                let magnitude = self.words.slice(exact, 0, (width - 1).max(1));
                self.words.extend(Sign::Unsigned, width, magnitude)
            }
            Op::SIToFP | Op::UIToFP => {
                let is_signed = !self.words.is_natural(first)
                    && (operation.op == Op::SIToFP || has(Flag::Nneg));
                let sign = if is_signed {
                    Sign::Signed
                } else {
                    Sign::Unsigned
                };
                let narrow = if self.words[first].kind == Kind::Extend(sign) {
                    self.words[first].operands[0]
                } else {
                    first
                };
                let operation = Operation {
                    op: if is_signed { Op::SIToFP } else { Op::UIToFP },
                    ..operation.clone()
                };
                return self
                    .instantiate(&operation, Flags::NONE, &[self.plain(narrow)])
                    .ok()?
                    .results
                    .first()
                    .copied();
            }
            // A processor ignores the high bits of an amount, which are 0 unless the result is poison.
            Op::Shl | Op::LShr | Op::AShr
                if self.pair.is_machine_code() && [32, 64].contains(&width) =>
            {
                let low = self.words.slice(last, 0, width.ilog2());
                let amount = self.words.extend(Sign::Unsigned, width, low);
                let operator = match operation.op {
                    Op::Shl => Operator::Shl,
                    Op::LShr => Operator::LShr,
                    _ => Operator::AShr,
                };
                return Some(self.words.shift(operator, first, amount));
            }
            Op::Or if has(Flag::Disjoint) => self.words.add(first, last),
            Op::SDiv if has(Flag::Exact) => {
                let amount = self
                    .words
                    .constant(width, self.shift_of_division(Op::SDiv, last)?.into());
                return Some(self.words.shift(Operator::AShr, first, amount));
            }
            Op::Ult | Op::Ugt | Op::Ule | Op::Uge if has(Flag::SameSign) => {
                let is_swapped = matches!(operation.op, Op::Ugt | Op::Ule);
                let (low, high) = if is_swapped {
                    (last, first)
                } else {
                    (first, last)
                };
                let is_less = self.words.less(Sign::Signed, low, high);
                match operation.op {
                    Op::Ult | Op::Ugt => is_less,
                    _ => self.words.not(is_less),
                }
            }
            _ => return None,
        };
        let keeps_exact = self.is_following()
            && !self.has_source_word(alternative)
            && self.has_source_word(exact);
        (!keeps_exact).then_some(alternative)
    }
}
