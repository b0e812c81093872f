#include "trace/journal/manifest.h"

#include "trace/base/order.h"
#include "trace/base/varint.h"

/* One stream, while its list of blocks is made anew. */
struct stream_listing {
    struct journal *journal;
    struct journal_stream *stream;
    const struct journal_stream *pieces; /* or NULL */
    struct journal_stream found;         /* its blocks as the scan found them */
    bool has_totals, follows_gap;
};

static int compare_sequence(const void *extent, const void *sequence)
{
    return COMPARE(((const struct journal_extent *)extent)->sequence, *(const uint64_t *)sequence);
}

/* The blocks that have numbers in [first, end). */
static size_t find_run(const struct journal_stream *stream, uint64_t first, uint64_t end,
                       const struct journal_extent **run)
{
    if (!stream || !stream->blocks.count)
        return 0;
    const struct journal_extent *all = stream->blocks.items;
    size_t low = lower_bound(&first, all, stream->blocks.count, sizeof *all, compare_sequence);
    *run = all + low;
    return lower_bound(&end, *run, stream->blocks.count - low, sizeof *all, compare_sequence);
}

static void lose(struct stream_listing *listing, uint64_t blocks)
{
    listing->stream->lost_blocks = earlier(listing->stream->lost_blocks + blocks, INT32_MAX);
    listing->follows_gap |= blocks != 0;
}

/* The manifest does not say how large they were. */
static void lose_to_damage(struct stream_listing *listing, uint64_t blocks)
{
    lose(listing, blocks);
    listing->journal->damaged_bytes += blocks * sizeof(struct journal_block);
}

static trace_status add_extent(struct stream_listing *listing, struct journal_extent extent)
{
    extent.follows_gap = listing->follows_gap;
    listing->follows_gap = extent.cut;
    return array_push(&listing->stream->blocks, extent);
}

/* An `end` of UINT64_MAX takes all that there are. */
static trace_status add_run(struct stream_listing *listing, bool are_pieces, uint64_t first,
                            uint64_t end)
{
    const struct journal_extent *run = NULL;
    size_t count = find_run(are_pieces ? listing->pieces : &listing->found, first, end, &run);
    for (size_t i = 0; i < count; i++) {
        struct journal_extent extent = run[i];
        extent.is_piece = are_pieces;
        lose_to_damage(listing, extent.sequence - first);
        first = extent.sequence + UINT64_C(1);
        TRACE_TRY(add_extent(listing, extent));
    }
    lose_to_damage(listing, end == UINT64_MAX ? 0 : end - first);
    return TRACE_OK;
}

static trace_status add_parts(struct stream_listing *listing, uint64_t first, uint64_t count,
                              struct journal_bytes *bytes, bool *is_whole)
{
    const struct journal_extent *run = NULL;
    *is_whole = find_run(listing->pieces, first, first + count, &run) == count;
    *bytes = (struct journal_bytes){listing->stream->parts.count, *is_whole ? count : 0};
    for (size_t i = 0; i < bytes->count; i++) {
        struct journal_extent part = run[i];
        part.is_piece = true;
        TRACE_TRY(array_push(&listing->stream->parts, part));
    }
    return TRACE_OK;
}

/* Without the totals, or without the state at its end, a stretch is time that was not recorded. */
static trace_status add_stretch(struct stream_listing *listing, uint64_t first, uint64_t count,
                                struct journal_stretch stretch)
{
    struct journal_stream *stream = listing->stream;
    bool is_whole;
    TRACE_TRY(add_parts(listing, first, count, &stretch.edge, &is_whole));
    if (!is_whole || !listing->has_totals) {
        listing->has_totals = false;
        lose_to_damage(listing, 1);
        return TRACE_OK;
    }
    TRACE_TRY(add_extent(
        listing, (struct journal_extent){.offset = stream->stretches.count, .is_stretch = true}));
    return array_push(&stream->stretches, stretch);
}

static trace_status add_entries(struct stream_listing *listing, struct span entries,
                                bool wants_totals)
{
    for (uint64_t entry, first, count, begin, length;
         varint_read(&entries, &entry) && varint_read(&entries, &first) &&
         varint_read(&entries, &count) && first <= UINT32_MAX && count <= UINT32_MAX;) {
        if (entry == JOURNAL_ENTRY_REST)
            return add_run(listing, false, first, UINT64_MAX);
        if (entry == JOURNAL_ENTRY_BLOCKS || entry == JOURNAL_ENTRY_PIECES)
            TRACE_TRY(add_run(listing, entry == JOURNAL_ENTRY_PIECES, first, first + count));
        else if (entry == JOURNAL_ENTRY_LOST)
            lose(listing, count);
        else if (entry == JOURNAL_ENTRY_TOTALS && wants_totals)
            TRACE_TRY(
                add_parts(listing, first, count, &listing->stream->totals, &listing->has_totals));
        else if (entry == JOURNAL_ENTRY_STRETCH && varint_read(&entries, &begin) &&
                 varint_read(&entries, &length))
            TRACE_TRY(add_stretch(listing, first, count,
                                  (struct journal_stretch){begin, begin + length, {0}}));
    }
    lose_to_damage(listing, 1);
    return TRACE_OK;
}

/* The totals cannot be divided, so they count only if every stretch does. */
static trace_status list_stream(struct stream_listing *listing, struct span entries)
{
    struct journal_stream *stream = listing->stream;
    uint64_t damaged_bytes = listing->journal->damaged_bytes;
    stream->lost_blocks = 0;
    TRACE_TRY(add_entries(listing, entries, true));
    if (listing->has_totals || !stream->totals.count)
        return TRACE_OK;
    listing->journal->damaged_bytes = damaged_bytes;
    listing->follows_gap = false;
    stream->blocks.count = stream->parts.count = stream->stretches.count = 0;
    stream->totals.count = stream->lost_blocks = 0;
    return add_entries(listing, entries, false);
}

static trace_status apply(struct journal *journal, const struct journal_stream *manifests,
                          uint8_t *buffer)
{
    uint32_t kind = manifests->kind - JOURNAL_MANIFEST_OF;
    struct journal_stream *stream =
        (struct journal_stream *)journal_find_stream(journal, kind, manifests->thread);
    const struct journal_extent *newest = &manifests->blocks.items[manifests->blocks.count - 1];
    bool is_there;
    TRACE_TRY(journal_read_if_there(journal, manifests, newest, buffer, &is_there));
    struct stream_listing listing = {
        .journal = journal,
        .stream = stream,
        .pieces = journal_find_stream(journal, kind + JOURNAL_PIECE_OF, manifests->thread),
        .found = *stream};
    stream->blocks = (__typeof__(stream->blocks)){0};
    const uint8_t *entries = buffer + sizeof(struct journal_block);
    trace_status status =
        list_stream(&listing, (struct span){entries, entries + (is_there ? newest->size : 0)});
    array_free(&listing.found.blocks);
    if (stream->slot &&
        !(stream->blocks.count && stream->blocks.items[stream->blocks.count - 1].live)) {
        free(stream->slot);
        stream->slot = NULL;
    }
    return status;
}

trace_status journal_apply_manifests(struct journal *journal)
{
    uint8_t *buffer = malloc(JOURNAL_MAX_BLOCK_SIZE);
    trace_status status = buffer ? TRACE_OK : trace_no_memory();
    for (size_t i = 0; i < journal->streams.count && status == TRACE_OK; i++)
        if (journal_is_manifest(journal->streams.items[i].kind))
            status = apply(journal, &journal->streams.items[i], buffer);
    free(buffer);
    size_t kept = 0;
    for (size_t i = 0; i < journal->streams.count; i++) {
        struct journal_stream *stream = &journal->streams.items[i];
        if (stream->kind < JOURNAL_PIECE_OF && stream->blocks.count)
            journal->streams.items[kept++] = *stream;
        else
            journal_stream_free(stream);
    }
    journal->streams.count = kept;
    return status;
}
