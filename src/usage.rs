//! How the program was called, and mistakes in its command line. The commands and the flags of `run` share them.

use std::{env, path::PathBuf};

/// An error that changing the command line would fix. It exits 2.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct UsageError(anyhow::Error);

pub fn usage(error: anyhow::Error) -> anyhow::Error {
    UsageError(error).into()
}

/// What the name of the binary, or of a link to it, makes of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Invocation {
    Standalone,
    /// `kubectl-fleetwatch`, which kubectl runs for `kubectl fleetwatch`.
    Plugin,
    /// `kubectl_complete-fleetwatch`, which kubectl runs to complete the words after that.
    Completer,
}

impl Invocation {
    pub fn current() -> Self {
        let path = PathBuf::from(env::args_os().next().unwrap_or_default());
        match path.file_name().and_then(|name| name.to_str()) {
            Some("kubectl-fleetwatch") => Self::Plugin,
            Some("kubectl_complete-fleetwatch") => Self::Completer,
            _ => Self::Standalone,
        }
    }

    /// What the user types to run a command.
    pub fn typed(self) -> &'static str {
        if self == Self::Standalone {
            "fleetwatch"
        } else {
            "kubectl fleetwatch"
        }
    }
}
