/*
 * Reads a rank's journal or live file, whether that is a file of its own or a part of its node's
 * (node_format.h). A part reads as the file would.
 */
#ifndef MPITRACE_JOURNAL_JOURNAL_FILE_H
#define MPITRACE_JOURNAL_JOURNAL_FILE_H

#include <limits.h>
#include <sys/types.h>

#include "trace/base/status.h"
#include "trace/journal/node_format.h"

struct journal_file {
    int descriptor; /* -1 while it is closed */
    uint32_t node;  /* of a part */
    struct node_part part;
    uint64_t known_size; /* of a part: it has at least this */
};

enum journal_lock { JOURNAL_UNLOCKED, JOURNAL_LOCKED, JOURNAL_LOCK_UNKNOWN };

/* Writes FOLDER/NUMBER with a suffix. */
void journal_path(char path[PATH_MAX], const char *folder, uint32_t number, const char *suffix);

/* Looks for a rank in the folder's node files, and sets the parts if one has it. */
trace_status journal_file_find_parts(const char *folder, uint32_t rank,
                                     struct journal_file *journal, struct journal_file *live);

/* The lowest rank in a node's file, if that can be read. */
bool journal_file_find_first_rank(const char *folder, uint32_t node, uint32_t *rank);

/* Has this thread's next search begin at that node, which otherwise is where the last one ended. */
void journal_file_expect_node(uint32_t node);

/* One that is not there stays closed, with errno ENOENT. */
trace_status journal_file_open(struct journal_file *file, const char *folder, uint32_t rank,
                               const char *suffix);
void journal_file_close(struct journal_file *file);

/* Fails with errno as the cause. */
trace_status journal_file_fail(const struct journal_file *file, const char *folder, uint32_t rank,
                               const char *suffix);

/* As file_read_at(). */
ssize_t journal_file_read(const struct journal_file *file, void *data, size_t size,
                          uint64_t offset);

/* As it is now. Returns -1 with errno on an error. */
off_t journal_file_size(struct journal_file *file);

/* Whether a journal's writer lives, as far as this host can see. */
enum journal_lock journal_file_lock(const struct journal_file *file);

#endif
