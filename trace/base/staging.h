/*
 * Writes a file or a folder whole or not at all. It is made under a temporary name, which only
 * this process uses, and then either renamed in one step or removed. The functions that return
 * false or -1 set errno, since only the caller knows what the user calls the thing.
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
 * The temporary name is `stem`, a dot and six random characters, so it should be on the file
 * system of the final name. Permissions follow the umask. Returns a descriptor for writing.
 */
int staging_create_file(struct staging *staging, const char *stem, mode_t mode);
bool staging_create_folder(struct staging *staging, const char *stem);

/* Gives it its final name, in the place of any file or empty folder of that name. */
bool staging_publish(struct staging *staging, const char *path);

/* Removes it, unless it was published. */
void staging_discard(struct staging *staging);

#endif
