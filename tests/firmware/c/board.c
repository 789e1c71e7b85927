/* Start-up, a timer and output for Cortex-M, with no libc. */

#include "board.h"

#include <stdarg.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYST_CSR REGISTER(0xe000e010)
#define SYST_RVR REGISTER(0xe000e014)
#define SYST_CVR REGISTER(0xe000e018)
#define ICSR REGISTER(0xe000ed04)
#define CPACR REGISTER(0xe000ed88)

enum { SYS_WRITEC = 0x03, SYS_EXIT_EXTENDED = 0x20, APPLICATION_EXIT = 0x20026 };

extern char data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

int main(void);

static void semihost(uint32_t operation, const void *argument) {
    register uint32_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void quit(int status) {
    semihost(SYS_EXIT_EXTENDED, (uint32_t[]){APPLICATION_EXIT, (uint32_t)status});
}

static void put(char letter) { semihost(SYS_WRITEC, &letter); }

static void put_number(uint32_t number) {
    if (number >= 10) put_number(number / 10);
    put((char)('0' + number % 10));
}

void print(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (; *format; format++) {
        if (*format != '%') put(*format);
        else if (*++format == 'u') put_number(va_arg(arguments, uint32_t));
        else for (const char *text = va_arg(arguments, const char *); *text; text++) put(*text);
    }
    va_end(arguments);
}

void start_timer(uint32_t cycles) {
    SYST_RVR = cycles - 1;
    SYST_CVR = 0;
    SYST_CSR = 7; /* count, interrupt, and use the processor's clock */
}

void stop_timer(void) {
    SYST_CSR = 4;
    ICSR = 1 << 25; /* forget a pending tick */
}

static void reset(void) {
#ifdef __ARM_FP
    CPACR |= 0xf << 20;
    __asm__ volatile("dsb\n isb" ::: "memory");
#endif
    for (char *from = data_image, *to = data_start; to != data_end;) *to++ = *from++;
    for (char *to = bss_start; to != bss_end;) *to++ = 0;
    quit(main());
}

static void fault(void) {
    print("fault\n");
    quit(1);
}

void SysTick_Handler(void) __attribute__((weak, alias("fault")));

__attribute__((section(".vectors"), used)) static const struct {
    char *stack;
    void (*handlers[15])(void);
} vectors = {stack_top, {reset, fault, fault, [14] = SysTick_Handler}};
