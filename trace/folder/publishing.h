/*
 * Puts an archive into a folder so that no reader sees half of one. It is written in a hidden work
 * folder and moved into place, the anchor last, under a lock that keeps other merges out. Nothing
 * here is collective.
 */
#ifndef MPITRACE_FOLDER_PUBLISHING_H
#define MPITRACE_FOLDER_PUBLISHING_H

#include <limits.h>

#include "trace/base/staging.h"
#include "trace/merge/driver.h"

struct locked_folder {
    const char *path;
    uint64_t run;
    int lock;
    bool is_locked; /* false where the file system has no locks */
    struct staging work;
};

/* Waits for any other merge, for ever or for ten seconds. Call folder_unlock() even after a
 * failure. */
trace_status folder_lock(struct locked_folder *folder, const char *path, uint64_t run,
                         bool waits_for_ever, note_callback *note);

/* Clears what interrupted merges of this run have left, and makes the work folder. */
trace_status folder_prepare(struct locked_folder *folder);

/* Replaces the folder's archive, which the caller has found to be this run's, if it has one. */
trace_status folder_publish(struct locked_folder *folder);

void folder_unlock(struct locked_folder *folder);

/* Makes a private folder, under $TMPDIR, or beside a path that all hosts can see. */
trace_status folder_make_temporary(const char *beside, char path[PATH_MAX]);

/* For every member, once none uses the folder any more. */
void folder_remove_temporary(const struct team *team, const char *path);

/*
 * For a temporary folder that member 0 has made. A launcher kills all processes once one has ended,
 * so after an interrupt the others help to remove it, until they call folder_stop_sharing().
 */
void folder_share(const struct team *team, const char *path);
void folder_stop_sharing(const struct team *team, const char *path);

#endif
