/* Forks and signals. */

#include <signal.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

#include "subjects.h"

typedef struct {
    rillgate_limiter *limiter;
    rillgate_semaphore *semaphore;
    rillgate_budget *budget;
    rillgate_breaker *breaker;
    rillgate_permit permit;
    atomic_bool should_stop;
} Handles;

static void close_all(Handles *it) {
    rillgate_limiter_close(it->limiter);
    rillgate_semaphore_close(it->semaphore);
    rillgate_budget_close(it->budget);
    rillgate_breaker_close(it->breaker);
}

static void use_each(void *context) {
    Handles *it = context;
    rillgate_grant grant;
    CHECK(rillgate_limiter_try_acquire(it->limiter, NO_KEY, 2));
    CHECK(rillgate_budget_try_acquire(it->budget, NO_KEY, COSTS(1, 100), &grant));
    OK(rillgate_grant_release(&grant));
    OK(rillgate_breaker_force(it->breaker, NO_KEY, RILLGATE_OPEN));
    OK(rillgate_permit_release(&it->permit));
    close_all(it);
}

TEST(a_child_shares_the_counts_of_a_shared_store_and_copies_those_in_memory) {
    for (int is_shared = 0; is_shared < 2; is_shared++) {
        const char *store = is_shared ? test_store() : NULL;
        Handles it = {
            .limiter = LIMITER("5/s", .store = store, .name = "a"),
            .semaphore = SEMAPHORE(1, .store = store, .name = "a"),
            .budget = open_budget(0, OPTIONS(options, .store = store, .name = "a")),
            .breaker = BREAKER(.store = store, .name = "a"),
        };
        CHECK(rillgate_semaphore_try_acquire(it.semaphore, NO_KEY, 1, &it.permit));
        in_child(use_each, &it);

        uint64_t tokens = 0;
        OK(rillgate_budget_remaining(it.budget, NO_KEY, "tokens", &tokens));
        EQUAL(tokens, is_shared ? 900 : 1000);
        EQUAL(remaining(it.limiter, NO_KEY), is_shared ? 3 : 5);
        EQUAL(state(it.breaker, NO_KEY), is_shared ? RILLGATE_OPEN : RILLGATE_CLOSED);
        EQUAL(available(it.semaphore, NO_KEY), 0);
        OK(rillgate_permit_release(&it.permit));
        close_all(&it);
    }
}

static void *keep_busy(void *context) {
    Handles *it = context;
    while (!it->should_stop) {
        OK(rillgate_limiter_acquire(it->limiter, NO_KEY, 1, FOREVER, NULL));
        OK(rillgate_limiter_set_rate(it->limiter, "20000/s", 0));
    }
    return NULL;
}

static void decide_and_wait(void *limiter) {
    CHECK(rillgate_limiter_try_acquire(limiter, &(pid_t){getpid()}, sizeof(pid_t), 1));
    OK(rillgate_limiter_set_rate(limiter, "20000/s", 0));
    for (int i = 0; i < 3; i++) OK(rillgate_limiter_acquire(limiter, NO_KEY, 1, FOREVER, NULL));
}

TEST(a_child_decides_and_waits_whatever_another_thread_was_doing) {
    Handles it = {.limiter = open_limiter("20000/s", OPTIONS(limiter_options, .burst = 1))};
    pthread_t thread;
    EQUAL(pthread_create(&thread, NULL, keep_busy, &it), 0);
    for (int i = 0; i < (RUNNING_ON_VALGRIND ? 5 : 100); i++) in_child(decide_and_wait, it.limiter);
    it.should_stop = true;
    pthread_join(thread, NULL);
    close_all(&it);
}

static void take_and_leave(void *semaphore) {
    rillgate_permit permit;
    CHECK(rillgate_semaphore_try_acquire(semaphore, NO_KEY, 2, &permit));
}

TEST(the_permits_of_a_process_that_is_gone_come_back) {
    rillgate_semaphore *semaphore = open_semaphore(2, OPTIONS(options, SHARED));
    rillgate_permit permit;
    in_child(take_and_leave, semaphore);
    OK(rillgate_semaphore_acquire(semaphore, NO_KEY, 2, 30 * SECOND, &permit));
    OK(rillgate_permit_release(&permit));
    rillgate_semaphore_close(semaphore);
}

static void reset(void *limiter) {
    OK(rillgate_limiter_reset(limiter, KEY("a")));
}

TEST(another_process_wakes_a_waiter) {
    rillgate_limiter *limiter = open_limiter("1/hour", OPTIONS(limiter_options, SHARED));
    CHECK(rillgate_limiter_try_acquire(limiter, KEY("a"), 1));
    Waiter waiter = {.limiter = limiter, .key = "a", .cost = 1};
    start(&waiter);
    in_child(reset, limiter);
    OK(finish(&waiter));
    rillgate_limiter_close(limiter);
}

static atomic_int signals;

static void count_signal(int number) {
    (void)number;
    signals++;
}

/* Starts a waiter for an hour's rate, and counts SIGUSR1. No system call is restarted after one. */
static void start_and_count(Waiter *waiter) {
    signals = 0;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_signal}, NULL);
    CHECK(rillgate_limiter_try_acquire(waiter->limiter, KEY(waiter->key), 1));
    start(waiter);
}

static void let_go(Waiter *waiter) {
    OK(rillgate_limiter_reset(waiter->limiter, KEY(waiter->key)));
    OK(finish(waiter));
}

TEST(a_signal_does_not_end_a_wait) {
    Waiter waiter = {.limiter = open_limiter("1/hour", NULL), .key = "a", .cost = 1};
    start_and_count(&waiter);
    for (int sent = 1; sent <= 10; sent++) {
        pthread_kill(waiter.thread, SIGUSR1);
        EVENTUALLY(signals == sent);
    }
    CHECK(!waiter.is_done);
    let_go(&waiter);
    rillgate_limiter_close(waiter.limiter);
}

TEST(the_threads_of_the_library_take_no_signal) {
    rillgate_limiter *limiter = open_limiter("1/hour", OPTIONS(limiter_options, SHARED));
    Waiter open = {.limiter = limiter, .key = "starts the threads", .cost = 1};
    Waiter masked = {.limiter = limiter, .key = "keeps them going", .cost = 1};
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    start_and_count(&open);
    sleep_for(20 * MS);
    pthread_sigmask(SIG_BLOCK, &mask, NULL);
    start_and_count(&masked);
    let_go(&open);

    kill(getpid(), SIGUSR1);
    sleep_for(50 * MS);
    EQUAL(signals, 0);
    pthread_sigmask(SIG_UNBLOCK, &mask, NULL);
    EVENTUALLY(signals == 1);
    let_go(&masked);
    rillgate_limiter_close(limiter);
}
