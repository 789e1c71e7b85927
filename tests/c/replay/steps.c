#include "steps.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <valgrind/valgrind.h>

static const Target *target;
static Tally tally;

/* The names of the target's decisions. The first is for those that have none. */
static const char *names[DECISIONS];

Verb verb_of(const Line *step) {
    static const char *const VERBS[] = {"try",     "decide", "peek",    "charge",
                                        "reserve", "settle", "pause",   "pause_all",
                                        "reset",   "clear",  "set_rate"};
    for (size_t i = 0; i < COUNT(VERBS); i++) {
        if (has_value(step, "do", VERBS[i])) return (Verb)i;
    }
    FAIL_AT(step, "the verb is unknown");
    exit(1);
}

const Algorithm *algorithm_of(const Line *limiter) {
    for (size_t i = 0; i < COUNT(ALGORITHMS); i++) {
        if (has_value(limiter, "algorithm", ALGORITHMS[i].name)) return &ALGORITHMS[i];
    }
    return NULL;
}

rillgate_limiter_options options_of(const Line *limiter) {
    const Algorithm *algorithm = algorithm_of(limiter);
    const char *cold_factor = text_of(limiter, "cold_factor");
    return (rillgate_limiter_options){
        .size = sizeof(rillgate_limiter_options),
        .clock = test_clock,
        .max_keys = count_of(limiter, "max_keys", 0),
        .algorithm = algorithm                       ? algorithm->hosted
                     : text_of(limiter, "algorithm") ? 99
                                                     : 0,
        .buckets = (uint32_t)count_of(limiter, "buckets", 0),
        .burst = count_of(limiter, "burst", 0),
        .start_empty = has_value(limiter, "start_empty", "true"),
        .has_queue = text_of(limiter, "queue"),
        .queue = count_of(limiter, "queue", 0),
        .warmup = time_of(limiter, "warmup", 0),
        .cold_factor = cold_factor ? atof(cold_factor) : 0,
    };
}

static size_t decision_of(const Line *step) {
    const char *name = text_of(step, verb_of(step) == SETTLE ? "of" : "as");
    if (!name) return 0;
    size_t index = 1;
    while (names[index] && strcmp(names[index], name) != 0) {
        if (++index == DECISIONS) abort();
    }
    names[index] = name;
    return index;
}

static bool is_near(const Line *step, const char *name, uint64_t found, uint64_t expected,
                    uint64_t tolerance) {
    return (found > expected ? found - expected : expected - found) <= tolerance ||
           FAIL_AT(step, "%s is %" PRIu64 ", not %" PRIu64, name, found, expected);
}

static bool has_count(const Line *step, const char *name, uint64_t found) {
    return is_near(step, name, found, count_of(step, name, found), 0);
}

static bool has_time(const Line *step, const char *name, uint64_t found) {
    uint64_t tolerance = has_value(step, name, "never") ? 0 : time_of(step, "tolerance", 0);
    return is_near(step, name, found, time_of(step, name, found), tolerance);
}

static bool is_expected(const Line *step, uint64_t admitted, Answer answer) {
    const char *error = text_of(step, "error");
    if (error ? !answer.error || !strstr(answer.error, error) : answer.error != NULL) {
        return FAIL_AT(step, "the error is %s", answer.error ? answer.error : "missing");
    }
    if (has_value(step, "allowed", answer.allowed ? "false" : "true")) {
        return FAIL_AT(step, "allowed is %d", answer.allowed);
    }
    return has_count(step, "admitted", admitted) &&
           (!answer.has_wait || has_time(step, "wait", answer.wait)) &&
           (!answer.has_standing || (has_count(step, "limit", answer.limit) &&
                                     has_count(step, "remaining", answer.remaining) &&
                                     has_time(step, "retry_after", answer.retry_after) &&
                                     has_time(step, "reset_after", answer.reset_after)));
}

static bool run_step(const Line *step, const char *subject) {
    const char *key = text_of(step, "key") ? text_of(step, "key") : subject;
    Call call = {
        .step = step,
        .verb = verb_of(step),
        .key = key,
        .key_len = key ? strlen(key) : 0,
        .cost = count_of(step, "cost", 1),
        .now = time_of(step, "at", 0),
        .max_wait = time_of(step, "max_wait", RILLGATE_FOREVER),
        .decision = decision_of(step),
    };
    uint64_t times = count_of(step, "times", 1), every = time_of(step, "every", 0), admitted = 0;
    bool is_numbered = key && has_value(step, "numbered", "true");
    Answer answer = {0};
    for (uint64_t repeat = 0; repeat < times; repeat++, call.now += every) {
        char numbered[200];
        if (is_numbered) {
            call.key_len = (size_t)snprintf(numbered, sizeof numbered, "%s%" PRIu64, key, repeat);
            call.key = numbered;
        }
        answer = target->call(&call);
        admitted += answer.allowed;
    }
    return is_expected(step, admitted, answer);
}

/* The few cases of many thousand calls would take minutes under valgrind, so they run without it.
 */
static bool is_long(const Line *steps, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (count_of(&steps[i], "times", 1) > 20000) return true;
    }
    return false;
}

static void run_limiter(const Line *limiter, const Line *steps, size_t count) {
    if (RUNNING_ON_VALGRIND && is_long(steps, count)) return;
    static const char *const SUBJECTS[] = {NULL, "subject"};
    for (size_t i = 0; i < COUNT(SUBJECTS); i++) {
        if (!target->open(&(Case){limiter, steps, count, SUBJECTS[i]})) {
            tally.beyond++;
            continue;
        }
        memset(names, 0, sizeof names);
        size_t done = 0;
        while (done < count && run_step(&steps[done], SUBJECTS[i])) done++;
        if (done < count)
            FAIL_AT(limiter, "that was this limiter, %s a key", i ? "with" : "without");
        target->close();
        tally.replayed++;
    }
}

static void run_cases(Line *lines, size_t count) {
    for (Line *at = lines, *end = lines + count; at < end;) {
        if (!text_of(at, "case")) FAIL_AT(at, "a case should start here");
        Line *limiter = ++at;
        while (at < end && !text_of(at, "do")) at++;
        Line *steps = at;
        while (at < end && text_of(at, "do")) at++;
        for (; limiter < steps; limiter++) run_limiter(limiter, steps, (size_t)(at - steps));
    }
}

static void add_microseconds(Line *line, const char *name, const char *from) {
    uint64_t time = count_of(line, from, 0);
    add_field(line, name, "%" PRIu64 ".%06" PRIu64, time / 1000000, time % 1000000);
}

/* Gives each of Guava's lines the fields of a case, and runs it as one. */
static void run_trace(Line *lines, size_t count) {
    if (text_of(lines, "warmup_s")) add_field(lines, "warmup", "%s", text_of(lines, "warmup_s"));
    Line *event = lines + 1;
    for (; event < lines + count; event++) {
        add_microseconds(event, "at", "t_us");
        if (text_of(event, "set_rate")) {
            if (target->has_fixed_rate) break;
            add_field(event, "do", "set_rate");
            add_field(event, "rate", "%s", text_of(event, "set_rate"));
            continue;
        }
        bool is_allowed = !has_value(event, "wait_us", "null");
        add_field(event, "do", "reserve");
        add_field(event, "allowed", is_allowed ? "true" : "false");
        add_field(event, "tolerance", "0.00005");
        add_microseconds(event, "max_wait", "max_wait_us");
        if (is_allowed) add_microseconds(event, "wait", "wait_us");
    }
    run_limiter(lines, lines + 1, (size_t)(event - lines) - 1);
}

Tally replay_cases(const Target *chosen) {
    target = chosen;
    tally = (Tally){0};
    each_file("tests/vectors/cases/*.jsonl",
              OPTION_FIELDS
              "case at do key cost as max_wait of for times every numbered admitted "
              "allowed limit remaining retry_after reset_after wait part tolerance error ",
              run_cases);
    return tally;
}

Tally replay_guava(const Target *chosen) {
    target = chosen;
    tally = (Tally){0};
    each_file("tests/vectors/guava/*.jsonl",
              " algorithm rate warmup_s t_us set_rate cost max_wait_us wait_us ", run_trace);
    return tally;
}
