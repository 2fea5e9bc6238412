//! The instructions that make blocks and end them.

use super::blocks::{ALLOCATOR_BITS, Made, Property, at_most, is_number, plus, resized, truth};
use super::log::Change;
use super::pointers::Pointer;
use super::reading::Chunk;
use crate::ir::{
    Access, ApproximationKind, Family, FnAttributes, Local, MemoryInstruction, MemoryOp, Side,
    Space, Usage, ValueId,
};
use crate::rung::evidence::Topic;
use crate::rung::smt::encode::values::{Lane, Value};
use crate::rung::smt::encode::{Encoder, Failure};
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms, fold};

/// A count times a size, at the width of an address, and whether a block can be that large.
fn total(terms: &mut Terms, count: Term, each: Term, space: Space) -> (Term, Term) {
    let width = space.bits.max(terms.width(count)).max(terms.width(each));
    let [count, each] = [count, each].map(|term| resized(terms, term, width));
    let is_one = |terms: &Terms, term: Term| terms.value(term).is_some_and(|own| own.is_one());
    let (size, overflows) = match (is_one(terms, count), is_one(terms, each)) {
        (true, _) => (each, FALSE),
        (_, true) => (count, FALSE),
        _ => (
            terms.binary(Operator::Mul, count, each),
            terms.binary(Operator::UMulOverflows, count, each),
        ),
    };
    let most = terms.constant(width, fold::ones(space.index_bits - 1));
    let fits = [terms.not(overflows), at_most(terms, size, most)];
    (resized(terms, size, space.bits), terms.all(&fits))
}

fn allocator(terms: &mut Terms, family: Family, align: Option<Term>) -> Term {
    match (family, align.map(|own| resized(terms, own, ALLOCATOR_BITS))) {
        (Family::Rust, Some(align)) => terms.binary(Operator::Add, align, align),
        _ => terms.constant(ALLOCATOR_BITS, 1u8),
    }
}

impl Encoder<'_> {
    /// The next block of an instruction or a parameter.
    fn next_block(&mut self, id: ValueId) -> Result<(Local, u32), Failure> {
        let world = self.world();
        let (local, count) = (
            world.scope.objects.locals[world.side][&id],
            world.made.entry(id).or_default(),
        );
        // The model counts the times that it is run, and not the times that it is encoded.
        world.effects.is_approximate |= *count > 0;
        *count += 1;
        Ok((
            local,
            world
                .scope
                .objects
                .nth_object(local, *count - 1)
                .ok_or(Failure::Approximation)?,
        ))
    }

    fn place(&mut self, number: u32, made: Made, space: Space, exists: Term) -> Pointer {
        let (at, exists) = (self.current, self.terms.all(&[self.reached, exists]));
        let (terms, world) = self.parts();
        let (start, differs) = world.outside.place(terms, number, made, space, exists);
        world.effects.lives.place(number, exists);
        let doubt = super::ApproximationGuard {
            kind: ApproximationKind::Lifetime,
            side: world.side,
            at,
            condition: differs,
        };
        world
            .effects
            .approximation_guards
            .extend((differs != FALSE).then_some(doubt));
        Pointer::to_block(terms, number, start, space)
    }

    /// A dead block on the stack holds poison.
    fn set_life(&mut self, to: Pointer, is_alive: bool) {
        let zero = self.terms.constant(8, 0u8);
        let byte = if is_alive {
            Chunk::undef(self.terms, 8)
        } else {
            Chunk::plain(self.terms, zero, TRUE)
        };
        self.change(Change::Life {
            block: to.block,
            is_alive,
        });
        if is_alive {
            self.note_birth(to.block);
        }
        self.change(Change::Fill {
            to,
            length: None,
            byte,
        });
    }

    /// The callee's own copy of a `byval` argument, which holds what the world says.
    pub(super) fn copied_argument(
        &mut self,
        id: ValueId,
        size: u64,
        align: u64,
    ) -> Result<Value, Failure> {
        let ((_, number), space) = (self.next_block(id)?, self.space_of(id));
        let [size, align] = [size, align.max(1)].map(|own| self.terms.constant(space.bits, own));
        let made = Made {
            size,
            align,
            allocator: self.terms.constant(ALLOCATOR_BITS, 0u8),
            is_heap: false,
            lasts: true,
        };
        let pointer = self.place(number, made, space, TRUE);
        self.change(Change::Life {
            block: pointer.block,
            is_alive: true,
        });
        Ok(Value::of(pointer.bits(self.terms)))
    }

    pub(super) fn alloca(
        &mut self,
        id: ValueId,
        instruction: &MemoryInstruction,
        count: &Value,
    ) -> Result<Value, Failure> {
        let MemoryOp::Alloca { size, align, .. } = instruction.op else {
            unreachable!("it is one")
        };
        let ((local, number), space) = (self.next_block(id)?, self.space_of(id));
        let (count, [each, align]) = (
            self.require_defined(count)?.lanes[0].bits,
            [size, align].map(|own| self.terms.constant(u64::BITS, own)),
        );
        let (size, fits) = total(self.terms, count, each, space);
        self.require(fits);
        let made = Made {
            size,
            align,
            allocator: self.terms.constant(ALLOCATOR_BITS, 0u8),
            is_heap: false,
            lasts: local.is_unmarked,
        };
        let pointer = self.place(number, made, space, fits);
        self.set_life(pointer, !local.starts_dead);
        Ok(Value::of(pointer.bits(self.terms)))
    }

    pub(super) fn lifetime(&mut self, instruction: &MemoryInstruction, operand: &Value) {
        if operand.lanes[0].poison != TRUE {
            let pointer = self.pointer(operand.lanes[0], self.space_of(instruction.operands[0]));
            self.set_life(pointer, instruction.op == MemoryOp::LifetimeStart);
        }
    }

    /// An allocation that only the source makes is taken to succeed, which is one of the things that it may do.
    pub(super) fn allocate(
        &mut self,
        id: ValueId,
        instruction: &MemoryInstruction,
        operands: &[Value],
    ) -> Result<Value, Failure> {
        let MemoryOp::Allocate { family, is_zeroed } = instruction.op else {
            unreachable!("it is one")
        };
        let ((local, number), space) = (self.next_block(id)?, self.space_of(id));
        let defined: Vec<Lane> = operands
            .iter()
            .map(|own| Ok(self.require_defined(own)?.lanes[0]))
            .collect::<Result<_, Failure>>()?;
        let ((size, fits), align) = (
            total(self.terms, defined[0].bits, defined[1].bits, space),
            defined[2].bits,
        );
        let claims_more = truth(self.world().new_promises.intersects(FnAttributes::MEMORY));
        self.doubt(ApproximationKind::Attribute, claims_more);
        let (terms, world) = self.parts();
        let is_chosen = world.side == Side::Source && !local.is_paired;
        world.effects.is_approximate |= is_chosen;
        let fails = if is_chosen {
            FALSE
        } else {
            world.outside.variable(terms, Topic::Fails, &[number], 1, 0)
        };
        let mask = plus(terms, align, u64::MAX);
        let (extra, is_zero) = (
            terms.binary(Operator::And, align, mask),
            is_number(terms, align, 0),
        );
        let conditions = [
            terms.not(fails),
            fits,
            is_number(terms, extra, 0),
            terms.not(is_zero),
        ];
        let (succeeds, allocator) = (
            terms.all(&conditions),
            allocator(terms, family, Some(align)),
        );
        let to = self.place(
            number,
            Made {
                size,
                align,
                allocator,
                is_heap: true,
                lasts: false,
            },
            space,
            succeeds,
        );
        let old = defined.get(3).map(|own| self.pointer(*own, space));
        let old = old.map(|own| {
            (
                own,
                self.check_freed(own, family, defined.get(4).map(|size| (size.bits, align))),
            )
        });
        self.only_if(succeeds, |this| {
            let zero = this.terms.constant(8, 0u8);
            let byte = if is_zeroed {
                Chunk::plain(this.terms, zero, FALSE)
            } else {
                Chunk::undef(this.terms, 8)
            };
            this.change(Change::Life {
                block: to.block,
                is_alive: true,
            });
            this.note_birth(to.block);
            this.change(Change::Fill {
                to,
                length: None,
                byte,
            });
            if let Some((from, (is_block, old_size))) = old {
                let is_shorter = at_most(this.terms, size, old_size);
                let length = this.terms.ite(is_shorter, size, old_size);
                this.only_if(is_block, |this| {
                    this.copy(to, from, length);
                    this.change(Change::Life {
                        block: from.block,
                        is_alive: false,
                    });
                });
            }
        });
        let (bits, null) = (
            to.bits(self.terms),
            self.terms.constant(self.function.width(id), 0u8),
        );
        Ok(Value::of(self.terms.ite(succeeds, bits, null)))
    }

    /// Undefined unless a pointer may be freed. Returns the condition that it is not null, and the size of its block.
    fn check_freed(
        &mut self,
        pointer: Pointer,
        family: Family,
        layout: Option<(Term, Term)>,
    ) -> (Term, Term) {
        let (terms, world) = self.parts();
        let is_null = if family == Family::C {
            world.outside.is_null(terms, pointer)
        } else {
            FALSE
        };
        let [start, end, own] = [
            Property::Start(pointer.space),
            Property::End(pointer.space),
            Property::Allocator,
        ]
        .map(|property| world.outside.property(terms, property, pointer.block));
        let (size, wanted) = (
            terms.binary(Operator::Sub, end, start),
            allocator(terms, family, layout.map(|(_, align)| align)),
        );
        let is_none = is_number(terms, own, 0);
        let mut conditions = vec![
            terms.equal(pointer.address, start),
            terms.equal(own, wanted),
            terms.not(is_none),
        ];
        conditions.push(
            world
                .outside
                .is_alive(terms, world.state.memory, pointer.block),
        );
        if let Some((given, _)) = layout {
            let given = resized(terms, given, pointer.space.bits);
            conditions.push(terms.equal(given, size));
        }
        let (is_block, claims_more) = (
            terms.not(is_null),
            world
                .new_promises
                .intersects(FnAttributes::MEMORY | FnAttributes::NOFREE),
        );
        // `dereferenceable` holds for the whole call, so a target that says it anew may not free the block.
        let claimed = world
            .parameters
            .iter()
            .filter(|own| own.is_dereferenceable_anew);
        let mut approximation_guards: Vec<Term> = claimed
            .map(|own| terms.equal(own.pointer.block, pointer.block))
            .collect();
        approximation_guards.push(truth(claims_more));
        self.only_if(is_block, |this| {
            conditions
                .into_iter()
                .for_each(|condition| this.require(condition));
            approximation_guards
                .into_iter()
                .for_each(|doubt| this.doubt(ApproximationKind::Attribute, doubt));
            this.reveal(pointer, Usage::NOFREE);
            this.touch(pointer, size, &Access::aligned(1), true);
        });
        (is_block, size)
    }

    pub(super) fn free(
        &mut self,
        family: Family,
        id: ValueId,
        operands: &[Value],
    ) -> Result<(), Failure> {
        let defined: Vec<Lane> = operands
            .iter()
            .map(|own| Ok(self.require_defined(own)?.lanes[0]))
            .collect::<Result<_, Failure>>()?;
        let pointer = self.pointer(defined[0], self.space_of(id));
        let (is_block, _) = self.check_freed(
            pointer,
            family,
            defined
                .get(1)
                .zip(defined.get(2))
                .map(|(size, align)| (size.bits, align.bits)),
        );
        self.only_if(is_block, |this| {
            this.change(Change::Life {
                block: pointer.block,
                is_alive: false,
            })
        });
        Ok(())
    }
}
