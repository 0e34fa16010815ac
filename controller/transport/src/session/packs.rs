//! Offers a request the packs that its modules may need. The runner asks for those that it lacks, but a
//! compressed one that the request is certain to need goes along with it.

use std::sync::Arc;

use base::diagnostic::Result;
use protocol::{JobRequest, PackOffer, Request};

use super::binaries::{Binaries, Binary};
use super::call::{Body, Outgoing};

/// How an uploaded runner gets its packs. The controller's own executable needs none.
#[derive(Clone)]
pub struct PackSupply {
    pub runner: Arc<Binary>,
    pub is_far: bool,
    /// The bootstrap has found the host's cache folder fit for use.
    pub is_cached: bool,
}

impl PackSupply {
    /// Each offer, with the bytes that would travel. A pack that this controller lacks is left out, and the runner
    /// says so if the module does need it.
    pub fn offers(&self, request: &Request, binaries: &Binaries) -> Result<Vec<(PackOffer, Arc<[u8]>)>> {
        let mut offers: Vec<(PackOffer, _)> = Vec::new();
        // A program may bear the name of a native module.
        if matches!(request, Request::Program(..) | Request::Job(JobRequest { program: Some(_), .. })) {
            return Ok(offers);
        }
        for pack in request.modules().flat_map(sdk::packs_for) {
            if offers.iter().all(|(offer, _)| offer.pack != pack)
                && let Some(binary) = binaries.pack(pack, &self.runner)?
            {
                let (bytes, is_packed) = binary.body(self.is_far);
                let offer = PackOffer {
                    pack,
                    sha256: binary.sha256().into(),
                    size: binary.size() as u64,
                    packed_size: is_packed.then_some(bytes.len() as u64),
                    is_cached: self.is_cached,
                    inline: false,
                };
                offers.push((offer, bytes));
            }
        }
        Ok(offers)
    }
}

impl Outgoing<'_> {
    /// Replaces the offers that were made to an earlier runner.
    pub fn offer_packs(&mut self, supply: Option<&PackSupply>, binaries: &Binaries) -> Result<()> {
        self.bodies.truncate(self.envelope.request.attachments().count());
        self.envelope.packs.clear();
        let Some(supply) = supply else { return Ok(()) };
        let sure = if let Request::Batch(batch) = &self.envelope.request { batch.sure.max(1) } else { 1 };
        let modules = self.envelope.request.modules().take(sure);
        let needed = Vec::from_iter(modules.filter_map(|request| sdk::find(&request.module)?.pack));
        for (offer, bytes) in supply.offers(&self.envelope.request, binaries)? {
            let inline = needed.contains(&offer.pack) && offer.packed_size.is_some() && !offer.is_cached;
            self.envelope.packs.push(PackOffer { inline, ..offer });
            self.bodies.push(Body::Bytes(bytes));
        }
        Ok(())
    }
}
