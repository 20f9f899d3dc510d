//! The types and names on the command line.

use anyhow::{Result, bail, ensure};

use crate::cli::filters::ResourceType;

#[derive(Debug, PartialEq)]
pub struct Target {
    pub resource: ResourceType,
    /// Without a name, every object of the type.
    pub name: Option<String>,
}

impl Target {
    /// Reads `TYPE[,TYPE] [NAME…]` or `TYPE/NAME…`.
    pub fn parse_all(first: &str, rest: &[String]) -> Result<Vec<Self>> {
        let arguments: Vec<_> = [first]
            .into_iter()
            .chain(rest.iter().map(String::as_str))
            .collect();
        let mut pairs = Vec::new();
        if first.contains('/') {
            for argument in arguments {
                let Some((types, name)) = argument.split_once('/') else {
                    bail!("give TYPE NAME or TYPE/NAME, not both")
                };
                pairs.extend(types.split(',').map(|resource| (resource, Some(name))));
            }
        } else {
            for resource in first.split(',') {
                pairs.extend(rest.iter().map(|name| (resource, Some(name.as_str()))));
                if rest.is_empty() {
                    pairs.push((resource, None));
                }
            }
        }
        let target = |(resource, name): (&str, Option<&str>)| {
            ensure!(name != Some(""), "the name is empty");
            Ok(Self {
                resource: ResourceType::parse(resource)?,
                name: name.map(str::to_owned),
            })
        };
        pairs.into_iter().map(target).collect()
    }
}
