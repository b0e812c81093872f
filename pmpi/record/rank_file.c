#include "pmpi/record/rank_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "pmpi/record/usage.h"
#include "trace/journal/format.h"

int rank_file_create(struct rank_file *file, const char *directory, uint32_t rank,
                     const char *suffix)
{
    if (snprintf(file->path, sizeof file->path, "%s/" JOURNAL_FOLDER "/%u%s", directory, rank,
                 suffix) >= PATH_MAX)
        return ENAMETOOLONG;
    return guest_file_open(&file->opened, file->path, O_RDWR | O_CREAT | O_EXCL);
}

/* Exceeding `ulimit -f` raises SIGXFSZ. */
static int check_size_limit(uint64_t end)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && end > limit.rlim_cur ? EFBIG : 0;
}

int rank_file_write(int descriptor, uint64_t offset, struct iovec first, struct iovec second)
{
    struct iovec parts[] = {first, second};
    int error = check_size_limit(offset + first.iov_len + second.iov_len);
    while (!error && parts[0].iov_len + parts[1].iov_len) {
        size_t wanted = parts[0].iov_len + parts[1].iov_len;
        usage_count_written(wanted);
        ssize_t written = pwritev(descriptor, parts, 2, offset);
        usage_count_written((written > 0 ? written : 0) - wanted);
        if (written <= 0 && errno != EINTR)
            error = written ? errno : EIO;
        for (int i = 0; i < 2 && written > 0; i++) {
            size_t done = (size_t)written < parts[i].iov_len ? (size_t)written : parts[i].iov_len;
            parts[i] = (struct iovec){(char *)parts[i].iov_base + done, parts[i].iov_len - done};
            offset += done;
            written -= done;
        }
    }
    return error;
}

int rank_file_resize(int descriptor, uint64_t size)
{
    int error = check_size_limit(size);
    while (!error && ftruncate(descriptor, size) != 0)
        error = errno == EINTR ? 0 : errno;
    return error;
}

int rank_file_close(struct rank_file *file, bool remove)
{
    if (file->opened.descriptor < 0)
        return 0;
    int error = guest_file_close(&file->opened);
    if (remove)
        unlink(file->path);
    return error;
}
