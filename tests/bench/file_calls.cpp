// Prints the nanoseconds of one operator<< to a file, in the best round. With an argument the file
// is written through std::cout, and so through stdio.
#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <mpi.h>
#include <unistd.h>

#include "bench.h"

int main(int argc, char **argv)
{
    const int count = 2000, output = dup(STDOUT_FILENO);
    MPI_Init(&argc, &argv);
    std::ofstream own("file");
    std::ostream &file = argc > 1 && std::freopen("file", "w", stdout) ? std::cout : own;
    double best = 1e9;
    for (int round = 0; round < 200; round++) {
        double began = seconds();
        for (int i = 0; i < count; i++)
            file << i % 1000;
        best = std::min(best, seconds() - began);
    }
    dprintf(output, "ns %.1f\n", 1e9 * best / count);
    MPI_Finalize();
}
