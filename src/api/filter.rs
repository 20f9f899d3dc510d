//! The parameters of the one filter.

use std::sync::{Arc, LazyLock};

use axum::{extract::FromRequestParts, http::request::Parts};
use serde::{Deserialize, de::DeserializeOwned};
use utoipa::IntoParams;

use super::{App, Problem, params};
use crate::{
    health::Catalogue,
    index::{ObjectFilter, Topology},
    model::{
        Attribute, AttributeKey, InternedString, Kind, LabelSelector, Requirement, SpokeName,
        version,
    },
};

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct FilterParams {
    /// Any of these spokes. Repeatable.
    #[serde(default)]
    #[param(value_type = Option<SpokeName>)]
    spoke: Vec<SpokeName>,
    namespace: Option<InternedString>,
    name: Option<InternedString>,
    /// A cluster's id, which its pools share.
    id: Option<InternedString>,
    /// A cluster's name, for it or its pools.
    hostedcluster: Option<InternedString>,
    /// One or more healths, comma-separated.
    health: Option<String>,
    /// The type of the cause, or several, comma-separated.
    cause: Option<InternedString>,
    /// The cause's `shortReason`.
    reason: Option<InternedString>,
    /// Whether the object has a cause that is a fault.
    fault: Option<bool>,
    /// `Type=Status`.
    condition: Option<String>,
    /// The running version, such as 4.19.7, or a minor release, such as 4.19.
    version: Option<InternedString>,
    /// The same, for the release that the spec asks for.
    target_version: Option<InternedString>,
    stuck: Option<bool>,
    silenced: Option<bool>,
    /// The members of this open incident.
    incident: Option<InternedString>,
    /// Part of a name or id.
    q: Option<String>,
    /// Words, each of which must be in the object's name, id, health, cause, attributes or labels.
    text: Option<String>,
    /// A Kubernetes label selector.
    #[param(value_type = Option<String>)]
    label_selector: Option<LabelSelector>,
    /// `KEY=VALUE` or `KEY!=VALUE`, where `A,B` is either. Repeatable; all must hold.
    #[serde(default, rename = "where")]
    #[param(value_type = Option<Vec<String>>)]
    requirements: Vec<Requirement>,
}

static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    FilterParams::into_params(|| None)
        .into_iter()
        .map(|parameter| parameter.name)
        .collect()
});

/// A query that holds the filter's parameters, and those of `T`.
pub struct Filtered<T>(pub ObjectFilter, pub T);

impl<T: DeserializeOwned> FromRequestParts<Arc<App>> for Filtered<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let mut single = Vec::new();
        let mut others = Vec::new();
        let mut spoke = Vec::new();
        let mut requirements = Vec::new();
        for (name, value) in
            form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes())
        {
            match &*name {
                "spoke" => spoke.push(SpokeName::from(&*value)),
                "where" => requirements.push(value.parse().map_err(invalid("where"))?),
                _ if NAMES.iter().any(|known| *known == name) => single.push((name, value)),
                _ => others.push((name, value)),
            }
        }
        let query = |pairs| {
            form_urlencoded::Serializer::new(String::new())
                .extend_pairs(pairs)
                .finish()
        };
        let others = params::parse(&query(others)).map_err(|error| {
            if error.contains("unknown parameter") {
                Problem::bad_request(format!("{error}, or a filter: {}", NAMES.join(", ")))
            } else {
                Problem::bad_request(error)
            }
        })?;
        let mut filter = FilterParams {
            spoke,
            requirements,
            ..params::parse(&query(single)).map_err(Problem::bad_request)?
        };
        let shard = &app.config.shard;
        if let Some(incident) = filter
            .incident
            .as_ref()
            .and_then(|id| Some(shard.state.incidents().incident_store.find(id)?.id.clone()))
        {
            filter.incident = Some(incident);
        }
        Ok(Self(
            filter.into_filter(&shard.catalogue, &shard.state.topology())?,
            others,
        ))
    }
}

pub fn invalid(parameter: &'static str) -> impl Fn(String) -> Problem {
    move |error| Problem::bad_request(format!("{parameter}: {error}"))
}

/// Refuses a key that no object of this kind can have.
pub fn check_kind(kind: Kind, filter: &ObjectFilter, by: &[AttributeKey]) -> Result<(), Problem> {
    let mut keys = filter
        .requirements
        .iter()
        .map(|requirement| &requirement.key)
        .chain(by);
    match keys.find(|key| kind == Kind::HostedCluster && key.is_for_pools_only()) {
        Some(key) => Err(Problem::bad_request(format!(
            "only NodePools have the key {key}"
        ))),
        None => Ok(()),
    }
}

/// Refuses what the history has no record of.
pub fn check_recorded(
    filter: &ObjectFilter,
    by: &[AttributeKey],
    is_one_moment: bool,
) -> Result<(), Problem> {
    match filter.first_unrecorded(by, is_one_moment) {
        Some(part) => Err(Problem::bad_request(format!(
            "the history does not keep what `{part}` needs, so it is only for the present"
        ))),
        None => Ok(()),
    }
}

impl FilterParams {
    fn into_filter(
        mut self,
        catalogue: &Catalogue,
        topology: &Topology,
    ) -> Result<ObjectFilter, Problem> {
        // Otherwise `etcdavailable` or `Available=false` would match nothing, which looks like good news.
        let known_type = |type_: &str| spelt_as(type_, catalogue.types());
        let condition = self.condition.map(|text| match text.split_once('=') {
            Some((type_, status)) if !type_.is_empty() => Ok((
                known_type(type_),
                spelt_as(status, ["True", "False", "Unknown"]),
            )),
            _ => Err(Problem::bad_request(
                "condition must read Type=Status, as in Available=False",
            )),
        });
        let healths = self.health.iter().flat_map(|list| list.split(','));
        let health: Result<_, String> = healths
            .map(|health| health.trim().to_ascii_lowercase().parse())
            .collect();

        // One exact version has a field of its own, which a shard of the first release can apply too.
        let is_exact =
            |version: &&str| !version.contains(',') && version::minor(version) != Some(version);
        let exact = self
            .version
            .as_deref()
            .map(version::without_prefix)
            .filter(is_exact)
            .map(InternedString::from);
        let lists = [
            (
                Attribute::Cause,
                self.cause.take_if(|cause| cause.contains(',')),
            ),
            (Attribute::Version, self.version.filter(|_| exact.is_none())),
            (Attribute::TargetVersion, self.target_version),
        ];
        for (attribute, values) in lists
            .into_iter()
            .filter_map(|(attribute, values)| Some((attribute, values?)))
        {
            self.requirements.push(
                Requirement::any_of(attribute.into(), &values).map_err(Problem::bad_request)?,
            );
        }
        let spokes = self.spoke.iter().flat_map(|name| {
            if topology.known.contains_key(name) {
                vec![name.clone()]
            } else {
                name.split(',').map(SpokeName::from).collect()
            }
        });
        Ok(ObjectFilter {
            spokes: spokes.collect(),
            namespace: self.namespace,
            name: self.name,
            id: self.id,
            cluster: self.hostedcluster,
            health: health.map_err(invalid("health"))?,
            cause: self.cause.as_deref().map(known_type),
            reason: self.reason,
            fault: self.fault,
            condition: condition.transpose()?,
            version: exact,
            stuck: self.stuck,
            silenced: self.silenced,
            incident: self.incident,
            part: self.q.map(|part| part.to_lowercase()),
            text: self.text,
            requirements: self.requirements,
            selector: self.label_selector.unwrap_or_default(),
        })
    }
}

/// The one of `known` that `text` is, in whatever case. Else `text` itself.
fn spelt_as<'a>(text: &str, known: impl IntoIterator<Item = &'a str>) -> InternedString {
    let same = known
        .into_iter()
        .filter(|known| known.eq_ignore_ascii_case(text));
    same.max_by_key(|known| *known == text)
        .unwrap_or(text)
        .into()
}
