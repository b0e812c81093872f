/*
 * A pack holds the files of a run's folder in one, compressed and byte for byte. It is a header,
 * pieces of files in any order, and an end mark that counts them. docs/journal.md describes it.
 */
#ifndef MPITRACE_FOLDER_PACK_H
#define MPITRACE_FOLDER_PACK_H

#include <pthread.h>
#include <stdbool.h>

#include "trace/base/array.h"
#include "trace/base/workers.h"
#include "trace/journal/journal.h"

enum { PACK_VERSION = 1 };

struct source_lines;

/* Which run a pack holds. */
struct pack_origin {
    uint64_t run;
    uint32_t start_time; /* in seconds since 1970, or 0 */
};

struct pack_writer {
    const char *path;
    int file; /* or -1, to fill `collected` */
    byte_array collected;
    pthread_mutex_t lock;
    uint64_t size, pieces;
};

/* Whether a file is a pack of any version, and of which run if `origin` is not NULL. */
bool pack_identify(const char *path, struct pack_origin *origin);

/* `file` may be a pipe, and stays the caller's. `path` names it in messages. */
trace_status pack_start(struct pack_writer *writer, int file, const char *path,
                        struct pack_origin origin);

/* For one of several processes that write a pack, and that put a short wait before a small size. */
void pack_start_collecting(struct pack_writer *writer, const char *path);
trace_status pack_add_header(struct pack_writer *writer, struct pack_origin origin);

/* Adds FOLDER/NAME. A name is a file's, or a folder's and a file's. For any thread. */
trace_status pack_add_file(struct pack_writer *writer, const char *folder, const char *name);

/* Adds the piece at `offset` of an open journal or of its live file, and moves that on. */
trace_status pack_add_journal_piece(struct pack_writer *writer, const struct journal *journal,
                                    bool is_live, uint64_t *offset, bool *is_last);

trace_status pack_add_source_lines(struct pack_writer *writer, const struct source_lines *lines);

trace_status pack_finish(struct pack_writer *writer);

/* Writes a pack's files into an empty folder. */
trace_status pack_extract(const char *path, const char *folder, unsigned threads,
                          progress_callback *progress);

#endif
