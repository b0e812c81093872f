#include "trace/merge/ranks/stretches.h"

enum { MARKS_PER_WORD = 64, MARKS_PER_PAGE = MARKS_PER_WORD * PAGED_PAGE_ITEMS };

void rank_edges_free(struct rank_edges *edges)
{
    map_free(&edges->open_requests);
    map_free(&edges->unknown_senders);
    array_free(&edges->findings);
}

trace_status stretch_read(const struct journal_cursor *cursor, struct passed_stretch **read)
{
    const struct journal_stretch *listed = journal_cursor_stretch(cursor);
    /* Not calloc(), since most of the state is never touched. */
    struct passed_stretch *stretch = *read = malloc(sizeof *stretch);
    if (!stretch)
        return trace_no_memory();
    stretch->sums = (struct totals_stretch){0};
    stretch->bytes = (byte_array){0};
    totals_state_clear(&stretch->state);
    TRACE_TRY(journal_read_bytes(cursor->journal, cursor->stream, listed->edge, &stretch->bytes));
    stretch->is_malformed = !stretch->bytes.count ||
                            !totals_state_decode(&stretch->state, span_of(&stretch->bytes)) ||
                            !totals_stretch_decode(&stretch->sums, span_of(&stretch->bytes));
    if (stretch->is_malformed) {
        totals_state_clear(&stretch->state);
        stretch->state.posted = cursor->position.requests;
        stretch->sums = (struct totals_stretch){.losses = 1};
    }
    stretch->sums.begin = listed->begin;
    stretch->sums.end = listed->end;
    return TRACE_OK;
}

void stretch_free(struct passed_stretch *stretch)
{
    if (stretch)
        array_free(&stretch->bytes);
    free(stretch);
}

uint64_t marks_needed(const struct journal_stream *stream)
{
    uint64_t bits = 1;
    for (size_t i = 0; stream && i < stream->blocks.count; i++)
        bits += stream->blocks.items[i].size;
    return bits;
}

static void reach_block(struct block_marks *marks, const struct journal_cursor *cursor)
{
    while (marks->block + 1 < cursor->position.next_block)
        marks->first += cursor->stream->blocks.items[marks->block++].size;
}

uint64_t marks_bit(struct block_marks *marks, const struct journal_cursor *cursor)
{
    reach_block(marks, cursor);
    return marks->first + (cursor->position.at - cursor->block - sizeof(struct journal_block));
}

trace_status marks_load(struct block_marks *marks, struct paged_array *all,
                        const struct journal_cursor *cursor)
{
    reach_block(marks, cursor);
    uint64_t last = marks->first + cursor->stream->blocks.items[marks->block].size, any = 0;
    uint64_t first_page = marks->first / MARKS_PER_PAGE;
    size_t count = (last / MARKS_PER_PAGE - first_page + 1) * PAGED_PAGE_ITEMS;
    marks->loaded = cursor->position.next_block;
    marks->words.count = 0;
    TRACE_TRY(array_reserve(&marks->words, count));
    for (size_t i = 0; i < count; i += PAGED_PAGE_ITEMS)
        TRACE_TRY(paged_copy_page(all, first_page * PAGED_PAGE_ITEMS + i, &marks->words.items[i]));
    for (size_t i = 0; i < count; i++)
        any |= marks->words.items[i];
    marks->words.count = any ? count : 0;
    return TRACE_OK;
}

bool marks_test(struct block_marks *marks, const struct journal_cursor *cursor)
{
    uint64_t bit = marks_bit(marks, cursor) - marks->first / MARKS_PER_PAGE * MARKS_PER_PAGE;
    return bit / MARKS_PER_WORD < marks->words.count &&
           marks->words.items[bit / MARKS_PER_WORD] >> bit % MARKS_PER_WORD & 1;
}

void marks_set(struct paged_array *all, uint64_t bit)
{
    *(uint64_t *)paged_change(all, bit / MARKS_PER_WORD) |= UINT64_C(1) << bit % MARKS_PER_WORD;
}
