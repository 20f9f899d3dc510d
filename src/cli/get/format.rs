//! `get -o`.

use std::{ffi::OsStr, str::FromStr};

use clap::{
    Arg, Command,
    builder::{PossibleValue, StringValueParser, TypedValueParser},
};

use crate::cli::jsonpath::{JsonPath, JsonPathTemplate};

const NAMES: [&str; 8] = [
    "table",
    "wide",
    "name",
    "json",
    "yaml",
    "csv",
    "jsonpath=…",
    "custom-columns=…",
];

#[derive(Clone, Debug)]
pub enum GetFormat {
    Table,
    Wide,
    Name,
    Json,
    Yaml,
    Csv,
    JsonPath(JsonPathTemplate),
    /// Each column's header and path.
    CustomColumns(Vec<(String, JsonPath)>),
}

impl FromStr for GetFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let column = |column: &str| {
            let (header, path) = column
                .split_once(':')
                .ok_or("write custom-columns=NAME:.name,HEALTH:.health")?;
            Ok::<_, String>((header.into(), path.parse()?))
        };
        match text.split_once('=').unwrap_or((text, "")) {
            ("table", "") => Ok(Self::Table),
            ("wide", "") => Ok(Self::Wide),
            ("name", "") => Ok(Self::Name),
            ("json", "") => Ok(Self::Json),
            ("yaml", "") => Ok(Self::Yaml),
            ("csv", "") => Ok(Self::Csv),
            ("jsonpath", template) => template.parse().map(Self::JsonPath),
            ("custom-columns", columns) => columns
                .split(',')
                .map(column)
                .collect::<Result<_, _>>()
                .map(Self::CustomColumns),
            _ => Err(format!("the formats are {}", NAMES.join(", "))),
        }
    }
}

/// Lists the formats in the help and in completions, which a plain `FromStr` would not.
#[derive(Clone)]
pub struct GetFormatParser;

impl TypedValueParser for GetFormatParser {
    type Value = GetFormat;

    fn parse_ref(
        &self,
        command: &Command,
        flag: Option<&Arg>,
        value: &OsStr,
    ) -> Result<GetFormat, clap::Error> {
        StringValueParser::new()
            .try_map(|text| text.parse::<GetFormat>())
            .parse_ref(command, flag, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(
            NAMES
                .into_iter()
                .map(|name| PossibleValue::new(name.trim_end_matches('…'))),
        ))
    }
}
