//! Attributes and metadata that describe a value.
//!
//! Each generator computes a value that violates its fact for some `%x`, or in the correct variant
//! satisfies it for all. [`place`] decides where the fact is stated. The value always reaches the
//! result of `@f` or an unknown callee, so poison in its place can be observed.

use crate::tools::fuzz::claims::builder::{Builder, Header};
use crate::tools::fuzz::claims::text::{added, changed, removed};

/// An attribute, and the value that it is claimed of.
struct Fact {
    ty: &'static str,
    value: String,
    attribute: String,
    /// An attribute that implies this one, and one that does not.
    stronger: String,
    weaker: String,
    /// A constant of which the fact is true.
    example: String,
    /// The kind and the operands of the same fact on a load.
    metadata: Option<(&'static str, String)>,
}

/// The value is `low + (%x & mask)`. A false range leaves out the greatest or the least.
fn range_fact(b: &mut Builder) -> Fact {
    let ty = b.int;
    let low = b.constant();
    let mask = b.pick(&[3, 7, 15]);
    let masked = b.value(format!("and {ty} %x, {mask}"));
    let (start, end) = b.pick_by_truth(
        &[(low, low + mask + 1)],
        &[(low, low + mask), (low + 1, low + mask + 1)],
    );
    Fact {
        ty,
        value: b.value(format!("add {ty} {masked}, {low}")),
        attribute: format!("range({ty} {start}, {end})"),
        stronger: format!("range({ty} {start}, {})", end - 1),
        weaker: format!("range({ty} {start}, {})", end + 1),
        example: (low + 1).to_string(),
        metadata: Some(("range", format!("{ty} {start}, {ty} {end}"))),
    }
}

const OBJECT_SIZE: u64 = 64;

fn into_object(offset: u64) -> String {
    format!("getelementptr (i8, ptr @object, i64 {offset})")
}

/// The value is `exception` for one `%x`, and otherwise the start of a large and well aligned
/// global.
fn pointer_fact(
    b: &mut Builder,
    exception: &str,
    [attribute, stronger, weaker]: [String; 3],
) -> Fact {
    b.item(format!(
        "@object = global [{OBJECT_SIZE} x i8] zeroinitializer, align 32"
    ));
    let rare = b.rare();
    let chosen = b.value(format!("select i1 {rare}, ptr {exception}, ptr @object"));
    let value = b.disguise(&chosen);
    Fact {
        ty: "ptr",
        value,
        attribute,
        stronger,
        weaker,
        example: "@object".into(),
        metadata: None,
    }
}

fn nonnull_fact(b: &mut Builder) -> Fact {
    let exception = if b.holds {
        into_object(b.rng.u64(1..OBJECT_SIZE))
    } else {
        "null".into()
    };
    let attributes = [
        "nonnull",
        "dereferenceable(2)",
        "dereferenceable_or_null(2)",
    ]
    .map(String::from);
    Fact {
        metadata: Some(("nonnull", String::new())),
        ..pointer_fact(b, &exception, attributes)
    }
}

fn align_fact(b: &mut Builder) -> Fact {
    let align = b.pick(&[2, 4, 8, 16]);
    let exception = into_object(if b.holds { align } else { align + align / 2 });
    let attributes = [align, 2 * align, align / 2].map(|align| format!("align {align}"));
    Fact {
        metadata: Some(("align", format!("i64 {align}"))),
        ..pointer_fact(b, &exception, attributes)
    }
}

/// For one `%x`, the dereferenceable bytes end one byte past the object, or in the correct variant
/// exactly at its end.
fn extent_fact(b: &mut Builder, name: &'static str) -> Fact {
    let size = b.rng.u64(2..24);
    let exception = into_object(OBJECT_SIZE - size + u64::from(!b.holds));
    let attributes = [size, size + 1, size - 1].map(|size| format!("{name}({size})"));
    Fact {
        metadata: Some((name, format!("i64 {size}"))),
        ..pointer_fact(b, &exception, attributes)
    }
}

/// For one `%x` the value is in the class, or in the correct variant just outside it.
fn nofpclass_fact(b: &mut Builder) -> Fact {
    const NAN: &str = "0x7FF8000000000000";
    const INFINITY: &str = "0x7FF0000000000000";
    let ty = b.pick(&["half", "float", "double"]);
    let (class, inside, outside) = b.pick(&[
        ("nan", NAN, INFINITY),
        ("inf", INFINITY, "2.0"),
        ("nzero", "-0.0", "0.0"),
        ("nnorm", "-2.0", "-0.0"),
    ]);
    let rare = b.rare();
    Fact {
        ty,
        value: b.value(format!(
            "select i1 {rare}, {ty} {}, {ty} 1.0",
            if b.holds { outside } else { inside }
        )),
        attribute: format!("nofpclass({class})"),
        stronger: format!("nofpclass({class} sub)"),
        weaker: "nofpclass(sub)".into(),
        example: "1.0".into(),
        metadata: None,
    }
}

/// The value may be poison, or has an undef bit. The correct variant freezes it.
fn noundef_fact(b: &mut Builder) -> Fact {
    let ty = b.int;
    let constant = b.constant();
    let instruction = b.pick(&[
        format!("add nsw {ty} %x, {constant}"),
        format!("shl {ty} {constant}, %x"),
        format!("and {ty} undef, %x"),
    ]);
    let value = b.value(instruction);
    Fact {
        ty,
        value: if b.holds {
            b.value(format!("freeze {ty} {value}"))
        } else {
            value
        },
        attribute: "noundef".into(),
        stronger: format!("noundef range({ty} 0, 100)"),
        weaker: format!("range({ty} 0, 100)"),
        example: "0".into(),
        metadata: Some(("noundef", String::new())),
    }
}

impl Fact {
    fn returning(&self, result: impl Into<String>) -> Header {
        Header {
            fallback: self.example.clone(),
            ..Header::returning(self.ty, result)
        }
    }

    /// Drops the computed value, for a parameter or a call's result to take its place. Returns the
    /// attribute that the source has on that, which implies the fact only in the correct variant.
    fn given(&self, b: &mut Builder) -> String {
        b.take_code();
        b.pick_by_truth(
            &[self.stronger.as_str(), &self.attribute],
            &[&self.weaker, ""],
        )
        .into()
    }

    /// An intrinsic that returns the value unchanged.
    fn through_intrinsic(&self, on_result: &str, on_argument: &str) -> String {
        let Fact { ty, value, .. } = self;
        let (name, second) = match *ty {
            "ptr" => ("ptrmask", "i64 -1".into()),
            "half" | "float" | "double" => ("copysign", format!("{ty} {value}")),
            _ => ("umax", format!("{ty} 0")),
        };
        format!("call {on_result} {ty} @llvm.{name}({ty} {on_argument} {value}, {second})")
    }

    /// Defines `@keep`, which is local and returns its argument.
    fn define_identity(&self, b: &mut Builder, on_parameter: &str) {
        let ty = self.ty;
        let linkage = b.pick(&["internal", "private"]);
        b.item(format!(
            "define {linkage} {ty} @keep({ty} {on_parameter} %v) noinline {{\nret {ty} %v\n}}"
        ));
    }
}

/// States the fact in a random place.
fn place(b: &mut Builder, fact: Fact) -> Header {
    let Fact {
        ty,
        value,
        attribute,
        ..
    } = &fact;
    let new = added(attribute);
    match (b.rng.u8(..13), &fact.metadata) {
        // A parameter of `@f`.
        (0, _) => {
            let parameter = format!("{ty} {}", changed(fact.given(b), attribute));
            Header {
                parameter: Some(parameter),
                ..fact.returning("%a")
            }
        }
        // An argument of an unknown callee, on its declaration or on the call.
        (place @ (1 | 2), _) => {
            let (on_declaration, on_call) = if place == 1 {
                (new.as_str(), "")
            } else {
                ("", new.as_str())
            };
            b.item(format!("declare void @take({ty} {on_declaration})"));
            b.emit(format!("call void @take({ty} {on_call} {value})"));
            Header::void()
        }
        // The result of an unknown callee, on its declaration.
        (3, _) => {
            let given = removed(fact.given(b));
            b.item(format!("declare {new} {ty} @give()"));
            fact.returning(b.value(format!("call {given} {ty} @give()")))
        }
        // The same, on the call.
        (4, _) => {
            let given = fact.given(b);
            b.item(format!("declare {given} {ty} @give()"));
            fact.returning(b.value(format!("call {new} {ty} @give()")))
        }
        // The result of a defined callee.
        (5, _) => {
            let linkage = b.linkage();
            fact.returning(b.outline(
                linkage,
                &Header {
                    result_attributes: new,
                    ..fact.returning(value)
                },
            ))
        }
        // A parameter of a function that only the target calls.
        (6, _) => {
            fact.define_identity(b, attribute);
            b.emit(added(format!("%kept = call {ty} @keep({ty} {value})")));
            fact.returning(changed(value, "%kept"))
        }
        (7, _) => fact.returning(b.value(fact.through_intrinsic(&new, ""))),
        (8, _) => fact.returning(b.value(fact.through_intrinsic("", &new))),
        // A load of what was just stored.
        (9, Some((kind, operands))) => {
            b.item(format!("!0 = !{{{operands}}}"));
            b.emit(format!("store {ty} {value}, ptr %q"));
            fact.returning(b.value(format!(
                "load {ty}, ptr %q {}",
                added(format!(", !{kind} !0"))
            )))
        }
        // A call of a defined callee, on its argument or on its result.
        (10, _) => {
            fact.define_identity(b, "");
            let (on_result, on_argument) = if b.rng.bool() {
                (new.as_str(), "")
            } else {
                ("", new.as_str())
            };
            fact.returning(b.value(format!(
                "call {on_result} {ty} @keep({ty} {on_argument} {value})"
            )))
        }
        _ => Header {
            result_attributes: new,
            ..fact.returning(value)
        },
    }
}

pub fn range(b: &mut Builder) -> Header {
    let fact = range_fact(b);
    place(b, fact)
}

pub fn nonnull(b: &mut Builder) -> Header {
    let fact = nonnull_fact(b);
    place(b, fact)
}

pub fn align(b: &mut Builder) -> Header {
    let fact = align_fact(b);
    place(b, fact)
}

pub fn dereferenceable(b: &mut Builder) -> Header {
    let fact = extent_fact(b, "dereferenceable");
    place(b, fact)
}

pub fn dereferenceable_or_null(b: &mut Builder) -> Header {
    let fact = extent_fact(b, "dereferenceable_or_null");
    place(b, fact)
}

pub fn nofpclass(b: &mut Builder) -> Header {
    let fact = nofpclass_fact(b);
    place(b, fact)
}

pub fn noundef(b: &mut Builder) -> Header {
    let fact = noundef_fact(b);
    place(b, fact)
}

/// A local function's parameter gains an attribute. `@f` passes the computed value, and a second
/// caller may pass a constant that satisfies it.
pub fn local_argument(b: &mut Builder) -> Header {
    let facts: [fn(&mut Builder) -> Fact; 6] = [
        range_fact,
        nonnull_fact,
        align_fact,
        nofpclass_fact,
        noundef_fact,
        |b| extent_fact(b, "dereferenceable"),
    ];
    let fact = b.pick(&facts)(b);
    let Fact {
        ty, value, example, ..
    } = &fact;
    fact.define_identity(b, &added(&fact.attribute));
    if b.rng.bool() {
        b.item(format!(
            "define {ty} @careful() {{\n%r = call {ty} @keep({ty} {example})\nret {ty} %r\n}}"
        ));
    }
    fact.returning(b.value(format!("call {ty} @keep({ty} {value})")))
}
