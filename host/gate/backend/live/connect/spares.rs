//! Connections that are opened before there is a request for them.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::future::BoxFuture;
use http::Uri;
use parking_lot::Mutex;
use tokio::{sync::oneshot, time::Instant};
use tower::{BoxError, Service, ServiceExt};

/// A server or a load balancer closes a connection on which nothing is sent, and a request that met
/// that would fail.
const USABLE_FOR: Duration = Duration::from_secs(2);

/// A connector that hands out its spare connections first. Whoever asks first gets the one that is
/// ready first, as a run's first request is the one that takes longest.
pub(super) struct WithSpares<C: Service<Uri>> {
    connector: C,
    spares: Arc<Mutex<VecDeque<Opening<C::Response>>>>,
    began: Instant,
}

type Opening<Connection> = oneshot::Receiver<Result<Connection, BoxError>>;

impl<C> WithSpares<C>
where
    C: Service<Uri, Response: Send, Future: Send, Error = BoxError> + Clone + Send + 'static,
{
    /// Begins to open so many connections to the server.
    pub fn new(connector: C, server: &Uri, count: usize) -> Self {
        let (promised, spares): (VecDeque<_>, _) = (0..count).map(|_| oneshot::channel()).unzip();
        let promised = Arc::new(Mutex::new(promised));
        for _ in 0..count {
            let opening = connector.clone().oneshot(server.clone());
            let promised = promised.clone();
            tokio::spawn(async move {
                let opened = opening.await;
                if let Some(next) = promised.lock().pop_front() {
                    // If nobody wants it any more, this closes it.
                    let _ = next.send(opened);
                }
            });
        }
        Self {
            connector,
            spares: Arc::new(Mutex::new(spares)),
            began: Instant::now(),
        }
    }

    fn take_spare(&self) -> Option<Opening<C::Response>> {
        let mut spares = self.spares.lock();
        if self.began.elapsed() > USABLE_FOR {
            spares.clear();
        }
        spares.pop_front()
    }
}

impl<C: Service<Uri> + Clone> Clone for WithSpares<C> {
    fn clone(&self) -> Self {
        Self {
            connector: self.connector.clone(),
            spares: self.spares.clone(),
            began: self.began,
        }
    }
}

impl<C> Service<Uri> for WithSpares<C>
where
    C: Service<Uri, Response: Send, Future: Send, Error = BoxError> + Clone + Send + 'static,
{
    type Response = C::Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<C::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        match self.take_spare() {
            Some(opening) => Box::pin(async { opening.await? }),
            None => Box::pin(self.connector.clone().oneshot(server)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    /// Gives the numbers of three connections that are asked for after this pause.
    async fn handed_out_after(pause: Duration) -> Vec<usize> {
        let opened = Arc::new(AtomicUsize::new(0));
        let connector = tower::service_fn(move |_: Uri| {
            let number = opened.fetch_add(1, Ordering::Relaxed);
            async move { Ok::<_, BoxError>(number) }
        });
        let server = Uri::from_static("https://server");
        let with_spares = WithSpares::new(connector, &server, 2);
        tokio::time::sleep(pause).await;
        let mut numbers = Vec::new();
        for _ in 0..3 {
            numbers.push(with_spares.clone().oneshot(server.clone()).await.unwrap());
        }
        numbers.sort();
        numbers
    }

    #[tokio::test(start_paused = true)]
    async fn each_spare_is_used_once() {
        assert_eq!(handed_out_after(USABLE_FOR / 2).await, [0, 1, 2]);
    }

    #[tokio::test(start_paused = true)]
    async fn first_to_ask_gets_the_spare_that_is_ready_first() {
        for seconds in [[1, 2], [2, 1]] {
            let opened = Arc::new(AtomicUsize::new(0));
            let connector = tower::service_fn(move |_: Uri| {
                let takes = seconds[opened.fetch_add(1, Ordering::Relaxed)];
                async move {
                    tokio::time::sleep(Duration::from_secs(takes)).await;
                    Ok::<_, BoxError>(takes)
                }
            });
            let server = Uri::from_static("https://server");
            let mut with_spares = WithSpares::new(connector, &server, 2);
            let first = with_spares.call(server.clone());
            let second = with_spares.call(server);
            assert_eq!(tokio::try_join!(first, second).unwrap(), (1, 2));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn old_spares_are_not_used() {
        assert_eq!(handed_out_after(USABLE_FOR * 2).await, [2, 3, 4]);
    }
}
