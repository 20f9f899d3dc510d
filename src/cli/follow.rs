//! Follows the event stream, and picks it up again where it broke.

use std::{convert::Infallible, mem, time::Duration};

use anyhow::{Context, Result, anyhow};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::Value;

use super::{
    Usage, output,
    remote::{Query, Remote},
};
use crate::{http_client::Rejection, limits};

/// The server sends a comment every 5 s.
const SILENCE: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_secs(1);

/// Hands on each event until `each` fails or the server refuses.
pub async fn follow(
    remote: &Remote,
    filters: &Query,
    since: String,
    mut each: impl FnMut(Value) -> Result<()>,
) -> Result<Infallible> {
    let (mut last_id, mut is_broken) = (None::<String>, false);
    loop {
        let query = [filters.clone(), vec![("since", last_id.is_none().then(|| since.clone()))]].concat();
        let why = match remote.stream(&query, last_id.as_deref()).await {
            Ok(response) => {
                if mem::take(&mut is_broken) {
                    output::complain("note", "following again");
                }
                let start = response.headers().get("last-event-id").and_then(|id| id.to_str().ok());
                last_id = last_id.or(start.map(str::to_owned));
                read(response.into_body(), &mut last_id, &mut each).await?
            }
            Err(error) if is_final(&error) => return Err(error),
            Err(error) => error,
        };
        if !mem::replace(&mut is_broken, true) {
            output::complain("warning", &format!("lost the stream: {why:#}; trying again"));
        }
        tokio::time::sleep(RETRY).await;
    }
}

fn is_final(error: &anyhow::Error) -> bool {
    let is_our_fault = |Rejection { status, .. }: &Rejection| status.is_client_error() && status.as_u16() != 429;
    error.is::<Usage>() || error.downcast_ref().is_some_and(is_our_fault)
}

/// Reads one connection to its end, and returns why it ended. An `Err` is not worth another try.
async fn read(
    mut body: Incoming,
    last_id: &mut Option<String>,
    each: &mut impl FnMut(Value) -> Result<()>,
) -> Result<anyhow::Error> {
    let mut parser = Parser::default();
    loop {
        let bytes = match tokio::time::timeout(SILENCE, body.frame()).await {
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            Ok(Some(Err(_))) => return Ok(anyhow!("the connection broke")),
            Ok(None) => return Ok(anyhow!("the server ended it")),
            Err(_) => return Ok(anyhow!("the server fell silent")),
        };
        for Message { id, data } in parser.feed(&bytes)? {
            if !data.is_empty() {
                each(serde_json::from_str(&data).context("the stream is not fleetwatch's")?)?;
            }
            *last_id = id.or(last_id.take());
        }
    }
}

#[derive(Debug, Default, PartialEq)]
struct Message {
    id: Option<String>,
    data: String,
}

/// Server-sent events. A message counts only once its blank line has come, so one that is cut off is asked for again.
#[derive(Default)]
struct Parser {
    line: Vec<u8>,
    message: Message,
}

impl Parser {
    fn feed(&mut self, bytes: &[u8]) -> Result<Vec<Message>> {
        let mut messages = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece);
            anyhow::ensure!(self.line.len() + self.message.data.len() <= limits::OBJECT_BYTES, "an event is too long");
            if !piece.ends_with(b"\n") {
                continue;
            }
            let line = mem::take(&mut self.line);
            match String::from_utf8_lossy(line.trim_ascii_end()).split_once(':') {
                Some(("id", id)) => self.message.id = Some(id.trim().into()),
                Some(("data", data)) => self.message.data += data.trim_start(),
                None if line.trim_ascii().is_empty() => messages.push(mem::take(&mut self.message)),
                _ => {}
            }
        }
        Ok(messages)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_survive_any_chunking_and_a_cut_one_is_withheld() {
        let stream = ": hello\nid: 1:a\ndata: \"é\"\n\nid:2\r\ndata:{}\r\n\r\nid: 3\ndata: {}\n".as_bytes();
        let message = |id: &str, data: &str| Message { id: Some(id.into()), data: data.into() };
        for size in 1..=stream.len() {
            let mut parser = Parser::default();
            let messages: Vec<_> = stream.chunks(size).flat_map(|chunk| parser.feed(chunk).unwrap()).collect();
            assert_eq!(messages, [message("1:a", "\"é\""), message("2", "{}")]);
        }
    }

    #[test]
    fn a_line_without_end_is_refused() {
        assert!(Parser::default().feed(&vec![b'x'; limits::OBJECT_BYTES + 1]).is_err());
    }
}
