/*
 * What a rank's journal and its live file share: their names, and writes that reach no file of the
 * program's and raise no signal. Call these in a section. Those that can fail return an errno, or
 * 0.
 */
#ifndef MPITRACE_RECORD_RANK_FILE_H
#define MPITRACE_RECORD_RANK_FILE_H

#include <limits.h>
#include <stdint.h>
#include <sys/uio.h>

#include "pmpi/guest/guest.h"

struct rank_file {
    struct guest_file opened;
    char path[PATH_MAX];
};

/* Creates DIRECTORY/journal/RANK with a suffix. */
int rank_file_create(struct rank_file *file, const char *directory, uint32_t rank,
                     const char *suffix);

/* These take a descriptor that guest_file_is_open() has vouched for. Safe in a signal handler. */
int rank_file_write(int descriptor, uint64_t offset, struct iovec first, struct iovec second);
int rank_file_resize(int descriptor, uint64_t size);

/* A network file system may report a failed write only here. */
int rank_file_close(struct rank_file *file, bool remove);

#endif
