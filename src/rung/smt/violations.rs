//! Builds the conditions under which the target's result, calls, memory or exit fail to refine the
//! source's.
//!
//! An event's *name* is its callee and the number of earlier calls of that callee. Each event of
//! the target must have a match in the source: an event with the same name, whose previous event
//! has the same name too. If the last events also have the same name, the two sequences of calls
//! are the same.

use super::approximation::ApproximationGuard;
use super::attributes::Owner;
use super::bitvector::boolean;
use super::calls::{Effects, Event, ReadOnlyArguments};
use super::function::EncodedFunction;
use super::memory::ObservedByte;
use super::values::Lane;
use crate::ir::analysis::Implies;
use crate::ir::{ApproximationKind, FnAttributes, Function, PROVENANCE_BITS, Side, TAG_BITS, Type};
use crate::solver::terms::{FALSE, TRUE, Term, Terms};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

/// How to treat a run that is cut, that is, goes on in a loop beyond what is encoded.
#[derive(Clone, Copy, PartialEq)]
pub enum Cut {
    /// A cut run is not a violation. An input is a counterexample only if no run of the source on
    /// it is cut.
    Ignored,
    /// A cut run of either function counts as a violation, so that a proof covers all runs.
    IsViolation,
}

/// A condition under which refinement fails. If it compares two lanes, it comes with their index in
/// [`Violations::lanes`].
pub type Violation = (Term, Option<usize>);

/// The conditions under which the target fails to refine the source, for a pair with pointers or
/// calls.
pub struct Violations {
    /// Each pair of a source lane and a target lane that a violation compares. The lanes of the
    /// results come first. They guide the guessing of witnesses.
    pub lanes: Vec<(Lane, Lane)>,
    /// The violations, grouped by the use of a value that they concern. Each use reads undef
    /// afresh, so a proof may choose the source's reads separately for each group.
    pub groups: Vec<Vec<Violation>>,
    /// Violations at an event, each under the condition that the source has had no undefined
    /// behaviour before it. Later undefined behaviour must not excuse them, or the source could
    /// choose a `freeze` knowing what the callee will return. Only [`Violations::fails_early`] uses
    /// them.
    early: Vec<Term>,
    /// Conditions under which an attribute or metadata of the target may be false. A proof must
    /// refute each. They seldom hold, so they are not in `groups`, and go to the solver last.
    pub deferred_guards: Vec<ApproximationGuard>,
    /// The conditions in `groups` that come from approximations. They explain a candidate
    /// counterexample that the model rejects.
    pub approximation_guards: Vec<ApproximationGuard>,
    /// Whether some condition in `groups` can hold even though the target is correct.
    pub may_be_spurious: bool,
    is_null_valid: bool,
}

impl Violations {
    /// `function` is the source, and `sides` has the encoding and the effects of the source and of
    /// the target.
    pub fn new(
        terms: &mut Terms,
        function: &Function,
        sides: [(&EncodedFunction, &Effects); 2],
        cut: Cut,
    ) -> Violations {
        let [(source, src), (target, tgt)] = sides;
        let mut violations = Violations {
            lanes: Vec::new(),
            groups: Vec::new(),
            early: Vec::new(),
            deferred_guards: tgt.deferred_guards.clone(),
            approximation_guards: [&tgt.guards[..], &src.guards].concat(),
            may_be_spurious: !(src.guards.is_empty() && tgt.guards.is_empty()),
            is_null_valid: function.platform.is_null_valid,
        };
        let is_complete = if cut == Cut::Ignored {
            terms.not(target.cut)
        } else {
            TRUE
        };
        violations.compare_exits(terms, &function.result, sides, cut, is_complete);
        for event in &tgt.events {
            violations.compare_event(terms, source, src, event);
        }
        for call in &tgt.read_only_arguments {
            if call.reads_undef {
                violations.compare_undef_arguments(terms, &src.read_only_arguments, call);
            }
        }
        // The source may justify an attribute of the target only in an iteration beyond the bound, so
        // cut runs are left out.
        violations.compare_attributes(terms, src, tgt, is_complete);
        if let Some(owner) = src.attributes.owner {
            violations.resolve_noalias_owner(terms, source, src, owner);
        }
        violations
    }

    /// Compares how the two functions end, what they return or throw, and the memory that they
    /// leave to the caller. `is_complete` is the condition under which the target's run counts as
    /// having ended.
    fn compare_exits(
        &mut self,
        terms: &mut Terms,
        result_ty: &Type,
        sides: [(&EncodedFunction, &Effects); 2],
        cut: Cut,
        is_complete: Term,
    ) {
        let [(source, src), (target, tgt)] = sides;
        let src_unwinds = terms.any(&src.unwinds);
        let src_diverges = terms.any(&src.divergences);
        let tgt_unwinds = terms.any(&tgt.unwinds);
        let tgt_diverges = terms.any(&tgt.divergences);
        let never_reaches_caller = terms.any(&[source.traps, src_diverges]);
        let does_not_return = terms.any(&[never_reaches_caller, src_unwinds]);
        let [reaches_caller, returns] = [never_reaches_caller, does_not_return].map(|opposite| {
            let holds = terms.not(opposite);
            terms.all(&[is_complete, holds])
        });
        self.compare_values(terms, returns, result_ty, &source.result, &target.result);

        let no_event = terms.constant(u32::BITS, 0u8);
        let mut conditions = IndexSet::new();
        conditions.insert(if cut == Cut::IsViolation {
            terms.any(&[source.cut, target.cut])
        } else {
            FALSE
        });
        for (in_source, in_target) in [
            (source.traps, target.traps),
            (src_unwinds, tgt_unwinds),
            (src_diverges, tgt_diverges),
            (
                src.last_event.unwrap_or(no_event),
                tgt.last_event.unwrap_or(no_event),
            ),
        ] {
            let differs = terms.distinct(in_source, in_target);
            conditions.insert(terms.all(&[is_complete, differs]));
        }
        let src_undefined: FxHashSet<&Term> = source.undefined_conditions.iter().collect();
        conditions.extend(
            target
                .undefined_conditions
                .iter()
                .copied()
                .filter(|condition| !src_undefined.contains(condition)),
        );
        conditions.extend(
            src.guards
                .iter()
                .chain(&tgt.guards)
                .map(|guard| guard.condition),
        );
        for condition in conditions {
            self.add(condition);
        }

        for (src_lane, tgt_lane) in src.exception.iter().zip(&tgt.exception) {
            let width = terms.width(src_lane.bits);
            if width == terms.width(tgt_lane.bits) {
                let when = terms.all(&[is_complete, src_unwinds]);
                self.compare_values(terms, when, &Type::Int(width), &[*src_lane], &[*tgt_lane]);
            }
        }
        self.compare_memory(terms, reaches_caller, src.observed, tgt.observed);
    }

    /// Blocks a proof wherever `when` holds and the target may be wrong in a way that is not
    /// encoded exactly: only the target gets into a situation that may violate an attribute, two
    /// objects are alive together only in the source, or an access of the target claims more than
    /// any of the source's.
    fn compare_attributes(&mut self, terms: &mut Terms, src: &Effects, tgt: &Effects, when: Term) {
        for in_target in &tgt.attributes.possible_violations {
            let matches: Vec<Term> = src
                .attributes
                .possible_violations
                .iter()
                .map(|in_source| in_source.matches(terms, in_target))
                .collect();
            let is_in_source = terms.any(&matches);
            let conditions = [when, in_target.condition, terms.not(is_in_source)];
            self.block_proof_if(terms, ApproximationKind::Attribute, &conditions);
        }
        for is_lost in src.lifetimes.overlaps_lost_in(terms, &tgt.lifetimes) {
            self.block_proof_if(terms, ApproximationKind::Lifetime, &[when, is_lost]);
        }
        let has_events = !tgt.events.is_empty();
        for mut guard in tgt.attributes.unjustified_claims(
            terms,
            &src.attributes,
            tgt.probed_address,
            has_events,
        ) {
            guard.condition = terms.all(&[when, guard.condition]);
            self.deferred_guards.push(guard);
        }
        self.deferred_guards
            .retain(|guard| guard.condition != FALSE);
    }

    /// Adds a violation that compares no lanes. It is a group by itself, so the source may choose
    /// its reads of undef for this violation alone.
    fn add(&mut self, condition: Term) {
        self.groups.push(vec![(condition, None)]);
    }

    fn block_proof_if(&mut self, terms: &mut Terms, kind: ApproximationKind, conditions: &[Term]) {
        let condition = terms.all(conditions);
        self.approximation_guards.push(ApproximationGuard {
            kind,
            side: Side::Target,
            at: None,
            condition,
        });
        if condition != FALSE {
            self.may_be_spurious = true;
            self.add(condition);
        }
    }

    /// Both functions were encoded with a placeholder for the probed byte's owner, the `noalias`
    /// parameter through which the source writes it. This puts in the real tag, which hides the
    /// byte from callees that lack that parameter, or 0 where hiding it would be unsound.
    fn resolve_noalias_owner(
        &mut self,
        terms: &mut Terms,
        source: &EncodedFunction,
        src: &Effects,
        owner: Owner,
    ) {
        let untagged = terms.constant(TAG_BITS, 0u8);
        // If the source makes fixed choices, as by `freeze`, a proof could use one choice to hide
        // the byte from a callee and another to match the call. So nothing is hidden then.
        let depends_on_choice =
            source.mentions_fixed(terms, &[revealed_to_callees(src), vec![owner.tag]].concat());
        let tag = if owner.has_read_only_reader || depends_on_choice {
            untagged
        } else {
            owner.tag
        };
        self.substitute(terms, owner.placeholder, tag);
    }

    fn substitute(&mut self, terms: &mut Terms, variable: Term, replacement: Term) {
        // No `..` here, so that a new field with terms cannot be overlooked.
        let Violations {
            lanes,
            groups,
            early,
            deferred_guards,
            approximation_guards,
            may_be_spurious: _,
            is_null_valid: _,
        } = self;
        let mut places: Vec<&mut Term> = Vec::new();
        for (src, tgt) in lanes {
            places.extend([
                &mut src.bits,
                &mut src.poison,
                &mut tgt.bits,
                &mut tgt.poison,
            ]);
        }
        places.extend(groups.iter_mut().flatten().map(|(condition, _)| condition));
        places.extend(early);
        places.extend(
            deferred_guards
                .iter_mut()
                .chain(approximation_guards)
                .map(|guard| &mut guard.condition),
        );
        let old: Vec<Term> = places.iter().map(|place| **place).collect();
        let new = terms.replace_in(&old, [(variable, replacement)].into_iter().collect());
        for (place, term) in places.into_iter().zip(new) {
            *place = term;
        }
    }

    /// Checks a read-only call of the target whose arguments depend on undef. Its result is encoded
    /// for two reads of each argument, but the callee may read an argument many times. So every
    /// value that the target's argument may take must be one that it may take in some call of the
    /// source. If the source never calls this callee, the target's outputs are unconstrained, and
    /// there is nothing to compare.
    ///
    /// The matching call of the source need not be the one whose result the source uses.
    /// `ReadOnlyCall::reread_arguments` keeps a source call with a frozen argument from standing in
    /// for the target's.
    fn compare_undef_arguments(
        &mut self,
        terms: &mut Terms,
        src_calls: &[ReadOnlyArguments],
        tgt_call: &ReadOnlyArguments,
    ) {
        let mut matches_no_call = vec![tgt_call.when];
        let mut group = Vec::new();
        for src_call in src_calls
            .iter()
            .filter(|call| call.callee == tgt_call.callee)
        {
            let mut differences = Vec::new();
            for (src, tgt) in src_call.lanes.iter().zip(&tgt_call.lanes) {
                if terms.mentions_choice(tgt.bits) {
                    differences.push(src.differs_without_poison(terms, *tgt));
                    group.push((FALSE, Some(self.lanes.len())));
                    self.lanes.push((*src, *tgt));
                }
            }
            matches_no_call.push(terms.any(&differences));
        }
        // The group has one real violation, that no call of the source matches, which goes in its
        // first entry. The other entries stay false, and only list lanes to guide the guessing of
        // witnesses.
        if let Some((condition, _)) = group.first_mut() {
            *condition = terms.all(&matches_no_call);
            self.groups.push(group);
        }
    }

    /// The condition that the target's bits do not refine the source's. For pointers the addresses
    /// must be equal. The provenance must be too, unless the source's pointer has none or is a null
    /// that cannot be accessed.
    fn bits_differ(&self, terms: &mut Terms, ty: &Type, src: Term, tgt: Term) -> Term {
        let Some(space) = ty.space().filter(|_| src != tgt) else {
            return terms.distinct(src, tgt);
        };
        let [src_address, tgt_address] = [src, tgt].map(|bits| terms.field(bits, 0, space.bits));
        let [src_provenance, tgt_provenance] =
            [src, tgt].map(|bits| terms.field(bits, space.bits, PROVENANCE_BITS));
        let [has_provenance, is_not_null] = [src_provenance, src_address].map(|term| {
            let zero = terms.constant(terms.width(term), 0u8);
            terms.distinct(term, zero)
        });
        let may_be_accessed = if self.is_null_valid || space.number != 0 {
            TRUE
        } else {
            is_not_null
        };
        let provenance_differs = terms.distinct(src_provenance, tgt_provenance);
        let differences = [
            terms.distinct(src_address, tgt_address),
            terms.all(&[has_provenance, may_be_accessed, provenance_differs]),
        ];
        terms.any(&differences)
    }

    /// Compares one use of a value. Adds a group with one violation for each lane: `when` holds,
    /// and the target's lane does not refine the source's.
    fn compare_values(
        &mut self,
        terms: &mut Terms,
        when: Term,
        ty: &Type,
        src_lanes: &[Lane],
        tgt_lanes: &[Lane],
    ) {
        let mut group = Vec::new();
        for ((src, tgt), ty) in src_lanes.iter().zip(tgt_lanes).zip(ty.scalars()) {
            let is_not_poison = terms.not(src.poison);
            let differs = self.bits_differ(terms, ty, src.bits, tgt.bits);
            let is_wrong = terms.any(&[tgt.poison, differs]);
            let is_violated = if src == tgt {
                FALSE
            } else {
                terms.all(&[is_not_poison, is_wrong])
            };
            group.push((terms.all(&[when, is_violated]), Some(self.lanes.len())));
            self.lanes.push((*src, *tgt));
        }
        self.groups.push(group);
    }

    fn compare_memory(
        &mut self,
        terms: &mut Terms,
        when: Term,
        src: ObservedByte,
        tgt: ObservedByte,
    ) {
        let is_violated = src.is_not_refined_by(terms, &tgt);
        self.groups.push(vec![(
            terms.all(&[when, is_violated]),
            Some(self.lanes.len()),
        )]);
        let as_lane = |byte: ObservedByte| Lane {
            bits: byte.data,
            poison: byte.poison,
        };
        self.lanes.push((as_lane(src), as_lane(tgt)));
    }

    /// Requires that the source makes a call that matches the target's event `tgt`, and that the
    /// target's refines it.
    fn compare_event(
        &mut self,
        terms: &mut Terms,
        source: &EncodedFunction,
        src_effects: &Effects,
        tgt: &Event,
    ) {
        let mut matches = Vec::new();
        for src in src_effects.events.iter().filter(|src| may_match(src, tgt)) {
            let is_match = is_made_with_name(terms, src, tgt.name);
            let when = terms.all(&[tgt.when, is_match]);
            matches.push(is_match);
            if when == FALSE {
                continue;
            }
            let first_group = self.groups.len();
            self.compare_matched_events(terms, when, src, tgt);
            if source.choices.iter().any(|choice| choice.is_fixed) {
                let conditions: Vec<Term> = self.groups[first_group..]
                    .iter()
                    .flatten()
                    .map(|(condition, _)| *condition)
                    .collect();
                self.note_early(terms, source, src, &conditions);
            }
        }
        let has_match = terms.any(&matches);
        let is_unmatched = terms.not(has_match);
        self.add(terms.all(&[tgt.when, is_unmatched]));
    }

    /// Compares the order, the attributes, the arguments and the visible memory of two calls, where
    /// `when` says that both are made and have the same name.
    fn compare_matched_events(&mut self, terms: &mut Terms, when: Term, src: &Event, tgt: &Event) {
        let may_unwind = !src
            .callee
            .facts
            .fn_attributes
            .contains(FnAttributes::NOUNWIND);
        let adds_claims =
            !src.attributes.implies(&tgt.attributes) || may_unwind && src.catches != tgt.catches;
        if adds_claims {
            self.approximation_guards.push(ApproximationGuard {
                kind: ApproximationKind::CalleeAttribute,
                side: Side::Target,
                at: Some(tgt.at),
                condition: when,
            });
        }
        let no_event = terms.constant(u32::BITS, 0u8);
        let is_reordered = terms.distinct(
            src.previous.unwrap_or(no_event),
            tgt.previous.unwrap_or(no_event),
        );
        let violates_tail = if tgt.is_tail && !src.is_tail {
            tgt.reaches_stack
        } else {
            FALSE
        };
        let is_wrong = terms.any(&[is_reordered, boolean(adds_claims), violates_tail]);
        self.add(terms.all(&[when, is_wrong]));
        for ((ty, src_lanes), (_, tgt_lanes)) in src.arguments.iter().zip(&tgt.arguments) {
            self.may_be_spurious |= provenance_may_differ(terms, ty, src_lanes, tgt_lanes);
            self.compare_values(terms, when, ty, src_lanes, tgt_lanes);
        }
        self.compare_memory(terms, when, src.observed, tgt.observed);
    }

    /// Records for [`Violations::fails_early`] the condition that one of `violations` holds at the
    /// source's call `event`, while the source has had no undefined behaviour before that call.
    fn note_early(
        &mut self,
        terms: &mut Terms,
        source: &EncodedFunction,
        event: &Event,
        violations: &[Term],
    ) {
        let is_undefined = terms.any(&source.undefined_conditions[..event.undefined_before]);
        let is_violated = terms.any(violations);
        let is_defined = terms.not(is_undefined);
        self.early.push(terms.all(&[is_defined, is_violated]));
    }

    /// The condition that the two functions' calls differ before the source has any undefined
    /// behaviour. Undefined behaviour later in the source does not excuse that.
    ///
    /// A callee's result belongs to the call that the target makes. Without this check, the source
    /// could pass a different argument, by its choice for a `freeze`, and then use that same result
    /// to reach undefined behaviour.
    pub fn fails_early(
        &mut self,
        terms: &mut Terms,
        (source, src_effects): (&EncodedFunction, &Effects),
        tgt_effects: &Effects,
    ) -> Term {
        for src in &src_effects.events {
            let matches: Vec<Term> = tgt_effects
                .events
                .iter()
                .filter(|tgt| may_match(src, tgt))
                .map(|tgt| is_made_with_name(terms, tgt, src.name))
                .collect();
            let has_match = terms.any(&matches);
            let is_unmatched = terms.not(has_match);
            let violation = terms.all(&[src.when, is_unmatched]);
            self.note_early(terms, source, src, &[violation]);
        }
        terms.any(&self.early)
    }
}

/// The condition that the call `event` is made, and has this `name`.
fn is_made_with_name(terms: &mut Terms, event: &Event, name: Term) -> Term {
    let same_name = terms.equal(event.name, name);
    terms.all(&[event.when, same_name])
}

/// Whether a pointer argument has different terms for its provenance in the two functions. The
/// target may correctly pass any provenance where the source passes poison or none. The encoding
/// then lets the target's callee use that object, which the source's could not, so a counterexample
/// may be false.
fn provenance_may_differ(
    terms: &mut Terms,
    ty: &Type,
    src_lanes: &[Lane],
    tgt_lanes: &[Lane],
) -> bool {
    src_lanes
        .iter()
        .zip(tgt_lanes)
        .zip(ty.scalars())
        .any(|((src, tgt), ty)| {
            ty.space().is_some_and(|space| {
                terms.field(src.bits, space.bits, PROVENANCE_BITS)
                    != terms.field(tgt.bits, space.bits, PROVENANCE_BITS)
            })
        })
}

/// Whether two calls may have the same name: they have the same callee, and may follow the same
/// number of calls of it.
fn may_match(src: &Event, tgt: &Event) -> bool {
    src.callee.number == tgt.callee.number
        && src.earlier_calls.start() <= tgt.earlier_calls.end()
        && tgt.earlier_calls.start() <= src.earlier_calls.end()
}

/// Whether two calls that may match differ in their attributes, their `landingpad` clauses or
/// `tail`. The solver may then find a violation that is due to that difference alone.
pub fn differ_in_claims(src: &Effects, tgt: &Effects) -> bool {
    let differ = |src: &Event, tgt: &Event| {
        !src.attributes.implies(&tgt.attributes)
            || src.catches != tgt.catches
            || src.is_tail != tgt.is_tail
    };
    tgt.events.iter().any(|tgt| {
        src.events
            .iter()
            .any(|src| may_match(src, tgt) && differ(src, tgt))
    })
}

/// The terms for everything that a function's events reveal to their callees: the arguments,
/// whether each call is made, and the probed byte of memory.
pub fn revealed_to_callees(effects: &Effects) -> Vec<Term> {
    let mut revealed = Vec::new();
    for event in &effects.events {
        for lane in event.arguments.iter().flat_map(|(_, lanes)| lanes) {
            revealed.extend([lane.bits, lane.poison]);
        }
        let byte = event.observed;
        revealed.extend([event.when, byte.data, byte.poison, byte.provenance]);
    }
    revealed
}
