/* Holds a radio to a 1% duty cycle, and shows that a token bucket would not. */

#include <rillgate.h>

#include "../board.h"

static rillgate_core_limiter *airtime;

static bool start_radio(void) {
    static char storage[RILLGATE_CORE_LIMITER_SIZE(0, 12)];
    /* 1% is 36,000 ms on the air in any hour. */
    static const rillgate_core_limiter_options options = {
        .size = sizeof options,
        .algorithm = &rillgate_core_sliding_window,
        .count = 36000,
        .period = RILLGATE_HOUR,
    };
    return rillgate_core_limiter_init(storage, sizeof storage, &options, &airtime) == RILLGATE_OK;
}

static bool may_send(uint64_t now_ms, uint32_t packet_ms) {
    return rillgate_core_limiter_try_acquire(airtime, NULL, 0, packet_ms, now_ms * RILLGATE_MILLISECOND);
}

/* The radio always has a 400 ms packet to send. */
int main(void) {
    static rillgate_core_bucket bucket;
    if (!start_radio() || rillgate_core_bucket_init(&bucket, 36000, RILLGATE_HOUR, 36000)) return 1;
    for (uint32_t hour = 0, now_ms = 0; hour < 3; hour++) {
        uint32_t window_ms = 0, bucket_ms = 0;
        for (; now_ms < (hour + 1) * 3600000; now_ms += 400) {
            if (may_send(now_ms, 400)) window_ms += 400;
            if (rillgate_core_bucket_try_acquire(&bucket, 400, now_ms * RILLGATE_MILLISECOND))
                bucket_ms += 400;
        }
        print("hour %u: sliding_window %u ms, token_bucket %u ms\n", hour, window_ms, bucket_ms);
    }
    return 0;
}
