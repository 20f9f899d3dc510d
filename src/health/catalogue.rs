//! The table of rules, built in and extended by `--rules`.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use foldhash::HashMap;
use serde_json::{Map, Value};

use super::rule::{Role, Rule};
use crate::model::{Kind, PerKind, Text};

const BUILT_IN: &str = include_str!("catalogue.yaml");

type RuleFields = Map<String, Value>;

#[derive(Debug, Default)]
pub struct Catalogue {
    rules: PerKind<Vec<Rule>>,
    positions: PerKind<HashMap<Text, usize>>,
}

impl Catalogue {
    /// The built-in rules overridden by `documents`. A row for a known type changes only the fields it gives.
    pub fn new(documents: Vec<Value>) -> Result<Self> {
        let mut rows = PerKind::<Vec<RuleFields>>::default();
        for document in [serde_saphyr::from_str(BUILT_IN)?].into_iter().chain(documents) {
            overlay(&mut rows, document)?;
        }
        let mut catalogue = Self::default();
        for kind in Kind::ALL {
            for row in std::mem::take(&mut rows[kind]) {
                let name = row.get("type").cloned().unwrap_or_default();
                let rule = parse(row).with_context(|| format!("{kind} rule {name}"))?;
                catalogue.positions[kind].insert(rule.type_.clone(), catalogue.rules[kind].len());
                catalogue.rules[kind].push(rule);
            }
            catalogue.check_edges(kind)?;
        }
        Ok(catalogue)
    }

    /// A type's rule, and its position in the table.
    pub(super) fn find(&self, kind: Kind, type_: &Text) -> Option<(usize, &Rule)> {
        let position = *self.positions[kind].get(type_)?;
        Some((position, self.rules[kind].get(position)?))
    }

    /// The chain of rules that `rule` explains, nearest first. For etcd: kube-apiserver, then `Available`.
    pub(super) fn ancestors<'a>(&'a self, kind: Kind, rule: &'a Rule) -> impl Iterator<Item = &'a Rule> {
        let parent = move |rule: &Rule| Some(self.find(kind, rule.explains.as_ref()?)?.1);
        std::iter::successors(parent(rule), move |rule| parent(rule))
    }

    fn check_edges(&self, kind: Kind) -> Result<()> {
        let rules = &self.rules[kind];
        for rule in rules {
            let (name, Some(explains)) = (&rule.type_, &rule.explains) else { continue };
            ensure!(
                self.find(kind, explains).is_some(),
                "{kind} rule {name:?} explains {explains:?}, which has no rule"
            );
            ensure!(
                self.ancestors(kind, rule).nth(rules.len()).is_none(),
                "{kind} rule {name:?}: following `explains` goes round in a circle"
            );
        }
        Ok(())
    }
}

fn overlay(rows: &mut PerKind<Vec<RuleFields>>, document: Value) -> Result<()> {
    let Value::Object(sections) = document else {
        bail!("expected a mapping with the keys HostedCluster and NodePool");
    };
    for (kind, section) in sections {
        let kind: Kind = kind.parse().map_err(|error| anyhow!("the top-level key {error}"))?;
        let section: Option<Vec<RuleFields>> =
            serde_json::from_value(section).map_err(|_| anyhow!("{kind} must be a list of rules"))?;
        let mut seen = HashSet::new();
        for (row, number) in section.into_iter().flatten().zip(1..) {
            let name = row.get("type").and_then(Value::as_str).filter(|name| !name.is_empty());
            let name = name.with_context(|| format!("{kind} rule number {number} has no `type`"))?;
            ensure!(seen.insert(name.to_owned()), "{kind} has two rules for {name:?}");
            match rows[kind].iter_mut().find(|known| known.get("type") == row.get("type")) {
                Some(known) => known.extend(row),
                None => rows[kind].push(row),
            }
        }
    }
    Ok(())
}

fn parse(row: RuleFields) -> Result<Rule> {
    let rule: Rule = serde_path_to_error::deserialize(Value::Object(row))?;
    ensure!(
        rule.good.is_some() || rule.role == Role::Info || !rule.fault_reasons.is_empty(),
        "give `good: True` or `good: False`, or it can never apply"
    );
    let headline = Kind::ALL.map(Kind::headline).contains(&rule.type_.as_str());
    ensure!(headline || rule.role != Role::Availability, "only Available and Ready have the role `availability`");
    Ok(rule)
}
