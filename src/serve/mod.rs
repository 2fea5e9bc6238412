//! `rungs serve`: a page on which to paste a pair or a test. The server keeps no state.
//!
//! Each request becomes one run of a rungs command in a process of its own, with the text as its
//! standard input. So the page gives the verdicts of the command line, and a crash costs one
//! request.
//!
//! | File | Job |
//! |---|---|
//! | `routes` | Answers one HTTP request |
//! | `origin` | Refuses a request that another site may have made |
//! | `job` | The command that a request asks for, and its results |
//! | `runner` | Runs those commands, within the limits |
//! | `refusal` | Each reason not to answer, with its status |
//! | `page/` | The page, which is built into the binary together with its editor, CodeMirror |

mod job;
mod origin;
mod refusal;
mod routes;
mod runner;

pub use runner::Limits;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use routes::Site;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use std::{io, net};
use tokio::sync::Semaphore;

/// Further connections wait in the listener's backlog.
const MOST_CONNECTIONS: usize = 256;

/// The time for a request's headers.
const LONGEST_HEADERS: Duration = Duration::from_secs(10);

/// The pause after a connection cannot be accepted, as when no file descriptor is left.
const BACK_OFF: Duration = Duration::from_millis(100);

/// Serves until the process is killed. `hosts` are names of this machine besides its address.
pub fn serve(
    listener: net::TcpListener,
    hosts: Vec<String>,
    limits: Limits,
) -> io::Result<Infallible> {
    listener.set_nonblocking(true)?;
    let site = Arc::new(Site::new(hosts, limits));
    let connections = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    // A connection that reads no answer must not hold its place for ever.
    let longest_connection = limits
        .request_time
        .saturating_mul(3)
        .saturating_add(LONGEST_HEADERS * 6);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        loop {
            let place = connections.clone().acquire_owned().await;
            let accepted = listener.accept().await;
            let Ok((local, stream)) =
                accepted.and_then(|(stream, _)| Ok((stream.local_addr()?, stream)))
            else {
                tokio::time::sleep(BACK_OFF).await;
                continue;
            };
            let site = site.clone();
            tokio::spawn(async move {
                let service = service_fn(|request| async {
                    Ok::<_, Infallible>(site.answer(request, local.ip()).await)
                });
                let connection = http1::Builder::new()
                    .timer(TokioTimer::new())
                    .header_read_timeout(LONGEST_HEADERS)
                    .keep_alive(false)
                    .serve_connection(TokioIo::new(stream), service);
                // An error here is a client that has gone, and there is nobody to tell.
                _ = tokio::time::timeout(longest_connection, connection).await;
                drop(place);
            });
        }
    })
}
