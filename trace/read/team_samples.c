#include "trace/read/team_samples.h"

#include "trace/read/call_paths.h"
#include "trace/rules/symbol_names.h"

/* Bounds the work for each sample. */
enum { MOST_OVERLAPPING_TOTALS = 256 };

struct totalled_regions {
    ARRAY(struct construct_total) totals; /* by start */
    uint64_t longest;
};

/* The outermost frame that a runtime called, or NULL. */
static const struct context *find_body(const struct definitions *defs, uint32_t context)
{
    const struct context *frames = defs->contexts.items, *body = NULL;
    for (unsigned steps = 0; frames[context].parent != NONE && steps < LONGEST_WALK; steps++) {
        const struct context *frame = &frames[context];
        context = frame->parent;
        if (!frame->is_glue && frame_is_openmp(&frames[context]))
            body = frame;
    }
    return body;
}

/*
 * Of the regions that were being totalled, the nearest above the sampled line of the body. A body
 * that ends in a tail call is not on the stack, and can be told only if there is one such region.
 */
static const struct construct_total *find_total(const struct definitions *defs,
                                                const struct totalled_regions *regions,
                                                const struct sample *sample)
{
    const struct construct_total *totals = regions->totals.items, *any = NULL, *nearest = NULL;
    const struct context *frames = defs->contexts.items;
    const struct context *body = regions->totals.count ? find_body(defs, sample->context) : NULL;
    if (!body)
        return NULL;
    bool is_outlined = strstr(defs->regions.items[body->region].name, NAME_OPENMP_SUFFIX);
    bool is_alone = true;
    uint32_t end =
        gallop(&totals->begin, sizeof *totals, 0, regions->totals.count, sample->time, 0);
    for (uint32_t i = end; i-- > 0 && end - i <= MOST_OVERLAPPING_TOTALS &&
                           sample->time - totals[i].begin <= regions->longest;) {
        const struct context *fork = &frames[totals[i].context];
        if (totals[i].end < sample->time)
            continue;
        is_alone &= !any || any->context == totals[i].context;
        any = &totals[i];
        /* Equal texts have equal addresses. */
        if (is_outlined && fork->line && fork->file == body->file && fork->line <= body->line &&
            (!nearest || fork->line > frames[nearest->context].line))
            nearest = any;
    }
    return nearest || !is_alone ? nearest : any;
}

static trace_status note_thread(struct team_paths *paths, const struct model *model,
                                const struct totalled_regions *regions, uint32_t location)
{
    const struct rank *rank = model_rank(model, model->defs.locations.items[location].rank);
    struct timeline *line = model_timeline(model, location);
    uint32_t at = 0;
    for (size_t i = 0; i < line->samples.count; i++) {
        struct sample *sample = &line->samples.items[i];
        if ((at = spans_find(&line->spans, sample->time, at)) == line->spans.count)
            break;
        const struct thread_span *span = &line->spans.items[at];
        const struct fork *fork = span->fork == NONE ? NULL : &rank->forks.items[span->fork];
        const struct construct_total *total =
            fork ? NULL : find_total(&model->defs, regions, sample);
        if (!fork && !total)
            continue;
        struct team_path path = {fork ? fork->context : total->context, sample->context,
                                 location == (fork ? fork->location : total->location), false};
        TRACE_TRY(team_paths_add(paths, path, &sample->context));
    }
    return TRACE_OK;
}

static trace_status note_rank(struct team_paths *paths, const struct model *model, uint32_t number,
                              struct totalled_regions *regions)
{
    const struct rank *rank = model_rank(model, number);
    for (size_t i = 0; model->defs.sample_period && i < rank->totals.count; i++) {
        const struct construct_total *total = &rank->totals.items[i];
        if (total->size == 0 || total->context == NONE)
            continue;
        regions->longest = later(regions->longest, total->end - total->begin);
        TRACE_TRY(array_push(&regions->totals, *total));
    }
    array_sort(&regions->totals, compare_keys);
    RANK_EACH_LOCATION (at, &model->defs, number)
        TRACE_TRY(note_thread(paths, model, regions, at));
    return TRACE_OK;
}

trace_status team_samples_note_paths(struct team_paths *paths, const struct model *model,
                                     uint32_t rank)
{
    struct totalled_regions regions = {0};
    trace_status status = note_rank(paths, model, rank, &regions);
    array_free(&regions.totals);
    return status;
}

/* Whether the innermost frames, less those of the C library, are an OpenMP runtime's. */
static bool is_in_runtime(const struct model *model, uint32_t context)
{
    const struct context *frames = model->defs.contexts.items;
    for (; context != NONE && frames[context].is_glue; context = frames[context].parent)
        if (frame_is_openmp(&frames[context]))
            return true;
    return false;
}

/* Where constructs were totalled, only the sample's stack tells. */
static bool sample_is_inactive(const struct model *model, const struct timeline *line,
                               const struct sample *sample, uint32_t *hint)
{
    *hint = spans_find(&line->spans, sample->time, *hint);
    const struct thread_span *span = *hint < line->spans.count ? &line->spans.items[*hint] : NULL;
    if (span && span->begin <= sample->time && span->mix == NONE && span->state != THREAD_IDLE)
        return span->state == THREAD_WAITING;
    return is_in_runtime(model, sample->context);
}

void team_samples_drop_inactive(const struct model *model, const struct rank *rank,
                                struct timeline *line)
{
    size_t kept = 0;
    for (uint32_t i = 0, span = 0, call = 0; i < line->samples.count; i++) {
        struct sample sample = line->samples.items[i];
        call = timeline_find(rank, line, sample.time, call);
        bool in_call = call < line->end_call && rank->calls.items[call].enter <= sample.time;
        if (in_call && site_is_totalled(model, call_site(model, &rank->calls.items[call]))
                ? sample.in_mpi || !is_in_runtime(model, sample.context)
                : in_call || !sample_is_inactive(model, line, &sample, &span))
            line->samples.items[kept++] = sample;
    }
    line->inactive_samples = line->samples.count - kept;
    line->samples.count = kept;
    ARRAY_EACH (total, line->totals.samples) {
        if (total->in_mpi || !is_in_runtime(model, total->context))
            continue;
        line->inactive_samples += total->count;
        *total = (struct sample_total){NONE, false, 0};
    }
}
