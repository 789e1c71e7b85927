/* Small uses of the library. The runner links each alone, to see what it pulls in. */

#include <rillgate.h>

#define LIMITER(name, keys, cells, warmup_time)                                    \
    bool name(uint64_t now, uint64_t cost) {                                       \
        static char storage[RILLGATE_CORE_LIMITER_SIZE(keys, cells)];              \
        static const rillgate_core_limiter_options options = {                     \
            .size = sizeof options,    .algorithm = &rillgate_core_##name,         \
            .count = 10,               .period = RILLGATE_SECOND,                  \
            .max_keys = keys,          .warmup = warmup_time,                      \
        };                                                                         \
        rillgate_core_limiter *it;                                                 \
        rillgate_core_limiter_init(storage, sizeof storage, &options, &it);        \
        return rillgate_core_limiter_try_acquire(it, keys ? "k" : NULL, !!keys, cost, now); \
    }

LIMITER(sliding_window, 0, 12, 0)
LIMITER(sliding_log, 0, 11, 0)
LIMITER(sliding_counter, 0, 11, 0)
LIMITER(fixed_window, 0, 0, 0)
LIMITER(leaky_bucket, 0, 0, 0)
LIMITER(smooth_bursty, 0, 0, 0)
LIMITER(smooth_warming_up, 0, 0, RILLGATE_SECOND)
LIMITER(token_bucket_keyed, 8, 0, 0)
LIMITER(sliding_window_keyed, 8, 12, 0)

bool token_bucket(uint64_t now, uint64_t cost) {
    static rillgate_core_bucket it;
    rillgate_core_bucket_init(&it, 10, RILLGATE_SECOND, 10);
    return rillgate_core_bucket_try_acquire(&it, cost, now);
}

bool semaphore(uint64_t cost) {
    static rillgate_core_semaphore it;
    rillgate_core_permit permit;
    rillgate_core_semaphore_init(&it, 10);
    return rillgate_core_semaphore_try_acquire(&it, cost, &permit) &&
           !rillgate_core_permit_release(&permit);
}

bool breaker(uint64_t now) {
    static rillgate_core_breaker it;
    rillgate_core_attempt attempt;
    rillgate_core_breaker_init(&it, NULL);
    return rillgate_core_breaker_try_acquire(&it, now, &attempt) &&
           !rillgate_core_attempt_fail(&attempt, now);
}

uint64_t ticks(rillgate_core_counter counter) {
    static rillgate_core_ticks it;
    rillgate_core_ticks_init(&it, 32768, counter);
    return rillgate_core_ticks_now(&it);
}
