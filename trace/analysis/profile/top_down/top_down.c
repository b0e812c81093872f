/*
 * Inclusive time by call path, by the user's line and by library. A rank's time is first charged to
 * the innermost frames, and then summed up towards `main`. So the work grows with the number of
 * frames, and not with their depth.
 */
#include "trace/analysis/profile/top_down/between_calls.h"
#include "trace/analysis/profile/top_down/rows.h"
#include "trace/analysis/usage.h"

struct frame_sum {
    struct inclusive times;
    uint64_t own_compute, own_possible; /* as they were before the callees' were added */
    bool is_used;
};

struct group_sum {
    struct inclusive times;
    bool is_used;
};

/* One thread's sums for the rank that it is at. Emptying them costs only what was used. */
struct rank_sums {
    _Alignas(64) struct frame_sum *frames;
    struct group_sum *groups;
    uint32_t *used_frames, *used_groups; /* a frame comes after its callers */
    uint32_t frame_count, group_count;
};

struct top_down_study {
    const struct model *model;
    enum tree_basis basis;
    struct frame_table table;
    struct whereabouts *by_pair; /* NULL with samples */
    struct rank_sums *sums;      /* by thread */
    struct tally tables[GROUPINGS], shares;
};

static void use_path(const struct frame_table *table, struct rank_sums *sums, uint32_t frame)
{
    uint32_t first = sums->frame_count;
    for (; frame != NONE && !sums->frames[frame].is_used;
         frame = table->frames.items[frame].parent) {
        sums->frames[frame].is_used = true;
        sums->used_frames[sums->frame_count++] = frame;
    }
    for (uint32_t last = sums->frame_count - 1; first < last; first++, last--) {
        frame = sums->used_frames[first];
        sums->used_frames[first] = sums->used_frames[last];
        sums->used_frames[last] = frame;
    }
}

static inline struct inclusive *times_of(const struct frame_table *table, struct rank_sums *sums,
                                         uint32_t frame)
{
    frame = frame == NONE ? frame_unknown(table) : frame;
    if (!sums->frames[frame].is_used)
        use_path(table, sums, frame);
    return &sums->frames[frame].times;
}

/* Summed towards `main`, the possible time cancels out from the kept frame on. */
static inline void charge_between(const struct top_down_study *top, struct rank_sums *sums,
                                  uint32_t pair, uint64_t ticks)
{
    if (ticks == 0)
        return;
    struct whereabouts where = top->by_pair[pair];
    struct inclusive *kept = times_of(&top->table, sums, where.kept);
    kept->compute += ticks;
    if (where.shared == where.kept)
        return;
    kept->possible -= where.kept == NONE ? 0 : ticks;
    times_of(&top->table, sums, where.shared)->possible += ticks;
}

static inline uint64_t work_between(const struct timeline *line, uint64_t begin, uint64_t end,
                                    uint32_t *hint)
{
    if (end <= begin)
        return 0;
    return end - begin - (line->spans.count ? timeline_inactive(line, begin, end, hint) : 0);
}

static void charge_calls(const struct top_down_study *top, struct rank_sums *sums,
                         const struct rank *rank, uint32_t location)
{
    const struct model *model = top->model;
    const struct timeline *line = model_timeline(model, location);
    struct instance rest = thread_span(model, rank, location);
    bool between = top->by_pair && line->calls;
    uint32_t span = 0;
    for (uint32_t i = line->first_call; i < line->end_call; i++) {
        const struct call *call = &rank->calls.items[i];
        uint32_t site = call_site(model, call);
        if (between && !call_is_totalled(model, call))
            charge_between(top, sums, call->pair,
                           work_between(line, rest.begin, call->enter, &span));
        rest.begin = call->leave;
        if (site_region(model, site)->kind == REGION_MPI)
            inclusive_add_call(times_of(&top->table, sums, frame_of_site(&top->table, site)), model,
                               rank, line, i);
    }
    if (between)
        charge_between(top, sums, line->last_pair, work_between(line, rest.begin, rest.end, &span));
}

static void charge_totals(const struct top_down_study *top, struct rank_sums *sums,
                          const struct rank *rank, const struct timeline *line)
{
    ARRAY_EACH (site, line->totals.sites)
        inclusive_add(times_of(&top->table, sums, frame_of_site(&top->table, site->site)),
                      &(struct inclusive){.calls = site->calls, .mpi = site->ticks});
    if (!top->by_pair)
        return;
    struct usage sample =
        line->spans.count ? usage_of_sample(top->model, rank, line) : (struct usage){0};
    ARRAY_EACH (pair, line->totals.pairs)
        if (line->calls)
            charge_between(top, sums, pair->pair,
                           pair->ticks -
                               ticks_share(pair->ticks, sample.inactive, later(sample.compute, 1)));
}

/* The calls themselves give the time in MPI, so the samples inside them are left out. */
static void charge_samples(const struct top_down_study *top, struct rank_sums *sums,
                           const struct rank *rank, const struct timeline *line)
{
    uint32_t hint = 0;
    uint64_t period = top->model->defs.sample_period;
    ARRAY_EACH (sample, line->samples) {
        const struct call *call = sample_call(rank, line, sample, &hint);
        if (!call || (call_is_totalled(top->model, call) && !sample->in_mpi))
            times_of(&top->table, sums, sample->context)->compute += period;
    }
    ARRAY_EACH (total, line->totals.samples)
        if (!total->in_mpi && total->count)
            times_of(&top->table, sums, total->context)->compute += total->count * period;
}

static void add_to_groups(const struct top_down_study *top, struct rank_sums *sums,
                          const struct path_frame *frame, const struct frame_sum *sum)
{
    for (int i = 0; i < GROUPINGS; i++) {
        if (frame->groups[i] == NONE)
            continue;
        struct group_sum *group = &sums->groups[frame->groups[i]];
        if (!group->is_used)
            sums->used_groups[sums->group_count++] = frame->groups[i];
        group->is_used = true;
        group->times.self += sum->times.self;
        if (!frame->outermost[i])
            continue;
        inclusive_add(&group->times, &sum->times);
        /* Time between two calls is known to be in a function, but not on which of its lines. */
        if (i == BY_LINE && top->by_pair) {
            group->times.compute -= sum->own_compute;
            group->times.possible -= sum->own_possible;
        }
    }
}

static void sum_frames(const struct top_down_study *top, struct rank_sums *sums)
{
    for (uint32_t i = 0; i < sums->frame_count; i++) {
        struct frame_sum *sum = &sums->frames[sums->used_frames[i]];
        sum->times.self = sum->times.compute + sum->times.mpi;
        sum->own_compute = sum->times.compute;
        sum->own_possible = sum->times.possible;
    }
    while (sums->frame_count) {
        uint32_t index = sums->used_frames[--sums->frame_count];
        const struct path_frame *frame = &top->table.frames.items[index];
        if (frame->parent != NONE)
            inclusive_add(&sums->frames[frame->parent].times, &sums->frames[index].times);
        add_to_groups(top, sums, frame, &sums->frames[index]);
        sums->frames[index] = (struct frame_sum){0};
    }
}

static trace_status add_group(struct top_down_study *top, unsigned worker, uint32_t rank,
                              uint32_t number, struct inclusive times)
{
    const struct frame_table *table = &top->table;
    const struct frame_group *group = &table->groups.items[number];
    const struct path_frame *frame = &table->frames.items[group->frame];
    struct inclusive_row row = {.key = number,
                                .parent_key = TREE_TOP,
                                .context = frame_context(table, group->frame),
                                .region = frame->region,
                                .times = times};
    if (group->grouping == BY_PATH && top->basis == BASIS_REGIONS)
        return TRACE_OK;
    if (group->grouping == BY_PATH && frame->parent != NONE)
        row.parent_key = table->frames.items[frame->parent].groups[BY_PATH];
    if (group->grouping == BY_ENTRY)
        row.parent_key = frame->groups[BY_LIBRARY];
    if (group->grouping == BY_LIBRARY_CALL && top->basis == BASIS_SAMPLES && times.self)
        TRACE_TRY(tally_add(&top->shares, worker, tally_key(number, rank),
                            &(struct library_call_share){row.context, rank, times.self}));
    return inclusive_rows_add(&top->tables[group->grouping], worker, rank, row);
}

static trace_status summarise_rank(void *context, uint32_t number, unsigned worker)
{
    struct top_down_study *top = context;
    struct rank_sums *sums = &top->sums[worker];
    const struct rank *rank = model_rank(top->model, number);
    RANK_EACH_LOCATION (at, &top->model->defs, number) {
        charge_calls(top, sums, rank, at);
        if (top->model->is_totalled)
            charge_totals(top, sums, rank, model_timeline(top->model, at));
        if (top->basis == BASIS_SAMPLES)
            charge_samples(top, sums, rank, model_timeline(top->model, at));
    }
    sum_frames(top, sums);
    while (sums->group_count) {
        uint32_t group = sums->used_groups[--sums->group_count];
        struct inclusive times = sums->groups[group].times;
        sums->groups[group] = (struct group_sum){0};
        TRACE_TRY(add_group(top, worker, number, group, times));
    }
    return top->basis == BASIS_REGIONS ? region_tree_add_rank(&top->tables[BY_PATH], number, worker)
                                       : TRACE_OK;
}

/* Marked regions alone tell less than paths do. */
static enum tree_basis choose_basis(const struct model *model)
{
    if (model->defs.sample_period)
        return BASIS_SAMPLES;
    bool has_paths = false;
    for (size_t i = 0; i < model->sites.count; i++)
        has_paths |= model->sites.items[i].context != NONE;
    for (size_t i = 0; i < model->defs.regions.count; i++) {
        enum region_kind kind = model->defs.regions.items[i].kind;
        if (kind == REGION_FUNCTION || (!has_paths && kind != REGION_MPI && kind != REGION_PAUSE))
            return BASIS_REGIONS;
    }
    return BASIS_PATHS;
}

static trace_status prepare(struct top_down_study *top, unsigned threads)
{
    TRACE_TRY(frame_table_make(&top->table, top->model));
    if (top->basis != BASIS_SAMPLES)
        TRACE_TRY(between_calls_locate(&top->table, &top->by_pair));
    for (struct rank_sums *sums = top->sums; sums < top->sums + threads; sums++) {
        TRACE_TRY(allocate_items(sums->frames, top->table.frames.count));
        TRACE_TRY(allocate_items(sums->used_frames, top->table.frames.count));
        TRACE_TRY(allocate_items(sums->groups, top->table.groups.count));
        TRACE_TRY(allocate_items(sums->used_groups, top->table.groups.count));
    }
    return TRACE_OK;
}

static trace_status fill(struct study *study, struct top_down_study *top)
{
    struct top_down *found = &study->results->profile.top_down;
    struct tally *tallies[GROUPINGS + 2] = {&top->shares};
    top->shares = TALLY(&found->library_call_shares, NULL);
    for (int i = 0; i < GROUPINGS; i++) {
        top->tables[i] = TALLY(&found->tables[i], inclusive_rows_fold);
        tallies[i + 1] = &top->tables[i];
    }
    TRACE_TRY(team_agree(study->team, prepare(top, study->threads)));
    TRACE_TRY(tally_fill_list(study, summarise_rank, top, tallies));
    inclusive_table *tree = &found->tables[BY_PATH];
    for (size_t i = 0; i < tree->count; i++)
        if (tree->items[i].parent_key == TREE_TOP)
            inclusive_add(&found->all, &tree->items[i].times);
    return inclusive_rows_order(tree);
}

static trace_status run(struct study *study)
{
    if (!(study->results->analysed & ANALYSE_TOP_DOWN) && !study->model->defs.sample_period)
        return TRACE_OK;
    struct top_down_study top = {study->model, choose_basis(study->model),
                                 .sums = study_allocate(study, study->threads, sizeof *top.sums)};
    if (!top.sums)
        return TRACE_NO_MEMORY;
    study->results->profile.top_down.basis = top.basis;
    trace_status status = fill(study, &top);
    for (struct rank_sums *sums = top.sums; sums < top.sums + study->threads; sums++) {
        free(sums->frames);
        free(sums->used_frames);
        free(sums->groups);
        free(sums->used_groups);
    }
    free(top.sums);
    free(top.by_pair);
    frame_table_free(&top.table);
    return status;
}

uint32_t top_down_excess(const struct top_down *found, const double *weights, double *ticks)
{
    const struct library_call_share *shares = found->library_call_shares.items;
    uint32_t most = NONE;
    *ticks = 0;
    for (size_t i = 0, count = found->library_call_shares.count; i < count;) {
        uint32_t context = shares[i].context;
        double excess = 0;
        for (; i < count && shares[i].context == context; i++)
            excess += weights[shares[i].rank] * shares[i].self;
        if (excess > *ticks) {
            *ticks = excess;
            most = context;
        }
    }
    return most;
}

static void release(struct results *results)
{
    for (int i = 0; i < GROUPINGS; i++)
        array_free(&results->profile.top_down.tables[i]);
    array_free(&results->profile.top_down.library_call_shares);
}

const struct analysis top_down_analysis = {ANALYSE_TOP_DOWN | ANALYSE_SAMPLED_TOP_DOWN, 0, run,
                                           release};
