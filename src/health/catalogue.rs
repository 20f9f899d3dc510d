//! The table of rules, built in and extended by `--rules`.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use foldhash::HashMap;
use serde_json::{Map, Value};

use super::{
    assessment::INFERRED_TYPES,
    code::CodeRule,
    rule::{Role, Rule},
};
use crate::model::{Condition, InternedString, Kind, Object, Owner, PerKind, Time};

const BUILT_IN: [&str; 2] = [include_str!("catalogue.yaml"), include_str!("codes.yaml")];
/// The top-level key of the table of codes.
const CODES: &str = "codes";

type RuleFields = Map<String, Value>;

#[derive(Debug, Default)]
pub struct Catalogue {
    rules: PerKind<Vec<Rule>>,
    positions: PerKind<HashMap<InternedString, usize>>,
    codes: Vec<CodeRule>,
}

impl Catalogue {
    /// The built-in rules overridden by `documents`. A row for a known type changes only the fields it gives.
    pub fn new(documents: Vec<Value>) -> Result<Self> {
        let mut rows = PerKind::<Vec<RuleFields>>::default();
        let mut catalogue = Self::default();
        let mut custom_owners = HashSet::new();
        for document in BUILT_IN {
            catalogue.overlay(&mut rows, serde_saphyr::from_str(document)?, None)?;
        }
        for document in documents {
            catalogue.overlay(&mut rows, document, Some(&mut custom_owners))?;
        }
        for kind in Kind::ALL {
            for row in std::mem::take(&mut rows[kind]) {
                let name = row.get("type").cloned().unwrap_or_default();
                let mut rule = parse(row).with_context(|| format!("{kind} rule {name}"))?;
                rule.has_custom_owner = custom_owners.contains(&(kind, rule.type_.to_string()));
                catalogue.positions[kind].insert(rule.type_.clone(), catalogue.rules[kind].len());
                catalogue.rules[kind].push(rule);
            }
            catalogue.check_edges(kind)?;
        }
        Ok(catalogue)
    }

    /// Every type that a cause can have, which includes every type of condition that has a rule.
    pub fn types(&self) -> impl Iterator<Item = &str> {
        Kind::ALL
            .into_iter()
            .flat_map(|kind| &self.rules[kind])
            .map(|rule| rule.type_.as_str())
            .chain(INFERRED_TYPES)
    }

    pub fn codes(&self) -> impl Iterator<Item = &str> {
        self.codes.iter().map(|row| row.code.as_str())
    }

    /// A type's rule, and its position in the table.
    pub(super) fn find(&self, kind: Kind, type_: &InternedString) -> Option<(usize, &Rule)> {
        let position = *self.positions[kind].get(type_)?;
        Some((position, self.rules[kind].get(position)?))
    }

    /// The chain of rules that `rule` explains, nearest first. For etcd: kube-apiserver, then `Available`.
    pub(super) fn ancestors<'a>(
        &'a self,
        kind: Kind,
        rule: &'a Rule,
    ) -> impl Iterator<Item = &'a Rule> {
        let parent = move |rule: &Rule| Some(self.find(kind, rule.explains.as_ref()?)?.1);
        std::iter::successors(parent(rule), move |rule| parent(rule))
    }

    /// When the grace period ends for an inferred cause of this type, which began at `start`.
    pub(super) fn grace_end(
        &self,
        object: &Object,
        type_: &str,
        start: Option<Time>,
    ) -> Option<Time> {
        self.find(object.kind(), &type_.into())?
            .1
            .grace_period
            .end(&object.platform, start)
    }

    /// The first row of the table of codes that fits.
    pub(super) fn code(&self, condition: Condition, platform: &str) -> Option<&CodeRule> {
        self.codes.iter().find(|row| row.fits(condition, platform))
    }

    /// The code and the owner of a condition that shows a fault.
    pub(super) fn blame(
        &self,
        condition: Condition,
        rule: &Rule,
        platform: &str,
    ) -> (Option<InternedString>, Owner) {
        let row = self.code(condition, platform);
        let by_code = row
            .filter(|row| row.is_custom || !rule.has_custom_owner)
            .and_then(|row| row.owner);
        (
            row.map(|row| row.code.clone()),
            by_code.or(rule.owner).unwrap_or(Owner::Operator),
        )
    }

    /// Adds one document. For one from `--rules`, `custom_owners` collects the types whose owner it sets.
    fn overlay(
        &mut self,
        rows: &mut PerKind<Vec<RuleFields>>,
        document: Value,
        mut custom_owners: Option<&mut HashSet<(Kind, String)>>,
    ) -> Result<()> {
        let Value::Object(sections) = document else {
            bail!("expected a mapping with the keys HostedCluster, NodePool and {CODES}");
        };
        for (key, section) in sections {
            let section: Option<Vec<RuleFields>> = serde_json::from_value(section)
                .map_err(|_| anyhow!("{key} must be a list of rules"))?;
            let section = section.unwrap_or_default();
            if key == CODES {
                self.prepend_codes(section, custom_owners.is_some())?;
                continue;
            }
            let kind: Kind = key
                .parse()
                .map_err(|error| anyhow!("the top-level key {error}, {CODES}"))?;
            let mut seen = HashSet::new();
            for (row, number) in section.into_iter().zip(1..) {
                let name = row
                    .get("type")
                    .and_then(Value::as_str)
                    .filter(|name| !name.is_empty());
                let name =
                    name.with_context(|| format!("{kind} rule number {number} has no `type`"))?;
                ensure!(
                    seen.insert(name.to_owned()),
                    "{kind} has two rules for {name:?}"
                );
                if let Some(types) = custom_owners.as_mut().filter(|_| row.contains_key("owner")) {
                    types.insert((kind, name.to_owned()));
                }
                match rows[kind]
                    .iter_mut()
                    .find(|known| known.get("type") == row.get("type"))
                {
                    Some(known) => known.extend(row),
                    None => rows[kind].push(row),
                }
            }
        }
        Ok(())
    }

    fn prepend_codes(&mut self, rows: Vec<RuleFields>, is_custom: bool) -> Result<()> {
        for (index, row) in rows.into_iter().enumerate() {
            let name = format!("{CODES} row number {}", index + 1);
            let mut row: CodeRule =
                serde_path_to_error::deserialize(Value::Object(row)).context(name.clone())?;
            ensure!(
                !row.is_empty(),
                "{name}: give `types`, `reasons` or `message`, or it fits every fault"
            );
            row.is_custom = is_custom;
            self.codes.insert(index, row);
        }
        Ok(())
    }

    fn check_edges(&self, kind: Kind) -> Result<()> {
        let rules = &self.rules[kind];
        for rule in rules {
            let (name, Some(explains)) = (&rule.type_, &rule.explains) else {
                continue;
            };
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

fn parse(row: RuleFields) -> Result<Rule> {
    let rule: Rule = serde_path_to_error::deserialize(Value::Object(row))?;
    ensure!(
        rule.good.is_some() || rule.role == Role::Info || !rule.fault_reasons.is_empty(),
        "give `good: True` or `good: False`, or it can never apply"
    );
    let headline = Kind::ALL.map(Kind::headline).contains(&rule.type_.as_str());
    ensure!(
        headline || rule.role != Role::Availability,
        "only Available and Ready have the role `availability`"
    );
    Ok(rule)
}
