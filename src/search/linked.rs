//! A pair as the model and the encoder are given it.

use super::options::Options;
use super::symbolic::Smt;
use crate::frontend::link::{self, Follow};
use crate::ir::{Objects, Pair};
use crate::rung::model::Model;
use crate::rung::smt::Encodings;

pub struct Linked {
    pub pair: Pair,
    /// As it was read, which is how other programs are given it.
    pub original: Pair,
    pub follow: Follow,
    /// Present if it touches the world.
    objects: Option<Objects>,
}

impl Linked {
    pub fn new(pair: &Pair, follow: Follow) -> Linked {
        let (original, pair) = (pair.clone(), link::link(pair, follow));
        Linked {
            objects: pair.has_memory_or_calls().then(|| Objects::of(&pair)),
            pair,
            original,
            follow,
        }
    }

    pub fn of(pair: &Pair) -> Linked {
        Linked::new(pair, Follow::Unshared)
    }

    pub fn smt<'p>(&'p self, options: &'p Options) -> Smt<'p> {
        let Options {
            undef,
            poison,
            unroll,
            simplify,
            trust_identity,
            windows_from,
            threads,
            ..
        } = *options;
        let encodings = options
            .planted
            .encodings
            .as_deref()
            .unwrap_or_else(|| Encodings::built_in());
        Smt {
            pair: &self.pair,
            objects: self.objects.as_ref(),
            encodings,
            undef,
            poison,
            may_be_partly_undef: options.partly_undef,
            unroll,
            simplify,
            trust_identity,
            windows_from,
            inducts_first: options.inducts_first,
            deepens: options.deepens,
            threads,
        }
    }

    pub fn model(&self, options: &Options) -> Model<'_> {
        Model {
            pair: &self.pair,
            objects: self.objects.as_ref(),
            undef: options.undef,
            poison: options.poison,
            planted: options.planted.arms,
        }
    }
}
