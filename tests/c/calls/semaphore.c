/* Semaphores, fixed and adaptive. */

#include "subjects.h"

static uint64_t capacity(const rillgate_semaphore *semaphore) {
    uint64_t found = 0;
    OK(rillgate_semaphore_capacity(semaphore, &found));
    return found;
}

TEST(permits_are_weighted_and_each_key_has_its_own) {
    rillgate_semaphore *semaphore = open_semaphore(4, NULL);
    rillgate_permit held, refused;
    CHECK(rillgate_semaphore_try_acquire(semaphore, KEY("a"), 3, &held));
    CHECK(!rillgate_semaphore_try_acquire(semaphore, KEY("a"), 2, &refused));
    OK(rillgate_permit_release(&refused));
    CHECK(available(semaphore, KEY("a")) == 1 && available(semaphore, KEY("b")) == 4);
    FAILS(rillgate_semaphore_acquire(semaphore, NO_KEY, 5, FOREVER, &refused),
          RILLGATE_COST_TOO_LARGE, "can ever admit");
    OK(rillgate_permit_release(&refused));

    rillgate_permit moved = held;
    memset(&held, 0xAA, sizeof held);
    OK(rillgate_permit_release(&moved));
    CHECK(available(semaphore, KEY("a")) == 4 && capacity(semaphore) == 4);
    rillgate_semaphore_close(semaphore);
}

TEST(a_permit_that_is_ended_twice_goes_back_once) {
    rillgate_status (*const ends[])(rillgate_permit *) = {
        rillgate_permit_release, rillgate_permit_fail, rillgate_permit_ignore};
    rillgate_semaphore *semaphore = SEMAPHORE(2, SHARED);
    rillgate_permit kept, permit = {0};
    CHECK(rillgate_semaphore_try_acquire(semaphore, NO_KEY, 1, &kept));
    for (size_t i = 0; i < COUNT(ends); i++) {
        OK(ends[i](&permit));
        CHECK(rillgate_semaphore_try_acquire(semaphore, NO_KEY, 1, &permit));
        OK(ends[i](&permit));
        OK(ends[i](&permit));
        EQUAL(available(semaphore, NO_KEY), 1);
    }
    OK(rillgate_permit_release(&kept));
    rillgate_semaphore_close(semaphore);
}

TEST(a_waiter_that_times_out_leaves_nothing_behind) {
    rillgate_semaphore *semaphore = open_semaphore(1, NULL);
    for (int round = 0; round < 1000; round++) {
        rillgate_permit held, late;
        CHECK(rillgate_semaphore_try_acquire(semaphore, NO_KEY, 1, &held));
        EQUAL(rillgate_semaphore_acquire(semaphore, NO_KEY, 1, 50 * RILLGATE_MICROSECOND, &late),
              RILLGATE_CONCURRENCY_LIMITED);
        OK(rillgate_permit_release(&held));
    }
    EQUAL(available(semaphore, NO_KEY), 1);
    rillgate_semaphore_close(semaphore);
}

TEST(a_released_permit_goes_to_the_waiter_and_not_to_a_newcomer) {
    rillgate_semaphore *semaphore = SEMAPHORE(1, DEFAULTS);
    rillgate_permit permit;
    CHECK(rillgate_semaphore_try_acquire(semaphore, NO_KEY, 1, &permit));
    Waiter waiter = {.semaphore = semaphore, .cost = 1};
    start(&waiter);
    OK(rillgate_permit_release(&permit));
    CHECK(!rillgate_semaphore_try_acquire(semaphore, NO_KEY, 1, &permit));
    OK(finish(&waiter));
    OK(rillgate_permit_release(&waiter.permit));
    EQUAL(available(semaphore, NO_KEY), 1);
    rillgate_semaphore_close(semaphore);
}

TEST(a_resize_admits_the_waiter_and_counts_what_is_held) {
    rillgate_semaphore *semaphore = SEMAPHORE(1, DEFAULTS);
    rillgate_permit permits[3];
    CHECK(rillgate_semaphore_try_acquire(semaphore, NO_KEY, 1, &permits[0]));
    Waiter waiter = {.semaphore = semaphore, .cost = 1};
    start(&waiter);
    OK(rillgate_semaphore_resize(semaphore, 3));
    OK(finish(&waiter));
    CHECK(rillgate_semaphore_try_acquire(semaphore, NO_KEY, 1, &permits[1]));
    CHECK(!rillgate_semaphore_try_acquire(semaphore, NO_KEY, 1, &permits[2]));
    for (size_t i = 0; i < COUNT(permits); i++) OK(rillgate_permit_release(&permits[i]));
    OK(rillgate_permit_release(&waiter.permit));
    EQUAL(available(semaphore, NO_KEY), 3);
    rillgate_semaphore_close(semaphore);
}

static bool is_never_a_fourth(void *semaphore) {
    static atomic_int inside;
    bool has_held = true;
    for (int i = 0; i < 100; i++) {
        rillgate_permit permit;
        OK(rillgate_semaphore_acquire(semaphore, KEY("a"), 1, FOREVER, &permit));
        has_held &= ++inside <= 3;
        if (i % 20 == 0) sleep_for(MS);
        inside--;
        OK(rillgate_permit_release(&permit));
    }
    return has_held;
}

TEST(threads_never_hold_more_than_the_capacity) {
    rillgate_semaphore *semaphores[] = {open_semaphore(3, NULL),
                                        open_semaphore(3, OPTIONS(options, SHARED))};
    for (size_t i = 0; i < COUNT(semaphores); i++) {
        EQUAL(race(8, is_never_a_fourth, semaphores[i]), 8);
        EQUAL(available(semaphores[i], KEY("a")), 3);
        rillgate_semaphore_close(semaphores[i]);
    }
}

/* The capacity of an adaptive semaphore after rounds in which all of it is used. */
static uint64_t adapt(const rillgate_adaptive_options *options, int rounds, uint64_t latency,
                      rillgate_status (*end)(rillgate_permit *)) {
    rillgate_semaphore *semaphore;
    OK(rillgate_semaphore_open_adaptive(options, &semaphore));
    for (int round = 0; round < rounds; round++) {
        rillgate_permit permits[64];
        size_t held = 0;
        while (held < COUNT(permits) &&
               rillgate_semaphore_try_acquire(semaphore, NO_KEY, 1, &permits[held]))
            held++;
        advance(latency);
        while (held > 0) OK(end(&permits[--held]));
    }
    uint64_t found = capacity(semaphore);
    rillgate_semaphore_close(semaphore);
    return found;
}

TEST(aimd_moves_within_its_range_by_how_permits_end) {
    const rillgate_adaptive_options *options =
        OPTIONS(adaptive_options, .clock = test_clock, .method = RILLGATE_AIMD, .initial = 30,
                .min = 5, .max = 40, .slow_after = SECOND);
    EQUAL(adapt(options, 1, MS, rillgate_permit_fail), 27);
    EQUAL(adapt(options, 1, 2 * SECOND, rillgate_permit_release), 27);
    EQUAL(adapt(options, 50, MS, rillgate_permit_fail), 5);
    EQUAL(adapt(options, 50, MS, rillgate_permit_release), 40);
    EQUAL(adapt(options, 50, MS, rillgate_permit_ignore), 30);
}

TEST(the_gradient_starts_at_twenty_and_shrinks_on_failures) {
    EQUAL(adapt(NULL, 0, 0, NULL), 20);
    CHECK(adapt(OPTIONS(adaptive_options, .clock = test_clock), 50, MS, rillgate_permit_fail) < 20);
}
