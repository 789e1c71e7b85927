/* The hosted limiter as a target, in memory and in a shared store. It can take every case. */

#include "steps.h"

static rillgate_limiter *limiter;
static rillgate_decision decisions[DECISIONS];

static bool open_in(const char *store, const Line *line) {
    rillgate_clock_close(test_clock);
    OK(rillgate_clock_open(&test_clock));
    rillgate_limiter_options options = options_of(line);
    options.store = store;
    options.name = "replay";
    return OK(rillgate_limiter_open(text_of(line, "rate"), &options, &limiter));
}

static bool open_in_memory(const Case *it) {
    return open_in("memory", it->limiter);
}

static bool open_shared(const Case *it) {
    return open_in(test_store(), it->limiter);
}

static void close_in_memory(void) {
    rillgate_limiter_close(limiter);
}

static void close_shared(void) {
    rillgate_limiter_close(limiter);
    OK(rillgate_remove_store(test_store()));
}

static Answer done(rillgate_status status) {
    return (Answer){.error = status == RILLGATE_OK ? NULL : rillgate_last_error()};
}

static Answer decided(const Call *call, rillgate_status status) {
    if (status != RILLGATE_OK) return done(status);
    const rillgate_decision *decision = &decisions[call->decision];
    Answer answer = ANSWER_OF(*decision);
    if (text_of(call->step, "part")) {
        rillgate_standing part;
        OK(rillgate_decision_standing(decision, count_of(call->step, "part", 0), &part));
        answer = ANSWER_OF(part);
        answer.allowed = decision->allowed;
    }
    answer.has_wait = true;
    answer.wait = decision->wait;
    return answer;
}

static Answer act(const Call *call) {
    const char *key = call->key;
    size_t len = call->key_len;
    uint64_t cost = call->cost;
    rillgate_decision *out = &decisions[call->decision];
    OK(rillgate_clock_set(test_clock, call->now));
    switch (call->verb) {
    case TRY: return (Answer){.allowed = rillgate_limiter_try_acquire(limiter, key, len, cost)};
    case DECIDE: return decided(call, rillgate_limiter_decide(limiter, key, len, cost, out));
    case PEEK: return decided(call, rillgate_limiter_peek(limiter, key, len, cost, out));
    case CHARGE: return decided(call, rillgate_limiter_charge(limiter, key, len, cost, out));
    case RESERVE:
        return decided(call,
                       rillgate_limiter_reserve(limiter, key, len, cost, call->max_wait, out));
    case SETTLE: return done(rillgate_decision_settle(out, cost));
    case PAUSE:
        return done(rillgate_limiter_pause(limiter, key, len, time_of(call->step, "for", 0)));
    case PAUSE_ALL:
        return done(rillgate_limiter_pause(limiter, NULL, 0, time_of(call->step, "for", 0)));
    case RESET: return done(rillgate_limiter_reset(limiter, key, len));
    case CLEAR: return done(rillgate_limiter_clear(limiter));
    default:
        return done(rillgate_limiter_set_rate(limiter, text_of(call->step, "rate"),
                                              count_of(call->step, "burst", 0)));
    }
}

static const Target IN_MEMORY = {.open = open_in_memory, .call = act, .close = close_in_memory};
static const Target SHARED = {.open = open_shared, .call = act, .close = close_shared};

TEST(cases_hold_in_memory) {
    CHECK(replay_cases(&IN_MEMORY).replayed > 0);
}

TEST(cases_hold_in_a_shared_store) {
    CHECK(replay_cases(&SHARED).replayed > 0);
}

TEST(smooth_limiters_answer_as_guava_did) {
    CHECK(replay_guava(&IN_MEMORY).replayed > 0);
    CHECK(replay_guava(&SHARED).replayed > 0);
}
