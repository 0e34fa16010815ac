//! The tarball and the .deb.
