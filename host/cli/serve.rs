//! `host serve` and `host manifests`.

use std::time::Duration;

use super::{Context, args::ServeArgs, terminal};
use crate::{
    action::Session,
    base::{
        error::{Error, Result},
        format::yaml,
        progress::{Event, Level, Reporter},
        share::Pool,
    },
    k8s::names,
    serve::{self, Options, log},
};

pub(super) async fn serve(context: Context, args: ServeArgs) -> Result<()> {
    if context.terminal.verbose {
        super::log::show_on(context.terminal.clone());
    }
    let reporter = Reporter::new(|event| {
        if let Event::Notice {
            is_warning, text, ..
        } = event
        {
            log(
                if is_warning {
                    Level::Warning
                } else {
                    Level::Info
                },
                &text,
                None,
            );
        }
    });
    let pool = Pool::new(args.concurrent_runs.into(), args.memory_budget as usize);
    let options = Options {
        listen: args.listen,
        selector: args.selector,
        pool,
        registry: args.registry.open()?,
    };
    // Each controller's watches hold connections. Without this, the usual 1,024 descriptors would
    // soon be gone.
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let _ = rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit {
            current: files.maximum,
            ..files
        },
    );
    context.catch_signals();
    let session = Session {
        reporter,
        lease_duration: args.lease_seconds.map(Duration::from_secs),
        ..context.session
    };
    serve::serve(session, options)
        .await
        .inspect_err(|error| log(Level::Warning, error.message(), None))
}

pub(super) fn manifests(context: &Context, image: &str, selector: Option<&str>) -> Result<()> {
    let only = context.session.namespace.as_deref();
    if let Some(bad) = only.filter(|namespace| !names::is_dns_label(namespace)) {
        return Err(Error::usage(format!("{bad:?} is not a valid namespace")));
    }
    terminal::print(&yaml::stream(&serve::manifests::objects(
        image, only, selector,
    )?))
}
