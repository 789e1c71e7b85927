/* Runs the example server that $SERVER names, on a free loopback port. */

#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "support/check.h"

enum { WORKERS = 4 };

typedef struct {
    pid_t pid;
    uint16_t port;
    FILE *output;
} Server;

typedef struct {
    int status, worker, retry_after;
} Reply;

static Server start(const char *rate) {
    int ends[2];
    if (pipe(ends) != 0) abort();
    Server server = {.pid = fork(), .output = fdopen(ends[0], "r")};
    if (server.pid == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execl(getenv("SERVER"), "prefork", "0", rate, test_store(), (char *)NULL);
        _exit(127);
    }
    close(ends[1]);
    if (!EQUAL(fscanf(server.output, "listening on 127.0.0.1:%hu", &server.port), 1)) exit(1);
    return server;
}

/* The output ends only when every worker has. */
static void stop(Server server) {
    int status = -1;
    kill(server.pid, SIGTERM);
    waitpid(server.pid, &status, 0);
    EQUAL(status, 0);
    while (fgetc(server.output) != EOF) continue;
    fclose(server.output);
}

static int connect_from(const char *source, Server server) {
    struct sockaddr_in from = {.sin_family = AF_INET, .sin_addr = {inet_addr(source)}};
    struct sockaddr_in to = {AF_INET, htons(server.port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    EQUAL(bind(connection, (struct sockaddr *)&from, sizeof from), 0);
    EQUAL(connect(connection, (struct sockaddr *)&to, sizeof to), 0);
    return connection;
}

static int number_after(const char *text, const char *label) {
    const char *found = strstr(text, label);
    return found ? atoi(found + strlen(label)) : -1;
}

static Reply get(int connection) {
    char text[512] = "";
    dprintf(connection, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n");
    FILE *reply = fdopen(connection, "r");
    CHECK(fread(text, 1, sizeof text - 1, reply) > 0);
    fclose(reply);
    return (Reply){number_after(text, "HTTP/1.1 "), number_after(text, "worker "),
                   number_after(text, "\r\nRetry-After: ")};
}

/*
 * Makes one request of each worker, and counts those admitted. A worker stays with a connection
 * until its request comes, and connections are accepted in order, so the last is answered by the
 * last worker.
 */
static int ask_every_worker(Server server, const char *source, Reply replies[WORKERS]) {
    int connections[WORKERS], admitted = 0;
    for (int i = 0; i < WORKERS; i++) connections[i] = connect_from(source, server);
    for (int i = WORKERS - 1; i >= 0; i--) {
        replies[i] = get(connections[i]);
        CHECK(replies[i].status == 200 || replies[i].status == 429);
        admitted += replies[i].status == 200;
        for (int later = i + 1; later < WORKERS; later++)
            CHECK(replies[i].worker != replies[later].worker);
    }
    return admitted;
}

TEST(the_workers_together_admit_the_limit_of_each_address) {
    Server server = start("5/hour");
    const char *sources[] = {"127.0.0.1", "127.0.0.2"};
    for (size_t i = 0; i < COUNT(sources); i++) {
        Reply replies[WORKERS];
        int admitted = 0;
        for (int round = 0; round < 20; round++)
            admitted += ask_every_worker(server, sources[i], replies);
        EQUAL(admitted, 5);
    }
    stop(server);
}

TEST(a_refusal_says_when_to_retry_in_whole_seconds_rounded_up) {
    Server server = start("0.01/s");
    struct timespec began, ended;
    clock_gettime(CLOCK_MONOTONIC, &began);
    Reply first = get(connect_from("127.0.0.1", server)),
          second = get(connect_from("127.0.0.1", server));
    clock_gettime(CLOCK_MONOTONIC, &ended);
    long whole_seconds = ended.tv_sec - began.tv_sec - (ended.tv_nsec < began.tv_nsec);
    CHECK(first.status == 200 && first.retry_after == -1);
    CHECK(second.status == 429 && second.retry_after <= 100 &&
          second.retry_after >= 100 - whole_seconds);
    stop(server);
}

TEST(a_refusal_for_ever_has_no_retry_after) {
    Server server = start("0/s");
    Reply reply = get(connect_from("127.0.0.1", server));
    CHECK(reply.status == 429 && reply.retry_after == -1);
    stop(server);
}

TEST(the_counts_outlast_a_killed_worker_and_a_restart) {
    Server server = start("10/hour");
    Reply replies[WORKERS];
    EQUAL(ask_every_worker(server, "127.0.0.1", replies), 4);
    pid_t killed = replies[0].worker;
    if (CHECK(killed > 1)) kill(killed, SIGKILL);
    while (killed > 1 && kill(killed, 0) == 0) usleep(1000);
    EQUAL(ask_every_worker(server, "127.0.0.1", replies), 4);
    stop(server);

    server = start("10/hour");
    EQUAL(ask_every_worker(server, "127.0.0.1", replies), 2);
    stop(server);
}
