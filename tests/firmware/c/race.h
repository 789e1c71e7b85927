/* A race of a timer interrupt against the main loop. rust/src/race.rs explains it. */

#ifndef RACE_H
#define RACE_H

#include <rillgate.h>

#define HERTZ 32768u

struct subject {
    const char *name;
    /* Says whether it was admitted. */
    bool (*call)(void);
    /* The ticks in a round. */
    uint32_t stride;
    /* Whether an interrupt that is admitted moves the clock too. */
    bool is_hurried;
};

extern volatile uint32_t race_round;

rillgate_status start_clock(void);
uint64_t now(void);

/* Prints the name, the calls admitted to the main loop and to interrupts, and how many were nested. */
void race(const struct subject *subject);

#endif
