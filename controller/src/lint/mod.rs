//! Static rules for playbooks and roles.
