//! Attributes that say how a function is compiled and how its arguments are passed.

use crate::tools::fuzz::claims::builder::{Builder, Header};
use crate::tools::fuzz::claims::text::{added, changed, removed};

/// False: `use-soft-float` changes, so floats are passed in different registers, and a caller or
/// callee that is not rebuilt gets wrong values.
pub fn soft_float(b: &mut Builder) -> Header {
    b.target_x86();
    b.needs_two_modules = true;
    let ty = b.pick(&["float", "double"]);
    let [on, off] = ["true", "false"].map(|value| format!("\"use-soft-float\"=\"{value}\""));
    let attributes = b.pick_by_truth(
        &[added(&off), on.clone()],
        &[added(&on), removed(&on), changed(&off, &on)],
    );
    let result = if b.rng.bool() {
        "%a".into()
    } else {
        b.value(format!("fneg {ty} %a"))
    };
    Header {
        parameter: Some(format!("{ty} noundef")),
        attributes,
        ..Header::returning(ty, result)
    }
}

/// False: the extension of an `i8` argument, or the calling convention, differs from what the
/// callee expects. True: both are unchanged.
pub fn calling_convention(b: &mut Builder) -> Header {
    b.target_x86();
    let (old, new) = b.pick(&[
        ("zeroext", "signext"),
        ("signext", "zeroext"),
        ("zeroext", ""),
        ("signext", ""),
    ]);
    let extension = if b.holds {
        old.into()
    } else {
        changed(old, new)
    };
    let (convention, extension) = if !b.holds && b.rng.u8(..3) == 0 {
        (added("win64cc"), old.into())
    } else {
        (String::new(), extension)
    };
    b.item(format!("declare {convention} void @narrow(i8 {extension})"));
    let byte = b.value("select i1 %c, i8 -3, i8 5");
    b.emit(format!(
        "call {convention} void @narrow(i8 {extension} {byte})"
    ));
    Header::void()
}

/// False: `@f` looks for its argument where an unchanged caller does not put it. True: the
/// attribute is unchanged.
pub fn parameter_passing(b: &mut Builder) -> Header {
    b.item("declare void @inspect(ptr)");
    b.emit("call void @inspect(ptr %a)");
    b.target_x86();
    b.needs_two_modules = true;
    let attribute = b.pick(&["byval([4 x i64])", "nest", "swiftself"]);
    let attribute = b.pick_by_truth(&[attribute.into()], &[added(attribute), removed(attribute)]);
    Header {
        parameter: Some(format!("ptr noundef {attribute}")),
        ..Header::void()
    }
}

/// False: the target must treat a subnormal argument as zero. True: it spells out the default mode.
pub fn denormal_mode(b: &mut Builder) -> Header {
    let ty = b.pick(&["float", "double"]);
    let mode = b.pick_by_truth(&["ieee"], &["preserve-sign", "positive-zero"]);
    Header {
        parameter: Some(format!("{ty} noundef")),
        attributes: added(format!("\"denormal-fp-math\"=\"{mode},{mode}\"")),
        ..Header::returning(ty, b.value(format!("fmul {ty} %a, 2.0")))
    }
}

/// False: the target folds a test for NaN or infinity, which an attribute that only it has does not
/// justify. True: it drops the attribute and keeps the test.
pub fn fast_math_attribute(b: &mut Builder) -> Header {
    let ty = b.pick(&["float", "double"]);
    let (values, test) = b.pick(&[("nans", "uno"), ("infs", "oeq")]);
    let attribute = format!("\"no-{values}-fp-math\"=\"true\"");
    let tested = b.value(format!("fcmp {test} {ty} %a, 0x7FF0000000000000"));
    let (attributes, result) = if b.holds {
        (removed(attribute), tested)
    } else {
        (added(attribute), changed(tested, "false"))
    };
    Header {
        parameter: Some(format!("{ty} noundef")),
        attributes,
        ..Header::returning("i1", result)
    }
}

/// False: the target excludes a `vscale` that the source allows. True: the other way round.
pub fn vscale_range(b: &mut Builder) -> Header {
    let most = b.pick(&[2, 4, 8]);
    let [narrow, wide] = [most, 2 * most].map(|most| format!("vscale_range(1,{most})"));
    let attributes = if b.holds {
        changed(narrow, wide)
    } else {
        changed(wide, narrow)
    };
    Header {
        attributes,
        ..Header::returning("i32", b.value("call i32 @llvm.vscale.i32()"))
    }
}

/// False: the source may load from null, and the target may not. True: the other way round.
pub fn null_pointer_is_valid(b: &mut Builder) -> Header {
    let attributes = if b.holds {
        added("null_pointer_is_valid")
    } else {
        removed("null_pointer_is_valid")
    };
    Header {
        attributes,
        ..Header::returning(b.int, b.value(format!("load {}, ptr %a", b.int)))
    }
}
