//! Packs for a module that runs with no controller to ask: in an async job, or from the runner's command line.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use protocol::{ModuleRequest, Pack, PackOffer, Response};
use sdk::target::digest::Algorithm;
use sdk::{Peer, Result, System, execute};
use serde::{Deserialize, Serialize};

use super::{WithPacks, store, unavailable};

/// Each executable is in base64, since a job reaches its process as JSON.
#[derive(Serialize, Deserialize)]
pub struct Carried(Vec<(PackOffer, String)>);

impl Carried {
    /// Gets all that are offered, while the controller is still there.
    pub fn collect(peer: &WithPacks) -> Result<Self> {
        let mut packs = Vec::new();
        for (position, offer) in peer.offers.iter().enumerate() {
            let executable = peer.obtain(position).map_err(|error| unavailable(offer.pack, &error))?;
            packs.push((offer.handed_on(), BASE64_STANDARD.encode(executable)));
        }
        Ok(Self(packs))
    }

    pub fn execute(&self, request: &ModuleRequest, system: &dyn System, peer: &dyn Peer) -> Response {
        let decode = |(offer, text): &(PackOffer, String)| Some((offer.clone(), BASE64_STANDARD.decode(text).ok()?));
        execute_with(self.0.iter().filter_map(decode), request, system, peer)
    }
}

/// For `errand-runner MODULE ARGS.json`, which takes its packs from beside its own file.
pub fn execute_alone(request: &ModuleRequest, system: &dyn System, peer: &dyn Peer) -> Response {
    execute_with(sdk::packs_for(request).filter_map(beside_runner), request, system, peer)
}

fn beside_runner(pack: Pack) -> Option<(PackOffer, Vec<u8>)> {
    let runner = std::env::current_exe().ok().or_else(|| std::env::args_os().next().map(Into::into))?;
    let names = [format!("{}-{}", pack.program(), std::env::consts::ARCH), pack.program()];
    let executable = names.iter().find_map(|name| std::fs::read(runner.with_file_name(name)).ok())?;
    let (sha256, size) = (Algorithm::Sha256.of(&executable), executable.len() as u64);
    Some((PackOffer { pack, sha256, size, packed_size: None, is_cached: false, inline: false }, executable))
}

fn execute_with(
    packs: impl Iterator<Item = (PackOffer, Vec<u8>)>,
    request: &ModuleRequest,
    system: &dyn System,
    peer: &dyn Peer,
) -> Response {
    let offers = Vec::from_iter(packs.filter_map(|(offer, bytes)| store::admit(&offer, bytes).ok().map(|_| offer)));
    let response = execute(request, system, &WithPacks { peer, offers: &offers, first_index: 0 });
    super::end_all();
    response
}
