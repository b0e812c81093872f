/* Finds the function or region in which a finding's ranks compute longer than the others. */
#include <math.h>
#include <string.h>

#include "trace/base/order.h"
#include "trace/diagnosis/findings/diagnosis.h"

/*
 * The code that is named explains a good part of the difference. Samples miss the time that a rank
 * spends off its CPU, so there it is a part of the sampled difference, if that is not slight.
 */
static const double GOOD_PART = 1.0 / 3, SLIGHT_PART = 0.1;

enum { FEWEST_SAMPLES = 5, HIGHEST_CLIMB = 64 };

/* The mean seconds of the finding's ranks, less the mean of the others. */
struct excess {
    double self, total;
};

struct excess_search {
    const struct diagnosis *diagnosis;
    const struct finding *finding;
    struct excess *excesses; /* by region */
    uint32_t *frames;  /* by region: one of its frames, the user's if there is such; or NONE */
    double difference; /* in all their computation */
};

/* What a rank's figure adds to the difference of the two means. */
static double weight_of(const struct excess_search *search, uint32_t rank)
{
    double blamed = search->finding->ranks.count;
    if (finding_blames(search->finding, rank))
        return 1 / blamed;
    return diagnosis_compares(search->diagnosis, rank)
               ? -1 / (search->diagnosis->compared_ranks - blamed)
               : 0;
}

/* Returns the region with the most excess of its own, or NONE. */
static uint32_t find_excesses(const struct excess_search *search, const share_table *shares,
                              double unit)
{
    uint32_t most = NONE;
    for (size_t i = 0; i < shares->count; i++) {
        const struct share_row *row = &shares->items[i];
        /* File I/O that has a finding of its own is no part of the difference. */
        if (search->diagnosis->files.taken &&
            search->diagnosis->model->defs.regions.items[row->region].kind == REGION_FILE)
            continue;
        double weight = unit * weight_of(search, row->rank);
        search->excesses[row->region].self += weight * row->self;
        search->excesses[row->region].total += weight * row->total;
    }
    for (size_t i = 0; i < shares->count; i++) {
        uint32_t region = shares->items[i].region;
        if (search->excesses[region].self > (most == NONE ? 0 : search->excesses[most].self))
            most = region;
    }
    return most;
}

/* Of a function's callers, the one with the most excess. NONE if it has no callers. */
static uint32_t caller_with_most_excess(const struct excess_search *search, uint32_t callee)
{
    const struct profile *profile = &search->diagnosis->results->profile;
    uint32_t caller = NONE;
    double most = 0;
    for (size_t i = 0; i < profile->arcs.count; i++) {
        const struct arc_row *arc = &profile->arcs.items[i];
        /* main() has all the excess, but may call the function only briefly. */
        double excess = fmin(search->excesses[arc->caller].total,
                             diagnosis_seconds(search->diagnosis, arc->total) *
                                 search->diagnosis->model->defs.sample_period);
        if (arc->callee == callee && arc->caller != callee && excess > most) {
            most = excess;
            caller = arc->caller;
        }
    }
    return caller;
}

static const struct region *region_of(const struct excess_search *search, uint32_t region)
{
    return &search->diagnosis->model->defs.regions.items[region];
}

static trace_status find_frames(struct excess_search *search)
{
    const struct model *model = search->diagnosis->model;
    TRACE_TRY(allocate_items(search->frames, model->defs.regions.count));
    memset(search->frames, 0xff, model->defs.regions.count * sizeof *search->frames);
    for (uint32_t i = 0; i < model->defs.contexts.count; i++) {
        uint32_t region = model->defs.contexts.items[i].region;
        if (region != NONE && !context_is_own(model, search->frames[region]))
            search->frames[region] = i;
    }
    return TRACE_OK;
}

static bool is_own(const struct excess_search *search, uint32_t function)
{
    return context_is_own(search->diagnosis->model, search->frames[function]);
}

/*
 * The nearest call from the user's code, since users cannot change a library's. `*through` is
 * the frame that this calls on the way, or NONE.
 */
static uint32_t nearest_own_caller(const struct excess_search *search, uint32_t function,
                                   uint32_t *through)
{
    uint32_t nearest = caller_with_most_excess(search, function), caller = nearest;
    *through = NONE;
    for (int i = 0; i < HIGHEST_CLIMB && caller != NONE; i++) {
        if (is_own(search, caller))
            return caller;
        *through = search->frames[caller];
        caller = caller_with_most_excess(search, caller);
    }
    *through = NONE;
    return nearest;
}

/* " through SNESSolve", for a function of the user's that a library calls back. */
static struct words callback_words(const struct excess_search *search, uint32_t function,
                                   uint32_t through)
{
    if (through == NONE || !is_own(search, function))
        return (struct words){""};
    const struct context *frame = &search->diagnosis->model->defs.contexts.items[through];
    if (frame->is_glue || !frame->library)
        return (struct words){""};
    return words_format(" through %s", frame->is_nameless ? frame->library
                                                          : region_of(search, frame->region)->name);
}

static trace_status say_function(const struct excess_search *search, struct finding *finding,
                                 uint32_t function, double least)
{
    uint32_t through, caller = nearest_own_caller(search, function, &through);
    bool named = caller != NONE && search->excesses[caller].total >= least &&
                 (is_own(search, caller) || !is_own(search, function));
    return finding_say(finding, "Of the extra time, %s a rank is in %s%s%s%s.",
                       words_seconds(search->excesses[function].total).text,
                       region_of(search, function)->name, named ? ", called from " : "",
                       named ? region_of(search, caller)->name : "",
                       named ? callback_words(search, function, through).text : "");
}

/* The user's call of a library with the most excess: the library's frame, or NONE. */
static trace_status find_library_call(const struct excess_search *search, uint32_t *entry,
                                      double *seconds)
{
    const struct diagnosis *diagnosis = search->diagnosis;
    double *weights;
    TRACE_TRY(allocate_items(weights, diagnosis->ranks));
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        weights[rank] = weight_of(search, rank) * diagnosis_seconds(diagnosis, 1);
    *entry = top_down_excess(&diagnosis->results->profile.top_down, weights, seconds);
    free(weights);
    return TRACE_OK;
}

/* A function inside is named too, which is all there is to say where the library is the program. */
static trace_status say_library_call(const struct excess_search *search, struct finding *finding,
                                     uint32_t entry, double seconds, uint32_t function)
{
    const struct model *model = search->diagnosis->model;
    const struct context *frame = &model->defs.contexts.items[entry];
    struct place called = place_of_context(model, entry),
                 line = place_of_context(model, frame->parent);
    struct words at = words_format(" at %s", place_words(line).text), inside = {""};
    if (function != NONE && function != frame->region &&
        context_library(model, search->frames[function]) == called.library &&
        !strstr(region_of(search, function)->name, "+0x"))
        inside = words_format(", above all in %s", region_of(search, function)->name);
    bool has_name = called.caller && !strstr(called.caller, "+0x");
    return finding_say(finding, "Of the extra time, %s a rank is in %s, called from %s%s%s.",
                       words_seconds(seconds).text, has_name ? called.caller : called.library,
                       line.caller ? line.caller : "unknown code", line.line ? at.text : "",
                       inside.text);
}

/* Climbs from the hottest function until one explains enough, with all that it calls. */
static trace_status blame_function(const struct excess_search *search, struct finding *finding,
                                   uint32_t *frame)
{
    const struct diagnosis *diagnosis = search->diagnosis;
    double period = diagnosis_seconds(diagnosis, diagnosis->model->defs.sample_period);
    uint32_t function = find_excesses(search, &diagnosis->results->profile.sample_shares, period);
    double sampled = 0;
    for (size_t i = 0; i < diagnosis->model->defs.regions.count; i++)
        sampled += search->excesses[i].self;
    double least =
        fmax(fmax(GOOD_PART * sampled, SLIGHT_PART * search->difference), FEWEST_SAMPLES * period);
    for (int i = 0; function != NONE && search->excesses[function].total < least; i++)
        function = i < HIGHEST_CLIMB ? caller_with_most_excess(search, function) : NONE;
    uint32_t entry;
    double in_library = 0;
    TRACE_TRY(find_library_call(search, &entry, &in_library));
    if (entry != NONE && in_library >= least &&
        (function == NONE || !is_own(search, function) ||
         search->excesses[function].self < in_library)) {
        *frame = entry;
        return say_library_call(search, finding, entry, in_library, function);
    }
    if (function == NONE)
        return TRACE_OK;
    *frame = search->frames[function];
    return say_function(search, finding, function, least);
}

static trace_status blame_region(const struct excess_search *search, struct finding *finding)
{
    const struct diagnosis *diagnosis = search->diagnosis;
    uint32_t region = find_excesses(search, &diagnosis->results->profile.region_shares,
                                    diagnosis_seconds(diagnosis, 1));
    if (region == NONE || search->excesses[region].self < GOOD_PART * search->difference)
        return TRACE_OK;
    return finding_say(finding, "Of the extra time, %s a rank is in %s%s.",
                       words_seconds(search->excesses[region].self).text,
                       region_of(search, region)->kind == REGION_FUNCTION ? "" : "the region ",
                       region_of(search, region)->name);
}

trace_status finding_name_excess(const struct diagnosis *diagnosis, struct finding *finding,
                                 uint32_t *frame)
{
    const struct results *results = diagnosis->results;
    *frame = NONE;
    if (finding->ranks.count == 0 || finding->ranks.count >= diagnosis->compared_ranks ||
        results->coverage.uneven)
        return TRACE_OK;
    size_t regions = diagnosis->model->defs.regions.count;
    struct excess_search search = {diagnosis, .finding = finding};
    TRACE_TRY(allocate_items(search.excesses, regions));
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        search.difference += weight_of(&search, rank) *
                             diagnosis_seconds(diagnosis, results->ranks.items[rank].compute);
    trace_status status = find_frames(&search);
    if (status == TRACE_OK)
        status = blame_function(&search, finding, frame);
    memset(search.excesses, 0, regions * sizeof *search.excesses);
    if (status == TRACE_OK && *frame == NONE)
        status = blame_region(&search, finding);
    free(search.excesses);
    free(search.frames);
    return status;
}
