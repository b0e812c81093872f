#include "pmpi/mpi/world_ranks.h"

#include <stdint.h>
#include <string.h>

static MPI_Group world_group;

#if defined(OPEN_MPI) && !defined(MPI_ABI_VERSION) && UINTPTR_MAX == UINT64_MAX

/* How Open MPI 3 to 5 begin a group and a process, unless they are built for debugging. */
struct openmpi_group {
    void *object_header[2];
    int size, own_rank, fortran_handle;
    const uintptr_t *members; /* NULL in a sparse group */
};

struct openmpi_process {
    void *list_header[5];
    struct process_name {
        uint32_t job, rank;
    } name;
};

static bool can_guess;
static int world_size;
static uint32_t own_job;

/*
 * Until a process is first contacted, its entry is no pointer but an odd number that holds its
 * name. Another thread may replace that at any time.
 */
static struct process_name name_of(const struct openmpi_group *group, int index)
{
    uintptr_t entry = __atomic_load_n(&group->members[index], __ATOMIC_ACQUIRE);
    if (entry & 1)
        return (struct process_name){(entry & 0xffff0000) | (entry & 0xffff) >> 1, entry >> 32};
    return ((const struct openmpi_process *)entry)->name;
}

/* No pointer is followed unless the fields before it are where they are expected. */
static void start_guessing(void)
{
    const struct openmpi_group *world = (const void *)world_group;
    int rank;
    PMPI_Group_size(world_group, &world_size);
    PMPI_Group_rank(world_group, &rank);
    /* A small world is searched as quickly as a guess is confirmed. */
    can_guess = world_size > WORLD_RANKS_AT_ONCE && world->size == world_size &&
                world->own_rank == rank && world->fortran_handle == PMPI_Group_c2f(world_group) &&
                world->members && name_of(world, rank).rank == (uint32_t)rank;
    own_job = can_guess ? name_of(world, rank).job : 0;
}

static bool guess(MPI_Group handle, const int *indexes, int count, int *world_ranks)
{
    const struct openmpi_group *group = (const void *)handle;
    if (!can_guess || !group->members)
        return false;
    for (int i = 0; i < count; i++) {
        struct process_name name = name_of(group, indexes[i]);
        world_ranks[i] = name.job == own_job && name.rank < (uint32_t)world_size ? (int)name.rank
                                                                                 : MPI_UNDEFINED;
    }
    return true;
}

#else

static void start_guessing(void)
{
}

static bool guess(MPI_Group handle, const int *indexes, int count, const int *world_ranks)
{
    (void)handle, (void)indexes, (void)count, (void)world_ranks;
    return false;
}

#endif

void world_ranks_start(MPI_Group world)
{
    world_group = world;
    start_guessing();
}

void world_ranks_finish(void)
{
    PMPI_Group_free(&world_group);
}

static bool confirm(MPI_Group group, const int *indexes, int count, const int *world_ranks)
{
    for (int i = 0; i < count; i++)
        if (world_ranks[i] < 0)
            return false;
    MPI_Group guessed;
    if (PMPI_Group_incl(world_group, count, world_ranks, &guessed) != MPI_SUCCESS)
        return false;
    int found[WORLD_RANKS_AT_ONCE];
    bool is_right =
        PMPI_Group_translate_ranks(group, count, indexes, guessed, found) == MPI_SUCCESS;
    PMPI_Group_free(&guessed);
    for (int i = 0; i < count && is_right; i++)
        is_right = found[i] == i;
    return is_right;
}

void world_ranks_find(MPI_Group group, int first, int count, bool is_foreign, int *world_ranks)
{
    int indexes[WORLD_RANKS_AT_ONCE];
    for (int i = 0; i < WORLD_RANKS_AT_ONCE; i++)
        indexes[i] = first + i;
    if (guess(group, indexes, count, world_ranks) &&
        (is_foreign || confirm(group, indexes, count, world_ranks)))
        return;
    if (PMPI_Group_translate_ranks(group, count, indexes, world_group, world_ranks) != MPI_SUCCESS)
        memset(world_ranks, -1, count * sizeof *world_ranks);
}
