#include "trace/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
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

static int remove_entry(const char *path, const struct stat *facts, int type, struct FTW *place)
{
    (void)facts, (void)type, (void)place;
    remove(path);
    return 0;
}

void file_remove_tree(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

const char *file_join(char path[PATH_MAX], const char *folder, const char *name)
{
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
        path[0] = '\0';
    return path;
}
