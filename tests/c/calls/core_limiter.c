/* The rillgate_core_ limiters. The vectors have the algorithms' own behaviour. */

#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

#include "../support/algorithms.h"
#include "subjects.h"

static rillgate_core_limiter_options ten_a_second(const Algorithm *algorithm, size_t max_keys) {
    return *OPTIONS(core_limiter_options,
                    .algorithm = max_keys ? algorithm->keyed : algorithm->plain, .count = 10,
                    .period = SECOND, .max_keys = max_keys,
                    .warmup = algorithm->hosted == RILLGATE_SMOOTH_WARMING_UP ? SECOND : 0);
}

enum { FENCE = 0xA5, MARGIN = 64 };

/* Makes a limiter `offset` bytes past an aligned address, uses every slot, and checks its fences.
 */
static rillgate_status try_storage(const rillgate_core_limiter_options *options, size_t offset,
                                   size_t size) {
    unsigned char *block;
    size_t before = MARGIN + offset, whole = before + size + MARGIN;
    if (posix_memalign((void **)&block, MARGIN, whole) != 0) abort();
    memset(block, FENCE, whole);

    rillgate_core_limiter *limiter;
    rillgate_status status = rillgate_core_limiter_init(block + before, size, options, &limiter);
    EQUAL(limiter != NULL, status == RILLGATE_OK);
    for (uint64_t now = 0; limiter && now < 2 * SECOND; now += 150 * MS) {
        CHECK(rillgate_core_limiter_try_acquire(limiter, NO_KEY, 1, now) || options->warmup);
        for (size_t key = 0; key < 3 * options->max_keys; key++) {
            rillgate_core_limiter_try_acquire(limiter, &key, sizeof key, 1, now);
        }
    }
    for (size_t i = 0; i < before; i++) EQUAL(block[i], FENCE);
    for (size_t i = before + size; i < whole; i++) EQUAL(block[i], FENCE);
    free(block);
    return status;
}

static void check_size_at_every_alignment(const Algorithm *algorithm,
                                          rillgate_core_limiter_options options) {
    size_t size = RILLGATE_CORE_LIMITER_SIZE(options.max_keys, cells_of(algorithm, &options));
    for (size_t offset = 0; offset < MARGIN; offset++)
        EQUAL(try_storage(&options, offset, size), RILLGATE_OK);
}

TEST(the_size_macro_is_enough_at_every_alignment) {
    const size_t max_keys[] = {0, 1, 2, 3, 7};
    for (const Algorithm *it = ALGORITHMS; it < ALGORITHMS + COUNT(ALGORITHMS); it++) {
        for (size_t i = 0; i < COUNT(max_keys); i++) {
            check_size_at_every_alignment(it, ten_a_second(it, max_keys[i]));
        }
    }
}

TEST(the_size_macro_is_enough_for_the_fewest_and_the_most_cells) {
    for (const Algorithm *it = ALGORITHMS; it->hosted <= RILLGATE_SLIDING_COUNTER; it++) {
        const uint32_t extremes[] = {1, 1000, 1001, 5000};
        for (size_t i = 0; i < (it->hosted == RILLGATE_SLIDING_LOG ? 4 : 2); i++) {
            rillgate_core_limiter_options options = ten_a_second(it, 1);
            if (it->hosted == RILLGATE_SLIDING_LOG) {
                options.count = extremes[i];
                options.period = 100 * MS;
            } else {
                options.buckets = extremes[i];
                options.count = 20;
            }
            check_size_at_every_alignment(it, options);
        }
    }
}

TEST(less_storage_is_refused_or_still_enough) {
    for (const Algorithm *it = ALGORITHMS; it < ALGORITHMS + COUNT(ALGORITHMS); it++) {
        for (size_t max_keys = 0; max_keys < 2; max_keys++) {
            rillgate_core_limiter_options options = ten_a_second(it, max_keys);
            size_t size = RILLGATE_CORE_LIMITER_SIZE(max_keys, cells_of(it, &options));
            while (try_storage(&options, 1, --size) == RILLGATE_OK) continue;
            EQUAL(try_storage(&options, 1, size), RILLGATE_BAD_ARGUMENT);
            EQUAL(try_storage(&options, 1, 0), RILLGATE_BAD_ARGUMENT);
        }
    }
}

TEST(the_size_macro_takes_expressions_and_does_not_overflow_an_int) {
    static char storage[RILLGATE_CORE_LIMITER_SIZE(2 * 4, 10 + 2)];
    EQUAL(sizeof storage, RILLGATE_CORE_LIMITER_SIZE(8, 12));
    CHECK(RILLGATE_CORE_LIMITER_SIZE(100000, 1002) > UINT64_C(100000) * 1002 * 8);
    CHECK(sizeof(size_t) < 8 || RILLGATE_CORE_LIMITER_SIZE(300000, 1002) > UINT32_MAX);
}

TEST(sizes_beyond_all_memory_are_refused) {
    char storage[1024];
    rillgate_core_limiter *limiter;
    rillgate_core_limiter_options options = ten_a_second(&ALGORITHMS[0], 0);
    EQUAL(rillgate_core_limiter_init(storage, (size_t)-1, &options, &limiter),
          RILLGATE_BAD_ARGUMENT);
    options = ten_a_second(&ALGORITHMS[0], (size_t)-1);
    EQUAL(rillgate_core_limiter_init(storage, sizeof storage, &options, &limiter),
          RILLGATE_BAD_ARGUMENT);
}

static bool is_explained(const rillgate_core_limiter_options *options, int status,
                         const char *fragment) {
    char storage[1024], why[200];
    rillgate_core_limiter *limiter;
    rillgate_core_limiter_explain(options, why, sizeof why);
    return EQUAL(rillgate_core_limiter_init(storage, sizeof storage, options, &limiter), status) &
           CONTAINS(why, fragment) & EQUAL(!*why, status == RILLGATE_OK);
}

#define BUCKET(...)                                                                                \
    OPTIONS(core_limiter_options, .algorithm = &rillgate_core_token_bucket, __VA_ARGS__)

TEST(a_core_limiter_explains_the_options_that_it_refuses) {
    CHECK(is_explained(BUCKET(.count = 1, .period = SECOND), RILLGATE_OK, ""));
    CHECK(is_explained(NULL, RILLGATE_BAD_ARGUMENT, "algorithm is NULL"));
    CHECK(is_explained(&(rillgate_core_limiter_options){0}, RILLGATE_BAD_ARGUMENT, "size"));
    CHECK(is_explained(BUCKET(.count = 1), RILLGATE_BAD_CONFIG, "period"));
    CHECK(is_explained(BUCKET(.count = 1, .period = FOREVER), RILLGATE_BAD_CONFIG, "period"));
    CHECK(is_explained(BUCKET(.count = (uint64_t)-1, .period = SECOND), RILLGATE_BAD_CONFIG,
                       "too high"));
    CHECK(is_explained(BUCKET(.count = 1, .period = SECOND, .buckets = 2), RILLGATE_BAD_CONFIG,
                       "does not use"));
    CHECK(is_explained(BUCKET(.count = 1, .period = SECOND, .max_keys = 2), RILLGATE_BAD_CONFIG,
                       "_keyed"));
}

TEST(an_explanation_is_cut_to_its_buffer) {
    char why[8] = "#######";
    rillgate_core_limiter_explain(NULL, NULL, sizeof why);
    rillgate_core_limiter_explain(NULL, why, 0);
    rillgate_core_limiter_explain(NULL, why, (size_t)-1);
    EQUAL(why[0], '#');
    rillgate_core_limiter_explain(NULL, why, 5);
    CHECK(memcmp(why, "algo\0##", sizeof why) == 0);
}

static uint64_t time_zero(void) {
    return 0;
}

TEST(a_core_decision_is_settled_once_and_a_plain_algorithm_takes_no_key) {
    char storage[RILLGATE_CORE_LIMITER_SIZE(0, 0)];
    rillgate_core_limiter *limiter;
    rillgate_core_decision decision;
    OK(rillgate_core_limiter_init(storage, sizeof storage, BUCKET(.count = 10, .period = SECOND),
                                  &limiter));
    OK(rillgate_core_limiter_charge(limiter, NO_KEY, 3, 0, NULL));
    OK(rillgate_core_limiter_decide(limiter, NO_KEY, 4, 0, &decision));
    OK(rillgate_core_decision_settle(&decision, 1, time_zero));
    OK(rillgate_core_decision_settle(&decision, 0, time_zero));

    CHECK(!rillgate_core_limiter_try_acquire(limiter, KEY("a"), 1, 0));
    EQUAL(rillgate_core_limiter_decide(limiter, KEY("a"), 1, 0, &decision), RILLGATE_BAD_ARGUMENT);
    CHECK(!decision.allowed);
    OK(rillgate_core_decision_settle(&decision, 5, time_zero));
    OK(rillgate_core_limiter_peek(limiter, NO_KEY, 1, 0, &decision));
    EQUAL(decision.remaining, 6);
}

TEST(the_smallest_bucket_refills_and_refuses_until_it_is_made) {
    static rillgate_core_bucket bucket;
    CHECK(!rillgate_core_bucket_try_acquire(&bucket, 1, RILLGATE_HOUR));
    EQUAL(rillgate_core_bucket_init(&bucket, 1, 0, 0), RILLGATE_BAD_CONFIG);
    OK(rillgate_core_bucket_init(&bucket, 2, SECOND, 3));
    CHECK(rillgate_core_bucket_try_acquire(&bucket, 3, 0));
    CHECK(!rillgate_core_bucket_try_acquire(&bucket, 1, 499 * MS));
    CHECK(rillgate_core_bucket_try_acquire(&bucket, 1, 500 * MS));
    OK(rillgate_core_bucket_init(&bucket, 2, SECOND, 0));
    CHECK(!rillgate_core_bucket_try_acquire(&bucket, 3, 0) &&
          rillgate_core_bucket_try_acquire(&bucket, 2, 0));
    OK(rillgate_core_bucket_init(&bucket, 0, SECOND, 0));
    CHECK(!rillgate_core_bucket_try_acquire(&bucket, 1, RILLGATE_HOUR));
}

static rillgate_core_limiter *interrupted;
static atomic_uint admitted, interrupts;

static void take_one(int is_signal) {
    admitted += rillgate_core_limiter_try_acquire(interrupted, KEY("a"), 1, 0);
    interrupts += is_signal != 0;
}

TEST(a_signal_handler_and_the_code_that_it_interrupts_share_an_exact_count) {
    const uint64_t count = 1000000;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = take_one}, NULL);
    for (const Algorithm *it = ALGORITHMS; it->hosted <= RILLGATE_TOKEN_BUCKET; it++) {
        static char storage[RILLGATE_CORE_LIMITER_SIZE(2, 1002)];
        rillgate_core_limiter_options options = ten_a_second(it, 2);
        options.count = count;
        OK(rillgate_core_limiter_init(storage, sizeof storage, &options, &interrupted));
        admitted = interrupts = 0;
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
        while (interrupts < 50 && admitted < count / 2) take_one(0);
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);

        rillgate_core_decision decision;
        OK(rillgate_core_limiter_peek(interrupted, KEY("a"), 1, 0, &decision));
        EQUAL(decision.remaining, count - admitted);
    }
    signal(SIGALRM, SIG_IGN); /* This drops one that is pending. */
    signal(SIGALRM, SIG_DFL);
}
