//! `kubectl`: reaches a pod through kubectl exec.

use std::sync::Arc;

use base::config::settings::connection::*;
use base::diagnostic::{Diagnostic, Result};

use super::exec::ExecRoute;
use super::{ConnectionPlugin, HostSettings, LoginKeywords, Route};

pub static PLUGIN: ConnectionPlugin = ConnectionPlugin {
    collection: "kubernetes.core",
    name: "kubectl",
    aliases: &[],
    summary: "Reaches a pod through kubectl exec",
    resolve,
};

fn resolve(login: LoginKeywords, settings: &HostSettings) -> Result<Arc<dyn Route>> {
    let credential = settings.get(&KUBECTL_CREDENTIAL)?;
    if credential.text()?.is_some() {
        let message = format!("{} is refused: kubectl would show it in the process list.", credential.name());
        return Err(
            Diagnostic::new(message).hint("Put it in a kubeconfig file, and name that in ansible_kubectl_kubeconfig.")
        );
    }
    let target = login.address(settings.get(&KUBECTL_POD)?)?;
    let mut route = ExecRoute::new("kubectl".into(), target, &[&DEFAULT_TIMEOUT], settings)?;
    route.environment = settings.get(&KUBECTL_LOCAL_ENV)?.environment()?;
    for (name, setting) in [
        ("kubeconfig", &KUBECTL_KUBECONFIG),
        ("context", &KUBECTL_CONTEXT),
        ("namespace", &KUBECTL_NAMESPACE),
        ("server", &KUBECTL_SERVER),
        ("username", &KUBECTL_USERNAME),
        ("certificate-authority", &KUBECTL_CA_CERT),
        ("client-certificate", &KUBECTL_CLIENT_CERT),
        ("client-key", &KUBECTL_CLIENT_KEY),
    ] {
        route.option(name, settings.get(setting)?.text()?);
    }
    let trusts_any = !settings.get(&KUBECTL_VALIDATE_CERTS)?.flag()?;
    route.option("insecure-skip-tls-verify", trusts_any.then(|| "true".into()));
    route.arguments.extend(settings.get(&KUBECTL_EXTRA_ARGS)?.words()?);
    route.arguments.extend(["exec".into(), "-i".into(), route.target.clone()]);
    route.option("container", settings.get(&KUBECTL_CONTAINER)?.text()?);
    route.arguments.push("--".into());
    Ok(Arc::new(ExecRoute { is_remote: true, ..route }))
}
