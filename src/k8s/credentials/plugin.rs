//! Runs a credential plugin, with a deadline and no terminal.

use std::{process::Stdio, sync::Arc, time::Duration};

use futures::{FutureExt, future::OptionFuture};
use kube::config::{Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::json;
use tokio::{
    io::AsyncReadExt,
    process::{Child, Command},
    sync::Semaphore,
};

use crate::{
    limits,
    model::{Failure, Stage, Time},
};

const DEADLINE: Duration = Duration::from_secs(10);
/// A plugin is a process that can take 100 MB, and it counts against the pod's memory limit.
const MAX_RUNNING: usize = 8;

/// Bounds how many plugins run at once.
#[derive(Clone)]
pub struct PluginSemaphore {
    running: Arc<Semaphore>,
    /// Plugins that failed last time get half of the permits, so that hanging ones cannot delay a renewal.
    retrying: Arc<Semaphore>,
}

impl PluginSemaphore {
    /// Allows `workers` plugins at once, and never more than [`MAX_RUNNING`].
    pub fn new(workers: usize) -> Self {
        let permits = workers.min(MAX_RUNNING);
        Self { running: Arc::new(Semaphore::new(permits)), retrying: Arc::new(Semaphore::new(permits.div_ceil(2))) }
    }

    pub(super) async fn run(
        &self,
        exec: &ExecConfig,
        cluster: &Cluster,
        is_retry: bool,
    ) -> Result<PluginCredential, Failure> {
        let _retry_permit = OptionFuture::from(is_retry.then(|| self.retrying.acquire())).await;
        let _permit = self.running.acquire().await;
        Box::pin(run(exec, cluster)).await
    }
}

#[derive(Deserialize)]
struct ExecCredential {
    status: PluginCredential,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PluginCredential {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    pub expiration_timestamp: Option<Time>,
}

/// A plugin that has not ended is killed when this is dropped, with whatever it started.
struct ProcessGroup(Child);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

/// A failure quotes nothing that the plugin printed, and none of its arguments: either may hold a credential.
async fn run(exec: &ExecConfig, cluster: &Cluster) -> Result<PluginCredential, Failure> {
    let program = exec.command.as_deref().ok_or_else(|| Failure::config("the exec plugin has no `command`"))?;
    let failed = |what: &str| Failure::new(Stage::Auth, format!("the credential plugin {program} {what}"));
    if exec.interactive_mode == Some(ExecInteractiveMode::Always) {
        return Err(failed("needs a terminal (interactiveMode: Always); use a credential that needs no prompt"));
    }
    let mut child = command(program, exec, cluster)
        .spawn()
        .map_err(|error| failed(&format!("cannot be started: {error}; install it, or fix its path")))?;
    let (stdout, mut child, mut output) = (child.stdout.take(), ProcessGroup(child), Vec::new());
    let finished = tokio::time::timeout(DEADLINE, async {
        let reading = async {
            let Some(stdout) = stdout else { return Ok(0) };
            stdout.take(limits::PLUGIN_BYTES as u64).read_to_end(&mut output).await
        };
        // An agent that it leaves running may hold the pipe open.
        let gone = child.0.wait().then(|_| tokio::time::sleep(Duration::from_millis(250)));
        tokio::select! {
            biased;
            read = reading => drop(read?),
            () = gone => {}
        }
        child.0.wait().await
    });
    let status = (finished.await)
        .map_err(|_| failed(&format!("gave no answer within {DEADLINE:?}; it may be waiting for a login")))?
        .map_err(|error| failed(&format!("could not be read: {error}")))?;
    if !status.success() {
        return Err(failed(&format!("failed ({status}); run it by hand to see why")));
    }
    let issued = serde_json::from_slice(&output).ok().map(|credential: ExecCredential| credential.status);
    issued
        .filter(|issued| issued.token.is_some() || issued.client_key_data.is_some())
        .ok_or_else(|| failed("printed no ExecCredential with a token or a certificate"))
}

fn command(program: &str, exec: &ExecConfig, cluster: &Cluster) -> Command {
    let mut info = json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": {"interactive": false}});
    if let Some(cluster) = ExecAuthCluster::try_from(cluster).ok().filter(|_| exec.provide_cluster_info) {
        info["spec"]["cluster"] = json!(cluster);
    }
    let variables = exec.env.iter().flatten().filter_map(|variable| variable.get("name").zip(variable.get("value")));
    let mut command = Command::new(program);
    command.args(exec.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", info.to_string());
    // In a group of its own, it cannot read from our terminal.
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
    command
}
