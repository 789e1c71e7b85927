//! What one process knows of a name's control record, and how it comes to agree with the others.
//!
//! A request says which version it was planned by, and gets the record back if that is not the one
//! there. In a cluster the record is mostly in another slot, and is looked at once a second instead.

use std::sync::Arc;

use super::Remote;
use super::control::{Control, Time};
use super::plan::Plan;
use super::request::put;
use crate::clock::exact;

/// How long a record is relied on unseen, in nanoseconds: in a cluster, and until it needs renewing.
const TRUST: (u64, u64) = (1_000_000_000, 3_600_000_000_000);

/// A version is random, but that of a record which has been changed has this bit set, and then says
/// in which millisecond, above its lowest few bits.
const CHANGED: u64 = 1 << 63;
const RANDOM_BITS: u32 = 20;

/// When a record was last changed, or zero.
fn changed_at(control: &Control) -> u64 {
    control.version.checked_sub(CHANGED).map_or(0, |it| it >> RANDOM_BITS)
}

/// A control record to put in place of the one that begins with `expected`.
#[derive(Clone)]
pub struct Proposal {
    expected: Vec<u8>,
    pub control: Control,
}

impl Proposal {
    fn new(found: &[u8], mut control: Control, changed_at: u64) -> Self {
        let random = getrandom::u64().unwrap_or(control.version ^ exact());
        control.version = match changed_at {
            0 => random >> 1,
            _ => CHANGED | changed_at << RANDOM_BITS | random >> (64 - RANDOM_BITS),
        };
        Self { expected: found[..found.len().min(8)].to_vec(), control }
    }

    /// A change to a record that was found.
    pub fn change(control: Control, time: Time) -> Self {
        let at = (time.real / 1000).max(changed_at(&control) + 1);
        Self::new(&control.version.to_le_bytes(), control, at)
    }

    pub fn body(&self, now: u64) -> Vec<u8> {
        swap_body(self.control.life(now), &self.expected, &self.control.to_bytes())
    }
}

fn swap_body(life: u64, expected: &[u8], proposed: &[u8]) -> Vec<u8> {
    let mut body = Vec::new();
    put(&mut body, [life as f64]);
    body.push(expected.len() as u8);
    body.extend(expected);
    body.extend((proposed.len() as u16).to_le_bytes());
    body.extend(proposed);
    body
}

/// Whether `own` has a change that `found` lacks, and that no deploy has come after.
fn supersedes(own: &Control, found: &Control) -> bool {
    let is_deploy = found.declared != own.declared && found.declared_at > own.declared_at;
    changed_at(own) > changed_at(found) && !is_deploy
}

#[derive(Default)]
pub struct Agreement {
    /// `None` until the first reply.
    pub plan: Option<Arc<Plan>>,
    /// What must be in place before this process goes on.
    proposal: Option<Proposal>,
    /// When the record was last seen, on this host's clock and by the reply.
    seen_at: u64,
    pub time: Time,
}

impl Agreement {
    /// The plan to go by, or else the body of a swap that must be made first.
    pub fn next(&self, is_cluster: bool, has_tried: bool) -> Result<Arc<Plan>, Vec<u8>> {
        let is_trusted = || exact() - self.seen_at < if is_cluster { TRUST.0 } else { TRUST.1 };
        match (&self.plan, &self.proposal) {
            (Some(plan), _) if has_tried => Ok(plan.clone()),
            (_, Some(proposal)) => Err(proposal.body(self.time.now)),
            (Some(plan), None) if is_trusted() => Ok(plan.clone()),
            _ => Err(self.look()),
        }
    }

    /// Goes by the plan for a while longer, since the record could not be looked at.
    pub fn put_off(&mut self) {
        self.seen_at = self.seen_at.max(exact().saturating_sub(TRUST.0 / 2));
    }

    /// The body of a swap that only reads the record, and renews it.
    pub fn look(&self) -> Vec<u8> {
        self.plan.as_ref().map_or_else(
            || swap_body(0, &[], &[]),
            |it| swap_body(it.control.life(self.time.now), &it.control.version.to_le_bytes(), &[]),
        )
    }

    /// Whether the last record that was seen is the one to go by.
    pub fn is_reached(&self) -> bool {
        self.plan.is_some() && self.proposal.is_none()
    }

    /// Takes note of the record that is there.
    pub fn see(&mut self, bytes: &[u8], time: Time, remote: &Remote, holder: u64) {
        (self.seen_at, self.time) = (exact(), time);
        let (terms, made) = (&remote.terms, remote.made(time));
        let capacity = terms.capacity.unwrap_or(0);
        self.proposal = match (Control::from_bytes(bytes, &terms.limits), &self.plan) {
            (Some(found), Some(plan)) if found.version == plan.control.version => None,
            // A process that was opened before the last deploy, and is late to connect, is no deploy.
            (Some(mut found), None)
                if found.declared != remote.declared && found.declared_at <= made.real =>
            {
                found.set_rates(terms.limits.iter().copied().enumerate(), time);
                (found.capacity, found.declared, found.declared_at) =
                    (capacity, remote.declared, made.real);
                Some(Proposal::change(found, time))
            }
            // The server has lost it, and a process that had missed a change was the first to notice.
            (Some(mut found), Some(plan)) if supersedes(&plan.control, &found) => {
                let own = &plan.control;
                found.set_rates(own.limits.iter().map(|limit| limit.0).enumerate(), time);
                found.paused_until = own.paused_until;
                (found.capacity, found.declared, found.declared_at) =
                    (own.capacity, own.declared, own.declared_at);
                Some(Proposal::new(bytes, found, changed_at(own)))
            }
            (Some(found), _) => {
                self.plan = Some(Arc::new(Plan::new(found, remote, holder)));
                None
            }
            // The server has lost it, so live changes are put back.
            (None, Some(plan)) => {
                Some(Proposal::new(bytes, plan.control.clone(), changed_at(&plan.control)))
            }
            (None, None) => Some(Proposal::new(
                bytes,
                Control::first(&terms.limits, capacity, remote.declared, made),
                0,
            )),
        };
    }
}
