/*
 * A layer over the real MPI, preloaded after the tracer, which takes it for the MPI. On rank
 * FAULTY_RANK, MPI_Init returns DELAY seconds late, and the call number FAILING_CALL among those
 * below fails.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static int is_faulty, calls;

static double setting(const char *name)
{
    const char *value = getenv(name);
    return value ? strtod(value, NULL) : 0;
}

int PMPI_Get_library_version(char *version, int *resultlen)
{
    return REAL(PMPI_Get_library_version)(version, resultlen);
}

int PMPI_Init(int *argc, char ***argv)
{
    int result = REAL(PMPI_Init)(argc, argv), rank;
    REAL(PMPI_Comm_rank)(MPI_COMM_WORLD, &rank);
    is_faulty = rank == setting("FAULTY_RANK");
    usleep(is_faulty * 1e6 * setting("DELAY"));
    return result;
}

static int fails(MPI_Comm comm)
{
    if (!is_faulty || comm == MPI_COMM_WORLD || ++calls != setting("FAILING_CALL"))
        return 0;
    fputs("a call fails\n", stderr);
    return 1;
}

int PMPI_Iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                    MPI_Comm comm, MPI_Request *request)
{
    return fails(comm)
               ? MPI_ERR_INTERN
               : REAL(PMPI_Iallreduce)(sendbuf, recvbuf, count, datatype, op, comm, request);
}

int PMPI_Ibcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm,
                MPI_Request *request)
{
    return fails(comm) ? MPI_ERR_INTERN
                       : REAL(PMPI_Ibcast)(buffer, count, datatype, root, comm, request);
}

int PMPI_Ibarrier(MPI_Comm comm, MPI_Request *request)
{
    return fails(comm) ? MPI_ERR_INTERN : REAL(PMPI_Ibarrier)(comm, request);
}

int PMPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    return fails(comm) ? MPI_ERR_INTERN
                       : REAL(PMPI_Irecv)(buf, count, datatype, source, tag, comm, request);
}

int PMPI_Ssend_init(const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
                    MPI_Comm comm, MPI_Request *request)
{
    return fails(comm) ? MPI_ERR_INTERN
                       : REAL(PMPI_Ssend_init)(buf, count, datatype, dest, tag, comm, request);
}

/* With WAITS_FAIL, as when Open MPI frees a pending request because another has failed. */
int PMPI_Waitall(int count, MPI_Request array_of_requests[], MPI_Status array_of_statuses[])
{
    int result = REAL(PMPI_Waitall)(count, array_of_requests, array_of_statuses);
    if (!is_faulty || !setting("WAITS_FAIL"))
        return result;
    array_of_statuses[0].MPI_ERROR = MPI_ERR_PENDING;
    return MPI_ERR_IN_STATUS;
}

int PMPI_Finalize(void)
{
    int result = REAL(PMPI_Finalize)();
    if (is_faulty)
        fprintf(stderr, "calls %d\n", calls);
    return result;
}
