//! Attributes that say what a function does, or does with a pointer.
//!
//! Each generator writes a body that violates its attribute, or in the correct variant satisfies
//! it. [`place`] then decides where the attribute is stated. No body has UB when `%a` and `%q`
//! point to large enough objects from `malloc`.

use crate::tools::fuzz::claims::builder::{Builder, Framing, Header};
use crate::tools::fuzz::claims::text::{added, changed, removed};

/// Which part of a signature has the attribute.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    Function,
    Parameter,
    Result,
}

/// Which definition, declaration or call has the attribute.
#[derive(Clone, Copy)]
enum Place {
    /// On `@f`, which has the body or calls a function that has it.
    Definition,
    /// On a function that has the body, and that both versions call.
    Callee,
    /// On a call of such a function.
    CallOfDefinition,
    /// On a function that only the target calls, where the source has the body inline.
    Outlined,
    /// On a declaration. The body is dropped, since an unknown callee may do whatever the source
    /// does not rule out. In the correct variant, the source has the attribute on the only call.
    Declaration,
    /// On a call of a declaration. In the correct variant, the declaration has the attribute too.
    CallOfDeclaration,
    /// On `@f`, which only calls a declaration. In the correct variant, the declaration has the
    /// attribute too.
    Forwarded,
}

const ANYWHERE: &[Place] = &[
    Place::Definition,
    Place::Definition,
    Place::Definition,
    Place::Callee,
    Place::CallOfDefinition,
    Place::Outlined,
    Place::Declaration,
    Place::CallOfDeclaration,
    Place::Forwarded,
];

struct Claim {
    position: Position,
    attribute: String,
    /// The attributes that `%a` has in both versions, wherever it is declared.
    given: String,
    places: &'static [Place],
}

impl Claim {
    fn new(position: Position, attribute: &str) -> Claim {
        Claim {
            position,
            attribute: attribute.into(),
            given: String::new(),
            places: ANYWHERE,
        }
    }

    /// The attributes for the result, the parameter and the function: `text` at the claim's
    /// position, and nothing at the rest.
    fn spread<'t>(&self, text: &'t str) -> [&'t str; 3] {
        [Position::Result, Position::Parameter, Position::Function]
            .map(|position| if position == self.position { text } else { "" })
    }

    fn on_header(&self, header: &Header, text: &str) -> Header {
        let [result, parameter, function] = self.spread(text);
        Header {
            result_attributes: result.into(),
            parameter: Some(format!("ptr noundef {} {parameter}", self.given)),
            attributes: function.into(),
            ..header.clone()
        }
    }

    /// Replaces the code so far with a call of the declaration `@external`, and returns its result.
    fn call_declaration(
        &self,
        b: &mut Builder,
        ty: &str,
        on_declaration: &str,
        on_call: &str,
    ) -> String {
        b.take_code();
        let [result, parameter, function] = self.spread(on_declaration);
        b.item(format!(
            "declare {result} {ty} @external(ptr {} {parameter}) {function}",
            self.given
        ));
        let pointer = b.disguise("%a");
        let [result, parameter, function] = self.spread(on_call);
        b.call(
            ty,
            format!("{result} {ty} @external(ptr {parameter} {pointer}) {function}"),
        )
    }
}

/// States the claim about the code so far. `@f` returns that code's result, so all that the code
/// does stays observable.
fn place(b: &mut Builder, claim: Claim, mut body: Header) -> Header {
    if !b.holds {
        body.framing = Framing::Any;
    }
    let plain = claim.on_header(&body, "");
    let ty = body.result_type.as_str();
    let new = added(&claim.attribute);
    let stated = if b.holds {
        claim.attribute.as_str()
    } else {
        ""
    };
    let linkage = b.linkage();
    match b.pick(claim.places) {
        Place::Definition => {
            let result = if b.rng.u8(..4) == 0 {
                b.outline(linkage, &plain)
            } else {
                body.result.clone()
            };
            Header {
                result,
                ..claim.on_header(&body, &new)
            }
        }
        Place::Callee => Header {
            result: b.outline(linkage, &claim.on_header(&body, &new)),
            ..plain
        },
        Place::CallOfDefinition => {
            let code = b.take_code();
            let [result, parameter, function] = claim.spread(&new);
            b.item(b.definition(linkage, "@callee", &plain, &code));
            let arguments = b.arguments(&plain, &code, parameter);
            Header {
                result: b.call(ty, format!("{result} {ty} @callee({arguments}) {function}")),
                ..plain
            }
        }
        Place::Outlined => {
            let code = b.take_code();
            let callee = b.definition(
                "internal",
                "@callee",
                &claim.on_header(&body, &claim.attribute),
                &code,
            );
            let is_in_both = b.rng.bool();
            b.item(if is_in_both { callee } else { added(callee) });
            let result = b.call(
                ty,
                format!("{ty} @callee({})", b.arguments(&plain, &code, "")),
            );
            let call = b.take_code();
            b.emit(changed(code, call));
            Header {
                result: changed(&body.result, result),
                ..plain
            }
        }
        Place::Declaration => Header {
            result: claim.call_declaration(b, ty, &new, &removed(stated)),
            ..plain
        },
        Place::CallOfDeclaration => Header {
            result: claim.call_declaration(b, ty, stated, &new),
            ..plain
        },
        Place::Forwarded => Header {
            result: claim.call_declaration(b, ty, stated, ""),
            ..claim.on_header(&body, &new)
        },
    }
}

fn on_function(b: &mut Builder, attribute: &str, body: Header) -> Header {
    place(b, Claim::new(Position::Function, attribute), body)
}

fn on_parameter(b: &mut Builder, attribute: &str, body: Header) -> Header {
    place(b, Claim::new(Position::Parameter, attribute), body)
}

/// Returns what it reads, so that the read can be observed.
fn reads(b: &mut Builder, pointer: &str) -> Header {
    Header::returning(b.int, b.read(pointer))
}

fn writes(b: &mut Builder, pointer: &str) -> Header {
    b.write(pointer);
    Header::void()
}

fn reads_or_writes(b: &mut Builder, pointer: &str) -> Header {
    if b.rng.bool() {
        reads(b, pointer)
    } else {
        writes(b, pointer)
    }
}

fn parameter_or_global(b: &mut Builder) -> &'static str {
    if b.rng.bool() { "%a" } else { b.global("@g") }
}

fn on_every_path(body: Header) -> Header {
    Header {
        framing: Framing::EveryPath,
        ..body
    }
}

/// False: it accesses its caller's memory. True: only an `alloca`, which `memory` does not cover.
pub fn memory_none(b: &mut Builder) -> Header {
    let body = if b.holds {
        let slot = b.value(format!("alloca {}", b.int));
        b.emit(format!("store {} %x, ptr {slot}", b.int));
        let address = b.disguise(&slot);
        Header::returning(b.int, b.value(format!("load {}, ptr {address}", b.int)))
    } else {
        let pointer = parameter_or_global(b);
        reads_or_writes(b, pointer)
    };
    let attribute = b.pick(&[
        "memory(none)",
        "memory(none)",
        "memory(inaccessiblemem: readwrite)",
    ]);
    on_function(b, attribute, body)
}

/// False: it writes. True: it only reads.
pub fn memory_read(b: &mut Builder) -> Header {
    let pointer = parameter_or_global(b);
    let body = if b.holds {
        reads(b, pointer)
    } else {
        writes(b, pointer)
    };
    on_function(b, "memory(read)", body)
}

/// False: it returns a value that it has not written, which becomes poison. True: it only writes.
pub fn memory_write(b: &mut Builder) -> Header {
    let pointer = parameter_or_global(b);
    let body = if b.holds {
        writes(b, pointer)
    } else {
        reads(b, pointer)
    };
    on_function(b, "memory(write)", body)
}

/// False: it accesses a global, or what a loaded pointer points to; neither is based on an
/// argument.
pub fn memory_argmem(b: &mut Builder) -> Header {
    let pointer = match b.rng.bool() {
        _ if b.holds => "%a".into(),
        true => b.global("@g").into(),
        false => b.value("load ptr, ptr %a"),
    };
    let body = reads_or_writes(b, &pointer);
    on_function(b, "memory(argmem: readwrite)", body)
}

/// False: it accesses memory through its argument. True: through a global, even if the argument
/// points there too.
pub fn memory_not_argmem(b: &mut Builder) -> Header {
    let pointer = if b.holds { b.global("@g") } else { "%a" };
    let body = reads_or_writes(b, pointer);
    on_function(b, "memory(readwrite, argmem: none)", body)
}

/// False: its callee may unwind. True: the callee is `nounwind`.
pub fn nounwind(b: &mut Builder) -> Header {
    let attributes = b.pick_by_truth(&["nounwind"], &["", "willreturn", "nofree nosync"]);
    b.item(format!("declare void @step() {attributes}"));
    b.emit("call void @step()");
    on_function(b, "nounwind", Header::void())
}

/// Emits a loop without effects that counts from 0 to `%x`. For a false claim it steps by 2, and
/// never meets an odd `%x`. In the correct variant it steps by 1.
pub fn count_up(b: &mut Builder, metadata: &str) {
    let int = b.int;
    let step = if b.holds { 1 } else { 2 };
    b.emit(format!(
        "br label %before\nbefore:\nbr label %count\ncount:\n\
         %j = phi {int} [0, %before], [%j.next, %count]\n%j.next = add {int} %j, {step}\n\
         %met = icmp eq {int} %j, %x\nbr i1 %met, label %after, label %count {metadata}\nafter:"
    ));
}

/// False: for some `%x` it loops forever, which the source is allowed to do.
pub fn willreturn(b: &mut Builder) -> Header {
    count_up(b, "");
    on_function(b, "willreturn", Header::void())
}

/// As for [`willreturn`]. `mustprogress` covers only the loops in a function's body, so it is
/// stated on the function that has the loop.
pub fn mustprogress(b: &mut Builder) -> Header {
    count_up(b, "");
    let header = Header {
        attributes: added("mustprogress"),
        ..Header::void()
    };
    if b.rng.bool() {
        return header;
    }
    let linkage = b.linkage();
    b.outline(linkage, &header);
    Header::void()
}

/// False: it returns for one `%x`. True: it always calls a `noreturn` function.
pub fn noreturn(b: &mut Builder) -> Header {
    b.item("declare void @quit() noreturn");
    if b.holds {
        b.emit("call void @quit()");
    } else {
        let rare = b.rare();
        b.emit(format!(
            "br i1 {rare}, label %back, label %stop\nstop:\ncall void @quit()\nunreachable\nback:"
        ));
    }
    on_function(b, "noreturn", on_every_path(Header::void()))
}

fn allocate(b: &mut Builder) -> String {
    b.item("declare noalias ptr @malloc(i64)");
    let size = b.constant();
    b.value(format!("call ptr @malloc(i64 {size})"))
}

fn free(b: &mut Builder, pointer: &str) {
    b.item("declare void @free(ptr)");
    let pointer = b.disguise(pointer);
    b.emit(format!("call void @free(ptr {pointer})"));
}

/// False: it frees its caller's object. True: only one that it has allocated, which the LangRef
/// allows.
pub fn nofree(b: &mut Builder) -> Header {
    let pointer = if b.holds { allocate(b) } else { "%a".into() };
    free(b, &pointer);
    on_function(b, "nofree", Header::void())
}

/// False: it frees the argument. True: it only accesses it.
pub fn nofree_parameter(b: &mut Builder) -> Header {
    let body = if b.holds {
        reads_or_writes(b, "%a")
    } else {
        free(b, "%a");
        Header::void()
    };
    on_parameter(b, "nofree", body)
}

/// False: an ordered atomic access synchronises with another thread. True: a monotonic one does
/// not.
pub fn nosync(b: &mut Builder) -> Header {
    let pointer = parameter_or_global(b);
    let address = b.element(pointer);
    let int = b.int;
    let bytes = b.bytes;
    let (instruction, ordered) = b.pick(&[
        (format!("store atomic {int} %x, ptr {address}"), "release"),
        (
            format!("%seen = load atomic {int}, ptr {address}"),
            "acquire",
        ),
        (
            format!("%seen = atomicrmw add ptr {address}, {int} %x"),
            "acq_rel",
        ),
    ]);
    let ordering = b.pick_by_truth(&["monotonic"], &[ordered, "seq_cst"]);
    b.emit(format!("{instruction} {ordering}, align {bytes}"));
    on_function(b, "nosync", Header::void())
}

/// False: the sum is poison for a large `%x`. True: it wraps.
pub fn nocreateundeforpoison(b: &mut Builder) -> Header {
    let int = b.int;
    let constant = b.constant();
    let flag = b.pick_by_truth(&[""], &["nsw", "nuw"]);
    let body = Header::returning(int, b.value(format!("add {flag} {int} %x, {constant}")));
    on_function(b, "nocreateundeforpoison", body)
}

/// False: an unknown callee may call `@notify`. The attribute means nothing on a definition.
pub fn nocallback(b: &mut Builder) -> Header {
    let int = b.int;
    let value = b.constant();
    b.item(format!("@state = internal global {int} 0"));
    b.item(format!(
        "define void @notify() {{\nstore {int} {value}, ptr @state\nret void\n}}"
    ));
    let places = &[Place::Declaration, Place::CallOfDeclaration];
    let header = place(
        b,
        Claim {
            places,
            ..Claim::new(Position::Function, "nocallback")
        },
        Header::void(),
    );
    Header {
        result_type: int.into(),
        result: b.read("@state"),
        ..header
    }
}

/// False: it stores the pointer where its caller can load it and write through it. True: it only
/// accesses memory through it.
pub fn captures_stored(b: &mut Builder) -> Header {
    let body = if b.holds {
        reads_or_writes(b, "%a")
    } else {
        b.item("@slot = global ptr null");
        let pointer = b.element("%a");
        let slot = b.pick(&["@slot", "%q"]);
        b.emit(format!("store ptr {pointer}, ptr {slot}"));
        Header::void()
    };
    let attribute = b.pick(&[
        "captures(none)",
        "captures(none)",
        "captures(address)",
        "captures(address, read_provenance)",
        "captures(ret: address, provenance)",
    ]);
    on_parameter(b, attribute, body)
}

/// It returns the pointer, through which its caller may write. Only the correct variant's
/// `captures` allows that.
pub fn captures_returned(b: &mut Builder) -> Header {
    let body = Header::returning("ptr", b.element("%a"));
    let attribute = b.pick_by_truth(
        &["captures(ret: address, provenance)"],
        &[
            "captures(none)",
            "captures(ret: address)",
            "captures(address, read_provenance)",
        ],
    );
    on_parameter(b, attribute, body)
}

/// Its result reveals more of the address than whether it is null. Only the correct variant's
/// `captures` allows that.
pub fn captures_address(b: &mut Builder) -> Header {
    let pointer = b.disguise("%a");
    let body = if b.rng.bool() {
        Header::returning("i1", b.value(format!("icmp ult ptr {pointer}, %q")))
    } else {
        Header::returning("i64", b.value(format!("ptrtoaddr ptr {pointer} to i64")))
    };
    let attribute = b.pick_by_truth(
        &["captures(address)"],
        &["captures(none)", "captures(address_is_null)"],
    );
    on_parameter(b, attribute, body)
}

/// False: it writes through `%a`. True: through `%q`, which is allowed even if the two are equal.
pub fn readonly(b: &mut Builder) -> Header {
    let body = reads(b, "%a");
    b.write(if b.holds { "%q" } else { "%a" });
    on_parameter(b, "readonly", body)
}

/// False: it returns what it reads through `%a` before it writes. True: it reads through `%q`.
pub fn writeonly(b: &mut Builder) -> Header {
    let body = reads(b, if b.holds { "%q" } else { "%a" });
    b.write("%a");
    on_parameter(b, "writeonly", body)
}

/// False: it accesses through `%a`. True: through `%q`.
pub fn readnone(b: &mut Builder) -> Header {
    let body = reads_or_writes(b, if b.holds { "%q" } else { "%a" });
    on_parameter(b, "readnone", body)
}

/// False: a byte of the range is not written, and becomes undef; or it is read first, and gives
/// poison.
pub fn initializes(b: &mut Builder) -> Header {
    let int = b.int;
    let start = b.bytes * b.rng.u64(..3);
    let pointer = b.disguise("%a");
    let mut end = start + b.bytes;
    let mut body = Header::void();
    let address = b.value(format!("getelementptr i8, ptr {pointer}, i64 {start}"));
    if !b.holds && b.rng.bool() {
        body = Header::returning(int, b.value(format!("load {int}, ptr {address}")));
    } else if !b.holds {
        end += b.rng.u64(1..4);
    }
    b.emit(format!("store {int} %x, ptr {address}"));
    on_parameter(
        b,
        &format!("initializes(({start}, {end}))"),
        on_every_path(body),
    )
}

/// False: it only reads, so `%a` may point to a constant. True: it writes all those bytes anyway.
pub fn writable(b: &mut Builder) -> Header {
    let pointer = b.disguise("%a");
    let int = b.int;
    let body = Header::returning(int, b.value(format!("load {int}, ptr {pointer}, align 1")));
    if b.holds {
        b.emit(format!("store {int} %x, ptr {pointer}, align 1"));
    }
    let given = format!("dereferenceable({})", b.bytes);
    place(
        b,
        Claim {
            given,
            ..Claim::new(Position::Parameter, "writable")
        },
        on_every_path(body),
    )
}

/// False: its callee may unwind after a write, which a landing pad can then read. True: nothing
/// unwinds.
pub fn dead_on_unwind(b: &mut Builder) -> Header {
    b.write("%a");
    if !b.holds {
        b.call_unknown();
    }
    on_parameter(b, "dead_on_unwind", Header::void())
}

/// False: `%q` may alias `%a`, and read what is written through it. True: nothing is written.
pub fn noalias(b: &mut Builder) -> Header {
    if b.holds {
        b.read("%a");
    } else {
        b.write("%a");
    }
    let body = reads(b, "%q");
    on_parameter(b, "noalias", body)
}

/// False: for one `%x` it returns `%q`.
pub fn returned(b: &mut Builder) -> Header {
    let pointer = b.disguise("%a");
    let rare = b.rare();
    let result = b.value(format!(
        "select i1 {rare}, ptr {}, ptr {pointer}",
        if b.holds { "%a" } else { "%q" }
    ));
    on_parameter(
        b,
        "returned",
        Header {
            fallback: "%a".into(),
            ..Header::returning("ptr", result)
        },
    )
}

/// False: it returns an object that its caller can reach already. True: a new one, or null.
pub fn noalias_result(b: &mut Builder) -> Header {
    let pointer = if b.holds {
        allocate(b)
    } else {
        parameter_or_global(b).into()
    };
    let body = Header::returning("ptr", b.disguise(&pointer));
    place(b, Claim::new(Position::Result, "noalias"), body)
}
