//! Settings for `errand vault` and `errand galaxy`.

crate::config::setting::settings! {
    /// The folder that takes the place of ~/.ansible in the defaults of other paths.
    ANSIBLE_HOME: Path, env ["ANSIBLE_HOME"], ini ["defaults.home"], default "~/.ansible";
    /// Where a vault's plain text is while it is edited. Unless this is set, errand prefers /dev/shm.
    DEFAULT_LOCAL_TMP: Path, env ["ANSIBLE_LOCAL_TEMP"], ini ["defaults.local_tmp"], default "~/.ansible/tmp";
    /// Which of several vault passwords encrypts.
    DEFAULT_VAULT_ENCRYPT_IDENTITY: Text, env ["ANSIBLE_VAULT_ENCRYPT_IDENTITY"],
        ini ["defaults.vault_encrypt_identity"];
    /// The command that edits a vault.
    EDITOR: Command, env ["ANSIBLE_EDITOR", "EDITOR"], ini ["defaults.editor"], default "vi";
    /// The command that shows long text on a terminal.
    PAGER: Command, env ["ANSIBLE_PAGER", "PAGER"], ini ["defaults.pager"], default "less";
    /// A fixed salt, so that the same text always encrypts alike. It weakens the encryption.
    VAULT_ENCRYPT_SALT: Text, env ["ANSIBLE_VAULT_ENCRYPT_SALT"], ini ["defaults.vault_encrypt_salt"];

    /// With ignore, collections are installed whichever ansible-core they ask for.
    COLLECTIONS_ON_ANSIBLE_VERSION_MISMATCH: Text, env ["ANSIBLE_COLLECTIONS_ON_ANSIBLE_VERSION_MISMATCH"],
        ini ["defaults.collections_on_ansible_version_mismatch"], default "warning";
    /// Warn when collections are installed where no run would look for them.
    GALAXY_COLLECTIONS_PATH_WARNING: Flag, env ["ANSIBLE_GALAXY_COLLECTIONS_PATH_WARNING"],
        ini ["galaxy.collections_path_warning"], default "true";
    /// A folder that new collections are copied from.
    GALAXY_COLLECTION_SKELETON: Path, env ["ANSIBLE_GALAXY_COLLECTION_SKELETON"], ini ["galaxy.collection_skeleton"];
    /// Regular expressions for the paths in it to leave out.
    GALAXY_COLLECTION_SKELETON_IGNORE: List, env ["ANSIBLE_GALAXY_COLLECTION_SKELETON_IGNORE"],
        ini ["galaxy.collection_skeleton_ignore"], default "^.git$, ^.*/.git_keep$";
    /// Install collections although a keyring or signatures are given.
    GALAXY_DISABLE_GPG_VERIFY: Flag, env ["ANSIBLE_GALAXY_DISABLE_GPG_VERIFY"], ini ["galaxy.disable_gpg_verify"];
    /// The keys that may sign a collection. Without it, a server's signatures are not checked.
    GALAXY_GPG_KEYRING: Path, env ["ANSIBLE_GALAXY_GPG_KEYRING"], ini ["galaxy.gpg_keyring"];
    /// Accept any TLS certificate from a server.
    GALAXY_IGNORE_CERTS: Flag, env ["ANSIBLE_GALAXY_IGNORE"], ini ["galaxy.ignore_certs"];
    /// Faults of a signature that a count of all passes over.
    GALAXY_IGNORE_INVALID_SIGNATURE_STATUS_CODES: List, env ["ANSIBLE_GALAXY_IGNORE_SIGNATURE_STATUS_CODES"],
        ini ["galaxy.ignore_signature_status_codes"];
    /// How many signatures must be valid: a number or all. With + before it, an unsigned collection is refused.
    GALAXY_REQUIRED_VALID_SIGNATURE_COUNT: Text, env ["ANSIBLE_GALAXY_REQUIRED_VALID_SIGNATURE_COUNT"],
        ini ["galaxy.required_valid_signature_count"], default "1";
    /// A folder that new roles are copied from.
    GALAXY_ROLE_SKELETON: Path, env ["ANSIBLE_GALAXY_ROLE_SKELETON"], ini ["galaxy.role_skeleton"];
    /// Regular expressions for the paths in it to leave out.
    GALAXY_ROLE_SKELETON_IGNORE: List, env ["ANSIBLE_GALAXY_ROLE_SKELETON_IGNORE"],
        ini ["galaxy.role_skeleton_ignore"], default "^.git$, ^.*/.git_keep$";
    /// The server to ask when there is no list of servers.
    GALAXY_SERVER: Text, env ["ANSIBLE_GALAXY_SERVER"], ini ["galaxy.server"], default "https://galaxy.ansible.com";
    /// The servers to ask, in order. Each has a section [galaxy_server.NAME].
    GALAXY_SERVER_LIST: List, env ["ANSIBLE_GALAXY_SERVER_LIST"], ini ["galaxy.server_list"];
    /// Seconds to wait for a server.
    GALAXY_SERVER_TIMEOUT: Integer, env ["ANSIBLE_GALAXY_SERVER_TIMEOUT"], ini ["galaxy.server_timeout"], default "60";
    /// A YAML file whose `token` goes to a server that is not in the list.
    GALAXY_TOKEN_PATH: Path, env ["ANSIBLE_GALAXY_TOKEN_PATH"], ini ["galaxy.token_path"],
        default "~/.ansible/galaxy_token";
    /// The most that one role or collection may take, packed or unpacked, in MiB.
    GALAXY_SIZE_LIMIT: Integer, env ["ERRAND_GALAXY_SIZE_LIMIT"], ini ["errand.galaxy_size_limit"], default "1024";
}
