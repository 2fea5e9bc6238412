//! `rungs battery`, `rungs fuzz` and `rungs reduce`.

use crate::support::*;
use serde_json::{Value, json};

fn member<'a>(battery: &'a Value, name: &str) -> &'a Value {
    battery["members"]
        .as_array()
        .unwrap()
        .iter()
        .find(|member| member["name"] == name)
        .unwrap_or_else(|| panic!("no {name}"))
}

fn outcomes(member: &Value) -> Vec<&str> {
    member["rungs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|rung| rung["outcome"].as_str().unwrap())
        .collect()
}

#[test]
fn the_tools_take_vectors_and_floats() {
    let battery = run("rungs battery --format json fixtures/vectors/scalable.lanewise.proved.ll");
    assert!(
        battery.status == 0 && battery.json()["members"].as_array().unwrap().len() > 2,
        "{}",
        battery.err
    );
    let wide = "define <8 x float> @src(<8 x float> %v) {\n %r = fadd <8 x float> %v, zeroinitializer\n ret <8 x float> %r\n}\n\
        define <8 x float> @tgt(<8 x float> %v) {\n ret <8 x float> %v\n}\n";
    let reduced = Desk::new()
        .with("wide.ll", wide)
        .run("rungs reduce wide.ll")
        .out;
    assert!(
        reduced.contains("<1 x float>") && !reduced.contains("<8 x"),
        "{reduced}"
    );
}

#[test]
fn a_vscale_that_cannot_be_checked_is_never_passed() {
    let pair = |range: &str| {
        let ty = "<vscale x 64 x i8>";
        format!(
            "define i8 @src({ty} %v) vscale_range({range}) {{\n %w = insertelement {ty} %v, i8 1, i32 0\n %r = extractelement {ty} %w, i32 0\n ret i8 %r\n}}\n\
            define i8 @tgt({ty} %v) vscale_range({range}) {{\n ret i8 1\n}}\n"
        )
    };
    for (range, verdict, reason) in [
        ("128,128", "unsupported", "4096 lanes"),
        ("1,4", "bounded", "try --vscale 4"),
    ] {
        let line = Desk::new()
            .with("pair.ll", pair(range))
            .run("rungs check --format json --vscale 2 pair.ll")
            .json();
        assert!(
            line["verdict"] == verdict && line["reason"].as_str().unwrap().contains(reason),
            "{line}"
        );
    }
}

#[test]
fn the_catalogue_conforms() {
    let ran = run("rungs battery --timeout 60 --format json");
    let battery = ran.json();
    assert_eq!((ran.status, &battery["failures"]), (0, &json!([])));
    let members = battery["members"].as_array().unwrap();
    for role in [
        "reference",
        "rival",
        "decoy",
        "surrogate",
        "lesion",
        "probe",
    ] {
        let cast: Vec<&Value> = members
            .iter()
            .filter(|member| member["role"] == role)
            .collect();
        assert!(!cast.is_empty(), "{role}");
        for member in cast {
            assert!(
                outcomes(member).len() == 3
                    && !outcomes(member)
                        .iter()
                        .any(|outcome| ["declined", "unknown"].contains(outcome)),
                "{member}"
            );
            assert_eq!(
                member["verdict"],
                if ["reference", "decoy"].contains(&role) {
                    "proved"
                } else {
                    "refuted"
                },
                "{member}"
            );
        }
    }
    let scores = [
        "sdiv2_to_ashr",
        "sdiv2_to_ashr, inputs mod 8",
        "sdiv2_to_ashr, inputs all 0",
    ]
    .map(|name| member(&battery, name)["score"].as_f64());
    assert_eq!(scores, [Some(0.75), Some(1.0), Some(1.0)]);
    assert_eq!(
        outcomes(member(&battery, "nsw_on_the_shift")),
        ["agreed", "refuted", "refuted"]
    );
    let claims: Vec<Value> = battery["claims"]
        .as_array()
        .unwrap()
        .iter()
        .map(|claim| json!([claim["name"], claim["accepted"]]))
        .collect();
    assert!(
        claims.contains(&json!(["double_plus", true]))
            && claims.contains(&json!(["no_more_instructions", false]))
    );
    let mut embedded = rungs::internals::BATTERY_FILES
        .map(|(name, _)| format!("fixtures/battery/{name}"))[1..]
        .to_vec();
    embedded.sort();
    assert_eq!(
        embedded,
        fixtures_under("fixtures/battery")
            .into_iter()
            .map(|fixture| fixture.path)
            .collect::<Vec<_>>()
    );
}

#[test]
fn a_figure_that_differs_from_the_manifest_fails() {
    // This compiler gives the sdiv rival a source that shifts too.
    let desk = Desk::new().with_program(
        "cc",
        "sed 's/sdiv i8 %x, 2/ashr i8 %x, 1/' | clang-22 \"$@\"",
    );
    let ran = desk.run("rungs battery --rungs clang --clang ./cc");
    assert!(
        ran.status == 4
            && ran
                .out
                .contains("FAILED  sdiv2_to_ashr: clang counts 0, and the manifest states 16384"),
        "{}",
        ran.out
    );
}

#[test]
fn faults_are_planted_in_a_users_rewrite() {
    let ran = run("rungs battery --format json fixtures/instructions/udiv.proved.ll");
    let battery = ran.json();
    assert_eq!(ran.status, 0);
    // 7 of each 8 inputs lose a set bit, and 128 have the top bit set.
    let counts = |name: &str| {
        json!([
            member(&battery, name)["rungs"][0]["violations"],
            member(&battery, name)["rungs"][1]["violations"]
        ])
    };
    assert_eq!(
        [counts("exact on %r"), counts("ashr for lshr in %r")],
        [json!([0, 224]), json!([128, 128])]
    );
    assert_eq!(
        counts("a special case at the least arguments"),
        json!([1, 1])
    );
}

#[test]
fn a_short_campaign_counts_and_finds_no_conflict() {
    let ran = run("rungs fuzz --seed 3 --count 256 --budget 500000 --pin pins --format json");
    let totals = ran.json();
    assert_eq!(
        json!([
            ran.status,
            totals["pairs"],
            totals["conflicts"],
            totals["lost"],
            totals["counts"]
        ]),
        json!([0, 256, 0, 0, true]),
        "{}",
        ran.err
    );
    assert!(totals["compiled"].as_u64().unwrap() > 230);
}

#[test]
fn the_model_runs_each_fuzzed_program_to_its_end() {
    let ran =
        run("rungs fuzz --with arrays,branches --count 40 --budget 20000 --pin pins --format json");
    let totals = ran.json();
    assert_eq!(
        json!([ran.status, totals["conflicts"], totals["run_to_end"]]),
        json!([0, 0, 40]),
        "{}",
        ran.err
    );
    assert_eq!(run("rungs fuzz --with arrays,loops").status, 2);
}

#[test]
fn the_fuzzer_pins_a_conflict_and_exits_with_4() {
    let desk = Desk::new().with_program("cc", "sed 's/ = udiv i/ = urem i/' | clang-22 \"$@\"");
    let ran = desk.run("rungs fuzz --seed 1 --count 96 --budget 300000 --clang ./cc --pin pins");
    assert!(
        ran.status == 4 && ran.err.contains("pinned as pins/conflict-"),
        "{}{}",
        ran.out,
        ran.err
    );
    assert_eq!(
        desk.run("rungs check --rungs all --clang ./cc pins").status,
        4
    );
}

#[test]
fn planted_claims_take_every_route_and_repeat_exactly() {
    let command = "rungs fuzz --claims --count 320 --budget 200000 --format json";
    let [one, two] = [1, 2].map(|jobs| run(&format!("{command} --jobs {jobs}")).json());
    assert_eq!(one, two);
    let totals = [
        "cases",
        "false_passes",
        "false_alarms",
        "conflicts",
        "errors",
    ]
    .map(|field| &one[field]);
    assert_eq!(json!(totals), json!([320, 0, 0, 0, 0]));
    for route in ["check", "diff", "opt"] {
        let row = &one["routes"][route];
        assert!(
            row["false_claims"]["refuted"] != 0 && row["true_claims"]["passed"] != 0,
            "{route}: {row}"
        );
    }
}

#[test]
fn reducing_keeps_the_verdict_and_its_kind() {
    let body = |flag: &str| {
        format!(
            "(i32 %x, i32 %y, i1 %c) {{\nentry:\n %a = mul i32 %x, 77\n br i1 %c, label %yes, label %no\nyes:\n %b = add {flag} i32 %a, 1000\n %d = xor i32 %b, %y\n ret i32 %d\nno:\n ret i32 5\n}}\n"
        )
    };
    let desk = Desk::new().with(
        "big.ll",
        format!("define i32 @src{}define i32 @tgt{}", body(""), body("nsw")),
    );
    assert_eq!(desk.run("rungs reduce big.ll -o small.ll").status, 0);
    let small = std::fs::read_to_string(desk.path("small.ll")).unwrap();
    assert!(
        small.contains("; expect: refuted poison")
            && small.matches(" = ").count() <= 2
            && !small.contains("i32")
            && !small.contains("br "),
        "{small}"
    );
    assert_eq!(
        stated(&rungs::check(&only_case("small.ll", &small), &options(&[]))),
        "refuted poison"
    );
    let proved = desk
        .run("rungs reduce fixtures/instructions/sdiv.proved.ll | rungs check --format json -")
        .json();
    assert_eq!(
        json!([proved["verdict"], proved["identical"], proved["vacuous"]]),
        json!(["proved", false, false])
    );
}
