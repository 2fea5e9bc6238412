//! From a function to terms that say what it does on any input.

mod compute;
pub mod encodings;
mod floats;
mod instruction;
mod liberties;
mod likeness;
mod loops;
mod memory;
mod twins;
mod values;
mod vectors;
mod walk;
mod widening;

pub use encodings::Encodings;
pub use liberties::{Aim, as_nan_choice};
pub use likeness::Float;
pub use loops::{
    Claim, Gathered, Inducting, Obligation, Passage, Stage, Subject, Unknowns, Visit, is_pure, plan,
};
pub use memory::{
    AbstractionLevel, ApproximationGuard, Asked, Effects, Event, Hazard, Outside, Owner, Scope,
    Seen,
};
pub use values::{Choice, Lane, Origin};

use crate::ir::{BlockId, Function, Scalar, Side, ValueId};
use crate::runtime::budget::{Budget, Exhausted};
use crate::solver::terms::language::LanguageError;
use crate::solver::terms::{FALSE, TRUE, Term, Terms};
use index_vec::IndexVec;
use index_vec::index_vec;
use liberties::{Decision, Liberties};
use memory::Surroundings;
use std::rc::Rc;
use values::{Choices, Value};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("the budget ran out")]
    Exhausted,
    #[error("the solver ran out of memory")]
    OutOfMemory,
    #[error("too many reads of undef")]
    TooManyReads,
    #[error("only an approximation could be decided")]
    Approximation,
    #[error("a mistake in the encodings: {0}")]
    Encoding(#[from] LanguageError),
}

impl From<Exhausted> for Failure {
    fn from(_: Exhausted) -> Failure {
        Failure::Exhausted
    }
}

/// A lane of the input. It is poison if that flag is set, and else undef if that one is.
#[derive(Clone, Copy, Debug)]
pub struct InputLane {
    pub bits: Term,
    pub poison: Term,
    pub undef: Term,
}

#[derive(Clone, Debug)]
pub struct Inputs {
    pub lanes: Vec<InputLane>,
    /// An undef lane is some unknown set of values, and not all of them. The source's reads can then only be
    /// witnessed by the target's.
    pub are_partly_undef: bool,
    /// Refinement is already known to hold wherever no argument is undef.
    pub is_proved_without_undef: bool,
}

impl Inputs {
    /// Every input, but those on which `noundef` makes `source` undefined.
    pub fn symbolic(terms: &mut Terms, source: &Function) -> Inputs {
        let types = source.input_scalars();
        let mut lanes = Vec::new();
        for (parameter, own) in source.parameter_lanes() {
            let name = &source.names[parameter.value];
            for ty in &types[own] {
                let mut flag = |what: &str| {
                    if parameter.attributes.noundef {
                        FALSE
                    } else {
                        terms.variable(format!("{name}.{what}"), 1)
                    }
                };
                let (poison, undef) = (flag("poison"), flag("undef"));
                lanes.push(InputLane {
                    bits: memory::symbolic_lane(terms, name, ty),
                    poison,
                    undef,
                });
            }
        }
        Inputs {
            lanes,
            are_partly_undef: false,
            is_proved_without_undef: false,
        }
    }

    pub fn given(terms: &mut Terms, source: &Function, input: &[Scalar]) -> Inputs {
        let truth = |holds: bool| if holds { TRUE } else { FALSE };
        let lane = |(ty, scalar): (&crate::ir::Type, &Scalar)| InputLane {
            // An undef lane's bits stand for one of its reads.
            bits: match scalar {
                Scalar::Undef => memory::symbolic_lane(terms, "undef", ty),
                _ => terms.constant(ty.width(), scalar.int().cloned().unwrap_or_default()),
            },
            poison: truth(*scalar == Scalar::Poison),
            undef: truth(*scalar == Scalar::Undef),
        };
        Inputs {
            lanes: source
                .input_scalars()
                .into_iter()
                .zip(input)
                .map(lane)
                .collect(),
            are_partly_undef: false,
            is_proved_without_undef: false,
        }
    }

    pub fn without_poison(&self) -> Inputs {
        Inputs {
            lanes: self
                .lanes
                .iter()
                .map(|lane| InputLane {
                    poison: FALSE,
                    ..*lane
                })
                .collect(),
            ..*self
        }
    }

    pub fn without_undef(&self) -> Inputs {
        Inputs {
            lanes: self
                .lanes
                .iter()
                .map(|lane| InputLane {
                    undef: FALSE,
                    ..*lane
                })
                .collect(),
            ..*self
        }
    }
}

/// What a function does, as terms over the input and its own choices.
#[derive(Clone)]
pub struct EncodedFunction {
    pub undefined: Term,
    pub traps: Term,
    /// The run goes on past the loop bound.
    pub cut: Term,
    pub result: Vec<Lane>,
    pub choices: Vec<Choice>,
    pub first_reads: Vec<(Origin, Term)>,
    pub chosen: Vec<((ValueId, usize), Term)>,
    /// The bits of its values, from which to guess witnesses.
    pub computed: Vec<(ValueId, Term)>,
    liberties: Vec<Decision>,
    /// Whether a counterexample that rests on these terms may be a false one.
    pub is_approximate: bool,
    /// Each way to be undefined, in the order in which they are met.
    pub undefined_ways: Vec<Term>,
    passed: Vec<twins::Passed>,
    /// For a pair that touches the world: what the function does to it, and the unknowns that stand for it so far.
    pub world: Option<Rc<(Effects, Outside)>>,
    /// Whether control may come to each block, as far as the terms show.
    pub visited: IndexVec<BlockId, bool>,
    gathered: Option<Rc<Gathered>>,
}

impl EncodedFunction {
    pub fn is_of_induction(&self) -> bool {
        self.gathered.is_some()
    }

    pub fn gathered(&self) -> &Gathered {
        self.gathered
            .as_deref()
            .expect("it was encoded for an induction")
    }
}

/// What the two functions of a pair are encoded with.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub encodings: &'a Encodings,
    pub inputs: &'a Inputs,
    pub unroll: u32,
    pub aim: Aim,
    pub budget: &'a Budget,
    pub scope: Option<Scope<'a>>,
    /// Without it, the loops are unrolled.
    pub inducting: Option<Inducting<'a>>,
}

struct Encoder<'a> {
    terms: &'a mut Terms,
    function: &'a Function,
    encodings: &'a Encodings,
    budget: &'a Budget,
    /// How many terms there were when the budget was last charged.
    charged: usize,
    choices: Choices<'a>,
    values: IndexVec<ValueId, Option<Value>>,
    /// The instruction that is being encoded.
    current: Option<ValueId>,
    /// The condition under which control is where the encoder is.
    reached: Term,
    undefined: Vec<Term>,
    traps: Vec<Term>,
    cut: Vec<Term>,
    result: Option<Value>,
    liberties: Liberties<'a>,
    surroundings: Option<Surroundings<'a>>,
    /// The bits of each value and the condition of each block, each time that it is encoded.
    passed: Vec<twins::Passed>,
    twins: Option<twins::Twins>,
    widening: widening::Widening,
    visited: IndexVec<BlockId, bool>,
    induction: Option<loops::Induction<'a>>,
}

impl Setting<'_> {
    pub fn target(
        &self,
        terms: &mut Terms,
        function: &Function,
    ) -> Result<EncodedFunction, Failure> {
        self.encode(terms, function, None, None)
    }

    pub fn source(
        &self,
        terms: &mut Terms,
        function: &Function,
        target: Option<&EncodedFunction>,
    ) -> Result<EncodedFunction, Failure> {
        self.encode(
            terms,
            function,
            Some(target.map_or(&[], |own| &own.liberties)),
            target,
        )
    }

    fn encode(
        &self,
        terms: &mut Terms,
        function: &Function,
        to_copy: Option<&[Decision]>,
        target: Option<&EncodedFunction>,
    ) -> Result<EncodedFunction, Failure> {
        let side = if to_copy.is_some() {
            Side::Source
        } else {
            Side::Target
        };
        let outside = target
            .and_then(|own| own.world.as_ref())
            .map(|own| own.1.clone());
        // Without memory, the methods that follow find equal terms more cheaply.
        let has_twins = terms.simplifying
            && self.inducting.map_or(
                outside.as_ref().is_some_and(|own| !own.has_no_objects()),
                |own| own.has_twins,
            );
        let twins = target.filter(|_| has_twins).map(|own| {
            let passages = own.gathered.iter().flat_map(|own| own.passages.values());
            let gates: Vec<Term> = passages.map(|own| own.gate).collect();
            twins::Twins::new(
                terms,
                &own.passed,
                &gates,
                self.budget.slice(self.budget.left() / 3),
            )
        });
        let to_copy = to_copy.map(|made| {
            (
                made,
                likeness::Samples::new(terms, function, self.inputs, made),
            )
        });
        let is_allowed = function.platform.allows_vscale(function.platform.vscale);
        let mut encoder = Encoder {
            charged: terms.count(),
            terms,
            function,
            encodings: self.encodings,
            budget: self.budget,
            choices: Choices::new(["src", "tgt"][side], self.inputs),
            values: index_vec![None; function.values.len()],
            current: None,
            reached: TRUE,
            undefined: if is_allowed { Vec::new() } else { vec![TRUE] },
            traps: Vec::new(),
            cut: Vec::new(),
            result: None,
            passed: Vec::new(),
            twins,
            widening: Default::default(),
            visited: index_vec![false; function.blocks.len()],
            induction: self.inducting.map(|setting| loops::Induction {
                setting,
                side,
                own: Gathered {
                    context: setting.unknowns.context.clone(),
                    ..Gathered::default()
                },
                facts: Vec::new(),
                target: target.map(EncodedFunction::gathered),
            }),
            surroundings: self.scope.map(|scope| {
                Surroundings::new(
                    scope,
                    side,
                    outside.unwrap_or_else(|| {
                        Outside::new(scope).after(self.inducting.and_then(|own| own.earlier))
                    }),
                )
            }),
            liberties: Liberties {
                aim: self.aim,
                made: Vec::new(),
                to_copy,
                is_approximate: false,
                claims: Vec::new(),
            },
        };
        for (at, (parameter, lanes)) in function.parameter_lanes().enumerate() {
            let value = encoder.choices.argument(encoder.terms, lanes);
            encoder.values[parameter.value] = Some(encoder.receive(at, parameter, value)?);
        }
        for id in &function.preamble {
            encoder.values[*id] = Some(encoder.instruction(*id)?);
        }
        match self.inducting {
            Some(_) => encoder.follow_plan()?,
            None => encoder.unroll(self.unroll)?,
        }
        let stores_undef = self.inducting.is_some() && encoder.stores_undef();
        let world = encoder.conclude().map(Rc::new);
        encoder.liberties.favour_fittest(&mut encoder.choices.made);
        let Encoder {
            terms,
            choices,
            values,
            undefined,
            traps,
            cut,
            result,
            liberties,
            passed,
            visited,
            induction,
            ..
        } = encoder;
        let never = |width: u32| Lane {
            bits: terms.constant(width, 0u8),
            poison: FALSE,
        };
        let result = result.map_or_else(
            || function.result.lanes().into_iter().map(never).collect(),
            |value| value.lanes.into_vec(),
        );
        Ok(EncodedFunction {
            undefined: terms.any(&undefined),
            traps: terms.any(&traps),
            cut: terms.any(&cut),
            result,
            first_reads: choices.first_reads(),
            gathered: induction.map(|own| {
                Gathered {
                    reads: choices.reads.into_iter().collect(),
                    surrounding: choices.surrounding,
                    stores_undef,
                    ..own.own
                }
                .into()
            }),
            visited,
            choices: choices.made,
            chosen: choices.chosen,
            computed: values
                .iter_enumerated()
                .flat_map(|(id, value)| {
                    value
                        .iter()
                        .flat_map(|own| &own.lanes)
                        .map(move |lane| (id, lane.bits))
                })
                .collect(),
            liberties: liberties.made,
            is_approximate: liberties.is_approximate,
            undefined_ways: undefined,
            passed,
            world,
        })
    }
}

impl Encoder<'_> {
    /// The target's term for the source's, if they are equal where the condition holds.
    fn twinned(&mut self, own: Term, assumed: Term) -> Term {
        self.passed
            .extend(self.surroundings.is_some().then_some(twins::Passed {
                value: own,
                reached: self.reached,
            }));
        let context = self.induction.as_mut().map(|own| &mut own.own.context);
        self.twins
            .as_mut()
            .map_or(own, |twins| twins.of(self.terms, own, assumed, context))
    }

    fn assign(&mut self, id: ValueId, mut value: Value) {
        for lane in value
            .lanes
            .iter_mut()
            .filter(|_| self.surroundings.is_some())
            .collect::<Vec<&mut Lane>>()
        {
            let is_defined = self.terms.not(lane.poison);
            let facts = self.step_facts();
            let assumed = self.terms.conjunction(&[self.reached, is_defined, facts]);
            let original = *lane;
            lane.bits = self.twinned(lane.bits, assumed);
            self.widening.note_twin(*lane, self.reached, original);
        }
        self.values[id] = Some(value);
    }

    fn charge(&mut self) -> Result<(), Exhausted> {
        let before = std::mem::replace(&mut self.charged, self.terms.count());
        self.budget.spend(1 + (self.charged - before) as u64)
    }
}
