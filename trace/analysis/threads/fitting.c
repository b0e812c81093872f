/*
 * With totalled stretches the account is scaled from the detail. But how often and how long each
 * construct ran is known, and so is each thread's work and its time in MPI. This fits the account
 * to those, so that only the division of the idleness remains an estimate.
 */
#include "trace/analysis/threads/account.h"
#include "trace/analysis/usage.h"

struct known {
    uint64_t count, ticks;
};

typedef KEYED_ARRAY(struct known) known_rows;

struct known_totals {
    struct account *account;
    known_rows regions; /* by row */
    known_rows waits;   /* by region or closing_key(); `ticks` is borrowed to weigh its rows */
    uint64_t *useful;   /* by thread */
};

static trace_status add_known(known_rows *rows, uint64_t index, struct known more)
{
    struct known *known;
    TRY_KEYED_ITEM(known, rows, index, (struct known){0});
    known->count += more.count;
    known->ticks += more.ticks;
    return TRACE_OK;
}

static enum region_kind kind_of(const struct account *account, uint32_t region)
{
    return account->model->defs.regions.items[region].kind;
}

static bool is_wait(const struct account *account, uint32_t region)
{
    return kind_of(account, region) == REGION_THREAD_WAIT ||
           kind_of(account, region) == REGION_LOCK_WAIT;
}

/* What began in a stretch of its thread is among the totals, and so is all time in one. */
static struct known outside_stretches(const struct timeline *line, uint64_t begin, uint64_t end,
                                      bool continued)
{
    const gap_array *stretches = &line->totals.stretches;
    return (struct known){!continued && !gaps_inside(stretches, begin - (begin > 0), begin),
                          gaps_outside(stretches, begin, end)};
}

static trace_status add_region(struct known_totals *fitting, uint32_t region, uint32_t context,
                               uint32_t size, bool is_nested, struct known known)
{
    struct account *account = fitting->account;
    uint32_t index;
    TRACE_TRY(construct_rows_region(
        &account->constructs, account->model,
        (struct parallel_row){
            .region = region, .rank = account->number, .context = context, .ranks = 1},
        &index));
    struct parallel_row *row = &account->constructs.regions.items[index];
    if (size) {
        row->least_size = earlier(row->least_size, size);
        row->most_size = later(row->most_size, size);
    }
    row->is_nested &= is_nested;
    return add_known(&fitting->regions, index, known);
}

static trace_status add_wait(struct known_totals *fitting, uint32_t region, struct known known)
{
    return add_known(&fitting->waits, region, (struct known){known.count, 0});
}

static trace_status add_kept(struct known_totals *fitting)
{
    const struct account *account = fitting->account;
    const struct model *model = account->model;
    /* A worker's part whose fork was totalled is read as a fork of its own. */
    ARRAY_EACH (fork, account->rank->forks)
        if (fork->parent != NONE || model_timeline(model, fork->location)->role != THREAD_WORKER)
            TRACE_TRY(add_region(fitting, fork->region, fork->context, 0, true,
                                 outside_stretches(model_timeline(model, fork->location),
                                                   fork->begin, fork->end, false)));
    ARRAY_EACH (total, account->rank->totals) {
        struct known known = {total->count, total->ticks};
        if (kind_of(account, total->region) == REGION_PARALLEL)
            TRACE_TRY(add_region(fitting, total->region, total->context, total->size, true, known));
        else if (is_wait(account, total->region))
            TRACE_TRY(add_wait(fitting, total->region, known));
    }
    for (const struct timeline *line = account->rank->timelines;
         line < account->rank->timelines + account->timelines; line++)
        ARRAY_EACH (span, line->spans)
            if (span->state == THREAD_WAITING && span->region != NONE)
                TRACE_TRY(
                    add_wait(fitting, span->region,
                             outside_stretches(line, span->begin, span->end, span->continued)));
    return TRACE_OK;
}

static trace_status add_total(struct known_totals *fitting, const struct team_total *total)
{
    struct account *account = fitting->account;
    uint64_t *useful = &fitting->useful[total->location - account->first_location];
    bool is_outermost = total->parallel_region == NONE;
    struct known known = {total->count, total->ticks};
    if (total->is_fork) {
        *useful -= is_outermost ? total->ticks - total->mpi : 0;
        return add_region(fitting, total->region, total->context, total->size, !is_outermost,
                          known);
    }
    if (is_wait(account, total->region)) {
        *useful -= is_outermost ? total->self : 0;
        return add_wait(fitting, total->region, known);
    }
    if (kind_of(account, total->region) == REGION_PARALLEL || !is_outermost ||
        account->rows[total->location - account->first_location].role == THREAD_WORKER)
        *useful += total->self;
    return TRACE_OK;
}

static void scale_time(struct thread_time *time, uint64_t part, uint64_t whole)
{
    uint64_t *figures[] = {&time->useful,  &time->mpi,          &time->mpi_idle,
                           &time->serial,  &time->imbalance,    &time->scheduling,
                           &time->waiting, &time->lock_waiting, &time->lock_loss};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        *figures[i] = scale_figure(*figures[i], part, whole);
}

/* Of a region that no window holds, it is not known what its threads did. */
static void fit_regions(const struct known_totals *fitting)
{
    ARRAY_EACH (row, fitting->account->constructs.regions) {
        uint64_t index =
            map_get(&fitting->regions.indexes, row - fitting->account->constructs.regions.items);
        if (index == MAP_ABSENT)
            continue;
        struct known known = fitting->regions.items[index];
        uint64_t *figures[] = {&row->team_ticks, &row->totalled_ticks, &row->recursive_ticks,
                               &row->task_ticks, &row->most_useful,    &row->least_useful};
        for (size_t i = 0; i < COUNT_OF(figures); i++)
            *figures[i] = scale_figure(*figures[i], known.ticks, row->ticks);
        scale_time(&row->time, known.ticks, row->ticks);
        row->totalled = ticks_share(known.count, row->totalled, later(row->executions, 1));
        row->tasks = scale_figure(row->tasks, known.count, row->executions);
        row->executions = known.count;
        row->ticks = known.ticks;
    }
}

static uint64_t closing_key(uint32_t parallel_region)
{
    return UINT64_C(1) << 32 | parallel_region;
}

/* Totals have no closing barriers. But each member passes one, except in a tiny execution. */
static trace_status add_closing_barriers(struct known_totals *fitting)
{
    ARRAY_EACH (row, fitting->account->constructs.regions) {
        uint64_t executions = row->executions - earlier(row->totalled, row->executions);
        uint64_t count = row->least_size >= row->most_size
                             ? executions * row->most_size
                             : scale_figure(executions, row->team_ticks, row->ticks);
        TRACE_TRY(add_known(&fitting->waits, closing_key(row->region), (struct known){count, 0}));
    }
    return TRACE_OK;
}

static uint64_t find_known_wait(const struct known_totals *fitting,
                                const struct thread_wait_row *row)
{
    return map_get(&fitting->waits.indexes,
                   row->is_closing ? closing_key(row->parallel_region) : row->region);
}

/* The rows of one construct share its count as their estimates do. */
static void fit_waits(const struct known_totals *fitting)
{
    ARRAY_EACH (row, fitting->account->constructs.waits) {
        uint64_t index = find_known_wait(fitting, row);
        if (index != MAP_ABSENT)
            fitting->waits.items[index].ticks += row->count + 1;
    }
    ARRAY_EACH (row, fitting->account->constructs.waits) {
        uint64_t index = find_known_wait(fitting, row);
        if (index == MAP_ABSENT)
            continue;
        struct known *left = &fitting->waits.items[index];
        uint64_t weight = row->count + 1;
        row->count = ticks_share(left->count, weight, left->ticks);
        left->count -= row->count;
        left->ticks -= weight;
    }
}

static void fit_thread(const struct known_totals *fitting, uint32_t thread)
{
    const struct account *account = fitting->account;
    const struct rank *rank = account->rank;
    const struct timeline *line = &rank->timelines[thread];
    struct thread_time *time = &account->rows[thread].time;
    struct usage_cursor cursor = usage_start(account->model, rank, line);
    uint64_t begin = rank->begin, end = rank->end, all = thread_time_all(time);
    if (line->spans.count) {
        begin = clamped(line->spans.items->begin, begin, end);
        end = clamped(line->spans.items[line->spans.count - 1].end, begin, end);
    }
    struct usage before = usage_read(&cursor, begin),
                 kept = usage_between(before, usage_read(&cursor, end));
    struct stretch_time totalled = thread_totals_between(&line->totals, begin, end);
    uint64_t mpi = earlier(kept.mpi + totalled.mpi, all);
    uint64_t useful = kept.compute - kept.inactive + fitting->useful[thread] +
                      (line->role == THREAD_PRIMARY ? totalled.compute : 0);
    useful = (int64_t)useful < 0 ? 0 : earlier(useful, all - mpi);
    uint64_t idle = all - mpi - useful;
    scale_time(time, idle, all - time->mpi - time->useful);
    time->mpi = mpi;
    time->useful = useful;
    time->scheduling += all - thread_time_all(time);
}

/* The time of the one thread that forks, outside MPI and its regions. UINT64_MAX if not known. */
static uint64_t known_serial_ticks(const struct account *account)
{
    uint64_t ticks = 0, in_regions = 0, primaries = 0;
    for (uint32_t i = 0; i < account->timelines; i++) {
        const struct thread_row *row = &account->rows[i];
        if (row->counts && row->role == THREAD_PRIMARY) {
            primaries++;
            ticks = thread_time_all(&row->time) - row->time.mpi;
        }
    }
    ARRAY_EACH (row, account->constructs.regions)
        if (!row->is_nested)
            in_regions += parallel_row_ticks(row) - earlier(parallel_row_ticks(row), row->time.mpi);
    return primaries == 1 ? ticks - earlier(ticks, in_regions) : UINT64_MAX;
}

/*
 * Tiny regions are recorded as a total after their time. Where that fell into a stretch, the window
 * before it shows them as serial code.
 */
static void limit_serial(struct account *account)
{
    uint64_t known = known_serial_ticks(account), sampled = 0, idle = 0, serial = 0;
    ARRAY_EACH (row, account->constructs.serial)
        sampled += row->is_inside ? 0 : row->ticks;
    if (sampled <= known)
        return;
    ARRAY_EACH (row, account->constructs.serial) {
        if (!row->is_inside) {
            row->ticks = ticks_share(row->ticks, known, sampled);
            row->idle = ticks_share(row->idle, known, sampled);
        }
        idle += row->idle;
    }
    for (uint32_t i = 0; i < account->timelines; i++)
        serial += account->rows[i].time.serial;
    for (uint32_t i = 0; i < account->timelines && serial > idle; i++) {
        struct thread_time *time = &account->rows[i].time;
        time->scheduling +=
            take_ticks(&time->serial, ticks_share(time->serial, serial - idle, serial));
    }
}

static trace_status fit(struct known_totals *fitting)
{
    struct account *account = fitting->account;
    TRACE_TRY(allocate_items(fitting->useful, account->timelines));
    TRACE_TRY(add_kept(fitting));
    for (uint32_t i = 0; i < account->timelines; i++)
        ARRAY_EACH (total, account->rank->timelines[i].totals.teams)
            TRACE_TRY(add_total(fitting, total));
    fit_regions(fitting);
    for (uint32_t i = 0; i < account->timelines; i++)
        if (account->rows[i].counts)
            fit_thread(fitting, i);
    TRACE_TRY(add_closing_barriers(fitting));
    limit_serial(account);
    fit_waits(fitting);
    return TRACE_OK;
}

trace_status fitting_apply_totals(struct account *account)
{
    const struct model *model = account->model;
    /* Totals are of all that a thread recorded, and the account is only of the judged time. */
    if (!model->is_totalled || model->cuts_totals || model->unrecorded.count ||
        !model->detail.ticks)
        return TRACE_OK;
    struct known_totals fitting = {.account = account};
    trace_status status = fit(&fitting);
    keyed_free(&fitting.regions);
    keyed_free(&fitting.waits);
    free(fitting.useful);
    return status;
}
