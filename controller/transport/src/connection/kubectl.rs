//! `kubectl`: reaches a pod through kubectl exec.

use std::sync::Arc;

use base::config::paths;
use base::config::settings::connection::*;
use base::diagnostic::Result;
use serde_json::json;

use super::exec::ExecRoute;
use super::private_file::PrivateFile;
use super::{ConnectionPlugin, HostSettings, LoginKeywords, Route};

pub static PLUGIN: ConnectionPlugin = ConnectionPlugin {
    collection: "kubernetes.core",
    name: "kubectl",
    aliases: &[],
    summary: "Reaches a pod through kubectl exec",
    resolve,
};

/// Lists the files that kubectl merges.
const KUBECONFIG: &str = "KUBECONFIG";
/// The name under which a token or a password is added to them.
const LOGIN: &str = "errand-login";

fn resolve(login: LoginKeywords, settings: &HostSettings) -> Result<Arc<dyn Route>> {
    let target = login.address(settings.get(&KUBECTL_POD)?)?;
    let mut route = ExecRoute::new("kubectl".into(), target, &[&DEFAULT_TIMEOUT], settings)?;
    route.environment = settings.get(&KUBECTL_LOCAL_ENV)?.environment()?;
    add_kubeconfigs(&mut route, settings)?;
    for (name, setting) in [
        ("context", &KUBECTL_CONTEXT),
        ("namespace", &KUBECTL_NAMESPACE),
        ("server", &KUBECTL_SERVER),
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

/// On kubectl's command line, every user could read a token or a password. So they go in a kubeconfig of their own.
fn add_kubeconfigs(route: &mut ExecRoute, settings: &HostSettings) -> Result<()> {
    let given = settings.get(&KUBECTL_KUBECONFIG)?;
    let mapping = given.mapping_as_json()?;
    let file = if mapping.is_none() { given.text()? } else { None };
    let username = settings.get(&KUBECTL_USERNAME)?.text()?;
    let login = match (settings.get(&KUBECTL_TOKEN)?.text()?, settings.get(&KUBECTL_PASSWORD)?.text()?) {
        (Some(token), _) => Some(json!({"token": token})),
        (None, Some(password)) => Some(json!({"username": username, "password": password})),
        (None, None) => None,
    };
    if let Some(mapping) = mapping {
        route.environment.push((KUBECONFIG.into(), String::new()));
        route.private_files.push((KUBECONFIG, PrivateFile::new(mapping)));
    } else if login.is_none() {
        route.option("kubeconfig", file);
    } else if let Some(file) = file {
        // In a list, kubectl would pass over it, and turn to a server on localhost.
        if !paths::from_here(&file).exists() {
            return Err(given.refuse("a file that exists"));
        }
        route.environment.push((KUBECONFIG.into(), paths::from_here(&file).to_string_lossy().into()));
    } else if route.environment.iter().all(|(name, _)| name != KUBECONFIG) {
        let inherited = std::env::var(KUBECONFIG).ok().filter(|files| !files.is_empty());
        let files = inherited.unwrap_or_else(|| paths::expand("~/.kube/config").to_string_lossy().into());
        route.environment.push((KUBECONFIG.into(), files));
    }
    match login {
        Some(login) => {
            let config = json!({"apiVersion": "v1", "kind": "Config", "users": [{"name": LOGIN, "user": login}]});
            route.private_files.push((KUBECONFIG, PrivateFile::new(config.to_string())));
            route.option("user", Some(LOGIN.into()));
        }
        None => route.option("username", username),
    }
    Ok(())
}
