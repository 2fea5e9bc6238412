//! Looks behind a difference, so that one which is accepted or in the baseline hides no other.
//!
//! The difference is taken out of the target, and the function is checked again.

use super::record::{RootCause, Site};
use super::{Category, Checker, Record};
use crate::frontend::input::Case;
use crate::ir::{
    Attributes, Definition, Flag, Function, MemoryInstruction, MemoryOp, OffsetFlags, Pair,
};
use crate::ir::{FnAttributes, Terminator, Usage, ValueId};
use crate::proof::verdict::Limit;
use crate::rung::evidence::{Kind, Undef};
use std::sync::Arc;

/// So many differences are taken out of one function.
pub const MOST_TAKEN_OUT: u32 = 3;

/// Takes out the attribute that a rule is named for.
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
            (pointer.dereferenceable, pointer.dereferenceable_or_null) = (0, 0)
        }
        "initializes" => pointer.initializes.clear(),
        "captures" => pointer.usage -= Usage::CAPTURES_NONE,
        _ => {
            pointer.usage -= Usage::NAMED
                .iter()
                .filter(|(_, name)| *name == rule)
                .map(|(usage, _)| *usage)
                .collect()
        }
    }
}

fn promises_named(rule: &str) -> FnAttributes {
    let named = FnAttributes::NAMED
        .iter()
        .filter(|(_, name)| *name == rule)
        .map(|(promise, _)| *promise);
    named
        .chain((rule == "memory").then_some(FnAttributes::MEMORY))
        .collect()
}

fn drop_from_instruction(definition: &mut Definition, rule: &str) {
    let flag = Flag::ALL.into_iter().find(|flag| flag.name() == rule);
    if let Some(flag) = flag.filter(|flag| definition.flags().has(*flag)) {
        definition.toggle(flag);
    }
    match (&mut *definition, rule) {
        (Definition::Memory(MemoryInstruction { op, .. }), _) => match (op, rule) {
            (MemoryOp::Offset { flags, .. }, "inbounds") => *flags -= OffsetFlags::INBOUNDS,
            (MemoryOp::Offset { flags, .. }, "nusw") => {
                *flags -= OffsetFlags::INBOUNDS | OffsetFlags::NUSW
            }
            (MemoryOp::Offset { flags, .. }, "nuw") => *flags -= OffsetFlags::NUW,
            (MemoryOp::Compare(_, flags), "samesign") => *flags = Default::default(),
            (MemoryOp::Load(access) | MemoryOp::Store(access), "align") => access.align = 1,
            (MemoryOp::Load(access) | MemoryOp::Store(access), "tbaa") => access.aliasing = None,
            _ => {}
        },
        (Definition::Call(call), _) => call.fn_attributes -= promises_named(rule),
        _ => {}
    }
    if let Some(site) = definition.site_mut() {
        site.arguments
            .iter_mut()
            .chain([&mut site.result])
            .for_each(|attributes| drop_attribute(attributes, rule));
        site.ranges.retain(|_| rule != "range");
    }
}

/// From the header, and from the declarations of its callees.
fn drop_from_headers(target: &mut Function, rule: &str) {
    target.fn_attributes -= promises_named(rule);
    let parameters = target
        .parameters
        .iter_mut()
        .map(|parameter| &mut parameter.attributes);
    parameters
        .chain([&mut target.result_attributes])
        .for_each(|attributes| drop_attribute(attributes, rule));
    for declared in target
        .globals
        .iter_mut()
        .filter_map(|global| Arc::make_mut(global).declaration.as_mut())
    {
        declared.fn_attributes -= promises_named(rule);
        declared
            .parameters
            .iter_mut()
            .chain([&mut declared.result])
            .for_each(|attributes| drop_attribute(attributes, rule));
    }
}

/// The source's value in the target, if it is a constant or a parameter.
fn carried_over(source: &Function, id: ValueId, target: &mut Function) -> Option<ValueId> {
    let value = &source.values[id];
    match source
        .parameters
        .iter()
        .position(|parameter| parameter.value == id)
    {
        Some(at) => Some(target.parameters[at].value),
        None => matches!(value.definition, Definition::Constant(_))
            .then(|| target.add_value(String::new(), value.ty.clone(), value.definition.clone())),
    }
}

/// Gives an instruction of the target the operation, the constants and the parameters of the source's.
fn copy_instruction(
    source: &Function,
    original: ValueId,
    target: &mut Function,
    id: ValueId,
) -> Option<()> {
    let (mut copy, kept) = (
        source.values[original].definition.clone(),
        target.values[id].definition.operands(),
    );
    let is_alike = matches!(
        (&copy, &target.values[id].definition),
        (Definition::Compute(_), Definition::Compute(_))
            | (Definition::Memory(_), Definition::Memory(_))
    );
    let is_call = matches!((&copy, &target.values[id].definition), (Definition::Call(first), Definition::Call(second)) if first.form == second.form);
    ((is_alike || is_call)
        && source.values[original].ty == target.values[id].ty
        && copy.operands().len() == kept.len())
    .then_some(())?;
    for (operand, kept) in copy.operands_mut().into_iter().zip(kept) {
        let is_of_its_type = source.values[*operand].ty == target.values[kept].ty;
        *operand = carried_over(source, *operand, target).or(is_of_its_type.then_some(kept))?;
    }
    target.values[id].definition = copy;
    Some(())
}

/// The target without the difference. `None` if it cannot be told what that would be.
fn taken_out(pair: &Pair, cause: &RootCause) -> Option<Function> {
    let find = |function: &Function, text: &str| {
        function
            .instructions()
            .find(|id| function.instruction_text(*id) == text)
    };
    let (mut target, place) = ((*pair.target).clone(), &cause.target.as_ref()?.instruction);
    let is_changed = |target: &Function| !target.is_identical_to(&pair.target);
    let id = find(&target, place);
    if let Some(rule) = &cause.rule {
        id.into_iter()
            .for_each(|id| drop_from_instruction(&mut target.values[id].definition, rule));
        if !is_changed(&target) {
            drop_from_headers(&mut target, rule);
        }
    }
    if !is_changed(&target) {
        let original = &cause.source.as_ref()?.instruction;
        if cause.site == Site::Return {
            let block = |function: &Function, text: &str| {
                function
                    .blocks
                    .indices()
                    .find(|at| function.terminator_text(*at) == text)
            };
            let (result, at) = (
                pair.source.blocks[block(&pair.source, original)?]
                    .terminator
                    .operand()?,
                block(&target, place)?,
            );
            target.blocks[at].terminator =
                Terminator::Return(Some(carried_over(&pair.source, result, &mut target)?));
        } else {
            copy_instruction(
                &pair.source,
                find(&pair.source, original)?,
                &mut target,
                id?,
            )?;
        }
        target.renumber();
    }
    is_changed(&target).then_some(target)
}

impl Checker {
    /// What is found once the difference of `record` is taken out, and so on. The last is undecided unless what is left
    /// of the function is proved.
    fn behind(&self, record: &Record, first: &Case) -> Vec<Record> {
        let (mut found, mut checker, mut case) = (Vec::new(), self.clone(), first.clone());
        let mut why = format!("{MOST_TAKEN_OUT} differences were taken out, and more remain");
        for _ in 0..MOST_TAKEN_OUT {
            let last = found.last().unwrap_or(record);
            let needs_undef = last
                .report
                .counterexample
                .as_ref()
                .is_some_and(|found| found.kind == Kind::Undef);
            if needs_undef && checker.options.undef != Undef::None {
                checker = checker.without_undef();
            } else if let Some(target) = case
                .pair()
                .zip(last.root_cause.as_ref())
                .and_then(|(pair, cause)| taken_out(pair, cause))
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
            match next.category {
                Category::Different => found.push(next),
                category if category.passes() => return found,
                _ => {
                    why = format!(
                        "without the difference it is undecided: {}",
                        next.report.reason.unwrap_or_default()
                    );
                    break;
                }
            }
        }
        let rest = Record {
            further: Vec::new(),
            reproduction: None,
            ..record.clone()
        };
        let rest = rest.undecided(
            Limit::Evidence,
            format!("a known difference may hide another, since {why}"),
        );
        // Its listings let a baseline tell that the function has not changed since.
        found.push(Record {
            listings: record.listings.clone(),
            ..rest
        });
        found
    }

    /// Adds what lies behind each of the record's differences to its further findings.
    pub fn look_further(&self, mut record: Record) -> Record {
        let mut earlier = std::mem::take(&mut record.further);
        let behind = |finding: &mut Record| {
            finding
                .refuted
                .take()
                .map_or(Vec::new(), |case| self.behind(finding, &case))
        };
        let found: Vec<Record> = [&mut record]
            .into_iter()
            .chain(&mut earlier)
            .flat_map(behind)
            .collect();
        record.further = [earlier, found].concat();
        record
    }
}
