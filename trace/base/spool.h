/*
 * Many logs of records in bounded memory. When that is full, all logs move to one scratch
 * file in one sequential write. Each log is read back in the order in which it was written. The
 * first error stays in `status`, and later records are dropped.
 */
#ifndef MPITRACE_BASE_SPOOL_H
#define MPITRACE_BASE_SPOOL_H

#include "trace/base/keyed_array.h"
#include "trace/base/varint.h"

/* Some whole records of one log in the file. They start with the place of the segment before. */
struct spool_segment {
    uint64_t offset, size;
};

struct spool_log {
    uint64_t key;
    uint64_t note; /* for the user; zero at first */
    byte_array tail;
    struct spool_segment last; /* its size is zero if there is none */
};

struct spool {
    KEYED_ARRAY(struct spool_log) logs; /* in the order of their first records */
    size_t memory, held;
    const char *folder;
    int file;
    uint64_t file_size;
    trace_status status;
};

/* It holds about `memory` bytes of records, or a few hundred for each log if that is more. */
void spool_start(struct spool *spool, size_t memory, const char *folder);

/* A zeroed one may be freed too. */
void spool_free(struct spool *spool);

/* Returns the log, which is valid until the next record is appended, or NULL after an error. */
struct spool_log *spool_append(struct spool *spool, uint64_t key, const void *records, size_t size);

/* A zeroed one is ready, and can be started again and again. Append nothing while it is in use. */
struct spool_reader {
    struct span records; /* at hand: take them from here */
    struct spool *spool;
    const struct spool_log *log;          /* NULL once its tail has been given out */
    ARRAY(struct spool_segment) segments; /* still to come, the last first */
    byte_array buffer;
};

/* A key without a log reads as empty. */
void spool_read_start(struct spool_reader *reader, struct spool *spool, uint64_t key);

bool spool_read_segment(struct spool_reader *reader);

/* Returns whether `records` holds any, which are then whole. False also after an error. */
static inline bool spool_read_more(struct spool_reader *reader)
{
    return reader->records.at != reader->records.end || spool_read_segment(reader);
}

void spool_read_finish(struct spool_reader *reader);

#endif
