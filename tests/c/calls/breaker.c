/* Circuit breakers. */

#include <stdio.h>

#include "subjects.h"

/* Makes a call for each letter: s succeeds, f fails and i is ignored. Capitals take two seconds. */
static void call(rillgate_breaker *breaker, const char *ends) {
    for (rillgate_attempt attempt; *ends; ends++) {
        CHECK(rillgate_breaker_try_acquire(breaker, KEY("a"), &attempt));
        if (*ends == 'S') advance(2 * SECOND);
        if (*ends == 'f') OK(rillgate_attempt_fail(&attempt));
        if (*ends == 'i') OK(rillgate_attempt_ignore(&attempt));
        /* After either of those, this does nothing. */
        OK(rillgate_attempt_succeed(&attempt));
    }
}

/* Checks that the last of some calls trips the breaker, and closes it. Only a closed one admits
 * them. */
static bool trips_on(rillgate_breaker *breaker, const char *ends) {
    call(breaker, ends);
    bool has_tripped = state(breaker, KEY("a")) == RILLGATE_OPEN;
    EQUAL(state(breaker, KEY("b")), RILLGATE_CLOSED);
    rillgate_breaker_close(breaker);
    return has_tripped;
}

static rillgate_breaker *half_open(rillgate_breaker *breaker) {
    call(breaker, "f");
    advance(5 * SECOND);
    EQUAL(state(breaker, KEY("a")), RILLGATE_HALF_OPEN);
    return breaker;
}

TEST(each_condition_trips_a_breaker) {
    CHECK(trips_on(BREAKER(DEFAULTS), "sfsfsfsfsfsfsfsfsfsf"));
    CHECK(trips_on(BREAKER(.failure_rate = 1.0, .min_calls = 3), "fiff"));
    CHECK(trips_on(BREAKER(.failure_count = 2, .min_calls = 1), "sssssfsf"));
    CHECK(trips_on(BREAKER(.consecutive_failures = 3), "ffsfff"));
    CHECK(trips_on(BREAKER(.slow_rate = 0.5, .slow_after = SECOND, .min_calls = 4), "sSsS"));
}

TEST(a_condition_that_is_off_trips_nothing) {
    const char *failures = "fffffffffffffffffffffffff";
    CHECK(!trips_on(BREAKER(.failure_rate = RILLGATE_OFF, .consecutive_failures = RILLGATE_OFF),
                    failures));
}

TEST(calls_leave_the_window) {
    rillgate_breaker *breaker =
        BREAKER(.failure_count = 2, .min_calls = 1, .failure_rate = RILLGATE_OFF, .window = SECOND);
    CHECK(trips_on(breaker, "fSff"));
}

TEST(an_open_circuit_says_when_to_retry_and_needs_no_timer) {
    rillgate_breaker *breaker =
        BREAKER(.consecutive_failures = 1, .open_for = 3 * SECOND, .probes = 2);
    rillgate_attempt attempt;
    uint64_t retry_after = 0;
    call(breaker, "f");
    advance(SECOND);
    FAILS(rillgate_breaker_attempt(breaker, KEY("a"), &attempt, &retry_after),
          RILLGATE_CIRCUIT_OPEN, "open");
    EQUAL(retry_after, 2 * SECOND);
    OK(rillgate_attempt_succeed(&attempt));
    advance(2 * SECOND);
    OK(rillgate_breaker_attempt(breaker, KEY("a"), &attempt, NULL));
    OK(rillgate_attempt_succeed(&attempt));
    EQUAL(state(breaker, KEY("a")), RILLGATE_HALF_OPEN);
    call(breaker, "s");
    EQUAL(state(breaker, KEY("a")), RILLGATE_CLOSED);
    rillgate_breaker_close(breaker);
}

static bool try_and_never_report(void *breaker) {
    rillgate_attempt attempt;
    return rillgate_breaker_try_acquire(breaker, KEY("a"), &attempt);
}

TEST(one_of_a_stampede_is_the_probe_and_a_lost_one_is_replaced) {
    rillgate_breaker *breaker =
        half_open(BREAKER(.consecutive_failures = 1, .probe_timeout = 10 * SECOND));
    EQUAL(race(100, try_and_never_report, breaker), 1);
    advance(9 * SECOND);
    CHECK(!try_and_never_report(breaker));
    advance(SECOND);
    call(breaker, "iis");
    EQUAL(state(breaker, KEY("a")), RILLGATE_CLOSED);
    rillgate_breaker_close(breaker);
}

TEST(a_late_result_neither_closes_a_circuit_nor_keeps_it_open) {
    rillgate_breaker *breaker = BREAKER(.consecutive_failures = 1);
    rillgate_attempt late[2];
    for (size_t i = 0; i < COUNT(late); i++)
        CHECK(rillgate_breaker_try_acquire(breaker, KEY("a"), &late[i]));
    call(breaker, "f");
    advance(4 * SECOND);
    OK(rillgate_attempt_succeed(&late[0]));
    OK(rillgate_attempt_fail(&late[1]));
    EQUAL(state(breaker, KEY("a")), RILLGATE_OPEN);
    advance(SECOND);
    EQUAL(state(breaker, KEY("a")), RILLGATE_HALF_OPEN);
    rillgate_breaker_close(breaker);
}

static bool meet_inside(void *breaker) {
    static atomic_int inside;
    rillgate_attempt attempt;
    inside += rillgate_breaker_try_acquire(breaker, NO_KEY, &attempt);
    EVENTUALLY(inside == 10);
    return OK(rillgate_attempt_succeed(&attempt));
}

TEST(calls_in_a_closed_breaker_run_together) {
    rillgate_breaker *breaker = open_breaker(NULL);
    EQUAL(race(10, meet_inside, breaker), 10);
    rillgate_breaker_close(breaker);
}

TEST(a_forced_circuit_stays_until_it_is_reset) {
    rillgate_breaker *breaker = BREAKER(.consecutive_failures = 1);
    rillgate_attempt attempt;
    uint64_t retry_after = 0;
    OK(rillgate_breaker_force(breaker, KEY("a"), RILLGATE_OPEN));
    advance(RILLGATE_HOUR);
    FAILS(rillgate_breaker_attempt(breaker, KEY("a"), &attempt, &retry_after),
          RILLGATE_CIRCUIT_OPEN, "open");
    EQUAL(retry_after, FOREVER);
    OK(rillgate_breaker_force(breaker, KEY("a"), RILLGATE_CLOSED));
    call(breaker, "fff");
    OK(rillgate_breaker_reset(breaker, KEY("a")));
    CHECK(trips_on(breaker, "f"));
}

typedef struct {
    rillgate_breaker *breaker;
    char heard[300];
} Log;

static void hear(void *context, const void *key, size_t key_len, rillgate_state from,
                 rillgate_state to) {
    Log *log = context;
    sprintf(log->heard + strlen(log->heard), "[%.*s %c%c]", key ? (int)key_len : 4,
            key ? (const char *)key : "none", "COH"[from], "COH"[to]);
    EQUAL(state(log->breaker, key, key_len), to);
}

TEST(a_listener_hears_each_change_and_may_call_the_breaker) {
    Log log = {0};
    log.breaker = BREAKER(.consecutive_failures = 1, .on_change = hear, .context = &log);
    call(half_open(log.breaker), "s");
    OK(rillgate_breaker_force(log.breaker, NO_KEY, RILLGATE_OPEN));
    OK(rillgate_breaker_force(log.breaker, KEY(""), RILLGATE_OPEN));
    OK(rillgate_breaker_reset(log.breaker, KEY("")));
    CHECK(strcmp(log.heard, "[a CO][a OH][a HC][none CO][ CO][ OC]") == 0);
    rillgate_breaker_close(log.breaker);
}

TEST(a_listener_hears_a_key_that_the_caller_has_since_overwritten) {
    Log log = {0};
    log.breaker = BREAKER(.consecutive_failures = 1, .on_change = hear, .context = &log);
    char key[] = "a key that is too long to be kept within an attempt";
    rillgate_attempt attempt;
    CHECK(rillgate_breaker_try_acquire(log.breaker, KEY(key), &attempt));
    memset(key, 0, sizeof key);
    OK(rillgate_attempt_fail(&attempt));
    CONTAINS(log.heard, "[a key that is too long to be kept within an attempt CO]");
    rillgate_breaker_close(log.breaker);
}
