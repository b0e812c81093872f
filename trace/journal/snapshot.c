#include "trace/journal/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "trace/base/files.h"

/* A running rank writes its live file every second. Clocks and file servers may lag. */
enum { RECENT_SECONDS = 10 };

static int copies = -1, open_error;
static _Atomic uint64_t copies_size;

bool journal_may_be_overwritten(const struct journal *journal)
{
    char host[sizeof journal->header.host] = "";
    struct stat live;
    if (!journal->is_bounded || !journal->has_live_file)
        return false;
    gethostname(host, sizeof host - 1);
    if (journal->lock == JOURNAL_LOCKED ||
        (journal->lock == JOURNAL_UNLOCKED && strcmp(host, journal->header.host) == 0))
        return journal->lock == JOURNAL_LOCKED;
    return fstat(journal->live_file.descriptor, &live) == 0 &&
           live.st_mtime + RECENT_SECONDS > time(NULL);
}

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static void open_copies(void)
{
    char path[PATH_MAX];
    file_join(path, temporary_folder(), "mpitrace-snapshot-XXXXXX");
    copies = mkostemp(path, O_CLOEXEC);
    open_error = errno;
    if (copies >= 0)
        unlink(path);
}

static trace_status fail(int error)
{
    return trace_fail("cannot copy a running job's journals into %s: %s; set TMPDIR to another "
                      "folder",
                      temporary_folder(), strerror(error));
}

struct block_copier {
    struct journal *journal;
    uint8_t *buffer;
    bool is_whole;
};

static trace_status copy_extents(struct block_copier *copier, struct journal_stream *stream,
                                 struct journal_extent *extents, size_t first, size_t end)
{
    for (size_t i = first; i < end && copier->is_whole; i++) {
        struct journal_extent *extent = &extents[i];
        if (extent->is_stretch || extent->is_copied)
            continue;
        TRACE_TRY(journal_read_if_there(copier->journal, stream, extent, copier->buffer,
                                        &copier->is_whole));
        if (!copier->is_whole)
            break;
        size_t size = sizeof(struct journal_block) + extent->size;
        uint64_t offset = atomic_fetch_add(&copies_size, size);
        if (!file_write_at(copies, copier->buffer, size, offset))
            return fail(errno);
        if (journal_tail_of(stream, extent))
            stream->tail->block = offset;
        extent->offset = offset;
        extent->is_copied = true;
    }
    return TRACE_OK;
}

/* In the order in which the writer replaces them: its slots, its totals, its latest blocks. */
static trace_status copy_streams(struct block_copier *copier)
{
    enum { SLOTS, PARTS, LATEST, REST };
    for (int round = SLOTS; round <= REST; round++)
        for (size_t i = 0; i < copier->journal->streams.count; i++) {
            struct journal_stream *stream = &copier->journal->streams.items[i];
            size_t count = stream->blocks.count, first = round == REST ? 0 : count - 1;
            while (round == LATEST && first && !stream->blocks.items[first].is_stretch)
                first--;
            TRACE_TRY(
                round == PARTS
                    ? copy_extents(copier, stream, stream->parts.items, 0, stream->parts.count)
                    : copy_extents(copier, stream, stream->blocks.items, first, count));
        }
    return TRACE_OK;
}

trace_status journal_copy_blocks(struct journal *journal, bool *is_whole)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_copies);
    if (copies < 0)
        return fail(open_error);
    struct block_copier copier = {journal, malloc(JOURNAL_MAX_BLOCK_SIZE), true};
    trace_status status = copier.buffer ? copy_streams(&copier) : trace_no_memory();
    free(copier.buffer);
    *is_whole = copier.is_whole;
    return status;
}

trace_status journal_read_copy(const struct journal_extent *extent, uint8_t *buffer)
{
    ssize_t size = sizeof(struct journal_block) + extent->size;
    errno = EIO;
    return file_read_at(copies, buffer, size, extent->offset) == size ? TRACE_OK : fail(errno);
}
