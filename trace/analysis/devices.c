/* How busy the accelerators are, with which kernels and copies, and who waits for them. */
#include <math.h>

#include "trace/analysis/tally.h"
#include "trace/model/scaling.h"

/* With more than one of so many parts lost, the devices would seem idler than they were. */
enum { LOST_PARTS_OF_RUN = 50 };

/* When a device runs kernels, and when it runs kernels or copies. */
struct device_use {
    gap_array kernels, all;
};

struct busy_interval {
    uint64_t begin, end;
    uint32_t device;
    bool is_kernel;
};

struct device_pass {
    const struct study *study;
    struct device_use *uses; /* by device; each is filled where its first rank is */
    struct tally devices, operations, waits;
    _Atomic uint64_t lossy_ranks;
};

typedef KEYED_ARRAY(struct device_operation_row) keyed_operations;

static trace_status add_interval(void *context, const void *item)
{
    const struct busy_interval *busy = item;
    struct device_use *use = &((struct device_pass *)context)->uses[busy->device];
    struct gap span = {busy->begin, busy->end, 0};
    if (busy->is_kernel)
        TRACE_TRY(array_push(&use->kernels, span));
    return array_push(&use->all, span);
}

static trace_status collect_intervals(void *context, uint32_t rank, unsigned worker)
{
    const struct study *study = ((struct device_pass *)context)->study;
    const struct model *model = study->model;
    RANK_EACH_LOCATION (at, &model->defs, rank) {
        uint32_t device = model->defs.locations.items[at].device;
        const struct timeline *line = model_timeline(model, at);
        for (size_t i = 0; device != NONE && i < line->visits.count; i++) {
            const struct visit *visit = &line->visits.items[i];
            enum region_kind kind = model->defs.regions.items[visit->region].kind;
            struct busy_interval busy = {later(visit->enter, model->begin),
                                         earlier(visit->leave, model->end), device,
                                         kind == REGION_KERNEL};
            uint32_t first = model->defs.devices.items[device].first_rank;
            if (busy.begin < busy.end && (kind == REGION_KERNEL || kind == REGION_COPY))
                TRACE_TRY(first == rank ? add_interval(context, &busy)
                                        : study_send(study, worker, first, &busy, sizeof busy));
        }
    }
    return TRACE_OK;
}

static uint64_t judged_union(const struct model *model, gap_array *spans)
{
    uint64_t ticks = 0;
    gaps_unite(spans);
    for (size_t i = 0; i < spans->count; i++)
        ticks += model_judged(model, spans->items[i].begin, spans->items[i].end);
    array_free(spans);
    return ticks;
}

static trace_status measure_device(struct device_pass *pass, unsigned worker, uint32_t device)
{
    struct device_use *use = &pass->uses[device];
    uint64_t kernels = judged_union(pass->study->model, &use->kernels),
             all = judged_union(pass->study->model, &use->all);
    return tally_add(&pass->devices, worker, device,
                     &(struct device_row){device, kernels, all - kernels});
}

/* A device with several streams is measured once, and adds zeros after that. */
static void fold_devices(void *into, const void *from)
{
    struct device_row *row = into;
    const struct device_row *other = from;
    row->device = other->device;
    row->kernel_ticks += other->kernel_ticks;
    row->copy_ticks += other->copy_ticks;
}

static void fold_operations(void *into, const void *from)
{
    struct device_operation_row *row = into;
    const struct device_operation_row *other = from;
    row->region = other->region;
    row->context = row->count ? earlier(row->context, other->context) : other->context;
    row->count += other->count;
    row->bytes += other->bytes;
    spread_fold(&row->ticks, other->ticks);
    instance_offer(&row->longest, other->longest);
}

/* Waits at one of the user's lines share a row, whatever the path to it. */
static uint64_t key_of(const struct model *model, uint32_t region, uint32_t context)
{
    if (context == NONE)
        return tally_key(region, NONE);
    const struct context *frame = &model->defs.contexts.items[context];
    return hash_combine(tally_key(region, frame->region),
                        frame->line ? frame->line : (uint64_t)context << 32);
}

static trace_status count_visit(const struct model *model, keyed_operations *rows,
                                uint32_t location, const struct visit *visit,
                                struct device_detail detail)
{
    uint32_t own = context_own_frame(model, detail.context);
    uint32_t context = own == NONE ? detail.context : own;
    struct device_operation_row *row;
    TRY_KEYED_ITEM(row, rows, key_of(model, visit->region, context),
                   (struct device_operation_row){.region = visit->region, .context = context});
    uint64_t copies = model_copies(model, visit->enter);
    row->count += copies;
    row->bytes += copies * detail.bytes;
    row->ticks.sum += model->is_totalled ? model_judged(model, visit->enter, visit->leave)
                                         : visit->leave - visit->enter;
    instance_offer(&row->longest, (struct instance){visit->enter, visit->leave, location});
    return TRACE_OK;
}

/* An MPI that knows devices may wait for one itself, and that is time in MPI. */
static bool is_in_mpi(const struct rank *rank, const struct timeline *line,
                      const struct visit *visit)
{
    uint32_t call = timeline_find(rank, line, visit->enter, line->first_call);
    return call < line->end_call && rank->calls.items[call].enter < visit->leave;
}

static trace_status count_location(const struct device_pass *pass, uint32_t location,
                                   keyed_operations *rows)
{
    const struct model *model = pass->study->model;
    const struct rank *rank = study_rank_at(pass->study, location);
    const struct timeline *line = model_timeline(model, location);
    bool is_stream = model->defs.locations.items[location].device != NONE;
    uint64_t waited_until = 0;
    for (size_t i = 0, next = 0; i < line->visits.count; i++) {
        const struct visit *visit = &line->visits.items[i];
        enum region_kind kind = model->defs.regions.items[visit->region].kind;
        struct device_detail detail = {.context = NONE};
        if (next < line->device_details.count && line->device_details.items[next].visit == i)
            detail = line->device_details.items[next++];
        /* One call of a runtime may wait in another, as cudaMemcpy does in cuMemcpyDtoH. */
        bool waits = !is_stream && kind == REGION_DEVICE_WAIT && visit->enter >= waited_until &&
                     !is_in_mpi(rank, line, visit);
        if (waits)
            waited_until = visit->leave;
        if (waits || (is_stream && (kind == REGION_KERNEL || kind == REGION_COPY)))
            TRACE_TRY(count_visit(model, rows, location, visit, detail));
    }
    return TRACE_OK;
}

/* A rank's last records are lost on all its streams at once, though some had long been idle. */
static bool has_lost_much(const struct model *model, uint32_t number)
{
    const struct rank *rank = model_rank(model, number);
    uint64_t most = 0, last_since = 0;
    RANK_EACH_LOCATION (at, &model->defs, number) {
        const gap_array *losses = &model_timeline(model, at)->stream_losses;
        uint64_t lost = 0;
        for (size_t i = 0; i < losses->count; i++) {
            if (losses->items[i].end == UINT64_MAX)
                last_since = later(last_since, losses->items[i].begin);
            else
                lost += rank_judged(model, rank, losses->items[i].begin, losses->items[i].end);
        }
        most = later(most, lost);
    }
    most += last_since ? rank_judged(model, rank, last_since, rank->end) : 0;
    return most > model_judged(model, model->begin, model->end) / LOST_PARTS_OF_RUN;
}

static trace_status count_rank(struct device_pass *pass, uint32_t rank, unsigned worker,
                               keyed_operations *rows)
{
    const struct model *model = pass->study->model;
    RANK_EACH_LOCATION (at, &model->defs, rank) {
        uint32_t device = model->defs.locations.items[at].device;
        if (device != NONE && model->defs.devices.items[device].first_rank == rank)
            TRACE_TRY(measure_device(pass, worker, device));
        TRACE_TRY(count_location(pass, at, rows));
    }
    pass->lossy_ranks += has_lost_much(model, rank);
    for (size_t i = 0; i < rows->count; i++) {
        struct device_operation_row row = rows->items[i];
        bool waits = model->defs.regions.items[row.region].kind == REGION_DEVICE_WAIT;
        row.ticks = spread_of(rank, row.ticks.sum);
        TRACE_TRY(tally_add(waits ? &pass->waits : &pass->operations, worker,
                            key_of(model, row.region, row.context), &row));
    }
    return TRACE_OK;
}

static trace_status summarise_rank(void *context, uint32_t rank, unsigned worker)
{
    keyed_operations rows = {0};
    trace_status status = count_rank(context, rank, worker, &rows);
    keyed_free(&rows);
    return status;
}

static bool has_stream(const struct definitions *defs, uint32_t rank)
{
    RANK_EACH_LOCATION (at, defs, rank)
        if (defs->locations.items[at].device != NONE)
            return true;
    return false;
}

static trace_status find_ranks(const struct definitions *defs, struct device_results *found)
{
    for (uint32_t rank = 0; rank < defs->ranks.count; rank++) {
        const char *runtime = definitions_property(defs, rank, PROPERTY_GPU_RUNTIME);
        found->runtime = found->runtime ? found->runtime : runtime;
        if (runtime || has_stream(defs, rank))
            TRACE_TRY(array_push(&found->ranks, rank));
    }
    return TRACE_OK;
}

static void find_efficiency(const struct results *results, struct device_results *found)
{
    double kernels = 0, most_kernels = 0, most_busy = 0, run = results->judged_ticks;
    for (size_t i = 0; i < found->devices.count; i++) {
        const struct device_row *row = &found->devices.items[i];
        kernels += (double)row->kernel_ticks / found->devices.count;
        most_kernels = fmax(most_kernels, row->kernel_ticks);
        most_busy = fmax(most_busy, row->kernel_ticks + row->copy_ticks);
    }
    if (found->is_recorded && run > 0 && results->coverage.level <= COVERAGE_PARTIAL)
        found->efficiency =
            (struct device_efficiency){kernels / run, most_kernels ? kernels / most_kernels : NAN,
                                       most_busy ? most_kernels / most_busy : NAN, most_busy / run};
}

/* Another tool may have recorded only copies, or have kernels in a form that we do not know. */
static bool lacks_kernels(const struct definitions *defs)
{
    for (size_t i = 0; i < defs->regions.count; i++)
        if (defs->regions.items[i].kind == REGION_KERNEL)
            return false;
    return true;
}

static trace_status warn(const struct model *model, struct results *results)
{
    const struct device_results *found = &results->devices;
    text_array *warnings = &results->quality.warnings;
    size_t ranks = model->defs.ranks.count;
    const char *who = ranks == 1                    ? "The rank has"
                      : found->ranks.count == ranks ? "All ranks have"
                                                    : "Some ranks have";
    const char *whose = ranks == 1 ? "its" : "their", *because = found->unrecorded_because;
    if (!model->defs.has_mpi)
        return TRACE_OK;
    if (found->is_recorded)
        return texts_append(warnings,
                            "%s a GPU runtime loaded, and %s time outside MPI includes waiting for "
                            "the device.",
                            who, whose);
    return texts_append(warnings,
                        "%s a GPU runtime loaded, so %s time outside MPI includes any waiting "
                        "for the device. %s kernel was recorded%s%s.",
                        who, whose, lacks_kernels(&model->defs) ? "No" : "Not every",
                        because ? ": " : "", because ? because : "");
}

static trace_status measure(struct device_pass *pass)
{
    const struct study *study = pass->study;
    TRACE_TRY(study_each_rank(study, collect_intervals, pass));
    TRACE_TRY(batch_deliver(study->batch, add_interval, pass));
    TRACE_TRY(
        tally_fill(study, summarise_rank, pass, &pass->devices, &pass->operations, &pass->waits));
    struct device_results *found = &study->results->devices;
    uint64_t lossy_ranks = pass->lossy_ranks;
    team_reduce(study->team, &lossy_ranks, 1, TEAM_SUM);
    if (lossy_ranks)
        found->unrecorded_because = "some records were lost, or the job ended before it saved them";
    found->is_recorded =
        found->devices.count && !found->unrecorded_because && !lacks_kernels(&study->model->defs);
    find_efficiency(study->results, found);
    return warn(study->model, study->results);
}

static trace_status run(struct study *study)
{
    const struct definitions *defs = &study->model->defs;
    struct device_results *found = &study->results->devices;
    found->efficiency = (struct device_efficiency){NAN, NAN, NAN, NAN};
    TRACE_TRY(team_agree(study->team, find_ranks(defs, found)));
    if (found->ranks.count == 0)
        return TRACE_OK;
    struct device_pass pass = {study,
                               study_allocate(study, defs->devices.count, sizeof *pass.uses),
                               TALLY(&found->devices, fold_devices),
                               TALLY(&found->operations, fold_operations),
                               TALLY(&found->waits, fold_operations),
                               0};
    trace_status status = pass.uses ? measure(&pass) : TRACE_NO_MEMORY;
    for (size_t i = 0; pass.uses && i < defs->devices.count; i++) {
        array_free(&pass.uses[i].kernels);
        array_free(&pass.uses[i].all);
    }
    free(pass.uses);
    return status;
}

static void release(struct results *results)
{
    array_free(&results->devices.ranks);
    array_free(&results->devices.devices);
    array_free(&results->devices.operations);
    array_free(&results->devices.waits);
}

const struct analysis devices_analysis = {ANALYSE_SUMMARY, 0, run, release};
