#include "trace/read/teams.h"

#include "trace/read/mixes.h"
#include "trace/read/team_samples.h"

static int compare_by_begin(const void *left, const void *right, void *parts)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const struct team_part *all = parts;
    return all[a].begin != all[b].begin ? COMPARE(all[a].begin, all[b].begin) : COMPARE(a, b);
}

/* Orders the executions of one region by one team. */
static int compare_executions(const struct team_part *a, const struct team_part *b)
{
    return a->team != b->team       ? COMPARE(a->team, b->team)
           : a->region != b->region ? COMPARE(a->region, b->region)
                                    : COMPARE(a->begin, b->begin);
}

static int compare_by_team(const void *left, const void *right, void *parts)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = compare_executions((struct team_part *)parts + a, (struct team_part *)parts + b);
    return order ? order : COMPARE(a, b);
}

static trace_status add_fork(struct scan *scan, struct team_part *part)
{
    const struct model *model = scan->model;
    if (part->begin >= model->to || (part->end <= model->from && part->begin < model->from))
        return TRACE_OK;
    part->fork = scan->rank->forks.count;
    return array_push(&scan->rank->forks,
                      (struct fork){later(part->begin, model->from), earlier(part->end, model->to),
                                    part->region, part->context, part->location, NONE, 1,
                                    part->begin < model->from});
}

/* The clocks of two cores can differ a little, so a part may seem to begin before its fork. */
static uint32_t find_fork(const struct team_part *parts, const uint32_t *forking, size_t count,
                          const struct team_part *part)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_executions(&parts[forking[middle]], part) > 0)
            high = middle;
        else
            low = middle + 1;
    }
    for (size_t i = low ? low - 1 : 0; i <= low && i < count; i++) {
        const struct team_part *fork = &parts[forking[i]];
        if (fork->team == part->team && fork->region == part->region && fork->begin <= part->end &&
            part->begin <= fork->end)
            return fork->fork;
    }
    return NONE;
}

static trace_status join_parts(struct scan *scan, uint32_t *forking)
{
    struct team_part *parts = scan->teams.parts.items, *end = parts + scan->teams.parts.count;
    size_t count = 0;
    for (const struct team_part *part = parts; part < end; part++)
        if (part->forks)
            forking[count++] = part - parts;
    qsort_r(forking, count, sizeof *forking, compare_by_begin, parts);
    for (size_t i = 0; i < count; i++)
        TRACE_TRY(add_fork(scan, &parts[forking[i]]));
    qsort_r(forking, count, sizeof *forking, compare_by_team, parts);
    struct fork *forks = scan->rank->forks.items;
    /* A part comes after the one around it. */
    for (struct team_part *part = parts; part < end; part++) {
        if (!part->forks && (part->fork = find_fork(parts, forking, count, part)) != NONE)
            forks[part->fork].size++;
        if (part->fork != NONE && part->outer != NONE)
            forks[part->fork].parent = parts[part->outer].fork;
    }
    return TRACE_OK;
}

static trace_status find_forks(struct scan *scan)
{
    uint32_t *forking;
    if (scan->teams.parts.count == 0)
        return TRACE_OK;
    TRACE_TRY(allocate_items(forking, scan->teams.parts.count));
    trace_status status = join_parts(scan, forking);
    free(forking);
    return status;
}

struct thread_moment {
    uint64_t time;
    uint32_t thread;
};

static int compare_moments(const void *left, const void *right)
{
    const struct thread_moment *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->thread, b->thread);
}

/*
 * GCC's runtime ends the threads that a smaller team does not need, and makes new ones for each
 * nested team. So a thread that starts after another's last team is taken to replace that.
 */
static void hand_over(struct scan *scan, struct thread_moment *starts, struct thread_moment *ends,
                      size_t count)
{
    struct thread_life *threads = scan->teams.threads.items;
    qsort(starts, count, sizeof *starts, compare_moments);
    qsort(ends, count, sizeof *ends, compare_moments);
    for (size_t i = 0, ended = 0; i < count; i++) {
        struct thread_life *thread = &threads[starts[i].thread];
        struct thread_life *before = &threads[ends[ended].thread];
        if (before->last <= thread->first && before->first < thread->first) {
            thread->begin = before->end = before->last;
            ended++;
        } else {
            scan->rank->team_threads++;
        }
    }
}

/*
 * The tracer gives a new thread the location of one that has ended, so locations can take turns
 * all through the run. No more threads exist at one time than the teams hold that can run at once.
 */
static void find_surplus(struct scan *scan)
{
    struct rank *rank = scan->rank;
    uint64_t most = 0;
    bool forks = false;
    for (size_t i = 0; i < scan->teams.threads.count; i++) {
        const struct thread_life *thread = &scan->teams.threads.items[i];
        if (thread->first != UINT64_MAX)
            most += thread->is_primary + thread->most_helpers;
        forks |= thread->most_helpers > 0;
    }
    if (forks && most < rank->team_threads) {
        rank->surplus_threads = rank->team_threads - most;
        rank->team_threads = most;
    }
}

static trace_status find_lives(struct scan *scan)
{
    struct thread_moment *starts;
    size_t count = 0, all = scan->teams.threads.count;
    TRACE_TRY(allocate_items(starts, 2 * all));
    for (uint32_t i = 0; i < all; i++) {
        struct thread_life *thread = &scan->teams.threads.items[i];
        struct timeline *line = &scan->rank->timelines[i];
        if (thread->first == UINT64_MAX)
            continue;
        line->role = thread->is_primary ? THREAD_PRIMARY : THREAD_WORKER;
        line->team_index = thread->index;
        if (thread->is_primary) {
            thread->first = i ? earlier(thread->first, line->first_event) : 0;
            thread->last = i ? later(thread->last, line->last_event) : UINT64_MAX;
        }
        thread->end = UINT64_MAX;
        starts[count] = (struct thread_moment){thread->first, i};
        starts[all + count++] = (struct thread_moment){thread->last, i};
    }
    hand_over(scan, starts, starts + all, count);
    find_surplus(scan);
    free(starts);
    return TRACE_OK;
}

struct span_writer {
    const struct thread_life *thread;
    const struct fork *forks;
    const struct team_part *part, *end_part; /* the thread's, from the first that may yet matter */
    span_array *spans;
    uint64_t now, end;
};

/* Adds as much of it as lies after the last. */
static trace_status put_span(struct span_writer *writer, struct thread_span span)
{
    span.begin = writer->now;
    span.end = earlier(span.end, writer->end);
    if (span.end <= span.begin)
        return TRACE_OK;
    writer->now = span.end;
    return array_push(writer->spans, span);
}

/* The next part that the thread takes in another's team, or NULL. */
static const struct team_part *next_part(struct span_writer *writer)
{
    for (; writer->part < writer->end_part; writer->part++)
        if (!writer->part->forks && writer->part->fork != NONE &&
            writer->forks[writer->part->fork].end > writer->now)
            return writer->part;
    return NULL;
}

static trace_status fill_until(struct span_writer *writer, uint64_t until)
{
    const struct thread_life *thread = writer->thread;
    while (writer->now < earlier(until, writer->end)) {
        const struct team_part *part = next_part(writer);
        const struct fork *fork = part ? &writer->forks[part->fork] : NULL;
        struct thread_span span = {.end = fork ? fork->begin : until, .state = THREAD_IDLE};
        span.fork = span.region = span.context = span.mix = NONE;
        if (fork && fork->begin <= writer->now) {
            span.end = fork->end;
            span.fork = part->fork;
            span.index = part->index;
        } else if (thread->is_primary && writer->now < thread->last) {
            bool lives = writer->now >= thread->first;
            span.end = earlier(span.end, lives ? thread->last : thread->first);
            span.state = lives ? THREAD_WORKING : THREAD_IDLE;
        }
        span.end = earlier(span.end, until);
        TRACE_TRY(put_span(writer, span));
    }
    return TRACE_OK;
}

static trace_status write_spans(struct span_writer *writer, const span_array *in_constructs,
                                const struct team_part *parts)
{
    for (size_t i = 0; i < in_constructs->count; i++) {
        struct thread_span span = in_constructs->items[i];
        const struct team_part *part = span.fork == NONE ? NULL : &parts[span.fork];
        span.fork = part ? part->fork : NONE;
        span.index = part ? part->index : 0;
        /* Some tools learn that a worker left the closing barrier only when it is next woken. */
        if (span.fork != NONE) {
            span.begin = later(span.begin, writer->forks[span.fork].begin);
            span.end = earlier(span.end, writer->forks[span.fork].end);
        }
        TRACE_TRY(fill_until(writer, earlier(span.begin, span.end)));
        TRACE_TRY(put_span(writer, span));
    }
    return fill_until(writer, UINT64_MAX);
}

static trace_status complete_spans(struct scan *scan, uint32_t number)
{
    const struct thread_life *thread = &scan->teams.threads.items[number];
    const struct team_part *parts = scan->teams.parts.items;
    struct timeline *line = &scan->rank->timelines[number];
    span_array in_constructs = line->spans;
    line->spans = (span_array){0};
    struct span_writer writer = {thread,
                                 scan->rank->forks.items,
                                 thread->parts ? parts + thread->first_part : NULL,
                                 thread->parts ? parts + thread->first_part + thread->parts : NULL,
                                 &line->spans,
                                 later(thread->begin, scan->model->from),
                                 earlier(thread->end, scan->model->to)};
    trace_status status = TRACE_OK;
    if (thread->first != UINT64_MAX)
        status = write_spans(&writer, &in_constructs, parts);
    array_free(&in_constructs);
    array_shrink(&line->spans);
    return status;
}

/*
 * Without the records of teams, the threads that are in one parallel region at a time are its team.
 * That fails if regions nest, or if only the thread that forks is shown to enter them.
 */
bool teams_are_unknown(const struct scan *scan)
{
    const struct team_scan *teams = &scan->teams;
    bool has_members = false, has_workers = false;
    if (teams->is_off || scan->globals->attributes[ATTRIBUTE_SITE] != NONE)
        return false;
    for (size_t i = 0; i < teams->threads.count; i++) {
        const struct thread_life *thread = &teams->threads.items[i];
        has_members |= thread->first != UINT64_MAX;
        has_workers |= thread->first != UINT64_MAX && !thread->is_primary;
    }
    if (has_members)
        return teams->guesses_teams && (!has_workers || teams->has_nesting);
    /* A rank may take a lock without ever forking. A tool that defines teams would show a fork. */
    return teams->has_forks || (teams->has_constructs && scan->globals->team_places.count == 0);
}

trace_status teams_form(struct scan *scan)
{
    scan->flaws[FLAW_UNKNOWN_TEAMS] += scan->teams.is_off;
    TRACE_TRY(find_forks(scan));
    TRACE_TRY(find_lives(scan));
    for (uint32_t i = 0; i < scan->teams.threads.count; i++)
        TRACE_TRY(complete_spans(scan, i));
    return team_samples_note_paths(&scan->site_table->team_paths, scan->model, scan->rank_number);
}

static void cut_spans(span_array *spans, uint64_t begin, uint64_t end)
{
    size_t kept = 0;
    for (size_t i = 0; i < spans->count; i++) {
        struct thread_span span = spans->items[i];
        span.begin = later(span.begin, begin);
        span.end = earlier(span.end, end);
        if (span.begin < span.end)
            spans->items[kept++] = span;
    }
    spans->count = kept;
}

static bool is_cut(const struct model *model, uint32_t number, const struct fork *fork)
{
    /* A thread that misses a team for one of so many parts of the run is really left out of it. */
    enum { LONG_FORK_PARTS = 100 };
    const struct rank *rank = model_rank(model, number);
    if (fork->size >= rank->team_threads ||
        fork->end - fork->begin >= (rank->end - rank->begin) / LONG_FORK_PARTS)
        return false;
    RANK_EACH_LOCATION (at, &model->defs, number) {
        const struct timeline *line = model_timeline(model, at);
        if (line->team_index != NONE &&
            gaps_inside(&line->totals.stretches, fork->begin, fork->end))
            return true;
    }
    return false;
}

trace_status teams_add_cut_forks(struct model *model)
{
    for (uint32_t number = model->first_rank; model->is_totalled && number < model->end_rank;
         number++) {
        const struct rank *rank = model_rank(model, number);
        ARRAY_EACH (fork, rank->forks) {
            struct gap gap = {later(fork->begin, rank->begin), earlier(fork->end, rank->end), 0};
            if (gap.begin < gap.end && is_cut(model, number, fork))
                TRACE_TRY(array_push(&model->gaps, gap));
        }
    }
    return TRACE_OK;
}

trace_status teams_fit(const struct model *model, uint32_t number)
{
    struct rank *rank = model_rank(model, number);
    uint32_t timelines = model->defs.ranks.items[number].locations;
    uint64_t begin = earlier(clamped(rank->begin, model->begin, model->end), rank->first_event);
    uint64_t end = later(earlier(rank->end, model->end), rank->last_event);
    if (rank->team_threads == 0) {
        rank->totals.count = 0;
        return TRACE_OK;
    }
    for (uint32_t i = 0; i < timelines; i++)
        cut_spans(&rank->timelines[i].spans, begin, end);
    TRACE_TRY(mixes_add(model, number));
    for (uint32_t i = 0; i < timelines; i++)
        if (rank->timelines[i].team_index != NONE)
            team_samples_drop_inactive(model, rank, &rank->timelines[i]);
    return TRACE_OK;
}
