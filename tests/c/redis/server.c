#include "server.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

#define PROGRAMS "target/servers/redis/bin/"

static struct {
    Transport transport;
    char folder[32];
    /* It is bound and does not listen, which keeps the port from all but the server. */
    int reservation, port;
    pid_t id;
} server;

/* What a shell command prints, which must be little. */
__attribute__((format(printf, 1, 2))) static const char *shell(const char *format, ...) {
    static char output[256];
    char command[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    FILE *pipe = popen(command, "r");
    if (!pipe) abort();
    output[fread(output, 1, sizeof output - 1, pipe)] = 0;
    pclose(pipe);
    return output;
}

static void configure(void) {
    char path[64];
    snprintf(path, sizeof path, "%s/conf", server.folder);
    FILE *file = fopen(path, "w");
    if (!file) abort();
    fprintf(file, "dir %s\nbind 127.0.0.1\nsave ''\nlogfile log\n", server.folder);
    fprintf(file, "requirepass " PASSWORD "\nport %d\n", server.transport == TLS ? 0 : server.port);
    if (server.transport == TLS) {
        fprintf(file, "tls-port %d\ntls-auth-clients no\n", server.port);
        fputs("tls-cert-file cert\ntls-key-file key\n", file);
        /* Valgrind takes the tags from ring's AES-GCM for uninitialised. */
        if (RUNNING_ON_VALGRIND) fputs("tls-ciphersuites TLS_CHACHA20_POLY1305_SHA256\n", file);
        shell(PROGRAMS "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                       "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 "
                       "-addext basicConstraints=CA:FALSE -keyout %s/key -out %s/cert 2>&1",
              server.folder, server.folder);
    }
    fclose(file);
}

void start_server(Transport transport) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    server.transport = transport;
    strcpy(server.folder, "/tmp/rillgate-c-XXXXXX");
    server.reservation = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!mkdtemp(server.folder) ||
        bind(server.reservation, (struct sockaddr *)&address, sizeof address) ||
        setsockopt(server.reservation, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        getsockname(server.reservation, (struct sockaddr *)&address, &size)) {
        abort();
    }
    server.port = ntohs(address.sin_port);
    configure();
    revive_server();
}

static bool is_ready(const char *log) {
    char text[8192] = "";
    FILE *file = fopen(log, "r");
    if (!file) return false;
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    return strstr(text, "Ready to accept");
}

void revive_server(void) {
    char conf[64], log[64];
    snprintf(conf, sizeof conf, "%s/conf", server.folder);
    snprintf(log, sizeof log, "%s/log", server.folder);
    unlink(log);
    server.id = fork();
    if (server.id < 0) abort();
    if (server.id == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl(PROGRAMS "redis-server", "redis-server", conf, (char *)NULL);
        perror("run `make servers` first");
        _exit(1);
    }
    EVENTUALLY(is_ready(log));
    if (!is_ready(log)) exit(1);
}

void kill_server(void) {
    if (server.id == 0) return;
    kill(server.id, SIGKILL);
    waitpid(server.id, NULL, 0);
    server.id = 0;
}

void end_server(void) {
    kill_server();
    close(server.reservation);
    shell("rm -r %s", server.folder);
}

void freeze_server(void) {
    EQUAL(kill(server.id, SIGSTOP), 0);
}

void thaw_server(void) {
    EQUAL(kill(server.id, SIGCONT), 0);
}

const char *url_with(const char *password) {
    static char url[256];
    bool is_tls = server.transport == TLS;
    int len = snprintf(url, sizeof url, "redis%s://:%s@127.0.0.1:%d?timeout=20s&lease=60s",
                       is_tls ? "s" : "", password, server.port);
    if (is_tls) snprintf(url + len, sizeof url - (size_t)len, "&ca=%s/cert", server.folder);
    return url;
}

const char *ask_server(const char *command) {
    char tls[64] = "";
    if (server.transport == TLS) snprintf(tls, sizeof tls, "--tls --cacert %s/cert", server.folder);
    return shell("REDISCLI_AUTH=" PASSWORD " " PROGRAMS "redis-cli -h 127.0.0.1 -p %d %s %s",
                 server.port, tls, command);
}

Kinds open_kinds(const char *store, rillgate_on_store_error choice) {
#define WHERE .store = store, .name = "subject", .on_store_error = choice
    return (Kinds){
        open_limiter("5/hour", OPTIONS(limiter_options, WHERE, .burst = 5)),
        open_semaphore(3, OPTIONS(options, WHERE)),
        open_budget(2, OPTIONS(options, WHERE)),
        open_breaker(
            OPTIONS(breaker_options, WHERE, .consecutive_failures = 2, .open_for = RILLGATE_HOUR)),
    };
}

void close_kinds(Kinds *kinds) {
    rillgate_limiter_close(kinds->limiter);
    rillgate_semaphore_close(kinds->semaphore);
    rillgate_budget_close(kinds->budget);
    rillgate_breaker_close(kinds->breaker);
}
