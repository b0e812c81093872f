/* Faults in the use of MPI's calls and objects, of memory, and of threads. See cases.h. */
#include <sys/mman.h>
#include <unistd.h>

#include "cases.h"

/* A histogram is summed bin by bin. */
static void bin_by_bin(void)
{
    enum { BINS = 60000 };
    static double own[BINS], all[BINS];
    double range[2] = {0, 1};
    MPI_Bcast(range, 2, MPI_DOUBLE, 0, WORLD);
    work(100);
    int piece = fixed ? BINS : 1;
    for (int at = 0; at < BINS; at += piece)
        MPI_Allreduce(own + at, all + at, piece, MPI_DOUBLE, MPI_SUM, WORLD); /* bin_by_bin */
}

/* A single rank copies its whole field to itself, as its own periodic neighbour. */
static void own_neighbour(void)
{
    enum { SIZE = 1 << 22 };
    static char field[SIZE], halo[SIZE];
    for (int step = 0; step < 200; step++) {
        work(0.5);
        if (!fixed)
            MPI_Sendrecv(field, SIZE, MPI_CHAR, 0, 0, /* own_neighbour */
                         halo, SIZE, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

static int tear_down(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    work(fixed ? 0 : 150);
    return MPI_SUCCESS;
}

/* A library has hung a costly destructor on a communicator. */
static void destructor(void)
{
    MPI_Comm comm;
    int key;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, tear_down, &key, NULL);
    MPI_Comm_set_attr(comm, key, NULL);
    work(100);
    MPI_Comm_free(&comm); /* destructor */
}

/* Each solve makes a communicator. MPICH has about 2,000, and then ends the job. */
static void communicators(void)
{
    for (int solve = 0; solve < 2100; solve++) {
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm); /* communicators */
        work(0.1);
        if (fixed)
            MPI_Comm_free(&comm);
    }
}

/* The datatype of a face is made anew for each exchange. */
static void datatypes(void)
{
    for (int step = 0; step < 120; step++) {
        for (int face = 0; face < 100; face++) {
            MPI_Datatype type;
            MPI_Type_vector(8, 1, 8, MPI_DOUBLE, &type); /* datatypes */
            if (fixed)
                MPI_Type_free(&type);
        }
        work(5);
    }
}

static char *new_array(size_t bytes)
{
    char *array = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    require(array != MAP_FAILED, "mmap");
    return array;
}

/* Each step forgets its scratch array. */
static void scratch(void)
{
    for (int step = 0; step < 40; step++) {
        char *array = new_array(1 << 20);
        work(8);
        if (fixed)
            munmap(array, 1 << 20);
        MPI_Barrier(WORLD);
    }
}

/* Rank 0 holds the whole mesh. */
static void whole_mesh(void)
{
    size_t bytes = 64 << 20;
    if (fixed || rank == 0)
        new_array(fixed ? bytes / ranks : bytes);
    work(300);
    MPI_Barrier(WORLD);
}

/* The cells that react lie together, so that a static schedule gives them all to one thread. */
static void reacting_cells(void)
{
#pragma omp parallel for schedule(static, fixed ? 1 : 20) /* reacting_cells */
    for (int cell = 0; cell < 40; cell++)
        work(cell < 20 ? 10 : 1);
}

/* Each thread works out its contribution inside the critical section that adds it. */
static void assembly(void)
{
#pragma omp parallel for
    for (int element = 0; element < 20; element++) {
        work(fixed ? 10 : 0);
#pragma omp critical /* assembly */
        work(fixed ? 0 : 10);
    }
}

/* Between its parallel regions, the program sleeps until a file should have come. */
static void threads_then_sleep(void)
{
    for (int step = 0; step < 2; step++) {
#pragma omp parallel
        work(40);
        if (!fixed)
            usleep(150000);
        MPI_Barrier(WORLD); /* threads_then_sleep */
    }
}

/* Rank 1 gets fresh memory for each of its boundary blocks. */
static void fresh_memory(void)
{
    for (int step = 0; step < 2; step++) {
        work(50);
        MPI_Barrier(WORLD);
        for (double end = cpu_milliseconds() + 50; rank == 1 && !fixed && cpu_milliseconds() < end;)
            munmap(new_array(1 << 22), 1 << 22);
        MPI_Barrier(WORLD); /* fresh_memory */
    }
}

int main(int argc, char **argv)
{
    static const struct planted_case cases[] = {CASE(bin_by_bin),   CASE(own_neighbour),
                                                CASE(destructor),   CASE(communicators),

                                                CASE(datatypes),    CASE(scratch),
                                                CASE(whole_mesh),   CASE(reacting_cells),
                                                CASE(assembly),     CASE(threads_then_sleep),
                                                CASE(fresh_memory), {0}};
    return run_case(cases, argc, argv);
}
