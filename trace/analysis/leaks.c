#include "trace/analysis/leaks.h"

#include "trace/analysis/tally.h"
#include "trace/base/keyed_array.h"

/*
 * More than a program needs at once. MPICH has 2,048 communicators, windows and files together, and
 * 262,144 requests. A process often has 1,024 descriptors. The others take only memory.
 */
static const uint64_t MANY[OBJECT_KIND_COUNT] = {
    [OBJECT_COMMUNICATOR] = 500, [OBJECT_WINDOW] = 500,     [OBJECT_FILE] = 200,
    [OBJECT_REQUEST] = 100000,   [OBJECT_DATATYPE] = 10000, [OBJECT_GROUP] = 10000};

/* The objects of one kind from one line. */
struct origin {
    uint32_t site;
    enum object_kind kind;
    uint64_t open;    /* known by name */
    uint64_t counted; /* made, and perhaps freed */
};

struct inventory {
    const struct model *model;
    KEYED_ARRAY(struct origin) origins;
    uint64_t frees[OBJECT_KIND_COUNT]; /* of those that are counted */
};

static trace_status add_object(struct inventory *inventory, enum object_kind kind, uint32_t site,
                               bool is_named, uint64_t count)
{
    struct origin *origin;
    site = site_of_line(inventory->model, site);
    TRY_KEYED_ITEM(origin, &inventory->origins, tally_key(kind, site),
                   (struct origin){site, .kind = kind});
    *(is_named ? &origin->open : &origin->counted) += count;
    return TRACE_OK;
}

static bool is_counted(enum object_kind kind)
{
    return kind == OBJECT_REQUEST || kind == OBJECT_DATATYPE || kind == OBJECT_GROUP;
}

static trace_status count_calls(struct inventory *inventory, uint32_t site, uint64_t calls)
{
    unsigned traits = site_region(inventory->model, site)->traits;
    if (!is_counted(traits_object(traits)))
        return TRACE_OK;
    if (!(traits & TRAIT_FREES_OBJECT))
        return add_object(inventory, traits_object(traits), site, false, calls);
    inventory->frees[traits_object(traits)] += calls;
    return TRACE_OK;
}

/* Totals do not say which handle was freed, so there all kinds are only counted. */
static trace_status count_totals(struct inventory *inventory, uint32_t rank)
{
    RANK_EACH_LOCATION (at, &inventory->model->defs, rank) {
        const struct thread_totals *totals = &model_timeline(inventory->model, at)->totals;
        ARRAY_EACH (site, totals->sites)
            TRACE_TRY(count_calls(inventory, site->site, site->calls));
        ARRAY_EACH (handles, totals->handles)
            if (handles->freed)
                inventory->frees[handles->kind] += handles->count;
            else
                TRACE_TRY(
                    add_object(inventory, handles->kind, handles->site, false, handles->count));
    }
    return TRACE_OK;
}

static trace_status take_inventory(struct inventory *inventory, const struct rank *rank)
{
    const struct model *model = inventory->model;
    const struct map *handles = &rank->open_handles;
    for (size_t i = 0; i < handles->capacity; i++)
        if (handles->cells[i].value < NONE)
            TRACE_TRY(add_object(inventory, handles->cells[i].key >> 32, handles->cells[i].value,
                                 !model->is_totalled, 1));
        else if (handles->cells[i].value == NONE &&
                 model->is_totalled) /* it was made in a stretch */
            inventory->frees[handles->cells[i].key >> 32]++;
    for (size_t i = 0; i < rank->pending.count; i++)
        if (rank->pending.items[i].is_request && rank->pending.items[i].site != NONE)
            TRACE_TRY(add_object(inventory, OBJECT_REQUEST, rank->pending.items[i].site, true, 1));
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.items[i];
        if (!call->continued && !call->unfinished)
            TRACE_TRY(count_calls(inventory, call_site(model, call), 1));
    }
    return TRACE_OK;
}

static uint64_t less(uint64_t count, uint64_t taken)
{
    return count - earlier(count, taken);
}

static struct leak sum_kind(const struct inventory *inventory, enum object_kind kind)
{
    struct leak leak = {.kind = kind, .sites = {NONE, NONE}};
    uint64_t counted = 0, most[2] = {0};
    for (size_t i = 0; i < inventory->origins.count; i++) {
        const struct origin *origin = &inventory->origins.items[i];
        if (origin->kind != kind)
            continue;
        leak.count += origin->open;
        counted += origin->counted;
        uint64_t made = origin->open + origin->counted;
        if (made > most[0]) {
            most[1] = most[0], leak.sites[1] = leak.sites[0];
            most[0] = made, leak.sites[0] = origin->site;
            leak.from_first = origin->open + less(origin->counted, inventory->frees[kind]);
        } else if (made > most[1]) {
            most[1] = made, leak.sites[1] = origin->site;
        }
    }
    leak.count += less(counted, inventory->frees[kind]);
    leak.is_exact = counted == 0 || inventory->frees[kind] == 0;
    return leak;
}

/* A program may keep what it sets up at its start. */
static bool goes_on(const struct model *model, const struct rank *rank, const struct leak *leak)
{
    uint64_t middle = rank->begin + (rank->end - rank->begin) / 2;
    for (size_t i = rank->calls.count; i-- > 0;) {
        uint32_t line = site_of_line(model, call_site(model, &rank->calls.items[i]));
        if (line == leak->sites[0] && rank->calls.items[i].leave >= middle)
            return true;
    }
    return false;
}

trace_status leak_find(const struct model *model, uint32_t number, struct leak *leak)
{
    const struct rank *rank = model_rank(model, number);
    *leak = (struct leak){.kind = OBJECT_NONE};
    /* What seems to be left may have been freed unrecorded, or after the window. */
    if (!model_recorded_from(model, number, 0) || model->to < model->last_event ||
        (model->from > model->first_event && model->defs.totalled_region != NONE))
        return TRACE_OK;
    struct inventory inventory = {.model = model};
    trace_status status = take_inventory(&inventory, rank);
    if (status == TRACE_OK)
        status = count_totals(&inventory, number);
    double worst = 1;
    for (enum object_kind kind = OBJECT_NONE + 1; kind < OBJECT_KIND_COUNT; kind++) {
        struct leak found = sum_kind(&inventory, kind);
        if ((double)found.count / MANY[kind] >= worst) {
            worst = (double)found.count / MANY[kind];
            *leak = found;
        }
    }
    keyed_free(&inventory.origins);
    leak->rank = number;
    leak->goes_on = leak->kind != OBJECT_NONE && goes_on(model, rank, leak);
    return status;
}

struct leak_search {
    struct tally tally;
    uint64_t many_are_counted; /* on all ranks together */
};

static trace_status search_rank(void *context, uint32_t number, unsigned worker)
{
    struct leak_search *search = context;
    const struct model *model = search->tally.study->model;
    const struct rank *rank = model_rank(model, number);
    if (!search->many_are_counted && !model->is_totalled &&
        rank->open_handles.count < MANY[OBJECT_FILE] && rank->pending.count < MANY[OBJECT_REQUEST])
        return TRACE_OK;
    struct leak leak;
    TRACE_TRY(leak_find(model, number, &leak));
    return leak.kind == OBJECT_NONE ? TRACE_OK : tally_add(&search->tally, worker, number, &leak);
}

static trace_status run(struct study *study)
{
    struct leak_search search = {TALLY(&study->results->leaks, NULL), false};
    uint64_t calls = 0;
    for (size_t i = 0; i < study->results->functions.count; i++) {
        const struct call_row *row = &study->results->functions.items[i];
        calls += is_counted(traits_object(study->model->defs.regions.items[row->region].traits))
                     ? row->calls
                     : 0;
    }
    search.many_are_counted = calls >= MANY[OBJECT_DATATYPE];
    team_reduce(study->team, &search.many_are_counted, 1, TEAM_MAX);
    return tally_fill(study, search_rank, &search, &search.tally);
}

static void release(struct results *results)
{
    array_free(&results->leaks);
}

const struct analysis leaks_analysis = {ANALYSE_LEAKS, ANALYSE_SUMMARY, run, release};
