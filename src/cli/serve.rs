//! `rungs serve`: serves the page.

use super::Failure;
use super::settings::{positive, seconds};
use super::terminal::Terminal;
use crate::proof::Options;
use crate::serve::{self, Limits};
use clap::{Args, builder::RangedU64ValueParser};
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::time::Duration;

#[derive(Args)]
pub struct Serve {
    /// The address to listen on. Anyone who reaches another one than loopback can use the page
    #[arg(long, default_value = "127.0.0.1", value_name = "ADDRESS")]
    listen: IpAddr,
    /// The port; 0 takes a free one
    #[arg(long, default_value = "8722")]
    port: u16,
    /// A host name under which the page is reached, besides localhost and the address; may be
    /// repeated
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// The largest request
    #[arg(long, default_value = "256", value_name = "KIB", value_parser = positive::<u32>())]
    max_size: u32,
    /// The time for one pair
    #[arg(long, default_value = "10", value_name = "SECONDS", value_parser = seconds)]
    timeout: Duration,
    /// The time for one request, and for its wait in the queue
    #[arg(long, default_value = "60", value_name = "SECONDS", value_parser = seconds)]
    request_timeout: Duration,
    /// The memory for one request
    #[arg(long, default_value = "1024", value_name = "MIB", value_parser = positive::<u64>())]
    memory: u64,
    /// How many requests are checked at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    jobs: Option<usize>,
    /// How many more may wait. The rest are refused
    #[arg(long, default_value = "64", value_name = "N")]
    queue: u16,
}

impl Serve {
    pub fn run(self) -> Result<u8, Failure> {
        let address = SocketAddr::new(self.listen, self.port);
        let listener =
            TcpListener::bind(address).map_err(|cause| Failure::CannotListen { address, cause })?;
        Terminal::default().out(&format!("serving http://{}/\n", listener.local_addr()?))?;
        let limits = Limits {
            size: (self.max_size as usize) << 10,
            pair_time: self.timeout,
            request_time: self.request_timeout,
            memory: self.memory,
            running: self.jobs.unwrap_or(Options::default().threads),
            waiting: self.queue.into(),
        };
        match serve::serve(listener, self.allow_host, limits)? {}
    }
}
