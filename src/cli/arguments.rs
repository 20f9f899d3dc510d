//! Lets flags come before the command, as kubectl does.

use std::ffi::OsString;

use clap::{Arg, Command};

/// Moves the command to the front, as in `-n staging get hc`. `arguments` begins with the program's name.
pub fn command_first(program: &Command, mut arguments: Vec<OsString>) -> Vec<OsString> {
    let text = |at: usize| {
        arguments
            .get(at)
            .and_then(|argument| argument.to_str())
            .unwrap_or_default()
    };
    let is_command = |&at: &usize| {
        // In `-n status get hc`, `status` is a namespace.
        program
            .find_subcommand(text(at))
            .is_some_and(|command| flag_awaiting_value(command, text(at - 1)).is_none())
    };
    if text(1).starts_with('-')
        && let Some(at) = (2..arguments.len()).find(is_command)
    {
        arguments[1..=at].rotate_right(1);
    }
    arguments
}

/// The flag that a word such as `--spoke` or `-n` is, if the next word is its value.
pub fn flag_awaiting_value<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    find_flag(command, word).filter(|flag| {
        flag.get_action().takes_values()
            && flag.get_num_args().is_none_or(|count| count.takes_values())
            && !flag.is_require_equals_set()
    })
}

pub fn find_flag<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|flag| {
        flag.get_long()
            .is_some_and(|long| word.strip_prefix("--") == Some(long))
            || flag
                .get_short()
                .is_some_and(|short| word == format!("-{short}"))
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn only_a_command_is_moved() {
        for (typed, meant) in [
            ("-s url -o json get hc", "get -s url -o json hc"),
            ("-n status -A get hc", "get -n status -A hc"),
            (
                "--version 4.19 --stuck get hc",
                "get --version 4.19 --stuck hc",
            ),
            ("get hc status", "get hc status"),
            ("--version", "--version"),
        ] {
            let arguments = |line: &str| {
                format!("fleetwatch {line}")
                    .split(' ')
                    .map(OsString::from)
                    .collect::<Vec<_>>()
            };
            assert_eq!(
                command_first(&Cli::command(), arguments(typed)),
                arguments(meant)
            );
        }
    }
}
