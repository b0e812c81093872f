/*
 * The rank's stream of definitions: the functions, communicators and the like that its other
 * records refer to by number. All threads share it, under a lock, so these are slow paths.
 */
#ifndef MPITRACE_RECORD_DEFINITIONS_H
#define MPITRACE_RECORD_DEFINITIONS_H

#include "pmpi/record/stream.h"
#include "trace/rules/properties.h"

/* These three and define_property() are for sections. */
bool definitions_open(void);
bool definitions_flush(void);

/*
 * Puts new definitions in the journal both before and after the block of calls that uses them, so
 * that no one stretch of damage takes every copy. It never waits.
 */
void definitions_save(bool is_after);

/* define(JOURNAL_WINDOW, FIELDS(...)). A record of a timed kind gets the present time. */
void define(enum journal_kind kind, const uint64_t *fields, size_t count);
void define_data(enum journal_kind kind, const uint64_t *fields, size_t count, const void *data,
                 size_t size);
void define_text(enum journal_kind kind, const uint64_t *fields, size_t count, const char *text);

void define_property(bool of_job, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The number for the next FILE. */
uint32_t definitions_number_file(void);

/* Writes a CLOCK record, which relates the tick count to the system's clocks. */
void define_clock(void);

#endif
