//! Puts words in the place of an invariant's parameters.

use super::{Binding, Invariant, Meaning};
use crate::rung::smt::simulation::memory::{
    Change, Content, Extent, Havoc, Location, Pointees, Version,
};
use crate::rung::smt::simulation::{Lane, Simulator, State};
use crate::solver::words::{NAME_WIDTH, Substitution, Word};

impl Simulator<'_> {
    pub(super) fn bind_to_variables(
        &mut self,
        invariant: &Invariant,
        variables: &mut Vec<Word>,
    ) -> Binding {
        let mut binding = Binding {
            substitution: Substitution::default(),
            varying: Vec::new(),
            is_later: Word::TRUE,
        };
        for &(parameter, meaning) in &invariant.parameters {
            let variable = self.words.variable(
                self.words.text(parameter, 0, &|_| None),
                self.words.width(parameter),
            );
            match meaning {
                Meaning::IsLater => binding.is_later = variable,
                Meaning::Provenance(_, pointees) => self.declare_pointees(variable, pointees),
                Meaning::VaryingBits(_) => {
                    let flag = self.words.variable("is undef", 1);
                    binding.varying.push((
                        parameter,
                        Lane {
                            reads: self.new_leaf(variable, flag, false),
                            ..self.plain(variable)
                        },
                    ));
                }
                _ => {}
            }
            binding.substitution.insert(parameter, variable);
            variables.push(variable);
        }
        binding
    }

    pub(super) fn bound_lane(&mut self, binding: &mut Binding, lane: Lane) -> Lane {
        let [bits, poison, provenance] = [lane.bits, lane.poison, lane.provenance]
            .map(|it| binding.substitution.apply(&mut self.words, it));
        let varying = binding
            .varying
            .iter()
            .find(|(parameter, _)| *parameter == lane.bits);
        Lane {
            bits,
            poison,
            provenance,
            reads: varying.map_or(self.plain(bits).reads, |(_, it)| it.reads),
        }
    }

    pub(super) fn bound_location(&mut self, binding: &mut Binding, location: Location) -> Location {
        let mut apply = |word: Word| binding.substitution.apply(&mut self.words, word);
        Location {
            provenance: apply(location.provenance),
            address: apply(location.address),
            size: location.size.map(apply),
        }
    }

    /// Applies the sunk stores to the current memory, if any step has run. One without a content has
    /// that of `source`, or at the head an unknown one.
    pub(super) fn apply_sunk_stores(
        &mut self,
        invariant: &Invariant,
        binding: &mut Binding,
        source: Option<&State>,
    ) {
        let before = self.state.memory.clone();
        for sunk_store in &invariant.sunk_stores {
            let mut bound = |extent: Extent| Extent {
                location: extent.location.map(|it| self.bound_location(binding, it)),
                ..extent
            };
            let extent = bound(sunk_store.extent);
            let content = match sunk_store.content {
                Some(Content::Copied { version, from }) => Content::Copied {
                    version,
                    from: bound(from),
                },
                Some(Content::Scalar(lane)) => Content::Scalar(self.bound_lane(binding, lane)),
                Some(Content::Repeated(lane)) => Content::Repeated(self.bound_lane(binding, lane)),
                Some(Content::Undef) => Content::Undef,
                None => {
                    let region = self.memory.objects.region_of(extent.pointees);
                    let version =
                        source.map_or_else(|| self.unknown_version(region), |it| it.memory[region]);
                    Content::Copied {
                        version,
                        from: extent,
                    }
                }
            };
            self.change(
                self.memory.objects.region_of(extent.pointees),
                Change::Write(extent, content),
            );
        }
        for (version, before) in self.state.memory.iter_mut().zip(before) {
            *version = self
                .memory
                .log
                .merge(&mut self.words, binding.is_later, *version, before);
        }
    }

    fn unknown_version(&mut self, region: usize) -> Version {
        let havoc = Havoc {
            name: self.words.variable("unknown", NAME_WIDTH),
            extents: [Pointees::ALL.into()].into(),
            compared: Pointees::NONE,
        };
        self.memory.log.change(
            &mut self.words,
            self.state.memory[region],
            Change::Havoc(havoc),
        )
    }
}
