//! Where members keep their data, how claims grow, and the move to new claims from emptyDirs or from unfit ones.
//!
//! A temporary member goes first. Only its claim can show that claims get volumes, since some classes
//! bind none without a Pod. For as long as it gets none, the others stay as they are.

use std::time::Duration;

use kube_utils::time::until;

use super::{
    Membership, Step, Warning,
    facts::{Complaint, Size, Slot},
};

const BINDING_LIMIT: Duration = Duration::from_mins(2);
/// Time enough to bind a volume that has no class either.
const CLASSLESS_LIMIT: Duration = Duration::from_secs(5);
/// For this long after a Pod of root's was refused, confined ones are tried instead.
const ROOT_PAUSE: Duration = Duration::from_mins(10);

impl Membership<'_> {
    /// Whether an eviction would take data with it, or did.
    pub(crate) fn is_on_empty_dir(&self) -> bool {
        let is_in_pod = |slot: &Slot| slot.has_data() && slot.pod.as_ref().is_some_and(|pod| !pod.is_persistent);
        let has_moved = self.leader.is_some() && self.voters().all(|peer| peer.slot.has_lasting_data());
        !has_moved && (self.facts.was_on_empty_dir || self.current().any(|(_, slot)| is_in_pod(slot)))
    }

    pub(super) fn is_moving_to_claims(&self) -> bool {
        self.facts.is_persistent && self.is_on_empty_dir()
    }

    pub(super) fn has_roots_claims(&self) -> bool {
        self.voters()
            .any(|peer| peer.slot.claim.is_some_and(|claim| claim.is_roots))
    }

    pub(super) fn has_unfit_claims(&self) -> bool {
        self.voters()
            .any(|peer| peer.slot.claim.is_some_and(|claim| claim.is_unfit))
    }

    /// Asks for more room for a member. That needs no quorum, and may bring one back.
    pub(super) fn grow(&self) -> Option<Step> {
        let name = self.claim_that_is(Size::TooSmall).filter(|_| !self.facts.is_frozen)?;
        Some(Step::GrowClaim(name.to_owned()))
    }

    pub(super) fn await_growth(&self) -> Option<Step> {
        let name = self.claim_that_is(Size::Growing)?;
        Some(Step::later(format!("waiting for the claim {name} to grow")))
    }

    fn claim_that_is(&self, size: Size) -> Option<&str> {
        let mut in_use = self.current().filter(|(_, slot)| slot.has_lasting_data());
        let (name, _) = in_use.find(|(_, slot)| slot.claim.is_some_and(|claim| claim.size == size))?;
        Some(name)
    }

    /// Whether the slot's data gets a Pod of root's. Where none is let in, `fsGroup` may yet do.
    pub(super) fn needs_root(&self, slot: &Slot) -> bool {
        slot.claim.is_some_and(|claim| claim.is_roots)
            && self
                .remembered
                .root_refused_at
                .is_none_or(|at| until(self.facts.now, at) >= ROOT_PAUSE)
    }

    /// Whether the next member gets a claim. Until the move is over, no repair depends on one.
    pub(super) fn gives_claims(&self) -> bool {
        let can_wait = self.leader.is_some() && self.voters().count() >= self.size();
        self.facts.is_persistent && (can_wait || !self.is_on_empty_dir())
    }

    /// Whether an update stands still, maybe for good, while all who should vote do.
    pub(crate) fn is_held_by_storage(&self) -> bool {
        self.healthy_voters() >= self.size() && self.missing_volumes().next().is_some()
    }

    pub(super) fn storage_warnings(&self) -> impl Iterator<Item = (Warning, String)> {
        let full = self
            .facts
            .slots
            .iter()
            .filter(|(_, slot)| slot.complains_of(Complaint::DiskFull));
        let full = full.map(|(name, slot)| {
            let remedy = if slot.claim.is_some() {
                "expand its claim through spec.volumeClaimTemplate"
            } else {
                "free space on its node"
            };
            (
                Warning::DiskFull,
                format!("the disk of {name} is full; {remedy}, and it starts again with its data"),
            )
        });
        full.chain(self.missing_volumes())
    }

    /// A new claim from the same template would fare no better, so these are only reported.
    fn missing_volumes(&self) -> impl Iterator<Item = (Warning, String)> {
        let meanwhile = if self.is_moving_to_claims() {
            "; until then the members on emptyDir stay as they are, with repairs and backups"
        } else if self.has_roots_claims() {
            "; until then the members stay on their claims as root, and are updated only when restarted by hand"
        } else if self.has_updates() {
            "; until then a member is updated only when its Pod is restarted by hand"
        } else {
            ""
        };
        let unbound = self.facts.slots.iter().filter_map(move |(name, slot)| {
            let claim = slot.claim.filter(|_| slot.live_pod().is_some_and(|pod| pod.address.is_none()))?;
            let waited = until(self.facts.now, claim.unbound_since?);
            if claim.lacks_class && waited >= CLASSLESS_LIMIT {
                let message = format!(
                    "the claim {name} gets no volume, since there is no default StorageClass; make one the default or \
                     name one in spec.volumeClaimTemplate, or else set spec.emptyDir to true{meanwhile}"
                );
                return Some((Warning::NoStorageClass, message));
            }
            let message = format!(
                "the claim {name} has got no volume in 2 minutes; check its events and spec.volumeClaimTemplate{meanwhile}"
            );
            (waited >= BINDING_LIMIT).then_some((Warning::MemberJoinFailed, message))
        });
        let refused = self.remembered.refused_claim.iter().map(move |(name, cause)| {
            (
                Warning::MemberJoinFailed,
                format!("the claim {name} is refused: {cause}{meanwhile}"),
            )
        });
        let closed = self
            .facts
            .slots
            .iter()
            .filter(|(_, slot)| slot.complains_of(Complaint::NotPermitted));
        let closed = closed.map(move |(name, _)| {
            let message = format!(
                "{name} may not write to its volume, which fsGroup has not opened; give its user access to it, or \
                 name another class in spec.volumeClaimTemplate{meanwhile}"
            );
            (Warning::VolumeNotWritable, message)
        });
        unbound.chain(refused).chain(closed)
    }
}
