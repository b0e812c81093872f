/*
 * The MPITRACE_* variables: the recorder's own, and readers with which each source gets its own.
 * They are read in the C locale at the first MPI call, before the rank is known, so warnings about
 * bad values are kept for rank 0 to print.
 */
#ifndef MPITRACE_RECORD_SETTINGS_H
#define MPITRACE_RECORD_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As a start, it waits for MPI_Pcontrol(1). */
#define SETTINGS_NEVER (-1.0)

struct settings {
    const char *directory; /* NULL for the default */
    const char *store;     /* NULL for none, and outside summary mode */
    const char *exclude;   /* NULL for none */
    bool is_summary, merge_later, keep_all_polls, monotonic_clock, copy_live;
    uint64_t max_size;
    double start, stop; /* of the detail, in seconds after MPI_Init */
    unsigned callers;
    double init_timeout;
};

extern __attribute__((visibility("hidden"))) struct settings settings;

void settings_read(void);

/* Whether the variable has its `other` value. For a switch, on is `usual` and off is `other`. */
bool settings_read_choice(const char *variable, const char *usual, const char *other,
                          bool is_switch);

/* Whether a switch that is off by default is on. */
bool settings_read_switch(const char *variable);

/* A list of names, or NULL if it is not set. It can also be switched on (or "all") and off. */
const char *settings_read_list(const char *variable, const char *when_on, const char *when_off);

struct setting_unit {
    const char *spellings[4];
    double factor;
};

struct setting_number {
    const char *variable;
    const char *expected, *usual_text; /* for the warning about a bad value */
    double usual, least, most;
    const struct setting_unit *units; /* ends with a factor of 0 */
    double when_on;                   /* if it is also a switch, which gives 0 when off */
};

double settings_read_number(const struct setting_number *setting);

/* Calls `visit` for each name in a list that is separated by commas, semicolons or spaces. */
void settings_each_name(const char *list, void (*visit)(const char *name));

void settings_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
void settings_print_warnings(void);

/* The variables that were set, as "NAME=value NAME=value". */
const char *settings_summary(void);

#endif
