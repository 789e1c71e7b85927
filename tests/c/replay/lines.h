/* The files in tests/vectors: a flat JSON object on each line. */

#ifndef LINES_H
#define LINES_H

#include "../support/check.h"

typedef struct {
    const char *file;
    int number;
    size_t count;
    struct {
        char name[24], value[160];
    } fields[16];
} Line;

#define FAIL_AT(line, ...) fail((line)->file, (line)->number, __VA_ARGS__)

/* Visits each file that matches. `known` lists the fields that a line may have, as " a b ". */
void each_file(const char *pattern, const char *known, void (*visit)(Line *lines, size_t count));

void add_field(Line *line, const char *name, const char *format, ...);

/* A field's value as text, or NULL if it is absent. */
const char *text_of(const Line *line, const char *name);
bool has_value(const Line *line, const char *name, const char *value);
uint64_t count_of(const Line *line, const char *name, uint64_t absent);
uint64_t time_of(const Line *line, const char *name, uint64_t absent);

#endif
