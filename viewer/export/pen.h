/*
 * Writes the short pieces of a large text file, several times faster than fprintf(), and keeps
 * names from a trace text. Errors show when the output is closed.
 */
#ifndef MPITRACE_EXPORT_PEN_H
#define MPITRACE_EXPORT_PEN_H

#include <stdio.h>
#include <string.h>

#include "trace/base/array.h"

static inline void pen_text(FILE *stream, const char *text)
{
    fwrite_unlocked(text, 1, strlen(text), stream);
}

/* Writes `before`, and then the number. */
static inline void pen_number(FILE *stream, const char *before, uint64_t number)
{
    char digits[20], *end = digits + sizeof digits, *at = end;
    do
        *--at = (char)('0' + number % 10);
    while (number /= 10);
    while (*before)
        putc_unlocked(*before++, stream);
    while (at < end)
        putc_unlocked(*at++, stream);
}

/* Writes a name on one line. Control characters, and those in `reserved`, become \xNN. */
trace_status pen_name(FILE *stream, const char *name, const char *reserved);

#endif
