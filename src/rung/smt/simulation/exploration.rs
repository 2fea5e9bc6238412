//! What the search may do to an arrival, and see of a run, while it explores. Nothing here is sound
//! unless it is rolled back.

use super::memory::{Access, Change, Content, Entry, Extent, Havoc, ObjectSet, Pointees};
use super::{Arrival, Checkpoint, Hints, Lane, Location, Role, Simulator};
use crate::ir::Side;
use crate::solver::words::{NAME_WIDTH, Word};

impl Simulator<'_> {
    /// Forgets what `arrival` holds within `frame`.
    pub fn forget_memory(&mut self, arrival: &mut Arrival, frame: &[Extent], name: Word) {
        self.resume(arrival.side, Role::Exploring, &arrival.state);
        for region in 0..self.state.memory.len() {
            let extents = Vec::from_iter(
                frame
                    .iter()
                    .copied()
                    .filter(|it| self.memory.objects.region_of(it.pointees) == region),
            );
            if !extents.is_empty() {
                self.change(
                    region,
                    Change::Havoc(Havoc {
                        name,
                        extents: extents.into(),
                        compared: Pointees::NONE,
                    }),
                );
            }
        }
        arrival.state = self.state.clone();
    }

    /// What a load of `extent` would give at `arrival`.
    pub fn content_at(&mut self, arrival: &Arrival, extent: &Extent) -> Lane {
        self.resume(arrival.side, Role::Exploring, &arrival.state);
        self.read(
            arrival.state.memory[self.memory.objects.region_of(extent.pointees)],
            extent,
        )
    }

    /// The extent of an access that the source makes.
    pub fn extent_at(&mut self, access: &Access, location: Location) -> Extent {
        Extent {
            pointees: self.pointees(location.provenance),
            tags: access.tags,
            location: Some(location),
        }
    }

    /// The scalar that was last stored on the way to `arrival`, in the region of `extent`.
    pub fn last_stored(&self, arrival: &Arrival, extent: &Extent) -> Option<Lane> {
        match self
            .memory
            .log
            .entry(arrival.state.memory[self.memory.objects.region_of(extent.pointees)])
        {
            Entry::Changed(_, Change::Write(_, Content::Scalar(lane))) => Some(*lane),
            _ => None,
        }
    }

    pub fn accesses_since(&self, checkpoint: &Checkpoint) -> impl Iterator<Item = &Access> {
        self.memory.accesses.since(checkpoint.memory.accesses)
    }

    pub fn writes_since(&self, checkpoint: &Checkpoint) -> impl Iterator<Item = &(Side, Extent)> {
        self.memory.written[checkpoint.memory.written..].iter()
    }

    /// The stack objects that only one function has.
    pub fn unpaired_objects(&self) -> ObjectSet {
        let locals = self.memory.objects.locals.iter().enumerate();
        locals
            .filter(|(_, it)| !it.is_paired)
            .map(|(at, _)| 1 << at)
            .sum()
    }

    /// A new provenance, which may name these objects.
    pub fn new_provenance(&mut self, pointees: Pointees) -> Word {
        let provenance = self.words.variable("object", NAME_WIDTH);
        self.declare_pointees(provenance, pointees);
        provenance
    }

    /// The hints of this walk, with the first that it has shown a need for.
    pub fn better_hints(&self) -> Option<Hints> {
        let mut hints = self.settings.hints;
        let needs = [
            (&mut hints.repeats_choices, self.lacks_repeated_choices()),
            (&mut hints.merges_reads, self.values.undef.source_rereads),
            (&mut hints.reads_far, self.memory.has_stopped_at_merge),
        ];
        let (hint, _) = needs
            .into_iter()
            .find(|(is_set, is_needed)| !**is_set && *is_needed)?;
        *hint = true;
        Some(hints)
    }

    pub fn no_object(&self) -> Word {
        self.memory.no_object
    }

    /// Whether the target has alias scopes that the source lacks.
    pub fn has_new_scopes(&self) -> bool {
        self.memory.has_new_scopes()
    }
}
