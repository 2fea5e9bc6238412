//! Runs rounds until one finds nothing new.

use super::body::{Body, StackObject, Unlifted};
use super::callees::Callees;
use super::control_flow::{ControlFlow, Input, Tables};
use super::demand::Demand;
use super::frame::FrameUse;
use super::round::{Findings, Plan, Round};
use super::summaries::Summaries;
use crate::frontend::machine::object::{Object, Symbol};
use crate::ir::machine::{Home, Passing, Prototype};

const MAX_ROUNDS: usize = 200;

struct Driver<'d> {
    input: Input<'d>,
    signature: (&'d Prototype, &'d Passing),
    tables: Tables,
    flow: ControlFlow,
    plan: Plan,
    rounds: usize,
}

/// `place` says where the stack objects lie. It is called at most once.
pub fn lift(
    (object, summaries): (&Object, &Summaries),
    function: &Symbol,
    prototype: &Prototype,
    callees: &Callees,
    place: &mut dyn FnMut(&FrameUse) -> Vec<StackObject>,
) -> Result<Body, Unlifted> {
    if prototype.fixed.is_some() {
        return Err(Unlifted::Whole("a variadic signature".into()));
    }
    let passing = prototype
        .passing(object.processor)
        .map_err(Unlifted::Whole)?;
    let input = Input {
        object,
        summaries,
        callees,
        entry: function.address.unwrap_or_default(),
    };
    let tables = Tables::default();
    let mut driver = Driver {
        input,
        signature: (prototype, &passing),
        flow: ControlFlow::new(input, &tables)?,
        tables,
        plan: Plan::default(),
        rounds: 0,
    };
    for slot in &passing.arguments {
        if let (Home::Stack(offset), Some(size)) = (slot.home, slot.copied_bytes) {
            let argument = Some(slot.pieces[0].lane);
            driver.plan.objects.push(StackObject {
                offset: offset as i64,
                size,
                name: None,
                argument,
            });
        }
    }
    let (mut body, findings) = driver.converge()?;
    let usage = FrameUse::of(&mut body, &findings, object);
    if !usage.taken.is_empty() {
        let mut objects = place(&usage);
        objects.sort_by_key(|it| it.offset);
        let are_apart = objects
            .windows(2)
            .all(|pair| pair[0].offsets().end <= pair[1].offset);
        if !are_apart || !objects.iter().all(|it| usage.has_room(&it.offsets())) {
            return Err(Unlifted::Whole(
                "stack objects that do not fit its frame".into(),
            ));
        }
        driver.plan.objects.extend(objects);
        driver.plan.varying.clear();
        body = driver.converge()?.0;
    }
    Demand::of(&mut body, true).plan_cuts(&mut body, &mut driver.plan);
    driver.plan.varying.clear();
    let (body, findings) = driver.converge()?;
    findings.error.map_or(Ok(body), Err)
}

impl Driver<'_> {
    fn converge(&mut self) -> Result<(Body, Findings), Unlifted> {
        loop {
            self.rounds += 1;
            if self.rounds > MAX_ROUNDS {
                return Err(Unlifted::Whole(format!(
                    "loops and jump tables that take over {MAX_ROUNDS} rounds to lift"
                )));
            }
            let mut round = Round::new(self.input, &self.flow, &self.plan, self.signature);
            let varying = round.run();
            let Round { body, findings, .. } = round;
            if !varying.is_empty() {
                for (header, range) in varying {
                    self.plan.add_varying(header, range);
                }
            } else if self.add_targets(&findings.tables) {
                self.flow = ControlFlow::new(self.input, &self.tables)?;
                self.plan = Plan {
                    objects: std::mem::take(&mut self.plan.objects),
                    ..Plan::default()
                };
            } else {
                return Ok((body, findings));
            }
        }
    }

    /// Gives whether any is new.
    fn add_targets(&mut self, found: &Tables) -> bool {
        let mut is_new = false;
        for (jump, targets) in found {
            let known = self.tables.entry(*jump).or_default();
            for target in targets {
                if !known.contains(target) {
                    known.push(*target);
                    is_new = true;
                }
            }
        }
        is_new
    }
}
