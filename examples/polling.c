/*
 * Heavy polling. After each small item of work, a rank asks MPI whether a message has come that
 * tells it to stop. Asking costs far more than the item. --fixed asks now and then.
 */
#include "example.h"

enum { ITEMS = 2000000, STOP_TAG = 1 };

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    struct example job = example_start(argc, argv);
    int interval = job.fixed ? 100000 : 1, stop = 0;
    double sum = 0, total = 0;
    work(0.05);
    for (int item = 0; item < ITEMS && !stop; item++) {
        double term = (double)item * job.ranks + job.rank + 1;
        sum += 1 / (term * term);
        if (item % interval == 0)
            MPI_Iprobe(MPI_ANY_SOURCE, STOP_TAG, MPI_COMM_WORLD, &stop, MPI_STATUS_IGNORE);
    }
    MPI_Reduce(&sum, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (job.rank == 0)
        printf("the sum of inverse squares is %.6f\n", total);
    MPI_Finalize();
    return 0;
}
