//! Hashes, Base64, UUIDs and the vault.

use base::diagnostic::{Diagnostic, Result};
use base::value::{Text, Value};
use base::vault::{self, Vault};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use pycompat::bytes;
use sha2::Digest;

use crate::call::FunctionCall;
use crate::plugins::on_undefined;
use crate::plugins::{Function, on_data};
use crate::stdlib::codecs;
use crate::{data, tracking};

pub const FILTERS: &[Function] = &[
    on_data("hash", |input, call| hash(&input, call.bind(["hashtype?"])?[0].str_or("sha1")?)),
    on_data("checksum sha1", |input, _| hash(&input, "sha1")),
    on_data("md5", |input, _| hash(&input, "md5")),
    on_data("b64encode", b64encode),
    on_data("b64decode", b64decode),
    on_data("to_uuid", to_uuid),
    on_data("vault", encrypt),
    on_undefined("unvault", decrypt),
];

/// Bytes as they are, and anything else as its text in UTF-8.
pub fn to_bytes(value: &Value) -> Result<Vec<u8>> {
    Ok(if let Value::Bytes(bytes) = value { bytes.to_vec() } else { bytes::encode(&data::text(value)?).into_owned() })
}

fn hash(input: &Value, algorithm: &str) -> Result<Value> {
    fn with<D: Digest>(bytes: &[u8]) -> String {
        hex::encode(D::digest(bytes))
    }
    let digest = match algorithm.to_lowercase().replace(['-', '_', '/'], "").as_str() {
        "md5" => with::<md5::Md5>,
        "sha1" => with::<sha1::Sha1>,
        "sha224" => with::<sha2::Sha224>,
        "sha256" => with::<sha2::Sha256>,
        "sha384" => with::<sha2::Sha384>,
        "sha512" => with::<sha2::Sha512>,
        "sha512224" => with::<sha2::Sha512_224>,
        "sha512256" => with::<sha2::Sha512_256>,
        "sha3224" => with::<sha3::Sha3_224>,
        "sha3256" => with::<sha3::Sha3_256>,
        "sha3384" => with::<sha3::Sha3_384>,
        "sha3512" => with::<sha3::Sha3_512>,
        "blake2b" => with::<blake2::Blake2b512>,
        "blake2s" => with::<blake2::Blake2s256>,
        _ => return Err(Diagnostic::new(format!("unsupported hash type {algorithm}"))),
    };
    Ok(digest(&to_bytes(input)?).into())
}

fn b64encode(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [encoding, url_safe] = call.bind(["encoding?", "urlsafe?"])?;
    let bytes = match &input {
        Value::Bytes(bytes) => bytes.to_vec(),
        _ => codecs::encode(&data::text(&input)?, encoding.str_or("utf-8")?, "strict")?,
    };
    Ok(if url_safe.flag() { URL_SAFE.encode(bytes) } else { STANDARD.encode(bytes) }.into())
}

/// As lenient as Python: it skips foreign characters, and stops at the first full padding.
fn b64decode(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [encoding, url_safe] = call.bind(["encoding?", "urlsafe?"])?;
    let (mut digits, mut padding) = (Vec::new(), 0);
    for byte in to_bytes(&input)? {
        match byte {
            b'=' if digits.len() % 4 >= 2 => padding += 1,
            b'-' if url_safe.flag() => digits.push(b'+'),
            b'_' if url_safe.flag() => digits.push(b'/'),
            _ if byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/') => {
                digits.push(byte);
                padding = 0;
            }
            _ => {}
        }
        if padding > 0 && (digits.len() + padding) % 4 == 0 {
            break;
        }
    }
    let decoded =
        lenient(&base64::alphabet::STANDARD).decode(&digits).ok().filter(|_| (digits.len() + padding) % 4 == 0);
    let fault = || match digits.len() {
        count if count % 4 == 1 => format!(
            "Invalid base64-encoded string: number of data characters ({count}) cannot be 1 more than a multiple of 4"
        ),
        _ => "Incorrect padding".into(),
    };
    let decoded = decoded.ok_or_else(|| Diagnostic::new(fault()).hint("The input is not Base64."))?;
    codecs::decode(&decoded, encoding.str_or("utf-8")?, "surrogateescape").map(Value::from)
}

/// Base64 without padding, which ignores the spare bits of the last digit.
pub fn lenient(alphabet: &base64::alphabet::Alphabet) -> impl Engine {
    base64::engine::GeneralPurpose::new(
        alphabet,
        base64::engine::general_purpose::NO_PAD.with_decode_allow_trailing_bits(true),
    )
}

fn to_uuid(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [namespace] = call.bind(["namespace?"])?;
    let written = namespace.str_or("361E6D51-FAEC-444A-9079-341386DA8E2E")?;
    let digits = written.trim_start_matches("urn:").trim_start_matches("uuid:").replace(['-', '{', '}'], "");
    let refuse =
        || Diagnostic::new(format!("Invalid value '{written}' for 'namespace': badly formed hexadecimal UUID string"));
    let namespace = hex::decode(digits).ok().filter(|bytes| bytes.len() == 16).ok_or_else(refuse)?;
    let mut bytes = sha1::Sha1::digest([namespace, to_bytes(&input)?].concat());
    // Version 5, and the variant of RFC 4122.
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x50, bytes[8] & 0x3f | 0x80);
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-").into())
}

fn text_bytes(value: &Value, refusal: &str) -> Result<Vec<u8>> {
    match value {
        Value::Str(_) | Value::Bytes(_) => to_bytes(value),
        _ => Err(Diagnostic::new(format!("{refusal}, instead we got {}.", value.class()))),
    }
}

fn encrypt(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [secret, salt, id, wraps] = call.bind(["secret", "salt?", "vault_id?", "wrap_object?"])?;
    let salt = salt.given().map(to_bytes).transpose()?;
    if salt.as_ref().is_some_and(Vec::is_empty) {
        return Err(Diagnostic::new("Empty or invalid salt passed to encrypt()").context("Unable to encrypt"));
    }
    if salt.is_none() {
        tracking::note_impure();
    }
    let (plain, password) = (
        text_bytes(&input, "Can only vault strings")?,
        text_bytes(&secret.value(), "Secret passed is required to be a string")?,
    );
    let envelope = vault::encrypt(&plain, &password, Some(id.str_or("filter_default")?), salt.as_deref())?;
    if !wraps.flag() {
        return Ok(envelope.into());
    }
    let text = Text::from(bytes::decode(&plain).as_ref()).with_vault_mark(true);
    tracking::remember_ciphertext(&text, &envelope);
    Ok(text.into())
}

fn decrypt(input: Value, call: &mut FunctionCall) -> Result<Value> {
    call.settle()?;
    let input =
        tracking::ciphertext_of(&input).map_or_else(|| crate::data::settle(&input), |envelope| Ok(envelope.into()))?;
    // The id only says which password to try first, and there is but one.
    let [secret, _] = call.bind(["secret", "vault_id?"])?;
    let (envelope, password) = (
        text_bytes(&input, "Vault should be in the form of a string")?,
        text_bytes(&secret.value(), "Secret passed is required to be as string")?,
    );
    if !Vault::is_encrypted(&envelope) {
        return Ok(input);
    }
    tracking::note_secret();
    let plain = vault::decrypt_with(&envelope, &password).map_err(|error| error.context("Unable to decrypt"))?;
    base::diagnostic::secrets::remember(&plain);
    Ok(bytes::decode(&plain).as_ref().into())
}
