//! The small values that make one object differ from the next, all derived from its seed.

use std::fmt::{self, Display, Write};

use fastrand::Rng;

/// Appends a value.
pub fn put(out: &mut String, value: impl Display) {
    // Writing to a String cannot fail.
    _ = write!(out, "{value}");
}

/// Appends a value as a JSON string, if there is one. It must need no escaping.
pub fn put_quoted(out: &mut String, value: Option<impl Display>) {
    if let Some(value) = value {
        put(out, format_args!("\"{value}\""));
    }
}

pub fn time(second: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_second(second).unwrap_or_default()
}

pub fn uuid(seed: u64) -> impl Display {
    let mut rng = Rng::with_seed(seed);
    let a = rng.u32(..);
    let b = rng.u16(..);
    let c = rng.u16(0x4000..0x5000);
    let d = rng.u16(0x8000..0xc000);
    let e = rng.u64(..1 << 48);
    fmt::from_fn(move |f| write!(f, "{a:08x}-{b:04x}-{c:04x}-{d:04x}-{e:012x}"))
}

/// Five characters of the kind that end a pod's name.
pub fn suffix(seed: u64) -> impl Display {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    fmt::from_fn(move |f| {
        let mut rng = Rng::with_seed(seed);
        for _ in 0..5 {
            f.write_char(ALPHABET[rng.usize(..ALPHABET.len())].into())?;
        }
        Ok(())
    })
}

/// An OpenShift release. The next number is the next patch release.
#[derive(Clone, Copy, Debug)]
pub struct OcpRelease(pub u16);

impl OcpRelease {
    pub fn random(rng: &mut Rng) -> Self {
        Self(rng.u16(18..=20) * 1000 + rng.u16(5..9))
    }

    pub fn minor(self) -> u16 {
        self.0 / 1000
    }

    pub fn image(self) -> impl Display {
        fmt::from_fn(move |f| write!(f, "registry.example.com/ocp-release:{self}-multi"))
    }
}

impl Display for OcpRelease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "4.{}.{}", self.0 / 1000, self.0 % 1000)
    }
}

pub fn cluster_name(rng: &mut Rng) -> String {
    const TREES: [&str; 24] = [
        "alder", "ash", "aspen", "beech", "birch", "cedar", "cherry", "cypress", "elm", "fir",
        "hazel", "holly", "juniper", "larch", "laurel", "linden", "maple", "oak", "olive", "pine",
        "poplar", "rowan", "spruce", "willow",
    ];
    const USES: [&str; 8] = ["api", "batch", "ci", "data", "edge", "ml", "shop", "web"];
    let tree = TREES[rng.usize(..TREES.len())];
    let purpose = USES[rng.usize(..USES.len())];
    format!("{tree}-{purpose}-{}", suffix(rng.u64(..)))
}
