//! The environment that the source and the target share.
//!
//! It answers questions such as "what is this byte after that call?". An answer that it was not
//! given is invented from the seed and the question, and is then kept for both functions.
//!
//! The directed searches use it in a *guided* mode. Then nothing rare happens by chance, and each
//! invented value is logged as a [`Draw`], which a later trial can force to be another value.

use super::{Layout, ObjectId, is_local};
use crate::ir::{AddressSpace, Objects, Pair, Type};
use crate::rung::evidence::{Environment, Question, Topic};
use crate::rung::model::random::{self, Contents, Distribution};
use dashu_int::UBig;
use fastrand::Rng;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::cell::{Cell, RefCell};
use std::hash::{BuildHasher, Hash};
use std::{collections::BTreeMap, ops::Range};

/// A value that was invented in guided mode.
#[derive(Clone, Debug)]
pub struct Draw {
    /// Identifies the same draw in another run with the same seed.
    pub key: u64,
    pub ty: Type,
    pub value: UBig,
}

/// The values that replace draws, by their keys.
pub type Forced = FxHashMap<u64, UBig>;

/// Where an object lies.
#[derive(Clone)]
pub struct Placement {
    pub space: AddressSpace,
    pub range: Range<u64>,
}

pub struct SharedEnvironment<'a> {
    pub pair: &'a Pair,
    pub objects: &'a Objects,
    /// What was given to [`Self::reset`].
    settled: RefCell<Environment>,
    /// The answers that have been invented since, but for those in `invented_bytes`.
    invented: RefCell<FxHashMap<Question, UBig>>,
    /// The invented answers to [`Topic::Byte`], by far the commonest question.
    invented_bytes: RefCell<FxHashMap<[u64; 3], u64>>,
    /// Caches [`random::pool`] for each type.
    pools: RefCell<FxHashMap<Type, Vec<UBig>>>,
    /// The objects whose addresses a run has needed.
    placements: RefCell<BTreeMap<ObjectId, Placement>>,
    /// For each read-only callee with its arguments, the hashes of the memories that it has seen.
    memories_seen: RefCell<FxHashMap<Vec<UBig>, Vec<u64>>>,
    is_inconsistent: Cell<bool>,
    /// `Some` in guided mode.
    forced: RefCell<Option<Forced>>,
    contents: Cell<Contents>,
    draws: RefCell<Vec<Draw>>,
}

impl<'a> SharedEnvironment<'a> {
    pub fn new(pair: &'a Pair, objects: &'a Objects) -> SharedEnvironment<'a> {
        SharedEnvironment {
            pair,
            objects,
            settled: RefCell::default(),
            invented: RefCell::default(),
            invented_bytes: RefCell::default(),
            pools: RefCell::default(),
            placements: RefCell::default(),
            memories_seen: RefCell::default(),
            is_inconsistent: Cell::new(false),
            forced: RefCell::default(),
            contents: Cell::default(),
            draws: RefCell::default(),
        }
    }

    /// Starts afresh from the seed and the answers in `settled`, and leaves guided mode.
    pub fn reset(&self, settled: Environment) {
        self.settled.replace(settled);
        self.invented.borrow_mut().clear();
        self.invented_bytes.borrow_mut().clear();
        self.placements.take();
        self.memories_seen.take();
        self.is_inconsistent.set(false);
        self.forced.take();
        self.contents.take();
        self.draws.take();
    }

    /// The answers that were given to [`Self::reset`], and all that have been invented since.
    pub fn settled(&self) -> Environment {
        let mut all = self.settled.borrow().clone();
        all.answers.extend(self.invented.borrow().clone());
        for (about, answer) in &*self.invented_bytes.borrow() {
            let question = (Topic::Byte, about.map(UBig::from).into());
            all.answers.insert(question, (*answer).into());
        }
        all
    }

    /// Whether no real program could give these answers, as when two objects overlap. A run in such
    /// an environment shows nothing.
    pub fn is_inconsistent(&self) -> bool {
        self.is_inconsistent.get()
    }

    pub fn mark_inconsistent(&self) {
        self.is_inconsistent.set(true);
    }

    /// Enters guided mode.
    pub fn guide(&self, forced: Forced, contents: Contents) {
        self.forced.replace(Some(forced));
        self.contents.set(contents);
    }

    fn is_guided(&self) -> bool {
        self.forced.borrow().is_some()
    }

    /// The draws since this was last called.
    pub fn take_draws(&self) -> Vec<Draw> {
        self.draws.take()
    }

    /// What is forced for `key`, or else `default`.
    fn draw(&self, key: u64, ty: &Type, default: UBig) -> UBig {
        let Some(forced) = &*self.forced.borrow() else {
            return default;
        };
        let value = forced.get(&key).cloned().unwrap_or(default);
        self.draws.borrow_mut().push(Draw {
            key,
            ty: ty.clone(),
            value: value.clone(),
        });
        value
    }

    /// True with a chance of one in `once_in`, and never in guided mode.
    pub fn rarely(&self, once_in: u8, rng: &mut Rng) -> bool {
        rng.u8(..once_in) == 0 && !self.is_guided()
    }

    /// Like [`Self::rarely`], but the guided search can force it to be true.
    pub fn rarely_unless_forced(&self, once_in: u8, rng: &mut Rng) -> bool {
        let key = rng.get_seed();
        self.draw(key, &Type::Int(1), self.rarely(once_in, rng).into())
            .is_one()
    }

    /// Invents a value of a scalar type, which the guided search can replace.
    pub fn invent(&self, ty: &Type, rng: &mut Rng) -> UBig {
        let key = rng.get_seed() ^ u64::from(ty.width());
        self.draw(key, ty, self.random_value(ty, rng))
    }

    fn random_value(&self, ty: &Type, rng: &mut Rng) -> UBig {
        if let Some(space) = ty.space() {
            let pointer = if let Some(alignment) = self.contents.get().alignment {
                random::array_pointer(rng.u16(..).into(), alignment, space)
            } else if self.is_guided() {
                random::distinct_pointer(space, rng)
            } else {
                random::aliasing_pointer(space, rng)
            };
            return pointer.lane(space);
        }
        let mut pools = self.pools.borrow_mut();
        let pool = pools
            .entry(ty.clone())
            .or_insert_with(|| random::pool(ty, &random::constants(self.pair)));
        let contents = self.contents.get();
        if contents.distribution != Distribution::Mixed {
            let value = contents.value(ty, pool, rng);
            // The next lane needs another value.
            rng.u64(..);
            return value;
        }
        let is_integer = ty.format().is_none();
        match rng.u8(..8) {
            4..=6 if is_integer && self.is_guided() => rng.u8(..2).into(),
            0..=2 if is_integer => UBig::from(rng.u8(..5)) % (UBig::ONE << ty.width() as usize),
            3 => random::uniform_bits(ty.width(), rng),
            _ => pool[rng.usize(..pool.len())].clone(),
        }
    }

    /// A generator that depends only on the seed and on `subject`, and so is the same in both runs.
    pub fn rng_for(&self, subject: impl Hash) -> Rng {
        Rng::with_seed(FxBuildHasher.hash_one((self.settled.borrow().seed, subject)))
    }

    /// The answer to a question. If there is none yet, what `invent` gives becomes the answer.
    pub fn ask(
        &self,
        topic: Topic,
        about: impl IntoIterator<Item = UBig>,
        invent: impl FnOnce(&mut Rng) -> UBig,
    ) -> UBig {
        let question = (topic, about.into_iter().collect());
        if let Some(known) = self.settled.borrow().answers.get(&question) {
            return known.clone();
        }
        if let Some(known) = self.invented.borrow().get(&question) {
            return known.clone();
        }
        let answer = invent(&mut self.rng_for(&question));
        self.invented.borrow_mut().insert(question, answer.clone());
        answer
    }

    /// The answer to [`Topic::Byte`], which must be asked through this alone.
    pub(super) fn byte(&self, about: [u64; 3], invent: impl FnOnce(&mut Rng) -> u64) -> u64 {
        if let Some(known) = self.invented_bytes.borrow().get(&about) {
            return *known;
        }
        let question: Question = (Topic::Byte, about.map(UBig::from).into());
        if let Some(known) = self.settled.borrow().answers.get(&question) {
            return known.try_into().unwrap_or(u64::MAX);
        }
        let answer = invent(&mut self.rng_for(&question));
        self.invented_bytes.borrow_mut().insert(about, answer);
        answer
    }

    /// [`Self::ask`] for machine words. A larger answer saturates.
    pub fn number(&self, topic: Topic, about: &[u64], invent: impl FnOnce(&mut Rng) -> u64) -> u64 {
        let about = about.iter().copied().map(UBig::from);
        let answer = self.ask(topic, about, |rng| invent(rng).into());
        answer.try_into().unwrap_or(u64::MAX)
    }

    /// [`Self::ask`] for a yes or a no. An invented answer is yes with a chance of one in
    /// `once_in`, or never if that is `None`.
    pub fn happens(&self, topic: Topic, about: &[u64], once_in: Option<u8>) -> bool {
        let invent = |rng: &mut Rng| {
            once_in
                .is_some_and(|once_in| self.rarely_unless_forced(once_in, rng))
                .into()
        };
        self.number(topic, about, invent) == 1
    }

    /// Whether this is the one question, if any, whose answer is undef.
    pub fn is_undef(&self, topic: Topic, about: impl FnOnce() -> Vec<UBig>) -> bool {
        match &self.settled.borrow().undef {
            Some((undef_topic, undef_about)) => *undef_topic == topic && undef_about[..] == about(),
            None => false,
        }
    }

    /// Numbers the distinct memories that a read-only `call`, a callee and its arguments, is made
    /// on, in the order in which either run shows them.
    pub fn memory_number(&self, call: &[UBig], memory_hash: u64) -> usize {
        let mut memories = self.memories_seen.borrow_mut();
        let seen = memories.entry(call.to_vec()).or_default();
        seen.iter()
            .position(|hash| *hash == memory_hash)
            .unwrap_or_else(|| {
                seen.push(memory_hash);
                seen.len() - 1
            })
    }

    pub fn is_global(&self, object: ObjectId) -> bool {
        self.objects.global(object).is_some()
    }

    /// Whether the compiler or the linker chooses the object's address, and not the caller.
    pub fn is_local_or_global(&self, object: ObjectId) -> bool {
        is_local(object) || self.is_global(object)
    }

    pub fn is_constant(&self, object: ObjectId) -> bool {
        self.objects
            .global(object)
            .is_some_and(|global| global.is_constant)
    }

    /// For an object of the caller, this is a question to the environment.
    pub fn is_writable(&self, object: ObjectId) -> bool {
        if is_local(object) {
            return true;
        }
        match self.objects.global(object) {
            Some(global) => !global.is_constant,
            None => {
                self.number(Topic::Writable, &[object.into()], |rng| {
                    (!self.rarely(16, rng)).into()
                }) == 1
            }
        }
    }

    /// The addresses of an object that is not local.
    pub fn extent(&self, object: ObjectId, space: AddressSpace) -> Range<u64> {
        self.place(object, space, None)
    }

    /// Gives an object its addresses, and marks the environment as inconsistent if they are
    /// impossible. `layout` is given for a local object.
    pub(super) fn place(
        &self,
        object: ObjectId,
        space: AddressSpace,
        layout: Option<Layout>,
    ) -> Range<u64> {
        let is_null_invalid = !self.pair.source.platform.has_valid_null(space);
        if object == 0 && is_null_invalid {
            return 0..0;
        }
        if let Some(known) = self.placement(object)
            && known.space == space
            && layout.is_none()
        {
            return known.range;
        }
        let global = self.objects.global(object);
        let start = self.number(Topic::Start(space.number), &[object.into()], |_| {
            random::default_start(object, space)
        });
        let (least_size, align) = match (layout, global) {
            (Some(layout), _) => (layout.size, layout.align),
            (None, Some(global)) => (global.size, global.align),
            (None, None) => (0, 1),
        };
        let end = if layout.is_some() || global.is_some_and(|global| global.is_sized) {
            start.wrapping_add(least_size)
        } else {
            self.number(Topic::End(space.number), &[object.into()], |rng| {
                let size = if self.rarely(8, rng) {
                    1 << rng.u8(..5)
                } else {
                    random::default_size(space)
                };
                start.wrapping_add(least_size.max(size))
            })
        };
        if (start, end) == (0, 0) && global.is_some_and(|global| global.may_be_null) {
            return 0..0;
        }
        let fits = start <= end
            && u128::from(end) >> space.bits == 0
            && (end - start) >> (space.index_bits - 1) == 0;
        // An object lies in one address space, and overlaps no other object.
        let collides = |(id, placed): (&ObjectId, &Placement)| {
            if *id == object {
                placed.space != space
            } else {
                placed.space == space && placed.range.start.max(start) < placed.range.end.min(end)
            }
        };
        if !fits
            || end - start < least_size
            || is_null_invalid && start == 0
            || !start.is_multiple_of(align)
            || self.placements.borrow().iter().any(collides)
        {
            self.mark_inconsistent();
        }
        self.placements.borrow_mut().insert(
            object,
            Placement {
                space,
                range: start..end,
            },
        );
        start..end
    }

    /// `None` if no run has needed the object's addresses.
    pub fn placement(&self, object: ObjectId) -> Option<Placement> {
        self.placements.borrow().get(&object).cloned()
    }

    pub fn placements(&self) -> BTreeMap<ObjectId, Placement> {
        self.placements.borrow().clone()
    }
}
