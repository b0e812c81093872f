/* Causes that are easily taken for others. The first argument names one. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank;

static void be_late(int who)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == who)
        usleep(40000);
}

/* Makes a call for which rank 0 is late. Prints when it began and ended, as the program saw it. */
#define TIMED(call)                                                                                \
    do {                                                                                           \
        be_late(0);                                                                                \
        double begin = MPI_Wtime();                                                                \
        call;                                                                                      \
        if (rank == 1)                                                                             \
            printf("%d %f\n", __LINE__, MPI_Wtime() - begin);                                      \
    } while (0)

static void collective_io(void)
{
    MPI_File file;
    MPI_Request request;
    MPI_Status *none = MPI_STATUS_IGNORE;
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR, value = 1;
    TIMED(MPI_File_open(MPI_COMM_WORLD, "shared.dat", mode, MPI_INFO_NULL, &file));
    TIMED(MPI_File_set_size(file, 64));
    TIMED(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    TIMED(MPI_File_write_at_all(file, rank, &value, 1, MPI_INT, none));
    TIMED(MPI_File_write_ordered(file, &value, 1, MPI_INT, none));
    TIMED(MPI_File_write_all_begin(file, &value, 1, MPI_INT);
          MPI_File_write_all_end(file, &value, none));
    TIMED(MPI_File_iwrite_at_all(file, rank, &value, 1, MPI_INT, &request);
          MPI_Wait(&request, none));
    TIMED(MPI_File_sync(file));
    TIMED(MPI_File_close(&file));
}

static void never_return(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)in, (void)out, (void)count, (void)type;
    for (;;)
        pause();
}

/* No MPI hangs on request, but one that calls this operation cannot come back. */
static void stuck(void)
{
    int in = 1, out;
    MPI_Op op;
    MPI_Op_create(never_return, 1, &op);
    MPI_Allreduce(&in, &out, 1, MPI_INT, op, MPI_COMM_WORLD);
}

/* Leaks until MPI refuses, or `most` are open. */
static void leak_comms(int most)
{
    for (int made = 0; made < most; made++) {
        MPI_Comm kept, freed;
        if (made % 2 && MPI_Comm_dup(MPI_COMM_WORLD, &freed) != MPI_SUCCESS)
            return;
        if (MPI_Comm_dup(MPI_COMM_WORLD, &kept) != MPI_SUCCESS) /* leaks a communicator */
            return;
        if (made % 2)
            MPI_Comm_free(&freed);
    }
}

static void leak_others(const char *what, int count)
{
    static int value;
    MPI_Request request;
    MPI_Datatype type;
    for (int i = 0; i < count; i++)
        if (strcmp(what, "requests") == 0)
            MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request); /* leaks a request */
        else if (strcmp(what, "persistent") == 0)
            MPI_Send_init(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request); /* is never freed */
        else
            MPI_Type_vector(2, 1, 2, MPI_INT, &type); /* leaks a datatype */
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const char *end = argc > 3 ? argv[3] : "";
    if (strcmp(end, "return") == 0)
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (strcmp(argv[1], "io") == 0)
        collective_io();
    else if (strcmp(argv[1], "stuck") == 0)
        stuck();
    else if (strcmp(argv[1], "communicators") == 0)
        leak_comms(atoi(argv[2]));
    else
        leak_others(argv[1], atoi(argv[2]));
    if (strcmp(end, "crash") == 0)
        raise(SIGKILL);
    MPI_Comm refused;
    if (strcmp(end, "error") == 0)
        MPI_Comm_dup(MPI_COMM_NULL, &refused);
    return MPI_Finalize();
}
