/* What is raced. rust/src/subjects.rs has the same, and runner/races.rs works out their totals. */

#include "race.h"

static rillgate_core_limiter *limiter;
static rillgate_core_bucket bucket;
static rillgate_core_semaphore permits;
static rillgate_core_breaker breaker;

static bool take(void) { return rillgate_core_limiter_try_acquire(limiter, NULL, 0, 1, now()); }

static bool take_from_bucket(void) { return rillgate_core_bucket_try_acquire(&bucket, 1, now()); }

static bool any_key(void) {
    for (const char *key = "abc"; *key; key++)
        if (rillgate_core_limiter_try_acquire(limiter, key, 1, 1, now())) return true;
    return false;
}

/* Borrows a permit and returns it, then takes one for good. Each round adds four. */
static bool keep_a_permit(void) {
    rillgate_core_permit permit;
    rillgate_core_semaphore_resize(&permits, 4 * (race_round + 1));
    rillgate_core_semaphore_try_acquire(&permits, 1, &permit);
    rillgate_core_permit_release(&permit);
    return rillgate_core_semaphore_try_acquire(&permits, 1, &permit);
}

static bool probe(void) {
    rillgate_core_attempt attempt;
    return rillgate_core_breaker_try_acquire(&breaker, now(), &attempt);
}

static bool fail(void) {
    rillgate_core_attempt attempt;
    return rillgate_core_breaker_try_acquire(&breaker, now(), &attempt) &&
           rillgate_core_attempt_fail(&attempt, now()) == RILLGATE_OK;
}

#define LIMIT(kind, how_many, seconds)                                                   \
    .size = sizeof(rillgate_core_limiter_options), .algorithm = &rillgate_core_##kind, \
    .count = how_many, .period = seconds * RILLGATE_SECOND

static const struct {
    const char *name;
    rillgate_core_limiter_options options;
} limits[] = {
    {"sliding_window", {LIMIT(sliding_window, 5, 1)}},
    {"sliding_log", {LIMIT(sliding_log, 5, 1)}},
    {"sliding_counter", {LIMIT(sliding_counter, 5, 1)}},
    {"fixed_window", {LIMIT(fixed_window, 5, 1)}},
    {"token_bucket", {LIMIT(token_bucket, 3, 1), .burst = 7}},
    {"leaky_bucket", {LIMIT(leaky_bucket, 1, 1)}},
    {"smooth_bursty", {LIMIT(smooth_bursty, 3, 1)}},
    {"smooth_warming_up", {LIMIT(smooth_warming_up, 10, 9), .warmup = 1800 * RILLGATE_MILLISECOND}},
    {"keyed", {LIMIT(sliding_window_keyed, 2, 1), .max_keys = 4, .secret = 0x5eed}},
};

static const rillgate_core_breaker_options tripped = {
    .size = sizeof tripped,
    .consecutive_failures = 1,
    .probes = 3,
    .probe_timeout = RILLGATE_SECOND,
};

static const rillgate_core_breaker_options counting = {
    .size = sizeof counting,
    .failure_rate_millionths = RILLGATE_OFF,
    .consecutive_failures = RILLGATE_OFF,
    .failure_count = 10000,
    .window = RILLGATE_HOUR,
};

int main(void) {
    /* At an odd address, because Cortex-M0 faults on a word that the library fails to align. */
    static _Alignas(16) char storage[1 + RILLGATE_CORE_LIMITER_SIZE(4, 12)];
    if (start_clock()) return 1;

    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
        const rillgate_core_limiter_options *options = &limits[i].options;
        if (rillgate_core_limiter_init(storage + 1, sizeof storage - 1, options, &limiter)) return 2;
        race(&(struct subject){limits[i].name, options->max_keys ? any_key : take, HERTZ, false});
    }

    if (rillgate_core_semaphore_init(&permits, 0)) return 3;
    race(&(struct subject){"semaphore", keep_a_permit, HERTZ, false});

    if (rillgate_core_breaker_init(&breaker, &tripped) || !fail()) return 4;
    race(&(struct subject){"breaker_probes", probe, HERTZ, false});

    if (rillgate_core_breaker_init(&breaker, &counting)) return 5;
    race(&(struct subject){"breaker_failures", fail, HERTZ, true});

    if (rillgate_core_bucket_init(&bucket, 1, 2048 * RILLGATE_SECOND, 100)) return 6;
    race(&(struct subject){"ticks", take_from_bucket, 2048 * HERTZ, false});
    return 0;
}
