//! How a counterexample shows memory and calls. Each pair leaves the LangRef only one way to fail.

use crate::support::Desk;
use serde_json::{Value, json};

/// The counterexample as JSON and as text, for two bodies under one signature.
fn refuted(declarations: &str, signature: &str, [source, target]: [&str; 2]) -> (Value, String) {
    let define = |name: &str, body: &str| {
        format!("define {} {{\n{body}\n}}\n", signature.replace('@', name))
    };
    let pair = format!(
        "{declarations}\n{}{}",
        define("@src", source),
        define("@tgt", target)
    );
    let desk = Desk::new().with("pair.ll", pair);
    let check = |format: &str| {
        desk.run(&format!(
            "rungs check --rungs model,smt --timeout 60 {format} pair.ll"
        ))
    };
    let (report, text) = (check("--format json").json(), check("").out);
    assert_eq!(report["verdict"], "refuted", "{text}");
    (report["counterexample"].clone(), text)
}

fn instructions(run: &Value) -> Vec<&str> {
    run.as_array()
        .unwrap()
        .iter()
        .map(|step| step["instruction"].as_str().unwrap())
        .collect()
}

fn assert_says(text: &str, line: &str) {
    assert!(
        text.lines().any(|printed| printed.trim() == line),
        "no line is `{line}` in\n{text}"
    );
}

#[test]
fn a_lost_store_is_shown_in_its_type_and_in_a_block_that_just_holds_it() {
    let source = "%f = getelementptr i32, ptr %p, i64 1\nstore i32 1000, ptr %f\nret void";
    let (found, text) = refuted("", "void @(ptr %p)", [source, "ret void"]);
    assert_eq!(found["inputs"], json!({"%p": "ptr &A"}));
    let contents = json!([{"offset": 4, "value": "i32 0"}]);
    assert_eq!(
        found["memory"],
        json!([{"name": "A", "size": 8, "address": null, "alive": true, "read_only": false, "contents": contents}])
    );
    assert_eq!(
        found["parting"],
        json!({"kind": "contents", "call": null, "block": "A", "offset": 4, "source": "i32 1000", "target": "i32 0"})
    );
    assert_eq!(
        (&found["calls"], &found["failed_allocations"]),
        (&json!([]), &json!([]))
    );
    assert_says(
        &text,
        "at the end, A+4 holds i32 1000 in the source and i32 0 in the target",
    );
}

#[test]
fn a_stored_value_is_read_back_in_the_byte_order_of_the_layout() {
    let bodies = [
        "store i16 258, ptr %p\nret void",
        "store i16 259, ptr %p\nret void",
    ];
    for layout in ["e", "E"] {
        let (found, _) = refuted(
            &format!("target datalayout = \"{layout}\""),
            "void @(ptr %p)",
            bodies,
        );
        assert_eq!(
            found["parting"],
            json!({"kind": "contents", "call": null, "block": "A", "offset": 0, "source": "i16 258", "target": "i16 259"})
        );
    }
}

#[test]
fn a_copy_shows_the_bytes_that_it_read() {
    let copy = |length: u8| {
        format!("call void @llvm.memcpy(ptr @to, ptr @from, i64 {length}, i1 false)\nret void")
    };
    let globals = "@to = global [4 x i8] zeroinitializer\n@from = global [4 x i8] zeroinitializer";
    let (found, _) = refuted(globals, "void @()", [&copy(4), &copy(3)]);
    assert_eq!(
        (&found["parting"]["block"], &found["parting"]["offset"]),
        (&json!("@to"), &json!(3))
    );
    let last = found["parting"]["source"]
        .as_str()
        .unwrap()
        .strip_prefix("i8 ")
        .unwrap();
    let from = found["memory"]
        .as_array()
        .unwrap()
        .iter()
        .find(|object| object["name"] == "@from")
        .unwrap();
    let copied = from["contents"][0]["value"].as_str().unwrap();
    assert!(
        copied.starts_with("<4 x i8> ") && copied.ends_with(&format!("{last}>")),
        "{found}"
    );
}

#[test]
fn an_aggregate_is_shown_once_and_a_long_copy_shows_its_far_end() {
    let source = "%v = load { i8, i32 }, ptr %p\n%r = extractvalue { i8, i32 } %v, 1\nret i32 %r";
    let (found, _) = refuted("", "i32 @(ptr %p)", [source, "ret i32 1"]);
    assert_eq!(
        found["memory"][0]["contents"].as_array().unwrap().len(),
        1,
        "{found}"
    );

    let copy = |length: u8| {
        format!("call void @llvm.memcpy(ptr %p, ptr @from, i64 {length}, i1 false)\nret void")
    };
    let (found, _) = refuted(
        "@from = external global [100 x i8]",
        "void @(ptr %p)",
        [&copy(100), &copy(99)],
    );
    let shows = |block: &Value, value: &Value| {
        block["contents"]
            .as_array()
            .unwrap()
            .contains(&json!({"offset": 99, "value": value}))
    };
    let value = &found["parting"]["source"];
    assert!(
        value == "i8 0" || shows(&found["memory"][0], value),
        "{found}"
    );
}

#[test]
fn an_address_is_shown_where_alignment_is_at_fault() {
    let load = |align: u8| format!("%v = load i16, ptr %p, align {align}\nret i16 %v");
    let (found, _) = refuted("", "i16 @(ptr %p)", [&load(1), &load(2)]);
    let address = found["memory"][0]["address"].as_str().unwrap();
    assert_eq!(u64::from_str_radix(&address[2..], 16).unwrap() % 2, 1);
    assert_eq!(
        (&found["inputs"]["%p"], &found["memory"][0]["size"]),
        (&json!("ptr &A"), &json!(2))
    );
}

#[test]
fn calls_are_listed_with_the_run_that_makes_them() {
    let body = |last: u8| format!("call void @f(i8 1)\ncall void @f(i8 {last})\nret void");
    let (found, text) = refuted(
        "declare void @f(i8) nounwind willreturn",
        "void @()",
        [&body(2), &body(3)],
    );
    let call = |argument: &str, made_by: &str| {
        json!({"kind": "function", "callee": "@f", "arguments": [argument], "made_by": made_by,
               "ending": "returns", "result": null, "writes": [], "frees": []})
    };
    assert_eq!(
        found["calls"],
        json!([
            call("i8 1", "both"),
            call("i8 2", "source"),
            call("i8 3", "target")
        ])
    );
    assert_eq!(
        found["parting"],
        json!({"kind": "argument", "call": 1, "argument": 0, "source": "i8 2", "target": "i8 3"})
    );
    assert_says(
        &text,
        "the target does not make the calls that the source does",
    );
    assert_says(
        &text,
        "at call 2 (@f), argument 1 is i8 2 in the source and i8 3 in the target",
    );
}

#[test]
fn a_callee_says_what_it_wrote_and_what_it_freed() {
    let body =
        |end: &str| format!("%a = alloca i8\nstore i8 5, ptr %a\ncall void @f(ptr %a)\n{end}");
    let bodies: [&str; 2] = [&body("%v = load i8, ptr %a\nret i8 %v"), &body("ret i8 5")];
    let (found, _) = refuted("declare void @f(ptr)", "i8 @()", bodies);
    assert_eq!(
        found["calls"][0]["writes"],
        json!([{"block": "%a", "offset": 0, "value": found["source"]}])
    );

    let bodies = [
        "%v = load i8, ptr %p\ncall void @f()\nret void",
        "call void @f()\n%v = load i8, ptr %p\nret void",
    ];
    let (found, text) = refuted("declare void @f()", "void @(ptr %p)", bodies);
    assert_eq!(found["calls"][0]["frees"], json!(["A"]));
    assert_says(&text, "@f() returns, and frees A");
}

#[test]
fn lost_output_is_told_as_printing() {
    let declarations = "@s = constant [2 x i8] c\"a\\00\"\ndeclare i32 @puts(ptr)";
    let (found, text) = refuted(
        declarations,
        "void @()",
        ["call i32 @puts(ptr @s)\nret void", "ret void"],
    );
    let source = json!({"kind": "output", "callee": "\"a\\0A\"", "arguments": []});
    assert_eq!(
        found["parting"],
        json!({"kind": "callee", "call": 0, "source": source, "target": null})
    );
    assert_says(
        &text,
        "at call 1, the source prints \"a\\0A\" and the target makes no call",
    );
}

#[test]
fn an_allocation_that_has_to_fail_is_named() {
    let body = |store: &str| format!("%p = call ptr @malloc(i64 1)\n{store}\nret ptr %p");
    let (found, text) = refuted(
        "declare ptr @malloc(i64)",
        "ptr @()",
        [&body(""), &body("store i8 0, ptr %p")],
    );
    assert_eq!(found["failed_allocations"], json!(["%p"]));
    assert_says(
        &text,
        "the target has undefined behaviour where the source has none, when the allocation of %p fails",
    );
}

#[test]
fn a_library_call_is_one_step() {
    let declarations = "@s = constant [3 x i8] c\"hi\\00\"\ndeclare i64 @strlen(ptr)";
    let length = |of: &str| format!("%n = call i64 @strlen(ptr {of})\nret i64 %n");
    let (found, _) = refuted(declarations, "i64 @()", [&length("@s"), &length("null")]);
    assert_eq!(
        found["source_run"],
        json!([{"instruction": "%n = call i64 @strlen(ptr @s)", "value": "2"}, {"instruction": "ret i64 %n", "value": "2"}])
    );
    let cause = "the pointer points to no block";
    assert_eq!(
        found["target_run"],
        json!([{"instruction": "%n = call i64 @strlen(ptr null)", "value": "UB", "cause": cause}])
    );
}

#[test]
fn an_inlined_callee_shows_only_the_instructions_written_in_it() {
    let twice =
        "define i8 @twice(i8 noundef %x) {\n%a = alloca i8\n%r = add i8 %x, %x\nret i8 %r\n}";
    let (found, _) = refuted(
        twice,
        "i8 @()",
        ["%v = call i8 @twice(i8 2)\nret i8 %v", "ret i8 5"],
    );
    let run = instructions(&found["source_run"]);
    assert_eq!(
        run[1..],
        [
            "%twice.r = add i8 %twice.x, %twice.x",
            "%v = call i8 @twice(i8 2)",
            "ret i8 %v"
        ]
    );
}

#[test]
fn a_pair_without_memory_has_none_of_these_fields() {
    let (found, text) = refuted("", "i8 @()", ["ret i8 0", "ret i8 1"]);
    assert!(
        ["memory", "calls", "failed_allocations", "parting"]
            .iter()
            .all(|field| found.get(field).is_none())
    );
    assert_says(
        &text,
        "the target returns another value than the source, on every input",
    );
}

/// True for one `i32 %v` in all, which only the solver finds.
const IS_RARE: &str = "%m = mul i32 %v, 77777\n%c = icmp eq i32 %m, 123456789";

fn sizes(found: &Value) -> Vec<u64> {
    let objects = found["memory"].as_array().unwrap().iter();
    objects
        .filter_map(|object| object["size"].as_u64())
        .collect()
}

#[test]
fn an_index_is_small_unless_it_must_be_large() {
    let found = |condition: &str| {
        let source = format!(
            "call void @f()\n%q = getelementptr inbounds i32, ptr %p, i64 %i\n%v = load i32, ptr %q\n\
             {IS_RARE}\n%d = icmp {condition}\n%r = and i1 %c, %d\nret i1 %r"
        );
        refuted(
            "declare void @f()",
            "i1 @(ptr %p, i64 %i)",
            [&source, "call void @f()\nret i1 false"],
        )
        .0
    };
    assert!(matches!(sizes(&found("ne i64 %i, 7"))[..], [4..=256]));
    assert_eq!(sizes(&found("eq i64 %i, 1000")), [4 * 1001]);
}

#[test]
fn an_object_is_as_large_as_its_accesses() {
    let fill = |value: u8| {
        format!("call void @llvm.memset.p0.i64(ptr %p, i8 {value}, i64 300, i1 false)\nret void")
    };
    assert_eq!(
        sizes(&refuted("", "void @(ptr %p)", [&fill(1), &fill(2)]).0),
        [300]
    );
}

#[test]
fn an_argument_points_into_a_global_only_if_that_matters() {
    let declarations =
        "declare i32 @strcmp(ptr, ptr)\n@key = constant [4 x i8] c\"key\\00\"\n@g = global i8 0";
    let source = "%o = call i32 @strcmp(ptr %p, ptr @key)\n%r = icmp eq i32 %o, 0\nret i1 %r";
    let (found, text) = refuted(declarations, "i1 @(ptr %p)", [source, "ret i1 false"]);
    assert_eq!(found["inputs"]["%p"], "ptr &A", "{text}");
    let stores = "store i8 1, ptr @g\nstore i8 2, ptr %p";
    let (found, text) = refuted(
        declarations,
        "i8 @(ptr %p)",
        [
            &format!("{stores}\n%v = load i8, ptr @g\nret i8 %v"),
            &format!("{stores}\nret i8 1"),
        ],
    );
    assert_eq!(found["inputs"]["%p"], "ptr &@g", "{text}");
}

#[test]
fn a_run_goes_on_after_a_call_whose_meaning_is_spelled_out() {
    let source = [
        "call void @bcopy(ptr %p, ptr %q, i64 2)",
        "%root = call double @sqrt(double 4.000000e+00)",
        "br label %next",
        "%r = phi i8 [ 1, %entry ]",
        "ret i8 %r",
    ];
    let body = format!(
        "entry:\n{}\nnext:\n{}",
        source[..3].join("\n"),
        source[3..].join("\n")
    );
    let (found, _) = refuted(
        "declare void @bcopy(ptr, ptr, i64)\ndeclare double @sqrt(double)",
        "i8 @(ptr %p, ptr %q)",
        [
            &body,
            "call void @llvm.memmove.p0.p0.i64(ptr %q, ptr %p, i64 2, i1 false)\nret i8 2",
        ],
    );
    assert_eq!(instructions(&found["source_run"]), source);
}

#[test]
fn a_counterexample_has_only_names_that_the_user_wrote() {
    let duplicate = "%d = call ptr @strdup(ptr %p)\n%v = load i8, ptr %d";
    let (_, text) = refuted(
        "declare ptr @strdup(ptr)",
        "i8 @(ptr %p)",
        [
            &format!("{duplicate}\nret i8 %v"),
            &format!("{duplicate}\nret i8 3"),
        ],
    );
    assert!(
        text.contains("&%d ") && !text.contains("%duplicate"),
        "{text}"
    );
    let value = regex::Regex::new(r"%[\w.]+").unwrap();
    for name in [
        "objects/virtual-call",
        "objects/new-and-delete",
        "calls/byval-forwarded",
        "calls/indirect-made-direct",
        "claims/callees",
        "claims/returned.intrinsic",
        "floats/strict-exception",
    ] {
        let name = format!("{name}.refuted.ll");
        let written = crate::support::fixture_text(&name);
        let text = Desk::new()
            .run(&format!("rungs check --timeout 60 fixtures/{name}"))
            .out;
        assert!(text.starts_with("refuted"), "{text}");
        let known = Vec::from_iter(value.find_iter(&written).map(|it| it.as_str()));
        assert!(
            value
                .find_iter(&text)
                .all(|it| known.contains(&it.as_str())),
            "{text}"
        );
    }
}

#[test]
fn a_pointer_that_is_out_of_bounds_is_not_far_out() {
    let text = Desk::new()
        .run("rungs check --timeout 60 fixtures/simulation/fact-after-call.refuted.ll")
        .out;
    let (_, pointer) = text.lines().nth(1).unwrap().split_once("%p = ").unwrap();
    let offset = pointer.strip_prefix("&A").expect(&text);
    assert!(
        offset.is_empty() || offset.parse::<i64>().unwrap().abs() <= 256,
        "{text}"
    );
}
