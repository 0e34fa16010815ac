//! Offers a request the packs that its modules may need. The runner asks for those that it lacks.

use std::sync::Arc;

use base::diagnostic::Result;
use protocol::{Compression, JobRequest, PackOffer, Request};

use super::binaries::{Binaries, Binary};
use super::call::{Body, Outgoing};

/// How an uploaded runner gets its packs. The controller's own executable needs none.
#[derive(Clone)]
pub struct PackSupply {
    pub runner: Arc<Binary>,
    pub is_compressed: bool,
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
        for pack in request.modules().filter_map(|it| sdk::find(&it.module)).flat_map(sdk::Module::packs) {
            if offers.iter().all(|(offer, _)| offer.pack != pack)
                && let Some(binary) = binaries.program(&pack.program(), &self.runner.architecture)?
            {
                let (compression, bytes) = match binary.delta_against(&self.runner) {
                    // Unpacking it on the host takes no longer than here.
                    Some(delta) => (Some(Compression::Delta), delta),
                    None if self.is_compressed => (Some(Compression::Gzip), binary.gzipped()),
                    None => (None, binary.plain()),
                };
                let offer = PackOffer {
                    pack,
                    sha256: binary.sha256().into(),
                    size: binary.size() as u64,
                    compressed: compression.map(|compression| (compression, bytes.len() as u64)),
                    is_cached: self.is_cached,
                };
                offers.push((offer, bytes.clone()));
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
        for (offer, bytes) in supply.offers(&self.envelope.request, binaries)? {
            self.envelope.packs.push(offer);
            self.bodies.push(Body::Bytes(bytes));
        }
        Ok(())
    }
}
