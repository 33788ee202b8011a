//! `host serve` and `host manifests`.

use std::time::Duration;

use rustix::process::{Resource, getrlimit, setrlimit};

use super::{Context, args::ServeArgs, terminal};
use crate::{
    action::Session,
    base::{
        error::{Error, Result},
        format::yaml,
        share::Pool,
    },
    k8s::names,
    serve::{self, Options, log, manifests},
};

pub(super) async fn serve(context: Context, args: ServeArgs) -> Result<()> {
    log::install(context.terminal.verbose);
    let options = Options {
        listen: args.listen,
        selector: args.selector,
        pool: Pool::new(args.concurrent_runs.into(), args.memory_budget as usize),
        registry: args.registry.open()?,
    };
    raise_file_limit();
    context.catch_signals();
    let session = Session {
        reporter: log::reporter(),
        lease_duration: args.lease_seconds.map(Duration::from_secs),
        ..context.session
    };
    serve::serve(session, options).await
}

/// Each controller's watches hold connections, so the usual 1,024 descriptors would soon be gone.
fn raise_file_limit() {
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    if let Err(error) = setrlimit(Resource::Nofile, files) {
        tracing::debug!("cannot raise the limit on open files: {error}");
    }
}

pub(super) fn manifests(context: &Context, image: &str, selector: Option<&str>) -> Result<()> {
    let only = context.session.namespace.as_deref();
    if let Some(namespace) = only
        && !names::is_dns_label(namespace)
    {
        return Err(Error::usage(format!(
            "{namespace:?} is not a valid namespace"
        )));
    }
    terminal::print(&yaml::stream(&manifests::objects(image, only, selector)))
}
