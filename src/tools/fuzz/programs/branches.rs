//! Generates functions without loops, with the patterns for which LLVM changes blocks and memory
//! accesses: repeated tests, common tails, switches, adjacent stores and copies.

use super::writer::Writer;
use fastrand::Rng;

/// How many elements a copy or a group of adjacent stores has.
const GROUP: u64 = 4;

struct Procedure {
    /// The variables, which the function's result depends on.
    variables: Vec<String>,
    /// Variables that hold the outcome of an earlier test.
    flags: Vec<String>,
    /// How many branches enclose the current statement.
    depth: usize,
}

/// A module that defines `@f`. With `has_group`, it starts with stores that SLP can vectorise.
pub fn module(rng: &mut Rng, has_group: bool) -> String {
    let mut writer = Writer::new(rng);
    let out = &mut writer;
    let mut procedure = Procedure {
        variables: ["%x", "%y"].map(|x| out.variable(out.ty, x)).into(),
        flags: Vec::new(),
        depth: 0,
    };
    if has_group {
        adjacent_stores(out);
    }
    procedure.conditional(out);
    for _ in 0..out.rng.u8(1..5) {
        procedure.statement(out);
    }
    writer.finish(&procedure.variables, "")
}

fn array(out: &mut Writer<'_>) -> &'static str {
    out.pick(&["%a", "%a", "%a", "%b", "%b", "%c", "@g"])
}

/// One of few addresses, so that accesses often repeat.
fn pointer(out: &mut Writer<'_>) -> String {
    let array = array(out);
    let index = if out.one_in(8) {
        out.extended(out.count_ty, "%m")
    } else {
        out.pick(&["0", "0", "0", "1", "1", "3"]).into()
    };
    out.element(array, &index)
}

/// Like operations on adjacent elements, perhaps permuted. The loads may all come first.
fn adjacent_stores(out: &mut Writer<'_>) {
    let [to, from] = [array(out), array(out)];
    let operations = [out.operation(), out.operation()];
    let alternates = out.one_in(4);
    let permutation = out.pick(&[0, 0, 1, GROUP - 1]);
    let loads_first = !out.one_in(3);
    let mut waiting = Vec::new();
    for lane in 0..GROUP {
        let source = out.element(from, &(lane ^ permutation).to_string());
        let loaded = out.load(&source);
        let constant = out.constant();
        let operation = operations[usize::from(alternates && lane % 2 == 1)];
        let value = out.apply(operation, &loaded, &constant);
        waiting.push((out.element(to, &lane.to_string()), value));
        if !loads_first || lane == GROUP - 1 {
            for (pointer, value) in waiting.drain(..) {
                out.store(&pointer, &value);
            }
        }
    }
}

impl Procedure {
    fn operand(&mut self, out: &mut Writer<'_>) -> String {
        match out.rng.u8(..6) {
            0 => out.invariant(),
            1 | 2 => {
                let variable = out.pick(&self.variables);
                out.get(out.ty, &variable)
            }
            _ => {
                let pointer = pointer(out);
                out.load(&pointer)
            }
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
        match out.rng.u8(..8) {
            0 | 1 if !self.flags.is_empty() => {
                let flag = out.pick(&self.flags);
                out.get("i1", &flag)
            }
            0..=3 => {
                let test = out.pick(&["eq", "slt", "ugt"]);
                let bound = out.rng.u8(1..4);
                out.define(format!("icmp {test} {} %m, {bound}", out.count_ty))
            }
            _ => {
                let left = self.operand(out);
                let right = out.invariant();
                out.compare(&left, &right)
            }
        }
    }

    /// An `if` that records its outcome for later tests. Both arms may end in like stores.
    fn conditional(&mut self, out: &mut Writer<'_>) {
        let condition = self.condition(out);
        let flag = out.variable("i1", "false");
        let tail = out.one_in(3).then(|| pointer(out));
        self.depth += 1;
        out.branch(&condition, |out, holds| {
            for _ in 0..out.rng.u8(u8::from(holds)..=2) {
                self.statement(out);
            }
            out.set("i1", &flag, &holds.to_string());
            if let Some(pointer) = &tail {
                let value = self.operand(out);
                out.store(pointer, &value);
            }
        });
        self.depth -= 1;
        self.flags.push(flag);
    }

    /// A `switch` that mostly picks a constant, and so may become a table.
    fn switch(&mut self, out: &mut Writer<'_>) {
        let ty = out.count_ty;
        let variable = out.pick(&self.variables);
        let join = out.name("join");
        let labels = Vec::from_iter((0..out.rng.u8(2..6)).map(|_| out.name("case")));
        let first = out.rng.usize(..2);
        let mut cases = String::new();
        for (number, label) in (first..).zip(&labels) {
            cases += &format!(" {ty} {number}, label %{label}");
        }
        out.line(format!("switch {ty} %n, label %{join} [{cases} ]"));
        for label in labels {
            out.start_block(&label);
            let value = if out.one_in(12) {
                self.value(out)
            } else {
                out.constant()
            };
            out.set(out.ty, &variable, &value);
            out.line(format!("br label %{join}"));
        }
        out.start_block(&join);
    }

    /// Fills a temporary array and then uses it, with perhaps a statement in between.
    fn temporary(&mut self, out: &mut Writer<'_>) {
        let (ty, size) = (out.ty, out.size);
        let local = out.local_array(GROUP);
        let has_lifetime = out.one_in(2);
        if has_lifetime {
            out.line(format!("call void @llvm.lifetime.start.p0(ptr {local})"));
        }
        match out.rng.u8(..4) {
            0 => out.line(format!("call void @fill(ptr {local})")),
            1 => out.clear(&local, GROUP),
            _ => {
                let from = array(out);
                out.copy("memcpy", &local, from, GROUP);
            }
        }
        if out.one_in(3) {
            self.simple_statement(out);
        }
        match out.rng.u8(..5) {
            0 => out.line(format!(
                "call void @take(ptr byval([{GROUP} x {ty}]) align {size} {local})"
            )),
            1 => {
                let second = out.local_array(GROUP);
                out.copy("memcpy", &second, &local, GROUP);
                out.line(format!("call void @show(ptr {second})"));
            }
            _ => {
                let to = array(out);
                out.copy("memcpy", to, &local, GROUP);
            }
        }
        if has_lifetime {
            out.line(format!("call void @llvm.lifetime.end.p0(ptr {local})"));
        }
    }

    fn simple_statement(&mut self, out: &mut Writer<'_>) {
        let ty = out.ty;
        let variable = out.pick(&self.variables);
        match out.rng.u8(..16) {
            0 => {
                let value = self.operand(out);
                out.line(format!("call void @note({ty} {value})"));
            }
            1 => {
                let pointer = pointer(out);
                out.line(format!("call void @opaque(ptr {pointer})"));
            }
            2 => {
                let pointer = pointer(out);
                let result = out.define(format!("call {ty} @peek(ptr {pointer})"));
                out.set(ty, &variable, &result);
            }
            3 => {
                let pointer = pointer(out);
                let length = out.rng.u64(1..=GROUP);
                out.clear(&pointer, length);
            }
            4 => {
                let [to, from] = [pointer(out), pointer(out)];
                out.copy("memmove", &to, &from, GROUP);
            }
            5..=9 => {
                let value = self.value(out);
                out.set(ty, &variable, &value);
            }
            _ => {
                let value = self.value(out);
                let pointer = pointer(out);
                out.store(&pointer, &value);
            }
        }
    }

    fn statement(&mut self, out: &mut Writer<'_>) {
        match out.rng.u8(..16) {
            0..=3 if self.depth == 0 => self.conditional(out),
            0 if self.depth == 1 => self.conditional(out),
            4 => self.switch(out),
            5 | 6 => self.temporary(out),
            7 => {
                let condition = self.condition(out);
                out.leave_if(&condition, "done");
            }
            _ => self.simple_statement(out),
        }
    }
}
