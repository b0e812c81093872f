#include "trace/journal/journal.h"

#include <string.h>
#include <time.h>

#include "trace/base/order.h"
#include "trace/journal/checksum.h"
#include "trace/journal/manifest.h"
#include "trace/journal/snapshot.h"

enum { HEAD_SIZE = sizeof(struct journal_block), ANY_KIND = 0 };

/* The header's checksum does not cover the version, so a higher one is taken for damage. */
enum { HIGHEST_LIKELY_VERSION = 255 };

/* What is taken back is the begins of tiny constructs within each other, at a few bytes each. */
enum { TAIL_SIZE = 2048 };

/* For a journal that changes faster than it can be read. */
enum { FEWEST_ATTEMPTS = 4, PATIENCE_SECONDS = 5 };

/* Bytes between intact blocks, with what looks like their header. */
struct damaged_range {
    uint64_t offset, size;
    struct journal_block head;
};

struct block_scan {
    struct journal *journal;
    struct map stream_numbers;
    ARRAY(struct damaged_range) damage;
    uint8_t *buffer;
    struct map *checked; /* the checksums that an earlier scan found right, by offset; or NULL */
    uint64_t scanned;    /* the end of the last intact block */
};

bool journal_parse_name(const char *name, const char *suffix, uint32_t *rank)
{
    size_t digits = strspn(name, "0123456789");
    if (digits == 0 || digits > 9 || (digits > 1 && name[0] == '0') ||
        strcmp(name + digits, suffix) != 0)
        return false;
    *rank = strtoul(name, NULL, 10);
    return true;
}

static trace_status cannot_read(const struct journal *journal, const char *suffix)
{
    journal_file_fail(&journal->file, journal->folder, journal->rank, suffix);
    return TRACE_FAILED;
}

static trace_status open_file(const struct journal *journal, const char *suffix,
                              struct journal_file *file)
{
    return journal_file_open(file, journal->folder, journal->rank, suffix);
}

trace_status journal_open_files(struct journal *journal)
{
    if (journal->state != JOURNAL_VALID)
        return TRACE_OK;
    TRACE_TRY(open_file(journal, JOURNAL_SUFFIX, &journal->file));
    if (journal->file.descriptor < 0)
        return cannot_read(journal, JOURNAL_SUFFIX);
    return journal->has_live_file ? open_file(journal, JOURNAL_LIVE_SUFFIX, &journal->live_file)
                                  : TRACE_OK;
}

void journal_close_files(struct journal *journal)
{
    journal_file_close(&journal->file);
    journal_file_close(&journal->live_file);
}

void journal_stream_free(struct journal_stream *stream)
{
    array_free(&stream->blocks);
    array_free(&stream->stretches);
    array_free(&stream->parts);
    free(stream->slot);
    free(stream->tail);
}

void journal_free(struct journal *journal)
{
    for (size_t i = 0; i < journal->streams.count; i++)
        journal_stream_free(&journal->streams.items[i]);
    array_free(&journal->streams);
}

static uint32_t checksum_after(const void *whole, size_t checksum_offset, size_t size)
{
    size_t skipped = checksum_offset + sizeof(uint32_t);
    return journal_checksum(0, (const uint8_t *)whole + skipped, size - skipped);
}

static trace_status read_header(const char *folder, uint32_t rank, struct journal *journal)
{
    *journal = (struct journal){
        .folder = folder, .rank = rank, .file.descriptor = -1, .live_file.descriptor = -1};
    TRACE_TRY(open_file(journal, JOURNAL_SUFFIX, &journal->file));
    if (journal->file.descriptor < 0)
        TRACE_TRY(journal_file_find_parts(folder, rank, &journal->file, &journal->live_file));
    if (journal->file.part.start)
        TRACE_TRY(open_file(journal, JOURNAL_SUFFIX, &journal->file));
    if (journal->file.descriptor < 0)
        return TRACE_OK;
    struct journal_header *header = &journal->header;
    journal->file_size = journal_file_size(&journal->file);
    ssize_t size = journal_file_read(&journal->file, header, sizeof *header, 0);
    if (size < 0)
        return cannot_read(journal, JOURNAL_SUFFIX);
    journal->state = JOURNAL_UNREADABLE;
    bool has_magic = memcmp(header->magic, JOURNAL_MAGIC, sizeof header->magic) == 0;
    if (has_magic && header->version > JOURNAL_VERSION && header->version <= HIGHEST_LIKELY_VERSION)
        return trace_fail("%s/%u" JOURNAL_SUFFIX " has format version %u, and this mpitrace reads "
                          "up to %d: use the newer mpitrace that wrote it",
                          folder, rank, header->version, JOURNAL_VERSION);
    if (size == sizeof *header &&
        header->checksum ==
            checksum_after(header, offsetof(struct journal_header, checksum), sizeof *header))
        journal->state =
            header->rank == rank && rank < header->ranks ? JOURNAL_VALID : JOURNAL_UNREADABLE;
    else
        journal->has_damaged_header = true;
    header->host[sizeof header->host - 1] = '\0';
    return TRACE_OK;
}

trace_status journal_identify(const char *folder, uint32_t rank, struct journal *journal)
{
    trace_status status = read_header(folder, rank, journal);
    journal_close_files(journal);
    return status;
}

static bool head_is_plausible(const struct journal_block *head)
{
    return head->magic == JOURNAL_BLOCK_MAGIC && head->size <= JOURNAL_SLOT_SIZE &&
           head->thread < JOURNAL_MAX_THREADS;
}

/* For a block that no checksum vouches for. */
static bool head_is_known(const struct journal_block *head)
{
    return head_is_plausible(head) && head->stream_kind >= JOURNAL_STREAM_DEFINITIONS &&
           head->stream_kind <= JOURNAL_STREAM_MONITOR;
}

bool journal_block_is_intact(const uint8_t *bytes, size_t size)
{
    struct journal_block head;
    if (size < HEAD_SIZE)
        return false;
    memcpy(&head, bytes, HEAD_SIZE);
    return head_is_plausible(&head) && HEAD_SIZE + head.size <= size &&
           head.checksum == checksum_after(bytes, offsetof(struct journal_block, checksum),
                                           HEAD_SIZE + head.size);
}

static uint64_t stream_key(uint32_t kind, uint32_t thread)
{
    return (uint64_t)thread << 32 | kind;
}

static bool head_is_of(const void *bytes, const struct journal_stream *stream,
                       const struct journal_extent *extent)
{
    const struct journal_block *head = bytes;
    return head->magic == JOURNAL_BLOCK_MAGIC &&
           head->stream_kind == stream->kind + (extent->is_piece ? JOURNAL_PIECE_OF : 0) &&
           head->thread == stream->thread && head->sequence == extent->sequence;
}

/* Shortens a slot's block to the bytes that are the same before and after a look at its size. */
static trace_status keep_tail(const struct journal *journal, struct journal_stream *stream,
                              struct journal_extent *extent)
{
    uint8_t before[TAIL_SIZE], after[TAIL_SIZE];
    struct journal_block head = {0};
    uint32_t wanted = earlier(extent->size, TAIL_SIZE), start = extent->size - wanted, size = 0;
    uint64_t offset = extent->offset + HEAD_SIZE + start;
    /* If the block has moved to the journal, the next look there finds it. */
    if (journal_file_read(&journal->live_file, before, wanted, offset) != wanted ||
        journal_file_read(&journal->live_file, &head, HEAD_SIZE, extent->offset) != HEAD_SIZE ||
        journal_file_read(&journal->live_file, after, wanted, offset) != wanted ||
        !head_is_of(&head, stream, extent))
        return TRACE_OK;
    while (size < wanted && start + size < head.size && before[size] == after[size])
        size++;
    free(stream->tail);
    if (!(stream->tail = malloc(sizeof *stream->tail + size)))
        return trace_no_memory();
    *stream->tail =
        (struct journal_tail){extent->offset, size, size < wanted || head.size != extent->size};
    memcpy(stream->tail->records, before, size);
    extent->size = start + size;
    return TRACE_OK;
}

/* Adds the stream if it is new. That moves the others. */
static trace_status find_or_add_stream(struct block_scan *scan, uint32_t kind, uint32_t thread,
                                       struct journal_stream **stream)
{
    struct journal *journal = scan->journal;
    uint64_t key = stream_key(kind, thread), number = map_get(&scan->stream_numbers, key);
    if (number == MAP_ABSENT) {
        number = journal->streams.count;
        TRACE_TRY(
            array_push(&journal->streams, (struct journal_stream){.kind = kind, .thread = thread}));
        TRACE_TRY(map_put(&scan->stream_numbers, key, number));
    }
    *stream = &journal->streams.items[number];
    return TRACE_OK;
}

/* `end` is that of its file. */
static trace_status add_block(struct block_scan *scan, const struct journal_block *head,
                              uint64_t offset, uint64_t end, const struct journal_slot *slot)
{
    struct journal *journal = scan->journal;
    struct journal_stream *stream;
    if (journal_is_manifest(head->stream_kind)) { /* its stream may have only pieces */
        journal->is_bounded = true;
        TRACE_TRY(find_or_add_stream(scan, head->stream_kind - JOURNAL_MANIFEST_OF, head->thread,
                                     &stream));
    }
    TRACE_TRY(find_or_add_stream(scan, head->stream_kind, head->thread, &stream));
    if (slot) {
        if (!stream->slot && !(stream->slot = malloc(sizeof *slot)))
            return trace_no_memory();
        *stream->slot = *slot;
    }
    uint32_t size = earlier(head->size, end - offset - HEAD_SIZE);
    struct journal_extent extent = {.offset = offset,
                                    .flush_begin = head->flush_begin,
                                    .flush_end = head->flush_end,
                                    .sequence = head->sequence,
                                    .size = size,
                                    .live = slot != NULL,
                                    .cut = size < head->size};
    if (slot && stream->kind == JOURNAL_STREAM_CALLS && !extent.cut)
        TRACE_TRY(keep_tail(journal, stream, &extent));
    return array_push(&stream->blocks, extent);
}

/* Reads the next block that is intact, from `*offset` on. `*found` is false at the file's end. */
static trace_status find_block(const struct journal *journal, uint8_t *buffer, uint64_t *offset,
                               bool *found)
{
    static const uint32_t magic = JOURNAL_BLOCK_MAGIC;
    for (;;) {
        struct journal_block head;
        ssize_t size = journal_file_read(&journal->file, &head, HEAD_SIZE, *offset);
        if (size == HEAD_SIZE)
            size = journal_file_read(&journal->file, buffer,
                                     HEAD_SIZE + (head_is_plausible(&head) ? head.size : 4096),
                                     *offset);
        if (size < 0)
            return cannot_read(journal, JOURNAL_SUFFIX);
        *found = journal_block_is_intact(buffer, size);
        if (*found || size < HEAD_SIZE) {
            *offset += *found ? 0 : size;
            return TRACE_OK;
        }
        const uint8_t *next = memmem(buffer + 1, size - 1, &magic, sizeof magic);
        *offset += next ? next - buffer : size - (ssize_t)sizeof magic + 1;
    }
}

static trace_status note_damage(struct block_scan *scan, uint64_t end)
{
    struct damaged_range damage = {.offset = scan->scanned, .size = end - scan->scanned};
    if (damage.size == 0 || scan->journal->is_bounded)
        return TRACE_OK;
    if (journal_file_read(&scan->journal->file, &damage.head, HEAD_SIZE, damage.offset) < 0)
        return cannot_read(scan->journal, JOURNAL_SUFFIX);
    return array_push(&scan->damage, damage);
}

/* Space is reused from its start, so a block whose header is as it was is almost surely whole. */
static trace_status find_block_again(struct block_scan *scan, uint64_t *offset, bool *found)
{
    const struct journal_block *head = (const void *)scan->buffer;
    uint64_t checksum = scan->checked ? map_get(scan->checked, *offset) : MAP_ABSENT;
    *found =
        checksum != MAP_ABSENT &&
        journal_file_read(&scan->journal->file, scan->buffer, HEAD_SIZE, *offset) == HEAD_SIZE &&
        head_is_plausible(head) && head->checksum == checksum;
    if (*found)
        return TRACE_OK;
    TRACE_TRY(find_block(scan->journal, scan->buffer, offset, found));
    return *found && scan->checked ? map_put(scan->checked, *offset, head->checksum) : TRACE_OK;
}

/* Lists the blocks that have been appended since the last scan. */
static trace_status scan_journal(struct block_scan *scan, uint32_t kind)
{
    for (bool found;;) {
        uint64_t offset = scan->scanned;
        TRACE_TRY(find_block_again(scan, &offset, &found));
        if (!found) {
            scan->journal->size = offset;
            return TRACE_OK;
        }
        TRACE_TRY(note_damage(scan, offset));
        const struct journal_block *head = (const void *)scan->buffer;
        if (kind == ANY_KIND || kind == head->stream_kind)
            TRACE_TRY(add_block(scan, head, offset, UINT64_MAX, NULL));
        scan->scanned = offset + HEAD_SIZE + head->size;
    }
}

/* Reads twice, since the writer may be setting up the slot's next block. */
static ssize_t read_slot(const struct journal_file *file, uint64_t offset,
                         struct journal_slot *slot)
{
    struct journal_slot before;
    ssize_t size = journal_file_read(file, slot, sizeof *slot, offset);
    do {
        before = *slot;
        if (size == sizeof *slot)
            size = journal_file_read(file, slot, sizeof *slot, offset);
    } while (size == sizeof *slot && (before.block.sequence != slot->block.sequence ||
                                      before.block.magic != slot->block.magic));
    return size;
}

static trace_status scan_slots(struct block_scan *scan, uint32_t kind)
{
    struct journal *journal = scan->journal;
    off_t file_size = journal_file_size(&journal->live_file);
    for (off_t offset = 0; offset < file_size; offset += JOURNAL_SLOT_SIZE) {
        struct journal_slot slot = {0};
        if (read_slot(&journal->live_file, offset, &slot) < 0)
            return cannot_read(journal, JOURNAL_LIVE_SUFFIX);
        const struct journal_block *head = &slot.block;
        off_t error = file_size - offset - JOURNAL_LIVE_ERROR_BASE;
        if (head->magic == 0 && error > 0 && error <= JOURNAL_LIVE_MOST_ERROR)
            journal->live_error = error;
        if (head->magic == 0 || (kind != ANY_KIND && kind != head->stream_kind))
            continue;
        if (head_is_known(head) && head->size <= JOURNAL_MAX_RECORDS_SIZE &&
            offset + (off_t)sizeof slot <= file_size)
            TRACE_TRY(add_block(scan, head, offset + offsetof(struct journal_slot, block),
                                file_size, &slot));
        else if (kind == ANY_KIND)
            journal->damaged_bytes += JOURNAL_SLOT_SIZE;
    }
    return TRACE_OK;
}

static int compare_extents(const void *left, const void *right)
{
    const struct journal_extent *a = left, *b = right;
    if (a->sequence != b->sequence)
        return a->sequence < b->sequence ? -1 : 1;
    return a->live != b->live ? (int)a->live - (int)b->live : (int)b->size - (int)a->size;
}

/*
 * The journal's copy of a block counts, since it has a checksum. But it may have been cut, and
 * definitions are also saved before their block is full.
 */
static bool is_better_copy(const struct journal_stream *stream, const struct journal_extent *copy,
                           const struct journal_extent *kept)
{
    return copy->size > kept->size ? kept->cut || stream->kind == JOURNAL_STREAM_DEFINITIONS
                                   : copy->size == kept->size && kept->cut && !copy->cut;
}

static int compare_streams(const void *left, const void *right)
{
    const struct journal_stream *a = left, *b = right;
    return COMPARE(stream_key(a->kind, a->thread), stream_key(b->kind, b->thread));
}

/* Whether a slot says how its stream ended. For a rank that runs, any recent state will do. */
static bool is_slot_final(const struct journal *journal, const struct journal_slot *slot)
{
    return slot && !journal->live_error &&
           (slot->block.copy != JOURNAL_COPY_BUSY || journal->lock == JOURNAL_LOCKED);
}

static void sort_blocks(struct journal *journal, struct journal_stream *stream)
{
    struct journal_extent *extents = stream->blocks.items;
    if (!stream->blocks.count)
        return;
    array_sort(&stream->blocks, compare_extents);
    size_t kept = 1;
    for (size_t i = 1; i < stream->blocks.count; i++)
        if (extents[i].sequence != extents[kept - 1].sequence)
            extents[kept++] = extents[i];
        else if (is_better_copy(stream, &extents[i], &extents[kept - 1]))
            extents[kept - 1] = extents[i];
    stream->blocks.count = kept;
    stream->lost_blocks = extents[kept - 1].sequence - (kept - 1);
    extents[0].follows_gap = extents[0].sequence != 0;
    for (size_t i = 1; i < kept; i++) {
        stream->lost_blocks += extents[i - 1].cut;
        extents[i].follows_gap =
            extents[i - 1].cut || extents[i].sequence != extents[i - 1].sequence + 1;
    }
    journal->has_copied_calls |= stream->kind == JOURNAL_STREAM_CALLS && stream->slot &&
                                 stream->slot->block.copy != JOURNAL_COPY_NONE;
    if (!extents[kept - 1].live || extents[kept - 1].cut || !is_slot_final(journal, stream->slot)) {
        free(stream->slot);
        stream->slot = NULL;
    }
}

const struct journal_stream *journal_find_stream(const struct journal *journal, uint32_t kind,
                                                 uint32_t thread)
{
    struct journal_stream wanted = {.kind = kind, .thread = thread};
    return journal->streams.count ? bsearch(&wanted, journal->streams.items, journal->streams.count,
                                            sizeof wanted, compare_streams)
                                  : NULL;
}

static int compare_sequence(const void *sequence, const void *extent)
{
    return COMPARE(*(const uint32_t *)sequence, ((const struct journal_extent *)extent)->sequence);
}

/*
 * A write that was cut short is still in its slot, and definitions have further copies. Before the
 * first manifest is whole, nothing depends on it.
 */
static bool damage_is_harmless(const struct journal *journal, const struct damaged_range *damage)
{
    const struct journal_block *head = &damage->head;
    if (damage->size < HEAD_SIZE || journal_is_manifest(head->stream_kind))
        return journal->has_live_file && damage->offset + damage->size == journal->size;
    const struct journal_stream *stream =
        journal_find_stream(journal, head->stream_kind, head->thread);
    const struct journal_extent *copy =
        stream ? bsearch(&head->sequence, stream->blocks.items, stream->blocks.count, sizeof *copy,
                         compare_sequence)
               : NULL;
    return copy && !copy->cut && copy->size >= head->size &&
           damage->size <= (uint64_t)HEAD_SIZE + head->size &&
           (copy->live || head->stream_kind == JOURNAL_STREAM_DEFINITIONS);
}

static bool is_cut_block(const struct journal *journal, const struct damaged_range *damage)
{
    return damage->offset + damage->size == journal->size &&
           (damage->size < HEAD_SIZE || (head_is_known(&damage->head) &&
                                         damage->size < (uint64_t)HEAD_SIZE + damage->head.size));
}

/* Nothing suggests that the start of a block is wrong if the file merely ends inside it. */
static trace_status add_cut_block(struct block_scan *scan)
{
    const struct damaged_range *last = &scan->damage.items[scan->damage.count - 1];
    return last->size > HEAD_SIZE && is_cut_block(scan->journal, last)
               ? add_block(scan, &last->head, last->offset, scan->journal->size, NULL)
               : TRACE_OK;
}

/*
 * A running writer moves blocks from slots to the journal, so each look at the slots is followed by
 * one at the journal. The definitions are read last, so that no record is ahead of them.
 */
static trace_status scan_files(struct block_scan *scan)
{
    struct journal *journal = scan->journal;
    TRACE_TRY(open_file(journal, JOURNAL_LIVE_SUFFIX, &journal->live_file));
    journal->has_live_file = journal->live_file.descriptor >= 0;
    TRACE_TRY(scan_journal(scan, ANY_KIND));
    static const uint32_t sweeps[] = {ANY_KIND, JOURNAL_STREAM_DEFINITIONS};
    for (size_t i = 0; i < COUNT_OF(sweeps) && journal->has_live_file; i++) {
        TRACE_TRY(scan_slots(scan, sweeps[i]));
        TRACE_TRY(scan_journal(scan, sweeps[i]));
    }
    /* An unfinished block at the end of a running job's journal is being written. */
    if (journal->lock == JOURNAL_LOCKED || journal->is_bounded)
        return TRACE_OK;
    TRACE_TRY(note_damage(scan, journal->size));
    return scan->damage.count ? add_cut_block(scan) : TRACE_OK;
}

static trace_status fail_by_change(const struct journal *journal)
{
    return trace_fail("the journal of rank %u changed while it was read: try again", journal->rank);
}

static trace_status scan_once(const char *folder, uint32_t rank, struct journal *journal,
                              struct map *checked)
{
    trace_status status = read_header(folder, rank, journal);
    struct block_scan scan = {
        .journal = journal, .checked = checked, .scanned = sizeof journal->header};
    if (status == TRACE_OK && (journal->state == JOURNAL_VALID || journal->has_damaged_header)) {
        journal->lock = journal_file_lock(&journal->file);
        scan.buffer = malloc(JOURNAL_MAX_BLOCK_SIZE);
        status = scan.buffer ? scan_files(&scan) : trace_no_memory();
    }
    if (status == TRACE_OK) {
        for (size_t i = 0; i < journal->streams.count; i++)
            sort_blocks(journal, &journal->streams.items[i]);
        array_sort(&journal->streams, compare_streams);
        if (journal->is_bounded)
            status = journal_apply_manifests(journal);
        if (journal->streams.count)
            journal->state = JOURNAL_VALID;
    }
    for (size_t i = 0; i < scan.damage.count && status == TRACE_OK && !journal->is_bounded; i++) {
        const struct damaged_range *damage = &scan.damage.items[i];
        if (damage_is_harmless(journal, damage))
            continue;
        journal->damaged_bytes += damage->size;
        journal->cut_bytes += is_cut_block(journal, damage) ? damage->size : 0;
    }
    if (status != TRACE_OK || journal->state != JOURNAL_VALID)
        journal_close_files(journal);
    free(scan.buffer);
    array_free(&scan.damage);
    map_free(&scan.stream_numbers);
    return status;
}

static uint64_t count_losses(const struct journal *journal)
{
    uint64_t losses = journal->damaged_bytes;
    for (size_t i = 0; i < journal->streams.count; i++)
        losses += journal->streams.items[i].lost_blocks;
    return losses;
}

/* Equal for two scans between which nothing was written. */
static uint64_t hash_blocks(const struct journal *journal)
{
    uint64_t hash = 1;
    for (size_t i = 0; i < journal->streams.count; i++) {
        const struct journal_stream *stream = &journal->streams.items[i];
        for (size_t block = 0; block < stream->blocks.count; block++)
            hash = hash_combine(hash, stream->blocks.items[block].sequence);
    }
    return hash;
}

/*
 * What seems lost of a journal that is being overwritten has mostly been replaced during the scan.
 * So that is done again, until nothing is missing or the same is.
 */
trace_status journal_scan(const char *folder, uint32_t rank, struct journal *journal)
{
    struct map checked = {0};
    trace_status status = scan_once(folder, rank, journal, NULL);
    time_t deadline = time(NULL) + PATIENCE_SECONDS;
    for (uint64_t attempts = 1, last = 0; status == TRACE_OK && journal_may_be_overwritten(journal);
         attempts++) {
        uint64_t hash = hash_blocks(journal);
        bool is_whole = false, is_late = attempts >= FEWEST_ATTEMPTS && time(NULL) > deadline;
        if (!count_losses(journal) || (hash == last && (is_late || !journal->damaged_bytes)))
            status = journal_copy_blocks(journal, &is_whole);
        if (status == TRACE_OK && is_whole)
            break;
        last = hash;
        journal_close_files(journal);
        journal_free(journal);
        if (attempts % FEWEST_ATTEMPTS == 0)
            map_free(&checked);
        if (status == TRACE_OK)
            status = is_late ? fail_by_change(journal) : scan_once(folder, rank, journal, &checked);
    }
    map_free(&checked);
    return status;
}

static bool head_matches(const void *bytes, const struct journal_stream *stream,
                         const struct journal_extent *extent)
{
    const struct journal_tail *tail = journal_tail_of(stream, extent);
    return head_is_of(bytes, stream, extent) &&
           ((const struct journal_block *)bytes)->size >= extent->size - (tail ? tail->size : 0);
}

/* The slot has been reused since the scan, so its block has moved to the journal. */
static trace_status read_moved_block(const struct journal *journal,
                                     const struct journal_stream *stream,
                                     const struct journal_extent *extent, uint8_t *buffer)
{
    bool is_in_order = !journal->is_bounded && extent != stream->blocks.items && !extent[-1].live;
    uint64_t offset = is_in_order ? extent[-1].offset : sizeof journal->header;
    for (bool found;; offset += HEAD_SIZE + ((const struct journal_block *)buffer)->size) {
        TRACE_TRY(find_block(journal, buffer, &offset, &found));
        if (!found)
            return fail_by_change(journal);
        if (head_matches(buffer, stream, extent))
            return TRACE_OK;
    }
}

static void put_tail(const struct journal_stream *stream, const struct journal_extent *extent,
                     uint8_t *buffer)
{
    const struct journal_tail *tail = journal_tail_of(stream, extent);
    if (tail)
        memcpy(buffer + HEAD_SIZE + extent->size - tail->size, tail->records, tail->size);
}

trace_status journal_read_if_there(const struct journal *journal,
                                   const struct journal_stream *stream,
                                   const struct journal_extent *extent, uint8_t *buffer,
                                   bool *is_there)
{
    const struct journal_file *file = extent->live ? &journal->live_file : &journal->file;
    ssize_t wanted = HEAD_SIZE + extent->size;
    ssize_t size =
        file->descriptor < 0 ? 0 : journal_file_read(file, buffer, wanted, extent->offset);
    if (size < 0)
        return cannot_read(journal, extent->live ? JOURNAL_LIVE_SUFFIX : JOURNAL_SUFFIX);
    bool intact = size >= HEAD_SIZE && size == wanted && head_matches(buffer, stream, extent);
    struct journal_block again = {0};
    if (intact && extent->live)
        intact = journal_file_read(file, &again, HEAD_SIZE, extent->offset) == HEAD_SIZE &&
                 head_matches(&again, stream, extent);
    else if (intact && journal->has_live_file && journal->is_bounded)
        intact = journal_block_is_intact(buffer, size); /* its space may have been reused */
    *is_there = intact;
    put_tail(stream, extent, buffer);
    return TRACE_OK;
}

trace_status journal_read_block(const struct journal *journal, const struct journal_stream *stream,
                                const struct journal_extent *extent, uint8_t *buffer)
{
    bool is_there;
    if (extent->is_copied)
        return journal_read_copy(extent, buffer);
    TRACE_TRY(journal_read_if_there(journal, stream, extent, buffer, &is_there));
    if (is_there)
        return TRACE_OK;
    TRACE_TRY(read_moved_block(journal, stream, extent, buffer));
    put_tail(stream, extent, buffer);
    return TRACE_OK;
}

trace_status journal_read_bytes(const struct journal *journal, const struct journal_stream *stream,
                                struct journal_bytes bytes, byte_array *read)
{
    uint8_t *buffer = malloc(JOURNAL_MAX_BLOCK_SIZE);
    trace_status status = buffer ? TRACE_OK : trace_no_memory();
    read->count = 0;
    for (size_t i = 0; i < bytes.count && status == TRACE_OK; i++) {
        const struct journal_extent *part = &stream->parts.items[bytes.first + i];
        status = journal_read_block(journal, stream, part, buffer);
        if (status == TRACE_OK)
            status = bytes_append(read, buffer + HEAD_SIZE, part->size);
    }
    free(buffer);
    return status;
}
