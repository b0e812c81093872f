#include "trace/merge/rank.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

trace_status rank_define(struct rank *rank, const struct catalog_entry *head, const void *data,
                         struct catalog_reference *added)
{
    return catalog_add(rank->catalog, (uint64_t)rank->number << 32 | rank->additions++, head, data,
                       added);
}

trace_status rank_list(struct rank *rank, enum rank_table table, uint32_t index, uint32_t *local)
{
    static const char *const names[RANK_TABLES] = {
        "functions and regions", "call paths",      "groups", "communicators", "windows", "files",
        "opened files",          "sets of counters"};
    if (rank->tables[table].count == RANK_MAX_DEFINITIONS)
        return trace_fail("rank %u has more than %d %s, which is the limit: trace a shorter run",
                          rank->number, RANK_MAX_DEFINITIONS, names[table]);
    *local = rank->tables[table].count;
    return array_push(&rank->tables[table], index);
}

trace_status rank_note(struct rank *rank, const char *format, ...)
{
    char text[TRACE_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return rank_define(rank, &(struct catalog_entry){.kind = CATALOG_NOTE, .size = strlen(text)},
                       text, NULL);
}

uint64_t rank_lost_blocks(const struct rank *rank)
{
    uint64_t lost = 0;
    for (size_t i = 0; i < rank->journal.streams.count; i++)
        lost += rank->journal.streams.items[i].lost_blocks;
    return lost;
}

bool rank_has_holes(const struct rank *rank)
{
    for (size_t i = 0; i < rank->journal.streams.count; i++) {
        const struct journal_stream *stream = &rank->journal.streams.items[i];
        if (stream->kind == JOURNAL_STREAM_CALLS && stream->lost_blocks)
            return true;
    }
    return rank->paused || rank->malformed || rank->journal.damaged_bytes;
}

uint32_t group_rank_at(const struct catalog_entry *group, uint32_t index)
{
    const struct group_run *runs = (const void *)group->data;
    size_t low = 0, high = group->size / sizeof *runs;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(runs[middle].index <= index ? &low : &high) = middle;
    }
    return runs[low].first + (index - runs[low].index) * (uint32_t)runs[low].stride;
}

void rank_release(struct rank *rank)
{
    journal_free(&rank->journal);
    for (int i = 0; i < RANK_TABLES; i++)
        array_free(&rank->tables[i]);
    for (size_t i = 0; i < rank->metric_sets.count; i++)
        array_free(&rank->metric_sets.items[i]);
    array_free(&rank->metric_sets);
    map_free(&rank->locals);
    map_free(&rank->groups);
    map_free(&rank->sites);
    map_free(&rank->functions);
    array_free(&rank->comms);
    array_free(&rank->window_comms);
    array_free(&rank->modules);
    array_free(&rank->threads);
    array_free(&rank->event_counts);
    array_free(&rank->waits);
}
