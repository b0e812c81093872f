/*
 * The archive that a cut writes. It is made in a temporary folder beside its own name, and appears
 * whole or not at all, never in the place of anything else. The name is that of a folder, of an
 * anchor file if it ends in .otf2, or of a compressed tar file if it ends in .gz.
 */
#ifndef MPITRACE_EXPORT_VAMPIR_TARGET_H
#define MPITRACE_EXPORT_VAMPIR_TARGET_H

#include "trace/otf2/archive_writer.h"

struct target;

/* Call target_close() whatever the status. */
trace_status target_open(const char *name, struct target **opened);

struct archive_writer *target_archive(struct target *target);

/* A handle for one location's files, on any thread. End it whatever the status. */
trace_status target_begin_part(const struct target *target, OTF2_Archive **part);

/* Returns `status`, or else its own. */
trace_status target_end_part(OTF2_Archive *part, trace_status status);

/* Gives the archive its name if `status` is TRACE_OK, and removes it otherwise. */
trace_status target_close(struct target *target, trace_status status);

#endif
