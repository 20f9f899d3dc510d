//! `fleetwatch bootstrap kubeconfig`.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use clap::Args;
use http::Uri;
use k8s_openapi::api::core::v1::Secret;
use kube::{ResourceExt, config::Cluster};
use serde_json::json;
use tokio::{sync::watch, time::sleep};

use super::{Account, AccountFlag, object_name};
use crate::{
    cli::{output, usage},
    input,
    k8s::kubeconfig,
    k8s::{Endpoint, Session},
    limits,
    model::Stage,
    usage::Invocation,
};

/// A controller fills the Secret in, a moment after it is applied.
const ATTEMPTS: u32 = 60;
const RETRY_DELAY: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct KubeconfigCommand {
    #[command(flatten)]
    account: AccountFlag,
    /// The administrator's kubeconfig [default: as for kubectl]
    #[arg(long, value_name = "PATH")]
    kubeconfig: Option<PathBuf>,
    /// The administrator's context [default: the current one]
    #[arg(long)]
    context: Option<String>,
    /// The spoke's name [default: the context's]
    #[arg(long, value_name = "SPOKE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// The spoke's address as fleetwatch will reach it, with no proxy [default: as the administrator does]
    #[arg(long, value_name = "URL", value_parser = server)]
    server: Option<String>,
    /// Print a Secret of this name, which holds the kubeconfig as SPOKE.yaml
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    secret: Option<String>,
}

impl KubeconfigCommand {
    pub async fn run(self) -> Result<()> {
        let (context, admin) = self.admin().map_err(usage)?;
        let name = self.name.clone().unwrap_or(context);
        if self.secret.is_some() && !is_key(&name) {
            return Err(usage(anyhow!(
                "{name:?} cannot be a key of a Secret; pass a --name of letters, digits, '-', '_' and '.'"
            )));
        }
        let cluster = self.cluster(&admin.cluster)?;
        let session = Session::new(watch::channel(Arc::new(admin)).1);
        let token = token(&session, &self.account.service_account).await?;
        let kubeconfig = serde_saphyr::to_string(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
        }))?;
        let Some(secret) = self.secret else {
            return output::print(&kubeconfig);
        };
        output::print(&serde_saphyr::to_string(&json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": secret},
            "data": {format!("{name}.yaml"): BASE64_STANDARD.encode(kubeconfig)},
        }))?)
    }

    /// The name and endpoint of the administrator's context.
    fn admin(&self) -> Result<(String, Endpoint)> {
        let paths = self
            .kubeconfig
            .clone()
            .map_or_else(kubeconfig::usual_paths, |path| vec![path]);
        ensure!(
            !paths.is_empty(),
            "no kubeconfig was found; pass the administrator's with --kubeconfig"
        );
        let all = kubeconfig::read(&paths)?;
        let files = kubeconfig::names(&paths);
        let context = match &self.context {
            Some(name) => (all.contexts().find(|context| context == name))
                .with_context(|| format!("there is no context {name:?} in {files}"))?,
            None => all.current().context(files)?,
        };
        Ok((
            context.into(),
            all.endpoint(context)
                .with_context(|| format!("context {context:?}"))?,
        ))
    }

    /// The kubeconfig's `cluster`, with local files inlined.
    fn cluster(&self, admin: &Cluster) -> Result<Cluster> {
        let mut cluster = Cluster {
            extensions: None,
            ..admin.clone()
        };
        if let Some(path) = cluster
            .certificate_authority
            .take()
            .filter(|path| !path.is_empty())
            && cluster
                .certificate_authority_data
                .as_ref()
                .is_none_or(String::is_empty)
        {
            let pem = input::read(path.as_ref(), limits::CONFIG_BYTES)
                .with_context(|| format!("cannot read {path}"))?;
            cluster.certificate_authority_data = Some(BASE64_STANDARD.encode(pem));
        }
        if self.server.is_some() {
            cluster = Cluster {
                server: self.server.clone(),
                proxy_url: None,
                tls_server_name: None,
                ..cluster
            };
        }
        if cluster.insecure_skip_tls_verify == Some(true) {
            output::warning("like the administrator's, this kubeconfig does not verify the server");
        }
        Ok(cluster)
    }
}

async fn token(session: &Session, account: &Account) -> Result<String> {
    let secret = format!("the Secret {}/{}", account.namespace, account.secret());
    for _ in 0..ATTEMPTS {
        let found: Secret = session
            .get(&account.namespace, &account.secret())
            .await
            .map_err(|failure| match failure.stage {
                Stage::Kinds => anyhow!(
                    "{secret} does not exist; first apply the output of `{} bootstrap rbac`",
                    Invocation::current().typed()
                ),
                Stage::Access => {
                    anyhow!("this user may not get {secret}; use an administrator's --context")
                }
                _ => anyhow!(failure.message),
            })?;
        let belongs_to_account = found.type_.as_deref()
            == Some("kubernetes.io/service-account-token")
            && found
                .annotations()
                .get("kubernetes.io/service-account.name")
                == Some(&account.name);
        ensure!(
            belongs_to_account,
            "{secret} is not the token of the account {account}; pass another --service-account"
        );
        if let Some(token) = found.data.unwrap_or_default().remove("token") {
            let token = String::from_utf8(token.0).ok();
            return token.with_context(|| format!("the token in {secret} is not text"));
        }
        sleep(RETRY_DELAY).await;
    }
    bail!(
        "{secret} has no token yet; check that the account {account} exists and that kube-controller-manager runs"
    )
}

/// Whether a Secret can have this key, and a directory of kubeconfigs would not skip it.
fn is_key(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    name.len() <= 248 && !name.starts_with('.') && name.bytes().all(is_allowed)
}

fn server(text: &str) -> Result<String, &'static str> {
    let is_url = text
        .parse()
        .is_ok_and(|uri: Uri| uri.scheme_str() == Some("https"));
    is_url
        .then(|| text.to_owned())
        .ok_or("write a URL such as https://api.east.example.com:6443")
}
