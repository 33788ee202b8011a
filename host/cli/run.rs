//! `host run` and `host diff`.

use console::style;

use super::{
    Context,
    args::{Format, RunArgs},
    inspect, terminal,
};
use crate::{
    error::Result,
    progress::{printable, printable_lines},
    run::{Outcome, Run, Settings, output, plan::Plan},
    text::count,
};

pub(super) async fn run(
    mut context: Context,
    args: RunArgs,
    is_diff: bool,
    catch_signals: impl FnOnce(),
) -> Result<u8> {
    let Some(name) = &args.plugin else {
        let mut command = super::command();
        command.build();
        let help = command
            .find_subcommand_mut(if is_diff { "diff" } else { "run" })
            .map(clap::Command::render_help);
        return terminal::print(&help.unwrap_or_default().to_string()).map(|()| 0);
    };
    context.guard_with(&args.guard)?;
    let plugin = context.plugin(name, &args.source).await?;
    if args.help {
        return terminal::print(&inspect::usage(name, &plugin)).map(|()| 0);
    }
    let (input, dry_run) = (args.input.read()?, args.dry_run || is_diff);
    args.out_dir
        .iter()
        .filter(|_| !dry_run)
        .try_for_each(|folder| output::check_writable(&folder.join("file")))?;
    let settings = Settings {
        name: args.name.clone(),
        record: args.record.clone(),
        reuse_input: args.reuse_input,
        create_namespace: args.create_namespace,
        dry_run,
        prune: args.prune,
        delete_kept: args.delete_kept,
        force_conflicts: args.force_conflicts,
        once: args.once,
        ..context.settings.clone()
    };
    catch_signals();
    let outcome = Run {
        plugin,
        input,
        settings,
    }
    .execute()
    .await?;
    match &outcome.plan {
        Some(plan) if is_diff => {
            return show_diff(&context, plan, args.output).map(|()| plan.has_differences().into());
        }
        Some(plan) => show_plan(&context, plan, &outcome, &args),
        None => show_result(&context, &outcome, &args),
    }?;
    Ok(0)
}

fn show_result(
    context: &Context,
    Outcome { output, files, .. }: &Outcome,
    args: &RunArgs,
) -> Result<()> {
    match (&args.out_dir, args.output) {
        _ if files.is_empty() => {}
        (Some(folder), _) => {
            output::write_all(folder, files)?;
            context.settings.reporter.info(format!(
                "wrote {} to {}",
                count(files.len(), "file"),
                folder.display()
            ));
        }
        (None, Some(Format::Json)) => context.settings.reporter.warn(format!(
            "dropped {}; pass --out-dir",
            count(files.len(), "output file")
        )),
        (None, _) => {
            let is_shown = std::io::IsTerminal::is_terminal(&std::io::stdout());
            return files.iter().try_for_each(|(path, contents)| {
                let text = String::from_utf8_lossy(contents);
                let text = if is_shown {
                    printable_lines(&text).into()
                } else {
                    text
                };
                terminal::print(&format!(
                    "---\n# {}\n{text}{}",
                    printable(path),
                    if text.ends_with('\n') { "" } else { "\n" }
                ))
            });
        }
    }
    match args.output {
        None if output.is_null() => Ok(()),
        format => terminal::document(output, format.unwrap_or(Format::Yaml)),
    }
}

fn show_plan(context: &Context, plan: &Plan, outcome: &Outcome, args: &RunArgs) -> Result<()> {
    let changes = plan.changes.iter().map(|change| change.summary());
    let waits = plan
        .assumed_waits
        .iter()
        .map(|wait| format!("assumed: {wait}"));
    let files = outcome
        .files
        .keys()
        .map(|path| format!("would write the file: {path}"));
    let lines: Vec<_> = changes
        .chain(waits)
        .chain(files)
        .map(|line| printable(&line))
        .collect();
    match args.output {
        // With a format, standard output holds the plugin's output alone, as in a real run.
        Some(format) => {
            lines.iter().for_each(|line| context.terminal.line(line));
            terminal::document(&outcome.output, format)?;
        }
        None => terminal::print(
            &lines
                .iter()
                .map(|line| format!("{line}\n"))
                .collect::<String>(),
        )?,
    }
    context.terminal.line("dry run: nothing was written");
    Ok(())
}

fn show_diff(context: &Context, plan: &Plan, format: Option<Format>) -> Result<()> {
    if let Some(format) = format {
        return terminal::document(plan, format);
    }
    plan.assumed_waits.iter().for_each(|wait| {
        context
            .terminal
            .line(format!("assumed: {}", printable(wait)))
    });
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
