/*
 * Defines each fork's team. Its members turn up one thread at a time, so a fork holds the number of
 * a list, counted from 1: the last member, and the list of the others. Equal lists are stored once.
 */
#include "trace/base/order.h"
#include "trace/merge/openmp/teams.h"

#define TOO_MANY_LISTS UINT32_MAX

/* The second is how many forks are settled for the sake of one within them. */
enum { LISTS_PER_DEFINITION = 2, MOST_NESTING = 64 };

static bool shares_team(const struct rank_teams *teams, const struct logged_fork *fork)
{
    unsigned level = teams->rank->defs.budget->levels[DETAIL_TEAMS];
    bool is_nested = fork->outer != TEAMS_NONE || fork->last_part != TEAMS_NONE;
    return fork->members == TOO_MANY_LISTS ||
           level >= (is_nested ? TEAMS_NESTED_SHARED : TEAMS_ALL_SHARED);
}

trace_status teams_add_member(struct rank_teams *teams, uint64_t fork_index, uint32_t index,
                              uint32_t thread)
{
    struct logged_fork *fork = paged_change(&teams->forks, fork_index);
    fork->last_member = thread + 1;
    if (shares_team(teams, fork))
        return TRACE_OK;
    struct team_member member = {fork->members, index, thread}, *list;
    uint64_t key = hash_combine((uint64_t)member.others << 32 | index, thread);
    if (map_get(&teams->members.indexes, key) == MAP_ABSENT &&
        !local_has_room(&teams->rank->defs, DETAIL_TEAMS,
                        teams->members.count / LISTS_PER_DEFINITION)) {
        fork->members = TOO_MANY_LISTS;
        return TRACE_OK;
    }
    TRY_KEYED_ITEM(list, &teams->members, key, member);
    fork->members = list - teams->members.items + 1;
    return TRACE_OK;
}

struct team_definer {
    struct rank_teams *teams;
    KEYED_ARRAY(struct defined_team {
        uint64_t hash;
        uint32_t number;
    })
    defined;
    ARRAY(uint64_t) order; /* of a team's members: index << 32 | thread */
    number_array locations;
};

/* A team that stands for several has the forking thread, and then all the others. */
static trace_status list_members(struct team_definer *definer, const struct logged_fork *fork,
                                 bool is_shared)
{
    const struct rank_teams *teams = definer->teams;
    definer->order.count = definer->locations.count = 0;
    for (uint32_t i = 0; is_shared && i < teams->rank->threads.count; i++)
        TRACE_TRY(array_push(&definer->order, (uint64_t)(i != fork->thread) << 32 | i));
    for (uint32_t list = is_shared ? 0 : fork->members; list;) {
        const struct team_member *member = &teams->members.items[list - 1];
        TRACE_TRY(array_push(&definer->order, (uint64_t)member->index << 32 | member->thread));
        list = member->others;
    }
    array_sort(&definer->order, compare_keys);
    for (size_t i = 0; i < definer->order.count; i++)
        TRACE_TRY(
            array_push(&definer->locations,
                       teams->rank->threads.items[(uint32_t)definer->order.items[i]].location));
    return TRACE_OK;
}

static trace_status define_team(struct team_definer *definer, struct logged_fork *fork,
                                uint64_t parent)
{
    struct local_defs *defs = &definer->teams->rank->defs;
    uint64_t key = hash_combine(parent, fork->members);
    bool is_shared = shares_team(definer->teams, fork) ||
                     (map_get(&definer->defined.indexes, key) == MAP_ABSENT &&
                      !local_has_room(defs, DETAIL_TEAMS, definer->defined.count));
    if (is_shared) {
        definer->teams->lacks_forks = true; /* a reader would wait for all that the team lists */
        local_give_up(defs, DETAIL_TEAMS, defs->budget->levels[DETAIL_TEAMS]);
        key = hash_combine(fork->thread, TOO_MANY_LISTS);
    }
    struct defined_team *team;
    TRY_KEYED_ITEM(team, &definer->defined, key, (struct defined_team){0});
    if (!team->hash) {
        TRACE_TRY(list_members(definer, fork, is_shared));
        const struct unified_def head = {
            UNIFIED_TEAM, definer->locations.count * sizeof(uint32_t), {is_shared ? 0 : parent}};
        TRACE_TRY(local_find_or_add(defs, TABLE_COMMS, &head, definer->locations.items, &team->hash,
                                    &team->number));
    }
    fork->team_hash = team->hash;
    fork->team = team->number;
    return TRACE_OK;
}

/* The fork of the team in which its thread was, if any. */
static uint64_t find_parent(struct rank_teams *teams, const struct logged_fork *fork)
{
    uint64_t index = fork->outer != TEAMS_NONE       ? fork->outer
                     : fork->last_part != TEAMS_NONE ? teams_part(teams, fork->last_part)->fork
                                                     : TEAMS_NONE;
    if (index == TEAMS_NONE)
        return TEAMS_NONE;
    const struct logged_fork *parent = teams_fork(teams, index);
    bool is_within = fork->outer != TEAMS_NONE ||
                     (fork->begin <= parent->end && fork->end <= parent->end + parent->slack);
    return parent->size && is_within ? index : TEAMS_NONE;
}

/* Moves a fork into its parent, and gives it its team. */
static trace_status settle_fork(struct team_definer *definer, uint64_t index, unsigned nesting)
{
    struct rank_teams *teams = definer->teams;
    struct logged_fork fork = *teams_fork(teams, index), parent = {0};
    teams->lacks_forks |= !fork.size;
    if (fork.is_settled || !fork.size)
        return TRACE_OK;
    uint64_t parent_index = nesting < MOST_NESTING ? find_parent(teams, &fork) : TEAMS_NONE;
    if (parent_index != TEAMS_NONE) {
        TRACE_TRY(settle_fork(definer, parent_index, nesting + 1));
        parent = *teams_fork(teams, parent_index);
        fork.begin = clamped(fork.begin, parent.begin, parent.end);
        fork.end = clamped(fork.end, parent.begin, parent.end);
    }
    /* As in Score-P, a recursion through regions of one thread stays in one team. */
    if (fork.size == 1 && parent.size == 1) {
        fork.team = parent.team;
        fork.team_hash = parent.team_hash;
    } else {
        TRACE_TRY(define_team(definer, &fork, parent.team_hash));
    }
    fork.is_settled = true;
    *(struct logged_fork *)paged_change(&teams->forks, index) = fork;
    return teams_status(teams);
}

trace_status teams_define(struct rank_teams *teams)
{
    struct team_definer definer = {.teams = teams};
    trace_status status = TRACE_OK;
    for (uint64_t i = 0; i < teams->forks.count && status == TRACE_OK; i++)
        status = settle_fork(&definer, i, 0);
    keyed_free(&definer.defined);
    array_free(&definer.order);
    array_free(&definer.locations);
    return status;
}
