//! Shards, resuming, the cache, and the reports on a build.

use crate::builds::fields;
use crate::support::*;

const DIFF: &str = "rungs diff examples/old.ll examples/new.ll";

fn names(desk: &Desk, file: &str) -> Vec<String> {
    let mut all: Vec<String> = fields(&desk.run(&format!("cat {file}")), "/name")
        .iter()
        .map(|value| value.as_str().unwrap().into())
        .collect();
    all.sort();
    all
}

#[test]
fn shards_make_up_the_whole_and_merge_notices_a_gap() {
    let desk = Desk::new();
    desk.run(&format!(
        "for k in 1 2 3; do {DIFF} --shard $k/3 --output $k.jsonl; done; {DIFF} --timeout 1 -o other.jsonl"
    ));
    assert_eq!(
        desk.run("rungs merge 3.jsonl 1.jsonl 2.jsonl 1.jsonl > all")
            .status,
        1
    );
    assert_eq!(names(&desk, "all"), ["_Z4areaii", "halve", "next", "twice"]);
    let gap =
        desk.run("for k in 1 2 3; do grep -v halve $k.jsonl > $k.cut; done; rungs merge ?.cut --accept inferred-flag");
    assert!(gap.status == 2 && gap.err.contains("shard"), "{}", gap.err);
    assert!(
        desk.run("rungs merge ?.jsonl other.jsonl")
            .err
            .contains("not of one run")
    );
    assert!(
        desk.run("rungs merge 1.jsonl --html 1.jsonl")
            .err
            .contains("over this input")
    );
}

#[test]
fn a_run_resumes_after_a_kill_and_after_a_full_disk() {
    let module = |factor: &str| -> String {
        (0..300)
            .map(|at| format!("define i32 @f{at}(i32 %x) {{\n %r = {factor}\n ret i32 %r\n}}\n"))
            .collect()
    };
    let desk = Desk::new()
        .with("old.ll", module("mul i32 %x, 4"))
        .with("new.ll", module("shl i32 %x, 2"));
    let command = "rungs diff old.ll new.ll --output r.jsonl >/dev/null";
    let full = desk.run(&format!("trap '' XFSZ; ulimit -f 20; {command}"));
    assert!(
        full.status == 2 && full.err.contains("r.jsonl"),
        "{}",
        full.err
    );
    assert!(
        desk.run("rungs merge r.jsonl")
            .err
            .contains("has not finished")
    );
    let first = desk.run("head -n 3 r.jsonl").out;
    desk.run(&format!(
        "{command} & while kill -0 $! && [ $(wc -l < r.jsonl) -lt 60 ]; do sleep 0.005; done; kill -9 $!; wait"
    ));
    assert_eq!(desk.run(command).status, 0);
    let mut expected: Vec<String> = (0..300).map(|at| format!("f{at}")).collect();
    expected.sort();
    assert_eq!(
        (names(&desk, "r.jsonl"), desk.run("head -n 3 r.jsonl").out),
        (expected.clone(), first)
    );
    assert_eq!(
        desk.run(&format!("sed -i '2s/, 2/, 3/' new.ll; {command}"))
            .status,
        1
    );
    assert_eq!(names(&desk, "r.jsonl"), expected);
    assert!(
        desk.run("rungs diff old.ll new.ll --undef none -o r.jsonl")
            .err
            .contains("other options")
    );
}

#[test]
fn the_cache_answers_only_the_same_question() {
    let desk = Desk::new();
    let ask = |flags: &str| {
        desk.run(&format!(
            "rungs diff examples/old.ll new.ll --func twice --cache c --format json {flags}"
        ))
        .out
    };
    desk.run("cp examples/new.ll .");
    ask("");
    desk.run("sed -i 's/\"detail\":\"/&from the cache: /' c/*/*.json");
    assert!(ask("").contains("from the cache") && !ask("--undef none").contains("from the cache"));
    desk.run("sed -i 's/shl i32 %x, 1/shl i32 %x, 2/' new.ll");
    assert!(ask("").contains(r#""category":"different""#));
}

/// Rewrites stored lines as another build might have left them: everything passes. It may or may
/// not have named itself.
fn as_from_another_build(desk: &Desk, file: &str, build: Option<&str>) {
    let mut text = String::new();
    for mut line in desk.run(&format!("cat {file}")).lines() {
        let fields = line.as_object_mut().unwrap();
        fields.retain(|name, _| {
            !["build_digest", "run_size", "root_cause", "bucket"].contains(&name.as_str())
        });
        fields.extend(build.map(|digest| ("build_digest".to_string(), digest.into())));
        fields["counterexample"].take();
        (line["verdict"], line["category"]) = ("proved".into(), "equivalent".into());
        text += &format!("{line}\n");
    }
    std::fs::write(desk.path(file), text).unwrap();
}

#[test]
fn a_resumed_run_takes_no_result_from_another_build() {
    let (desk, command) = (Desk::new(), format!("{DIFF} --output r.jsonl"));
    desk.run(&command);
    let this_build = fields(&desk.run("head -n 1 r.jsonl"), "/build_digest").remove(0);
    // The last case shows that the stored passes would be believed, but for the build.
    for (build, status) in [
        (None, 1),
        (Some("0123456789abcdef"), 1),
        (this_build.as_str(), 0),
    ] {
        as_from_another_build(&desk, "r.jsonl", build);
        let ran = desk.run(&command);
        assert_eq!(
            (ran.status, ran.err.contains("another build")),
            (status, status == 1),
            "{}",
            ran.err
        );
        assert_eq!(
            names(&desk, "r.jsonl"),
            ["_Z4areaii", "halve", "next", "twice"]
        );
    }
}

#[test]
fn shards_of_one_build_merge_and_those_of_two_do_not() {
    let module: String = (0..40)
        .map(|at| format!("define void @f{at}() {{\n ret void\n}}\n"))
        .collect();
    let desk = Desk::new().with("m.ll", module);
    desk.run("for k in 1 2; do rungs diff m.ll m.ll --shard $k/2 -o $k.jsonl; done");
    as_from_another_build(&desk, "1.jsonl", None);
    let mixed = desk.run("rungs merge 1.jsonl 2.jsonl");
    assert!(
        mixed.status == 2 && mixed.err.contains("different builds"),
        "{}",
        mixed.err
    );
    as_from_another_build(&desk, "2.jsonl", None);
    let merged = desk.run("rungs merge 1.jsonl 2.jsonl");
    assert_eq!(
        (merged.status, merged.lines().len()),
        (0, 40),
        "{}",
        merged.err
    );
}

/// Two modules, so that a run can stop between them, where each module that it has is whole.
fn with_two_modules() -> Desk {
    let module: String = (0..10)
        .map(|at| format!("define void @f{at}() {{\n ret void\n}}\n"))
        .collect();
    Desk::new().with("m/a.ll", &module).with("m/b.ll", &module)
}

/// Whether `r.xml` has an error, by its count and by its cases.
fn junit_has_error(desk: &Desk) -> bool {
    let xml = std::fs::read_to_string(desk.path("r.xml")).unwrap();
    assert_eq!(
        xml.contains("<error "),
        !xml.contains(r#"errors="0""#),
        "{xml}"
    );
    xml.contains("<error ")
}

fn page_has_error(desk: &Desk) -> bool {
    std::fs::read_to_string(desk.path("r.html"))
        .unwrap()
        .contains(r#""errors":[""#)
}

#[test]
fn results_that_are_not_a_whole_run_are_never_green() {
    let desk = with_two_modules();
    desk.run(
        "rungs diff m m -o stored --format json > printed; cp stored resumed; rungs diff m m -o resumed
         for k in 1 2; do rungs diff m m --shard $k/2 -o $k; done; rungs merge 1 2 > merged; rungs merge 1 > half",
    );
    for (lines, is_whole) in [
        ("cat stored", true),
        ("head -n 10 stored", false),
        ("cat printed", true),
        ("head -n 10 printed", false),
        ("cat resumed", true),
        ("tail -n 10 resumed", false),
        ("cat merged", true),
        ("head -n 10 merged", false),
        ("cat 1 2", true),
        ("grep -hv b.ll 1 2", false),
        ("cat 1", false),
        ("cat half", false),
        ("sed 3d stored", false),
        ("head -c -20 stored", false),
        ("true", false),
    ] {
        let status = if is_whole { 0 } else { 2 };
        let merged = desk.run(&format!(
            "{lines} > given; rungs merge given --junit r.xml --html r.html"
        ));
        let seen = (merged.status, junit_has_error(&desk), page_has_error(&desk));
        assert_eq!(
            seen,
            (status, !is_whole, !is_whole),
            "{lines}: {}",
            merged.err
        );
        let reported =
            desk.run("rungs report stored --html r.html; rungs report given --html r.html");
        assert_eq!(
            (reported.status, page_has_error(&desk)),
            (status, !is_whole),
            "{lines}: {}",
            reported.err
        );
    }
}

#[test]
fn a_run_that_stops_early_leaves_no_green_report() {
    // Says that the run is under way, and then waits for it to end.
    let stalls = "echo > started; while kill -0 $(cat pid); do sleep 0.05; done";
    let desk = with_two_modules().with_program("stalls", stalls);
    let reports = "--junit r.xml --html r.html";
    let stopped_by = |signal: &str| {
        format!(
            "rm -f started; echo $$ > pid; (until [ -e started ]; do sleep 0.01; done; kill -{signal} $$) &
             exec rungs opt m --passes dce --opt ./stalls"
        )
    };
    for command in [
        &stopped_by("TERM"),
        &stopped_by("KILL"),
        "rungs diff m absent",
        "rungs diff m m --baseline absent",
        "rungs diff m m --func absent",
        "touch all.unfinished; rungs merge all",
    ] {
        assert_eq!(
            desk.run(&format!("rungs diff m m --format json {reports} > all"))
                .status,
            0
        );
        assert!(!junit_has_error(&desk) && !page_has_error(&desk));
        assert_ne!(
            desk.run(&format!("{command} {reports}")).status,
            0,
            "{command}"
        );
        assert!(junit_has_error(&desk) && page_has_error(&desk), "{command}");
    }
}

const HOSTILE: &str = "</script><img src=x onerror=alert(1)>&]]>";

fn with_hostile_name() -> Desk {
    let function = |result: u8| format!("define i8 @\"{HOSTILE}\\01\"() {{\n ret i8 {result}\n}}");
    Desk::new()
        .with("old.ll", function(0))
        .with("new.ll", function(1))
}

#[test]
fn junit_is_well_formed_and_keeps_names_as_text() {
    let script = "import sys, xml.etree.ElementTree as E; s = E.parse('r.xml').getroot()[0]; print(s.get('failures'), s[0][0].tag, s[0].get('name'))";
    let ran = with_hostile_name()
        .with("read.py", script)
        .run("rungs diff old.ll new.ll --junit r.xml >/dev/null; python3 read.py");
    assert_eq!(
        ran.out,
        format!("1 failure {HOSTILE}\u{fffd}\n"),
        "{}",
        ran.err
    );
}

/// Acts as a reader would, and leaves what they would see in the title.
const READER: &str = r#"<script>
const seen = [];
const look = () => seen.push(document.getElementById("count").textContent);
const set = (id, value) => { const field = document.getElementById(id); field.value = value; field.dispatchEvent(new Event("input")); look(); };
look();
seen.push(document.querySelectorAll(".run").length, document.querySelectorAll("details").length);
document.getElementById("next").click();
look();
set("search", "F99999");
set("search", "");
set("category", "Different");
const first = document.querySelector("details");
first.addEventListener("toggle", () => {
  seen.push(first.querySelector("code").textContent.length, first.querySelectorAll("pre mark").length, document.images.length);
  document.title = seen.join("|");
});
first.open = true;
</script>"#;

#[test]
fn the_page_works_in_a_browser_at_a_hundred_thousand_functions() {
    let desk = with_hostile_name().with("reader.html", READER);
    let same = desk
        .run("rungs diff examples/old.ll examples/old.ll --func twice --format json")
        .out;
    let different = desk.run("rungs diff old.ll new.ll --format json").out;
    let many: String = (1..100_000)
        .map(|at| same.replace("twice", &format!("f{at}")))
        .collect();
    let desk = desk
        .with("first.jsonl", &same)
        .with("second.jsonl", many + &different);
    let sandbox = if desk.run("id -u").out == "0\n" {
        "--no-sandbox"
    } else {
        ""
    };
    let ran = desk.run(&format!(
        "rungs report first.jsonl second.jsonl --html r.html && cat reader.html >> r.html && \
         chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking {sandbox} \
         --disable-component-update --disable-sync --user-data-dir=profile --virtual-time-budget=5000 --dump-dom r.html \
         | grep -o -m 1 '<title>[^<]*'"
    ));
    let expected = format!(
        "1 to 100 of 100000|2|100|101 to 200 of 100000|1 to 1 of 1|1 to 100 of 100000|1 to 1 of 1|{}|4|0",
        HOSTILE.len() + 1
    );
    assert_eq!(ran.out, format!("<title>{expected}\n"), "{}", ran.err);
}
