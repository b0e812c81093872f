#include "trace/folder/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/folder/merge.h"

#define LOCK_FILE ".merging.lock"
#define WORK_PREFIX ".merging-%016" PRIx64 "-"
/* In a work folder, it says that the parts of an archive beside it are that merge's. */
#define PUBLISHING_MARK "publishing"

enum { NAP_NS = 50000000, NAPS_IN_JOB = 200 };

/* In the order of publishing. */
static const char *const archive_parts[] = {"trace", "trace.def", MERGE_ANCHOR};

static int remove_entry(const char *path, const struct stat *facts, int type, struct FTW *place)
{
    (void)facts, (void)type, (void)place;
    remove(path);
    return 0;
}

void folder_remove_tree(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static void remove_archive(const char *path)
{
    char part[PATH_MAX];
    for (size_t i = COUNT_OF(archive_parts); i-- > 0;)
        folder_remove_tree(file_join(part, path, archive_parts[i]));
}

static trace_status cannot_write(const char *path)
{
    return trace_fail("cannot write in %s: %s", path, strerror(errno));
}

static bool exists(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat facts;
    return lstat(file_join(path, folder, name), &facts) == 0;
}

/* Whoever holds the lock removes its file at the end, so a waiter may have locked a stale one. */
static bool is_still_there(int file, const char *path)
{
    struct stat held, named;
    return fstat(file, &held) == 0 && stat(path, &named) == 0 && held.st_ino == named.st_ino;
}

trace_status folder_enter(struct folder *folder, const char *path, uint64_t run, bool patient,
                          note_callback *note)
{
    char lock_path[PATH_MAX];
    *folder = (struct folder){.path = path, .run = run, .lock = -1};
    file_join(lock_path, path, LOCK_FILE);
    for (int naps = 0; patient || naps < NAPS_IN_JOB; naps++) {
        int file = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (file < 0)
            return cannot_write(path);
        folder->is_alone = fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
        bool has_no_locks = !folder->is_alone && errno != EAGAIN && errno != EACCES;
        if (has_no_locks || (folder->is_alone && is_still_there(file, lock_path))) {
            folder->lock = file;
            return TRACE_OK;
        }
        close(file);
        if (naps == 20 && note)
            note("waiting for another merge of %s", path);
        nanosleep(&(struct timespec){0, NAP_NS}, NULL);
    }
    return trace_fail("another command is merging %s", path);
}

static void clear_interrupted(const struct folder *folder)
{
    char prefix[32], stale[PATH_MAX];
    int length = snprintf(prefix, sizeof prefix, WORK_PREFIX, folder->run);
    DIR *entries = opendir(folder->path);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (strncmp(entry->d_name, prefix, length) != 0)
            continue;
        file_join(stale, folder->path, entry->d_name);
        bool was_publishing = exists(stale, PUBLISHING_MARK);
        if (was_publishing && !exists(folder->path, MERGE_ANCHOR))
            remove_archive(folder->path);
        /* Without locks, a work folder may be in use. */
        if (folder->is_alone)
            folder_remove_tree(stale);
    }
    if (entries)
        closedir(entries);
}

trace_status folder_prepare(struct folder *folder)
{
    clear_interrupted(folder);
    for (size_t i = 0; i < COUNT_OF(archive_parts) && !exists(folder->path, MERGE_ANCHOR); i++)
        if (exists(folder->path, archive_parts[i]))
            return trace_fail("%s/%s is in the way, and is not this run's", folder->path,
                              archive_parts[i]);
    char name[64];
    snprintf(name, sizeof name, WORK_PREFIX "XXXXXX", folder->run);
    file_join(folder->work, folder->path, name);
    if (mkdtemp(folder->work))
        return TRACE_OK;
    folder->work[0] = '\0';
    return cannot_write(folder->path);
}

trace_status folder_publish(struct folder *folder)
{
    char from[PATH_MAX], to[PATH_MAX];
    if (mkdir(file_join(from, folder->work, PUBLISHING_MARK), 0777) != 0)
        return cannot_write(folder->path);
    remove_archive(folder->path);
    for (size_t i = 0; i < COUNT_OF(archive_parts); i++)
        if (rename(file_join(from, folder->work, archive_parts[i]),
                   file_join(to, folder->path, archive_parts[i])) != 0) {
            folder->work[0] = '\0'; /* It stays, so that the next merge clears up. */
            return cannot_write(folder->path);
        }
    return TRACE_OK;
}

void folder_leave(struct folder *folder)
{
    char path[PATH_MAX];
    if (folder->work[0])
        folder_remove_tree(folder->work);
    if (folder->lock >= 0) {
        unlink(file_join(path, folder->path, LOCK_FILE));
        close(folder->lock);
    }
}

trace_status folder_make_temporary(const char *beside, char path[PATH_MAX])
{
    char parent[PATH_MAX];
    const char *place = getenv("TMPDIR");
    if (beside) {
        snprintf(parent, sizeof parent, "%s", beside);
        place = dirname(parent);
        if (access(place, W_OK) != 0)
            place = ".";
    } else if (!place || !*place) {
        place = "/tmp";
    }
    file_join(path, place, "tmp-mpitrace-XXXXXX");
    return mkdtemp(path) ? TRACE_OK
                         : trace_fail("cannot make a temporary folder in %s: %s%s", place,
                                      strerror(errno), beside ? "" : "; set TMPDIR to another");
}
