//! Nondeterministic choices: `undef`, `freeze`, and the bits of a NaN.
//!
//! A choice of either function is a new word about which nothing is known, so what is proved holds
//! for all its values. The source must then be able to follow the target, in one of two ways:
//!
//! - The target *takes* a choice that the source makes on the same operands, with its word.
//! - A choice of the source is *bound* to a value of the target.
//!
//! A choice serves only one purpose on one path, and only in the step of the loop that makes it.

use super::Lane;
use super::scalars::Instance;
use crate::ir::{Flag, Flags, Op, Side};
use crate::rung::smt::simulation::table::Table;
use crate::rung::smt::simulation::{Role, Simulator, Stop};
use crate::rung::smt::values::encodings::Operation;
use crate::solver::terms::FloatLayout;
use crate::solver::words::{Effort, Fold, Kind, NAME_WIDTH, Path, Word};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// The flags that widen the set of an operation's results.
const CHOICE_FLAGS: [Flag; 5] = [
    Flag::Nsz,
    Flag::Reassoc,
    Flag::Arcp,
    Flag::Contract,
    Flag::Afn,
];
/// How many words are searched for choices to bind.
const MAX_SEARCHED: usize = 64;

/// An operation that makes a choice. `freeze` has no `op`.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Site {
    op: Option<(Op, Option<FloatLayout>, Option<FloatLayout>)>,
    operands: SmallVec<[Word; 3]>,
}

#[derive(Clone)]
struct Choice {
    /// A variable that tells it from every other choice.
    name: Word,
    flags: Flags,
    /// For `freeze`, the condition that its operand is poison.
    poison: Word,
    /// The innermost step in which it is made.
    step: Option<u32>,
}

/// A word that the source may choose to be anything wherever `when` holds.
#[derive(Clone, Copy)]
struct Free {
    when: Word,
    step: Option<u32>,
    /// The word stands for every use of an undef, and not for one fixed value.
    is_undef: bool,
}

#[derive(Default)]
pub struct Choices {
    of_source: Table<Site, Choice>,
    free: Table<Word, Free>,
    /// The paths on which a choice has been claimed or bound.
    taken: Table<Word, Path>,
    undef_constants: FxHashSet<Word>,
    /// Whether the target has repeated an operation that the source makes once.
    pub lacks_repeats: bool,
}

impl Choices {
    pub fn checkpoint(&self) -> [usize; 3] {
        [self.of_source.len(), self.free.len(), self.taken.len()]
    }

    pub fn roll_back(&mut self, [of_source, free, taken]: [usize; 3]) {
        self.of_source.truncate(of_source);
        self.free.truncate(free);
        self.taken.truncate(taken);
    }
}

impl Simulator<'_> {
    fn step(&self) -> Option<u32> {
        self.open_steps.last().map(|it| it.number)
    }

    /// Whether a choice that was made in `step` counts as made in the current one. A step that has been
    /// closed is the last of its loop, and so runs once in the step around it.
    fn is_current(&self, step: Option<u32>) -> bool {
        step >= self.step()
    }

    /// Whether [`Hints::repeats_choices`](crate::rung::smt::simulation::Hints) might help.
    pub fn lacks_repeated_choices(&self) -> bool {
        self.values.choices.lacks_repeats
    }

    pub(in crate::rung::smt::simulation) fn undef_constant(&mut self, width: u32) -> Lane {
        let bits = self.words.variable("undef", width);
        self.values.choices.undef_constants.insert(bits);
        self.offer(bits, Word::TRUE, true);
        Lane {
            reads: self.new_leaf(bits, Word::TRUE, true),
            ..self.plain(bits)
        }
    }

    pub(in crate::rung::smt::simulation) fn is_undef_constant(&self, bits: Word) -> bool {
        self.values.choices.undef_constants.contains(&bits)
    }

    /// If the source is running, lets `word` be bound wherever `when` holds.
    fn offer(&mut self, word: Word, when: Word, is_undef: bool) {
        if self.role == Role::Leading {
            let step = self.step();
            self.values.choices.free.insert(
                word,
                Free {
                    when,
                    step,
                    is_undef,
                },
            );
        }
    }

    /// Whether no run on the current path has taken this choice yet.
    fn is_untaken(&mut self, name: Word) -> bool {
        let paths = Vec::from_iter(self.values.choices.taken.get(&name).copied());
        paths.into_iter().all(|path| {
            let overlaps = self.condition_given(self.state.path, path);
            let is_apart = self.words.not(overlaps);
            overlaps != Word::TRUE && self.proves(is_apart, Effort::Cases)
        })
    }

    /// The name of the choice that the current instruction makes at `site`.
    fn choose(&mut self, site: Site, flags: Flags, poison: Word) -> Word {
        let earlier = Vec::from_iter(self.values.choices.of_source.get(&site).rev().cloned());
        let step = self.step();
        if self.is_following() {
            for choice in Vec::from_iter(
                earlier
                    .iter()
                    .filter(|it| self.is_current(it.step) && it.flags.includes(flags)),
            ) {
                // A frozen value of the source must be free wherever the target's is.
                if self.is_untaken(choice.name)
                    && self.proves_given(poison, choice.poison, Effort::Cases)
                {
                    self.values
                        .choices
                        .taken
                        .insert(choice.name, self.state.path);
                    return choice.name;
                }
                self.values.choices.lacks_repeats = true;
            }
            // The source may still come to this operation, as in a loop that the target has hoisted it from.
            let name = self.words.variable("choice", NAME_WIDTH);
            let choices = &mut self.values.choices;
            choices.of_source.insert(
                site,
                Choice {
                    name,
                    flags,
                    poison,
                    step,
                },
            );
            choices.taken.insert(name, self.state.path);
            return name;
        }
        // The source may choose as it did before. It must not do so with a choice from outside this
        // step unless the target has made it there, or the target could not claim it here.
        let repeats = self.settings.hints.repeats_choices;
        let is_reusable = |choice: &&Choice| {
            let is_available = match self.is_current(choice.step) {
                true => !repeats,
                false => self.values.choices.taken.contains(&choice.name),
            };
            is_available && (choice.flags, choice.poison) == (flags, poison)
        };
        if let Some(choice) = earlier.iter().find(is_reusable) {
            return choice.name;
        }
        let name = self.words.variable("choice", NAME_WIDTH);
        let zero = self.words.constant(NAME_WIDTH, 0);
        self.samples.copy(name, zero);
        if self.side == Side::Source {
            self.values.choices.of_source.insert(
                site,
                Choice {
                    name,
                    flags,
                    poison,
                    step,
                },
            );
        }
        name
    }

    pub(super) fn freeze(&mut self, lane: Lane) -> Lane {
        let variation = self.variation_with_poison(lane);
        let is_ill_defined = self.words.or(lane.poison, variation);
        let is_defined = self.words.not(is_ill_defined);
        if self.proves(is_defined, Effort::Quick) {
            return Lane {
                provenance: lane.provenance,
                ..self.plain(lane.bits)
            };
        }
        let poison = if self.is_undef_constant(lane.bits) {
            Word::TRUE
        } else {
            lane.poison
        };
        let site = Site {
            op: None,
            operands: SmallVec::from_slice(&[lane.bits, lane.provenance]),
        };
        let name = self.choose(site, Flags::NONE, poison);
        let arbitrary = self
            .words
            .apply("frozen", self.words.width(lane.bits), &[name]);
        self.samples.copy(arbitrary, lane.bits);
        if !self.values.choices.free.contains(&arbitrary)
            && !self.values.choices.taken.contains(&name)
        {
            self.offer(arbitrary, poison, false);
        }
        let mut provenance = lane.provenance;
        if provenance != self.memory.no_object {
            let unknown = self.words.apply("frozen", NAME_WIDTH, &[name, provenance]);
            let pointees = self.pointees(provenance).union(self.escaped_objects());
            self.declare_pointees(unknown, pointees);
            provenance = self.words.ite(is_ill_defined, unknown, provenance);
        }
        let bits = self.words.ite(is_ill_defined, arbitrary, lane.bits);
        Lane {
            provenance,
            ..self.plain(bits)
        }
    }

    /// Lets the free choices within `src` be `tgt`, so that the two may be equal.
    pub(in crate::rung::smt::simulation) fn bind(&mut self, src: Word, tgt: Lane) {
        if self.values.choices.free.len() == 0 {
            return;
        }
        let mut waiting = vec![src];
        for _ in 0..MAX_SEARCHED {
            let Some(word) = waiting.pop() else { return };
            if self.words[word].kind == Kind::Ite {
                waiting.extend(&self.words[word].operands[1..]);
            }
            let Some(&free) = self.values.choices.free.get(&word).next() else {
                continue;
            };
            let name = self.words[word].operands.first().copied().unwrap_or(word);
            // A fixed choice cannot follow the reads of an undef.
            let can_follow = free.is_undef || !self.may_be_undef(tgt);
            if self.is_current(free.step)
                && can_follow
                && self.is_independent(tgt.bits, name)
                && self.is_untaken(name)
            {
                self.values.choices.taken.insert(name, self.state.path);
                let is_equal = self.words.equal(word, tgt.bits);
                let holds = self.words.implies(free.when, is_equal);
                self.assume(holds);
            }
        }
    }

    /// Whether `word` and the current path mention neither the choice `name` nor a later free choice of
    /// the source. Otherwise no value of the choice might meet its binding.
    fn is_independent(&self, word: Word, name: Word) -> bool {
        let paths = &self.facts.paths;
        let ancestors = std::iter::successors(Some(self.state.path), |it| {
            (*it != Path::ROOT).then(|| paths.parent(*it))
        });
        let roots = Vec::from_iter(ancestors.map(|it| paths.condition(it)).chain([word]));
        let later = self.words.reachable(&roots, |part| part > name);
        let is_choice =
            |part: &Word| *part == name || *part > name && self.values.choices.free.contains(part);
        !later.iter().any(is_choice)
    }

    /// An operation that is nondeterministic, or that reads undef twice, as an uninterpreted function.
    pub(super) fn opaque_instance(
        &mut self,
        operation: &Operation,
        operands: &[Lane],
        makes_choice: bool,
        may_create_poison: bool,
        is_leaf: bool,
    ) -> Result<Instance, Stop> {
        let mut op = operation.op;
        let mut bits: SmallVec<[Word; 3]> = operands.iter().map(|lane| lane.bits).collect();
        let flags: Flags = CHOICE_FLAGS
            .into_iter()
            .filter(|it| operation.flags.has(*it))
            .collect();
        if let Some(instance) = self.folded_float(operation, operands)? {
            return Ok(instance);
        }
        // The sign of a NaN is a choice anyway, so these have the same sets of results.
        if op == Op::FSub && !self.function().platform.may_flush() {
            let width = self.words.width(bits[1]);
            let sign = self.words.constant(width, 1 << (width - 1));
            (op, bits[1]) = (Op::FAdd, self.words.fold(Fold::Xor, &[bits[1], sign]));
        }
        use Op::*;
        if matches!(
            op,
            FAdd | FMul | Fma | FMulAdd | Add | Mul | And | Or | Xor | Eq | Ne
        ) {
            bits[..2].sort_unstable();
        }
        if makes_choice {
            let site = Site {
                op: Some((op, operation.layout, operation.result_layout)),
                operands: bits.clone(),
            };
            bits.push(self.choose(site, flags, Word::FALSE));
        }
        let name = |part: &str| {
            format!(
                "{}.{part}{:?}",
                op.name(),
                operation.layout.map(|it| it.precision)
            )
        };
        let mut instance = Instance {
            results: SmallVec::new(),
            poison: SmallVec::new(),
            undefined: SmallVec::new(),
        };
        for (at, width) in operation.results.iter().enumerate() {
            let name = name(&at.to_string());
            instance.results.push(match is_leaf {
                true => self.leaf_word(&name, *width, &bits),
                false => self.words.apply(&name, *width, &bits),
            });
        }
        // What no flag names may be poison too, such as a shift by too much.
        let has_unnamed_poison =
            may_create_poison && !makes_choice && !matches!(op, Add | Sub | Mul | Or)
                || may_create_poison
                    && !self
                        .instantiate(operation, flags, operands)?
                        .poison
                        .is_empty();
        let causes = operation
            .flags
            .iter()
            .filter(|it| !flags.has(*it))
            .map(Flag::name);
        for cause in causes.chain(has_unnamed_poison.then_some("poison")) {
            instance
                .poison
                .push(self.words.apply(&name(cause), 1, &bits));
        }
        Ok(instance)
    }

    /// Folds a basic float operation on constants, unless its result is a NaN or it has flags.
    fn folded_float(
        &mut self,
        operation: &Operation,
        operands: &[Lane],
    ) -> Result<Option<Instance>, Stop> {
        use Op::{FAdd, FDiv, FMul, FPExt, FPTrunc, FSub};
        let is_basic = matches!(operation.op, FAdd | FSub | FMul | FDiv | FPExt | FPTrunc)
            && operation.flags == Flags::NONE
            && operation
                .result_layout
                .is_some_and(|it| it.width == operation.results[0])
            && !self.function().platform.may_flush();
        let are_constant = operands
            .iter()
            .all(|lane| self.words.value(lane.bits).is_some());
        let (true, Some(layout)) = (is_basic && are_constant, operation.result_layout) else {
            return Ok(None);
        };
        let instance = self.instantiate(operation, Flags::NONE, operands)?;
        let infinity = crate::solver::words::mask(layout.exponent_bits()) << (layout.precision - 1);
        let magnitude = self
            .words
            .value(instance.results[0])
            .map(|it| it & !(1 << (layout.width - 1)));
        Ok(magnitude
            .is_some_and(|it| it <= infinity)
            .then_some(instance))
    }
}
