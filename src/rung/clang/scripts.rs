//! Has compiled code repeat the runs that the model has written down as [`Script`]s. Each script is
//! translated into commands, which `scripts.c` interprets.

use super::{Compiled, Declined, DriverRun, status, stubs, wrappers};
use crate::ir::Side;
use crate::rung::evidence::script::{LaneValue, Place, Script, ScriptStep};
use crate::runtime::budget::Budget;

/// How compiled code departed from a script.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Departure {
    #[error("gives {found:#x} {place}, where the model has {wanted:#x}")]
    Differs {
        place: String,
        found: u128,
        wanted: u128,
    },
    #[error("{0}")]
    BreaksAbi(&'static str),
    #[error("traps")]
    Traps,
    #[error("hangs")]
    Hangs,
    #[error("makes a call that the model does not make then")]
    OtherCall,
    #[error("does not make a call that the model makes")]
    NoCall,
    #[error("cannot be given its memory")]
    Unmapped,
}

/// The opcodes of `scripts.c`, in its order. That file says what each does with its operands.
#[derive(Clone, Copy)]
enum Opcode {
    Map,
    SetInput,
    Run,
    ExpectCall,
    Return,
    ExpectWord,
    ExpectPointer,
    Write,
    ExpectByte,
}

struct Command {
    opcode: Opcode,
    /// The relocated object that an address in the operands lies in, or 0.
    object: u64,
    operands: [u64; 2],
    /// For a command that expects a value, where that is, as a message puts it.
    place: String,
}

/// The commands for one script.
#[derive(Default)]
struct Program {
    commands: Vec<Command>,
    /// The most words in any one list of arguments or result.
    max_words: usize,
}

fn object_of(place: &Place) -> u64 {
    place.relocated_object.unwrap_or(0).into()
}

impl Program {
    /// `wrapper` is the driver's index for the function's wrapper. Its getter of globals is next.
    fn of(script: &Script, wrapper: u64) -> Program {
        let mut program = Program::default();
        for step in script {
            match step {
                ScriptStep::Map(range) => program.act(Opcode::Map, [range.start, range.end]),
                ScriptStep::Globals(lanes) => {
                    program.act(Opcode::Run, [wrapper + 1, 0]);
                    program.expect(lanes, "for a global");
                }
                ScriptStep::Put(place, byte) => {
                    let operands = [place.address, u64::from(*byte)];
                    program.push(Opcode::Write, object_of(place), operands, "");
                }
                ScriptStep::Holds(place, byte) => {
                    let operands = [place.address, u64::from(*byte)];
                    let text = format!("in memory at {:#x}", place.address);
                    program.push(Opcode::ExpectByte, object_of(place), operands, &text);
                }
                ScriptStep::Enter(lanes) => {
                    program.set_input(lanes);
                    program.act(Opcode::Run, [wrapper, 0]);
                }
                ScriptStep::Calls(name, lanes, _) => {
                    let callee = stubs::callee_number(name.trim_start_matches('@'));
                    program.act(Opcode::ExpectCall, [callee, 0]);
                    program.expect(lanes, &format!("to {name}"));
                }
                ScriptStep::Answer(lanes) => {
                    let word_count = program.set_input(lanes);
                    program.act(Opcode::Return, [word_count, 0]);
                }
                ScriptStep::Returns(lanes) => program.expect(lanes, "as its result"),
            }
        }
        program
    }

    fn push(&mut self, opcode: Opcode, object: u64, operands: [u64; 2], place: &str) {
        let place = place.into();
        self.commands.push(Command {
            opcode,
            object,
            operands,
            place,
        });
    }

    /// Adds a command that concerns no object and compares no value.
    fn act(&mut self, opcode: Opcode, operands: [u64; 2]) {
        self.push(opcode, 0, operands, "");
    }

    /// Fills the driver's input with these lanes. Returns how many words they take.
    fn set_input(&mut self, lanes: &[LaneValue]) -> u64 {
        let words: Vec<u64> = lanes.iter().flat_map(wrappers::scripted_words).collect();
        for (index, word) in (0..).zip(&words) {
            self.act(Opcode::SetInput, [index, *word]);
        }
        self.max_words = self.max_words.max(words.len());
        words.len() as u64
    }

    /// Compares these lanes with what compiled code has just returned or passed to a callee.
    fn expect(&mut self, lanes: &[LaneValue], place: &str) {
        let mut index = 0;
        for lane in lanes {
            for word in wrappers::scripted_words(lane) {
                match lane {
                    LaneValue::Bits(..) => self.push(Opcode::ExpectWord, 0, [index, word], place),
                    LaneValue::Pointer(pointer) => {
                        self.push(
                            Opcode::ExpectPointer,
                            object_of(pointer),
                            [word, index],
                            place,
                        );
                    }
                    LaneValue::Any(_) => {}
                }
                index += 1;
            }
        }
        self.max_words = self.max_words.max(index as usize);
    }

    /// Appends the program in the form that the driver reads.
    fn encode(&self, words: &mut Vec<u64>) {
        words.push(self.commands.len() as u64);
        for command in &self.commands {
            words.extend([command.opcode as u64, command.object]);
            words.extend(command.operands);
        }
    }

    /// Interprets what the driver reports of this program: its status, how many commands it began,
    /// and the value that the last comparison found.
    fn departure(&self, [status, begun, found]: [u64; 3]) -> Option<Departure> {
        match status {
            status::RETURNED => None,
            status::TRAPPED => Some(Departure::Traps),
            status::HUNG => Some(Departure::Hangs),
            status::OTHER_CALL => Some(Departure::OtherCall),
            status::NO_CALL => Some(Departure::NoCall),
            status::UNMAPPED => Some(Departure::Unmapped),
            _ => {
                let failed = self.commands.get((begun as usize).checked_sub(1)?)?;
                let wanted = match (failed.opcode, failed.operands) {
                    (Opcode::ExpectPointer, [address, _]) => address,
                    (_, [_, value]) => value,
                };
                let place = failed.place.clone();
                Some(Departure::Differs {
                    place,
                    found: found.into(),
                    wanted: wanted.into(),
                })
            }
        }
    }
}

impl Compiled<'_> {
    /// Plays each script on the function of its side, compiled at `level`.
    /// Returns for each how compiled code departed from it, if it did.
    pub fn play(
        &self,
        level: &str,
        scripts: &[(Side, &Script)],
        budget: &Budget,
    ) -> Result<Vec<Option<Departure>>, Declined> {
        // The driver has two functions for each side: its wrapper, and its getter of globals.
        let mut functions = Vec::new();
        for function in &self.functions {
            let library = function.libraries.path().join(level);
            functions.push((library.clone(), function.wrapper.clone()));
            functions.push((library, wrappers::globals_getter_symbol(&function.wrapper)));
        }
        let programs: Vec<Program> = scripts
            .iter()
            .map(|&(side, script)| Program::of(script, 2 * side as u64))
            .collect();
        let mut stdin = Vec::new();
        for program in &programs {
            program.encode(&mut stdin);
        }
        let max_words = programs.iter().map(|program| program.max_words).max();
        let global_count = self.pair.source.globals.len() + self.pair.target.globals.len();
        let buffer_words = max_words.unwrap_or(0) + global_count;
        let run = DriverRun {
            mode: "scripts",
            input_words: buffer_words,
            result_words: buffer_words,
            functions,
            stdin: &stdin,
        };
        let output = self.run_driver(run, budget)?;
        let (reports, _) = output.as_chunks();
        let departures = programs.iter().zip(reports);
        Ok(departures
            .map(|(program, report)| program.departure(*report))
            .collect())
    }
}
