//! What surrounds every request and response, and how a response leaves out what the client already has.

use std::{collections::BTreeSet, sync::Arc};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{BodyV1, PROTOCOL, status::ShardStatusV1};
use crate::{
    model::SpokeName,
    peer::{
        PeerResponse,
        client::PeerError,
        version::{VersionLog, VersionTag, Versioned},
    },
    shard::ShardStatus,
};

/// The query string. The first release sends only `q`, and ignores the rest.
#[derive(Serialize, Deserialize)]
pub struct ParamsV1 {
    /// The request, as JSON.
    pub q: String,
    /// The version of the server's status that the client has.
    status: Option<VersionTag>,
    /// The version of the server's set of spokes with history that the client has.
    spokes: Option<VersionTag>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResponseV1<B> {
    /// The whole status. If neither this nor `status_changes` is present, the client's status is current.
    #[serde(rename = "roster", skip_serializing_if = "Option::is_none")]
    status: Option<ShardStatusV1>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status_changes: Option<ShardStatusV1>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status_version: Option<VersionTag>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spokes_version: Option<VersionTag>,
    #[serde(rename = "answer")]
    body: B,
}

impl<B> ResponseV1<B> {
    /// Every shard that sends versions also refuses the filters that it does not know.
    pub fn has_strict_filters(&self) -> bool {
        self.status_version.is_some()
    }
}

/// The server's side: what it has recently sent.
#[derive(Default)]
pub struct ResponseEncoder {
    statuses: Mutex<VersionLog<ShardStatus>>,
    spoke_sets: Mutex<VersionLog<BTreeSet<SpokeName>>>,
}

impl ResponseEncoder {
    pub fn encode<B: BodyV1>(
        &self,
        PeerResponse { status, body }: PeerResponse<B>,
        params: &ParamsV1,
    ) -> ResponseV1<B> {
        let mut response = ResponseV1 {
            status: None,
            status_changes: None,
            status_version: None,
            spokes_version: None,
            body,
        };
        let whole = || Some(ShardStatusV1::diff(&ShardStatus::default(), &status));
        let Some(client_version) = params.status else {
            response.body.reduce_to_baseline();
            return ResponseV1 {
                status: whole(),
                ..response
            };
        };
        let (base, version) = {
            let mut statuses = self.statuses.lock();
            (statuses.get(client_version), statuses.record(&status))
        };
        response.status_version = Some(version);
        match base {
            Some(_) if version == client_version => {}
            Some(base) => response.status_changes = Some(ShardStatusV1::diff(&base, &status)),
            None => response.status = whole(),
        }
        if let Some(field) = response.body.spoke_set() {
            let spokes = Arc::new(field.take().unwrap_or_default());
            response.spokes_version = Some(self.spoke_sets.lock().record(&spokes));
            *field =
                (response.spokes_version != params.spokes).then(|| Arc::unwrap_or_clone(spokes));
        }
        response
    }
}

/// The client's side: what it last received from one peer.
#[derive(Clone, Default)]
pub struct PeerCache {
    status: Option<Versioned<ShardStatus>>,
    spokes: Option<Versioned<BTreeSet<SpokeName>>>,
}

impl PeerCache {
    /// The query string for a request.
    pub fn query(&self, request: &impl Serialize) -> anyhow::Result<String> {
        let status = Some(
            self.status
                .as_ref()
                .map(|&(version, _)| version)
                .unwrap_or_default(),
        );
        let spokes = self.spokes.as_ref().map(|&(version, _)| version);
        Ok(serde_urlencoded::to_string(ParamsV1 {
            q: serde_json::to_string(request)?,
            status,
            spokes,
        })?)
    }

    /// Fills in what the response to [`Self::query`] left out, and remembers what is new.
    pub fn decode<B: BodyV1>(
        &mut self,
        response: ResponseV1<B>,
    ) -> Result<PeerResponse<B>, PeerError> {
        let ResponseV1 {
            status,
            status_changes,
            status_version,
            spokes_version,
            mut body,
        } = response;
        if let Some(other) = status.as_ref().filter(|status| status.protocol != PROTOCOL) {
            return Err(PeerError::WrongProtocol(other.protocol));
        }
        let status = match (status, status_changes) {
            (Some(whole), _) => Arc::new(whole.apply(&ShardStatus::default())),
            (None, Some(changes)) => {
                Arc::new(changes.apply(&self.status.as_ref().ok_or(PeerError::UnknownVersion)?.1))
            }
            (None, None) => cached(&self.status, status_version)?,
        };
        self.status = status_version.map(|version| (version, status.clone()));
        match body.spoke_set() {
            Some(Some(spokes)) => {
                self.spokes = spokes_version.map(|version| (version, Arc::new(spokes.clone())))
            }
            Some(field) => {
                *field = Some(Arc::unwrap_or_clone(cached(&self.spokes, spokes_version)?))
            }
            None => {}
        }
        Ok(PeerResponse { status, body })
    }
}

fn cached<T>(
    entry: &Option<Versioned<T>>,
    wanted: Option<VersionTag>,
) -> Result<Arc<T>, PeerError> {
    let current = entry
        .as_ref()
        .filter(|(version, _)| Some(*version) == wanted);
    current
        .map(|(_, value)| value.clone())
        .ok_or(PeerError::UnknownVersion)
}
