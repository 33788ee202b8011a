//! What the platform team sees: the host's `tracing` log, as JSON lines on standard error.

use std::{collections::BTreeMap, fmt, io::Write};

use tracing::{
    Event, Level, Subscriber,
    field::{Field, Visit},
};
use tracing_subscriber::{
    Layer,
    filter::Targets,
    layer::{Context, SubscriberExt},
};

use super::wording;
use crate::base::{format::json, progress::Reporter, text::timestamp};

/// Sends the server's own progress, such as its wait for the Lease, to the log.
pub(crate) fn reporter() -> Reporter {
    Reporter::new(|event| {
        let Some(line) = event.line(false, wording::as_fields) else {
            return;
        };
        if event.is_warning() {
            tracing::warn!("{}", line.trim_start_matches("warning: "));
        } else {
            tracing::info!("{}", line.trim_start());
        }
    })
}

/// Libraries' logs are left out, since they may quote requests.
pub(crate) fn install(verbose: bool) {
    let level = if verbose { Level::DEBUG } else { Level::INFO };
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let subscriber = tracing_subscriber::registry().with(own).with(JsonLines);
    // It fails only if there is one already, which then serves.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

/// The library's own JSON has other keys and levels than those that collectors know from us.
struct JsonLines;

struct Line(BTreeMap<&'static str, String>);

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.0.insert(field.name(), format!("{value:?}"));
    }
}

impl<S: Subscriber> Layer<S> for JsonLines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = match *event.metadata().level() {
            Level::ERROR | Level::WARN => "warning",
            Level::INFO => "info",
            _ => "debug",
        };
        let mut line = Line([("time", timestamp()), ("level", level.into())].into());
        event.record(&mut line);
        // With standard error closed there is nobody to tell.
        let _ = std::io::stderr().write_all(format!("{}\n", json::value_of(line.0)).as_bytes());
    }
}
