//! What goes to the script, and what comes back. `lua/serve.lua` is the other end.
//!
//! Both are little-endian. Every quantity is a double, as Lua has it.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::StoreError;

/// The version of the layout of keys and records.
pub const FORMAT: u32 = 1;

pub const SCRIPT: &str = concat!(
    include_str!("lua/prelude.lua"),
    include_str!("lua/bucket.lua"),
    include_str!("lua/window.lua"),
    include_str!("lua/warm_up.lua"),
    include_str!("lua/gateway.lua"),
    include_str!("lua/leases.lua"),
    include_str!("lua/breaker.lua"),
    include_str!("lua/serve.lua"),
);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Take,
    Peek,
    Charge,
    Settle,
    Pause,
    Reset,
    Swap,
}

pub fn put(bytes: &mut Vec<u8>, numbers: impl IntoIterator<Item = f64>) {
    numbers.into_iter().for_each(|number| bytes.extend(number.to_le_bytes()));
}

/// An instant as the script counts it: microseconds, and nanoseconds after that.
pub fn split(instant: u64) -> [f64; 2] {
    match instant {
        rillgate_core::NEVER => [f64::INFINITY, 0.0],
        _ => [(instant / 1000) as f64, (instant % 1000) as f64],
    }
}

/// A number of nanoseconds as the script counts it. `as u64` is the way back.
pub fn span(nanoseconds: u64) -> f64 {
    if nanoseconds == rillgate_core::NEVER { f64::INFINITY } else { nanoseconds as f64 }
}

pub struct Request {
    pub verb: Verb,
    /// The record, and any other keys in its slot.
    pub keys: SmallVec<[Vec<u8>; 1]>,
    /// Keys that the script may turn out to need.
    pub annexes: Vec<Vec<u8>>,
    pub plan: Option<Arc<[u8]>>,
    /// The control record that the plan must still agree with.
    pub control: Option<Arc<[u8]>>,
    /// The time on a manual clock.
    pub now: Option<u64>,
    pub body: Vec<u8>,
}

/// Who sends a batch, and which of theirs it is.
#[derive(Clone, Copy)]
pub struct Sender {
    pub id: u64,
    pub number: u64,
    /// For how many milliseconds its reply is kept.
    pub receipt_life: u64,
}

/// The keys and arguments of one call of the script.
pub struct Batch {
    pub keys: Vec<Vec<u8>>,
    pub annexes: Vec<Vec<u8>>,
    pub requests: Vec<u8>,
    pub plans: Vec<Arc<[u8]>>,
    /// Where in the keys each plan's control record is, or zero.
    controls: Vec<usize>,
}

impl Batch {
    /// In a cluster, the receipt goes `beside` the keys of a request.
    pub fn new(prefix: &str, sender: Sender, beside: Option<&Request>) -> Self {
        let mut receipt = format!("{prefix}:{FORMAT}:reply:{:012x}", sender.id).into_bytes();
        if let Some(key) = beside.map(|request| &request.keys[0]) {
            receipt.push(b':');
            receipt.extend(key.iter().skip_while(|&&byte| byte != b'{'));
        }
        let mut requests = Vec::with_capacity(256);
        put(&mut requests, [sender.number as f64, sender.receipt_life as f64, 0.0]);
        Self {
            keys: vec![receipt],
            annexes: Vec::new(),
            requests,
            plans: Vec::new(),
            controls: Vec::new(),
        }
    }

    pub fn add(&mut self, Request { verb, keys, annexes, plan, control, now, body }: Request) {
        let (mut plan_at, mut control_at) = (0, 0);
        if let Some(plan) = plan {
            let index = self.plans.iter().position(|known| Arc::ptr_eq(known, &plan));
            let index = index.unwrap_or_else(|| {
                self.plans.push(plan);
                self.controls.push(0);
                self.plans.len() - 1
            });
            if let Some(control) = control {
                if self.controls[index] == 0 {
                    self.keys.push(control.to_vec());
                    self.controls[index] = self.keys.len();
                }
                control_at = self.controls[index];
            }
            plan_at = index + 2;
        }
        let count = keys.len();
        if !self.keys.ends_with(&keys) {
            self.keys.extend(keys);
            self.annexes.extend(annexes);
            self.requests[16..24].copy_from_slice(&(self.annexes.len() as f64).to_le_bytes());
        }
        for number in [plan_at, self.keys.len() + 1 - count, control_at, body.len()] {
            self.requests.extend((number as u16).to_le_bytes());
        }
        self.requests.push(verb as u8);
        put(&mut self.requests, now.map_or([-1.0, 0.0], split));
        self.requests.extend(body);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Admitted,
    Refused,
    /// The body is the control record. Nothing else was done.
    Control,
    Damaged,
}

pub struct Reply<'a> {
    pub status: Status,
    /// The server's time, in microseconds.
    pub real: u64,
    /// The instant from which every part has room, and at which any pause ends.
    pub wait: f64,
    pub paused: f64,
    pub body: &'a [u8],
}

pub fn numbers<const N: usize>(bytes: &[u8]) -> Option<([f64; N], &[u8])> {
    let (own, rest) = bytes.split_at_checked(8 * N)?;
    let words = own.as_chunks().0;
    Some((std::array::from_fn(|index| f64::from_le_bytes(words[index])), rest))
}

/// The replies to a batch, in order.
pub struct Replies<'a> {
    real: u64,
    rest: &'a [u8],
}

impl<'a> Replies<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let ([_number, real], rest) = numbers(bytes).unwrap_or_default();
        Self { real: real as u64, rest }
    }
}

impl<'a> Iterator for Replies<'a> {
    type Item = Reply<'a>;

    fn next(&mut self) -> Option<Reply<'a>> {
        let (&status, rest) = self.rest.split_first()?;
        let ([wait, paused], rest) = numbers(rest)?;
        let (&len, rest) = rest.split_first_chunk()?;
        let body;
        (body, self.rest) = rest.split_at_checked(u16::from_le_bytes(len).into())?;
        let statuses = [Status::Admitted, Status::Refused, Status::Control, Status::Damaged];
        Some(Reply {
            status: *statuses.get(usize::from(status))?,
            real: self.real,
            wait,
            paused,
            body,
        })
    }
}

#[derive(PartialEq, Eq)]
pub enum Next {
    Done,
    Again,
}

/// Something for a link to do.
pub trait Job: Send + Sync {
    /// What to send, if anything. It is asked for only once all earlier flights have finished.
    fn request(&self, is_cluster: bool) -> Option<Request>;

    /// Takes the reply. It must not wait, nor run any of the program's code.
    fn finish(&self, reply: Result<Reply<'_>, StoreError>) -> Next;

    /// Tells whoever cares that it is done.
    fn conclude(self: Arc<Self>);

    /// Whether it must be served before the rest of its flight.
    fn goes_first(&self) -> bool;

    /// Whether a thread is doing nothing but wait for it.
    fn is_blocking(&self) -> bool;

    /// Wakes that thread.
    fn nudge(&self);
}
