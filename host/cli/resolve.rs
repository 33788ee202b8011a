//! Turns flags into the things that they name.

use std::{os::unix::ffi::OsStringExt, path::Path, sync::Arc, time::Duration};

use super::{
    Context,
    args::{ApplyArgs, GuardArgs, HistoryArgs, InputArgs, RegistryArgs, SourceArgs},
    terminal::Terminal,
};
use crate::base::deadline::Deadline;
use crate::{
    action::{Outcome, Run, RunOptions},
    base::{
        error::{Error, Result},
        format::yaml,
    },
    plugin::{
        INSTALLERS, Plugin,
        input::Input,
        permissions::{Policy, consent::Consent},
        registry::{self, PublicKey, Registry},
    },
    release::{ApplyOptions, history::HistoryOptions},
};

impl InputArgs {
    pub fn read(&self) -> Result<Input> {
        let mut read_stdin = false;
        let mut read = |path: &Path| {
            if path == Path::new("-") && std::mem::replace(&mut read_stdin, true) {
                return Err(Error::usage("standard input can be read only once"));
            }
            yaml::read_file(path)
        };
        let mut input = Input::new();
        for file in &self.files {
            input = input
                .document(&read(file)?)
                .map_err(|error| error.within(file.display()))?;
        }
        input = self.set.iter().fold(input, Input::set);
        for flag in &self.set_file {
            let (path, file) = flag
                .split_once('=')
                .ok_or_else(|| Error::usage("--set-file takes PATH=FILE"))?;
            input = input.file(path, read(Path::new(file))?);
        }
        for flag in &self.secret {
            // The flag is never quoted: a slip may have put the secret itself there.
            let (path, source) = flag.split_once('=').unwrap_or_default();
            let bytes = match (source.strip_prefix('@'), source.strip_prefix("env:")) {
                (Some(file), _) => read(Path::new(file))?,
                (_, Some(name)) => std::env::var_os(name)
                    .ok_or_else(|| Error::usage(format!("--secret {path}: ${name} is not set")))?
                    .into_vec(),
                _ => {
                    return Err(Error::usage(
                        "--secret takes PATH=@FILE or PATH=env:VAR, never the value itself",
                    ));
                }
            };
            input = input.secret(path, bytes);
        }
        Ok(input)
    }
}

impl ApplyArgs {
    pub fn onto(&self, options: RunOptions, is_diff: bool) -> RunOptions {
        RunOptions {
            reuse_input: self.reuse_input,
            create_namespace: self.create_namespace,
            dry_run: self.dry_run || is_diff,
            apply: ApplyOptions {
                adopt: self.adopt,
                replace: self.replace,
                show_conflicts: is_diff,
                ..ApplyOptions::default()
            },
            force_conflicts: self.force_conflicts,
            expect: self.expect.clone(),
            atomic: self.atomic,
            history: self.history.options(),
            ..options
        }
    }
}

impl HistoryArgs {
    pub fn options(&self) -> HistoryOptions {
        HistoryOptions {
            most: self.history_max,
            ..HistoryOptions::default()
        }
    }
}

impl RegistryArgs {
    pub fn open(&self) -> Result<Registry> {
        Ok(Registry::new(
            self.plain_http,
            self.registry_ca
                .as_deref()
                .map(yaml::read_file)
                .transpose()?,
        ))
    }
}

impl SourceArgs {
    pub fn read_key(&self) -> Result<Option<PublicKey>> {
        let Some(file) = &self.key else {
            return Ok(None);
        };
        let key = PublicKey::parse(&String::from_utf8_lossy(&yaml::read_file(file)?));
        key.map(Some).map_err(|error| error.within("--key"))
    }
}

impl Context {
    pub fn set_limits(&mut self, flags: &[String]) -> Result<()> {
        for flag in flags {
            let Some((name, amount)) = flag.split_once('=') else {
                return Err(Error::usage(
                    "--limit takes NAME=AMOUNT, as in memory=512Mi",
                ));
            };
            self.session.guard.limits.set(name, amount)?;
        }
        Ok(())
    }

    /// The timeout counts from here.
    pub fn guard_with(&mut self, args: &GuardArgs) -> Result<()> {
        self.set_limits(&args.limit)?;
        let session = &mut self.session;
        session.deadline = Deadline::starting_now(args.timeout, session.deadline.stop.clone());
        session.runs_own_code = args.fast_start;
        session.lease_duration = args.lease_seconds.map(Duration::from_secs);
        session.guard.policy = args.policy.as_deref().map(Policy::read).transpose()?;
        session.guard.audit_log.clone_from(&args.audit_log);
        self.session.guard.consent = self.consent(args.trust);
        Ok(())
    }

    /// Consent that a flag has given, or else that a person at the terminal may give.
    pub fn consent(&self, is_given: bool) -> Consent {
        let terminal = self.terminal.clone();
        if is_given {
            Consent::Given
        } else if Terminal::can_ask() {
            Consent::Ask(Arc::new(move |question| terminal.ask(question)))
        } else {
            Consent::Withheld
        }
    }

    /// The same for a step that goes ahead with a warning where consent is only withheld. Here it is
    /// refused.
    pub fn demand(&self, is_given: bool) -> Consent {
        match self.consent(is_given) {
            Consent::Withheld => Consent::Ask(Arc::new(|_| false)),
            consent => consent,
        }
    }

    /// Starts a run. If it has to be undone, an earlier build of its plugin may be needed.
    pub async fn start(&self, run: Run, source: &SourceArgs) -> Result<Outcome> {
        let load = |name: String| async move {
            let mut later = self.clone();
            later.session.deadline = self.session.deadline.restarted();
            later.plugin(&name, source).await
        };
        let result = run.start_or_undo(load).await;
        result.map_err(|failure| failure.error)
    }

    /// A bare word is a bundled plugin before it is a file, so that a stray file cannot stand in
    /// for one.
    pub async fn plugin(&self, name: &str, source: &SourceArgs) -> Result<Plugin> {
        let limits = self.session.limits();
        if !name.starts_with(registry::SCHEME) {
            if source.key.is_some() {
                return Err(Error::usage(
                    "--key checks a signature in a registry, so it needs an oci:// plugin",
                ));
            }
            return match Plugin::bundled(name) {
                Err(_) if name.contains(['/', '.']) || Path::new(name).exists() => {
                    Plugin::from_file(Path::new(name), &limits)
                }
                Ok(_) if INSTALLERS.contains(&name) && Path::new(name).is_file() => {
                    Plugin::from_file(Path::new(name), &limits)
                }
                bundled => bundled,
            };
        }
        let demanded = source.read_key()?;
        let of_policy = self
            .session
            .guard
            .policy
            .iter()
            .flat_map(Policy::keys)
            .map(|pem| PublicKey::parse(pem));
        let keys: Vec<_> = demanded
            .clone()
            .map(Ok)
            .into_iter()
            .chain(of_policy)
            .collect::<Result<_>>()?;
        let plugin = self
            .session
            .bounded(source.registry.open()?.pull(name, &keys, &limits))
            .await?;
        match demanded {
            Some(key) if !plugin.is_signed_by(key.pem()) => Err(Error::denied(format!(
                "{name} has no valid signature by this key"
            ))
            .hint("sign it with `cosign sign --key KEY REPOSITORY@DIGEST`")),
            _ => Ok(plugin),
        }
    }
}
