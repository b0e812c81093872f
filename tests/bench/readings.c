/*
 * readings MICROSECONDS sleep|spin: passes that time between empty barriers for three seconds, and
 * prints the share of the run that lies in the barriers. Readings of the time off the CPU fall
 * there.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

/* A barrier that takes longer was preempted. */
static const double LONGEST = 200e-6, SHORTEST_READING = 1e-6;

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    long gap = atol(argv[1]), readings = 0;
    double in_readings = 0, began = 0, now = seconds();
    /* The first second may spend what the thread has saved. */
    for (double start = now; now < start + 4;) {
        if (strcmp(argv[2], "sleep") == 0)
            usleep(gap);
        else
            while (seconds() < now + 1e-6 * gap)
                continue;
        double entered = seconds();
        MPI_Barrier(MPI_COMM_WORLD);
        now = seconds();
        if (now < start + 1) {
            began = now;
        } else if (now - entered > SHORTEST_READING && now - entered < LONGEST) {
            in_readings += now - entered;
            readings++;
        }
    }
    printf("percent %.4f count %.1f\n", 100 * in_readings / (now - began),
           readings / (now - began));
    return MPI_Finalize();
}
