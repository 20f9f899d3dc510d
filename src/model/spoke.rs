use std::{fmt, ops::Deref, time::Duration};

use serde::{Deserialize, Serialize};

use super::{InternedString, Time, string_enum};

/// The name of a management cluster. Any text can be one: a kubeconfig's context may be an ARN.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SpokeName(InternedString);

impl SpokeName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// `None` for the empty name, which objects that were read from a file have.
    pub fn present(&self) -> Option<Self> {
        self.0.present().map(Self)
    }
}

impl<T: Into<InternedString>> From<T> for SpokeName {
    fn from(name: T) -> Self {
        Self(name.into())
    }
}

impl Deref for SpokeName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for SpokeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl fmt::Display for SpokeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

string_enum! {
    /// Whether what is shown of a spoke is current.
    SpokeState {
        Connecting = "connecting",
        Live = "live",
        Lost = "lost",
    }
}

string_enum! {
    /// The steps between a spoke's definition and its events, in order.
    Stage {
        Config = "config",
        Reach = "reach",
        Tls = "tls",
        Auth = "auth",
        Kinds = "kinds",
        Access = "access",
        Watch = "watch",
        /// The watches work, but HyperShift's operator has stopped, so the statuses are frozen.
        Operator = "operator",
    }
}

string_enum! {
    /// Where a spoke is defined.
    Source {
        Kubeconfig = "kubeconfig",
        Capi = "capi",
        Argocd = "argocd",
        Clusterprofile = "clusterprofile",
        Ocm = "ocm",
    }
}

string_enum! {
    /// Whether HyperShift's operator renews its Lease.
    OperatorState {
        Running = "running",
        Stopped = "stopped",
        /// There is no Lease, or no permission to read it.
        Unknown = "unknown",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Operator {
    pub state: OperatorState,
    pub version: Option<OperatorVersion>,
    pub last_renewed: Option<Time>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OperatorVersion {
    pub version: InternedString,
    /// When the operator wrote it.
    pub since: Time,
}

impl Operator {
    pub fn version(&self) -> Option<&InternedString> {
        self.version.as_ref().map(|running| &running.version)
    }
}

impl Default for Operator {
    fn default() -> Self {
        Self {
            state: OperatorState::Unknown,
            version: None,
            last_renewed: None,
        }
    }
}

/// How soon a failure turns a live spoke lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Severity {
    /// No answer, or a server error. The spoke stays live until its last contact is too old.
    #[default]
    Transient,
    /// The server refused the request. A restarting server does that for a moment too.
    Refusal,
    /// Waiting cannot help.
    Fatal,
}

/// What went wrong, and the fix. Never holds a credential.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub stage: Stage,
    pub message: String,
    pub severity: Severity,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn new(stage: Stage, message: impl Into<String>) -> Self {
        let severity = match stage {
            Stage::Reach | Stage::Watch => Severity::Transient,
            _ => Severity::Refusal,
        };
        Self {
            stage,
            message: message.into(),
            severity,
            retry_after: None,
        }
    }

    pub fn config(message: impl Into<String>) -> Self {
        Self::new(Stage::Config, message)
    }

    pub fn fatal(self) -> Self {
        Self {
            severity: Severity::Fatal,
            ..self
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.stage, self.message)
    }
}

impl std::error::Error for Failure {}
