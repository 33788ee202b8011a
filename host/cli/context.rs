//! What every command has at hand.

use std::sync::{
    Arc,
    atomic::{AtomicU8, Ordering},
};

use tokio::signal::unix::{SignalKind, signal};

use super::{args::ClusterArgs, terminal::Terminal};
use crate::{action::Session, base::progress::Reporter, gate::Connection};

const SIGINT_CODE: u8 = 130;
const SIGTERM_CODE: u8 = 143;

#[derive(Clone)]
pub(super) struct Context {
    pub session: Session,
    pub terminal: Arc<Terminal>,
    /// The exit code for the signal that stopped the run.
    signal_code: Arc<AtomicU8>,
}

impl Context {
    pub fn new(cluster: ClusterArgs, verbose: bool) -> Self {
        let terminal = Arc::new(Terminal::new(verbose));
        let screen = terminal.clone();
        let session = Session {
            connection: Connection {
                kubeconfig: cluster.kubeconfig.map(Into::into),
                context: cluster.context,
                as_user: cluster.as_user,
                as_groups: cluster.as_group,
                request_timeout: cluster.request_timeout,
                ..Connection::default()
            },
            namespace: cluster.namespace.filter(|namespace| !namespace.is_empty()),
            reporter: Reporter::new(move |event| screen.show(&event)),
            ..Session::default()
        };
        Self {
            session,
            terminal,
            signal_code: Arc::new(AtomicU8::new(SIGINT_CODE)),
        }
    }

    /// Has the connection opened while a command that will need it does its other work.
    pub async fn connect_ahead(&mut self) {
        let endpoint = self.session.connection.endpoint().await;
        endpoint.connect_ahead();
        self.session.connection.preset = Some(endpoint);
    }

    pub fn signal_code(&self) -> u8 {
        self.signal_code.load(Ordering::Relaxed)
    }

    /// From now on, the first signal stops the run in good order, and a second ends the process.
    ///
    /// Until then a signal ends the process by itself, which is right while nothing has been
    /// written.
    pub fn catch_signals(&self) {
        let Ok(mut interrupt) = signal(SignalKind::interrupt()) else {
            return;
        };
        let Ok(mut terminate) = signal(SignalKind::terminate()) else {
            return;
        };
        let stop = self.session.deadline.stop.clone();
        let code = self.signal_code.clone();
        tokio::spawn(async move {
            loop {
                let received = tokio::select! {
                    _ = interrupt.recv() => SIGINT_CODE,
                    _ = terminate.recv() => SIGTERM_CODE,
                };
                if stop.is_cancelled() {
                    std::process::exit(received.into());
                }
                code.store(received, Ordering::Relaxed);
                stop.cancel();
            }
        });
    }
}
