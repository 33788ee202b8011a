//! `host serve` and `host manifests`.

use std::time::Duration;

use super::{Context, args::ServeArgs, terminal};
use crate::{
    error::{Error, Result},
    progress::{Event, Level, Reporter},
    run::Settings,
    serve::{self, Options, log},
    share::Pool,
    text::{names, yaml},
};

pub(super) async fn serve(
    Context { settings, .. }: Context,
    args: ServeArgs,
    catch_signals: impl FnOnce(),
) -> Result<u8> {
    let reporter = Reporter::new(settings.reporter.verbose, |event| {
        if let Event::Log { level, text, .. } = event {
            log(level, &text, None);
        }
    });
    let pool = Pool::new(args.concurrent_runs.into(), args.memory_budget as usize);
    let options = Options {
        listen: args.listen,
        selector: args.selector,
        pool,
        registry: args.registry.open()?,
    };
    // Each controller's watches hold connections. Without this, the usual 1,024 descriptors would soon be gone.
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let _ = rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit {
            current: files.maximum,
            ..files
        },
    );
    catch_signals();
    let settings = Settings {
        reporter,
        lease_duration: args.lease_seconds.map(Duration::from_secs),
        ..settings
    };
    serve::serve(settings, options)
        .await
        .inspect_err(|error| log(Level::Warning, error.message(), None))
        .map(|()| 0)
}

pub(super) fn manifests(context: &Context, image: &str, selector: Option<&str>) -> Result<()> {
    let only = context.settings.namespace.as_deref();
    if let Some(bad) = only.filter(|namespace| !names::is_dns_label(namespace)) {
        return Err(Error::usage(format!("{bad:?} is not a valid namespace")));
    }
    terminal::print(&yaml::stream(&serve::manifests::objects(
        image, only, selector,
    )?))
}
