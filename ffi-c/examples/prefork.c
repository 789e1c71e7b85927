/*
 * A prefork HTTP server on loopback, whose workers share one limit for each client address.
 *
 *     cc prefork.c $(pkg-config --cflags --libs rillgate) -o prefork
 *     ./prefork 8080 5/minute shm://prefork
 *
 * Port 0 takes any that is free. The counts outlast a restart, until rillgate_remove_store.
 */

#define _POSIX_C_SOURCE 200809L

#include <arpa/inet.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rillgate.h>

enum { WORKERS = 4 };

static void die(const char *doing) {
    perror(doing);
    exit(EXIT_FAILURE);
}

/* Reads up to the blank line that ends a request's head. Returns false if none comes. */
static bool read_head(int client) {
    char head[8192] = "";
    for (size_t length = 0; !strstr(head, "\r\n\r\n");) {
        ssize_t got = read(client, head + length, sizeof head - 1 - length);
        if (got <= 0) return false;
        length += (size_t)got;
    }
    return true;
}

static void respond(int client, const char *status, const char *headers) {
    dprintf(client, "HTTP/1.1 %s\r\n%sConnection: close\r\n\r\nworker %ld\n", status, headers,
            (long)getpid());
}

static void serve(const rillgate_limiter *limiter, int client, struct in_addr address) {
    /* The key is the address as text, so that a program in another language could share the limit.
     */
    char key[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &address, key, sizeof key);

    rillgate_decision decision;
    if (rillgate_limiter_decide(limiter, key, strlen(key), 1, &decision) != RILLGATE_OK) {
        fprintf(stderr, "rillgate: %s\n", rillgate_last_error());
        respond(client, "500 Internal Server Error", "");
    } else if (decision.allowed) {
        respond(client, "200 OK", "");
    } else {
        char header[64] = "";
        if (decision.retry_after != RILLGATE_FOREVER) {
            /* Round up, so that a client that obeys is not refused again. */
            uint64_t seconds = (decision.retry_after + RILLGATE_SECOND - 1) / RILLGATE_SECOND;
            snprintf(header, sizeof header, "Retry-After: %" PRIu64 "\r\n", seconds);
        }
        respond(client, "429 Too Many Requests", header);
    }
}

static void work(const rillgate_limiter *limiter, int listener) {
    const struct timeval patience = {.tv_sec = 5};
    for (;;) {
        struct sockaddr_in peer;
        socklen_t size = sizeof peer;
        int client = accept(listener, (struct sockaddr *)&peer, &size);
        if (client < 0) continue;
        setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        if (read_head(client)) serve(limiter, client, peer.sin_addr);
        close(client);
    }
}

static int listen_on_loopback(uint16_t port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
        die("listen");
    }
    printf("listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
    fflush(stdout);
    return listener;
}

/* Keeps the workers going until SIGINT or SIGTERM. One that dies cannot hold up the others. */
static void supervise(const rillgate_limiter *limiter, int listener) {
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGINT);
    sigaddset(&watched, SIGTERM);
    sigaddset(&watched, SIGCHLD);
    sigprocmask(SIG_BLOCK, &watched, NULL);

    pid_t workers[WORKERS] = {0};
    for (int event = SIGCHLD; event == SIGCHLD; sigwait(&watched, &event)) {
        for (int i = 0; i < WORKERS; i++) {
            if (workers[i] > 0 && waitpid(workers[i], NULL, WNOHANG) == 0) continue;
            workers[i] = fork();
            if (workers[i] < 0) perror("fork");
            if (workers[i] == 0) {
                sigprocmask(SIG_UNBLOCK, &watched, NULL);
                work(limiter, listener);
            }
        }
    }
    for (int i = 0; i < WORKERS; i++) {
        if (workers[i] > 0 && kill(workers[i], SIGTERM) == 0) waitpid(workers[i], NULL, 0);
    }
}

int main(int argc, char **argv) {
    char *end = NULL;
    long port = argc == 4 ? strtol(argv[1], &end, 10) : -1;
    if (port < 0 || port > 65535 || end == argv[1] || *end) {
        fprintf(stderr, "usage: %s PORT RATE STORE, such as: 8080 5/minute shm://prefork\n",
                argv[0]);
        return EXIT_FAILURE;
    }

    /* Opened before the forks, so that a mistake stops the server as it starts. */
    rillgate_limiter_options options = {
        .size = sizeof options, .store = argv[3], .name = "requests"};
    rillgate_limiter *limiter;
    if (rillgate_limiter_open(argv[2], &options, &limiter) != RILLGATE_OK) {
        fprintf(stderr, "rillgate: %s\n", rillgate_last_error());
        return EXIT_FAILURE;
    }

    signal(SIGPIPE, SIG_IGN);
    supervise(limiter, listen_on_loopback((uint16_t)port));
    rillgate_limiter_close(limiter);
    return EXIT_SUCCESS;
}
