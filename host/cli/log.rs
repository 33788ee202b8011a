//! Shows the host's `tracing` log on the terminal, for `-v`.

use std::{fmt, sync::Arc};

use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::{
    Layer,
    filter::Targets,
    layer::{Context, SubscriberExt},
};

use super::terminal::Terminal;

struct ToTerminal(Arc<Terminal>);

impl<S: Subscriber> Layer<S> for ToTerminal {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = event.metadata().level().as_str().to_lowercase();
        event.record(&mut |_: &Field, text: &dyn fmt::Debug| {
            self.0.line(format!("{level}: {text:?}"))
        });
    }
}

/// Libraries' logs are left out, since they may quote requests.
pub(super) fn show_on(terminal: Arc<Terminal>) {
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::DEBUG);
    let subscriber = tracing_subscriber::registry()
        .with(own)
        .with(ToTerminal(terminal));
    // It fails only if there is one already, which then serves.
    let _ = tracing::subscriber::set_global_default(subscriber);
}
