//! Numbers the memory objects of a pair, so that corresponding objects have the same number in both
//! functions.
//!
//! | Numbers | Objects |
//! |---|---|
//! | 0 | None: a pointer with this number can access nothing |
//! | [`ERRNO_OBJECT`] | `errno` |
//! | Up to [`FIRST_LOCAL`] | The globals, and then the objects that the caller provides |
//! | Up to [`FIRST_PRIVATE`] | Objects that the functions allocate, and that may escape |
//! | The rest | Objects that the functions allocate, and that never escape |

mod globals;
mod locals;
mod tags;

use super::{Global, Pair, ValueId};
use rustc_hash::FxHashMap;
use std::sync::Arc;

pub const ERRNO_OBJECT: u32 = 1;
const FIRST_GLOBAL: u32 = ERRNO_OBJECT + 1;
pub const FIRST_LOCAL: u32 = 1 << 14;
pub const FIRST_PRIVATE: u32 = 1 << 15;

/// The objects of one allocation site: an `alloca`, a heap allocation or a `byval` parameter.
#[derive(Clone, Copy, Debug)]
pub struct Local {
    /// The object that it allocates the first time that it runs.
    pub first_object: u32,
    /// A site of the opposite function allocates objects with the same numbers.
    pub is_paired: bool,
    /// It is dead until `llvm.lifetime.start`.
    pub starts_dead: bool,
    /// It has no lifetime markers.
    pub is_unmarked: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Objects {
    /// The globals of both functions, in the order of their numbers.
    pub globals: Vec<Arc<Global>>,
    /// For the source and the target, the object of each of
    /// [`Function::globals`](super::Function::globals).
    pub global_numbers: [Vec<u32>; 2],
    /// For the source and the target, the allocation sites.
    pub locals: [FxHashMap<ValueId, Local>; 2],
    /// The difference between the numbers of two successive objects of one site.
    pub stride: u32,
    /// For each parameter, the tag of the pointers that are based on it, or 0 if no attribute
    /// depends on that.
    pub tags: Vec<u32>,
}

impl Objects {
    pub fn of(pair: &Pair) -> Objects {
        Objects::new(pair, false)
    }

    /// Also pairs the `alloca`s that never escape, whose contents the simulation rule compares, and
    /// the constants that the target refines.
    pub fn for_simulation(pair: &Pair) -> Objects {
        Objects::new(pair, true)
    }

    fn new(pair: &Pair, is_for_simulation: bool) -> Objects {
        let mut objects = Objects {
            tags: tags::of_parameters(pair),
            ..Objects::default()
        };
        objects.number_globals(pair, is_for_simulation);
        objects.number_locals(pair, is_for_simulation);
        objects
    }

    pub fn global(&self, object: u32) -> Option<&Global> {
        let position = object.checked_sub(FIRST_GLOBAL)?;
        self.globals.get(position as usize).map(Arc::as_ref)
    }

    pub fn global_objects(&self) -> std::ops::Range<u32> {
        FIRST_GLOBAL..FIRST_GLOBAL + self.globals.len() as u32
    }

    /// The object of the global `name`, to which the initialiser of `holder` refers.
    pub fn object_named(&self, holder: u32, name: &str) -> Option<u32> {
        let of_side = self
            .global_numbers
            .iter()
            .find(|objects| objects.contains(&holder))?;
        of_side.iter().copied().find(|object| {
            self.global(*object)
                .is_some_and(|global| global.name == name)
        })
    }

    /// The object that a site allocates when it has run `count` times before. `None` if the numbers
    /// have run out.
    pub fn nth_object(&self, local: Local, count: u32) -> Option<u32> {
        let offset = count.checked_mul(self.stride)?;
        (local.first_object % FIRST_LOCAL + offset < FIRST_LOCAL)
            .then_some(local.first_object + offset)
    }
}
