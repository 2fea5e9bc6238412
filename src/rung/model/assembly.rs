//! Shows the run of a lifted function as the machine instructions that it stands for.

use crate::ir::machine::MachineCode;
use crate::rung::evidence::{Counterexample, LiftedRun, Step};

/// The machine instruction that a step belongs to, if any.
fn origin(code: &MachineCode, step: &Step) -> Option<usize> {
    let last_of_block = || {
        code.blocks
            .get(&step.instruction.block?)?
            .clone()
            .next_back()
    };
    step.instruction
        .value
        .map_or_else(last_of_block, |id| code.origins.get(&id).copied())
}

fn listed(code: &MachineCode, at: usize) -> Step {
    let instruction = &code.instructions[at];
    let is_new_line = at == 0 || code.instructions[at - 1].line != instruction.line;
    let line = instruction
        .line
        .as_ref()
        .filter(|_| is_new_line)
        .map(|it| format!("  ({it})"));
    Step::new(&format!("{instruction}{}", line.unwrap_or_default()))
}

/// The instructions, and for each of `lifted` its position among them.
fn as_assembly(code: &MachineCode, lifted: &[Step]) -> (Vec<Step>, Vec<usize>) {
    let (mut steps, mut positions) = (Vec::<Step>::new(), Vec::new());
    // The last instruction that is listed of the block that is running.
    let mut shown: Option<usize> = None;
    for step in lifted {
        match origin(code, step) {
            Some(at) => {
                let block = code
                    .blocks
                    .values()
                    .find(|it| it.contains(&at))
                    .map_or(at, |it| it.start);
                let first = shown
                    .filter(|it| (block..=at).contains(it))
                    .map_or(block, |it| it + 1);
                steps.extend((first..=at).map(|it| listed(code, it)));
                shown = step.instruction.value.map(|_| at);
            }
            None if step.instruction.function.is_none()
                || steps.is_empty() && step.cause.is_some() =>
            {
                steps.push(Step::new(&step.instruction.text));
            }
            None => {}
        }
        positions.push(steps.len().saturating_sub(1));
        let Some(last) = steps.last_mut() else {
            continue;
        };
        let id = step.instruction.value;
        let register = origin(code, step).and_then(|at| code.instructions[at].result.as_ref());
        match register.filter(|(_, held)| Some(*held) == id) {
            Some((register, _)) => last.value = format!("{register} = {}", step.value),
            None if positions.len() == lifted.len() => last.value.clone_from(&step.value),
            None => {}
        }
        let check = id
            .and_then(|it| code.checks.get(&it))
            .filter(|_| step.instruction.is_ub);
        last.cause = check
            .map(ToString::to_string)
            .or(step.cause.clone())
            .or(last.cause.take());
        last.choice = step.choice.clone().or(last.choice.take());
    }
    (steps, positions)
}

/// Replaces each run of machine code by its assembly, and keeps the lifted run for finding a root cause.
pub fn show_assembly(found: &mut Counterexample) {
    for (run, kept) in [&mut found.source_run, &mut found.target_run]
        .into_iter()
        .zip(&mut found.lifted_runs)
    {
        let Some(code) = run
            .iter()
            .find_map(|it| it.instruction.function.as_ref()?.machine.clone())
        else {
            continue;
        };
        let (assembly, positions) = as_assembly(&code, run);
        let mut steps = std::mem::replace(run, assembly);
        if let Some(last) = steps.last_mut()
            && let Some(check) = last.instruction.value.and_then(|it| code.checks.get(&it))
        {
            last.instruction.rule = Some(check.rule());
        }
        *kept = Some(LiftedRun { steps, positions });
    }
}
