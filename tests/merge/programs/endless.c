/*
 * endless WHAT ROUNDS: makes one kind of definition in every round, with which each rank sends an
 * int to the next. Prints its peak memory in kB.
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static int rank, size;
static volatile unsigned long sink;

static void pass_on(MPI_Comm comm)
{
    int received;
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &received, 1, MPI_INT,
                 (rank + size - 1) % size, 0, comm, MPI_STATUS_IGNORE);
}

static void use_comm(long round)
{
    MPI_Comm comm;
    char name[32];
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    snprintf(name, sizeof name, "round %ld", round);
    MPI_Comm_set_name(comm, name);
    pass_on(comm);
    MPI_Comm_free(&comm);
}

static void use_window(void)
{
    int *exposed;
    MPI_Win window;
    MPI_Win_allocate(sizeof *exposed, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
    pass_on(MPI_COMM_WORLD);
    MPI_Win_free(&window);
}

static void use_file(long round)
{
    MPI_File file;
    char name[64];
    snprintf(name, sizeof name, "rank%d-step%ld.dat", rank, round);
    MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    MPI_File_write(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    pass_on(MPI_COMM_WORLD);
}

/* Each bit of `path` chooses one of two call sites, so every round has a call path of its own. */
static __attribute__((noinline)) void descend(long path, int depth) /* NOLINT(misc-no-recursion) */
{
    if (depth == 0) {
        pass_on(MPI_COMM_WORLD);
    } else if (path & 1) {
        descend(path / 2, depth - 1);
        sink += 1;
    } else {
        sink ^= 2;
        descend(path / 2, depth - 1);
        sink *= 3;
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *what = argv[1];
    for (long round = 0, rounds = strtol(argv[2], NULL, 10); round < rounds; round++) {
        if (strcmp(what, "communicators") == 0)
            use_comm(round);
        else if (strcmp(what, "windows") == 0)
            use_window();
        else if (strcmp(what, "files") == 0)
            use_file(round);
        else if (strcmp(what, "paths") == 0)
            descend(round * size + rank, 24);
        else
            MPI_Barrier(MPI_COMM_WORLD);
    }
    if (strcmp(what, "killed") == 0)
        raise(SIGKILL);
    MPI_Finalize();
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss);
    return 0;
}
