/* Plain files and paths: reads and writes that go on until they are complete; syncing; removal. */
#ifndef MPITRACE_BASE_FILES_H
#define MPITRACE_BASE_FILES_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "trace/base/array.h"

/* Returns fewer than `size` only at the end of the file, and -1 with errno on an error. */
ssize_t file_read_at(int file, void *data, size_t size, uint64_t offset);

/* Returns false with errno on an error. */
bool file_write_at(int file, const void *data, size_t size, uint64_t offset);

/* The same at the current position, so that the file may be a pipe. */
bool file_write(int file, const void *data, size_t size);

struct opened_file {
    int descriptor; /* -1 after a failure */
    uint64_t size;
    bool is_absent;
};

/* Opens a file for reading, and refuses any but a regular one. */
trace_status file_open_regular(const char *path, struct opened_file *file);

/* Replaces the bytes by a file's. `items` is then not NULL. */
trace_status file_read_whole(const char *path, byte_array *bytes);

/*
 * Waits until a file, or a folder's list of entries, is on the disk. Returns false with errno on an
 * error. That a file system cannot sync is none.
 */
bool file_sync(const char *path);
bool file_sync_descriptor(int file);

/*
 * Removes a file, or a folder with all in it. It follows no link, stays on one file system, and is
 * async-signal-safe. Returns whether it is gone.
 */
bool file_remove_tree(const char *path);

/* Writes FOLDER/NAME. A path that is too long becomes one that no file operation accepts. */
const char *file_join(char path[PATH_MAX], const char *folder, const char *name);

/* Writes the folder that holds `path`, as dirname() gives it. */
const char *file_parent(char parent[PATH_MAX], const char *path);

#endif
