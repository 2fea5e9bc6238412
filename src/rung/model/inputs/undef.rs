//! Environments with undef in memory or in a callee's result.
//!
//! The `smt` rung leaves those out, so only the model can refute a pair there. They matter when the
//! target reads such a value more often than the source, since each read of undef may differ. An
//! example is `mul %loaded, 2` rewritten to `add %loaded, %loaded`.

use super::sample::plain_inputs;
use crate::ir::{BlockId, Definition, Function, MemoryOp, ValueId};
use crate::rung::evidence::{CalleePart, Candidate, Environment, Hints, Question, Topic, Undef};
use crate::rung::model::Model;
use crate::rung::model::interpreter::Effort;
use crate::rung::model::judge::{Judge, Judgement};
use crate::rung::model::model_result::ModelResult;
use crate::runtime::budget::{Budget, Exhausted, MILLISECOND, Share};
use dashu_int::UBig;
use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashSet;

/// How many inputs are tried.
const INPUTS: usize = 24;
/// How many positions for the undef are tried with each input.
const POSITIONS: usize = 6;

/// How often a function reads values that may be undef because of memory or a callee.
struct Reads {
    /// The loads and calls that give such a value, and whose result is used.
    origins: usize,
    /// The uses after the first, of such a value or of one that is computed from it.
    repeats: usize,
}

impl Reads {
    fn of(function: &Function) -> Reads {
        let use_counts = function.use_counts();
        let mut may_be_undef = index_vec![false; function.values.len()];
        let mut origins = 0;
        for id in function.instructions() {
            let definition = &function.values[id].definition;
            let is_origin = matches!(definition, Definition::Call(_))
                || matches!(definition.memory_op(), Some(MemoryOp::Load(_)));
            let is_defined = matches!(definition, Definition::Freeze(_))
                || function
                    .attributes_at(id, None)
                    .iter()
                    .any(|attributes| attributes.noundef);
            let is_pointer = function.values[id].ty.space().is_some();
            let inherits = || {
                definition
                    .operands()
                    .into_iter()
                    .any(|operand| may_be_undef[operand])
            };
            may_be_undef[id] = !is_defined && !is_pointer && (is_origin || inherits());
            if is_origin && may_be_undef[id] && use_counts[id] > 0 {
                origins += 1;
            }
        }
        let uses = uses(function);
        let mut repeats = 0;
        for (home, block) in function.blocks.iter_enumerated() {
            for &id in &block.body {
                if may_be_undef[id]
                    && use_counts[id] > 1
                    && !are_exclusive(function, home, &uses[id])
                {
                    repeats += use_counts[id] - 1;
                }
            }
        }
        Reads { origins, repeats }
    }
}

/// Where a value is used.
#[derive(Clone, Copy)]
struct Use {
    block: BlockId,
    /// A use by a phi is on the edge from `block` to the block of the phi.
    edge_to: Option<BlockId>,
}

fn uses(function: &Function) -> IndexVec<ValueId, Vec<Use>> {
    let mut uses = index_vec![Vec::new(); function.values.len()];
    for (block, contents) in function.blocks.iter_enumerated() {
        let in_block = Use {
            block,
            edge_to: None,
        };
        for id in &contents.body {
            match &function.values[*id].definition {
                Definition::Phi(incoming, _) => {
                    for (from, value) in incoming {
                        uses[*value].push(Use {
                            block: *from,
                            edge_to: Some(block),
                        });
                    }
                }
                definition => {
                    for operand in definition.operands() {
                        uses[operand].push(in_block);
                    }
                }
            }
        }
        if let Some(operand) = contents.terminator.operand() {
            uses[operand].push(in_block);
        }
    }
    uses
}

/// Whether no run makes two of the uses of a value before its block `home` defines it again. That
/// is so, for example, of one use in the next iteration and one after the loop.
fn are_exclusive(function: &Function, home: BlockId, uses: &[Use]) -> bool {
    let successors = |block: BlockId| function.blocks[block].terminator.successors();
    uses.iter().enumerate().all(|(index, first)| {
        let mut waiting = match first.edge_to {
            Some(to) => vec![to],
            None => successors(first.block),
        };
        let mut reached = FxHashSet::default();
        while let Some(block) = waiting.pop() {
            if block != home && reached.insert(block) {
                waiting.extend(successors(block));
            }
        }
        let may_follow = |second: &Use| {
            reached.contains(&second.block)
                || second.block == first.block
                    && (first.edge_to.is_none() || first.edge_to == second.edge_to)
        };
        (0..uses.len()).all(|at| at == index || !may_follow(&uses[at]))
    })
}

/// The answers to replace by undef, one at a time. The results of calls and the first byte of each
/// stretch of memory that was read come first, and then other bytes at random.
fn undef_positions(environment: &Environment) -> Vec<Question> {
    let starts_value = |(topic, about): &&Question| {
        let previous_byte = || [&about[..2], &[&about[2] - UBig::ONE]].concat().into();
        *topic != Topic::Byte
            || about[2].is_zero()
            || !environment
                .answers
                .contains_key(&(Topic::Byte, previous_byte()))
    };
    let questions = environment
        .answers
        .keys()
        .filter(|(topic, _)| matches!(topic, Topic::Byte | Topic::Answer(CalleePart::Lane(0))));
    let (first, mut rest): (Vec<&Question>, Vec<&Question>) = questions.partition(starts_value);
    fastrand::Rng::with_seed(environment.seed).shuffle(&mut rest);
    first
        .into_iter()
        .chain(rest)
        .take(POSITIONS)
        .cloned()
        .collect()
}

impl Model<'_> {
    /// The reads of both functions, unless the source can get no undef from its environment.
    fn undef_reads(&self) -> Option<[Reads; 2]> {
        let [src, tgt] = self.pair.functions().map(Reads::of);
        let may_get_undef = self.objects.is_some() && self.undef != Undef::None && src.origins > 0;
        may_get_undef.then_some([src, tgt])
    }

    /// Whether the target reads values from memory or from callees more often than the source does.
    /// Only then is undef there worse than poison.
    pub fn may_spread_undef(&self) -> bool {
        self.undef_reads()
            .is_some_and(|[src, tgt]| tgt.origins + tgt.repeats > src.origins + src.repeats)
    }

    /// Looks for a violation that needs such an undef, starting from `aim` if there is one. `None`
    /// if there is no reason to look. It uses at most `share` of `budget`.
    pub fn sample_undef(
        &self,
        aim: Option<Candidate>,
        share: Share,
        budget: &Budget,
    ) -> Option<ModelResult> {
        let [_, tgt] = self.undef_reads()?;
        let milliseconds = match self.may_spread_undef() {
            true if aim.is_some() => 400,
            true => 40,
            // The totals may hide that one value is read more often and another less.
            false if tgt.repeats > 0 => 4,
            false => return None,
        };
        let budget = budget.counted((milliseconds * MILLISECOND).min(share.of(budget)));
        let mut result = ModelResult::default();
        if let Ok(Some(candidate)) = self.find_undef_violation(aim, &budget) {
            result.candidates.push(candidate);
        }
        Some(result)
    }

    /// Runs each input once to see what it reads, and then again with undef in one such position.
    fn find_undef_violation(
        &self,
        aim: Option<Candidate>,
        budget: &Budget,
    ) -> Result<Option<Candidate>, Exhausted> {
        let hints = Hints::default();
        let mut quick = Judge::new(self, Effort::QUICK, &hints, budget);
        let mut thorough = Judge::new(self, Effort::REPLAY, &hints, budget);
        let aimed = aim.map(|candidate| (candidate.input, candidate.environment));
        let seeded = (0..).map(|seed| Environment {
            seed,
            ..Environment::default()
        });
        let sampled = plain_inputs(self.pair).take(INPUTS).zip(seeded);
        for (input, environment) in aimed.into_iter().chain(sampled) {
            quick.set_environment(environment);
            quick.judge(&input)?;
            if quick.source.is_undefined() {
                continue;
            }
            let environment = quick.environment();
            for position in undef_positions(&environment) {
                thorough.set_environment(Environment {
                    undef: Some(position),
                    ..environment.clone()
                });
                if let Judgement::Violated(_) = thorough.judge(&input)? {
                    return Ok(Some(thorough.candidate(input)));
                }
            }
        }
        Ok(None)
    }
}
