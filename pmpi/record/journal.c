#include "pmpi/record/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "pmpi/guest/guest.h"
#include "pmpi/guest/isolated.h"
#include "pmpi/record/settings.h"
#include "pmpi/record/usage.h"

struct journal_file {
    struct guest_file opened;
    _Atomic uint64_t size;
    char path[PATH_MAX];
};

static struct journal_file blocks = {.opened.descriptor = -1}, live = {.opened.descriptor = -1};
static atomic_int stop_cause;

static int file_create(struct journal_file *file, const char *directory, uint32_t rank,
                       const char *suffix)
{
    if (snprintf(file->path, sizeof file->path, "%s/" JOURNAL_FOLDER "/%u%s", directory, rank,
                 suffix) >= PATH_MAX)
        return ENAMETOOLONG;
    file->size = 0;
    return guest_file_open(&file->opened, file->path, O_RDWR | O_CREAT | O_EXCL);
}

/* Returns an errno unless the file may grow to `end`. Exceeding `ulimit -f` raises SIGXFSZ. */
static int file_may_reach(const struct journal_file *file, uint64_t end)
{
    struct rlimit limit;
    if (!guest_file_is_open(&file->opened))
        return EBADF;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && end > limit.rlim_cur ? EFBIG : 0;
}

static int file_write(const struct journal_file *file, uint64_t offset, struct iovec first,
                      struct iovec second)
{
    struct iovec parts[] = {first, second};
    int error = file_may_reach(file, offset + first.iov_len + second.iov_len);
    while (!error && parts[0].iov_len + parts[1].iov_len) {
        size_t wanted = parts[0].iov_len + parts[1].iov_len;
        usage_count_written(wanted);
        ssize_t written = pwritev(file->opened.descriptor, parts, 2, offset);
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

static void file_close(struct journal_file *file, bool remove)
{
    if (file->opened.descriptor < 0)
        return;
    guest_file_close(&file->opened);
    if (remove)
        unlink(file->path);
}

/* Both headers have their checksum just before the part that it covers. */
static uint32_t checksum_after(const uint32_t *checksum, const void *header_end)
{
    return isolated->checksum(0, (const uint8_t *)(checksum + 1),
                              (const char *)header_end - (const char *)(checksum + 1));
}

int journal_create(const char *directory, struct journal_header *header)
{
    memcpy(header->magic, JOURNAL_MAGIC, sizeof header->magic);
    header->version = JOURNAL_VERSION;
    header->checksum = checksum_after(&header->checksum, header + 1);
    int error = file_create(&blocks, directory, header->rank, JOURNAL_SUFFIX);
    if (!error) {
        /* Where locks are refused, only the monitor's records tell the merger that we run. */
        fcntl(blocks.opened.descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
        blocks.size = sizeof *header;
        error = file_write(&blocks, 0, (struct iovec){header, sizeof *header}, (struct iovec){0});
    }
    if (!error)
        error = file_create(&live, directory, header->rank, JOURNAL_LIVE_SUFFIX);
    if (error)
        journal_discard();
    return error;
}

bool journal_is_open(void)
{
    return blocks.opened.descriptor >= 0;
}

void journal_discard(void)
{
    file_close(&live, true);
    file_close(&blocks, true);
}

void journal_close(bool keep_live)
{
    file_close(&live, !keep_live);
    file_close(&blocks, false);
}

int journal_extend_slot(uint64_t offset, size_t from, size_t to)
{
    static char zeros[JOURNAL_SLOT_SIZE];
    return file_write(&live, offset + from, (struct iovec){zeros, to - from}, (struct iovec){0});
}

int journal_map_slot(struct journal_slot *slot, size_t size, uint64_t *offset)
{
    *offset = live.size;
    int error = file_may_reach(&live, *offset + JOURNAL_SLOT_SIZE);
    if (error)
        return error;
    if (ftruncate(live.opened.descriptor, *offset + JOURNAL_SLOT_SIZE) != 0)
        return errno;
    void *mapping = mmap(NULL, JOURNAL_SLOT_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
                         live.opened.descriptor, *offset);
    error = mapping == MAP_FAILED
                ? errno
                : file_write(&live, *offset, (struct iovec){slot, size}, (struct iovec){0});
    /* Not through libc: UCX hooks its mremap(), and drops the last argument. */
    if (!error && syscall(SYS_mremap, mapping, (size_t)JOURNAL_SLOT_SIZE, (size_t)JOURNAL_SLOT_SIZE,
                          (long)(MREMAP_MAYMOVE | MREMAP_FIXED), slot) == -1)
        error = errno;
    if (!error) {
        live.size += JOURNAL_SLOT_SIZE;
        return 0;
    }
    if (mapping != MAP_FAILED)
        munmap(mapping, JOURNAL_SLOT_SIZE);
    (void)!ftruncate(live.opened.descriptor, *offset);
    return error;
}

bool journal_append(const struct journal_block *block, uint32_t size)
{
    if (stop_cause || !journal_is_open())
        return false;
    struct journal_block header = *block;
    header.size = size;
    header.checksum = isolated->checksum(checksum_after(&header.checksum, &header + 1),
                                         (const uint8_t *)(block + 1), size);
    uint64_t offset = atomic_fetch_add(&blocks.size, sizeof header + size);
    int error = offset + sizeof header + size > settings.max_size
                    ? JOURNAL_AT_MAX_SIZE
                    : file_write(&blocks, offset, (struct iovec){&header, sizeof header},
                                 (struct iovec){(void *)(block + 1), size});
    if (!error)
        return true;
    /* The block is still whole in its slot, so a torn copy would only look like damage. */
    if (error == ENOSPC || error == EDQUOT)
        (void)!ftruncate(blocks.opened.descriptor, offset);
    stop_cause = error;
    return false;
}

int journal_stop_cause(void)
{
    return stop_cause;
}
