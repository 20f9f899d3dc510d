//! Parses a label selector. No API server can apply one to the objects inside a work.

use std::collections::BTreeSet;

use kube::core::{Expression, Selector};

use crate::model::Failure;

pub fn parse(text: &str) -> Result<Selector, Failure> {
    if text.trim().is_empty() {
        return Ok(Selector::default());
    }
    let mut in_set = false;
    let terms = text.split(|letter| {
        in_set = letter == '(' || (in_set && letter != ')');
        letter == ',' && !in_set
    });
    let unreadable = |term: &str| {
        Failure::config(format!(
            "cannot read {term:?} in --selector; write a=b, a!=b, a in (b,c), a notin (b), a or !a"
        ))
    };
    terms.map(|term| expression(term.trim()).ok_or_else(|| unreadable(term))).collect()
}

fn expression(term: &str) -> Option<Expression> {
    if let Some((head, set)) = term.split_once('(') {
        let values: BTreeSet<_> = set.strip_suffix(')')?.split(',').map(value).collect::<Option<_>>()?;
        return match head.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "in"] => Some(Expression::In(key(name)?, values)),
            [name, "notin"] => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    if let Some((name, other)) = term.split_once("!=") {
        return Some(Expression::NotEqual(key(name)?, value(other)?));
    }
    if let Some((name, wanted)) = term.split_once("==").or_else(|| term.split_once('=')) {
        return Some(Expression::Equal(key(name)?, value(wanted)?));
    }
    match term.strip_prefix('!') {
        Some(name) => key(name).map(Expression::DoesNotExist),
        None => key(term).map(Expression::Exists),
    }
}

fn key(text: &str) -> Option<String> {
    value(text).filter(|key| !key.is_empty())
}

fn value(text: &str) -> Option<String> {
    let text = text.trim();
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte)).then(|| text.into())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use kube::core::SelectorExt;

    use super::*;

    #[test]
    fn every_form_picks_as_the_api_server_would() {
        let labels = BTreeMap::from([("a.io/tier".to_owned(), "gold".to_owned()), ("bare".into(), String::new())]);
        let picks = |text| parse(text).unwrap().matches(&labels);
        for text in ["", "a.io/tier = gold", "a.io/tier==gold,!x", "x!=y", "a.io/tier in (x, gold),bare", "bare="] {
            assert!(picks(text), "{text}");
        }
        for text in ["a.io/tier!=gold", "a.io/tier notin (gold,x)", "x in (y)", "bare,x", "!bare"] {
            assert!(!picks(text), "{text}");
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for text in ["a in (b", "a b", "=b", "a,", "a>1", "a within (b)"] {
            assert!(parse(text).unwrap_err().message.contains("--selector"), "{text}");
        }
    }
}
