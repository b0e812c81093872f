#include "pmpi/job/store.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pmpi/record/proc_file.h"
#include "pmpi/record/rank_file.h"
#include "trace/base/array.h"

struct folder_request {
    const char *path;
    mode_t mode;
    int error;
};

static int make_without_umask(void *argument)
{
    struct folder_request *request = argument;
    umask(0);
    request->error = mkdir(request->path, request->mode) == 0 ? 0 : errno;
    return 0;
}

static mode_t read_umask(void)
{
    char text[512];
    proc_read_once("/proc/self/status", text, sizeof text);
    const char *mask = proc_find(text, "\nUmask:");
    return *mask ? strtoul(mask, NULL, 8) : ACCESSPERMS;
}

/*
 * A chmod() by a user outside the folder's group would clear its set-group-ID bit, and the umask is
 * the program's. So if that is in the way, a child with a umask of its own makes the folder. It
 * shares our memory, as in posix_spawn(), and neither a signal nor wait() tells the program of it.
 */
static int make_with_mode(const char *path, mode_t mode)
{
    _Alignas(16) char stack[16384];
    struct folder_request request = {path, mode, EINTR};
    pid_t child = -1;
    if (read_umask() & mode) {
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        child = clone(make_without_umask, stack + sizeof stack, CLONE_VM | CLONE_VFORK, &request);
        if (child > 0)
            waitpid(child, NULL, __WCLONE);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    return child > 0 ? request.error : mkdir(path, mode) == 0 ? 0 : errno;
}

/* Without the set-group-ID bit on the store, only a member of its group can give files to that. */
static bool give_to_group(const char *path, gid_t group)
{
    struct stat facts;
    return lstat(path, &facts) == 0 && (facts.st_gid == group || lchown(path, -1, group) == 0);
}

static bool is_safe(const char *path, const struct stat *store)
{
    struct stat facts;
    if (lstat(path, &facts) != 0 || !S_ISDIR(facts.st_mode))
        return false;
    bool is_open_to_all = facts.st_mode & S_IWOTH && !(facts.st_mode & S_ISVTX);
    return (facts.st_uid == store->st_uid || facts.st_uid == 0 || facts.st_uid == geteuid()) &&
           (!is_open_to_all || facts.st_mode == store->st_mode);
}

int store_find_folder(char path[PATH_MAX], const struct tm *date, struct store_access *access)
{
    const int parts[] = {1900 + date->tm_year, 1 + date->tm_mon, date->tm_mday};
    struct stat store;
    if (stat(path, &store) != 0)
        return errno;
    *access = (struct store_access){true, store.st_gid};
    size_t length = strlen(path), writable = length;
    for (size_t i = 0; i < COUNT_OF(parts) && length + sizeof "/YYYY" <= PATH_MAX; i++) {
        length += snprintf(path + length, PATH_MAX - length, "/%02d", parts[i]);
        if (faccessat(AT_FDCWD, path, F_OK, 0) != 0 &&
            make_with_mode(path, store.st_mode & ALLPERMS) == 0)
            give_to_group(path, store.st_gid);
        if (!is_safe(path, &store))
            break;
        if (faccessat(AT_FDCWD, path, W_OK | X_OK, 0) == 0)
            writable = length;
    }
    path[writable] = '\0';
    return 0;
}

int store_make_folder(const char *path, const struct store_access *access)
{
    if (!access->is_store)
        return mkdir(path, ACCESSPERMS) == 0 ? 0 : errno;
    int error = make_with_mode(path, S_IRWXU | S_IRGRP | S_IXGRP);
    if (error || give_to_group(path, access->group) || chmod(path, S_IRWXU) == 0)
        return error;
    error = errno;
    rmdir(path);
    return error;
}

int store_make_file(const char *path, const struct store_access *access, const void *start,
                    size_t size)
{
    const mode_t own = S_IRUSR | S_IWUSR;
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    access->is_store ? own : (mode_t)DEFFILEMODE);
    if (file < 0)
        return errno;
    if (access->is_store)
        fchmod(file, give_to_group(path, access->group) ? own | S_IRGRP : own);
    int error =
        rank_file_write_through(file, 0, (struct iovec){(void *)start, size}, (struct iovec){0});
    if (close(file) != 0 && !error)
        error = errno;
    if (error)
        unlink(path);
    return error;
}
