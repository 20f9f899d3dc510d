//! One `where`.

use std::{fmt, str::FromStr};

use super::{Attribute, AttributeKey, Health, InternedString, Owner, version};

/// `KEY=A,B` or `KEY!=A,B`. The empty value stands for an object that has none.
#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    pub key: AttributeKey,
    pub is_negated: bool,
    pub values: Vec<InternedString>,
}

impl Requirement {
    /// Requires any of these comma-separated values. Fails for a value that the key can never have.
    pub fn any_of(key: AttributeKey, values: &str) -> Result<Self, String> {
        let values = values
            .split(',')
            .map(|value| parse_value(&key, value.trim()))
            .collect::<Result<_, _>>();
        Ok(Self {
            values: values.map_err(|error| format!("{key}: {error}"))?,
            key,
            is_negated: false,
        })
    }

    pub fn matches(&self, value: &str) -> bool {
        let is_value = |wanted: &InternedString| match self.key {
            AttributeKey::Fixed(Attribute::Version | Attribute::TargetVersion) => {
                version::matches(wanted, value)
            }
            AttributeKey::Fixed(Attribute::OperatorVersion) => {
                wanted.as_str() == version::without_prefix(value)
            }
            AttributeKey::Fixed(Attribute::Spoke)
            | AttributeKey::Label(_)
            | AttributeKey::SpokeLabel(_) => wanted.as_str() == value,
            AttributeKey::Fixed(_) => wanted.eq_ignore_ascii_case(value),
        };
        self.values.iter().any(is_value) != self.is_negated
    }

    /// For a key with several values: `=` needs one of them to match, and `!=` needs all.
    pub fn matches_several<'a>(&self, mut values: impl Iterator<Item = &'a str>) -> bool {
        if self.is_negated {
            values.all(|value| self.matches(value))
        } else {
            values.any(|value| self.matches(value))
        }
    }

    /// Its values, comma-separated.
    pub fn value_list(&self) -> String {
        let values: Vec<_> = self.values.iter().map(InternedString::as_str).collect();
        values.join(",")
    }
}

fn parse_value(key: &AttributeKey, value: &str) -> Result<InternedString, String> {
    let AttributeKey::Fixed(attribute) = *key else {
        return Ok(value.into());
    };
    let lower = value.to_ascii_lowercase();
    match attribute {
        Attribute::Health => lower.parse::<Health>().map(|_| lower.into()),
        _ if value.is_empty() => Ok(InternedString::default()),
        Attribute::Owner => lower.parse::<Owner>().map(|_| lower.into()),
        Attribute::Proxy | Attribute::Fips => lower
            .parse::<bool>()
            .map(|_| lower.into())
            .map_err(|_| format!("{value:?} is neither true nor false")),
        Attribute::Skew => value
            .parse::<i64>()
            .map(|skew| skew.to_string().into())
            .map_err(|_| format!("{value:?} is not a number")),
        _ if attribute != Attribute::Spoke && value.contains('=') => Err(format!(
            "{value:?} is not a value; a comma means \"or\", so give each key a `where` of its own"
        )),
        _ if attribute.is_version() => Ok(version::without_prefix(value).into()),
        _ => Ok(value.into()),
    }
}

impl FromStr for Requirement {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('=');
        let (key, values) =
            parts.ok_or_else(|| format!("cannot read {text:?}: write KEY=VALUE or KEY!=VALUE"))?;
        let (key, is_negated) = key
            .strip_suffix('!')
            .map_or((key, false), |key| (key, true));
        let values = values.strip_prefix('=').unwrap_or(values);
        Ok(Self {
            is_negated,
            ..Self::any_of(key.trim().parse()?, values)?
        })
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = self.value_list();
        // A value that begins with `=` must not be read as the second half of `==`.
        let space = if values.starts_with('=') { " " } else { "" };
        write!(
            f,
            "{}{}={space}{values}",
            self.key,
            if self.is_negated { "!" } else { "" }
        )
    }
}

super::serde_as_text!(Requirement);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requirement_matches_as_a_user_means_it() {
        for (text, value, matches) in [
            ("version=v4.19.8", "4.19.8", true),
            ("targetVersion=4.18,4.19", "4.19.8", true),
            ("operatorVersion=v0.1.60", "v0.1.60", true),
            ("platform==azure", "Azure", true),
            ("region!=westus3", "", true),
            ("region=", "", true),
            ("region!=", "", false),
            ("label:tier=Gold", "gold", false),
            ("label:sum===1", "=1", true),
            ("health != healthy, progressing", "progressing", false),
        ] {
            let requirement: Requirement = text.parse().unwrap();
            assert_eq!(requirement.matches(value), matches, "{text}");
            assert_eq!(requirement.to_string().parse(), Ok(requirement));
        }
    }

    #[test]
    fn what_can_never_match_is_an_error() {
        for (text, error) in [
            ("regoin=a", "there is no key \"regoin\""),
            ("health=down", "\"down\" is not one of healthy"),
            ("owner=me", "\"me\" is not one of user"),
            ("fips=yes", "neither true nor false"),
            ("skew=two", "not a number"),
            ("label:=a", "not a label's key"),
            ("region=a,platform=AWS", "of its own"),
            ("region", "KEY=VALUE"),
        ] {
            assert!(
                text.parse::<Requirement>().unwrap_err().contains(error),
                "{text}"
            );
        }
    }
}
