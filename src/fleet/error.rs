//! Why a question has no answer.

use crate::{history, limits};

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

/// Why this shard cannot serve a read. A peer that fails is no error: it only reduces the coverage.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the history cannot be read: {0}")]
    History(#[from] history::Error),
    #[error("the read was interrupted: {0}")]
    Interrupted(#[from] tokio::task::JoinError),
    #[error("{}", Error::Busy)]
    Busy,
    /// [`Share::run`](super::budget::Share::run) starts it again.
    #[error("the read needs more memory than it has reserved")]
    Outgrown,
    #[error("it is still reading that moment from its history; ask again shortly")]
    StillReading,
    #[error(
        "the report has over {} rows; shorten the range, or filter",
        limits::REPORT_ROWS
    )]
    TooManyRows,
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Busy | ReadError::Outgrown => Self::Busy,
            ReadError::TooManyRows => Self::Invalid(error.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}
