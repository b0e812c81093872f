#include "trace/diagnosis/hang/last_samples.h"

#include <math.h>
#include <string.h>

#include "trace/base/map.h"

/* A kill loses the samples since the last heartbeat, so a shorter silence proves nothing. */
static const double LOST_SECONDS = 1, LEAST_SILENCE_SECONDS = 1;

/* Of one CPU. A loop that sleeps stays below it, and one that spins on a crowded core above. */
static const double LITTLE_USE = 0.02;

enum { FEWEST_SAMPLES = 3 };

/* The user's innermost frame of a sample, and what that called. */
struct sampled_line {
    uint32_t frame, via;
};

typedef ARRAY(struct sampled_line) sampled_lines;

static struct sampled_line line_of(const struct model *model, uint32_t context)
{
    struct sampled_line line = {context, NONE};
    while (line.frame != NONE && !context_is_own(model, line.frame))
        line = (struct sampled_line){model->defs.contexts.items[line.frame].parent, line.frame};
    return line.frame == NONE ? (struct sampled_line){context, NONE} : line;
}

typedef uint64_t line_key(const struct context *frames, struct sampled_line line);

static uint64_t by_function(const struct context *frames, struct sampled_line line)
{
    return frames[line.frame].region;
}

static uint64_t by_line(const struct context *frames, struct sampled_line line)
{
    return frames[line.frame].line;
}

static uint64_t by_via(const struct context *frames, struct sampled_line line)
{
    return line.via == NONE ? NONE : frames[line.via].region;
}

static uint64_t by_path(const struct context *frames, struct sampled_line line)
{
    (void)frames;
    return line.frame;
}

/* Keeps the lines with the most frequent key. There is at least one. */
static trace_status keep_most(const struct model *model, line_key *key, sampled_lines *lines)
{
    const struct context *frames = model->defs.contexts.items;
    struct map counts = {0};
    uint64_t best = 0, most = 0;
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < lines->count && status == TRACE_OK; i++) {
        uint64_t own = key(frames, lines->items[i]), count = map_count(&counts, own) + 1;
        status = map_put(&counts, own, count);
        if (count > most) {
            most = count;
            best = own;
        }
    }
    map_free(&counts);
    size_t kept = 0;
    for (size_t i = 0; i < lines->count; i++)
        if (key(frames, lines->items[i]) == best)
            lines->items[kept++] = lines->items[i];
    lines->count = kept;
    return status;
}

static trace_status find_place(const struct model *model, sampled_lines *lines,
                               struct last_samples *found)
{
    TRACE_TRY(keep_most(model, by_function, lines));
    found->in_function = lines->count;
    TRACE_TRY(keep_most(model, by_line, lines));
    size_t on_line = lines->count;
    TRACE_TRY(keep_most(model, by_via, lines));
    bool one_via = 2 * lines->count > on_line;
    TRACE_TRY(keep_most(model, by_path, lines));
    found->frame = lines->items[0].frame;
    found->via = one_via ? lines->items[0].via : NONE;
    return TRACE_OK;
}

/* The seconds of CPU time since MPI_Init, or NAN. Every window keeps a metric's last reading. */
static double cpu_seconds(const struct model *model, const struct timeline *line)
{
    const reading_array *parts[] = {&line->readings_before, &line->readings, &line->readings_after};
    double most = NAN;
    for (size_t part = 0; part < COUNT_OF(parts); part++)
        for (size_t i = 0; i < parts[part]->count; i++) {
            const struct reading *reading = &parts[part]->items[i];
            const char *name = model->defs.metrics.items[reading->metric].name;
            if (strcmp(name, resource_names[RESOURCE_CPU_TIME]) == 0)
                most = fmax(most, reading_value(model, reading) / 1e9);
        }
    return most;
}

uint64_t rank_last_seen(const struct model *model, uint32_t rank)
{
    uint64_t seen = 0;
    definitions_number(&model->defs, rank, PROPERTY_LAST_SEEN, &seen);
    return later(model_rank(model, rank)->last_event, earlier(seen, model->last_event));
}

/* Lists the samples from `begin` on, and gives the time of the last of all, or 0. */
static trace_status collect(const struct model *model, uint32_t rank, uint64_t begin,
                            sampled_lines *lines, uint64_t *latest)
{
    *latest = 0;
    RANK_EACH_LOCATION (location, &model->defs, rank) {
        const struct timeline *thread = model_timeline(model, location);
        for (size_t i = 0; i < thread->latest_samples.count; i++) {
            const struct sample *sample = &thread->latest_samples.items[i];
            *latest = later(*latest, sample->time);
            if (sample->time > begin)
                TRACE_TRY(array_push(lines, line_of(model, sample->context)));
        }
    }
    return TRACE_OK;
}

static trace_status judge(const struct model *model, uint32_t rank, uint64_t since,
                          sampled_lines *lines, struct last_samples *found)
{
    uint64_t end = later(rank_last_seen(model, rank), since), latest;
    uint64_t span = earlier(end - since, LATEST_SAMPLE_SECONDS * model->defs.ticks_per_second);
    TRACE_TRY(collect(model, rank, end - span, lines, &latest));
    double period = model_seconds(model, model->defs.sample_period);
    /* The period is the job's. A rank that used CPU time and has no sample at all had no sampler.
     */
    double used = cpu_seconds(model, model_rank(model, rank)->timelines);
    double alive = model_seconds(model, end - earlier(end, model_rank(model, rank)->first_event));
    if (!latest && !(used <= fmax(FEWEST_SAMPLES * period, LITTLE_USE * alive)))
        return TRACE_OK;
    double enough = LOST_SECONDS + fmax(LEAST_SILENCE_SECONDS, FEWEST_SAMPLES * period);
    uint64_t silence = end - later(since, earlier(latest, end));
    if (model_seconds(model, silence) >= enough) {
        found->use = CPU_NONE;
        found->ticks = silence;
        return TRACE_OK;
    }
    double seconds = model_seconds(model, span);
    bool little = seconds >= enough && lines->count * period < LITTLE_USE * seconds;
    found->use = CPU_UNKNOWN;
    if (lines->count < (little ? 1 : FEWEST_SAMPLES))
        return TRACE_OK;
    found->use = little ? CPU_LITTLE : CPU_BUSY;
    found->ticks = span;
    found->count = lines->count;
    return find_place(model, lines, found);
}

trace_status last_samples_find(const struct model *model, uint32_t rank, uint64_t since,
                               struct last_samples *found)
{
    *found = (struct last_samples){CPU_NOT_SAMPLED, .frame = NONE, .via = NONE};
    if (!model->defs.sample_period)
        return TRACE_OK;
    sampled_lines lines = {0};
    trace_status status = judge(model, rank, since, &lines, found);
    array_free(&lines);
    return status;
}
