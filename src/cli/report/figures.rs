//! Times, ratios and durations as a report shows them.

use std::time::Duration;

use crate::{cli::tables::or_empty, model::Time};

pub fn time(time: Time) -> String {
    format!("{:.0}", jiff::Timestamp::from(time))
}

/// Rounded down, so that nothing short of all reads as 100%.
pub fn percent(ratio: Option<f64>, decimals: usize) -> String {
    let scale = 10_f64.powi(decimals as i32);
    or_empty(ratio.map(|ratio| {
        format!(
            "{:.decimals$}%",
            (ratio * 100.0 * scale + 1e-9).floor() / scale
        )
    }))
}

/// To the second, as in `2h59m10s`. Hours do not become days, which a reader would have to convert back.
pub fn duration(seconds: f64) -> String {
    let sign = if seconds < 0.0 { "-" } else { "" };
    let length = Duration::from_secs_f64(seconds.abs());
    let whole = (length + Duration::from_millis(500)).as_secs();
    let parts = [
        (whole / 3600, 'h'),
        (whole / 60 % 60, 'm'),
        (whole % 60, 's'),
    ];
    match parts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, unit)| format!("{count}{unit}"))
        .collect::<String>()
    {
        text if text.is_empty() && length.is_zero() => "0s".into(),
        text if text.is_empty() => format!("{sign}{}ms", length.as_millis()),
        text => format!("{sign}{text}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_figure_is_rounded_to_a_better_one() {
        assert_eq!(
            [10_750.0, 3600.0, -59.6, 0.3, 0.0].map(duration),
            ["2h59m10s", "1h", "-1m", "300ms", "0s"]
        );
        assert_eq!(
            [0.999_999_9, 1.0, 0.9995].map(|ratio| percent(Some(ratio), 3)),
            ["99.999%", "100.000%", "99.950%"]
        );
    }
}
