/* Limits the log lines of an interrupt that has something to say every millisecond. */

#include <rillgate.h>

#include "../board.h"

/* A second before the counter wraps. */
#define BOOT ((uint32_t)-1000)

static volatile uint32_t millis = BOOT;
static rillgate_core_ticks clock;
static rillgate_core_bucket lines;

static uint32_t read_millis(void) { return millis; }

static bool start_log(void) {
    /* Two lines a second, and three in a burst. */
    return rillgate_core_ticks_init(&clock, 1000, read_millis) == RILLGATE_OK &&
           rillgate_core_bucket_init(&lines, 2, RILLGATE_SECOND, 3) == RILLGATE_OK;
}

void SysTick_Handler(void) {
    if (rillgate_core_bucket_try_acquire(&lines, 1, rillgate_core_ticks_now(&clock)))
        print("overrun at %u ms\n", millis);
    millis++;
}

int main(void) {
    if (!start_log()) return 1;
    start_timer(16000);
    while (millis - BOOT < 2200) __asm__ volatile("wfi");
    return 0;
}
