//! Scans the brackets of JSON, 64 bytes at a time and without reading what they hold.
//!
//! serde_json skips a value token by token, which is ten times slower on the short tokens of `managedFields`.

use wide::u8x16;

const BLOCK: usize = 64;

/// A square or curly bracket that is in no string.
#[derive(Clone, Copy)]
struct Bracket {
    at: usize,
    /// How many containers are open after it.
    depth: isize,
}

/// The length of the object or array that `json` starts with, or `None` if it has no end. Only brackets are matched,
/// so the result may not be valid JSON.
pub fn container_len(json: &[u8]) -> Option<usize> {
    if !matches!(json.first(), Some(b'{' | b'[')) {
        return None;
    }
    find_bracket(json, |bracket| bracket.depth == 0).map(|at| at + 1)
}

/// serde_json skips unread parts at any depth, so it never finds those too deep.
pub fn nests_deeper_than(json: &[u8], limit: usize) -> bool {
    find_bracket(json, |bracket| bracket.depth > limit.cast_signed()).is_some()
}

/// Where the elements begin of the array that an object has under its own `key`. The object may be cut short.
pub fn array_start(object: &[u8], key: &str) -> Option<usize> {
    let quoted = format!("\"{key}\"");
    let follows_key = |at: usize| {
        let before = object[..at].trim_ascii_end().strip_suffix(b":")?;
        let before = before.trim_ascii_end().strip_suffix(quoted.as_bytes())?;
        // Otherwise it is the end of a longer key.
        Some(matches!(before.trim_ascii_end().last()?, b'{' | b','))
    };
    let is_wanted =
        |Bracket { at, depth }| depth == 2 && object[at] == b'[' && follows_key(at) == Some(true);
    find_bracket(object, is_wanted).map(|at| at + 1)
}

/// The position of the first bracket that is wanted.
#[inline]
fn find_bracket(json: &[u8], is_wanted: impl Fn(Bracket) -> bool) -> Option<usize> {
    let (blocks, rest) = json.as_chunks::<BLOCK>();
    let mut last = [b' '; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    let mut strings = Strings::default();
    let mut depth = 0;
    for (number, block) in blocks.iter().chain([&last]).enumerate() {
        let outside = !strings.advance(block);
        // A square bracket differs from a curly one in this bit alone.
        let opening = positions(block, 0x20, b'{') & outside;
        let closing = positions(block, 0x20, b'}') & outside;
        let mut brackets = opening | closing;
        while brackets != 0 {
            let bit = brackets.trailing_zeros();
            depth += 2 * (opening >> bit & 1) as isize - 1;
            let at = number * BLOCK + bit as usize;
            if is_wanted(Bracket { at, depth }) {
                return Some(at);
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
                vec((text(), inner), 0..5).prop_map(|fields| fields.into_iter().collect()),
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

        #[test]
        fn no_string_adds_to_the_depth_or_hides_it(value in containers()) {
            let json = value.to_string().into_bytes();
            prop_assert!(nests_deeper_than(&json, depth(&value) - 1));
            prop_assert!(!nests_deeper_than(&json, depth(&value)));
        }
    }

    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }

    #[test]
    fn only_the_objects_own_array_is_found() {
        let rest = |json: &'static str| array_start(json.as_bytes(), "items").map(|at| &json[at..]);
        assert_eq!(rest(r#"{"a":{"items":[0]}, "items" : [1,"#), Some("1,"));
        assert_eq!(rest(r#"{"my \"items":[0],"a":"\"items\":["}"#), None);
        assert_eq!(rest(r#"{"items":{"a":[0]}}"#), None);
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
