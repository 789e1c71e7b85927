/* Running a case's steps against a target, and comparing its answers. */

#ifndef STEPS_H
#define STEPS_H

#include "../support/algorithms.h"
#include "lines.h"

#define OPTION_FIELDS " rate algorithm burst start_empty buckets queue warmup cold_factor max_keys "

typedef enum {
    TRY,
    DECIDE,
    PEEK,
    CHARGE,
    RESERVE,
    SETTLE,
    PAUSE,
    PAUSE_ALL,
    RESET,
    CLEAR,
    SET_RATE
} Verb;

/* One repeat of a step. */
typedef struct {
    const Line *step;
    Verb verb;
    const char *key;
    size_t key_len;
    uint64_t cost, now, max_wait;
    /* Which of the target's decisions to write or to settle. Those with a name have their own. */
    size_t decision;
} Call;

enum { DECISIONS = 16 };

/* What a target does not report is not checked. */
typedef struct {
    const char *error;
    bool allowed, has_standing, has_wait;
    uint64_t limit, remaining, retry_after, reset_after, wait;
} Answer;

/* The answer in a decision or a standing. */
#define ANSWER_OF(it)                                                                              \
    ((Answer){.allowed = (it).allowed,                                                             \
              .has_standing = true,                                                                \
              .limit = (it).limit,                                                                 \
              .remaining = (it).remaining,                                                         \
              .retry_after = (it).retry_after,                                                     \
              .reset_after = (it).reset_after})

/* One limiter's run. `subject` is the key of the steps that have none, or NULL. */
typedef struct {
    const Line *limiter, *steps;
    size_t count;
    const char *subject;
} Case;

typedef struct {
    /* Makes the limiter, or returns false if the case is beyond the target. */
    bool (*open)(const Case *it);
    Answer (*call)(const Call *call);
    void (*close)(void);
    /* Whether Guava's traces are to stop at their first change of rate. */
    bool has_fixed_rate;
} Target;

typedef struct {
    int replayed, beyond;
} Tally;

/* Each replays its files twice: with no key, and with one. */
Tally replay_cases(const Target *target);
Tally replay_guava(const Target *target);

Verb verb_of(const Line *step);

/* The algorithm that a limiter's line names, or NULL. */
const Algorithm *algorithm_of(const Line *limiter);

/* A limiter's options, on the test's clock. An unknown algorithm becomes an unknown constant. */
rillgate_limiter_options options_of(const Line *limiter);

#endif
