#include "trace/read/read.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "trace/base/spill/spill.h"
#include "trace/model/scaling.h"
#include "trace/read/extrapolation.h"
#include "trace/read/owners.h"
#include "trace/read/scan_profile.h"
#include "trace/read/short_paths.h"
#include "trace/read/teams.h"

enum { EVENTS_PER_MEMORY_CHECK = 1 << 20, USUAL_BYTES_PER_EVENT = 16 };
enum { EVENTS_FOR_A_FORECAST = 1 << 20 };

struct reader_thread {
    _Alignas(
        64) struct scan scan; /* first, so that OTF2's callbacks and ours can share a pointer */
    struct archive_reader archive;
    struct decoder decoder;
    struct reading_job *job;
};

struct reading_job {
    const struct read_request *request;
    struct model *model;
    struct global_defs globals;
    struct event_callbacks callbacks;
    OTF2_EvtReaderCallbacks *otf2_callbacks;
    unsigned threads;
    struct reader_thread *reader_threads; /* for each thread */
    struct site_table *site_tables;       /* for each thread */
    uint32_t *shortened;                  /* for the site tables, or NULL */
    struct pair_use *uses;
    text_array warnings;
    unsigned *reader_of; /* the thread that read each rank */
    uint64_t declared_events;
    _Atomic uint64_t events;
};

static uint32_t timelines_of(const struct model *model, uint32_t rank)
{
    return model->defs.ranks.items[rank].locations;
}

/*
 * Finding the limit by reading takes hundreds of gigabytes. So a thread is refused at once if it
 * has two events for each call that is allowed, and would pass the limit by going on as it began.
 */
static trace_status forecast_calls(const struct scan *scan)
{
    const struct timeline *line = scan->line;
    uint64_t declared = scan->model->defs.locations.items[scan->location].declared_events;
    if (declared / 2 <= LIMIT_RECORDS || declared == OTF2_UNDEFINED_UINT64 ||
        line->events < EVENTS_FOR_A_FORECAST || scan->model->windowed ||
        scan->globals->attributes[ATTRIBUTE_SITE] == NONE)
        return TRACE_OK;
    double calls = (double)(scan->rank->calls.count - line->first_call) / (double)line->events *
                   (double)declared;
    if (calls <= LIMIT_RECORDS)
        return TRACE_OK;
    return trace_fail("rank %u has about %.0f million calls, and the limit is %u million; take a "
                      "window with --from and --to",
                      scan->rank_number, calls * 1e-6, LIMIT_RECORDS / 1000000);
}

static trace_status observe(void *context, uint64_t events)
{
    struct reader_thread *thread = context;
    struct reading_job *job = thread->job;
    const struct rank *rank = thread->scan.rank;
    uint64_t done = atomic_fetch_add(&job->events, events) + events;
    thread->scan.line->events += events;
    if (thread->scan.line->spans.count > LIMIT_RECORDS)
        return trace_fail("a thread of rank %u has more than %u OpenMP constructs, which is the "
                          "limit; take a window with --from and --to",
                          thread->scan.rank_number, LIMIT_RECORDS);
    if (later(later(rank->calls.count, rank->collectives.count),
              later(rank->messages.ends.count, rank->epochs.ends.count)) > LIMIT_RECORDS)
        return trace_fail("rank %u has more than %u calls or messages, which is the limit; take a "
                          "window with --from and --to",
                          thread->scan.rank_number, LIMIT_RECORDS);
    TRACE_TRY(forecast_calls(&thread->scan));
    if (job->request->progress && job->request->team->member == 0)
        job->request->progress("reading", done, later(done, job->declared_events));
    bool due = done / EVENTS_PER_MEMORY_CHECK != (done - events) / EVENTS_PER_MEMORY_CHECK;
    return due ? spill_check_heap() : TRACE_OK;
}

static trace_status read_events(struct reader_thread *thread, const struct location *location)
{
    struct scan *scan = &thread->scan;
    struct event_sink sink = {thread->job->otf2_callbacks, observe, thread, &scan->status};
    uint64_t before = scan->line->events;
    TRACE_TRY(decode_events(&thread->decoder, &thread->archive, location->id,
                            location->declared_events, &sink));
    uint64_t events = scan->line->events - before;
    /* Only our own counts can be trusted. */
    if (events < location->declared_events && scan->globals->attributes[ATTRIBUTE_SITE] != NONE)
        return trace_fail("%s is damaged: rank %u has %" PRIu64 " of its %" PRIu64 " events",
                          scan->model->anchor, location->rank, events, location->declared_events);
    return TRACE_OK;
}

static trace_status read_location(struct reader_thread *thread, uint32_t index)
{
    struct scan *scan = &thread->scan;
    scan_begin_location(scan, index);
    TRACE_TRY(read_events(thread, &scan->model->defs.locations.items[index]));
    return scan_end_location(scan);
}

static trace_status read_resources(struct reader_thread *thread, const struct process *process)
{
    if (process->resources.declared_events == 0)
        return TRACE_OK;
    struct resources_start start = scan_begin_resources(&thread->scan, process->first_location);
    TRACE_TRY(read_events(thread, &process->resources));
    return scan_end_resources(&thread->scan, &start);
}

static trace_status read_locations(struct reader_thread *thread)
{
    struct scan *scan = &thread->scan;
    struct rank *rank = scan->rank;
    const struct process *process = &scan->model->defs.ranks.items[scan->rank_number];
    TRACE_TRY(allocate_items(rank->timelines, process->locations));
    TRACE_TRY(scan_begin_teams(scan));
    for (uint32_t i = 0; i < process->locations; i++)
        TRACE_TRY(read_location(thread, process->first_location + i));
    TRACE_TRY(read_resources(thread, process));
    TRACE_TRY(teams_form(scan));
    run_apply_milestones(scan->model, scan->rank_number, &scan->milestones);
    TRACE_TRY(scan_drain_queue(scan));
    TRACE_TRY(operations_finish(&scan->builder));
    array_shrink(&rank->calls);
    array_shrink(&rank->messages.ends);
    array_shrink(&rank->collectives);
    return TRACE_OK;
}

static trace_status attempt_rank(struct reader_thread *thread)
{
    struct scan *scan = &thread->scan;
    scan->builder =
        (struct operation_builder){.model = scan->model, .rank = scan->rank, .flaws = scan->flaws};
    scan->communicating = NONE;
    scan->needs_queue = false;
    scan->milestones = (struct milestones){0};
    if (!scan->knows_switches)
        scan->switches.count = 0;
    scan->status = TRACE_OK;
    trace_status status = read_locations(thread);
    operations_free(&scan->builder);
    matched_probes_free(&scan->probes);
    return status;
}

/* Few ranks communicate or pause on several threads, or have unknown teams, so each is first read
 * in the hope that it does not. */
static trace_status read_rank(void *context, size_t index, unsigned worker)
{
    struct reading_job *job = context;
    struct reader_thread *thread = &job->reader_threads[worker];
    struct scan *scan = &thread->scan;
    uint64_t flaws[FLAW_COUNT];
    memcpy(flaws, scan->flaws, sizeof flaws);
    job->reader_of[index] = worker;
    scan->rank_number = job->model->first_rank + index;
    scan->rank = &job->model->ranks[index];
    for (scan->queueing = scan->knows_switches = scan->teams.is_off = false;;) {
        trace_status status = attempt_rank(thread);
        if (scan->needs_queue)
            scan->queueing = true;
        else if (status == TRACE_OK && !scan->knows_switches && scan_settle_switches(scan))
            scan->knows_switches = true;
        else if (status == TRACE_OK && teams_are_unknown(scan))
            scan->teams.is_off = true;
        else
            return status;
        memcpy(scan->flaws, flaws, sizeof flaws);
        rank_free(scan->rank, timelines_of(job->model, scan->rank_number));
        archive_close(&thread->archive);
    }
}

static uint64_t tick_at(const struct definitions *defs, double seconds)
{
    double ticks = fmax(seconds, 0) * (double)defs->ticks_per_second;
    return ticks < 0x1p62 ? defs->origin + llround(ticks) : UINT64_MAX;
}

trace_status read_set_window(struct model *model, const struct window *window)
{
    model->windowed = window->has_from || window->has_to;
    model->from = window->has_from && window->from > 0 ? tick_at(&model->defs, window->from) : 0;
    model->to = window->has_to ? tick_at(&model->defs, window->to) : UINT64_MAX;
    return model->from < model->to || !window->has_to
               ? TRACE_OK
               : trace_fail("the window ends before it starts");
}

trace_status read_check_window(const struct model *model, uint64_t first_event, uint64_t last_event)
{
    if (model->from <= last_event && model->to > first_event)
        return TRACE_OK;
    return trace_fail("the window lies outside the trace, which runs from %.6f s to %.6f s",
                      model_moment(model, first_event), model_moment(model, last_event));
}

static trace_status prepare_threads(struct reading_job *job)
{
    struct model *model = job->model;
    size_t ranks = model->end_rank - model->first_rank;
    unsigned threads = clamped(job->request->threads, 1, later(ranks, 1));
    model->ranks = array_allocate_aligned(ranks, sizeof *model->ranks);
    job->reader_of = calloc(ranks + 1, sizeof *job->reader_of);
    job->site_tables = calloc(threads, sizeof *job->site_tables);
    job->reader_threads = array_allocate_aligned(threads, sizeof *job->reader_threads);
    scan_register_calls(&job->callbacks);
    scan_register_gaps(&job->callbacks);
    scan_register_handles(&job->callbacks);
    scan_register_probes(&job->callbacks);
    scan_register_profile(&job->callbacks);
    scan_register_records(&job->callbacks);
    scan_register_access(&job->callbacks);
    scan_register_tasks(&job->callbacks);
    scan_register_teams(&job->callbacks);
    scan_register_totals(&job->callbacks);
    job->otf2_callbacks = decode_callbacks_for_otf2(&job->callbacks);
    if (!model->ranks || !job->reader_of || !job->site_tables || !job->reader_threads ||
        !job->otf2_callbacks)
        return trace_no_memory();
    for (unsigned i = 0; i < threads; i++) {
        job->site_tables[i].shortened = job->shortened;
        job->site_tables[i].team_paths.first = model->defs.contexts.count;
    }
    for (; job->threads < threads; job->threads++)
        job->reader_threads[job->threads] = (struct reader_thread){
            .scan = {.globals = &job->globals,
                     .model = model,
                     .callbacks = &job->callbacks,
                     .site_table = &job->site_tables[job->threads]},
            .archive = {.anchor = model->anchor},
            .decoder = {.callbacks = &job->callbacks, .attribute_ids = job->globals.attributes},
            .job = job};
    return TRACE_OK;
}

static trace_status prepare(struct reading_job *job)
{
    const struct team *team = job->request->team;
    struct model *model = job->model;
    if (!(model->anchor = strdup(job->request->anchor)))
        return trace_no_memory();
    archive_silence_otf2();
    TRACE_TRY(global_defs_read(&job->globals, model->anchor));
    model->marks_losses = job->globals.attributes[ATTRIBUTE_LOST] != NONE;
    TRACE_TRY(owners_find(&model->defs, &job->request->code, &job->warnings));
    if (model->paths_cut)
        TRACE_TRY(short_paths_add(&model->defs, model->paths_cut, &job->shortened));
    TRACE_TRY(read_set_window(model, &job->request->window));
    model->first_rank = team_first_rank(team, model->defs.ranks.count, team->member);
    model->end_rank = team_first_rank(team, model->defs.ranks.count, team->member + 1);
    for (size_t i = 0; i < model->defs.locations.count; i++) {
        const struct location *location = &model->defs.locations.items[i];
        if (model_owns(model, location->rank) && location->declared_events != OTF2_UNDEFINED_UINT64)
            job->declared_events += location->declared_events;
    }
    spill_expect(model->windowed ? 0 : job->declared_events * USUAL_BYTES_PER_EVENT);
    return prepare_threads(job);
}

static trace_status finish_rank(void *context, size_t index, unsigned worker)
{
    (void)worker;
    const struct reading_job *job = context;
    const struct model *model = job->model;
    struct rank *rank = &model->ranks[index];
    uint32_t timelines = timelines_of(model, model->first_rank + index);
    site_table_renumber(&job->site_tables[job->reader_of[index]], model, rank, timelines);
    TRACE_TRY(teams_fit(model, model->first_rank + index));
    return run_fit_rank(model, model->first_rank + index);
}

static trace_status scale_rank(void *context, size_t index, unsigned worker)
{
    (void)worker;
    const struct model *model = context;
    uint32_t number = model->first_rank + index;
    if (model->cuts_totals)
        TRACE_TRY(extrapolation_make_rows(model, number));
    RANK_EACH_LOCATION (at, &model->defs, number) {
        struct timeline *line = model_timeline(model, at);
        if (model->is_totalled)
            TRACE_TRY(timeline_find_scales(model, &model->ranks[index], line));
        else
            thread_totals_clear_rows(&line->totals);
    }
    return TRACE_OK;
}

static void add_up_counts(const struct reading_job *job)
{
    struct model *model = job->model;
    for (unsigned i = 0; i < job->threads; i++)
        for (int flaw = 0; flaw < FLAW_COUNT; flaw++)
            model->flaws[flaw] += job->reader_threads[i].scan.flaws[flaw];
    enum { EVENTS, CALLS, COUNTS };
    uint64_t counts[COUNTS] = {0};
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++) {
        for (uint32_t i = 0; i < timelines_of(model, rank); i++) {
            counts[EVENTS] += model_rank(model, rank)->timelines[i].events;
            counts[CALLS] += model_rank(model, rank)->timelines[i].calls;
        }
    }
    team_reduce(job->request->team, model->flaws, FLAW_COUNT, TEAM_SUM);
    team_reduce(job->request->team, counts, COUNTS, TEAM_SUM);
    model->events = counts[EVENTS];
    model->clock_error = clock_error_find(&model->defs, counts[CALLS]);
}

static bool find_collective_sizes(const struct team *team, const struct model *model)
{
    uint64_t found = 0;
    for (uint32_t number = model->first_rank; number < model->end_rank; number++) {
        const struct rank *rank = model_rank(model, number);
        for (size_t i = 0; i < rank->collectives.count && !found; i++)
            found = rank->collectives.items[i].sent || rank->collectives.items[i].received;
    }
    team_reduce(team, &found, 1, TEAM_MAX);
    return found;
}

static trace_status read_all(struct reading_job *job)
{
    const struct team *team = job->request->team;
    struct model *model = job->model;
    TRACE_TRY(team_agree(team, prepare(job)));
    size_t ranks = model->end_rank - model->first_rank;
    TRACE_TRY(team_agree(team, workers_run(job->threads, ranks, read_rank, job)));
    TRACE_TRY(site_table_unify(job->site_tables, job->threads, team, model, &job->uses));
    TRACE_TRY(team_agree(team, own_lines_find(model, job->uses)));
    add_up_counts(job);
    model->has_collective_sizes = find_collective_sizes(team, model);
    run_find(team, model, job->globals.length);
    TRACE_TRY(read_check_window(model, model->first_event, model->last_event));
    run_find_totals(team, model);
    TRACE_TRY(team_agree(team, workers_run(job->threads, ranks, finish_rank, job)));
    TRACE_TRY(team_agree(team, teams_add_cut_forks(model)));
    TRACE_TRY(run_find_gaps(team, model));
    return team_agree(team, workers_run(job->threads, ranks, scale_rank, model));
}

static trace_status attempt_trace(const struct read_request *request, struct model *model,
                                  bool *too_many_sites)
{
    struct reading_job job = {
        .request = request, .model = model, .globals = {.defs = &model->defs}};
    trace_status status = read_all(&job);
    *too_many_sites = site_table_overflowed(job.site_tables, job.threads, request->team, model);
    for (unsigned i = 0; i < job.threads; i++) {
        archive_close(&job.reader_threads[i].archive);
        decoder_free(&job.reader_threads[i].decoder);
        array_free(&job.reader_threads[i].scan.stack);
        array_free(&job.reader_threads[i].scan.queue);
        array_free(&job.reader_threads[i].scan.switches);
        array_free(&job.reader_threads[i].scan.tests);
        array_free(&job.reader_threads[i].scan.stretches.records);
        array_free(&job.reader_threads[i].scan.stretches.bins);
        team_scan_free(&job.reader_threads[i].scan.teams);
        site_table_free(&job.site_tables[i]);
    }
    if (job.otf2_callbacks)
        OTF2_EvtReaderCallbacks_Delete(job.otf2_callbacks);
    free(job.reader_threads);
    free(job.site_tables);
    free(job.reader_of);
    free(job.shortened);
    free(job.uses);
    for (size_t i = 0; status == TRACE_OK && request->note && i < job.warnings.count; i++)
        request->note("warning: %s", job.warnings.items[i]);
    texts_free(&job.warnings);
    global_defs_free(&job.globals);
    return status;
}

trace_status read_trace(const struct read_request *request, struct model *model)
{
    bool too_many_sites;
    *model = (struct model){0};
    trace_status status = attempt_trace(request, model, &too_many_sites);
    for (enum paths_cut cut = PATHS_OWN_LINES; too_many_sites && cut <= PATHS_INNERMOST; cut++) {
        model_free(model);
        model->paths_cut = cut;
        status = attempt_trace(request, model, &too_many_sites);
    }
    return status;
}
