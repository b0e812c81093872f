#include "trace/merge/definitions/budget.h"

#include <otf2/otf2.h>

#include "trace/base/order.h"

/* With the rest of the tracer and the merger, this keeps a rank within 16 MB. */
enum { JOB_MEMORY = 5 << 20, JOB_MEMORY_PER_RANK = 1024 };

/*
 * Each rank of an ordinary job has some definitions that few others share: its files, its lists of
 * neighbours, its small communicators with their groups and windows. This is room for about 80.
 */
enum { ALLOWANCE_PER_RANK = 32 << 10 };

/* Outside a job, the limit is what a reader can be expected to hold. */
enum { MOST_IN_ALL = 1 << 24 };

/* In a job, for the lines and names of an address, where its sites' cost leaves those out. */
enum { ADDRESS_COST = UNIFIED_ENTRY_COST };

/* A detail that takes less than this part of the memory is not worth giving up. */
enum { SMALL_PART = 16 };

enum { MOST_LEVELS = PATHS_INNERMOST };

#define SHARED_COMMS                                                                               \
    "those with the same members that did not exist at the same time share one definition, "       \
    "without their names, topologies or the waiting in their neighbourhood collectives"
#define SHARED_WINDOWS                                                                             \
    "those on one communicator that did not exist at the same time share one definition, without " \
    "their names"

static const struct {
    const char *name, *losses[MOST_LEVELS + 1]; /* from level 1 */
} details[DETAILS] = {
    [DETAIL_COMMS] = {"communicators", {SHARED_COMMS, SHARED_COMMS}},
    [DETAIL_WINDOWS] = {"windows", {SHARED_WINDOWS, SHARED_WINDOWS}},
    [DETAIL_FILES] = {"files",
                      {"the openings of one file share a handle",
                       "those whose names differ only in numbers count as one, with # for these",
                       "all count as one"}},
    [DETAIL_REGIONS] = {"names of regions",
                        {"those that differ only in numbers count as one, with # for these",
                         "all count as one"}},
    [DETAIL_CALL_PATHS] =
        {"call paths",
         {"recursion is cut out of them, with the functions that it passed through, so times with "
          "callees are too low",
          "recursion is cut out of them, and of a library's frames only the first and the last are "
          "kept, so times with callees are too low for those functions",
          "only their innermost 4 frames in the program are kept, with the first and the last of "
          "each library, so times with callees are too low",
          "only their innermost frame in the program is kept, with the first and the last of each "
          "library, so times with callees are unknown",
          "only their innermost frame is kept, so times with callees are unknown"}},
    [DETAIL_TEAMS] = {"teams of threads",
                      {"the nested ones that a thread forks share one definition, which lists all "
                       "the threads of its rank",
                       "those that a thread forks share one definition, which lists all the "
                       "threads of its rank"}},
    [DETAIL_OTHER] = {"groups, libraries or functions", {NULL}},
};

struct budget budget_make(bool is_in_job, uint32_t ranks)
{
    uint64_t memory = is_in_job ? JOB_MEMORY + (uint64_t)ranks * JOB_MEMORY_PER_RANK
                                : (uint64_t)MOST_IN_ALL * UNIFIED_ENTRY_COST;
    uint32_t most = is_in_job ? JOB_MEMORY / UNIFIED_ENTRY_COST : BUDGET_MOST_PER_RANK;
    return (struct budget){is_in_job, memory, (uint64_t)ranks * ALLOWANCE_PER_RANK, most, {0}};
}

const char *budget_detail_name(enum detail detail)
{
    return details[detail].name;
}

const char *budget_describe_loss(enum detail detail, unsigned level)
{
    return level ? details[detail].losses[level - 1] : NULL;
}

static bool can_reduce(const struct budget *budget, enum detail detail)
{
    return details[detail].losses[budget->levels[detail]] != NULL;
}

static enum detail detail_of(const struct unified_def *entry)
{
    switch (entry->kind) {
    case UNIFIED_COMM:
    case UNIFIED_COMM_NAME:
    case UNIFIED_CARTESIAN:
        return DETAIL_COMMS;
    case UNIFIED_GROUP: /* one of locations lists a rank's neighbours in a topology */
        return entry->fields[1] == OTF2_GROUP_TYPE_LOCATIONS ? DETAIL_COMMS : DETAIL_OTHER;
    case UNIFIED_WINDOW:
    case UNIFIED_WINDOW_NAME:
        return DETAIL_WINDOWS;
    case UNIFIED_PATH:
    case UNIFIED_FILE:
        return DETAIL_FILES;
    case UNIFIED_REGION:
        return entry->fields[0] == OTF2_PARADIGM_MPI ? DETAIL_OTHER : DETAIL_REGIONS;
    case UNIFIED_SITE:
    case UNIFIED_SCRIPT_FUNCTION:
        return DETAIL_CALL_PATHS;
    case UNIFIED_TEAM:
        return DETAIL_TEAMS;
    default:
        return DETAIL_OTHER;
    }
}

uint64_t budget_room_for_frames(const struct budget *budget, const struct unified_defs *unified,
                                size_t addresses)
{
    enum { RESERVE = 512 << 10 };
    if (!budget->is_in_job)
        return UINT64_MAX;
    uint64_t used = (uint64_t)addresses * ADDRESS_COST, others = 0;
    for (uint32_t i = 0; i < unified->origins.count; i++) {
        const struct unified_def *entry = unified_at(unified, i);
        *(detail_of(entry) == DETAIL_CALL_PATHS ? &used : &others) += unified_cost(entry);
    }
    used += others - earlier(others, budget->allowance);
    return RESERVE + budget->memory - earlier(used, budget->memory);
}

/* The distinct definitions of several members, until they exceed the memory. */
struct census {
    uint64_t memory, allowance, total, costs[DETAILS];
    bool counts_addresses;
    struct map entries; /* by hash: cost * DETAILS + detail */
};

static uint64_t beyond_allowance(const struct census *census)
{
    uint64_t others = census->total - census->costs[DETAIL_CALL_PATHS];
    return others - earlier(others, census->allowance);
}

static bool census_fits(const struct census *census)
{
    return census->costs[DETAIL_CALL_PATHS] + beyond_allowance(census) <= census->memory;
}

static trace_status count_entry(struct census *census, struct map_cell entry)
{
    if (map_get(&census->entries, entry.key) != MAP_ABSENT)
        return TRACE_OK;
    census->total += entry.value / DETAILS;
    census->costs[entry.value % DETAILS] += entry.value / DETAILS;
    return map_put(&census->entries, entry.key, entry.value);
}

static trace_status count_own(struct census *census, const struct unified_defs *unified)
{
    const struct map *indexes = &unified->entries.by_hash;
    for (size_t i = 0; i < indexes->capacity; i++) {
        if (indexes->cells[i].value == MAP_ABSENT)
            continue;
        const struct unified_def *entry = unified_at(unified, indexes->cells[i].value);
        uint64_t value = unified_cost(entry) * DETAILS + detail_of(entry);
        TRACE_TRY(count_entry(census, (struct map_cell){indexes->cells[i].key, value}));
        if (census->counts_addresses && unified_cost(entry) == UNIFIED_SITE_COST)
            TRACE_TRY(count_entry(
                census, (struct map_cell){hash_combine(entry->fields[0], entry->fields[1]),
                                          ADDRESS_COST * DETAILS + DETAIL_CALL_PATHS}));
    }
    return TRACE_OK;
}

static trace_status pack_census(void *context, byte_array *packed)
{
    const struct map *entries = &((const struct census *)context)->entries;
    for (size_t i = 0; i < entries->capacity; i++)
        if (entries->cells[i].value != MAP_ABSENT)
            TRACE_TRY(bytes_append(packed, &entries->cells[i], sizeof *entries->cells));
    return TRACE_OK;
}

static trace_status absorb_census(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    struct census *census = context;
    const struct map_cell *entries = data;
    TRACE_TRY(map_reserve(&census->entries, census->entries.count + size / sizeof *entries));
    for (size_t i = 0; i < size / sizeof *entries && census_fits(census); i++)
        TRACE_TRY(count_entry(census, entries[i]));
    return TRACE_OK;
}

static struct budget_verdict judge_census(const struct budget *budget, const struct census *census)
{
    struct budget_verdict verdict = {census_fits(census), DETAIL_OTHER, false};
    for (enum detail detail = 0; detail < DETAILS; detail++) {
        uint64_t cost = census->costs[detail];
        uint64_t saving =
            detail == DETAIL_CALL_PATHS ? cost : earlier(cost, beyond_allowance(census));
        bool helps = can_reduce(budget, detail) && saving > budget->memory / SMALL_PART;
        if (helps != verdict.can_reduce ? helps : cost > census->costs[verdict.detail])
            verdict = (struct budget_verdict){verdict.fits, detail, helps};
    }
    return verdict;
}

static trace_status judge_memory(const struct budget *budget, const struct unified_defs *unified,
                                 const struct team *team, struct budget_verdict *verdict)
{
    struct census census = {.memory = budget->memory,
                            .allowance = budget->allowance,
                            .counts_addresses = budget->is_in_job};
    trace_status status = team_agree(team, count_own(&census, unified));
    if (status == TRACE_OK)
        status = team_gather(team, pack_census, absorb_census, &census);
    map_free(&census.entries);
    *verdict = judge_census(budget, &census);
    if (team->size > 1)
        team->broadcast(team, 0, verdict, sizeof *verdict);
    return status;
}

/* A member that is full has left definitions out, so only its own can tell what to reduce. */
static struct budget_verdict judge_full_members(const struct budget *budget,
                                                const struct unified_defs *unified, bool is_full,
                                                const struct team *team)
{
    struct census census = {.memory = budget->memory};
    for (uint32_t i = 0; is_full && i < unified->origins.count; i++)
        census.costs[detail_of(unified_at(unified, i))] += unified_cost(unified_at(unified, i));
    team_reduce(team, census.costs, DETAILS, TEAM_MAX);
    for (enum detail detail = 0; detail < DETAILS; detail++)
        census.total += census.costs[detail];
    return judge_census(budget, &census);
}

trace_status budget_judge(const struct budget *budget, const struct unified_defs *unified,
                          unsigned overflows, const struct team *team,
                          struct budget_verdict *verdict)
{
    enum { COST = DETAILS, FULL_MEMBERS };
    bool is_full = budget_is_full(budget, unified);
    uint64_t sums[] = {[COST] = unified->cost, [FULL_MEMBERS] = is_full};
    for (uint32_t i = 0; budget->is_in_job && i < unified->origins.count; i++)
        sums[COST] += unified_cost(unified_at(unified, i)) == UNIFIED_SITE_COST ? ADDRESS_COST : 0;
    for (enum detail detail = 0; detail < DETAILS; detail++)
        sums[detail] = overflows >> detail & 1;
    team_reduce(team, sums, COUNT_OF(sums), TEAM_SUM);
    *verdict = (struct budget_verdict){.fits = true};
    for (enum detail detail = 0; detail < DETAILS && !verdict->can_reduce; detail++)
        if (sums[detail])
            *verdict = (struct budget_verdict){false, detail, can_reduce(budget, detail)};
    if (verdict->fits && sums[FULL_MEMBERS])
        *verdict = judge_full_members(budget, unified, is_full, team);
    /* Members share most of their definitions, so the sum is only a bound. */
    return verdict->fits && sums[COST] > budget->memory
               ? judge_memory(budget, unified, team, verdict)
               : TRACE_OK;
}
