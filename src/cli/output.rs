//! Writing to a terminal or a pipe.

use std::{
    io::{self, BufWriter, Write},
    sync::LazyLock,
    time::Duration,
};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use anyhow::Result;
use regex::Regex;
use serde::Serialize;

pub use super::table::table;
pub use crate::model::{escape, escape_but_layout};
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
        let mut out = BufWriter::new(io::stdout().lock());
        match self {
            Self::Table => out.write_all(table(value).as_bytes())?,
            Self::Json => {
                serde_json::to_writer_pretty(JsonEscaper(&mut out), value)
                    .map_err(io::Error::from)?;
                writeln!(out)?;
            }
            Self::Yaml => {
                serde_saphyr::to_io_writer(&mut out, value).map_err(|error| match error {
                    serde_saphyr::SerializeError::IO { error } => error,
                    other => io::Error::other(other),
                })?;
            }
        }
        Ok(out.flush()?)
    }
}

/// Applies [`escape_json`] to what `serde_json` writes, which is always whole characters.
struct JsonEscaper<W>(W);

impl<W: Write> Write for JsonEscaper<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .write_all(escape_json(&String::from_utf8_lossy(bytes)).as_bytes())
            .map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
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
    logging::write_stderr(&format!(
        "{level}: {}\n",
        escape(&without_passwords(message))
    ));
}

/// An error may quote an argument, and that may be a URL in the wrong place.
fn without_passwords(message: &str) -> String {
    static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(://[^\s:/]*:)[^\s/]*(@)|([?&]password=)[^\s&']*").expect("a valid pattern")
    });
    PASSWORD.replace_all(message, "$1$3<secret>$2").into_owned()
}

/// The start of a message, which can be 32 KiB long. `-o json` shows all of it.
pub fn truncate(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(240)];
    if start.len() < text.len() {
        format!("{start}…")
    } else {
        text.trim().to_owned()
    }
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
        static USE_COLOUR: LazyLock<bool> =
            LazyLock::new(|| AutoStream::choice(&io::stdout()) != ColorChoice::Never);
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
