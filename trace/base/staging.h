/*
 * Writes a file or a folder whole or not at all. It is made under a temporary name, which only
 * this process uses, and then either renamed in one step or removed. An interrupt removes it too
 * (leftovers.h). The name says which process made it, so that a later one can clear what SIGKILL
 * has left. The functions that return false or -1 set errno, since only the caller knows what the
 * user calls the thing.
 */
#ifndef MPITRACE_BASE_STAGING_H
#define MPITRACE_BASE_STAGING_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct staging {
    char path[PATH_MAX]; /* the temporary name; empty if there is nothing to publish or discard */
};

/*
 * These make it in the folder that holds `beside`, and clear that of what is abandoned.
 * Permissions follow the umask. Returns a descriptor for writing.
 */
int staging_create_file(struct staging *staging, const char *beside, mode_t mode);
bool staging_create_folder(struct staging *staging, const char *beside);

/* Makes a folder in `folder`. With a prefix to its name, clearing is up to the caller. */
bool staging_create_within(struct staging *staging, const char *folder, const char *prefix,
                           mode_t mode);

/* Gives it its final name, in the place of any file or empty folder of that name. */
bool staging_publish(struct staging *staging, const char *path);

/* Removes it, unless it was published. */
void staging_discard(struct staging *staging);

/*
 * Removes this user's temporary files and folders whose process has ended. Of another host's
 * process that cannot be known, so they must have been unchanged for a week.
 */
void staging_clear_abandoned(const char *folder);

#endif
