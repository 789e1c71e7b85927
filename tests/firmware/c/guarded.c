/* The two hooks, for one Cortex-M core in privileged mode. */

#include <rillgate.h>

uint32_t rillgate_enter_critical(void) {
    uint32_t primask;
    __asm__ volatile("mrs %0, primask\n cpsid i" : "=r"(primask) : : "memory");
    return primask;
}

void rillgate_leave_critical(uint32_t primask) {
    __asm__ volatile("msr primask, %0" : : "r"(primask) : "memory");
}
