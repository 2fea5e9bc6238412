//! The page's jobs, done in Chromium by keyboard alone.

use super::browser::{Browser, CONTROL, ENTER, TAB};
use super::server;
use crate::support::pair;
use serde_json::json;

const EDITOR: &str = "document.querySelector('.CodeMirror').CodeMirror";

/// Presses Tab until the focus is on what the selector matches.
fn tab_to(browser: &Browser, selector: &str) {
    let has_focus = || {
        browser.value(&format!(
            "document.activeElement.matches({})",
            json!(selector)
        )) == true
    };
    for _ in 0..30 {
        if has_focus() {
            return;
        }
        browser.press(&[TAB]);
    }
    panic!("the keyboard does not reach {selector}");
}

fn fill(browser: &Browser, selector: &str, text: &str) {
    tab_to(browser, selector);
    browser.press(&[CONTROL, 'a']);
    browser.paste(text);
}

fn verdicts(browser: &Browser) -> String {
    browser.wait_for("document.querySelector('article, .problem') && document.getElementById('results').ariaBusy == 'false'");
    browser.text("h2 .verdict")
}

fn ask(browser: &Browser, question: &str) -> String {
    tab_to(browser, &format!("[data-question={question}]"));
    browser.press(&[ENTER]);
    verdicts(browser)
}

fn check(browser: &Browser, text: &str) -> String {
    fill(browser, "#editor textarea", text);
    browser.wait_for("!document.querySelector('article')");
    browser.press(&[CONTROL, ENTER]);
    verdicts(browser)
}

#[test]
fn the_jobs_of_the_page_work_by_keyboard() {
    let (first, second) = (server("--timeout 40"), server("--timeout 40"));
    let browser = Browser::start();
    browser.open(&first.url("/"));

    // Only x = 127 overflows.
    let next = |flag: &str| format!("%next = add {flag}i8 %x, 1; ret i8 %next");
    let wrong = pair("i8(i8 %x)", &next(""), &next("nsw "));
    assert_eq!(check(&browser, &wrong), "refuted");
    assert!(browser.text(".counterexample").contains("%x = 127"));
    assert_eq!(browser.text("#editor .value"), "-128\n-128\npoison\npoison");
    assert_eq!(browser.text(".rungs th"), "model\nsmt\nclang");
    let background =
        || browser.value("getComputedStyle(document.querySelector('.CodeMirror')).backgroundColor");
    browser.prefer("dark");
    let dark = background();
    browser.screenshot("dark");
    browser.prefer("light");
    assert_ne!(background(), dark);
    browser.screenshot("light");

    ask(&browser, "precondition");
    assert!(browser.text("article").contains("llvm.assume"));
    assert_eq!(ask(&browser, "flags"), "refuted as written");
    assert!(browser.text("article").contains("drop nsw"));
    browser.screenshot("flags");
    tab_to(&browser, "article button");
    browser.press(&[ENTER]);
    assert_eq!(
        browser.text("article"),
        "",
        "a verdict must go when its text does"
    );
    assert_eq!(ask(&browser, "check"), "proved");

    // A link opens on another instance, with its question and its options.
    let with_name = wrong.replace("%next", "%\"<img src=x>é\"");
    fill(&browser, "#editor textarea", &with_name);
    fill(&browser, "#widths", "4,9");
    tab_to(&browser, "#no-undef");
    browser.press(&[' ']);
    assert_eq!(ask(&browser, "widths"), "refuted");
    tab_to(&browser, "#share");
    browser.press(&[ENTER]);
    browser.wait_for("document.getElementById('share').innerText != 'Copy link'");
    let fragment = browser.value("location.hash").as_str().unwrap().to_string();
    drop(first);
    browser.open(&second.url(&format!("/{fragment}")));
    assert_eq!(verdicts(&browser), "refuted");
    assert_eq!(browser.value(&format!("{EDITOR}.getValue()")), with_name);
    assert_eq!(browser.text(".widths th"), "i4\ni9");
    assert!(
        browser.text("#status").contains("--undef=none"),
        "{}",
        browser.text("#status")
    );
    assert!(browser.text("article").contains("<img src=x>"));
    assert_eq!(browser.value("document.images.length"), 0);
    browser.screenshot("widths");
    browser.open(&second.url(&format!("/{}", &fragment[..fragment.len() - 8])));
    browser.wait_for("document.getElementById('status').innerText.includes('damaged')");

    assert_eq!(
        check(&browser, "define i8 @src() {\n  rte i8 0\n}\n"),
        "error"
    );
    assert!(browser.text("article").contains(":2:3: error"));
    assert_eq!(
        browser.value(&format!("{EDITOR}.lineInfo(1).bgClass")),
        "at-fault"
    );

    let examples = [
        "refuted",
        "proved",
        "proved",
        "refuted as written",
        "refuted",
        "Equivalent\nDifferent",
        "Equivalent",
    ];
    assert_eq!(
        browser.value("document.getElementById('example').length"),
        examples.len() + 1
    );
    tab_to(&browser, "#example");
    for (number, expected) in examples.iter().enumerate() {
        const DOWN: char = '\u{e015}';
        browser.press(&[DOWN]);
        assert_eq!(verdicts(&browser), *expected, "example {number}");
        browser.screenshot(&format!("example-{number}"));
    }
    assert_eq!(browser.errors(), json!([]));
}
