#include "trace/analysis/threads/account.h"

#include <string.h>

#include "trace/analysis/over_time.h"

static uint64_t filter_clock(const struct time_filter *filter, uint64_t time)
{
    return filter->detail ? detail_clock(filter->detail, time) : time;
}

static uint64_t filtered_until(struct time_filter *filter, uint64_t time)
{
    const struct gap *gaps = filter->gaps.items;
    filter->hint = gallop(&gaps->begin, sizeof *gaps, 0, filter->gaps.count, time, filter->hint);
    const struct gap *gap = filter->hint ? &gaps[filter->hint - 1] : NULL;
    return gap ? gap->before + earlier(time, gap->end) - gap->begin : 0;
}

uint64_t time_filter_pass(struct time_filter *filter, uint64_t begin, uint64_t end)
{
    if (end <= begin)
        return 0;
    begin = filter_clock(filter, begin);
    end = filter_clock(filter, end);
    if (filter->gaps.count == 0)
        return end - begin;
    uint64_t before = filtered_until(filter, begin);
    return end - begin - (filtered_until(filter, end) - before);
}

static trace_status start_filter(struct time_filter *filter, const gap_array *gaps)
{
    filter->gaps.count = filter->hint = 0;
    for (size_t i = 0; i < gaps->count; i++)
        TRACE_TRY(array_push(&filter->gaps, gaps->items[i]));
    return TRACE_OK;
}

static trace_status filter_calls(const struct account *account, struct time_filter *filter,
                                 const struct timeline *line, enum region_kind kind)
{
    for (uint32_t i = line->first_call; i < line->end_call; i++) {
        const struct call *call = &account->rank->calls.items[i];
        if (call->enter < call->leave && call_region(account->model, call)->kind == kind)
            TRACE_TRY(
                array_push(&filter->gaps, (struct gap){filter_clock(filter, call->enter),
                                                       filter_clock(filter, call->leave), 0}));
    }
    return TRACE_OK;
}

/* While one thread is not recorded, nothing can be said of its team. */
static trace_status make_filters(struct account *account)
{
    const struct timeline *lines = account->rank->timelines;
    const struct run_detail *detail = account->model->is_totalled ? &account->model->detail : NULL;
    account->judged.detail = account->outside_own_calls.detail = account->outside_mpi.detail =
        detail;
    if (!detail)
        TRACE_TRY(start_filter(&account->judged, &account->model->gaps));
    for (uint32_t i = 0; i < account->timelines; i++)
        if (account->rows[i].counts && lines[i].unrecorded_until)
            TRACE_TRY(filter_calls(account, &account->judged, &lines[i], REGION_PAUSE));
    gaps_unite(&account->judged.gaps);
    TRACE_TRY(start_filter(&account->outside_mpi, &account->judged.gaps));
    for (uint32_t i = 0; i < account->timelines; i++)
        if (account->rows[i].counts && !lines[i].is_listener)
            TRACE_TRY(filter_calls(account, &account->outside_mpi, &lines[i], REGION_MPI));
    gaps_unite(&account->outside_mpi.gaps);
    return TRACE_OK;
}

struct thread_time account_span(struct account *account, const struct thread_span *span,
                                uint64_t begin, uint64_t end)
{
    uint64_t own = account_ticks(account, &account->outside_own_calls, begin, end);
    struct thread_time time = {.mpi = account_ticks(account, &account->judged, begin, end) - own};
    if (span->state == THREAD_WORKING) {
        time.useful = own;
        return time;
    }
    uint64_t loss = earlier(own, account_ticks(account, &account->outside_mpi, begin, end));
    time.mpi_idle = own - loss;
    *(span->fork == NONE ? &time.serial : &time.imbalance) = loss;
    if (span->state == THREAD_IDLE)
        return time;
    time.waiting = own;
    if (account->model->defs.regions.items[span->region].kind == REGION_LOCK_WAIT) {
        time.lock_waiting = own;
        time.lock_loss = loss;
    }
    return time;
}

struct stay *account_stay(struct account *account, const struct thread_span *span)
{
    const struct fork *forks = account->rank->forks.items;
    uint32_t fork = span->fork;
    if (fork == NONE)
        return account->stays.items;
    /* A nested team of one is how runtimes decline to nest, so its work is the outer team's. */
    while (span->state == THREAD_WORKING && forks[fork].size == 1 && forks[fork].parent < fork)
        fork = forks[fork].parent;
    struct execution *execution = &account->executions[fork];
    if (execution->stay == NONE) {
        if (array_push(&account->stays, (struct stay){fork, 0, NONE, {0}}) != TRACE_OK)
            return NULL;
        execution->stay = account->stays.count - 1;
    }
    struct stay *stay = &account->stays.items[execution->stay];
    if (fork == span->fork)
        stay->index = span->index;
    return stay;
}

trace_status account_wait_row(struct account *account, uint32_t region, uint32_t context,
                              uint32_t fork, struct thread_wait_row **row)
{
    const struct model *model = account->model;
    const struct fork *around = fork == NONE ? NULL : &account->rank->forks.items[fork];
    enum region_kind kind = model->defs.regions.items[region].kind;
    uint32_t index;
    /* A wait has no callers, so in a library only the fork leads to the user's line. */
    if (around && !context_is_own(model, construct_frame(model, context)) &&
        context_is_own(model, construct_frame(model, around->context)))
        context = around->context;
    TRACE_TRY(construct_rows_wait(
        &account->constructs, model,
        (struct thread_wait_row){.region = region,
                                 .rank = account->number,
                                 .ranks = 1,
                                 .context = context,
                                 .parallel_region = kind == REGION_PARALLEL ? region
                                                    : around                ? around->region
                                                                            : NONE,
                                 .is_lock = kind != REGION_THREAD_WAIT},
        &index));
    *row = &account->constructs.waits.items[index];
    return TRACE_OK;
}

bool account_is_in_region(const struct account *account, uint32_t fork, uint32_t row)
{
    enum { FARTHEST = 256 }; /* bounds the work for each fork */
    for (int step = 0; fork != NONE && step < FARTHEST; step++) {
        if (account->executions[fork].row == row)
            return true;
        uint32_t parent = account->rank->forks.items[fork].parent;
        fork = parent < fork ? parent : NONE;
    }
    return false;
}

uint32_t account_segment(const struct account *account, uint32_t location, uint64_t time)
{
    const struct timeline *line = model_timeline(account->model, location);
    uint32_t call = timeline_find(account->rank, line, time, 0);
    return call == line->end_call ? line->last_segment
                                  : call_segment(account->model, &account->rank->calls.items[call]);
}

static struct instance instance_in_run(const struct account *account, uint64_t begin, uint64_t end,
                                       uint32_t location)
{
    const struct rank *rank = account->rank;
    return (struct instance){clamped(begin, rank->begin, rank->end),
                             clamped(end, rank->begin, rank->end), location};
}

static trace_status add_span(struct account *account, const struct thread_span *span,
                             uint32_t location)
{
    struct thread_time time = account_span(account, span, span->begin, span->end);
    if (thread_time_all(&time) == 0)
        return TRACE_OK;
    struct stay *stay = account_stay(account, span);
    if (!stay)
        return TRACE_NO_MEMORY;
    thread_time_add(&stay->time, &time);
    if (span->state == THREAD_WORKING && stay->fork != NONE && span->region != NONE &&
        account->model->defs.regions.items[span->region].kind == REGION_TASK) {
        struct parallel_row *region =
            &account->constructs.regions.items[account->executions[stay->fork].row];
        region->tasks += span->continued ? 0 : model_copies(account->model, span->begin);
        region->task_ticks += time.useful;
    }
    if (span->state != THREAD_WAITING)
        return TRACE_OK;
    struct thread_wait_row *row;
    TRACE_TRY(account_wait_row(account, span->region, span->context, span->fork, &row));
    row->count += span->continued ? 0 : model_copies(account->model, span->begin);
    row->ticks += time.waiting;
    row->loss += thread_time_loss(&time);
    instance_offer(&row->longest, instance_in_run(account, span->begin, span->end, location));
    stay->last_wait = row - account->constructs.waits.items;
    return TRACE_OK;
}

/*
 * Such a fork may lack members, or be only a worker's part, with no closing barrier. The workers'
 * parts are recorded after the join, so a stretch before the next fork may have taken them too.
 */
static bool meets_stretch(const struct account *account, const struct fork *fork)
{
    const struct fork *next = fork + 1,
                      *end = account->rank->forks.items + account->rank->forks.count;
    while (next < end && next->begin < fork->end)
        next++;
    uint64_t until = next < end ? next->begin : account->rank->end;
    for (uint32_t i = 0; i < account->timelines; i++)
        if (gaps_inside(&account->rank->timelines[i].totals.stretches, fork->begin, until))
            return true;
    return false;
}

static bool is_whole_team(const struct account *account, const struct fork *fork)
{
    return !account->model->is_totalled || fork->size == account->rank->team_threads ||
           !meets_stretch(account, fork);
}

static void find_closing_barrier(struct account *account, const struct stay *stay)
{
    const struct fork *fork = &account->rank->forks.items[stay->fork];
    if (stay->last_wait == NONE || fork->end >= account->model->to || !is_whole_team(account, fork))
        return;
    struct thread_wait_row *row = &account->constructs.waits.items[stay->last_wait];
    row->is_closing =
        row->is_closing ||
        strstr(account->model->defs.regions.items[row->region].name, "implicit barrier");
}

static trace_status end_stay(struct account *account, const struct stay *stay, uint32_t thread)
{
    thread_time_add(&account->rows[thread].time, &stay->time);
    if (stay->fork == NONE)
        return TRACE_OK;
    struct execution *execution = &account->executions[stay->fork];
    /* That includes the time in nested teams. */
    uint64_t useful = execution->ticks;
    take_ticks(&useful, thread_time_all(&stay->time) - stay->time.useful);
    if (execution->members++ == 0 || useful > execution->most_useful) {
        execution->most_useful = useful;
        execution->busiest_index = stay->index;
    }
    execution->least_useful = earlier(execution->least_useful, useful);
    execution->least_idle = earlier(execution->least_idle, stay->time.imbalance);
    execution->stay = NONE;
    thread_time_add(&account->constructs.regions.items[execution->row].time, &stay->time);
    find_closing_barrier(account, stay);
    return array_push(&account->memberships, (struct membership){thread, stay->fork});
}

static trace_status add_thread(struct account *account, uint32_t thread, struct thread_bin *bins,
                               uint64_t bin_count)
{
    const struct timeline *line = &account->rank->timelines[thread];
    uint32_t location = account->first_location + thread;
    struct thread_span alone = {
        account->rank->begin, account->rank->end, THREAD_WORKING, NONE, NONE, NONE, NONE, 0, 0};
    span_array spans = line->team_index == NONE ? (span_array){&alone, 1, 1} : line->spans;
    TRACE_TRY(start_filter(&account->outside_own_calls, &account->judged.gaps));
    TRACE_TRY(filter_calls(account, &account->outside_own_calls, line, REGION_MPI));
    gaps_unite(&account->outside_own_calls.gaps);
    account->stays.count = 0;
    TRACE_TRY(array_push(&account->stays, (struct stay){NONE, 0, NONE, {0}}));
    for (size_t i = 0; i < spans.count; i++)
        TRACE_TRY(add_span(account, &spans.items[i], location));
    TRACE_TRY(totalled_add_constructs(account, location));
    for (size_t i = 0; i < account->stays.count; i++)
        TRACE_TRY(end_stay(account, &account->stays.items[i], thread));
    bins_add_spans(account, line, &spans, bins, bin_count);
    return TRACE_OK;
}

static void add_other_thread(struct account *account, uint32_t thread)
{
    const struct timeline *line = &account->rank->timelines[thread];
    struct thread_time *time = &account->rows[thread].time;
    if (!line->calls)
        return;
    time->useful = account_ticks(account, &account->judged, thread ? line->first_event : 0,
                                 thread ? line->last_event : UINT64_MAX);
    for (uint32_t i = line->first_call; i < line->end_call; i++) {
        const struct call *call = &account->rank->calls.items[i];
        uint64_t ticks = account_ticks(account, &account->judged, call->enter, call->leave);
        take_ticks(&time->useful, ticks);
        time->mpi += call_region(account->model, call)->kind == REGION_MPI ? ticks : 0;
    }
}

static trace_status begin_execution(struct account *account, const struct fork *fork,
                                    struct execution *execution)
{
    *execution = (struct execution){
        .ticks = account_ticks(account, &account->judged, fork->begin, fork->end),
        .least_idle = UINT64_MAX,
        .least_useful = UINT64_MAX,
        .stay = NONE};
    TRACE_TRY(construct_rows_region(
        &account->constructs, account->model,
        (struct parallel_row){
            .region = fork->region, .rank = account->number, .context = fork->context, .ranks = 1},
        &execution->row));
    struct parallel_row *row = &account->constructs.regions.items[execution->row];
    if (execution->ticks == 0)
        return TRACE_OK;
    row->is_nested &= fork->parent != NONE;
    row->executions += fork->continued ? 1 : model_copies(account->model, fork->begin);
    if (is_whole_team(account, fork))
        row->least_size = earlier(row->least_size, fork->size);
    row->most_size = later(row->most_size, fork->size);
    row->ticks += execution->ticks;
    row->team_ticks += execution->ticks * fork->size;
    if (fork->parent < execution - account->executions &&
        account_is_in_region(account, fork->parent, execution->row))
        row->recursive_ticks += execution->ticks;
    if (instance_offer(&row->longest,
                       instance_in_run(account, fork->begin, fork->end, fork->location))) {
        row->context = fork->context;
        row->segment = account_segment(account, fork->location, fork->begin);
    }
    return TRACE_OK;
}

/* As much idleness as every thread of a team has is no imbalance. */
static trace_status end_executions(struct account *account)
{
    struct parallel_row *rows = account->constructs.regions.items;
    for (size_t i = 0; i < account->memberships.count; i++) {
        struct membership member = account->memberships.items[i];
        const struct execution *execution = &account->executions[member.fork];
        struct thread_time *times[] = {&account->rows[member.thread].time,
                                       &rows[execution->row].time};
        for (size_t at = 0; at < COUNT_OF(times); at++)
            times[at]->scheduling += take_ticks(&times[at]->imbalance, execution->least_idle);
    }
    for (size_t i = 0; i < account->rank->forks.count; i++) {
        const struct execution *execution = &account->executions[i];
        if (execution->members == 0)
            continue;
        rows[execution->row].most_useful += execution->most_useful;
        rows[execution->row].least_useful += execution->least_useful;
        TRACE_TRY(construct_rows_note_busiest(&account->constructs, execution->row,
                                              execution->busiest_index,
                                              execution->most_useful - execution->least_useful));
    }
    return TRACE_OK;
}

/* The idleness of the rank's surplus threads between two times. */
static struct thread_time surplus_time(struct account *account, uint64_t begin, uint64_t end)
{
    uint64_t threads = account->rank->surplus_threads;
    uint64_t all = account_ticks(account, &account->judged, begin, end);
    uint64_t serial = account_ticks(account, &account->outside_mpi, begin, end);
    return (struct thread_time){.serial = threads * serial, .mpi_idle = threads * (all - serial)};
}

static void take_surplus(struct thread_time *time, struct thread_time *surplus)
{
    surplus->serial -= take_ticks(&time->serial, earlier(surplus->serial, thread_time_idle(time)));
    surplus->mpi_idle -=
        take_ticks(&time->mpi_idle, earlier(surplus->mpi_idle, thread_time_idle(time)));
}

/* It is not known when a location had no thread, so the last of them give up that time. */
static void remove_surplus(struct account *account, struct thread_bin *bins, uint64_t bin_count)
{
    if (account->rank->surplus_threads == 0)
        return;
    struct thread_time surplus = surplus_time(account, 0, UINT64_MAX);
    for (uint32_t i = account->timelines; i-- > 0;)
        if (account->rows[i].role == THREAD_WORKER)
            take_surplus(&account->rows[i].time, &surplus);
    for (uint64_t bin = 0; bin < bin_count; bin++) {
        surplus = surplus_time(account, over_time_edge(account->model, bin, bin_count),
                               over_time_edge(account->model, bin + 1, bin_count));
        take_surplus(&bins[bin].time, &surplus);
    }
}

static void list_threads(struct account *account)
{
    const struct rank *rank = account->rank;
    account->threads = rank->team_threads + (rank_leader(rank)->team_index == NONE);
    for (uint32_t i = 0; i < account->timelines; i++) {
        const struct timeline *line = &rank->timelines[i];
        account->rows[i] =
            (struct thread_row){.location = account->first_location + i,
                                .role = line->role,
                                .number = line->team_index,
                                .counts = line->team_index != NONE || i == rank->leader,
                                .calls_mpi = line->calls > 0,
                                .is_listener = line->is_listener};
    }
}

uint64_t account_outside(const struct account *account, uint64_t begin, uint64_t end)
{
    return account->threads * (model_judged(account->model, begin, end) -
                               rank_judged(account->model, account->rank, begin, end));
}

trace_status account_rank(struct account *account, const struct model *model, uint32_t number,
                          struct thread_bin *bins, uint64_t bin_count)
{
    const struct process *process = &model->defs.ranks.items[number];
    const struct rank *rank = model_rank(model, number);
    *account = (struct account){model, rank, number, process->first_location,
                                .timelines = process->locations};
    TRACE_TRY(allocate_items(account->rows, account->timelines));
    TRACE_TRY(allocate_items(account->executions, rank->forks.count));
    list_threads(account);
    TRACE_TRY(make_filters(account));
    for (size_t i = 0; i < rank->forks.count; i++)
        TRACE_TRY(begin_execution(account, &rank->forks.items[i], &account->executions[i]));
    for (uint32_t i = 0; i < account->timelines; i++)
        if (account->rows[i].counts)
            TRACE_TRY(add_thread(account, i, bins, bin_count));
        else
            add_other_thread(account, i);
    bins_add_outside(account, bins, bin_count);
    TRACE_TRY(end_executions(account));
    TRACE_TRY(totalled_add_regions(account));
    remove_surplus(account, bins, bin_count);
    construct_rows_find_busiest(&account->constructs);
    TRACE_TRY(serial_add_sections(account));
    TRACE_TRY(fitting_apply_totals(account));
    ARRAY_EACH (row, account->constructs.regions)
        if (row->least_size == NONE && row->most_size) /* none of its teams was whole */
            row->least_size = row->most_size;
    return marked_find_regions(account);
}

void account_free(struct account *account)
{
    array_free(&account->judged.gaps);
    array_free(&account->outside_own_calls.gaps);
    array_free(&account->outside_mpi.gaps);
    free(account->rows);
    free(account->executions);
    array_free(&account->stays);
    array_free(&account->memberships);
    construct_rows_free(&account->constructs);
}
