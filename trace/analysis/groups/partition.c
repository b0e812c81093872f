/*
 * Within each program, ranks are joined into units by their homes, and units into roles by the
 * sites that they use there. The ranks without a home are one unit. A role is one group, or one for
 * each of its units if those keep to themselves, as the members of an ensemble do.
 */
#include "trace/analysis/groups/partition.h"

#include <ctype.h>
#include <fnmatch.h>

/* The least share of a role's operations on parts, and of a member's on its home. */
static const double ROLE_SHARE = 0.25, MEMBER_SHARE = 0.9;

/*
 * With so much at home, the home's name tells a role even where the code is the same. The share is
 * the whole program's, or the rows of a grid could fall on both sides of it.
 */
static const double NAMED_SHARE = 0.5;

/* Of the ranks of a unit, a role or a program. */
struct sums {
    uint64_t operations, in_parts, at_home;
    uint32_t ranks, homeless, silent;
    uint32_t subsets;    /* a role's units, or a program's roles */
    bool stays_together; /* one of those is not a group by itself */
};

/* Sets of ranks. Each is named by its first, once flatten() has run. */
struct level {
    uint32_t *sets;
    struct sums *sums;
};

struct partition {
    const struct model *model;
    const struct results *results;
    const struct habits *habits;
    const uint32_t *hubs;
    uint32_t ranks;
    struct level units, roles, programs;
    const char **names; /* by group of the definitions */
    struct map firsts;  /* by a hash of what ranks have in common, the first that had it */
};

enum bond { BOND_PROGRAM, BOND_HOME, BOND_HOME_SITE, BOND_OTHER_SITE, BOND_FUNCTION, BOND_TWIN };

static uint32_t set_of(uint32_t *sets, uint32_t rank)
{
    while (sets[rank] != rank)
        rank = sets[rank] = sets[sets[rank]];
    return rank;
}

static void join(uint32_t *sets, uint32_t a, uint32_t b)
{
    a = set_of(sets, a);
    b = set_of(sets, b);
    sets[later(a, b)] = earlier(a, b);
}

static bool serves(const struct partition *partition, uint32_t rank)
{
    return partition->hubs[rank] == rank;
}

/* Those that serve count as a program of their own, and so does each missing rank. */
static uint64_t program_of(const struct partition *partition, uint32_t rank)
{
    if (partition->results->ranks.items[rank].missing)
        return ~(uint64_t)rank;
    return 2 * (uint64_t)partition->results->groups.programs.of_rank[rank] +
           serves(partition, rank);
}

/* A rank that only receives is on its senders' communicator without being one of them. */
static uint32_t home_of(const struct partition *partition, uint32_t rank)
{
    const struct habits *habits = &partition->habits[rank];
    return serves(partition, rank) || habits_only_receive(habits) ? NONE : habits->home;
}

static uint64_t key_of(const struct partition *partition, uint32_t rank, enum bond bond,
                       uint64_t what)
{
    return hash_combine(hash_combine(program_of(partition, rank), bond), what);
}

static trace_status join_by_key(struct partition *partition, uint32_t *sets, uint32_t rank,
                                uint64_t key)
{
    uint64_t first = map_get(&partition->firsts, key);
    if (first == MAP_ABSENT)
        return map_put(&partition->firsts, key, rank);
    join(sets, first, rank);
    return TRACE_OK;
}

static void flatten(const struct partition *partition, struct level level)
{
    for (uint32_t rank = 0; rank < partition->ranks; rank++) {
        const struct habits *habits = &partition->habits[rank];
        level.sets[rank] = set_of(level.sets, rank);
        struct sums *sums = &level.sums[level.sets[rank]];
        sums->operations += habits->operations;
        sums->in_parts += habits->in_parts;
        sums->at_home += habits->at_home;
        sums->ranks++;
        sums->homeless += home_of(partition, rank) == NONE;
        sums->silent += habits->sends + habits->receives < 2;
    }
}

static bool is_homeless(const struct sums *sums)
{
    return sums->homeless == sums->ranks;
}

/* All members of a home belong to its unit, also those that use another part more. */
static trace_status find_units(struct partition *partition)
{
    uint32_t *sets = partition->units.sets;
    for (uint32_t rank = 0; rank < partition->ranks; rank++) {
        uint32_t home = home_of(partition, rank);
        uint64_t key = key_of(partition, rank, BOND_HOME, home);
        if (home == NONE || map_get(&partition->firsts, key) != MAP_ABSENT)
            continue;
        TRACE_TRY(map_put(&partition->firsts, key, rank));
        const struct group *group = &partition->model->defs.groups.items[home];
        for (uint32_t i = 0; i < group->size; i++)
            if (program_of(partition, group->ranks[i]) == program_of(partition, rank))
                join(sets, rank, group->ranks[i]);
    }
    flatten(partition, partition->units);
    return TRACE_OK;
}

static const char *name_of_home(const struct partition *partition, uint32_t rank)
{
    uint32_t home = home_of(partition, rank);
    return home == NONE ? NULL : partition->names[home];
}

/* "member 1" and "member 2" are the same name. */
static uint64_t hash_of_name(const struct partition *partition, uint32_t rank)
{
    const struct sums *all = &partition->programs.sums[partition->programs.sets[rank]];
    const char *name = name_of_home(partition, rank);
    uint64_t hash = 0;
    for (; name && *name && all->at_home >= NAMED_SHARE * all->operations; name++)
        if (isalpha((unsigned char)*name))
            hash = hash_combine(hash, *name);
    return hash;
}

static trace_status join_by_sites(struct partition *partition, uint32_t rank, enum bond bond,
                                  uint64_t name, const uint32_t *sites)
{
    for (int i = 0; i < MAIN_SITES && sites[i] != NONE; i++)
        TRACE_TRY(join_by_key(partition, partition->roles.sets, rank,
                              key_of(partition, rank, bond, hash_combine(name, sites[i]))));
    return TRACE_OK;
}

/* Ranks with a home may all call one coupler. Those without one may share no main site. */
static void join_homeless(struct partition *partition, uint32_t rank)
{
    const struct habits *habits = &partition->habits[rank];
    for (int i = 0; i < 2 * MAIN_SITES; i++) {
        uint32_t site = (i % 2 ? habits->home_sites : habits->other_sites)[i / 2];
        uint64_t first = map_get(&partition->firsts,
                                 key_of(partition, rank, BOND_OTHER_SITE, hash_combine(0, site)));
        if (first != MAP_ABSENT)
            join(partition->roles.sets, first, rank);
    }
}

static trace_status find_roles(struct partition *partition)
{
    uint32_t *sets = partition->roles.sets;
    for (uint32_t rank = 0; rank < partition->ranks; rank++) {
        const struct habits *habits = &partition->habits[rank];
        uint32_t unit = partition->units.sets[rank];
        join(sets, rank, unit);
        if (!is_homeless(&partition->units.sums[unit])) {
            TRACE_TRY(join_by_sites(partition, rank, BOND_HOME_SITE, hash_of_name(partition, rank),
                                    habits->home_sites));
            continue;
        }
        TRACE_TRY(join_by_key(partition, sets, rank, key_of(partition, rank, BOND_HOME, NONE)));
        TRACE_TRY(join_by_sites(partition, rank, BOND_OTHER_SITE, 0, habits->other_sites));
        TRACE_TRY(join_by_sites(partition, rank, BOND_OTHER_SITE, 0, habits->home_sites));
    }
    for (uint32_t rank = 0; rank < partition->ranks; rank++)
        join_homeless(partition, rank);
    flatten(partition, partition->roles);
    return TRACE_OK;
}

static trace_status find_programs(struct partition *partition)
{
    for (uint32_t rank = 0; rank < partition->ranks; rank++)
        TRACE_TRY(join_by_key(partition, partition->programs.sets, rank,
                              key_of(partition, rank, BOND_PROGRAM, 0)));
    flatten(partition, partition->programs);
    return TRACE_OK;
}

static bool keeps_to_parts(const struct sums *sums)
{
    return sums->in_parts && sums->in_parts >= ROLE_SHARE * sums->operations;
}

static void weigh_subsets(const struct partition *partition)
{
    for (uint32_t rank = 0; rank < partition->ranks; rank++) {
        const struct sums *unit = &partition->units.sums[rank];
        struct sums *role = &partition->roles.sums[partition->roles.sets[rank]],
                    *program = &partition->programs.sums[partition->programs.sets[rank]];
        if (partition->units.sets[rank] == rank) {
            role->subsets++;
            role->stays_together |=
                unit->ranks < 2 || unit->at_home < MEMBER_SHARE * unit->operations;
        }
        if (partition->roles.sets[rank] == rank) {
            program->subsets++;
            program->stays_together |= is_homeless(role) ? role->silent > 0 : !keeps_to_parts(role);
        }
    }
}

static struct assignment assignment_of(const struct partition *partition, uint32_t rank)
{
    uint32_t unit = partition->units.sets[rank], role = partition->roles.sets[rank],
             program = partition->programs.sets[rank];
    const struct sums *of_role = &partition->roles.sums[role],
                      *of_program = &partition->programs.sums[program];
    if (serves(partition, rank))
        return (struct assignment){program, program, BASIS_MESSAGES, NULL};
    bool has_roles = of_program->subsets > 1 && !of_program->stays_together;
    if ((has_roles || of_program->subsets == 1) && of_role->subsets > 1 && !of_role->stays_together)
        return (struct assignment){unit, role, BASIS_COMMUNICATOR, name_of_home(partition, rank)};
    if (has_roles)
        return (struct assignment){role, role, BASIS_COMMUNICATOR, name_of_home(partition, rank)};
    return (struct assignment){
        program, program,
        partition->results->groups.programs.paths.count > 1 ? BASIS_EXECUTABLE : BASIS_MESSAGES,
        NULL};
}

/* The user's function that makes a call, or the nearest above it that has a name. Or NONE. */
static uint32_t function_of(const struct model *model, uint32_t site)
{
    const struct context *frames = model->defs.contexts.items;
    uint32_t frame = model->sites.items[site].own;
    while (frame != NONE && frames[frame].is_nameless)
        frame = frames[frame].parent;
    return frame == NONE ? NONE : frames[frame].region;
}

/* Notes if another rank of its group makes its main calls from one of the same functions. */
static trace_status compare_functions(struct partition *partition, uint32_t rank, uint32_t group,
                                      bool *shares)
{
    const struct habits *habits = &partition->habits[rank];
    for (int i = 0; i < 2 * MAIN_SITES; i++) {
        uint32_t site = (i % 2 ? habits->home_sites : habits->other_sites)[i / 2];
        if (site == NONE)
            continue;
        uint32_t function = function_of(partition->model, site);
        uint64_t key = key_of(partition, rank, BOND_FUNCTION, hash_combine(group, function));
        uint64_t first = map_get(&partition->firsts, key);
        *shares |= function == NONE || (first != MAP_ABSENT && first != rank);
        TRACE_TRY(map_put(&partition->firsts, key, rank));
    }
    return TRACE_OK;
}

/* A communicator of one rank says nothing if only MPI_Comm_split_type can have made it. */
static bool divides_its_ranks(const struct definitions *defs)
{
    for (size_t i = 0; i < defs->regions.count; i++)
        if (defs->regions.items[i].traits & TRAIT_DIVIDES_RANKS)
            return true;
    return false;
}

/*
 * Whether most messages go over a communicator of all ranks that the program has split off, or laid
 * out as a grid. Then those of one rank are the columns to that row. A copy of the world's would
 * look the same. So would that of a node, as GROMACS splits off, but for the messages.
 */
static bool has_row_of_all(const struct partition *partition)
{
    const struct definitions *defs = &partition->model->defs;
    ARRAY_EACH (region, defs->regions)
        if (fnmatch("MPI_@(Comm_?(i)dup*|Comm_split_type|Intercomm_merge)", region->name,
                    FNM_EXTMATCH) == 0)
            return false;
    uint64_t messages = 0, in_rows = 0;
    for (uint32_t rank = 0; rank < partition->ranks; rank++) {
        messages += partition->habits[rank].sends + partition->habits[rank].receives;
        in_rows += partition->habits[rank].in_rows;
    }
    return 2 * in_rows > messages;
}

/*
 * A role of one rank has no use for its communicator, so it has no home. A group falls apart if the
 * program gave each of its ranks such a communicator, and no two communicate in the same function.
 */
static trace_status find_lone_ranks(struct partition *partition, struct assignment *by_rank)
{
    const struct definitions *defs = &partition->model->defs;
    if (!divides_its_ranks(defs) || has_row_of_all(partition))
        return TRACE_OK;
    struct {
        bool is_alone, stays_together; /* the second is of the group that the rank names */
        const char *comm_name;
    } * ranks;
    TRACE_TRY(allocate_items(ranks, partition->ranks));
    for (uint32_t comm = 0; comm < defs->comms.count; comm++) {
        uint32_t part = defs->comms.items[comm].group;
        if (!comm_is_part(defs, comm) || defs->groups.items[part].size > 1)
            continue;
        ranks[defs->groups.items[part].ranks[0]].is_alone = true;
        ranks[defs->groups.items[part].ranks[0]].comm_name = partition->names[part];
    }
    trace_status status = TRACE_OK;
    for (uint32_t rank = 0; rank < partition->ranks && status == TRACE_OK; rank++) {
        bool *stays = &ranks[by_rank[rank].group].stays_together;
        *stays |= !ranks[rank].is_alone || serves(partition, rank) ||
                  partition->habits[rank].operations < 2;
        if (!*stays)
            status = compare_functions(partition, rank, by_rank[rank].group, stays);
    }
    for (uint32_t rank = 0; rank < partition->ranks; rank++) {
        uint32_t first = by_rank[rank].group;
        if (first == rank || ranks[first].stays_together)
            continue;
        by_rank[first] =
            (struct assignment){first, first, BASIS_COMMUNICATOR, ranks[first].comm_name};
        by_rank[rank] = (struct assignment){rank, rank, BASIS_COMMUNICATOR, ranks[rank].comm_name};
    }
    free(ranks);
    return status;
}

/*
 * Two builds of one code that work on the world's communicator, as for two kinds of node, share one
 * problem. Their balance is judged together.
 */
static trace_status find_twins(struct partition *partition, struct assignment *by_rank)
{
    uint32_t *sets = partition->roles.sets;
    for (uint32_t rank = 0; rank < partition->ranks; rank++)
        sets[rank] = by_rank[rank].like;
    for (uint32_t rank = 0; rank < partition->ranks; rank++) {
        uint32_t site = partition->habits[rank].other_sites[0];
        if (by_rank[rank].basis == BASIS_EXECUTABLE && site != NONE &&
            partition->model->sites.items[site].context != NONE &&
            !keeps_to_parts(&partition->programs.sums[partition->programs.sets[rank]]))
            TRACE_TRY(join_by_key(partition, sets, rank, hash_combine(BOND_TWIN, site)));
    }
    for (uint32_t rank = 0; rank < partition->ranks; rank++)
        by_rank[rank].like = set_of(sets, rank);
    return TRACE_OK;
}

static trace_status open_level(struct level *level, uint32_t ranks)
{
    TRACE_TRY(allocate_items(level->sets, ranks));
    for (uint32_t rank = 0; rank < ranks; rank++)
        level->sets[rank] = rank;
    return allocate_items(level->sums, ranks);
}

/* The merger numbers unnamed communicators, and gives a series of them the name of its parent. */
static bool is_given_name(const char *name)
{
    return *name && fnmatch("@(Comm +([0-9])|MPI_COMM_WORLD)", name, FNM_EXTMATCH) != 0;
}

static trace_status decide(struct partition *partition, struct assignment *by_rank)
{
    const struct definitions *defs = &partition->model->defs;
    TRACE_TRY(open_level(&partition->units, partition->ranks));
    TRACE_TRY(open_level(&partition->roles, partition->ranks));
    TRACE_TRY(open_level(&partition->programs, partition->ranks));
    TRACE_TRY(allocate_items(partition->names, defs->groups.count));
    for (uint32_t comm = defs->comms.count; comm-- > 0;)
        if (comm_is_part(defs, comm) && is_given_name(defs->comms.items[comm].name))
            partition->names[defs->comms.items[comm].group] = defs->comms.items[comm].name;
    TRACE_TRY(find_programs(partition));
    TRACE_TRY(find_units(partition));
    TRACE_TRY(find_roles(partition));
    weigh_subsets(partition);
    for (uint32_t rank = 0; rank < partition->ranks; rank++)
        by_rank[rank] = assignment_of(partition, rank);
    TRACE_TRY(find_lone_ranks(partition, by_rank));
    return find_twins(partition, by_rank);
}

trace_status partition_ranks(const struct model *model, const struct results *results,
                             const struct habits *habits, const uint32_t *hubs,
                             struct assignment *by_rank)
{
    struct partition partition = {model, results, habits, hubs, .ranks = results->ranks.count};
    trace_status status = decide(&partition, by_rank);
    const struct level levels[] = {partition.units, partition.roles, partition.programs};
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        free(levels[i].sets);
        free(levels[i].sums);
    }
    free(partition.names);
    map_free(&partition.firsts);
    return status;
}
