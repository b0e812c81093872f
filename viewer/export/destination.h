/* Keeps an export from replacing a trace: ours, its source, or another tool's. */
#ifndef MPITRACE_EXPORT_DESTINATION_H
#define MPITRACE_EXPORT_DESTINATION_H

#include <stdbool.h>
#include <stddef.h>

#include "viewer/cli/output.h"

/* The length of the path without the suffix, or its whole length if it ends otherwise. */
size_t destination_stem(const char *path, size_t length, const char *suffix);

bool destination_ends_in(const char *path, const char *suffix);

/* Whether the first 4 KiB of a regular file, compressed or not, hold the text. */
bool destination_mentions(const char *path, const char *text);

/*
 * Opens an output, unless it would replace a file that is not text, as OTF2 files, journals and
 * packs are not, or a Paraver trace that the caller does not know to be an earlier export.
 */
trace_status destination_open(struct output *output, const char *path, bool is_earlier_export);

#endif
