//! The smallest limiter.

use core::mem::MaybeUninit;
use core::time::Duration;

use rillgate_core::{Options, Rate, TokenBucket};

use super::{Refused, status};
use crate::pointers::need;
use crate::status::{given, rillgate_status};

/// A token bucket with no keys, in the least flash and RAM. One that is all zeros refuses everything.
#[repr(C, align(16))]
pub struct rillgate_core_bucket {
    opaque: [u64; 8],
}

const _: () = assert!(size_of::<TokenBucket>() <= size_of::<rillgate_core_bucket>());
const _: () = assert!(align_of::<TokenBucket>() <= align_of::<rillgate_core_bucket>());

/// Makes a full bucket that gains `count` in each `period` and holds `burst`, or with 0 the count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_bucket_init(
    bucket: Option<&mut MaybeUninit<rillgate_core_bucket>>,
    count: u64,
    period: u64,
    burst: u64,
) -> rillgate_status {
    status(|| {
        let options = Options { burst: given(burst), ..Options::DEFAULT };
        let made = TokenBucket::try_new(Rate::new(count, Duration::from_nanos(period)), options);
        let made = made.map_err(|error| Refused::config(error.summary()))?;
        need!(bucket).as_mut_ptr().cast::<TokenBucket>().write(made);
        Ok(())
    })
}

/// Takes `cost` if it is in the bucket at the time `now`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_bucket_try_acquire(
    bucket: *mut rillgate_core_bucket,
    cost: u64,
    now: u64,
) -> bool {
    bucket.cast::<TokenBucket>().as_ref().is_some_and(|bucket| bucket.try_acquire(now, cost))
}
