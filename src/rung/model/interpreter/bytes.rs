//! Converts between values and the bytes that hold them, one [`Piece`] at a time. A piece is a
//! scalar, or a vector whose lanes are not whole bytes.

use super::access::advanced;
use super::{Halt, Interpreter, Value};
use crate::ir::{Definition, Piece, Pointer, Scalar, ValueId};
use crate::rung::evidence::Topic;
use crate::rung::model::memory::{Byte, StoredSet};
use crate::rung::model::value::{Lane, Set, Tuple};
use dashu_int::UBig;
use smallvec::{SmallVec, smallvec};
use std::rc::Rc;

/// Something for each byte of a scalar.
type PerByte<T> = SmallVec<[T; 8]>;

/// How many values are tried for a load that is only partly undef.
const PARTLY_UNDEF_SAMPLES: usize = 16;

/// The stored set, if `bytes` are all of its bytes in order, and `piece` has its type.
fn stored_set<'b>(bytes: &'b [Byte], piece: &Piece<'_>) -> Option<&'b StoredSet> {
    let Byte::Varying(stored, 0) = &bytes[0] else {
        return None;
    };
    let is_in_place = |(at, byte): (usize, &Byte)| match byte {
        Byte::Varying(part_of, offset) => Rc::ptr_eq(part_of, stored) && *offset == at,
        _ => false,
    };
    let is_intact = stored.element == *piece.element
        && stored.members[0].len() == bytes.len()
        && stored.set.lane_count() == piece.lanes.len()
        && bytes.iter().enumerate().all(is_in_place);
    is_intact.then_some(stored)
}

impl Interpreter<'_> {
    /// The bytes for one piece of `value`, which is that of `id`.
    pub(super) fn piece_bytes(
        &mut self,
        id: ValueId,
        value: &Value,
        piece: &Piece<'_>,
    ) -> Result<Vec<Byte>, Halt> {
        let size = piece.size() as usize;
        if let Definition::Constant(lanes) = &self.function.values[id].definition
            && let Some(lanes) = lanes.get(piece.lanes.clone())
            && lanes.iter().all(|lane| *lane == Scalar::Undef)
        {
            return Ok(vec![Byte::Undef; size]);
        }
        let set = value.set.lanes_at(piece.lanes.clone());
        let most = self.effort.tuples;
        self.is_complete &= value.is_complete && set.len() <= most;
        self.work(set.len().min(most))?;
        let mut members: Vec<Vec<Byte>> = set
            .members()
            .take(most)
            .map(|member| self.encode(piece, &member))
            .collect();
        if members.len() == 1 {
            return Ok(members.swap_remove(0));
        }
        let stored = Rc::new(StoredSet {
            set,
            is_complete: value.is_complete && value.set.is_independent(),
            element: piece.element.clone(),
            members,
        });
        Ok((0..size)
            .map(|at| Byte::Varying(stored.clone(), at))
            .collect())
    }

    pub(super) fn load_piece(&mut self, from: Pointer, piece: &Piece<'_>) -> Result<Value, Halt> {
        let proposed = self.propose_bytes(from, piece);
        let bytes: Vec<Byte> = (0..)
            .zip(proposed)
            .map(|(offset, byte)| self.read_byte(advanced(from, offset), |_| byte))
            .collect();
        self.work(4 * bytes.len())?;
        self.approximate_if_reads_padding(from, piece.size(), self.padded_byte(from, piece));
        if bytes.iter().all(|byte| *byte == Byte::Undef) {
            return Ok(self.undef_piece(piece));
        }
        if bytes.iter().all(|byte| matches!(byte, Byte::Data(..))) {
            let bytes = SmallVec::<[&Byte; 8]>::from_iter(&bytes);
            return Ok(match self.decode(piece, &bytes) {
                Some(member) => Value::complete(Set::One(member)),
                None => self.undef_piece(piece),
            });
        }
        if let Some(stored) = stored_set(&bytes, piece) {
            return Ok(Value {
                set: stored.set.clone(),
                is_complete: stored.is_complete,
            });
        }
        // One undef byte can be enumerated. Any other mixture is sampled.
        let varying: Vec<&Byte> = bytes
            .iter()
            .filter(|byte| matches!(byte, Byte::Undef | Byte::Varying(..)))
            .collect();
        let may_enumerate_byte = self.effort.width >= u8::BITS && piece.element.space().is_none();
        let (is_complete, samples) = match varying[..] {
            [] => (true, 1),
            [Byte::Undef] if may_enumerate_byte => (true, 1 << u8::BITS),
            _ => (false, PARTLY_UNDEF_SAMPLES),
        };
        self.work(samples - 1)?;
        let mut members = Vec::new();
        for sample in 0..samples {
            // 17 is odd, so 256 samples give every byte, and 16 give 0x00, 0x11, ..., 0xFF.
            let for_undef = Byte::Data((17 * sample) as u8, 0);
            let chosen = bytes.iter().map(|byte| {
                let options = if *byte == Byte::Undef {
                    vec![&for_undef]
                } else {
                    byte.options()
                };
                options[sample % options.len()]
            });
            match self.decode(piece, &Vec::from_iter(chosen)) {
                Some(member) => members.push(member),
                None => return Ok(self.undef_piece(piece)),
            }
        }
        Ok(Value::complete_if(is_complete, Set::of(members)))
    }

    fn undef_piece(&self, piece: &Piece<'_>) -> Value {
        self.undef(&vec![piece.element.width(); piece.lanes.len()])
    }

    /// Bytes for the environment to hold at `from`, wherever it has not settled them yet. They are
    /// invented as a value of the loaded type, so that a loaded pointer is usually valid.
    fn propose_bytes(&self, from: Pointer, piece: &Piece<'_>) -> Vec<Byte> {
        let env = self.env();
        let last_event = self
            .heap()
            .memory()
            .havocs()
            .last()
            .map(|havoc| havoc.event);
        let mut rng = env.rng_for((from, last_event));
        let lane = |_| {
            let is_poison = env.rarely(48, &mut rng) && !env.pair.is_machine_code();
            if is_poison {
                None
            } else {
                Some(env.invent(piece.element, &mut rng))
            }
        };
        self.encode(piece, &Vec::from_iter(piece.lanes.clone().map(lane)))
    }

    /// The bits that fill the last byte of a type such as `i20`. The environment chooses them.
    fn padding(&self, piece: &Piece<'_>) -> UBig {
        let spare = 8 * piece.size() - u64::from(piece.bits());
        if spare == 0 {
            UBig::ZERO
        } else {
            (self.env().number(Topic::Padding, &[], |_| 0) % (1 << spare)).into()
        }
    }

    /// The byte of a piece at `start` that has padding, with the mask of that.
    fn padded_byte(&self, start: Pointer, piece: &Piece<'_>) -> Option<(Pointer, u8)> {
        let used = piece.bits() % u8::BITS;
        let is_big_endian = self.function.platform.big_endian;
        let offset = || if is_big_endian { 0 } else { piece.size() - 1 };
        (used != 0).then(|| (advanced(start, offset()), u8::MAX << used))
    }

    /// Records which bits of a store of the source are padding, which it may fill as it likes.
    pub(super) fn record_padding(&mut self, to: Pointer, piece: &Piece<'_>) {
        let Some((byte, mask)) = self.padded_byte(to, piece).filter(|_| self.is_source()) else {
            return;
        };
        // Compiled code pads with zeros, and those suffice to show any other difference.
        if !self.padding(piece).is_zero() {
            self.approximate();
        }
        self.heap_mut().mark_padding(byte, mask);
    }

    /// A read shows any padding but its `own`, and the model has tried only one value of that.
    pub(super) fn approximate_if_reads_padding(
        &mut self,
        from: Pointer,
        size: u64,
        own: Option<(Pointer, u8)>,
    ) {
        let own = own.map(|(byte, mask)| (byte.address, mask));
        let addresses = from.address..from.address.saturating_add(size);
        let is_shown = |(address, mask): (&u64, &u8)| own != Some((*address, *mask));
        if self
            .heap()
            .object(from.object)
            .padding()
            .range(addresses)
            .any(is_shown)
        {
            self.approximate();
        }
    }

    /// One poison lane makes every byte of the piece poison.
    fn encode(&self, piece: &Piece<'_>, lanes: &[Lane]) -> Vec<Byte> {
        let is_big_endian = self.function.platform.big_endian;
        let lanes: Option<Vec<&UBig>> = lanes.iter().map(Option::as_ref).collect();
        let Some(mut lanes) = lanes else {
            return vec![Byte::Poison; piece.size() as usize];
        };
        if let Some(space) = piece.element.space() {
            let pointer = Pointer::of(lanes[0], space);
            return Byte::split(
                &pointer.address.into(),
                pointer.provenance(),
                piece.size(),
                is_big_endian,
            );
        }
        if !is_big_endian {
            lanes.reverse();
        }
        let width = piece.element.width() as usize;
        let bits = lanes
            .into_iter()
            .fold(self.padding(piece), |high, low| high << width | low);
        // What machine code stores may be a pointer, with which an object escapes.
        let provenance = match u64::try_from(&bits) {
            Ok(address) if self.function.is_machine_code() && piece.bits() == u64::BITS => {
                super::pointers::pointer_at(address).provenance()
            }
            _ => 0,
        };
        Byte::split(&bits, provenance, piece.size(), is_big_endian)
    }

    /// Any byte that is not data makes every lane poison. `None` if the padding shows that the
    /// bytes were not stored as this type, so that the load gives undef.
    fn decode(&mut self, piece: &Piece<'_>, bytes: &[&Byte]) -> Option<Tuple> {
        let count = piece.lanes.len();
        let parts: Option<(PerByte<u8>, PerByte<u32>)> = bytes
            .iter()
            .map(|byte| byte.bits().zip(byte.provenance()))
            .collect();
        let Some((data, provenances)) = parts else {
            return Some(smallvec![None; count]);
        };
        let is_big_endian = self.function.platform.big_endian;
        let bits = if is_big_endian {
            UBig::from_be_bytes(&data)
        } else {
            UBig::from_le_bytes(&data)
        };
        if let Some(space) = piece.element.space() {
            // Bytes of different pointers make an address without provenance.
            let mut provenance = provenances[0];
            if provenances.iter().any(|part| *part != provenance) {
                provenance = 0;
                for part in provenances {
                    self.observe_address(Pointer::with_provenance(part, 0));
                }
            }
            let pointer = Pointer::with_provenance(provenance, bits.try_into().unwrap_or_default());
            return Some(smallvec![Some(pointer.lane(space))]);
        }
        // Loading the bytes of a pointer as an integer exposes it, as `ptrtoint` does.
        for provenance in provenances {
            if provenance != 0 && !self.function.is_machine_code() {
                let pointer = Pointer::with_provenance(provenance, 0);
                self.observe_address(pointer);
                self.heap_mut().expose(pointer);
            }
        }
        if &bits >> piece.bits() as usize != self.padding(piece) {
            return None;
        }
        let width = piece.element.width() as usize;
        let lane = |at: usize| {
            let position = if is_big_endian { count - 1 - at } else { at };
            Some((&bits >> (width * position)) % (UBig::ONE << width))
        };
        Some((0..count).map(lane).collect())
    }
}
