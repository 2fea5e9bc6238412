//! Sets of objects that a pointer may access.

/// A bit for each *tracked* object: first the stack objects, then what each pointer parameter
/// points to, and then the results of each call that allocates.
pub type ObjectSet = u128;

/// In [`State::uninitialised`](crate::rung::smt::simulation::State), all the untracked objects.
pub const OUTSIDE: ObjectSet = 1 << (ObjectSet::BITS - 1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Globals {
    None,
    One(u32),
    Any,
}

/// The objects that a pointer may access. A `noalias` parameter counts as an object of its own, so
/// two of these are apart only for accesses that the source makes. See [`Simulator::widened`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointees {
    pub tracked: ObjectSet,
    globals: Globals,
    /// The objects of the caller and of callees, and `errno`.
    unnamed: bool,
    /// Whether the pointer may be based on no parameter, and yet point to an untracked object.
    is_foreign: bool,
}

impl Pointees {
    pub const NONE: Pointees = Pointees::only(0);
    pub const UNNAMED: Pointees = Pointees {
        unnamed: true,
        is_foreign: true,
        ..Pointees::NONE
    };
    pub const ALL: Pointees = Pointees::outside_or(!OUTSIDE);

    pub const fn only(tracked: ObjectSet) -> Pointees {
        Pointees {
            tracked,
            globals: Globals::None,
            unnamed: false,
            is_foreign: false,
        }
    }

    /// These tracked objects, and every untracked one.
    pub const fn outside_or(tracked: ObjectSet) -> Pointees {
        Pointees {
            tracked,
            globals: Globals::Any,
            unnamed: true,
            is_foreign: true,
        }
    }

    pub fn global(number: u32) -> Pointees {
        Pointees {
            globals: Globals::One(number),
            is_foreign: true,
            ..Pointees::NONE
        }
    }

    /// The same objects, without saying that the pointer is based on these `parameters` or on none.
    pub fn without_bases(self, parameters: ObjectSet) -> Pointees {
        Pointees {
            tracked: self.tracked & !parameters,
            is_foreign: false,
            ..self
        }
    }

    /// What a parameter without `noalias` points to.
    pub fn of_parameter(bit: ObjectSet) -> Pointees {
        Pointees {
            is_foreign: bit == 0,
            ..Pointees::outside_or(bit)
        }
    }

    /// The parameters and tracked objects that the pointer may be based on, with [`OUTSIDE`] for all
    /// else.
    pub fn bases(self) -> ObjectSet {
        self.tracked | if self.is_foreign { OUTSIDE } else { 0 }
    }

    pub fn union(self, second: Pointees) -> Pointees {
        let globals = match (self.globals, second.globals) {
            (Globals::None, only) | (only, Globals::None) => only,
            (first, second) if first == second => first,
            _ => Globals::Any,
        };
        Pointees {
            tracked: self.tracked | second.tracked,
            globals,
            unnamed: self.unnamed || second.unnamed,
            is_foreign: self.is_foreign || second.is_foreign,
        }
    }

    pub fn includes(self, second: Pointees) -> bool {
        self.union(second) == self
    }

    pub fn overlaps(self, second: Pointees) -> bool {
        let share_global = match (self.globals, second.globals) {
            (Globals::None, _) | (_, Globals::None) => false,
            (Globals::One(first), Globals::One(second)) => first == second,
            _ => true,
        };
        self.tracked & second.tracked != 0 || share_global || self.unnamed && second.unnamed
    }

    pub fn is_within(self, tracked: ObjectSet) -> bool {
        Pointees::only(tracked).includes(self)
    }

    /// The tracked objects, with [`OUTSIDE`] for all others.
    pub fn as_set(self) -> ObjectSet {
        self.tracked
            | if self.is_within(self.tracked) {
                0
            } else {
                OUTSIDE
            }
    }
}
