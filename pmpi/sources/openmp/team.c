#include "pmpi/sources/openmp/team.h"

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
        sums->members[i].share.work += share.work;
        sums->members[i].share.lock_wait += share.lock_wait;
        longest = share.work > longest ? share.work : longest;
    }
    sums->longest_work += longest;
}

void team_add_pending(struct openmp_team *team)
{
    for (; team->pending; team->pending--)
        add_execution(team, (team->position + TEAM_RING - team->pending) % TEAM_RING);
}
