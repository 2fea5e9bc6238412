//! Emits accesses through a pointer, and the indirections by which the pointer reaches them.

use super::builder::Builder;

impl Builder {
    /// Returns the same pointer, with the same provenance, after up to two steps that an analysis
    /// must see through, such as a `phi` or a store and a reload. No copy of it outlives the
    /// function, and the only memory touched is a private `alloca`.
    pub fn disguise(&mut self, pointer: &str) -> String {
        let mut pointer = pointer.to_string();
        for _ in 0..self.pick(&[0, 0, 1, 1, 1, 2]) {
            pointer = self.indirection(&pointer);
        }
        pointer
    }

    fn indirection(&mut self, pointer: &str) -> String {
        match self.rng.u8(..6) {
            0 => {
                let offset = self.constant();
                let away = self.value(format!("getelementptr i8, ptr {pointer}, i64 {offset}"));
                self.value(format!("getelementptr i8, ptr {away}, i64 -{offset}"))
            }
            1 => {
                let copy = self.value(format!("getelementptr i8, ptr {pointer}, i64 0"));
                self.value(format!("select i1 %c, ptr {pointer}, ptr {copy}"))
            }
            2 => {
                let [left, right, join] = ["left", "right", "join"].map(|stem| self.fresh(stem));
                self.emit(format!("br i1 %c, label %{left}, label %{right}\n{left}:"));
                let copy = self.value(format!("getelementptr i8, ptr {pointer}, i64 0"));
                self.emit(format!(
                    "br label %{join}\n{right}:\nbr label %{join}\n{join}:"
                ));
                self.value(format!("phi ptr [{copy}, %{left}], [{pointer}, %{right}]"))
            }
            3 => {
                let slot = self.value("alloca ptr");
                self.emit(format!("store ptr {pointer}, ptr {slot}"));
                self.value(format!("load ptr, ptr {slot}"))
            }
            4 => {
                let name = self.fresh("@pass");
                let linkage = self.linkage();
                self.item(format!(
                    "define {linkage} ptr {name}(ptr %p) {{\nret ptr %p\n}}"
                ));
                self.value(format!("call ptr {name}(ptr {pointer})"))
            }
            _ => {
                let pair = self.value(format!(
                    "insertvalue {{ i8, ptr }} zeroinitializer, ptr {pointer}, 1"
                ));
                self.value(format!("extractvalue {{ i8, ptr }} {pair}, 1"))
            }
        }
    }

    /// The address of one of the first four integers at `pointer`. A global is assumed to hold only
    /// one.
    pub fn element(&mut self, pointer: &str) -> String {
        let disguised = self.disguise(pointer);
        if pointer.starts_with('@') || self.rng.bool() {
            return disguised;
        }
        let index = self.rng.u8(1..4);
        self.value(format!(
            "getelementptr inbounds {}, ptr {disguised}, i64 {index}",
            self.int
        ))
    }

    /// Loads an integer through `pointer`.
    pub fn read(&mut self, pointer: &str) -> String {
        let address = self.element(pointer);
        self.value(format!("load {}, ptr {address}", self.int))
    }

    /// Writes through `pointer` and reads nothing: by a store, by `memset` or in a callee.
    pub fn write(&mut self, pointer: &str) {
        let address = self.element(pointer);
        let int = self.int;
        let constant = self.constant();
        match self.rng.u8(..5) {
            0 => self.emit(format!(
                "call void @llvm.memset.p0.i64(ptr {address}, i8 {constant}, i64 {}, i1 0)",
                self.bytes
            )),
            1 => {
                let name = self.fresh("@put");
                let linkage = self.linkage();
                self.item(format!(
                    "define {linkage} void {name}(ptr %p) {{\n\
                     store {int} {constant}, ptr %p\nret void\n}}"
                ));
                self.emit(format!("call void {name}(ptr {address})"));
            }
            2 => self.emit(format!("store {int} {constant}, ptr {address}")),
            _ => self.emit(format!("store {int} %x, ptr {address}")),
        }
    }

    /// A constant global that holds an integer.
    pub fn read_only_global(&mut self) -> String {
        let name = self.fresh("@fixed");
        let value = self.constant();
        self.item(format!("{name} = constant {} {value}", self.int));
        name
    }

    /// Calls a function of which nothing is known.
    pub fn call_unknown(&mut self) {
        self.item("declare void @unknown()");
        self.emit("call void @unknown()");
    }
}
