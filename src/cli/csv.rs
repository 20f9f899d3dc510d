//! CSV that is safe to open in a spreadsheet.

use anyhow::Result;
use serde_json::Value;

use super::output;

/// Each row is one line.
pub fn lines(rows: impl IntoIterator<Item = impl IntoIterator<Item = Value>>) -> Result<String> {
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.into_iter().map(cell))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn cell(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        // A spreadsheet would run this as a formula. After an apostrophe it is text.
        Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
            format!("'{}", output::escape(&text))
        }
        Value::String(text) => output::escape(&text),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_stays_text_and_numbers_stay_numbers() {
        let row = [json!("=1+1"), json!(" @x"), json!("a,\"b\"\nc"), json!(-1), json!(null), json!(true)];
        assert_eq!(lines([row]).unwrap(), "'=1+1,' @x,\"a,\"\"b\"\"\\nc\",-1,,true\n");
    }
}
