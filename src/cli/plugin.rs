//! Completions, for a shell and for kubectl, which runs the binary as `kubectl fleetwatch`.

use clap::{Arg, Command, ValueHint, builder::StyledStr};
use clap_complete::Shell;

use super::arguments::{find_flag, flag_awaiting_value};
use crate::usage::Invocation;

/// A script that completes the name that the shell finds on `PATH`.
pub fn completions(shell: Shell, mut program: Command) -> String {
    let (name, alias) = match (Invocation::current(), shell) {
        (Invocation::Standalone, _) => ("fleetwatch", ""),
        // clap's script for bash loses the subcommands of a name with a hyphen.
        (_, Shell::Bash) => (
            "fleetwatch",
            "complete -F _fleetwatch -o bashdefault -o default kubectl-fleetwatch\n",
        ),
        _ => ("kubectl-fleetwatch", ""),
    };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, name, &mut script);
    String::from_utf8_lossy(&script).into_owned() + alias
}

/// The last line of an answer is one of Cobra's directives, which say what to offer if there are no candidates.
const OFFER_FILES: &str = ":0\n";
const OFFER_NOTHING: &str = ":4\n";

/// The answer to kubectl: a line for each candidate for the last word, with its description after a tab.
pub fn complete(mut program: Command, words: &[String]) -> String {
    program.build();
    let Some((partial, before)) = words.split_last() else {
        return OFFER_NOTHING.into();
    };
    let mut command = &program;
    let mut awaiting_value = None;
    for word in before {
        if awaiting_value.take().is_none() {
            command = command.find_subcommand(word).unwrap_or(command);
            awaiting_value = flag_awaiting_value(command, word);
        }
    }

    match (awaiting_value, partial.split_once('=')) {
        (Some(flag), _) => values(Some(flag), partial),
        (None, Some((flag, value))) if flag.starts_with('-') => {
            values(find_flag(command, flag), value)
        }
        _ if partial.starts_with('-') => {
            let flags = command.get_arguments().filter(|flag| !flag.is_hide_set());
            matching(
                flags.filter_map(|flag| Some((format!("--{}", flag.get_long()?), flag.get_help()))),
                partial,
            )
        }
        _ if command.has_subcommands() => {
            let commands = command
                .get_subcommands()
                .filter(|command| !command.is_hide_set());
            matching(
                commands.map(|command| (command.get_name().into(), command.get_about())),
                partial,
            )
        }
        _ => values(command.get_positionals().next(), partial),
    }
}

fn values(argument: Option<&Arg>, partial: &str) -> String {
    let Some(argument) = argument else {
        return OFFER_NOTHING.into();
    };
    let is_path = matches!(argument.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath)
        // As in `[NAME=]PATH`, which has a parser of its own.
        || argument.get_value_names().into_iter().flatten().any(|name| name.ends_with("PATH"));
    if is_path {
        return OFFER_FILES.into();
    }
    let values = argument.get_possible_values();
    let visible = values.iter().filter(|value| !value.is_hide_set());
    matching(
        visible.map(|value| (value.get_name().into(), value.get_help())),
        partial,
    )
}

fn matching<'a>(
    candidates: impl Iterator<Item = (String, Option<&'a StyledStr>)>,
    partial: &str,
) -> String {
    let line = |(name, help): (String, Option<&StyledStr>)| match help {
        Some(help) => format!(
            "{name}\t{}\n",
            help.to_string().lines().next().unwrap_or_default()
        ),
        None => name + "\n",
    };
    candidates
        .filter(|(name, _)| name.starts_with(partial))
        .map(line)
        .collect::<String>()
        + OFFER_NOTHING
}
