//! Reads text files, and parses YAML and JSON. Text is UTF-8, or UTF-16 with a byte-order mark.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, ExternalMessageSource, granit_parser::ErrorKind};

use crate::limits::MIB;

/// Never quotes the input, which may hold credentials.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is larger than the limit of {} MiB", .0 / MIB)]
    TooLarge(usize),
    #[error("it unpacks to more than the limit of {} MiB; unpack it, and name the directory", .0 / MIB)]
    UnpacksTooLarge(usize),
    #[error("it is not text in UTF-8, or in UTF-16 with a byte-order mark; save it as UTF-8")]
    NotText,
    #[error("it is not valid {format} at line {line}, column {column}: {reason}")]
    Syntax {
        format: &'static str,
        line: u64,
        column: u64,
        reason: String,
    },
}

pub fn read(path: &Path, limit: usize) -> Result<String, InputError> {
    read_from(File::open(path)?, limit)
}

pub fn read_from(reader: impl Read, limit: usize) -> Result<String, InputError> {
    text(&bytes(reader, limit)?).map(Cow::into_owned)
}

pub fn bytes(reader: impl Read, limit: usize) -> Result<Vec<u8>, InputError> {
    let mut bytes = Vec::new();
    reader.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(InputError::TooLarge(limit));
    }
    Ok(bytes)
}

pub fn text(bytes: &[u8]) -> Result<Cow<'_, str>, InputError> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // No format that we read allows a NUL, and the YAML parser would take one for the end of its input.
    if is_malformed || text.contains('\0') {
        Err(InputError::NotText)
    } else {
        Ok(text)
    }
}

/// For a format that passes over what it does not know.
pub fn lossy_text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// The documents in YAML, or in one or more JSON values. Empty ones are left out.
pub fn documents(text: &str) -> Result<Vec<Value>, InputError> {
    Ok(parse::<Value>(text)?
        .into_iter()
        .filter(|document| !document.is_null())
        .collect())
}

/// The same, but a repeated key takes its last value, as in Go. The line of the first such key comes with them.
pub fn documents_with_duplicate_keys(text: &str) -> Result<(Vec<Value>, Option<u64>), InputError> {
    documents(text)
        .map(|documents| (documents, None))
        .or_else(|strict| {
            let InputError::Syntax { line, .. } = strict else {
                return Err(strict);
            };
            let mut documents: Vec<Value> = parse_with(text, DuplicateKeyPolicy::LastWins)?;
            documents.retain(|document| !document.is_null());
            Ok((documents, Some(line)))
        })
}

/// The same documents as another type, which must accept any value.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, InputError> {
    parse_with(text, DuplicateKeyPolicy::Error)
}

fn parse_with<T: DeserializeOwned>(
    text: &str,
    duplicate_keys: DuplicateKeyPolicy,
) -> Result<Vec<T>, InputError> {
    if text.trim_start().starts_with(['{', '[']) {
        // YAML's flow style begins the same way, but if both fail, the input was more likely meant as JSON.
        json(text).or_else(|error| yaml(text, duplicate_keys).map_err(|_| error))
    } else {
        yaml(text, duplicate_keys)
    }
}

fn json<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, InputError> {
    let values = serde_json::Deserializer::from_str(text).into_iter();
    values
        .collect::<Result<_, _>>()
        .map_err(|error| InputError::Syntax {
            format: "JSON",
            line: error.line() as u64,
            column: error.column() as u64,
            // When the target accepts any value, serde_json's messages are fixed text and a position.
            reason: error.to_string().split(" at line ").take(1).collect(),
        })
}

fn yaml<T: DeserializeOwned>(
    text: &str,
    duplicate_keys: DuplicateKeyPolicy,
) -> Result<Vec<T>, InputError> {
    // The default limits are for small config files, and a saved fleet is large. Aliases stay bounded.
    let limit = text.len().saturating_mul(4).max(1 << 20);
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_events: limit, max_nodes: limit, max_documents: limit, max_total_scalar_bytes: limit.saturating_mul(16) },
        duplicate_keys: duplicate_keys,
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let (line, column) = error
            .location()
            .map_or((0, 0), |at| (at.line(), at.column()));
        InputError::Syntax {
            format: "YAML",
            line,
            column,
            reason: yaml_reason(&error),
        }
    })
}

/// serde-saphyr's own messages quote keys, values and tags. Its parser's messages are fixed text, except for one.
fn yaml_reason(error: &serde_saphyr::Error) -> String {
    use serde_saphyr::Error::*;
    match error {
        ExternalMessage { source, .. } if let ExternalMessageSource::Parser(error) = &**source => {
            match error.kind() {
                ErrorKind::UnexpectedCharacter { .. } => {
                    "unexpected character; remove it, or quote the value".into()
                }
                kind => kind.to_string(),
            }
        }
        AliasError { error, .. } => yaml_reason(error),
        DuplicateMappingKey { .. } => {
            "duplicate key; remove it, or separate documents with ---".into()
        }
        UnknownAnchor { .. } => {
            "an alias (*) has no anchor (&); quote a value that begins with *".into()
        }
        Budget { .. } | AliasReplayLimitExceeded { .. } | AliasExpansionLimitExceeded { .. } => {
            "it nests too deeply or repeats too many aliases".into()
        }
        Unexpected { expected, .. } => format!("expected {expected}"),
        _ => "expected a value that JSON can hold too, with text for keys and no tags".into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn every_way_of_saving_a_file_reads_the_same() {
        for clean in [
            "name: zürich\nsize: 3\n",
            "{\"name\": \"zürich\",\n\t\"size\": 3}\n",
        ] {
            let marked = format!("\u{feff}{clean}");
            let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| {
                text.encode_utf16().flat_map(order).collect::<Vec<_>>()
            };
            for bytes in [
                clean.replace('\n', "\r\n").into_bytes(),
                marked.clone().into_bytes(),
                utf16(&marked, u16::to_le_bytes),
                utf16(&marked, u16::to_be_bytes),
            ] {
                assert_eq!(
                    documents(&text(&bytes).unwrap()).unwrap(),
                    [json!({"name": "zürich", "size": 3})]
                );
            }
        }
    }

    #[test]
    fn undecodable_text_is_refused() {
        for latin1_or_unmarked_utf16 in [
            &b"name: z\xfcrich"[..],
            b"a\0:\0 \x001\0",
            b"a: 1\n\0b: 2\n",
        ] {
            assert!(matches!(
                text(latin1_or_unmarked_utf16),
                Err(InputError::NotText)
            ));
        }
    }

    #[test]
    fn an_error_says_where_and_what_is_expected_and_quotes_nothing() {
        for (input, position, reason) in [
            (
                "{\"token\": \"s3cret\"\n \"a\": 1}",
                "JSON at line 2, column 2",
                "expected `,` or `}`",
            ),
            (
                "{\"token\": \"s3cret",
                "JSON at line 1",
                "EOF while parsing a string",
            ),
            (
                "users:\n- token: s3cret\n   oops: [\n",
                "YAML at line 3",
                "mapping values are not allowed",
            ),
            ("token: [s3cret", "YAML at line 1", "unclosed bracket"),
            (
                "s3cret: 1\ns3cret: 2\n",
                "YAML at line 2, column 1",
                "duplicate key",
            ),
            ("token: *s3cret\n", "YAML at line 1, column 8", "no anchor"),
            (
                "token: @s3cret\n",
                "YAML at line 1, column 8",
                "quote the value",
            ),
            ("token: !!int s3cret\n", "YAML at line 1", "expected"),
            ("? [s3cret]\n: 1\n", "YAML at line 1", "expected"),
        ] {
            let error = documents(input).unwrap_err().to_string();
            assert!(
                error.contains(position) && error.contains(reason),
                "{input:?}: {error}"
            );
            assert!(
                !error.contains("s3cret") && !error.contains('@'),
                "{input:?}: {error}"
            );
        }
    }

    #[test]
    fn an_endless_input_is_refused() {
        assert!(matches!(
            read_from(io::repeat(b' '), MIB),
            Err(InputError::TooLarge(MIB))
        ));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn any_input_is_read_or_refused(bytes in any::<Vec<u8>>(), yamlish in r#"[-a:&*\[\]{}"'|>!#?, \n]{0,40}"#) {
            for parsed in [text(&bytes).and_then(|text| documents(&text)), documents(&yamlish)] {
                prop_assert!(parsed.unwrap_or_default().iter().all(|document| !document.is_null()));
            }
        }
    }
}
