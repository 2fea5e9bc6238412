//! An address in code need not lie in the object that it is used for: `table[i - 3]` starts before `table`,
//! and one anchor may serve a whole section. So two files agree on such an address only if they agree on
//! what lies around it.

use super::call_shapes::base_of;
use super::fingerprints::Fingerprint;
use crate::frontend::machine::object::{Base, Datum, Object, Place, Symbol};
use crate::ir::{Definition, Function, Global, MemoryOp, ValueId};

/// A symbol of a section: its distance from an address, and its name or else the digest of its contents.
pub type Neighbour = (u64, Result<String, Option<u128>>);

/// The other symbols of the section that `place` lies in. `None` if the place can mean only one object.
pub fn around(
    object: &Object,
    place: Place,
    has_result: &dyn Fn(&Symbol) -> bool,
) -> Option<Vec<Neighbour>> {
    let Base::Internal(anchor) = place.base else {
        return None;
    };
    let section = object
        .section_near(anchor)
        .filter(|it| !it.is_code && it.entry_size.is_none())?;
    let (datum, _) = object.datum_at(place)?;
    let start = datum.addresses()?.start;
    let is_jump_table =
        matches!(datum, Datum::Anonymous(_)) && object.relocations.contains_key(&anchor);
    let neighbour = |(address, at): (&u64, &usize)| {
        let symbol = &object.symbols[*at];
        let digest = || Fingerprint::of(object, symbol.addresses()?, has_result);
        (
            address.wrapping_sub(start),
            has_result(symbol)
                .then(|| symbol.name.clone())
                .ok_or_else(digest),
        )
    };
    let others = object
        .by_address
        .range(section.addresses())
        .filter(|(address, _)| **address != start);
    (!is_jump_table).then(|| others.map(neighbour).collect())
}

/// A global from whose address `function` may compute one that lies outside it.
pub fn indexed_global(
    function: &Function,
    is_doubtful: impl Fn(&Global) -> bool,
) -> Option<&Global> {
    let keeps_offset = |id: ValueId| match &function.values[id].definition {
        Definition::Call(_) => true,
        definition => match definition.memory_op() {
            Some(MemoryOp::Gep { .. }) => base_of(function, id).1.is_some(),
            Some(MemoryOp::Load(_) | MemoryOp::Store(_)) => true,
            _ => false,
        },
    };
    let operands = function
        .instructions()
        .filter(|id| !keeps_offset(*id))
        .flat_map(|id| function.values[id].definition.operands().to_vec());
    operands
        .filter_map(|it| function.global_at(base_of(function, it).0))
        .map(|it| &**it)
        .find(|it| is_doubtful(it))
}
