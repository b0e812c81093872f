#include "trace/diagnosis/hang/evidence.h"
#include "trace/base/order.h"
#include "trace/rules/collectives.h"

#include <string.h>

#define ORDER_BY(field)                                                                            \
    if (first->field != second->field)                                                             \
    return first->field < second->field ? -1 : 1

static int compare_unreceived(const void *a, const void *b)
{
    const struct unreceived *first = a, *second = b;
    ORDER_BY(to);
    ORDER_BY(comm);
    ORDER_BY(from);
    ORDER_BY(tag);
    return 0;
}

static int compare_arrivals(const void *a, const void *b)
{
    const struct hang_arrival *first = a, *second = b;
    ORDER_BY(series);
    ORDER_BY(sequence);
    ORDER_BY(rank);
    return 0;
}

size_t evidence_first_unreceived(const struct evidence *evidence, uint32_t to, uint32_t comm,
                                 uint32_t from, uint32_t tag)
{
    struct unreceived key = {to, comm, from, tag, 0};
    return lower_bound(&key, evidence->unreceived.items, evidence->unreceived.count, sizeof key,
                       compare_unreceived);
}

size_t evidence_first_arrival(const struct evidence *evidence, uint32_t series, uint64_t sequence)
{
    struct hang_arrival key = {.series = series, .sequence = sequence};
    return lower_bound(&key, evidence->arrivals.items, evidence->arrivals.count, sizeof key,
                       compare_arrivals);
}

bool evidence_exists(const struct team *team, const struct model *model)
{
    uint64_t unfinished = 0;
    for (uint32_t rank = model->first_rank; rank < model->end_rank && !unfinished; rank++)
        unfinished = stop_find(model, rank).state != STATE_FINISHED;
    team_reduce(team, &unfinished, 1, TEAM_MAX);
    return unfinished;
}

static trace_status note_unreceived(const struct model *model, uint32_t rank,
                                    struct evidence *evidence)
{
    const struct traffic *traffic = &model_rank(model, rank)->messages;
    uint64_t *unreceived;
    TRACE_TRY(allocate_items(unreceived, traffic->channels.count));
    for (size_t i = 0; i < traffic->ends.count; i++) {
        const struct message_end *end = &traffic->ends.items[i];
        if (end->partner == NONE && !end->partner_outside && end->channel != NONE)
            unreceived[end->channel]++;
    }
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < traffic->channels.count && status == TRACE_OK; i++) {
        const struct channel *channel = &traffic->channels.items[i];
        if (channel->sends && unreceived[i])
            status = array_push(&evidence->unreceived,
                                (struct unreceived){channel->peer, channel->comm, rank,
                                                    channel->tag, unreceived[i]});
    }
    free(unreceived);
    ARRAY_EACH (sent, model_rank(model, rank)->unreceived)
        if (status == TRACE_OK)
            status =
                array_push(&evidence->unreceived, (struct unreceived){sent->peer, sent->comm, rank,
                                                                      sent->tag, sent->count});
    return status;
}

/* A channel may have messages with records and others without. */
static void join_unreceived(struct evidence *evidence)
{
    size_t kept = 0;
    array_sort(&evidence->unreceived, compare_unreceived);
    ARRAY_EACH (sent, evidence->unreceived)
        if (kept && compare_unreceived(&evidence->unreceived.items[kept - 1], sent) == 0)
            evidence->unreceived.items[kept - 1].count += sent->count;
        else
            evidence->unreceived.items[kept++] = *sent;
    evidence->unreceived.count = kept;
}

/* A walk through one rank's collectives, completed or awaited, in the order of posting. */
struct collective_walk {
    const struct model *model;
    uint32_t rank;
    struct map counts;         /* by series */
    struct map passed_ahead;   /* the series whose collectives without records have been visited */
    const struct map *awaited; /* the collectives that ranks wait in */
    struct evidence *evidence;
};

static uint64_t collective_key(uint32_t series, uint64_t sequence)
{
    return sequence * LIMIT_DEFINITIONS * 4 + series;
}

/* A rank's part in the collective with that key, of which nothing else is known. */
static struct hang_arrival arrival_at(uint64_t key, uint32_t rank)
{
    return (struct hang_arrival){key % collective_key(0, 1), rank, key / collective_key(0, 1),
                                 .operation = NONE};
}

static uint32_t series_of(const struct model *model, uint32_t comm, uint32_t site)
{
    const struct communicator *named = &model->defs.comms.items[comm];
    bool on_window =
        named->is_window || (site != NONE && site_region(model, site)->group == GROUP_ONE_SIDED);
    return on_window && named->group != NONE ? model->defs.comms.count + named->group : comm;
}

static trace_status walk_visit(struct collective_walk *walk, struct hang_arrival *arrival)
{
    arrival->rank = walk->rank;
    TRACE_TRY(collective_take_number(&walk->counts, arrival->series, &arrival->sequence));
    arrival->sequence +=
        map_count(&model_rank(walk->model, walk->rank)->collectives_before, arrival->series);
    bool is_awaited =
        map_get(walk->awaited, collective_key(arrival->series, arrival->sequence)) != MAP_ABSENT;
    return is_awaited ? array_push(&walk->evidence->arrivals, *arrival) : TRACE_OK;
}

/* Visits the completed collectives from `*next` on that were posted up to `time`. */
static trace_status walk_completed(struct collective_walk *walk, size_t *next, uint64_t time)
{
    const struct rank *rank = model_rank(walk->model, walk->rank);
    for (; *next < rank->collectives.count; ++*next) {
        const struct collective *part = &rank->collectives.items[*next];
        if (part->done == NONE || part->comm == NONE)
            continue;
        const struct call *call = part->post == NONE ? NULL : &rank->calls.items[part->post];
        if (call && call->enter > time)
            break;
        if (call && call_region(walk->model, call)->group == GROUP_FINALIZE)
            continue;
        struct hang_arrival arrival = {.series = series_of(walk->model, part->comm, NONE),
                                       .operation = part->operation,
                                       .root = collective_root(part),
                                       .site = call ? call_site(walk->model, call) : NONE,
                                       .nonblocking = part->nonblocking};
        TRACE_TRY(walk_visit(walk, &arrival));
    }
    return TRACE_OK;
}

/* Passes the collectives of a series that are known only by their number, unless that is done. */
static trace_status walk_ahead(struct collective_walk *walk, uint32_t series)
{
    const struct rank *rank = model_rank(walk->model, walk->rank);
    uint64_t ahead = map_count(&rank->collectives_ahead, series);
    if (!ahead || map_get(&walk->passed_ahead, series) != MAP_ABSENT)
        return TRACE_OK;
    uint64_t passed = map_count(&walk->counts, series);
    uint64_t first = passed + map_count(&rank->collectives_before, series);
    for (size_t i = 0; i < walk->awaited->capacity; i++) {
        struct hang_arrival arrival = arrival_at(walk->awaited->cells[i].key, walk->rank);
        if (walk->awaited->cells[i].value != MAP_ABSENT && arrival.series == series &&
            arrival.sequence - first < ahead)
            TRACE_TRY(array_push(&walk->evidence->arrivals, arrival));
    }
    TRACE_TRY(map_put(&walk->counts, series, passed + ahead));
    return map_put(&walk->passed_ahead, series, 0);
}

static bool is_known_collective(const struct pending *pending)
{
    return pending->kind == PENDING_COLLECTIVE && pending->comm != NONE;
}

/* Numbers the rank's blocked operations, from `*next_blocked` on, and notes its arrivals. */
static trace_status walk_rank(struct collective_walk *walk, size_t *next_blocked)
{
    size_t next = 0;
    for (; *next_blocked < walk->evidence->blocked.count; ++*next_blocked) {
        struct blocked_operation *blocked = &walk->evidence->blocked.items[*next_blocked];
        if (blocked->rank != walk->rank)
            break;
        if (!is_known_collective(&blocked->what))
            continue;
        blocked->series = series_of(walk->model, blocked->what.comm, blocked->what.site);
        struct hang_arrival arrival = {.series = blocked->series,
                                       .operation = blocked->what.operation,
                                       .root = blocked->what.root,
                                       .site = blocked->what.site,
                                       .nonblocking = blocked->what.is_request};
        TRACE_TRY(walk_completed(walk, &next, blocked->what.time));
        TRACE_TRY(walk_ahead(walk, blocked->series));
        TRACE_TRY(walk_visit(walk, &arrival));
        blocked->sequence = arrival.sequence;
    }
    TRACE_TRY(walk_completed(walk, &next, UINT64_MAX));
    const struct map *ahead = &model_rank(walk->model, walk->rank)->collectives_ahead;
    for (size_t i = 0; i < ahead->capacity; i++)
        if (ahead->cells[i].value != MAP_ABSENT)
            TRACE_TRY(walk_ahead(walk, ahead->cells[i].key));
    return TRACE_OK;
}

static trace_status walk_ranks(const struct model *model, const struct map *awaited,
                               struct evidence *evidence)
{
    size_t next_blocked = 0;
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++) {
        struct collective_walk walk = {model, rank, .awaited = awaited, .evidence = evidence};
        trace_status status = walk_rank(&walk, &next_blocked);
        map_free(&walk.counts);
        map_free(&walk.passed_ahead);
        TRACE_TRY(status);
    }
    return TRACE_OK;
}

static void note_finished_call(struct stop *stop, uint64_t ticks, uint64_t waiting)
{
    stop->longest_before = later(stop->longest_before, ticks - waiting);
    stop->longest_with_waiting = later(stop->longest_with_waiting, ticks);
}

static void find_longest_calls(const struct model *model, uint32_t number, struct stop *stop)
{
    const struct rank *rank = model_rank(model, number);
    uint32_t line = site_of_line(model, stop->site);
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.items[i];
        if (!call->unfinished && site_of_line(model, call_site(model, call)) == line)
            note_finished_call(stop, call->leave - call->enter, call_waiting(rank, call));
    }
    /* The waiting in totalled calls is unknown, so they count in full. */
    RANK_EACH_LOCATION (at, &model->defs, number)
        ARRAY_EACH (total, model_timeline(model, at)->totals.sites)
            if (site_of_line(model, total->site) == line)
                note_finished_call(stop, total->longest_end - total->longest_begin, 0);
}

static trace_status note_own_ranks(const struct model *model, struct evidence *evidence)
{
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++) {
        const struct rank *own = model_rank(model, rank);
        struct stop stop = stop_find(model, rank);
        if (stop.state == STATE_OUTSIDE_MPI)
            TRACE_TRY(last_samples_find(model, rank, stop.since, &stop.samples));
        if (stop.in_call) {
            find_longest_calls(model, rank, &stop);
            TRACE_TRY(leak_find(model, rank, &stop.leak));
        }
        TRACE_TRY(array_push(&evidence->stops, stop));
        for (size_t i = 0; i < own->pending.count; i++)
            if (own->pending.items[i].awaited &&
                !stop_passes_over(model, own->pending.items[i].location))
                TRACE_TRY(array_push(&evidence->blocked, (struct blocked_operation){
                                                             rank, .what = own->pending.items[i]}));
        TRACE_TRY(note_unreceived(model, rank, evidence));
    }
    return walk_ranks(model, &(struct map){0}, evidence);
}

/* team_gather_bytes() for an ARRAY of any type. */
static trace_status gather_rows(const struct team *team, void *items, size_t *count,
                                size_t *capacity, size_t row_size)
{
    byte_array bytes = {NULL, *count * row_size, *capacity * row_size};
    memcpy(&bytes.items, items, sizeof bytes.items);
    trace_status status = team_gather_bytes(team, &bytes);
    memcpy(items, &bytes.items, sizeof bytes.items);
    *count = bytes.count / row_size;
    *capacity = bytes.capacity / row_size;
    return status;
}

#define GATHER(team, array)                                                                        \
    gather_rows(team, &(array)->items, &(array)->count, &(array)->capacity, sizeof *(array)->items)

/* Every member learns which collectives are waited in. */
static trace_status share_awaited(const struct team *team, const struct evidence *evidence,
                                  struct map *awaited)
{
    byte_array keys = {0};
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < evidence->blocked.count && status == TRACE_OK; i++) {
        const struct blocked_operation *blocked = &evidence->blocked.items[i];
        uint64_t key = collective_key(blocked->series, blocked->sequence);
        if (is_known_collective(&blocked->what))
            status = bytes_append(&keys, &key, sizeof key);
    }
    status = team_agree(team, status);
    if (status == TRACE_OK)
        status = team_gather_bytes(team, &keys);
    if (status == TRACE_OK)
        status = team_broadcast(team, 0, &keys);
    for (size_t i = 0; i < keys.count / sizeof(uint64_t) && status == TRACE_OK; i++)
        status = map_put(awaited, ((const uint64_t *)keys.items)[i], 0);
    array_free(&keys);
    return status;
}

/* A rank may have joined a collective before the window, where only their number is known. */
static trace_status note_early_arrivals(const struct model *model, const struct map *awaited,
                                        struct evidence *evidence)
{
    for (size_t i = 0; i < awaited->capacity && model->windowed; i++) {
        if (awaited->cells[i].value == MAP_ABSENT)
            continue;
        struct hang_arrival arrival = arrival_at(awaited->cells[i].key, model->first_rank);
        for (; arrival.rank < model->end_rank; arrival.rank++) {
            if (map_count(&model_rank(model, arrival.rank)->collectives_before, arrival.series) >
                arrival.sequence)
                TRACE_TRY(array_push(&evidence->arrivals, arrival));
        }
    }
    return TRACE_OK;
}

static trace_status note_arrivals(const struct team *team, const struct model *model,
                                  struct evidence *evidence)
{
    struct map awaited = {0};
    trace_status status = share_awaited(team, evidence, &awaited);
    if (status == TRACE_OK && awaited.count)
        status = walk_ranks(model, &awaited, evidence);
    if (status == TRACE_OK)
        status = note_early_arrivals(model, &awaited, evidence);
    map_free(&awaited);
    return team_agree(team, status);
}

trace_status evidence_gather(const struct team *team, const struct model *model,
                             struct evidence *evidence)
{
    *evidence = (struct evidence){0};
    TRACE_TRY(team_agree(team, note_own_ranks(model, evidence)));
    TRACE_TRY(note_arrivals(team, model, evidence));
    TRACE_TRY(GATHER(team, &evidence->stops));
    TRACE_TRY(GATHER(team, &evidence->blocked));
    TRACE_TRY(GATHER(team, &evidence->unreceived));
    TRACE_TRY(GATHER(team, &evidence->arrivals));
    join_unreceived(evidence);
    array_sort(&evidence->arrivals, compare_arrivals);
    return TRACE_OK;
}

void evidence_free(struct evidence *evidence)
{
    array_free(&evidence->stops);
    array_free(&evidence->blocked);
    array_free(&evidence->unreceived);
    array_free(&evidence->arrivals);
}
