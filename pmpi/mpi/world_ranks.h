/*
 * Finds the world ranks of a group's members, with local calls and at a constant cost for each.
 *
 * MPICH translates a rank into the world in one step. Open MPI searches the whole world for it, and
 * its other group calls search too: they only test processes for equality, so no use of them finds
 * an arbitrary order in less than quadratic time. There the ranks are guessed from the group's
 * memory, and the MPI confirms the guess against a small group. Whatever cannot be guessed or is
 * not confirmed is translated in the ordinary way.
 */
#ifndef MPITRACE_MPI_WORLD_RANKS_H
#define MPITRACE_MPI_WORLD_RANKS_H

#include <mpi.h>
#include <stdbool.h>

enum { WORLD_RANKS_AT_ONCE = 8 };

/* Takes over the group of all ranks of this world, which stays until world_ranks_finish(). */
void world_ranks_start(MPI_Group world);
void world_ranks_finish(void);

/*
 * For `count` members from `first`, WORLD_RANKS_AT_ONCE at most. One outside this world gets a
 * negative rank. Once the group `is_foreign` its members are not recorded, so a guess will do.
 */
void world_ranks_find(MPI_Group group, int first, int count, bool is_foreign, int *world_ranks);

#endif
