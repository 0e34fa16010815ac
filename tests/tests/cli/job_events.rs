//! errand under ansible-runner.
