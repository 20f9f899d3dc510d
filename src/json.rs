//! Finds where a JSON object or array ends, 64 bytes at a time and without reading what it holds.
//!
//! serde_json skips a value token by token, which is ten times slower on the short tokens of `managedFields`.

use wide::u8x16;

const BLOCK: usize = 64;

/// The length of the object or array that `json` starts with, or `None` if it has no end. Only brackets are matched,
/// so the result may not be valid JSON.
pub fn container_len(json: &[u8]) -> Option<usize> {
    if !matches!(json.first(), Some(b'{' | b'[')) {
        return None;
    }
    let (blocks, rest) = json.as_chunks::<BLOCK>();
    let mut last = [b' '; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    let mut strings = Strings::default();
    let mut depth = 0usize;
    for (number, block) in blocks.iter().chain([&last]).enumerate() {
        let outside = !strings.advance(block);
        // A square bracket differs from a curly one in this bit alone.
        let [opening, closing] =
            [b'{', b'}'].map(|bracket| positions(block, 0x20, bracket) & outside);
        let mut brackets = opening | closing;
        while brackets != 0 {
            let at = brackets.trailing_zeros();
            depth = depth + 2 * (opening >> at & 1) as usize - 1;
            if depth == 0 {
                return Some(number * BLOCK + at as usize + 1);
            }
            brackets &= brackets - 1;
        }
    }
    None
}

/// A bit for each byte that is `wanted` once the bits of `ignored` are set in it. The lowest is the first byte's.
#[inline]
fn positions(block: &[u8; BLOCK], ignored: u8, wanted: u8) -> u64 {
    let matches = |&lane| {
        (u8x16::from_array(lane) | u8x16::splat(ignored))
            .simd_eq(u8x16::splat(wanted))
            .to_bitmask()
    };
    block
        .as_chunks()
        .0
        .iter()
        .rev()
        .fold(0, |bits, lane| bits << 16 | u64::from(matches(lane)))
}

/// What one block leaves to the next.
#[derive(Default)]
struct Strings {
    is_open: bool,
    ends_in_backslash: bool,
}

impl Strings {
    /// A bit for each byte of the block that is in a string.
    #[inline]
    fn advance(&mut self, block: &[u8; BLOCK]) -> u64 {
        let mut escaped = u64::from(std::mem::take(&mut self.ends_in_backslash));
        let mut backslashes = positions(block, 0, b'\\') & !escaped;
        while backslashes != 0 {
            let first = 1 << backslashes.trailing_zeros();
            escaped |= first << 1;
            self.ends_in_backslash = first == 1 << 63;
            backslashes &= !(first | first << 1);
        }
        // Each bit becomes the parity of the quotes up to it.
        let quotes = positions(block, 0, b'"') & !escaped;
        let odd = [1, 2, 4, 8, 16, 32]
            .into_iter()
            .fold(quotes, |bits, shift| bits ^ bits << shift);
        let inside = if self.is_open { !odd } else { odd };
        self.is_open = inside >> 63 == 1;
        inside
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};
    use serde_json::Value;

    use super::*;

    fn containers() -> impl Strategy<Value = Value> {
        let text = || r#"[\\"{}\[\];=aü\n]{0,80}"#;
        let value = prop_oneof![
            text().prop_map(Value::from),
            any::<i32>().prop_map(Value::from)
        ];
        let nested = value.prop_recursive(4, 30, 5, move |inner| {
            prop_oneof![
                vec(inner.clone(), 0..5).prop_map(Value::from),
                vec((text(), inner), 0..5).prop_map(Value::from_iter),
            ]
        });
        nested.prop_filter("a scalar", |value| value.is_array() || value.is_object())
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn a_container_ends_where_serde_json_ended_it(value in containers(), after: Vec<u8>, cut: prop::sample::Index) {
            let json = value.to_string().into_bytes();
            prop_assert_eq!(container_len(&[&json[..], &after].concat()), Some(json.len()));
            prop_assert_eq!(container_len(&json[..cut.index(json.len())]), None);
        }
    }

    #[test]
    fn an_escape_is_followed_across_blocks() {
        for (padding, backslashes) in
            (50..70).flat_map(|padding| (0..6).map(move |count| (padding, count)))
        {
            let json =
                serde_json::json!([" ".repeat(padding) + &"\\".repeat(backslashes) + "\"]", {}])
                    .to_string();
            assert_eq!(container_len(json.as_bytes()), Some(json.len()), "{json}");
        }
        assert_eq!(
            [&b""[..], b"]", b"1", b"\"[]\""].map(container_len),
            [None; 4]
        );
    }
}
