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

#define PACK_SUFFIX ".pack"

enum { PACK_VERSION = 1 };

struct pack_writer {
    const char *path;
    int file;
    pthread_mutex_t lock;
    uint64_t size, pieces;
};

/* Whether a file is a pack of any version, and of which run if `run` is not NULL. */
bool pack_identify(const char *path, uint64_t *run);

/* `file` may be a pipe, and stays the caller's. `path` names it in messages. */
trace_status pack_start(struct pack_writer *writer, int file, const char *path, uint64_t run);

/* Adds FOLDER/NAME. A name is a file's, or a folder's and a file's. For any thread. */
trace_status pack_add_file(struct pack_writer *writer, const char *folder, const char *name);
trace_status pack_add_bytes(struct pack_writer *writer, const char *name, const byte_array *bytes);

trace_status pack_finish(struct pack_writer *writer);

/* Writes a pack's files into an empty folder. */
trace_status pack_extract(const char *path, const char *folder, unsigned threads,
                          progress_callback *progress);

#endif
