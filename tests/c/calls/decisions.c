/* Decisions: their standings, settling them, and deciding several calls as one. */

#include <stdlib.h>

#include "subjects.h"

TEST(a_decision_is_settled_once) {
    rillgate_limiter *limiter = LIMITER("10/s", DEFAULTS);
    rillgate_decision decision;
    CHECK(rillgate_limiter_try_acquire(limiter, KEY("a"), 3));
    OK(rillgate_limiter_decide(limiter, KEY("a"), 4, &decision));
    OK(rillgate_decision_settle(&decision, 1));
    EQUAL(decision.limits, 0);
    EQUAL(remaining(limiter, KEY("a")), 6);
    OK(rillgate_decision_refund(&decision));
    OK(rillgate_decision_settle(&decision, 9));
    EQUAL(remaining(limiter, KEY("a")), 6);
    rillgate_limiter_close(limiter);
}

TEST(a_decision_that_took_nothing_settles_nothing) {
    rillgate_limiter *limiter = LIMITER("10/s", DEFAULTS);
    rillgate_decision decisions[4] = {0};
    CHECK(rillgate_limiter_try_acquire(limiter, NO_KEY, 5));
    OK(rillgate_limiter_peek(limiter, NO_KEY, 2, &decisions[1]));
    OK(rillgate_limiter_decide(limiter, NO_KEY, 6, &decisions[2]));
    FAILS(rillgate_limiter_reserve(limiter, NO_KEY, 1, FOREVER, &decisions[3]), RILLGATE_BAD_CONFIG,
          "sliding_window");
    for (size_t i = 0; i < COUNT(decisions); i++) {
        EQUAL(decisions[i].allowed, i == 1);
        OK(rillgate_decision_settle(&decisions[i], i % 2 ? 0 : 9));
        EQUAL(remaining(limiter, NO_KEY), 5);
    }
    rillgate_limiter_close(limiter);
}

static bool refund(void *decision) {
    return OK(rillgate_decision_refund(decision));
}

TEST(a_decision_may_be_moved_and_settled_elsewhere_once_its_key_is_gone) {
    rillgate_limiter *limiter = LIMITER("10/s", DEFAULTS);
    rillgate_decision *first = malloc(sizeof *first);
    char *key = strdup("a");
    OK(rillgate_limiter_decide(limiter, KEY(key), 4, first));
    rillgate_decision moved = *first;
    free(first), free(key);
    race(1, refund, &moved);
    EQUAL(remaining(limiter, KEY("a")), 10);
    rillgate_limiter_close(limiter);
}

TEST(standings_come_in_the_order_written_and_end_at_limits) {
    rillgate_limiter *limiter = LIMITER("9/minute; 2/s", .algorithm = RILLGATE_FIXED_WINDOW);
    rillgate_decision decision;
    rillgate_standing it;
    OK(rillgate_limiter_charge(limiter, NO_KEY, 2, NULL));
    advance(250 * MS);
    OK(rillgate_limiter_decide(limiter, NO_KEY, 1, &decision));
    CHECK(!decision.allowed && decision.limits == 2 && decision.limit == 2 && decision.wait == 0);

    for (int again = 0; again < 2; again++) {
        OK(rillgate_decision_standing(&decision, 0, &it));
        CHECK(it.allowed && it.limit == 9 && it.remaining == 7 && it.reset_after == 59750 * MS);
        OK(rillgate_decision_standing(&decision, 1, &it));
        CHECK(!it.allowed && it.limit == 2 && it.remaining == 0 && it.retry_after == 750 * MS);
    }
    FAILS(rillgate_decision_standing(&decision, 2, &it), RILLGATE_BAD_ARGUMENT, "index");
    FAILS(rillgate_decision_standing(&decision, (size_t)-1, &it), RILLGATE_BAD_ARGUMENT, "index");
    OK(rillgate_decision_refund(&decision));
    FAILS(rillgate_decision_standing(&decision, 0, &it), RILLGATE_BAD_ARGUMENT, "index");
    rillgate_limiter_close(limiter);
}

TEST(decide_all_charges_every_call_or_none) {
    rillgate_limiter *users = LIMITER("10/s", DEFAULTS), *hosts = LIMITER("3/s", SHARED);
    rillgate_call calls[] = {{users, KEY("ada"), 1}, {hosts, KEY("db"), 2}};
    rillgate_decision first, second;
    OK(rillgate_decide_all(calls, COUNT(calls), &first));
    OK(rillgate_decide_all(calls, COUNT(calls), &second));
    CHECK(first.allowed && first.limits == 2 && first.remaining == 1);
    CHECK(!second.allowed && second.retry_after == SECOND);
    EQUAL(remaining(users, KEY("ada")), 9);

    OK(rillgate_decision_refund(&first));
    CHECK(remaining(users, KEY("ada")) == 10 && remaining(hosts, KEY("db")) == 3);
    rillgate_limiter_close(users);
    rillgate_limiter_close(hosts);
}

TEST(decide_all_sums_the_calls_on_one_key_and_allows_no_calls) {
    rillgate_limiter *limiter = LIMITER("10/s", DEFAULTS);
    rillgate_decision decision;
    OK(rillgate_decide_all((rillgate_call[]){{limiter, KEY("a"), 3}, {limiter, KEY("a"), 4}}, 2,
                           &decision));
    CHECK(decision.allowed && decision.limits == 1 && decision.remaining == 3);
    OK(rillgate_decide_all(NULL, 0, &decision));
    CHECK(decision.allowed && decision.limits == 0);
    rillgate_limiter_close(limiter);
}

TEST(decide_all_takes_eight_limits_and_charges_nothing_for_nine) {
    rillgate_limiter *single = LIMITER("5/s", DEFAULTS);
    rillgate_limiter *stacked = LIMITER("5/s; 6/minute; 7/hour; 8/day", DEFAULTS);
    rillgate_call singles[9],
        stacks[] = {{stacked, KEY("a"), 1}, {stacked, KEY("b"), 1}, {single, NO_KEY, 1}};
    for (size_t i = 0; i < COUNT(singles); i++)
        singles[i] = (rillgate_call){single, "keykeykey", i, 1};

    rillgate_decision *decision = malloc(sizeof *decision);
    FAILS(rillgate_decide_all(singles, 9, decision), RILLGATE_BAD_ARGUMENT, "more than 8");
    FAILS(rillgate_decide_all(stacks, 3, decision), RILLGATE_BAD_ARGUMENT, "more than 8");
    CHECK(!decision->allowed && decision->limits == 0);
    OK(rillgate_decide_all(singles, 8, decision));
    CHECK(decision->allowed && decision->limits == RILLGATE_MAX_LIMITS && decision->remaining == 4);
    OK(rillgate_decide_all(stacks, 2, decision));
    CHECK(decision->allowed && decision->limits == RILLGATE_MAX_LIMITS && decision->remaining == 4);
    free(decision);
    rillgate_limiter_close(single);
    rillgate_limiter_close(stacked);
}
