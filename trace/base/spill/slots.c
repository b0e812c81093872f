#include "trace/base/spill/slots.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "trace/base/array.h"
#include "trace/base/files.h"
#include "trace/base/leftovers.h"
#include "trace/base/scratch.h"

enum { FOLDERS = 3, INDEX_BITS = 30, SLOTS_AT_ONCE = 8, SHARE_LEFT_FREE = 20 };
enum { CACHED_PIECE = 1 << 17 };

struct slot_file {
    const char *folder;
    int descriptor;
    uint32_t used, count;
    uint64_t blocks_to_leave; /* for the machine's other users */
};

static struct {
    struct slot_file files[FOLDERS];
    unsigned file_count, folders_tried;
    bool last_is_full, are_exhausted;
    ARRAY(uint32_t) returned;
    char shortage[TRACE_ERROR_SIZE / 2];
} slots;

static const char *folder_at(unsigned index)
{
    return index == 0 ? getenv("TMPDIR") : index == 1 ? "/tmp" : "/var/tmp";
}

static bool pass_over(const char *folder, const char *cause)
{
    size_t length = strlen(slots.shortage);
    snprintf(slots.shortage + length, sizeof slots.shortage - length, "%s%s: %s",
             length ? "; " : "", folder, cause);
    return false;
}

/* NFS has no O_TMPFILE, but removes a file that was unlinked once it is closed. */
static int open_unnamed(const char *folder)
{
    int descriptor = open(folder, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor >= 0)
        return descriptor;
    char path[PATH_MAX];
    file_join(path, folder, "mpitrace-scratch-XXXXXX");
    leftovers_begin_step();
    if ((descriptor = mkostemp(path, O_CLOEXEC)) >= 0)
        unlink(path);
    leftovers_end_step();
    return descriptor;
}

/* In the place of a standard stream that was closed, a file would get what is printed. */
static int move_above_streams(int descriptor)
{
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    return moved;
}

/* A second file on a file system that is full would only take what was left for others. */
static bool is_in_use(const char *folder)
{
    struct stat wanted, used;
    for (unsigned i = 0; i < slots.file_count; i++)
        if (stat(folder, &wanted) == 0 && fstat(slots.files[i].descriptor, &used) == 0 &&
            wanted.st_dev == used.st_dev)
            return true;
    return false;
}

static bool add_file(const char *folder)
{
    struct statfs system;
    if (!folder || !*folder || is_in_use(folder))
        return false;
    if (statfs(folder, &system) != 0)
        return pass_over(folder, strerror(errno));
    if (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC)
        return pass_over(folder, "it is in memory");
    int descriptor = move_above_streams(open_unnamed(folder));
    if (descriptor < 0)
        return pass_over(folder, strerror(errno));
    slots.files[slots.file_count++] = (struct slot_file){
        folder, descriptor, .blocks_to_leave = system.f_bavail / SHARE_LEFT_FREE};
    return true;
}

/* Where room can be reserved, a full disk is an error here, and not a SIGBUS later. */
static bool grow(struct slot_file *file, size_t slot_size)
{
    struct statfs system;
    off_t size = (off_t)(file->count * slot_size), more = (off_t)(SLOTS_AT_ONCE * slot_size);
    if (fstatfs(file->descriptor, &system) == 0 && system.f_bavail < file->blocks_to_leave)
        return pass_over(file->folder, strerror(ENOSPC));
    int result;
    while ((result = fallocate(file->descriptor, 0, size, more)) != 0 && errno == EINTR)
        continue;
    if (result != 0 && (errno != EOPNOTSUPP || ftruncate(file->descriptor, size + more) != 0))
        return pass_over(file->folder, strerror(errno));
    file->count += SLOTS_AT_ONCE;
    return true;
}

/*
 * The kernel caches a file in pieces as large as the writes that made them, if it can, and mapping
 * costs by the piece. Should a write fail, so will the first use of that page.
 */
static void write_zeros(const struct slot_file *file, size_t slot_size)
{
    static char zeros[CACHED_PIECE];
    for (size_t at = 0; at < slot_size; at += sizeof zeros)
        (void)file_write_at(file->descriptor, zeros, sizeof zeros, file->used * slot_size + at);
}

uint32_t slots_take(size_t size)
{
    if (slots.returned.count)
        return slots.returned.items[--slots.returned.count];
    for (;;) {
        if (slots.file_count && !slots.last_is_full) {
            struct slot_file *file = &slots.files[slots.file_count - 1];
            if (file->used < file->count || grow(file, size)) {
                write_zeros(file, size);
                return slots.file_count << INDEX_BITS | file->used++;
            }
        }
        slots.last_is_full = true;
        if (slots.folders_tried == FOLDERS) {
            slots.are_exhausted = true;
            return NO_SLOT;
        }
        slots.last_is_full = !add_file(folder_at(slots.folders_tried++));
    }
}

/* Without memory to list it, the slot stays unused. */
void slots_give_back(uint32_t slot)
{
    (void)array_push(&slots.returned, slot);
}

int slot_file(uint32_t slot)
{
    return slots.files[(slot >> INDEX_BITS) - 1].descriptor;
}

const char *slot_folder(uint32_t slot)
{
    return slots.files[(slot >> INDEX_BITS) - 1].folder;
}

uint32_t slot_index(uint32_t slot)
{
    return slot & ((1U << INDEX_BITS) - 1);
}

const char *slots_folder(void)
{
    return slots.file_count ? slots.files[slots.file_count - 1].folder : "";
}

const char *slots_shortage(void)
{
    return slots.are_exhausted ? slots.shortage : NULL;
}

/* This reports an error anywhere in the file, and starts no writing. */
trace_status slots_check(void)
{
    for (unsigned i = 0; i < slots.file_count; i++)
        if (sync_file_range(slots.files[i].descriptor, 0, 1, SYNC_FILE_RANGE_WAIT_BEFORE) != 0 &&
            (errno == EIO || errno == ENOSPC || errno == EDQUOT))
            return scratch_fail(slots.files[i].folder);
    return TRACE_OK;
}
