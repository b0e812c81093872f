/*
 * Writes the short pieces of a large text file, several times faster than fprintf(), and escapes
 * the names in it. Errors show when the output is closed.
 */
#ifndef MPITRACE_CLI_TEXT_H
#define MPITRACE_CLI_TEXT_H

#include <stdio.h>
#include <string.h>

#include "trace/base/array.h"

static inline void text_put(FILE *stream, const char *text)
{
    fwrite_unlocked(text, 1, strlen(text), stream);
}

enum { TEXT_MOST_DIGITS = 20 };

/* Puts a number into room for TEXT_MOST_DIGITS, and returns its end. */
static inline char *text_digits(char *at, uint64_t number)
{
    char *end = at + 1;
    for (uint64_t power = 10; end < at + TEXT_MOST_DIGITS && number >= power; power *= 10)
        end++;
    for (char *digit = end; digit > at; number /= 10)
        *--digit = (char)('0' + number % 10);
    return end;
}

/* Writes `before`, and then the number. */
static inline void text_number(FILE *stream, const char *before, uint64_t number)
{
    char digits[TEXT_MOST_DIGITS];
    while (*before)
        putc_unlocked(*before++, stream);
    for (const char *at = digits, *end = text_digits(digits, number); at < end; at++)
        putc_unlocked(*at, stream);
}

/* The same for number / unit with all its decimals. The unit is a power of ten. */
static inline void text_decimal(FILE *stream, const char *before, uint64_t number, uint64_t unit)
{
    char digits[TEXT_MOST_DIGITS], *end = digits + sizeof digits, *at = end;
    for (; unit > 1; unit /= 10, number /= 10)
        *--at = (char)('0' + number % 10);
    *--at = '.';
    text_number(stream, before, number);
    while (at < end)
        putc_unlocked(*at++, stream);
}

/* Writes a name on one line. Control characters, and those in `reserved`, become \xNN. */
trace_status text_name(FILE *stream, const char *name, const char *reserved);

#endif
