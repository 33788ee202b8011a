//! `host inspect` of a plugin. It runs, and even compiles, none of the plugin's code.

use serde_json::{Value, json};

use super::{
    Context,
    args::{Format, InspectArgs, InspectFormat},
    inspect_source, source, terminal,
};
use crate::release::Name;
use crate::{
    base::{
        error::Result,
        format::{json::Fields, yaml},
        progress::{printable, printable_lines},
    },
    plugin::{
        Plugin, World,
        input::Schema,
        permissions::{
            Policy, describe,
            rbac::{self, Roles},
            template::Scope,
        },
    },
};

pub(super) async fn inspect(mut context: Context, args: InspectArgs) -> Result<()> {
    context.set_limits(&args.limit)?;

    if source::is_source(&args.plugin) || args.installer.chart.repo.is_some() {
        return inspect_source::inspect(context, args).await;
    }
    let plugin = match context.plugin(&args.plugin, &args.source).await {
        Err(_) if context.names_chart(&args.plugin, &args.source).await? => {
            return inspect_source::inspect(context, args).await;
        }
        plugin => plugin?,
    };
    match args.output {
        None => terminal::print(&overview(&plugin)),
        Some(InspectFormat::Json) => terminal::document(&facts(&plugin), Format::Json),
        Some(InspectFormat::Yaml) => terminal::document(&facts(&plugin), Format::Yaml),
        Some(InspectFormat::Policy) => terminal::document(&Policy::exactly(&plugin), Format::Yaml),
        Some(InspectFormat::Rbac) => {
            let roles = roles(&context, &plugin, &args).await?;
            terminal::print(&yaml::stream(&rbac::with_bindings(roles, &args.subject)))
        }
    }
}

fn facts(plugin: &Plugin) -> Value {
    json!({
        "digest": plugin.digest(),
        "world": plugin.world().name(),
        "uninstalls": plugin.world() == World::Task { uninstalls: true },
        "bundled": plugin.is_bundled(),
        "manifest": plugin.manifest(),
        "statements": describe::statements(&plugin.manifest().permissions),
    })
}

async fn roles(context: &Context, plugin: &Plugin, args: &InspectArgs) -> Result<Vec<Value>> {
    let session = &context.session;
    let manifest = plugin.manifest();
    let namespace = session.namespace_for(Some(plugin), &*session.connection.endpoint().await)?;
    let input = args
        .input
        .read()?
        .prepare(manifest.schema())
        .map_err(|error| error.hint("the roles depend on the input, so give it as for a run"))?;
    let scope = Scope {
        namespace: &namespace,
        input: &input.full,
    };
    let rules = scope.substitute(&manifest.permissions)?;
    let name = Name::of_run(plugin, args.name.as_deref(), &scope)?;
    let mut roles = Roles::of(&rules);
    if plugin.world() != World::Controller {
        name.add_roles(&mut roles, &namespace, rules.writes());
    } else if rules.writes() {
        name.add_controller_roles(&mut roles, &namespace, &input.given);
    }
    Ok(roles.objects(&format!("kubehost:{namespace}:{}", name.name)))
}

fn overview(plugin: &Plugin) -> String {
    let manifest = plugin.manifest();
    let step = if plugin.world() == (World::Task { uninstalls: true }) {
        ", with an uninstall step"
    } else {
        ""
    };
    let permissions = if manifest.permissions.is_empty() {
        "  none".into()
    } else {
        printable_lines(&describe::text(&manifest.permissions))
    };
    let bundled = if plugin.is_bundled() {
        " (bundled)"
    } else {
        ""
    };
    let mut text = format!(
        "{} {}: {}\n",
        manifest.name,
        manifest.version,
        printable(&manifest.description)
    );
    text += &format!("digest: {}{bundled}\n", plugin.digest());
    text += &format!("world:  {}{step}\n", plugin.world().name());
    if let Some(namespace) = &manifest.default_namespace {
        text += &format!("the run's namespace: {namespace}, unless -n gives another\n");
        if describe::is_system_namespace(namespace) {
            text += "      ! that is one of the control plane's namespaces\n";
        }
    }
    text += &format!("\nInputs:\n{}\n", inputs(manifest.schema()));
    text + &format!("Permissions (! marks what can lead to more than it says):\n{permissions}\n")
}

/// The text of `host run PLUGIN --help`.
pub(super) fn usage(argument: &str, plugin: &Plugin) -> String {
    format!(
        "{}\n\nUsage: host run {argument} [-f FILE]... [--set PATH=VALUE]... [OPTIONS]\n\n\
         Inputs:\n{}\n`host run --help` lists the options.\n",
        printable(&plugin.manifest().description),
        inputs(plugin.manifest().schema()),
    )
}

fn inputs(schema: Schema<'_>) -> String {
    let mut rows = Vec::new();
    add_rows(&mut rows, "", schema);
    if rows.is_empty() {
        "  none\n".into()
    } else {
        terminal::table(rows)
    }
}

fn add_rows(rows: &mut Vec<[String; 3]>, parent: &str, schema: Schema<'_>) {
    for (key, field) in schema.properties() {
        let notes = [
            Some(field.types().join(" or ")).filter(|types| !types.is_empty()),
            schema.requires(key).then(|| "required".into()),
            field.is_secret().then(|| "secret".into()),
            field
                .0
                .get("default")
                .map(|default| format!("default {default}")),
        ];
        let choices = field
            .0
            .get("enum")
            .map(|choices| format!(" One of {choices}."))
            .unwrap_or_default();
        let notes: Vec<String> = notes.into_iter().flatten().collect();
        rows.push([
            format!("  {parent}{key}"),
            notes.join(", "),
            format!("{}{choices}", field.0.text("description")),
        ]);
        add_rows(rows, &format!("{parent}{key}."), field);
        add_rows(rows, &format!("{parent}{key}[]."), field.item());
    }
}
