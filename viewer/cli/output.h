/*
 * An output file that appears whole or not at all. It is written under a temporary name beside its
 * own, and a failure or an interrupt removes that and leaves an older file as it was. A name that
 * ends in .gz is compressed. "-" is standard output; it, a pipe and a device are written directly.
 * Every output passes the guard in destination.h.
 */
#ifndef MPITRACE_CLI_OUTPUT_H
#define MPITRACE_CLI_OUTPUT_H

#include <stdio.h>

#include "trace/base/staging.h"
#include "viewer/cli/destination.h"

struct output {
    FILE *stream; /* write here without checking: closing reports the first error */
    char *path;
    struct staging staged; /* empty if the output is written directly */
    struct gzFile_s *file;
    int error;
};

/* The struct must not move until it is closed. After a failure there is nothing to close. */
trace_status output_open(struct output *output, const char *path);

/* The same for a part of a Paraver trace that the caller knows to be an earlier export. */
trace_status output_open_over_export(struct output *output, const char *path);

/* Ends the writing, still under the temporary name, so that a set of files can fail as one. */
trace_status output_finish(struct output *output);

/*
 * Gives the file its name if `status` is TRACE_OK and all was written, and removes it otherwise.
 * Returns the first failure. A zeroed output is allowed.
 */
trace_status output_close(struct output *output, trace_status status);

/* The same for a set, the first output last. An interrupt leaves all as they were, or all new. */
trace_status output_close_all(struct output *outputs, size_t count, trace_status status);

/* Replaces `stdout`, before its first use, by a stream that can be given what is in scratch. */
trace_status output_replace_stdout(void);

#endif
