/* What the programs need of a Cortex-M board. QEMU exits with the result of their `main`. */

#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

/* A program that starts the timer defines this. */
void SysTick_Handler(void);

void start_timer(uint32_t cycles);
void stop_timer(void);

/* Prints through semihosting. It knows %s, and %u for a uint32_t. */
void print(const char *format, ...);

#endif
