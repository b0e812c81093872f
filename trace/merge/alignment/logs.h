/*
 * Carries records of a few bytes to the member that will match them, and keeps them there in a
 * spool. They travel in chunks. A chunk is a byte with the size of its rest, and then a head and
 * records of the user's, which decode without any other chunk.
 */
#ifndef MPITRACE_MERGE_ALIGNMENT_LOGS_H
#define MPITRACE_MERGE_ALIGNMENT_LOGS_H

#include "trace/base/spool.h"
#include "trace/team/batch.h"

enum { CHUNK_BYTES = 176, LOG_RECORD_ROOM = 32 };

/* The two top bits of a log's key. */
enum log_kind { LOG_SENDS, LOG_RECEIVES, LOG_COLLECTIVES };
enum { LOG_KIND_SHIFT = 62 };

struct log_chunk {
    uint64_t key;
    uint64_t note; /* its bits are added to those of the log's note */
    uint8_t bytes[CHUNK_BYTES];
};

/* A chunk that is being filled. */
struct log_writer {
    uint64_t id; /* the user's name for what it takes; zero if it is unused */
    uint8_t *at;
    uint64_t time, last; /* for the user to store differences from; zero in a new chunk */
    uint32_t member;
    struct log_chunk chunk;
};

struct time_logs {
    struct spool spool;
    struct batch_stream stream;
    struct log_writer *writers; /* a cache: ids with the same hash take turns */
    unsigned hash_shift;
    ARRAY(struct log_writer *) used;
};

/* Between these two, the team is used for nothing else. Both are collective. */
trace_status logs_start(struct time_logs *logs, const struct team *team, uint32_t ranks,
                        const char *scratch_folder);
trace_status logs_finish(struct time_logs *logs, trace_status status);

/* A zeroed one may be freed too. */
void logs_free(struct time_logs *logs);

static inline struct log_writer *logs_writer(const struct time_logs *logs, uint64_t id)
{
    return &logs->writers[id * 0x9e3779b97f4a7c15 >> logs->hash_shift];
}

/* Whether a record can go to `at`. If not, call logs_start_chunk(), and write a head there. */
static inline bool log_is_ready(const struct log_writer *writer, uint64_t id)
{
    return writer->id == id && writer->at <= writer->chunk.bytes + CHUNK_BYTES - LOG_RECORD_ROOM;
}

void logs_start_chunk(struct time_logs *logs, struct log_writer *writer, uint64_t id,
                      uint32_t member, uint64_t key);

/* Sends all chunks. Ids may then be given other meanings. */
void logs_flush(struct time_logs *logs);

/* Gives the head and the records of a log's next chunk, or returns false. */
static inline bool logs_read_chunk(struct spool_reader *reader, struct span *chunk)
{
    if (!spool_read_more(reader))
        return false;
    size_t size = *reader->records.at++, left = reader->records.end - reader->records.at;
    chunk->at = reader->records.at;
    chunk->end = reader->records.at += size < left ? size : left;
    return true;
}

#endif
