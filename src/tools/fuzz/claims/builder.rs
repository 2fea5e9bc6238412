//! Writes the two versions of a module, whose exported function is `@f`.
//!
//! Emitted code may use the parameters below, and a function gets those that it mentions. All are
//! `noundef`, except that [`Header::parameter`] may give `%a` another type and other attributes.
//!
//! | Parameter | Type or use |
//! |---|---|
//! | `%a`, `%q` | Pointers |
//! | `%x` | An integer of the case's type |
//! | `%c` | An `i1` |
//! | `%k`, `%n` | Reserved for the control flow around the code |

use super::text::{self, Version};
use fastrand::Rng;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

pub const X86_64: &str = "target datalayout = \"e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128\"\n\
                          target triple = \"x86_64-unknown-linux-gnu\"";

/// A case, as the files that a user would have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub old: String,
    pub new: String,
    /// Both as one file with `@src` and `@tgt`, if they differ in `@f` alone.
    pub pair: Option<String>,
    /// What to pass as `--func`.
    pub functions: Vec<String>,
}

/// Which control flow `frame::surround` may put around the planted code.
#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    Any,
    /// The claim is about every path, so no path may avoid the code.
    EveryPath,
    /// Nothing may be added, not even a parameter.
    Bare,
}

/// Everything about a function except its name and its code.
#[derive(Clone)]
pub struct Header {
    pub result_type: String,
    /// The operand of the final `ret`.
    pub result: String,
    /// What is returned on a path that avoids the code.
    pub fallback: String,
    pub result_attributes: String,
    /// The type and attributes of `%a`, if it is not `ptr noundef`.
    pub parameter: Option<String>,
    /// The function attributes.
    pub attributes: String,
    pub framing: Framing,
}

impl Header {
    pub fn void() -> Header {
        Header::returning("void", "")
    }

    pub fn returning(result_type: &str, result: impl Into<String>) -> Header {
        Header {
            result_type: result_type.into(),
            result: result.into(),
            fallback: "zeroinitializer".into(),
            result_attributes: String::new(),
            parameter: None,
            attributes: String::new(),
            framing: Framing::Any,
        }
    }
}

pub struct Builder {
    pub rng: Rng,
    /// Whether to make the correct variant, in which the claim is true.
    pub holds: bool,
    /// The type of `%x` and of most accesses, and its size.
    pub int: &'static str,
    pub bytes: u64,
    /// Set if `@src` and `@tgt` in one file would be a different case, or an error because their
    /// signatures differ.
    pub needs_two_modules: bool,
    /// What to pass as `--func`.
    pub functions: Vec<String>,
    /// How many fresh names have been made.
    names: u32,
    /// The instructions emitted so far, with the marks of [`text::changed`].
    code: String,
    /// The `target` lines of the module, if it has any.
    target: &'static str,
    /// The top-level entities of the module, besides `@f`.
    items: IndexSet<String>,
}

impl Builder {
    pub fn new(mut rng: Rng, holds: bool) -> Builder {
        let (int, bytes) =
            [("i8", 1), ("i16", 2), ("i32", 4), ("i32", 4), ("i64", 8)][rng.usize(..5)];
        let target = if rng.bool() { X86_64 } else { "" };
        Builder {
            rng,
            holds,
            int,
            bytes,
            needs_two_modules: false,
            functions: Vec::new(),
            names: 0,
            code: String::new(),
            target,
            items: IndexSet::new(),
        }
    }

    pub fn target_x86(&mut self) {
        self.target = X86_64;
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// Picks from `true_choices` for the correct variant, and otherwise from `false_choices`.
    pub fn pick_by_truth<T: Clone>(&mut self, true_choices: &[T], false_choices: &[T]) -> T {
        self.pick(if self.holds {
            true_choices
        } else {
            false_choices
        })
    }

    /// A positive constant that fits every integer type, with room to add a little.
    pub fn constant(&mut self) -> u64 {
        self.rng.u64(1..100)
    }

    /// Picks a loop iteration that the first unrolling reaches, that a deeper one does, or that
    /// none does.
    pub fn iteration(&mut self) -> u32 {
        let range = self.pick(&[1..4, 10..40, 100..3000]);
        self.rng.u32(range)
    }

    pub fn linkage(&mut self) -> &'static str {
        self.pick(&["", "dso_local", "internal", "private"])
    }

    /// Returns `stem` with a number that makes it unique.
    pub fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub fn emit(&mut self, code: impl AsRef<str>) {
        self.code += code.as_ref();
        self.code.push('\n');
    }

    /// Emits an instruction, and returns its name.
    pub fn value(&mut self, instruction: impl AsRef<str>) -> String {
        let name = self.fresh("%t");
        self.emit(format!("{name} = {}", instruction.as_ref()));
        name
    }

    /// Emits `call` followed by this text, and returns the result's name, which is empty for
    /// `void`.
    pub fn call(&mut self, result_type: &str, call: String) -> String {
        if result_type == "void" {
            self.emit(format!("call {call}"));
            return String::new();
        }
        self.value(format!("call {call}"))
    }

    /// Emits a condition that holds for exactly one value of `%x`.
    pub fn rare(&mut self) -> String {
        let value = if self.rng.bool() {
            self.constant()
        } else {
            self.rng.u64(..) >> (65 - 8 * self.bytes)
        };
        self.value(format!("icmp eq {} %x, {value}", self.int))
    }

    /// Removes the code so far, for use in another function or on one side only.
    pub fn take_code(&mut self) -> String {
        std::mem::take(&mut self.code)
    }

    /// Adds a global, a declaration, a definition or metadata, unless the module has it already.
    pub fn item(&mut self, item: impl Into<String>) {
        self.items.insert(item.into());
    }

    /// An exported variable of the case's integer type.
    pub fn global(&mut self, name: &'static str) -> &'static str {
        self.item(format!(
            "{name} = global {} 0, align {}",
            self.int, self.bytes
        ));
        name
    }

    /// The types and names of the parameters of a function.
    fn parameters(&self, header: &Header, code: &str) -> Vec<(&'static str, &'static str)> {
        let text = format!("{code} {} {}", header.result, header.fallback);
        let all = [
            ("ptr", "%a"),
            ("ptr", "%q"),
            (self.int, "%x"),
            ("i1", "%c"),
            ("i32", "%k"),
            ("i32", "%n"),
        ];
        let is_used =
            |name| text::mentions(&text, name) || name == "%a" && header.parameter.is_some();
        all.into_iter().filter(|(_, name)| is_used(name)).collect()
    }

    /// The text of a function definition with this body.
    pub fn definition(&self, linkage: &str, name: &str, header: &Header, code: &str) -> String {
        let declared = |(ty, name)| match &header.parameter {
            Some(parameter) if name == "%a" => format!("{parameter} %a"),
            _ => format!("{ty} noundef {name}"),
        };
        let parameters = self
            .parameters(header, code)
            .into_iter()
            .map(declared)
            .collect::<Vec<_>>()
            .join(", ");
        let Header {
            result_type,
            result,
            result_attributes,
            attributes,
            ..
        } = header;
        format!(
            "define {linkage} {result_attributes} {result_type} {name}({parameters}) \
             {attributes} {{\n\
             {code}\nret {result_type} {result}\n}}"
        )
    }

    /// The argument list by which a caller forwards its parameters to the [`Builder::definition`]
    /// of `header` and `code`, with `attributes` on `%a`.
    pub fn arguments(&self, header: &Header, code: &str, attributes: &str) -> String {
        let passed =
            |(ty, name)| format!("{ty} {} {name}", if name == "%a" { attributes } else { "" });
        self.parameters(header, code)
            .into_iter()
            .map(passed)
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// Moves the code so far into a new function, and calls that. Returns the result.
    pub fn outline(&mut self, linkage: &str, header: &Header) -> String {
        let name = self.fresh("@callee");
        let code = self.take_code();
        self.item(self.definition(linkage, &name, header, &code));
        let arguments = self.arguments(header, &code, "");
        self.call(
            &header.result_type,
            format!("{} {name}({arguments})", header.result_type),
        )
    }

    /// Makes the code so far the body of `@f`, and writes both versions of the module.
    pub fn finish(mut self, header: Header) -> Program {
        let function = self.definition("", "@f", &header, &self.code);
        let context = self
            .items
            .iter()
            .fold(self.target.to_string(), |text, item| text + "\n" + item);
        let [old, new] =
            [Version::Old, Version::New].map(|version| text::version(&function, version));
        let shared = text::version(&context, Version::Old);
        let is_pair =
            !self.needs_two_modules && !text::is_changed(&context) && self.rng.u8(..4) > 0;
        Program {
            pair: is_pair.then(|| {
                format!(
                    "{shared}{}{}",
                    old.replace("@f(", "@src("),
                    new.replace("@f(", "@tgt(")
                )
            }),
            old: shared + &old,
            new: text::version(&context, Version::New) + &new,
            functions: self.functions,
        }
    }
}
