#include "pmpi/job/session.h"

#include "pmpi/guest/guest.h"
#include "pmpi/job/presence.h"

#if MPI_VERSION >= 4 || defined(MPI_SESSION_NULL)
static MPI_Session session;
static bool is_open;

bool session_open(MPI_Group *world)
{
    is_open =
        is_open || PMPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session) == MPI_SUCCESS;
    return is_open && PMPI_Group_from_session_pset(session, "mpi://WORLD", world) == MPI_SUCCESS;
}

bool session_create_comm(MPI_Group world, MPI_Comm *comm)
{
    int rank;
    PMPI_Group_rank(world, &rank);
    if (!presence_begin_wait(rank)) {
        presence_end_wait();
        return false;
    }
    int error =
        PMPI_Comm_create_from_group(world, "mpitrace", MPI_INFO_NULL, MPI_ERRORS_RETURN, comm);
    presence_end_wait();
    if (error != MPI_SUCCESS && rank == 0)
        guest_print("running untraced: this MPI cannot make a communicator from mpi://WORLD");
    return error == MPI_SUCCESS;
}

void session_close(void)
{
    if (is_open)
        PMPI_Session_finalize(&session);
    is_open = false;
}

#else

bool session_open(MPI_Group *world)
{
    (void)world;
    return false;
}

bool session_create_comm(MPI_Group world, MPI_Comm *comm)
{
    (void)world, (void)comm;
    return false;
}

void session_close(void)
{
}

#endif
