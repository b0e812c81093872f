#include "trace/base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t file_read_at(int file, void *data, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(file, (char *)data + done, size - done, offset + done);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += got > 0 ? got : 0;
    }
    return done;
}

bool file_write_at(int file, const void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(file, (const char *)data + done, size - done, offset + done);
        if (put < 0 && errno != EINTR)
            return false;
        done += put > 0 ? put : 0;
    }
    return true;
}

bool file_write(int file, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(file, (const char *)data + done, size - done);
        if (put < 0 && errno != EINTR)
            return false;
        done += put > 0 ? put : 0;
    }
    return true;
}

trace_status file_open_regular(const char *path, struct opened_file *file)
{
    struct stat facts;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    *file = (struct opened_file){.descriptor = -1, .is_absent = descriptor < 0 && errno == ENOENT};
    if (descriptor < 0)
        return trace_fail("cannot open %s: %s", path, strerror(errno));
    if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode)) {
        close(descriptor);
        return trace_fail("%s is not a regular file", path);
    }
    *file = (struct opened_file){descriptor, facts.st_size, false};
    return TRACE_OK;
}

trace_status file_read_whole(const char *path, byte_array *bytes)
{
    struct stat facts;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = -1;
    if (file >= 0 && fstat(file, &facts) == 0 &&
        array_reserve(bytes, (size_t)facts.st_size + 1) == TRACE_OK)
        size = file_read_at(file, bytes->items, facts.st_size, 0);
    trace_status status =
        size < 0 ? trace_fail("cannot read %s: %s", path, strerror(errno)) : TRACE_OK;
    bytes->count = size < 0 ? 0 : size;
    if (file >= 0)
        close(file);
    return status;
}

bool file_sync_descriptor(int file)
{
    while (fsync(file) != 0)
        if (errno != EINTR)
            return errno == EINVAL || errno == ENOTSUP || errno == ENOSYS;
    return true;
}

bool file_sync(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    bool synced = file_sync_descriptor(file);
    int error = errno;
    close(file);
    errno = error;
    return synced;
}

static bool remove_entry(int parent, const char *name, const dev_t *device);

/* Returns whether it removed any. Not through readdir(), which allocates. */
static bool remove_entries(int folder, dev_t device)
{
    struct dirent64 buffer[4];
    bool removed = false;
    lseek(folder, 0, SEEK_SET);
    for (long size; (size = syscall(SYS_getdents64, folder, buffer, sizeof buffer)) > 0;) {
        for (const char *at = (char *)buffer; at < (char *)buffer + size;) {
            const char *name = at + offsetof(struct dirent64, d_name);
            if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
                removed |= remove_entry(folder, name, &device);
            at += ((const struct dirent64 *)at)->d_reclen;
        }
    }
    return removed;
}

static bool remove_entry(int parent, const char *name, const dev_t *device)
{
    struct stat facts;
    if (unlinkat(parent, name, 0) == 0)
        return true;
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return false;
    /* A listing may skip entries while others vanish, and a writer may add a last one. */
    if (fstat(folder, &facts) == 0 && (!device || facts.st_dev == *device))
        while (remove_entries(folder, facts.st_dev))
            continue;
    close(folder);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool file_remove_tree(const char *path)
{
    return remove_entry(AT_FDCWD, path, NULL) || errno == ENOENT;
}

const char *file_join(char path[PATH_MAX], const char *folder, const char *name)
{
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
        path[0] = '\0';
    return path;
}

const char *file_parent(char parent[PATH_MAX], const char *path)
{
    snprintf(parent, PATH_MAX, "%s", path);
    const char *folder = dirname(parent);
    return memmove(parent, folder, strlen(folder) + 1);
}
