// Prints the nanoseconds of one operator<< to a file, in the best round.
#include <algorithm>
#include <cstdio>
#include <fstream>
#include <mpi.h>

#include "bench.h"

int main(int argc, char **argv)
{
    const int count = 2000;
    MPI_Init(&argc, &argv);
    std::ofstream file("file");
    double best = 1e9;
    for (int round = 0; round < 200; round++) {
        double began = seconds();
        for (int i = 0; i < count; i++)
            file << i % 1000;
        best = std::min(best, seconds() - began);
    }
    std::printf("ns %.1f\n", 1e9 * best / count);
    MPI_Finalize();
}
