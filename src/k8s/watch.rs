//! One watch request, read as a sequence of events.
//!
//! It is not kube's `Api::watch`, which takes an event of any size, and drops one that is cut short without an error.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, header};
use kube::{
    client::Body,
    core::{Status, watch::BookmarkMeta},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};

use super::{
    Client, Collection, RequestError, Timing,
    checked::{ErrorBody, Refusal},
    diagnose::{self, over_limit},
};
use crate::{
    clock, limits,
    model::{Failure, Moment, Stage},
};

/// A buffered watch that is later than this may have waited in a queue for all its time.
const LATE_END: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WatchAction {
    /// `ADDED` or `MODIFIED`.
    Apply,
    Delete,
}

pub enum WatchEvent<'a> {
    /// With the object's JSON.
    Object(WatchAction, &'a str),
    /// With a resourceVersion.
    Bookmark(String),
}

pub struct WatchRequest {
    client: Client,
    doing: String,
    body: Body,
    sent: Instant,
    /// When its response began.
    opened: Instant,
    /// Its `timeoutSeconds`.
    length: Duration,
    /// When the server is due to end it. Nothing that is read from it proves a later contact, however late it is read.
    due: Moment,
    /// When to give up waiting for that end.
    deadline: Instant,
    /// Whether a proxy is known to hold its response until it ends.
    is_buffered: bool,
    /// What is left of the last chunk.
    unread: Bytes,
}

impl Client {
    /// Opens a watch that the server is to end after `length`, which is whole seconds.
    pub(super) async fn watch(
        &self,
        collection: &Collection,
        resource_version: &str,
        length: Duration,
        timing: Timing,
    ) -> Result<WatchRequest, RequestError> {
        let doing = format!("watch {collection}");
        let mut request = collection.watch(resource_version, length);
        if let Ok(request) = &mut request {
            // A proxy that compresses would hold events back.
            let identity = HeaderValue::from_static("identity");
            request
                .headers_mut()
                .insert(header::ACCEPT_ENCODING, identity);
        }
        let sent = Instant::now();
        let body = self
            .stream(request, &doing, timing.response_timeout())
            .await?;
        let client = self.clone();
        let opened = Instant::now();
        let due = clock::moment() + length;
        let deadline = opened + length + timing.retry_interval();
        Ok(WatchRequest {
            client,
            doing,
            body,
            sent,
            opened,
            length,
            due,
            deadline,
            is_buffered: false,
            unread: Bytes::new(),
        })
    }
}

impl WatchRequest {
    /// The next event, for [`Self::parse`], or `None` once the server has ended the watch.
    pub async fn next_line(&mut self) -> Result<Option<Bytes>, Failure> {
        loop {
            match self.read_line().await? {
                Some(line) if line.trim_ascii().is_empty() => {}
                line => return Ok(line),
            }
        }
    }

    /// The contact that the latest event, or an end on time, proves.
    pub fn contact(&self) -> Moment {
        clock::moment().min(self.due)
    }

    /// An earlier end proves nothing, because any proxy in between can cause it.
    ///
    /// The wait for the response can fill the whole length, so the watch must also have been open for a while. Half
    /// the length is enough for that, since a busy process sees the response begin late.
    pub fn ended_on_time(&self) -> bool {
        let was_open = if self.is_buffered {
            self.latency() < self.length + LATE_END
        } else {
            self.opened.elapsed() >= self.length / 2
        };
        self.sent.elapsed() >= self.length.mul_f32(0.9) && was_open
    }

    /// How long its response took to begin.
    pub fn latency(&self) -> Duration {
        self.opened - self.sent
    }

    /// The same watch, known to come through a proxy that holds its response until the server has ended it.
    pub fn buffered(self) -> Self {
        Self {
            is_buffered: true,
            due: self.due.min(clock::moment()),
            ..self
        }
    }

    pub fn ended_early(&self) -> Failure {
        let message = format!(
            "cannot {}: the watch ends soon after it opens; check any proxy in between",
            self.doing
        );
        Failure::new(Stage::Watch, message)
    }

    async fn read_line(&mut self) -> Result<Option<Bytes>, Failure> {
        let mut start = Vec::new();
        loop {
            let end = memchr::memchr(b'\n', &self.unread);
            let part = self
                .unread
                .split_to(end.map_or(self.unread.len(), |end| end + 1));
            if start.len() + part.len() > limits::OBJECT_BYTES {
                return Err(over_limit(&self.doing, "an event", limits::OBJECT_BYTES));
            }
            if end.is_some() && start.is_empty() {
                return Ok(Some(part));
            }
            start.extend_from_slice(&part);
            if end.is_some() {
                return Ok(Some(start.into()));
            }
            // Let go of the connection's buffer, so that it can be used again.
            self.unread = Bytes::new();
            drop(part);
            let chunk = timeout_at(self.deadline, self.client.chunk(&mut self.body)).await;
            match chunk.map_err(|_| self.client.timed_out(self.sent.elapsed()))?? {
                Some(chunk) => self.unread = chunk,
                None => return Ok((!start.is_empty()).then(|| start.into())),
            }
        }
    }

    pub fn parse<'a>(&self, line: &'a [u8]) -> Result<WatchEvent<'a>, RequestError> {
        let garbled = || {
            let message = format!(
                "cannot {}: an event is cut short or is not JSON; check any proxy in between",
                self.doing
            );
            RequestError::from(Failure::new(Stage::Watch, message))
        };
        let (type_, object) = envelope(line).ok_or_else(garbled)?;
        match type_ {
            "ADDED" | "MODIFIED" => Ok(WatchEvent::Object(WatchAction::Apply, object)),
            "DELETED" => Ok(WatchEvent::Object(WatchAction::Delete, object)),
            "BOOKMARK" => {
                let Bookmark { metadata } = serde_json::from_str(object).map_err(|_| garbled())?;
                Ok(WatchEvent::Bookmark(metadata.resource_version))
            }
            "ERROR" => {
                let status: Box<Status> = serde_json::from_str(object).map_err(|_| garbled())?;
                let refusal = Refusal {
                    code: if status.code == 0 { 500 } else { status.code },
                    body: ErrorBody::Status(status),
                    retry_after: None,
                };
                Err(diagnose::refusal(&self.client, &refusal, &self.doing))
            }
            _ => Err(garbled()),
        }
    }
}

#[derive(Deserialize)]
struct Bookmark {
    metadata: BookmarkMeta,
}

/// An event's type, and its object's JSON.
fn envelope(line: &[u8]) -> Option<(&str, &str)> {
    #[derive(Deserialize)]
    struct Envelope<'a> {
        r#type: &'a str,
        object: &'a RawValue,
    }
    let line = str::from_utf8(line).ok()?.trim();
    // The API server always writes this form, which saves a pass over the object. Its decoder checks the rest.
    let usual = || {
        line.strip_prefix(r#"{"type":""#)?
            .strip_suffix('}')?
            .split_once(r#"","object":"#)
    };
    usual().or_else(|| {
        serde_json::from_str(line)
            .ok()
            .map(|Envelope { r#type, object }| (r#type, object.get()))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_event_is_read_in_any_key_order_and_spacing() {
        for line in [
            r#"{"type":"ADDED","object":{"a":1}}"#,
            "{\"object\": {\"a\":1}, \"type\": \"ADDED\"}\r\n",
        ] {
            assert_eq!(envelope(line.as_bytes()), Some(("ADDED", r#"{"a":1}"#)));
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn an_envelope_only_ever_yields_parts_of_its_line(cut in 0..40usize, noise in any::<Vec<u8>>()) {
            let whole = r#"{"type":"ADDED","object":{"name":"zürich"}}"#.as_bytes();
            let line = [&whole[..cut], &noise].concat();
            prop_assert!(envelope(&line).is_none_or(|(type_, object)| type_.len() + object.len() < line.len()));
        }
    }
}
