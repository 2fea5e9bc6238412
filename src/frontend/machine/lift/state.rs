//! The registers, the flags and the slots of the frame, as pieces of one range of bits.

use crate::frontend::machine::graph::{Graph, Node};
use crate::frontend::machine::semantics::Position;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::Range;

/// The position of offset 0 of the frame. It is far above those of the registers.
const FRAME: Position = 1 << 50;
pub const FIRST_SLOT: Position = FRAME / 2;

pub fn slot_position(offset: i64) -> Position {
    FRAME + 8 * offset
}

/// Bits that no piece covers are junk. No piece has more than 128.
#[derive(Clone, Default)]
pub struct State(BTreeMap<Position, Node>);

impl State {
    pub fn pieces<'s>(&'s self, graph: &'s Graph) -> impl Iterator<Item = (Range<Position>, Node)> {
        self.0
            .iter()
            .map(|(at, node)| (*at..at + Position::from(graph.width(*node)), *node))
    }

    pub fn overlapping(
        &self,
        graph: &Graph,
        range: Range<Position>,
    ) -> SmallVec<[(Range<Position>, Node); 2]> {
        let before = self.0.range(..range.start).next_back();
        let near = before.into_iter().chain(self.0.range(range.clone()));
        let near = near.map(|(at, node)| (*at..at + Position::from(graph.width(*node)), *node));
        near.filter(|(its, _)| its.end > range.start).collect()
    }

    /// Junk that is read is kept, so that it is the same when it is read again.
    pub fn read(&mut self, graph: &mut Graph, at: Position, width: u32) -> Node {
        let end = at + Position::from(width);
        let (mut parts, mut done) = (SmallVec::<[Node; 4]>::new(), at);
        let mut pieces = self.overlapping(graph, at..end).into_iter().peekable();
        while done < end {
            let part = match pieces.next_if(|(its, _)| its.start <= done) {
                Some((its, node)) => graph.slice(
                    node,
                    (done - its.start) as u32,
                    (its.end.min(end) - done) as u32,
                ),
                None => {
                    let gap = pieces.peek().map_or(end, |(its, _)| its.start) - done;
                    *self
                        .0
                        .entry(done)
                        .or_insert(graph.junk(gap.min(128) as u32))
                }
            };
            done += Position::from(graph.width(part));
            parts.push(part);
        }
        graph.concat(&parts)
    }

    pub fn write(&mut self, graph: &mut Graph, at: Position, value: Node) {
        let width = graph.width(value);
        self.forget(graph, at..at + Position::from(width));
        for low in (0..width).step_by(128) {
            self.0.insert(
                at + Position::from(low),
                graph.slice(value, low, (width - low).min(128)),
            );
        }
    }

    /// Makes these bits junk.
    pub fn forget(&mut self, graph: &mut Graph, range: Range<Position>) {
        for (its, node) in self.overlapping(graph, range.clone()) {
            self.0.remove(&its.start);
            for kept in [its.start..range.start, range.end..its.end] {
                if !kept.is_empty() {
                    let part = graph.slice(
                        node,
                        (kept.start - its.start) as u32,
                        (kept.end - kept.start) as u32,
                    );
                    self.0.insert(kept.start, part);
                }
            }
        }
    }
}
