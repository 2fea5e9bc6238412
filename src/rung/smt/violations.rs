//! The ways in which a target's calls, memory, result and ending can fail to refine the source's.
//!
//! Each event of the target must have a twin in the source: one of the same name, that follows the same event. If the
//! last events are the same too, so are the two sequences.

use super::encode::{
    ApproximationGuard, Asked, Effects, EncodedFunction, Event, Hazard, Lane, Owner, Seen,
};
use crate::ir::{ApproximationKind, FnAttributes, Function, PROVENANCE_BITS, Side, TAG_BITS, Type};

use crate::solver::terms::{FALSE, TRUE, Term, Terms};

/// What a run that goes past the loop bound counts as.
#[derive(Clone, Copy, PartialEq)]
pub enum Cut {
    /// No counterexample: an input refutes only if no run of the source on it is cut.
    Excused,
    /// An obstacle to a proof.
    Fails,
}

/// A way to fail, and the lane of the result that it is about, if any.
pub type Violation = (Term, Option<usize>);

/// Values that the source gives, and that the target's must refine.
pub struct Violations {
    /// The source's lane and the target's, for each lane that a way names.
    pub lanes: Vec<(Lane, Lane)>,
    /// Ways that one use of a value gives. Each use reads undef anew, so the source may answer each group on its own.
    pub groups: Vec<Vec<Violation>>,
    /// Ways to fail at an event that comes before any undefined behaviour of the source.
    early: Vec<Term>,
    /// More ways, each a group of its own, in which a claim of the target may be false.
    pub claims: Vec<ApproximationGuard>,
    /// Those of the groups' ways that a lead can be blamed on.
    pub approximation_guards: Vec<ApproximationGuard>,
    /// One of the groups' ways may be no failure.
    pub has_doubt: bool,
    is_null_valid: bool,
}

impl Violations {
    /// The first lanes are those of the result.
    pub fn new(
        terms: &mut Terms,
        function: &Function,
        sides: [(&EncodedFunction, &Effects); 2],
        cut: Cut,
    ) -> Violations {
        let [(source, own), (target, other)] = sides;
        let mut violations = Violations {
            lanes: Vec::new(),
            groups: Vec::new(),
            early: Vec::new(),
            claims: other.claims.clone(),
            approximation_guards: [&other.approximation_guards[..], &own.approximation_guards]
                .concat(),
            has_doubt: !(own.approximation_guards.is_empty()
                && other.approximation_guards.is_empty()),
            is_null_valid: function.platform.is_null_valid,
        };
        let ends = if cut == Cut::Excused {
            terms.not(target.cut)
        } else {
            TRUE
        };
        let [unwinds, stops, other_unwinds, other_stops] =
            [&own.unwinds, &own.stops, &other.unwinds, &other.stops].map(|ways| terms.any(ways));
        let stays = terms.any(&[source.traps, stops]);
        let [comes_back, returns] = [stays, terms.any(&[stays, unwinds])].map(|own| {
            let goes_on = terms.not(own);
            terms.all(&[ends, goes_on])
        });
        violations.value(
            terms,
            returns,
            &function.result,
            [&source.result, &target.result],
        );
        let none = terms.constant(u32::BITS, 0u8);
        let endings = [
            (source.traps, target.traps),
            (unwinds, other_unwinds),
            (stops, other_stops),
            (own.last.unwrap_or(none), other.last.unwrap_or(none)),
        ];
        let mut plain = vec![if cut == Cut::Fails {
            terms.any(&[source.cut, target.cut])
        } else {
            FALSE
        }];
        for (own, other) in endings {
            let differs = terms.distinct(own, other);
            plain.push(terms.all(&[ends, differs]));
        }
        let known: rustc_hash::FxHashSet<&Term> = source.undefined_ways.iter().collect();
        plain.extend(
            target
                .undefined_ways
                .iter()
                .filter(|way| !known.contains(way)),
        );
        plain.extend(
            own.approximation_guards
                .iter()
                .chain(&other.approximation_guards)
                .map(|doubt| doubt.condition),
        );
        plain
            .into_iter()
            .collect::<indexmap::IndexSet<Term>>()
            .into_iter()
            .for_each(|way| violations.groups.push(vec![(way, None)]));
        for (own, other) in own
            .thrown
            .iter()
            .zip(&other.thrown)
            .filter(|(own, other)| terms.width(own.bits) == terms.width(other.bits))
            .collect::<Vec<_>>()
        {
            let when = terms.all(&[ends, unwinds]);
            violations.value(
                terms,
                when,
                &Type::Int(terms.width(own.bits)),
                [&[*own], &[*other]],
            );
        }
        if let Some(seen) = own.seen.zip(other.seen) {
            violations.memory(terms, comes_back, seen.into());
        }
        other
            .events
            .iter()
            .for_each(|event| violations.event(terms, (source, own), event));
        other
            .quiet
            .iter()
            .filter(|own| own.reads_undef)
            .for_each(|call| violations.asked(terms, &own.quiet, call));
        // An unrolled source may find its excuse past the bound. An induction's cut ends a step, which stands for all.
        let counts = if target.is_of_induction() { TRUE } else { ends };
        other
            .hazards
            .iter()
            .for_each(|hazard| violations.doubt_new_hazard(terms, counts, &own.hazards, hazard));
        own.lives
            .parted_in(terms, &other.lives)
            .into_iter()
            .for_each(|way| violations.doubt(terms, ApproximationKind::Lifetime, &[counts, way]));
        for doubt in other.probe.map_or(Vec::new(), |address| {
            other.unshared_claims(terms, own, address)
        }) {
            violations.claims.push(ApproximationGuard {
                condition: terms.all(&[counts, doubt.condition]),
                ..doubt
            });
        }
        violations.claims.retain(|doubt| doubt.condition != FALSE);
        own.owner
            .into_iter()
            .for_each(|owner| violations.settle_owner(terms, (source, own), owner));
        violations
    }

    fn doubt_new_hazard(
        &mut self,
        terms: &mut Terms,
        when: Term,
        hazards: &[Hazard],
        other: &Hazard,
    ) {
        let excuses: Vec<Term> = hazards
            .iter()
            .map(|own| own.excuses(terms, other))
            .collect();
        let is_excused = terms.any(&excuses);
        let is_new = [when, other.arises, terms.not(is_excused)];
        self.doubt(terms, ApproximationKind::Attribute, &is_new);
    }

    fn doubt(&mut self, terms: &mut Terms, kind: ApproximationKind, conditions: &[Term]) {
        let doubt = terms.all(conditions);
        self.approximation_guards.push(ApproximationGuard {
            kind,
            side: Side::Target,
            at: None,
            condition: doubt,
        });
        self.has_doubt |= doubt != FALSE;
        self.groups
            .extend((doubt != FALSE).then(|| vec![(doubt, None)]));
    }

    /// Hides from callees, in both functions, what the source writes through a `noalias` parameter.
    fn settle_owner(
        &mut self,
        terms: &mut Terms,
        (source, effects): (&EncodedFunction, &Effects),
        own: Owner,
    ) {
        let none = terms.constant(TAG_BITS, 0u8);
        // A source that chooses could hide a byte from a callee by one choice, and match its answer by another.
        let chooses = source.mentions_fixed(terms, &[shown(effects), vec![own.tag]].concat());
        self.substitute(
            terms,
            (
                own.variable,
                if own.has_quiet_reader || chooses {
                    none
                } else {
                    own.tag
                },
            ),
        );
    }

    fn substitute(&mut self, terms: &mut Terms, replacement: (Term, Term)) {
        let Violations {
            lanes,
            groups,
            early,
            claims,
            approximation_guards,
            has_doubt: _,
            is_null_valid: _,
        } = self;
        let lanes = lanes.iter_mut().flat_map(|(own, other)| [own, other]);
        let mut places: Vec<&mut Term> = lanes
            .flat_map(|lane| [&mut lane.bits, &mut lane.poison])
            .collect();
        places.extend(groups.iter_mut().flatten().map(|(way, _)| way).chain(early));
        places.extend(
            claims
                .iter_mut()
                .chain(approximation_guards)
                .map(|doubt| &mut doubt.condition),
        );
        let old: Vec<Term> = places.iter().map(|own| **own).collect();
        let new = terms.replace_in(&old, [replacement].into_iter().collect());
        places
            .into_iter()
            .zip(new)
            .for_each(|(place, term)| *place = term);
    }

    /// A quiet call is answered for one read of each argument, but its callee may make many. So each read that the
    /// target offers it must be one that the source does.
    fn asked(&mut self, terms: &mut Terms, calls: &[Asked], other: &Asked) {
        let (mut misses, mut ways) = (vec![other.when], Vec::new());
        for own in calls.iter().filter(|own| own.callee == other.callee) {
            let mut wrong = Vec::new();
            for (own, other) in own
                .lanes
                .iter()
                .zip(&other.lanes)
                .filter(|(_, own)| terms.mentions_choice(own.bits))
                .collect::<Vec<_>>()
            {
                let conditions = [
                    terms.not(own.poison),
                    terms.not(other.poison),
                    terms.distinct(own.bits, other.bits),
                ];
                wrong.push(terms.all(&conditions));
                ways.push((FALSE, Some(self.lanes.len())));
                self.lanes.push((*own, *other));
            }
            misses.push(terms.any(&wrong));
        }
        if let Some((way, _)) = ways.first_mut() {
            *way = terms.all(&misses);
            self.groups.push(ways);
        }
    }

    /// A null pointer has no provenance, and one without any is refined by any other of its address.
    fn differs(&self, terms: &mut Terms, ty: &Type, own: Term, other: Term) -> Term {
        let Some(space) = ty.space().filter(|_| own != other) else {
            return terms.distinct(own, other);
        };
        let [address, other_address] = [own, other].map(|bits| terms.field(bits, 0, space.bits));
        let [provenance, other_provenance] =
            [own, other].map(|bits| terms.field(bits, space.bits, PROVENANCE_BITS));
        let [has_some, is_somewhere] = [provenance, address].map(|term| {
            let zero = terms.constant(terms.width(term), 0u8);
            terms.distinct(term, zero)
        });
        let is_somewhere = if self.is_null_valid || space.number != 0 {
            TRUE
        } else {
            is_somewhere
        };
        let changed = terms.distinct(provenance, other_provenance);
        let ways = [
            terms.distinct(address, other_address),
            terms.all(&[has_some, is_somewhere, changed]),
        ];
        terms.any(&ways)
    }

    fn value(&mut self, terms: &mut Terms, when: Term, ty: &Type, [own, others]: [&[Lane]; 2]) {
        let mut ways = Vec::new();
        for ((own, other), ty) in own.iter().zip(others).zip(ty.scalars()) {
            let (demanded, differs) = (
                terms.not(own.poison),
                self.differs(terms, ty, own.bits, other.bits),
            );
            let wrong = terms.any(&[other.poison, differs]);
            let wrong = if own == other {
                FALSE
            } else {
                terms.all(&[demanded, wrong])
            };
            ways.push((terms.all(&[when, wrong]), Some(self.lanes.len())));
            self.lanes.push((*own, *other));
        }
        self.groups.push(ways);
    }

    fn memory(&mut self, terms: &mut Terms, when: Term, [own, other]: [Seen; 2]) {
        let is_broken = own.is_broken_by(terms, &other);
        self.groups.push(vec![(
            terms.all(&[when, is_broken]),
            Some(self.lanes.len()),
        )]);
        self.lanes.push((
            Lane {
                bits: own.data,
                poison: own.poison,
            },
            Lane {
                bits: other.data,
                poison: other.poison,
            },
        ));
    }

    fn event(
        &mut self,
        terms: &mut Terms,
        (source, effects): (&EncodedFunction, &Effects),
        other: &Event,
    ) {
        let mut twins = Vec::new();
        for own in effects.events.iter().filter(|own| may_be_twins(own, other)) {
            let (same_name, first) = (terms.equal(own.name, other.name), self.groups.len());
            let is_twin = terms.all(&[own.when, same_name]);
            let (when, none) = (
                terms.all(&[other.when, is_twin]),
                terms.constant(u32::BITS, 0u8),
            );
            twins.push(is_twin);
            if when == FALSE {
                continue;
            }
            let may_unwind = !own
                .callee
                .facts
                .fn_attributes
                .contains(FnAttributes::NOUNWIND);
            let claims_more =
                !own.claims.include(&other.claims) || may_unwind && own.catches != other.catches;
            self.approximation_guards
                .extend(claims_more.then_some(ApproximationGuard {
                    kind: ApproximationKind::CalleeAttribute,
                    side: Side::Target,
                    at: Some(other.at),
                    condition: when,
                }));
            let ways = [
                terms.distinct(own.previous.unwrap_or(none), other.previous.unwrap_or(none)),
                if claims_more { TRUE } else { FALSE },
                if other.is_tail && !own.is_tail {
                    other.reaches_stack
                } else {
                    FALSE
                },
            ];
            let either = terms.any(&ways);
            self.groups.push(vec![(terms.all(&[when, either]), None)]);
            for ((ty, own), (_, others)) in own.arguments.iter().zip(&other.arguments) {
                self.has_doubt |= may_reach_more(terms, ty, [own, others]);
                self.value(terms, when, ty, [own, others]);
            }
            self.memory(terms, when, [own.seen, other.seen]);
            if source.choices.iter().any(|choice| choice.is_fixed) {
                let ways: Vec<Term> = self.groups[first..]
                    .iter()
                    .flatten()
                    .map(|(way, _)| *way)
                    .collect();
                self.note_early(terms, source, own, ways);
            }
        }
        let has_twin = terms.any(&twins);
        let is_alone = terms.not(has_twin);
        self.groups
            .push(vec![(terms.all(&[other.when, is_alone]), None)]);
    }

    fn note_early(
        &mut self,
        terms: &mut Terms,
        source: &EncodedFunction,
        event: &Event,
        ways: Vec<Term>,
    ) {
        let (undefined, fails) = (
            terms.any(&source.undefined_ways[..event.undefined_before]),
            terms.any(&ways),
        );
        let defined = terms.not(undefined);
        self.early.push(terms.all(&[defined, fails]));
    }

    /// An answer is given to the target's call. The source may be undefined by it only if it made that same call, and
    /// not by choosing another in the knowledge of what the answer would be.
    pub fn fails_early(
        &mut self,
        terms: &mut Terms,
        (source, own): (&EncodedFunction, &Effects),
        other: &Effects,
    ) -> Term {
        for event in &own.events {
            let twin = |own: &Event| {
                let same_name = terms.equal(own.name, event.name);
                terms.all(&[own.when, same_name])
            };
            let twins: Vec<Term> = other
                .events
                .iter()
                .filter(|own| may_be_twins(own, event))
                .map(twin)
                .collect();
            let has_twin = terms.any(&twins);
            let is_alone = terms.not(has_twin);
            let way = terms.all(&[event.when, is_alone]);
            self.note_early(terms, source, event, vec![way]);
        }
        terms.any(&self.early)
    }
}

/// Whether an argument of the target may rightly reach a block that the source's does not: one that is poison or has no
/// provenance. The target's callee is taken to use that block, though the source's would be undefined if it did.
fn may_reach_more(terms: &mut Terms, ty: &Type, [own, others]: [&[Lane]; 2]) -> bool {
    own.iter()
        .zip(others)
        .zip(ty.scalars())
        .any(|((own, other), ty)| {
            ty.space().is_some_and(|space| {
                terms.field(own.bits, space.bits, PROVENANCE_BITS)
                    != terms.field(other.bits, space.bits, PROVENANCE_BITS)
            })
        })
}

fn may_be_twins(own: &Event, other: &Event) -> bool {
    own.callee.number == other.callee.number
        && own.counts.start() <= other.counts.end()
        && other.counts.start() <= own.counts.end()
}

/// Whether a difference in what two calls promise may be all that a counterexample rests on.
pub fn differ_in_claims(own: &Effects, other: &Effects) -> bool {
    let differ = |own: &Event, other: &Event| {
        !own.claims.include(&other.claims)
            || own.catches != other.catches
            || own.is_tail != other.is_tail
    };
    other.events.iter().any(|event| {
        own.events
            .iter()
            .any(|own| may_be_twins(own, event) && differ(own, event))
    })
}

/// All that the source's events show.
pub fn shown(effects: &Effects) -> Vec<Term> {
    let of_event = |own: &Event| {
        let lanes = own
            .arguments
            .iter()
            .flat_map(|(_, lanes)| lanes)
            .flat_map(|lane| [lane.bits, lane.poison]);
        lanes
            .chain([
                own.when,
                own.seen.data,
                own.seen.poison,
                own.seen.provenance,
            ])
            .collect::<Vec<Term>>()
    };
    effects.events.iter().flat_map(of_event).collect()
}
