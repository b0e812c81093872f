#include "pmpi/record/journal.h"

#include <stdatomic.h>
#include <string.h>

#include "pmpi/guest/isolated.h"
#include "pmpi/record/live.h"
#include "pmpi/record/settings.h"

static struct rank_file blocks = {.opened.descriptor = -1};
static _Atomic uint64_t blocks_size;
static atomic_int stop_cause;

/* Both headers have their checksum just before the part that it covers. */
static uint32_t checksum_after(const uint32_t *checksum, const void *header_end)
{
    return isolated->checksum(0, (const uint8_t *)(checksum + 1),
                              (const char *)header_end - (const char *)(checksum + 1));
}

int journal_create(const struct rank_place *place, struct journal_header *header)
{
    memcpy(header->magic, JOURNAL_MAGIC, sizeof header->magic);
    header->version = JOURNAL_VERSION;
    header->checksum = checksum_after(&header->checksum, header + 1);
    int error = rank_file_create(&blocks, place, false);
    if (!error) {
        rank_file_lock(&blocks);
        blocks_size = sizeof *header;
        error =
            rank_file_write(&blocks, 0, (struct iovec){header, sizeof *header}, (struct iovec){0});
    }
    if (!error)
        error = live_create(place);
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
    live_close(false);
    rank_file_close(&blocks, true);
}

void journal_close(bool is_whole)
{
    if (!is_whole)
        live_close(true);
    int error = rank_file_close(&blocks, false);
    if (error && !stop_cause)
        stop_cause = error;
    live_close(error != 0);
}

void journal_forget(void)
{
    live_forget();
    rank_file_close(&blocks, false);
}

bool journal_append(const struct journal_block *block, uint32_t size)
{
    if (stop_cause || !journal_is_open())
        return false;
    struct journal_block header = *block;
    header.size = size;
    header.copy = JOURNAL_COPY_NONE;
    header.checksum = isolated->checksum(checksum_after(&header.checksum, &header + 1),
                                         (const uint8_t *)(block + 1), size);
    uint64_t offset = atomic_fetch_add(&blocks_size, sizeof header + size);
    int error = offset + sizeof header + size > settings.max_size
                    ? JOURNAL_AT_MAX_SIZE
                    : rank_file_write(&blocks, offset, (struct iovec){&header, sizeof header},
                                      (struct iovec){(void *)(block + 1), size});
    if (!error)
        return true;
    /* The block is still whole in its slot, so a torn copy would only look like damage. */
    if (error == ENOSPC || error == EDQUOT)
        rank_file_resize(&blocks, offset);
    stop_cause = error;
    return false;
}

int journal_stop_cause(void)
{
    return stop_cause;
}
