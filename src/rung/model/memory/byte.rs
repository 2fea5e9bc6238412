//! One byte of memory.

use crate::ir::Type;
use crate::rung::model::value::Set;
use dashu_int::UBig;
use std::rc::Rc;

/// An answer to [`Topic::Byte`](crate::rung::evidence::Topic::Byte) has the eight bits lowest, then
/// this flag, and then the provenance.
const POISON_IN_ANSWER: u64 = 1 << 8;
const PROVENANCE_SHIFT: u32 = 9;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Byte {
    /// The bits, and their provenance, which is 0 unless they are part of a pointer.
    Data(u8, u32),
    Poison,
    Undef,
    /// The byte at this offset in a stored value that has several members.
    Varying(Rc<StoredSet>, usize),
}

/// A stored value with several members, such as `and i8 undef, 1`. Its bytes refer to it, so that a
/// load of the same type gets the same set back.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct StoredSet {
    pub set: Set,
    pub is_complete: bool,
    pub element: Type,
    /// The bytes of each member.
    pub members: Vec<Vec<Byte>>,
}

impl Byte {
    pub fn random(rng: &mut fastrand::Rng) -> Byte {
        Byte::Data(rng.u8(..), 0)
    }

    /// The `size` bytes of an integer or an address, in the order of their addresses.
    pub fn split(bits: &UBig, provenance: u32, size: u64, is_big_endian: bool) -> Vec<Byte> {
        let mut data = bits.to_le_bytes().into_vec();
        data.resize(size as usize, 0);
        if is_big_endian {
            data.reverse();
        }
        data.into_iter()
            .map(|bits| Byte::Data(bits, provenance))
            .collect()
    }

    pub fn bits(&self) -> Option<u8> {
        match self {
            Byte::Data(bits, _) => Some(*bits),
            _ => None,
        }
    }

    pub fn provenance(&self) -> Option<u32> {
        match self {
            Byte::Data(_, provenance) => Some(*provenance),
            _ => None,
        }
    }

    /// The bytes that a read of this one may give. None of them is [`Byte::Varying`].
    pub fn options(&self) -> Vec<&Byte> {
        match self {
            Byte::Varying(stored, at) => stored.members.iter().map(|member| &member[*at]).collect(),
            _ => vec![self],
        }
    }

    /// Encodes the byte as an answer of the environment. Anything but data becomes poison.
    pub fn to_answer(&self) -> u64 {
        match self {
            Byte::Data(bits, provenance) => {
                u64::from(*provenance) << PROVENANCE_SHIFT | u64::from(*bits)
            }
            _ => POISON_IN_ANSWER,
        }
    }

    pub(super) fn from_answer(answer: u64) -> Byte {
        if answer & POISON_IN_ANSWER != 0 {
            Byte::Poison
        } else {
            Byte::Data(answer as u8, Byte::provenance_in_answer(answer))
        }
    }

    pub fn provenance_in_answer(answer: u64) -> u32 {
        (answer >> PROVENANCE_SHIFT) as u32
    }
}
