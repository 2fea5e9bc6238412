//! The versions of memory. Equal changes to one version give one version, so two functions that
//! write the same need no comparison.

use super::{Extent, Location, Pointees};
use crate::rung::smt::simulation::Lane;
use crate::solver::words::{NAME_WIDTH, Word, Words};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use std::rc::Rc;

/// An index into the log. A version is greater than those that it is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Version(u32);

/// What a range of bytes holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Content {
    /// One scalar. If it is poison, every byte is.
    Scalar(Lane),
    /// The same byte throughout.
    Repeated(Lane),
    Undef,
    /// What `version` holds at the location of `from`.
    Copied {
        version: Version,
        from: Extent,
    },
}

/// Writes of which nothing is known but where they may lie: those of a callee, or of the earlier
/// iterations of a loop. If both functions have it, they write the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Havoc {
    /// A variable that tells it from every other.
    pub name: Word,
    pub extents: Rc<[Extent]>,
    /// The objects in which the target's memory was shown to refine the source's just before.
    pub compared: Pointees,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    /// The extent has a location.
    Write(Extent, Content),
    Havoc(Havoc),
    /// Changes nothing, and says what a load of exactly this location gives.
    Known(Location, Lane),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    Initial(Word),
    Changed(Version, Change),
    /// The first version where the condition holds, and the second elsewhere.
    Merged(Word, [Version; 2]),
}

#[derive(Clone, Copy)]
struct Details {
    /// The latest version that this one is made from on every path.
    dominator: Version,
    name: Word,
}

#[derive(Default)]
pub struct Log(IndexMap<Entry, Details, FxBuildHasher>);

impl Log {
    pub fn entry(&self, version: Version) -> &Entry {
        self.0
            .get_index(version.0 as usize)
            .expect("a version is in the log")
            .0
    }

    /// A variable that stands for the contents of `version`.
    pub fn name(&self, version: Version) -> Word {
        self.0[version.0 as usize].name
    }

    pub fn dominator(&self, version: Version) -> Version {
        self.0[version.0 as usize].dominator
    }

    fn add(&mut self, words: &mut Words, entry: Entry, dominator: Version) -> Version {
        let slot = self.0.entry(entry);
        let index = slot.index();
        slot.or_insert_with(|| Details {
            dominator,
            name: words.variable(format!("memory{index}"), NAME_WIDTH),
        });
        Version(index as u32)
    }

    pub fn initial(&mut self, words: &mut Words) -> Version {
        let name = words.variable("region", NAME_WIDTH);
        self.add(words, Entry::Initial(name), Version(self.0.len() as u32))
    }

    pub fn change(&mut self, words: &mut Words, version: Version, change: Change) -> Version {
        self.add(words, Entry::Changed(version, change), version)
    }

    pub fn merge(
        &mut self,
        words: &mut Words,
        selector: Word,
        then: Version,
        otherwise: Version,
    ) -> Version {
        if then == otherwise || selector == Word::TRUE {
            return then;
        } else if selector == Word::FALSE {
            return otherwise;
        }
        let (selector, holds) = words.literal(selector);
        let arms = if holds {
            [then, otherwise]
        } else {
            [otherwise, then]
        };
        self.add(
            words,
            Entry::Merged(selector, arms),
            self.common_dominator(then, otherwise),
        )
    }

    /// Both versions must be of one region.
    pub fn common_dominator(&self, mut first: Version, mut second: Version) -> Version {
        while first != second {
            let later = first.max(second);
            assert_ne!(
                self.dominator(later),
                later,
                "the versions are of one region"
            );
            (first, second) = (first.min(second), self.dominator(later));
        }
        first
    }
}
