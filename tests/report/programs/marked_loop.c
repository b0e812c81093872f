/*
 * marked_loop STEPS [pause | epochs]: in each step a rank touches one new page, and sends itself
 * messages whose tag is the step's number. The ranks meet in every hundredth.
 *
 * With "pause", rank 1 records nothing from a half of the steps to three quarters. With "epochs",
 * they meet in an epoch of general active target synchronisation too, for which rank 1 is late.
 */
#include <mpi.h>
#include <mpitrace.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MESSAGES = 20, STEPS_PER_MEETING = 100 };

static void meet_in_epoch(MPI_Win window, int rank)
{
    MPI_Group world, other;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_excl(world, 1, &rank, &other);
    usleep(5000 * rank);
    MPI_Win_post(other, 0, window);
    MPI_Win_start(other, 0, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
}

int main(int count, char **arguments)
{
    int rank, steps = atoi(arguments[1]), data[2] = {0};
    size_t page = getpagesize();
    bool pauses = count > 2 && !strcmp(arguments[2], "pause"), has_epochs = count > 2 && !pauses;
    char *pages = mmap(NULL, steps * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *base;
    MPI_Win window = MPI_WIN_NULL;
    madvise(pages, steps * page, MADV_NOHUGEPAGE);
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (has_epochs)
        MPI_Win_allocate(1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    for (int step = 0; step < steps; step++) {
        if (pauses && rank == 1 && (step == steps / 2 || step == steps / 4 * 3))
            MPI_Pcontrol(step != steps / 2);
        mpitrace_step_begin("step");
        mpitrace_region_begin("touch");
        pages[step * page] = 1;
        mpitrace_region_end("touch");
        for (int i = 0; i < MESSAGES; i++)
            MPI_Sendrecv(data, 1, MPI_INT, 0, step, data + 1, 1, MPI_INT, 0, step, MPI_COMM_SELF,
                         MPI_STATUS_IGNORE);
        if (step % STEPS_PER_MEETING == 0 && has_epochs)
            meet_in_epoch(window, rank);
        if (step % STEPS_PER_MEETING == 0)
            MPI_Allreduce(data, data + 1, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        mpitrace_step_end("step");
    }
    if (has_epochs)
        MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
