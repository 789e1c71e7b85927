//! One race. The main loop calls a subject without pause, and so does each timer interrupt, once.
//!
//! Only an interrupt that is refused moves the clock, often under a call of the main loop's. So
//! every round is used up, and the total is known however the calls interleave.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};

use rillgate_core::Ticks;

use crate::board;

const ROUNDS: u32 = 2000;
pub const HERTZ: u32 = 32_768;

pub static CLOCK: Ticks = Ticks::new(HERTZ, || COUNTER.load(SeqCst));
pub static ROUND: AtomicU32 = AtomicU32::new(0);

static COUNTER: AtomicU32 = AtomicU32::new(0);
static SUBJECT: AtomicPtr<Subject> = AtomicPtr::new(core::ptr::null_mut());
static IS_RUNNING: AtomicBool = AtomicBool::new(false);
static IS_IN_CALL: AtomicBool = AtomicBool::new(false);
static RANDOM: AtomicU32 = AtomicU32::new(1);
/// The most instructions between interrupts. It finds the length at which each side wins its share,
/// however long a call takes: an interrupt's admission raises it, and the end of a round lowers it.
static SPAN: AtomicU32 = AtomicU32::new(0);
/// Calls admitted in an interrupt, and those of them that came inside a call of the main loop's.
static BY_INTERRUPT: AtomicU32 = AtomicU32::new(0);
static NESTED: AtomicU32 = AtomicU32::new(0);

pub struct Subject {
    pub name: &'static str,
    /// Says whether it was admitted.
    pub call: fn() -> bool,
    /// The ticks in a round.
    pub stride: u32,
    /// Whether an interrupt that is admitted moves the clock too.
    pub is_hurried: bool,
}

/// Prints the name, the calls admitted to the main loop and to interrupts, and how many were nested.
pub fn run(subject: &'static Subject) {
    for count in [&ROUND, &BY_INTERRUPT, &NESTED] {
        count.store(0, SeqCst);
    }
    SPAN.store(1024, SeqCst);
    // Every race begins on a whole second, ten before the counter wraps.
    COUNTER.store((10 * HERTZ).wrapping_neg(), SeqCst);
    SUBJECT.store(core::ptr::from_ref(subject).cast_mut(), SeqCst);
    IS_RUNNING.store(true, SeqCst);
    arm_timer();

    let mut by_main = 0;
    while IS_RUNNING.load(SeqCst) {
        IS_IN_CALL.store(true, SeqCst);
        let is_admitted = (subject.call)();
        IS_IN_CALL.store(false, SeqCst);
        by_main += u32::from(is_admitted);
    }
    while (subject.call)() {
        by_main += 1;
    }
    let (by_interrupt, nested) = (BY_INTERRUPT.load(SeqCst), NESTED.load(SeqCst));
    semihosting::println!("{} {by_main} {by_interrupt} {nested}", subject.name);
}

pub fn on_timer() {
    // SAFETY: `run` stored a static there before it started the timer.
    let subject = unsafe { &*SUBJECT.load(SeqCst) };
    let is_admitted = (subject.call)();
    add(&BY_INTERRUPT, is_admitted.into());
    add(&NESTED, (is_admitted && IS_IN_CALL.load(SeqCst)).into());
    if is_admitted {
        add(&SPAN, 16);
    }
    if !is_admitted || subject.is_hurried {
        SPAN.store(SPAN.load(SeqCst).max(64) - if is_admitted { 16 } else { 8 }, SeqCst);
        if ROUND.load(SeqCst) == ROUNDS - 1 {
            return IS_RUNNING.store(false, SeqCst);
        }
        add(&ROUND, 1);
        add(&COUNTER, subject.stride);
    }
    arm_timer();
}

/// A fixed period would fall into step with the main loop, and always meet the same instruction.
fn arm_timer() {
    let random = RANDOM.load(SeqCst).wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
    RANDOM.store(random, SeqCst);
    board::interrupt_after(40 + (random >> 8) % SPAN.load(SeqCst));
}

/// For a count with one writer. Cortex-M0 has no `fetch_add`.
fn add(count: &AtomicU32, more: u32) {
    count.store(count.load(SeqCst).wrapping_add(more), SeqCst);
}
