//! An *annotation* is one flag, attribute or piece of metadata at one place in a function. This
//! file lists them, sets and clears them, and names them.

use crate::ir::{
    Attributes, Call, CallForm, Definition, Flag, Flags, Form, Function, MemoryOp, OffsetFlags,
};
use crate::ir::{Op, Type, Usage, ValueId};

/// Where an attribute is.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Result,
    Parameter(usize),
    /// The result of a call or a load.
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
pub enum Annotation {
    Flag(ValueId, Flag),
    /// Flags of a `getelementptr`.
    Offset(ValueId, OffsetFlags),
    /// The last operand of `abs`, `ctlz` or `cttz`, which makes the result poison for `INT_MIN` or
    /// zero.
    PoisonOperand(ValueId),
    /// `!range`
    RangeMetadata(ValueId),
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
    fn all_in(attributes: &Attributes) -> impl Iterator<Item = Attribute> {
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
            let mut without = attributes.clone();
            attribute.set(&mut without, false);
            without != *attributes
        })
    }

    /// Sets or clears the attribute. One that has a value, such as `range`, can only be cleared.
    fn set(self, attributes: &mut Attributes, is_on: bool) {
        match self {
            Attribute::NoUndef => attributes.noundef = is_on,
            Attribute::NonNull => attributes.pointer.nonnull = is_on,
            Attribute::Range => attributes.range = None,
            Attribute::NoFpClass => attributes.nofpclass = 0,
            Attribute::Align => attributes.pointer.align = 0,
            Attribute::Dereferenceable => attributes.pointer.dereferenceable = 0,
            Attribute::DereferenceableOrNull => attributes.pointer.dereferenceable_or_null = 0,
            Attribute::Usage(usage, _) => attributes.pointer.usage.set(usage, is_on),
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

/// The last operand, if `id` is a call of `abs`, `ctlz` or `cttz`.
fn poison_operand(function: &Function, id: ValueId) -> Option<bool> {
    let Definition::Compute(compute) = &function.values[id].definition else {
        return None;
    };
    (compute.op.form() == Form::CallWithSwitch)
        .then(|| function.literal(compute.operands[1]) == Some(1))
}

/// An instruction by its name, or by its text if it has none.
pub fn value_name(function: &Function, id: ValueId) -> String {
    if function.names[id].is_empty() {
        format!("`{}`", function.instruction_text(id))
    } else {
        function.operand_text(id)
    }
}

impl Annotation {
    /// Every annotation that the function has.
    pub fn all_on(function: &Function) -> Vec<Annotation> {
        let at = |place: Place, attributes: &Attributes| -> Vec<Annotation> {
            Attribute::all_in(attributes)
                .map(|attribute| Annotation::Attribute(place, attribute))
                .collect()
        };
        let mut all = Vec::new();
        for (number, parameter) in function.parameters.iter().enumerate() {
            all.extend(at(Place::Parameter(number), &parameter.attributes));
        }
        for id in function.instructions() {
            let definition = &function.values[id].definition;
            all.extend(
                definition
                    .flags()
                    .iter()
                    .map(|flag| Annotation::Flag(id, flag)),
            );
            if poison_operand(function, id) == Some(true) {
                all.push(Annotation::PoisonOperand(id));
            }
            if let Some(MemoryOp::Gep { flags, .. }) = definition.memory_op() {
                let parts = [*flags & INBOUNDS, *flags & OffsetFlags::NUW]
                    .into_iter()
                    .filter(|part| !part.is_empty());
                all.extend(parts.map(|part| Annotation::Offset(id, part)));
            }
            // A volatile or atomic access is modelled as a call, whose attributes are implied and
            // not written in the IR.
            let is_access = matches!(
                definition,
                Definition::Call(Call {
                    form: CallForm::Access { .. },
                    ..
                })
            );
            if !is_access && let Some(site) = definition.site() {
                for (number, attributes) in site.arguments.iter().enumerate() {
                    all.extend(at(Place::ArgumentOf(id, number), attributes));
                }
                all.extend(at(Place::ResultOf(id), &site.result));
                if !site.ranges.is_empty() {
                    all.push(Annotation::RangeMetadata(id));
                }
            }
        }
        all.extend(at(Place::Result, &function.result_attributes));
        all
    }

    /// The flags that the function's instructions could have and lack, except for fast-math flags
    /// that allow a rewrite, such as `reassoc`, which have no exact meaning.
    pub fn addable_flags(function: &Function) -> Vec<Annotation> {
        let mut all = Vec::new();
        for id in function.instructions() {
            match &function.values[id].definition {
                Definition::Compute(compute) if compute.site.is_none() || compute.op.is_float() => {
                    let is_new = |flag: &Flag| {
                        !compute.flags.has(*flag)
                            && Flags::from_iter([*flag]).rewrite_flags() == Flags::NONE
                    };
                    all.extend(
                        compute
                            .op
                            .flags_for(&function.values[id].ty)
                            .filter(is_new)
                            .map(|flag| Annotation::Flag(id, flag)),
                    );
                }
                Definition::Memory(memory) if let MemoryOp::Gep { flags, .. } = memory.op => {
                    let lacking = [INBOUNDS, OffsetFlags::NUW]
                        .into_iter()
                        .filter(|part| !flags.contains(*part));
                    all.extend(lacking.map(|part| Annotation::Offset(id, part)));
                }
                _ if poison_operand(function, id) == Some(false) => {
                    all.push(Annotation::PoisonOperand(id))
                }
                _ => {}
            }
        }
        all
    }

    /// `noundef` and `nonnull`, if the function's result could have them and lacks them.
    pub fn addable_to_result(function: &Function) -> Vec<Annotation> {
        let attributes = &function.result_attributes;
        let mut all = Vec::new();
        if !attributes.noundef && function.result.lane_count() > 0 {
            all.push(Annotation::Attribute(Place::Result, Attribute::NoUndef));
        }
        if !attributes.pointer.nonnull && function.result.space().is_some() {
            all.push(Annotation::Attribute(Place::Result, Attribute::NonNull));
        }
        all
    }

    /// The instruction that it is on. `None` for an attribute in the function's header.
    pub fn instruction(mut self) -> Option<ValueId> {
        self.instruction_mut().copied()
    }

    /// The same annotation on another instruction.
    pub fn moved_to(mut self, new: ValueId) -> Annotation {
        if let Some(id) = self.instruction_mut() {
            *id = new;
        }
        self
    }

    fn instruction_mut(&mut self) -> Option<&mut ValueId> {
        match self {
            Annotation::Flag(id, _)
            | Annotation::Offset(id, _)
            | Annotation::PoisonOperand(id)
            | Annotation::RangeMetadata(id)
            | Annotation::Attribute(Place::ResultOf(id) | Place::ArgumentOf(id, _), _) => Some(id),
            Annotation::Attribute(Place::Result | Place::Parameter(_), _) => None,
        }
    }

    /// Sets or clears the annotation. `!range` can only be cleared.
    pub fn set(self, function: &mut Function, is_on: bool) {
        match self {
            Annotation::Attribute(place, attribute) => {
                if let Some(attributes) = place.attributes(function) {
                    attribute.set(attributes, is_on);
                }
            }
            Annotation::Flag(id, flag) => {
                let definition = &mut function.values[id].definition;
                if definition.flags().has(flag) != is_on {
                    definition.toggle(flag);
                }
            }
            Annotation::Offset(id, changed) => {
                if let Definition::Memory(memory) = &mut function.values[id].definition
                    && let MemoryOp::Gep { flags, .. } = &mut memory.op
                {
                    flags.set(changed, is_on);
                }
            }
            Annotation::PoisonOperand(id) => {
                let literal = function.add_constant(&Type::Int(1), u64::from(is_on).into());
                if let Definition::Compute(compute) = &mut function.values[id].definition {
                    compute.operands.truncate(1);
                    compute.operands.push(literal);
                }
            }
            Annotation::RangeMetadata(id) => {
                if let Some(site) = function.values[id].definition.site_mut() {
                    site.ranges.clear();
                }
            }
        }
    }

    /// The annotation's name, and the name of what it is on.
    pub fn describe(self, function: &Function) -> (&'static str, String) {
        let name = |id: ValueId| value_name(function, id);
        match self {
            Annotation::Flag(id, flag) => (flag.name(), name(id)),
            Annotation::Offset(id, INBOUNDS) => ("inbounds", name(id)),
            Annotation::Offset(id, OffsetFlags::NUW) => ("nuw", name(id)),
            Annotation::Offset(id, _) => ("nusw", name(id)),
            Annotation::PoisonOperand(id) => match &function.values[id].definition {
                Definition::Compute(compute) if compute.op == Op::Abs => {
                    ("is_int_min_poison", name(id))
                }
                _ => ("is_zero_poison", name(id)),
            },
            Annotation::RangeMetadata(id) => ("!range", name(id)),
            Annotation::Attribute(Place::Result, attribute) => {
                (attribute.name(), "the result".into())
            }
            Annotation::Attribute(Place::Parameter(at), attribute) => {
                (attribute.name(), name(function.parameters[at].value))
            }
            Annotation::Attribute(Place::ResultOf(id), attribute) => (attribute.name(), name(id)),
            Annotation::Attribute(Place::ArgumentOf(id, at), attribute) => (
                attribute.name(),
                format!("argument {} of {}", at + 1, name(id)),
            ),
        }
    }
}
