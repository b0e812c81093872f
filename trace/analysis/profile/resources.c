/* Each rank's memory, CPU time and I/O, from the readings that the tracer takes now and then. */
#include <math.h>
#include <string.h>

#include "trace/analysis/profile/curve.h"
#include "trace/analysis/tally.h"

/* A thread computes if it has this part of the samples of its rank's busiest. */
enum { BUSY_THREAD = 4 };

/* In seconds. The tracer's thread takes a reading more than twice as often, unless it is stopped.
 */
static const double SHORTEST_STANDSTILL = 2;

static trace_status collect_curves(const struct model *model, const struct timeline *line,
                                   curve_points curves[RESOURCE_COUNT])
{
    for (uint32_t i = 0; i < model->defs.metrics.count; i++) {
        const struct metric *metric = &model->defs.metrics.items[i];
        for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
            if (!metric->synchronous && curves[resource].count == 0 &&
                strcmp(metric->name, resource_names[resource]) == 0)
                TRACE_TRY(curve_collect(&curves[resource], model, line, i));
    }
    return TRACE_OK;
}

/* The last reading until then. No line is drawn, which would make a jump look like growth. */
static double level_at(const curve_points *points, uint64_t time)
{
    uint32_t count = curve_count_until(points, time, 0);
    return count ? points->items[count - 1].value : NAN;
}

/* The kernel's peak may date from before the window. Unless it rose, the highest reading counts. */
static double peak_in_window(const struct model *model, const curve_points curves[RESOURCE_COUNT])
{
    const curve_points *memory = &curves[RESOURCE_MEMORY], *peaks = &curves[RESOURCE_PEAK_MEMORY];
    double peak = level_at(peaks, model->to), highest = level_at(memory, model->from);
    for (size_t i = 0; i < memory->count && memory->items[i].time <= model->to; i++)
        if (memory->items[i].time >= model->from)
            highest = fmax(highest, memory->items[i].value);
    return peak == level_at(peaks, model->from) ? highest : fmax(peak, highest);
}

/* One that spins in an OpenMP runtime needs a core too. */
static uint64_t samples_of(const struct timeline *line)
{
    return line->samples.count + line->inactive_samples;
}

static uint32_t count_busy_threads(const struct rank *rank, uint32_t timelines)
{
    uint64_t most = 0;
    uint32_t busy = 0;
    for (uint32_t i = 0; i < timelines; i++)
        most = later(most, samples_of(&rank->timelines[i]));
    for (uint32_t i = 0; i < timelines; i++)
        busy += samples_of(&rank->timelines[i]) > most / BUSY_THREAD;
    return later(busy, 1);
}

/* If the process used its CPU, the tracer's thread alone was held up. */
static void find_standstill(const struct model *model, const struct rank *rank,
                            const curve_points *cpu, struct resource_row *row)
{
    for (size_t i = 1; i < cpu->count; i++) {
        const struct curve_point *after = &cpu->items[i], *before = after - 1;
        double seconds = model_seconds(model, after->time - before->time);
        uint64_t from = later(before->time, rank->begin), until = earlier(after->time, rank->end);
        if (seconds >= SHORTEST_STANDSTILL && (after->value - before->value) / 1e9 < seconds / 2 &&
            until > from && until - from > row->still_until - row->still_from) {
            row->still_from = from;
            row->still_until = until;
        }
    }
}

static struct resource_row measure(const struct model *model, uint32_t number,
                                   const curve_points curves[RESOURCE_COUNT])
{
    const struct rank *rank = model_rank(model, number);
    struct resource_row row = {
        .rank = number,
        .threads = count_busy_threads(rank, model->defs.ranks.items[number].locations)};
    row.whole[RESOURCE_MEMORY] = level_at(&curves[RESOURCE_MEMORY], model->to);
    row.whole[RESOURCE_PEAK_MEMORY] = peak_in_window(model, curves);
    for (enum resource resource = RESOURCE_CPU_TIME; resource < RESOURCE_COUNT; resource++) {
        const curve_points *points = &curves[resource];
        double before = model->from ? curve_value(points, model->from) : 0;
        row.whole[resource] = fdim(curve_value(points, model->to), before);
        row.in_run[resource] =
            fdim(curve_value(points, rank->end), curve_value(points, rank->begin));
    }
    /* The readings of a rank whose journal stopped end before its run does. */
    const curve_points *cpu = &curves[RESOURCE_CPU_TIME];
    bool ends_early = model->defs.ranks.items[number].end == RANK_STOPPED && cpu->count;
    row.run_ticks = overlap(rank->begin, rank->end, 0,
                            ends_early ? cpu->items[cpu->count - 1].time : UINT64_MAX);
    find_standstill(model, rank, cpu, &row);
    uint64_t part = row.run_ticks / MEMORY_MARKS;
    for (int i = 0; i < MEMORY_MARKS; i++)
        row.memory_marks[i] = level_at(&curves[RESOURCE_MEMORY], rank->begin + i * part + part / 2);
    return row;
}

static trace_status summarise_rank(void *context, uint32_t number, unsigned worker)
{
    struct tally *tally = context;
    const struct model *model = tally->study->model;
    curve_points curves[RESOURCE_COUNT] = {0};
    trace_status status = collect_curves(model, model_rank(model, number)->timelines, curves);
    bool any = definitions_property(&model->defs, number, PROPERTY_CPUS);
    struct resource_row own = measure(model, number, curves);
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        any |= curves[resource].count > 0;
        array_free(&curves[resource]);
    }
    return status == TRACE_OK && any ? tally_add(tally, worker, number, &own) : status;
}

static trace_status run(struct study *study)
{
    return tally_ranks(study, &study->results->profile.resources, NULL, summarise_rank);
}

static void release(struct results *results)
{
    array_free(&results->profile.resources);
}

const struct analysis resources_analysis = {ANALYSE_RESOURCES, 0, run, release};
