/* A real Redis on loopback, from `make servers`. There is one at a time. */

#ifndef SERVER_H
#define SERVER_H

#include "../calls/subjects.h"

#define PASSWORD "open-sesame"

typedef enum { PLAIN, TLS } Transport;

/* Starts a server that wants PASSWORD, and `end_server` forgets it. */
void start_server(Transport transport);
void end_server(void);

/* Its port stays reserved while it is dead, and it comes back empty. */
void kill_server(void);
void revive_server(void);

/* A server that is frozen keeps its connections, and answers when it is thawed. */
void freeze_server(void);
void thaw_server(void);

/* Its URL, whose timeout and lease no test comes near. The text lasts until the next call. */
const char *url_with(const char *password);
#define REMOTE .store = url_with(PASSWORD), .name = "subject"

/* What redis-cli prints for a command. */
const char *ask_server(const char *command);

/* One of each kind, on the system's clock: "5/hour", 3 permits, `open_budget` with 2 at once, and a
 * breaker that 2 failures open for an hour. */
typedef struct {
    rillgate_limiter *limiter;
    rillgate_semaphore *semaphore;
    rillgate_budget *budget;
    rillgate_breaker *breaker;
} Kinds;

Kinds open_kinds(const char *store, rillgate_on_store_error choice);
void close_kinds(Kinds *kinds);

#endif
