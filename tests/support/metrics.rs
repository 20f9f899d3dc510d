//! Prometheus' text format, parsed.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

/// One scrape. Its methods take a name, with or without `fleetwatch_`, and labels to match.
#[derive(Debug)]
pub struct Metrics(pub Vec<Sample>);

impl Metrics {
    pub fn parse(text: &str) -> Self {
        let lines = text
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#'));
        let parse = |line| Sample::parse(line).unwrap_or_else(|| panic!("not a sample: {line}"));
        Self(lines.map(parse).collect())
    }

    pub fn select(&self, name: &str, labels: &[(&str, &str)]) -> Vec<&Sample> {
        let named =
            |s: &&Sample| s.name == name || s.name.strip_prefix("fleetwatch_") == Some(name);
        let matching = |s: &&Sample| labels.iter().all(|&(key, value)| s.label(key) == value);
        self.0.iter().filter(named).filter(matching).collect()
    }

    /// The value of the only series that matches, if any does.
    #[track_caller]
    pub fn value(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let found = self.select(name, labels);
        assert!(found.len() <= 1, "several series match: {found:?}");
        found.first().map(|sample| sample.value)
    }

    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        self.select(name, labels)
            .iter()
            .map(|sample| sample.value)
            .sum()
    }
}

impl Sample {
    /// A label's value, or nothing if it is absent.
    pub fn label(&self, key: &str) -> &str {
        self.labels.get(key).map_or("", String::as_str)
    }

    fn parse(line: &str) -> Option<Self> {
        let (series, value) = line.rsplit_once(' ')?;
        let (name, mut rest) = series.split_once('{').unwrap_or((series, "}"));
        let mut labels = BTreeMap::new();
        while rest != "}" {
            let (key, quoted) = rest.split_once("=\"")?;
            let (value, after) = unquote(quoted)?;
            labels.insert(key.to_owned(), value);
            rest = after.trim_start_matches(',');
        }
        Some(Self {
            name: name.to_owned(),
            labels,
            value: value.parse().ok()?,
        })
    }
}

/// The text up to the closing quote, and what follows that.
fn unquote(quoted: &str) -> Option<(String, &str)> {
    let mut text = String::new();
    let mut chars = quoted.chars();
    loop {
        text.push(match chars.next()? {
            '"' => return Some((text, chars.as_str())),
            '\\' => chars.next().map(|c| if c == 'n' { '\n' } else { c })?,
            other => other,
        });
    }
}
