#include "trace/read/matched_probes.h"

#include "trace/base/order.h"
#include "trace/otf2/format.h"

/* The receives get ids from here on, where no writer counts its requests. */
static const uint64_t FIRST_REQUEST = UINT64_C(3) << 62;

/* Both give the index of a probe. Ids are used again once their message has been received. */
struct open_probes {
    struct map by_message, by_request;
};

static trace_status follow(struct probe_event *events, size_t index, struct open_probes *open)
{
    struct probe_event *current = &events[index];
    struct newer_event *event = &current->event;
    if (event->type < EVENT_MpiProbe || event->type > EVENT_MpiImrecv)
        return TRACE_OK;
    current->meaning = PROBE_NOTHING;
    if (event->type == EVENT_MpiProbe) {
        if (event->message == OTF2_UNDEFINED_UINT64)
            return TRACE_OK;
        current->meaning = PROBE_POSTS;
        event->request = FIRST_REQUEST + index;
        return map_put(&open->by_message, event->message, index);
    }
    uint64_t probe = event->type == EVENT_MpiImrecv ? map_take(&open->by_request, event->request)
                                                    : map_take(&open->by_message, event->message);
    if (event->type == EVENT_MpiImrecvRequest)
        return probe == MAP_ABSENT ? TRACE_OK : map_put(&open->by_request, event->request, probe);
    current->meaning = probe == MAP_ABSENT ? PROBE_STRAY : PROBE_COMPLETES;
    if (probe != MAP_ABSENT) {
        const struct newer_event *found = &events[probe].event;
        event->request = found->request;
        event->sender = found->sender;
        event->comm = found->comm;
        event->tag = found->tag;
    }
    return TRACE_OK;
}

static int compare_times(const void *left, const void *right, void *context)
{
    const struct probe_event *events = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    return events[a].event.time != events[b].event.time
               ? COMPARE(events[a].event.time, events[b].event.time)
               : COMPARE(a, b);
}

static trace_status follow_in_order_of_time(struct matched_probes *probes)
{
    size_t *order, count = probes->events.count;
    TRACE_TRY(allocate_items(order, count));
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_times, probes->events.items);
    struct open_probes open = {0};
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < count && status == TRACE_OK; i++)
        status = follow(probes->events.items, order[i], &open);
    map_free(&open.by_message);
    map_free(&open.by_request);
    free(order);
    return status;
}

static trace_status read_rank(struct matched_probes *probes, const struct definitions *defs,
                              const char *anchor, uint32_t rank)
{
    struct archive_reader archive = {.anchor = anchor};
    trace_status status = TRACE_OK;
    RANK_EACH_LOCATION (location, defs, rank) {
        newer_event_array events = {0};
        if (status == TRACE_OK)
            status = newer_events_read(&archive, defs->locations.items[location].id, &events);
        for (size_t i = 0; i < events.count && status == TRACE_OK; i++)
            status = array_push(&probes->events,
                                (struct probe_event){events.items[i], location, PROBE_UNKNOWN});
        array_free(&events);
    }
    archive_close(&archive);
    return status == TRACE_OK ? follow_in_order_of_time(probes) : status;
}

trace_status matched_probes_next(struct matched_probes *probes, const struct definitions *defs,
                                 const char *anchor, uint32_t location, struct probe_event *next)
{
    *next = (struct probe_event){.location = location, .meaning = PROBE_UNREADABLE};
    if (!probes->is_read)
        TRACE_TRY(read_rank(probes, defs, anchor, defs->locations.items[location].rank));
    probes->is_read = true;
    const struct probe_event *events = probes->events.items;
    while (probes->next < probes->events.count && events[probes->next].location < location)
        probes->next++;
    if (probes->next < probes->events.count && events[probes->next].location == location)
        *next = events[probes->next++];
    return TRACE_OK;
}

void matched_probes_free(struct matched_probes *probes)
{
    array_free(&probes->events);
    *probes = (struct matched_probes){0};
}
