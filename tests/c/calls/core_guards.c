/* The rillgate_core_ semaphore, breaker and clock. */

#include "subjects.h"

static uint64_t free_permits(rillgate_core_semaphore *semaphore) {
    uint64_t found = FOREVER;
    OK(rillgate_core_semaphore_available(semaphore, &found));
    return found;
}

TEST(a_core_semaphore_counts_each_permit_once) {
    rillgate_core_semaphore semaphore = {0};
    rillgate_core_permit first, second, refused;
    CHECK(!rillgate_core_semaphore_try_acquire(&semaphore, 1, &refused));
    OK(rillgate_core_semaphore_init(&semaphore, 5));
    CHECK(rillgate_core_semaphore_try_acquire(&semaphore, 2, &first));
    CHECK(rillgate_core_semaphore_try_acquire(&semaphore, 2, &second));
    CHECK(!rillgate_core_semaphore_try_acquire(&semaphore, 2, &refused));
    CHECK(!rillgate_core_semaphore_try_acquire(&semaphore, (uint64_t)-1, &refused));
    OK(rillgate_core_permit_release(&refused));
    OK(rillgate_core_permit_release(&first));
    OK(rillgate_core_permit_release(&first));
    EQUAL(free_permits(&semaphore), 3);

    OK(rillgate_core_semaphore_resize(&semaphore, 1));
    EQUAL(free_permits(&semaphore), 0);
    OK(rillgate_core_permit_release(&second));
    EQUAL(free_permits(&semaphore), 1);
}

static rillgate_state core_state(rillgate_core_breaker *breaker, uint64_t now) {
    rillgate_state found = UINT32_MAX;
    OK(rillgate_core_breaker_state(breaker, now, &found));
    return found;
}

static void call_at(rillgate_core_breaker *breaker, uint64_t now, uint64_t latency,
                    rillgate_status (*end)(rillgate_core_attempt *, uint64_t)) {
    rillgate_core_attempt attempt;
    CHECK(rillgate_core_breaker_try_acquire(breaker, now, &attempt));
    OK(end(&attempt, now + latency));
    OK(rillgate_core_attempt_fail(&attempt, now + latency)); /* A second end does nothing. */
}

TEST(a_core_breaker_opens_probes_and_closes) {
    rillgate_core_breaker breaker;
    rillgate_core_attempt attempt;
    OK(rillgate_core_breaker_init(&breaker, NULL));
    for (int i = 0; i < 20; i++) call_at(&breaker, 0, 0, rillgate_core_attempt_fail);
    CHECK(!rillgate_core_breaker_try_acquire(&breaker, 4 * SECOND, &attempt));
    OK(rillgate_core_attempt_succeed(&attempt, 4 * SECOND));
    EQUAL(core_state(&breaker, 4 * SECOND), RILLGATE_OPEN);
    call_at(&breaker, 5 * SECOND, 0, rillgate_core_attempt_ignore);
    EQUAL(core_state(&breaker, 5 * SECOND), RILLGATE_HALF_OPEN);
    call_at(&breaker, 5 * SECOND, 0, rillgate_core_attempt_succeed);
    EQUAL(core_state(&breaker, 5 * SECOND), RILLGATE_CLOSED);

    OK(rillgate_core_breaker_force(&breaker, 6 * SECOND, RILLGATE_OPEN));
    EQUAL(rillgate_core_breaker_force(&breaker, 6 * SECOND, RILLGATE_HALF_OPEN),
          RILLGATE_BAD_ARGUMENT);
    EQUAL(core_state(&breaker, RILLGATE_HOUR), RILLGATE_OPEN);
    OK(rillgate_core_breaker_reset(&breaker, RILLGATE_HOUR));
    EQUAL(core_state(&breaker, RILLGATE_HOUR), RILLGATE_CLOSED);
}

TEST(a_core_breaker_takes_its_shares_in_millionths) {
    rillgate_core_breaker breaker;
    OK(rillgate_core_breaker_init(&breaker, OPTIONS(core_breaker_options,
                                                    .failure_rate_millionths = RILLGATE_OFF,
                                                    .min_calls = 2, .slow_rate_millionths = 250000,
                                                    .slow_after = MS, .open_for = SECOND)));
    for (int i = 0; i < 3; i++) call_at(&breaker, 0, 0, rillgate_core_attempt_fail);
    call_at(&breaker, 0, 2 * MS, rillgate_core_attempt_succeed);
    EQUAL(core_state(&breaker, SECOND), RILLGATE_OPEN);
    EQUAL(core_state(&breaker, SECOND + 2 * MS), RILLGATE_HALF_OPEN);
}

TEST(a_core_breaker_explains_the_options_that_it_refuses) {
    const struct {
        const rillgate_core_breaker_options *options;
        const char *fragment;
    } cases[] = {
        {OPTIONS(core_breaker_options, .failure_rate_millionths = -2), "failure_rate"},
        {OPTIONS(core_breaker_options, .consecutive_failures = -2), "consecutive_failures"},
        {OPTIONS(core_breaker_options, .slow_after = MS), "go together"},
        {OPTIONS(core_breaker_options, .probes = 61), "probes"},
        {OPTIONS(core_breaker_options, .window = MS), "window"},
        {OPTIONS(core_breaker_options, .probe_timeout = FOREVER), "probe_timeout"},
    };
    rillgate_core_breaker breaker;
    char why[200];
    for (size_t i = 0; i < COUNT(cases); i++) {
        EQUAL(rillgate_core_breaker_init(&breaker, cases[i].options), RILLGATE_BAD_CONFIG);
        rillgate_core_breaker_explain(cases[i].options, why, sizeof why);
        CONTAINS(why, cases[i].fragment);
    }
    rillgate_core_breaker_explain(NULL, why, sizeof why);
    EQUAL(why[0], 0);
}

TEST(a_core_breaker_that_is_all_zeros_does_no_harm) {
    static rillgate_core_breaker breaker;
    rillgate_core_attempt attempt;
    for (uint64_t now = 0; now < 5 * SECOND; now += SECOND) {
        rillgate_core_breaker_try_acquire(&breaker, now, &attempt);
        OK(rillgate_core_attempt_fail(&attempt, now));
    }
}

static uint32_t milliseconds;

static uint32_t read_milliseconds(void) {
    return milliseconds;
}

TEST(ticks_go_on_when_their_counter_wraps) {
    rillgate_core_ticks ticks = {0};
    EQUAL(rillgate_core_ticks_now(&ticks), 0);
    EQUAL(rillgate_core_ticks_init(&ticks, 0, read_milliseconds), RILLGATE_BAD_CONFIG);
    OK(rillgate_core_ticks_init(&ticks, 1000, read_milliseconds));
    milliseconds = 4294966796;
    EQUAL(rillgate_core_ticks_now(&ticks), 4294966796 * MS);
    milliseconds = 500;
    EQUAL(rillgate_core_ticks_now(&ticks), 4294966796 * MS + SECOND);
}
