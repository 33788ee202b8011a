//! The part of a run that only a task has: its release, its proposals and its prune.

use std::sync::Arc;

use super::{Attempt, Outcome, Run, RunOptions, result};
use crate::{
    action::Session,
    base::{
        disk_cache::DiskCache,
        error::{Error, Result},
        progress::Reporter,
    },
    gate::Gates,
    plugin::{input::Prepared, permissions::Rules},
    release::{
        Bookkeeping, Name, Opening, PruneOptions, Release, ReleaseClient, ReleaseOptions,
        proposal::ProposalOptions, record::Origin,
    },
    runtime::sandbox::Export,
};

impl Run {
    pub(super) async fn run_task(
        &self,
        gates: &Gates,
        name: Name,
        input: Prepared,
        harmless: Rules,
        attempt: &mut Option<Attempt>,
    ) -> Result<Outcome> {
        let Self {
            session, options, ..
        } = self;
        let (bookkeeping, receipts) = if options.offline {
            (Bookkeeping::None, DiskCache::none())
        } else if !gates.context().grants.asked.writes() {
            (Bookkeeping::ReadIfAllowed, DiskCache::none())
        } else if options.dry_run {
            (Bookkeeping::Read, DiskCache::none())
        } else {
            (session.full_bookkeeping(), DiskCache::of_user("applied"))
        };
        let release = Arc::new(Release::new(
            gates,
            ReleaseOptions {
                origin: Some(Origin::of(&self.plugin)),
                input: input.given.clone(),
                create_namespace: options.create_namespace,
                apply: options.apply,
                consent: session.guard.consent.clone(),
                installer: options.installer.clone(),
                asks_before_automation: options.asks_before_automation,
                files: options.files.clone(),
                history: options.history.clone(),
                proposal: ProposalOptions {
                    repository: options.files.repository.clone(),
                    is_namespace_ordinary: !harmless.is_empty(),
                    prunes: options.prune,
                    is_preview: options.dry_run,
                    ..options.proposal.clone()
                },
                ..ReleaseOptions::new(name, bookkeeping)
            },
        ));
        let mut opening = Opening::default();
        if session.opens_ahead() {
            opening = release.open_ahead();
        }
        let work = async {
            let client = ReleaseClient::new(gates, Some(release.clone()), receipts);
            let invoker = self.invoker(client, None, input).await?;
            let returned = invoker.call(Export::Run).await;
            invoker.save_recording()?;
            let mut returned = returned?;
            if release.review().is_some() {
                result::mask(&mut returned, &session.reporter.redactor);
            }
            result::check(
                &returned,
                &self.plugin,
                invoker.input(),
                &session.reporter.redactor,
            )?;
            if options.prune {
                release.prune(&self.prune_options(harmless)).await?;
            } else {
                release.warn_of_helm_leftovers().await?;
            }
            release.conclude(Ok(&returned.output)).await?;
            release.finish_helm_takeover().await?;
            let mut outcome = self
                .outcome(returned, gates, invoker.gate(), release.review())
                .await?;
            if let Some(plan) = &mut outcome.plan {
                plan.seal(&[
                    self.plugin.digest().into(),
                    gates.context().namespace.clone().into(),
                    release.name().into(),
                    options.files.digest().into(),
                    invoker.input().into(),
                    options.proposal.edits.given.clone().into(),
                ]);
            }
            Ok(outcome)
        };
        let result = session.guarded(&release, opening, Box::pin(work)).await;
        if release.has_begun().await {
            let success = release.before().and_then(|one| one.last_success.as_ref());
            *attempt = Some(Attempt {
                release: release.name().into(),
                namespace: gates.context().namespace.clone(),
                asked: gates.context().grants.asked.clone(),
                has_changed: release.has_changed(),
                is_upgrade: success.is_some_and(|success| success.revision.is_some()),
            });
        }
        result
    }

    fn prune_options(&self, mut harmless: Rules) -> PruneOptions {
        harmless.extend(&self.options.agreed_rules);
        let guard = &self.session.guard;
        // A policy is held against each deletion, and a bundled plugin is trusted by its bytes.
        let is_settled = guard.policy.is_some() || self.plugin.is_bundled();
        PruneOptions {
            removal: self.options.removal,
            also_granted: harmless,
            consent_beyond_grants: if is_settled {
                crate::plugin::permissions::consent::Consent::Given
            } else {
                guard.consent.clone()
            },
            consent_to_most: self.options.consent_to_prune_most.clone(),
        }
    }

    /// Previews the run, and fails unless that has the expected digest. A plugin can tell a preview
    /// from a run, so the run is then held to what the preview proposed.
    pub(super) async fn hold_to(&mut self, expected: &str) -> Result<()> {
        let preview = Self {
            plugin: self.plugin.clone(),
            input: self.input.clone(),
            session: Session {
                reporter: Reporter::default(),
                ..self.session.clone()
            },
            options: RunOptions {
                dry_run: true,
                record: None,
                consent_to_prune_most: Default::default(),
                ..self.options.clone()
            },
        };
        let previewed = preview.perform(&mut None).await;
        let outcome = previewed.map_err(|error| preview.session.reporter.clean_error(error))?;
        let actual = outcome.plan.map(|plan| plan.digest).unwrap_or_default();
        if actual.trim_start_matches("sha256:") != expected.trim().trim_start_matches("sha256:") {
            return Err(
                Error::denied("nothing was written, as the plan is not the expected one")
                    .hint(format!("its digest is {actual}"))
                    .hint("the source, the input or the cluster has changed; preview it again"),
            );
        }
        let outline = outcome.review.unwrap_or_default().outline();
        self.options.proposal.expected = Some(outline.into());
        Ok(())
    }
}
