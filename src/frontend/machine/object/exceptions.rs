//! Finds the code that has a table of exception handlers, which rungs does not read.

use super::Object;
use gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, Pointer, UnwindSection};
use std::ops::Range;

/// If `.eh_frame` is damaged, that is all the code.
pub fn code_with_handlers(object: &Object) -> Vec<Range<u64>> {
    let mut found = Vec::new();
    for section in object.sections.iter().filter(|it| it.name == ".eh_frame") {
        let mut bytes = section.bytes.clone();
        for (address, relocation) in object.relocations_in(section.addresses()) {
            let target = object.address_of(object.place_of(relocation, 0));
            let field = bytes.get_mut(address.wrapping_sub(section.address) as usize..);
            if let Some((field, target)) = field.zip(target) {
                relocation.form.apply(field, address, target);
            }
        }
        if read_entries(&bytes, section.address, &mut found).is_err() {
            found.push(0..u64::MAX);
        }
    }
    found
}

fn read_entries(bytes: &[u8], address: u64, found: &mut Vec<Range<u64>>) -> gimli::Result<()> {
    let (frames, bases) = (
        EhFrame::new(bytes, LittleEndian),
        BaseAddresses::default().set_eh_frame(address),
    );
    let mut entries = frames.entries(&bases);
    while let Some(entry) = entries.next()? {
        if let CieOrFde::Fde(partial) = entry {
            let frame = partial.parse(EhFrame::cie_from_offset)?;
            if frame.lsda().is_some_and(|it| it != Pointer::Direct(0)) {
                found.push(frame.initial_address()..frame.end_address());
            }
        }
    }
    Ok(())
}
