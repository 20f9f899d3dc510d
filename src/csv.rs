//! CSV that is safe to open in a spreadsheet.

use anyhow::Result;
use serde_json::Value;

use crate::model::escape;

/// Each row is one line.
pub fn lines(rows: impl IntoIterator<Item = impl IntoIterator<Item = Value>>) -> Result<String> {
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.into_iter().map(cell))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A header, and a line for each item of a report. A column is one of the item's `key`, or one of its fields.
pub fn report(
    keys: &[String],
    fields: &[&str],
    items: impl IntoIterator<Item = Value>,
) -> Result<String> {
    let header: Vec<_> = keys
        .iter()
        .map(String::as_str)
        .chain(fields.iter().copied())
        .map(Value::from)
        .collect();
    let row = |mut item: Value| {
        let values: Vec<_> = keys.iter().map(|key| item["key"][key].take()).collect();
        values
            .into_iter()
            .chain(fields.iter().map(|&field| in_words(item[field].take())))
            .collect()
    };
    lines([header].into_iter().chain(items.into_iter().map(row)))
}

/// A cause, or a list of causes, as one cell.
fn in_words(value: Value) -> Value {
    let words = |cause: &Value| {
        let words = ["type", "reason", "code", "owner"]
            .into_iter()
            .filter_map(|field| cause[field].as_str());
        let words = words.chain(cause["type"].is_null().then_some("not recorded"));
        let seconds = cause["seconds"]
            .as_f64()
            .map(|seconds| format!("{seconds}s"));
        words
            .map(String::from)
            .chain(seconds)
            .collect::<Vec<_>>()
            .join(" ")
    };
    match value {
        Value::Array(causes) => causes
            .iter()
            .map(words)
            .collect::<Vec<_>>()
            .join("; ")
            .into(),
        Value::Object(_) => words(&value).into(),
        plain => plain,
    }
}

fn cell(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        // A spreadsheet would run this as a formula. After an apostrophe it is text.
        Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
            format!("'{}", escape(&text))
        }
        Value::String(text) => escape(&text),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_stays_text_and_numbers_stay_numbers() {
        let row = [
            json!("=1+1"),
            json!(" @x"),
            json!("a,\"b\"\nc"),
            json!(-1),
            json!(null),
            json!(true),
        ];
        assert_eq!(
            lines([row]).unwrap(),
            "'=1+1,' @x,\"a,\"\"b\"\"\\nc\",-1,,true\n"
        );
    }
}
