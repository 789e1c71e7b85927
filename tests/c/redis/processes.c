/* Forks and exits. */

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

#include "server.h"

static void use_each(void *context) {
    Kinds *it = context;
    rillgate_permit permit;
    rillgate_grant grant;
    CHECK(rillgate_limiter_try_acquire(it->limiter, NO_KEY, 2));
    CHECK(rillgate_semaphore_try_acquire(it->semaphore, NO_KEY, 1, &permit));
    CHECK(rillgate_budget_try_acquire(it->budget, NO_KEY, COSTS(1, 100), &grant));
    OK(rillgate_grant_release(&grant));
    OK(rillgate_breaker_force(it->breaker, NO_KEY, RILLGATE_OPEN));
}

static void open_and_use_each(void *store) {
    Kinds it = open_kinds(store, RILLGATE_RAISE);
    use_each(&it);
}

TEST(a_process_that_opens_the_same_names_shares_every_kind) {
    start_server(PLAIN);
    in_child(open_and_use_each, (void *)url_with(PASSWORD));
    Kinds it = open_kinds(url_with(PASSWORD), RILLGATE_RAISE);
    uint64_t tokens = 0;
    OK(rillgate_budget_remaining(it.budget, NO_KEY, "tokens", &tokens));
    EQUAL(tokens, 900);
    EQUAL(remaining(it.limiter, NO_KEY), 3);
    EQUAL(available(it.semaphore, NO_KEY), 2);
    EQUAL(state(it.breaker, NO_KEY), RILLGATE_OPEN);
    close_kinds(&it);
    end_server();
}

typedef struct {
    Kinds kinds;
    rillgate_permit permit;
} Inherited;

static void release_and_use_each(void *context) {
    Inherited *it = context;
    OK(rillgate_permit_release(&it->permit));
    use_each(&it->kinds);
    close_kinds(&it->kinds);
}

TEST(a_child_uses_handles_that_are_connected_and_its_parent_goes_on) {
    for (Transport transport = PLAIN; transport <= TLS; transport++) {
        start_server(transport);
        Inherited it = {.kinds = open_kinds(url_with(PASSWORD), RILLGATE_RAISE)};
        CHECK(rillgate_limiter_try_acquire(it.kinds.limiter, NO_KEY, 1));
        CHECK(rillgate_semaphore_try_acquire(it.kinds.semaphore, NO_KEY, 1, &it.permit));
        in_child(release_and_use_each, &it);
        EQUAL(remaining(it.kinds.limiter, NO_KEY), 2);
        EQUAL(available(it.kinds.semaphore, NO_KEY), 1);
        OK(rillgate_permit_release(&it.permit));
        EQUAL(available(it.kinds.semaphore, NO_KEY), 2);
        close_kinds(&it.kinds);
        end_server();
    }
}

typedef struct {
    rillgate_limiter *limiter;
    atomic_bool should_stop;
    uint64_t taken;
} Rival;

static void *keep_taking(void *context) {
    Rival *it = context;
    for (; !it->should_stop; it->taken++) {
        CHECK(rillgate_limiter_try_acquire(it->limiter, NO_KEY, 1));
    }
    return NULL;
}

static void take_ten(void *limiter) {
    for (int i = 0; i < 10; i++) CHECK(rillgate_limiter_try_acquire(limiter, NO_KEY, 1));
}

TEST(children_that_are_forked_amid_another_threads_calls_are_counted_exactly) {
    start_server(PLAIN);
    Rival it = {.limiter = LIMITER("1000000/day", REMOTE, .on_store_error = RILLGATE_RAISE)};
    unsigned children = RUNNING_ON_VALGRIND ? 2 : 30;
    pthread_t thread;
    EQUAL(pthread_create(&thread, NULL, keep_taking, &it), 0);
    for (unsigned i = 0; i < children; i++) in_child(take_ten, it.limiter);
    it.should_stop = true;
    pthread_join(thread, NULL);
    EQUAL(remaining(it.limiter, NO_KEY), 1000000 - 10 * children - it.taken);
    rillgate_limiter_close(it.limiter);
    end_server();
}

/* A child releases three permits while the server is frozen, so that two cannot yet be sent. */
static void release_and(void (*leave)(int)) {
    start_server(PLAIN);
    rillgate_semaphore *semaphore = open_semaphore(3, OPTIONS(options, REMOTE));
    int released[2], status = -1, before = failures();
    EQUAL(pipe(released), 0);
    pid_t child = fork();
    if (child == 0) {
        /* It has lost the memory of its parent's other threads. */
        VALGRIND_CLO_CHANGE("--leak-check=no");
        rillgate_permit permits[3];
        for (int i = 0; i < 3; i++) {
            OK(rillgate_semaphore_acquire(semaphore, NO_KEY, 1, 0, &permits[i]));
        }
        freeze_server();
        for (int i = 0; i < 3; i++) OK(rillgate_permit_release(&permits[i]));
        rillgate_semaphore_close(semaphore);
        close(released[1]);
        leave(failures() != before);
    }
    close(released[1]);
    EQUAL(read(released[0], &(char){0}, 1), 0);
    close(released[0]);
    sleep_for(50 * MS);
    thaw_server();
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    EQUAL(available(semaphore, NO_KEY), 3);
    rillgate_semaphore_close(semaphore);
    end_server();
}

TEST(permits_that_are_released_just_before_exit_come_back) {
    release_and(exit);
}

static void flush_and_leave_at_once(int status) {
    _exit(rillgate_flush() != RILLGATE_OK || status);
}

TEST(permits_that_are_flushed_come_back_with_no_exit_handlers) {
    release_and(flush_and_leave_at_once);
}
