/*
 * An output file that appears whole or not at all. It is written under a temporary name beside its
 * own, and a failure or an interrupt removes that and leaves an older file as it was. A name that
 * ends in .gz is compressed. "-" is standard output; it, a pipe and a device are written directly.
 * Open and close outputs from one thread only.
 */
#ifndef MPITRACE_CLI_OUTPUT_H
#define MPITRACE_CLI_OUTPUT_H

#include <stdio.h>

#include "trace/base/staging.h"
#include "trace/base/status.h"

struct output {
    FILE *stream; /* write here without checking: closing reports the first error */
    char *path;
    struct staging staged; /* empty if the output is written directly */
    struct gzFile_s *file;
    int error;
    struct output *next;
};

/* The struct must not move until it is closed. After a failure there is nothing to close. */
trace_status output_open(struct output *output, const char *path);

/* Ends the writing, still under the temporary name, so that a set of files can fail as one. */
trace_status output_finish(struct output *output);

/*
 * Gives the file its name if `status` is TRACE_OK and all was written, and removes it otherwise.
 * Returns the first failure. A zeroed output is allowed.
 */
trace_status output_close(struct output *output, trace_status status);

/* The length of the path without the suffix, or its whole length if it ends otherwise. */
size_t path_stem(const char *path, size_t length, const char *suffix);

bool path_ends_in(const char *path, const char *suffix);

#endif
