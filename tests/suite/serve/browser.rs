//! Drives Chromium through WebDriver.

use super::{JSON, Listening, request};
use serde_json::{Value, json};
use std::process::Command;

/// WebDriver's codes for keys.
pub const TAB: char = '\u{e004}';
pub const ENTER: char = '\u{e007}';
pub const CONTROL: char = '\u{e009}';

pub struct Browser {
    session: String,
    _driver: Listening,
}

impl Browser {
    pub fn start() -> Browser {
        let driver = Listening::start(Command::new("chromedriver").arg("--port=0"), "successfully");
        let mut flags = vec![
            "--headless",
            "--window-size=1400,900",
            "--disable-gpu",
            "--disable-quic",
            "--disable-component-update",
            // The page must need no other host.
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        if rustix::process::geteuid().is_root() {
            flags.push("--no-sandbox");
        }
        let wanted = json!({
            "goog:chromeOptions": { "args": flags },
            "goog:loggingPrefs": { "browser": "ALL" },
            "timeouts": { "script": 120_000 },
        });
        let body = json!({ "capabilities": { "alwaysMatch": wanted } });
        let (_, answer) = request("POST", &driver.url("/session"), &[JSON], &body.to_string());
        let started: Value = serde_json::from_str(&answer).unwrap();
        let session = driver.url(&format!(
            "/session/{}",
            started["value"]["sessionId"].as_str().expect(&answer)
        ));
        Browser {
            session,
            _driver: driver,
        }
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let (status, answer) = request(
            "POST",
            &format!("{}{path}", self.session),
            &[JSON],
            &body.to_string(),
        );
        assert_eq!(status, 200, "{body}: {answer}");
        serde_json::from_str::<Value>(&answer).unwrap()["value"].take()
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post(
            "/goog/cdp/execute",
            json!({ "cmd": command, "params": parameters }),
        )
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url }));
    }

    pub fn value(&self, expression: &str) -> Value {
        self.post(
            "/execute/sync",
            json!({ "script": format!("return {expression}"), "args": [] }),
        )
    }

    pub fn wait_for(&self, condition: &str) {
        let script = format!(
            "const done = arguments[0]; const poll = () => ({condition}) ? done() : setTimeout(poll, 20); poll()"
        );
        self.post("/execute/async", json!({ "script": script, "args": [] }));
    }

    /// The text of all that a selector matches, a line each.
    pub fn text(&self, selector: &str) -> String {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        self.value(&format!("{all}.map((it) => it.innerText).join('\\n')"))
            .as_str()
            .unwrap()
            .into()
    }

    /// Presses the keys together.
    pub fn press(&self, keys: &[char]) {
        let action = |kind: &str, key: &char| json!({ "type": kind, "value": key });
        let down = keys.iter().map(|key| action("keyDown", key));
        let actions = Vec::from_iter(down.chain(keys.iter().rev().map(|key| action("keyUp", key))));
        self.post(
            "/actions",
            json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": actions }] }),
        );
    }

    /// Puts text where the focus is, as pasting does.
    pub fn paste(&self, text: &str) {
        self.devtools("Input.insertText", json!({ "text": text }));
    }

    pub fn prefer(&self, colour_scheme: &str) {
        let features = [json!({ "name": "prefers-color-scheme", "value": colour_scheme })];
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({ "features": features }),
        );
    }

    /// Leaves a picture in cargo's `target/tmp`, for people to look at.
    pub fn screenshot(&self, name: &str) {
        let picture = self.devtools("Page.captureScreenshot", json!({}));
        let path = format!("{}/page-{name}.png", env!("CARGO_TARGET_TMPDIR"));
        let desk = crate::support::Desk::new().with("picture", picture["data"].as_str().unwrap());
        assert_eq!(desk.run(&format!("base64 -d picture > '{path}'")).status, 0);
    }

    /// Exceptions, failed requests and breaches of the content security policy, so far.
    pub fn errors(&self) -> Value {
        self.post("/se/log", json!({ "type": "browser" }))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        request("DELETE", &self.session, &[], "");
    }
}
