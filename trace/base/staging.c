#include "trace/base/staging.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/base/leftovers.h"
#include "trace/base/map.h"

/* A name is this, the process's id space, its id, and a random number. */
#define NAME_START "tmp-mpitrace-"
#define HEX2 "[0-9a-f][0-9a-f]"
#define HEX6 HEX2 HEX2 HEX2
#define NAME_PATTERN NAME_START HEX6 HEX6 "-[1-9]*-" HEX6

enum { MOST_ATTEMPTS = 100, WEEK_SECONDS = 7 * 24 * 3600 };

/* Stands for the boot and the namespace in which a process id has its meaning. 0 if unknown. */
static uint64_t process_id_space(void)
{
    char boot[64];
    struct stat namespace;
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t size = file_read_at(file, boot, sizeof boot, 0);
    close(file);
    if (size <= 0 || stat("/proc/self/ns/pid", &namespace) != 0)
        return 0;
    return hash_bytes(namespace.st_ino, boot, size) >> 16;
}

static bool is_abandoned(const char *name, const struct stat *facts)
{
    char *rest;
    uint64_t space = strtoull(name + strlen(NAME_START), &rest, 16);
    if (facts->st_uid != geteuid())
        return false;
    if (space && space == process_id_space())
        return kill(strtol(rest + 1, NULL, 10), 0) != 0 && errno == ESRCH;
    return facts->st_mtime < time(NULL) - WEEK_SECONDS;
}

void staging_clear_abandoned(const char *folder)
{
    char path[PATH_MAX];
    struct stat facts;
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        const char *name = entry->d_name;
        if ((fnmatch(NAME_PATTERN, name, 0) == 0 ||
             fnmatch(NAME_PATTERN LEFTOVER_SUFFIX, name, 0) == 0) &&
            lstat(file_join(path, folder, name), &facts) == 0 && is_abandoned(name, &facts))
            file_remove_tree(path);
    }
    if (entries)
        closedir(entries);
}

/* A page's tiles are thousands of files in one folder, which is read once for all. */
static void clear_once(const char *folder)
{
    static _Atomic uint64_t last;
    uint64_t hash = hash_bytes(0, folder, strlen(folder));
    if (atomic_exchange(&last, hash) != hash)
        staging_clear_abandoned(folder);
}

/*
 * Not mkstemp() or mkdtemp(): they ignore the umask, which cannot be read without changing it for
 * the other threads, and those may be the traced program's.
 */
static int create(struct staging *staging, const char *folder, const char *prefix, mode_t mode)
{
    int result = -1;
    uint64_t space = process_id_space();
    if (!*prefix)
        clear_once(folder);
    leftovers_begin_step();
    errno = EEXIST;
    for (int attempt = 0; attempt < MOST_ATTEMPTS && result < 0 && errno == EEXIST; attempt++) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        unsigned suffix = hash_combine(attempt, now.tv_nsec) & 0xffffff;
        if (snprintf(staging->path, PATH_MAX, "%s/%s" NAME_START "%012" PRIx64 "-%d-%06x", folder,
                     prefix, space, getpid(), suffix) >= PATH_MAX)
            errno = ENAMETOOLONG;
        else if (S_ISDIR(mode))
            result = mkdir(staging->path, mode & ~S_IFMT);
        else
            result = open(staging->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    }
    if (result < 0)
        staging->path[0] = '\0';
    else
        leftovers_add(staging->path, S_ISDIR(mode) ? LEFTOVER_IN_USE : LEFTOVER_FINISHED);
    leftovers_end_step();
    return result;
}

int staging_create_file(struct staging *staging, const char *beside, mode_t mode)
{
    char folder[PATH_MAX];
    return create(staging, file_parent(folder, beside), "", mode & ~S_IFMT);
}

bool staging_create_folder(struct staging *staging, const char *beside)
{
    char folder[PATH_MAX];
    return staging_create_within(staging, file_parent(folder, beside), "", 0777);
}

bool staging_create_within(struct staging *staging, const char *folder, const char *prefix,
                           mode_t mode)
{
    return create(staging, folder, prefix, S_IFDIR | mode) == 0;
}

bool staging_publish(struct staging *staging, const char *path)
{
    leftovers_begin_step();
    bool renamed = rename(staging->path, path) == 0;
    if (renamed) {
        leftovers_forget(staging->path);
        staging->path[0] = '\0';
    }
    leftovers_end_step();
    return renamed;
}

void staging_discard(struct staging *staging)
{
    if (!staging->path[0])
        return;
    file_remove_tree(staging->path);
    leftovers_forget(staging->path);
    staging->path[0] = '\0';
}
