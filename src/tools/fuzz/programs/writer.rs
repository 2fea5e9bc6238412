//! Writes a function as a C front end would: structured control flow, and an `alloca` for each
//! variable. LLVM then puts it into SSA form.
//!
//! Every function has the same parameters: the arrays `%a`, `%b` and `%c`, the counts `%n` and
//! `%m`, and the elements `%x` and `%y`. All its arrays have one type of element.

use fastrand::Rng;

/// The length of a local array. [`super::inputs`] keeps the trip count low enough for it.
pub const LOCAL_LENGTH: u64 = 36;
const GLOBAL_LENGTH: u64 = 320;

const INTEGER_OPERATIONS: [&str; 16] = [
    "add", "add", "add", "add nsw", "add nuw", "sub", "sub nsw", "xor", "xor", "and", "or", "mul",
    "smin", "umax", "uadd.sat", "lshr",
];

pub struct Writer<'r> {
    pub rng: &'r mut Rng,
    /// The type of an element.
    pub ty: &'static str,
    /// The size of an element in bytes.
    pub size: u64,
    /// The type of `%n` and `%m`.
    pub count_ty: &'static str,
    /// The start of the entry block, which allocates and initialises the variables.
    prologue: String,
    body: String,
    names: usize,
    /// What follows each access of an element.
    type_tag: &'static str,
}

impl<'r> Writer<'r> {
    pub fn new(rng: &'r mut Rng) -> Writer<'r> {
        let types = [
            ("i8", 1),
            ("i8", 1),
            ("i16", 2),
            ("i32", 4),
            ("i32", 4),
            ("i32", 4),
            ("i64", 8),
            ("float", 4),
        ];
        let (ty, size) = types[rng.usize(..types.len())];
        Writer {
            ty,
            size,
            count_ty: ["i64", "i64", "i32"][rng.usize(..3)],
            type_tag: ["", "", "", ", !tbaa !{!0, !0, i64 0}"][rng.usize(..4)],
            rng,
            prologue: String::new(),
            body: String::new(),
            names: 0,
        }
    }

    pub fn is_float(&self) -> bool {
        self.ty == "float"
    }

    pub fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    pub fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub fn line(&mut self, text: String) {
        self.body += &format!("  {text}\n");
    }

    /// Writes an instruction that has a result, and returns its name.
    pub fn define(&mut self, text: String) -> String {
        let name = self.name("%v");
        self.line(format!("{name} = {text}"));
        name
    }

    pub fn start_block(&mut self, label: &str) {
        self.body += &format!("{label}:\n");
    }

    /// The address of a new variable, which holds `initial` on entry.
    pub fn variable(&mut self, ty: &str, initial: &str) -> String {
        let name = self.name("%var");
        self.prologue += &format!("  {name} = alloca {ty}\n  store {ty} {initial}, ptr {name}\n");
        name
    }

    /// The address of a new, uninitialised array.
    pub fn local_array(&mut self, length: u64) -> String {
        let name = self.name("%local");
        self.prologue += &format!("  {name} = alloca [{length} x {}], align 16\n", self.ty);
        name
    }

    pub fn get(&mut self, ty: &str, variable: &str) -> String {
        self.define(format!("load {ty}, ptr {variable}"))
    }

    pub fn set(&mut self, ty: &str, variable: &str, value: &str) {
        self.line(format!("store {ty} {value}, ptr {variable}"));
    }

    /// The address of an element. `index` is an `i64`.
    pub fn element(&mut self, array: &str, index: &str) -> String {
        let flags = if self.one_in(8) { "" } else { "inbounds " };
        let ty = self.ty;
        self.define(format!(
            "getelementptr {flags}{ty}, ptr {array}, i64 {index}"
        ))
    }

    pub fn load(&mut self, pointer: &str) -> String {
        self.define(format!("load {}, ptr {pointer}{}", self.ty, self.type_tag))
    }

    pub fn store(&mut self, pointer: &str, value: &str) {
        let (ty, type_tag) = (self.ty, self.type_tag);
        self.line(format!("store {ty} {value}, ptr {pointer}{type_tag}"));
    }

    /// Calls `llvm.memcpy` or `llvm.memmove` on so many elements.
    pub fn copy(&mut self, intrinsic: &str, to: &str, from: &str, length: u64) {
        let (align, bytes) = (self.size, length * self.size);
        self.line(format!(
            "call void @llvm.{intrinsic}.p0.p0.i64(ptr align {align} {to}, \
             ptr align {align} {from}, i64 {bytes}, i1 false)"
        ));
    }

    pub fn clear(&mut self, array: &str, length: u64) {
        let bytes = length * self.size;
        self.line(format!(
            "call void @llvm.memset.p0.i64(ptr {array}, i8 0, i64 {bytes}, i1 false)"
        ));
    }

    pub fn constant(&mut self) -> String {
        let number = self.pick(&[0, 0, 1, 1, 2, 3, 7, -1]);
        let fraction = if self.is_float() { ".0" } else { "" };
        format!("{number}{fraction}")
    }

    /// An element that no loop changes.
    pub fn invariant(&mut self) -> String {
        if self.one_in(2) {
            self.constant()
        } else {
            self.pick(&["%x", "%y"]).into()
        }
    }

    /// A binary operation on elements, for [`Self::apply`].
    pub fn operation(&mut self) -> &'static str {
        if self.is_float() {
            self.pick(&["fadd", "fadd", "fsub", "fmul"])
        } else {
            self.pick(&INTEGER_OPERATIONS)
        }
    }

    pub fn apply(&mut self, operation: &str, left: &str, right: &str) -> String {
        let ty = self.ty;
        self.define(match operation {
            "smin" | "smax" | "umin" | "umax" | "uadd.sat" => {
                format!("call {ty} @llvm.{operation}.{ty}({ty} {left}, {ty} {right})")
            }
            // Most elements are too large to shift by.
            "lshr" => format!("lshr {ty} {left}, 1"),
            _ => format!("{operation} {ty} {left}, {right}"),
        })
    }

    pub fn combine(&mut self, left: &str, right: &str) -> String {
        let operation = self.operation();
        self.apply(operation, left, right)
    }

    pub fn compare(&mut self, left: &str, right: &str) -> String {
        let test = if self.is_float() {
            self.pick(&["fcmp olt", "fcmp ogt", "fcmp une"])
        } else {
            self.pick(&["icmp eq", "icmp ne", "icmp slt", "icmp sgt", "icmp ult"])
        };
        self.define(format!("{test} {} {left}, {right}", self.ty))
    }

    /// Converts an `i64` to an element.
    pub fn as_element(&mut self, number: &str) -> String {
        match self.ty {
            "i64" => number.into(),
            "float" => self.define(format!("sitofp i64 {number} to float")),
            ty => self.define(format!("trunc i64 {number} to {ty}")),
        }
    }

    /// Extends an integer of type `ty` to an `i64`.
    pub fn extended(&mut self, ty: &str, number: &str) -> String {
        if ty == "i64" {
            return number.into();
        }
        let cast = self.pick(&["sext", "sext", "zext"]);
        self.define(format!("{cast} {ty} {number} to i64"))
    }

    /// Writes an `if`. `arm` writes the code for either outcome of the condition.
    pub fn branch(&mut self, condition: &str, mut arm: impl FnMut(&mut Self, bool)) {
        let [then, otherwise, join] = ["then", "else", "join"].map(|stem| self.name(stem));
        self.line(format!(
            "br i1 {condition}, label %{then}, label %{otherwise}"
        ));
        for (label, holds) in [(then, true), (otherwise, false)] {
            self.start_block(&label);
            arm(self, holds);
            self.line(format!("br label %{join}"));
        }
        self.start_block(&join);
    }

    /// Goes to the block `label` if the condition holds.
    pub fn leave_if(&mut self, condition: &str, label: &str) {
        let next = self.name("next");
        self.line(format!("br i1 {condition}, label %{label}, label %{next}"));
        self.start_block(&next);
    }

    /// Ends the function with a block `done` that returns a digest of the variables `results`, and
    /// gives its module.
    pub fn finish(mut self, results: &[String], metadata: &str) -> String {
        let (ty, count_ty, size) = (self.ty, self.count_ty, self.size);
        self.line("br label %done".into());
        self.start_block("done");
        let digest = if self.is_float() { "fadd" } else { "xor" };
        let mut result = None::<String>;
        for variable in results {
            let value = self.get(ty, variable);
            result = Some(match result {
                Some(earlier) => self.apply(digest, &earlier, &value),
                None => value,
            });
        }
        let result = result.unwrap_or("zeroinitializer".into());
        let dereferenceable = format!(" dereferenceable({})", 8 * size);
        let [a, b, c] = [(); 3].map(|()| {
            let aliasing = self.pick(&["", "", " noalias"]);
            let extent = self.pick(&["", "", "", &dereferenceable]);
            format!("ptr noundef{aliasing}{extent}")
        });
        let y = self.pick(&[" noundef", " noundef", " noundef", ""]);
        let progress = self.pick(&["", " mustprogress"]);
        let Writer { prologue, body, .. } = self;
        format!(
            r#"target datalayout = "e-m:e-i64:64-i128:128-n8:16:32:64-S128"
@g = external global [{GLOBAL_LENGTH} x {ty}], align 16
@h = external global [{GLOBAL_LENGTH} x {ty}], align 16
declare void @note({ty}) nounwind willreturn memory(inaccessiblemem: readwrite)
declare noundef {ty} @pure({ty}) nounwind willreturn memory(none)
declare noundef {ty} @peek(ptr captures(none)) nounwind willreturn memory(argmem: read)
declare void @show(ptr captures(none)) nounwind memory(argmem: read, inaccessiblemem: readwrite)
declare void @fill(ptr captures(none)) nounwind willreturn nofree memory(argmem: write)
declare void @take(ptr byval([4 x {ty}]) align {size}) nounwind nofree
declare void @opaque(ptr) nofree
define {ty} @f({a} %a, {b} %b, {c} %c, {count_ty} noundef %n, {count_ty} noundef %m,
    {ty} noundef %x, {ty}{y} %y){progress} {{
entry:
{prologue}{body}  ret {ty} {result}
}}
!0 = !{{!"element", !1, i64 0}}
!1 = !{{!"root"}}
{metadata}"#
        )
    }
}
