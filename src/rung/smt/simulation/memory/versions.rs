//! Lets machine code take over the source's version of memory as soon as it has made the same writes.
//!
//! Its stores have no provenance and no tags, and come in another order and in other widths. So its versions
//! are never the source's by themselves, and its loads would be unrelated to the source's.

use super::{Change, Entry, Pointees, Version};
use crate::rung::smt::simulation::obligations::Validity;
use crate::rung::smt::simulation::table::Table;
use crate::rung::smt::simulation::{Role, Simulator};
use crate::solver::terms::with_stack;
use crate::solver::words::Effort;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};
use std::hash::BuildHasher;

/// How many paths to one version are told apart.
const MAX_FOOTPRINTS: usize = 8;

/// How many of the source's versions are compared with one of the target.
const MAX_COMPARED: usize = 2;

/// For each path to a version, a hash of the last havoc and of the bytes that were written since, in any order.
type Footprints = SmallVec<[u64; 2]>;

#[derive(Default)]
pub struct SharedVersions {
    footprints: FxHashMap<Version, Footprints>,
    /// The source's versions by their footprints, with where it has each.
    pub of_source: Table<u64, (Version, Validity)>,
}

impl Simulator<'_> {
    fn footprints(&mut self, version: Version) -> Footprints {
        if let Some(known) = self.memory.versions.footprints.get(&version) {
            return known.clone();
        }
        let mut footprints = with_stack(|| match self.memory.log.entry(version).clone() {
            Entry::Initial(name) => smallvec![FxBuildHasher.hash_one(name)],
            Entry::Changed(_, Change::Havoc(havoc)) => {
                smallvec![FxBuildHasher.hash_one(havoc.name)]
            }
            Entry::Changed(previous, Change::Known(..)) => self.footprints(previous),
            Entry::Changed(previous, Change::Write(extent, _)) => {
                // A lifetime starts and ends at other times in a frame.
                let sized = extent.location.filter(|it| it.size.is_some());
                let bytes = sized.map_or(0, |it| {
                    FxBuildHasher
                        .hash_one(it.provenance)
                        .wrapping_mul(self.constant_size(it).unwrap_or(1))
                });
                self.footprints(previous)
                    .into_iter()
                    .map(|it| it.wrapping_add(bytes))
                    .collect()
            }
            Entry::Merged(_, arms) => arms
                .into_iter()
                .flat_map(|it| self.footprints(it))
                .collect::<Footprints>(),
        });
        footprints.sort_unstable();
        footprints.dedup();
        footprints.truncate(MAX_FOOTPRINTS);
        self.memory
            .versions
            .footprints
            .insert(version, footprints.clone());
        footprints
    }

    /// In the source, offers the current version to the target. In the target, replaces it by such a version.
    pub(in crate::rung::smt::simulation) fn share_versions(&mut self) {
        if !self.pair.is_machine_code() || self.role == Role::Exploring {
            return;
        }
        let own = self.state.memory[0];
        let footprints = self.footprints(own);
        if !self.is_following() {
            let here = self.here();
            return footprints
                .into_iter()
                .for_each(|it| self.memory.versions.of_source.insert(it, (own, here)));
        }
        let mut offered = Vec::from_iter(
            footprints
                .iter()
                .flat_map(|it| self.memory.versions.of_source.get(it))
                .copied(),
        );
        offered.sort_by_key(|(version, validity)| {
            (
                !self.is_valid_here(*validity),
                *version != own,
                std::cmp::Reverse(*version),
            )
        });
        offered.dedup_by_key(|(version, _)| *version);
        for (version, validity) in offered.into_iter().take(MAX_COMPARED) {
            // Its tags are claims that hold only where the source has made those writes.
            let is_made = self.condition_of(validity);
            if self.proves(is_made, Effort::Quick)
                && self.has_same_memory([version, own], &Pointees::ALL.into())
            {
                self.state.memory[0] = version;
                return;
            }
        }
    }
}
