//! The gate on `instructions/`: each entry is lifted, run in the model, and compared with the processor or
//! with qemu on boundary and seeded states.

use crate::frontend::llvm;
use crate::frontend::machine::single_step::{self, CODE, Port, SingleStep, THREAD_POINTER};
use crate::ir::machine::{Processor, Register};
use crate::ir::{Function, Pair, Scalar};
use crate::rung::clang::BuildCache;
use crate::rung::clang::bytes::{Monitor, Registers, Runner, Stop};
use crate::rung::evidence::Undef;
use crate::rung::model::{Model, Obligation};
use crate::runtime::budget::Budget;
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const STATES: usize = 8;

/// Accesses are made only here, away from the monitor's own memory.
const DATA: std::ops::Range<u64> = 0x1800_0000..0x40_0000_0000;

/// Lanes of one width: boundaries of integers and of floats, small numbers, or anything.
fn interesting(rng: &mut Rng) -> u128 {
    let width = 8 << rng.u32(..4);
    let mut lane = || {
        let floats = [
            0.0,
            0.5,
            1.0,
            1.5,
            2.5,
            3.1,
            1e-40,
            1e-310,
            2f64.powi(31),
            2f64.powi(32),
            2f64.powi(63),
            2f64.powi(64),
            1e300,
            f64::INFINITY,
        ];
        let float = if rng.u8(..12) == 0 {
            f64::NAN
        } else {
            floats[rng.usize(..floats.len())]
        } * [1.0, -1.0][rng.usize(..2)];
        let bits = match (rng.u8(..6), width) {
            (0 | 1, 32) => (float as f32).to_bits().into(),
            (0 | 1, 64) => float.to_bits(),
            (0..=2, _) => {
                [0, (1 << (width - 1)) - 1, u64::from(width) - 1][rng.usize(..3)] + rng.u64(..2)
            }
            (3, _) => rng.i64(-3..70) as u64,
            (4, _) => (1_u64 << rng.u32(..width)).wrapping_sub(rng.u64(..2)),
            _ => rng.u64(..),
        };
        u128::from(bits) & u128::MAX >> (128 - width)
    };
    (0..128 / width).fold(0, |high, _| high << width | lane())
}

/// The bit of carry, zero, sign, overflow and parity.
fn flag_bits(processor: Processor) -> [u32; 5] {
    if processor == Processor::X86_64 {
        [0, 6, 7, 11, 2]
    } else {
        [29, 30, 31, 28, 63]
    }
}

struct Bench {
    processor: Processor,
    monitor: Monitor,
    code: std::ops::Range<u64>,
    rng: Rng,
}

impl Bench {
    fn value_of(&self, port: Port, registers: &Registers, memory: &[u128]) -> u128 {
        let flag = |at: usize| u128::from(registers.flags >> flag_bits(self.processor)[at] & 1);
        match port {
            Port::Register(Register::Vector(at), half) => registers.vector[usize::from(at)][half],
            Port::Register(register, _) => registers.get(register),
            Port::Flag(3) => flag(2) ^ flag(3),
            Port::Flag(at) => flag(at.into()),
            Port::Memory(at) => memory[at],
            Port::Counter => registers.counter.into(),
        }
    }

    fn random_state(&mut self, step: &SingleStep, needs_addresses: bool) -> Registers {
        let rng = &mut self.rng;
        let mut state = Registers {
            counter: step.addresses.start,
            flags: self.monitor.registers.flags,
            ..Registers::default()
        };
        for bit in &flag_bits(self.processor)[..if self.processor == Processor::X86_64 {
            5
        } else {
            4
        }] {
            state.flags = state.flags & !(1 << bit) | rng.u64(..2) << bit;
        }
        for (register, width) in self.processor.registers() {
            let is_read = |half: usize| {
                step.inputs
                    .iter()
                    .any(|(it, _)| *it == Port::Register(register, half))
            };
            let [mut low, high] = [0, 1].map(|half| {
                if is_read(half) {
                    interesting(rng)
                } else {
                    rng.u128(..)
                }
            });
            match register {
                Register::Vector(at) => {
                    state.vector[usize::from(at)][1] = if width > 128 { high } else { 0 }
                }
                Register::General(_) if needs_addresses && rng.u8(..4) > 0 => {
                    low = 0x2000_0000 + (rng.u128(..64) << [0, 4, 5, 5][rng.usize(..4)])
                }
                Register::General(_) if needs_addresses && rng.bool() => low = rng.u128(..64),
                Register::General(_) => {}
            }
            state.set(register, low);
        }
        state
    }

    /// Every result that the model allows. `None` if there are too many, as with several NaNs.
    fn run_lifted(
        &self,
        function: &Arc<Function>,
        step: &SingleStep,
        state: &Registers,
        memory: &[u128],
    ) -> Option<Vec<Vec<u128>>> {
        let pair = Pair {
            source: function.clone(),
            target: function.clone(),
            source_module: Arc::default(),
            target_module: Arc::default(),
        };
        let model = Model {
            pair: &pair,
            objects: None,
            undef: Undef::None,
            poison: false,
            planted: None,
        };
        let input = step.inputs.iter().map(|(port, width)| {
            Scalar::Int((self.value_of(*port, state, memory) & u128::MAX >> (128 - width)).into())
        });
        let Obligation::Return(results) = model
            .obligations(function, &[input.collect()], &Budget::of_steps(1 << 20))
            .pop()??
        else {
            return None;
        };
        Some(
            results
                .iter()
                .map(|lanes| lanes.iter().map(|it| it.try_into().unwrap()).collect())
                .collect(),
        )
    }

    fn read(&mut self, address: u64, size: u64) -> u128 {
        self.monitor
            .read(address, size)
            .unwrap()
            .iter()
            .rev()
            .fold(0, |high, byte| high << 8 | u128::from(*byte))
    }

    /// Runs one state, and gives whether it could be compared. The error says what differs.
    fn compare(
        &mut self,
        step: &SingleStep,
        [guards, results]: &[Arc<Function>; 2],
        is_retry: bool,
    ) -> Result<bool, String> {
        let state = self.random_state(step, is_retry || !step.accesses.is_empty());
        let mut memory = vec![1; step.accesses.len()];
        // A second guard may divide by what the first rules out, so the memory starts as ones.
        let Some(mut guarded) = self.run_lifted(guards, step, &state, &memory) else {
            return Ok(false);
        };
        let addresses = guarded.swap_remove(0).split_off(1);
        let addresses = Vec::from_iter(addresses.into_iter().map(|it| it as u64));
        let ranges = match (step.is_fill, &addresses[..]) {
            (Some(_), [.., length]) if *length > 512 => return Ok(false),
            (Some(true), &[to, _, length]) => vec![(to, length)],
            (Some(false), &[to, from, length]) if to.abs_diff(from) >= length => {
                vec![(to, length), (from, length)]
            }
            (Some(_), _) => return Ok(false),
            (None, _) => addresses
                .iter()
                .zip(&step.accesses)
                .map(|(address, it)| (*address, it.size))
                .collect(),
        };
        for &(address, size) in &ranges {
            let only_loads = step.is_fill.is_none() && step.accesses.iter().all(|it| !it.is_store);
            if only_loads && self.code.contains(&address) && self.code.contains(&(address + size)) {
                continue;
            } else if !DATA.contains(&address) {
                return Ok(false);
            }
            let value = if is_retry {
                0x2000_0000
            } else {
                interesting(&mut self.rng)
            };
            self.monitor.map(address..address + size + 1).unwrap();
            self.monitor
                .write(
                    address,
                    &Vec::from_iter(value.to_le_bytes().into_iter().cycle().take(size as usize)),
                )
                .unwrap();
        }
        memory = ranges
            .iter()
            .take(step.accesses.len())
            .map(|(address, size)| self.read(*address, *size))
            .collect();
        let is_aligned = addresses
            .iter()
            .zip(&step.accesses)
            .all(|(address, it)| address.is_multiple_of(it.align));
        let divides = self
            .run_lifted(guards, step, &state, &memory)
            .is_some_and(|it| it[0][0] == 1);
        let allowed = match (is_aligned && divides)
            .then(|| self.run_lifted(results, step, &state, &memory))
        {
            Some(None) if results.has_floats() => return Ok(false),
            Some(None) => return Err(format!("a result is poison, on {state:x?}")),
            allowed => allowed.flatten(),
        };
        // A jump must lead to something that cannot run.
        let counter = allowed
            .as_ref()
            .and_then(|it| it[0].last())
            .map(|it| *it as u64);
        if counter.is_some_and(|it| {
            it != step.addresses.end
                && (self.code.contains(&it)
                    || !(1 << 24..DATA.end).contains(&it)
                    || self.processor == Processor::AArch64 && it % 4 != 0)
        }) {
            return Ok(false);
        }
        let transferred = match (step.is_fill, &addresses[..]) {
            (Some(true), &[_, byte, length]) => vec![byte as u8; length as usize],
            (Some(false), &[_, from, length]) => self.monitor.read(from, length).unwrap(),
            _ => Vec::new(),
        };
        self.monitor.registers = state.clone();
        let stop = self.monitor.run().unwrap();
        let after = self.monitor.registers.clone();
        let has_faulted = after.counter == state.counter;
        let Some(allowed) = allowed.filter(|_| !step.is_trap) else {
            let is_right = match stop {
                Stop::Breakpoint => step.is_trap,
                Stop::IllegalInstruction => step.is_trap && has_faulted,
                Stop::BadAddress => !is_aligned && has_faulted,
                Stop::DivideError => !divides,
                Stop::OutOfTime => false,
            };
            return if is_right {
                Ok(true)
            } else {
                Err(format!("it must fault, and stops with {stop:?}"))
            };
        };
        if step.is_fill.is_some()
            && self.monitor.read(addresses[0], addresses[2]).unwrap() != transferred
        {
            return Err("it transfers other bytes".into());
        }
        let stored = Vec::from_iter(
            ranges
                .iter()
                .take(step.accesses.len())
                .map(|(address, size)| self.read(*address, *size)),
        );
        let found = Vec::from_iter(
            step.outputs
                .iter()
                .map(|it| self.value_of(*it, &after, &stored)),
        );
        let halves = self.processor.registers().flat_map(|(it, width)| {
            (0..width.div_ceil(128) as usize).map(move |half| Port::Register(it, half))
        });
        let loaded = (0..step.accesses.len())
            .filter(|it| {
                !step.accesses[*it].is_store && step.accesses.iter().all(|it| !it.is_store)
            })
            .map(Port::Memory);
        let mut others = halves
            .chain((0..5).map(Port::Flag))
            .chain(loaded)
            .filter(|it| !step.outputs.contains(it) && !step.unspecified.contains(it));
        let inputs = Vec::from_iter(
            step.inputs
                .iter()
                .map(|(it, _)| (it, self.value_of(*it, &state, &memory))),
        );
        match others
            .find(|it| self.value_of(*it, &after, &stored) != self.value_of(*it, &state, &memory))
        {
            _ if has_faulted => Err(format!("it stops with {stop:?}")),
            Some(port) => Err(format!("it changes {port:?}, on {inputs:x?}")),
            None if allowed.contains(&found) => Ok(true),
            None => Err(format!(
                "{:?} are {found:x?} and not {:x?}, on {inputs:x?}",
                step.outputs, allowed[0]
            )),
        }
    }
}

fn compare_every_entry(processor: Processor) {
    let mut rng = Rng::with_seed(17);
    let (entries, code, steps) = single_step::all(processor, &mut rng);
    let mut monitor = Runner::new(
        processor,
        None,
        &BuildCache::default(),
        &Budget::of_steps(1 << 22),
    )
    .unwrap()
    .start()
    .unwrap();
    let range = CODE..CODE + code.len() as u64;
    monitor.map(range.clone()).unwrap();
    monitor.write(CODE, &code).unwrap();
    monitor.make_code(range.clone()).unwrap();
    monitor.set_thread_pointer(THREAD_POINTER).unwrap();
    let mut bench = Bench {
        processor,
        monitor,
        code: range,
        rng,
    };
    let (mut untested, mut failures) = (BTreeSet::from_iter(entries), BTreeMap::new());
    for step in &steps {
        let module = llvm::read_text(&step.module)
            .unwrap_or_else(|it| panic!("{}: {it}\n{}", step.text, step.module))
            .module;
        let functions = [0, 1].map(|at| {
            module
                .functions
                .get(at)
                .unwrap_or_else(|| panic!("{}", step.module))
                .clone()
        });
        let mut compared = 0;
        for attempt in 0..8 * STATES {
            match bench.compare(step, &functions, attempt >= STATES && attempt % 2 == 0) {
                Ok(is_compared) => compared += usize::from(is_compared),
                Err(failure) => {
                    _ = failures
                        .entry(step.entry)
                        .or_insert(format!("`{}`: {failure}\n", step.text))
                }
            }
            if compared == STATES {
                break;
            }
        }
        if compared > 0 {
            untested.remove(step.entry);
        }
    }
    assert!(
        failures.is_empty() && untested.is_empty(),
        "never compared: {untested:?}\n{}",
        String::from_iter(failures.into_values())
    );
}

#[test]
fn every_entry_of_x86_64_does_what_the_processor_does() {
    compare_every_entry(Processor::X86_64);
}

#[test]
fn every_entry_of_aarch64_does_what_the_processor_does() {
    compare_every_entry(Processor::AArch64);
}
