/*
 * What the counters counted during the run, in the computation and in MPI, by rank and by region.
 * Where a window or the run ends between two readings, their difference is shared out by time.
 */
#include <fnmatch.h>
#include <math.h>

#include "trace/analysis/profile/curve.h"
#include "trace/analysis/profile/meter.h"
#include "trace/analysis/profile/stays.h"
#include "trace/analysis/tally.h"

enum figure { COMPUTE, MPI };

struct survey {
    const struct model *model;
    struct tally ranks, regions;
    struct map counter_of; /* the first metric of the same name, for each that is a counter */
};

/* Runs forward along the readings of one counter on one thread. */
struct dial {
    const curve_points *points;
    struct meter meter;
    uint32_t next; /* the reading that ends the current interval */
    uint64_t now;
    struct usage used; /* until now */
    double compute, mpi;
};

/* Moves on within the current interval, or to its end. */
static void turn(struct dial *dial, uint64_t time)
{
    const struct curve_point *after = &dial->points->items[dial->next], *before = after - 1;
    double rise = fdim(after->value, before->value), ticks = after->time - before->time;
    struct usage used = meter_read(&dial->meter, time), part = usage_between(dial->used, used);
    dial->compute += rise * (ticks > 0 ? (double)part.compute / ticks : 1);
    dial->mpi += rise * (ticks > 0 ? (double)part.mpi / ticks : 0);
    dial->used = used;
    dial->now = time;
}

static struct dial dial_start(const struct model *model, const struct rank *rank,
                              const struct timeline *line, const curve_points *points)
{
    struct dial dial = {.points = points,
                        .meter = meter_start(model, rank, line),
                        .now = later(rank->begin, points->items[0].time)};
    dial.next = curve_count_until(points, dial.now, 0);
    dial.used = meter_read(&dial.meter, dial.now);
    return dial;
}

static uint64_t whole_number(double count)
{
    return llround(fmin(count, 0x1p62));
}

static void read_dial(void *context, uint64_t time, uint64_t figures[STAY_FIGURES])
{
    struct dial *dial = context;
    const curve_points *points = dial->points;
    time = earlier(time, dial->meter.rank->end);
    for (; dial->next < points->count && points->items[dial->next].time <= time; dial->next++)
        turn(dial, points->items[dial->next].time);
    if (dial->next < points->count && time > dial->now)
        turn(dial, time);
    figures[COMPUTE] = whole_number(dial->compute);
    figures[MPI] = whole_number(dial->mpi);
}

/* One counter on all threads of one rank. */
struct count {
    struct rank_count_row row;
    struct stays stays;
};

struct counting {
    struct survey *survey;
    uint32_t rank;
    ARRAY(struct count) counts;
    struct map count_at; /* by counter */
    curve_points points;
};

static trace_status count_metric(struct counting *counting, const struct timeline *line,
                                 uint32_t metric, uint32_t counter)
{
    const struct model *model = counting->survey->model;
    TRACE_TRY(curve_collect(&counting->points, model, line, metric));
    if (counting->points.count < 2)
        return TRACE_OK;
    uint64_t at = map_get(&counting->count_at, counter), figures[STAY_FIGURES];
    if (at == MAP_ABSENT) {
        at = counting->counts.count;
        TRACE_TRY(array_push(&counting->counts,
                             (struct count){.row = {.rank = counting->rank, .metric = counter}}));
        TRACE_TRY(map_put(&counting->count_at, counter, at));
    }
    struct count *count = &counting->counts.items[at];
    struct dial dial =
        dial_start(model, model_rank(model, counting->rank), line, &counting->points);
    TRACE_TRY(stays_measure(&count->stays, model, line, read_dial, &dial));
    read_dial(&dial, UINT64_MAX, figures);
    count->row.compute += figures[COMPUTE];
    count->row.mpi += figures[MPI];
    return TRACE_OK;
}

static trace_status count_thread(struct counting *counting, const struct timeline *line)
{
    struct map metrics = {0};
    trace_status status = curve_list_metrics(line, &metrics);
    for (size_t i = 0; i < metrics.capacity && status == TRACE_OK; i++) {
        if (metrics.cells[i].value == MAP_ABSENT)
            continue;
        uint64_t counter = map_get(&counting->survey->counter_of, metrics.cells[i].key);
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

static trace_status hand_in(struct survey *survey, unsigned worker, const struct count *count)
{
    uint32_t rank = count->row.rank, metric = count->row.metric;
    struct rank_count_row *own = tally_row(&survey->ranks, worker, tally_key(rank, metric));
    if (!own)
        return TRACE_NO_MEMORY;
    *own = count->row;
    for (size_t i = 0; i < count->stays.list.count; i++) {
        const struct stay *stay = &count->stays.list.items[i];
        struct region_count_row *row =
            tally_row(&survey->regions, worker, tally_key(stay->region, metric));
        if (!row)
            return TRACE_NO_MEMORY;
        fold_region_counts(row, &(struct region_count_row){stay->region, metric,
                                                           spread_of(rank, stay->total[COMPUTE]),
                                                           stay->self[COMPUTE]});
    }
    return TRACE_OK;
}

static trace_status survey_rank(void *context, uint32_t number, unsigned worker)
{
    struct counting counting = {.survey = context, .rank = number};
    const struct model *model = counting.survey->model;
    trace_status status = TRACE_OK;
    for (uint32_t i = 0; i < model->defs.ranks.items[number].locations && status == TRACE_OK; i++)
        status = count_thread(&counting, &model_rank(model, number)->timelines[i]);
    for (size_t i = 0; i < counting.counts.count; i++) {
        if (status == TRACE_OK)
            status = hand_in(counting.survey, worker, &counting.counts.items[i]);
        stays_free(&counting.counts.items[i].stays);
    }
    array_free(&counting.counts);
    map_free(&counting.count_at);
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
static trace_status find_counters(struct survey *survey, struct profile *profile)
{
    const struct definitions *defs = &survey->model->defs;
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
            status = map_put(&survey->counter_of, i, first);
    }
    map_free(&by_name);
    return status;
}

static trace_status sum_counters(const struct model *model, struct profile *profile)
{
    struct counter_row *rows = calloc(model->defs.metrics.count, sizeof *rows);
    if (!(profile->counters.items = rows))
        return trace_no_memory();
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

static trace_status take_survey(struct study *study, struct survey *survey)
{
    struct profile *profile = &study->results->profile;
    TRACE_TRY(team_agree(study->team, find_counters(survey, profile)));
    if (survey->counter_of.count == 0)
        return TRACE_OK;
    TRACE_TRY(tally_open(&survey->ranks, study, sizeof(struct rank_count_row), NULL));
    TRACE_TRY(
        tally_open(&survey->regions, study, sizeof(struct region_count_row), fold_region_counts));
    TRACE_TRY(study_each_rank(study, survey_rank, survey));
    TRACE_TRY(tally_gather(&survey->ranks, &profile->rank_counts));
    TRACE_TRY(tally_gather(&survey->regions, &profile->region_counts));
    return sum_counters(study->model, profile);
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
    struct survey survey = {.model = study->model};
    trace_status status = take_survey(study, &survey);
    tally_close(&survey.ranks);
    tally_close(&survey.regions);
    map_free(&survey.counter_of);
    return status;
}

static void release(struct results *results)
{
    array_free(&results->profile.counters);
    array_free(&results->profile.rank_counts);
    array_free(&results->profile.region_counts);
}

const struct analysis counters_analysis = {ANALYSE_COUNTERS, ANALYSE_SUMMARY, run, release};
