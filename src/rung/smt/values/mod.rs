//! Values: the terms for scalar, float and vector instructions, and for undef and other
//! nondeterministic choices.
//!
//! [`Values`] is the part of the encoder that the other parts build on. It maps each SSA value to
//! its terms, and keeps the path condition and the conditions for undefined behaviour. It knows
//! nothing of memory, calls or basic blocks.

mod choices;
pub mod encodings;
mod equivalence;
mod float_choices;
mod floats;

mod scalars;
mod value;
mod vectors;
mod widening;

pub use choices::{Choice, Choices};
pub use equivalence::Equivalences;
pub use float_choices::{Aim, Float, FloatChoice, FloatChoices, as_nan_choice};

pub use scalars::operation_of;
pub use value::{Lane, Origin, Reads, Value};

use super::failure::Failure;
use super::inputs::Inputs;
use super::oracle::Oracle;
use crate::ir::{Definition, Function, Side, ValueId};
use crate::runtime::budget::{Budget, Exhausted};
use crate::solver::terms::{TRUE, Term, Terms};
use encodings::Encodings;
use index_vec::{IndexVec, index_vec};
use widening::Widening;

/// What stays the same while the values of one function are encoded.
#[derive(Clone, Copy)]
pub struct Config<'a> {
    pub encodings: &'a Encodings,
    pub budget: &'a Budget,
    pub oracle: &'a dyn Oracle,
    /// Whether the pair is encoded with memory and calls. Only then does the encoder rewrite values
    /// so that the two functions share terms.
    pub has_memory: bool,
}

/// The SSA values of the function that is being encoded, and the path condition at the current
/// instruction.
pub struct Values<'a> {
    pub function: &'a Function,
    pub side: Side,
    pub config: Config<'a>,
    /// How many terms existed when the budget was last charged.
    charged_terms: usize,
    pub choices: Choices<'a>,
    pub float_choices: FloatChoices<'a>,
    /// The latest encoding of each SSA value. A value in a loop is overwritten in each iteration.
    pub table: IndexVec<ValueId, Option<Value>>,
    /// The instruction that is being encoded, or `None` at a terminator or a parameter.
    pub current: Option<ValueId>,
    /// The path condition: execution reaches the current instruction exactly when this holds.
    pub reached: Term,
    /// The conditions under which the function has undefined behaviour, in the order in which they
    /// were encoded.
    pub undefined: Vec<Term>,
    /// If the pair is encoded with memory, the bits of each value and the path condition of each
    /// block. The target's list is where the source looks for equivalent terms.
    pub computed: Vec<Term>,
    /// Set when the source is encoded and may reuse the target's terms.
    pub equivalences: Option<Equivalences>,

    widening: Widening,
}

impl<'a> Values<'a> {
    pub fn new(
        terms: &Terms,
        function: &'a Function,
        side: Side,
        inputs: &'a Inputs,
        config: Config<'a>,
        float_choices: FloatChoices<'a>,
    ) -> Values<'a> {
        // It is undefined behaviour to run a function with a `vscale` outside its `vscale_range`.
        let allows_vscale = function.platform.allows_vscale(function.platform.vscale);
        Values {
            function,
            side,
            config,
            charged_terms: terms.count(),
            choices: Choices::new(side, inputs),
            float_choices,
            table: index_vec![None; function.values.len()],
            current: None,
            reached: TRUE,
            undefined: if allows_vscale {
                Vec::new()
            } else {
                vec![TRUE]
            },
            computed: Vec::new(),
            equivalences: None,

            widening: Widening::default(),
        }
    }

    /// The terms of a constant, or of a value that has already been encoded.
    pub fn get(&mut self, terms: &mut Terms, id: ValueId) -> Value {
        let ir_value = &self.function.values[id];
        match (&self.table[id], &ir_value.definition) {
            (Some(value), _) => value.clone(),
            (None, Definition::Constant(lanes)) => {
                self.choices.constant(terms, &ir_value.ty.lanes(), lanes)
            }
            (None, _) => unreachable!("a definition dominates its uses"),
        }
    }

    /// Records the result of an instruction. With memory, each lane of the source is first replaced
    /// by a term of the target that is proved equal to it, if there is one.
    pub fn assign(&mut self, terms: &mut Terms, id: ValueId, mut value: Value) {
        if self.config.has_memory {
            for lane in &mut value.lanes {
                let is_not_poison = terms.not(lane.poison);

                let assumed = terms.conjunction(&[self.reached, is_not_poison]);
                let original = *lane;
                lane.bits = self.equivalent_term(terms, lane.bits, assumed);
                self.widening
                    .note_replacement(*lane, self.reached, original);
            }
        }
        self.table[id] = Some(value);
    }

    /// Moves to a basic block that is reached under `condition`.
    pub fn enter_path(&mut self, terms: &mut Terms, condition: Term) {
        self.reached = condition;
        self.reached = self.equivalent_term(terms, condition, TRUE);
    }

    /// Adds `term` to the computed terms. Returns a term of the target that equals it wherever
    /// `assumed` holds, or `term` itself if none is found.
    fn equivalent_term(&mut self, terms: &mut Terms, term: Term, assumed: Term) -> Term {
        if self.config.has_memory {
            self.computed.push(term);
        }
        let Some(equivalences) = &mut self.equivalences else {
            return term;
        };

        equivalences.find(terms, self.config.oracle, term, assumed)
    }

    /// Records undefined behaviour if the current instruction is reached and `condition` holds.
    pub fn undefined_if(&mut self, terms: &mut Terms, condition: Term) {
        self.undefined.push(terms.all(&[self.reached, condition]));
    }

    /// Records undefined behaviour if `value` is poison or if two uses of it may differ because of
    /// undef, as a branch on it or `noundef` does. Returns the single value that it has otherwise.
    pub fn require_defined(&mut self, terms: &mut Terms, value: &Value) -> Result<Value, Failure> {
        let (is_ill_defined, value) = self.choices.ill_defined(terms, value)?;
        self.undefined_if(terms, is_ill_defined);
        Ok(value)
    }

    /// Spends one step of the budget, and one more for each term built since the last charge.
    pub fn charge(&mut self, terms: &Terms) -> Result<(), Exhausted> {
        let before = std::mem::replace(&mut self.charged_terms, terms.count());
        self.config
            .budget
            .spend(1 + (self.charged_terms - before) as u64)
    }
}
