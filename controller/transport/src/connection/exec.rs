//! Hosts that a local program enters: `docker exec`, `podman exec`, `kubectl exec` and `chroot`.

use std::time::Duration;

use base::config::Setting;
use base::config::settings::connection::*;
use base::diagnostic::{Diagnostic, Result};

use super::{HostSettings, Login};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ExecRoute {
    pub program: String,
    /// Everything between the program and the command.
    pub(super) arguments: Vec<String>,
    pub(super) environment: Vec<(String, String)>,
    /// The container, pod or folder.
    pub target: String,
    pub user: Option<String>,
    pub timeout: Duration,
    pub(super) is_chroot: bool,
}

impl ExecRoute {
    fn new(program: String, target: String, timeout: &[&'static Setting], settings: &HostSettings) -> Result<Self> {
        let timeout = settings.first(timeout, None::<i64>)?.seconds()?;
        let (arguments, environment) = Default::default();
        Ok(Self { program, arguments, environment, target, user: None, timeout, is_chroot: false })
    }

    pub(super) fn docker(login: Login, settings: &HostSettings) -> Result<Self> {
        let target = login.address(settings.get(&DOCKER_HOST)?)?;
        let mut route = Self::new("docker".into(), target, &[&DOCKER_TIMEOUT, &DEFAULT_TIMEOUT], settings)?;
        route.user = settings.first(&[&DOCKER_USER, &DEFAULT_REMOTE_USER], login.user)?.text()?;
        route.arguments = settings.get(&DOCKER_EXTRA_ARGS)?.words()?;
        route.arguments.push("exec".into());
        route.arguments.extend(settings.get(&DOCKER_PRIVILEGED)?.flag()?.then(|| "--privileged".into()));
        route.enter_container(&DOCKER_EXTRA_ENV, &DOCKER_WORKING_DIR, settings)
    }

    pub(super) fn podman(login: Login, settings: &HostSettings) -> Result<Self> {
        let program = settings.get(&PODMAN_EXECUTABLE)?.text()?.unwrap_or_else(|| "podman".into());
        let target = login.address(settings.get(&PODMAN_HOST)?)?;
        let mut route = Self::new(program, target, &[&PODMAN_TIMEOUT, &DEFAULT_TIMEOUT], settings)?;
        route.user = settings.first(&[&DEFAULT_REMOTE_USER], login.user)?.text()?;
        route.arguments = settings.get(&PODMAN_EXTRA_ARGS)?.words()?;
        route.arguments.push("exec".into());
        route.enter_container(&PODMAN_EXTRA_ENV, &PODMAN_WORKING_DIR, settings)
    }

    fn enter_container(
        mut self,
        environment: &'static Setting,
        folder: &'static Setting,
        settings: &HostSettings,
    ) -> Result<Self> {
        self.arguments.push("-i".into());
        self.option("user", self.user.clone());
        self.option("workdir", settings.get(folder)?.text()?);
        for (name, value) in settings.get(environment)?.environment()? {
            self.option("env", Some(format!("{name}={value}")));
        }
        self.arguments.push(self.target.clone());
        Ok(self)
    }

    pub(super) fn kubectl(login: Login, settings: &HostSettings) -> Result<Self> {
        let credential = settings.get(&KUBECTL_CREDENTIAL)?;
        if credential.text()?.is_some() {
            let message = format!("{} is refused: kubectl would show it in the process list.", credential.name());
            return Err(Diagnostic::new(message)
                .hint("Put it in a kubeconfig file, and name that in ansible_kubectl_kubeconfig."));
        }
        let target = login.address(settings.get(&KUBECTL_POD)?)?;
        let mut route = Self::new("kubectl".into(), target, &[&DEFAULT_TIMEOUT], settings)?;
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
        Ok(route)
    }

    pub(super) fn chroot(login: Login, settings: &HostSettings) -> Result<Self> {
        let program = settings.get(&CHROOT_EXE)?.text()?.unwrap_or_else(|| "chroot".into());
        let target = login.address(settings.get(&CHROOT_DIRECTORY)?)?;
        let route = Self::new(program, target.clone(), &[&DEFAULT_TIMEOUT], settings)?;
        Ok(Self { arguments: vec![target], user: Some("root".into()), is_chroot: true, ..route })
    }

    /// The command line, without the values of environment variables.
    pub(super) fn describe(&self) -> String {
        let shown = self.arguments.iter().map(|word| if word.starts_with("--env=") { "--env=..." } else { word });
        pycompat::shlex::join([self.program.as_str()].into_iter().chain(shown))
    }

    /// Joined by `=`, so that no value can pass for an option.
    fn option(&mut self, name: &str, value: Option<String>) {
        self.arguments.extend(value.map(|value| format!("--{name}={value}")));
    }
}
