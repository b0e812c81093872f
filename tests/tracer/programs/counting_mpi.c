/*
 * A layer over Open MPI, preloaded after the tracer, which takes it for the MPI. It adds up the
 * steps that Open MPI's group calls take, and can hand out groups whose memory looks different.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>

#include "counting_mpi.h"

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

struct counting_mpi counting_mpi;
static MPI_Group reversed = MPI_GROUP_NULL;

int PMPI_Get_library_version(char *version, int *resultlen)
{
    return REAL(PMPI_Get_library_version)(version, resultlen);
}

static int size_of(MPI_Group group)
{
    int size;
    REAL(PMPI_Group_size)(group, &size);
    return size;
}

/*
 * Open MPI makes such entries only for processes on other hosts. Its own calls read them here too,
 * so a mistake in them would show.
 */
static void replace_pointers_by_names(MPI_Group group)
{
    uintptr_t *entries = ((uintptr_t **)(uintptr_t)group)[4];
    for (int i = 0; i < size_of(group); i++) {
        const uint32_t *name = (const uint32_t *)entries[i] + 10;
        entries[i] =
            (uintptr_t)name[1] << 32 | (name[0] & 0xffff0000) | (name[0] & 0x7fff) << 1 | 1;
    }
}

int PMPI_Comm_group(MPI_Comm comm, MPI_Group *group)
{
    int result = REAL(PMPI_Comm_group)(comm, group);
    if (counting_mpi.storage == STORED_AS_USUAL)
        return result;
    MPI_Group original = *group;
    int last = size_of(original) - 1, is_reversed = counting_mpi.storage == STORED_IN_REVERSE;
    int ranges[2][1][3] = {{{0, last, 1}}, {{last, 0, -1}}};
    REAL(PMPI_Group_range_incl)(original, 1, ranges[is_reversed], group);
    REAL(PMPI_Group_free)(&original);
    if (is_reversed)
        reversed = *group;
    else
        replace_pointers_by_names(*group);
    return result;
}

int PMPI_Group_free(MPI_Group *group)
{
    if (*group == reversed)
        reversed = MPI_GROUP_NULL;
    return REAL(PMPI_Group_free)(group);
}

/* Each rank is searched for from the start of the second group. */
int PMPI_Group_translate_ranks(MPI_Group group1, int n, const int ranks1[], MPI_Group group2,
                               int ranks2[])
{
    for (int i = 0; i < n; i++) {
        int rank = group1 == reversed ? size_of(group1) - 1 - ranks1[i] : ranks1[i];
        REAL(PMPI_Group_translate_ranks)(group1, 1, &rank, group2, &ranks2[i]);
        counting_mpi.steps += ranks2[i] == MPI_UNDEFINED ? size_of(group2) : ranks2[i] + 1;
    }
    if (size_of(group2) > LARGEST_SHORT_SEARCH)
        counting_mpi.long_searches += n;
    return MPI_SUCCESS;
}

int PMPI_Group_incl(MPI_Group group, int n, const int ranks[], MPI_Group *newgroup)
{
    counting_mpi.steps += n;
    return REAL(PMPI_Group_incl)(group, n, ranks, newgroup);
}

/* These search the second group for each member of the first. */
int PMPI_Group_compare(MPI_Group group1, MPI_Group group2, int *result)
{
    counting_mpi.long_searches += size_of(group1);
    return REAL(PMPI_Group_compare)(group1, group2, result);
}

#define SET_OPERATION(name)                                                                        \
    int name(MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)                              \
    {                                                                                              \
        counting_mpi.long_searches += size_of(group1);                                             \
        return REAL(name)(group1, group2, newgroup);                                               \
    }

SET_OPERATION(PMPI_Group_union)
SET_OPERATION(PMPI_Group_intersection)
SET_OPERATION(PMPI_Group_difference)
