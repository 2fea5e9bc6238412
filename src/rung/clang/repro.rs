//! Writes a stand-alone program, in IR, that calls functions on one input and prints what they do.
//!
//! It follows a [`Script`] to set up memory and to play the callees. At each call and at the return
//! it prints the arguments or the result, and the bytes of memory in which the two runs differ.

use super::host::{self, UnmetNeed};
use super::stubs;
use super::wrappers::{self, Body, HOOK};
use crate::ir::{self, Function, Pair, Scalar, Type};
use crate::rung::evidence::script::{self, LaneValue, Place, Script, ScriptStep};
use indexmap::IndexSet;
use std::collections::{BTreeMap, BTreeSet};

/// The names that the program needs for itself.
const RESERVED: [&str; 4] = ["main", "printf", "fflush", "mmap"];
/// The largest page of x86-64 and AArch64.
const PAGE: u64 = 1 << 16;
/// `PROT_READ | PROT_WRITE`, and `MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS`, on Linux.
const MMAP_FLAGS: &str = "i32 3, i32 50";

/// An input, and what the source and the target do with it.
pub struct Runs {
    /// As a counterexample shows it: `%x = 1, %p = &A`.
    pub arguments: String,
    pub scripts: [Script; 2],
    /// The source is then called last, so that the target's result is still printed.
    pub source_traps: bool,
}

/// A script that only calls a function without memory and calls. What it returns is not known.
pub fn plain_script(function: &Function, input: &[Scalar]) -> Script {
    let lanes = function.input_lanes().into_iter().zip(input);
    let lanes =
        lanes.map(|(width, it)| LaneValue::Bits(width, it.int().cloned().unwrap_or_default()));
    let result = function.result.lanes().into_iter();
    vec![
        ScriptStep::Enter(lanes.collect()),
        ScriptStep::Returns(Vec::from_iter(
            result.map(|width| LaneValue::Bits(width, 0u8.into())),
        )),
    ]
}

/// A program that runs `@src` and `@tgt`.
pub fn of_pair(pair: &Pair, runs: &Runs) -> Result<String, UnmetNeed> {
    let functions = [("src", &*pair.source), ("tgt", &*pair.target)];
    let mut program = Program::new(&functions, &runs.scripts)?;
    let mut order = [("source", 0), ("target", 1)];
    order.rotate_left(runs.source_traps.into());
    for (label, side) in order {
        program.add_run(label, functions[side], &runs.scripts[side]);
    }
    Ok(format!(
        "; @tgt does not refine @src for: {}\n\
         ; To see it: clang-22 -w -x ir THIS_FILE{} -o repro && ./repro\n\n{}",
        runs.arguments,
        link_flags(&pair.functions()),
        program.finish()
    ))
}

/// A program that runs `source`, and prints what its IR says that it does. `llc` is the command
/// that miscompiles it.
pub fn of_back_end(source: &Function, runs: &Runs, llc: &str) -> Result<String, UnmetNeed> {
    let mut program = Program::new(&[("f", source)], &runs.scripts)?;
    program.add_expectation(source, &runs.scripts[0]);
    program.add_run("the code", ("f", source), &runs.scripts[0]);
    Ok(format!(
        "; @f is miscompiled for: {}\n\
         ; To see it on its target: {llc} -relocation-model=pic -filetype=obj THIS_FILE -o repro.o \
         && clang-22 repro.o{} -o repro && ./repro\n\n{}",
        runs.arguments,
        link_flags(&[source]),
        program.finish()
    ))
}

fn link_flags(functions: &[&Function]) -> String {
    let flags = host::link_flags(functions.iter().copied());
    flags.iter().map(|flag| format!(" {flag}")).collect()
}

struct Program {
    /// The functions under test, and all that is finished of the rest.
    text: String,
    main: Body,
    strings: IndexSet<String>,
    /// The objects that compiled code places. A global holds how far each is from its place in the
    /// script.
    relocated: BTreeSet<u32>,
    /// For each call and then the return, the bytes to print, as the source has them.
    shown: Vec<BTreeMap<Place, u8>>,
    /// The most words in any list of lanes.
    words: usize,
}

impl Program {
    fn new(named: &[(&str, &Function)], scripts: &[Script; 2]) -> Result<Program, UnmetNeed> {
        let functions = Vec::from_iter(named.iter().map(|(_, function)| *function));
        let definitions = stubs::definitions(&functions);
        let mut text = format!("\n{}", Function::module_text(named));
        for global in functions.iter().flat_map(|function| &function.globals) {
            let body = global.declaration.as_ref().map(|it| it.body);
            if RESERVED.contains(&&*global.name) || body.is_some_and(|it| it != ir::Body::Absent) {
                return Err(UnmetNeed::Global(global.name.clone()));
            }
            if definitions.contains_key(&*global.name) {
                text = text.replacen(&format!("\n{}\n", global.text), "\n", 1);
            }
        }
        Ok(Program {
            text: format!(
                "{}\n{}",
                text.trim_start(),
                String::from_iter(definitions.into_values())
            ),
            main: Body::new("define i32 @main() noinline optnone".into()),
            strings: IndexSet::new(),
            relocated: BTreeSet::new(),
            shown: script::differing_bytes(&scripts[0], &scripts[1]),
            words: 0,
        })
    }

    fn finish(self) -> String {
        let mut text = self.text + &self.main.finish("ret i32 0") + "\n";
        for buffer in ["input", "result"] {
            text += &format!(
                "@rungs.{buffer} = global [{} x i64] zeroinitializer\n",
                self.words
            );
        }
        for object in self.relocated {
            text += &format!("@rungs.offset.{object} = global i64 0\n");
        }
        for (number, string) in self.strings.iter().enumerate() {
            text += &format!(
                "@rungs.text.{number} = constant [{} x i8] c\"{}\\00\"\n",
                string.len() + 1,
                ir::quoted(string).trim_matches('"')
            );
        }
        text + &format!(
            "@{HOOK} = global ptr null\n\n\
             declare i32 @printf(ptr, ...)\n\
             declare i32 @fflush(ptr)\n\
             declare ptr @mmap(ptr, i64, i32, i32, i32, i64)\n"
        )
    }

    fn string(&mut self, text: &str) -> String {
        format!(
            "ptr @rungs.text.{}",
            self.strings.insert_full(text.into()).0
        )
    }

    fn print(&mut self, body: &mut Body, format: &str, arguments: &[String]) {
        let arguments = [&[self.string(format)], arguments].concat().join(", ");
        body.statement(format!("call i32 (ptr, ...) @printf({arguments})"));
    }

    fn address(&mut self, body: &mut Body, place: &Place) -> String {
        let mut address = (place.address as i64).to_string();
        if let Some(object) = place.relocated_object {
            self.relocated.insert(object);
            let offset = body.value(format!("load i64, ptr @rungs.offset.{object}"));
            address = body.value(format!("add i64 {offset}, {address}"));
        }
        body.value(format!("inttoptr i64 {address} to ptr"))
    }

    fn store_lanes(&mut self, body: &mut Body, buffer: &str, lanes: &[LaneValue]) {
        let words = Vec::from_iter(lanes.iter().flat_map(wrappers::scripted_words));
        self.words = self.words.max(words.len());
        for (index, word) in words.into_iter().enumerate() {
            let at = body.value(format!("getelementptr i64, ptr {buffer}, i64 {index}"));
            body.statement(format!("store i64 {}, ptr {at}", word as i64));
        }
    }

    /// Prints the lanes in a buffer, and notes where those point that are relocated. An integer of
    /// at most 64 bits is printed in decimal, and any other lane in hexadecimal.
    fn read_lanes(&mut self, body: &mut Body, buffer: &str, lanes: &[LaneValue], types: &[&Type]) {
        let mut end = 0;
        for (at, lane) in lanes.iter().enumerate() {
            let start = end;
            end += wrappers::scripted_words(lane).len();
            for index in (start..end).rev() {
                let address = body.value(format!("getelementptr i64, ptr {buffer}, i64 {index}"));
                let word = body.value(format!("load i64, ptr {address}"));
                let is_float = types.get(at).is_some_and(|ty| ty.format().is_some());
                match lane {
                    LaneValue::Any(_) => self.print(body, " _", &[]),
                    LaneValue::Pointer(Place {
                        relocated_object: Some(object),
                        address,
                    }) => {
                        self.relocated.insert(*object);
                        let offset = body.value(format!("sub i64 {word}, {}", *address as i64));
                        body.statement(format!("store i64 {offset}, ptr @rungs.offset.{object}"));
                    }
                    LaneValue::Bits(width @ ..=64, _) if !is_float => {
                        // An `i1` stays 0 or 1, and any other is sign-extended.
                        let shift = if *width == 1 { 0 } else { 64 - width };
                        let high = body.value(format!("shl i64 {word}, {shift}"));
                        let value = body.value(format!("ashr i64 {high}, {shift}"));
                        self.print(body, " %lld", &[format!("i64 {value}")]);
                    }
                    _ if index + 1 == end => self.print(body, " 0x%llx", &[format!("i64 {word}")]),
                    _ => self.print(body, "%016llx", &[format!("i64 {word}")]),
                }
            }
        }
        self.words = self.words.max(end);
    }

    /// Prints the bytes that are shown at this observation: from memory, or else the source's.
    fn print_bytes(&mut self, body: &mut Body, observation: usize, is_real: bool) {
        let shown = self.shown.get(observation).cloned().unwrap_or_default();
        if !shown.is_empty() {
            self.print(body, " memory", &[]);
        }
        for (place, expected) in shown {
            let mut byte = expected.to_string();
            if is_real {
                let address = self.address(body, &place);
                let loaded = body.value(format!("load i8, ptr {address}"));
                byte = body.value(format!("zext i8 {loaded} to i32"));
            }
            self.print(body, " %02x", &[format!("i32 {byte}")]);
        }
    }

    /// Ends a function that `main` calls next.
    fn finish_line(&mut self, mut body: Body, symbol: &str) {
        self.print(&mut body, "\n", &[]);
        self.text += &body.finish("ret void");
        self.main.statement(format!("call void @{symbol}()"));
    }

    /// Prints the line that a right compilation of the function would print.
    fn add_expectation(&mut self, function: &Function, script: &Script) {
        let mut body = Body::new("define void @rungs.expected() noinline optnone".into());
        self.print(&mut body, "the IR:  ", &[]);
        let mut observation = 0;
        for step in script {
            let (lanes, types) = match step {
                ScriptStep::Calls(callee, lanes, _) => {
                    let callee = self.string(callee);
                    self.print(&mut body, " calls %s", &[callee]);
                    (lanes, Vec::new())
                }
                ScriptStep::Returns(lanes) => (lanes, function.result.scalars()),
                ScriptStep::Answer(_) => {
                    self.print(&mut body, ";", &[]);
                    continue;
                }
                _ => continue,
            };
            self.store_lanes(&mut body, "@rungs.result", lanes);
            self.read_lanes(&mut body, "@rungs.result", lanes, &types);
            self.print_bytes(&mut body, observation, false);
            observation += 1;
        }
        self.finish_line(body, "rungs.expected");
    }

    /// Calls the function that has this name in the program, and prints a line with this label.
    fn add_run(&mut self, label: &str, (name, function): (&str, &Function), script: &Script) {
        let symbol = format!("rungs.run.{name}");
        let mut body = Body::new(format!("define void @{symbol}() noinline optnone"));
        self.print(&mut body, &format!("{label}:"), &[]);
        body.statement("call i32 @fflush(ptr null)".into());
        self.text += &wrappers::wrapper(&format!("rungs.call.{name}"), name, function);
        // The stub of each callee calls the hook, which is another function for each call.
        let hook = |call: usize| format!("@rungs.callee.{name}.{call}");
        let count = script
            .iter()
            .filter(|it| matches!(it, ScriptStep::Calls(..)))
            .count();
        let next_hook = |call: usize| match call < count {
            true => format!("store ptr {}, ptr @{HOOK}", hook(call)),
            false => format!("store ptr null, ptr @{HOOK}"),
        };
        let mut calls = 0;
        let mut caller = None;
        for step in script {
            match step {
                ScriptStep::Map(range) => {
                    let start = range.start / PAGE * PAGE;
                    body.statement(format!(
                        "call ptr @mmap(ptr inttoptr (i64 {start} to ptr), i64 {}, {MMAP_FLAGS}, i32 -1, i64 0)",
                        range.end - start
                    ));
                }
                ScriptStep::Globals(lanes) if !lanes.is_empty() => {
                    let getter = format!("rungs.globals.{name}");
                    self.text += &wrappers::globals_getter(&getter, function);
                    body.statement(format!("call void @{getter}(ptr null, ptr @rungs.result)"));
                    self.read_lanes(&mut body, "@rungs.result", lanes, &[]);
                }
                ScriptStep::Put(place, byte) => {
                    let address = self.address(&mut body, place);
                    body.statement(format!("store i8 {byte}, ptr {address}"));
                }
                ScriptStep::Enter(lanes) => {
                    self.store_lanes(&mut body, "@rungs.input", lanes);
                    body.statement(next_hook(0));
                    body.statement(format!(
                        "call void @rungs.call.{name}(ptr @rungs.input, ptr @rungs.result)"
                    ));
                }
                ScriptStep::Calls(callee, lanes, _) => {
                    let header = format!(
                        "define void {}(i64 %callee, ptr %arguments, ptr %answer) noinline optnone",
                        hook(calls)
                    );
                    caller = Some(std::mem::replace(&mut body, Body::new(header)));
                    self.print_callee(&mut body, callee);
                    self.read_lanes(&mut body, "%arguments", lanes, &[]);
                    self.print_bytes(&mut body, calls, true);
                    calls += 1;
                }
                ScriptStep::Answer(lanes) => {
                    self.print(&mut body, ";", &[]);
                    self.store_lanes(&mut body, "%answer", lanes);
                    body.statement(next_hook(calls));
                    if let Some(caller) = caller.take() {
                        self.text += &std::mem::replace(&mut body, caller).finish("ret void");
                    }
                }
                ScriptStep::Returns(lanes) => {
                    self.read_lanes(
                        &mut body,
                        "@rungs.result",
                        lanes,
                        &function.result.scalars(),
                    );
                    self.print_bytes(&mut body, calls, true);
                }
                ScriptStep::Globals(_) | ScriptStep::Holds(..) => {}
            }
        }
        self.finish_line(body, &symbol);
    }

    /// Prints the name of the expected callee, if it is the one that was called.
    fn print_callee(&mut self, body: &mut Body, expected: &str) {
        let number = stubs::callee_number(expected.trim_start_matches('@')) as i64;
        let is_expected = body.value(format!("icmp eq i64 %callee, {number}"));
        let [expected, other] = [expected, "another function"].map(|text| self.string(text));
        let name = body.value(format!("select i1 {is_expected}, {expected}, {other}"));
        self.print(body, " calls %s", &[format!("ptr {name}")]);
    }
}
