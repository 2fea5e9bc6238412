//! Reads from the initialisers of constant globals.

use super::objects::Property;
use super::{AbstractionLevel, SharedMemory};
use crate::ir::{Cell, OBJECT_BITS, PROVENANCE_BITS};
use crate::rung::smt::bitvector::{add_constant, as_u64, boolean};
use crate::rung::smt::memory::log::{Chunk, INITIAL, Query};
use crate::solver::terms::{FALSE, Operator, Terms};

/// At the `Coarse` abstraction level, a load from a constant table of plain data, with no pointer,
/// undef or poison, gives unknown data if it could be at more offsets than this.
const MAX_COARSE_OFFSETS: usize = 64;

impl SharedMemory {
    /// Reads from the constant global whose object has this number.
    pub(super) fn read_constant(&mut self, terms: &mut Terms, number: u32, query: &Query) -> Chunk {
        let global = self
            .global(number)
            .cloned()
            .filter(|global| global.size >= query.size && global.space == query.from.space);
        let Some((global, cells)) = global
            .as_ref()
            .and_then(|global| Some((global, global.contents.as_ref()?)))
        else {
            return self.read_log(terms, INITIAL, query);
        };
        let start = self.property(terms, Property::Start(global.space), query.from.object);
        let offset = terms.binary(Operator::Sub, query.from.address, start);
        let stride = query.access.align.min(global.align).max(1);
        let max_offset = global.size - query.size;
        let offsets: Vec<u64> = match as_u64(terms, offset) {
            Some(known) => vec![known.min(max_offset)],
            None => (0..=max_offset).step_by(stride as usize).collect(),
        };
        if self.abstraction == AbstractionLevel::Coarse && offsets.len() > MAX_COARSE_OFFSETS {
            let unknown = self.read_log(terms, INITIAL, query);
            if cells.iter().all(|cell| matches!(cell, Cell::Data(_))) {
                return Chunk::integer(terms, unknown.data, FALSE);
            }
        }
        let mut chunks = Vec::new();
        for offset in offsets {
            let cells = &cells[offset as usize..][..query.size as usize];
            chunks.push(self.chunk_of_cells(terms, number, cells));
        }
        // Select among the chunks with a binary tree over the bits of the offset. An offset past
        // the end may select anything, since such a load is undefined behaviour.
        for bit in stride.ilog2().. {
            if chunks.len() == 1 {
                break;
            }
            let is_set = terms.extract(bit, 1, offset);
            chunks = chunks
                .chunks(2)
                .map(|pair| Chunk::either(terms, is_set, pair[pair.len() - 1], pair[0]))
                .collect();
        }
        chunks[0]
    }

    /// Converts consecutive bytes of the initialiser of the global `holder` to terms.
    fn chunk_of_cells(&mut self, terms: &mut Terms, holder: u32, cells: &[Cell]) -> Chunk {
        let mut whole_pointer = None;
        let mut bytes = Vec::new();
        for cell in cells {
            let byte = if let Cell::Data(byte) = cell {
                *byte
            } else {
                0
            };
            let data = terms.constant(8, byte);
            bytes.push(match cell {
                Cell::Data(_) | Cell::Poison => {
                    Chunk::integer(terms, data, boolean(*cell == Cell::Poison))
                }
                Cell::Undef => Chunk::undef(terms, 8),
                Cell::Address {
                    global,
                    offset,
                    significance,
                } => {
                    let number = self.referenced_globals[&(holder, global.clone())];
                    let object = terms.constant(OBJECT_BITS, number);
                    let space = self.global(number).expect("it is a global").space;
                    let start = self.property(terms, Property::Start(space), object);
                    let address = add_constant(terms, start, *offset);
                    let provenance = terms.constant(PROVENANCE_BITS, number);
                    let pointer_size = space.bits / 8;
                    let first_byte = if self.is_big_endian {
                        pointer_size - 1
                    } else {
                        0
                    };
                    let significance = u32::from(*significance);
                    if bytes.is_empty()
                        && significance == first_byte
                        && cells.len() as u32 == pointer_size
                    {
                        whole_pointer =
                            Some(Chunk::integer(terms, address, FALSE).with_provenance(provenance));
                    }
                    let data = terms.extract(8 * significance, 8, address);
                    Chunk::integer(terms, data, FALSE).with_provenance(provenance)
                }
            });
        }
        whole_pointer.unwrap_or_else(|| self.concatenate(terms, bytes))
    }
}
