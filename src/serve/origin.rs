//! Keeps other sites from using the server through a visitor's browser. Such a request has a
//! foreign `Origin` or, if the site has pointed its own name at this machine, a foreign `Host`.

use super::refusal::Refusal;
use hyper::HeaderMap;
use hyper::header::{HOST, ORIGIN};
use hyper::http::uri::Authority;
use std::net::IpAddr;

/// `local` is the address that the request has come to. The port is not compared, since a tunnel
/// may change it.
fn is_this_machine(host: &str, local: IpAddr, allowed: &[String]) -> bool {
    let Some(authority) = host
        .parse::<Authority>()
        .ok()
        .filter(|_| !host.contains('@'))
    else {
        return false;
    };
    let name = authority.host();
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
    address.is_ok_and(|address| address.is_loopback() || address == local.to_canonical())
        || name.eq_ignore_ascii_case("localhost")
        || allowed.iter().any(|known| known.eq_ignore_ascii_case(name))
}

pub fn check(headers: &HeaderMap, local: IpAddr, allowed: &[String]) -> Result<(), Refusal> {
    let host = match Vec::from_iter(headers.get_all(HOST))[..] {
        [only] => only.to_str().unwrap_or_default(),
        _ => "",
    };
    if !is_this_machine(host, local, allowed) {
        return Err(Refusal::ForeignHost);
    }
    // A proxy in front of the server may speak HTTPS.
    let own = ["http", "https"].map(|scheme| format!("{scheme}://{host}"));
    let is_own = |origin: &[u8]| {
        own.iter()
            .any(|own| own.as_bytes().eq_ignore_ascii_case(origin))
    };
    if headers
        .get_all(ORIGIN)
        .iter()
        .all(|origin| is_own(origin.as_bytes()))
    {
        Ok(())
    } else {
        Err(Refusal::ForeignOrigin)
    }
}
