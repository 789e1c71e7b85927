//! Rust futures that JavaScript polls. No thread is taken: a waker only posts to the event loop.

use std::mem;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{self, Poll, Wake, Waker};

use napi::bindgen_prelude::{Function, Unknown, Utf16String};
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Env, Status};
use napi_derive::napi;
use rillgate::{Budget, Grant, Limiter, Permit, Rejected, Running, Semaphore};

use crate::budget::{account, named};
use crate::calls::{self, ADMITTED, PENDING};
use crate::objects::gone;
use crate::units::{self, duration, milliseconds};
use crate::{Addon, config};

/// What a wait ends with.
enum Got {
    /// The decision is on the board, and these are its shares.
    Shares(Unknown<'static>),
    Permit(Permit<'static>),
    Grant(Grant<'static>),
    Nothing,
}

pub struct Pending(Pin<Box<dyn Future<Output = Result<Got, Rejected>>>>);

/// The waiters that are worth polling, and the way to say so. It keeps no process alive.
pub struct Alarm(Arc<Woken>);

struct Woken {
    ids: Mutex<Vec<f64>>,
    /// Whether a post has yet to arrive. Permits that change hands within one turn of the event
    /// loop would otherwise queue one each. It is cleared before the ids are read, so none is missed.
    is_posted: Arc<AtomicBool>,
    post: ThreadsafeFunction<(), (), (), Status, false, true>,
}

impl Woken {
    fn ids(&self) -> MutexGuard<'_, Vec<f64>> {
        self.ids.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Alarm {
    pub fn new(on_wake: &Function<'_, (), ()>) -> napi::Result<Self> {
        let is_posted = Arc::new(AtomicBool::new(false));
        let on_arrival = is_posted.clone();
        let post =
            on_wake.build_threadsafe_function().weak::<true>().build_callback(move |_| {
                on_arrival.store(false, SeqCst);
                Ok(())
            })?;
        Ok(Self(Arc::new(Woken { ids: Mutex::default(), is_posted, post })))
    }
}

struct Ticket(Arc<Woken>, f64);

impl Wake for Ticket {
    fn wake(self: Arc<Self>) {
        let Self(woken, id) = &*self;
        woken.ids().push(*id);
        if !woken.is_posted.swap(true, SeqCst) {
            woken.post.call((), ThreadsafeFunctionCallMode::NonBlocking);
        }
    }
}

impl Addon {
    fn pend(&self, future: impl Future<Output = Result<Got, Rejected>> + 'static) -> f64 {
        self.context.objects.add(Pending(Box::pin(future)))
    }
}

// Each `wait_` call returns the number of a wait that has not begun. Freeing that leaves its queue.
#[napi]
impl Addon {
    #[napi]
    pub fn wait_turn(
        &self,
        env: &Env,
        id: f64,
        key: Option<Utf16String>,
        cost: i64,
        timeout: f64,
    ) -> napi::Result<f64, &'static str> {
        let (limiter, key) = (self.context.objects.get::<Limiter>(id)?, units::key(key));
        let (env, context) = (*env, self.context.clone());
        Ok(self.pend(async move {
            let turn = calls::call(&limiter, key.as_deref(), cost as u64)
                .acquire_async(Some(duration(timeout)));
            Ok(context.report(&env, &mut turn.await?).map_or(Got::Nothing, Got::Shares))
        }))
    }

    #[napi]
    pub fn wait_permits(
        &self,
        id: f64,
        key: Option<Utf16String>,
        cost: i64,
        timeout: f64,
    ) -> napi::Result<f64, &'static str> {
        let (semaphore, key) = (self.context.objects.get::<Semaphore>(id)?, units::key(key));
        Ok(self.pend(async move {
            let permits = calls::permits(&semaphore, key.as_deref(), cost as u64);
            Ok(Got::Permit(permits.acquire_async(Some(duration(timeout))).await?.into_owned()))
        }))
    }

    #[napi]
    pub fn wait_grant(
        &self,
        id: f64,
        key: Option<Utf16String>,
        costs: Vec<(String, i64)>,
        timeout: f64,
    ) -> napi::Result<f64, &'static str> {
        let (budget, key) = (self.context.objects.get::<Budget>(id)?, units::key(key));
        let _ = budget.cost(named(&costs)).map_err(config)?;
        Ok(self.pend(async move {
            let Ok(spend) = account(&budget, key).cost(named(&costs)) else {
                return Ok(Got::Nothing);
            };
            Ok(Got::Grant(spend.acquire_async(Some(duration(timeout))).await?.into_owned()))
        }))
    }

    /// Waits for the timeout of a breaker's call.
    #[napi]
    pub fn wait_expiry(&self, id: f64) -> napi::Result<f64, &'static str> {
        let expiry = self.context.objects.find::<Running<'_>>(id).ok_or_else(gone)?.expiry();
        Ok(self.pend(async move {
            expiry.await;
            Ok(Got::Nothing)
        }))
    }

    /// Posts how a wait stands on the board, and returns a decision's shares. One that is over is freed.
    #[napi(ts_return_type = "string")]
    pub fn poll(&self, id: f64) -> napi::Result<Option<Unknown<'static>>, &'static str> {
        let (objects, board) = (&self.context.objects, self.context.board());
        let waker = Waker::from(Arc::new(Ticket(self.alarm.0.clone(), id)));
        let poll = |it: &mut Pending| it.0.as_mut().poll(&mut task::Context::from_waker(&waker));
        let Poll::Ready(result) = objects.change(id, poll)? else {
            board.answer.set(PENDING);
            return Ok(None);
        };
        objects.remove(id);
        match result {
            Ok(Got::Shares(shares)) => return Ok(Some(shares)),
            Ok(Got::Permit(permit)) => board.post_object(objects.add(permit)),
            Ok(Got::Grant(grant)) => {
                board.wait.set(milliseconds(Some(grant.wait())));
                board.post_object(objects.add(grant));
            }
            Ok(Got::Nothing) => board.answer.set(ADMITTED),
            Err(rejected) => board.post_rejection(rejected),
        }
        Ok(None)
    }

    /// The waits that are worth polling. Some may have ended, and their numbers gone to others.
    #[napi]
    pub fn woken(&self) -> Vec<f64> {
        mem::take(&mut self.alarm.0.ids())
    }
}
