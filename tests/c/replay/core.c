/* The rillgate_core_ limiter as a target: one limit, with no pauses and no change of rate. */

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "steps.h"

static void *storage;
static rillgate_core_limiter *limiter;
static rillgate_core_decision decisions[DECISIONS];
static uint64_t now;

static uint64_t read_now(void) {
    return now;
}

/* Reads a whole number that may have underscores, and makes `scale` ten times more for each place.
 */
static uint64_t read_number(const char **text, uint64_t *scale) {
    uint64_t number = 0;
    for (bool is_fraction = false; isdigit(**text) || **text == '_' || **text == '.'; ++*text) {
        is_fraction |= **text == '.';
        if (!isdigit(**text)) continue;
        number = number * 10 + (uint64_t)(**text - '0');
        if (is_fraction) *scale *= 10;
    }
    return number;
}

/* The core takes a rate as integers, so 2.5/s becomes 25 in 10 s. */
static void read_rate(const Line *line, rillgate_core_limiter_options *options) {
    static const struct {
        const char *name;
        uint64_t length;
    } UNITS[] = {
        {"us", RILLGATE_MICROSECOND}, {"ms", RILLGATE_MILLISECOND}, {"s", RILLGATE_SECOND},
        {"minute", RILLGATE_MINUTE},  {"hour", RILLGATE_HOUR},      {"day", 24 * RILLGATE_HOUR},
        {"days", 24 * RILLGATE_HOUR},
    };
    const char *text = text_of(line, "rate");
    uint64_t scale = 1;
    options->count = read_number(&text, &scale);
    uint64_t multiple = isdigit(*++text) ? read_number(&text, &scale) : 1;
    for (size_t i = 0; i < COUNT(UNITS); i++) {
        if (strcmp(text, UNITS[i].name) == 0) options->period = scale * multiple * UNITS[i].length;
    }
    if (options->period == 0) FAIL_AT(line, "add the unit %s", text);
}

/* A reservation here is only a wait, so it can be neither settled nor an error. */
static bool is_possible(const Line *step) {
    Verb verb = verb_of(step);
    if (verb == RESERVE) return !text_of(step, "as") && !text_of(step, "error");
    return verb != PAUSE && verb != PAUSE_ALL && verb != SET_RATE;
}

static bool open_limiter(const Case *it) {
    const Algorithm *algorithm = algorithm_of(it->limiter);
    if (!algorithm || strpbrk(text_of(it->limiter, "rate"), ";,|")) return false;
    bool has_keys = it->subject;
    for (size_t i = 0; i < it->count; i++) {
        if (!is_possible(&it->steps[i])) return false;
        has_keys |= text_of(&it->steps[i], "key") != NULL;
    }

    rillgate_limiter_options hosted = options_of(it->limiter);
    rillgate_core_limiter_options options = {
        .size = sizeof options,
        .algorithm = has_keys ? algorithm->keyed : algorithm->plain,
        .burst = hosted.burst,
        .queue = hosted.queue,
        .warmup = hosted.warmup,
        .cold_factor_thousandths = (uint32_t)(hosted.cold_factor * 1000),
        .buckets = hosted.buckets,
        .start_empty = hosted.start_empty,
        .has_queue = hosted.has_queue,
        .max_keys = has_keys ? count_of(it->limiter, "max_keys", 8) : 0,
        .secret = 7,
    };
    read_rate(it->limiter, &options);
    size_t size = RILLGATE_CORE_LIMITER_SIZE(options.max_keys, cells_of(algorithm, &options));
    storage = malloc(size);
    return OK(rillgate_core_limiter_init(storage, size, &options, &limiter));
}

static void close_limiter(void) {
    free(storage);
}

static Answer done(rillgate_status status) {
    return (Answer){.error = status == RILLGATE_OK ? NULL : "a negative status"};
}

static Answer decided(const rillgate_core_decision *decision, rillgate_status status) {
    return status == RILLGATE_OK ? ANSWER_OF(*decision) : done(status);
}

static Answer reserve(const Call *call) {
    uint64_t wait = 0;
    rillgate_status status = rillgate_core_limiter_reserve(limiter, call->key, call->key_len,
                                                           call->cost, now, call->max_wait, &wait);
    if (status == RILLGATE_OK) return (Answer){.allowed = true, .has_wait = true, .wait = wait};
    return done(status == RILLGATE_RATE_LIMITED ? RILLGATE_OK : status);
}

static Answer act(const Call *call) {
    const char *key = call->key;
    size_t len = call->key_len;
    uint64_t cost = call->cost;
    rillgate_core_decision *out = &decisions[call->decision];
    now = call->now;
    switch (call->verb) {
    case TRY:
        return (Answer){.allowed = rillgate_core_limiter_try_acquire(limiter, key, len, cost, now)};
    case DECIDE:
        return decided(out, rillgate_core_limiter_decide(limiter, key, len, cost, now, out));
    case PEEK: return decided(out, rillgate_core_limiter_peek(limiter, key, len, cost, now, out));
    case CHARGE:
        return decided(out, rillgate_core_limiter_charge(limiter, key, len, cost, now, out));
    case RESERVE: return reserve(call);
    case SETTLE: return done(rillgate_core_decision_settle(out, cost, read_now));
    case RESET: return done(rillgate_core_limiter_reset(limiter, key, len));
    default: return done(rillgate_core_limiter_clear(limiter));
    }
}

static const Target CORE = {open_limiter, act, close_limiter, .has_fixed_rate = true};

TEST(cases_hold_in_the_core) {
    Tally tally = replay_cases(&CORE);
    CHECK(tally.replayed > tally.beyond);
}

TEST(the_core_answers_as_guava_did_until_the_rate_changes) {
    EQUAL(replay_guava(&CORE).beyond, 0);
}
