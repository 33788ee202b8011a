//! `/healthz`, `/readyz` and `/metrics`.

use std::{net::SocketAddr, sync::atomic::Ordering, time::Duration};

use http::Response;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::metrics::Metrics;
use crate::base::{
    error::{Error, Result},
    share::Pool,
};

const LONGEST_CONNECTION: Duration = Duration::from_secs(10);

pub(super) async fn listen(
    address: SocketAddr,
    metrics: Metrics,
    pool: Pool,
) -> Result<AbortOnDropHandle<()>> {
    let listener = TcpListener::bind(address)
        .await
        .map_err(|error| Error::usage(format!("cannot listen on {address}: {error}")))?;
    let answer = move |request: http::Request<_>| {
        let (status, body) = match request.uri().path() {
            "/readyz" if !metrics.ready.load(Ordering::Relaxed) => (503, "starting\n".into()),
            "/healthz" | "/readyz" => (200, "ok\n".into()),
            "/metrics" => (200, metrics.render(&pool)),
            _ => (404, "not found\n".into()),
        };
        std::future::ready(
            Response::builder()
                .status(status)
                .header("content-type", "text/plain; version=0.0.4")
                .body::<String>(body),
        )
    };
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Out of file descriptors, most likely.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let connection = http1::Builder::new()
                .keep_alive(false)
                .serve_connection(TokioIo::new(stream), service_fn(answer.clone()));
            tokio::spawn(tokio::time::timeout(LONGEST_CONNECTION, connection));
        }
    })))
}
