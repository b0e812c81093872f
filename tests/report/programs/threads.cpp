// Some cases of threads.c, with the constructs in a template and in member functions.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

namespace solver
{
const double LONG = 0.15;

template <typename Cost> void for_each_thread(Cost cost)
{
#pragma omp parallel /* uneven */
    cost(omp_get_thread_num());
}

struct Field {
    double worked[64] = {};

    void work(double seconds)
    {
        double start = omp_get_wtime();
        usleep(static_cast<useconds_t>(seconds * 1e6));
        worked[omp_get_thread_num()] += omp_get_wtime() - start;
    }

    void step(const char *name, bool mended)
    {
        if (mended || !strcmp(name, "uneven")) {
            for_each_thread([&](int thread) { work(mended || thread == 1 ? LONG : LONG / 16); });
            return;
        }
#pragma omp parallel
        {
            work(0);
#pragma omp critical(field) /* critical */
            work(LONG / 2);
        }
    }
};
} // namespace solver

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int run = 0; run < 2 * (argc - 1); run++) {
        solver::Field field;
        double start = omp_get_wtime(), all = 0;
        for (int step = 0; step < 2; step++)
            field.step(argv[1 + run / 2], run % 2);
        for (double worked : field.worked)
            all += worked;
        printf("%f\n", all / ((omp_get_wtime() - start) * omp_get_max_threads()));
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
