/* Rate texts and bad configurations. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "steps.h"

/*
 * C cannot see how a text was read, so this times a token bucket of each rate: once it is drained,
 * it is full again after burst * period / count.
 */
static void check_valid(const Line *line) {
    char *counts = (char *)text_of(line, "counts"), *periods = (char *)text_of(line, "periods");
    rillgate_limiter_options options = options_of(line);
    options.burst = 1;
    if (atof(counts) * 1e3 > atof(periods) * 1e9) options.burst = 1000000000;
    rillgate_limiter *limiter;
    rillgate_decision decision;
    OK(rillgate_limiter_open(text_of(line, "text"), &options, &limiter));
    OK(rillgate_limiter_decide(limiter, NULL, 0, options.burst, &decision));

    size_t index = 0;
    for (rillgate_standing standing; *counts; index++) {
        double count = strtod(counts, &counts), period = strtod(periods, &periods) * 1e9;
        if (!OK(rillgate_decision_standing(&decision, index, &standing))) break;
        double expected = (double)options.burst * period / count;
        double error = (double)standing.reset_after - expected, tolerance = 2 + expected * 1e-8;
        if (count == 0 ? standing.allowed : error < -tolerance || error > tolerance) {
            FAIL_AT(line, "limit %zu refills %.0f ns later than it should", index, error);
        }
    }
    EQUAL(decision.limits, index);
    rillgate_limiter_close(limiter);
}

static void check_refused(const Line *line, const char *rate, int status, const char *fragment) {
    rillgate_limiter_options options = options_of(line);
    rillgate_limiter *limiter;
    check_status(line->file, line->number, rillgate_limiter_open(rate, &options, &limiter), status,
                 fragment);
    CHECK(limiter == NULL);
}

static void check_texts(Line *lines, size_t count) {
    for (const Line *line = lines; line < lines + count; line++) {
        if (!text_of(line, "error")) {
            check_valid(line);
            continue;
        }
        char quoted[200];
        snprintf(quoted, sizeof quoted, "\"%s\"", text_of(line, "text"));
        check_refused(line, text_of(line, "text"), RILLGATE_BAD_CONFIG, text_of(line, "error"));
        CONTAINS(rillgate_last_error(), quoted);
    }
}

TEST(rate_texts_are_read_or_quoted_with_what_to_write) {
    each_file("tests/vectors/rates.jsonl", " text counts periods error ", check_texts);
}

/* Zero is an option's default in C, so such a line cannot be written. A warmup has no default. */
static bool gives_a_zero(const Line *line) {
    return has_value(line, "burst", "0") || has_value(line, "buckets", "0") ||
           has_value(line, "cold_factor", "0") || has_value(line, "max_keys", "0");
}

static void check_configurations(Line *lines, size_t count) {
    for (const Line *line = lines; line < lines + count; line++) {
        const char *rate = text_of(line, "rate");
        if (text_of(line, "algorithm") && !algorithm_of(line)) {
            check_refused(line, rate, RILLGATE_BAD_ARGUMENT, "algorithm is unknown");
        } else if (!gives_a_zero(line)) {
            check_refused(line, rate, RILLGATE_BAD_CONFIG, text_of(line, "error"));
        }
    }
}

TEST(bad_configurations_are_refused_with_their_reason) {
    each_file("tests/vectors/bad_configurations.jsonl", OPTION_FIELDS "error ",
              check_configurations);
}
