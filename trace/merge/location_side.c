#include "trace/merge/location.h"

enum { MAX_METRICS = 255 };

/* Metric classes are made at their first use, and their local numbers kept under these kinds. */
enum { SYNCHRONOUS_CLASS = 1000, ASYNCHRONOUS_CLASS };

static trace_status find_class(struct rank *rank, uint32_t set, bool asynchronous, uint32_t *local)
{
    uint64_t key = (uint64_t)(asynchronous ? ASYNCHRONOUS_CLASS : SYNCHRONOUS_CLASS) << 32 | set;
    *local = map_get(&rank->locals, key);
    if (*local != RANK_UNDEFINED)
        return TRACE_OK;
    const byte_array *metrics = &rank->metric_sets.items[set];
    struct catalog_entry head = {
        CATALOG_METRICS, metrics->count - 1, {asynchronous, metrics->items[0]}};
    struct catalog_reference added;
    TRACE_TRY(rank_define(rank, &head, metrics->items + 1, &added));
    TRACE_TRY(rank_list(rank, TABLE_METRICS, added.index, local));
    return map_put(&rank->locals, key, *local);
}

void location_write_reading(struct location *location, uint32_t set, struct span values,
                            bool asynchronous)
{
    struct rank *rank = location->rank;
    uint32_t known = rank_local(rank, JOURNAL_METRIC, set), class;
    if (known == RANK_UNDEFINED)
        return;
    uint8_t count = rank->metric_sets.items[known].items[0];
    uint64_t numbers[MAX_METRICS];
    for (unsigned i = 0; i < count; i++)
        if (!varint_read(&values, &numbers[i]))
            return;
    location_note(location, find_class(rank, known, asynchronous, &class));
    event_write_metric(&location->file, location->now, class, count, numbers);
}

static const struct node *scan(struct location *location, struct node_scanner *scanner, bool first)
{
    static const struct node fence = {NODE_FENCE, NODE_FENCE, NODE_NONE, 0, 0, 0};
    scanner->index = first ? location->rank->first_node : scanner->index + 1;
    if (first || scanner->index % STORE_PAGE_ITEMS == 0)
        location_note(location,
                      store_copy_page(&location->run->nodes, scanner->index, scanner->page));
    if (location->status != TRACE_OK)
        scanner->page[scanner->index % STORE_PAGE_ITEMS] = fence;
    return &scanner->page[scanner->index % STORE_PAGE_ITEMS];
}

static void find_verdict_from(struct location *location, const struct node *node)
{
    while (node->original != NODE_FENCE &&
           !(node->unmatched && node->thread_index == location->thread_index &&
             node->ordinal > location->walker.ordinal))
        node = scan(location, &location->verdicts, false);
    location->next_verdict = node->original == NODE_FENCE ? UINT64_MAX : node->ordinal;
}

void location_find_verdict(struct location *location)
{
    find_verdict_from(location, scan(location, &location->verdicts, false));
}

/* Moves past the nodes that were not raised: they change nothing. */
static const struct node *next_raised(struct location *location, const struct node *node)
{
    while (node->original != NODE_FENCE && node->time == node->original)
        node = scan(location, &location->floors, false);
    return node;
}

static const struct node *pending_floor(const struct location *location)
{
    return &location->floors.page[location->floors.index % STORE_PAGE_ITEMS];
}

static void move_to(struct location *location, uint64_t time)
{
    for (const struct node *node = pending_floor(location); node->original <= time;) {
        location->floor = node->time;
        node = next_raised(location, scan(location, &location->floors, false));
    }
    struct location_totals *totals = &location->totals;
    if (location->floor > time) {
        totals->shifted++;
        if (location->floor - time > totals->largest_shift)
            totals->largest_shift = location->floor - time;
        time = location->floor;
    }
    if (time > location->now)
        location->now = time;
    if (~location->now > totals->inverse_earliest)
        totals->inverse_earliest = ~location->now;
}

static void find_sample(struct location *location)
{
    struct side_stream *side = &location->samples;
    side->callers.count = 0;
    side->time = UINT64_MAX;
    for (enum journal_step step;
         (step = journal_next(&side->cursor, &side->record)) != JOURNAL_STEP_END;) {
        unsigned kind = step == JOURNAL_STEP_RECORD ? side->record->kind : 0;
        if (kind == JOURNAL_SAMPLE) {
            side->time = clock_to_ns(&location->rank->line, side->cursor.position.time);
            return;
        }
        if (kind == JOURNAL_FRAME)
            site_frames_add(&side->callers, side->record->fields[0]);
        else if (kind < JOURNAL_FIRST_UNTIMED)
            side->callers.count = 0;
    }
}

static void write_sample(struct location *location)
{
    struct side_stream *side = &location->samples;
    struct rank *rank = location->rank;
    const number_array *depths = &location->run->catalog.numbers;
    uint32_t site;
    location_note(location, sites_find(rank, side->record, &side->callers,
                                       side->cursor.position.time, &site));
    if (site != RANK_UNDEFINED && location->status == TRACE_OK) {
        move_to(location, side->time);
        /* Nothing is known of what happened between samples, so the whole path counts as new. */
        uint32_t index = rank->tables[TABLE_SITES].items[site];
        uint32_t depth = index < depths->count ? depths->items[index] : 0;
        LOCATION_WRITE(location, CallingContextSample, site, depth + 1, 0);
    }
    find_sample(location);
}

/* Stops at a READING, with the time of the timed record that follows it. */
static void find_reading(struct location *location)
{
    struct side_stream *side = &location->monitor;
    struct journal_cursor *cursor = &side->cursor;
    enum journal_step step;
    side->time = UINT64_MAX;
    while ((step = journal_next(cursor, &side->record)) != JOURNAL_STEP_END) {
        if (step != JOURNAL_STEP_RECORD || side->record->kind != JOURNAL_READING)
            continue;
        const struct journal_position start = cursor->position;
        size_t literal = side->record - cursor->literals.items;
        while ((step = journal_next(cursor, &side->record)) == JOURNAL_STEP_RECORD &&
               side->record->kind >= JOURNAL_FIRST_UNTIMED)
            continue;
        if (step != JOURNAL_STEP_RECORD)
            continue;
        uint64_t tick = cursor->position.time;
        journal_cursor_rewind(cursor, &start);
        if (cursor->status == TRACE_OK) {
            side->record = &cursor->literals.items[literal];
            side->time = clock_to_ns(&location->rank->line, tick);
        }
        return;
    }
}

static void write_monitor_reading(struct location *location)
{
    const struct journal_record *record = location->monitor.record;
    move_to(location, location->monitor.time);
    location_write_reading(location, record->fields[0], record->data, true);
    find_reading(location);
}

static uint64_t flush_time(struct location *location)
{
    const struct journal_stream *stream = location->walker.cursor.stream;
    for (; stream && location->next_flush < stream->blocks.count; location->next_flush++) {
        const struct journal_place *place = &stream->blocks.items[location->next_flush];
        if (place->flush_begin && place->flush_end >= place->flush_begin)
            return clock_to_ns(&location->rank->line, place->flush_begin);
    }
    return UINT64_MAX;
}

static void write_flush(struct location *location, uint64_t begin)
{
    const struct journal_stream *stream = location->walker.cursor.stream;
    uint64_t end =
        clock_to_ns(&location->rank->line, stream->blocks.items[location->next_flush++].flush_end);
    move_to(location, begin);
    end = end > location->now ? end : location->now;
    LOCATION_WRITE(location, BufferFlush, end);
    if (end > location->totals.latest)
        location->totals.latest = end;
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Returns the time of the first side event that is left. */
static uint64_t write_sides_before(struct location *location, uint64_t time)
{
    while (!location->file.chunks.error && location->status == TRACE_OK) {
        uint64_t flush = flush_time(location);
        uint64_t next = smaller(flush, smaller(location->samples.time, location->monitor.time));
        if (next >= time)
            return next;
        if (next == flush)
            write_flush(location, flush);
        else if (next == location->samples.time)
            write_sample(location);
        else
            write_monitor_reading(location);
    }
    return UINT64_MAX;
}

void location_catch_up(struct location *location, uint64_t time)
{
    uint64_t next_side = write_sides_before(location, time);
    move_to(location, time);
    location->next_duty =
        location->now > time ? 0 : smaller(next_side, pending_floor(location)->original);
}

void location_start_sides(struct location *location)
{
    const struct journal *journal = &location->rank->journal;
    uint32_t thread = location->rank->threads.items[location->thread_index];
    journal_cursor_start(&location->samples.cursor, journal,
                         journal_find_stream(journal, JOURNAL_STREAM_SAMPLES, thread));
    journal_cursor_start(&location->monitor.cursor, journal,
                         thread ? NULL : journal_find_stream(journal, JOURNAL_STREAM_MONITOR, 0));
    find_sample(location);
    find_reading(location);
    location->floors.page[0].original = NODE_FENCE;
    if (location->run->has_shifts)
        next_raised(location, scan(location, &location->floors, true));
    location->next_verdict = UINT64_MAX;
    if (location->run->has_verdicts)
        find_verdict_from(location, scan(location, &location->verdicts, true));
}

void location_finish_sides(struct location *location)
{
    write_sides_before(location, UINT64_MAX);
    if (location->now > location->totals.latest)
        location->totals.latest = location->now;
    location_note(location, journal_cursor_finish(&location->samples.cursor));
    location_note(location, journal_cursor_finish(&location->monitor.cursor));
}
