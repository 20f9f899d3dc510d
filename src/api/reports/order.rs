//! `sortBy`.

use std::cmp::Ordering;

use serde::Serialize;
use serde_json::Value;

/// For these a low number is the bad one.
const LOWER_IS_WORSE: [&str; 6] = [
    "ratio",
    "ratioWithoutSilenced",
    "coverage",
    "budgetLeft",
    "budgetLeftSeconds",
    "successRate",
];

pub struct RowOrder {
    field: String,
    /// `None` is the worst first: by the field's meaning for a number, and in rising order for text.
    is_descending: Option<bool>,
}

impl RowOrder {
    /// `known` are the keys and the fields that the items have.
    pub fn parse(text: &str, known: &[&str]) -> Result<Self, String> {
        let (field, is_descending) = match (
            text.strip_suffix(":asc"),
            text.strip_suffix(":desc").or(text.strip_prefix('-')),
        ) {
            (Some(field), _) => (field, Some(false)),
            (_, Some(field)) => (field, Some(true)),
            _ => (text, None),
        };
        // As `get` takes it.
        let field = field.trim_start_matches('.');
        let field = field.strip_prefix("key.").unwrap_or(field);
        if known.contains(&field) {
            Ok(Self {
                field: field.into(),
                is_descending,
            })
        } else {
            Err(format!(
                "these items have no {field:?}; use one of {}",
                known.join(", ")
            ))
        }
    }

    /// Null comes last. Equal items keep their order.
    pub fn sort<T: Serialize>(&self, items: Vec<T>) -> Vec<T> {
        let value = |item: &T| {
            let mut item = serde_json::to_value(item).unwrap_or_default();
            item["key"]
                .get(&self.field)
                .cloned()
                .unwrap_or_else(|| item[&self.field].take())
        };
        let mut items: Vec<_> = items.into_iter().map(|item| (value(&item), item)).collect();
        items.sort_by(|(a, _), (b, _)| self.compare(a, b));
        items.into_iter().map(|(_, item)| item).collect()
    }

    fn compare(&self, a: &Value, b: &Value) -> Ordering {
        let time = |text: &str| {
            text.parse::<jiff::Timestamp>()
                .ok()
                .filter(|_| ["start", "end"].contains(&&*self.field))
        };
        let (rising, is_worse_high) = match (a, b) {
            (Value::Null, _) | (_, Value::Null) => return a.is_null().cmp(&b.is_null()),
            (Value::Number(a), Value::Number(b)) => {
                let [a, b] = [a, b].map(|number| number.as_f64().unwrap_or_default());
                (a.total_cmp(&b), !LOWER_IS_WORSE.contains(&&*self.field))
            }
            (Value::String(a), Value::String(b)) => (
                time(a)
                    .cmp(&time(b))
                    .then_with(|| alphanumeric_sort::compare_str(a, b)),
                false,
            ),
            _ => (a.to_string().cmp(&b.to_string()), false),
        };
        if self.is_descending.unwrap_or(is_worse_high) {
            rising.reverse()
        } else {
            rising
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_worst_comes_first_unless_a_direction_is_given_and_null_comes_last() {
        let row = |ratio: Value, seconds, version| json!({"ratio": ratio, "seconds": seconds, "key": {"version": version}});
        let rows = vec![
            row(Value::Null, 1, "4.19.10"),
            row(json!(1.0), 3, "4.20.1"),
            row(json!(0.5), 2, "4.19.9"),
        ];
        let sorted = |text| {
            let order = RowOrder::parse(text, &["ratio", "seconds", "version"]).unwrap();
            order
                .sort(rows.clone())
                .iter()
                .map(|row| row["seconds"].to_string())
                .collect::<String>()
        };
        let orders = [
            "ratio",
            "ratio:desc",
            "-ratio",
            ".seconds",
            "seconds:asc",
            "version",
        ];
        assert_eq!(
            orders.map(sorted),
            ["231", "321", "321", "321", "123", "213"]
        );
        assert!(
            RowOrder::parse("raito", &["ratio"])
                .is_err_and(|error| error.ends_with("use one of ratio"))
        );
    }
}
