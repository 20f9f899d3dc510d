//! Why a question has no answer.

use super::ReadError;

/// Each message is a sentence for the user. A shard that is missing is no error: it only reduces the coverage.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The question is wrong, and asking again will not help.
    #[error("{0}")]
    Invalid(String),
    /// The view is complete, and there is no such thing in it.
    #[error("{0}")]
    NotFound(String),
    /// The answer is not known at the moment.
    #[error("{0}")]
    Unavailable(String),
    /// Other readers have used up the memory for reads.
    #[error("too many large reads are under way; try again shortly")]
    Busy,
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        Self::Unavailable(error.to_string())
    }
}
