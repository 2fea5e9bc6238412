//! The world that both runs share. It makes up what it has not been told, and then keeps to that.

use crate::ir::{FIRST_LOCAL, Objects, Pair, Pointer, Space, Type};
use crate::rung::evidence::{Environment, Topic};
use dashu_int::UBig;
use fastrand::Rng;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    hash::BuildHasher,
    ops::Range,
};

/// The blocks that made-up pointers go to. No pair has so many globals.
const SAMPLED_BLOCKS: Range<u32> = FIRST_LOCAL - 8..FIRST_LOCAL - 2;

/// Those of a steered world, in which two pointers seldom meet by chance.
const TAME_BLOCKS: Range<u32> = FIRST_LOCAL - 1024..FIRST_LOCAL - 8;

/// A value that a steered world has made up. Another can be forced in its place by its key.
#[derive(Clone, Debug)]
pub struct Draw {
    pub key: u64,
    pub ty: Type,
    pub value: UBig,
}

pub type Forced = FxHashMap<u64, UBig>;

pub struct Outside<'a> {
    pub pair: &'a Pair,
    pub objects: &'a Objects,
    environment: RefCell<Environment>,
    /// For each type, the values worth trying.
    pools: RefCell<FxHashMap<Type, Vec<UBig>>>,
    /// The blocks that have been used, with their addresses.
    placed: RefCell<BTreeMap<u32, (Space, Range<u64>)>>,
    /// For each quiet callee and its arguments, the memories that it has been called on.
    memories: RefCell<FxHashMap<Vec<UBig>, Vec<u64>>>,
    /// The answers do not fit together.
    pub is_unreal: Cell<bool>,
    /// A steered world has no mishap but those that are forced.
    forced: RefCell<Option<Forced>>,
    pub draws: RefCell<Vec<Draw>>,
}

/// Each block has a stretch of addresses to itself.
pub fn usual_start(block: u32, space: Space) -> u64 {
    let stretch = if space.bits >= 32 {
        block.into()
    } else {
        u64::from(block % 64 + block / FIRST_LOCAL * 64)
    };
    stretch << (space.bits / 2)
}

fn usual_size(space: Space) -> u64 {
    1 << (space.bits / 2 - 1).min(space.index_bits - 2).min(16)
}

/// Mostly a pointer that can be used, and often one to the same place as another.
pub fn sampled_pointer(space: Space, rng: &mut Rng) -> Pointer {
    let block = rng.u32(SAMPLED_BLOCKS);
    let offset: u64 = match rng.u8(..16) {
        0 => return Pointer::default(),
        1 => rng.u64(..8),
        2..=4 => usual_size(space) / 2,
        5 | 6 => 8 * rng.u64(..4) % usual_size(space),
        _ => 0,
    };
    Pointer {
        object: block,
        tag: 0,
        address: usual_start(block, space) + offset,
    }
}

pub fn tame_pointer(space: Space, rng: &mut Rng) -> Pointer {
    let block = rng.u32(TAME_BLOCKS);
    Pointer {
        object: block,
        tag: 0,
        address: usual_start(block, space)
            + if rng.u8(..3) == 0 {
                0
            } else {
                usual_size(space) / 4
            },
    }
}

impl<'a> Outside<'a> {
    pub fn new(pair: &'a Pair, objects: &'a Objects) -> Outside<'a> {
        let (environment, pools, placed, memories, is_unreal, forced, draws) = Default::default();
        Outside {
            pair,
            objects,
            environment,
            pools,
            placed,
            memories,
            is_unreal,
            forced,
            draws,
        }
    }

    pub fn enter(&self, environment: Environment) {
        self.environment.replace(environment);
        self.placed.take();
        self.memories.take();
        self.is_unreal.set(false);
        self.forced.take();
        self.draws.take();
    }

    pub fn steer(&self, forced: Forced) {
        self.forced.replace(Some(forced));
    }

    /// So once in so many times, unless the world is steered.
    pub fn is_unlucky(&self, once_in: u8, rng: &mut Rng) -> bool {
        rng.u8(..once_in) == 0 && self.forced.borrow().is_none()
    }

    /// What is forced for `key`, or else `usual`.
    fn draw(&self, key: u64, ty: &Type, usual: UBig) -> UBig {
        let Some(forced) = &*self.forced.borrow() else {
            return usual;
        };
        let value = forced.get(&key).cloned().unwrap_or(usual);
        self.draws.borrow_mut().push(Draw {
            key,
            ty: ty.clone(),
            value: value.clone(),
        });
        value
    }

    /// The same as [`Self::is_unlucky`], for a mishap that a search may want.
    pub fn mishap(&self, once_in: u8, rng: &mut Rng) -> bool {
        self.draw(
            rng.get_seed(),
            &Type::Int(1),
            self.is_unlucky(once_in, rng).into(),
        )
        .is_one()
    }

    /// With every answer that has been made up since it was entered.
    pub fn environment(&self) -> Environment {
        self.environment.borrow().clone()
    }

    pub fn seed_for(&self, what: impl std::hash::Hash) -> u64 {
        FxBuildHasher.hash_one((self.environment.borrow().seed, what))
    }

    pub fn ask(
        &self,
        topic: Topic,
        about: impl IntoIterator<Item = UBig>,
        invent: impl FnOnce(&mut Rng) -> UBig,
    ) -> UBig {
        let question = (topic, about.into_iter().collect());
        if let Some(known) = self.environment.borrow().answers.get(&question) {
            return known.clone();
        }
        let answer = invent(&mut Rng::with_seed(self.seed_for(&question)));
        self.environment
            .borrow_mut()
            .answers
            .insert(question, answer.clone());
        answer
    }

    pub fn is_undef(&self, topic: Topic, about: impl FnOnce() -> Vec<UBig>) -> bool {
        self.environment
            .borrow()
            .undef
            .as_ref()
            .is_some_and(|(wanted, of)| *wanted == topic && of[..] == about())
    }

    pub fn number(&self, topic: Topic, about: &[u64], invent: impl FnOnce(&mut Rng) -> u64) -> u64 {
        self.ask(topic, about.iter().map(|own| (*own).into()), |rng| {
            invent(rng).into()
        })
        .try_into()
        .unwrap_or(u64::MAX)
    }

    /// Unless the world says otherwise, it is so once in so many times, or never.
    pub fn happens(&self, topic: Topic, about: &[u64], once_in: Option<u8>) -> bool {
        self.number(topic, about, |rng| {
            once_in.is_some_and(|count| self.mishap(count, rng)).into()
        }) == 1
    }

    /// Some value for a lane.
    pub fn invent(&self, ty: &Type, rng: &mut Rng) -> UBig {
        self.draw(
            rng.get_seed() ^ u64::from(ty.width()),
            ty,
            self.usual(ty, rng),
        )
    }

    fn usual(&self, ty: &Type, rng: &mut Rng) -> UBig {
        if let Some(space) = ty.space() {
            return if self.forced.borrow().is_some() {
                tame_pointer
            } else {
                sampled_pointer
            }(space, rng)
            .lane(space);
        }
        let mut pools = self.pools.borrow_mut();
        let pool = pools
            .entry(ty.clone())
            .or_insert_with(|| crate::rung::model::sample::pool(self.pair, ty));
        match rng.u8(..8) {
            4..=6 if ty.format().is_none() && self.forced.borrow().is_some() => rng.u8(..2).into(),
            0..=2 if ty.format().is_none() => {
                UBig::from(rng.u8(..5)) % (UBig::ONE << ty.width() as usize)
            }
            3 => crate::rung::model::sample::random(ty.width(), rng),
            _ => pool[rng.usize(..pool.len())].clone(),
        }
    }

    /// Which of a quiet callee's answers to these arguments goes with a memory.
    pub fn variant(&self, call: &[UBig], memory: u64) -> usize {
        let mut memories = self.memories.borrow_mut();
        let seen = memories.entry(call.to_vec()).or_default();
        seen.iter()
            .position(|own| *own == memory)
            .unwrap_or_else(|| (seen.len(), seen.push(memory)).0)
    }

    /// The addresses of a block. `made` gives the size and the alignment of one that a function makes.
    pub fn extent(&self, block: u32, space: Space, made: Option<(u64, u64)>) -> Range<u64> {
        let (global, has_null) = (
            self.objects.global(block),
            !self.pair.source.platform.has_valid_null(space),
        );
        if block == 0 && has_null {
            return 0..0;
        }
        let known = self.placed.borrow().get(&block).cloned();
        if let Some((_, range)) = known.filter(|(own, _)| *own == space && made.is_none()) {
            return range;
        }
        let start = self.number(Topic::Start(space.number), &[block.into()], |_| {
            usual_start(block, space)
        });
        let (least, align) = made
            .or(global.map(|own| (own.size, own.align)))
            .unwrap_or((0, 1));
        let end = match made.is_some() || global.is_some_and(|own| own.is_sized) {
            true => start.wrapping_add(least),
            false => self.number(Topic::End(space.number), &[block.into()], |rng| {
                start.wrapping_add(least.max(if self.is_unlucky(8, rng) {
                    1 << rng.u8(..5)
                } else {
                    usual_size(space)
                }))
            }),
        };
        if (start, end) == (0, 0) && global.is_some_and(|own| own.may_be_null) {
            return 0..0;
        }
        let fits = start <= end
            && u128::from(end) >> space.bits == 0
            && (end - start) >> (space.index_bits - 1) == 0;
        let collides = |(other, (own, range)): (&u32, &(Space, Range<u64>))| match *other == block {
            true => *own != space,
            false => *own == space && range.start.max(start) < range.end.min(end),
        };
        if !fits
            || end - start < least
            || has_null && start == 0
            || !start.is_multiple_of(align)
            || self.placed.borrow().iter().any(collides)
        {
            self.is_unreal.set(true);
        }
        self.placed.borrow_mut().insert(block, (space, start..end));
        start..end
    }

    pub fn placed(&self) -> BTreeMap<u32, (Space, Range<u64>)> {
        self.placed.borrow().clone()
    }
}
