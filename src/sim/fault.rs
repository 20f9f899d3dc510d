//! The faults that can be injected into a spoke.

/// Which requests a fault hits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Every request, `/version` too.
    All,
    /// Every page of a list.
    List,
    /// Every page of a list but the first.
    Continue,
    /// Watches, those already open too.
    Watch,
}

impl Target {
    pub(super) fn covers(self, request: Self) -> bool {
        self == Self::All || self == request || (self, request) == (Self::List, Self::Continue)
    }
}

/// What such a request gets instead of its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Nothing, for ever, on a socket that stays open.
    Hang,
    /// This HTTP status, with a `Status` body.
    Status(u16),
    /// This HTTP status, with a `Retry-After` of so many seconds.
    RetryAfter(u16, u32),
    /// 200, then an `ERROR` event with this code.
    ErrorEvent(u16),
    /// 200, then an `ERROR` event with this code half a second later.
    LateError(u16),
    /// 200, and a body that ends at once.
    Empty,
    /// The real answer, cut off in the middle of an object.
    Truncated,
    /// A JSON string that never ends.
    Endless,
    /// An object with arrays nested 100,000 deep.
    DeepNesting,
    /// A few megabytes of gzip that unpack to gigabytes.
    GzipBomb,
}
