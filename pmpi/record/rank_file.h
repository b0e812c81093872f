/*
 * What a rank's journal and its live file share: where they are, and writes that reach no file of
 * the program's and raise no signal. Each is a file of its own, or a part of its node's
 * (trace/journal/node_format.h). Call these in a section. Those that can fail return an errno, or
 * 0.
 */
#ifndef MPITRACE_RECORD_RANK_FILE_H
#define MPITRACE_RECORD_RANK_FILE_H

#include <limits.h>
#include <stdint.h>
#include <sys/uio.h>

#include "pmpi/guest/guest.h"
#include "trace/journal/node_format.h"

struct rank_place {
    const char *directory;
    uint32_t rank;
    const struct node_header *node; /* of a file that exists, or NULL for files of its own */
    uint32_t index;                 /* among the node's ranks */
};

struct rank_file {
    struct guest_file opened;
    struct node_part part;
    char path[PATH_MAX];
};

int rank_file_create(struct rank_file *file, const struct rank_place *place, bool is_live);

/* Tells readers that the process lives. */
void rank_file_lock(const struct rank_file *file);

/* For the journal. Safe in a signal handler. A part is never cut, and has zeros past its end. */
int rank_file_write(const struct rank_file *file, uint64_t offset, struct iovec first,
                    struct iovec second);
int rank_file_resize(const struct rank_file *file, uint64_t size);

/* Fails with EIO if the file ends before that. */
int rank_file_read(const struct rank_file *file, uint64_t offset, struct iovec first,
                   struct iovec second);

/*
 * Writing and resizing through a descriptor that guest_file_is_open() has vouched for. A position
 * is in the whole file: see node_part_position().
 */
int rank_file_write_through(int descriptor, uint64_t position, struct iovec first,
                            struct iovec second);
int rank_file_resize_through(const struct rank_file *file, int descriptor, uint64_t size);

/* A network file system may report a failed write only here. */
int rank_file_close(struct rank_file *file, bool remove);

#endif
