/*
 * An archive on disk. Its three directory entries share a stem: STEM/ holds the locations' files,
 * STEM.def the global definitions, and STEM.otf2 is the anchor, which makes the others a trace.
 */
#ifndef MPITRACE_OTF2_ARCHIVE_FILES_H
#define MPITRACE_OTF2_ARCHIVE_FILES_H

#include <limits.h>
#include <stdbool.h>

#include "trace/base/status.h"

#define ARCHIVE_ANCHOR_SUFFIX ".otf2"
#define ARCHIVE_DEFINITIONS_SUFFIX ".def" /* also of a location's own */
#define ARCHIVE_EVENTS_SUFFIX ".evt"

/* Of the archives that are written here. */
#define ARCHIVE_STEM "trace"
#define ARCHIVE_ANCHOR_NAME ARCHIVE_STEM ARCHIVE_ANCHOR_SUFFIX

enum archive_entry { ARCHIVE_LOCATIONS, ARCHIVE_DEFINITIONS, ARCHIVE_ANCHOR, ARCHIVE_ENTRIES };

/* As for file_join(), a path that is too long becomes one that no file operation accepts. */
const char *archive_entry_path(char path[PATH_MAX], const char *stem, enum archive_entry entry);

/* Whether a folder holds something, even a dangling link, under that name of ARCHIVE_STEM's. */
bool archive_entry_exists(const char *folder, enum archive_entry entry);

/* Moves the anchor last, so that no reader sees half an archive. A failure leaves none at `to`. */
trace_status archive_move(const char *from, const char *to);

/* Removes the anchor first, for the same reason. */
void archive_remove(const char *stem);

#endif
