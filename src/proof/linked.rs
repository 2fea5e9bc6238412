//! A pair whose calls have been resolved, which is the form that the model and the encoder take.

use super::Setup;
use super::options::Options;
use super::smt::SmtChecker;
use crate::frontend::link::{self, Follow};
use crate::frontend::machine;
use crate::ir::{Function, Objects, Pair};
use crate::rung::model::Model;
use crate::rung::smt::Encodings;

pub struct Linked {
    /// The pair with some callees inlined.
    pub pair: Pair,
    /// The pair as it was read, which is what clang and Alive2 are given.
    pub original: Pair,

    /// The memory objects, if the pair has memory accesses or calls.
    objects: Option<Objects>,
}

impl Linked {
    pub fn new(original: &Pair, follow: Follow) -> Linked {
        Linked::of_both(
            link::link(original, follow, machine::intrinsic_body),
            original,
        )
    }

    fn of_both(pair: Pair, original: &Pair) -> Linked {
        Linked {
            objects: pair.has_memory_or_calls().then(|| Objects::of(&pair)),
            pair,
            original: original.clone(),
        }
    }

    /// The same with another source, which is linked already.
    pub fn with_source(&self, source: Function) -> Linked {
        let pair = Pair {
            source: source.into(),
            ..self.pair.clone()
        };
        Linked::of_both(pair, &self.original)
    }

    /// Inlines the callees that only one of the two functions calls.
    pub fn of(pair: &Pair) -> Linked {
        Linked::new(pair, Follow::Unshared)
    }

    pub fn smt<'p>(&'p self, setup: Setup<'p>) -> SmtChecker<'p> {
        let planted = setup.faults.encodings.as_deref();
        SmtChecker {
            pair: &self.pair,
            objects: self.objects.as_ref(),
            encodings: planted.unwrap_or_else(|| Encodings::built_in()),
            options: setup.options,
            search: setup.search,
            dropped_obligation: setup.faults.dropped_obligation,
        }
    }

    pub fn model(&self, options: &Options) -> Model<'_> {
        Model {
            pair: &self.pair,
            objects: self.objects.as_ref(),
            undef: options.undef,
            poison: options.poison,
            planted: None,
        }
    }
}
