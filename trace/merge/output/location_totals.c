/* Writes the totals of OpenMP's constructs that were too short and frequent to record one by one.
 */
#include "trace/base/order.h"
#include "trace/merge/output/globals.h"
#include "trace/merge/output/location.h"

enum { TOTALS_COUNT = 4, TOTALS_TICKS, TOTALS_FIRST, TOTALS_LAST }; /* fields */

struct totalled {
    struct entered_code code;
    uint64_t count, duration, first, last;
};

/* A clock's bends are too slight to matter to a sum of durations. */
uint64_t location_ns_in(const struct location_writer *writer, uint64_t ticks, uint64_t most)
{
    return clock_ns_in(&writer->rank->clock, ticks, most);
}

uint64_t location_ns_since(const struct location_writer *writer, uint64_t ticks_ago, uint64_t now)
{
    uint64_t tick = writer->walker.cursor.position.time;
    return now - earlier(now, clock_to_ns(&writer->rank->clock, tick - earlier(tick, ticks_ago)));
}

static void write_total(struct location_writer *writer, const struct totalled *total,
                        uint64_t duration)
{
    struct event_file *file = &writer->file;
    event_add_attribute(file, ATTRIBUTE_REGION, total->code.region);
    if (total->code.site != LOCAL_UNDEFINED)
        event_add_attribute(file, ATTRIBUTE_SITE, total->code.site);
    event_add_attribute(file, ATTRIBUTE_DURATION, duration);
    event_add_attribute(file, ATTRIBUTE_FIRST, total->first);
    event_add_attribute(file, ATTRIBUTE_LAST, total->last);
    LOCATION_WRITE(writer, ParameterUnsignedInt, writer->openmp.totalled_parameter, total->count);
}

static void write_fork_totals(struct location_writer *writer, const struct totalled *total,
                              struct span list)
{
    const struct recorded_rank *rank = writer->rank;
    uint64_t longest, thread, work, waiting;
    if (varint_read(&list, &longest))
        event_add_attribute(&writer->file, ATTRIBUTE_LONGEST_WORK,
                            location_ns_in(writer, longest, total->duration));
    write_total(writer, total, total->duration);
    while (varint_read(&list, &thread) && varint_read(&list, &work) &&
           varint_read(&list, &waiting)) {
        size_t index = rank_find_thread(rank, thread);
        uint64_t duration = location_ns_in(writer, work, total->duration);
        event_add_attribute(&writer->file, ATTRIBUTE_THREAD,
                            index < rank->threads.count ? rank->threads.items[index].location
                                                        : OTF2_UNDEFINED_LOCATION);
        event_add_attribute(&writer->file, ATTRIBUTE_LOCK_WAIT,
                            location_ns_in(writer, waiting, total->duration - duration));
        write_total(writer, total, duration);
    }
}

void location_write_totals(struct location_writer *writer)
{
    struct walker *walker = &writer->walker;
    const uint64_t *fields = walker->record->fields;
    if (fields[TOTALS_COUNT] == 0)
        return;
    struct totalled total = {.count = fields[TOTALS_COUNT]};
    location_check(writer, sites_find_code(writer->sites, walker->record, &walker->callers,
                                           &walker->cursor, &total.code));
    uint64_t time = walker->time = earlier(walker->time, writer->openmp.until);
    total.first = location_ns_since(writer, fields[TOTALS_FIRST], time);
    total.last = earlier(location_ns_since(writer, fields[TOTALS_LAST], time), total.first);
    total.duration = location_ns_in(writer, fields[TOTALS_TICKS], total.first - total.last);
    location_reach(writer, time);
    if (fields[0] == JOURNAL_FORK)
        write_fork_totals(writer, &total, walker->record->data);
    else
        write_total(writer, &total, total.duration);
    /* A totalled region hides the locks within it. */
    writer->totals.lacks_forks |= fields[0] == JOURNAL_FORK;
    writer->totals.lacks_locks |=
        fields[0] != JOURNAL_WAIT_BEGIN || fields[1] >= JOURNAL_WAIT_CRITICAL;
}
