//! Looks at releases. None of it needs the plugin's file.

use serde::Serialize;
use serde_json::Value;

use super::{
    Session,
    health::{self, Health},
};
use crate::{
    base::{
        error::{Error, Result},
        format::json::Fields,
    },
    gate::{self, ReleaseScope},
    k8s::{Op, Request, Selectors, Target},
    plugin::Plugin,
    release::{
        Bookkeeping, Name, Record, Release, ReleaseOptions,
        record::{self, LastRun},
    },
};

/// A record may take a MiB.
const RECORDS_A_PAGE: u32 = 25;

/// A release as `host list` shows it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Summary {
    pub name: String,
    pub namespace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<PluginSummary>,
    /// What the plugin installs, such as a chart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<crate::release::proposal::Package>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_run: Option<LastRun>,
    /// In place of those two, for a record that cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct PluginSummary {
    pub name: String,
    pub version: String,
    source: String,
    digest: String,
}

/// A release as `host status` shows it.
#[derive(Serialize)]
pub(crate) struct Status {
    #[serde(flatten)]
    pub summary: Summary,
    /// Of the last success.
    pub output: Option<Value>,
    #[serde(flatten)]
    pub health: Health,
}

/// Where a release was looked for, and its record if it is there.
pub(crate) struct Found {
    pub name: Name,
    pub namespace: String,
    pub record: Option<Record>,
}

impl Found {
    pub fn existing_record(&self) -> Result<&Record> {
        self.record.as_ref().ok_or_else(|| {
            let message = format!(
                "there is no release {:?} in the namespace {:?}",
                self.name.name, self.namespace
            );
            Error::usage(message).hint("`host list -A` shows them all")
        })
    }
}

impl Summary {
    fn new(name: &str, namespace: &str, record: Result<Record>) -> Self {
        let mut summary = Self {
            name: name.into(),
            namespace: namespace.into(),
            plugin: None,
            package: None,
            last_run: None,
            error: None,
        };
        match record {
            Ok(Record {
                plugin,
                last_run,
                package,
                ..
            }) => {
                summary.package = package;
                summary.plugin = Some(PluginSummary {
                    name: plugin.name,
                    version: plugin.version,
                    source: plugin.source,
                    digest: plugin.digest,
                });
                summary.last_run = Some(last_run);
            }
            Err(error) => summary.error = Some(error.message().into()),
        }
        summary
    }
}

pub(crate) async fn list(session: &Session, all_namespaces: bool) -> Result<Vec<Summary>> {
    let endpoint = session.connection.endpoint().await;
    let host = session.host_gate(&endpoint, &session.namespace_for(None, &endpoint)?)?;
    let target = Target {
        all_namespaces,
        ..Target::kind("v1", "ConfigMap", None)
    };
    let request = Request::new(
        Op::list(Selectors::labels(record::NAME_LABEL), RECORDS_A_PAGE),
        target,
    );
    let summarise = |object: Value| {
        let name = record::release_name(&object)?;
        Some(Summary::new(
            name,
            object.meta("namespace"),
            Record::from_object(&object),
        ))
    };
    let summaries = session
        .bounded(async { Ok(host.list_all(request, summarise).await?) })
        .await?;
    Ok(summaries.into_iter().flatten().collect())
}

/// A release that is named after a bundled plugin lies in that plugin's default namespace, as its
/// runs do.
pub(crate) async fn find(session: &Session, name: &str) -> Result<Found> {
    let endpoint = session.connection.endpoint().await;
    let name = Name::new(name.into(), None)?;
    let namespace = session.namespace_for(Plugin::bundled(&name.name).ok().as_ref(), &endpoint)?;
    let host = session.host_gate(&endpoint, &namespace)?;
    let record = session.bounded(Record::read(&host, &name.name)).await?;
    Ok(Found {
        name,
        namespace,
        record,
    })
}

pub(crate) async fn status(session: &Session, name: &str) -> Result<Status> {
    let found = find(session, name).await?;
    let mut record = found.existing_record()?.clone();
    let backend = gate::live(session.connection.endpoint().await);
    let gates = session.open_gates(backend, &found.namespace, None)?;
    let release = Release::new(&gates, ReleaseOptions::new(found.name, Bookkeeping::Read));
    let host = gates.host();
    let health = async {
        release.open().await?;
        health::of(&release, &host).await
    };
    Ok(Status {
        health: session.bounded(health).await?,
        output: record
            .last_success
            .take()
            .and_then(|success| success.output),
        summary: Summary::new(name, &found.namespace, Ok(record)),
    })
}
