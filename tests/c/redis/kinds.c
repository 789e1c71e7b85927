/* Each kind, on a server that works. */

#include "server.h"

TEST(a_limiter_decides_settles_and_is_controlled) {
    start_server(PLAIN);
    rillgate_limiter *limiter = LIMITER("10/s", REMOTE, .burst = 10);
    rillgate_decision decision;
    CHECK(rillgate_limiter_try_acquire(limiter, KEY("a"), 3));
    OK(rillgate_limiter_decide(limiter, KEY("a"), 5, &decision));
    CHECK(decision.allowed && !decision.degraded && decision.remaining == 2);
    OK(rillgate_decision_settle(&decision, 1));
    EQUAL(remaining(limiter, KEY("a")), 6);
    OK(rillgate_limiter_charge(limiter, KEY("a"), 8, NULL));
    OK(rillgate_limiter_reserve(limiter, KEY("a"), 1, FOREVER, &decision));
    EQUAL(decision.wait, 300 * MS);
    OK(rillgate_limiter_reset(limiter, KEY("a")));
    OK(rillgate_limiter_acquire(limiter, KEY("a"), 10, 0, NULL));

    OK(rillgate_limiter_pause(limiter, KEY("b"), 7 * SECOND));
    FAILS(rillgate_limiter_acquire(limiter, KEY("b"), 1, 0, &decision), RILLGATE_RATE_LIMITED, "");
    EQUAL(decision.retry_after, 7 * SECOND);
    OK(rillgate_limiter_set_rate(limiter, "10/s", 20));
    OK(rillgate_limiter_clear(limiter));
    CHECK(rillgate_limiter_try_acquire(limiter, KEY("b"), 20));
    CHECK(!stats(limiter).store_down && stats(limiter).degraded == 0);
    rillgate_limiter_close(limiter);
    end_server();
}

TEST(limiters_on_redis_and_in_memory_are_decided_together) {
    start_server(PLAIN);
    rillgate_limiter *far = LIMITER("3/s", REMOTE), *near = LIMITER("10/s", DEFAULTS);
    rillgate_call calls[] = {{near, KEY("a"), 2}, {far, KEY("a"), 2}};
    rillgate_decision first, second;
    OK(rillgate_decide_all(calls, COUNT(calls), &first));
    OK(rillgate_decide_all(calls, COUNT(calls), &second));
    CHECK(first.allowed && !second.allowed);
    CHECK(remaining(near, KEY("a")) == 8 && remaining(far, KEY("a")) == 1);
    OK(rillgate_decision_refund(&first));
    CHECK(remaining(near, KEY("a")) == 10 && remaining(far, KEY("a")) == 3);
    rillgate_limiter_close(far);
    rillgate_limiter_close(near);
    end_server();
}

TEST(a_limiter_for_a_spring_gateway_writes_the_keys_of_its_version) {
    const char *cases[][2] = {{"4.1", "get 'request_rate_limiter.{ada}.tokens'"},
                              {"4.3", "get 'request_rate_limiter.{subject.ada}.tokens'"}};
    start_server(PLAIN);
    for (size_t i = 0; i < COUNT(cases); i++) {
        rillgate_limiter *limiter = open_limiter(
            "1/s", OPTIONS(limiter_options, REMOTE, .burst = 300, .spring_gateway = cases[i][0]));
        CHECK(rillgate_limiter_try_acquire(limiter, KEY("ada"), 7));
        CONTAINS(ask_server(cases[i][1]), "293\n");
        rillgate_limiter_close(limiter);
    }
    end_server();
}

TEST(a_semaphore_hands_a_released_permit_to_its_waiter) {
    start_server(PLAIN);
    rillgate_semaphore *semaphore = open_semaphore(3, OPTIONS(options, REMOTE));
    rillgate_permit held, refused;
    CHECK(rillgate_semaphore_try_acquire(semaphore, KEY("a"), 2, &held));
    CHECK(!rillgate_semaphore_try_acquire(semaphore, KEY("a"), 2, &refused));
    OK(rillgate_semaphore_resize(semaphore, 4));
    EQUAL(available(semaphore, KEY("a")), 2);

    Waiter waiter = {.semaphore = semaphore, .key = "a", .cost = 3};
    start(&waiter);
    CHECK(!waiter.is_done);
    OK(rillgate_permit_release(&held));
    OK(finish(&waiter));
    EQUAL(available(semaphore, KEY("a")), 1);
    OK(rillgate_permit_release(&waiter.permit));
    EQUAL(available(semaphore, KEY("a")), 4);
    rillgate_semaphore_close(semaphore);
    end_server();
}

TEST(a_budget_takes_all_or_nothing_and_is_settled) {
    start_server(PLAIN);
    rillgate_budget *budget = open_budget(1, OPTIONS(options, REMOTE, .clock = test_clock));
    rillgate_grant grant, refused;
    uint64_t tokens = 0, in_flight = 0, retry_after = 0;
    CHECK(rillgate_budget_try_acquire(budget, KEY("a"), COSTS(1, 600), &grant));
    CHECK(!rillgate_budget_try_acquire(budget, KEY("a"), COSTS(1, 100), &refused));
    OK(rillgate_budget_in_flight(budget, KEY("a"), &in_flight));
    EQUAL(in_flight, 1);
    OK(rillgate_grant_settle(&grant, COSTS(1, 250)));
    OK(rillgate_budget_remaining(budget, KEY("a"), "tokens", &tokens));
    EQUAL(tokens, 750);

    OK(rillgate_budget_pause(budget, KEY("a"), 3 * SECOND));
    FAILS(rillgate_budget_acquire(budget, KEY("a"), COSTS(1, 1), 0, &refused, &retry_after),
          RILLGATE_RATE_LIMITED, "");
    EQUAL(retry_after, 3 * SECOND);
    rillgate_budget_close(budget);
    end_server();
}

typedef struct {
    atomic_int begun, ended;
    atomic_uint to;
} Heard;

static void hear_slowly(void *context, const void *key, size_t key_len, rillgate_state from,
                        rillgate_state to) {
    Heard *heard = context;
    CHECK(key_len == 1 && *(const char *)key == 'a' && from != to);
    heard->to = to;
    heard->begun++;
    sleep_for(30 * MS);
    heard->ended++;
}

/* A breaker that one failure opens, and a call that it has admitted. */
static rillgate_breaker *listen_to(Heard *heard, rillgate_attempt *attempt) {
    rillgate_breaker *breaker =
        BREAKER(REMOTE, .consecutive_failures = 1, .on_change = hear_slowly, .context = heard);
    CHECK(rillgate_breaker_try_acquire(breaker, KEY("a"), attempt));
    return breaker;
}

TEST(a_breaker_opens_and_closes_and_says_so) {
    start_server(PLAIN);
    Heard heard = {0};
    rillgate_attempt attempt;
    uint64_t retry_after = 0;
    rillgate_breaker *breaker = listen_to(&heard, &attempt);
    OK(rillgate_attempt_fail(&attempt));
    FAILS(rillgate_breaker_attempt(breaker, KEY("a"), &attempt, &retry_after),
          RILLGATE_CIRCUIT_OPEN, "");
    EQUAL(retry_after, 5 * SECOND);
    EVENTUALLY(heard.ended == 1);
    EQUAL(heard.to, RILLGATE_OPEN);
    OK(rillgate_breaker_reset(breaker, KEY("a")));
    CHECK(state(breaker, KEY("a")) == RILLGATE_CLOSED && heard.to == RILLGATE_CLOSED);
    rillgate_breaker_close(breaker);
    end_server();
}

TEST(closing_a_breaker_waits_for_its_listener) {
    start_server(PLAIN);
    Heard heard = {0};
    rillgate_attempt attempt;
    rillgate_breaker *breaker = listen_to(&heard, &attempt);
    OK(rillgate_attempt_fail(&attempt));
    EVENTUALLY(heard.begun == 1);
    rillgate_breaker_close(breaker);
    EQUAL(heard.ended, 1);
    end_server();
}

TEST(a_reply_that_comes_after_a_breaker_is_closed_is_not_heard) {
    start_server(PLAIN);
    Heard heard = {0};
    rillgate_attempt attempt;
    rillgate_breaker *breaker = listen_to(&heard, &attempt);
    freeze_server();
    OK(rillgate_attempt_fail(&attempt));
    rillgate_breaker_close(breaker);
    thaw_server();
    OK(rillgate_flush());

    breaker = BREAKER(REMOTE, .consecutive_failures = 1);
    EQUAL(state(breaker, KEY("a")), RILLGATE_OPEN);
    sleep_for(30 * MS);
    EQUAL(heard.begun, 0);
    rillgate_breaker_close(breaker);
    end_server();
}
