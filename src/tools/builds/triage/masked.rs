//! Looks for what a difference masks, so that one which is accepted or in the baseline cannot hide
//! a second.
//!
//! The difference is undone in the target, and the function is checked again. Undoing is a guess: a
//! wrong one only leaves a difference, or an undecided result, in the record.

use crate::frontend::input::Case;
use crate::ir::{
    Attributes, Definition, Flag, FnAttributes, Function, MemoryInstruction, MemoryOp, OffsetFlags,
    Pair, Terminator, Usage, ValueId,
};
use crate::proof::verdict::Limit;
use crate::rung::evidence::{Kind, Undef};
use crate::tools::builds::{Category, Checker, Record};
use crate::tools::root_cause::{Location, RootCause, Site};
use std::sync::Arc;

/// At most this many differences are undone in one function.
const MOST_UNDONE: u32 = 3;

/// Removes the attribute that `rule` names from a parameter, an argument or a result.
fn drop_attribute(attributes: &mut Attributes, rule: &str) {
    let pointer = &mut attributes.pointer;
    match rule {
        "noundef" => attributes.noundef = false,
        "range" => attributes.range = None,
        "nofpclass" => attributes.nofpclass = 0,
        "returned" => attributes.returned = false,
        "nonnull" => pointer.nonnull = false,
        "align" if pointer.pointee.is_none() => pointer.align = 0,
        "dereferenceable" | "dereferenceable_or_null" => {
            pointer.dereferenceable = 0;
            pointer.dereferenceable_or_null = 0;
        }
        "initializes" => pointer.initializes.clear(),
        "captures" => pointer.usage -= Usage::CAPTURES_NONE,
        _ => {
            for (usage, name) in Usage::NAMED {
                if name == rule {
                    pointer.usage -= usage;
                }
            }
        }
    }
}

fn fn_attributes_named(rule: &str) -> FnAttributes {
    if rule == "memory" {
        return FnAttributes::MEMORY;
    }
    let named = FnAttributes::NAMED.iter().filter(|(_, name)| *name == rule);
    named.map(|(attribute, _)| *attribute).collect()
}

/// Removes the flag, attribute or metadata that `rule` names from one instruction.
fn drop_from_instruction(definition: &mut Definition, rule: &str) {
    if let Some(flag) = Flag::ALL.into_iter().find(|flag| flag.name() == rule)
        && definition.flags().has(flag)
    {
        definition.toggle(flag);
    }
    match definition {
        Definition::Memory(MemoryInstruction { op, .. }) => match (op, rule) {
            (MemoryOp::Gep { flags, .. }, "inbounds") => *flags -= OffsetFlags::INBOUNDS,
            (MemoryOp::Gep { flags, .. }, "nusw") => {
                *flags -= OffsetFlags::INBOUNDS | OffsetFlags::NUSW
            }
            (MemoryOp::Gep { flags, .. }, "nuw") => *flags -= OffsetFlags::NUW,
            (MemoryOp::Compare(_, flags), "samesign") => *flags = Default::default(),
            (MemoryOp::Load(access) | MemoryOp::Store(access), "align") => access.align = 1,
            (MemoryOp::Load(access) | MemoryOp::Store(access), "tbaa") => access.aliasing = None,
            _ => {}
        },
        Definition::Call(call) => call.fn_attributes -= fn_attributes_named(rule),
        _ => {}
    }
    if let Some(site) = definition.site_mut() {
        for attributes in site.arguments.iter_mut().chain([&mut site.result]) {
            drop_attribute(attributes, rule);
        }
        if rule == "range" {
            site.ranges.clear();
        }
    }
}

/// Removes the attribute that `rule` names from the function's signature and from its callees'.
fn drop_from_signatures(target: &mut Function, rule: &str) {
    target.fn_attributes -= fn_attributes_named(rule);
    for parameter in &mut target.parameters {
        drop_attribute(&mut parameter.attributes, rule);
    }
    drop_attribute(&mut target.result_attributes, rule);
    for global in &mut target.globals {
        if let Some(callee) = &mut Arc::make_mut(global).declaration {
            callee.fn_attributes -= fn_attributes_named(rule);
            for attributes in callee.parameters.iter_mut().chain([&mut callee.result]) {
                drop_attribute(attributes, rule);
            }
        }
    }
}

/// The target's equivalent of a value of the source, if that is a constant or a parameter.
fn import_value(source: &Function, id: ValueId, target: &mut Function) -> Option<ValueId> {
    if let Some(at) = source
        .parameters
        .iter()
        .position(|parameter| parameter.value == id)
    {
        return Some(target.parameters[at].value);
    }
    let value = &source.values[id];
    matches!(value.definition, Definition::Constant(_))
        .then(|| target.add_value(String::new(), value.ty.clone(), value.definition.clone()))
}

/// Gives an instruction of the target the operation of one of the source, and those of its operands
/// that are constants or parameters. Fails if the two have different shapes.
fn copy_instruction(
    source: &Function,
    src: ValueId,
    target: &mut Function,
    tgt: ValueId,
) -> Option<()> {
    let mut copy = source.values[src].definition.clone();
    let tgt_operands = target.values[tgt].definition.operands();
    let is_same_kind = match (&copy, &target.values[tgt].definition) {
        (Definition::Compute(_), Definition::Compute(_))
        | (Definition::Memory(_), Definition::Memory(_)) => true,
        (Definition::Call(src_call), Definition::Call(tgt_call)) => src_call.form == tgt_call.form,
        _ => false,
    };
    if !is_same_kind
        || source.values[src].ty != target.values[tgt].ty
        || copy.operands().len() != tgt_operands.len()
    {
        return None;
    }
    for (operand, tgt_operand) in copy.operands_mut().into_iter().zip(tgt_operands) {
        *operand = match import_value(source, *operand, target) {
            Some(imported) => imported,
            None if source.values[*operand].ty == target.values[tgt_operand].ty => tgt_operand,
            None => return None,
        };
    }
    target.values[tgt].definition = copy;
    Some(())
}

/// The target with the difference undone, or `None` if it is not clear how to undo it.
///
/// It tries three things in turn: dropping the broken flag or attribute from the instruction,
/// dropping it from the signatures, and copying the source's instruction.
fn undone(pair: &Pair, cause: &RootCause) -> Option<Function> {
    let tgt_location = cause
        .target
        .as_ref()
        .filter(|_| !pair.is_machine_code())?
        .location;
    let mut target = (*pair.target).clone();
    let is_changed = |target: &Function| !target.is_identical_to(&pair.target);
    if let Some(rule) = &cause.rule {
        if let Some(Location::Instruction(id)) = tgt_location {
            drop_from_instruction(&mut target.values[id].definition, rule);
        }
        if !is_changed(&target) {
            drop_from_signatures(&mut target, rule);
        }
    }
    if !is_changed(&target) {
        match (cause.source.as_ref()?.location?, tgt_location?) {
            (Location::Terminator(src), Location::Terminator(tgt))
                if cause.site == Site::Return =>
            {
                let result = pair.source.blocks[src].terminator.operand()?;
                let result = import_value(&pair.source, result, &mut target)?;
                target.blocks[tgt].terminator = Terminator::Return(Some(result));
            }
            (Location::Instruction(src), Location::Instruction(tgt)) => {
                copy_instruction(&pair.source, src, &mut target, tgt)?;
            }
            _ => return None,
        }
        target.renumber();
    }
    is_changed(&target).then_some(target)
}

/// What is found when the difference in `record` is undone, and then the next one, and so on. The
/// last finding is undecided unless what remains of the function is proved.
fn masked_by(record: &Record, mut case: Case, checker: &Checker) -> Vec<Record> {
    let mut checker = checker.clone();
    let mut findings = Vec::new();
    let mut why = format!("{MOST_UNDONE} differences were taken out, and more remain");
    for _ in 0..MOST_UNDONE {
        let last = findings.last().unwrap_or(record);
        let found = last.report.counterexample.as_ref();
        let needs_undef = found.is_some_and(|found| found.kind == Kind::Undef);
        if needs_undef && checker.options.undef != Undef::None {
            checker = checker.without_undef();
        } else if let (Some(pair), Some(cause)) = (case.pair(), &last.root_cause)
            && let Some(target) = undone(pair, cause)
        {
            case = case.retargeted(target);
        } else {
            why = "rungs cannot take the difference out".into();
            break;
        }
        let next = Record {
            blame: record.blame,
            pass: record.pass.clone(),
            refuted: None,
            ..checker.check(&case)
        };
        if next.category.passes() {
            return findings;
        }
        if next.category != Category::Different {
            let reason = next.report.reason.unwrap_or_default();
            why = format!("without the difference it is undecided: {reason}");
            break;
        }
        findings.push(next);
    }
    let rest = Record {
        further: Vec::new(),
        reproduction: None,
        ..record.clone()
    };
    let reason = format!("a known difference may hide another, since {why}");
    findings.push(Record {
        // With the listings, a baseline can tell that the function has not changed since.
        listings: record.listings.clone(),
        ..rest.undecided(Limit::Evidence, reason)
    });
    findings
}

/// Adds what each of the record's differences masks to its further findings.
pub fn with_masked_findings(mut record: Record, checker: &Checker) -> Record {
    let mut further = std::mem::take(&mut record.further);
    let mut masked = Vec::new();
    for finding in [&mut record].into_iter().chain(&mut further) {
        if let Some(case) = finding.refuted.take() {
            masked.extend(masked_by(finding, *case, checker));
        }
    }
    further.extend(masked);
    record.further = further;
    record
}
