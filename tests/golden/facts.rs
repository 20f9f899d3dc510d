//! What a build was seen to do, in a form that can be stored and compared.

use std::{collections::BTreeMap, fmt};

use serde_json::Value;

const SEPARATOR: &str = " | ";

/// Facts by subject.
#[derive(Default)]
pub struct Facts(BTreeMap<String, Vec<String>>);

impl Facts {
    pub fn parse(text: &str) -> Self {
        let mut facts = Self::default();
        for (subject, rest) in text
            .lines()
            .map(|line| line.split_once(SEPARATOR).expect(line))
        {
            for fact in rest.split(SEPARATOR) {
                facts.add(subject, fact);
            }
        }
        facts
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, subject: &str, fact: &str) -> bool {
        self.0
            .get(subject)
            .is_some_and(|facts| facts.iter().any(|each| each == fact))
    }

    pub fn add(&mut self, subject: &str, fact: impl Into<String>) {
        let fact = fact.into();
        if !self.has(subject, &fact) {
            self.0.entry(subject.into()).or_default().push(fact);
        }
    }

    /// Adds a subject for each object in `value`, and a fact for each of its other fields.
    pub fn add_json(&mut self, subject: &str, value: &Value) {
        let fields: Vec<_> = match value {
            Value::Object(fields) => fields
                .iter()
                .map(|(name, field)| (name.clone(), field))
                .collect(),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| (index.to_string(), item))
                .collect(),
            scalar => return self.add(subject, scalar.to_string()),
        };
        if let Some(items) = value.as_array() {
            self.add(subject, format!("length={}", items.len()));
        }
        for (name, field) in fields {
            if has_fields(field) {
                self.add_json(&format!("{subject}.{name}"), field);
            } else {
                self.add(subject, format!("{name}={field}"));
            }
        }
    }

    /// A line for each subject that has lost facts.
    pub fn missing_from(&self, current: &Self) -> Vec<String> {
        let only_in = |this: &Self, other: &Self, subject: &str| {
            let facts = this.0.get(subject).into_iter().flatten();
            facts
                .filter(|fact| !other.has(subject, fact))
                .cloned()
                .collect::<Vec<_>>()
                .join(SEPARATOR)
        };
        let line = |subject: &String| match (
            only_in(self, current, subject),
            only_in(current, self, subject),
        ) {
            (lost, _) if lost.is_empty() => None,
            (lost, new) if new.is_empty() => Some(format!("{subject}: {lost}")),
            (lost, new) => Some(format!("{subject}: {lost} (this build has {new})")),
        };
        self.0.keys().filter_map(line).collect()
    }
}

fn has_fields(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| !fields.is_empty())
        || value
            .as_array()
            .is_some_and(|items| items.iter().any(has_fields))
}

impl fmt::Display for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (subject, facts) in &self.0 {
            writeln!(f, "{subject}{SEPARATOR}{}", facts.join(SEPARATOR))?;
        }
        Ok(())
    }
}

#[test]
fn additions_pass_and_losses_are_named() {
    let released = Facts::parse("a | x=1 | y=2\nb | z=3\n");
    assert_eq!(
        released.missing_from(&Facts::parse("a | w=0 | x=1 | y=2\nb | z=3\nc | z=3\n")),
        [""; 0]
    );
    assert_eq!(
        released.missing_from(&Facts::parse("a | x=1 | y=5\n")),
        ["a: y=2 (this build has y=5)", "b: z=3"]
    );
}
