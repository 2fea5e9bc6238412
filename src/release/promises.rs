//! A target without the promises that each version of a compiler makes of its own accord.

use crate::ir::{Definition, Function, MemoryInstruction, MemoryOp, OffsetFlags, Pair, Promises, Usage};

#[derive(Clone)]
pub struct Stripped {
    pub target: Function,
    pub lost: Vec<String>,
}

impl Stripped {
    /// With no more to say than the source of what it does with memory and with its pointers.
    pub fn of_header(pair: &Pair) -> Stripped {
        let mut target: Function = (*pair.target).clone();
        // Whether a run ends is for the check itself.
        target.promises &=
            pair.source.promises | if pair.touches_world() { Promises::OF_ENDING } else { Promises::all() };
        let changed: Promises = pair.target.promises - target.promises;
        let memory: Promises = if changed.intersects(Promises::MEMORY) {
            pair.target.promises & Promises::MEMORY
        } else {
            Promises::empty()
        };
        let mut lost: Vec<String> =
            Vec::from_iter((!changed.is_empty()).then(|| (changed | memory).text().trim().into()));
        // Some attributes are kept only as what follows from them.
        lost.iter_mut().filter(|own| own.is_empty()).for_each(|own| *own = "those of its header".into());
        for (own, old) in target.parameters.iter_mut().zip(&pair.source.parameters) {
            let (before, ours, theirs) = (own.attributes.clone(), &mut own.attributes.pointer, &old.attributes.pointer);
            ours.usage &= theirs.usage | Usage::NOALIAS;
            ours.initializes.retain(|own| theirs.initializes.contains(own));
            lost.extend(
                (before != own.attributes)
                    .then(|| format!("{}%{}", before.text(&target.values[own.value].ty), target.names[own.value])),
            );
        }
        let is_fresh = |own: &Function| own.result_attributes.pointer.usage.contains(Usage::NOALIAS);
        if is_fresh(&target) && !is_fresh(&pair.source) {
            target.result_attributes.pointer.usage.remove(Usage::NOALIAS);
            lost.push("noalias on its result".into());
        }
        Stripped { target, lost }
    }

    /// Also without `nuw` on its offsets, which a front end adds for an unsigned index. `None` if it has none.
    pub fn of_offsets(mut self) -> Option<Stripped> {
        let mut is_changed: bool = false;
        for value in &mut self.target.values {
            if let Definition::Memory(MemoryInstruction { op: MemoryOp::Offset { flags, .. }, .. }) =
                &mut value.definition
                && flags.contains(OffsetFlags::INBOUNDS | OffsetFlags::NUW)
            {
                flags.remove(OffsetFlags::NUW);
                is_changed = true;
            }
        }
        self.lost.push("nuw on getelementptr inbounds".into());
        is_changed.then_some(self)
    }
}
