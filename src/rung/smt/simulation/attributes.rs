//! The attributes that say what a value is: on parameters, arguments and results.
//!
//! Those that say how a pointer is used are only compared: by `proof` for the header, and by `calls`
//! for a call.

use super::memory::{Access, AccessKind, Pointees, Tags};
use super::values::bits_of;
use super::{Lane, Obligation, Simulator, Stop, Value};
use crate::ir::{Attributes, Bundle, Range, Side, Type, ValueId};
use crate::solver::words::{NAME_WIDTH, Sign, Word};

impl Simulator<'_> {
    /// The arguments, which both functions share.
    fn new_arguments(&mut self) -> Result<Vec<Value>, Stop> {
        let source = &self.pair.source;
        let mut arguments = Vec::new();
        for (at, parameter) in source.parameters.iter().enumerate() {
            let name = format!("%{}", source.names[parameter.value]);
            let is_defined = Attributes::definedness([&parameter.attributes]).noundef;
            let mut value = Value::new();
            for ty in source.values[parameter.value].ty.scalars() {
                let bits = self.words.variable(&name, bits_of(ty)?);
                let mut lane = self.plain(bits);
                if !is_defined && self.settings.allows_poison_arguments {
                    lane.poison = self.words.variable(format!("{name} is poison"), 1);
                }
                if !is_defined && self.settings.allows_undef_arguments {
                    let flag = self.words.variable(format!("{name} is undef"), 1);
                    lane.reads = self.new_leaf(bits, flag, true);
                }
                if ty.space().is_some() {
                    let bit = self.memory.objects.of_parameter[at];
                    lane.provenance = self.words.variable(format!("object of {name}"), NAME_WIDTH);
                    let is_noalias = self.memory.objects.noalias & bit != 0;
                    self.declare_pointees(
                        lane.provenance,
                        if is_noalias {
                            Pointees::only(bit)
                        } else {
                            Pointees::of_parameter(bit)
                        },
                    );
                }
                value.push(lane);
            }
            if let Some(&local) = self
                .memory
                .objects
                .local_of
                .get(&(Side::Source, parameter.value))
            {
                let size = parameter
                    .attributes
                    .pointer
                    .pointee
                    .as_ref()
                    .map_or(0, |it| it.size);
                value = [self.local_pointer(local, size)].into();
            }
            arguments.push(value);
        }
        Ok(arguments)
    }

    pub(super) fn receive_arguments(&mut self) -> Result<(), Stop> {
        if self.arguments.is_empty() {
            self.arguments = self.new_arguments()?;
        }
        for (parameter, argument) in self
            .function()
            .parameters
            .iter()
            .zip(self.arguments.clone())
        {
            let attributes = &parameter.attributes;
            let ty = &self.function().values[parameter.value].ty;
            let value = match attributes.is_byval() {
                true => argument,
                false => self.apply_attributes(argument, ty, &[attributes], &[])?,
            };
            let pointer = &attributes.pointer;
            let size = pointer
                .dereferenceable_unless_null()
                .max(pointer.pointee.as_ref().map_or(0, |it| it.size));
            if let (Side::Source, 1.., Type::Pointer(_)) = (self.side, size, ty) {
                let is_null = self.words.is_zero(value[0].bits);
                let entry = (
                    self.location(value[0], 0, size),
                    self.words.not(is_null),
                    pointer.writable && pointer.dereferenceable == size,
                );
                self.memory.accesses.parameters.push(entry);
            }
            self.tables[self.side][parameter.value] = Some(value);
        }
        Ok(())
    }

    pub(super) fn apply_argument_attributes(
        &mut self,
        id: ValueId,
        operands: &mut [Value],
    ) -> Result<(), Stop> {
        let function = self.function();
        let definition = &function.values[id].definition;
        let Some(site) = definition.site() else {
            return Ok(());
        };
        for ((at, operand), argument) in operands
            .iter_mut()
            .enumerate()
            .zip(definition.operands())
            .take(site.arguments.len())
        {
            let mut attributes = function.attributes_at(id, Some(at));
            attributes.retain(|it| !it.constrains_nothing());
            // The other attributes of a `byval` argument are about the copy.
            if !attributes.is_empty() && !attributes.iter().any(|it| it.is_byval()) {
                *operand = self.apply_attributes(
                    std::mem::take(operand),
                    &function.values[argument].ty,
                    &attributes,
                    &[],
                )?;
            }
        }
        Ok(())
    }

    pub(super) fn apply_result_attributes(
        &mut self,
        id: ValueId,
        result: Value,
    ) -> Result<Value, Stop> {
        let function = self.function();
        match function.values[id].definition.site() {
            Some(site) => self.apply_attributes(
                result,
                &function.values[id].ty,
                &function.attributes_at(id, None),
                &site.ranges,
            ),
            None => Ok(result),
        }
    }

    pub(super) fn returned_value(&mut self, result: Option<ValueId>) -> Result<Value, Stop> {
        let function = self.function();
        let Some(id) = result else {
            return Ok(Value::new());
        };
        let value = self.value(id)?;
        for parameter in function
            .parameters
            .iter()
            .filter(|it| it.attributes.returned)
        {
            for (argument, lane) in self.value(parameter.value)?.into_iter().zip(&value) {
                if self.is_following() && argument != *lane {
                    let is_same = [
                        self.words.equal(argument.bits, lane.bits),
                        self.words.equal(argument.provenance, lane.provenance),
                        self.words.equal(argument.poison, lane.poison),
                    ];
                    let is_same = self.words.all(&is_same);
                    self.require(Obligation::Defined, is_same)?;
                }
            }
        }
        self.apply_attributes(value, &function.result, &[&function.result_attributes], &[])
    }

    fn is_in_range(&mut self, bits: Word, range: &Range) -> Word {
        let width = self.words.width(bits);
        let [start, end] =
            [&range.start, &range.end].map(|it| u128::try_from(it).unwrap_or_default() as i128);
        let length = self.words.constant(width, end.wrapping_sub(start));
        let offset = self.words.offset(bits, start.wrapping_neg());
        self.words.less(Sign::Unsigned, offset, length)
    }

    /// Applies attributes that all describe `value`, and `!range` metadata.
    fn apply_attributes(
        &mut self,
        mut value: Value,
        ty: &Type,
        all: &[&Attributes],
        ranges: &[Range],
    ) -> Result<Value, Stop> {
        let must_be_defined = Attributes::definedness(all.iter().copied()).noundef;
        for lane in &mut value {
            let mut kept = Vec::new();
            if !ranges.is_empty() {
                let cases = Vec::from_iter(ranges.iter().map(|it| self.is_in_range(lane.bits, it)));
                kept.push(self.words.any(&cases));
            }
            for attributes in all {
                kept.extend(
                    attributes
                        .range
                        .as_ref()
                        .map(|it| self.is_in_range(lane.bits, it)),
                );
                for class in super::memory::members(attributes.nofpclass.into()) {
                    kept.push(self.words.apply(
                        &format!("not.fpclass{class}.{:?}", ty.format()),
                        1,
                        &[lane.bits],
                    ));
                }
                if attributes.pointer.nonnull {
                    let is_null = self.is_null(*lane);
                    kept.push(self.words.not(is_null));
                }
                if attributes.pointer.align > 1 {
                    kept.push(self.is_known_aligned(*lane, attributes.pointer.align));
                }
            }
            let causes = Vec::from_iter(kept.into_iter().map(|it| self.words.not(it)));
            lane.poison = self.with_poison(lane.poison, &causes);
            if must_be_defined {
                *lane = self.require_defined(*lane)?;
            }
            for pointer in all.iter().map(|it| &it.pointer) {
                let size = pointer
                    .dereferenceable
                    .max(pointer.pointee.as_ref().map_or(0, |it| it.size));
                self.dereferenceable(*lane, size)?;
                if pointer.dereferenceable_or_null > size {
                    let is_null = self.words.is_zero(lane.bits);
                    let is_not_null = self.words.not(is_null);
                    self.only_if(is_not_null, |this| {
                        this.dereferenceable(*lane, pointer.dereferenceable_or_null)
                    })?;
                }
            }
        }
        Ok(value)
    }

    fn dereferenceable(&mut self, pointer: Lane, size: u64) -> Result<(), Stop> {
        if size > 0 {
            let location = self.location(pointer, 0, size);
            self.access(&Access::new(
                location,
                AccessKind::Dereferenceable,
                1,
                Tags::NONE,
            ))?;
        }
        Ok(())
    }

    /// `llvm.assume(true)` with operand bundles, each with its number of operands.
    pub(super) fn assume_bundles(
        &mut self,
        bundles: &[(Bundle, usize)],
        mut operands: &[Value],
    ) -> Result<(), Stop> {
        for &(bundle, count) in bundles {
            let own = operands.split_off(..count).unwrap_or_default();
            if matches!(bundle, Bundle::Ignore | Bundle::Cold) {
                continue;
            }
            for lane in own.iter().flatten() {
                self.require_defined(*lane)?;
            }
            let number = own
                .get(1)
                .and_then(|it| u64::try_from(self.words.value(it[0].bits)?).ok());
            let holds = match (bundle, own, number) {
                (Bundle::NoUndef, ..) => Word::TRUE,
                (Bundle::NonNull, [pointer], _) => {
                    let is_null = self.words.is_zero(pointer[0].bits);
                    self.words.not(is_null)
                }
                (Bundle::Align, [pointer, _], Some(align)) if align.is_power_of_two() => {
                    self.is_aligned(pointer[0].bits, align)
                }
                (Bundle::Dereferenceable, [pointer, _], Some(size)) => {
                    self.dereferenceable(pointer[0], size)?;
                    Word::TRUE
                }
                _ => Word::of(!self.is_following()),
            };
            self.undefined_unless(Obligation::Defined, holds)?;
        }
        Ok(())
    }
}
