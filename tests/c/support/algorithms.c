#include "algorithms.h"

#define ALGORITHM(name, constant)                                                                  \
    { #name, constant, &rillgate_core_##name, &rillgate_core_##name##_keyed }

const Algorithm ALGORITHMS[8] = {
    ALGORITHM(sliding_window, RILLGATE_SLIDING_WINDOW),
    ALGORITHM(sliding_log, RILLGATE_SLIDING_LOG),
    ALGORITHM(sliding_counter, RILLGATE_SLIDING_COUNTER),
    ALGORITHM(fixed_window, RILLGATE_FIXED_WINDOW),
    ALGORITHM(token_bucket, RILLGATE_TOKEN_BUCKET),
    ALGORITHM(leaky_bucket, RILLGATE_LEAKY_BUCKET),
    ALGORITHM(smooth_bursty, RILLGATE_SMOOTH_BURSTY),
    ALGORITHM(smooth_warming_up, RILLGATE_SMOOTH_WARMING_UP),
};

size_t cells_of(const Algorithm *algorithm, const rillgate_core_limiter_options *options) {
    size_t buckets = options->buckets ? options->buckets : 10;
    switch (algorithm->hosted) {
    case RILLGATE_SLIDING_WINDOW: return buckets + 2;
    case RILLGATE_SLIDING_COUNTER: return buckets + 1;
    case RILLGATE_SLIDING_LOG: return options->count < 1002 ? options->count + 1 : 1002;
    default: return 0;
    }
}
