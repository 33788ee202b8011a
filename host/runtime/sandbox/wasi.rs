//! WASI with nothing in it: no files, environment, arguments or sockets. Output becomes log lines.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use bytes::Bytes;
use rand::{Rng, TryRng};
use wasmtime_wasi::{
    HostMonotonicClock, HostWallClock, WasiCtx,
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamError, StreamResult},
};

use crate::runtime::{
    capability::{Report, Stream},
    recording::Tape,
};

const MOST_RANDOM_BYTES: u64 = 1 << 20;

pub(super) fn context(report: &Arc<Report>, tape: Option<&Arc<Tape>>) -> WasiCtx {
    let mut builder = WasiCtx::builder();
    builder
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .max_random_size(MOST_RANDOM_BYTES);
    builder
        .stdout(Output {
            report: report.clone(),
            stream: Stream::Stdout,
        })
        .stderr(Output {
            report: report.clone(),
            stream: Stream::Stderr,
        });
    if let Some(tape) = tape {
        let taped = Taped {
            tape: tape.clone(),
            began: Instant::now(),
        };
        builder
            .wall_clock(taped.clone())
            .monotonic_clock(taped.clone());
        builder
            .secure_random(taped.clone())
            .insecure_random(taped)
            .insecure_random_seed(0);
    }
    builder.build()
}

#[derive(Clone)]
struct Output {
    report: Arc<Report>,
    stream: Stream,
}

impl IsTerminal for Output {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Output {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {}
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.report
            .print(self.stream, &bytes)
            .map_err(|error| StreamError::Trap(error.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

/// Clocks and randomness that go through a recording.
#[derive(Clone)]
struct Taped {
    tape: Arc<Tape>,
    began: Instant,
}

impl HostWallClock for Taped {
    fn resolution(&self) -> Duration {
        Duration::from_micros(1)
    }

    fn now(&self) -> Duration {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Duration::from_micros(self.tape.wall_clock(now.as_micros() as u64))
    }
}

impl HostMonotonicClock for Taped {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        self.tape
            .monotonic_clock(self.began.elapsed().as_nanos() as u64)
    }
}

impl TryRng for Taped {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        let mut bytes = [0; 4];
        self.try_fill_bytes(&mut bytes)
            .map(|()| u32::from_le_bytes(bytes))
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        let mut bytes = [0; 8];
        self.try_fill_bytes(&mut bytes)
            .map(|()| u64::from_le_bytes(bytes))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        rand::rng().fill_bytes(bytes);
        self.tape.random(bytes);
        Ok(())
    }
}
