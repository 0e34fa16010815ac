//! The files of a module, which are fetched from the controller only if this runner lacks them.

use std::ops::Range;
use std::sync::Arc;

use protocol::{Attachment, ModuleRequest, Program};
use sdk::Peer;
use sdk::kept::Kept;
use sdk::prelude::*;
use sdk::target::digest::Algorithm;

static KEPT: Kept = Kept::up_to(64 << 20);

pub struct Files<'a> {
    pub attachments: &'a [Attachment],
    /// Set in a background job.
    at_hand: Option<Vec<Arc<[u8]>>>,
    peer: &'a dyn Peer,
}

impl<'a> Files<'a> {
    pub fn attached(request: &'a ModuleRequest, program: &Program, peer: &'a dyn Peer) -> Self {
        Self { attachments: request.attachments.get(..program.files).unwrap_or_default(), at_hand: None, peer }
    }

    pub fn at_hand(request: &'a ModuleRequest, bodies: Vec<Arc<[u8]>>, peer: &'a dyn Peer) -> Self {
        Self { attachments: request.attachments.get(..bodies.len()).unwrap_or_default(), at_hand: Some(bodies), peer }
    }

    pub fn bodies(&self, range: Range<usize>) -> Result<Vec<Arc<[u8]>>> {
        let attachments = self.attachments.get(range.clone()).ok_or_else(|| failure!("The request has no module."))?;
        if let Some(bodies) = &self.at_hand {
            return Ok(bodies[range].into());
        }
        let kept: Vec<_> = attachments.iter().map(|attachment| KEPT.get(&attachment.sha1)).collect();
        let missing: Vec<usize> = range.clone().filter(|index| kept[index - range.start].is_none()).collect();
        let mut fetched = fetch(self.attachments, &missing, self.peer)?.into_iter();
        let bodies = kept.into_iter().filter_map(|body| body.or_else(|| fetched.next().map(Arc::from)));
        Ok(bodies.zip(attachments).inspect(|(body, it)| KEPT.add(&it.sha1, body)).map(|(body, _)| body).collect())
    }
}

/// The bodies of these attachments, in one round trip. Each has been checked against its checksum.
pub fn fetch(attachments: &[Attachment], wanted: &[usize], peer: &dyn Peer) -> Result<Vec<Vec<u8>>> {
    let mut bodies = vec![Vec::new(); attachments.len()];
    if !wanted.is_empty() {
        let mut take = |index: usize, chunk: &[u8]| {
            bodies[index].extend_from_slice(chunk);
            Ok(())
        };
        peer.receive(wanted, &mut take).context("Could not get the module from the controller")?;
    }
    let checked = |&index: &usize| match std::mem::take(&mut bodies[index]) {
        body if Algorithm::Sha1.of(&body) == attachments[index].sha1 => Ok(body),
        _ => Err(failure!("A file of the module was damaged on its way from the controller.")),
    };
    wanted.iter().map(checked).collect()
}
