//! Calls to which the source passes a temporary, and the target passes other memory in its place.
//!
//! MemCpyOpt does that for a call slot, for a stack move and for an argument that is only read. A
//! callee that captures nothing of a pointer can tell two buffers apart only by their bytes, and by
//! other ways of reaching them.

use super::events::Effects;
use super::memory::{
    Access, AccessKind, Content, Extent, Location, ObjectSet, Place, Pointees, Tags,
};
use super::{Lane, Obligation, Simulator, State, Stop, Value};
use crate::ir::{Usage, ValueId};

/// An argument that is a whole stack object of the source alone, and another pointer in the target.
pub struct CallSlot {
    pub argument: usize,
    pub temporary: ObjectSet,
    /// The bytes that the argument points to, in the source and in the target.
    locations: [Location; 2],
    align: u64,
    pointer: Lane,
}

impl Simulator<'_> {
    /// The first such argument of the source's call `src`, which is made in `state`.
    pub(super) fn find_call_slot(
        &mut self,
        src: ValueId,
        state: &State,
        operands: [&[Value]; 2],
    ) -> Option<CallSlot> {
        let source = &self.pair.source;
        let call = source.call_at(src);
        let pairs = operands[0]
            .iter()
            .zip(operands[1])
            .take(call.arguments().len());
        let (argument, index, lanes) = pairs.enumerate().find_map(|(at, values)| {
            let (&[src_lane], &[tgt_lane]) = (&values.0[..], &values.1[..]) else {
                return None;
            };
            let index = self.memory.objects.locals.iter().position(|it| {
                !it.is_paired && (it.provenance, it.address) == (src_lane.provenance, src_lane.bits)
            })?;
            let is_copied = source
                .attributes_at(src, Some(at))
                .iter()
                .any(|it| it.is_byval());
            (!is_copied).then_some((at, index, [src_lane, tgt_lane]))
        })?;
        let attributes = source.call_attributes(src, call);
        let temporary = 1 << index;
        if !attributes.usages[argument].contains(Usage::CAPTURES_NONE)
            || state.escaped & temporary != 0
        {
            return None;
        }
        let size = self.bounds(lanes[0].provenance).size;
        let size = u64::try_from(self.words.value(size)?)
            .ok()
            .filter(|it| *it > 0)?;
        let zeros = self.words.possible_bits(lanes[0].bits).trailing_zeros();
        Some(CallSlot {
            argument,
            temporary,
            locations: lanes.map(|it| self.location(it, 0, size)),
            align: 1 << zeros,
            pointer: lanes[1],
        })
    }

    /// Requires that the callee, which has these `effects` in the source's `state`, cannot tell the
    /// target's buffer from the temporary. Returns the buffer, if the callee may write it.
    pub(super) fn require_like_temporary(
        &mut self,
        slot: &CallSlot,
        state: &State,
        effects: Effects,
        visible: Pointees,
    ) -> Result<Option<Extent>, Stop> {
        self.require_defined(slot.pointer)?;
        let is_written = effects.writes.tracked & slot.temporary != 0;
        let pointees = self.pointees(slot.pointer.provenance);
        let objects = &self.memory.objects;
        let is_unshared = pointees
            .is_within((objects.stack | objects.noalias) & !(state.escaped | self.state.escaped));
        let is_apart = match (is_written, is_unshared) {
            (true, _) => is_unshared && !pointees.overlaps(visible),
            (false, true) => !pointees.overlaps(effects.writes),
            (false, false) => {
                !effects.ends_epoch && !self.widened(pointees).overlaps(effects.writes)
            }
        };
        self.require_true(Obligation::CallSlot, is_apart)?;
        let access =
            |kind: AccessKind| Access::new(slot.locations[1], kind, slot.align, Tags::NONE);
        let read = match effects.reads.tracked & slot.temporary != 0 {
            true => AccessKind::Read,
            false => AccessKind::Dereferenceable,
        };
        let mut buffer = self.access_bytes(&access(read))?;
        if is_written {
            buffer = self.access_bytes(&access(AccessKind::Write))?;
        }
        let places = [
            (slot.locations[0], state),
            (slot.locations[1], &self.state.clone()),
        ];
        let places = places.map(|(location, state)| Place {
            version: state.memory[0],
            extent: self.extent_of(location),
        });
        self.require_same_bytes(places)?;
        Ok(is_written.then_some(buffer))
    }

    /// After the call, the target's `buffer` holds what the source's temporary does in `source`.
    pub(super) fn fill_call_slot(
        &mut self,
        slot: &CallSlot,
        buffer: Extent,
        source: super::Version,
    ) {
        let from = Extent {
            location: Some(slot.locations[0]),
            ..Pointees::only(slot.temporary).into()
        };
        self.write(
            buffer,
            Content::Copied {
                version: source,
                from,
            },
        );
    }
}
