//! What can be done about a failure or a warning.
//!
//! The same remedy is a flag on the command line and a field under `host serve`, so a message
//! never spells it out. It carries a [`Remedy`], and each front end has a [`Wording`] for it.

/// Puts a remedy into words. `None` means that this front end has nothing to advise.
pub(crate) type Wording = fn(&Remedy) -> Option<String>;

/// One thing that the user can do.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Remedy {
    /// Start the same run again. It continues where it stopped.
    RunAgain,
    /// Give the whole run more time.
    RaiseTimeout,
    /// Raise a limit that no policy sets.
    RaiseLimit { name: &'static str, amount: String },
    /// Take fields from the managers that hold them.
    ForceConflicts,
    /// Give the account the roles that the plugin needs.
    GrantRoles,
    /// Get new credentials for the cluster.
    LogIn,
    /// Get credentials for this registry.
    LogInToRegistry { host: String },
    /// Accept a registry that has no publicly trusted certificate.
    TrustRegistry,
    /// Agree to what the plugin asks for. This policy file would do so.
    Consent { policy: String },
    /// Let this plugin have another plugin's release, or use another release.
    TakeOver,
    /// Create the run's namespace, or use another.
    CreateNamespace,
    /// Start from the input of the last success.
    ReuseInput,
    /// Also delete the kinds that hold data.
    DeleteKept,
    /// Delete although others depend on it.
    Force,
    /// Delete although other people's objects go with it.
    ForceCollateral,
    /// Make an existing object a member of the release.
    Adopt,
    /// Delete an object and create it anew.
    Replace,
    /// Agree to prune most of a release.
    PruneMost,
    /// Agree to delete what the plugin was not granted.
    ConsentToDelete,
    /// Agree to the powers of a proposal.
    ConsentToPowers,
    /// Agree to a change that loses data.
    ConsentToLoss,
    /// Let the task read this object, given as `KIND/NAME`.
    AllowLookup { object: String },
    /// Read the folders inside a folder too.
    Recursive,
    /// Let links lead out of a folder.
    FollowLinks,
    /// Agree to change a release that an Automation keeps.
    OverrideAutomation,
    /// Run again, or go back to the last success of this release.
    RunAgainOrRollBack { release: String },
    /// Finish by hand what an atomic run could not undo.
    FinishUndoing { release: String },
}

/// The wording of the command line. The library shares it, as its methods are named for the flags.
pub(crate) fn as_flags(remedy: &Remedy) -> Option<String> {
    Some(match remedy {
        Remedy::RunAgain => {
            "nothing was rolled back; run the same command again to continue".into()
        }
        Remedy::RaiseTimeout => "raise it with --timeout".into(),
        Remedy::RaiseLimit { name, amount } => {
            format!("raise it with --limit {name}={amount}, or with limits.{name} in a policy")
        }
        Remedy::ForceConflicts => {
            "to take these fields from that manager, run again with --force-conflicts".into()
        }
        Remedy::GrantRoles => {
            "`host inspect PLUGIN -o rbac` prints the roles that a plugin needs".into()
        }
        Remedy::LogIn => "the server does not accept these credentials; log in again".into(),
        Remedy::LogInToRegistry { host } => format!("run `docker login {host}`"),
        Remedy::TrustRegistry => {
            "--plain-http and --registry-ca are for a registry without public TLS".into()
        }
        Remedy::Consent { policy } => {
            format!("run again with --trust, or with a --policy that holds:\n{policy}")
        }
        Remedy::TakeOver => {
            "choose another name for the release, or take this one over with --trust".into()
        }
        Remedy::CreateNamespace => "choose another with -n, or pass --create-namespace".into(),
        Remedy::ReuseInput => "--reuse-input keeps it".into(),
        Remedy::DeleteKept => "--delete-kept deletes it".into(),
        Remedy::ForceCollateral => "to delete all of that too, pass --force".into(),
        Remedy::Adopt => "a run with --adopt makes it a member".into(),
        Remedy::Replace => "to delete it and create it anew, run again with --replace".into(),
        Remedy::PruneMost => "if that is meant, pass --prune-most".into(),
        Remedy::ConsentToDelete => {
            "to delete them, run again with --trust or under a --policy that allows it".into()
        }
        Remedy::ConsentToPowers => "to agree, run again with --trust, or with a --policy such as \
            `host inspect SOURCE -o policy` prints"
            .into(),
        Remedy::ConsentToLoss => "to accept that, run again with --trust".into(),
        Remedy::AllowLookup { object } => format!("--allow-lookup {object} lets it be read"),
        Remedy::Recursive => "-R reads them too".into(),
        Remedy::FollowLinks => "--follow-links allows that".into(),
        Remedy::OverrideAutomation => {
            "change the Automation instead, or suspend it and run again with --trust".into()
        }
        Remedy::RunAgainOrRollBack { release } => format!(
            "nothing was rolled back; run the same command again to continue, or `host rollback {release}`"
        ),
        Remedy::FinishUndoing { release } => format!(
            "`host history {release}` shows where it stands, and `host rollback` or `host uninstall` goes on"
        ),
        Remedy::Force => "uninstall those first, or pass --force".into(),
    })
}
