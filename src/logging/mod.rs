//! Logs on stderr that never block.
//!
//! Lines go through a bounded queue to a thread that writes them. If stderr is not read, the queue fills, and
//! further lines are dropped and counted.
//!
//! A span whose fields say what a line is about, such as the spoke, is an `error_span!`, so that no level turns it off.

mod json;

use std::{
    backtrace::{Backtrace, BacktraceStatus},
    io::{self, Write},
    panic::{self, PanicHookInfo},
    sync::{OnceLock, mpsc},
    thread,
    time::Duration,
};

use anstream::{AutoStream, ColorChoice};
use parking_lot::Mutex;
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{
    EnvFilter,
    filter::{LevelFilter, Targets},
    fmt::{self, format::JsonFields},
    prelude::*,
};

/// Enough for every cluster of a large shard to change at once, even if stderr takes nothing meanwhile.
const QUEUE_LINES: usize = 32_768;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

static QUEUE: OnceLock<NonBlocking> = OnceLock::new();
static WORKER: Mutex<Option<WorkerGuard>> = Mutex::new(None);

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Call this once, while a [`FlushOnDrop`] is alive.
pub fn start(format: LogFormat) {
    let (queue, worker) = NonBlockingBuilder::default()
        .lossy(true)
        .buffered_lines_limit(QUEUE_LINES)
        .thread_name("log writer")
        .finish(io::stderr());
    *WORKER.lock() = Some(worker);
    let lines = fmt::layer()
        .with_writer(QUEUE.get_or_init(|| queue).clone())
        .with_target(false)
        .log_internal_errors(false);
    let lines = match format {
        LogFormat::Text => lines
            .with_ansi(AutoStream::choice(&io::stderr()) != ColorChoice::Never)
            .boxed(),
        LogFormat::Json => lines
            .fmt_fields(JsonFields::new())
            .event_format(json::FlatJson)
            .boxed(),
    };
    tracing_subscriber::registry()
        .with(lines)
        .with(requested_levels())
        .with(allowed_levels())
        .init();
    // The default hook writes to stderr directly, and so can block.
    panic::set_hook(Box::new(log_panic));
}

/// What `RUST_LOG` asks for, and `info` for the targets that it does not name. Panics are logged at any level.
fn requested_levels() -> EnvFilter {
    let levels = std::env::var("RUST_LOG")
        .ok()
        .filter(|text| !text.is_empty() && EnvFilter::try_new(text).is_ok());
    EnvFilter::new(format!(
        "info,{},{}=error",
        levels.as_deref().unwrap_or("info"),
        module_path!()
    ))
}

/// The most that `RUST_LOG` can turn on. Libraries handle credentials, and we do not control their debug lines.
pub fn allowed_levels() -> Targets {
    Targets::new()
        .with_default(LevelFilter::INFO)
        // It warns with the whole of a response that it cannot parse, and a TokenReview holds its token.
        .with_target("kube_client", LevelFilter::OFF)
        .with_target(env!("CARGO_CRATE_NAME"), LevelFilter::TRACE)
}

fn log_panic(panic: &PanicHookInfo) {
    let backtrace = Backtrace::capture();
    tracing::error!(
        error = panic.payload_as_str(),
        location = panic.location().map(ToString::to_string),
        thread = thread::current().name(),
        backtrace =
            (backtrace.status() == BacktraceStatus::Captured).then(|| backtrace.to_string()),
        "panicked",
    );
}

/// Writes a line that is not a log event, such as the final error. Once logging has started, this never blocks.
pub fn write_stderr(line: &str) {
    // There is nowhere to report a failure.
    match QUEUE.get() {
        Some(queue) => queue.clone().write_all(line.as_bytes()).ok(),
        None => io::stderr().write_all(line.as_bytes()).ok(),
    };
}

/// How many lines were dropped because the queue was full.
pub fn dropped_lines() -> u64 {
    QUEUE
        .get()
        .map_or(0, |queue| queue.error_counter().dropped_lines() as u64)
}

/// When dropped, waits up to [`FLUSH_TIMEOUT`] for the queued lines to be written. `main` holds one.
pub struct FlushOnDrop;

impl Drop for FlushOnDrop {
    fn drop(&mut self) {
        let Some(worker) = WORKER.lock().take() else {
            return;
        };
        // With a full queue, dropping the guard prints to stdout, which may be the same unread pipe.
        let (done, flushed) = mpsc::channel::<()>();
        thread::spawn(move || drop((worker, done)));
        flushed.recv_timeout(FLUSH_TIMEOUT).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::supervise::tests::in_own_process;

    #[test]
    fn a_panic_and_a_final_error_do_not_wait_for_stderr() {
        in_own_process(async {
            start(LogFormat::Text);
            // To other threads, a locked stderr is like a full pipe.
            let _blocked = io::stderr().lock();
            let (done, finished) = mpsc::channel();
            thread::spawn(move || {
                while dropped_lines() == 0 {
                    write_stderr("error: the final error\n");
                }
                let before = dropped_lines();
                while dropped_lines() == before {
                    panic::catch_unwind(|| panic!("a bug")).unwrap_err();
                }
                drop(FlushOnDrop);
                done.send(()).unwrap();
            });
            assert_eq!(finished.recv_timeout(Duration::from_secs(90)), Ok(()));
        });
    }
}
