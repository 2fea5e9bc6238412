//! Has the real bytes of a function repeat a script, which may be that of the opposite function.

use super::monitor::{Monitor, Registers, Runner, Stop};
use crate::ir::machine::{Image, MachineCode, Passing, Processor, Prototype, Register};
use crate::ir::{Cell, Function, Global, quoted};
use crate::rung::clang::{Declined, Departure, UnmetNeed};
use crate::rung::evidence::script::{LaneValue, Place, Script, ScriptStep};
use crate::rung::process::RunError;
use fastrand::Rng;
use std::collections::BTreeMap;
use std::sync::Arc;

/// How many calls of the C library a run may make between two steps of its script.
const MAX_LIBRARY_CALLS: usize = 1 << 16;
/// Nothing is mapped there, so a return stops the code.
pub const RETURN_ADDRESS: u64 = 0x7000_0000;
/// Where `malloc` starts to allocate, and how much it has.
pub const HEAP: u64 = 0x6800_0000;

/// Why a play ends before its script does.
pub enum End {
    Departs(Departure),
    Declined(Declined),
}

impl From<Departure> for End {
    fn from(departure: Departure) -> End {
        End::Departs(departure)
    }
}

impl From<Declined> for End {
    fn from(declined: Declined) -> End {
        End::Declined(declined)
    }
}

impl From<RunError> for End {
    fn from(error: RunError) -> End {
        End::Declined(error.into())
    }
}

pub struct Player<'p> {
    pub processor: Processor,
    pub monitor: Monitor,
    pub image: Image,
    function: &'p Function,
    code: &'p MachineCode,
    pub junk: Rng,
    pub on_entry: Registers,
    /// The address and the bytes of the frame of the function's caller.
    pub callers_frame: (u64, Vec<u8>),
    pub next_free: u64,
    /// What to add to an address of the model in each object that has been located.
    shifts: BTreeMap<u32, u64>,
    /// The constants of which any copy will do, each with its start in the model.
    constants: BTreeMap<u32, (u64, &'p Global)>,
}

/// Runs the code of `function`, which has been linked, on a script of the function with these `globals`.
/// Gives how it departs from the script, if it does.
pub fn play(
    runner: &Runner,
    function: &Function,
    script: &Script,
    globals: &[Arc<Global>],
) -> Result<Option<Departure>, Declined> {
    let code = function
        .machine
        .as_deref()
        .expect("only machine code has bytes");
    let mut player = Player {
        processor: runner.processor,
        image: code.loader.load().map_err(Declined::UnsafeToRun)?,
        monitor: runner.start()?,
        function,
        code,
        junk: Rng::with_seed(0),
        on_entry: Registers::default(),
        callers_frame: (0, Vec::new()),
        next_free: HEAP,
        shifts: BTreeMap::new(),
        constants: BTreeMap::new(),
    };
    match player.load().and_then(|()| player.follow(script, globals)) {
        Ok(()) => Ok(None),
        Err(End::Departs(departure)) => Ok(Some(departure)),
        Err(End::Declined(declined)) => Err(declined),
    }
}

impl<'p> Player<'p> {
    fn load(&mut self) -> Result<(), End> {
        for segment in &self.image.segments {
            self.monitor
                .map(segment.address..segment.address + segment.size)?;
            self.monitor.write(segment.address, &segment.bytes)?;
        }
        for segment in self.image.segments.iter().filter(|it| it.is_code) {
            self.monitor
                .make_code(segment.address..segment.address + segment.size)?;
        }
        Ok(self.monitor.set_thread_pointer(self.image.thread_pointer)?)
    }

    /// Reads on behalf of a callee, which would fault where nothing is mapped.
    pub fn read(&mut self, address: u64, size: u64) -> Result<Vec<u8>, End> {
        match self.monitor.has_data_at(address, size) {
            true => Ok(self.monitor.read(address, size)?),
            false => Err(Departure::Traps.into()),
        }
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), End> {
        match self.monitor.has_data_at(address, bytes.len() as u64) {
            true => Ok(self.monitor.write(address, bytes)?),
            false => Err(Departure::Traps.into()),
        }
    }

    fn passing(&self, prototype: Option<&Prototype>) -> Result<Passing, End> {
        let prototype = prototype.map(|it| Prototype {
            lowered_for: self.code.prototype.lowered_for,
            ..it.clone()
        });
        let passing = prototype.and_then(|it| it.passing(self.processor).ok());
        let is_plain = |it: &Passing| it.arguments.iter().all(|slot| slot.copied_bytes.is_none());
        passing
            .filter(is_plain)
            .ok_or(Declined::UnmetNeed(UnmetNeed::Callee).into())
    }

    fn address_of(&self, place: &Place) -> Option<u64> {
        let shift = place
            .relocated_object
            .map_or(Some(&0), |it| self.shifts.get(&it))?;
        Some(place.address.wrapping_add(*shift))
    }

    fn bits_of(&mut self, lanes: &[LaneValue]) -> Vec<u128> {
        let bits = |lane: &LaneValue| match lane {
            LaneValue::Bits(_, bits) => bits.try_into().unwrap_or_default(),
            LaneValue::Pointer(place) => place.address.into(),
            LaneValue::Any(_) => self.junk.u128(..),
        };
        lanes.iter().map(bits).collect()
    }

    fn follow(&mut self, script: &Script, globals: &'p [Arc<Global>]) -> Result<(), End> {
        let own = self.passing(Some(&self.code.prototype))?;
        let (mut arguments, mut call) = (Vec::new(), (Passing::default(), Vec::new()));
        let mut callee = "";
        for step in script {
            match step {
                ScriptStep::Map(range) => self.monitor.map(range.clone())?,
                ScriptStep::Globals(starts) => self.locate_globals(starts, globals),
                ScriptStep::Put(place, byte) => {
                    self.address_of(place)
                        .map_or(Ok(()), |it| self.write(it, &[*byte]))?;
                }
                ScriptStep::Holds(place, byte) => {
                    if let Some(address) = self.address_of(place) {
                        let found = self.read(address, 1)?[0];
                        expect(
                            found.into(),
                            (*byte).into(),
                            &format!("in memory at {:#x}", place.address),
                        )?;
                    }
                }
                ScriptStep::Enter(lanes) => {
                    arguments = self.bits_of(lanes);
                    self.enter(&own, &arguments)?;
                }
                ScriptStep::Calls(name, lanes, prototype) => {
                    let passing = self.passing(prototype.as_deref())?;
                    self.run_to_call(name, lanes.last())?;
                    callee = name;
                    self.check_call(
                        name,
                        &passing,
                        prototype.as_ref().is_some_and(|it| it.fixed.is_some()),
                    )?;
                    let found = self.take(&passing.arguments)?;
                    self.expect_lanes(&found, lanes, &format!("to {name}"))?;
                    call = (passing, found);
                }
                ScriptStep::Answer(lanes) => {
                    let (passing, passed) = &call;
                    self.leave_callee()?;
                    self.clobber(Some(callee));
                    let result = self.bits_of(lanes);
                    self.put(&passing.result, &result)?;
                    if let Some(lane) = passing.returned_lane {
                        self.monitor
                            .registers
                            .set(Register::General(0), passed[lane]);
                    }
                }
                ScriptStep::Returns(lanes) => {
                    if self.run(None)? != RETURN_ADDRESS {
                        return Err(Departure::OtherCall.into());
                    }
                    self.check_return(&own, &arguments)?;
                    let found = self.take(&own.result)?;
                    self.expect_lanes(&found, lanes, "as its result")?;
                }
            }
        }
        Ok(())
    }

    fn locate_globals(&mut self, starts: &[LaneValue], globals: &'p [Arc<Global>]) {
        for (start, global) in starts.iter().zip(globals) {
            let LaneValue::Pointer(Place {
                relocated_object: Some(object),
                address,
            }) = *start
            else {
                continue;
            };
            if global.is_local && global.contents.is_some() {
                self.constants.insert(object, (address, global));
            } else if let Some(real) = self.image.globals.get(&global.name) {
                self.shifts.insert(object, real.wrapping_sub(address));
            }
        }
    }

    fn run_to_call(&mut self, name: &str, last_lane: Option<&LaneValue>) -> Result<(), End> {
        let callee = match (name.strip_prefix('@'), last_lane) {
            // The code would run a recursive call itself.
            (Some(symbol), _) if symbol == quoted(&self.function.name) => {
                return Err(Declined::Unscripted(name.into()).into());
            }
            (Some(symbol), _) => self.image.globals.get(symbol).copied(),
            (None, Some(LaneValue::Pointer(place))) => self.address_of(place),
            _ => return Err(Declined::Unscripted(name.into()).into()),
        };
        match self.run(callee)? {
            RETURN_ADDRESS => Err(Departure::NoCall.into()),
            reached if Some(reached) == callee => Ok(()),
            _ => Err(Departure::OtherCall.into()),
        }
    }

    /// Runs to the return, to `wanted`, or to a callee whose calls the model records, and gives that address.
    fn run(&mut self, wanted: Option<u64>) -> Result<u64, End> {
        for _ in 0..MAX_LIBRARY_CALLS {
            let stop = self.monitor.run()?;
            let reached = self.monitor.registers.counter;
            let callees = || self.function.calls().map(|(_, call)| call.linked());
            match self.image.callees.get(&reached).cloned() {
                _ if stop == Stop::OutOfTime => break,
                _ if reached == RETURN_ADDRESS || Some(reached) == wanted => return Ok(reached),
                Some(name) if reached != self.image.entry => {
                    match callees().any(|it| it.name[1..] == name && !it.is_read_only()) {
                        true => return Ok(reached),
                        false => self.run_library_function(&name)?,
                    }
                }
                _ => return Err(Departure::Traps.into()),
            }
        }
        Err(Departure::Hangs.into())
    }

    fn expect_lanes(
        &mut self,
        found: &[u128],
        wanted: &[LaneValue],
        what: &str,
    ) -> Result<(), End> {
        for (&found, lane) in found.iter().zip(wanted) {
            match lane {
                LaneValue::Bits(_, bits) => {
                    expect(found, bits.try_into().unwrap_or_default(), what)?
                }
                LaneValue::Pointer(place) => self.expect_pointer(found as u64, place, what)?,
                LaneValue::Any(_) => {}
            }
        }
        Ok(())
    }

    /// The first pointer into a local object shows where that lies.
    fn expect_pointer(&mut self, found: u64, place: &Place, what: &str) -> Result<(), End> {
        if let Some(&(start, constant)) = place
            .relocated_object
            .and_then(|it| self.constants.get(&it))
        {
            let cells = constant
                .contents
                .iter()
                .flatten()
                .skip(place.address.wrapping_sub(start) as usize);
            let bytes = self.read(found, cells.clone().count() as u64)?;
            return cells.zip(bytes).try_for_each(|(cell, found)| match cell {
                Cell::Data(byte) => expect(
                    found.into(),
                    (*byte).into(),
                    &format!("in the constant that it gives {what}"),
                ),
                _ => Ok(()),
            });
        } else if let Some(object) = place.relocated_object {
            self.shifts
                .entry(object)
                .or_insert(found.wrapping_sub(place.address));
        }
        expect(
            found.into(),
            self.address_of(place).unwrap_or(found).into(),
            what,
        )
    }
}

fn expect(found: u128, wanted: u128, place: &str) -> Result<(), End> {
    if found == wanted {
        Ok(())
    } else {
        Err(Departure::Differs {
            place: place.into(),
            found,
            wanted,
        }
        .into())
    }
}
