#include "pmpi/record/journal.h"

#include <stdatomic.h>
#include <string.h>

#include "pmpi/guest/isolated.h"
#include "pmpi/record/bounded.h"
#include "pmpi/record/live.h"
#include "pmpi/record/stream.h"
#include "trace/base/order.h"

static struct rank_file blocks = {.opened.descriptor = -1};
static atomic_int stop_cause;

/* Both headers have their checksum just before the part that it covers. */
static uint32_t checksum_after(const uint32_t *checksum, const void *header_end)
{
    return isolated->checksum(0, (const uint8_t *)(checksum + 1),
                              (const char *)header_end - (const char *)(checksum + 1));
}

static uint32_t checksum_of(const struct journal_block *head, const void *records)
{
    return isolated->checksum(checksum_after(&head->checksum, head + 1), records, head->size);
}

static int write_block(uint64_t offset, const struct journal_block *head, const void *records)
{
    struct journal_block sealed = *head;
    sealed.checksum = checksum_of(head, records);
    return rank_file_write(&blocks, offset, (struct iovec){&sealed, sizeof sealed},
                           (struct iovec){(void *)records, head->size});
}

static int read_block(uint64_t offset, struct journal_block *head, void *records, uint32_t size)
{
    int error = rank_file_read(&blocks, offset, (struct iovec){head, sizeof *head},
                               (struct iovec){records, size});
    return error || (head->size == size && head->checksum == checksum_of(head, records)) ? error
                                                                                         : EIO;
}

static void erase(uint64_t offset, uint64_t size)
{
    static char zeros[JOURNAL_SLOT_SIZE];
    for (uint64_t done = 0; done < size; done += sizeof zeros)
        if (rank_file_write(&blocks, offset + done,
                            (struct iovec){zeros, earlier(size - done, sizeof zeros)},
                            (struct iovec){0}))
            break;
}

static void cut_file(uint64_t size)
{
    rank_file_resize(&blocks, size);
}

static const struct budget_host host = {write_block, read_block, erase, streams_copy_each_block};

int journal_create(const struct rank_place *place, struct journal_header *header)
{
    memcpy(header->magic, JOURNAL_MAGIC, sizeof header->magic);
    header->version = JOURNAL_VERSION;
    header->checksum = checksum_after(&header->checksum, header + 1);
    int error = rank_file_create(&blocks, place, false);
    if (!error) {
        rank_file_lock(&blocks);
        bounded_open(&host, sizeof *header);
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

bool journal_append(const struct journal_block *block, uint32_t size, bool ends_between_calls)
{
    if (stop_cause || !journal_is_open())
        return false;
    struct journal_block header = *block;
    header.size = size;
    header.copy = JOURNAL_COPY_NONE;
    int error = bounded_append(
        &(struct budget_block){&header, block + 1, clock_now(), ends_between_calls}, cut_file);
    if (error)
        stop_cause = error;
    return !error;
}

void journal_complete(void)
{
    int error = stop_cause ? 0 : bounded_finish();
    if (error)
        stop_cause = error;
}

int journal_stop_cause(void)
{
    return stop_cause;
}
