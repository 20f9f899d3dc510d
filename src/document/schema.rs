//! OpenAPI schemas of the model's scalars and enums, which documents hold as they are.

use std::borrow::Cow;

use utoipa::{
    PartialSchema, ToSchema,
    openapi::{KnownFormat, ObjectBuilder, RefOr, Schema, SchemaFormat, Type},
};

use crate::{
    analysis::rollout::Decision,
    health::{Finding, control_plane::PodProblem},
    history::ChangeKind,
    model::{
        Counts, Health, InternedString, Kind, Operation, OperatorState, Owner, RolloutKind, Source,
        SpokeName, SpokeState, Stage, Time, UpgradeFailure, UpgradeState,
    },
    report::{operations::Outcome, outages::OutageEnd},
};

/// Gives a type a schema under a name that does not change with the type's own.
macro_rules! schema {
    ($type:ty, $name:literal, $schema:expr) => {
        impl PartialSchema for $type {
            fn schema() -> RefOr<Schema> {
                $schema.into()
            }
        }

        impl ToSchema for $type {
            fn name() -> Cow<'static, str> {
                $name.into()
            }
        }
    };
}

macro_rules! enum_schema {
    ($type:ty, $name:literal, $description:literal) => {
        schema!(
            $type,
            $name,
            string()
                .description(Some($description))
                .enum_values(Some(<$type>::ALL.map(<$type>::as_str)))
        );
    };
}

fn string() -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::String)
}

fn counts() -> ObjectBuilder {
    let object = ObjectBuilder::new().description(Some("How many objects have each health."));
    let names = Health::ALL.map(Health::as_str);
    names.into_iter().fold(object, |object, name| {
        object.property(name, u64::schema()).required(name)
    })
}

schema!(InternedString, "Text", string());
schema!(SpokeName, "Text", string());
schema!(
    Time,
    "Time",
    string().format(Some(SchemaFormat::KnownFormat(KnownFormat::DateTime)))
);
schema!(Counts, "Counts", counts());

enum_schema!(ChangeKind, "ChangeKind", "What an event is about.");
enum_schema!(
    Decision,
    "Decision",
    "Whether a rollout may go on. Only `go` means that it may."
);
enum_schema!(
    Finding,
    "Finding",
    "What a condition shows, if it is not as it should be."
);
enum_schema!(Health, "Health", "An object's verdict in one word.");
enum_schema!(Kind, "Kind", "The two kinds that fleetwatch judges.");
enum_schema!(Operation, "Operation", "Work that is expected to end.");
enum_schema!(
    OperatorState,
    "OperatorState",
    "Whether the operator renews its Lease. `unknown` is no Lease, or no way to read it."
);
enum_schema!(OutageEnd, "OutageEnd", "How an outage was seen to end.");
enum_schema!(Outcome, "Outcome", "How an operation ended.");
enum_schema!(Owner, "Owner", "Who can fix a fault.");
enum_schema!(PodProblem, "PodProblem", "Why a pod does not serve.");
enum_schema!(
    RolloutKind,
    "RolloutKind",
    "What a rollout upgrades. An operator is judged by its spoke's clusters."
);
enum_schema!(Source, "Source", "Where a spoke is defined.");
enum_schema!(
    SpokeState,
    "SpokeState",
    "Whether what is shown of a spoke is current."
);
enum_schema!(
    Stage,
    "Stage",
    "The steps from a spoke's definition to its watch events, in order."
);
enum_schema!(
    UpgradeFailure,
    "UpgradeFailure",
    "Why an upgrade has failed."
);
enum_schema!(
    UpgradeState,
    "UpgradeState",
    "How far an object has got towards its target version."
);
