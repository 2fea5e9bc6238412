//! `noundef`, `range` and `nofpclass`, and the metadata of the same names. See the LangRef,
//! "Parameter Attributes" (`LangRef.html#paramattrs`, `#nofpclass`) and "'range' Metadata"
//! (`#range-metadata`).
//!
//! A value outside its `range`, or in a class that `nofpclass` lists, becomes poison. Under
//! `noundef`, poison or a value with several members is undefined behaviour. `noundef` is applied
//! last, so it also covers the poison that other attributes make.

use crate::ir::{Range, Reason, Type};
use crate::rung::model::interpreter::{Halt, Interpreter, Value};
use crate::rung::model::scalar::float::Number;
use crate::rung::model::value::{Set, is_in_range};
use dashu_int::UBig;

impl Interpreter<'_> {
    /// Each lane must be in one of the `ranges`, if there are any.
    pub(in crate::rung::model::interpreter) fn apply_ranges(
        &mut self,
        value: Value,
        ranges: &[Range],
    ) -> Value {
        if ranges.is_empty() {
            return value;
        }
        self.poison_unless(value, Reason::Rule("range"), |bits| {
            ranges
                .iter()
                .any(|range| is_in_range(&range.start, &range.end, bits))
        })
    }

    pub(super) fn apply_nofpclass(&mut self, value: Value, ty: &Type, classes: u16) -> Value {
        let Some(format) = ty.format() else {
            return value;
        };
        self.poison_unless(value, Reason::Rule("nofpclass"), |bits| {
            Number::new(format, bits).class() & classes == 0
        })
    }

    pub(in crate::rung::model::interpreter) fn apply_noundef(
        &mut self,
        value: &Value,
    ) -> Result<(), Halt> {
        self.require_defined(
            value,
            Reason::Rule("noundef-is-poison"),
            Reason::Rule("noundef-is-undef"),
        )
    }

    /// Replaces each lane that is not `allowed` by poison, and blames `cause` for the first.
    pub(super) fn poison_unless(
        &mut self,
        value: Value,
        cause: Reason,
        allowed: impl Fn(&UBig) -> bool,
    ) -> Value {
        let mut first_rejected = None;
        let mut restrict = |set: &Set| {
            let mut members = Vec::from_iter(set.members());
            for lane in members.iter_mut().flatten() {
                if let Some(bits) = lane.take_if(|bits| !allowed(bits)) {
                    first_rejected.get_or_insert(bits);
                }
            }
            Set::of(members)
        };
        let set = match &value.set {
            Set::Lanes(lanes) => Set::of_lanes(lanes.iter().map(restrict).collect()),
            set => restrict(set),
        };
        if first_rejected.is_some() {
            self.blame(cause, &[&first_rejected]);
        }
        Value::complete_if(value.is_complete, set)
    }
}
