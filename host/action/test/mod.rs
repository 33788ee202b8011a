//! Runs a plugin against a test case, with no cluster.

mod objects;

use std::{path::Path, sync::Arc};

use serde_json::{Value, json};

use super::{Session, controller, invoker::Invoker, session::Subject};
use crate::{
    base::{
        disk_cache::DiskCache,
        error::{Error, Result},
        format::{diff, json},
        remedy,
    },
    gate,
    plugin::{
        Plugin, World,
        files::{self, Fetch, Tree},
        input::Input,
        permissions::template::Scope,
    },
    release::{Bookkeeping, Name, Release, ReleaseClient, ReleaseOptions, record::Origin},
    runtime::{
        capability::RunState,
        recording::{Case, CaseFiles, Exchange, Tape},
        sandbox::{Export, Host, Returned},
    },
};

/// Fails with the first difference between what the plugin does and what the case expects.
/// `folder` is where the case lies.
pub(crate) async fn check(case: &Case, folder: &Path, host: &Host, plugin: &Plugin) -> Result<()> {
    let tape = Arc::new(case.tape());
    let files = files_of(case, folder).await?;
    let mut left = None;
    check_result(
        case,
        play(case, files, host, plugin, tape.clone(), &mut left).await,
    )?;
    if let Some(fault) = tape.faults().iter().find(|fault| !fault.has_struck()) {
        let about = fault
            .name
            .as_ref()
            .map_or(String::new(), |name| format!(" for {name:?}"));
        return Err(Error::failed(format!(
            "the plugin made no call {}{about} for the case to fail",
            fault.call
        )));
    }
    objects::check(case, left)?;
    let on_tape = tape.calls();
    let made = match &case.calls {
        None => &on_tape,
        Some(recorded) => {
            if let Some(next) = on_tape.first() {
                return Err(Error::failed(format!(
                    "the plugin ended before the recorded call {} {}",
                    next.call, next.arguments
                )));
            }
            recorded
        }
    };
    check_some_writes(&case.expect.some_writes, made)?;
    match &case.expect.writes {
        Some(expected) => check_writes(expected, made),
        None => Ok(()),
    }
}

async fn files_of(case: &Case, folder: &Path) -> Result<Tree> {
    let fetch = Fetch::default();
    let mut tree = Tree::default();
    match &case.files {
        None => {}
        Some(CaseFiles::Path(path)) if path == "-" || files::is_url(path) => {
            return Err(
                Error::usage(format!("the case was recorded with the files of {path}"))
                    .hint("save them beside it, and give their path under `files`"),
            );
        }
        Some(CaseFiles::Path(path)) => {
            tree = fetch
                .source((&*folder.join(path).to_string_lossy()).into())
                .await?
        }
        Some(CaseFiles::Inline(texts)) => {
            for (path, text) in texts {
                tree.insert(path, text.clone().into(), &fetch.limits)?;
            }
        }
    }
    Ok(tree)
}

/// `left` gets the plugin's writes, whether it fails or not.
async fn play(
    case: &Case,
    files: Tree,
    host: &Host,
    plugin: &Plugin,
    tape: Arc<Tape>,
    left: &mut Option<gate::Preview>,
) -> Result<Returned> {
    let session = Session {
        host: host.clone(),
        runs_own_code: plugin.pinned_reference().is_none(),
        ..Session::default()
    };
    let manifest = plugin.manifest();
    let given = if case.input.is_null() {
        json!({})
    } else {
        case.input.clone()
    };
    let input = Input::new().value(given).prepare(manifest.schema())?;
    let namespace = case
        .namespace
        .as_deref()
        .or(manifest.default_namespace.as_deref())
        .unwrap_or("default");
    let grants = session.guard.grants(
        Some(plugin),
        &Scope {
            namespace,
            input: &input.full,
        },
    )?;
    let export = match (plugin.world(), &case.key) {
        (World::Controller, Some(key)) => Export::Reconcile { key },
        (World::Task { .. }, None) => Export::Run,
        _ => {
            return Err(Error::usage(
                "a case for a controller needs a `key`, and one for a task takes none",
            ));
        }
    };

    let name = Name::new(plugin.name().into(), None)?;
    let backend = gate::fixture(
        case.objects.clone(),
        case.logs.clone(),
        grants.asked.clone(),
    );
    let subject = Subject {
        origin: &Origin::of(plugin),
        release: &name,
        grants,
    };
    let gates = session.open_gates(backend, namespace, Some(subject))?;
    let mut release = None;
    if plugin.world() != World::Controller {
        let mut options = ReleaseOptions::new(name, Bookkeeping::None);
        options.proposal.is_preview = true;
        release = Some(Arc::new(Release::new(&gates, options)));
    }
    let client = ReleaseClient::new(&gates, release, DiskCache::none());
    let state = RunState {
        secrets: input.secrets,
        files: files.into(),
        ..RunState::default()
    };
    let invoker = Invoker::load(&session, plugin, client, state, &input.full).await?;
    if plugin.world() == World::Controller {
        check_watches(case, &invoker)
            .await
            .map_err(|error| error.within("watches"))?;
    } else if case.expect.watches.is_some() {
        return Err(Error::usage("a task has no watches to expect"));
    }
    let result = invoker.call_with(export, Some(tape)).await;
    *left = gates.preview();
    Ok(result?)
}

/// A run calls `watches` before any reconcile, so a case does too.
async fn check_watches(case: &Case, invoker: &Invoker) -> Result<()> {
    let declared = invoker.call_with(Export::Watches, None).await?.output;
    if let Some(expected) = &case.expect.watches
        && !json::contains(&declared["watches"], expected)
    {
        return Err(differs("the list", expected, &declared["watches"]));
    }
    controller::check_watches(declared, invoker.gate()).await
}

fn differs(what: &str, expected: &Value, actual: &Value) -> Error {
    Error::failed(format!("{what} differs")).hint(diff::unified(
        ("expected", Some(expected)),
        ("actual", Some(actual)),
    ))
}

fn check_result(case: &Case, result: Result<Returned>) -> Result<()> {
    let expect = &case.expect;
    let returned = match (result, &expect.error) {
        (Err(error), Some(text)) if error.worded(remedy::as_flags).contains(text) => return Ok(()),
        (Err(error), Some(text)) => {
            return Err(error.hint(format!("the case expects an error that says: {text}")));
        }
        (Ok(_), Some(text)) => {
            return Err(Error::failed(format!(
                "the plugin succeeded; the case expects an error that says: {text}"
            )));
        }
        (result, None) => result?,
    };
    // A recording must match exactly. A case by hand names only the fields that it cares about.
    let fits = |actual: &Value, expected: &Value| {
        if case.calls.is_some() {
            actual == expected
        } else {
            json::contains(actual, expected)
        }
    };
    if let Some(expected) = &expect.output
        && !fits(&returned.output, expected)
    {
        return Err(differs("the output", expected, &returned.output));
    }
    let files: Value = returned
        .files
        .into_iter()
        .map(|(path, bytes)| (path, String::from_utf8_lossy(&bytes).into_owned()))
        .collect();
    if let Some(expected) = expect.files.as_ref().map(json::value_of)
        && !fits(&files, &expected)
    {
        return Err(differs("a file", &expected, &files));
    }
    Ok(())
}

fn check_some_writes(expected: &[Value], calls: &[Exchange]) -> Result<()> {
    let made: Vec<Value> = calls.iter().flat_map(Exchange::writes).collect();
    let mut rest = &made[..];
    for (index, wanted) in expected.iter().enumerate() {
        let Some(at) = rest
            .iter()
            .position(|actual| json::contains(actual, wanted))
        else {
            let nearest = rest.iter().find(|actual| actual["call"] == wanted["call"]);
            let what = format!(
                "item {} of someWrites is not made in its turn; the next such call",
                index + 1
            );
            return Err(differs(&what, wanted, nearest.unwrap_or(&Value::Null)));
        };
        rest = &rest[at + 1..];
    }
    Ok(())
}

fn check_writes(expected: &[Value], calls: &[Exchange]) -> Result<()> {
    let made: Vec<Value> = calls.iter().flat_map(Exchange::writes).collect();
    for index in 0..made.len().max(expected.len()) {
        let actual = made.get(index).unwrap_or(&Value::Null);
        let expected = expected.get(index).unwrap_or(&Value::Null);
        if !json::contains(actual, expected) {
            return Err(differs(&format!("write {}", index + 1), expected, actual));
        }
    }
    Ok(())
}
