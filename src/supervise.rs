//! Tasks and threads that must run for as long as the process does.
//!
//! A panic ends only its own task, and the rest of the process would go on serving stale data. So the panic is
//! remembered, `/healthz` fails, and the kubelet restarts the pod. Returning or being cancelled is not a failure:
//! that is how work ends at shutdown.

use std::{
    any::Any,
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::OnceLock,
};

use futures::FutureExt;

static FIRST_FAILURE: OnceLock<&'static str> = OnceLock::new();

/// Like [`tokio::spawn`], but a panic fails `/healthz`.
pub fn spawn(
    name: &'static str,
    task: impl Future<Output = ()> + Send + 'static,
) -> tokio::task::JoinHandle<()> {
    tokio::spawn(
        AssertUnwindSafe(task)
            .catch_unwind()
            .map(move |outcome| record(name, outcome)),
    )
}

/// Like [`std::thread::Builder::spawn`], but a panic fails `/healthz`.
pub fn thread(
    name: &'static str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<std::thread::JoinHandle<()>> {
    std::thread::Builder::new()
        .name(name.into())
        .spawn(move || record(name, catch_unwind(AssertUnwindSafe(work))))
}

/// The name of the first supervised task or thread that panicked.
pub fn failed() -> Option<&'static str> {
    FIRST_FAILURE.get().copied()
}

fn record(name: &'static str, outcome: Result<(), Box<dyn Any + Send>>) {
    if outcome.is_err() {
        FIRST_FAILURE.get_or_init(|| name);
        tracing::error!(
            task = name,
            "a task panicked; /healthz fails until the process is restarted"
        );
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// A failure is process-wide, so a test that causes one runs alone in a child process.
    pub fn in_own_process(test: impl Future<Output = ()>) {
        const CHILD: &str = "FLEETWATCH_TEST_CHILD";
        if std::env::var_os(CHILD).is_some() {
            return tokio::runtime::Runtime::new().unwrap().block_on(test);
        }
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        let output = child
            .args(["--exact", std::thread::current().name().unwrap()])
            .env(CHILD, "1")
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success() && report.contains(" 1 passed"),
            "{report}"
        );
    }

    #[test]
    fn only_a_panic_is_a_failure_and_the_first_is_kept() {
        in_own_process(async {
            spawn("returns", async {}).await.unwrap();
            thread("returns", || {}).unwrap().join().unwrap();
            let cancelled = spawn("cancelled", std::future::pending());
            cancelled.abort();
            assert!(cancelled.await.unwrap_err().is_cancelled());
            assert_eq!(failed(), None);

            thread("writer", || panic!("a bug"))
                .unwrap()
                .join()
                .unwrap();
            assert_eq!(failed(), Some("writer"));
            spawn("pinger", async { panic!("its consequence") })
                .await
                .unwrap();
            assert_eq!(failed(), Some("writer"));
        });
    }
}
