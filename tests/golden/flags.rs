//! Every command and flag, as `-h` shows them.

use crate::{
    Facts,
    support::{Build, finish},
};

pub fn observe(build: &Build) -> Facts {
    let mut facts = Facts::default();
    add_command(&mut facts, build, &[]);
    facts
}

fn add_command(facts: &mut Facts, build: &Build, command: &[&str]) {
    let help = finish(build.command(command).arg("-h"), "").success();
    let subject = if command.is_empty() {
        "fleetwatch".into()
    } else {
        command.join(" ")
    };
    let listing = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    for name in listing
        .filter_map(|line| line[2..].split(' ').next())
        .filter(|name| !["", "help"].contains(name))
    {
        facts.add(&subject, format!("command {name}"));
        add_command(facts, build, &[command, &[name]].concat());
    }
    let mut positions = 1..;
    for entry in entries(&help) {
        let (usage, text) = entry.split_once("  ").unwrap_or((&entry, ""));
        let words: Vec<_> = usage.split([',', ' ']).collect();
        let name = match words.iter().find(|word| word.starts_with("--")) {
            Some(&"--help") => continue,
            Some(flag) => flag.to_string(),
            None => format!("argument {}", positions.next().unwrap()),
        };
        let subject = format!("{subject} {name}");
        facts.add(
            &subject,
            if usage.contains(['<', '[']) {
                "takes a value"
            } else {
                "switch"
            },
        );
        if usage.starts_with('-') && !usage.starts_with("--") {
            facts.add(&subject, format!("short {}", words[0]));
        }
        add_notes(
            facts,
            &subject,
            &text.split_whitespace().collect::<Vec<_>>().join(" "),
        );
    }
}

/// Each flag or argument, with its wrapped lines joined.
fn entries(help: &str) -> Vec<String> {
    let mut entries = Vec::<String>::new();
    for line in help.lines() {
        let text = line.trim_start();
        match (line.len() - text.len(), entries.last_mut()) {
            (2..=6, _) if text.starts_with(['-', '<', '[']) => entries.push(text.into()),
            (7.., Some(entry)) => *entry += line,
            _ => {}
        }
    }
    entries
}

/// What stands in brackets, such as `[default: 30s]`. A default that is told in words may be reworded.
fn add_notes(facts: &mut Facts, subject: &str, text: &str) {
    for (label, values) in text
        .split('[')
        .skip(1)
        .filter_map(|rest| rest.split_once(']')?.0.split_once(": "))
    {
        let label = match label {
            "env" | "default" if !values.replace(", ", ",").contains(' ') => label,
            "alias" | "aliases" => "alias",
            "possible values" => "accepts",
            _ => continue,
        };
        for value in values.split(", ") {
            facts.add(subject, format!("{label} {}", value.trim_end_matches('=')));
        }
    }
}
