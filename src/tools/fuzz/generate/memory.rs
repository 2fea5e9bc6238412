//! Generates functions with memory and calls. They are written as text, so that LLVM works out
//! sizes and offsets.

use crate::ir::Function;
use fastrand::Rng;

/// What precedes each function in its module.
const PRELUDE: &str = r#"target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
@g = global [4 x i16] zeroinitializer, align 8
@h = external global [8 x i8], align 4
@k = constant [8 x i8] c"ab\00\01\02\FF\80\00", align 4
declare void @tick()
declare void @note(i8)
declare i8 @next() nounwind
declare void @keep(ptr)
declare ptr @find(ptr, i8) nounwind willreturn
declare i8 @peek(ptr readonly captures(none)) nounwind
declare void @fill(ptr writeonly captures(none), i8) nounwind willreturn memory(argmem: write, inaccessiblemem: readwrite)
declare i8 @mix(i8) nounwind willreturn memory(none)
declare i8 @look(ptr) nounwind willreturn memory(argmem: read)
declare ptr @malloc(i64)
declare void @free(ptr)
declare i64 @strlen(ptr)
declare i32 @memcmp(ptr, ptr, i64)
declare i32 @personality(...)
"#;

const PARAMETER_ATTRIBUTES: [&str; 11] = [
    "noalias",
    "noalias dereferenceable(8)",
    "noalias readonly",
    "nonnull",
    "align 4",
    "dereferenceable(4)",
    "dereferenceable(8) writable",
    "readonly",
    "captures(none)",
    "writeonly",
    "initializes((0, 1))",
];
/// Attributes for the two pointer parameters of `@any`, which is declared anew for each function.
/// One is drawn from each row.
const CALLEE_PARAMETER_ATTRIBUTES: [&[&str]; 3] = [
    &["", "", "readonly", "readonly", "writeonly", "readnone"],
    &[
        "",
        "",
        "captures(none)",
        "captures(none)",
        "captures(address)",
        "captures(ret: address, provenance)",
    ],
    &["", "", "", "nofree", "nonnull", "dereferenceable(2)"],
];
/// Function attributes for `@any`. One is drawn from each row.
const CALLEE_ATTRIBUTES: [&[&str]; 3] = [
    &["", "nounwind", "nounwind willreturn", "nounwind willreturn"],
    &["", "", "nofree nosync"],
    &[
        "",
        "",
        "",
        "memory(read)",
        "memory(argmem: readwrite)",
        "memory(read, argmem: readwrite)",
        "memory(readwrite, argmem: read)",
        "memory(argmem: readwrite, inaccessiblemem: readwrite)",
    ],
];
/// The types of loads and stores, with their sizes in bytes.
const TYPES: [(&str, u64); 8] = [
    ("i8", 1),
    ("i8", 1),
    ("i8", 1),
    ("i16", 2),
    ("i16", 2),
    ("i32", 4),
    ("ptr", 8),
    ("<2 x i8>", 2),
];

struct Writer<'r> {
    rng: &'r mut Rng,
    text: String,
    /// The values that dominate the current block, with their types.
    values: Vec<(String, &'static str)>,
    /// How many names have been made.
    count: usize,
    /// The label of the current block.
    label: String,
    has_calls: bool,
    has_invoke: bool,
}

/// Draws until LLVM accepts the text and, if `has_calls`, the function has a call.
pub fn function(rng: &mut Rng, has_calls: bool) -> Function {
    loop {
        let mut writer = Writer {
            rng,
            text: String::new(),
            values: Vec::new(),
            count: 0,
            label: "b0".into(),
            has_calls,
            has_invoke: false,
        };
        if let Ok(parsed) = crate::frontend::llvm::read_text(&writer.function())
            && let Some(function) = parsed.module.functions.first()
            && (!has_calls || function.calls().next().is_some())
        {
            return Function::clone(function);
        }
    }
}

impl Writer<'_> {
    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    fn line(&mut self, text: String) {
        self.text += &format!("  {text}\n");
    }

    /// Writes an instruction that has a result, and returns its name. A value whose `ty` is empty
    /// is never drawn as an operand.
    fn add(&mut self, ty: &'static str, instruction: String) -> String {
        self.count += 1;
        let name = format!("%v{}", self.count);
        self.line(format!("{name} = {instruction}"));
        self.values.push((name.clone(), ty));
        name
    }

    fn new_label(&mut self) -> String {
        self.count += 1;
        format!("b{}", self.count)
    }

    fn enter(&mut self, label: &str) {
        self.text += &format!("{label}:\n");
        self.label = label.into();
    }

    /// An operand of this type: mostly a recent value, and otherwise a constant or a parameter.
    fn value(&mut self, ty: &str) -> String {
        let fitting: Vec<&String> = self
            .values
            .iter()
            .rev()
            .filter(|(_, value_ty)| *value_ty == ty)
            .map(|(name, _)| name)
            .collect();
        match (self.rng.u8(..16), ty) {
            (0..=11, _) if !fitting.is_empty() => {
                let age = if self.rng.bool() {
                    0
                } else {
                    self.rng.usize(..fitting.len())
                };
                fitting[age].clone()
            }
            (_, "ptr") => self
                .pick(&["@g", "@g", "@h", "@k", "%p", "%p", "%q", "null"])
                .into(),
            (_, "i1") => "%c".into(),
            (_, "<2 x i8>") => self
                .pick(&["zeroinitializer", "<i8 1, i8 2>", "<i8 3, i8 poison>"])
                .into(),
            _ => self
                .pick(&[
                    "0", "0", "1", "2", "-1", "7", "7", "0", "1", "3", "undef", "poison",
                ])
                .into(),
        }
    }

    fn index(&mut self) -> String {
        if !self.one_in(4) {
            return self.pick(&["1", "1", "2", "2", "4", "0", "3", "-1"]).into();
        }
        let number = self.value("i8");
        let mask = self.pick(&[1, 2, 3]);
        let low = self.add("i8", format!("and i8 {number}, {mask}"));
        self.add("i64", format!("zext i8 {low} to i64"))
    }

    /// Writes a load or a store.
    fn access(&mut self) {
        let (ty, size) = self.pick(&TYPES);
        let pointer = self.value("ptr");
        let align = self.pick(&[1, size, size]);
        let volatile = if self.one_in(40) { "volatile " } else { "" };
        if self.rng.bool() {
            let value = self.value(ty);
            return self.line(format!(
                "store {volatile}{ty} {value}, ptr {pointer}, align {align}"
            ));
        }
        let options: &[&str] = if ty == "ptr" {
            &[", !nonnull !{}", ", !noundef !{}", ", !align !{i64 2}"]
        } else {
            &[", !noundef !{}"]
        };
        let metadata = if volatile.is_empty() && self.one_in(8) {
            self.pick(options)
        } else {
            ""
        };
        let loaded = self.add(
            ty,
            format!("load {volatile}{ty}, ptr {pointer}, align {align}{metadata}"),
        );
        match ty {
            "i16" | "i32" => _ = self.add("i8", format!("trunc {ty} {loaded} to i8")),
            "<2 x i8>" => _ = self.add("i8", format!("extractelement {ty} {loaded}, i32 1")),
            _ => {}
        }
    }

    fn call(&mut self) {
        let [p, q] = ["ptr"; 2].map(|ty| self.value(ty));
        let x = self.value("i8");
        match self.rng.u8(..30) {
            0..=2 => self.line("call void @tick()".into()),
            3..=6 => self.line(format!("call void @note(i8 {x})")),
            7..=9 => _ = self.add("i8", "call i8 @next()".into()),
            10..=12 => self.line(format!("call void @keep(ptr {p})")),
            13 | 14 => _ = self.add("ptr", format!("call ptr @find(ptr {p}, i8 {x})")),
            15 | 16 => _ = self.add("i8", format!("call i8 @peek(ptr {p})")),
            17 | 18 => self.line(format!("call void @fill(ptr {p}, i8 {x})")),
            19 => _ = self.add("i8", format!("call i8 @mix(i8 {x})")),
            20 => _ = self.add("i8", format!("call i8 @look(ptr {p})")),
            21 if self.rng.bool() => _ = self.add("i64", format!("call i64 @strlen(ptr {p})")),
            21 => {
                let order = self.add("", format!("call i32 @memcmp(ptr {p}, ptr {q}, i64 2)"));
                self.add("i1", format!("icmp eq i32 {order}, 0"));
            }
            22..=27 => _ = self.add("i8", format!("call i8 @any(ptr {p}, ptr {q})")),
            _ => {
                let [normal, pad] = [(); 2].map(|()| self.new_label());
                let known = self.values.len();
                self.line(format!(
                    "invoke void @note(i8 {x}) to label %{normal} unwind label %{pad}"
                ));
                self.enter(&pad);
                let thrown = self.add("", "landingpad { ptr, i32 } cleanup".into());
                self.access();
                self.line(format!("resume {{ ptr, i32 }} {thrown}"));
                self.values.truncate(known);
                self.enter(&normal);
                self.has_invoke = true;
            }
        }
    }

    fn instruction(&mut self) {
        let [p, q] = ["ptr"; 2].map(|ty| self.value(ty));
        let [x, y] = ["i8"; 2].map(|ty| self.value(ty));
        match self.rng.u8(..if self.has_calls { 44 } else { 32 }) {
            0..=13 => self.access(),
            14..=18 => {
                let flags = self.pick(&[
                    "",
                    "",
                    " inbounds",
                    " inbounds",
                    " nuw",
                    " nusw",
                    " inbounds nuw",
                ]);
                let ty = self.pick(&["i8", "i8", "i16"]);
                let index = self.index();
                self.add(
                    "ptr",
                    format!("getelementptr{flags} {ty}, ptr {p}, i64 {index}"),
                );
            }
            19..=21 => {
                let op = self.pick(&["add", "add nsw", "sub", "xor", "and", "or"]);
                let sum = self.add("i8", format!("{op} i8 {x}, {y}"));
                if self.one_in(3) {
                    self.add("i16", format!("sext i8 {sum} to i16"));
                }
            }
            22 => _ = self.add("i1", format!("icmp ult i8 {x}, {y}")),
            23 => {
                let predicate = self.pick(&["eq", "ne", "ult"]);
                self.add("i1", format!("icmp {predicate} ptr {p}, {q}"));
            }
            24 | 25 => {
                let condition = self.value("i1");
                self.add("ptr", format!("select i1 {condition}, ptr {p}, ptr {q}"));
            }
            26 | 27 => {
                let name = self.pick(&["memcpy", "memmove"]);
                let length = self.index().replace('-', "");
                self.line(format!(
                    "call void @llvm.{name}.p0.p0.i64(ptr {p}, ptr {q}, i64 {length}, i1 false)"
                ));
            }
            28 => {
                let length = self.index().replace('-', "");
                self.line(format!(
                    "call void @llvm.memset.p0.i64(ptr {p}, i8 {x}, i64 {length}, i1 false)"
                ));
            }
            29 if self.rng.bool() => _ = self.add("i8", format!("ptrtoint ptr {p} to i8")),
            29 => _ = self.add("i8", format!("freeze i8 {x}")),
            30 if self.rng.bool() => _ = self.add("ptr", "call ptr @malloc(i64 4)".into()),
            30 => self.line(format!("call void @free(ptr {p})")),
            31 => {
                let name = self.pick(&["start", "end"]);
                if self.values.iter().any(|(name, _)| name == "%a") {
                    self.line(format!("call void @llvm.lifetime.{name}.p0(ptr %a)"));
                }
            }
            _ => self.call(),
        }
    }

    fn instructions(&mut self, most: usize) {
        for _ in 0..self.rng.usize(1..=most) {
            self.instruction();
        }
    }

    fn diamond(&mut self) {
        let [left, right, join] = [(); 3].map(|()| self.new_label());
        let condition = self.value("i1");
        let ty = self.pick(&["i8", "ptr"]);
        self.line(format!("br i1 {condition}, label %{left}, label %{right}"));
        let arms = [left, right].map(|label| {
            let known = self.values.len();
            self.enter(&label);
            self.instructions(2);
            let arm = format!("[ {}, %{} ]", self.value(ty), self.label);
            self.line(format!("br label %{join}"));
            self.values.truncate(known);
            arm
        });
        self.enter(&join);
        self.add(ty, format!("phi {ty} {}", arms.join(", ")));
    }

    fn function(&mut self) -> String {
        let parameter = |(name, ty): (&str, &'static str)| {
            self.values.push((name.into(), ty));
            let attribute = if ty == "ptr" && self.one_in(3) {
                self.pick(&PARAMETER_ATTRIBUTES)
            } else {
                ""
            };
            format!(
                "{ty} {attribute} {} {name}",
                if self.one_in(8) { "" } else { "noundef" }
            )
        };
        let parameters = [("%q", "ptr"), ("%p", "ptr"), ("%x", "i8"), ("%c", "i1")]
            .map(parameter)
            .join(", ");
        if self.rng.bool() {
            self.line("%a = alloca [8 x i8], align 8".into());
            self.values.push(("%a".into(), "ptr"));
            if self.rng.bool() {
                self.line("store i64 283686952306183, ptr %a, align 8".into());
            }
        }
        self.instructions(4);
        if self.one_in(3) {
            self.diamond();
        }
        self.instructions(2);
        let ty = self.pick(&["i8", "i8", "i8", "ptr", "i1"]);
        let result = self.value(ty);
        let attribute = if self.one_in(8) {
            self.pick(&[
                "nounwind",
                "willreturn",
                "memory(argmem: readwrite)",
                "nofree",
            ])
        } else {
            ""
        };
        let personality = if self.has_invoke {
            "personality ptr @personality"
        } else {
            ""
        };
        let [first, second, on_callee] = [
            CALLEE_PARAMETER_ATTRIBUTES,
            CALLEE_PARAMETER_ATTRIBUTES,
            CALLEE_ATTRIBUTES,
        ]
        .map(|kinds| kinds.map(|options| self.pick(options)).join(" "));
        let prelude = format!("{PRELUDE}declare i8 @any(ptr {first}, ptr {second}) {on_callee}\n");
        format!(
            "{prelude}define {ty} @f({parameters}) {attribute} {personality} {{\n\
             b0:\n{}  ret {ty} {result}\n}}\n",
            self.text
        )
    }
}
