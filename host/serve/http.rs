//! `/healthz`, `/readyz` and `/metrics`.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use http::Response;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::metrics::Metrics;
use crate::base::error::{Error, Result};

const LONGEST_CONNECTION: Duration = Duration::from_secs(10);

/// It answers until it is dropped.
pub(super) struct Probes {
    is_ready: Arc<AtomicBool>,
    _task: AbortOnDropHandle<()>,
}

impl Probes {
    pub fn set_ready(&self) {
        self.is_ready.store(true, Ordering::Relaxed);
    }
}

pub(super) async fn listen(address: SocketAddr, metrics: Arc<Metrics>) -> Result<Probes> {
    let listener = TcpListener::bind(address)
        .await
        .map_err(|error| Error::usage(format!("cannot listen on {address}")).because(error))?;
    let is_ready = Arc::new(AtomicBool::new(false));
    let task = tokio::spawn(accept(listener, is_ready.clone(), metrics));
    Ok(Probes {
        is_ready,
        _task: AbortOnDropHandle::new(task),
    })
}

async fn accept(listener: TcpListener, is_ready: Arc<AtomicBool>, metrics: Arc<Metrics>) {
    let service = service_fn(move |request: http::Request<_>| {
        let is_ready = is_ready.load(Ordering::Relaxed);
        std::future::ready(answer(request.uri().path(), is_ready, &metrics))
    });
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let connection = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service.clone());
        tokio::spawn(tokio::time::timeout(LONGEST_CONNECTION, connection));
    }
}

fn answer(path: &str, is_ready: bool, metrics: &Metrics) -> http::Result<Response<String>> {
    let (status, body) = match path {
        "/readyz" if !is_ready => (503, "starting\n".into()),
        "/healthz" | "/readyz" => (200, "ok\n".into()),
        "/metrics" => (200, metrics.render()),
        _ => (404, "not found\n".into()),
    };
    Response::builder()
        .status(status)
        .header("content-type", "text/plain; version=0.0.4")
        .body(body)
}
