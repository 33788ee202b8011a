//! Looking at releases, and removing one. None of it needs the plugin's file.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::{Value, json};

use super::Settings;
use crate::{
    error::{Error, Result},
    gate::{Op, Request, Selectors, Target},
    input::Input,
    permissions::{Grants, Rules, template::Scope},
    plugin::{Plugin, World},
    release::{Member, Name, Record, Release, Removal, Terms, record},
    sandbox::Export,
    text::json::Fields,
    waiting::readiness::{self, Readiness},
};

#[derive(Serialize)]
pub(crate) struct Summary {
    pub name: String,
    pub namespace: String,
    /// Absent for a record that cannot be read.
    #[serde(flatten)]
    pub run: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct MemberStatus {
    pub object: Target,
    /// `ready`, `pending` or `failed`.
    pub state: &'static str,
    pub message: String,
}

/// What an uninstall is about to do.
pub(crate) struct Proposal<'a> {
    pub removal: &'a Removal,
    /// The plugin whose uninstall step runs first.
    pub step_of: Option<&'a str>,
}

fn summary(name: &str, namespace: &str, record: Result<&Record, &Error>) -> Summary {
    let run = record.ok().map(|Record { plugin, last_run, .. }| {
        let plugin =
            json!({"name": plugin.name, "version": plugin.version, "source": plugin.source, "digest": plugin.digest});
        json!({"plugin": plugin, "lastRun": last_run})
    });
    Summary {
        name: name.into(),
        namespace: namespace.into(),
        run,
        error: record.err().map(|error| error.message().into()),
    }
}

impl Settings {
    pub async fn list_releases(&self, all_namespaces: bool) -> Result<Vec<Summary>> {
        let endpoint = self.connection.endpoint().await;
        let host = self
            .open_gates(
                &endpoint,
                &self.namespace_for(None, &endpoint)?,
                None,
                Grants::default(),
            )?
            .host;
        let target = Target {
            all_namespaces,
            ..Target::kind("v1", "ConfigMap", None)
        };
        // A record may take a MiB.
        let request = Request::new(Op::list(Selectors::labels(record::NAME_LABEL), 25), target);
        let summarise = |object: Value| {
            let name = record::release_name(&object)?;
            Some(summary(
                name,
                object.meta("namespace"),
                Record::from_object(&object).as_ref(),
            ))
        };
        self.bounded(async {
            Ok(host
                .list_all(request, summarise)
                .await?
                .into_iter()
                .flatten()
                .collect())
        })
        .await
    }

    /// Finds a release. One named after a bundled plugin lies in that plugin's default namespace, as its runs do.
    pub async fn find_release(&self, name: &str) -> Result<(String, Option<Record>)> {
        let (endpoint, name) = (
            self.connection.endpoint().await,
            Name::new(name.into(), None)?,
        );
        let namespace = self.namespace_for(Plugin::bundled(&name.name).ok().as_ref(), &endpoint)?;
        let host = self
            .open_gates(&endpoint, &namespace, None, Grants::default())?
            .host;
        Ok((
            namespace,
            self.bounded(Record::read(&host, &name.name)).await?,
        ))
    }

    pub async fn release_status(
        &self,
        name: &str,
    ) -> Result<(Summary, Option<Value>, Vec<MemberStatus>)> {
        let (namespace, record) = self.find_release(name).await?;
        let missing = || {
            Error::usage(format!(
                "there is no release {name:?} in the namespace {namespace:?}"
            ))
            .hint("`host list -A` shows them all")
        };
        let record = record.ok_or_else(missing)?;
        let gates = self.open_gates(
            &self.connection.endpoint().await,
            &namespace,
            None,
            Grants::default(),
        )?;
        let release = Release::new(&gates, Terms::viewing(Name::new(name.into(), None)?));
        let host = &gates.host;
        let status = |Member { target, .. }| async move {
            let request = Request {
                metadata_only: target.is_secret(),
                ..Request::new(Op::Get, target.clone())
            };
            let (state, message) = match host.find(request).await?.as_ref().map(readiness::of) {
                Some(Readiness::Ready) => ("ready", String::new()),
                Some(Readiness::Pending(why)) => ("pending", why),
                Some(Readiness::Failed(why)) => ("failed", why),
                None => ("pending", "it has just been deleted".into()),
            };
            Ok(MemberStatus {
                object: target,
                state,
                message,
            })
        };
        let members = self.bounded(async {
            release.open().await?;
            stream::iter(release.members().await?)
                .map(status)
                .buffered(16)
                .try_collect()
                .await
        });
        let members = members.await?;
        Ok((
            summary(name, &namespace, Ok(&record)),
            record.last_success.and_then(|success| success.output),
            members,
        ))
    }

    /// Removes a release, if `confirm` agrees to the plan. After a crash, running it again finishes the job.
    pub async fn uninstall<F: Future<Output = Result<()>>>(
        &self,
        (name, namespace, found): (&str, &str, Option<Record>),
        plugin: Option<Plugin>,
        force: bool,
        confirm: impl Fn(Proposal<'_>) -> F,
    ) -> Result<()> {
        let (name, endpoint) = (
            Name::new(name.into(), None)?,
            self.connection.endpoint().await,
        );
        let given = found
            .as_ref()
            .and_then(|record| record.last_success.as_ref())
            .map_or(Some(json!({})), |success| success.input.clone());
        let step = plugin.filter(|plugin| plugin.world() == World::Task { uninstalls: true }).and_then(|plugin| {
            let input =
                given.clone().and_then(|given| Input::new().value(given).prepare(plugin.manifest().schema()).ok());
            if input.is_none() {
                self.reporter.warn("the release has no usable input, so the plugin's uninstall step is skipped");
            }
            Some((plugin, input?))
        });
        let scope = Scope {
            namespace,
            input: step
                .as_ref()
                .map(|(_, input)| &input.full)
                .or(given.as_ref())
                .unwrap_or(&Value::Null),
        };
        let mut asked = Rules::default();
        if let Some((plugin, _)) = &step {
            self.policy
                .iter()
                .try_for_each(|policy| policy.admit(plugin))?;
            asked = scope.substitute(&plugin.manifest().permissions)?;
            asked.field_managers.retain(|manager| {
                found
                    .as_ref()
                    .is_some_and(|record| record.grants.has_manager(manager))
            });
        }
        let grants = Grants {
            recorded: found.as_ref().map(|record| record.grants.clone()),
            ..self.grants(asked, &scope)?
        };
        let origin = step
            .as_ref()
            .map(|(plugin, _)| record::Origin::of(plugin))
            .or(found.as_ref().map(|record| record.plugin.clone()));
        let gates = self.open_gates(
            &endpoint,
            namespace,
            origin.as_ref().map(|origin| (origin, &name)),
            grants,
        )?;
        let release = Arc::new(Release::new(
            &gates,
            Terms {
                takes_lease: true,
                ..self.terms(name.clone())
            },
        ));

        let work = async {
            release.open().await?;
            let Some(record) = release.before() else {
                self.reporter.info(format!(
                    "there is no release {:?} in the namespace {namespace:?}; nothing to do",
                    name.name
                ));
                return Ok(());
            };
            if Some(record) != found.as_ref() {
                return Err(
                    Error::failed("the release changed while this run waited for it")
                        .hint("run the same command again"),
                );
            }
            if let Some(origin) = &origin {
                release.check_takeover(&record.plugin, origin).await?;
            }
            let removal = release
                .plan(release.members().await?, self.delete_kept, force)
                .await?;
            if !removal.shared.is_empty() {
                let error =
                    Error::failed("nothing was deleted, as other releases depend on this one");
                let shared = removal.shared.iter().map(|(member, other)| {
                    format!("the release {other} also applies {}", member.target)
                });
                return Err(shared
                    .fold(error, Error::hint)
                    .hint("uninstall those first, or pass --force"));
            }
            confirm(Proposal {
                removal: &removal,
                step_of: step.as_ref().map(|(plugin, _)| plugin.name()),
            })
            .await?;
            if self.dry_run {
                return Ok(());
            }
            if let Some((plugin, input)) = &step {
                self.invoker(
                    plugin,
                    &gates.plugin,
                    Some(release.clone()),
                    None,
                    input.clone(),
                )
                .await?
                .call(Export::Uninstall)
                .await?;
            }
            release
                .delete(
                    &release
                        .plan(release.members().await?, self.delete_kept, force)
                        .await?
                        .delete,
                )
                .await?;
            release.forget().await?;
            self.reporter.info(format!("uninstalled {}", name.name));
            Ok(())
        };
        self.guarded(&release, work).await.map_err(|error| {
            self.reporter
                .clean_error(super::after_writes(error, &gates.plugin))
        })
    }
}
