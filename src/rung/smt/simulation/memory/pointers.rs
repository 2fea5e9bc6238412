//! The instructions that compute a pointer from another, compare two, or convert one.

use crate::ir::{Compute, Flags, MemoryOp, OffsetFlags, Op, Stride, ValueId};
use crate::rung::smt::simulation::values::bits_of;
use crate::rung::smt::simulation::{Lane, Simulator, Stop, Value};
use crate::solver::words::{Fold, Linear, NAME_WIDTH, Sign, Word};
use smallvec::SmallVec;

fn lanes_at(operands: &[Value], index: usize) -> SmallVec<[Lane; 3]> {
    operands
        .iter()
        .map(|it| it[index.min(it.len() - 1)])
        .collect()
}

impl Simulator<'_> {
    /// The condition that `address` lies in the object of `provenance`, or just past its end.
    pub fn is_in_bounds(&mut self, provenance: Word, address: Word) -> Word {
        let bounds = self.bounds(provenance);
        let offset = self.words.subtract(address, bounds.start);
        let exceeds = self.words.less(Sign::Unsigned, bounds.size, offset);
        self.words.not(exceeds)
    }

    /// The condition that `pointer` is null. It then lies in no object.
    pub(in crate::rung::smt::simulation) fn is_null(&mut self, pointer: Lane) -> Word {
        let is_null = self.words.is_zero(pointer.bits);
        if self.words.value(is_null).is_none() && !self.pair.source.platform.is_null_valid {
            let is_in_bounds = self.is_in_bounds(pointer.provenance, pointer.bits);
            let both = self.words.and(is_null, is_in_bounds);
            let axiom = self.words.not(both);
            let path = crate::solver::words::Path::ROOT;
            self.facts
                .remember(&mut self.words, path, Word::TRUE, axiom);
        }
        is_null
    }

    pub(super) fn gep(
        &mut self,
        flags: OffsetFlags,
        strides: &[Stride],
        operands: &[Value],
    ) -> Result<Value, Stop> {
        let count = operands.iter().map(Value::len).max().unwrap_or(1);
        (0..count)
            .map(|index| self.gep_lane(flags, strides, &lanes_at(operands, index)))
            .collect()
    }

    /// LangRef, "'getelementptr' Instruction". Each index is added in turn.
    fn gep_lane(
        &mut self,
        flags: OffsetFlags,
        strides: &[Stride],
        lanes: &[Lane],
    ) -> Result<Lane, Stop> {
        let Lane {
            bits: mut address,
            provenance,
            ..
        } = lanes[0];
        let width = self.words.width(address);
        let inherited = self.words.any(&SmallVec::<[Word; 3]>::from_iter(
            lanes.iter().map(|it| it.poison),
        ));
        let mut kept = SmallVec::<[Option<Word>; 8]>::new();
        let mut total = Some(Linear::constant(0));
        for (&lane, stride) in lanes[1..].iter().zip(strides) {
            if self.words.width(lane.bits) > width {
                return Err(Stop::Unsupported("an index that is wider than a pointer"));
            }
            let (index, size) = match *stride {
                _ if self.words.value(lane.bits) == Some(0) => continue,
                Stride::Field(offset) => (self.words.constant(width, 1), offset),
                Stride::Element(size) => (self.extension(lane, Sign::Signed, width), size),
            };
            let next = self
                .words
                .sum(width, 0, &[(address, 1), (index, size.into())]);
            let offset = self.words.integer(index, Sign::Signed).times(size.into());
            if flags.contains(OffsetFlags::NUSW) {
                kept.push(
                    offset
                        .as_ref()
                        .and_then(|it| self.words.fits(it, Sign::Signed, width)),
                );
            }
            if flags.contains(OffsetFlags::INBOUNDS) {
                // That also keeps the sums from wrapping, since no object is large enough.
                let [before, after] = [address, next].map(|it| self.is_in_bounds(provenance, it));
                let both = match size {
                    0 => self.words.apply("inbounds", 1, &[provenance, address]),
                    _ => self.words.and(before, after),
                };
                let is_zero = self.words.is_zero(index);
                kept.push(Some(self.words.or(is_zero, both)));
            } else if flags.contains(OffsetFlags::NUSW) {
                total = total
                    .zip(offset.as_ref())
                    .and_then(|(total, offset)| total.plus(1, offset));
                kept.push(
                    total
                        .as_ref()
                        .and_then(|it| self.words.fits(it, Sign::Signed, width)),
                );
                kept.push(self.stays_unsigned(address, offset.clone()));
            }
            if flags.contains(OffsetFlags::NUW | OffsetFlags::NUSW) {
                kept.push(offset.and_then(|it| self.words.at_most(&Linear::constant(0), &it)));
            } else if flags.contains(OffsetFlags::NUW) {
                let offset = self.words.integer(index, Sign::Unsigned).times(size.into());
                kept.push(self.stays_unsigned(address, offset));
            }
            address = next;
        }
        let causes: Option<SmallVec<[Word; 8]>> = kept
            .into_iter()
            .map(|it| Some(self.words.not(it?)))
            .collect();
        let causes = causes.ok_or(Stop::Unsupported("an array element of 2^63 bytes or more"))?;
        let reads = self
            .reads_of(lanes)
            .ok_or(Stop::Unsupported("an address that reads one undef twice"))?;
        let poison = self.with_poison(inherited, &causes);
        Ok(Lane {
            bits: address,
            poison,
            provenance,
            reads,
        })
    }

    fn stays_unsigned(&mut self, address: Word, offset: Option<Linear>) -> Option<Word> {
        let sum = self
            .words
            .integer(address, Sign::Unsigned)
            .plus(1, &offset?)?;
        self.words
            .fits(&sum, Sign::Unsigned, self.words.width(address))
    }

    pub(super) fn compare_pointers(
        &mut self,
        id: ValueId,
        op: Op,
        flags: Flags,
        operands: &[Value],
    ) -> Result<Value, Stop> {
        self.observe_addresses(operands)?;
        operands
            .iter()
            .flatten()
            .for_each(|it| _ = self.is_null(*it));
        let compute = Compute::new(op, flags, self.function().values[id].definition.operands());
        self.compute(id, &compute, operands)
    }

    /// `ptrtoint` and `inttoptr` in machine code, where a pointer is only its address.
    fn cast_address(&mut self, op: &MemoryOp, lane: Lane) -> Lane {
        if *op == MemoryOp::FromInteger {
            return Lane {
                provenance: self.provenance_of_address(lane.bits),
                ..lane
            };
        }
        self.note_pointer(lane);
        if self.side == crate::ir::Side::Source {
            self.state.escaped |= self.pointees(lane.provenance).tracked;
        }
        Lane {
            provenance: self.memory.no_object,
            ..lane
        }
    }

    pub(super) fn cast_pointer(
        &mut self,
        id: ValueId,
        op: &MemoryOp,
        operands: &[Value],
    ) -> Result<Value, Stop> {
        if self.is_lifted() {
            return Ok([self.cast_address(op, operands[0][0])].into());
        }
        self.observe_addresses(operands)?;
        let width = bits_of(self.function().values[id].ty.element())?;
        let tracked = self.pointees_of_all(&operands[0]).tracked;
        if *op == MemoryOp::ToInteger {
            // `Assumption::NoGuessedAddresses` is stated only of a source that exposes an address.
            let source = &self.pair.source;
            let is_new = tracked & self.memory.objects.stack & !self.state.escaped != 0;
            if is_new && !source.has_ptrtoint() && source.calls().next().is_some() {
                return Err(Stop::Unsupported(
                    "a local whose address only the target exposes",
                ));
            }
            self.state.escaped |= tracked;
            let mut in_target = self.pair.target.memory_instructions();
            if tracked != 0
                && !self.pair.is_machine_code()
                && self
                    .pointees_of_all(&operands[0])
                    .is_within(self.memory.objects.stack)
                && in_target.any(|(_, it)| it.op == MemoryOp::FromInteger)
            {
                self.exposure_event(operands)?;
            }
        } else if *op == MemoryOp::ToAddress
            && self.is_following()
            && self.pair.source.has_ptrtoint()
        {
            return Err(Stop::Unsupported(
                "`ptrtoaddr` in the target and `ptrtoint` in the source",
            ));
        }
        let mut result = Value::new();
        for index in 0..operands[0].len() {
            let lanes = lanes_at(operands, index);
            let bits = self.extension(lanes[0], Sign::Unsigned, width);
            let mut lane = Lane {
                bits,
                provenance: self.memory.no_object,
                ..lanes[0]
            };
            if *op == MemoryOp::FromInteger && self.words.value(bits) != Some(0) {
                lane.provenance = self.words.apply("inttoptr", NAME_WIDTH, &[bits]);
            } else if *op == MemoryOp::Mask {
                lane = Lane {
                    bits: self.words.fold(Fold::And, &[bits, lanes[1].bits]),
                    poison: self.words.or(lanes[0].poison, lanes[1].poison),
                    provenance: lanes[0].provenance,
                    reads: self
                        .reads_of(&lanes)
                        .ok_or(Stop::Unsupported("an address that reads one undef twice"))?,
                };
            }
            result.push(lane);
        }
        Ok(result)
    }
}
