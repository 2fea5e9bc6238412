//! `noundef`, `range` and `nofpclass`: LangRef, "Parameter Attributes"
//! (LangRef.html#parameter-attributes). The metadata `!noundef` and `!range` are encoded here too.
//!
//! A value outside its `range`, or in a class that `nofpclass` excludes, is poison. It is undefined
//! behaviour for a `noundef` value to be poison or undef. All three are encoded exactly, and
//! `noundef` is applied last, so that it covers the poison that other attributes create.

use crate::ir::{Attributes, Range, Type};
use crate::rung::smt::failure::Failure;
use crate::rung::smt::values::{Value, Values};
use crate::solver::terms::{FloatLayout, Operator, Term, Terms};

/// Makes each lane of `value` poison unless it lies in one of the `ranges`, which may wrap around.
pub fn poison_outside_ranges(terms: &mut Terms, value: &mut Value, ranges: &[Range]) {
    for lane in &mut value.lanes {
        let contains_lane = |range: &Range| {
            let width = terms.width(lane.bits);
            let start = terms.constant(width, range.start.clone());
            let end = terms.constant(width, range.end.clone());
            let offset = terms.binary(Operator::Sub, lane.bits, start);
            let size = terms.binary(Operator::Sub, end, start);
            terms.binary(Operator::ULess, offset, size)
        };
        let cases: Vec<Term> = ranges.iter().map(contains_lane).collect();
        let is_in_range = terms.any(&cases);
        let is_out_of_range = terms.not(is_in_range);
        lane.poison = terms.any(&[lane.poison, is_out_of_range]);
    }
}

/// Makes each lane of `value` poison if it violates `nofpclass` or `range`.
pub(super) fn poison_excluded_values(
    terms: &mut Terms,
    values: &Values<'_>,
    value: &mut Value,
    ty: &Type,
    attributes: &Attributes,
) -> Result<(), Failure> {
    if attributes.nofpclass != 0
        && let Some(format) = ty.format()
    {
        let classes = terms.constant(u16::BITS, attributes.nofpclass);
        for lane in &mut value.lanes {
            let layout = FloatLayout::from(format);
            let number = values
                .config
                .encodings
                .as_number(terms, Some(layout), lane.bits)?;
            let arguments = [layout.into(), number.into(), classes.into()];
            let is_excluded = values
                .config
                .encodings
                .call(terms, "in-classes", &arguments)?;
            lane.poison = terms.any(&[lane.poison, is_excluded]);
        }
    }
    if let Some(range) = &attributes.range {
        poison_outside_ranges(terms, value, std::slice::from_ref(range));
    }
    Ok(())
}

/// With `noundef`, records undefined behaviour if `value` is poison or depends on undef.
pub(super) fn check(
    terms: &mut Terms,
    values: &mut Values<'_>,
    value: Value,
    attributes: &Attributes,
) -> Result<Value, Failure> {
    if attributes.noundef {
        values.require_defined(terms, &value)
    } else {
        Ok(value)
    }
}
