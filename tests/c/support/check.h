/* Tests and their checks. A program runs every test whose name has its argument, or all of them. */

#ifndef CHECK_H
#define CHECK_H

#include <rillgate.h>

#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void enrol_##name(void) {                                  \
        enrol(#name, name);                                                                        \
    }                                                                                              \
    static void name(void)

/* A check that fails is reported and the test goes on. Each says whether it held. */
#define CHECK(condition) check_true(__FILE__, __LINE__, #condition, (condition))
#define EQUAL(found, expected) check_equal(__FILE__, __LINE__, #found, (found), (expected))
#define OK(call) check_status(__FILE__, __LINE__, (call), RILLGATE_OK, "")
#define FAILS(call, status, fragment) check_status(__FILE__, __LINE__, (call), status, fragment)
#define CONTAINS(text, fragment) check_contains(__FILE__, __LINE__, (text), (fragment))

#define COUNT(array) (sizeof(array) / sizeof *(array))

void enrol(const char *name, void (*test)(void));

/* Reports a failure, and returns false. */
__attribute__((format(printf, 3, 4))) bool fail(const char *file, int line, const char *format,
                                                ...);
int failures(void);

bool check_true(const char *file, int line, const char *what, bool holds);
bool check_equal(const char *file, int line, const char *what, uint64_t found, uint64_t expected);
bool check_contains(const char *file, int line, const char *text, const char *fragment);
bool check_status(const char *file, int line, int found, int expected, const char *fragment);

/* A shared store that no other run has, and that is removed after each test. */
const char *test_store(void);

/* A manual clock that shows zero as each test starts. */
extern rillgate_clock *test_clock;

#endif
