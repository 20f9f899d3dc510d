//! Splits one page of a list into its items as it arrives, so that no page is ever held whole.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::diagnose::over_limit;
use crate::{
    json, limits,
    model::{Failure, Stage},
};

/// An item that is not whole yet is read again with the next batch, so a batch holds several.
const BATCH_BYTES: usize = 64 << 10;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListMeta {
    pub resource_version: String,
    #[serde(rename = "continue")]
    pub next: Option<String>,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: ListMeta,
    /// May be null, but an answer without it is no list, and must not pass for an empty one.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    items: Option<Vec<&'a RawValue>>,
}

/// Items are cut out of the buffer once they are whole and a comma follows. What is left at the end is a shorter page.
pub struct PageReader<'a> {
    doing: &'a str,
    buffer: Vec<u8>,
    /// Where in the buffer the items begin, once that has arrived.
    items_at: Option<usize>,
    /// The length at which the buffer is next looked at.
    next_batch: usize,
}

impl<'a> PageReader<'a> {
    pub fn new(doing: &'a str) -> Self {
        Self {
            doing,
            buffer: Vec::new(),
            items_at: None,
            next_batch: BATCH_BYTES,
        }
    }

    /// Hands the JSON of the items that are now whole to `each`, a batch at a time.
    pub fn push(
        &mut self,
        chunk: &[u8],
        each: &mut impl FnMut(&str) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.buffer.extend_from_slice(chunk);
        if self.buffer.len() < self.next_batch {
            return Ok(());
        }
        self.items_at = self
            .items_at
            .or_else(|| json::array_start(&self.buffer, "items"));
        if let Some(start) = self.items_at {
            let mut rest = &self.buffer[start..];
            while let Some((item, after)) = split_first_item(rest) {
                each(self.within_limit(item)?)?;
                rest = after;
            }
            self.buffer.drain(start..self.buffer.len() - rest.len());
        }
        if self.buffer.len() > limits::OBJECT_BYTES + BATCH_BYTES {
            return Err(self.too_large());
        }
        self.next_batch = BATCH_BYTES.max(2 * self.buffer.len());
        Ok(())
    }

    pub fn finish(
        self,
        each: &mut impl FnMut(&str) -> Result<(), Failure>,
    ) -> Result<ListMeta, Failure> {
        let Page { metadata, items } =
            serde_json::from_slice(&self.buffer).map_err(|error| not_a_list(self.doing, &error))?;
        for item in items.unwrap_or_default() {
            each(self.within_limit(item.get())?)?;
        }
        Ok(metadata)
    }

    /// For a list or a table whose items do not matter.
    pub fn into_metadata(self) -> Result<ListMeta, Failure> {
        #[derive(Deserialize)]
        struct ListOrTable {
            metadata: ListMeta,
        }
        let page = serde_json::from_slice::<ListOrTable>(&self.buffer);
        page.map(|page| page.metadata)
            .map_err(|error| not_a_list(self.doing, &error))
    }

    fn within_limit<'b>(&self, item: &'b str) -> Result<&'b str, Failure> {
        Some(item)
            .filter(|json| json.len() <= limits::OBJECT_BYTES)
            .ok_or_else(|| self.too_large())
    }

    fn too_large(&self) -> Failure {
        over_limit(self.doing, "an object", limits::OBJECT_BYTES)
    }
}

/// An item, and what follows its comma.
fn split_first_item(items: &[u8]) -> Option<(&str, &[u8])> {
    let items = items.trim_ascii_start();
    let (item, after) = items.split_at(json::container_len(items)?);
    Some((
        str::from_utf8(item).ok()?,
        after.trim_ascii_start().strip_prefix(b",")?,
    ))
}

fn not_a_list(doing: &str, error: &serde_json::Error) -> Failure {
    let what = if error.is_eof() {
        "was cut short"
    } else {
        "is not a Kubernetes list"
    };
    Failure::new(
        Stage::Watch,
        format!("cannot {doing}: the answer {what}; check `server` and any proxy"),
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    /// The items, and the most that was held at once.
    fn read(page: &[u8], chunk_bytes: usize) -> Result<(Vec<Value>, usize), Failure> {
        let mut reader = PageReader::new("list");
        let mut items = Vec::new();
        let mut held = 0;
        let mut keep = |json: &str| {
            items.push(serde_json::from_str(json).unwrap());
            Ok(())
        };
        for chunk in page.chunks(chunk_bytes) {
            reader.push(chunk, &mut keep)?;
            held = held.max(reader.buffer.len());
        }
        assert_eq!(reader.finish(&mut keep)?.resource_version, "7");
        Ok((items, held))
    }

    fn items() -> Vec<Value> {
        let item = |n: usize| json!({"items": [n, -1.5], "text": "zü\"}],\\".repeat(n % 400)});
        (0..300).map(item).collect()
    }

    #[test]
    fn only_a_list_is_a_page() {
        let count = |json: &str| read(json.as_bytes(), 9).ok().map(|(items, _)| items.len());
        assert_eq!(
            count(r#"{"items":[{"a":"zürich"},{}],"metadata":{"resourceVersion":"7"}}"#),
            Some(2)
        );
        assert_eq!(
            count(r#"{"items":null,"metadata":{"resourceVersion":"7"}}"#),
            Some(0)
        );
        assert_eq!(
            count(r#"{"rows":[],"metadata":{"resourceVersion":"7"}}"#),
            None
        );
    }

    #[test]
    fn items_that_are_not_the_pages_own_are_not_taken() {
        let page = json!({"aside": {"items": items()}, "items": [{}], "metadata": {"resourceVersion": "7"}});
        assert_eq!(
            read(page.to_string().as_bytes(), 4096).unwrap().0,
            [json!({})]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, ..crate::testing::seeded() })]
        #[test]
        fn every_item_is_read_once_and_few_are_held(chunk_bytes in 1..20_000usize, is_pretty: bool, is_metadata_first: bool) {
            let all = Value::from(items());
            let all = if is_pretty { format!("{all:#}") } else { all.to_string() };
            let metadata = r#""metadata":{"resourceVersion":"7"}"#;
            let page = if is_metadata_first { format!(r#"{{{metadata},"items":{all}}}"#) } else { format!(r#"{{"items" : {all}, {metadata}}}"#) };
            let (read, held) = read(page.as_bytes(), chunk_bytes).unwrap();
            prop_assert!(read == items() && held < BATCH_BYTES && page.len() > 5 * BATCH_BYTES);
        }

        #[test]
        fn a_page_that_is_cut_is_refused_whatever_follows(share in 0.0..0.999, noise in any::<Vec<u8>>()) {
            let page = json!({"items": items(), "metadata": {"resourceVersion": "7"}}).to_string();
            let bytes = [&page.as_bytes()[..(page.len() as f64 * share) as usize], &noise].concat();
            prop_assert!(read(&bytes, 4096).is_err());
        }
    }
}
