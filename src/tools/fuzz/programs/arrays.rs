//! Generates functions with loops over arrays, of the kinds that LLVM vectorises and unrolls.

use super::writer::{LOCAL_LENGTH, Writer};
use fastrand::Rng;

/// Loop properties are numbered from here, after the nodes of `!tbaa`.
const FIRST_LOOP_NODE: usize = 10;

/// The passes that a function is written for.
#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    /// Its loops have nothing that is sure to stop the vectoriser.
    Vectoriser,
    /// The same, and it sums floats. A hint to vectorise would allow LLVM to reorder that sum, so
    /// its loops have none.
    OrderedSum,
    Any,
}

struct Kernel {
    aim: Aim,
    arrays: Vec<String>,
    /// The variables that the function's result depends on.
    results: Vec<String>,
    /// The counter of each enclosing loop as an `i64`, outermost first.
    counters: Vec<String>,
    /// `%n` and `%m` as `i64`.
    counts: [String; 2],
    /// The number of loops so far.
    loops: usize,
    metadata: String,
}

/// A module that defines `@f`.
pub fn module(rng: &mut Rng, aim: Aim) -> String {
    let mut writer = Writer::new(rng);
    if aim == Aim::OrderedSum {
        (writer.ty, writer.size) = ("float", 4);
    }
    let out = &mut writer;
    let mut arrays = Vec::from(["%a", "%b", "%c"].map(String::from));
    arrays.truncate(out.pick(&[1, 2, 2, 2, 3]));
    let mut local = None;
    match out.rng.u8(..12) {
        0 => arrays = vec!["@g".into(), "@h".into()],
        1 => arrays.push("@g".into()),
        2 => {
            let array = out.local_array(LOCAL_LENGTH);
            out.clear(&array, LOCAL_LENGTH);
            out.copy("memcpy", &array, "%c", 8);
            arrays.push(array.clone());
            local = Some(array);
        }
        _ => {}
    }
    let mut kernel = Kernel {
        aim,
        arrays,
        results: Vec::new(),
        counters: Vec::new(),
        counts: ["%n", "%m"].map(|count| out.extended(out.count_ty, count)),
        loops: 0,
        metadata: String::new(),
    };
    match out.rng.u8(..10) {
        0 => kernel.repeat(out, "%m", |kernel, out| {
            kernel.innermost_loop(out);
            if out.one_in(2) {
                kernel.statement(out);
            }
        }),
        1 => {
            kernel.innermost_loop(out);
            kernel.innermost_loop(out);
        }
        _ => kernel.innermost_loop(out),
    }
    if let Some(array) = local {
        out.copy("memcpy", "%c", &array, 12);
    }
    writer.finish(&kernel.results, &kernel.metadata)
}

impl Kernel {
    fn innermost_loop(&mut self, out: &mut Writer<'_>) {
        let bound = if out.one_in(8) {
            out.pick(&["4", "7", "8", "13"])
        } else {
            "%n"
        };
        self.repeat(out, bound, |kernel, out| {
            if kernel.aim == Aim::OrderedSum {
                kernel.reduce(out, "fadd");
            }
            let count = out.pick(&[1, 1, 1, 2, 2, 3]);
            for _ in usize::from(kernel.aim == Aim::OrderedSum)..count {
                kernel.statement(out);
            }
        });
    }

    /// Writes a loop whose counter goes up to `bound`, or down from it.
    fn repeat(
        &mut self,
        out: &mut Writer<'_>,
        bound: &str,
        body: impl FnOnce(&mut Kernel, &mut Writer<'_>),
    ) {
        let ty = out.count_ty;
        let (first, test, last, step) = match out.rng.u8(..12) {
            0 | 1 => (bound, "sgt", "0", "add nsw {ty} {i}, -1"),
            2 => ("1", "slt", bound, "add nsw {ty} {i}, 1"),
            3 => ("0", "slt", bound, "add nsw {ty} {i}, 2"),
            4 => ("0", "sle", bound, "add nsw {ty} {i}, 1"),
            5 | 6 => ("0", "ne", bound, "add {ty} {i}, 1"),
            7 | 8 => ("0", "ult", bound, "add {ty} {i}, 1"),
            _ => ("0", "slt", bound, "add nsw {ty} {i}, 1"),
        };
        let [header, inside, exit] = ["loop", "body", "exit"].map(|stem| out.name(stem));
        let variable = out.variable(ty, "0");
        out.set(ty, &variable, first);
        out.line(format!("br label %{header}"));
        out.start_block(&header);
        let counter = out.get(ty, &variable);
        let goes_on = out.define(format!("icmp {test} {ty} {counter}, {last}"));
        out.line(format!("br i1 {goes_on}, label %{inside}, label %{exit}"));
        out.start_block(&inside);
        self.counters.push(out.extended(ty, &counter));
        body(self, out);
        self.counters.pop();
        let next = out.define(step.replace("{ty}", ty).replace("{i}", &counter));
        out.set(ty, &variable, &next);
        let properties = self.loop_properties(out);
        out.line(format!("br label %{header}, !llvm.loop {properties}"));
        out.start_block(&exit);
    }

    /// A new node with hints for the passes. They keep the target's steps small, so that short runs
    /// reach each of its loops.
    fn loop_properties(&mut self, out: &mut Writer<'_>) -> String {
        let mut hints = vec![
            format!("interleave.count\", i32 {}", out.pick(&[1, 1, 2])),
            format!("unroll.count\", i32 {}", out.pick(&[2, 2, 3, 4, 4])),
            "unroll_and_jam.count\", i32 2".into(),
            "distribute.enable\", i1 true".into(),
        ];
        // Only a loop whose width is left to the cost model gets a vector epilogue.
        if self.aim != Aim::OrderedSum && !out.one_in(6) {
            let width = out.pick(&[2, 2, 4, 4, 4, 8]);
            hints.push(format!("vectorize.width\", i32 {width}"));
        }
        if out.one_in(8) {
            hints.push("vectorize.predicate.enable\", i1 true".into());
        }
        if out.one_in(2) {
            hints.push("mustprogress\"".into());
        }
        let node = format!("!{}", FIRST_LOOP_NODE + self.loops);
        self.loops += 1;
        self.metadata += &format!("{node} = distinct !{{{node}");
        for hint in hints {
            self.metadata += &format!(", !{{!\"llvm.loop.{hint}}}");
        }
        self.metadata += "}\n";
        node
    }

    fn counter(&self) -> String {
        self.counters[self.counters.len() - 1].clone()
    }

    fn index(&mut self, out: &mut Writer<'_>) -> String {
        let counter = self.counter();
        let [n, m] = self.counts.clone();
        match out.rng.u8(..24) {
            0..=2 => {
                let offset = out.pick(&[1, 1, 2, 4]);
                out.define(format!("add nsw i64 {counter}, {offset}"))
            }
            3 => out.define(format!("add nsw i64 {counter}, {m}")),
            4 => out.define(format!("sub nsw i64 {n}, {counter}")),
            5 | 6 => {
                let even = out.define(format!("shl nsw i64 {counter}, 1"));
                let offset = out.rng.u8(..2);
                out.define(format!("add nsw i64 {even}, {offset}"))
            }
            7 if !out.is_float() => {
                let array = out.pick(&self.arrays);
                let pointer = out.element(&array, &counter);
                let loaded = out.load(&pointer);
                let wide = out.extended(out.ty, &loaded);
                out.define(format!("and i64 {wide}, 7"))
            }
            8..=15 if self.counters.len() > 1 => {
                let row_length = out.pick(&["1", "4", &n]);
                let row = out.define(format!("mul nsw i64 {}, {row_length}", self.counters[0]));
                out.define(format!("add nsw i64 {row}, {counter}"))
            }
            _ => counter,
        }
    }

    fn moving_pointer(&mut self, out: &mut Writer<'_>) -> String {
        let array = out.pick(&self.arrays);
        if out.one_in(12) && self.counters.len() == 1 {
            let variable = out.variable("ptr", &array);
            let pointer = out.get("ptr", &variable);
            let next = out.element(&pointer, "1");
            out.set("ptr", &variable, &next);
            return pointer;
        }
        let index = self.index(out);
        out.element(&array, &index)
    }

    fn fixed_pointer(&mut self, out: &mut Writer<'_>) -> String {
        let array = if out.one_in(2) {
            "%c".into()
        } else {
            out.pick(&self.arrays)
        };
        let index = out.pick(&["0", "0", "3", &self.counts[1]]);
        out.element(&array, index)
    }

    fn loaded(&mut self, out: &mut Writer<'_>) -> String {
        let pointer = self.moving_pointer(out);
        out.load(&pointer)
    }

    /// A new variable that the function's result depends on, and its current value.
    fn carried(&mut self, out: &mut Writer<'_>) -> (String, String) {
        let initial = out.invariant();
        let variable = out.variable(out.ty, &initial);
        self.results.push(variable.clone());
        let value = out.get(out.ty, &variable);
        (variable, value)
    }

    fn operand(&mut self, out: &mut Writer<'_>) -> String {
        match out.rng.u8(..16) {
            0..=3 => out.invariant(),
            4 => out.as_element(&self.counter()),
            5 => {
                let pointer = self.fixed_pointer(out);
                out.load(&pointer)
            }
            6 => {
                // A recurrence: the element that the previous iteration loaded.
                let current = self.loaded(out);
                let (variable, previous) = self.carried(out);
                out.set(out.ty, &variable, &current);
                previous
            }
            7 if !out.is_float() => {
                // A second induction variable, whose exit value has a closed form.
                let (variable, value) = self.carried(out);
                let step = out.invariant();
                let next = out.apply("add", &value, &step);
                out.set(out.ty, &variable, &next);
                value
            }
            _ => self.loaded(out),
        }
    }

    fn value(&mut self, out: &mut Writer<'_>) -> String {
        let left = self.operand(out);
        if out.one_in(2) {
            return left;
        }
        let right = self.operand(out);
        out.combine(&left, &right)
    }

    fn condition(&mut self, out: &mut Writer<'_>) -> String {
        let [_, m] = &self.counts;
        match out.rng.u8(..8) {
            0 => out.define(format!("icmp sgt i64 {m}, 1")),
            1 => out.define(format!("icmp slt i64 {}, {m}", self.counter())),
            _ => {
                let left = self.loaded(out);
                let right = out.invariant();
                out.compare(&left, &right)
            }
        }
    }

    fn reduce(&mut self, out: &mut Writer<'_>, operation: &str) {
        let value = self.value(out);
        let (variable, sum) = self.carried(out);
        let next = out.apply(operation, &sum, &value);
        out.set(out.ty, &variable, &next);
    }

    /// Keeps `value` if a condition holds: any-of if it is invariant, and else find-last.
    fn select(&mut self, out: &mut Writer<'_>, value: &str) {
        let ty = out.ty;
        let condition = self.condition(out);
        let (variable, old) = self.carried(out);
        let new = out.define(format!("select i1 {condition}, {ty} {value}, {ty} {old}"));
        out.set(ty, &variable, &new);
    }

    fn call(&mut self, out: &mut Writer<'_>) {
        let ty = out.ty;
        let value = self.value(out);
        let pointer = self.moving_pointer(out);
        let call = match out.rng.u8(..5) {
            0 | 1 => return out.line(format!("call void @note({ty} {value})")),
            2 => return out.line(format!("call void @opaque(ptr {pointer})")),
            3 => format!("call {ty} @pure({ty} {value})"),
            _ => format!("call {ty} @peek(ptr {})", self.fixed_pointer(out)),
        };
        let result = out.define(call);
        out.store(&pointer, &result);
    }

    fn statement(&mut self, out: &mut Writer<'_>) {
        // A hint to vectorise would allow LLVM to reorder a reduction of floats.
        let may_reduce = !out.is_float() || self.aim != Aim::Vectoriser;
        let choices = if self.aim == Aim::Any { 24 } else { 19 };
        match out.rng.u8(..choices) {
            0..=3 if !out.is_float() => {
                let operation = out.pick(&[
                    "add", "add", "add nsw", "sub", "mul", "and", "or", "xor", "smin", "smax",
                    "umin", "umax",
                ]);
                self.reduce(out, operation);
            }
            0..=3 if may_reduce => self.reduce(out, "fadd"),
            4 => {
                let value = out.invariant();
                self.select(out, &value);
            }
            5 => {
                let index = out.as_element(&self.counter());
                self.select(out, &index);
            }
            6..=8 => {
                let condition = self.condition(out);
                let has_else = out.one_in(3);
                out.branch(&condition, |out, holds| {
                    if holds || has_else {
                        self.statement(out);
                    }
                });
            }
            9 => {
                let pointer = self.fixed_pointer(out);
                let mut value = self.value(out);
                if may_reduce && out.one_in(2) {
                    let old = out.load(&pointer);
                    value = out.combine(&old, &value);
                }
                out.store(&pointer, &value);
            }
            10..=12 => {
                let pointer = self.moving_pointer(out);
                let old = out.load(&pointer);
                let value = self.operand(out);
                let new = out.combine(&old, &value);
                out.store(&pointer, &new);
            }
            19 | 20 => {
                let (variable, _) = self.carried(out);
                let index = out.as_element(&self.counter());
                out.set(out.ty, &variable, &index);
                let condition = self.condition(out);
                out.leave_if(&condition, "done");
            }
            21 | 22 => self.call(out),
            23 => {
                let pointer = self.moving_pointer(out);
                out.store(&pointer, "zeroinitializer");
            }
            _ => {
                let value = self.value(out);
                let pointer = self.moving_pointer(out);
                out.store(&pointer, &value);
            }
        }
    }
}
