//! Finds the spokes once, for the commands that do not keep running.

use anyhow::{Result, ensure};

use super::output;
use crate::{
    daemon::flags::{OnConfigError, SpokeFlags},
    discovery::{DiscoveredSpokes, SkippedObject},
};

/// The spokes as they are once every source has answered. What was left out is said on stderr.
pub async fn discover(flags: &SpokeFlags, on_error: OnConfigError) -> Result<DiscoveredSpokes> {
    let mut discovered = flags.discover(on_error)?;
    let discovered = discovered
        .wait_for(DiscoveredSpokes::are_settled)
        .await?
        .clone();
    for status in discovered.sources() {
        let Some(error) = status.error else { continue };
        let message = format!(
            "cannot find the spokes of source {}: {error}",
            status.source
        );
        ensure!(
            on_error == OnConfigError::Report && !discovered.spokes.is_empty(),
            message
        );
        output::error(&message);
    }
    for SkippedObject { object, reason } in discovered.skipped() {
        output::note(&format!("skipped {object}: {reason}"));
    }
    if discovered.spokes.is_empty() {
        output::warning(&match flags.discover_selector() {
            Some(selector) => format!("no spokes were found with --discover-selector '{selector}'"),
            None => "no spokes were found".into(),
        });
    }
    Ok(discovered)
}
