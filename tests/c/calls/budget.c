/* Budgets, and their grants. */

#include "subjects.h"

#define BUDGET(concurrency) open_budget(concurrency, OPTIONS(options, .clock = test_clock))

static bool stands(const rillgate_budget *budget, uint64_t requests, uint64_t tokens,
                   uint64_t in_flight) {
    uint64_t found[3] = {0};
    OK(rillgate_budget_remaining(budget, KEY("a"), "requests", &found[0]));
    OK(rillgate_budget_remaining(budget, KEY("a"), "tokens", &found[1]));
    OK(rillgate_budget_in_flight(budget, KEY("a"), &found[2]));
    return EQUAL(found[0], requests) & EQUAL(found[1], tokens) & EQUAL(found[2], in_flight);
}

TEST(a_budget_takes_from_all_its_limits_or_from_none) {
    rillgate_budget *budget = BUDGET(2);
    rillgate_grant grants[5];
    CHECK(rillgate_budget_try_acquire(budget, KEY("a"), COSTS(1, 600), &grants[0]));
    CHECK(!rillgate_budget_try_acquire(budget, KEY("a"), COSTS(1, 600), &grants[1]));
    CHECK(rillgate_budget_try_acquire(budget, KEY("a"), COSTS(1, 100), &grants[2]));
    CHECK(!rillgate_budget_try_acquire(budget, KEY("a"), COSTS(1, 100), &grants[3]));
    CHECK(rillgate_budget_try_acquire(budget, KEY("b"), COSTS(1, 600), &grants[4]));
    CHECK(stands(budget, 8, 300, 2));
    for (size_t i = 0; i < COUNT(grants); i++) OK(rillgate_grant_release(&grants[i]));
    CHECK(stands(budget, 8, 300, 0));
    rillgate_budget_close(budget);
}

TEST(a_grant_is_settled_or_refunded_once) {
    rillgate_budget *budget = BUDGET(0);
    rillgate_grant grant = {0};
    OK(rillgate_grant_refund(&grant));
    CHECK(rillgate_budget_try_acquire(budget, KEY("a"), COSTS(1, 600), &grant));
    OK(rillgate_grant_settle(&grant, &(rillgate_cost){"tokens", 250}, 1));
    OK(rillgate_grant_settle(&grant, COSTS(5, 900)));
    OK(rillgate_grant_refund(&grant));
    CHECK(stands(budget, 9, 750, 0));

    CHECK(rillgate_budget_try_acquire(budget, KEY("a"), COSTS(2, 100), &grant));
    OK(rillgate_grant_refund(&grant));
    OK(rillgate_grant_refund(&grant));
    CHECK(stands(budget, 9, 750, 0));
    rillgate_budget_close(budget);
}

TEST(a_settlement_that_fails_ends_the_call_as_charged) {
    rillgate_budget *budget = BUDGET(1);
    rillgate_grant grant;
    CHECK(rillgate_budget_try_acquire(budget, KEY("a"), COSTS(1, 100), &grant));
    FAILS(rillgate_grant_settle(&grant, (rillgate_cost[]){{"tokens", 0}, {"bytes", 0}}, 2),
          RILLGATE_BAD_CONFIG, "bytes");
    CHECK(rillgate_budget_try_acquire(budget, KEY("a"), COSTS(1, 100), &grant));
    FAILS(rillgate_grant_settle(&grant, NULL, 1), RILLGATE_BAD_ARGUMENT, "NULL");
    CHECK(stands(budget, 8, 800, 0));
    rillgate_budget_close(budget);
}

TEST(costs_must_name_each_rate_once) {
    rillgate_budget *budget = BUDGET(0);
    rillgate_cost costs[] = {{"requests", 1}, {"tokens", 1}, {"tokens", 1}};
    rillgate_grant grant;
    uint64_t found;
    CHECK(!rillgate_budget_try_acquire(budget, KEY("a"), costs, 1, &grant));
    CONTAINS(rillgate_last_error(), "tokens");
    FAILS(rillgate_budget_acquire(budget, KEY("a"), costs, 3, 0, &grant, NULL), RILLGATE_BAD_CONFIG,
          "two costs");
    FAILS(rillgate_budget_remaining(budget, KEY("a"), "bytes", &found), RILLGATE_BAD_CONFIG,
          "bytes");
    FAILS(rillgate_budget_set_rate(budget, "words", "1/minute"), RILLGATE_BAD_CONFIG, "words");
    CHECK(stands(budget, 10, 1000, 0));
    rillgate_budget_close(budget);
}

TEST(a_budget_says_which_limit_refused_and_for_how_long) {
    rillgate_budget *budget = BUDGET(1);
    rillgate_grant held, grant;
    uint64_t retry_after = 0;
    OK(rillgate_budget_acquire(budget, NO_KEY, COSTS(1, 900), 0, &held, NULL));
    FAILS(rillgate_budget_acquire(budget, NO_KEY, COSTS(1, 1), 0, &grant, &retry_after),
          RILLGATE_CONCURRENCY_LIMITED, "too many calls");
    EQUAL(retry_after, FOREVER);
    OK(rillgate_grant_release(&held));
    FAILS(rillgate_budget_acquire(budget, NO_KEY, COSTS(1, 200), 0, &grant, &retry_after),
          RILLGATE_RATE_LIMITED, "rate limited");
    EQUAL(retry_after, RILLGATE_MINUTE);
    FAILS(rillgate_budget_acquire(budget, NO_KEY, COSTS(1, 1001), FOREVER, &grant, &retry_after),
          RILLGATE_COST_TOO_LARGE, "can ever admit");
    EQUAL(retry_after, FOREVER);
    OK(rillgate_grant_release(&grant));
    rillgate_budget_close(budget);
}

TEST(a_settlement_wakes_a_waiter_that_holds_nothing_meanwhile) {
    rillgate_budget *budget = BUDGET(4);
    rillgate_grant held;
    CHECK(rillgate_budget_try_acquire(budget, KEY("a"), COSTS(1, 900), &held));
    Waiter waiter = {.budget = budget, .key = "a", .cost = 500};
    start(&waiter);
    uint64_t in_flight = 0;
    OK(rillgate_budget_in_flight(budget, KEY("a"), &in_flight));
    CHECK(!waiter.is_done && in_flight == 1);
    OK(rillgate_grant_settle(&held, COSTS(1, 400)));
    OK(finish(&waiter));
    CHECK(stands(budget, 8, 100, 1));
    OK(rillgate_grant_release(&waiter.grant));
    rillgate_budget_close(budget);
}

TEST(a_budget_can_be_paused_and_given_a_new_rate) {
    rillgate_budget *budget = BUDGET(0);
    rillgate_grant grant;
    OK(rillgate_budget_pause(budget, NO_KEY, SECOND));
    CHECK(!rillgate_budget_try_acquire(budget, KEY("a"), COSTS(1, 100), &grant));
    advance(SECOND);
    CHECK(rillgate_budget_try_acquire(budget, KEY("a"), COSTS(1, 100), &grant));
    OK(rillgate_budget_set_rate(budget, "tokens", "2000/minute"));
    CHECK(stands(budget, 9, 1900, 1));
    OK(rillgate_grant_release(&grant));
    rillgate_budget_close(budget);
}

TEST(a_budget_has_from_one_to_eight_rates_with_options_of_their_own) {
    const char *names[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i"};
    const rillgate_limiter_options *burst = OPTIONS(limiter_options, .burst = 7);
    rillgate_named_rate rates[9];
    rillgate_cost costs[9];
    for (size_t i = 0; i < COUNT(rates); i++) {
        rates[i] = (rillgate_named_rate){names[i], "1/day", burst};
        costs[i] = (rillgate_cost){names[i], i};
    }
    rillgate_budget *budget;
    FAILS(rillgate_budget_open(NULL, 0, 0, NULL, &budget), RILLGATE_BAD_CONFIG, "from 1 to 8");
    FAILS(rillgate_budget_open(rates, 9, 0, NULL, &budget), RILLGATE_BAD_CONFIG, "from 1 to 8");
    OK(rillgate_budget_open(rates, 8, 0, NULL, &budget));

    rillgate_grant grant;
    uint64_t left = 0;
    CHECK(rillgate_budget_try_acquire(budget, NO_KEY, costs, 8, &grant));
    CHECK(OK(rillgate_budget_remaining(budget, NO_KEY, "c", &left)) && left == 5);
    OK(rillgate_grant_release(&grant));
    rillgate_budget_close(budget);
}
