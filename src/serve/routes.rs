//! Answers one request: a part of the page, or `POST /check`.

use super::job::Job;
use super::origin;
use super::refusal::Refusal;
use super::runner::{Limits, Runner};
use crate::report;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Method, Request, Response};
use serde_json::json;
use std::net::IpAddr;
use std::time::Duration;

const LONGEST_BODY: Duration = Duration::from_secs(20);

/// Of a body that is too large, so much more is read and dropped. A client that is still sending
/// would see a reset connection, and not the reason.
const MOST_DISCARDED: usize = 16 << 20;

const JSON: &str = "application/json";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

/// Each part of the page, with its path and its type. `build.rs` finds CodeMirror.
const FILES: [(&str, &str, &str); 11] = [
    (
        "/",
        "text/html; charset=utf-8",
        include_str!("page/index.html"),
    ),
    ("/page.css", STYLE, include_str!("page/page.css")),
    ("/page.js", SCRIPT, include_str!("page/page.js")),
    ("/cards.js", SCRIPT, include_str!("page/cards.js")),
    ("/editor.js", SCRIPT, include_str!("page/editor.js")),
    ("/examples.js", SCRIPT, include_str!("page/examples.js")),
    ("/link.js", SCRIPT, include_str!("page/link.js")),
    ("/element.js", SCRIPT, include_str!("page/element.js")),
    (
        "/codemirror.css",
        STYLE,
        include_str!(concat!(env!("RUNGS_CODEMIRROR"), "/lib/codemirror.css")),
    ),
    (
        "/codemirror.js",
        SCRIPT,
        include_str!(concat!(env!("RUNGS_CODEMIRROR"), "/lib/codemirror.js")),
    ),
    (
        "/simple.js",
        SCRIPT,
        include_str!(concat!(env!("RUNGS_CODEMIRROR"), "/addon/mode/simple.js")),
    ),
];

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
         img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub struct Site {
    hosts: Vec<String>,
    runner: Runner,
}

fn response(kind: &'static str, body: impl Into<Bytes>) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body.into()));
    for (name, value) in HEADERS.into_iter().chain([(header::CONTENT_TYPE, kind)]) {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn read_body(mut body: Incoming, limit: usize) -> Result<Bytes, Refusal> {
    match Limited::new(&mut body, limit).collect().await {
        Ok(whole) => Ok(whole.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => {
            let mut rest = Limited::new(body, MOST_DISCARDED);
            while let Some(Ok(_)) = rest.frame().await {}
            Err(Refusal::TooLarge(limit))
        }
        Err(error) => Err(Refusal::Malformed(error.to_string())),
    }
}

impl Site {
    pub fn new(hosts: Vec<String>, limits: Limits) -> Site {
        Site {
            hosts,
            runner: Runner::new(limits),
        }
    }

    /// `local` is the address that the request has come to.
    pub async fn answer(&self, request: Request<Incoming>, local: IpAddr) -> Response<Full<Bytes>> {
        self.route(request, local).await.unwrap_or_else(|refusal| {
            let mut refused = response(JSON, json!({ "error": refusal.to_string() }).to_string());
            *refused.status_mut() = refusal.status();
            if matches!(refusal, Refusal::Busy) {
                refused
                    .headers_mut()
                    .insert(header::RETRY_AFTER, HeaderValue::from(5));
            }
            refused
        })
    }

    async fn route(
        &self,
        request: Request<Incoming>,
        local: IpAddr,
    ) -> Result<Response<Full<Bytes>>, Refusal> {
        origin::check(request.headers(), local, &self.hosts)?;
        let path = request.uri().path();
        let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
        match (path, FILES.iter().find(|(known, ..)| *known == path)) {
            (_, Some((_, kind, text))) if is_read => Ok(response(kind, *text)),
            ("/about", _) if is_read => Ok(response(
                JSON,
                json!({ "versions": report::versions() }).to_string(),
            )),
            ("/check", _) if request.method() == Method::POST => self.check(request).await,
            ("/about" | "/check", _) | (_, Some(_)) => Err(Refusal::WrongMethod),
            _ => Err(Refusal::NotFound),
        }
    }

    async fn check(&self, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Refusal> {
        let (head, body) = request.into_parts();
        let body = tokio::time::timeout(LONGEST_BODY, read_body(body, self.runner.limits.size));
        let body = body.await.map_err(|_| Refusal::TooSlow)??;
        // No form of another site can send this type.
        if !head
            .headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(JSON.as_bytes()))
        {
            return Err(Refusal::NotJson);
        }
        let answer = self.runner.run(&Job::read(&body)?).await?;
        Ok(response(JSON, json!(answer).to_string()))
    }
}
