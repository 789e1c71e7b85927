#include "lines.h"

#include <ctype.h>
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Noreturn void malformed(const Line *line, const char *why) {
    FAIL_AT(line, "%s", why);
    exit(1);
}

/* Writes a character below U+10000 as UTF-8, and returns its length. */
static size_t encode(unsigned code, char *out) {
    static const unsigned LEAD[] = {0, 0xC0, 0xE0};
    size_t more = (code >= 0x80) + (code >= 0x800);
    out[0] = (char)(LEAD[more] | code >> 6 * more);
    for (size_t i = 1; i <= more; i++) out[i] = (char)(0x80 | (code >> 6 * (more - i) & 0x3F));
    return more + 1;
}

/* Copies a string without its quotes and escapes, or a number or boolean as it is written. */
static const char *read_value(const Line *line, const char *at, char *out, size_t size) {
    const char *ends = *at == '"' ? "\"" : ",}";
    size_t length = 0;
    for (at += *at == '"'; !strchr(ends, *at); at++) {
        unsigned code;
        if (length + 4 > size) malformed(line, "a name or value is too long");
        if (*at != '\\') {
            out[length++] = *at;
        } else if (sscanf(++at, "u%4x", &code) == 1) {
            length += encode(code, out + length);
            at += 4;
        } else {
            out[length++] = *at == 'n' ? '\n' : *at == 't' ? '\t' : *at;
        }
    }
    if (!*at) malformed(line, "the line ends early");
    out[length] = 0;
    return at + (*at == '"');
}

static void parse(Line *line, const char *at, const char *known) {
    while (*at != '}') {
        char name[sizeof line->fields->name], value[sizeof line->fields->value], spaced[32];
        at = read_value(line, at + 1, name, sizeof name);
        at = read_value(line, at + 1, value, sizeof value);
        snprintf(spaced, sizeof spaced, " %s ", name);
        if (!strstr(known, spaced)) malformed(line, "a field is unknown");
        add_field(line, name, "%s", value);
    }
}

void each_file(const char *pattern, const char *known, void (*visit)(Line *lines, size_t count)) {
    glob_t found;
    if (!EQUAL(glob(pattern, 0, NULL, &found), 0)) return;
    for (char **path = found.gl_pathv; *path; path++) {
        FILE *file = fopen(*path, "r");
        Line *lines = NULL;
        size_t count = 0;
        for (char text[1024]; CHECK(file) && fgets(text, sizeof text, file); count++) {
            if (count % 256 == 0) lines = realloc(lines, (count + 256) * sizeof *lines);
            lines[count] = (Line){.file = *path, .number = (int)count + 1};
            parse(&lines[count], text, known);
        }
        if (CHECK(count > 0)) visit(lines, count);
        free(lines);
        fclose(file);
    }
    globfree(&found);
}

void add_field(Line *line, const char *name, const char *format, ...) {
    if (line->count == COUNT(line->fields)) malformed(line, "there are too many fields");
    va_list arguments;
    va_start(arguments, format);
    strcpy(line->fields[line->count].name, name);
    vsnprintf(line->fields[line->count++].value, sizeof line->fields->value, format, arguments);
    va_end(arguments);
}

const char *text_of(const Line *line, const char *name) {
    for (size_t i = 0; i < line->count; i++) {
        if (strcmp(line->fields[i].name, name) == 0) return line->fields[i].value;
    }
    return NULL;
}

bool has_value(const Line *line, const char *name, const char *value) {
    const char *text = text_of(line, name);
    return text && strcmp(text, value) == 0;
}

uint64_t count_of(const Line *line, const char *name, uint64_t absent) {
    const char *text = text_of(line, name);
    return text ? strtoull(text, NULL, 10) : absent;
}

uint64_t time_of(const Line *line, const char *name, uint64_t absent) {
    const char *text = text_of(line, name);
    if (has_value(line, name, "never")) return RILLGATE_FOREVER;
    if (!text) return absent;
    char *at;
    uint64_t place = RILLGATE_SECOND, time = strtoull(text, &at, 10) * place;
    for (at += *at == '.'; isdigit(*at); at++) time += (uint64_t)(*at - '0') * (place /= 10);
    return time;
}
