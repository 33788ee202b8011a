//! `host run` and `host diff`.

use std::io::IsTerminal;

use console::style;

use super::{
    Context,
    args::{Format, RunArgs},
    inspect, install, source, terminal,
};
use crate::{
    action::{Outcome, Run, RunOptions, plan::Plan},
    base::{
        error::Result,
        output::{self, Files},
        progress::{printable, printable_lines},
        text::count,
    },
    plugin::{
        files::{Fetch, Tree},
        permissions::consent::Consent,
    },
    release::RemovalOptions,
};

/// Gives the exit code.
pub(super) async fn run(mut context: Context, args: RunArgs, is_diff: bool) -> Result<u8> {
    let Some(name) = &args.plugin else {
        print_help(if is_diff { "diff" } else { "run" })?;
        return Ok(0);
    };
    context.guard_with(&args.guard)?;
    let plugin = context.plugin(name, &args.source).await?;
    if args.help {
        terminal::print(&inspect::usage(name, &plugin))?;
        return Ok(0);
    }
    // Any other plugin may well do without a cluster.
    if plugin.manifest().permissions.writes() {
        context.connect_ahead().await;
    }
    let input = args.input.read()?;
    let mut files = Tree::default();
    let mut files_source = None;
    if let Some(tree) = &args.tree {
        // Here --key is for the plugin.
        let fetch = Fetch {
            key: None,
            ..context.fetch(&args.content, &args.source)?
        };
        files = context
            .session
            .bounded(fetch.source(tree.as_str().into()))
            .await?;
        files_source = source::as_recorded(tree, args.record.as_ref());
    }
    let options = RunOptions {
        name: args.name.clone(),
        record: args.record.clone(),
        files_source,
        prune: args.prune,
        removal: RemovalOptions {
            delete_kept: args.delete_kept,
            force: args.force,
            keep_objects: args.keep_objects,
        },
        // A preview only warns.
        consent_to_prune_most: if args.apply.dry_run || is_diff {
            Consent::Withheld
        } else {
            context.consent(args.prune_most)
        },
        once: args.once,
        ..args.apply.onto(args.content.options(files)?, is_diff)
    };
    if let Some(folder) = &args.out_dir
        && !options.dry_run
    {
        output::check_writable(&folder.join("file"))?;
    }
    context.catch_signals();
    let run = Run {
        plugin,
        input,
        session: context.session.clone(),
        options,
    };
    let outcome = context.start(run, &args.source).await?;
    match &outcome.plan {
        Some(plan) if is_diff => {
            show_diff(&context, plan, args.output)?;
            return Ok(plan.has_differences().into());
        }
        Some(plan) => show_plan(&context, plan, &outcome, args.output)?,
        None => show_result(&context, &outcome, &args)?,
    }
    Ok(0)
}

fn print_help(subcommand: &str) -> Result<()> {
    let mut command = super::command();
    command.build();
    let help = command
        .find_subcommand_mut(subcommand)
        .map(clap::Command::render_help);
    terminal::print(&help.unwrap_or_default().to_string())
}

fn show_result(context: &Context, outcome: &Outcome, args: &RunArgs) -> Result<()> {
    let reporter = &context.session.reporter;
    for line in install::change_lines(outcome) {
        reporter.info(line);
    }
    let files = &outcome.files;
    if !files.is_empty() {
        if let Some(folder) = &args.out_dir {
            output::write_all(folder, files)?;
            reporter.info(format!(
                "wrote {} to {}",
                count(files.len(), "file"),
                folder.display()
            ));
        } else if args.output == Some(Format::Json) {
            reporter.warn(format!(
                "dropped {}; pass --out-dir",
                count(files.len(), "output file")
            ));
        } else {
            return print_files(files);
        }
    }
    if args.output.is_none() && outcome.output.is_null() {
        return Ok(());
    }
    terminal::document(&outcome.output, args.output.unwrap_or(Format::Yaml))
}

/// Prints them as one stream of YAML documents.
fn print_files(files: &Files) -> Result<()> {
    for (path, contents) in files {
        let mut text = String::from_utf8_lossy(contents).into_owned();
        if std::io::stdout().is_terminal() {
            text = printable_lines(&text);
        }
        if !text.ends_with('\n') {
            text.push('\n');
        }
        terminal::print(&format!("---\n# {}\n{text}", printable(path)))?;
    }
    Ok(())
}

/// What a preview of a proposal starts with.
fn new_powers(plan: &Plan) -> Vec<String> {
    let new = plan.new_powers_summary.iter();
    new.map(|line| format!("new power: {line}")).collect()
}

/// The powers, but for the lines that [`new_powers`] has shown as they are.
fn other_powers(plan: &Plan) -> Vec<String> {
    let mut lines = plan.powers_summary.clone();
    lines.retain(|line| !plan.new_powers_summary.contains(line));
    lines.iter().map(|line| format!("power: {line}")).collect()
}

/// What a preview of a proposal ends with.
fn closing_lines(plan: &Plan) -> Vec<String> {
    let mut lines: Vec<String> = plan
        .unchecked
        .iter()
        .map(|what| format!("unchecked: {what}"))
        .collect();
    if plan.is_of_proposal() {
        lines.push(format!("digest: {}", plan.digest));
    }
    lines
}

pub(super) fn plan_lines(plan: &Plan, outcome: &Outcome) -> Vec<String> {
    let mut lines = new_powers(plan);
    lines.extend(plan.changes.iter().map(|change| change.summary()));
    lines.extend(other_powers(plan));
    lines.extend(
        plan.assumed_waits
            .iter()
            .map(|wait| format!("assumed: {wait}")),
    );
    lines.extend(
        outcome
            .files
            .keys()
            .map(|path| format!("would write the file: {path}")),
    );
    lines.extend(closing_lines(plan));
    lines
}

pub(super) fn show_plan(
    context: &Context,
    plan: &Plan,
    outcome: &Outcome,
    format: Option<Format>,
) -> Result<()> {
    for line in plan_lines(plan, outcome) {
        // With a format, standard output holds the plugin's output alone, as in a real run.
        match format {
            Some(_) => context.terminal.line(printable(&line)),
            None => terminal::print(&format!("{}\n", printable(&line)))?,
        }
    }
    if let Some(format) = format {
        terminal::document(&outcome.output, format)?;
    }
    context.terminal.line("dry run: nothing was written");
    Ok(())
}

pub(super) fn show_diff(context: &Context, plan: &Plan, format: Option<Format>) -> Result<()> {
    if let Some(format) = format {
        return terminal::document(plan, format);
    }
    for wait in &plan.assumed_waits {
        context
            .terminal
            .line(format!("assumed: {}", printable(wait)));
    }
    if !plan.has_differences() {
        for line in closing_lines(plan) {
            context.terminal.line(printable(&line));
        }
        return Ok(());
    }
    for line in [new_powers(plan), other_powers(plan), closing_lines(plan)].concat() {
        terminal::print(&format!("# {}\n", printable(&line)))?;
    }
    for change in plan.changes.iter().filter(|change| !change.diff.is_empty()) {
        let mut text = format!(
            "{}\n",
            style(format!("# {}", printable(&change.summary()))).bold()
        );
        for line in change.diff.lines().map(printable) {
            let coloured = match line.chars().next() {
                Some('+') => style(line).green(),
                Some('-') => style(line).red(),
                Some('@') => style(line).cyan(),
                _ => style(line),
            };
            text += &format!("{coloured}\n");
        }
        terminal::print(&text)?;
    }
    Ok(())
}
