//! Writing to a terminal or a pipe.

use std::{
    io::{self, Write},
    sync::LazyLock,
    time::Duration,
};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use anyhow::Result;
use serde::Serialize;

pub use super::table::table;
use crate::{logging, model::Health};

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum OutputFormat {
    #[default]
    #[value(alias = "wide")]
    Table,
    Json,
    Yaml,
}

#[derive(Serialize)]
pub struct Items<T> {
    pub items: Vec<T>,
}

impl OutputFormat {
    /// Prints `value` as JSON or YAML, or prints `table(value)`.
    pub fn print<T: Serialize>(self, value: &T, table: impl FnOnce(&T) -> String) -> Result<()> {
        print(&match self {
            Self::Table => table(value),
            Self::Json => escape_json(&serde_json::to_string_pretty(value)?) + "\n",
            Self::Yaml => serde_saphyr::to_string(value)?,
        })
    }
}

/// The same JSON, with the control characters escaped that JSON allows unescaped.
pub fn escape_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{9f}' => escaped += &format!("\\u{:04x}", u32::from(character)),
            _ => escaped.push(character),
        }
    }
    escaped
}

pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())?;
    Ok(out.flush()?)
}

pub fn error(message: &str) {
    print_stderr("error", message);
}

pub fn warning(message: &str) {
    print_stderr("warning", message);
}

pub fn note(message: &str) {
    print_stderr("note", message);
}

fn print_stderr(level: &str, message: &str) {
    logging::write_stderr(&format!("{level}: {}\n", escape(message)));
}

/// Users' text on one line, with the characters that could control a terminal escaped.
pub fn escape(text: &str) -> String {
    let mut safe = String::new();
    for character in text.trim_end().chars() {
        match character {
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => safe.extend(character.escape_unicode()),
            _ if character.is_control() => safe.extend(character.escape_default()),
            _ => safe.push(character),
        }
    }
    safe
}

/// The start of a message, which can be 32 KiB long. `-o json` shows all of it.
pub fn truncate(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(240)];
    if start.len() < text.len() { format!("{start}…") } else { text.trim().to_owned() }
}

/// A duration, written as kubectl writes an age.
pub fn age(span: Duration) -> String {
    match span.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Bad,
    Good,
    Warning,
    Busy,
}

impl From<Health> for Tone {
    fn from(health: Health) -> Self {
        match health {
            Health::Healthy => Self::Good,
            Health::Progressing | Health::Provisioning | Health::Deleting => Self::Busy,
            Health::Degraded | Health::Unknown => Self::Warning,
            Health::Unavailable => Self::Bad,
        }
    }
}

impl Tone {
    /// `text`, escaped, and coloured if stdout is a terminal that allows colour.
    pub fn paint(self, text: &str) -> String {
        static USE_COLOUR: LazyLock<bool> = LazyLock::new(|| AutoStream::choice(&io::stdout()) != ColorChoice::Never);
        let style = Style::new().fg_color(self.colour().filter(|_| *USE_COLOUR).map(Into::into));
        format!("{style}{}{style:#}", escape(text))
    }

    fn colour(self) -> Option<AnsiColor> {
        match self {
            Self::Plain => None,
            Self::Bad => Some(AnsiColor::Red),
            Self::Good => Some(AnsiColor::Green),
            Self::Warning => Some(AnsiColor::Yellow),
            Self::Busy => Some(AnsiColor::Cyan),
        }
    }
}

pub struct Cell(pub Tone, pub String);

impl<T: ToString> From<T> for Cell {
    fn from(text: T) -> Self {
        Self(Tone::Plain, text.to_string())
    }
}
