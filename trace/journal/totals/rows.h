/*
 * The rows that totals are made of. A row has a key and values, which are all numbers, and rows
 * with equal keys add up. Journals hold the numbers of the kinds and the order of their fields, so
 * both may only grow. docs/journal.md describes them.
 */
#ifndef MPITRACE_JOURNAL_TOTALS_ROWS_H
#define MPITRACE_JOURNAL_TOTALS_ROWS_H

#include <stdbool.h>

#include "trace/journal/format.h"

/*
 * The keys, and after a semicolon the values. A field of a key is zero if it is unknown, or was
 * given up. So one that is marked with + holds its number plus 1. A `site` is three fields:
 * function+, and the other two of an ENTER. A `region` is two: the kind of the record that opened
 * it, and its first field+. A `class` is the number of bits of a size. `longest` is two values: the
 * ticks of the longest one, and when that ended.
 */
enum totals_kind {
    /*
     * site; count, ticks, bytes, messages under TOTALS_TINY_BELOW bytes, ticks in calls that
     * completed a request, ticks in those that completed only file I/O of earlier calls, longest
     */
    TOTALS_CALLS,
    TOTALS_SEGMENT, /* site, next site; count, ticks between the two calls */
    /* The next two count sends. A cancelled one is in two rows, with 0 and with 1. */
    TOTALS_PEER,       /* comm+ or 0 for the world, peer+, 1 if cancelled; count, bytes */
    TOTALS_SIZE,       /* class+, 1 if cancelled; count, bytes */
    TOTALS_COLLECTIVE, /* function+, operation+, comm+; count, sent, received */
    /* window+ or 0 for the world, target+, the kind of record; count, sent, received */
    TOTALS_ONE_SIDED,
    TOTALS_IO,      /* file+, totals_io, class+; count, bytes, ticks */
    TOTALS_HANDLES, /* site, the kind of the handle's definition, 1 if freed and not made; count */
    /*
     * The five fields of a FILE_CALL with its region+, then flags, class+; count, ticks, bytes,
     * ticks of formatting
     */
    TOTALS_FILE_CALLS,
    /*
     * region, the region around it; visits that began, then ticks, their part in MPI and that in
     * OpenMP's waits, then those three without inner regions, longest. The first three ticks leave
     * out a visit inside another to the same region.
     */
    TOTALS_REGION,
    /*
     * The kind and first three fields of a construct's record, with no lock and for a TEAM_BEGIN
     * only the body; the body of the parallel region that it is in; the index in the team+ (of a
     * TEAM_BEGIN), the team's size (of that and a FORK); thread+ if it is from a FORK's TOTALS;
     * count, ticks, the same without calls and inner constructs, ticks in MPI, ticks of waiting for
     * locks in TOTALS, how many of `count` are from TOTALS, their ticks, their longest work,
     * longest
     */
    TOTALS_CONSTRUCT,
    /*
     * set+, index in it, region or zeros for the whole thread; what it counted outside MPI, that
     * without inner regions, and in MPI
     */
    TOTALS_COUNTER,
    /*
     * site, next site, totals_usage; the growth of each journal_usage_field, the ticks between the
     * readings, and their part in MPI
     */
    TOTALS_USAGE,
    /* 1 if in a call, the interrupted address, any number of return addresses; count */
    TOTALS_SAMPLES,
    TOTALS_KINDS,
};

/* What nearly all the time between two readings went to: the segment, its call, or no one thing. */
enum totals_usage { TOTALS_USAGE_BETWEEN, TOTALS_USAGE_WITHIN, TOTALS_USAGE_MIXED };

enum totals_io { TOTALS_IO_READ, TOTALS_IO_WRITE, TOTALS_IO_OTHER };

enum {
    TOTALS_TINY_BELOW = 512,
    TOTALS_MAX_KEYS = 258,
    TOTALS_MAX_VALUES = 10,
};

/* An MPI function, called along one path. */
struct totals_site {
    uint64_t function; /* plus 1 */
    uint64_t address, path;
};

/* The places of the values of the kinds that have many. */
enum totals_calls_value {
    TOTALS_CALLS_COUNT,
    TOTALS_CALLS_TICKS,
    TOTALS_CALLS_BYTES,
    TOTALS_CALLS_TINY,
    TOTALS_CALLS_COMPLETING,
    TOTALS_CALLS_IO_WAIT,
    TOTALS_CALLS_LONGEST,
};

enum totals_region_value {
    TOTALS_REGION_COUNT,
    TOTALS_REGION_TICKS,
    TOTALS_REGION_MPI,
    TOTALS_REGION_WAITING,
    TOTALS_REGION_SELF,
    TOTALS_REGION_SELF_MPI,
    TOTALS_REGION_SELF_WAITING,
    TOTALS_REGION_LONGEST,
};

enum totals_construct_key {
    TOTALS_CONSTRUCT_AROUND = 4,
    TOTALS_CONSTRUCT_INDEX,
    TOTALS_CONSTRUCT_SIZE,
    TOTALS_CONSTRUCT_THREAD,
    TOTALS_CONSTRUCT_KEYS,
};

enum totals_construct_value {
    TOTALS_CONSTRUCT_COUNT,
    TOTALS_CONSTRUCT_TICKS,
    TOTALS_CONSTRUCT_SELF,
    TOTALS_CONSTRUCT_MPI,
    TOTALS_CONSTRUCT_LOCK_WAIT,
    TOTALS_CONSTRUCT_TINY,
    TOTALS_CONSTRUCT_TINY_TICKS,
    TOTALS_CONSTRUCT_LONGEST_WORK,
    TOTALS_CONSTRUCT_LONGEST,
};

struct totals_shape {
    uint8_t keys; /* or 0 for any number */
    uint8_t values;
    uint8_t weight;   /* the value that tells how much a row matters */
    bool has_longest; /* in its last two values */
    /* A letter for each field of the key, the last for any further: see totals_field_of(). */
    const char *fields;
};

extern const struct totals_shape totals_shapes[TOTALS_KINDS];

/*
 * 'a' for an address, '.' for a plain number, or else the definition that it names: 'p' a path, and
 * plus 1 'F' a function, 'R' a region, 'C' a comm, 'W' a window, 'I' a file, 'M' a set of metrics.
 * 'r' is a region's second field.
 */
static inline char totals_field_of(unsigned kind, size_t index)
{
    return totals_shapes[kind].fields[kind == TOTALS_SAMPLES && index > 1 ? 1 : index];
}

struct totals_row {
    uint16_t kind, keys;
    uint32_t hash;
    uint64_t fields[]; /* the key, then the values */
};

static inline const uint64_t *totals_values(const struct totals_row *row)
{
    return row->fields + row->keys;
}

static inline unsigned totals_bits_of(uint64_t number)
{
    return number ? 64 - __builtin_clzll(number) : 0;
}

#endif
