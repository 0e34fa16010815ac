//! Settings for reaching hosts and becoming other users.

use crate::config::Setting;

crate::config::setting::settings! {
    /// The connection of a host that names none.
    DEFAULT_TRANSPORT: Text, env ["ANSIBLE_TRANSPORT"], ini ["defaults.transport"], vars ["ansible_connection"],
        default "ssh";
    /// The user to log in as.
    DEFAULT_REMOTE_USER: Text, env ["ANSIBLE_REMOTE_USER"], ini ["defaults.remote_user"], vars ["ansible_user"];
    /// The port to connect to.
    DEFAULT_REMOTE_PORT: Integer, env ["ANSIBLE_REMOTE_PORT"], ini ["defaults.remote_port"],
        vars ["ansible_port", "ansible_ssh_port"];
    /// Seconds to wait for a connection.
    DEFAULT_TIMEOUT: Integer, env ["ANSIBLE_TIMEOUT"], ini ["defaults.timeout"], vars ["ansible_timeout"], default "10";
    /// The shell on the hosts.
    DEFAULT_EXECUTABLE: Text, env ["ANSIBLE_EXECUTABLE"], ini ["defaults.executable"],
        vars ["ansible_executable", "ansible_shell_executable"], default "/bin/sh";
    /// Always ask for the login password.
    DEFAULT_ASK_PASS: Flag, env ["ANSIBLE_ASK_PASS"], ini ["defaults.ask_pass"], default "false";
    /// A file or script that gives the login password.
    CONNECTION_PASSWORD_FILE: Path, env ["ANSIBLE_CONNECTION_PASSWORD_FILE"], ini ["defaults.connection_password_file"];
    /// The login password.
    CONNECTION_PASSWORD: Text, env [], ini [], vars ["ansible_password", "ansible_ssh_pass", "ansible_ssh_password"];
    /// Always in effect: nothing but the runner is ever stored on a host.
    ANSIBLE_PIPELINING: Flag, env ["ANSIBLE_PIPELINING", "ANSIBLE_SSH_PIPELINING"],
        ini ["defaults.pipelining", "connection.pipelining", "ssh_connection.pipelining"],
        vars ["ansible_pipelining", "ansible_ssh_pipelining"], default "false";
    /// The first folder to try for the runner on a host.
    REMOTE_TMP: Text, env ["ANSIBLE_REMOTE_TEMP", "ANSIBLE_REMOTE_TMP"], ini ["defaults.remote_tmp"],
        vars ["ansible_remote_tmp"];
    /// The folders to try after that.
    SYSTEM_TMPDIRS: List, env ["ANSIBLE_SYSTEM_TMPDIRS"], ini ["defaults.system_tmpdirs"],
        vars ["ansible_system_tmpdirs"], default "/tmp, /var/tmp";
    /// Where a host keeps the state of background jobs.
    ASYNC_DIR: Text, env ["ANSIBLE_ASYNC_DIR"], ini ["defaults.async_dir"], vars ["ansible_async_dir"],
        default "~/.ansible_async";
    /// The family of a host's login shell.
    SHELL_TYPE: Choice(&["sh", "csh", "fish"]), env [], ini [], vars ["ansible_shell_type"];

    /// How modules run on a host.
    EXEC_MODE: Choice(&["resident", "oneshot", "shell"]), env ["ERRAND_EXEC_MODE"], ini ["errand.exec_mode"],
        vars ["errand_exec_mode"], default "resident";
    /// A boolean, or `always` for fast links too.
    LOOK_AHEAD: Text, env ["ERRAND_LOOK_AHEAD"], ini ["errand.look_ahead"], vars ["errand_look_ahead"], default "true";
    /// Prebuilt runners, named `errand-runner-ARCH`, and their packs. They beat the embedded ones.
    RUNNERS_DIR: Path, env ["ERRAND_RUNNERS_DIR"], ini ["errand.runners_dir"];
    /// Whether the runner stays on the host for later runs.
    RUNNER_CACHE: Flag, env ["ERRAND_RUNNER_CACHE"], ini ["errand.runner_cache"],
        vars ["errand_runner_cache"], default "false";
    /// Whether each host records how to reverse every change, for `errand undo`.
    UNDOABLE: Flag, env ["ERRAND_UNDOABLE"], ini ["errand.undoable"], vars ["errand_undoable"], default "false";
    /// If above 0, a host rolls a play back after this many seconds without errand, unless errand has confirmed it.
    GUARD: Integer, env ["ERRAND_GUARD"], ini ["errand.guard"], vars ["errand_guard"], default "0";
    /// The most that one user's record of one run may take on a host, in MiB.
    UNDO_LIMIT: Integer, env ["ERRAND_UNDO_LIMIT"], ini ["errand.undo_limit"], vars ["errand_undo_limit"],
        default "512";
    /// Seconds without a sign of life after which a host counts as frozen. Unset, it is what `ServerAliveInterval`
    /// and `ServerAliveCountMax` come to, or else 300.
    SILENCE_TIMEOUT: Integer, env ["ERRAND_SILENCE_TIMEOUT"], ini ["errand.silence_timeout"],
        vars ["errand_silence_timeout"];
    /// If set, a run holds its hosts, and waits this many seconds for one that another run holds.
    LOCK: Integer, env ["ERRAND_LOCK"], ini ["errand.lock"];
    /// The most that one task may fetch from a host, in MiB.
    FETCH_LIMIT: Integer, env ["ERRAND_FETCH_LIMIT"], ini ["errand.fetch_limit"], default "16384";

    /// Whether to use the built-in SSH client, OpenSSH, or whichever a host's settings need.
    SSH_CLIENT: Choice(&["auto", "ssh2", "openssh"]), env ["ERRAND_SSH_CLIENT"], ini ["errand.ssh_client"],
        vars ["errand_ssh_client"], default "auto";
    /// The address to connect to.
    SSH_HOST: Text, env [], ini [], vars ["ansible_host", "ansible_ssh_host"];
    /// The user to log in as over SSH.
    SSH_USER: Text, env [], ini [], vars ["ansible_ssh_user"];
    /// Seconds to wait for an SSH connection.
    SSH_TIMEOUT: Integer, env ["ANSIBLE_SSH_TIMEOUT"], ini ["ssh_connection.timeout"], vars ["ansible_ssh_timeout"];
    /// How many more times to try a connection that fails.
    SSH_RETRIES: Integer, env ["ANSIBLE_SSH_RETRIES"], ini ["connection.retries", "ssh_connection.retries"],
        vars ["ansible_ssh_retries"], default "0";
    /// Refuse a host whose key is not known.
    HOST_KEY_CHECKING: Flag, env ["ANSIBLE_HOST_KEY_CHECKING", "ANSIBLE_SSH_HOST_KEY_CHECKING"],
        ini ["defaults.host_key_checking", "ssh_connection.host_key_checking"],
        vars ["ansible_host_key_checking", "ansible_ssh_host_key_checking"], default "true";
    /// The file with the key to log in with.
    DEFAULT_PRIVATE_KEY_FILE: Path, env ["ANSIBLE_PRIVATE_KEY_FILE"], ini ["defaults.private_key_file"],
        vars ["ansible_private_key_file", "ansible_ssh_private_key_file"];
    /// The key to log in with, as text.
    SSH_PRIVATE_KEY: Text, env ["ANSIBLE_PRIVATE_KEY"], ini [], vars ["ansible_private_key", "ansible_ssh_private_key"];
    /// The passphrase of that key.
    SSH_PRIVATE_KEY_PASSPHRASE: Text, env ["ANSIBLE_PRIVATE_KEY_PASSPHRASE"], ini [],
        vars ["ansible_private_key_passphrase", "ansible_ssh_private_key_passphrase"];
    /// The library that reaches a smart card.
    SSH_PKCS11_PROVIDER: Text, env ["ANSIBLE_PKCS11_PROVIDER"], ini ["ssh_connection.pkcs11_provider"],
        vars ["ansible_ssh_pkcs11_provider"];
    /// OpenSSH's client.
    SSH_EXECUTABLE: Text, env ["ANSIBLE_SSH_EXECUTABLE"], ini ["ssh_connection.ssh_executable"],
        vars ["ansible_ssh_executable"], default "ssh";
    /// The first options for ssh.
    SSH_ARGS: Text, env ["ANSIBLE_SSH_ARGS"], ini ["ssh_connection.ssh_args"], vars ["ansible_ssh_args"],
        default "-C -o ControlMaster=auto -o ControlPersist=60s";
    /// More options for ssh, such as a ProxyJump.
    SSH_COMMON_ARGS: Text, env ["ANSIBLE_SSH_COMMON_ARGS"], ini ["ssh_connection.ssh_common_args"],
        vars ["ansible_ssh_common_args"];
    /// The last options for ssh.
    SSH_EXTRA_ARGS: Text, env ["ANSIBLE_SSH_EXTRA_ARGS"], ini ["ssh_connection.ssh_extra_args"],
        vars ["ansible_ssh_extra_args"];
    /// The socket through which OpenSSH shares a connection.
    SSH_CONTROL_PATH: Text, env ["ANSIBLE_SSH_CONTROL_PATH"], ini ["ssh_connection.control_path"],
        vars ["ansible_control_path"];
    /// The folder for those sockets.
    SSH_CONTROL_PATH_DIR: Text, env ["ANSIBLE_SSH_CONTROL_PATH_DIR"], ini ["ssh_connection.control_path_dir"],
        vars ["ansible_control_path_dir"], default "~/.ansible/cp";
    /// Allow a terminal on the host, for the commands that need one.
    SSH_USE_TTY: Flag, env ["ANSIBLE_SSH_USETTY"], ini ["ssh_connection.usetty"], vars ["ansible_ssh_use_tty"],
        default "true";

    /// The container's name.
    DOCKER_HOST: Text, env [], ini [], vars ["ansible_host", "ansible_docker_host"];
    /// The user in the container.
    DOCKER_USER: Text, env [], ini [], vars ["ansible_docker_user"];
    /// Seconds to wait for the container.
    DOCKER_TIMEOUT: Integer, env ["ANSIBLE_DOCKER_TIMEOUT"], ini ["docker_connection.timeout"],
        vars ["ansible_docker_timeout"];
    /// More options for docker.
    DOCKER_EXTRA_ARGS: Text, env [], ini ["docker_connection.extra_cli_args"], vars ["ansible_docker_extra_args"];
    /// Variables for the environment in the container.
    DOCKER_EXTRA_ENV: Text, env [], ini [], vars ["ansible_docker_extra_env"];
    /// Give commands in the container all privileges.
    DOCKER_PRIVILEGED: Flag, env ["ANSIBLE_DOCKER_PRIVILEGED"], ini ["docker_connection.privileged"],
        vars ["ansible_docker_privileged"], default "false";
    /// The working folder in the container.
    DOCKER_WORKING_DIR: Text, env ["ANSIBLE_DOCKER_WORKING_DIR"], ini ["docker_connection.working_dir"],
        vars ["ansible_docker_working_dir"];

    /// The container's name.
    PODMAN_HOST: Text, env ["ANSIBLE_PODMAN_HOST"], ini [], vars ["ansible_host", "ansible_podman_host"];
    /// The podman program.
    PODMAN_EXECUTABLE: Text, env ["ANSIBLE_PODMAN_EXECUTABLE"], ini ["defaults.podman_executable"],
        vars ["ansible_podman_executable"], default "podman";
    /// Seconds to wait for the container.
    PODMAN_TIMEOUT: Integer, env ["ANSIBLE_PODMAN_TIMEOUT"], ini ["defaults.podman_timeout"],
        vars ["ansible_podman_timeout"];
    /// More options for podman.
    PODMAN_EXTRA_ARGS: Text, env ["ANSIBLE_PODMAN_EXTRA_ARGS"], ini ["defaults.podman_extra_args"],
        vars ["ansible_podman_extra_args"];
    /// Variables for the environment in the container.
    PODMAN_EXTRA_ENV: Text, env [], ini [], vars ["ansible_podman_extra_env"];
    /// The working folder in the container.
    PODMAN_WORKING_DIR: Text, env [], ini [], vars ["ansible_podman_working_directory"];

    /// The pod's name.
    KUBECTL_POD: Text, env ["K8S_AUTH_POD"], ini [], vars ["ansible_host", "ansible_kubectl_pod"];
    /// The container in the pod.
    KUBECTL_CONTAINER: Text, env ["K8S_AUTH_CONTAINER"], ini [], vars ["ansible_kubectl_container"];
    /// The pod's namespace.
    KUBECTL_NAMESPACE: Text, env ["K8S_AUTH_NAMESPACE"], ini [], vars ["ansible_kubectl_namespace"];
    /// The context in the kubeconfig.
    KUBECTL_CONTEXT: Text, env ["K8S_AUTH_CONTEXT"], ini [], vars ["ansible_kubectl_context"];
    /// The kubeconfig: a file, or as a variable also a mapping with its content.
    KUBECTL_KUBECONFIG: Text, env ["K8S_AUTH_KUBECONFIG"], ini [],
        vars ["ansible_kubectl_kubeconfig", "ansible_kubectl_config"];
    /// The URL of the cluster's API.
    KUBECTL_SERVER: Text, env ["K8S_AUTH_HOST", "K8S_AUTH_SERVER"], ini [],
        vars ["ansible_kubectl_host", "ansible_kubectl_server"];
    /// The user at the cluster's API.
    KUBECTL_USERNAME: Text, env ["K8S_AUTH_USERNAME"], ini [], vars ["ansible_kubectl_username", "ansible_kubectl_user"];
    /// The certificate that signed the cluster's.
    KUBECTL_CA_CERT: Text, env ["K8S_AUTH_SSL_CA_CERT"], ini [],
        vars ["ansible_kubectl_ssl_ca_cert", "ansible_kubectl_ca_cert"];
    /// The certificate to log in with.
    KUBECTL_CLIENT_CERT: Text, env ["K8S_AUTH_CERT_FILE"], ini [],
        vars ["ansible_kubectl_cert_file", "ansible_kubectl_client_cert"];
    /// The key of that certificate.
    KUBECTL_CLIENT_KEY: Text, env ["K8S_AUTH_KEY_FILE"], ini [],
        vars ["ansible_kubectl_key_file", "ansible_kubectl_client_key"];
    /// Check the cluster's certificate.
    KUBECTL_VALIDATE_CERTS: Flag, env ["K8S_AUTH_VERIFY_SSL"], ini [],
        vars ["ansible_kubectl_verify_ssl", "ansible_kubectl_validate_certs"], default "true";
    /// More options for kubectl.
    KUBECTL_EXTRA_ARGS: Text, env ["K8S_AUTH_EXTRA_ARGS"], ini [], vars ["ansible_kubectl_extra_args"];
    /// Variables for kubectl's own environment.
    KUBECTL_LOCAL_ENV: Text, env [], ini [], vars ["ansible_kubectl_local_env_vars"];
    /// The password of the user.
    KUBECTL_PASSWORD: Text, env ["K8S_AUTH_PASSWORD"], ini [], vars ["ansible_kubectl_password"];
    /// A bearer token to log in with.
    KUBECTL_TOKEN: Text, env ["K8S_AUTH_TOKEN", "K8S_AUTH_API_KEY"], ini [],
        vars ["ansible_kubectl_token", "ansible_kubectl_api_key"];

    /// The folder that becomes the root.
    CHROOT_DIRECTORY: Text, env [], ini [], vars ["ansible_host"];
    /// The chroot program.
    CHROOT_EXE: Text, env ["ANSIBLE_CHROOT_EXE"], ini ["chroot_connection.exe"], vars ["ansible_chroot_exe"],
        default "chroot";

    /// Run tasks as another user.
    DEFAULT_BECOME: Flag, env ["ANSIBLE_BECOME"], ini ["privilege_escalation.become"], vars ["ansible_become"],
        default "false";
    /// sudo, su or doas.
    DEFAULT_BECOME_METHOD: Text, env ["ANSIBLE_BECOME_METHOD"], ini ["privilege_escalation.become_method"],
        vars ["ansible_become_method"], default "sudo";
    /// The user to become.
    DEFAULT_BECOME_USER: Text, env ["ANSIBLE_BECOME_USER"], ini ["privilege_escalation.become_user"],
        vars ["ansible_become_user"], default "root";
    /// The program of the become method.
    DEFAULT_BECOME_EXE: Text, env ["ANSIBLE_BECOME_EXE"], ini ["privilege_escalation.become_exe"],
        vars ["ansible_become_exe"];
    /// The options of that program.
    DEFAULT_BECOME_FLAGS: Text, env ["ANSIBLE_BECOME_FLAGS"], ini ["privilege_escalation.become_flags"],
        vars ["ansible_become_flags"];
    /// Always ask for the become password.
    DEFAULT_BECOME_ASK_PASS: Flag, env ["ANSIBLE_BECOME_ASK_PASS"], ini ["privilege_escalation.become_ask_pass"],
        default "false";
    /// A file or script that gives the become password.
    BECOME_PASSWORD_FILE: Path, env ["ANSIBLE_BECOME_PASSWORD_FILE"], ini ["defaults.become_password_file"];
    /// The become password.
    BECOME_PASSWORD: Text, env ["ANSIBLE_BECOME_PASS"], ini [], vars ["ansible_become_password", "ansible_become_pass"];
    /// Use the become method even to become the user who logged in.
    BECOME_ALLOW_SAME_USER: Flag, env ["ANSIBLE_BECOME_ALLOW_SAME_USER"],
        ini ["privilege_escalation.become_allow_same_user"], default "false";

    /// The user to become through sudo.
    SUDO_USER: Text, env ["ANSIBLE_SUDO_USER"], ini ["sudo_become_plugin.user"], vars ["ansible_sudo_user"];
    /// The sudo program.
    SUDO_EXE: Text, env ["ANSIBLE_SUDO_EXE"], ini ["sudo_become_plugin.executable"], vars ["ansible_sudo_exe"],
        default "sudo";
    /// The options of sudo.
    SUDO_FLAGS: Text, env ["ANSIBLE_SUDO_FLAGS"], ini ["sudo_become_plugin.flags"], vars ["ansible_sudo_flags"],
        default "-H -S -n";
    /// The password for sudo.
    SUDO_PASSWORD: Text, env ["ANSIBLE_SUDO_PASS"], ini ["sudo_become_plugin.password"], vars ["ansible_sudo_pass"];
    /// The folder that sudo starts in.
    SUDO_CHDIR: Text, env ["ANSIBLE_SUDO_CHDIR"], ini ["sudo_become_plugin.chdir"], vars ["ansible_sudo_chdir"];
    /// The user to become through su.
    SU_USER: Text, env ["ANSIBLE_SU_USER"], ini ["su_become_plugin.user"], vars ["ansible_su_user"];
    /// The su program.
    SU_EXE: Text, env ["ANSIBLE_SU_EXE"], ini ["su_become_plugin.executable"], vars ["ansible_su_exe"], default "su";
    /// The options of su.
    SU_FLAGS: Text, env ["ANSIBLE_SU_FLAGS"], ini ["su_become_plugin.flags"], vars ["ansible_su_flags"];
    /// The password for su.
    SU_PASSWORD: Text, env ["ANSIBLE_SU_PASS"], ini ["su_become_plugin.password"], vars ["ansible_su_pass"];
    /// The words by which su asks for a password.
    SU_PROMPTS: List, env ["ANSIBLE_SU_PROMPT_L10N"], ini ["su_become_plugin.localized_prompts"],
        vars ["ansible_su_prompt_l10n"];
    /// The user to become through doas.
    DOAS_USER: Text, env ["ANSIBLE_DOAS_USER"], ini ["doas_become_plugin.user"], vars ["ansible_doas_user"];
    /// The doas program.
    DOAS_EXE: Text, env ["ANSIBLE_DOAS_EXE"], ini ["doas_become_plugin.executable"], vars ["ansible_doas_exe"],
        default "doas";
    /// The options of doas.
    DOAS_FLAGS: Text, env ["ANSIBLE_DOAS_FLAGS"], ini ["doas_become_plugin.flags"], vars ["ansible_doas_flags"];
    /// The password for doas.
    DOAS_PASSWORD: Text, env ["ANSIBLE_DOAS_PASS"], ini ["doas_become_plugin.password"], vars ["ansible_doas_pass"];
    /// The words by which doas asks for a password.
    DOAS_PROMPTS: List, env ["ANSIBLE_DOAS_PROMPT_L10N"], ini ["doas_become_plugin.localized_prompts"],
        vars ["ansible_doas_prompt_l10n"];
}

/// The settings whose values must never be printed.
pub static SECRETS: &[&Setting] = &[
    &CONNECTION_PASSWORD,
    &SSH_PRIVATE_KEY,
    &SSH_PRIVATE_KEY_PASSPHRASE,
    &KUBECTL_PASSWORD,
    &KUBECTL_TOKEN,
    &BECOME_PASSWORD,
    &SUDO_PASSWORD,
    &SU_PASSWORD,
    &DOAS_PASSWORD,
];
