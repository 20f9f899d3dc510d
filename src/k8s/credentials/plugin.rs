//! Runs a credential plugin, with a deadline and no terminal.

use std::{process::Stdio, sync::Arc, time::Duration};

use futures::{FutureExt, future::OptionFuture};
use kube::config::{Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tokio::{
    io::AsyncReadExt,
    process::{Child, Command},
    sync::Semaphore,
};

use super::IssuedCredential;
use crate::{
    input, limits,
    model::{Failure, Stage, Time},
};

/// Short, because readiness waits for each spoke's first attempt.
const DEADLINE: Duration = Duration::from_secs(10);
/// For a plugin that has failed before, and may only be slow.
const LONG_DEADLINE: Duration = Duration::from_secs(30);
/// A plugin is a process that can take 100 MB, and it counts against the pod's memory limit.
const MAX_RUNNING: usize = 8;

/// Bounds how many plugins run at once.
#[derive(Clone)]
pub struct PluginSemaphore {
    running: Arc<Semaphore>,
    /// Plugins that failed last time get half of the permits, so that hanging ones cannot delay a renewal.
    retrying: Arc<Semaphore>,
    first_deadline: Duration,
}

impl PluginSemaphore {
    /// Allows `workers` plugins at once, and never more than [`MAX_RUNNING`].
    pub fn new(workers: usize) -> Self {
        let permits = workers.min(MAX_RUNNING);
        Self {
            running: Arc::new(Semaphore::new(permits)),
            retrying: Arc::new(Semaphore::new(permits.div_ceil(2))),
            first_deadline: DEADLINE,
        }
    }

    /// For a command that runs each plugin only once.
    pub fn without_retries(self) -> Self {
        Self {
            first_deadline: LONG_DEADLINE,
            ..self
        }
    }

    pub(super) async fn run(
        &self,
        exec: &ExecConfig,
        cluster: &Cluster,
        is_retry: bool,
    ) -> Result<IssuedCredential, Failure> {
        let _retry_permit = OptionFuture::from(is_retry.then(|| self.retrying.acquire())).await;
        let _permit = self.running.acquire().await;
        Box::pin(run(
            exec,
            cluster,
            if is_retry {
                LONG_DEADLINE
            } else {
                self.first_deadline
            },
        ))
        .await
    }
}

/// A plugin that has not ended is killed when this is dropped, with whatever it started.
struct ProcessGroup(Child);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            // It fails only if the group has just ended.
            kill_process_group(leader, Signal::KILL).ok();
        }
    }
}

/// A failure quotes nothing that the plugin printed, and none of its arguments: either may hold a credential.
async fn run(
    exec: &ExecConfig,
    cluster: &Cluster,
    deadline: Duration,
) -> Result<IssuedCredential, Failure> {
    let program = exec
        .command
        .as_deref()
        .ok_or_else(|| Failure::config("the exec plugin has no `command`"))?;
    let failed = |what: &str| {
        Failure::new(
            Stage::Auth,
            format!("the credential plugin {program} {what}"),
        )
    };
    if exec.interactive_mode == Some(ExecInteractiveMode::Always) {
        return Err(failed(
            "needs a terminal (interactiveMode: Always); use a credential that needs no prompt",
        ));
    }
    let mut child = command(program, exec, cluster).spawn().map_err(|error| {
        let mut words = vec!["install it, or fix its path."];
        words.extend(
            exec.install_hint
                .iter()
                .flat_map(|hint| hint.split_whitespace()),
        );
        let advice = words.join(" ");
        failed(&format!(
            "cannot be started: {error}; {}",
            advice.trim_end_matches('.')
        ))
    })?;
    let stdout = child.stdout.take();
    let mut child = ProcessGroup(child);
    let mut output = Vec::new();
    let finished = tokio::time::timeout(deadline, async {
        let reading = async {
            let Some(stdout) = stdout else { return Ok(0) };
            stdout
                .take(limits::PLUGIN_BYTES as u64)
                .read_to_end(&mut output)
                .await
        };
        // An agent that it leaves running may hold the pipe open.
        let gone = child
            .0
            .wait()
            .then(|_| tokio::time::sleep(Duration::from_millis(250)));
        tokio::select! {
            biased;
            read = reading => drop(read?),
            () = gone => {}
        }
        child.0.wait().await
    });
    let status = (finished.await)
        .map_err(|_| {
            failed(&format!(
                "gave no answer within {deadline:?}; it may be waiting for a login"
            ))
        })?
        .map_err(|error| failed(&format!("could not be read: {error}")))?;
    if !status.success() {
        return Err(failed(&format!(
            "failed ({status}); run it by hand to see why"
        )));
    }
    credential(&output, exec).ok_or_else(|| {
        failed("printed no ExecCredential with a token, or with a certificate and its key")
    })
}

/// An ExecCredential in JSON or YAML. An empty field and Go's zero time are unset.
fn credential(output: &[u8], exec: &ExecConfig) -> Option<IssuedCredential> {
    let document = input::documents(&input::text(output).ok()?)
        .ok()?
        .into_iter()
        .next()?;
    let text = |key: &str| {
        document["status"][key]
            .as_str()
            .filter(|text| !text.is_empty())
            .map(String::from)
    };
    let token = text("token");
    let identity = text("clientCertificateData").zip(text("clientKeyData"));
    let warning = (document["apiVersion"].as_str() != exec.api_version.as_deref())
        .then(|| "kubectl refuses a plugin that prints another apiVersion than exec names; make them agree".into());
    let expiry = text("expirationTimestamp").as_deref().and_then(Time::parse);
    (token.is_some() || identity.is_some()).then_some(IssuedCredential {
        token,
        identity,
        expiry,
        warning,
    })
}

fn command(program: &str, exec: &ExecConfig, cluster: &Cluster) -> Command {
    let mut info = json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": {"interactive": false}});
    if let Some(shown) = ExecAuthCluster::try_from(cluster)
        .ok()
        .filter(|_| exec.provide_cluster_info)
    {
        info["spec"]["cluster"] = json!(shown);
        if cluster.disable_compression == Some(true) {
            info["spec"]["cluster"]["disable-compression"] = Value::Bool(true);
        }
    }
    let variables = exec
        .env
        .iter()
        .flatten()
        .filter_map(|variable| variable.get("name").zip(variable.get("value")));
    let variables = variables.filter(|(name, _)| !name.is_empty());
    let mut command = Command::new(program);
    command
        .args(exec.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", info.to_string());
    // In a group of its own, it cannot read from our terminal.
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .process_group(0);
    command
}
