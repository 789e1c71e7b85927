/* Usage: peer STORE NAME RATE. For each line "TRIES KEY", prints how many tries were admitted. */

#include <stdio.h>
#include <string.h>

#include <rillgate.h>

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    rillgate_limiter_options options = {.size = sizeof options, .store = argv[1], .name = argv[2]};
    rillgate_limiter *limiter;
    if (rillgate_limiter_open(argv[3], &options, &limiter) != RILLGATE_OK) return 1;

    int tries;
    char key[64];
    while (scanf("%d %63s", &tries, key) == 2) {
        int admitted = 0;
        while (tries--) admitted += rillgate_limiter_try_acquire(limiter, key, strlen(key), 1);
        printf("%d\n", admitted);
        fflush(stdout);
    }
    rillgate_limiter_close(limiter);
    return 0;
}
