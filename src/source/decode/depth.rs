//! The limit on nesting. serde_json skips unread parts at any depth, without recursing, so it never finds one too deep.

pub fn exceeds(json: &str, limit: usize) -> bool {
    looks_deep(json, limit) && is_deep(json, limit)
}

/// Cheaper than [`is_deep`], as it counts brackets a block at a time, in strings too. Closing brackets in a
/// string can hide depth from it, which does no harm.
fn looks_deep(json: &str, limit: usize) -> bool {
    let mut depth = 0usize;
    json.as_bytes().chunks(128).any(|block| {
        // A square bracket differs from a curly one in this bit alone.
        let count = |bracket| {
            usize::from(
                block
                    .iter()
                    .map(|byte| u8::from(byte | 0x20 == bracket))
                    .sum::<u8>(),
            )
        };
        let deepest = depth + count(b'{');
        depth = deepest.saturating_sub(count(b'}'));
        deepest > limit
    })
}

fn is_deep(json: &str, limit: usize) -> bool {
    let mut depth = 0usize;
    let mut in_string = false;
    let mut escaped = false;
    json.bytes().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limit
    })
}
