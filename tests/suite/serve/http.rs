//! What the server answers, and what it refuses.

use super::{JSON, Listening, request, server};
use crate::support::{Desk, fixture_text, pair};
use serde_json::{Value, json};

fn post(server: &Listening, job: Value) -> (u16, Value) {
    let (status, body) = request("POST", &server.url("/check"), &[JSON], &job.to_string());
    (status, serde_json::from_str(&body).unwrap())
}

/// No solver decides this within seconds: it asks for the factors of a product of two large primes.
fn hard_pair() -> String {
    let product = "%a = zext i64 %x to i128; %b = zext i64 %y to i128; %p = mul i128 %a, %b; \
                   %r = icmp eq i128 %p, 47708854726331734059592504690698552307; ret i1 %r";
    pair(
        "i1(i64 noundef %x, i64 noundef %y)",
        product,
        "ret i1 false",
    )
}

#[test]
fn a_foreign_host_or_origin_is_refused_and_its_own_is_not() {
    let server = server("--allow-host rungs.test");
    let own = server.url("");
    let job = json!({ "text": fixture_text("battery/double_plus.ll") }).to_string();
    let cases: [(&[(&str, &str)], u16); 10] = [
        (&[JSON, ("Origin", &own)], 200),
        (
            &[
                JSON,
                ("Host", "localhost:9"),
                ("Origin", "http://localhost:9"),
            ],
            200,
        ),
        (
            &[
                JSON,
                ("Host", "rungs.test"),
                ("Origin", "https://rungs.test"),
            ],
            200,
        ),
        (
            &[
                JSON,
                ("Host", "other.test"),
                ("Origin", "http://other.test"),
            ],
            403,
        ),
        (&[JSON, ("Host", "localhost.other.test")], 403),
        (&[JSON, ("Host", "192.0.2.1")], 403),
        (&[JSON, ("Origin", "http://other.test")], 403),
        (&[JSON, ("Origin", "http://127.0.0.1:9")], 403),
        (&[JSON, ("Origin", "null")], 403),
        (&[("Content-Type", "text/plain")], 415),
    ];
    for (headers, status) in cases {
        assert_eq!(
            request("POST", &server.url("/check"), headers, &job).0,
            status,
            "{headers:?}"
        );
    }
    assert_eq!(
        request("GET", &server.url("/"), &[("Host", "other.test")], "").0,
        403
    );
    assert_eq!(request("GET", &server.url("/Cargo.toml"), &[], "").0, 404);
    assert_eq!(request("GET", &server.url("/check"), &[], "").0, 405);
}

#[test]
fn size_time_and_memory_are_limited() {
    let limited = server("--max-size 1 --timeout 60 --request-timeout 1");
    let (status, answer) = post(&limited, json!({ "text": " ".repeat(2 << 20) }));
    assert!(
        status == 413 && answer["error"].as_str().unwrap().contains("1 KiB"),
        "{answer}"
    );
    let (_, answer) = post(&limited, json!({ "text": hard_pair() }));
    assert!(
        answer["problem"].as_str().unwrap().contains("limit of 1s"),
        "{answer}"
    );
    let (_, answer) = post(&server("--memory 1"), json!({ "text": hard_pair() }));
    assert!(
        answer["cards"][0]["text"]
            .as_str()
            .unwrap()
            .contains("memory"),
        "{answer}"
    );
}

#[test]
fn each_of_fifty_requests_at_once_is_answered_or_refused() {
    let server = server("--jobs 2 --queue 8 --timeout 0.3");
    let answers: Vec<(u16, Value)> = std::thread::scope(|scope| {
        let threads = Vec::from_iter(
            (0..50).map(|_| scope.spawn(|| post(&server, json!({ "text": hard_pair() })))),
        );
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    let answered = answers
        .iter()
        .filter(|(status, it)| *status == 200 && it["cards"][0]["verdict"] == "unknown")
        .count();
    let refused = answers
        .iter()
        .filter(|(status, it)| *status == 503 && it["error"].as_str().unwrap().contains("busy"))
        .count();
    assert!(
        answered >= 10 && refused > 0 && answered + refused == 50,
        "{answers:?}"
    );
    let (_, answer) = post(
        &server,
        json!({ "text": fixture_text("battery/sdiv2_to_ashr.ll") }),
    );
    assert_eq!(answer["cards"][0]["verdict"], "refuted");
}

#[test]
fn no_request_reads_a_file_or_chooses_a_flag() {
    let desk = Desk::new().with("names", "f\n");
    let path = desk.path("names").display().to_string();
    let server = server("");
    let function = "define i8 @f(i8 %x) {\n  %r = add i8 %x, 0\n  ret i8 %r\n}\n";
    let with_flag = |flag: &str| {
        post(
            &server,
            json!({ "text": format!("; RUN: opt -p instcombine {flag} %s\n{function}") }),
        )
        .1
    };
    assert_eq!(with_flag("")["cards"][0]["verdict"], "proved");
    assert_eq!(
        with_flag(&format!("-internalize-public-api-file={path}"))["cards"][0]["verdict"],
        "unsupported"
    );

    let passes = format!("memprof-use<profile-filename={path}>");
    let (_, answer) = post(
        &server,
        json!({ "text": function, "question": "opt", "passes": passes }),
    );
    assert!(
        answer["cards"].to_string().contains("opens none"),
        "{answer}"
    );
    let diff = "--- a/t.ll\n+++ b/t.ll\n@@ -1 +1 @@\n-a\n+b\n";
    assert_eq!(
        post(&server, json!({ "text": diff, "question": "review" })).0,
        400
    );
    assert_eq!(
        post(&server, json!({ "text": function, "rungs": "clang" })).0,
        400
    );
    let (_, answer) = post(
        &server,
        json!({ "text": function, "question": "widths", "widths": "8 --rungs clang" }),
    );
    assert!(
        answer["problem"]
            .as_str()
            .unwrap()
            .contains("invalid value"),
        "{answer}"
    );
}

#[test]
fn check_compares_a_pair_however_it_is_written_and_whatever_else_the_text_has() {
    let server = server("");
    let wrong = fixture_text("battery/sdiv2_to_ashr.ll");
    let texts = [
        wrong
            .replace("@src", "@\"src\"")
            .replace("@tgt", "@\"tgt\""),
        wrong.replace("define i8 ", "define\ti8\n"),
        format!(
            "{wrong}define i8 @f() {{\n; CHECK-LABEL: @f(\n; CHECK-NEXT: ret i8 0\n  ret i8 0\n}}\n"
        ),
        "define i8 @f() {\n; CHECK: define i8 @f() {\n; CHECK-NEXT: ret i8 1\n  ret i8 0\n}\n"
            .into(),
    ];
    for text in texts {
        assert_eq!(
            post(&server, json!({ "text": text })).1["cards"][0]["verdict"],
            "refuted",
            "{text}"
        );
    }
}
