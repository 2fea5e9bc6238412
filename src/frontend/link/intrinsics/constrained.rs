//! The constrained floating-point intrinsics. LangRef, "Constrained Floating-Point Intrinsics".
//!
//! The rounding mode is a part of the environment, which a call may change. The exceptions that a
//! run raises are gathered, since their number and order are not specified, and are raised at once
//! before each call and at the exit.

use super::Intrinsic;
use crate::frontend::link::builder::{Builder, classes};
use crate::frontend::link::deferral::Deferral;
use crate::frontend::link::originals;
use crate::ir::{
    Access, AddressSpace, BlockId, Builtin, Compute, Definition, Flags, FnAttributes, Form,
    Function, MemoryOp, Op, Rounding, Side, Terminator, Type, ValueId,
};

/// The modes by their metadata, and by their numbers in `llvm.get.rounding`.
const MODES: [(&str, u128, Rounding); 5] = [
    ("round.tonearest", 1, Rounding::NearestEven),
    ("round.towardzero", 0, Rounding::TowardZero),
    ("round.upward", 2, Rounding::Up),
    ("round.downward", 3, Rounding::Down),
    ("round.tonearestaway", 4, Rounding::NearestAway),
];
const MODE: Type = Type::Int(3);
/// From the lowest bit: invalid, division by zero, overflow, underflow and inexact.
const EXCEPTIONS: Type = Type::Int(5);

#[derive(Clone, Copy, PartialEq)]
enum Exceptions {
    Ignore,
    MayTrap,
    Strict,
}

struct Constrained {
    id: ValueId,
    op: Op,
    flags: Flags,
    operands: Vec<ValueId>,
    /// `None` if it takes no rounding mode, and `Some(None)` for `round.dynamic`.
    mode: Option<Option<Rounding>>,
    exceptions: Exceptions,
    /// `fcmps`, for which a quiet NaN is invalid too.
    is_signalling: bool,
}

impl Constrained {
    fn of(intrinsic: &Intrinsic) -> Option<Constrained> {
        let name = intrinsic.name.strip_prefix("experimental.constrained.")?;
        let words = Vec::from_iter(intrinsic.call.site.metadata.iter().map(|(_, word)| &**word));
        let op = match name {
            "fcmp" | "fcmps" => Op::named(&format!("fcmp.{}", words.first()?))?,
            "trunc" => Op::FTrunc,
            _ => Op::named(name).or(Op::named(&format!("llvm.{name}")))?,
        };
        let is_modelled = !op.is_uninterpreted()
            && !matches!(op.form(), Form::CallToInteger | Form::CallWithExponent)
            && op != Op::FMulAdd;
        let mode = words.iter().find(|word| word.starts_with("round."));
        (is_modelled && !intrinsic.has_value_attributes()).then_some(Constrained {
            id: intrinsic.id,
            op,
            flags: intrinsic.call.flags,
            operands: intrinsic.call.arguments().to_vec(),
            mode: mode.map(|word| MODES.iter().find(|(name, ..)| name == word).map(|it| it.2)),
            exceptions: match *words.last()? {
                "fpexcept.ignore" => Exceptions::Ignore,
                "fpexcept.maytrap" => Exceptions::MayTrap,
                _ => Exceptions::Strict,
            },
            is_signalling: name == "fcmps",
        })
    }

    /// The result in one mode.
    fn rounded(&self, b: &mut Builder<'_>, rounding: Rounding, flags: Flags) -> ValueId {
        let (op, rounding) = match self.op {
            Op::Rint | Op::NearbyInt => {
                let op = match rounding {
                    Rounding::NearestEven => Op::RoundEven,
                    Rounding::NearestAway => Op::Round,
                    Rounding::Up => Op::Ceil,
                    Rounding::Down => Op::Floor,
                    Rounding::TowardZero => Op::FTrunc,
                };
                (op, Rounding::default())
            }
            op => (op, rounding),
        };
        let compute = Compute {
            rounding,
            ..Compute::new(op, flags, self.operands.clone())
        };
        b.add(b.ty(self.id), Definition::Compute(compute))
    }

    /// The result in the mode of the environment. With a static mode, it is undefined for that to
    /// be another.
    fn value(&self, b: &mut Builder<'_>, reads_mode: bool) -> ValueId {
        let Some(mode) = self.mode.filter(|_| reads_mode) else {
            return self.rounded(b, Rounding::default(), self.flags);
        };
        let number = b.builtin(Builtin::RoundingMode, &[], MODE);
        if let Some(site) = b.function.values[number].definition.site_mut() {
            site.result.noundef = true;
        }
        // The numbers that name no mode stand for the default.
        let (is_named, default) = (
            b.with_constant(Op::Ule, number, 4),
            b.constant(&MODE, MODES[0].1),
        );
        let number = b.select(is_named, number, default);
        let mut result = None;
        for (_, its_number, rounding) in MODES
            .into_iter()
            .filter(|it| mode.is_none_or(|mode| mode == it.2))
        {
            let (is_current, value) = (
                b.with_constant(Op::Eq, number, its_number),
                self.rounded(b, rounding, self.flags),
            );
            if mode.is_some() {
                b.op(Op::Assume, &[is_current]);
            }
            result = Some(result.map_or(value, |otherwise| b.select(is_current, value, otherwise)));
        }
        result.expect("a mode is in the table")
    }

    /// The exceptions that IEEE 754 has it raise, given its `result`.
    fn raised(&self, b: &mut Builder<'_>, result: ValueId) -> ValueId {
        let floats = Vec::from_iter(
            self.operands
                .iter()
                .copied()
                .filter(|it| b.ty(*it).format().is_some()),
        );
        // A flag that makes the result poison takes back no exception.
        let result = if self.flags == Flags::NONE {
            result
        } else {
            b.freeze(result)
        };
        let never = b.constant(&b.ty(result).with_element(Type::Int(1)), 0);
        let some_operand = |b: &mut Builder<'_>, mask: u16| {
            let tests = Vec::from_iter(floats.iter().map(|it| b.is_in_classes(*it, mask)));
            b.fold(Op::Or, &[&tests[..], &[never]].concat())
        };
        let mut invalid = some_operand(
            b,
            if self.is_signalling {
                classes::NAN
            } else {
                classes::SIGNALLING
            },
        );
        let [
            mut divides_by_zero,
            mut overflows,
            mut underflows,
            mut is_inexact,
        ] = [never; 4];
        if let Op::FPToSI | Op::FPToUI = self.op {
            let (operand, width) = (self.operands[0], b.ty(result).width());
            let wide = b.typed(
                Op::FPToSISat,
                &[operand],
                b.ty(result).with_element(Type::Int(width + 2)),
            );
            let narrow = b.resized(wide, Op::Trunc, width);
            let restored = b.resized(
                narrow,
                if self.op == Op::FPToSI {
                    Op::SExt
                } else {
                    Op::ZExt
                },
                width + 2,
            );
            let causes = [
                b.op(Op::Ne, &[wide, restored]),
                some_operand(b, classes::NAN),
            ];
            invalid = b.fold(Op::Or, &causes);
            let whole = b.op(Op::FTrunc, &[operand]);
            is_inexact = b.op(Op::FOne, &[whole, operand]);
        } else if b.ty(result).format().is_some() {
            let nearest = self.rounded(b, Rounding::default(), Flags::NONE);
            let (is_nan, had_nan) = (
                b.is_in_classes(nearest, classes::NAN),
                some_operand(b, classes::NAN),
            );
            let makes_nan = b.op(Op::Ugt, &[is_nan, had_nan]);
            invalid = b.op(Op::Or, &[invalid, makes_nan]);
            if self.op == Op::FDiv {
                let causes = [
                    b.is_in_classes(floats[0], classes::FINITE & !classes::ZERO),
                    b.is_in_classes(floats[1], classes::ZERO),
                ];
                divides_by_zero = b.fold(Op::And, &causes);
            }
            if self.mode.is_some() && self.op != Op::NearbyInt {
                let [down, up, truncated] = [Rounding::Down, Rounding::Up, Rounding::TowardZero]
                    .map(|it| self.rounded(b, it, Flags::NONE));
                is_inexact = b.op(Op::FOne, &[down, up]);
                if self.op != Op::Rint {
                    let causes = [nearest, result].map(|it| b.is_in_classes(it, classes::INFINITE));
                    let (is_huge, is_tiny) = (
                        b.fold(Op::Or, &causes),
                        b.is_in_classes(truncated, classes::SUBNORMAL | classes::ZERO),
                    );
                    [overflows, underflows] =
                        [is_huge, is_tiny].map(|it| b.op(Op::And, &[it, is_inexact]));
                }
            }
        }
        let mut parts = Vec::new();
        for (happens, bit) in [invalid, divides_by_zero, overflows, underflows, is_inexact]
            .into_iter()
            .zip(0..)
        {
            let lanes = b.lanes(happens);
            let in_some_lane = b.fold(Op::Or, &lanes);
            let wide = b.resized(in_some_lane, Op::ZExt, EXCEPTIONS.width());
            parts.push(b.with_constant(Op::Shl, wide, bit));
        }
        b.fold(Op::Or, &parts)
    }
}

pub fn resolve(functions: &mut [Function; 2], deferral: &Deferral) {
    let all = functions.each_ref().map(|function| {
        Vec::from_iter(Intrinsic::all(function).iter().filter_map(Constrained::of))
    });
    let is_deferred = |side: Side| {
        all[side]
            .iter()
            .all(|it| deferral.has_call(&functions[side], functions[side].call_at(it.id)))
    };
    if Side::BOTH.into_iter().all(is_deferred) {
        return;
    }
    // A source that only states the default mode is correct in no other. The target's statements
    // must be checked.
    let reads_mode = all[Side::Target].iter().any(|it| it.mode.is_some())
        || all[Side::Source].iter().any(|it| {
            it.mode
                .is_some_and(|mode| mode != Some(Rounding::default()))
        });
    // Plain arithmetic is as with `fpexcept.ignore`, which states that nothing reads the
    // exceptions.
    let source_ignores = all[Side::Source]
        .iter()
        .any(|it| it.exceptions == Exceptions::Ignore)
        || functions[Side::Source].operations().any(Op::is_arithmetic);
    let cares = |side: Side| {
        all[side]
            .iter()
            .any(|it| it.exceptions != Exceptions::Ignore)
    };
    let tracks = cares(Side::Source) || cares(Side::Target) && !source_ignores;
    for side in Side::BOTH {
        let function = &mut functions[side];
        let pending = tracks.then(|| add_pending_exceptions(function));
        for operation in &all[side] {
            let mut b = Builder::before(function, operation.id);
            let result = operation.value(&mut b, reads_mode);
            if let Some(pending) = pending {
                let raised = match (operation.exceptions, side) {
                    (Exceptions::Strict, _) => operation.raised(&mut b, result),
                    (Exceptions::Ignore, Side::Source) => b.any(&EXCEPTIONS),
                    _ => {
                        let (all, kept) = (operation.raised(&mut b, result), b.any(&EXCEPTIONS));
                        b.op(Op::And, &[all, kept])
                    }
                };
                // An operation on poison may raise anything, but takes back nothing.
                let raised = b.freeze(raised);
                let earlier = b.load(pending, EXCEPTIONS, Access::aligned(1));
                let all = b.op(Op::Or, &[earlier, raised]);
                b.store(all, pending, Access::aligned(1));
            }
            originals::replace(function, operation.id, Some(result));
        }
        if let Some(pending) = pending {
            raise_before_observers(function, pending);
        }
    }
}

/// Adds a variable for the exceptions that have yet to be raised.
fn add_pending_exceptions(function: &mut Function) -> ValueId {
    let mut spaces = function.values.iter().filter_map(|value| value.ty.space());
    let space = spaces
        .find(|space| space.number == 0)
        .unwrap_or(AddressSpace::DEFAULT);
    let mut b = Builder::at(function, BlockId::ENTRY, 0);
    let (one, none) = (b.constant(&Type::Int(32), 1), b.constant(&EXCEPTIONS, 0));
    let pending = b.memory(
        MemoryOp::Alloca {
            element: "i5".into(),
            size: 1,
            align: 1,
        },
        &[one],
        Type::Pointer(space),
    );
    b.store(none, pending, Access::aligned(1));
    b.function.names[pending] = "exceptions".into();
    pending
}

fn raise_before_observers(function: &mut Function, pending: ValueId) {
    let raise = |mut b: Builder<'_>| {
        let (raised, none) = (
            b.load(pending, EXCEPTIONS, Access::aligned(1)),
            b.constant(&EXCEPTIONS, 0),
        );
        b.builtin(Builtin::RaiseExceptions, &[raised], Type::Void);
        b.store(none, pending, Access::aligned(1));
    };
    let may_observe = |(id, call): &(ValueId, &crate::ir::Call)| {
        let untouched = FnAttributes::READS_NO_INACCESSIBLE | FnAttributes::WRITES_NO_INACCESSIBLE;
        call.form != crate::ir::CallForm::Builtin(Builtin::RoundingMode)
            && !function
                .call_attributes(*id, call)
                .fn_attributes
                .contains(untouched | FnAttributes::NOUNWIND)
    };
    let traps = function
        .instructions()
        .filter(|id| function.values[*id].definition == Definition::Trap);
    for id in Vec::from_iter(
        function
            .calls()
            .filter(may_observe)
            .map(|(id, _)| id)
            .chain(traps),
    ) {
        let (block, place) = function.locate(id).expect("a call is in a block");
        raise(Builder::at(function, block, place));
    }
    for block in function.blocks.indices() {
        if let Terminator::Return(_) | Terminator::Resume(_) = function.blocks[block].terminator {
            let end = function.blocks[block].body.len();
            raise(Builder::at(function, block, end));
        }
    }
}
