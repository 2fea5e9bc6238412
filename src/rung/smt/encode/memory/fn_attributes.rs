//! What a function promises of its own accesses and of its pointer parameters.
//!
//! A promise that can be checked at each access is undefined behaviour or poison in both functions. Any other is
//! left out of the source, and is in doubt wherever the target, having made it anew, might break it.

use super::Surroundings;
use super::blocks::{Property, is_number, number, resized, truth};
use super::history::{Touch, Writers};
use super::outside::AbstractionLevel;
use super::pointers::{OUTSIDE_BITS, Pointer};
use super::reading::overlap;
use crate::ir::{
    Access, ApproximationKind, ERRNO_OBJECT, FnAttributes, OBJECT_BITS, Parameter, Side, TAG_BITS,
    Type, Usage,
};
use crate::rung::smt::encode::values::Value;
use crate::rung::smt::encode::{Encoder, Failure};
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};
use std::ops::Range;

/// A pointer parameter.
#[derive(Clone)]
pub struct Based {
    pub tag: u32,
    pub pointer: Pointer,
    pub usage: Usage,
    /// What the source does not promise.
    pub new_usage: Usage,
    pub initializes: Vec<Range<i64>>,
    pub initializes_anew: bool,
    /// The block that the source says is dereferenceable. LLVM takes that to hold for the whole call: no callee frees it.
    pub spared: Option<Term>,
    pub is_dereferenceable_anew: bool,
    is_copied: bool,
}

impl Based {
    pub(super) fn is_noalias(&self) -> bool {
        self.usage.contains(Usage::NOALIAS)
    }

    /// Whether it has an `initializes` that the source has too.
    pub(super) fn shares_initializes(&self) -> bool {
        !self.initializes.is_empty() && !self.initializes_anew
    }
}

/// The pointers by which a byte is looked at.
#[derive(Clone, Copy, PartialEq)]
pub enum Through {
    /// Only those that are based on the parameter that makes the promise.
    Parameter,
    Any,
}

/// An argument's lane: a pointer in it is to a block from outside.
pub fn symbolic_lane(terms: &mut Terms, name: &str, ty: &Type) -> Term {
    let Type::Pointer(space) = ty else {
        return terms.variable(name.into(), ty.width());
    };
    let block = terms.variable(format!("{name}.block"), OUTSIDE_BITS);
    let (block, address) = (
        terms.extend(Operator::ZeroExtend, OBJECT_BITS, block),
        terms.variable(name.into(), space.bits),
    );
    Pointer {
        tag: terms.constant(TAG_BITS, 0u8),
        block,
        address,
        space: *space,
    }
    .bits(terms)
}

impl Surroundings<'_> {
    /// Whether a pointer is based on one of the parameters that are `such`.
    pub(super) fn is_based(
        &self,
        terms: &mut Terms,
        pointer: Pointer,
        such: impl Fn(&Based) -> bool,
    ) -> Term {
        let ways: Vec<Term> = self
            .parameters
            .iter()
            .filter(|own| own.tag != 0 && such(own))
            .map(|own| is_number(terms, pointer.tag, own.tag.into()))
            .collect();
        terms.any(&ways)
    }

    pub(super) fn may_be_initialised_anew(&self, terms: &Terms, pointer: Pointer) -> bool {
        let may_be_base =
            |own: &Based| number(terms, pointer.tag).is_none_or(|tag| tag == u64::from(own.tag));
        self.parameters
            .iter()
            .any(|own| own.initializes_anew && may_be_base(own))
    }

    /// Whether `fn_attributes` forbid a write through a pointer, or else a read.
    pub(super) fn is_forbidden(
        &mut self,
        terms: &mut Terms,
        pointer: Pointer,
        fn_attributes: FnAttributes,
        writes: bool,
    ) -> Term {
        let [arguments, errno, others] = [
            FnAttributes::READS_NO_ARGUMENT,
            FnAttributes::READS_NO_ERRNO,
            FnAttributes::READS_NO_OTHER,
        ]
        .map(|own| truth(fn_attributes.bits() & own.bits() << u32::from(writes) != 0));
        if [arguments, errno, others] == [FALSE; 3] {
            return FALSE;
        }
        let (is_untagged, is_errno) = (
            is_number(terms, pointer.tag, 0),
            is_number(terms, pointer.block, ERRNO_OBJECT.into()),
        );
        let errno = terms.all(&[errno, others]);
        let untagged = terms.ite(is_errno, errno, others);
        let is_local = self
            .outside
            .property(terms, Property::IsLocal, pointer.block);
        let conditions = [
            terms.ite(is_untagged, untagged, arguments),
            terms.not(is_local),
            self.outside
                .property(terms, Property::Writable, pointer.block),
        ];
        terms.all(&conditions)
    }

    /// Whether `initializes` is still to be kept for a byte.
    pub(super) fn is_uninitialised(
        &self,
        terms: &mut Terms,
        byte: Pointer,
        through: Through,
    ) -> Term {
        let mut ways = Vec::new();
        for (own, range) in self
            .parameters
            .iter()
            .flat_map(|own| own.initializes.iter().map(move |range| (own, range)))
        {
            let [start, size, one] = [range.start as u64, range.end.abs_diff(range.start), 1]
                .map(|number| terms.constant(own.pointer.space.bits, number));
            let (start, same_block) = (
                terms.binary(Operator::Add, own.pointer.address, start),
                terms.equal(own.pointer.block, byte.block),
            );
            let is_own = if through == Through::Parameter {
                is_number(terms, byte.tag, own.tag.into())
            } else {
                TRUE
            };
            let is_inside = if is_own == FALSE {
                continue;
            } else {
                overlap(terms, same_block, [(byte.address, one), (start, size)])
            };
            let writers = if own.initializes_anew {
                Writers::Sure
            } else {
                Writers::Possible
            };
            let is_written = self.has_written(terms, byte, Some(own.tag), writers);
            let is_open = terms.not(is_written);
            ways.push(terms.all(&[is_own, is_inside, is_open]));
        }
        terms.any(&ways)
    }
}

impl Encoder<'_> {
    /// An argument as the function receives it.
    pub(in crate::rung::smt::encode) fn receive(
        &mut self,
        at: usize,
        parameter: &Parameter,
        mut value: Value,
    ) -> Result<Value, Failure> {
        let (ty, own) = (
            &self.function.values[parameter.value].ty,
            &parameter.attributes.pointer,
        );
        let (Type::Pointer(space), true) = (ty, self.surroundings.is_some()) else {
            return self.constrain(value, ty, &parameter.attributes);
        };
        if let Some(pointee) = own.pointee.as_ref().filter(|own| own.is_copied) {
            value = self.copied_argument(parameter.value, pointee.size, own.align)?;
        }
        let (mut pointer, tag): (Pointer, u32) = (
            self.pointer(value.lanes[0], *space),
            self.world().scope.objects.tags[at],
        );
        if tag != 0 {
            pointer.tag = self.terms.constant(TAG_BITS, tag);
            value.lanes[0].bits = pointer.bits(self.terms);
        }
        let value = self.constrain(value, ty, &parameter.attributes)?;
        let piloted = self.choices.piloted(self.terms, &value).lanes[0];
        let (pointer, old) = (
            self.pointer(piloted, *space),
            &self.world().scope.pair.source.parameters[at]
                .attributes
                .pointer,
        );
        let (terms, world) = self.parts();
        let [is_nowhere, is_null] =
            [pointer.block, pointer.address].map(|own| is_number(terms, own, 0));
        let is_global = world.outside.global_objects().filter(|own| {
            world
                .outside
                .global(*own)
                .is_some_and(|own| own.declaration.is_some())
        });
        let is_function: Vec<Term> = is_global
            .map(|own| is_number(terms, pointer.block, own.into()))
            .collect();
        let is_function = terms.any(&is_function);
        world
            .outside
            .wishes
            .extend([terms.equal(is_nowhere, is_null), terms.not(is_function)]);
        let (new_usage, initializes_anew) = (
            own.usage - old.usage,
            own.initializes
                .iter()
                .any(|range| !old.initializes.contains(range)),
        );
        self.doubt(
            ApproximationKind::Attribute,
            truth(new_usage.intersects(Usage::DEAD_ON_RETURN | Usage::DEAD_ON_UNWIND)),
        );
        self.world().effects.is_approximate |= !own.initializes.is_empty()
            || own
                .usage
                .intersects(Usage::DEAD_ON_RETURN | Usage::DEAD_ON_UNWIND);
        let (usage, initializes) = (own.usage, own.initializes.clone());
        let [is_dereferenceable, is_claimed] =
            [old, own].map(|own| own.is_dereferenceable_unless_null());
        let spared = is_dereferenceable.then(|| {
            let nowhere = self.terms.constant(OBJECT_BITS, 0u8);
            if old.is_dereferenceable() {
                pointer.block
            } else {
                self.terms.ite(is_null, nowhere, pointer.block)
            }
        });
        self.world().parameters.push(Based {
            tag,
            pointer,
            usage,
            new_usage,
            initializes,
            initializes_anew,
            spared,
            is_dereferenceable_anew: is_claimed && !is_dereferenceable,
            is_copied: own.pointee.as_ref().is_some_and(|own| own.is_copied),
        });
        // The LangRef has it that these bytes may be loaded and stored back on entry.
        if own.writable && own.dereferenceable > 0 {
            let length = self.terms.constant(space.bits, own.dereferenceable);
            self.leave_footprint(pointer, length, &Access::aligned(1), true);
        }
        Ok(value)
    }

    /// Does with a pointer what these promises forbid.
    pub(super) fn reveal(&mut self, pointer: Pointer, broken: Usage) {
        let (terms, world) = self.parts();
        let is_claimed = world.is_based(terms, pointer, |own| own.new_usage.intersects(broken));
        self.doubt(ApproximationKind::Attribute, is_claimed);
    }

    /// Holds an access to the function's promises, and to the accesses before it.
    pub(super) fn touch(&mut self, pointer: Pointer, length: Term, access: &Access, writes: bool) {
        let (function, when) = (self.function, self.reached);
        let (terms, world) = self.parts();
        let forbidden = if writes {
            Usage::NO_WRITE
        } else {
            Usage::NO_READ | Usage::NO_WRITE
        };
        let mut causes = vec![world.is_based(terms, pointer, |own| own.usage.contains(forbidden))];
        causes.extend(
            writes.then(|| world.is_forbidden(terms, pointer, function.fn_attributes, true)),
        );
        // What the source's metadata keeps apart is seldom needed for a proof.
        let is_typed = world.side == Side::Source && access.aliasing.is_some();
        world.outside.is_coarse |=
            world.outside.abstraction == AbstractionLevel::Coarse && is_typed;
        let (exclusive, is_typed) = (
            world.exclusive_tags(),
            is_typed && world.outside.abstraction != AbstractionLevel::Coarse,
        );
        for other in world
            .accesses
            .iter()
            .filter(|own| (own.writes || writes) && (exclusive != 0 || is_typed))
        {
            let is_out_of_scope = !world.renews_scopes
                && access.aliasing().is_apart_by_scope(other.access.aliasing());
            let (same_block, is_apart) = (
                terms.equal(other.pointer.block, pointer.block),
                is_typed && (is_out_of_scope || access.is_apart_from(&other.access)),
            );
            let tags = (1..u64::BITS)
                .filter(|tag| exclusive >> tag & 1 == 1)
                .map(|tag| {
                    let [own, other] =
                        [pointer, other.pointer].map(|own| is_number(terms, own.tag, tag.into()));
                    terms.distinct(own, other)
                });
            let tags: Vec<Term> = tags.collect();
            let clashes = terms.any(&tags);
            if same_block == FALSE || clashes == FALSE && !is_apart {
                continue;
            }
            let overlaps = overlap(
                terms,
                same_block,
                [
                    (pointer.address, length),
                    (other.pointer.address, other.length),
                ],
            );
            let overlaps = terms.all(&[other.when, overlaps]);
            causes.push(if is_apart {
                overlaps
            } else {
                terms.all(&[overlaps, clashes])
            });
        }
        self.doubt_overlaps(pointer, length, access, writes);
        self.leave_footprint(pointer, length, access, writes);
        let (terms, world) = self.parts();
        world.accesses.push(Touch {
            when,
            pointer,
            length,
            access: access.clone(),
            writes,
        });
        // A `byval` copy is argument memory, though no caller sees it.
        let is_claimed = world.new_promises.contains(if writes {
            FnAttributes::WRITES_NO_ARGUMENT
        } else {
            FnAttributes::READS_NO_ARGUMENT
        });
        let copies = world
            .parameters
            .iter()
            .filter(|own| own.is_copied && is_claimed);
        let approximation_guards: Vec<Term> = copies
            .map(|own| terms.equal(own.pointer.block, pointer.block))
            .collect();
        approximation_guards
            .into_iter()
            .for_each(|doubt| self.doubt(ApproximationKind::Attribute, doubt));
        causes
            .into_iter()
            .for_each(|cause| self.undefined_if(cause));
    }

    /// Whether a read gives poison, since the function has promised not to read what it has not written.
    pub(super) fn is_unreadable(&mut self, from: Pointer, size: u64) -> Term {
        let (fn_attributes, (terms, world)) = (self.function.fn_attributes, self.parts());
        let ways = [
            world.is_based(terms, from, |own| own.usage.contains(Usage::NO_READ)),
            world.is_forbidden(terms, from, fn_attributes, false),
        ];
        let is_forbidden = terms.any(&ways);
        if is_forbidden == FALSE
            && world
                .parameters
                .iter()
                .all(|own| own.initializes.is_empty())
        {
            return FALSE;
        }
        world.effects.is_approximate = true;
        let is_claimed = world.new_promises.intersects(FnAttributes::READS_NOTHING)
            || world
                .parameters
                .iter()
                .any(|own| own.new_usage.contains(Usage::NO_READ));
        let writers = if is_claimed {
            Writers::Sure
        } else {
            Writers::Possible
        };
        let mut ways = Vec::new();
        for byte in (0..size)
            .map(|at| from.plus(terms, at))
            .collect::<Vec<Pointer>>()
        {
            let is_written = if is_forbidden == FALSE {
                TRUE
            } else {
                world.has_written(terms, byte, None, writers)
            };
            let is_new = terms.not(is_written);
            ways.extend([
                terms.all(&[is_forbidden, is_new]),
                world.is_uninitialised(terms, byte, Through::Parameter),
            ]);
        }
        terms.any(&ways)
    }

    /// A copy is not given that poison, so that the target may only copy what it may read.
    pub(super) fn check_copied(&mut self, from: Pointer, length: Term) {
        let (fn_attributes, (terms, world)) = (self.function.fn_attributes, self.parts());
        let is_claimed = world.is_based(terms, from, |own| own.usage.contains(Usage::NO_READ));
        let mut ways = vec![
            is_claimed,
            world.is_forbidden(terms, from, fn_attributes, false),
        ];
        if world
            .parameters
            .iter()
            .any(|own| !own.initializes.is_empty())
        {
            let offset = terms.variable("copied".into(), from.space.bits);
            let byte = Pointer {
                address: terms.binary(Operator::Add, from.address, offset),
                ..from
            };
            let length = resized(terms, length, from.space.bits);
            let conditions = [
                terms.binary(Operator::ULess, offset, length),
                world.is_uninitialised(terms, byte, Through::Parameter),
            ];
            ways.push(terms.all(&conditions));
        }
        let is_forbidden = terms.any(&ways);
        world.effects.is_approximate |= is_forbidden != FALSE;
        let doubt = if world.side == Side::Target {
            is_forbidden
        } else {
            FALSE
        };
        self.doubt(ApproximationKind::Attribute, doubt);
    }
}
