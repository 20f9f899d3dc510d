//! `--log-format json`.

use std::fmt;

use serde_json::{Map, Value};
use tracing::{Event, Subscriber};
use tracing_subscriber::{
    fmt::{
        FmtContext, FormatEvent, FormattedFields,
        format::{self, JsonFields, Writer},
    },
    registry::LookupSpan,
};

/// One flat object for each line, so that `.spoke` is found whether the event or a span has it. The innermost wins.
///
/// tracing-subscriber can only nest the fields of spans.
pub struct FlatJson;

impl<S> FormatEvent<S, JsonFields> for FlatJson
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    fn format_event(
        &self,
        context: &FmtContext<S, JsonFields>,
        mut writer: Writer,
        event: &Event,
    ) -> fmt::Result {
        let mut inherited = Map::new();
        for span in context
            .event_scope()
            .into_iter()
            .flat_map(|scope| scope.from_root())
        {
            if let Some(fields) = span.extensions().get::<FormattedFields<JsonFields>>() {
                inherited.append(&mut serde_json::from_str(fields).unwrap_or_default());
            }
        }
        inherited.retain(|name, _| event.metadata().fields().field(name).is_none());

        let mut line = String::new();
        format::format()
            .json()
            .flatten_event(true)
            .with_target(false)
            .with_current_span(false)
            .with_span_list(false)
            .format_event(context, Writer::new(&mut line), event)?;
        writer.write_str(line.strip_suffix("}\n").ok_or(fmt::Error)?)?;
        for (name, value) in inherited {
            write!(writer, ",{}:{value}", Value::from(name))?;
        }
        writer.write_str("}\n")
    }
}
