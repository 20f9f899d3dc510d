//! The filter as the parameters of a URL. What they are follows from the flags that [`ObjectFilter`] declares.

use std::{any::TypeId, sync::LazyLock};

use clap::{Arg, ArgAction, Args, Command};
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use super::ObjectFilter;

pub struct Parameter {
    pub name: String,
    pub description: String,
    pub type_: ParameterType,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ParameterType {
    Boolean,
    Text,
    /// It may be given several times. The delimiter, if any, also parts the values within one.
    Repeatable {
        delimiter: Option<char>,
    },
}

impl From<&Arg> for Parameter {
    fn from(flag: &Arg) -> Self {
        let type_ = if matches!(flag.get_action(), ArgAction::Append) {
            ParameterType::Repeatable {
                delimiter: flag.get_value_delimiter(),
            }
        } else if flag.get_value_parser().type_id() == TypeId::of::<bool>() {
            ParameterType::Boolean
        } else {
            ParameterType::Text
        };
        Self {
            name: flag.get_id().to_string(),
            description: flag.get_help().map(ToString::to_string).unwrap_or_default(),
            type_,
        }
    }
}

impl Parameter {
    /// Adds one value to the filter's JSON.
    fn add(&self, text: &str, fields: &mut Map<String, Value>) -> Result<(), String> {
        let name = &self.name;
        let value = match self.type_ {
            ParameterType::Boolean => text
                .parse::<bool>()
                .map_err(|error| format!("{name}: {error}"))?
                .into(),
            ParameterType::Text => text.into(),
            ParameterType::Repeatable { delimiter } => {
                let mut values = match fields.remove(name) {
                    Some(Value::Array(earlier)) => earlier,
                    _ => Vec::new(),
                };
                let parts = text.split(|letter| Some(letter) == delimiter);
                values.extend(parts.map(Value::from));
                values.into()
            }
        };
        match fields.insert(name.clone(), value) {
            Some(_) => Err(format!("duplicate parameter `{name}`")),
            None => Ok(()),
        }
    }
}

impl ObjectFilter {
    pub fn parameters() -> &'static [Parameter] {
        static PARAMETERS: LazyLock<Vec<Parameter>> = LazyLock::new(|| {
            let command = ObjectFilter::augment_args(Command::new("filter"));
            command.get_arguments().map(Parameter::from).collect()
        });
        &PARAMETERS
    }

    /// Reads the pairs that are its parameters, and returns the others. An error names its parameter.
    pub fn from_query<S: AsRef<str>>(
        pairs: impl IntoIterator<Item = (S, S)>,
    ) -> Result<(Self, Vec<(S, S)>), String> {
        let mut fields = Map::new();
        let mut others = Vec::new();
        for (name, value) in pairs {
            let mut parameters = Self::parameters().iter();
            match parameters.find(|parameter| parameter.name == name.as_ref()) {
                Some(parameter) => parameter.add(value.as_ref(), &mut fields)?,
                None => others.push((name, value)),
            }
        }
        let filter = serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| {
            let reason = error.inner().to_string();
            match error.path().iter().next() {
                Some(Segment::Map { key }) if !reason.starts_with(&format!("{key}: ")) => {
                    format!("{key}: {reason}")
                }
                _ => reason,
            }
        })?;
        Ok((filter, others))
    }

    /// The parameters that are set.
    pub fn to_query(&self) -> Vec<(&'static str, String)> {
        let mut fields = serde_json::to_value(self).expect("its keys are strings");
        let mut pairs = Vec::new();
        for Parameter { name, .. } in Self::parameters() {
            let values = match fields[name].take() {
                Value::Null => Vec::new(),
                Value::Array(values) => values,
                value => vec![value],
            };
            pairs.extend(values.into_iter().map(|value| match value {
                Value::String(text) => (name.as_str(), text),
                other => (name.as_str(), other.to_string()),
            }));
        }
        pairs
    }
}
