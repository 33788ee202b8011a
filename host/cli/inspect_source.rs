//! `host inspect` of a source: what it would write and what that could do, without a cluster.

use serde_json::json;

use super::{
    Context,
    args::{Format, InspectArgs, InspectFormat},
    source::Source,
    terminal,
};
use crate::{
    action::{Run, least},
    base::{
        error::Result,
        format::{json, yaml},
        progress::printable_lines,
        text::{count, first_few},
    },
    k8s::{
        kinds,
        powers::{self, Claim, Unknown},
    },
    plugin::permissions::{rbac, template::Scope},
    release::{Name, proposal::Review},
};

/// The release's name, unless one is given. Helm's own templates use it too.
const ANY_RELEASE: &str = "release-name";

pub(super) async fn inspect(context: Context, args: InspectArgs) -> Result<()> {
    let source = Source {
        name: &args.plugin,
        installer: &args.installer,
        content: &args.content,
        input: &args.input,
        registry: &args.source,
    };
    let installer = context.installer(&source).await?;
    let session = &context.session;
    let manifest = installer.plugin.manifest();
    let namespace = session.namespace_for(
        Some(&installer.plugin),
        &*session.connection.endpoint().await,
    )?;
    let scope = Scope {
        namespace: &namespace,
        input: &installer.input.prepare(manifest.schema())?.full,
    };
    let asked = scope.substitute(&manifest.permissions)?;
    let name = Name::new(args.name.as_deref().unwrap_or(ANY_RELEASE).into(), None)?;

    let mut options = installer.options;
    options.name = Some(name.name.clone());
    options.dry_run = true;
    options.offline = !args.live;
    options.create_namespace = true;
    let mut quiet = session.clone();
    quiet.reporter = session.reporter.with_warnings_only();
    let run = Run {
        plugin: installer.plugin.clone(),
        input: installer.input,
        session: quiet,
        options,
    };
    let review = run.start().await?.review.unwrap_or_default();
    let redactor = &session.reporter.redactor;
    let format = match args.output {
        None => return terminal::print(&printable_lines(&redactor.text(&overview(&review)))),
        Some(InspectFormat::Json) => Format::Json,
        Some(InspectFormat::Yaml) => Format::Yaml,
        Some(InspectFormat::Policy) => {
            warn_of_unknown_roles(&context, &review);
            return terminal::document(&least::policy(&review, &asked, &namespace)?, Format::Yaml);
        }
        Some(InspectFormat::Rbac) => {
            warn_of_roles(&context, &review, &args);
            let roles = least::roles(&review, &asked, &name, &namespace);
            return terminal::print(&yaml::stream(&rbac::with_bindings(roles, &args.subject)));
        }
    };
    let objects: Vec<_> = review.objects.iter().map(|object| &object.target).collect();
    let facts = json!({
        "objects": objects,
        "powers": redactor.value(json::value_of(&review.findings)),
        "lookups": review.lookups,
        "unchecked": review.unchecked,
    });
    terminal::document(&facts, format)
}

fn overview(review: &Review) -> String {
    let mut kinds = std::collections::BTreeMap::<&str, usize>::new();
    for object in &review.objects {
        *kinds.entry(&object.target.kind).or_default() += 1;
    }
    let kinds: Vec<String> = kinds
        .iter()
        .map(|(kind, number)| format!("{number} {kind}"))
        .collect();
    let mut text = format!(
        "{}: {}\n\n",
        count(review.objects.len(), "object"),
        kinds.join(", ")
    );
    text += "Powers, the worst first (! marks the alarming ones):\n";
    for line in powers::summary(&review.findings) {
        text += &format!("  {line}\n");
    }
    if review.findings.is_empty() {
        text += "  none\n";
    }
    if !review.lookups.is_empty() {
        text += &format!("\nIt looks up: {}\n", first_few(&review.lookups, 10));
    }
    text + "\n"
}

fn warn_of_unknown_roles(context: &Context, review: &Review) {
    let mut roles = Vec::new();
    for finding in &review.for_ceiling {
        if let Claim::Unknown(Unknown::Rules { role, .. }) = &finding.claim {
            roles.push(role);
        }
    }
    if !roles.is_empty() {
        context.session.reporter.warn(format!(
            "the rules of {} are not known, so this policy lets any be granted; --live reads them \
             from the cluster",
            first_few(roles, 5)
        ));
    }
}

fn warn_of_roles(context: &Context, review: &Review, args: &InspectArgs) {
    let reporter = &context.session.reporter;
    if args.name.is_none() {
        reporter.warn(format!(
            "these roles are for a release named {ANY_RELEASE:?}; give yours with --name"
        ));
    }
    let targets = review.objects.iter().map(|object| &object.target);
    let namespaces = first_few(
        targets.filter(|target| target.group_kind() == kinds::NAMESPACE),
        5,
    );
    if !namespaces.is_empty() {
        reporter.warn(format!(
            "a Role needs its namespace, so create these first: {namespaces}"
        ));
    }
}
