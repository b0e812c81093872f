/* Plants one cause, named by the argument. Rank 0 prints the CPU time of its own extra work. */
#include <mpitrace.h>

#include "../../sources/programs/work.h"

enum { STEPS = 10, MIB = 1 << 20 };

static __attribute__((noinline)) double common_work(void)
{
    return burn(0.02);
}

static __attribute__((noinline)) double extra_work(void)
{
    return burn(0.06);
}

static char *volatile kept;

static void touch_memory(size_t bytes)
{
    kept = memset(malloc(bytes), 1, bytes);
}

static void write_output(void)
{
    static char block[4 * MIB];
    FILE *file = fopen("output", "w");
    if (!file || fwrite(block, sizeof block, 1, file) != 1 || fclose(file) != 0)
        MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char **argv)
{
    int own;
    double extra = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &own);
    if (strcmp(argv[1], "hoard") == 0 && own == 1)
        touch_memory((size_t)100 * MIB);
    for (int step = 0; step < STEPS; step++) {
        mpitrace_step_begin("step");
        common_work();
        if (strcmp(argv[1], "uneven") == 0 && own == 0) {
            mpitrace_region_begin("refine");
            extra += extra_work();
            mpitrace_region_end("refine");
        }
        if (strcmp(argv[1], "leak") == 0)
            touch_memory((size_t)6 * MIB), extra_work();
        if (strcmp(argv[1], "output") == 0 && own == 0)
            write_output();
        MPI_Barrier(MPI_COMM_WORLD);
        mpitrace_step_end("step");
    }
    if (own == 0)
        printf("%f\n", extra);
    MPI_Finalize();
}
