/* Threads that wait for a rate. */

#include "subjects.h"

TEST(a_waiter_goes_the_instant_that_its_cost_fits) {
    rillgate_limiter *limiter = LIMITER("1/s", .burst = 3);
    OK(rillgate_limiter_acquire(limiter, NO_KEY, 1, 0, NULL));
    Waiter waiter = {.limiter = limiter, .cost = 3};
    start(&waiter);
    advance(SECOND - 15 * MS);
    sleep_for(10 * MS);
    CHECK(!waiter.is_done);
    advance(15 * MS);
    OK(finish(&waiter));
    CHECK(waiter.decision.allowed && waiter.decision.wait == SECOND);
    OK(rillgate_decision_refund(&waiter.decision));
    EQUAL(remaining(limiter, NO_KEY), 3);
    rillgate_limiter_close(limiter);
}

TEST(small_costs_do_not_starve_a_large_one) {
    rillgate_limiter *limiter = LIMITER("10/s", .burst = 10, .start_empty = true);
    Waiter large = {.limiter = limiter, .cost = 10}, small[9];
    start(&large);
    for (size_t i = 0; i < COUNT(small); i++) {
        advance(100 * MS);
        CHECK(!rillgate_limiter_try_acquire(limiter, NO_KEY, 1));
        small[i] = (Waiter){.limiter = limiter, .cost = 1};
        start(&small[i]);
    }
    advance(100 * MS);
    OK(finish(&large));
    EQUAL(large.decision.wait, SECOND);
    for (size_t i = 0; i < COUNT(small); i++) {
        CHECK(!small[i].is_done);
        advance(100 * MS);
        OK(finish(&small[i]));
        EQUAL(small[i].decision.wait, SECOND);
    }
    rillgate_limiter_close(limiter);
}

TEST(of_ten_callers_with_a_timeout_three_go) {
    rillgate_limiter *limiter = LIMITER("1/s", .burst = 1);
    Waiter waiters[10];
    for (size_t i = 0; i < COUNT(waiters); i++) {
        waiters[i] = (Waiter){.limiter = limiter, .key = "a", .cost = 1, .timeout = 2500 * MS};
        start(&waiters[i]);
    }
    for (size_t i = 0; i < 3; i++) {
        OK(finish(&waiters[i]));
        advance(i < 2 ? SECOND : 500 * MS);
    }
    for (size_t i = 3; i < COUNT(waiters); i++) {
        EQUAL(finish(&waiters[i]), RILLGATE_RATE_LIMITED);
        CHECK(!waiters[i].decision.allowed && waiters[i].decision.retry_after >= 500 * MS);
    }
    advance(500 * MS);
    CHECK(stats(limiter).waiters == 0 && remaining(limiter, KEY("a")) == 1);
    rillgate_limiter_close(limiter);
}

TEST(acquire_fails_at_once_where_no_wait_would_do) {
    rillgate_limiter *limiter =
        LIMITER("1/s", .algorithm = RILLGATE_LEAKY_BUCKET, .has_queue = true);
    rillgate_decision decision;
    OK(rillgate_limiter_acquire(limiter, NO_KEY, 1, FOREVER, &decision));
    FAILS(rillgate_limiter_acquire(limiter, NO_KEY, 1, FOREVER, &decision), RILLGATE_RATE_LIMITED,
          "try again in 1s");
    CHECK(!decision.allowed && decision.retry_after == SECOND);
    rillgate_limiter_close(limiter);

    limiter = LIMITER("3/2s", .burst = 3);
    FAILS(rillgate_limiter_acquire(limiter, NO_KEY, 4, FOREVER, &decision), RILLGATE_COST_TOO_LARGE,
          "can ever admit");
    CHECK(decision.retry_after == FOREVER && remaining(limiter, NO_KEY) == 3);
    OK(rillgate_limiter_acquire(limiter, NO_KEY, 3, 0, NULL));
    FAILS(rillgate_limiter_acquire(limiter, NO_KEY, 1, 0, NULL), RILLGATE_RATE_LIMITED,
          "rate limited");
    rillgate_limiter_close(limiter);
}

TEST(a_refund_or_a_new_rate_wakes_a_waiter) {
    rillgate_limiter *limiter = LIMITER("1/hour", DEFAULTS);
    rillgate_decision decision;
    OK(rillgate_limiter_decide(limiter, NO_KEY, 1, &decision));
    Waiter first = {.limiter = limiter, .cost = 1};
    Waiter second = {.limiter = limiter, .cost = 1, .timeout = FOREVER - 1};
    start(&first);
    start(&second);
    OK(rillgate_decision_refund(&decision));
    OK(finish(&first));
    CHECK(!second.is_done);
    OK(rillgate_limiter_set_rate(limiter, "2/hour", 0));
    OK(finish(&second));
    rillgate_limiter_close(limiter);
}

static bool acquire_five_times(void *limiter) {
    for (int i = 0; i < 5; i++) OK(rillgate_limiter_acquire(limiter, KEY("a"), 1, FOREVER, NULL));
    return true;
}

TEST(threads_on_the_system_clock_go_no_faster_than_the_rate) {
    const char *stores[] = {"memory", test_store()};
    for (size_t i = 0; i < COUNT(stores); i++) {
        rillgate_limiter *limiter = open_limiter(
            "200/s", OPTIONS(limiter_options, .burst = 1, .store = stores[i], .name = "pace"));
        uint64_t began = system_time();
        race(4, acquire_five_times, limiter);
        /* Twenty calls have nineteen gaps. One is allowed for the difference between the clocks. */
        CHECK(system_time() - began >= 18 * 5 * MS);
        rillgate_limiter_close(limiter);
    }
}

TEST(a_wait_on_the_system_clock_times_out) {
    rillgate_semaphore *semaphore = open_semaphore(0, NULL);
    rillgate_permit permit;
    uint64_t began = system_time();
    FAILS(rillgate_semaphore_acquire(semaphore, NO_KEY, 1, 30 * MS, &permit),
          RILLGATE_CONCURRENCY_LIMITED, "too many calls");
    CHECK(system_time() - began >= 29 * MS);
    rillgate_semaphore_close(semaphore);
}
