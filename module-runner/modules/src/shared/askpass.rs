//! Giving a secret to one of OpenSSH's programs, and keeping it off the command line.

use sdk::prelude::*;

/// Makes `command` get `secret` for an answer whenever it asks for a password or passphrase.
pub fn answering(command: Command, secret: &str, target: &Target) -> Result<Command> {
    let asker = target.scratch_file("askpass", 0o700, |script| {
        script
            .write_all(b"#!/bin/sh\nprintf '%s\\n' \"$ERRAND_PASSPHRASE\"\n")
            .context("Could not write the askpass script")
    })?;
    // OpenSSH before 8.4 asks only where it believes that there is a display.
    let command = command.env("SSH_ASKPASS", &asker).env("SSH_ASKPASS_REQUIRE", "force").env("DISPLAY", ":0");
    Ok(command.env("ERRAND_PASSPHRASE", secret))
}
