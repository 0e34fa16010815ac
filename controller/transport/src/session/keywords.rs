//! What a play or a task says about its connection.

/// Rendered. Variables beat them, and they beat flags and ansible.cfg.
#[derive(Clone, Debug, Default)]
pub struct ConnectionKeywords {
    pub connection: Option<String>,
    pub remote_user: Option<String>,
    pub port: Option<i64>,
    /// The `become` keyword.
    pub escalate: Option<bool>,
    pub become_user: Option<String>,
    pub become_method: Option<String>,
    pub become_flags: Option<String>,
    pub become_exe: Option<String>,
}
