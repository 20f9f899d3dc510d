//! Mistakes in the command line, which the commands and the flags of `run` both find.

/// An error that changing the command line would fix. It exits 2.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct UsageError(anyhow::Error);

pub fn usage(error: anyhow::Error) -> anyhow::Error {
    UsageError(error).into()
}
