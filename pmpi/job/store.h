/*
 * The store is a folder in which all users' jobs leave their files. Whoever owns a folder can
 * replace what is in it, and anybody can take a name in advance. So a job writes only below folders
 * of the store's owner, of root and of its own user, and only under names that it has created.
 * Those that can fail return an errno, or 0.
 */
#ifndef MPITRACE_JOB_STORE_H
#define MPITRACE_JOB_STORE_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

/* Who may read what a job makes. A zeroed one leaves that to the umask. */
struct store_access {
    bool is_store;
    gid_t group; /* besides the owner */
};

/* Extends the store's path by YYYY/MM/DD, or by as much of that as is safe to write in. */
int store_find_folder(char path[PATH_MAX], const struct tm *date, struct store_access *access);

int store_make_folder(const char *path, const struct store_access *access);

/* Makes a file that begins with these bytes. */
int store_make_file(const char *path, const struct store_access *access, const void *start,
                    size_t size);

#endif
