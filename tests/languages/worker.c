/* C's part in shared.test.mjs. */

#define _POSIX_C_SOURCE 200809L

#include <stdio.h>
#include <stdlib.h>

#include <rillgate.h>

int main(int argc, char **argv) {
    if (argc != 5) return EXIT_FAILURE;
    rillgate_limiter_options options = {.size = sizeof options, .store = argv[1], .name = "façade"};
    rillgate_limiter *limiter;
    FILE *keys = fopen(argv[2], "rb");
    if (!keys || rillgate_limiter_open(argv[3], &options, &limiter) != RILLGATE_OK) {
        return EXIT_FAILURE;
    }
    puts("ready");
    fflush(stdout);
    getchar();

    char *key = NULL;
    size_t room = 0;
    for (ssize_t length; (length = getline(&key, &room, keys)) > 0;) {
        int admitted = 0;
        for (int tries = atoi(argv[4]); tries > 0; tries--) {
            admitted += rillgate_limiter_try_acquire(limiter, key, (size_t)length - 1, 1);
        }
        printf("%d\n", admitted);
    }
    free(key);
    fclose(keys);
    rillgate_limiter_close(limiter);
    return EXIT_SUCCESS;
}
