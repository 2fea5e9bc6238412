//! `rungs serve`: its answers and refusals over HTTP, and its page in Chromium.

mod browser;
mod http;
mod page;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

/// A program that listens on a free port of loopback, until this is dropped.
struct Listening {
    child: Child,
    port: u16,
}

impl Listening {
    /// The port is the last number in the first line of output that has `mark`.
    fn start(command: &mut Command, mark: &str) -> Listening {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        let line = lines
            .map(Result::unwrap)
            .find(|line| line.contains(mark))
            .unwrap();
        let mut numbers = line.split(|letter: char| !letter.is_ascii_digit());
        let port = numbers
            .rfind(|number| !number.is_empty())
            .unwrap()
            .parse()
            .unwrap();
        Listening { child, port }
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn server(flags: &str) -> Listening {
    let mut command = Command::new(crate::support::BINARY);
    command
        .args(["serve", "--port", "0"])
        .args(flags.split_whitespace());
    Listening::start(&mut command, "serving http://127.0.0.1:")
}

/// The status and the body of the response. A header replaces the client's own.
fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
    let agent = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None)
        .build()
        .new_agent();
    let mut request = ureq::http::Request::builder().method(method).uri(url);
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let response = match body {
        "" => agent.run(request.body(()).unwrap()),
        _ => agent.run(request.body(body).unwrap()),
    };
    let mut response = response.unwrap();
    (
        response.status().as_u16(),
        response.body_mut().read_to_string().unwrap(),
    )
}

const JSON: (&str, &str) = ("Content-Type", "application/json");
