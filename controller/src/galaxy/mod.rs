//! Fetches roles and collections, and installs them.
