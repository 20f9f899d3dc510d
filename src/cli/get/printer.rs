//! Prints what `get` has found.

use std::{cmp::Ordering, collections::BTreeMap};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::{
    Listing, Target, columns,
    format::{GetFormat, GetFormatParser},
    listing::address,
};
use crate::{
    cli::{
        describe,
        filters::ResourceType,
        jsonpath::JsonPath,
        output::{self, Cell, OutputFormat},
        remote,
        table::StreamingTable,
        tables,
    },
    clock,
    document::Page,
    document::table::CsvWriter,
    model::Time,
};

#[derive(Args)]
pub struct PrintFlags {
    /// How to print the result. Paths are into the JSON
    #[arg(long, short, value_name = "FORMAT", default_value = "table", value_parser = GetFormatParser)]
    output: GetFormat,
    /// Leave out the first line of a table or CSV
    #[arg(long)]
    no_headers: bool,
    /// Sort by this path, as in .since or .attributes.region
    #[arg(long, value_name = "PATH")]
    sort_by: Option<JsonPath>,
    /// Add a column for each of these labels, to a table or CSV
    #[arg(long, short = 'L', value_name = "LABEL", value_delimiter = ',')]
    label_columns: Vec<String>,
    /// Add a column with all labels, to a table or CSV
    #[arg(long)]
    show_labels: bool,
}

pub struct Printer {
    flags: PrintFlags,
    /// The moment that the objects are of, unless it is the present.
    at: Option<Time>,
    /// The tables whose header has been printed.
    tables: BTreeMap<ResourceType, StreamingTable>,
}

impl Printer {
    pub fn new(flags: PrintFlags, targets: &[Target], at: Option<Time>) -> Result<Self> {
        let spokes = targets
            .iter()
            .filter(|target| target.resource == ResourceType::Spokes)
            .count();
        let is_mixed = (1..targets.len()).contains(&spokes);
        ensure!(
            !(is_mixed && matches!(flags.output, GetFormat::Csv)),
            "spokes have other CSV columns; ask for them apart"
        );
        Ok(Self {
            flags,
            at,
            tables: BTreeMap::new(),
        })
    }

    /// The one object that a single name stands for. It is not wrapped in a list.
    pub fn one(&mut self, resource: ResourceType, item: Value) -> Result<()> {
        let PrintFlags {
            output,
            no_headers,
            label_columns,
            show_labels,
            ..
        } = &self.flags;
        let wants_row = *no_headers
            || *show_labels
            || !label_columns.is_empty()
            || resource == ResourceType::Spokes;
        match output {
            GetFormat::Table if !wants_row && self.at.is_none() => {
                output::print(&describe::describe(remote::read(item)?))
            }
            GetFormat::Json | GetFormat::Yaml => self.document(&item),
            _ => self.items(resource, &[item]),
        }
    }

    pub fn list(&mut self, listing: &mut Listing) -> Result<()> {
        if listing.items().next().is_none() && !listing.errors.is_empty() {
            return Ok(());
        }
        if matches!(
            self.flags.output,
            GetFormat::Json | GetFormat::Yaml | GetFormat::JsonPath(_)
        ) {
            let mut items: Vec<_> = listing
                .sections
                .drain(..)
                .flat_map(|(_, items)| items)
                .collect();
            self.sort(&mut items);
            return self.document(&json!(Page {
                items,
                next: None,
                coverage: listing.coverage.clone()
            }));
        }
        self.sections(listing)
    }

    /// A list, item by item.
    pub fn sections(&mut self, listing: &mut Listing) -> Result<()> {
        listing.note_empty_types();
        for (resource, items) in &mut listing.sections {
            let spoke = if *resource == ResourceType::Spokes {
                2
            } else {
                0
            };
            items.sort_by(|a, b| {
                alphanumeric_sort::compare_str(address(a)[spoke], address(b)[spoke])
            });
            self.sort(items);
            self.items(*resource, items)?;
        }
        Ok(())
    }

    fn document(&self, document: &Value) -> Result<()> {
        match &self.flags.output {
            GetFormat::JsonPath(template) => output::print(&template.render(document)),
            GetFormat::Yaml => OutputFormat::Yaml.print(document, |_| String::new()),
            _ => OutputFormat::Json.print(document, |_| String::new()),
        }
    }

    fn sort(&self, items: &mut Vec<Value>) {
        let Some(path) = &self.flags.sort_by else {
            return;
        };
        let mut keyed: Vec<_> = items
            .drain(..)
            .map(|item| (path.select(&item).first().copied().cloned(), item))
            .collect();
        if !keyed.is_empty() && keyed.iter().all(|(key, _)| key.is_none()) {
            output::warning("no item has the field of --sort-by; -o json shows the fields");
        }
        keyed.sort_by(|(a, _), (b, _)| compare(a.as_ref(), b.as_ref()));
        items.extend(keyed.into_iter().map(|(_, item)| item));
    }

    /// More items of one type. A header comes before the first.
    pub fn items(&mut self, resource: ResourceType, items: &[Value]) -> Result<()> {
        let has_header = !self.flags.no_headers;
        let text = match &self.flags.output {
            GetFormat::Json => items
                .iter()
                .map(|item| output::escape_json(&format!("{item}\n")))
                .collect(),
            GetFormat::Yaml => {
                let documents = items
                    .iter()
                    .map(|item| Ok(format!("---\n{}", serde_saphyr::to_string(item)?)));
                documents.collect::<Result<_>>()?
            }
            GetFormat::JsonPath(template) => {
                // A template that was written for a list works on a list of one.
                let render = |item: &Value| {
                    let mut both = item.clone();
                    both["items"] = json!([item]);
                    template.render(&both)
                };
                items.iter().map(render).collect()
            }
            GetFormat::Name => items
                .iter()
                .map(|item| output::escape(&reference(resource, item)) + "\n")
                .collect(),
            GetFormat::Csv => {
                let columns = columns::csv(resource);
                let is_first = self.tables.is_empty();
                self.tables.entry(resource).or_default();
                let names = columns.iter().map(|(name, _)| name.to_string());
                let header = names
                    .chain(self.label_headers(|label| format!("label:{label}"), "labels"))
                    .map(Value::from);
                let rows = items.iter().map(|item| {
                    let fields = columns
                        .iter()
                        .map(|(_, pointer)| item.pointer(pointer).cloned().unwrap_or_default());
                    fields
                        .chain(self.label_cells(item).map(Value::from))
                        .collect::<Vec<_>>()
                });
                let mut writer = CsvWriter::default();
                writer.json_rows(
                    (is_first && has_header)
                        .then(|| header.collect())
                        .into_iter()
                        .chain(rows),
                )?;
                writer.take()
            }
            _ if items.is_empty() => String::new(),
            GetFormat::Table | GetFormat::Wide | GetFormat::CustomColumns(_) => {
                let is_first = !self.tables.contains_key(&resource);
                let gap = if is_first && has_header && !self.tables.is_empty() {
                    "\n"
                } else {
                    ""
                };
                let header = (is_first && has_header).then(|| Ok(self.header(resource)));
                let rows = header
                    .into_iter()
                    .chain(items.iter().map(|item| self.row(resource, item)));
                let rows = rows.collect::<Result<_>>()?;
                gap.to_owned() + &self.tables.entry(resource).or_default().rows(rows)
            }
        };
        output::print(&text)
    }

    fn wide_columns(&self, resource: ResourceType) -> &'static [(&'static str, &'static str)] {
        if matches!(self.flags.output, GetFormat::Wide) {
            columns::wide(resource)
        } else {
            &[]
        }
    }

    fn header(&self, resource: ResourceType) -> Vec<Cell> {
        let names: Vec<&str> = match (&self.flags.output, resource) {
            (GetFormat::CustomColumns(columns), _) => {
                columns.iter().map(|(header, _)| header.as_str()).collect()
            }
            (_, ResourceType::Hostedclusters) => tables::CLUSTER_COLUMNS.into(),
            (_, ResourceType::Nodepools) => tables::POOL_COLUMNS.into(),
            (_, ResourceType::Spokes) => tables::SPOKE_COLUMNS.into(),
        };
        let names = names
            .into_iter()
            .chain(self.wide_columns(resource).iter().map(|(name, _)| *name));
        let labels = self.label_headers(
            |label| label.rsplit('/').next().unwrap_or(label).to_uppercase(),
            "LABELS",
        );
        names
            .map(Cell::from)
            .chain(labels.map(Cell::from))
            .collect()
    }

    fn row(&self, resource: ResourceType, item: &Value) -> Result<Vec<Cell>> {
        let custom = |(_, path): &(String, JsonPath)| {
            if path.select(item).is_empty() {
                Cell::from("<none>")
            } else {
                Cell::from(path.text(item, ","))
            }
        };
        let now = self.at.unwrap_or_else(clock::now);
        let mut row: Vec<Cell> = match (&self.flags.output, resource) {
            (GetFormat::CustomColumns(columns), _) => columns.iter().map(custom).collect(),
            (_, ResourceType::Hostedclusters) => {
                tables::cluster(&remote::read(item.clone())?, now).into()
            }
            (_, ResourceType::Nodepools) => tables::pool(&remote::read(item.clone())?, now).into(),
            (_, ResourceType::Spokes) => tables::spoke(&remote::read(item.clone())?).into(),
        };
        let wide = self
            .wide_columns(resource)
            .iter()
            .map(|(_, pointer)| item.pointer(pointer).and_then(Value::as_str));
        row.extend(
            wide.map(|text| Cell::from(text.unwrap_or_default()))
                .chain(self.label_cells(item).map(Cell::from)),
        );
        if item["deleted"] == true {
            row.push(Cell::from("(deleted)"));
        }
        Ok(row)
    }

    fn label_headers(
        &self,
        name: impl Fn(&str) -> String,
        all: &str,
    ) -> impl Iterator<Item = String> {
        self.flags
            .label_columns
            .iter()
            .map(move |label| name(label))
            .chain(self.flags.show_labels.then(|| all.into()))
    }

    fn label_cells(&self, item: &Value) -> impl Iterator<Item = String> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let all = item["labels"]
            .as_object()
            .into_iter()
            .flatten()
            .map(move |(key, value)| format!("{key}={}", text(value)));
        let all = self
            .flags
            .show_labels
            .then(|| all.collect::<Vec<_>>().join(","));
        self.flags
            .label_columns
            .iter()
            .map(move |label| text(&item["labels"][label]))
            .chain(all)
    }
}

/// `TYPE/NAME` in full, so that `get` and `describe` take it back.
fn reference(resource: ResourceType, item: &Value) -> String {
    let parts = [resource.plural().trim_end_matches('s')]
        .into_iter()
        .chain(address(item));
    parts
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("/")
}

/// What is absent comes first. Digits within text compare as numbers, so 4.19.9 comes before 4.19.10.
fn compare(a: Option<&Value>, b: Option<&Value>) -> Ordering {
    let time = |text: &str| text.parse::<jiff::Timestamp>().ok();
    match (a, b) {
        (Some(Value::String(a)), Some(Value::String(b))) => time(a)
            .cmp(&time(b))
            .then_with(|| alphanumeric_sort::compare_str(a, b)),
        (Some(Value::Number(a)), Some(Value::Number(b))) => a
            .as_f64()
            .partial_cmp(&b.as_f64())
            .unwrap_or(Ordering::Equal),
        _ => a.map(Value::to_string).cmp(&b.map(Value::to_string)),
    }
}
