/*
 * Divides the time of the thread that forks most into sections, at its MPI calls and parallel
 * regions, and charges each with the threads that are outside every team meanwhile.
 */
#include "trace/analysis/threads/account.h"

struct serial_section {
    uint64_t begin, end;
    uint64_t ticks, idle;
    uint32_t row;
    uint32_t fork; /* that it is the inside of, or NONE */
};

/* A parallel region, or with no length the first or the last of some that were totalled. */
struct region_mark {
    uint64_t begin, end;
    uint32_t region, context, fork;
};

struct serial_finder {
    struct account *account;
    uint32_t location;
    ARRAY(struct region_mark) marks;
    ARRAY(struct serial_section) sections;
    uint64_t now;
    struct serial_end last;
    struct map samples; /* by row and function */
};

static bool is_outermost_region(const struct account *account, const struct construct_total *total)
{
    const struct timeline *line = model_timeline(account->model, total->location);
    return total->size && line->spans.items[total->around].fork == NONE;
}

static trace_status find_forking_thread(struct serial_finder *finder)
{
    const struct account *account = finder->account;
    const struct rank *rank = account->rank;
    uint64_t *ticks;
    TRACE_TRY(allocate_items(ticks, account->timelines));
    for (size_t i = 0; i < rank->forks.count; i++) {
        const struct fork *fork = &rank->forks.items[i];
        ticks[fork->location - account->first_location] +=
            fork->parent == NONE ? fork->end - fork->begin : 0;
    }
    for (size_t i = 0; i < rank->totals.count; i++)
        if (is_outermost_region(account, &rank->totals.items[i]))
            ticks[rank->totals.items[i].location - account->first_location] +=
                rank->totals.items[i].ticks;
    uint32_t most = rank_leader(rank)->role == THREAD_WORKER ? 0 : rank->leader;
    for (uint32_t i = 0; i < account->timelines; i++)
        most = rank->timelines[i].role != THREAD_WORKER && ticks[i] > ticks[most] ? i : most;
    finder->location = account->first_location + most;
    free(ticks);
    return TRACE_OK;
}

static int compare_marks(const void *left, const void *right)
{
    const struct region_mark *a = left, *b = right;
    return a->begin != b->begin ? COMPARE(a->begin, b->begin)
           : a->end != b->end   ? COMPARE(a->end, b->end)
                                : COMPARE(a->region, b->region);
}

static trace_status list_marks(struct serial_finder *finder)
{
    const struct rank *rank = finder->account->rank;
    for (uint32_t i = 0; i < rank->forks.count; i++) {
        const struct fork *fork = &rank->forks.items[i];
        if (fork->location == finder->location && fork->parent == NONE)
            TRACE_TRY(
                array_push(&finder->marks, (struct region_mark){fork->begin, fork->end,
                                                                fork->region, fork->context, i}));
    }
    for (size_t i = 0; i < 2 * rank->totals.count; i++) {
        const struct construct_total *total = &rank->totals.items[i / 2];
        uint64_t time = i % 2 ? total->end : total->begin;
        if (total->location == finder->location && is_outermost_region(finder->account, total))
            TRACE_TRY(array_push(&finder->marks, (struct region_mark){time, time, total->region,
                                                                      total->context, NONE}));
    }
    array_sort(&finder->marks, compare_marks);
    return TRACE_OK;
}

static trace_status find_row(struct account *account, struct serial_end from, struct serial_end to,
                             bool is_inside, uint32_t *row)
{
    return construct_rows_serial(
        &account->constructs, account->model,
        (struct serial_row){
            .rank = account->number, .ranks = 1, .from = from, .to = to, .is_inside = is_inside},
        row);
}

/* At first it counts all threads as idle. */
static trace_status add_section(struct serial_finder *finder, uint64_t end, struct serial_end to,
                                uint32_t fork)
{
    struct account *account = finder->account;
    struct serial_section section = {later(finder->now, account->rank->begin),
                                     earlier(end, account->rank->end), .fork = fork};
    section.ticks = time_filter_pass(&account->outside_mpi, section.begin, section.end);
    section.idle = section.ticks * account->rank->team_threads;
    if (section.ticks == 0)
        return TRACE_OK;
    TRACE_TRY(find_row(account, finder->last, to, fork != NONE, &section.row));
    return array_push(&finder->sections, section);
}

/* Ends the section before something, unless that lies inside the last parallel region. */
static trace_status pass(struct serial_finder *finder, uint64_t begin, uint64_t end,
                         struct serial_end what, uint32_t fork)
{
    const struct rank *rank = finder->account->rank;
    if (begin < finder->now && end <= finder->now)
        return TRACE_OK;
    TRACE_TRY(add_section(finder, begin, what, NONE));
    finder->now = later(finder->now, begin);
    finder->last = what;
    if (fork != NONE && rank->forks.items[fork].size < rank->team_threads)
        TRACE_TRY(add_section(finder, end, what, fork));
    finder->now = end;
    return TRACE_OK;
}

static trace_status pass_call(struct serial_finder *finder, const struct call *call)
{
    const struct model *model = finder->account->model;
    uint32_t site = call_site(model, call);
    return pass(
        finder, call->enter, call->leave,
        (struct serial_end){model->sites.items[site].region, model->sites.items[site].own, site},
        NONE);
}

static trace_status list_sections(struct serial_finder *finder)
{
    const struct timeline *line = model_timeline(finder->account->model, finder->location);
    const struct call *calls = finder->account->rank->calls.items;
    const struct serial_end nothing = {NONE, NONE, NONE};
    uint32_t call = line->first_call;
    finder->last = nothing;
    for (size_t i = 0; i < finder->marks.count; i++) {
        const struct region_mark *mark = &finder->marks.items[i];
        for (; call < line->end_call &&
               (calls[call].enter < mark->begin || calls[call].leave == mark->begin);
             call++)
            TRACE_TRY(pass_call(finder, &calls[call]));
        TRACE_TRY(pass(finder, mark->begin, mark->end,
                       (struct serial_end){mark->region, mark->context, NONE}, mark->fork));
    }
    for (; call < line->end_call; call++)
        TRACE_TRY(pass_call(finder, &calls[call]));
    return add_section(finder, UINT64_MAX, nothing, NONE);
}

/* The first that ends after a time. There must be some. */
static uint32_t find_section(const struct serial_finder *finder, uint64_t time, uint32_t hint)
{
    return gallop(&finder->sections.items->end, sizeof(struct serial_section), 0,
                  finder->sections.count, time, hint);
}

static void take_off_thread(struct serial_finder *finder, const span_array *spans)
{
    struct serial_section *sections = finder->sections.items;
    uint32_t first = 0;
    for (size_t i = 0; i < spans->count; i++) {
        const struct thread_span *span = &spans->items[i];
        if (span->fork == NONE && span->state != THREAD_WORKING)
            continue;
        first = find_section(finder, span->begin, first);
        for (uint32_t at = first; at < finder->sections.count && sections[at].begin < span->end;
             at++)
            take_ticks(&sections[at].idle, time_filter_pass(&finder->account->outside_mpi,
                                                            later(span->begin, sections[at].begin),
                                                            earlier(span->end, sections[at].end)));
    }
}

/* Takes totalled regions out of the sections that they lie in, in proportion to what is left. */
static trace_status take_off_total(struct serial_finder *finder,
                                   const struct construct_total *total)
{
    struct account *account = finder->account;
    struct serial_section *sections = finder->sections.items;
    bool is_own = total->location == finder->location;
    uint64_t ticks = totalled_share(account, total, total->ticks), left = ticks, room = 0;
    uint32_t outsiders = is_own ? totalled_outsiders(account, total) : 0;
    uint32_t first = find_section(finder, total->begin, 0), end = first, index;
    for (; end < finder->sections.count && sections[end].begin < total->end; end++)
        room += sections[end].fork == NONE ? sections[end].ticks : 0;
    for (struct serial_section *section = sections + first; section < sections + end; section++) {
        if (section->fork != NONE)
            continue;
        uint64_t share = earlier(section->ticks, ticks_share(left, section->ticks, room));
        room -= section->ticks;
        left -= share;
        section->ticks -= is_own ? share : 0;
        take_ticks(&section->idle, share * (total->size - 1 + outsiders));
    }
    if (outsiders == 0)
        return TRACE_OK;
    struct serial_end region = {total->region, total->context, NONE};
    TRACE_TRY(find_row(account, region, region, true, &index));
    struct serial_row *row = &account->constructs.serial.items[index];
    row->visits += totalled_share(account, total, total->count);
    row->ticks += ticks;
    row->idle += ticks * outsiders;
    return TRACE_OK;
}

static int compare_lengths(const void *left, const void *right)
{
    const struct construct_total *a = *(const struct construct_total *const *)left;
    const struct construct_total *b = *(const struct construct_total *const *)right;
    int order = COMPARE(a->end - a->begin, b->end - b->begin);
    return order ? order : COMPARE(a, b);
}

/* The shorter a total, the better it is known where its ticks lie, so it goes first. */
static trace_status take_off_totals(struct serial_finder *finder)
{
    const struct rank *rank = finder->account->rank;
    ARRAY(const struct construct_total *) totals = {0};
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < rank->totals.count && status == TRACE_OK; i++)
        if (is_outermost_region(finder->account, &rank->totals.items[i]))
            status = array_push(&totals, &rank->totals.items[i]);
    array_sort(&totals, compare_lengths);
    for (size_t i = 0; i < totals.count && status == TRACE_OK; i++)
        status = take_off_total(finder, totals.items[i]);
    array_free(&totals);
    return status;
}

static void fill_rows(const struct serial_finder *finder)
{
    struct account *account = finder->account;
    for (size_t i = 0; i < finder->sections.count; i++) {
        const struct serial_section *section = &finder->sections.items[i];
        struct serial_row *row = &account->constructs.serial.items[section->row];
        row->visits += model_copies(account->model, section->begin);
        row->ticks += section->ticks;
        row->idle += section->idle;
        /* One with totalled regions in it is no single stretch. */
        bool is_whole =
            section->ticks == time_filter_pass(&account->outside_mpi, section->begin, section->end);
        struct instance instance = {section->begin, section->end, finder->location};
        if ((is_whole && instance_offer(&row->longest, instance)) || row->segment == NONE)
            row->segment = account_segment(account, finder->location, section->begin);
        if (section->fork != NONE)
            account->constructs.regions.items[account->executions[section->fork].row].time.serial +=
                section->idle;
    }
}

/* A sample among totalled regions may be in one of them. */
static trace_status add_samples(struct serial_finder *finder)
{
    const struct model *model = finder->account->model;
    const struct timeline *line = model_timeline(model, finder->location);
    uint32_t at = 0, span = 0;
    for (size_t i = 0; i < line->samples.count; i++) {
        const struct sample *sample = &line->samples.items[i];
        at = find_section(finder, sample->time, at);
        span = spans_find(&line->spans, sample->time, span);
        if (at == finder->sections.count || finder->sections.items[at].begin > sample->time ||
            (span < line->spans.count && line->spans.items[span].mix != NONE))
            continue;
        uint32_t index = finder->sections.items[at].row;
        struct serial_row *row = &finder->account->constructs.serial.items[index];
        uint32_t frame = construct_frame(model, sample->context);
        uint64_t before;
        TRACE_TRY(map_increment(
            &finder->samples, tally_key(index, model->defs.contexts.items[frame].region), &before));
        row->samples++;
        if (before >= row->samples_there) {
            row->samples_there = before + 1;
            row->sampled = frame;
        }
    }
    return TRACE_OK;
}

static trace_status find_sections(struct serial_finder *finder)
{
    const struct account *account = finder->account;
    TRACE_TRY(find_forking_thread(finder));
    TRACE_TRY(list_marks(finder));
    TRACE_TRY(list_sections(finder));
    if (finder->sections.count == 0)
        return TRACE_OK;
    for (uint32_t i = 0; i < account->timelines; i++)
        take_off_thread(finder, &account->rank->timelines[i].spans);
    TRACE_TRY(take_off_totals(finder));
    fill_rows(finder);
    return add_samples(finder);
}

trace_status serial_add_sections(struct account *account)
{
    struct serial_finder finder = {.account = account};
    trace_status status = account->rank->team_threads > 1 ? find_sections(&finder) : TRACE_OK;
    array_free(&finder.marks);
    array_free(&finder.sections);
    map_free(&finder.samples);
    return status;
}
