//! Guesses where in the frame each of the source's `alloca`s lies. A wrong guess only loses the proof.

use super::allocas::Allocas;
use crate::frontend::machine::lift::{FrameUse, StackObject};
use crate::ir::{Function, ValueId};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// An index may start this far below its array.
const BIAS: i64 = 32;

/// The `alloca`s at each offset, the largest first.
pub type Groups = BTreeMap<i64, Vec<ValueId>>;

/// How much speaks for `id` starting at `start`.
fn score(allocas: &Allocas, usage: &FrameUse, id: ValueId, start: i64) -> i64 {
    let alloca = &allocas.all[&id];
    let end = start + alloca.size as i64;
    let mut score = 0;
    for (at, argument) in allocas
        .arguments
        .iter()
        .enumerate()
        .filter(|(_, it)| it.alloca == id)
    {
        let is_alike =
            |callee: &str, lane: usize| (callee, lane) == (&argument.callee, argument.lane);
        let rank = allocas.arguments[..at]
            .iter()
            .filter(|it| is_alike(&it.callee, it.lane))
            .count();
        let alike = usage
            .passed
            .iter()
            .filter(|it| is_alike(&it.callee, it.lane))
            .enumerate();
        let matches = alike.filter(|(_, it)| it.offset == start + argument.offset);
        let best = matches.map(|(its_rank, it)| {
            100 + 20 * i64::from(its_rank == rank)
                + 200 * i64::from(it.line.is_some() && it.line == argument.line)
        });
        score += best
            .max()
            .unwrap_or(if argument.callee == "memcpy" { 0 } else { -100 });
    }
    let is_taken = |offset: i64| usage.taken.contains(&offset) || usage.stored.contains(&offset);
    score += 10
        * alloca
            .offsets
            .iter()
            .filter(|it| is_taken(start + **it))
            .count() as i64;
    score += 6 * alloca
        .accesses
        .iter()
        .filter(|(offset, size)| usage.accesses.contains(&(start + offset, *size)))
        .count() as i64;
    // An address inside it that the source does not take is likely that of another object.
    score -= 4 * usage
        .taken
        .range(start..end)
        .filter(|it| !alloca.offsets.contains(&(**it - start)))
        .count()
        .min(4) as i64;
    let next = usage
        .taken
        .range(end..)
        .copied()
        .chain(usage.free.iter().map(|it| it.end).filter(|it| *it >= end))
        .min();
    score
        + if next.is_some_and(|it| it - end < 16) {
            5
        } else {
            0
        }
}

pub fn place(allocas: &Allocas, usage: &FrameUse) -> Groups {
    let mut candidates = Vec::new();
    for (id, alloca) in &allocas.all {
        let starts = usage.taken.union(&usage.stored).flat_map(|taken| {
            let biased = [alloca.align, 16].map(|align| taken + (-taken).rem_euclid(align as i64));
            alloca
                .offsets
                .iter()
                .map(move |it| taken.wrapping_sub(*it))
                .chain(biased)
                .chain([taken & -(alloca.align as i64)])
        });
        for start in std::collections::BTreeSet::from_iter(starts) {
            if start.unsigned_abs() < 1 << 40
                && usage.alignment(start) >= alloca.align
                && usage.has_room(&(start..start + alloca.size as i64))
            {
                let score = score(allocas, usage, *id, start);
                candidates.extend((alloca.needs_address || score >= 100).then_some((
                    Reverse(score),
                    Reverse(alloca.size),
                    Reverse(start),
                    *id,
                )));
            }
        }
    }
    candidates.sort_unstable();
    let mut groups = Groups::new();
    for (Reverse(score), Reverse(size), Reverse(start), id) in candidates {
        let is_in_the_way = |(offset, members): (&i64, &Vec<ValueId>)| match *offset == start {
            true => members
                .iter()
                .any(|it| allocas.all[&id].conflicts.contains(it)),
            false => {
                start < offset + allocas.all[&members[0]].size as i64
                    && *offset < start + size as i64
            }
        };
        if score > -50
            && !groups.values().flatten().any(|it| *it == id)
            && !groups.iter().any(is_in_the_way)
        {
            let members = groups.entry(start).or_default();
            members.push(id);
            members.sort_by_key(|it| Reverse(allocas.all[it].size));
        }
    }
    groups
}

/// An object for each group, and one that reaches to the next for each address that is near none of those.
pub fn objects(
    source: &Function,
    allocas: &Allocas,
    groups: &Groups,
    usage: &FrameUse,
) -> Vec<StackObject> {
    let of_group = |(offset, members): (&i64, &Vec<ValueId>)| StackObject {
        offset: *offset,
        size: allocas.all[&members[0]].size,
        name: Some(source.names[members[0]].clone()),
        argument: None,
    };
    let mut objects = Vec::from_iter(groups.iter().map(of_group));
    for &offset in &usage.taken {
        let is_near = |it: &StackObject| {
            (it.offset - if it.size > BIAS as u64 { BIAS } else { 0 }..=it.offsets().end)
                .contains(&offset)
        };
        if let Some(free) = usage
            .free
            .iter()
            .find(|it| it.contains(&offset))
            .filter(|_| !objects.iter().any(is_near))
        {
            let end = objects
                .iter()
                .map(|it| it.offset)
                .filter(|it| *it > offset)
                .fold(free.end, i64::min);
            objects.push(StackObject {
                offset,
                size: (end - offset) as u64,
                name: None,
                argument: None,
            });
        }
    }
    objects
}
