//! Breeds mutants of one function, and favours those that the compiler changes in a new way.
//!
//! What is new is judged within one round, so that a round depends on its number alone and can be
//! resumed or given to any shard.

use super::mutations::mutated;
use crate::frontend::input::items::{globals_in, items, items_by_name, name_of};
use crate::frontend::input::{self, Case};
use crate::frontend::llvm;
use crate::frontend::pattern::pattern;
use crate::ir::transitive_closure;
use crate::proof::{Linked, Options};
use crate::runtime::budget::{Budget, MILLISECOND};
use crate::tools::builds::{BuildError, digest};
use fastrand::Rng;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

const GENERATIONS: usize = 4;
/// How many valid mutants a generation aims at, and how many edits it may try for them.
const GENERATION_SIZE: usize = 24;
const MOST_TRIES: usize = 300;

const STEPS_FOR_DEFINED_RUN: u64 = 10 * MILLISECOND;

/// The name of every mutant while it is bred.
const PLACEHOLDER: &str = "@mutant(";

pattern!(
    /// What does not tell one kind of instruction from another: names, numbers and comments.
    NAMES_AND_NUMBERS,
    r#";.*|[%!#]?[-\w.$]+:$|[%!#][-\w.$]+|@[-\w.$]*mutant\.\w+|"[^"]*"|-?\d+"#
);
pattern!(
    /// Debug information, which belongs to one function, and a linkage that lets a pass delete it.
    UNCOPYABLE,
    r"(?m),? !dbg !\d+|^ *#dbg_.*\n| *; preds.*| (internal|private|linkonce_odr)\b| comdat\b(\(.*?\))?"
);

/// What a compiler has made of a module.
pub enum Compiled {
    Ir(String),
    Code {
        /// The functions that GlobalISel has left to SelectionDAG.
        unselected: Vec<String>,
    },
}

pub type Compile<'c> = &'c dyn Fn(&str) -> Result<Compiled, BuildError>;

/// InstCombine stops with this if a second run would find more to do. Tests want to know, but it
/// is no fault.
const MISSED_FIXPOINT: &str = "did not reach a fixpoint";

/// The kinds of line that a function has, such as `= add nsw i ,`.
fn kinds(function: &str) -> BTreeSet<String> {
    function
        .lines()
        .map(|line| NAMES_AND_NUMBERS.replace_all(line, "").into())
        .collect()
}

/// The kinds of line that the compiler has removed from a function, and those that it has added.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Change {
    removed: BTreeSet<String>,
    added: BTreeSet<String>,
}

/// What a round has bred.
pub struct Brood {
    /// The mutants to check, if there are any.
    pub module: Option<String>,
    pub failure: Option<FailingModule>,
}

pub struct Breeder<'n> {
    /// All of the module that the mutants need.
    context: String,
    parent: String,
    /// What the name of each mutant starts with.
    prefix: String,
    compile: Compile<'n>,
    failure: Option<FailingModule>,
}

/// A module with as few mutants as will do, on which the compiler crashes or hangs.
pub struct FailingModule {
    pub module: String,
    pub error: BuildError,
}

/// A module of mutants.
struct Mutants {
    module: String,
    names: Vec<String>,
}

impl<'n> Breeder<'n> {
    /// `function` is the definition to mutate, in a module that LLVM has printed. `None` if it
    /// cannot be copied, as with a function whose blocks have their address taken.
    pub fn new(listing: &str, function: &str, compile: Compile<'n>) -> Option<Breeder<'n>> {
        let is_definition = |item: &&str| item.starts_with("define ");
        let named = items_by_name(listing);
        // The function's own name is the first that it has.
        let outside = items(listing)
            .filter(|item| !is_definition(item))
            .flat_map(globals_in);
        let needed = transitive_closure(globals_in(function).skip(1).chain(outside), |name| {
            Vec::from_iter(globals_in(named.get(name).copied().unwrap_or_default()))
        });
        let is_needed = |item: &&str| {
            !is_definition(item) || name_of(item).is_some_and(|name| needed.contains(name))
        };
        let name = name_of(function)?;
        let copy = function.replacen(&format!("@{name}("), PLACEHOLDER, 1);
        let is_plain = name.starts_with(|letter: char| letter.is_alphabetic() || letter == '_');
        let breeder = Breeder {
            context: items(listing).filter(is_needed).collect(),
            parent: UNCOPYABLE.replace_all(&copy, "").into(),
            prefix: if is_plain {
                format!("{name}.")
            } else {
                String::new()
            },
            compile,
            failure: None,
        };
        breeder.is_valid(&breeder.parent).then_some(breeder)
    }

    fn is_valid(&self, mutant: &str) -> bool {
        llvm::verify(&(self.context.clone() + mutant)).is_ok()
    }

    fn module_of(&self, mutants: &[String]) -> Mutants {
        // A name stands for its mutant's text, so that a baseline excuses no other mutant.
        let name = |mutant| format!("{}mutant.{:012x}", self.prefix, digest(mutant) as u64 >> 16);
        let names = Vec::from_iter(mutants.iter().map(name));
        let functions = mutants
            .iter()
            .zip(&names)
            .map(|(text, name)| text.replacen(PLACEHOLDER, &format!("@{name}("), 1));
        Mutants {
            module: functions.fold(self.context.clone(), |module, text| module + &text),
            names,
        }
    }

    fn has_hung(&self) -> bool {
        matches!(
            self.failure,
            Some(FailingModule {
                error: BuildError::Hung { .. },
                ..
            })
        )
    }

    /// `None` for a mutant that the compiler leaves alone, cannot select or fails on. A crash costs
    /// the others nothing, but a hang ends the round, since each costs the whole time limit.
    fn changes(&mut self, mutants: &[String]) -> Vec<Option<Change>> {
        if mutants.is_empty() || self.has_hung() {
            return vec![None; mutants.len()];
        }
        let Mutants { module, names } = self.module_of(mutants);
        let result = match (self.compile)(&module) {
            Ok(result) => result,
            Err(error) => {
                let (first, second) = mutants.split_at(mutants.len() / 2);
                let changes = match first {
                    [] => vec![None],
                    _ => [self.changes(first), self.changes(second)].concat(),
                };
                // If neither half fails, the fault needs both, or comes and goes.
                let is_first =
                    self.failure.is_none() && !error.to_string().contains(MISSED_FIXPOINT);
                if is_first || matches!(error, BuildError::Hung { .. }) && !self.has_hung() {
                    self.failure = Some(FailingModule { module, error });
                }
                return changes;
            }
        };
        // An edit's own spelling must not count as a change.
        let before = llvm::nameless_listing(&module).unwrap_or_default();
        let function_in = |module: &str, name: &String| {
            let function = items(module).find(|item| name_of(item) == Some(name));
            function.unwrap_or_default().to_string()
        };
        match result {
            Compiled::Ir(text) => {
                let after = llvm::nameless_listing(&text).unwrap_or_default();
                let change = |name: &String| {
                    let [old, new] = [&before, &after].map(|module| function_in(module, name));
                    (old != new).then(|| Change {
                        removed: &kinds(&old) - &kinds(&new),
                        added: &kinds(&new) - &kinds(&old),
                    })
                };
                names.iter().map(change).collect()
            }
            // A back end replaces every instruction, so what is new is a new set of those.
            Compiled::Code { unselected } => {
                let change = |name: &String| {
                    (!unselected.contains(name)).then(|| Change {
                        removed: kinds(&function_in(&before, name)),
                        added: BTreeSet::new(),
                    })
                };
                names.iter().map(change).collect()
            }
        }
    }

    /// Whether rungs models the mutant, and soon finds an input on which it is defined. Many edits
    /// make a function undefined on all, and then no compiler can go wrong.
    fn is_defined(&self, mutant: &str) -> bool {
        let Ok(module) = input::Module::parse("", self.context.clone() + mutant) else {
            return false;
        };
        let cases = input::match_by_name(&module, &module).unwrap_or_default();
        let case = cases.iter().find(|case| case.name() == "mutant");
        case.and_then(Case::pair).is_some_and(|pair| {
            let budget = Budget::of_steps(STEPS_FOR_DEFINED_RUN);
            Linked::of(pair)
                .model(&Options::default())
                .finds_defined_run(&budget)
        })
    }

    /// New mutants of these parents that are valid IR.
    fn generation(
        &self,
        parents: &[String],
        tried: &mut FxHashSet<String>,
        rng: &mut Rng,
    ) -> Vec<String> {
        let mutants = (0..MOST_TRIES).filter_map(|_| {
            let parent = rng.choice(parents)?.clone();
            let mutant = (0..rng.u8(1..=3)).fold(parent, |text, _| mutated(&text, rng));
            let is_wanted = tried.insert(mutant.clone()) && self.is_valid(&mutant);
            is_wanted.then_some(mutant)
        });
        mutants.take(GENERATION_SIZE).collect()
    }

    /// Chooses up to `count` mutants that the compiler changes: those that it changes in a new way
    /// first, and those that may never be defined last.
    pub fn breed(mut self, count: usize, rng: &mut Rng) -> Brood {
        let mut parents = vec![self.parent.clone()];
        let mut tried = FxHashSet::from_iter(parents.clone());
        let mut known: FxHashSet<Change> = self.changes(&parents).into_iter().flatten().collect();
        let (mut seen_change, mut last_resort) = (Vec::new(), Vec::new());
        // If the compiler fails on the function itself, it will on most of its mutants.
        let generations = if self.failure.is_some() {
            0
        } else {
            GENERATIONS
        };
        for _ in 0..generations {
            let mutants = self.generation(&parents, &mut tried, rng);
            for (change, mutant) in self.changes(&mutants).into_iter().zip(mutants) {
                match change.map(|change| known.insert(change)) {
                    Some(true) if self.is_defined(&mutant) => parents.push(mutant),
                    Some(true) => last_resort.push(mutant),
                    Some(false) => seen_change.push(mutant),
                    None => {}
                }
            }
        }
        let mut chosen = parents.split_off(1);
        rng.shuffle(&mut chosen);
        for mutant in seen_change {
            if chosen.len() < count && self.is_defined(&mutant) {
                chosen.push(mutant);
            } else {
                last_resort.push(mutant);
            }
        }
        chosen.extend(last_resort);
        chosen.truncate(count);
        let module = (!chosen.is_empty()).then(|| self.module_of(&chosen).module);
        Brood {
            module,
            failure: self.failure,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mutants_that_are_changed_in_a_new_way_come_first_and_unchanged_ones_never() {
        let listing = "define i8 @f(i8 %x) {\nentry:\n  %a = add i8 %x, 5\n  %b = mul i8 %a, 7\n  ret i8 %b\n}\n";
        // This compiler changes every `mul` alike, and every `xor` in a second way.
        let compile = |module: &str| {
            Ok(Compiled::Ir(
                module
                    .replace("= mul i8", "= and i8")
                    .replace("= xor i8", "= or i8"),
            ))
        };
        let mut first_has_xor = 0;
        for seed in 0..5 {
            let mut rng = Rng::with_seed(seed);
            let breeder = Breeder::new(listing, listing, &compile).unwrap();
            let bred = breeder.breed(30, &mut rng).module.unwrap();
            let mutants: Vec<&str> = items(&bred).collect();
            assert_eq!(mutants.len(), 30);
            assert!(
                mutants
                    .iter()
                    .all(|it| it.contains("= mul i8") || it.contains("= xor i8"))
            );
            first_has_xor += usize::from(mutants[..8].iter().any(|it| it.contains("= xor i8")));
        }
        assert!(first_has_xor >= 3);
    }
}
