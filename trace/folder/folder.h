/*
 * Puts an archive into a folder so that no reader sees half of one. It is written in a hidden work
 * folder and moved into place, the anchor last, under a lock that keeps other merges out. Nothing
 * here is collective.
 */
#ifndef MPITRACE_FOLDER_FOLDER_H
#define MPITRACE_FOLDER_FOLDER_H

#include <limits.h>

#include "trace/base/staging.h"
#include "trace/folder/input.h"

struct folder {
    const char *path;
    uint64_t run;
    int lock;
    bool is_alone; /* false where the file system has no locks */
    struct staging work;
};

/* Waits for any other merge, for ever if `patient`. Call folder_leave() even after a failure. */
trace_status folder_enter(struct folder *folder, const char *path, uint64_t run, bool patient,
                          note_callback *note);

/* Clears what interrupted merges of this run have left, and makes the work folder. */
trace_status folder_prepare(struct folder *folder);

/* Replaces the folder's archive, which the caller has found to be this run's, if it has one. */
trace_status folder_publish(struct folder *folder);

void folder_leave(struct folder *folder);

/* Makes a private folder, where all of a team of several can see it if `beside` is not NULL. */
trace_status folder_make_temporary(const char *beside, char path[PATH_MAX]);

#endif
