//! Asks for the objects that the targets stand for.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use http::StatusCode;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::Target;
use crate::{
    cli::{
        filters::ResourceType,
        output,
        query::Query,
        remote::{self, Remote},
        usage,
    },
    document::{Coverage, LookupDoc, LookupResult, Page},
    index::ObjectFilter,
    model::{Kind, SpokeName, TimeBound, list_at_most},
};

/// What `get` or `describe` asks the server for.
pub struct Selection {
    pub targets: Vec<Target>,
    pub filter: ObjectFilter,
    /// An earlier moment, in place of the present.
    pub at: Option<TimeBound>,
}

pub struct Listing {
    /// Each type once, in the order given.
    pub sections: Vec<(ResourceType, Vec<Value>)>,
    pub coverage: Coverage,
    /// One for each name that is missing or ambiguous. The other names are still shown.
    pub errors: Vec<String>,
}

/// An object's spoke, namespace and name. A spoke has only the last.
pub fn address(item: &Value) -> [&str; 3] {
    ["spoke", "namespace", "name"].map(|field| item[field].as_str().unwrap_or_default())
}

impl Selection {
    pub async fn read(&self, remote: &Remote) -> Result<Listing> {
        let mut listing = Listing {
            sections: Vec::new(),
            coverage: Coverage::complete(),
            errors: Vec::new(),
        };
        // In `hc,np`, a key that only pools have leaves the clusters out.
        let is_pools = |target: &Target| target.resource == ResourceType::Nodepools;
        let only_pools = self.filter.implied_kind(&[]) == Some(Kind::NodePool)
            && self.targets.iter().any(is_pools);
        for target in &self.targets {
            if only_pools && !is_pools(target) {
                continue;
            }
            let errors = &mut listing.errors;
            let page = match (target.resource.kind(), target.name.as_deref()) {
                (None, name) => self.spokes(remote, name, errors).await?,
                (Some(_), None) => remote.list(target.resource.plural(), self.query()).await?,
                (Some(kind), Some(name)) => self.named(remote, kind, name, errors).await?,
            };
            listing.add(target.resource, page);
        }
        Ok(listing)
    }

    fn query(&self) -> Query {
        Query::from(&self.filter).with_optional("at", self.at)
    }

    async fn named(
        &self,
        remote: &Remote,
        kind: Kind,
        name: &str,
        errors: &mut Vec<String>,
    ) -> Result<Page<Value>> {
        let query = self.query().with("kind", kind).with("ref", name);
        let LookupDoc { result, mut page } = remote.all_pages("lookup", query).await?;
        match result {
            LookupResult::Found => {}
            LookupResult::Ambiguous => {
                let flags: Vec<_> = (page.items.iter().map(address))
                    .map(|[spoke, namespace, _]| format!("`--spoke {spoke} -n {namespace}`"))
                    .collect();
                let flags = list_at_most(&flags, 10);
                errors.push(format!("{kind} {name:?} is ambiguous; add one of {flags}"));
                page.items.clear();
            }
            LookupResult::NotFound if self.filter.terms().next().is_none() && self.at.is_none() => {
                errors.push(format!("there is no {kind} {name:?}"));
            }
            LookupResult::NotFound => {
                errors.push(format!(
                    "there is no {kind} {name:?} that matches the filters"
                ));
            }
            LookupResult::Unknown => {
                let missing = page.coverage.missing_data().unwrap_or_default();
                errors.push(format!(
                    "{kind} {name:?} may exist, but cannot be seen: {missing}"
                ));
            }
        }
        Ok(page)
    }

    async fn spokes(
        &self,
        remote: &Remote,
        name: Option<&str>,
        errors: &mut Vec<String>,
    ) -> Result<Page<Value>> {
        if !self.filter.applies_to_spokes() || self.at.is_some() {
            return Err(usage(anyhow!(
                "spokes take names and -l, and no filter on objects or --at; try `get hostedclusters`"
            )));
        }
        let query = self.query().with_optional("name", name);
        let mut page: Page<Value> = remote.list("spokes", query).await?;
        let typed = self.filter.spokes.iter().map(SpokeName::as_str);
        for name in name.into_iter().chain(typed) {
            if page.items.iter().all(|spoke| spoke["name"] != name) {
                errors.extend(why_missing(remote, name).await?);
            }
        }
        // The API warns of a spoke that does not exist, which is an error here.
        page.coverage
            .warnings
            .retain(|warning| !errors.contains(warning));
        if let Some(name) = name
            && page.items.is_empty()
            && errors.is_empty()
        {
            errors.push(format!("spoke {name:?} does not match the filters"));
        }
        Ok(page)
    }
}

/// What the server says of a spoke that it does not have.
async fn why_missing(remote: &Remote, spoke: &str) -> Result<Option<String>> {
    let Err(error) = remote
        .get::<IgnoredAny>(&["spokes", spoke], &Query::default())
        .await
    else {
        return Ok(None);
    };
    match remote::refusal(&error) {
        Some(refusal)
            if matches!(
                refusal.status,
                StatusCode::NOT_FOUND | StatusCode::SERVICE_UNAVAILABLE
            ) =>
        {
            Ok(Some(refusal.detail.clone()))
        }
        _ => Err(error),
    }
}

impl Listing {
    fn add(&mut self, resource: ResourceType, page: Page<Value>) {
        self.coverage.merge(page.coverage);
        match self
            .sections
            .iter_mut()
            .find(|(known, _)| *known == resource)
        {
            Some((_, items)) => items.extend(page.items),
            None => self.sections.push((resource, page.items)),
        }
    }

    pub fn items(&self) -> impl Iterator<Item = (ResourceType, &Value)> {
        self.sections
            .iter()
            .flat_map(|(resource, items)| items.iter().map(|item| (*resource, item)))
    }

    pub fn only_item(&self) -> Option<(ResourceType, &Value)> {
        self.items().next().filter(|_| self.items().count() == 1)
    }

    pub fn note_empty_types(&self) {
        for (resource, _) in self
            .sections
            .iter()
            .filter(|(_, items)| items.is_empty() && self.errors.is_empty())
        {
            remote::note_none_found(resource.plural(), &self.coverage);
        }
    }

    /// Says on stderr what is missing.
    pub fn report(&self) -> ExitCode {
        remote::warn_if_partial(&self.coverage);
        for error in &self.errors {
            output::error(error);
        }
        if self.errors.is_empty() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        }
    }
}
