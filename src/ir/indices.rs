//! A type for each kind of index, so that one kind cannot be used for another.

use std::ops::{Index, IndexMut};

index_vec::define_index_type! {
    /// An index into [`Function::values`](super::Function::values).
    pub struct ValueId = usize;
    DISPLAY_FORMAT = "{}";
}

index_vec::define_index_type! {
    /// An index into [`Function::blocks`](super::Function::blocks).
    pub struct BlockId = usize;
    DEFAULT = BlockId::ENTRY;
}

index_vec::define_index_type! {
    /// An index into [`Loops::all`](super::Loops::all).
    pub struct LoopId = usize;
    DEFAULT = LoopId::from_raw_unchecked(0);
}

impl ValueId {
    /// Stands where the value does not matter, or is still to be filled in.
    pub const PLACEHOLDER: ValueId = ValueId::from_raw_unchecked(0);
}

impl BlockId {
    pub const ENTRY: BlockId = BlockId::from_raw_unchecked(0);
}

/// One of the two functions of a pair. It indexes any `[T; 2]` that holds the source's part and
/// then the target's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Side {
    Source,
    Target,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::Source, Side::Target];

    pub fn opposite(self) -> Side {
        match self {
            Side::Source => Side::Target,
            Side::Target => Side::Source,
        }
    }
}

impl<T> Index<Side> for [T; 2] {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        &self[side as usize]
    }
}

impl<T> IndexMut<Side> for [T; 2] {
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self[side as usize]
    }
}
