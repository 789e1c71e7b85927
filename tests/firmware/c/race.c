#include "race.h"

#include "board.h"

#define ROUNDS 2000

volatile uint32_t race_round;

static rillgate_core_ticks clock;
static const struct subject *volatile racing;
static volatile bool is_in_call;
static volatile uint32_t counter, span, by_interrupt, nested;

static uint32_t read_counter(void) { return counter; }

rillgate_status start_clock(void) { return rillgate_core_ticks_init(&clock, HERTZ, read_counter); }

uint64_t now(void) { return rillgate_core_ticks_now(&clock); }

static void arm_timer(void) {
    static volatile uint32_t random = 1;
    random = random * 1664525 + 1013904223;
    start_timer(2 * (40 + (random >> 8) % span));
}

void SysTick_Handler(void) {
    stop_timer();
    bool is_admitted = racing->call();
    by_interrupt += is_admitted;
    nested += is_admitted && is_in_call;
    if (is_admitted) span += 16;
    if (!is_admitted || racing->is_hurried) {
        span = (span > 64 ? span : 64) - (is_admitted ? 16 : 8);
        if (race_round == ROUNDS - 1) {
            racing = NULL;
            return;
        }
        race_round++;
        counter += racing->stride;
    }
    arm_timer();
}

void race(const struct subject *subject) {
    uint32_t by_main = 0;
    race_round = by_interrupt = nested = 0;
    span = 1024;
    counter = -(10 * HERTZ);
    racing = subject;
    arm_timer();
    while (racing) {
        is_in_call = true;
        bool is_admitted = subject->call();
        is_in_call = false;
        by_main += is_admitted;
    }
    while (subject->call()) by_main++;
    print("%s %u %u %u\n", subject->name, by_main, by_interrupt, nested);
}
