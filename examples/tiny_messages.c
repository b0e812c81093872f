/*
 * Many tiny messages. Each rank passes its values to the next one by one, and pays MPI's cost per
 * message for each. --fixed passes them all in one.
 */
#include "example.h"

enum { COUNT = 100000, MOST_REQUESTS = 2000 };

static void pass_on(struct example job, const double *out, double *in, int piece)
{
    MPI_Request requests[MOST_REQUESTS];
    MPI_Status statuses[MOST_REQUESTS];
    int next = (job.rank + 1) % job.ranks, previous = (job.rank + job.ranks - 1) % job.ranks;
    for (int at = 0; at < COUNT;) {
        int posted = 0;
        for (; at < COUNT && posted < MOST_REQUESTS; at += piece) {
            MPI_Irecv(&in[at], piece, MPI_DOUBLE, previous, 0, MPI_COMM_WORLD, &requests[posted++]);
            MPI_Isend(&out[at], piece, MPI_DOUBLE, next, 0, MPI_COMM_WORLD, &requests[posted++]);
        }
        MPI_Waitall(posted, requests, statuses);
    }
}

int main(int argc, char **argv)
{
    static double out[COUNT], in[COUNT];
    MPI_Init(&argc, &argv);
    struct example job = example_start(argc, argv);
    work(0.05);
    pass_on(job, out, in, job.fixed ? COUNT : 1);
    MPI_Finalize();
    return 0;
}
