//! Previews and runs one release of a stack.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Entry;
use crate::{
    action::{Outcome, Run, Session, automation::input::Reader},
    base::{
        error::{Error, ErrorKind, Result},
        share::Meter,
    },
    k8s::powers::Held,
    plugin::{Plugin, files::Tree, permissions::consent::Consent},
};

/// What a release's sources gave. The preview and the run use the same.
#[derive(Clone)]
pub(crate) struct Loaded {
    pub plugin: Plugin,
    pub files: Tree,
}

/// What the flags say for every release.
#[derive(Clone)]
pub(crate) struct StackOptions {
    pub create_namespace: bool,
    pub show_conflicts: bool,
    pub history_max: Option<u8>,
    pub consent_to_prune_most: Consent,
}

pub(crate) enum Preview {
    Planned(Box<Outcome>),
    /// Not even a preview may start before this question is answered.
    Unagreed(String),
    /// It failed like this, and what an earlier release creates may well mend that.
    Deferred(Error),
}

/// What a yes to the stack's one question means for one release.
#[derive(Clone, Default)]
pub(crate) struct Agreement {
    powers: Option<Arc<Held>>,
    question: Option<String>,
}

impl Preview {
    /// Whether the cluster may be different once the release has run.
    pub fn may_change(&self) -> bool {
        match self {
            Self::Planned(outcome) => outcome.plan.iter().any(|plan| plan.has_differences()),
            Self::Unagreed(_) | Self::Deferred(_) => true,
        }
    }

    pub fn needs_consent(&self) -> bool {
        match self {
            Self::Planned(outcome) => outcome.review.iter().any(|review| review.would_ask),
            Self::Unagreed(_) => true,
            Self::Deferred(_) => false,
        }
    }

    pub fn agreement(&self) -> Agreement {
        let mut agreement = Agreement::default();
        match self {
            Self::Planned(outcome) if self.needs_consent() => {
                let mut powers = Held::default();
                for finding in outcome.review.iter().flat_map(|one| &one.new_findings) {
                    powers.add(finding);
                }
                agreement.powers = Some(powers.into());
            }
            Self::Unagreed(question) => agreement.question = Some(question.clone()),
            Self::Planned(_) | Self::Deferred(_) => {}
        }
        agreement
    }
}

impl Entry {
    /// The stack's session, for this release from now on.
    pub fn session(&self, mut session: Session) -> Session {
        session.namespace = Some(self.address.namespace.clone());
        session.deadline = session.deadline.narrowed(self.spec.timeout);
        session
    }

    async fn prepare(&self, session: Session, loaded: Loaded, flags: &StackOptions) -> Result<Run> {
        let Loaded { plugin, files } = loaded;
        let endpoint = session.connection.endpoint().await;
        let reader = Reader {
            gate: &session.host_gate(&endpoint, &self.address.namespace)?,
            share: None,
            meter: Meter::default(),
        };
        let fields = &self.spec.fields;
        let read = async {
            let values = reader.values(fields).await?;
            let redactor = &session.reporter.redactor;
            reader.assemble(fields, values, &plugin, redactor).await
        };
        let input = session.bounded(read).await?.input;
        let mut options = self.spec.run_options(&self.address.name, &plugin, files)?;
        options.create_namespace = flags.create_namespace;
        options.apply.show_conflicts = flags.show_conflicts;
        options.history.most = flags.history_max;
        options.asks_before_automation = true;
        Ok(Run {
            plugin,
            input,
            session,
            options,
        })
    }

    /// With `awaits_earlier`, a release that it depends on has yet to make its changes. With
    /// `gathers_question`, nobody is asked.
    pub async fn preview(
        &self,
        mut session: Session,
        loaded: Loaded,
        flags: &StackOptions,
        awaits_earlier: bool,
        gathers_question: bool,
    ) -> Result<Preview> {
        let asked = Arc::new(Mutex::new(None));
        if gathers_question {
            let asked = asked.clone();
            session.guard.consent = Consent::Ask(Arc::new(move |question| {
                *asked.lock() = Some(question.to_owned());
                false
            }));
        }
        let mut run = match self.prepare(session, loaded, flags).await {
            Err(error) if awaits_earlier && error.kind() == ErrorKind::Failed => {
                return Ok(Preview::Deferred(error));
            }
            prepared => prepared?,
        };
        // No earlier release can mend the input.
        let checked = run.input.prepare(run.plugin.manifest().schema());
        checked.map_err(|error| run.session.reporter.clean_error(error))?;
        run.options.dry_run = true;
        run.options.create_namespace |= awaits_earlier;
        run.options.proposal.awaits_earlier = awaits_earlier;
        let error = match run.start().await {
            Ok(outcome) => return Ok(Preview::Planned(outcome.into())),
            Err(error) => error,
        };
        let question = asked.lock().take();
        match (question, error.kind()) {
            (Some(question), _) => Ok(Preview::Unagreed(question)),
            (None, ErrorKind::Failed | ErrorKind::Usage) if awaits_earlier => {
                Ok(Preview::Deferred(error))
            }
            _ => Err(error),
        }
    }

    /// What goes beyond the agreement is left to the session's own consent.
    pub async fn run(
        &self,
        mut session: Session,
        loaded: Loaded,
        flags: &StackOptions,
        agreement: Agreement,
    ) -> Result<Run> {
        if let (Some(agreed), Consent::Ask(prompt)) = (agreement.question, &session.guard.consent) {
            let prompt = prompt.clone();
            let answer = move |question: &str| question == agreed || prompt(question);
            session.guard.consent = Consent::Ask(Arc::new(answer));
        }
        let mut run = self.prepare(session, loaded, flags).await?;
        run.options.proposal.agreed = agreement.powers;
        run.options.consent_to_prune_most = flags.consent_to_prune_most.clone();
        Ok(run)
    }
}
