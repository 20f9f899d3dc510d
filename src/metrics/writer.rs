//! The Prometheus text format and OpenMetrics, which differ only in a counter's name and the last line.

use std::{borrow::Cow, io::Write};

use bytes::Bytes;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExpositionFormat {
    Prometheus,
    OpenMetrics,
}

impl ExpositionFormat {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Prometheus => "text/plain; version=0.0.4; charset=utf-8",
            Self::OpenMetrics => "application/openmetrics-text; version=1.0.0; charset=utf-8",
        }
    }
}

/// A name that ends in `_total` is a counter's.
pub struct Family {
    pub name: Cow<'static, str>,
    pub help: Cow<'static, str>,
    pub histogram: bool,
}

impl Family {
    pub const fn new(name: &'static str, help: &'static str) -> Self {
        Self {
            name: Cow::Borrowed(name),
            help: Cow::Borrowed(help),
            histogram: false,
        }
    }
}

pub type Labels<'a> = &'a [(&'a str, &'a str)];

pub trait Number {
    fn write(self, out: &mut Vec<u8>);
}

impl Number for u64 {
    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(itoa::Buffer::new().format(self).as_bytes());
    }
}

impl Number for f64 {
    fn write(self, out: &mut Vec<u8>) {
        // Writing to a Vec cannot fail.
        let _ = write!(out, "{self}");
    }
}

/// Written as seconds.
pub struct Millis(pub u64);

impl Number for Millis {
    fn write(self, out: &mut Vec<u8>) {
        (self.0 / 1000).write(out);
        if !self.0.is_multiple_of(1000) {
            out.push(b'.');
            out.extend([100, 10, 1].map(|place| b'0' + (self.0 / place % 10) as u8));
        }
    }
}

pub struct Writer {
    format: ExpositionFormat,
    out: Vec<u8>,
    name: Vec<u8>,
    /// The labels that the next samples share, each with a comma after it.
    subject: Vec<u8>,
}

impl Writer {
    pub fn new(format: ExpositionFormat, capacity: usize) -> Self {
        Self {
            format,
            out: Vec::with_capacity(capacity),
            name: Vec::new(),
            subject: Vec::new(),
        }
    }

    pub fn begin(
        &mut self,
        Family {
            name,
            help,
            histogram,
        }: &Family,
    ) {
        let (declared, type_) = match name.strip_suffix("_total") {
            Some(stem) if self.format == ExpositionFormat::OpenMetrics => (stem, "counter"),
            Some(_) => (&**name, "counter"),
            None => (&**name, if *histogram { "histogram" } else { "gauge" }),
        };
        let _ = write!(
            self.out,
            "# HELP {declared} {help}\n# TYPE {declared} {type_}\n"
        );
        self.name = name.as_bytes().to_vec();
        self.subject.clear();
    }

    #[inline]
    pub fn subject(&mut self, labels: Labels) {
        self.subject.clear();
        write_labels(&mut self.subject, labels);
    }

    #[inline(always)]
    pub fn sample(&mut self, labels: Labels, value: impl Number) {
        self.part("", labels, value);
    }

    /// A sample whose name has a suffix, as a histogram's have.
    #[inline(always)]
    pub fn part(&mut self, suffix: &str, labels: Labels, value: impl Number) {
        let out = &mut self.out;
        out.extend_from_slice(&self.name);
        out.extend_from_slice(suffix.as_bytes());
        if !(self.subject.is_empty() && labels.is_empty()) {
            out.push(b'{');
            out.extend_from_slice(&self.subject);
            write_labels(out, labels);
            out.pop();
            out.push(b'}');
        }
        out.push(b' ');
        value.write(out);
        out.push(b'\n');
    }

    pub fn end(&mut self) {
        if self.format == ExpositionFormat::OpenMetrics {
            self.out.extend_from_slice(b"# EOF\n");
        }
    }

    pub fn len(&self) -> usize {
        self.out.len()
    }

    pub fn take(&mut self) -> Bytes {
        let next = Vec::with_capacity(self.out.capacity());
        std::mem::replace(&mut self.out, next).into()
    }
}

const NEEDS_ESCAPE: &[bool; 256] = &{
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < table.len() {
        table[byte] = matches!(byte as u8, ..b' ' | b'"' | b'\\');
        byte += 1;
    }
    table
};

/// Inlined, a label's name is a constant, and is copied without a call.
#[inline(always)]
fn write_labels(out: &mut Vec<u8>, labels: Labels) {
    for (name, value) in labels {
        out.extend_from_slice(name.as_bytes());
        out.extend_from_slice(b"=\"");
        // Values are too short for vectors, so this has no branch for each byte.
        if value
            .bytes()
            .fold(false, |any, byte| any | NEEDS_ESCAPE[usize::from(byte)])
        {
            write_escaped(out, value);
        } else {
            out.extend_from_slice(value.as_bytes());
        }
        out.extend_from_slice(b"\",");
    }
}

fn write_escaped(out: &mut Vec<u8>, value: &str) {
    for byte in value.bytes() {
        match byte {
            b'\n' => out.extend_from_slice(b"\\n"),
            b'"' | b'\\' => out.extend([b'\\', byte]),
            // The formats have no escape for these, and a terminal would obey them. They stay distinct, as text.
            ..b' ' => drop(write!(out, "\\\\x{byte:02x}")),
            _ => out.push(byte),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(format: ExpositionFormat) -> Bytes {
        let mut out = Writer::new(format, 0);
        out.begin(&Family::new("seen_total", "Seen."));
        out.sample(&[], Millis(1_050));
        out.subject(&[("spoke", "a\"b\\c\nd\x1b")]);
        out.sample(&[("kind", "NodePool")], 2);
        out.end();
        out.take()
    }

    #[test]
    fn text_stays_text_in_both_formats() {
        let samples =
            "seen_total 1.050\nseen_total{spoke=\"a\\\"b\\\\c\\nd\\\\x1b\",kind=\"NodePool\"} 2\n";
        assert_eq!(
            written(ExpositionFormat::Prometheus),
            format!("# HELP seen_total Seen.\n# TYPE seen_total counter\n{samples}")
        );
        assert_eq!(
            written(ExpositionFormat::OpenMetrics),
            format!("# HELP seen Seen.\n# TYPE seen counter\n{samples}# EOF\n")
        );
    }
}
