/*
 * Load imbalance. The cells near the inlet cost four times as much as the rest, and dealing cells
 * out in blocks gives them all to rank 0. --fixed deals them out in turn.
 */
#include "example.h"

enum { STEPS = 4 };

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    struct example job = example_start(argc, argv);
    int cells_each = job.ranks;
    for (int step = 0; step < STEPS; step++) {
        MPI_Bcast(&step, 1, MPI_INT, 0, MPI_COMM_WORLD);
        double cost = 0;
        for (int i = 0; i < cells_each; i++) {
            int cell = job.fixed ? i * job.ranks + job.rank : job.rank * cells_each + i;
            cost += cell < cells_each ? 4 : 1;
        }
        work(0.06 * cost / cells_each);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
