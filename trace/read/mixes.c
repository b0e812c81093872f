#include "trace/read/mixes.h"

/* Ticks that one thread spent in other states than its spans say. */
struct totalled_time {
    uint64_t begin, end;
    uint32_t location;
    enum thread_state state; /* these two are of the spans that it lies in */
    uint32_t fork;
    uint32_t region, context; /* of the construct that takes longest */
    uint64_t longest;
    uint64_t ticks[THREAD_STATES];
};

typedef ARRAY(struct totalled_time) totalled_times;

/* Of a window's first spans, one may be a construct that was recorded among the totalled. */
static uint32_t span_around(const struct model *model, const struct construct_total *total)
{
    const span_array *spans = &model_timeline(model, total->location)->spans;
    uint64_t time =
        total->begin == model->from && total->end > total->begin ? total->end - 1 : total->begin;
    uint32_t found = spans_find(spans, time, 0);
    return found < spans->count ? found : NONE;
}

static trace_status list_total(const struct model *model, const struct rank *rank,
                               const struct construct_total *total, totalled_times *times)
{
    const struct thread_span *around =
        &model_timeline(model, total->location)->spans.items[total->around];
    struct totalled_time time = {total->begin,   total->end,   total->location,
                                 around->state,  around->fork, total->region,
                                 total->context, total->ticks, {0}};
    enum region_kind kind = model->defs.regions.items[total->region].kind;
    if (kind != REGION_PARALLEL) {
        bool waits = kind == REGION_THREAD_WAIT || kind == REGION_LOCK_WAIT;
        time.ticks[waits ? THREAD_WAITING : THREAD_WORKING] = total->ticks;
        return array_push(times, time);
    }
    for (uint32_t i = 0; i < total->size; i++) {
        const struct totalled_member *member =
            &rank->totalled_members.items[total->first_member + i];
        bool forks = member->location == total->location;
        time.location = member->location;
        time.state = forks ? around->state : THREAD_IDLE;
        time.fork = forks ? around->fork : NONE;
        time.ticks[THREAD_WORKING] = earlier(member->work, total->ticks);
        time.ticks[THREAD_WAITING] = total->ticks - time.ticks[THREAD_WORKING];
        TRACE_TRY(array_push(times, time));
    }
    return TRACE_OK;
}

static int compare_times(const void *left, const void *right)
{
    const struct totalled_time *a = left, *b = right;
    return a->location != b->location ? COMPARE(a->location, b->location)
           : a->begin != b->begin     ? COMPARE(a->begin, b->begin)
                                      : COMPARE(a->region, b->region);
}

struct mixer {
    const struct rank *rank;
    struct timeline *line;
    span_array old;
    uint32_t next, call; /* the first of the old spans that is not used up, and a hint */
};

static uint64_t outside_calls(struct mixer *mixer, uint64_t begin, uint64_t end)
{
    const struct call *calls = mixer->rank->calls.items;
    uint64_t ticks = end - begin;
    mixer->call = timeline_find(mixer->rank, mixer->line, begin, mixer->call);
    for (uint32_t i = mixer->call; i < mixer->line->end_call && calls[i].enter < end; i++)
        ticks -= overlap(calls[i].enter, calls[i].leave, begin, end);
    return ticks;
}

static trace_status copy_until(struct mixer *mixer, uint64_t time)
{
    for (; mixer->next < mixer->old.count; mixer->next++) {
        struct thread_span *span = &mixer->old.items[mixer->next], piece = *span;
        if (span->begin >= time)
            break;
        piece.end = earlier(span->end, time);
        TRACE_TRY(array_push(&mixer->line->spans, piece));
        span->begin = piece.end;
        span->continued = true;
        if (span->begin < span->end)
            break;
    }
    return TRACE_OK;
}

static bool lies_in(const struct totalled_time *time, const struct thread_span *span)
{
    return span->state == time->state && span->fork == time->fork && span->mix == NONE;
}

/* Spreads it over those of the thread's new spans, from `first` on, that it may lie in. */
static trace_status spread(struct mixer *mixer, size_t first, struct totalled_time time)
{
    struct timeline *line = mixer->line;
    struct thread_span *spans = line->spans.items;
    uint64_t room = 0;
    for (size_t i = first; i < line->spans.count; i++)
        if (lies_in(&time, &spans[i]))
            room += outside_calls(mixer, spans[i].begin, spans[i].end);
    for (size_t i = first; i < line->spans.count; i++) {
        if (!lies_in(&time, &spans[i]))
            continue;
        uint64_t ticks = outside_calls(mixer, spans[i].begin, spans[i].end), left = ticks;
        struct thread_mix mix;
        for (int state = 0; state < THREAD_STATES; state++) {
            mix.ticks[state] = earlier(left, ticks_share(time.ticks[state], ticks, room));
            time.ticks[state] -= mix.ticks[state];
            left -= mix.ticks[state];
        }
        mix.ticks[time.state] += left;
        room -= ticks;
        spans[i].mix = line->mixes.count;
        if (spans[i].state != THREAD_WAITING && spans[i].region == NONE) {
            spans[i].region = time.region;
            spans[i].context = time.context;
        }
        TRACE_TRY(array_push(&line->mixes, mix));
    }
    return TRACE_OK;
}

static void combine(struct totalled_time *sum, struct totalled_time *other)
{
    for (int state = 0; state < THREAD_STATES; state++)
        sum->ticks[state] += other->ticks[state];
    if (other->longest > sum->longest) {
        sum->longest = other->longest;
        sum->region = other->region;
        sum->context = other->context;
    }
}

static int compare_surroundings(const void *left, const void *right)
{
    const struct totalled_time *a = left, *b = right;
    return a->fork != b->fork     ? COMPARE(a->fork, b->fork)
           : a->state != b->state ? COMPARE(a->state, b->state)
                                  : compare_times(a, b);
}

static trace_status mix_overlapping(struct mixer *mixer, struct totalled_time *times, size_t count,
                                    uint64_t end)
{
    TRACE_TRY(copy_until(mixer, times->begin));
    size_t first = mixer->line->spans.count;
    TRACE_TRY(copy_until(mixer, end));
    qsort(times, count, sizeof *times, compare_surroundings);
    for (size_t i = 0; i < count;) {
        struct totalled_time sum = times[i++];
        for (; i < count && times[i].fork == sum.fork && times[i].state == sum.state; i++)
            combine(&sum, &times[i]);
        TRACE_TRY(spread(mixer, first, sum));
    }
    return TRACE_OK;
}

static trace_status mix_thread(struct mixer *mixer, struct totalled_time *times, size_t count)
{
    for (size_t first = 0, last; first < count; first = last) {
        uint64_t end = times[first].end;
        for (last = first + 1; last < count && times[last].begin < end; last++)
            end = later(end, times[last].end);
        TRACE_TRY(mix_overlapping(mixer, times + first, last - first, end));
    }
    return copy_until(mixer, UINT64_MAX);
}

static trace_status mix_threads(const struct model *model, const struct rank *rank,
                                totalled_times *times)
{
    for (size_t i = 0; i < rank->totals.count; i++)
        TRACE_TRY(list_total(model, rank, &rank->totals.items[i], times));
    array_sort(times, compare_times);
    for (size_t first = 0, last = 0; first < times->count; first = last) {
        while (last < times->count && times->items[last].location == times->items[first].location)
            last++;
        struct timeline *line = model_timeline(model, times->items[first].location);
        struct mixer mixer = {rank, line, line->spans, 0, 0};
        line->spans = (span_array){0};
        trace_status status = mix_thread(&mixer, times->items + first, last - first);
        array_free(&mixer.old);
        TRACE_TRY(status);
    }
    return TRACE_OK;
}

static void place_totals(const struct model *model, struct rank *rank)
{
    size_t kept = 0;
    for (size_t i = 0; i < rank->totals.count; i++) {
        struct construct_total total = rank->totals.items[i];
        if ((total.around = span_around(model, &total)) != NONE)
            rank->totals.items[kept++] = total;
    }
    rank->totals.count = kept;
}

static int compare_totals(const void *left, const void *right)
{
    const struct construct_total *a = left, *b = right;
    return a->location != b->location ? COMPARE(a->location, b->location)
           : a->begin != b->begin     ? COMPARE(a->begin, b->begin)
                                      : COMPARE(a->region, b->region);
}

trace_status mixes_add(const struct model *model, uint32_t number)
{
    struct rank *rank = model_rank(model, number);
    totalled_times times = {0};
    array_sort(&rank->totals, compare_totals);
    place_totals(model, rank);
    trace_status status = mix_threads(model, rank, &times);
    array_free(&times);
    place_totals(model, rank); /* the spans have been divided */
    return status;
}
