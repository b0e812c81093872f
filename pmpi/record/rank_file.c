#include "pmpi/record/rank_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "pmpi/record/usage.h"

int rank_file_create(struct rank_file *file, const struct rank_place *place, bool is_live)
{
    const struct node_header *node = place->node;
    const char *suffix = node ? NODE_SUFFIX : is_live ? JOURNAL_LIVE_SUFFIX : JOURNAL_SUFFIX;
    if (snprintf(file->path, sizeof file->path, "%s/" JOURNAL_FOLDER "/%u%s", place->directory,
                 node ? node->node : place->rank, suffix) >= PATH_MAX)
        return ENAMETOOLONG;
    file->part = node ? node_find_part(node, place->index, is_live) : (struct node_part){0};
    return guest_file_open(&file->opened, file->path, node ? O_RDWR : O_RDWR | O_CREAT | O_EXCL);
}

/* Where locks are refused, only the monitor's records tell the merger that we run. */
void rank_file_lock(const struct rank_file *file)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = file->part.start, .l_len = file->part.room};
    fcntl(file->opened.descriptor, F_OFD_SETLK, &lock);
}

/* Exceeding `ulimit -f` raises SIGXFSZ. */
static int check_size_limit(uint64_t end)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && end > limit.rlim_cur ? EFBIG : 0;
}

/* Takes what a call has transferred off both parts. Returns its errno, except for EINTR. */
static int advance(struct iovec parts[2], uint64_t *position, ssize_t count)
{
    if (count <= 0)
        return !count ? EIO : errno == EINTR ? 0 : errno;
    *position += count;
    for (int i = 0; i < 2; i++) {
        size_t done = (size_t)count < parts[i].iov_len ? (size_t)count : parts[i].iov_len;
        parts[i] = (struct iovec){(char *)parts[i].iov_base + done, parts[i].iov_len - done};
        count -= done;
    }
    return 0;
}

int rank_file_write_through(int descriptor, uint64_t position, struct iovec first,
                            struct iovec second)
{
    struct iovec parts[] = {first, second};
    int error = check_size_limit(position + first.iov_len + second.iov_len);
    while (!error && parts[0].iov_len + parts[1].iov_len) {
        size_t wanted = parts[0].iov_len + parts[1].iov_len;
        usage_count_written(wanted);
        ssize_t written = pwritev(descriptor, parts, 2, position);
        usage_count_written((written > 0 ? written : 0) - wanted);
        error = advance(parts, &position, written);
    }
    return error;
}

/* The program may have closed our descriptor, and opened a file of its own under that number. */
int rank_file_write(const struct rank_file *file, uint64_t offset, struct iovec first,
                    struct iovec second)
{
    if (file->part.room && offset + first.iov_len + second.iov_len > file->part.room)
        return EFBIG;
    return guest_file_is_open(&file->opened)
               ? rank_file_write_through(file->opened.descriptor, file->part.start + offset, first,
                                         second)
               : EBADF;
}

int rank_file_read(const struct rank_file *file, uint64_t offset, struct iovec first,
                   struct iovec second)
{
    if (!guest_file_is_open(&file->opened))
        return EBADF;
    struct iovec parts[] = {first, second};
    uint64_t position = file->part.start + offset;
    int error = 0;
    usage_count_read(first.iov_len + second.iov_len);
    while (!error && parts[0].iov_len + parts[1].iov_len)
        error = advance(parts, &position, preadv(file->opened.descriptor, parts, 2, position));
    return error;
}

static int write_mark(const struct rank_file *file, int descriptor, uint32_t mark)
{
    return rank_file_write_through(descriptor, file->part.mark, (struct iovec){&mark, sizeof mark},
                                   (struct iovec){0});
}

int rank_file_resize(const struct rank_file *file, uint64_t size)
{
    return guest_file_is_open(&file->opened)
               ? rank_file_resize_through(file, file->opened.descriptor, size)
               : EBADF;
}

int rank_file_resize_through(const struct rank_file *file, int descriptor, uint64_t size)
{
    if (file->part.start)
        return file->part.mark ? write_mark(file, descriptor, size % JOURNAL_SLOT_SIZE) : 0;
    int error = check_size_limit(size);
    while (!error && ftruncate(descriptor, size) != 0)
        error = errno == EINTR ? 0 : errno;
    return error;
}

int rank_file_close(struct rank_file *file, bool remove)
{
    if (file->opened.descriptor < 0)
        return 0;
    if (remove && file->part.mark && guest_file_is_open(&file->opened))
        write_mark(file, file->opened.descriptor, NODE_LIVE_REMOVED);
    int error = guest_file_close(&file->opened);
    if (remove && !file->part.start)
        unlink(file->path);
    return error;
}
