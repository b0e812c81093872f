#include "pmpi/sources/openmp/team.h"

enum { CACHE_LINE = 64 };

void team_announce_kept(struct openmp_team *team)
{
    uint32_t execution = team_execution(team).number;
    uint64_t outcomes = atomic_load_explicit(&team->outcomes, memory_order_relaxed);
    uint32_t later = execution - (uint32_t)(outcomes >> TEAM_OUTCOMES);
    uint32_t bits = later < TEAM_OUTCOMES ? (uint32_t)outcomes << later : 0;
    atomic_store_explicit(&team->outcomes, (uint64_t)execution << TEAM_OUTCOMES | bits | 1,
                          memory_order_relaxed);
    atomic_store_explicit(&team->joined, execution, memory_order_release);
    team->streak_goes_on = false;
    if (team->has_new_member) {
        team->has_new_member = false;
        team->membership++;
    }
}

void team_start_sums(const struct openmp_team *team, struct share_sums *sums, uint32_t size)
{
    sums->size = size;
    sums->longest_work = 0;
    for (uint32_t i = 0; i < size; i++)
        sums->members[i] = (struct member_sum){.thread = team->members[i].thread - 1};
}

static void add_execution(const struct openmp_team *team, uint32_t position)
{
    struct share_sums *sums = team->sums[position];
    uint32_t longest = 0;
    for (uint32_t i = 0, size = sums->size; i < size; i++) {
        struct share share = team->members[i].ring[position];
        share_add(&sums->members[i].share, share);
        longest = share.work > longest ? share.work : longest;
    }
    sums->longest_work += longest;
}

/* Each of a ring's cache lines is a miss. Asked for together, they take about as long as one. */
static void fetch_rings(const struct openmp_team *team)
{
    for (uint32_t i = 1; i < team->last_size; i++)
        for (size_t offset = 0; offset < sizeof *team->members; offset += CACHE_LINE)
            __builtin_prefetch((const char *)&team->members[i] + offset);
}

void team_add_pending(struct openmp_team *team)
{
    uint32_t end = team->position;
    if (end == TEAM_RING)
        fetch_rings(team);
    for (uint32_t position = team->added; position < end; position++)
        add_execution(team, position);
    team->added = team->position = end == TEAM_RING ? 0 : end;
}
