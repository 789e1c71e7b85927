#include "check.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

static struct {
    const char *name;
    void (*run)(void);
} tests[256];
static size_t enrolled;
static const char *running;
static atomic_int failed;
static char store[64];

rillgate_clock *test_clock;

void enrol(const char *name, void (*test)(void)) {
    if (enrolled == COUNT(tests)) abort();
    tests[enrolled].name = name;
    tests[enrolled++].run = test;
}

bool fail(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: %s: ", file, line, running);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    failed++;
    return false;
}

int failures(void) {
    return failed;
}

bool check_true(const char *file, int line, const char *what, bool holds) {
    return holds || fail(file, line, "%s is false", what);
}

bool check_equal(const char *file, int line, const char *what, uint64_t found, uint64_t expected) {
    return found == expected ||
           fail(file, line, "%s is %" PRId64 ", not %" PRId64, what, found, expected);
}

bool check_contains(const char *file, int line, const char *text, const char *fragment) {
    return strstr(text, fragment) || fail(file, line, "\"%s\" lacks \"%s\"", text, fragment);
}

bool check_status(const char *file, int line, int found, int expected, const char *fragment) {
    const char *message = rillgate_last_error();
    if (found == expected) return check_contains(file, line, message, fragment);
    return fail(file, line, "the status is %d, not %d (last error: %s)", found, expected, message);
}

const char *test_store(void) {
    return store;
}

int main(int count, char **arguments) {
    uint64_t unique;
    if (getrandom(&unique, sizeof unique, 0) != sizeof unique) return 1;
    snprintf(store, sizeof store, "shm://c-tests-%016" PRIx64, unique);

    int ran = 0;
    for (size_t i = 0; i < enrolled; i++) {
        running = tests[i].name;
        if (count > 1 && !strstr(running, arguments[1])) continue;
        OK(rillgate_clock_open(&test_clock));
        tests[i].run();
        rillgate_clock_close(test_clock);
        OK(rillgate_remove_store(store));
        ran++;
    }
    /* A thread that has served waiters keeps its segment for up to a second, and valgrind would
     * spend a minute looking for pointers in the part of that which has no memory. */
    if (RUNNING_ON_VALGRIND) sleep(2);
    printf("%s: %d tests, %d failed checks\n", arguments[0], ran, failures());
    return ran == 0 || failures() != 0;
}
