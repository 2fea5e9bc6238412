//! One flag or attribute in one place of a function.

use crate::ir::{
    Attributes, Call, CallForm, Definition, Flag, Flags, Form, Function, MemoryOp, OffsetFlags,
};
use crate::ir::{Op, Usage, ValueId};

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Result,
    Parameter(usize),
    /// Of a call or a load.
    ResultOf(ValueId),
    ArgumentOf(ValueId, usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Attribute {
    NoUndef,
    NonNull,
    Range,
    NoFpClass,
    Align,
    Dereferenceable,
    DereferenceableOrNull,
    Usage(Usage, &'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Promise {
    Flag(ValueId, Flag),
    Offset(ValueId, OffsetFlags),
    /// The last operand of `abs`, `ctlz` or `cttz`.
    Switch(ValueId),
    /// `!range`
    Ranges(ValueId),
    Attribute(Place, Attribute),
}

const INBOUNDS: OffsetFlags = OffsetFlags::INBOUNDS.union(OffsetFlags::NUSW);

impl Place {
    fn attributes(self, function: &mut Function) -> Option<&mut Attributes> {
        Some(match self {
            Place::Result => &mut function.result_attributes,
            Place::Parameter(at) => &mut function.parameters[at].attributes,
            Place::ResultOf(id) => &mut function.values[id].definition.site_mut()?.result,
            Place::ArgumentOf(id, at) => function.values[id]
                .definition
                .site_mut()?
                .arguments
                .get_mut(at)?,
        })
    }
}

impl Attribute {
    fn all_in(own: &Attributes) -> impl Iterator<Item = Attribute> {
        let usages = Usage::NAMED[1..]
            .iter()
            .map(|(usage, name)| Attribute::Usage(*usage, name));
        let plain = {
            use Attribute::*;
            [
                NoUndef,
                NonNull,
                Range,
                NoFpClass,
                Align,
                Dereferenceable,
                DereferenceableOrNull,
            ]
        };
        let all = plain
            .into_iter()
            .chain(usages)
            .chain([Attribute::Usage(Usage::CAPTURES_NONE, "captures")]);
        all.filter(move |attribute| {
            let mut without = own.clone();
            attribute.set(&mut without, false);
            without != *own
        })
    }

    /// One that has a value can only be taken away.
    fn set(self, own: &mut Attributes, is_on: bool) {
        match self {
            Attribute::NoUndef => own.noundef = is_on,
            Attribute::NonNull => own.pointer.nonnull = is_on,
            Attribute::Range => own.range = None,
            Attribute::NoFpClass => own.nofpclass = 0,
            Attribute::Align => own.pointer.align = 0,
            Attribute::Dereferenceable => own.pointer.dereferenceable = 0,
            Attribute::DereferenceableOrNull => own.pointer.dereferenceable_or_null = 0,
            Attribute::Usage(usage, _) => own.pointer.usage.set(usage, is_on),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Attribute::NoUndef => "noundef",
            Attribute::NonNull => "nonnull",
            Attribute::Range => "range",
            Attribute::NoFpClass => "nofpclass",
            Attribute::Align => "align",
            Attribute::Dereferenceable => "dereferenceable",
            Attribute::DereferenceableOrNull => "dereferenceable_or_null",
            Attribute::Usage(_, name) => name,
        }
    }
}

fn switch(function: &Function, id: ValueId) -> Option<bool> {
    let Definition::Compute(own) = &function.values[id].definition else {
        return None;
    };
    (own.op.form() == Form::CallWithSwitch).then(|| function.literal(own.operands[1]) == Some(1))
}

/// An instruction by its name, or by its text if it has none.
pub fn value_name(function: &Function, id: ValueId) -> String {
    if function.names[id].is_empty() {
        format!("`{}`", function.instruction_text(id))
    } else {
        function.operand_text(id)
    }
}

impl Promise {
    pub fn made_by(function: &Function) -> Vec<Promise> {
        let at = |place: Place, own: &Attributes| -> Vec<Promise> {
            Attribute::all_in(own)
                .map(|attribute| Promise::Attribute(place, attribute))
                .collect()
        };
        let mut all: Vec<Promise> = function
            .parameters
            .iter()
            .zip(0..)
            .flat_map(|(own, number)| at(Place::Parameter(number), &own.attributes))
            .collect();
        for id in function.instructions() {
            let definition = &function.values[id].definition;
            all.extend(
                definition
                    .flags()
                    .iter()
                    .map(|flag| Promise::Flag(id, flag)),
            );
            all.extend((switch(function, id) == Some(true)).then_some(Promise::Switch(id)));
            if let Some(MemoryOp::Offset { flags, .. }) = definition.memory_op() {
                let parts = [*flags & INBOUNDS, *flags & OffsetFlags::NUW]
                    .into_iter()
                    .filter(|own| !own.is_empty());
                all.extend(parts.map(|own| Promise::Offset(id, own)));
            }
            // The attributes of a volatile or an atomic access are not written, and come with it.
            let is_access = matches!(
                definition,
                Definition::Call(Call {
                    form: CallForm::Access { .. },
                    ..
                })
            );
            if let Some(site) = definition.site().filter(|_| !is_access) {
                all.extend(
                    site.arguments
                        .iter()
                        .zip(0..)
                        .flat_map(|(own, number)| at(Place::ArgumentOf(id, number), own)),
                );
                all.extend(at(Place::ResultOf(id), &site.result));
                all.extend((!site.ranges.is_empty()).then_some(Promise::Ranges(id)));
            }
        }
        all.extend(at(Place::Result, &function.result_attributes));
        all
    }

    /// The flags that its instructions lack, of those that have an exact meaning.
    pub fn flags_open_to(function: &Function) -> Vec<Promise> {
        let mut all = Vec::new();
        for id in function.instructions() {
            match &function.values[id].definition {
                Definition::Compute(own) if own.site.is_none() || own.op.is_float() => {
                    let is_new = |flag: &Flag| {
                        !own.flags.has(*flag)
                            && Flags::from_iter([*flag]).rewrite_flags() == Flags::NONE
                    };
                    all.extend(
                        own.op
                            .flags_for(&function.values[id].ty)
                            .filter(is_new)
                            .map(|flag| Promise::Flag(id, flag)),
                    );
                }
                Definition::Memory(own) if let MemoryOp::Offset { flags, .. } = own.op => {
                    let lacking = [INBOUNDS, OffsetFlags::NUW]
                        .into_iter()
                        .filter(|own| !flags.contains(*own));
                    all.extend(lacking.map(|own| Promise::Offset(id, own)));
                }
                _ => {
                    all.extend((switch(function, id) == Some(false)).then_some(Promise::Switch(id)))
                }
            }
        }
        all
    }

    /// The attributes without a value that its result lacks.
    pub fn open_to_result(function: &Function) -> impl Iterator<Item = Promise> {
        let (own, ty) = (&function.result_attributes, &function.result);
        let all = [
            (Attribute::NoUndef, !own.noundef && ty.lane_count() > 0),
            (
                Attribute::NonNull,
                !own.pointer.nonnull && ty.space().is_some(),
            ),
        ];
        all.into_iter()
            .filter(|(_, is_open)| *is_open)
            .map(|(own, _)| Promise::Attribute(Place::Result, own))
    }

    pub fn set(self, function: &mut Function, is_on: bool) {
        let switch = matches!(self, Promise::Switch(_))
            .then(|| function.add_constant(&crate::ir::Type::Int(1), u64::from(is_on).into()));
        match self {
            Promise::Attribute(place, own) => place
                .attributes(function)
                .into_iter()
                .for_each(|all| own.set(all, is_on)),
            Promise::Flag(id, _)
            | Promise::Offset(id, _)
            | Promise::Switch(id)
            | Promise::Ranges(id) => match (self, &mut function.values[id].definition) {
                (Promise::Flag(_, flag), own) if own.flags().has(flag) != is_on => own.toggle(flag),
                (Promise::Offset(_, changed), Definition::Memory(own)) => {
                    if let MemoryOp::Offset { flags, .. } = &mut own.op {
                        flags.set(changed, is_on);
                    }
                }
                (Promise::Switch(_), Definition::Compute(own)) => {
                    own.operands.splice(1.., switch).for_each(drop)
                }
                (Promise::Ranges(_), own) => own
                    .site_mut()
                    .into_iter()
                    .for_each(|site| site.ranges.clear()),
                _ => {}
            },
        }
    }

    /// What it is, and what it is on.
    pub fn words(self, function: &Function) -> (&'static str, String) {
        let name = |id: ValueId| value_name(function, id);
        match self {
            Promise::Flag(id, flag) => (flag.name(), name(id)),
            Promise::Offset(id, INBOUNDS) => ("inbounds", name(id)),
            Promise::Offset(id, flags) => (
                if flags == OffsetFlags::NUW {
                    "nuw"
                } else {
                    "nusw"
                },
                name(id),
            ),
            Promise::Switch(id) => {
                let is_abs = matches!(&function.values[id].definition, Definition::Compute(own) if own.op == Op::Abs);
                (
                    if is_abs {
                        "is_int_min_poison"
                    } else {
                        "is_zero_poison"
                    },
                    name(id),
                )
            }
            Promise::Ranges(id) => ("!range", name(id)),
            Promise::Attribute(Place::Result, own) => (own.name(), "the result".into()),
            Promise::Attribute(Place::Parameter(at), own) => {
                (own.name(), name(function.parameters[at].value))
            }
            Promise::Attribute(Place::ResultOf(id), own) => (own.name(), name(id)),
            Promise::Attribute(Place::ArgumentOf(id, at), own) => {
                (own.name(), format!("argument {} of {}", at + 1, name(id)))
            }
        }
    }
}
