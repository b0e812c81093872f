/* What MPI 4 added, on two ranks. A scenario that this MPI lacks prints "unsupported". */
#include "program.h"

#ifdef HAS_SESSIONS_AND_PERSISTENT_COLLECTIVES
static int out[100], in[100];

static void new_messages(void)
{
    MPI_Request request;
    start();
    int other = 1 - rank, arrived = 0;
#if MPI_VERSION >= 4
    MPI_Sendrecv_c(out, 3, MPI_INT, other, 0, in, 100, MPI_INT, other, 0, MPI_COMM_WORLD,
                   MPI_STATUS_IGNORE);
    sent(other, 12);
    MPI_Allgatherv_c(out, rank + 1, MPI_INT, in, (MPI_Count[]){1, 2}, (MPI_Aint[]){0, 10}, MPI_INT,
                     MPI_COMM_WORLD);
#endif
    MPI_Isendrecv(out, 5, MPI_INT, other, 1, in, 5, MPI_INT, other, 1, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    sent(other, 20);
    MPI_Isendrecv_replace(in, 7, MPI_INT, other, 2, other, 2, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    sent(other, 28);
    if (rank == 0)
        MPI_Psend_init(out, 4, 10, MPI_INT, 1, 3, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(in, 4, 10, MPI_INT, 0, 3, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int twice = 0; twice < 2; twice++) {
        MPI_Start(&request);
        if (rank == 0)
            MPI_Pready_range(0, 3, request), sent(1, 160);
        else
            MPI_Parrived(request, 0, &arrived);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
    MPI_Finalize();
}

static void use_session(void)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Sendrecv(out, 9, MPI_INT, 1 - rank, 0, in, 100, MPI_INT, 1 - rank, 0, comm,
                 MPI_STATUS_IGNORE);
    sent(1 - rank, 36);
    MPI_Group_free(&group);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}

static void session_inside_world(void)
{
    start();
    use_session();
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    return run_scenario(argv, (struct scenario[]){SCENARIO(new_messages),
                                                  SCENARIO(use_session),
                                                  SCENARIO(session_inside_world),
                                                  {0}});
}
#else
int main(void)
{
    start();
    puts("unsupported");
    return MPI_Finalize();
}
#endif
