//! Routes, parameters and components, as the OpenAPI document describes them.

use fleetwatch::sim::Simulator;
use serde_json::{Map, Value};

use crate::{
    Facts,
    support::{Build, Daemon, Scratch},
};

pub fn observe(build: &Build) -> Facts {
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    simulator.spoke("east");
    let kubeconfig = files.write("kubeconfig", simulator.kubeconfig());
    let daemon = Daemon::spawn(&mut build.command(&["run", "--spoke-kubeconfig", &kubeconfig]));
    let document = daemon.ready().json("/api/openapi.json");
    let components = Components(document["components"]["schemas"].as_object().unwrap());
    let mut facts = Facts::default();
    for (path, item) in document["paths"].as_object().unwrap() {
        let route = format!("GET {path}");
        let get = &item["get"];
        facts.add(&route, format!("operation {}", get["operationId"]));
        for parameter in items(&get["parameters"]) {
            let field = components.field(
                text(&parameter["name"]),
                parameter["required"] == true,
                &parameter["schema"],
            );
            facts.add(&format!("{route} {}", text(&parameter["in"])), field);
        }
        for (status, response) in fields(&get["responses"]) {
            for (media_type, content) in fields(&response["content"]) {
                facts.add(
                    &route,
                    format!(
                        "{status} {media_type} {}",
                        components.type_of(&content["schema"])
                    ),
                );
            }
        }
    }
    for (name, schema) in components.0 {
        components.describe(&mut facts, name, schema);
    }
    facts
}

struct Components<'a>(&'a Map<String, Value>);

impl Components<'_> {
    fn describe(&self, facts: &mut Facts, name: &str, schema: &Value) {
        for part in items(&schema["allOf"]) {
            match part.get("properties") {
                Some(_) => self.describe(facts, name, part),
                None => facts.add(name, format!("includes {}", self.type_of(part))),
            }
        }
        for (field, type_) in fields(&schema["properties"]) {
            facts.add(
                name,
                self.field(
                    field,
                    items(&schema["required"]).any(|each| each == field),
                    type_,
                ),
            );
        }
        // The release's document has `Healthy` where its answers have `healthy`. answers.txt pins the spelling.
        for value in items(&schema["enum"]) {
            facts.add(name, text(value).to_lowercase());
        }
        if is_scalar(schema) {
            facts.add(name, self.type_of(schema));
        }
    }

    fn field(&self, name: &str, required: bool, schema: &Value) -> String {
        format!(
            "{name}{}: {}",
            if required { "" } else { "?" },
            self.type_of(schema)
        )
    }

    /// A short spelling, which is the same whether a component is referred to or written out.
    fn type_of(&self, schema: &Value) -> String {
        if let Some(name) = text(&schema["$ref"]).strip_prefix("#/components/schemas/") {
            return if is_scalar(&self.0[name]) {
                self.type_of(&self.0[name])
            } else {
                name.into()
            };
        }
        if let Some((name, _)) = self
            .0
            .iter()
            .find(|(_, component)| !is_scalar(schema) && *component == schema)
        {
            return name.clone();
        }
        let plain = |type_: &Value| match text(type_) {
            "array" => format!("[{}]", self.type_of(&schema["items"])),
            "null" => "null".into(),
            other => schema["format"].as_str().unwrap_or(other).into(),
        };
        let mut choices: Vec<_> = items(&schema["oneOf"])
            .map(|choice| self.type_of(choice))
            .collect();
        choices.extend(
            items(&schema["type"])
                .chain(schema.get("type").filter(|type_| type_.is_string()))
                .map(plain),
        );
        choices.sort_by_key(|choice| choice == "null");
        choices.join(" or ")
    }
}

fn is_scalar(schema: &Value) -> bool {
    ["string", "integer", "number", "boolean"].contains(&text(&schema["type"]))
        && schema.get("enum").is_none()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
