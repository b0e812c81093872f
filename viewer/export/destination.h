/* Keeps an export from replacing a trace: ours, its source, or another tool's. */
#ifndef MPITRACE_EXPORT_DESTINATION_H
#define MPITRACE_EXPORT_DESTINATION_H

#include "viewer/cli/output.h"

/* Whether the first 4 KiB of a regular file, compressed or not, hold the text. */
bool destination_mentions(const char *path, const char *text);

/*
 * Opens an output, unless it would replace a file that is not text, as OTF2 files, journals and
 * packs are not, or a Paraver trace that the caller does not know to be an earlier export.
 */
trace_status destination_open(struct output *output, const char *path, bool is_earlier_export);

#endif
