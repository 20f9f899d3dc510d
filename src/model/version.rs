//! OpenShift's version numbers.

/// `4.19` for `4.19.7`.
pub fn minor(version: &str) -> Option<&str> {
    numbers(version)?;
    Some(
        version
            .match_indices('.')
            .nth(1)
            .map_or(version, |(at, _)| &version[..at]),
    )
}

/// By how many minor releases a pool is behind its control plane.
pub fn skew(control_plane: &str, pool: &str) -> Option<i64> {
    let position = |version| match numbers(version)? {
        (4, minor) => Some(i64::from(minor)),
        // HyperShift counts 5.0 as 4.23.
        (5, minor) => Some(i64::from(minor) + 23),
        _ => None,
    };
    Some(position(control_plane)? - position(pool)?)
}

/// The most minor releases by which HyperShift lets a pool be behind its control plane.
pub const SKEW_LIMIT: i64 = 3;

/// A version as a user writes it, without the `v` of `v4.19.7`.
pub fn without_prefix(version: &str) -> &str {
    let bare = version.strip_prefix(['v', 'V']);
    bare.filter(|bare| bare.starts_with(|first: char| first.is_ascii_digit()))
        .unwrap_or(version)
}

/// Whether `wanted` is this version, or its minor release.
pub fn matches(wanted: &str, version: &str) -> bool {
    version
        .strip_prefix(wanted)
        .is_some_and(|rest| rest.is_empty() || minor(version) == Some(wanted))
}

/// Whether going from one version to the other is going back. False if either is no version.
pub fn is_downgrade(from: &str, to: &str) -> bool {
    matches!([from, to].map(semver::Version::parse), [Ok(from), Ok(to)] if to < from)
}

/// Whether a target version is an image's digest, as in `sha256:1f0c…`.
pub fn is_digest(version: &str) -> bool {
    version.contains(':')
}

fn numbers(version: &str) -> Option<(u32, u32)> {
    let mut parts = version.split('.');
    Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minor_release_matches_its_own_patches_only() {
        assert!(
            matches("4.19", "4.19.7")
                && matches("4.20", "4.20.0-rc.1")
                && matches("4.19.1", "4.19.1")
        );
        assert!(
            !matches("4.1", "4.19.7") && !matches("4.19.1", "4.19.12") && !matches("", "4.19.7")
        );
    }

    #[test]
    fn a_downgrade_is_by_semantic_versions() {
        assert!(is_downgrade("4.19.10", "4.19.9") && is_downgrade("4.20.0", "4.20.0-rc.1"));
        assert!(!is_downgrade("4.20.0-rc.1", "4.20.0") && !is_downgrade("4.19.9", "sha256:0"));
    }

    #[test]
    fn skew_counts_across_the_major_release() {
        assert_eq!(
            [
                skew("4.20.1", "4.17.9"),
                skew("5.0.0", "4.22.3"),
                skew("4.20.1", "")
            ],
            [Some(3), Some(1), None]
        );
    }
}
