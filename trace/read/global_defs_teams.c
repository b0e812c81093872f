/* Resolves what describes OpenMP: the kinds of its regions, and each thread's place in its teams.
 */
#include <string.h>

#include "trace/read/global_defs.h"

static bool starts_with(const char *name, const char *start)
{
    return strncmp(name, start, strlen(start)) == 0;
}

/* Score-P's critical and ordered regions hold the block, which has a role of its own. */
enum region_kind global_defs_openmp_kind(const struct global_defs *globals, uint8_t role,
                                         const char *name)
{
    bool ours = globals->attributes[ATTRIBUTE_SITE] != NONE;
    switch (role) {
    case OTF2_REGION_ROLE_PARALLEL:
        return REGION_PARALLEL;
    case OTF2_REGION_ROLE_TASK:
    case OTF2_REGION_ROLE_TASK_UNTIED:
        return REGION_TASK;
    case OTF2_REGION_ROLE_BARRIER:
        /* Score-P's task group is all of the construct, and not just the wait at its end. */
        return !ours && starts_with(name, "!$omp taskgroup") ? REGION_CONSTRUCT
                                                             : REGION_THREAD_WAIT;
    case OTF2_REGION_ROLE_IMPLICIT_BARRIER:
    case OTF2_REGION_ROLE_TASK_WAIT:
        return REGION_THREAD_WAIT;
    case OTF2_REGION_ROLE_CRITICAL:
    case OTF2_REGION_ROLE_ATOMIC:
    case OTF2_REGION_ROLE_ORDERED:
        return REGION_LOCK_WAIT;
    default:
        return starts_with(name, "omp_set_lock") || starts_with(name, "omp_set_nest_lock")
                   ? REGION_LOCK_WAIT
                   : REGION_CONSTRUCT;
    }
}

static uint64_t place_key(uint32_t group, uint32_t location)
{
    return (uint64_t)group << 32 | location;
}

/* A team's group holds places in the list of all OpenMP threads. */
trace_status global_defs_resolve_teams(struct global_defs *globals)
{
    const struct global_def *all = NULL;
    GLOBAL_DEFS_EACH (group, globals, DEF_GROUP)
        if (group->list.type == OTF2_GROUP_TYPE_COMM_LOCATIONS &&
            group->list.paradigm == OTF2_PARADIGM_OPENMP)
            all = group;
    GLOBAL_DEFS_EACH (group, globals, DEF_GROUP) {
        if (!all || group->list.type != OTF2_GROUP_TYPE_COMM_GROUP ||
            group->list.paradigm != OTF2_PARADIGM_OPENMP)
            continue;
        for (uint32_t i = 0; i < group->list.size; i++) {
            uint64_t member = group->list.members[i];
            uint32_t location =
                member < all->list.size
                    ? global_defs_index(globals, DEF_LOCATION, all->list.members[member])
                    : NONE;
            if (location != NONE)
                TRACE_TRY(map_put(&globals->team_places, place_key(group->id, location), i));
        }
    }
    return TRACE_OK;
}

uint32_t global_defs_team_size(const struct global_defs *globals, uint32_t team)
{
    const struct global_def *comm = global_defs_find(globals, DEF_COMM, team);
    const struct global_def *group =
        comm ? global_defs_find(globals, DEF_GROUP, comm->refers.first) : NULL;
    return group ? group->list.size : 0;
}

uint32_t global_defs_team_index(const struct global_defs *globals, uint32_t team, uint32_t location)
{
    const struct global_def *comm = global_defs_find(globals, DEF_COMM, team);
    return comm ? (uint32_t)map_get(&globals->team_places, place_key(comm->refers.first, location))
                : NONE;
}
