//! Generates functions with loops, as text. The integers are `i3` or `i4`, so that the model can
//! run each input to its end.

use crate::ir::Function;
use fastrand::Rng;

/// What precedes each function in its module.
const PRELUDE: &str = r#"target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
@a = global [32 x i8] zeroinitializer, align 8
@b = global [32 x i8] zeroinitializer, align 8
@c = global i8 0
declare void @note(i8) nounwind
declare i8 @next() nounwind
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.mustprogress"}
"#;

const OPERATIONS: [&str; 14] = [
    "add", "add", "add", "add nsw", "add nuw", "sub", "sub nsw", "xor", "xor", "and", "or", "mul",
    "lshr", "udiv",
];
const PREDICATES: [&str; 10] = [
    "ult", "ult", "slt", "slt", "ne", "ne", "ule", "sle", "ugt", "sgt",
];

struct Writer<'r> {
    rng: &'r mut Rng,
    text: String,
    /// The type of the parameters and of most values.
    ty: String,
    /// The values that dominate the current block.
    values: Vec<String>,
    /// How many names have been made.
    count: usize,
    /// The label of the current block.
    label: String,
    has_memory_or_calls: bool,
}

pub fn function(rng: &mut Rng) -> Function {
    let ty = format!("i{}", rng.u8(3..=4));
    let has_memory_or_calls = rng.u8(..4) == 0;
    let mut writer = Writer {
        rng,
        text: String::new(),
        ty,
        values: Vec::new(),
        count: 0,
        label: "b0".into(),
        has_memory_or_calls,
    };
    let parsed = crate::frontend::llvm::read_text(&writer.function()).ok();
    let parsed = parsed.expect("the generated text is valid IR");
    Function::clone(&parsed.module.functions[0])
}

impl Writer<'_> {
    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    fn pick<'a>(&mut self, words: &[&'a str]) -> &'a str {
        words[self.rng.usize(..words.len())]
    }

    fn name(&mut self, prefix: &str) -> String {
        self.count += 1;
        format!("{prefix}{}", self.count)
    }

    fn line(&mut self, text: String) {
        self.text += &format!("  {text}\n");
    }

    /// Writes an instruction that has a result, and returns its name.
    fn define(&mut self, text: String) -> String {
        let name = self.name("%v");
        self.line(format!("{name} = {text}"));
        name
    }

    fn begin(&mut self, label: &str) {
        self.text += &format!("{label}:\n");
        self.label = label.into();
    }

    fn operand(&mut self) -> String {
        match self.rng.u8(..40) {
            0 => "undef".into(),
            1..=9 => self.rng.i8(-1..=3).to_string(),
            10..=24 => {
                let age = self.rng.usize(..self.values.len().min(3));
                self.values[self.values.len() - 1 - age].clone()
            }
            _ => self.values[self.rng.usize(..self.values.len())].clone(),
        }
    }

    fn condition(&mut self) -> String {
        let predicate = self.pick(&["eq", "ne", "ult", "slt", "ugt"]);
        let left = self.operand();
        let right = self.operand();
        self.define(format!("icmp {predicate} {} {left}, {right}", self.ty))
    }

    /// The address of `@c`, or of element `counter` of an array.
    fn pointer(&mut self, counter: &str) -> String {
        if self.one_in(3) {
            return "@c".into();
        }
        let index = self.define(format!("zext {} {counter} to i64", self.ty));
        let array = self.pick(&["@a", "@a", "@b"]);
        self.define(format!(
            "getelementptr inbounds i8, ptr {array}, i64 {index}"
        ))
    }

    fn instruction(&mut self, counter: &str) {
        let ty = self.ty.clone();
        let left = self.operand();
        let right = self.operand();
        let text = match self
            .rng
            .u8(..if self.has_memory_or_calls { 24 } else { 12 })
        {
            0 => format!("freeze {ty} {left}"),
            1 => format!("select i1 {}, {ty} {left}, {ty} {right}", self.condition()),
            2..=11 => format!("{} {ty} {left}, {right}", self.pick(&OPERATIONS)),
            12..=15 => {
                let pointer = self.pointer(counter);
                format!(
                    "trunc i8 {} to {ty}",
                    self.define(format!("load i8, ptr {pointer}"))
                )
            }
            16 => format!("trunc i8 {} to {ty}", self.define("call i8 @next()".into())),
            kind => {
                let byte = self.define(format!("zext {ty} {left} to i8"));
                let pointer = self.pointer(counter);
                return self.line(if kind == 17 {
                    format!("call void @note(i8 {byte})")
                } else {
                    format!("store i8 {byte}, ptr {pointer}")
                });
            }
        };
        let value = self.define(text);
        self.values.push(value);
    }

    /// Writes one instruction under a branch, and a `phi` of its result.
    fn guarded(&mut self, counter: &str) {
        let condition = self.condition();
        let before = self.label.clone();
        let skipped = self.operand();
        let then = self.name("b");
        let join = self.name("b");
        let known = self.values.len();
        self.line(format!("br i1 {condition}, label %{then}, label %{join}"));
        self.begin(&then);
        self.instruction(counter);
        let done = self.values[self.values.len() - 1].clone();
        self.line(format!("br label %{join}"));
        self.values.truncate(known);
        self.begin(&join);
        let merged = self.define(format!(
            "phi {} [ {done}, %{then} ], [ {skipped}, %{before} ]",
            self.ty
        ));
        self.values.push(merged);
    }

    /// Writes a counted loop that accumulates a value, and may have early exits. Its result becomes
    /// the last of `values`.
    fn any_loop(&mut self, may_nest: bool) {
        let ty = self.ty.clone();
        let before = self.label.clone();
        let known = self.values.len();
        let [head, latch, exit] = ["head", "latch", "exit"].map(|prefix| self.name(prefix));
        let [counter, next, sum, new_sum] =
            ["%i", "%next", "%s", "%sum"].map(|prefix| self.name(prefix));
        let bound = self.operand();
        let first_sum = self.operand();
        let is_tested_first = self.rng.bool();
        let first = if self.one_in(4) {
            self.operand()
        } else {
            "0".into()
        };
        self.line(format!("br label %{head}"));
        self.begin(&head);
        self.line(format!(
            "{counter} = phi {ty} [ {first}, %{before} ], [ {next}, %{latch} ]"
        ));
        self.line(format!(
            "{sum} = phi {ty} [ {first_sum}, %{before} ], [ {new_sum}, %{latch} ]"
        ));
        self.values.extend([counter.clone(), sum.clone()]);
        let predicate = self.pick(&PREDICATES);
        let mut results = Vec::new();
        let mut leave_unless = |this: &mut Self, condition: String| {
            let rest: String = this.name("b");
            let result: String = this.pick(&[&sum, &sum, &counter]).into();
            results.push(format!("[ {result}, %{} ]", this.label));
            this.line(format!("br i1 {condition}, label %{rest}, label %{exit}"));
            this.begin(&rest);
        };
        if is_tested_first {
            let condition = self.define(format!("icmp {predicate} {ty} {counter}, {bound}"));
            leave_unless(self, condition);
        }
        for _ in 0..self.rng.u8(..4) {
            match self.rng.u8(..9) {
                0 | 1 => self.guarded(&counter),
                2 if may_nest => self.any_loop(false),
                3 => {
                    let condition = self.condition();
                    leave_unless(self, condition);
                }
                _ => self.instruction(&counter),
            }
        }
        self.line(format!("br label %{latch}"));
        self.begin(&latch);
        let operation = self.pick(&OPERATIONS[..9]);
        let operand = self.operand();
        let flag = self.pick(&["", "", "nsw ", "nuw "]);
        let step = if predicate.ends_with("gt") {
            "-1"
        } else {
            self.pick(&["1", "1", "1", "1", "2", "-1"])
        };
        self.line(format!("{new_sum} = {operation} {ty} {sum}, {operand}"));
        let flag = if step == "-1" && flag == "nuw " {
            ""
        } else {
            flag
        };
        self.line(format!("{next} = add {flag}{ty} {counter}, {step}"));
        let metadata = self.pick(&["", ", !llvm.loop !0"]);
        if is_tested_first {
            self.line(format!("br label %{head}{metadata}"));
        } else {
            let condition = self.define(format!("icmp {predicate} {ty} {next}, {bound}"));
            results.push(format!("[ {new_sum}, %{latch} ]"));
            self.line(format!(
                "br i1 {condition}, label %{head}, label %{exit}{metadata}"
            ));
        }
        self.values.truncate(known);
        self.begin(&exit);
        let result = self.define(format!("phi {ty} {}", results.join(", ")));
        self.values.push(result);
    }

    fn function(&mut self) -> String {
        let ty = self.ty.clone();
        self.values = vec!["%x".into(), "%y".into()];
        let [on_x, on_y] = [(); 2].map(|()| self.pick(&["noundef ", "noundef ", "noundef ", ""]));
        if self.one_in(3) {
            self.instruction("%x");
        }
        self.any_loop(true);
        if self.one_in(6) {
            self.any_loop(false);
        }
        let result = if self.one_in(6) {
            self.operand()
        } else {
            self.values[self.values.len() - 1].clone()
        };
        format!(
            "{PRELUDE}define {ty} @f({ty} {on_x}%x, {ty} {on_y}%y) {{\n\
             b0:\n{}  ret {ty} {result}\n}}\n",
            self.text
        )
    }
}
