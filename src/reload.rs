//! Follows files that may be replaced while the process runs.
//!
//! Files are polled and their contents compared. That needs nothing from the file system, and it sees a mounted
//! Secret swap its `..data` link, which leaves modification times meaningless.

use std::{
    path::{Path, PathBuf},
    pin::pin,
    time::Duration,
};

use anyhow::{Context, Result};
use futures::{Stream, StreamExt};
use tokio::sync::watch;
use tracing::{info, warn};

use crate::{input, limits, supervise};

pub const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Calls `read` at every interval, and yields each result that differs from the one before, starting from `last`.
///
/// `read` may block. One call runs at a time, so a file that hangs costs one thread.
pub fn changes<T: Clone + PartialEq + Send + 'static>(
    interval: Duration,
    mut last: Option<T>,
    mut read: impl FnMut() -> T + Send + 'static,
) -> impl Stream<Item = T> {
    async_stream::stream! {
        loop {
            if last.is_some() {
                tokio::time::sleep(interval).await;
            }
            let value;
            (value, read) = match tokio::task::spawn_blocking(move || (read(), read)).await {
                Ok(done) => done,
                Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
                Err(_shutting_down) => return,
            };
            if last.as_ref() != Some(&value) {
                last = Some(value.clone());
                yield value;
            }
        }
    }
}

/// The last good value of some files, so that a half-written file breaks nothing.
#[derive(Clone)]
pub struct Reloaded<T>(watch::Receiver<T>);

impl<T: Clone + Send + Sync + 'static> Reloaded<T> {
    /// Follows a value that is parsed from the text of these files.
    pub fn open<const N: usize>(
        paths: [&Path; N],
        parse: fn(&[String; N]) -> Result<T>,
    ) -> Result<Self> {
        let name = paths.map(|path| path.display().to_string()).join(" and ");
        let paths = paths.map(Path::to_owned);
        Self::follow(name, move || read_all(&paths), parse)
    }

    /// Fails unless the first read works. `name` says in messages what is read.
    pub fn follow<C: Clone + PartialEq + Send + 'static>(
        name: String,
        read: impl Fn() -> Result<C> + Send + 'static,
        parse: fn(&C) -> Result<T>,
    ) -> Result<Self> {
        let contents = read()?;
        let (sender, receiver) =
            watch::channel(parse(&contents).with_context(|| format!("cannot use {name}"))?);
        let describe = |error: anyhow::Error| format!("{error:#}");
        let changes = changes(POLL_INTERVAL, Some(Ok(contents)), move || {
            read().map_err(describe)
        });
        supervise::spawn("file reloader", async move {
            let mut changes = pin!(changes.take_until(sender.closed()));
            while let Some(contents) = changes.next().await {
                match contents.and_then(|contents| parse(&contents).map_err(describe)) {
                    Ok(value) => {
                        sender.send_replace(value);
                        info!("reloaded {name}");
                    }
                    Err(error) => warn!(error, "keeping the previous {name}"),
                }
            }
        });
        Ok(Self(receiver))
    }

    pub fn current(&self) -> T {
        self.0.borrow().clone()
    }

    pub fn into_receiver(self) -> watch::Receiver<T> {
        self.0
    }
}

fn read_all<const N: usize>(paths: &[PathBuf; N]) -> Result<[String; N]> {
    let mut contents = [const { String::new() }; N];
    for (content, path) in contents.iter_mut().zip(paths) {
        *content = input::read(path, limits::CONFIG_BYTES)
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    Ok(contents)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_change_is_taken_and_a_bad_or_missing_file_is_not() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("number");
        fs::write(&path, "1").unwrap();
        let number = Reloaded::open([&path], |[text]| Ok(text.parse::<u8>()?)).unwrap();

        for (written, expected) in [
            (Some("2"), 2),
            (Some("half"), 2),
            (None, 2),
            (Some("3"), 3),
            (Some("\u{feff}4"), 4),
        ] {
            match written {
                Some(text) => fs::write(&path, text).unwrap(),
                None => fs::remove_file(&path).unwrap(),
            }
            // A paused clock stands still while a blocking read runs.
            tokio::time::sleep(POLL_INTERVAL * 5 / 2).await;
            assert_eq!(number.current(), expected, "after {written:?}");
        }
    }
}
