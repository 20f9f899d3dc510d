//! What many questions have in common, and the checks of it.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::ToSchema;

use super::Error;
use crate::{
    index::ObjectFilter,
    limits,
    model::{AttributeKey, Kind, Time, TimeBound},
};

const DEFAULT_PAGE_ITEMS: usize = 500;

/// Whether to ask the other shards too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    #[default]
    Fleet,
    Shard,
}

/// Which objects a question is about.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub filter: ObjectFilter,
    pub scope: Scope,
    /// An earlier moment, to read in place of the present.
    pub at: Option<TimeBound>,
}

/// Which page of a list is wanted.
#[derive(Clone, Debug, Default)]
pub struct Paging {
    pub limit: Option<usize>,
    /// The `continue` of the page before.
    pub token: Option<String>,
}

impl Paging {
    pub(super) fn limit(&self) -> Result<usize, Error> {
        match self.limit {
            Some(0) => Err(Error::Invalid("limit must be at least 1".into())),
            limit => Ok(limit.unwrap_or(DEFAULT_PAGE_ITEMS).min(limits::PAGE_ITEMS)),
        }
    }

    /// What [`token`] was given. `None` for the first page.
    pub(super) fn position<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        let Some(token) = self.token.as_deref().filter(|token| !token.is_empty()) else {
            return Ok(None);
        };
        let json = URL_SAFE_NO_PAD.decode(token).unwrap_or_default();
        serde_json::from_slice(&json)
            .map(Some)
            .map_err(|_| foreign_token())
    }

    /// What [`token_at`] was given. An age such as `1h` moves on, so `at` becomes the moment that the first page read.
    pub(super) fn position_at<T: DeserializeOwned>(
        &self,
        at: &mut Option<Time>,
    ) -> Result<Option<T>, Error> {
        let Some(at) = at else {
            return self.position();
        };
        let Some((first_read, position)) = self.position()? else {
            return Ok(None);
        };
        *at = first_read;
        Ok(Some(position))
    }
}

pub(super) fn foreign_token() -> Error {
    Error::Invalid("continue is not a token from this list; start again without it".into())
}

/// A `continue` token is the last position served, so any shard can carry on from it.
pub(super) fn token(position: &impl Serialize) -> String {
    URL_SAFE_NO_PAD.encode(serde_json::to_vec(position).unwrap_or_default())
}

/// The same, for a list that may be of an earlier moment.
pub(super) fn token_at(at: Option<Time>, position: &impl Serialize) -> String {
    match at {
        Some(at) => token(&(at, position)),
        None => token(position),
    }
}

/// Refuses too many keys, and a key that no object of this kind can have.
pub(super) fn check_keys(
    kind: Kind,
    filter: &ObjectFilter,
    by: &[AttributeKey],
) -> Result<(), Error> {
    if by.len() > limits::GROUP_KEYS {
        return Err(Error::Invalid(format!(
            "by: give {} keys at most",
            limits::GROUP_KEYS
        )));
    }
    match filter.keys(by).find(|key| key.is_for_pools_only()) {
        Some(key) if kind == Kind::HostedCluster => {
            Err(Error::Invalid(format!("only NodePools have the key {key}")))
        }
        _ => Ok(()),
    }
}

/// Refuses what the history has no record of.
pub(super) fn check_recorded(
    filter: &ObjectFilter,
    by: &[AttributeKey],
    is_one_moment: bool,
) -> Result<(), Error> {
    match filter.first_unrecorded(by, is_one_moment) {
        Some(part) => Err(Error::Invalid(format!(
            "the history does not keep what `{part}` needs, so it is only for the present"
        ))),
        None => Ok(()),
    }
}
