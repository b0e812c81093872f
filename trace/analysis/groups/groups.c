/* The groups of ranks that have different roles, and where each one's time goes. */
#include "trace/analysis/groups/partition.h"
#include "trace/analysis/groups/stars.h"
#include "trace/analysis/tally.h"

struct group_search {
    struct tally tally;
    byte_array hubs; /* as stars_find() gives them; empty if the ranks are surely one group */
    ARRAY(struct habits) habits;
    struct assignment *by_rank;
};

static uint32_t *hubs_of(const struct group_search *search)
{
    return (void *)search->hubs.items;
}

/* Most jobs have one program, no star and no parts, and are spared a pass over their messages. */
static trace_status find_hubs(const struct study *study, struct group_search *search)
{
    const struct definitions *defs = &study->model->defs;
    size_t size = defs->ranks.count * sizeof(uint32_t);
    TRACE_TRY(array_reserve(&search->hubs, size));
    TRACE_TRY(stars_find(study->results, hubs_of(search)));
    bool may_differ = study->results->groups.programs.paths.count > 1;
    for (uint32_t rank = 0; rank < defs->ranks.count; rank++)
        may_differ |= hubs_of(search)[rank] != NONE;
    for (uint32_t comm = 0; comm < defs->comms.count && !may_differ; comm++)
        may_differ = comm_is_part(defs, comm);
    search->hubs.count = may_differ ? size : 0;
    return TRACE_OK;
}

static trace_status measure_rank(void *context, uint32_t rank, unsigned worker)
{
    struct group_search *search = context;
    struct habits habits;
    TRACE_TRY(habits_measure(search->tally.study->model, rank, hubs_of(search)[rank], &habits));
    return tally_add(&search->tally, worker, rank, &habits);
}

static trace_status add_rows(struct results *results, const struct assignment *by_rank)
{
    struct group_results *groups = &results->groups;
    uint32_t ranks = results->ranks.count, first_recorded = NONE;
    TRACE_TRY(allocate_items(groups->of_rank, ranks));
    for (uint32_t rank = 0; rank < ranks; rank++) {
        const struct rank_row *time = &results->ranks.items[rank];
        groups->of_rank[rank] = NONE;
        if (time->missing)
            continue;
        first_recorded = earlier(first_recorded, rank);
        struct assignment own =
            by_rank ? by_rank[rank] : (struct assignment){first_recorded, .like = first_recorded};
        groups->of_rank[rank] = own.group == rank ? groups->rows.count : groups->of_rank[own.group];
        if (own.group == rank)
            TRACE_TRY(array_push(&groups->rows,
                                 (struct group_row){.like = groups->of_rank[own.like],
                                                    .program = groups->programs.of_rank[rank],
                                                    .comm_name = own.comm_name,
                                                    .basis = own.basis}));
        struct group_row *row = &groups->rows.items[groups->of_rank[rank]];
        row->size++;
        row->compute += time->compute;
        row->mpi += time->mpi;
        row->wait += time->wait;
        spread_fold(&row->judged_compute, spread_of(rank, time->judged.compute));
    }
    return TRACE_OK;
}

static trace_status list_members(struct group_results *groups, uint32_t ranks)
{
    TRACE_TRY(allocate_items(groups->members, ranks));
    for (uint32_t i = 0, end = 0; i < groups->rows.count; i++)
        groups->rows.items[i].first = end += groups->rows.items[i].size;
    for (uint32_t rank = ranks; rank-- > 0;)
        if (groups->of_rank[rank] != NONE)
            groups->members[--groups->rows.items[groups->of_rank[rank]].first] = rank;
    return TRACE_OK;
}

static bool is_manager(const struct habits *hub)
{
    return (2 * hub->sends >= hub->requests && hub->sends) ||
           (hub->fetches && 2 * hub->fetches >= hub->requests) ||
           hub->deals > (hub->receives ? FEW_COLLECTIVES : 0);
}

static enum group_role role_of(const struct results *results, const struct group_search *search,
                               const struct group_row *row)
{
    const uint32_t *hubs = hubs_of(search), *members = results->groups.members + row->first;
    const struct habits *habits = search->habits.items;
    if (hubs[*members] == *members)
        return is_manager(&habits[*members]) ? ROLE_MANAGER : ROLE_SERVER;
    uint32_t workers = 0, receivers = 0;
    for (const uint32_t *rank = members; rank < members + row->size; rank++) {
        workers += hubs[*rank] != NONE && is_manager(&habits[hubs[*rank]]);
        receivers += habits_only_receive(&habits[*rank]);
    }
    if (receivers == row->size && 3 * row->size <= results->recorded_ranks)
        return ROLE_SERVER;
    return 2 * workers >= row->size ? ROLE_WORKER : ROLE_PROGRAM;
}

static void name_roles(struct results *results, const struct group_search *search)
{
    struct group_row *rows = results->groups.rows.items;
    for (size_t i = 0; i < results->groups.rows.count; i++) {
        rows[i].role = role_of(results, search, &rows[i]);
        if (rows[i].like != i && rows[i].role == ROLE_PROGRAM) {
            rows[i].role = ROLE_MEMBER;
            if (rows[rows[i].like].role == ROLE_PROGRAM)
                rows[rows[i].like].role = ROLE_MEMBER;
        }
    }
}

static void sum_service(struct results *results, const struct group_search *search)
{
    const struct group_results *groups = &results->groups;
    const struct habits *habits = search->habits.items;
    for (uint32_t rank = 0; rank < results->ranks.count; rank++) {
        uint32_t hub = hubs_of(search)[rank];
        if (hub == NONE || groups->of_rank[rank] == NONE)
            continue;
        struct group_row *own = &groups->rows.items[groups->of_rank[rank]],
                         *serving = &groups->rows.items[groups->of_rank[hub]];
        if (hub == rank) {
            own->requests += habits[rank].requests;
            continue;
        }
        const struct service_wait *wait = &habits[rank].for_hub;
        uint64_t beyond = habits[hub].after_messages -
                          earlier(habits[hub].after_messages, habits[rank].after_messages);
        serving->outlasts = serving->clients++ ? earlier(serving->outlasts, beyond) : beyond;
        serving->waited_for.ticks += wait->ticks;
        serving->waited_for.uncertain += wait->uncertain;
        longest_wait_offer(&serving->waited_for.worst, wait->worst);
        longest_wait_offer(&own->longest_wait, habits[rank].longest_wait);
        own->longest_task = later(own->longest_task, habits[rank].longest_task);
    }
}

static trace_status make_groups(const struct study *study, struct group_search *search)
{
    struct results *results = study->results;
    if (search->hubs.count) {
        TRACE_TRY(allocate_items(search->by_rank, results->ranks.count));
        TRACE_TRY(stars_keep_serving(study->model, results, search->habits.items, hubs_of(search)));
        TRACE_TRY(partition_ranks(study->model, results, search->habits.items, hubs_of(search),
                                  search->by_rank));
    }
    TRACE_TRY(add_rows(results, search->by_rank));
    TRACE_TRY(list_members(&results->groups, results->ranks.count));
    if (results->groups.rows.count == 1) {
        results->groups.rows.items->basis = BASIS_NONE;
    } else if (results->groups.rows.count) {
        name_roles(results, search);
        sum_service(results, search);
    }
    return TRACE_OK;
}

static trace_status find_groups(const struct study *study, struct group_search *search)
{
    bool decides = study->team->member == 0;
    TRACE_TRY(team_agree(study->team, decides ? find_hubs(study, search) : TRACE_OK));
    TRACE_TRY(team_broadcast(study->team, 0, &search->hubs));
    if (search->hubs.count)
        TRACE_TRY(tally_fill(study, measure_rank, search, &search->tally));
    return decides ? make_groups(study, search) : TRACE_OK;
}

static trace_status run(struct study *study)
{
    struct group_search search = {0};
    search.tally = TALLY(&search.habits, NULL);
    trace_status status = find_groups(study, &search);
    array_free(&search.hubs);
    array_free(&search.habits);
    free(search.by_rank);
    return status;
}

static void release(struct results *results)
{
    array_free(&results->groups.rows);
    free(results->groups.members);
    free(results->groups.of_rank);
}

static trace_status run_programs(struct study *study)
{
    return study->team->member == 0
               ? programs_find(&study->model->defs, &study->results->groups.programs)
               : TRACE_OK;
}

static void release_programs(struct results *results)
{
    programs_free(&results->groups.programs);
}

const struct analysis programs_analysis = {ANALYSE_SUMMARY, 0, run_programs, release_programs};
const struct analysis groups_analysis = {
    ANALYSE_GROUPS, ANALYSE_SUMMARY | ANALYSE_WAITS | ANALYSE_IDEAL, run, release};
