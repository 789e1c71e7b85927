//! Waiting for an instant.

use std::task::{Poll, Waker};

use rillgate_core::{Clock, NEVER};

use super::{Alarm, Source, wake};

/// A wait for an instant on a clock. Dropping it takes its alarm off.
pub(crate) struct Sleep<'a> {
    clock: &'a Source,
    until: u64,
    alarm: Option<Alarm>,
}

impl<'a> Sleep<'a> {
    pub fn until(clock: &'a Source, until: u64) -> Self {
        Self { clock, until, alarm: None }
    }

    pub fn poll(&mut self, waker: &Waker) -> Poll<()> {
        self.cancel();
        if self.until == NEVER {
            return Poll::Pending;
        }
        if self.clock.now() >= self.until {
            return Poll::Ready(());
        }
        let mut overdue = Vec::new();
        self.alarm = Some(self.clock.set_alarm(self.until, waker.clone(), &mut overdue));
        wake(overdue);
        Poll::Pending
    }

    fn cancel(&mut self) {
        self.alarm.take().and_then(|alarm| self.clock.cancel(alarm));
    }
}

impl Drop for Sleep<'_> {
    fn drop(&mut self) {
        self.cancel();
    }
}
