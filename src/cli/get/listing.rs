//! Finds the objects that the targets stand for.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::Target;
use crate::{
    cli::{
        filters::{FilterFlags, ResourceType},
        output,
        remote::{self, QueryPairs, Remote},
        usage,
    },
    document::{Coverage, Page},
    model::{InternedString, Labels, list_at_most},
};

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

impl Listing {
    pub async fn read(remote: &Remote, targets: &[Target], filters: &FilterFlags) -> Result<Self> {
        let mut listing = Self {
            sections: Vec::new(),
            coverage: Coverage::complete(),
            errors: Vec::new(),
        };
        // In `hc,np`, a key that only pools have leaves the clusters out.
        let is_for_pools = filters.is_for_pools()
            && targets
                .iter()
                .any(|it| it.resource == ResourceType::Nodepools);
        for Target { resource, name } in targets
            .iter()
            .filter(|it| !is_for_pools || it.resource == ResourceType::Nodepools)
        {
            let Page {
                items, coverage, ..
            } = match (resource.kind(), name) {
                (None, name) => {
                    spokes(remote, name.as_deref(), filters, &mut listing.errors).await?
                }
                (Some(_), None) => remote.list(resource.plural(), &filters.query()).await?,
                (Some(_), Some(name)) => {
                    named(
                        remote,
                        *resource,
                        name,
                        filters.query(),
                        &mut listing.errors,
                    )
                    .await?
                }
            };
            listing.coverage.merge(coverage);
            match listing
                .sections
                .iter_mut()
                .find(|(known, _)| known == resource)
            {
                Some((_, known)) => known.extend(items),
                None => listing.sections.push((*resource, items)),
            }
        }
        Ok(listing)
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
        self.errors.iter().for_each(|error| output::error(error));
        if self.errors.is_empty() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        }
    }
}

/// The one object with this name or address, or else the objects with this cluster id.
async fn named(
    remote: &Remote,
    resource: ResourceType,
    name: &str,
    mut query: QueryPairs,
    errors: &mut Vec<String>,
) -> Result<Page<Value>> {
    let among = if query.is_empty() {
        ""
    } else {
        " that matches the filters"
    };
    let may_be_id = !name.contains('/') && query.iter().all(|(parameter, _)| *parameter != "id");
    let by_id = [query.clone(), vec![("id", Some(name.into()))]].concat();
    let mut is_excluded = false;
    // Only a spoke's name can hold a slash.
    for (parameter, value) in ["name", "namespace", "spoke"]
        .into_iter()
        .zip(name.rsplitn(3, '/'))
    {
        let given: Vec<_> = query
            .extract_if(.., |(other, _)| *other == parameter)
            .filter_map(|(_, it)| it)
            .collect();
        is_excluded |= !given.is_empty()
            && !given
                .iter()
                .any(|it| it == value || it.split(',').any(|it| it == value));
        query.push((parameter, Some(value.into())));
    }
    let mut page = remote.list::<Value>(resource.plural(), &query).await?;
    page.items.retain(|_| !is_excluded);
    let kind = resource.kind().map_or("", |kind| kind.as_str());
    if page.items.len() > 1 {
        let flags = page
            .items
            .iter()
            .map(address)
            .map(|[spoke, namespace, _]| format!("`--spoke {spoke} -n {namespace}`"));
        errors.push(format!(
            "{kind} {name:?} is ambiguous; add one of {}",
            list_at_most(&Vec::from_iter(flags), 10)
        ));
        page.items.clear();
        return Ok(page);
    }
    if page.items.is_empty() && may_be_id {
        page.items = remote.list(resource.plural(), &by_id).await?.items;
    }
    if page.items.is_empty() {
        errors.push(match page.coverage.missing_data() {
            None => format!("there is no {kind} {name:?}{among}"),
            Some(missing) => format!("{kind} {name:?} may exist, but cannot be seen: {missing}"),
        });
    }
    Ok(page)
}

async fn spokes(
    remote: &Remote,
    name: Option<&str>,
    filters: &FilterFlags,
    errors: &mut Vec<String>,
) -> Result<Page<Value>> {
    if filters
        .query()
        .iter()
        .any(|(parameter, _)| !["spoke", "labelSelector"].contains(parameter))
    {
        return Err(usage(anyhow!(
            "spokes take names and -l, and no filter on objects or --at; try `get hostedclusters`"
        )));
    }
    let mut page = remote.list::<Value>("spokes", &Vec::new()).await?;
    let names: Vec<_> = name
        .into_iter()
        .chain(filters.spoke.iter().map(String::as_str))
        .collect();
    let missing = names
        .iter()
        .filter(|&name| page.items.iter().all(|spoke| spoke["name"] != *name));
    errors.extend(missing.map(|name| {
        if page.coverage.complete || !page.coverage.unknown_spokes.is_empty() {
            format!("there is no spoke {name:?}")
        } else {
            format!("whether there is a spoke {name:?} is not known yet")
        }
    }));
    let selector = filters.label_selector();
    page.items.retain(|spoke| {
        let labels = spoke["labels"].as_object().into_iter().flatten();
        let labels: Labels = labels
            .filter_map(|(key, value)| Some((InternedString::from(&**key), value.as_str()?.into())))
            .collect();
        name.is_none_or(|name| spoke["name"] == name)
            && (filters.spoke.is_empty() || filters.spoke.iter().any(|name| spoke["name"] == *name))
            && selector.matches(|key| labels.get(key))
    });
    if page.items.is_empty() && names.is_empty() && !selector.0.is_empty() {
        page.coverage.warnings.push(format!(
            "no spoke has the labels {selector}; check the spelling"
        ));
    }
    errors.extend(
        name.filter(|_| page.items.is_empty() && errors.is_empty())
            .map(|name| format!("spoke {name:?} does not match the filters")),
    );
    Ok(page)
}
