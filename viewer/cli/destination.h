/*
 * The guard on everything that a command writes. No output may replace or become a part of a trace,
 * be it the source, another run's or another tool's, nor replace a program. Links are followed.
 */
#ifndef MPITRACE_CLI_DESTINATION_H
#define MPITRACE_CLI_DESTINATION_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "trace/base/status.h"

/* Where a name leads. */
struct destination {
    char path[PATH_MAX]; /* after symbolic links; it need not exist */
    int descriptor;      /* of this process, for names such as "-" and /dev/stdout; else -1 */
    bool is_file;        /* a regular one, or nothing yet */
};

void destination_resolve(const char *name, struct destination *destination);

/* For one that is no file. Returns a new descriptor, or -1 and errno. */
int destination_open_directly(const char *name, const struct destination *destination);

/* Whether the first 4 KiB of a regular file, compressed or not, hold the text. */
bool destination_mentions(const char *path, const char *text);

/*
 * For a file or a folder: refuses a name within the folder of an archive's locations or of a run's
 * journals, and one that an archive has, or will have when its journals are merged.
 */
trace_status destination_check_place(const char *name);

/*
 * For a file: also refuses to replace one that is not text, as OTF2 files, journals, packs and
 * programs are not, and an executable or a part of a Paraver trace that is not an earlier output.
 */
trace_status destination_check_file(const char *name, bool is_earlier_export);

/* The length of the path without the suffix, or its whole length if it ends otherwise. */
size_t path_stem(const char *path, size_t length, const char *suffix);

bool path_ends_in(const char *path, const char *suffix);

#endif
