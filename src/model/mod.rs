//! The nouns that every other module shares. No I/O and no clock.

mod attribute;
mod condition;
mod connection;
mod factor;
mod health;
mod interned;
mod interval;
mod labels;
mod object;
mod recent;
mod requirement;
mod selector;
mod spoke;
mod time;
mod upgrade;
pub mod version;

pub use attribute::{Attribute, AttributeKey, Attributes};
pub use condition::{Condition, Conditions};
pub use connection::Connection;
pub use factor::{Factor, FactorTerm, IncidentCause, Membership, ObjectFailure, OpenIncident};
pub use health::{Cause, Counts, Health, Operation, Owner};
pub use interned::{InternedString, escape, escape_but_layout, list_at_most, list_of};
pub use interval::Interval;
pub use labels::{Labels, is_label_key};
pub use object::{
    AutoNode, Cluster, Detail, Key, Kind, NodeVersion, Object, PerKind, Pool, UnobservedSpec,
    VersionHistory,
};
pub use requirement::Requirement;
pub use selector::{LabelSelector, LabelTest, SelectorTerm};
pub use spoke::{
    Failure, Operator, OperatorState, OperatorVersion, Severity, Source, SpokeName, SpokeState,
    Stage,
};
pub use time::{Moment, Time, TimeBound, parse_duration, percentile};
pub use upgrade::{RolloutKind, UpgradeCounts, UpgradeFailure, UpgradeState};

/// Declares an enum whose variants have fixed spellings in JSON, labels and flags.
macro_rules! string_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            pub const ALL: [Self; [$($text),+].len()] = [$(Self::$variant),+];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let found = Self::ALL.into_iter().find(|variant| variant.as_str() == text);
                found.ok_or_else(|| format!("{text:?} is not one of {}", [$($text),+].join(", ")))
            }
        }
    };
}
pub(crate) use string_enum;

/// Makes a type's JSON the string that its `Display` writes and its `FromStr` reads.
macro_rules! serde_as_text {
    ($name:ident) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;
