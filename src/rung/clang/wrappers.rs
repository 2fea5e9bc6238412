//! Writes the IR that connects compiled functions to the driver.
//!
//! The driver is one fixed C program, so it exchanges every value as an array of 64-bit words. Each
//! lane takes whole words, the lowest first. A *wrapper* unpacks words into the arguments of a
//! function and packs its result. A *stub* does the reverse for a callee that the driver plays.

use crate::ir::{Attributes, Declaration, Function, Scalar, Type, convention_text, quoted};
use crate::rung::evidence::script::LaneValue;
use dashu_int::UBig;
use std::fmt::Write;

/// The global in which the driver stores the function that stubs call.
pub const HOOK: &str = "rungs.hook";

/// A wrapper with at most this many bits of input runs so few times that optimising it would take
/// longer than all its runs.
const MAX_UNOPTIMISED_BITS: u32 = 16;

/// These decide how vectors and floats are passed, so a wrapper must have those of its callee.
const INHERITED_ATTRIBUTES: [&str; 4] = [
    "target-cpu",
    "target-features",
    "min-legal-vector-width",
    "use-soft-float",
];

/// How many words a lane of this width takes.
pub fn words(width: u32) -> usize {
    width.div_ceil(64) as usize
}

/// How many words lanes of these widths take together.
pub fn total_words(widths: &[u32]) -> usize {
    widths.iter().map(|width| words(*width)).sum()
}

/// Packs the bits of one lane.
pub fn lane_words(width: u32, bits: &UBig) -> Vec<u64> {
    let mut packed = bits.as_words().to_vec();
    packed.resize(words(width), 0);
    packed
}

/// The words of a lane, as the model has it.
pub fn scripted_words(lane: &LaneValue) -> Vec<u64> {
    match lane {
        LaneValue::Bits(width, bits) => lane_words(*width, bits),
        LaneValue::Any(width) => vec![0; words(*width)],
        LaneValue::Pointer(place) => vec![place.address],
    }
}

/// Packs the arguments of a function. A lane that is poison or undef becomes 0.
pub fn input_words(function: &Function, input: &[Scalar]) -> Vec<u64> {
    let lanes = function.input_lanes().into_iter().zip(input);
    lanes
        .flat_map(|(width, lane)| lane_words(width, lane.int().unwrap_or(&UBig::ZERO)))
        .collect()
}

/// The symbol of the wrapper for the function that has this index in its module.
pub fn symbol(index: usize) -> String {
    format!("rungs.call.{index}")
}

/// The symbol of the [`globals_getter`] that goes with a wrapper.
pub fn globals_getter_symbol(wrapper: &str) -> String {
    format!("{wrapper}.globals")
}

/// Defines `void @SYMBOL(ptr %input, ptr %result)`, which calls `function` by the name `callee`.
pub fn wrapper(symbol: &str, callee: &str, function: &Function) -> String {
    let mut attributes = String::new();
    let input_bits: u32 = function.input_lanes().iter().sum();
    if input_bits <= MAX_UNOPTIMISED_BITS || function.has_memory_or_calls() {
        attributes += " noinline optnone";
    }
    for attribute in &function.inert {
        if let Some((key, value)) = attribute.split_once('=')
            && INHERITED_ATTRIBUTES.contains(&key)
        {
            attributes += &format!(" \"{key}\"=\"{}\"", quoted(value).trim_matches('"'));
        }
    }
    let mut body = Body::new(format!(
        "define void @{symbol}(ptr %input, ptr %result){attributes}"
    ));
    let mut arguments = Vec::new();
    for parameter in &function.parameters {
        let ty = &function.values[parameter.value].ty;
        let abi = abi_text(&parameter.attributes);
        arguments.push(format!("{ty} {abi}{}", body.unpack(ty)));
    }
    let ty = &function.result;
    let assignment = if *ty == Type::Void { "" } else { "%value = " };
    body.statement(format!(
        "{assignment}call {}{}{ty} @{}({}) noinline nobuiltin",
        function.convention_text(),
        abi_text(&function.result_attributes),
        quoted(callee),
        arguments.join(", ")
    ));
    body.next_word = 0;
    body.pack(ty, "%value");
    body.finish("ret void")
}

/// Defines a function with the type of a wrapper, whose result is the address of each global that
/// `function` mentions.
pub fn globals_getter(symbol: &str, function: &Function) -> String {
    let mut body = Body::new(format!("define void @{symbol}(ptr %unused, ptr %table)"));
    for (index, global) in function.globals.iter().enumerate() {
        body.statement(format!(
            "%at{index} = getelementptr ptr, ptr %table, i64 {index}"
        ));
        // An intrinsic has no address, and any will do.
        let name = if global.name.starts_with("llvm.") {
            symbol
        } else {
            &global.name
        };
        body.statement(format!("store ptr @{name}, ptr %at{index}"));
    }
    body.finish("ret void")
}

/// Defines a callee that passes `number` and its arguments to the driver, and returns what the
/// driver answers.
pub fn stub(
    name: &str,
    number: u64,
    declaration: &Declaration,
    result: &Type,
    parameters: &[(&Type, &Attributes)],
) -> String {
    let parameter_texts: Vec<String> = parameters
        .iter()
        .enumerate()
        .map(|(index, (ty, attributes))| format!("{ty} {}%p{index}", abi_text(attributes)))
        .collect();
    let mut body = Body::new(format!(
        "define {}{}{result} @{name}({}) noinline optnone",
        convention_text(declaration.convention),
        abi_text(&declaration.result),
        parameter_texts.join(", ")
    ));
    // The buffers are named from the point of view of `Body`: the arguments are packed into
    // `%result`, and the driver's answer is unpacked from `%input`.
    let argument_words: usize = parameters
        .iter()
        .map(|(ty, _)| total_words(&ty.lanes()))
        .sum();
    let answer_words = total_words(&result.lanes());
    body.statement(format!(
        "%result = alloca [{argument_words} x i64], align 8"
    ));
    body.statement(format!("%input = alloca [{answer_words} x i64], align 8"));
    for (index, (ty, _)) in parameters.iter().enumerate() {
        body.pack(ty, &format!("%p{index}"));
    }
    let hook = body.value(format!("load ptr, ptr @{HOOK}"));
    body.statement(format!(
        "call void {hook}(i64 {number}, ptr %result, ptr %input)"
    ));
    body.next_word = 0;
    let value = match result {
        Type::Void => String::new(),
        _ => body.unpack(result),
    };
    body.finish(&format!("ret {result} {value}"))
}

/// The attributes that change how a value is passed, such as `signext`, each followed by a space.
fn abi_text(attributes: &Attributes) -> String {
    attributes
        .abi
        .iter()
        .map(|word| format!("{word} "))
        .collect()
}

/// A function that is being written. It unpacks from `%input`, and packs into `%result`.
pub struct Body {
    text: String,
    value_count: usize,
    /// The index of the next word to read or to write.
    next_word: usize,
}

impl Body {
    pub fn new(header: String) -> Body {
        Body {
            text: header + " {\n",
            value_count: 0,
            next_word: 0,
        }
    }

    pub fn finish(self, terminator: &str) -> String {
        format!("{}  {terminator}\n}}\n", self.text)
    }

    pub fn statement(&mut self, instruction: String) {
        _ = writeln!(self.text, "  {instruction}");
    }

    /// Appends an instruction, and returns the name of its result.
    pub fn value(&mut self, instruction: String) -> String {
        self.value_count += 1;
        let name = format!("%v{}", self.value_count);
        self.statement(format!("{name} = {instruction}"));
        name
    }

    /// Zero-extends or truncates an integer from `from` bits to `to` bits.
    fn resized(&mut self, value: &str, from: u32, to: u32) -> String {
        if from == to {
            return value.into();
        }
        let opcode = if from < to { "zext" } else { "trunc" };
        self.value(format!("{opcode} i{from} {value} to i{to}"))
    }

    /// The address in `buffer` of the next lane, which has this width.
    fn next_lane(&mut self, buffer: &str, width: u32) -> String {
        let word = self.next_word;
        self.next_word += words(width);
        self.value(format!("getelementptr i64, ptr {buffer}, i64 {word}"))
    }

    /// Loads a value from the next words of `%input`, and returns its name.
    fn unpack(&mut self, ty: &Type) -> String {
        if let Type::Pointer(space) = ty {
            let address = self.next_lane("%input", space.bits);
            return self.value(format!("load ptr, ptr {address}, align 8"));
        }
        if ty.is_scalar() {
            let width = ty.width();
            let padded = width.next_multiple_of(64);
            let address = self.next_lane("%input", width);
            let loaded = self.value(format!("load i{padded}, ptr {address}, align 8"));
            let bits = self.resized(&loaded, padded, width);
            return self.value(format!("bitcast i{width} {bits} to {ty}"));
        }
        let mut whole = "poison".to_string();
        for (index, member) in ty.members().into_iter().enumerate() {
            let element = self.unpack(member);
            whole = self.value(if ty.is_vector() {
                format!("insertelement {ty} {whole}, {member} {element}, i32 {index}")
            } else {
                format!("insertvalue {ty} {whole}, {member} {element}, {index}")
            });
        }
        whole
    }

    /// Stores a value to the next words of `%result`.
    fn pack(&mut self, ty: &Type, value: &str) {
        if let Type::Pointer(space) = ty {
            let address = self.next_lane("%result", space.bits);
            self.statement(format!("store ptr {value}, ptr {address}, align 8"));
        } else if ty.is_scalar() {
            let width = ty.width();
            let padded = width.next_multiple_of(64);
            let address = self.next_lane("%result", width);
            let bits = self.value(format!("bitcast {ty} {value} to i{width}"));
            let extended = self.resized(&bits, width, padded);
            self.statement(format!(
                "store i{padded} {extended}, ptr {address}, align 8"
            ));
        }
        for (index, member) in ty.members().into_iter().enumerate() {
            let element = self.value(if ty.is_vector() {
                format!("extractelement {ty} {value}, i32 {index}")
            } else {
                format!("extractvalue {ty} {value}, {index}")
            });
            self.pack(member, &element);
        }
    }
}
