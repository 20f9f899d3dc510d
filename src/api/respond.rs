//! Prints answers that can be large, so that a slow reader holds little memory, or memory that the budget counts.

use axum::{
    body::Body,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use serde::Serialize;

use super::Problem;
use crate::{
    document::table::{CsvWriter, Row},
    fleet::{Held, ListPart, Listing, ReportPage},
};

/// How much JSON is handed to the connection at a time, give or take one item.
const FRAME_BYTES: usize = 8 * 1024;
/// How many items of a report are made at a time.
const CHUNK_ITEMS: usize = 64;
/// How the JSON of every page begins.
const PAGE_START: &str = r#"{"items":["#;
const JSON: [(header::HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];

/// The document's memory stays reserved until its last byte is sent.
pub fn held(document: Held<impl Serialize>) -> Result<Response, Problem> {
    let mut json = serde_json::to_vec(&*document)
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    json.shrink_to_fit();
    Ok((JSON, Bytes::from_owner(document.map(|_| json))).into_response())
}

/// Sends a page as its items are fetched.
pub fn listing<T: Serialize + Send + 'static>(listing: Listing<T>) -> Response {
    (JSON, Body::from_stream(page_json(listing))).into_response()
}

pub fn report_json<T, Totals>(page: ReportPage<T, Totals>) -> Response
where
    T: Serialize + Send + 'static,
    Totals: Serialize + Send + 'static,
{
    let items = stream::iter(page.items)
        .chunks(CHUNK_ITEMS)
        .map(ListPart::Items);
    let parts = items.chain(stream::iter([ListPart::End(page.frame)]));
    (JSON, Body::from_stream(page_json(parts))).into_response()
}

/// CSV has no place for warnings, so they are headers.
pub fn report_csv<T: Row + Send + 'static, Totals>(page: ReportPage<T, Totals>) -> Response {
    let body = Body::from_stream(csv_lines(page.columns, page.items));
    let mut response = ([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], body).into_response();
    let coverage = page.frame.coverage;
    for warning in coverage.missing_data().into_iter().chain(coverage.warnings) {
        if let Ok(value) = HeaderValue::try_from(format!("299 - \"{}\"", warning.escape_default()))
        {
            response.headers_mut().append(header::WARNING, value);
        }
    }
    response
}

fn csv_lines(
    columns: Vec<String>,
    items: impl Iterator<Item = impl Row>,
) -> impl Stream<Item = csv::Result<String>> {
    async_stream::try_stream! {
        let mut writer = CsvWriter::default();
        let mut items = items.peekable();
        writer.header(&columns)?;
        yield writer.take();
        while items.peek().is_some() {
            writer.rows(&columns, items.by_ref().take(CHUNK_ITEMS))?;
            yield writer.take();
        }
    }
}

/// The end is a page with no items, whose other fields follow the items that were sent.
fn page_json<T: Serialize, End: Serialize>(
    parts: impl Stream<Item = ListPart<T, End>>,
) -> impl Stream<Item = serde_json::Result<Bytes>> {
    async_stream::try_stream! {
        let mut frame = Vec::from(PAGE_START);
        let mut separator = "";
        for await part in parts {
            match part {
                ListPart::Items(items) => {
                    for item in items {
                        frame.extend(std::mem::replace(&mut separator, ",").as_bytes());
                        serde_json::to_writer(&mut frame, &item)?;
                        if frame.len() >= FRAME_BYTES {
                            yield Bytes::copy_from_slice(&frame);
                            frame.clear();
                        }
                    }
                }
                ListPart::End(end) => {
                    frame.extend(serde_json::to_string(&end)?.trim_start_matches(PAGE_START).as_bytes());
                }
            }
        }
        yield frame.into();
    }
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;

    use super::*;
    use crate::document::{Coverage, Page};

    #[tokio::test]
    async fn a_page_that_is_sent_in_parts_is_the_json_of_the_whole() {
        for count in [0, 1, 10_000] {
            let page = |items| Page {
                items,
                next: Some("token".into()),
                coverage: Coverage::complete(),
            };
            let numbers: Vec<u32> = (0..count).collect();
            let chunks = numbers
                .chunks(300)
                .map(|chunk| ListPart::Items(chunk.to_vec()));
            let parts = stream::iter(chunks.chain([ListPart::End(page(Vec::new()))]));
            let frames: Vec<_> = page_json(parts).try_collect().await.unwrap();
            assert_eq!(frames.concat(), serde_json::to_vec(&page(numbers)).unwrap());
        }
    }
}
