//! IR that calls a function with its arguments in memory, so that one C driver can call any.

use crate::ir::{Attributes, Function, Parameter, Type, quoted};
use std::fmt::Write;

const FEW_BITS: u32 = 16;

/// A lane takes this many words of 64 bits, the lowest first.
pub fn words(width: u32) -> usize {
    width.div_ceil(64) as usize
}

pub fn symbol(number: usize) -> String {
    format!("rungs.call.{number}")
}

/// The body of a wrapper, as it is written.
struct Body {
    text: String,
    values: usize,
    /// The next word to read or to write.
    word: usize,
}

impl Body {
    /// Returns the name of the result.
    fn add(&mut self, instruction: String) -> String {
        self.values += 1;
        _ = writeln!(self.text, "  %v{} = {instruction}", self.values);
        format!("%v{}", self.values)
    }

    /// `value` as an integer of `to` bits.
    fn resized(&mut self, value: &str, from: usize, to: usize) -> String {
        if from == to {
            value.into()
        } else {
            self.add(format!(
                "{} i{from} {value} to i{to}",
                if from < to { "zext" } else { "trunc" }
            ))
        }
    }

    /// The address of the next lane's words, and how many bits they have.
    fn next_words(&mut self, pointer: &str, width: u32) -> (String, usize) {
        self.word += words(width);
        (
            self.add(format!(
                "getelementptr i64, ptr {pointer}, i64 {}",
                self.word - words(width)
            )),
            64 * words(width),
        )
    }

    fn load(&mut self, ty: &Type) -> String {
        if let Type::Pointer(space) = ty {
            let (address, _) = self.next_words("%input", space.bits);
            return self.add(format!("load ptr, ptr {address}, align 8"));
        } else if ty.is_scalar() {
            let (address, stored) = self.next_words("%input", ty.width());
            let word = self.add(format!("load i{stored}, ptr {address}, align 8"));
            let bits = self.resized(&word, stored, ty.width() as usize);
            return self.add(format!("bitcast i{} {bits} to {ty}", ty.width()));
        }
        let (opcode, index) = if ty.is_vector() {
            ("insertelement", "i32 ")
        } else {
            ("insertvalue", "")
        };
        ty.members()
            .into_iter()
            .enumerate()
            .fold("poison".into(), |whole, (at, member)| {
                let own = self.load(member);
                self.add(format!(
                    "{opcode} {ty} {whole}, {member} {own}, {index}{at}"
                ))
            })
    }

    fn store(&mut self, ty: &Type, value: &str) {
        if let Type::Pointer(space) = ty {
            let (address, _) = self.next_words("%result", space.bits);
            _ = writeln!(self.text, "  store ptr {value}, ptr {address}, align 8");
        } else if ty.is_scalar() {
            let (address, stored) = self.next_words("%result", ty.width());
            let bits = self.add(format!("bitcast {ty} {value} to i{}", ty.width()));
            let word = self.resized(&bits, ty.width() as usize, stored);
            _ = writeln!(
                self.text,
                "  store i{stored} {word}, ptr {address}, align 8"
            );
        }
        let (opcode, index) = if ty.is_vector() {
            ("extractelement", "i32 ")
        } else {
            ("extractvalue", "")
        };
        for (at, member) in ty.members().into_iter().enumerate() {
            let own = self.add(format!("{opcode} {ty} {value}, {index}{at}"));
            self.store(member, &own);
        }
    }
}

/// Defines `void @SYMBOL(ptr input, ptr result)`, which calls the function that is named `callee`.
pub fn wrapper(symbol: &str, callee: &str, function: &Function) -> String {
    // Optimising a wrapper that runs so few times would take longer than all its runs.
    let effort = if function.input_lanes().iter().sum::<u32>() <= FEW_BITS
        || function.has_memory_or_calls()
    {
        " noinline optnone"
    } else {
        ""
    };
    // How a vector is passed depends on the processor's features, so the caller must have the callee's.
    let is_inherited = |(key, _): &(&str, &str)| {
        [
            "target-cpu",
            "target-features",
            "min-legal-vector-width",
            "use-soft-float",
        ]
        .contains(key)
    };
    let inherited = function
        .inert
        .iter()
        .filter_map(|own| own.split_once('='))
        .filter(is_inherited);
    let features: String = inherited
        .map(|(key, value)| format!(" \"{key}\"=\"{}\"", quoted(value).trim_matches('"')))
        .collect();
    let text = format!("define void @{symbol}(ptr %input, ptr %result){effort}{features} {{\n");
    let mut body = Body {
        text,
        values: 0,
        word: 0,
    };
    let argument = |parameter: &Parameter| {
        let ty = &function.values[parameter.value].ty;
        format!("{ty} {}{}", abi_text(&parameter.attributes), body.load(ty))
    };
    let arguments = function
        .parameters
        .iter()
        .map(argument)
        .collect::<Vec<String>>()
        .join(", ");
    let (ty, convention) = (&function.result, function.convention_text());
    let (assigned, returned) = (
        if *ty == Type::Void { "" } else { "%value = " },
        abi_text(&function.result_attributes),
    );
    _ = writeln!(
        body.text,
        "  {assigned}call {convention}{returned}{ty} @{}({arguments}) noinline nobuiltin",
        quoted(callee)
    );
    body.word = 0;
    body.store(ty, "%value");
    body.text + "  ret void\n}\n"
}

/// Each followed by a space.
pub fn abi_text(attributes: &Attributes) -> String {
    attributes
        .abi
        .iter()
        .map(|word| format!("{word} "))
        .collect()
}

/// Defines a callee that gives its arguments to the driver, and returns what the driver says. `head` comes before its type.
pub fn stub(
    head: &str,
    name: &str,
    number: u64,
    result: &Type,
    parameters: &[(&Type, &Attributes)],
) -> String {
    let listed: Vec<String> = parameters
        .iter()
        .enumerate()
        .map(|(at, (ty, own))| format!("{ty} {}%p{at}", abi_text(own)))
        .collect();
    let size = |ty: &Type| ty.lanes().into_iter().map(words).sum::<usize>();
    let (given, taken): (usize, usize) = (
        parameters.iter().map(|(ty, _)| size(ty)).sum(),
        size(result),
    );
    let text = format!(
        "define {head}{result} @{name}({}) noinline optnone {{\n",
        listed.join(", ")
    ) + &format!(
        "  %result = alloca [{given} x i64], align 8\n  %input = alloca [{taken} x i64], align 8\n"
    );
    let mut body = Body {
        text,
        values: 0,
        word: 0,
    };
    parameters
        .iter()
        .enumerate()
        .for_each(|(at, (ty, _))| body.store(ty, &format!("%p{at}")));
    let hook = body.add("load ptr, ptr @rungs.hook".into());
    _ = writeln!(
        body.text,
        "  call void {hook}(i64 {number}, ptr %result, ptr %input)"
    );
    body.word = 0;
    let value = if *result == Type::Void {
        String::new()
    } else {
        body.load(result)
    };
    body.text + &format!("  ret {result} {value}\n}}\n")
}
