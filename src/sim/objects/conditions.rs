//! A list of conditions, as those of a healthy object with a few replaced.

use super::text::{put, suffix, time};

/// Type, status, reason and message. `{}` in a message becomes a pod's or machine's suffix.
pub type ConditionRow = (&'static str, &'static str, &'static str, &'static str);

/// Sets of rows that replace the healthy ones of their type. The first that has a type wins.
pub type Overrides<'a> = &'a [&'static [ConditionRow]];

/// When each of the `N` conditions last changed its status.
#[derive(Clone, Debug)]
pub struct ConditionTimes<const N: usize> {
    healthy: &'static [ConditionRow; N],
    changed: [u32; N],
}

impl<const N: usize> ConditionTimes<N> {
    /// Conditions that settled one by one in the ten minutes after `created`, or by `now`.
    pub fn new(healthy: &'static [ConditionRow; N], seed: u64, created: i64, now: i64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let changed = std::array::from_fn(|_| now.min(created + rng.i64(0..600)) as u32);
        Self { healthy, changed }
    }

    pub fn transition(&mut self, from: Overrides, to: Overrides, now: i64) {
        for (row, changed) in self.healthy.iter().zip(&mut self.changed) {
            if resolve(row, from).1 != resolve(row, to).1 {
                *changed = now as u32;
            }
        }
    }

    pub fn render(&self, overrides: Overrides, generation: u32, seed: u64, out: &mut String) {
        let mut number = itoa::Buffer::new();
        let generation = number.format(generation);
        for (index, (row, &changed)) in self.healthy.iter().zip(&self.changed).enumerate() {
            let &(name, status, reason, message) = resolve(row, overrides);
            out.push(if index == 0 { '[' } else { ',' });
            out.push_str(r#"{"lastTransitionTime":""#);
            put(out, time(changed.into()));
            out.push_str(r#"","message":""#);
            match message.split_once("{}") {
                Some((a, b)) => put(
                    out,
                    format_args!("{a}{}{b}", suffix(seed ^ u64::from(changed))),
                ),
                None => out.push_str(message),
            }
            out.extend([
                r#"","observedGeneration":"#,
                generation,
                r#","reason":""#,
                reason,
            ]);
            out.extend([r#"","status":""#, status, r#"","type":""#, name, r#""}"#]);
        }
        out.push(']');
    }
}

fn resolve(healthy: &'static ConditionRow, overrides: Overrides) -> &'static ConditionRow {
    let mut rows = overrides.iter().copied().flatten();
    rows.find(|row| row.0 == healthy.0).unwrap_or(healthy)
}
