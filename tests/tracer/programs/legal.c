/* Legal programs that have broken other tools, on two ranks. Each prints what it observes. */
#include <errno.h>
#include <setjmp.h>
#include <sys/wait.h>

#include "program.h"

static int handled;

static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    handled++;
}

static void print_class(const char *what, int code)
{
    int class;
    MPI_Error_class(code, &class);
    printf("%d %s: class %d, handled %d\n", rank, what, class, handled);
}

/* The world's handler stays fatal, so a question of ours about a bad argument would end the job. */
static void returned_errors(void)
{
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Request request;
    int data[4] = {0};
    start();
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    print_class("rank", MPI_Send(data, 1, MPI_INT, 99, 0, comm));
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    print_class("type", MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, comm));
    print_class("count", MPI_Isend(data, -1, MPI_INT, 0, 0, comm, &request));
    print_class("tag", MPI_Recv(data, 1, MPI_INT, 0, -7, comm, MPI_STATUS_IGNORE));
    print_class("root", MPI_Bcast(data, 1, MPI_INT, 99, comm));
    print_class("op", MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_OP_NULL, comm));
    print_class("good", MPI_Sendrecv_replace(data, 2, MPI_INT, 1 - rank, 0, 1 - rank, 0, comm,
                                             MPI_STATUS_IGNORE));
    sent(1 - rank, 8);
    MPI_Finalize();
}

static void outside_init(void)
{
    int before, after, version, subversion;
    for (int i = 0; i < 100000; i++)
        MPI_Initialized(&before);
    MPI_Get_version(&version, &subversion);
    start();
    MPI_Finalize();
    MPI_Finalized(&after);
    printf("%d %d %d\n", before, after, version);
}

static void finalize(void)
{
    puts("finalizing");
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(MPI_Finalize() == MPI_SUCCESS);
}

static void finalize_at_exit(void)
{
    atexit(finalize);
    start();
}

static int finalizes_in_destructor;

__attribute__((destructor)) static void on_unload(void)
{
    if (finalizes_in_destructor)
        finalize();
}

static void finalize_in_destructor(void)
{
    finalizes_in_destructor = 1;
    start();
}

/* With optimisation this is a tail call, which leaves no return address in the program. */
static int barrier_on_delete(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    return MPI_Barrier(MPI_COMM_WORLD);
}

static void barrier_in_attribute_destructor(void)
{
    int key;
    start();
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, barrier_on_delete, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    printf("finalized %d\n", MPI_Finalize());
}

static void test_returns_at_once(void)
{
    MPI_Request request;
    int data, done, index;
    start();
    MPI_Irecv(&data, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE), printf("%d\n", done);
    MPI_Testall(1, &request, &done, MPI_STATUSES_IGNORE), printf("%d\n", done);
    MPI_Testany(1, &request, &index, &done, MPI_STATUS_IGNORE), printf("%d\n", done);
    MPI_Testsome(1, &request, &done, &index, MPI_STATUSES_IGNORE), printf("%d\n", done);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD), sent(1 - rank, 4);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Finalize();
}

static jmp_buf escape;

static void jump_out(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    longjmp(escape, 1);
}

static void longjmp_from_handler(void)
{
    MPI_Errhandler handler;
    start();
    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    if (!setjmp(escape))
        MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER);
    finalize();
}

static void fork_system_and_chdir(void)
{
    int status, flag;
    start();
    pid_t child = fork();
    if (child == 0) {
        for (int i = 0; i < 100000; i++)
            MPI_Finalized(&flag);
        _exit(5);
    }
    waitpid(child, &status, 0);
    printf("%d %d\n", WEXITSTATUS(status), WEXITSTATUS(system("exit 6")));
    CHECK(chdir("/") == 0);
    finalize();
}

/* Enough calls to cross several of the tracer's writes. */
static void errno_is_kept(void)
{
    int changes = 0;
    start();
    for (int i = 0; i < 50000; i++) {
        errno = EDOM;
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        changes += errno != EDOM;
    }
    printf("%d\n", changes);
    finalize();
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    return run_scenario(argv, (struct scenario[]){SCENARIO(returned_errors),
                                                  SCENARIO(outside_init),
                                                  SCENARIO(finalize_at_exit),
                                                  SCENARIO(finalize_in_destructor),
                                                  SCENARIO(barrier_in_attribute_destructor),
                                                  SCENARIO(test_returns_at_once),
                                                  SCENARIO(longjmp_from_handler),
                                                  SCENARIO(fork_system_and_chdir),
                                                  SCENARIO(errno_is_kept),
                                                  {0}});
}
