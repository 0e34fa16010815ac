//! What programs write: frames, known_hosts files and vault envelopes.

use std::path::Path;

use base::vault::{decrypt_with, label_of};
use protocol::{Envelope, Frame};
use transport::connection::known_hosts::{KeyVerdict, KnownHosts, SshKey};

/// Both readers see the same frames however the bytes arrive, and the frames encode to those bytes.
pub fn frames(input: &[u8]) {
    let mut stream = input;
    let read: Vec<_> = std::iter::from_fn(|| Frame::read(&mut stream).ok()?).collect();

    let (mut received, mut taken) = (Vec::new(), Vec::new());
    for piece in input.chunks(1 + input.len() % 13) {
        received.extend(piece);
        taken.extend(std::iter::from_fn(|| Frame::take(&mut received).ok()?));
    }
    assert_eq!(read, taken);

    let mut encoded = Vec::new();
    for frame in read {
        Frame::encode(&mut encoded, frame.kind, frame.id, &frame.payload).unwrap();
        if let Ok(request) = serde_json::from_slice::<Envelope>(&frame.payload) {
            serde_json::from_slice::<Envelope>(&serde_json::to_vec(&request).unwrap()).unwrap();
        }
    }
    assert!(input.starts_with(&encoded));
}

/// No key is trusted that the file does not spell out, and no content hides a line that follows it.
pub fn known_hosts(input: &[u8]) {
    const KEY: &str = "AAAAC3NzaC1lZDI1NTE5AQID";
    let key = SshKey::parse(&format!("ssh-ed25519 {KEY}")).unwrap();
    for port in [22, 2222] {
        let judge = |last_line: &str| {
            let mut known = KnownHosts::of("web.lan", port);
            known.take_in(Path::new("known_hosts"), &[input, b"\n", last_line.as_bytes()].concat());
            known.judge(&key)
        };
        assert!(judge("") != KeyVerdict::Known || String::from_utf8_lossy(input).contains(KEY));
        assert!(matches!(judge(&format!("* ssh-ed25519 {KEY}")), KeyVerdict::Known | KeyVerdict::Revoked(..)));
        assert!(matches!(judge(&format!("@revoked * ssh-ed25519 {KEY}")), KeyVerdict::Revoked(..)));
    }
}

/// Line ends and indentation do not count, and an altered envelope never opens to other content.
pub fn vault(input: &[u8]) {
    let label = label_of(input);
    if let Ok(text) = str::from_utf8(input) {
        assert_eq!(label_of(text.replace('\n', "\r\n  ").as_bytes()), label);
    }
    // Deriving a key is slow on purpose, so only a sample is opened. The seed `sampled` is in it.
    let is_sampled = input.iter().map(|byte| usize::from(*byte)).sum::<usize>() % 251 == 0;
    if is_sampled && let Ok(plain) = decrypt_with(input, b"jam") {
        assert_eq!(plain, b"secret");
    }
}
