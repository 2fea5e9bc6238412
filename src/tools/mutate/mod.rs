//! Mutations: small changes to a function, of the kinds by which rewrites go wrong.

mod memory;

pub use memory::memory_mutations;

use crate::ir::{
    BlockId, Compute, Definition, Flag, Flags, Form, Function, Mode, Op, Scalar, Terminator, Type,
    ValueId, VectorOp,
};
use dashu_int::UBig;

#[derive(Clone, Debug, PartialEq)]
pub enum Mutation {
    /// Changes the operation to one of the same form.
    Opcode(ValueId, Op),
    /// Toggles a flag.
    Flag(ValueId, Flag),
    SwapOperands(ValueId),
    /// Adds one to the bits of the first lane of the constant at this operand.
    Constant(ValueId, usize),
    /// Replaces this operand with a value that is defined earlier.
    Operand(ValueId, usize, ValueId),
    DropFreeze(ValueId),
    /// Moves an instruction to the end of the entry block, out from under any guard.
    Hoist(ValueId),
    /// Flips the result's lowest bit when each integer argument is its least signed value.
    SpecialCase,
    Remove(ValueId),
    /// Swaps an instruction with the one before it.
    Earlier(ValueId),
    Claim(memory::Claim),
}

/// Every swap of one opcode for another, with no thought of whether it is plausible.
pub fn opcode_swaps(function: &Function) -> Vec<Mutation> {
    // These cannot be swapped, since their rules for types differ within their form.
    let has_special_types = |op: Op| {
        matches!(
            op,
            Op::ByteSwap
                | Op::Trunc
                | Op::BitCast
                | Op::ExpectWithProbability
                | Op::PowI
                | Op::LLRound
        ) || op.form() == Form::FloatCast
    };
    let mut swaps = Vec::new();
    for (id, compute) in function.computes() {
        if compute.mode != Mode::Lanes || has_special_types(compute.op) {
            continue;
        }
        for &op in Op::ALL.iter() {
            if op != compute.op && op.form() == compute.op.form() && !has_special_types(op) {
                swaps.push(Mutation::Opcode(id, op));
            }
        }
    }
    swaps
}

/// The operations that are most easily mistaken for `op`, such as `sdiv` for `udiv`, or `ule` for
/// `ult`.
fn lookalikes(op: Op) -> impl Iterator<Item = Op> {
    use Op::*;
    const PAIRS: [[Op; 2]; 30] = [
        [UDiv, SDiv],
        [URem, SRem],
        [LShr, AShr],
        [ZExt, SExt],
        [Or, Xor],
        [Eq, Ne],
        [UMax, SMax],
        [UMin, SMin],
        [Ugt, Sgt],
        [Uge, Sge],
        [Ult, Slt],
        [Ule, Sle],
        [Ugt, Uge],
        [Ult, Ule],
        [Sgt, Sge],
        [Slt, Sle],
        [UAddSat, SAddSat],
        [USubSat, SSubSat],
        [UCmp, SCmp],
        [FOeq, FUeq],
        [FOne, FUne],
        [FOlt, FOle],
        [FOgt, FUgt],
        [FOge, FOgt],
        [FUlt, FOlt],
        [MinNum, Minimum],
        [MaxNum, MaximumNum],
        [Round, RoundEven],
        [UIToFP, SIToFP],
        [Fma, FMulAdd],
    ];
    PAIRS
        .into_iter()
        .filter(move |pair| pair.contains(&op))
        .flatten()
        .filter(move |lookalike| *lookalike != op)
}

/// The plausible faults: an extra flag, a lookalike operation, a constant off by one, a lost
/// `freeze`, swapped operands of a shuffle, and a wrong result on one input.
pub fn lesions(function: &Function) -> Vec<Mutation> {
    let mut found = Vec::new();
    for (id, compute) in function.computes() {
        // A reduction or a `vp` intrinsic takes only fast-math flags. Those that allow a rewrite,
        // such as `reassoc`, would leave nothing to decide.
        let is_possible = |flag: &Flag| {
            if Flags::FAST.has(*flag) {
                !Flags::FAST.rewrite_flags().has(*flag)
            } else {
                compute.mode == Mode::Lanes
            }
        };
        found.extend(
            compute
                .op
                .flags_for(&function.values[id].ty)
                .filter(|flag| is_possible(flag) && !compute.flags.has(*flag))
                .map(|flag| Mutation::Flag(id, flag)),
        );
        if compute.mode == Mode::Lanes {
            found.extend(lookalikes(compute.op).map(|op| Mutation::Opcode(id, op)));
        }
        let is_integer = |operand: ValueId| match &function.values[operand].definition {
            Definition::Constant(lanes) => matches!(lanes[..], [Scalar::Int(_), ..]),
            _ => false,
        };
        found.extend(
            (0..compute.free_operands().len())
                .filter(|at| is_integer(compute.operands[*at]))
                .map(|at| Mutation::Constant(id, at)),
        );
    }
    found.extend(
        function
            .instructions()
            .filter(|id| matches!(function.values[*id].definition, Definition::Freeze(_)))
            .map(Mutation::DropFreeze),
    );
    for id in function.instructions() {
        if let Definition::Vector(vector) = &function.values[id].definition
            && vector.op == VectorOp::Shuffle
        {
            found.push(Mutation::SwapOperands(id));
        }
    }
    let returns = function
        .blocks
        .iter()
        .any(|block| matches!(block.terminator, Terminator::Return(_)));
    if returns && matches!(function.result, Type::Int(_)) {
        found.push(Mutation::SpecialCase);
    }
    found
}

/// Mutations that are as likely to be right as wrong: a dropped flag, swapped operands, or a
/// different operand.
pub fn rearrangements(function: &Function) -> Vec<Mutation> {
    let mut found = Vec::new();
    for (id, compute) in function.computes() {
        found.extend(compute.flags.iter().map(|flag| Mutation::Flag(id, flag)));
        let alike = compute.free_operands().len() == 2
            && !matches!(compute.op.form(), Form::Select | Form::CallWithExponent);
        if alike {
            found.push(Mutation::SwapOperands(id));
        }
        let before = function
            .blocks
            .iter()
            .find_map(|block| {
                let at = block.body.iter().position(|value| *value == id)?;
                Some(&block.body[..at])
            })
            .unwrap_or_default();
        for (at, &operand) in compute.free_operands().iter().enumerate() {
            if let Some(replacement) = latest_of_same_type(function, before, operand) {
                found.push(Mutation::Operand(id, at, replacement));
            }
        }
    }
    found
}

/// The last of the parameters and of the instructions `before` that could replace `operand`.
fn latest_of_same_type(
    function: &Function,
    before: &[ValueId],
    operand: ValueId,
) -> Option<ValueId> {
    let parameters = function.parameters.iter().map(|parameter| parameter.value);
    parameters
        .chain(before.iter().copied())
        .rfind(|id| *id != operand && function.values[*id].ty == function.values[operand].ty)
}

/// Hoists of each operation outside the entry block whose operands are available there.
pub fn hoists(function: &Function) -> Vec<Mutation> {
    let is_later = |id: &ValueId| {
        function.blocks.raw[1..]
            .iter()
            .any(|block| block.body.contains(id))
    };
    function
        .computes()
        .filter(|(id, compute)| is_later(id) && !compute.operands.iter().any(is_later))
        .map(|(id, _)| Mutation::Hoist(id))
        .collect()
}

impl Mutation {
    pub fn apply(&self, original: &Function) -> Function {
        let mut function = original.clone();
        let mut change = |id: ValueId, edit: &dyn Fn(&mut Compute)| {
            if let Definition::Compute(compute) = &mut function.values[id].definition {
                edit(compute);
            }
        };
        match *self {
            Mutation::Opcode(id, op) => change(id, &|compute| {
                let allowed = op.flags_for(&original.values[id].ty);
                compute.flags = allowed.filter(|flag| compute.flags.has(*flag)).collect();
                compute.op = op;
            }),
            Mutation::Flag(id, flag) => {
                change(id, &|compute| compute.flags = compute.flags.toggled(flag))
            }
            Mutation::SwapOperands(id) => {
                if let [first, second, ..] = &mut function.values[id].definition.operands_mut()[..]
                {
                    std::mem::swap(*first, *second);
                }
            }
            Mutation::Operand(id, at, replacement) => {
                *function.values[id].definition.operands_mut()[at] = replacement
            }
            Mutation::Remove(id) => function.remove(id),
            Mutation::Earlier(id) => {
                for body in function.blocks.iter_mut().map(|block| &mut block.body) {
                    if let Some(at) = body.iter().position(|value| *value == id) {
                        body.swap(at - 1, at);
                    }
                }
            }
            Mutation::Claim(claim) => claim.toggle(&mut function),
            Mutation::Constant(id, at) => {
                let old = original.values[id].definition.operands()[at];
                let Definition::Constant(lanes) = &original.values[old].definition else {
                    return function;
                };
                let bits = (lanes[0].int().cloned().unwrap_or_default() + 1u8)
                    % (UBig::ONE << original.width(old) as usize);
                // A scalable constant can only be a splat.
                let changed = if original.values[old].ty.is_scalable() {
                    lanes.len()
                } else {
                    1
                };
                let lanes = [&vec![Scalar::Int(bits); changed], &lanes[changed..]].concat();
                let new = function.add_value(
                    String::new(),
                    original.values[old].ty.clone(),
                    Definition::Constant(lanes),
                );
                return Mutation::Operand(id, at, new).apply(&function);
            }
            Mutation::DropFreeze(id) => {
                function.replace_uses(id, original.values[id].definition.operands()[0]);
                function.remove(id);
            }
            Mutation::Hoist(id) => {
                function.remove(id);
                function.blocks[BlockId::ENTRY].body.push(id);
            }
            Mutation::SpecialCase => {
                for block in function.blocks.indices() {
                    add_special_case(&mut function, block);
                }
            }
        }
        function
    }

    pub fn describe(&self, function: &Function) -> String {
        let name = |id: ValueId| function.operand_text(id);
        let op = |id: ValueId| {
            let found = function.computes().find(|(value, _)| *value == id);
            found.map_or("", |(_, compute)| compute.op.name())
        };
        match *self {
            Mutation::Opcode(id, new) => format!("{new} for {} in {}", op(id), name(id)),
            Mutation::Flag(id, flag) => format!("{} on {}", flag.name(), name(id)),
            Mutation::SwapOperands(id) => format!("the operands of {} swapped", name(id)),
            Mutation::Constant(id, at) => {
                let constant = function.values[id].definition.operands()[at];
                let part = match &function.values[constant].ty {
                    Type::Int(_) => "",
                    Type::Float(_) => "the bits of ",
                    ty if ty.is_scalable() => "",
                    _ => "lane 0 of ",
                };
                format!("{part}{} plus one in {}", name(constant), name(id))
            }
            Mutation::Operand(id, _, replacement) => {
                format!("{} as an operand of {}", name(replacement), name(id))
            }
            Mutation::DropFreeze(id) => format!("no freeze in {}", name(id)),
            Mutation::Hoist(id) => format!("{} hoisted", name(id)),
            Mutation::Remove(id) => format!("no `{}`", function.instruction_text(id)),
            Mutation::Earlier(id) => {
                format!("`{}` one place earlier", function.instruction_text(id))
            }
            Mutation::Claim(_) => "a changed attribute or flag".into(),
            Mutation::SpecialCase => "a special case at the least arguments".into(),
        }
    }
}

fn integer_parameters(function: &Function) -> Vec<ValueId> {
    function
        .parameters
        .iter()
        .map(|parameter| parameter.value)
        .filter(|id| matches!(function.values[*id].ty, Type::Int(_)))
        .collect()
}

/// Applies [`Mutation::SpecialCase`] to the block's `ret`, if it has one.
fn add_special_case(function: &mut Function, block: BlockId) {
    let Terminator::Return(Some(result)) = function.blocks[block].terminator else {
        return;
    };
    let ty = function.result.clone();
    let mut is_special = function.add_constant(&Type::Int(1), 1.into());
    for parameter in integer_parameters(function) {
        let width = function.width(parameter);
        let least = function.add_constant(
            &Type::Int(width),
            Scalar::Int(UBig::ONE << (width as usize - 1)),
        );
        let is_least = function.append(block, Type::Int(1), Op::Eq, &[parameter, least]);
        // Frozen, so that the fault shows on that one input and not through poison.
        let is_least = function.insert(
            block,
            function.blocks[block].body.len(),
            Type::Int(1),
            Definition::Freeze(is_least),
        );
        is_special = function.append(block, Type::Int(1), Op::And, &[is_least, is_special]);
    }
    let cast = if ty == Type::Int(1) {
        Op::BitCast
    } else {
        Op::ZExt
    };
    let flip = function.append(block, ty.clone(), cast, &[is_special]);
    let flipped = function.append(block, ty, Op::Xor, &[result, flip]);
    function.blocks[block].terminator = Terminator::Return(Some(flipped));
}

/// The function with each integer argument reduced to the bits of `mask` before it is used.
pub fn masked(original: &Function, mask: u64) -> Function {
    let mut function = original.clone();
    for parameter in integer_parameters(original) {
        let ty = original.values[parameter].ty.clone();
        let mask = function.add_constant(&ty, mask.into());
        let reduced = function.insert(BlockId::ENTRY, 0, ty, Definition::Argument);
        function.replace_uses(parameter, reduced);
        function.values[reduced].definition =
            Definition::Compute(Compute::new(Op::And, Flags::NONE, vec![parameter, mask]));
    }
    function
}
