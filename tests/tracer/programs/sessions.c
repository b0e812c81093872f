/* Sessions that are opened and closed in every order. An MPI without them prints "unsupported". */
#include <pthread.h>

#include "program.h"

#ifdef HAS_SESSIONS_AND_PERSISTENT_COLLECTIVES
struct library {
    MPI_Session session;
    MPI_Comm comm;
};

static struct library open_library(void)
{
    struct library library;
    MPI_Group group;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &library.session);
    MPI_Group_from_session_pset(library.session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &library.comm);
    MPI_Group_free(&group);
    return library;
}

static void exchange(MPI_Comm comm)
{
    MPI_Comm_rank(comm, &rank);
    MPI_Sendrecv_replace(&size, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
    sent(1 - rank, sizeof size);
    fflush(stdout);
}

static void use_and_close(struct library library)
{
    exchange(library.comm);
    MPI_Comm_free(&library.comm);
    MPI_Session_finalize(&library.session);
}

static void unused(void)
{
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Session_finalize(&session);
}

static void once(void)
{
    use_and_close(open_library());
}

static void twice(void)
{
    once();
    once();
}

static void before_the_world(void)
{
    struct library library = open_library();
    start();
    use_and_close(library);
    exchange(MPI_COMM_WORLD);
    MPI_Finalize();
}

static void after_the_world(void)
{
    start();
    struct library library = open_library();
    exchange(MPI_COMM_WORLD);
    MPI_Finalize();
    use_and_close(library);
}

static struct library closed_last;

static void close_last(void)
{
    use_and_close(closed_last);
}

static void closed_at_exit(void)
{
    atexit(close_last);
    closed_last = open_library();
}

static void main_thread_ends(void)
{
    once();
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    return run_scenario(argv, (struct scenario[]){SCENARIO(unused),
                                                  SCENARIO(once),
                                                  SCENARIO(twice),
                                                  SCENARIO(before_the_world),
                                                  SCENARIO(after_the_world),
                                                  SCENARIO(closed_at_exit),
                                                  SCENARIO(main_thread_ends),
                                                  {0}});
}
#else
int main(void)
{
    puts("unsupported");
}
#endif
