/*
 * The MPITRACE_* variables. They are read at the first MPI call, before the rank is known, so
 * complaints about bad values are kept for rank 0 to print.
 */
#ifndef MPITRACE_RECORD_SETTINGS_H
#define MPITRACE_RECORD_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SETTINGS_MAX_CALLERS = 64 };

struct settings {
    const char *directory;            /* NULL for the default */
    const char *exclude;              /* NULL for none */
    const char *counters, *functions; /* NULL for none, and for all */
    double sample_rate, throttle;     /* per second, and in seconds; zero when off */
    bool merge_later, keep_all_polls, monotonic_clock;
    uint64_t max_size;
    unsigned callers;
    double init_timeout;
};

extern __attribute__((visibility("hidden"))) struct settings settings;

void settings_read(void);

/* Calls `visit` for each name in a list that is separated by commas, semicolons or spaces. */
void settings_each_name(const char *list, void (*visit)(const char *name));

void settings_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
void settings_print_complaints(void);

/* The variables that were set, as "NAME=value NAME=value". */
const char *settings_summary(void);

#endif
