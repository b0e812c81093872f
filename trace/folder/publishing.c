#include "trace/folder/publishing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/base/leftovers.h"
#include "trace/otf2/archive_files.h"

#define LOCK_FILE ".merging.lock"
#define WORK_PREFIX ".merging-%016" PRIx64
/* In a work folder, it says that the entries of an archive beside it are that merge's. */
#define PUBLISHING_MARK "publishing"

enum { RETRY_NS = 50000000, RETRIES_IN_JOB = 200 };

static void remove_archive(const char *folder)
{
    char stem[PATH_MAX];
    archive_remove(file_join(stem, folder, ARCHIVE_STEM));
}

static trace_status cannot_write(const char *path)
{
    return trace_fail("cannot write in %s: %s", path, strerror(errno));
}

/* Whoever holds the lock removes its file at the end, so a waiter may have locked a stale one. */
static bool is_still_there(int file, const char *path)
{
    struct stat held, named;
    return fstat(file, &held) == 0 && stat(path, &named) == 0 && held.st_ino == named.st_ino;
}

/* Leaves `lock` at -1 if another merge has it. */
static trace_status try_lock(struct locked_folder *folder)
{
    char path[PATH_MAX];
    int file = open(file_join(path, folder->path, LOCK_FILE),
                    O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (file < 0)
        return cannot_write(folder->path);
    folder->is_locked = fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
    bool has_no_locks = !folder->is_locked && errno != EAGAIN && errno != EACCES;
    if (has_no_locks || (folder->is_locked && is_still_there(file, path))) {
        folder->lock = file;
        leftovers_add(path, LEFTOVER_FINISHED);
    } else {
        close(file);
    }
    return TRACE_OK;
}

trace_status folder_lock(struct locked_folder *folder, const char *path, uint64_t run,
                         bool waits_for_ever, note_callback *note)
{
    *folder = (struct locked_folder){.path = path, .run = run, .lock = -1};
    for (int retries = 0; waits_for_ever || retries < RETRIES_IN_JOB; retries++) {
        leftovers_begin_step();
        trace_status status = try_lock(folder);
        leftovers_end_step();
        if (status != TRACE_OK || folder->lock >= 0)
            return status;
        if (retries == 20 && note)
            note("waiting for another merge of %s", path);
        nanosleep(&(struct timespec){0, RETRY_NS}, NULL);
    }
    return trace_fail("another command is merging %s", path);
}

static void clear_interrupted(const struct locked_folder *folder)
{
    char prefix[32], stale[PATH_MAX], mark[PATH_MAX];
    int length = snprintf(prefix, sizeof prefix, WORK_PREFIX, folder->run);
    DIR *entries = opendir(folder->path);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (strncmp(entry->d_name, prefix, length) != 0)
            continue;
        file_join(stale, folder->path, entry->d_name);
        bool was_publishing = access(file_join(mark, stale, PUBLISHING_MARK), F_OK) == 0;
        if (was_publishing && !archive_entry_exists(folder->path, ARCHIVE_ANCHOR))
            remove_archive(folder->path);
        /* Without locks, a work folder may be in use. */
        if (folder->is_locked)
            file_remove_tree(stale);
    }
    if (entries)
        closedir(entries);
}

trace_status folder_prepare(struct locked_folder *folder)
{
    char name[PATH_MAX];
    clear_interrupted(folder);
    for (enum archive_entry entry = 0;
         entry < ARCHIVE_ANCHOR && !archive_entry_exists(folder->path, ARCHIVE_ANCHOR); entry++)
        if (archive_entry_exists(folder->path, entry))
            return trace_fail("%s/%s is in the way, and is not this run's", folder->path,
                              archive_entry_path(name, ARCHIVE_STEM, entry));
    snprintf(name, sizeof name, WORK_PREFIX "-", folder->run);
    return staging_create_within(&folder->work, folder->path, name, 0777)
               ? TRACE_OK
               : cannot_write(folder->path);
}

static trace_status replace_archive(const struct locked_folder *folder)
{
    char from[PATH_MAX], to[PATH_MAX];
    if (mkdir(file_join(from, folder->work.path, PUBLISHING_MARK), 0777) != 0)
        return cannot_write(folder->path);
    remove_archive(folder->path);
    return archive_move(file_join(from, folder->work.path, ARCHIVE_STEM),
                        file_join(to, folder->path, ARCHIVE_STEM));
}

trace_status folder_publish(struct locked_folder *folder)
{
    leftovers_begin_step();
    trace_status status = replace_archive(folder);
    staging_discard(&folder->work);
    leftovers_end_step();
    return status;
}

/*
 * The file must lose its name while it is locked, and NFS keeps one that is unlinked while open. So
 * it is renamed first, to a name that the next merge clears if this one is killed.
 */
static void remove_lock(const struct locked_folder *folder)
{
    char name[48], path[PATH_MAX], aside[PATH_MAX];
    snprintf(name, sizeof name, WORK_PREFIX ".lock", folder->run);
    leftovers_begin_step();
    if (rename(file_join(path, folder->path, LOCK_FILE), file_join(aside, folder->path, name)) != 0)
        unlink(path);
    close(folder->lock);
    unlink(aside);
    leftovers_forget(path);
    leftovers_end_step();
}

void folder_unlock(struct locked_folder *folder)
{
    staging_discard(&folder->work);
    if (folder->lock >= 0)
        remove_lock(folder);
}

trace_status folder_make_temporary(const char *beside, char path[PATH_MAX])
{
    char parent[PATH_MAX];
    struct staging folder;
    const char *where = getenv("TMPDIR");
    if (beside) {
        where = file_parent(parent, beside);
        if (access(where, W_OK) != 0)
            where = ".";
    } else if (!where || !*where) {
        where = "/tmp";
    }
    if (!staging_create_within(&folder, where, "", 0700))
        return trace_fail("cannot make a temporary folder in %s: %s%s", where, strerror(errno),
                          beside ? "" : "; set TMPDIR to another");
    memcpy(path, folder.path, PATH_MAX);
    return TRACE_OK;
}

void folder_remove_temporary(const struct team *team, const char *path)
{
    folder_stop_sharing(team, path);
    if (team->member != 0)
        return;
    file_remove_tree(path);
    leftovers_forget(path);
}

void folder_share(const struct team *team, const char *path)
{
    if (team->may_span_hosts && team->member != 0)
        leftovers_add(path, LEFTOVER_IN_USE);
}

void folder_stop_sharing(const struct team *team, const char *path)
{
    if (team->may_span_hosts && team->member != 0)
        leftovers_forget(path);
}
