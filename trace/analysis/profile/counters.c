/*
 * What the counters counted during the run, in the computation and in MPI, by rank and by region.
 * Where a window or the run ends between two readings, their difference is shared out by time.
 */
#include <fnmatch.h>
#include <math.h>

#include "trace/analysis/profile/curve.h"
#include "trace/analysis/profile/region_totals.h"
#include "trace/analysis/tally.h"
#include "trace/analysis/usage.h"

enum counter_figure { COMPUTE, MPI };

struct counter_tallies {
    const struct model *model;
    struct tally ranks, regions;
    struct map counter_of; /* the first metric of the same name, for each that is a counter */
};

/* Runs forward along the readings of one counter on one thread. */
struct counter_cursor {
    const curve_points *points;
    struct usage_cursor usage;
    uint32_t next; /* the reading that ends the current interval */
    uint64_t now;
    struct usage used; /* until now */
    double compute, mpi;
};

/* Moves on within the current interval, or to its end. */
static void advance(struct counter_cursor *cursor, uint64_t time)
{
    const struct curve_point *after = &cursor->points->items[cursor->next], *before = after - 1;
    double rise = fdim(after->value, before->value), ticks = after->time - before->time;
    struct usage used = usage_read(&cursor->usage, time), part = usage_between(cursor->used, used);
    cursor->compute += rise * (ticks > 0 ? (double)part.compute / ticks : 1);
    cursor->mpi += rise * (ticks > 0 ? (double)part.mpi / ticks : 0);
    cursor->used = used;
    cursor->now = time;
}

static struct counter_cursor cursor_start(const struct model *model, const struct rank *rank,
                                          const struct timeline *line, const curve_points *points)
{
    struct counter_cursor cursor = {.points = points,
                                    .usage = usage_start(model, rank, line),
                                    .now = later(rank->begin, points->items[0].time)};
    cursor.next = curve_count_until(points, cursor.now, 0);
    cursor.used = usage_read(&cursor.usage, cursor.now);
    return cursor;
}

static uint64_t whole_number(double count)
{
    return llround(fmin(count, 0x1p62));
}

static void read_cursor(void *context, uint64_t time, uint64_t figures[TOTAL_FIGURES])
{
    struct counter_cursor *cursor = context;
    const curve_points *points = cursor->points;
    time = earlier(time, cursor->usage.rank->end);
    for (; cursor->next < points->count && points->items[cursor->next].time <= time; cursor->next++)
        advance(cursor, points->items[cursor->next].time);
    if (cursor->next < points->count && time > cursor->now)
        advance(cursor, time);
    figures[COMPUTE] = whole_number(cursor->compute);
    figures[MPI] = whole_number(cursor->mpi);
}

/* One counter on all threads of one rank. */
struct count {
    struct rank_count_row row;
    region_totals totals;
};

struct counting {
    struct counter_tallies *tallies;
    uint32_t rank;
    KEYED_ARRAY(struct count) counts; /* by counter */
    curve_points points;
};

static trace_status count_metric(struct counting *counting, const struct timeline *line,
                                 uint32_t metric, uint32_t counter)
{
    const struct model *model = counting->tallies->model;
    TRACE_TRY(curve_collect(&counting->points, model, line, metric));
    if (counting->points.count < 2)
        return TRACE_OK;
    uint64_t figures[TOTAL_FIGURES];
    struct count *count;
    TRY_KEYED_ITEM(count, &counting->counts, counter,
                   (struct count){.row = {.rank = counting->rank, .metric = counter}});
    struct counter_cursor cursor =
        cursor_start(model, model_rank(model, counting->rank), line, &counting->points);
    TRACE_TRY(region_totals_measure(&count->totals, model, line, read_cursor, &cursor));
    read_cursor(&cursor, UINT64_MAX, figures);
    count->row.compute += figures[COMPUTE];
    count->row.mpi += figures[MPI];
    return TRACE_OK;
}

static trace_status count_totalled(struct counting *counting, const struct counter_total *row)
{
    uint64_t counter = map_get(&counting->tallies->counter_of, row->metric);
    struct count *count;
    struct region_total *total;
    if (counter == MAP_ABSENT ||
        (row->region != NONE && !region_counts(counting->tallies->model, row->region)))
        return TRACE_OK;
    TRY_KEYED_ITEM(count, &counting->counts, counter,
                   (struct count){.row = {.rank = counting->rank, .metric = counter}});
    if (row->region == NONE) {
        count->row.compute += row->count;
        count->row.mpi += row->mpi;
        return TRACE_OK;
    }
    TRY_KEYED_ITEM(total, &count->totals, row->region,
                   (struct region_total){.region = row->region});
    total->total[COMPUTE] += row->count;
    total->self[COMPUTE] += row->self;
    return TRACE_OK;
}

static trace_status count_thread(struct counting *counting, const struct timeline *line)
{
    ARRAY_EACH (row, line->totals.counters)
        TRACE_TRY(count_totalled(counting, row));
    struct map metrics = {0};
    trace_status status = curve_list_metrics(line, &metrics);
    for (size_t i = 0; i < metrics.capacity && status == TRACE_OK; i++) {
        if (metrics.cells[i].value == MAP_ABSENT)
            continue;
        uint64_t counter = map_get(&counting->tallies->counter_of, metrics.cells[i].key);
        if (counter != MAP_ABSENT)
            status = count_metric(counting, line, metrics.cells[i].key, counter);
    }
    map_free(&metrics);
    return status;
}

static void fold_region_counts(void *into, const void *from)
{
    struct region_count_row *row = into;
    const struct region_count_row *other = from;
    row->region = other->region;
    row->metric = other->metric;
    spread_fold(&row->compute, other->compute);
    row->self += other->self;
}

static trace_status add_to_tallies(struct counter_tallies *tallies, unsigned worker,
                                   const struct count *count)
{
    uint32_t rank = count->row.rank, metric = count->row.metric;
    TRACE_TRY(tally_add(&tallies->ranks, worker, tally_key(rank, metric), &count->row));
    for (size_t i = 0; i < count->totals.count; i++) {
        const struct region_total *total = &count->totals.items[i];
        struct region_count_row row = {
            total->region, metric, spread_of(rank, total->total[COMPUTE]), total->self[COMPUTE]};
        TRACE_TRY(tally_add(&tallies->regions, worker, tally_key(total->region, metric), &row));
    }
    return TRACE_OK;
}

static trace_status summarise_rank(void *context, uint32_t number, unsigned worker)
{
    struct counting counting = {.tallies = context, .rank = number};
    const struct model *model = counting.tallies->model;
    trace_status status = TRACE_OK;
    for (uint32_t i = 0; i < model->defs.ranks.items[number].locations && status == TRACE_OK; i++)
        status = count_thread(&counting, &model_rank(model, number)->timelines[i]);
    for (size_t i = 0; i < counting.counts.count; i++) {
        if (status == TRACE_OK)
            status = add_to_tallies(counting.tallies, worker, &counting.counts.items[i]);
        keyed_free(&counting.counts.items[i].totals);
    }
    keyed_free(&counting.counts);
    array_free(&counting.points);
    return status;
}

/* PAPI's preset, or perf's name with or without a component before it and modifiers after it. */
static void recognise(const char *name, uint32_t metric, struct profile *profile)
{
    const int flags = FNM_EXTMATCH | FNM_CASEFOLD;
    if (profile->cycles == NONE &&
        !fnmatch("@(PAPI_TOT_CYC|?(perf::)?(cpu-)cycles?(:*))", name, flags))
        profile->cycles = metric;
    if (profile->instructions == NONE &&
        !fnmatch("@(PAPI_TOT_INS|?(perf::)instructions?(:*))", name, flags))
        profile->instructions = metric;
}

/* Ranks that were refused some counters define the rest anew. Equal names have equal addresses. */
static trace_status find_counters(struct counter_tallies *tallies, struct profile *profile)
{
    const struct definitions *defs = &tallies->model->defs;
    struct map by_name = {0};
    trace_status status = TRACE_OK;
    profile->cycles = profile->instructions = NONE;
    for (uint32_t i = 0; i < defs->metrics.count && status == TRACE_OK; i++) {
        const struct metric *metric = &defs->metrics.items[i];
        if (!metric->accumulated || !metric->synchronous)
            continue;
        uint64_t first = earlier(map_get(&by_name, (uintptr_t)metric->name), i);
        recognise(metric->name, first, profile);
        status = map_put(&by_name, (uintptr_t)metric->name, first);
        if (status == TRACE_OK)
            status = map_put(&tallies->counter_of, i, first);
    }
    map_free(&by_name);
    return status;
}

static trace_status sum_counters(const struct model *model, struct profile *profile)
{
    TRACE_TRY(allocate_items(profile->counters.items, model->defs.metrics.count));
    struct counter_row *rows = profile->counters.items;
    for (size_t i = 0; i < profile->rank_counts.count; i++) {
        const struct rank_count_row *own = &profile->rank_counts.items[i];
        rows[own->metric].metric = own->metric;
        rows[own->metric].mpi += own->mpi;
        spread_fold(&rows[own->metric].compute, spread_of(own->rank, own->compute));
    }
    for (size_t i = 0; i < model->defs.metrics.count; i++)
        if (rows[i].compute.ranks)
            rows[profile->counters.count++] = rows[i];
    return TRACE_OK;
}

double profile_count(const struct profile *profile, uint32_t metric, uint64_t ranks)
{
    for (size_t i = 0; i < profile->counters.count; i++) {
        const struct counter_row *row = &profile->counters.items[i];
        if (row->metric == metric && row->compute.ranks >= ranks)
            return row->compute.sum;
    }
    return NAN;
}

static trace_status run(struct study *study)
{
    struct profile *profile = &study->results->profile;
    struct counter_tallies tallies = {study->model, TALLY(&profile->rank_counts, NULL),
                                      .regions =
                                          TALLY(&profile->region_counts, fold_region_counts)};
    trace_status status = team_agree(study->team, find_counters(&tallies, profile));
    if (status == TRACE_OK && tallies.counter_of.count)
        status = tally_fill(study, summarise_rank, &tallies, &tallies.ranks, &tallies.regions);
    map_free(&tallies.counter_of);
    return status == TRACE_OK ? sum_counters(study->model, profile) : status;
}

static void release(struct results *results)
{
    array_free(&results->profile.counters);
    array_free(&results->profile.rank_counts);
    array_free(&results->profile.region_counts);
}

const struct analysis counters_analysis = {ANALYSE_COUNTERS, ANALYSE_SUMMARY, run, release};
