//! Documents as the rows of a table, and CSV that is safe to open in a spreadsheet.

use std::borrow::Cow;

use serde_json::{Number, Value};

use crate::model::{InternedString, Time, escape};

/// A document that is one row of a table.
pub trait Row {
    /// The value of a key of `by`, or else of a field by its name in JSON. Null if it has neither.
    fn cell(&self, column: &str) -> Cell<'_>;
}

#[derive(Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Bool(bool),
    Count(u64),
    Number(f64),
    Time(Time),
    Text(Cow<'a, str>),
}

impl Cell<'_> {
    fn into_csv(self) -> String {
        match self {
            Self::Null => String::new(),
            Self::Bool(flag) => flag.to_string(),
            Self::Count(count) => count.to_string(),
            Self::Number(number) => Number::from_f64(number)
                .map(|number| number.to_string())
                .unwrap_or_default(),
            Self::Time(time) => time.to_string(),
            // A spreadsheet would run this as a formula. After an apostrophe it is text.
            Self::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
                format!("'{}", escape(&text))
            }
            Self::Text(text) => escape(&text),
        }
    }
}

macro_rules! cell_from {
    ($($source:ty => $convert:expr),* $(,)?) => {$(
        impl<'a> From<$source> for Cell<'a> {
            fn from(value: $source) -> Self {
                $convert(value)
            }
        }
    )*};
}

cell_from! {
    bool => Cell::Bool,
    usize => |count| Cell::Count(count as u64),
    f64 => Cell::Number,
    Time => Cell::Time,
    String => |text| Cell::Text(Cow::Owned(text)),
    &'a str => |text| Cell::Text(Cow::Borrowed(text)),
    &'a InternedString => |text: &'a InternedString| Cell::from(text.as_str()),
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// Appends lines of CSV to a buffer.
#[derive(Default)]
pub struct CsvWriter(Vec<u8>);

impl CsvWriter {
    pub fn header(&mut self, columns: &[String]) -> csv::Result<()> {
        let cells = columns
            .iter()
            .map(|column| Cell::from(column.as_str()).into_csv());
        self.lines([cells])
    }

    pub fn rows(
        &mut self,
        columns: &[String],
        rows: impl Iterator<Item = impl Row>,
    ) -> csv::Result<()> {
        self.lines(rows.map(|row| {
            columns
                .iter()
                .map(move |column| row.cell(column).into_csv())
        }))
    }

    /// For documents that are known only as JSON. A list or an object stays JSON.
    pub fn json_rows(&mut self, rows: impl Iterator<Item = Vec<Value>>) -> csv::Result<()> {
        let field = |value| match value {
            Value::Null => String::new(),
            Value::String(text) => Cell::from(text).into_csv(),
            other => other.to_string(),
        };
        self.lines(rows.map(|row| row.into_iter().map(field)))
    }

    fn lines(
        &mut self,
        lines: impl IntoIterator<Item = impl Iterator<Item = String>>,
    ) -> csv::Result<()> {
        let mut writer = csv::Writer::from_writer(&mut self.0);
        for fields in lines {
            writer.write_record(fields)?;
        }
        Ok(writer.flush()?)
    }

    /// The lines since the last call.
    pub fn take(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.0)).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_stays_text_and_numbers_stay_numbers() {
        let row = vec![
            json!("=1+1"),
            json!(" @x"),
            json!("a,\"b\"\nc"),
            json!(-1),
            json!(null),
            json!(true),
        ];
        let mut writer = CsvWriter::default();
        writer.json_rows([row].into_iter()).unwrap();
        assert_eq!(writer.take(), "'=1+1,' @x,\"a,\"\"b\"\"\\nc\",-1,,true\n");
    }
}
