//! Encodes a whole function: sets up the parts of the encoder, runs a traversal of its blocks, and
//! collects the results.

use super::calls::{EffectState, Effects, SymbolicEnvironment};

use super::control::{ControlFlow, Walker, unroll};
use super::failure::Failure;
use super::inputs::Inputs;
use super::memory::MemoryOptions;
use super::oracle::Oracle;

use super::values::encodings::Encodings;
use super::values::{
    Aim, Choice, Config, Equivalences, FloatChoice, FloatChoices, Lane, Origin, Values,
};
use crate::ir::{BlockId, Function, Side, ValueId};
use crate::runtime::budget::{Budget, Share};
use crate::solver::terms::{Term, Terms};
use index_vec::IndexVec;
use std::rc::Rc;

/// What a function does, as terms over its inputs, the environment and its nondeterministic
/// choices.
#[derive(Clone)]
pub struct EncodedFunction {
    /// The condition that the function has undefined behaviour.
    pub undefined: Term,
    /// The condition that the function calls `llvm.trap`.
    pub traps: Term,
    /// The condition that the run goes on in a loop beyond what is encoded.
    pub cut: Term,
    pub result: Vec<Lane>,
    pub choices: Vec<Choice>,
    /// For each origin of undef, the variable of its first read. `identify_first_reads` replaces
    /// the target's first read of an argument by that argument's bits, to simplify the query.
    pub first_reads: Vec<(Origin, Term)>,
    /// The resulting bits of each `freeze`, and of each float operation that makes a choice, by
    /// instruction and lane. The target's go into a candidate, so that the model can replay the
    /// same choices.
    pub chosen: Vec<((ValueId, usize), Term)>,
    /// The bits of each lane of each SSA value. A proof tries them as values for the source's
    /// choices.
    pub computed: Vec<(ValueId, Term)>,
    /// Whether a float operation was approximated such that a counterexample may be a false one.
    pub is_approximate: bool,
    /// The separate conditions for undefined behaviour, in the order in which they were encoded.
    /// `undefined` is their disjunction. The order lets `Violations` select those that come before
    /// a given call.
    pub undefined_conditions: Vec<Term>,
    /// For a pair with pointers or calls: the function's effects on memory and its calls, and the
    /// variables for the environment so far.
    pub effects: Option<Rc<(Effects, SymbolicEnvironment)>>,
    /// For each block, the path condition of each time that it was encoded. There is none if the
    /// condition simplified to false, or if the block lies beyond the unrolling bound.
    pub visits: IndexVec<BlockId, Vec<Term>>,
    /// For the target, the float choices that the source may copy.
    float_choices: Vec<FloatChoice>,
    /// For the target, the terms that the source may reuse where it computes an equal value.
    reusable_terms: Vec<Term>,
}

impl EncodedFunction {
    /// Whether one of `roots` depends on a fixed choice of this function, such as a `freeze`.
    pub fn mentions_fixed(&self, terms: &Terms, roots: &[Term]) -> bool {
        let mentioned = terms.reachable(roots, |term| terms.mentions_choice(term));
        self.choices
            .iter()
            .any(|choice| choice.is_fixed && mentioned.binary_search(&choice.variable).is_ok())
    }
}

/// The options with which both functions of a pair are encoded.
#[derive(Clone, Copy)]
pub struct EncodingOptions<'a> {
    pub encodings: &'a Encodings,
    pub inputs: &'a Inputs,
    /// How many back edges of each loop are followed when loops are unrolled.
    pub unroll: u32,
    pub aim: Aim,
    pub budget: &'a Budget,
    /// How much of `budget` may go to finding terms of the source that equal terms of the target.
    pub equivalences_share: Share,
    /// Proves the small equalities that the encoder needs as it goes.
    pub oracle: &'a dyn Oracle,
    /// Must be set to unroll a pair that has pointers or calls.
    pub memory_options: Option<MemoryOptions<'a>>,
}

fn environment_of(function: Option<&EncodedFunction>) -> Option<&SymbolicEnvironment> {
    let (_, environment) = function?.effects.as_deref()?;
    Some(environment)
}

impl<'a> EncodingOptions<'a> {
    /// Encodes the target, with its loops unrolled. It is encoded first, so that the source can
    /// copy its choices and reuse its terms.
    pub fn target(
        &self,
        terms: &mut Terms,
        function: &Function,
    ) -> Result<EncodedFunction, Failure> {
        self.encode_unrolled(terms, function, Side::Target, None)
    }

    /// Encodes the source, with its loops unrolled, against the encoded `target` if there is one.
    pub fn source(
        &self,
        terms: &mut Terms,
        function: &Function,
        target: Option<&EncodedFunction>,
    ) -> Result<EncodedFunction, Failure> {
        self.encode_unrolled(terms, function, Side::Source, target)
    }

    fn new_values<'v>(
        &self,
        terms: &Terms,
        function: &'v Function,
        side: Side,
        target: Option<&'v EncodedFunction>,
        has_memory: bool,
    ) -> Values<'v>
    where
        'a: 'v,
    {
        let config = Config {
            encodings: self.encodings,
            budget: self.budget,
            oracle: self.oracle,
            has_memory,
        };
        let float_choices = match side {
            Side::Target => FloatChoices::of_target(self.aim),
            Side::Source => {
                let tgt_choices = target.map_or(&[][..], |target| &target.float_choices);
                FloatChoices::of_source(self.aim, terms, function, self.inputs, tgt_choices)
            }
        };
        Values::new(terms, function, side, self.inputs, config, float_choices)
    }

    fn encode_unrolled(
        &self,
        terms: &mut Terms,
        function: &Function,
        side: Side,
        target: Option<&EncodedFunction>,
    ) -> Result<EncodedFunction, Failure> {
        let tgt_environment = environment_of(target);
        let mut values =
            self.new_values(terms, function, side, target, self.memory_options.is_some());
        // Without memory objects, the solver's later stages find equal terms more cheaply.
        let has_objects = tgt_environment.is_some_and(|environment| !environment.has_no_objects());
        if let Some(target) = target
            && has_objects
            && terms.simplifying
        {
            let budget = self.budget.share(self.equivalences_share);
            values.equivalences = Some(Equivalences::new(terms, &target.reusable_terms, budget));
        }
        let mut effects = self
            .memory_options
            .map(|memory_options| EffectState::new(memory_options, side, tgt_environment));
        let mut flow = ControlFlow::new(function);

        let mut walker = Walker {
            terms,
            values: &mut values,
            effects: effects.as_mut(),
            flow: &mut flow,
        };
        walker.enter_function()?;
        unroll(walker, self.unroll)?;
        let effects = effects.map(|effects| Rc::new(effects.finish(terms, &mut values)));
        Ok(collect(terms, values, flow, effects))
    }
}

/// Gathers the results from the parts of the encoder, once every block is encoded.
fn collect(
    terms: &mut Terms,
    mut values: Values<'_>,
    flow: ControlFlow,
    effects: Option<Rc<(Effects, SymbolicEnvironment)>>,
) -> EncodedFunction {
    values
        .float_choices
        .guess_best_copies(&mut values.choices.made);
    let result = match flow.result {
        Some(value) => value.lanes.into_vec(),
        // The function returns no value on any path, so any bits will do.
        None => values
            .function
            .result
            .lanes()
            .into_iter()
            .map(|width| Lane::defined(terms.constant(width, 0u8)))
            .collect(),
    };
    let mut computed = Vec::new();
    for (id, value) in values.table.iter_enumerated() {
        computed.extend(
            value
                .iter()
                .flat_map(|value| &value.lanes)
                .map(|lane| (id, lane.bits)),
        );
    }
    EncodedFunction {
        undefined: terms.any(&values.undefined),
        traps: terms.any(&flow.traps),
        cut: terms.any(&flow.cut),
        result,
        first_reads: values.choices.first_reads(),
        choices: values.choices.made,
        chosen: values.choices.chosen,
        computed,
        is_approximate: values.float_choices.is_approximate,
        undefined_conditions: values.undefined,
        effects,
        visits: flow.visits,

        float_choices: values.float_choices.made,
        reusable_terms: values.computed,
    }
}
