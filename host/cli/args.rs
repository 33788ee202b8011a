//! The commands and their flags.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand, ValueEnum, builder::FalseyValueParser};

use super::{
    chart::TemplateArgs,
    history::{GetArgs, RollbackArgs},
    install::InstallArgs,
    source::{ContentArgs, InstallerArgs},
    stack::{DownArgs, UpArgs},
};
use crate::{
    action::authoring::Language, base::format::units::parse_duration,
    plugin::permissions::rbac::Subject, release::history::MOST_REVISIONS,
};

/// Runs sandboxed WebAssembly components that automate Kubernetes.
#[derive(Parser)]
#[command(name = "host", version, max_term_width = 120)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    /// Show every request, and plugins' debug lines
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Install or upgrade a source as a release, wait until it is ready, and prune
    Install(Box<InstallArgs>),
    /// Print what a Helm chart renders to, without a cluster
    Template(Box<TemplateArgs>),
    /// Run a plugin. With a plugin and --help, list its inputs
    #[command(disable_help_flag = true)]
    Run(RunArgs),
    /// Show what a run would change. Exits with 1 if there are differences, and 2 or more on
    /// failure
    #[command(disable_help_flag = true)]
    Diff(RunArgs),
    /// List releases
    List {
        /// In every namespace
        #[arg(short = 'A', long)]
        all_namespaces: bool,
        /// Print a document instead of a table
        #[arg(short, long)]
        output: Option<Format>,
    },
    /// Show a release's last run, and whether each member is ready
    Status {
        release: String,
        /// Print a document instead of a table
        #[arg(short, long)]
        output: Option<Format>,
        /// Exit with 1 unless the last run succeeded and each member is there, unchanged and ready
        #[arg(long)]
        check: bool,
    },
    /// List a release's revisions
    History {
        release: String,
        /// Print a document instead of a table
        #[arg(short, long)]
        output: Option<Format>,
    },
    /// Show a revision's input, objects, powers or notes, or how they differ from another's
    Get(GetArgs),
    /// Run an earlier revision of a release again
    Rollback(RollbackArgs),
    /// Delete what a release brought into being
    Uninstall(UninstallArgs),
    /// Install or upgrade the releases of a stack, each after those that it depends on
    Up(UpArgs),
    /// Uninstall the releases of a stack, in reverse
    Down(DownArgs),
    /// Show a plugin's inputs and permissions, or the objects and powers of a source
    Inspect(InspectArgs),
    /// Write a small working plugin into a new folder
    New {
        #[arg(
            default_value_if("update", "true", "."),
            required = false,
            required_unless_present = "update"
        )]
        dir: PathBuf,
        /// The language to write it in
        #[arg(long, required_unless_present = "update")]
        lang: Option<Language>,
        /// Start a controller, and not a task
        #[arg(long)]
        controller: bool,
        /// Only replace the copy of the SDK in an existing plugin's folder with this host's
        #[arg(long, conflicts_with = "controller")]
        update: bool,
    },
    /// Build the plugin in a folder
    Build {
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Where to write the component [default: DIR/plugin.wasm]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Check a plugin against the cases in DIR/tests, with no cluster
    Test {
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// The plugin to check [default: DIR/plugin.wasm]
        #[arg(long)]
        plugin: Option<String>,
    },
    /// Attach a manifest to a component
    Pack {
        wasm: PathBuf,
        /// The manifest, in YAML or JSON
        #[arg(long, value_name = "FILE")]
        manifest: PathBuf,
        /// Where to write the plugin
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Upload a plugin to an OCI registry, and print its pinned reference
    Push {
        file: String,
        #[arg(value_name = "oci://REF")]
        reference: String,
        #[command(flatten)]
        registry: RegistryArgs,
    },
    /// Download a plugin from an OCI registry, and print its pinned reference
    Pull {
        #[arg(value_name = "oci://REF")]
        reference: String,
        /// Where to write it [default: NAME.wasm]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        source: SourceArgs,
    },
    /// Run the cluster's Automations, each as its own service account. With -n, only those of that
    /// namespace
    Serve(ServeArgs),
    /// Print the CRDs, roles and Deployment for `host serve`. With -n, for that namespace alone
    Manifests {
        /// The image to run
        #[arg(long, value_name = "REF", default_value = concat!("localhost/kubehost:", env!("CARGO_PKG_VERSION")))]
        image: String,
        /// For the shard that serves the Automations with these labels
        #[arg(long, value_name = "LABELS")]
        selector: Option<String>,
    },
    /// The child process of `host serve`
    #[command(hide = true)]
    Compile { stack: usize, memory: u64 },
    /// Print the JSON Schema of a file format
    Schema { format: Document },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Format {
    Json,
    Yaml,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum InspectFormat {
    Json,
    Yaml,
    /// The policy that allows exactly this plugin
    Policy,
    /// The least Roles and ClusterRole that it needs
    Rbac,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Document {
    /// A test case, for `host test`
    Case,
    Manifest,
    Policy,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct ClusterArgs {
    /// The kubeconfig to use, in place of $KUBECONFIG or ~/.kube/config
    // Not a `PathBuf`, which may not be empty.
    #[arg(long, global = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    pub kubeconfig: Option<std::ffi::OsString>,
    /// The kubeconfig's context to use
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The run's namespace, where its release lives
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// Act as this user
    #[arg(long = "as", global = true, value_name = "USER")]
    pub as_user: Option<String>,
    /// Act as a member of this group; may be repeated
    #[arg(long, global = true, value_name = "GROUP", requires = "as_user")]
    pub as_group: Vec<String>,
    /// How long to wait for one reply; 0 for no end [default: 1m]
    #[arg(long, global = true, value_name = "DURATION", value_parser = parse_request_timeout)]
    pub request_timeout: Option<Duration>,
}

/// kubectl takes a bare number as seconds.
fn parse_request_timeout(text: &str) -> Result<Duration, String> {
    text.parse::<u32>()
        .map(|seconds| Duration::from_secs(seconds.into()))
        .or_else(|_| parse_duration(text))
}

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub(super) struct InputArgs {
    /// A YAML or JSON file, or - for standard input; later ones win
    #[arg(short, long = "file", alias = "values", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Set one field, over the files
    #[arg(long, value_name = "PATH=VALUE")]
    pub set: Vec<String>,
    /// Set one field to a file's text
    #[arg(long, value_name = "PATH=FILE")]
    pub set_file: Vec<String>,
    /// Set a secret field from a file or an environment variable
    #[arg(long, value_name = "PATH=@FILE|PATH=env:VAR")]
    pub secret: Vec<String>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Registry")]
pub(super) struct RegistryArgs {
    /// Speak to the registry without TLS
    #[arg(long)]
    pub plain_http: bool,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    pub registry_ca: Option<PathBuf>,
}

#[derive(Args, Default)]
pub(super) struct SourceArgs {
    #[command(flatten)]
    pub registry: RegistryArgs,
    /// Demand a cosign signature by this public key
    #[arg(long, value_name = "PUBLIC_KEY")]
    pub key: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Permissions and limits")]
pub(super) struct GuardArgs {
    /// Allow only what this policy allows
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Consent to what the plugin asks for; never overrides a policy
    #[arg(long)]
    pub trust: bool,
    /// Start on the faster but younger compiler; for plugins that you wrote yourself
    #[arg(long, env = "KUBEHOST_FAST_START", value_parser = FalseyValueParser::new())]
    pub fast_start: bool,
    /// Append one JSON line for each cluster call
    #[arg(long, value_name = "FILE")]
    pub audit_log: Option<PathBuf>,
    /// Set a limit, such as memory=512Mi or compute=1m; may be repeated
    #[arg(long, value_name = "NAME=AMOUNT")]
    pub limit: Vec<String>,
    /// Bound the whole run
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// How long a killed run keeps others waiting, in seconds [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=3600))]
    pub lease_seconds: Option<u64>,
}

/// What `host run` and `host install` have in common.
#[derive(Args)]
pub(super) struct ApplyArgs {
    /// Write nothing, and list what would be written
    #[arg(long)]
    pub dry_run: bool,
    /// Run only the plan for which a preview gave this digest
    #[arg(long, value_name = "DIGEST")]
    pub expect: Option<String>,
    /// Start from the input of the last successful run
    #[arg(long)]
    pub reuse_input: bool,
    /// Create the run's namespace if it is missing
    #[arg(long)]
    pub create_namespace: bool,
    /// Make the existing objects that the run applies members of its release
    #[arg(long)]
    pub adopt: bool,
    /// Delete and create anew a member that cannot be changed in place, unless it holds data
    #[arg(long)]
    pub replace: bool,
    /// Take fields from other managers
    #[arg(long)]
    pub force_conflicts: bool,
    /// If the run fails, roll back to the last success, or uninstall a first install
    #[arg(long)]
    pub atomic: bool,
    #[command(flatten)]
    pub history: HistoryArgs,
}

#[derive(Args)]
pub(super) struct HistoryArgs {
    /// How many revisions to keep, beside the last success [default: 10]
    #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(u8).range(1..=i64::from(MOST_REVISIONS)))]
    pub history_max: Option<u8>,
}

#[derive(Args)]
pub(super) struct RunArgs {
    /// A file, the name of a bundled plugin, or oci://REF
    #[arg(required_unless_present = "help")]
    pub plugin: Option<String>,
    /// The release's name
    #[arg(long, value_name = "RELEASE")]
    pub name: Option<String>,
    /// Hand the task these files: a file, a folder, an archive, a URL, or - for standard input
    #[arg(long = "files", value_name = "SOURCE")]
    pub tree: Option<String>,
    /// Write the plugin's output files here
    #[arg(long, value_name = "DIR")]
    pub out_dir: Option<PathBuf>,
    /// After a success, delete the members that this run did not apply
    #[arg(long)]
    pub prune: bool,
    /// Let --prune also delete Namespaces, CRDs, volumes and their claims
    #[arg(long, requires = "prune")]
    pub delete_kept: bool,
    /// Let --prune also delete what others depend on, or have taken over
    #[arg(long, requires = "prune")]
    pub force: bool,
    /// Let --prune delete most of the release without asking
    #[arg(long, requires = "prune")]
    pub prune_most: bool,
    /// Make --prune let go of members instead of deleting them
    #[arg(long, requires = "prune", conflicts_with = "delete_kept")]
    pub keep_objects: bool,
    /// End a controller when nothing is left to do
    #[arg(long)]
    pub once: bool,
    /// Save the plugin's calls as a case for `host test`
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Print the result alone, in this format
    #[arg(short, long)]
    pub output: Option<Format>,
    /// Print help, or the plugin's inputs
    #[arg(short, long)]
    pub help: bool,
    #[command(flatten)]
    pub apply: ApplyArgs,
    #[command(flatten)]
    pub content: ContentArgs,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub guard: GuardArgs,
    #[command(flatten)]
    pub source: SourceArgs,
}

#[derive(Args)]
pub(super) struct UninstallArgs {
    pub release: String,
    /// The plugin whose uninstall step runs [default: the recorded one, if it is at hand]
    #[arg(long)]
    pub plugin: Option<String>,
    /// Skip the plugin's uninstall step, and so a chart's delete hooks
    #[arg(long, conflicts_with = "plugin")]
    pub no_hooks: bool,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
    /// Only show the plan
    #[arg(long)]
    pub dry_run: bool,
    /// Also delete Namespaces, CRDs, volumes and their claims
    #[arg(long)]
    pub delete_kept: bool,
    /// Also delete what others depend on, or have taken over
    #[arg(long)]
    pub force: bool,
    /// Delete only the release's record, and let go of its members
    #[arg(long, conflicts_with_all = ["delete_kept", "plugin"])]
    pub keep_objects: bool,
    #[command(flatten)]
    pub guard: GuardArgs,
    #[command(flatten)]
    pub source: SourceArgs,
}

#[derive(Args)]
pub(super) struct ServeArgs {
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    pub listen: std::net::SocketAddr,
    /// Serve only the Automations with these labels, under a Lease of their own
    #[arg(long, value_name = "LABELS")]
    pub selector: Option<String>,
    /// How many runs and reconciles may be under way, over all namespaces
    #[arg(long, value_name = "NUMBER", default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..))]
    pub concurrent_runs: u16,
    /// How much memory all plugins together may have
    #[arg(long, value_name = "SIZE", default_value = "1Gi", value_parser = crate::base::format::units::parse_size)]
    pub memory_budget: u64,
    /// How long a dead leader or run keeps others waiting, in seconds [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=3600))]
    pub lease_seconds: Option<u64>,
    #[command(flatten)]
    pub registry: RegistryArgs,
}

#[derive(Args)]
pub(super) struct InspectArgs {
    /// A plugin as for `host run`, or a source as for `host install`
    #[arg(value_name = "PLUGIN|SOURCE")]
    pub plugin: String,
    /// Print a document instead of text
    #[arg(short, long)]
    pub output: Option<InspectFormat>,
    /// The release's name
    #[arg(long, value_name = "RELEASE")]
    pub name: Option<String>,
    /// With -o rbac, also bind the roles to serviceaccount:NAMESPACE/NAME, user:NAME or group:NAME
    #[arg(long, value_name = "KIND:NAME")]
    pub subject: Vec<Subject>,
    /// For a source: ask the cluster for what cannot be known without it
    #[arg(long)]
    pub live: bool,
    /// Set a limit, such as componentSize=128Mi
    #[arg(long, value_name = "NAME=AMOUNT")]
    pub limit: Vec<String>,
    #[command(flatten)]
    pub installer: InstallerArgs,
    #[command(flatten)]
    pub content: ContentArgs,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub source: SourceArgs,
}
