use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pycompat::codec::Codec;
use sdk::prelude::*;

module! {
    /// Converts text from or to a legacy encoding, for a module whose program lacks the tables.
    name: "recode",
    params: Params,
    run: run,
    pack: Rare,
    features: [Helper, OverShell],
    returns: {
        /// For `content`, if that is valid.
        text: str,
        /// For `text`, in base64.
        content: str,
        /// In place of that: the first character that the encoding lacks.
        lacking: str,
    },
    examples: "",
}

params! {
    Params {
        /// Python's name for it.
        encoding: String,
        /// Bytes to decode, in base64.
        content: String = "",
        /// Text to encode instead.
        text: Option<String>,
    }
}

fn run(params: Params, _: &mut Target) -> Result {
    let codec = Codec::named(&params.encoding).map_err(Failure::new)?;
    Ok(match params.text.map(|text| codec.encode(&text)) {
        Some(Ok(content)) => fields! { content: BASE64_STANDARD.encode(content) },
        Some(Err(character)) => fields! { lacking: character },
        None => fields! { text: codec.decode(&BASE64_STANDARD.decode(params.content).context("Could not read it")?) },
    })
}
