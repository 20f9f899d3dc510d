//! Kubernetes' label selectors.

use std::{cmp::Ordering, fmt, str::FromStr};

use super::{
    InternedString,
    labels::{is_label_key, is_label_value},
};

/// Terms that must all hold. With no term, it matches everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LabelSelector(pub Vec<SelectorTerm>);

#[derive(Clone, Debug, PartialEq)]
pub struct SelectorTerm {
    pub key: InternedString,
    pub test: LabelTest,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LabelTest {
    In(Vec<InternedString>),
    /// Holds for an object without the label too.
    NotIn(Vec<InternedString>),
    Exists,
    DoesNotExist,
    /// The value is an integer that compares like this with the bound.
    Compare(Ordering, i64),
}

impl LabelSelector {
    pub fn matches<'a>(
        &self,
        label: impl Fn(&InternedString) -> Option<&'a InternedString>,
    ) -> bool {
        self.0
            .iter()
            .all(|SelectorTerm { key, test }| test.passes(label(key).map(InternedString::as_str)))
    }
}

impl LabelTest {
    pub fn passes(&self, value: Option<&str>) -> bool {
        match (self, value) {
            (Self::In(values), Some(value)) => values.iter().any(|wanted| *wanted == value),
            (Self::NotIn(values), Some(value)) => values.iter().all(|unwanted| *unwanted != value),
            (Self::Compare(order, bound), Some(value)) => {
                value.parse().is_ok_and(|n: i64| n.cmp(bound) == *order)
            }
            (Self::Exists, Some(_)) | (Self::NotIn(_) | Self::DoesNotExist, None) => true,
            _ => false,
        }
    }
}

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

impl FromStr for LabelSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim_matches(SPACE).is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let terms = text.split(|letter| {
            in_set = letter == '(' || (in_set && letter != ')');
            letter == ',' && !in_set
        });
        let parse =
            |term: &str| parse_term(term).map_err(|why| format!("cannot read {term:?}: {why}"));
        terms
            .map(|term| parse(term.trim_matches(SPACE)))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

fn parse_term(term: &str) -> Result<SelectorTerm, &'static str> {
    const FORMS: &str = "write a=b, a!=b, a in (b,c), a notin (b), a or !a";
    let (is_negated, term) = term
        .strip_prefix('!')
        .map_or((false, term), |rest| (true, rest.trim_matches(SPACE)));
    let key_end = term
        .find(|letter| SPACE.contains(&letter) || "=!<>(),".contains(letter))
        .unwrap_or(term.len());
    let key = &term[..key_end];
    let rest = term[key_end..].trim_matches(SPACE);
    let operators = ["==", "!=", "=", ">", "<", "in", "notin"];
    let operation = operators
        .into_iter()
        .find_map(|operator| Some((operator, rest.strip_prefix(operator)?)));
    let set = |text: &str| {
        let list = text
            .trim_matches(SPACE)
            .strip_prefix('(')
            .and_then(|text| text.strip_suffix(')'));
        list.ok_or(FORMS)?
            .split(',')
            .map(parse_value)
            .collect::<Result<_, _>>()
    };
    let bound = |text| {
        parse_value(text)?
            .parse()
            .map_err(|_| "> and < compare with an integer")
    };
    let test = match operation {
        _ if key.is_empty() => return Err(FORMS),
        _ if !is_label_key(key) => {
            return Err("that is not a label's key, such as tier or example.com/tier");
        }
        None if rest.is_empty() && is_negated => LabelTest::DoesNotExist,
        None if rest.is_empty() => LabelTest::Exists,
        _ if is_negated => return Err(FORMS),
        Some(("=" | "==", value)) => LabelTest::In(vec![parse_value(value)?]),
        Some(("!=", value)) => LabelTest::NotIn(vec![parse_value(value)?]),
        Some(("in", values)) => LabelTest::In(set(values)?),
        Some(("notin", values)) => LabelTest::NotIn(set(values)?),
        Some((">", value)) => LabelTest::Compare(Ordering::Greater, bound(value)?),
        Some(("<", value)) => LabelTest::Compare(Ordering::Less, bound(value)?),
        _ => return Err(FORMS),
    };
    Ok(SelectorTerm {
        key: key.into(),
        test,
    })
}

fn parse_value(text: &str) -> Result<InternedString, &'static str> {
    let value = Some(text.trim_matches(SPACE)).filter(|value| is_label_value(value));
    value
        .map(InternedString::from)
        .ok_or("a label's value is up to 63 letters and digits, with - _ or . between them")
}

impl fmt::Display for SelectorTerm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, test } = self;
        let list = |values: &[InternedString]| {
            values
                .iter()
                .map(InternedString::as_str)
                .collect::<Vec<_>>()
                .join(",")
        };
        match test {
            LabelTest::In(values) if values.len() == 1 => write!(f, "{key}={}", list(values)),
            LabelTest::In(values) => write!(f, "{key} in ({})", list(values)),
            LabelTest::NotIn(values) => write!(f, "{key} notin ({})", list(values)),
            LabelTest::Exists => write!(f, "{key}"),
            LabelTest::DoesNotExist => write!(f, "!{key}"),
            LabelTest::Compare(Ordering::Less, bound) => write!(f, "{key}<{bound}"),
            LabelTest::Compare(_, bound) => write!(f, "{key}>{bound}"),
        }
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(SelectorTerm::to_string)
                .collect::<Vec<_>>()
                .join(","),
        )
    }
}

super::serde_as_text!(LabelSelector);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Labels;

    #[test]
    fn every_form_selects_and_survives_being_written_for_a_peer() {
        let labels = [("a.io/tier", "gold"), ("bare", ""), ("n", "7")];
        let labels: Labels = labels
            .map(|(key, value)| (key.into(), value.into()))
            .into_iter()
            .collect();
        let selects = |text: &str| {
            let selector: LabelSelector = text.parse().unwrap();
            assert_eq!(selector.to_string().parse(), Ok(selector.clone()));
            selector.matches(|key| labels.get(key))
        };
        for text in [
            "",
            "a.io/tier = gold",
            "a.io/tier==gold,!x",
            "x!=y",
            "a.io/tier in (x, gold),bare",
            "bare=",
            "n>6",
        ] {
            assert!(selects(text), "{text}");
        }
        for text in [
            "a.io/tier!=gold",
            "a.io/tier notin (gold,x)",
            "x in (y)",
            "x in ()",
            "bare,x",
            "!bare",
            "n<7",
        ] {
            assert!(!selects(text), "{text}");
        }
    }

    #[test]
    fn a_mistake_is_quoted() {
        for text in [
            "a in (b",
            "a b",
            "=b",
            "a>x",
            "a within (b)",
            "!a=b",
            "a=b/c",
            "A.io/b",
        ] {
            assert!(
                text.parse::<LabelSelector>()
                    .unwrap_err()
                    .contains(&format!("{text:?}")),
                "{text}"
            );
        }
    }
}
