//! `captures` on a parameter: LangRef, "Pointer Capture".
//!
//! The source has the target's attribute too, so the target may capture whatever the source does. To
//! hand out poison captures nothing, so there a refined pointer is not enough.

use crate::ir::Usage;
use crate::rung::smt::simulation::{Lane, Obligation, Simulator, Stop};
use crate::solver::terms::with_stack;
use crate::solver::words::{Kind, Word};
use rustc_hash::FxHashMap;

impl Simulator<'_> {
    /// A condition that holds wherever a pointer with this provenance is based on a parameter that is
    /// not poison, and whose `captures` forbids any of `ways`.
    fn is_capture_forbidden(&mut self, provenance: Word, ways: Usage) -> Word {
        let mut cases = Vec::new();
        for (at, parameter) in self.pair.target.parameters.iter().enumerate() {
            if parameter.attributes.pointer.usage.intersects(ways)
                && provenance != self.memory.no_object
            {
                let is_based = self.is_based_on(provenance, at, &mut FxHashMap::default());
                cases.push(self.words.and_not(is_based, self.arguments[at][0].poison));
            }
        }
        self.words.any(&cases)
    }

    /// A pointer from memory or from an integer does not count, since the capture came before it.
    fn is_based_on(
        &mut self,
        provenance: Word,
        parameter: usize,
        known: &mut FxHashMap<Word, Word>,
    ) -> Word {
        let may_be =
            self.pointees(provenance).tracked & self.memory.objects.of_parameter[parameter] != 0;
        if !may_be || self.words[provenance].kind != Kind::Ite {
            let is_recovered = ["load.provenance", "inttoptr"]
                .iter()
                .any(|it| self.words.is_application_of(it, provenance));
            return Word::of(may_be && !is_recovered);
        } else if let Some(condition) = known.get(&provenance) {
            return *condition;
        }
        let parts = self.words.parts(provenance);
        let [then, otherwise] =
            [parts[1], parts[2]].map(|arm| with_stack(|| self.is_based_on(arm, parameter, known)));
        let condition = self.words.ite(parts[0], then, otherwise);
        known.insert(provenance, condition);
        condition
    }

    /// `tgt` refines `src`, and both are handed out in these `ways`. Requires that the source's is
    /// not poison where the target's would break `captures`.
    pub(in crate::rung::smt::simulation) fn require_same_capture(
        &mut self,
        src: &[Lane],
        tgt: &[Lane],
        ways: Usage,
    ) -> Result<(), Stop> {
        for (src, tgt) in src.iter().zip(tgt) {
            let is_forbidden = self.is_capture_forbidden(tgt.provenance, ways);
            let is_captured = self.words.not(src.poison);
            self.require_given(Obligation::Provenance, is_forbidden, is_captured)?;
        }
        Ok(())
    }

    /// Lets the pointers among `lanes` escape. Even if it overwrites it later, the target must not
    /// store a parameter that it says it does not capture, unless the source does so too.
    pub(super) fn capture_by_store(&mut self, lanes: &[Lane]) -> Result<(), Stop> {
        for lane in lanes {
            let is_forbidden = self.is_capture_forbidden(lane.provenance, Usage::KEEPS_NOTHING);
            if is_forbidden == Word::FALSE {
                continue;
            } else if !self.is_following() {
                self.memory
                    .captured
                    .insert(lane.provenance, (self.here(), lane.poison));
                continue;
            }
            let mut is_captured = Word::FALSE;
            for (validity, poison) in
                Vec::from_iter(self.memory.captured.get(&lane.provenance).copied())
            {
                let is_stored = self.condition_of(validity);
                let case = self.words.and_not(is_stored, poison);
                is_captured = self.words.or(is_captured, case);
            }
            self.require_given(Obligation::Provenance, is_forbidden, is_captured)?;
        }
        self.state.escaped |= self.pointees_of_all(lanes).tracked & !self.memory.objects.private;
        Ok(())
    }
}
