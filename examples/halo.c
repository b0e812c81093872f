/*
 * Solves Laplace's equation on a plate with one hot edge, by Jacobi iteration. Each rank owns a
 * band of rows and exchanges its edge rows, the halo, with its neighbours.
 *
 *     halo [IMBALANCE [ITERATIONS]]
 *
 * Rank 0 gets IMBALANCE times as many rows as each other rank: 3 by default, and 1 mends it.
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 4096, COLUMNS = 4096, DEFAULT_IMBALANCE = 3, DEFAULT_ITERATIONS = 40 };

typedef double row[COLUMNS];

static int rows_of(int rank, int ranks, double imbalance)
{
    int others = (int)fmax(1, ROWS / (imbalance + ranks - 1));
    return rank > 0 ? others : (int)fmax(1, ROWS - others * (ranks - 1));
}

/* Rows 0 and rows + 1 are the halo. At the plate's edges they hold the boundary. */
static row *new_band(int rank, int rows)
{
    row *band = calloc(rows + 2, sizeof *band);
    if (!band) {
        perror("halo");
        exit(1);
    }
    for (int column = 0; rank == 0 && column < COLUMNS; column++)
        band[0][column] = 100;
    return band;
}

static void exchange_halo(row *band, int rows, int above, int below)
{
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(band[0], COLUMNS, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(band[rows + 1], COLUMNS, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(band[1], COLUMNS, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(band[rows], COLUMNS, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, statuses);
}

/* Returns the sum of the squared changes. */
static double relax(row *old, row *new, int rows)
{
    double change = 0;
    for (int i = 1; i <= rows; i++)
        for (int j = 1; j < COLUMNS - 1; j++) {
            new[i][j] = (old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1]) / 4;
            change += (new[i][j] - old[i][j]) * (new[i][j] - old[i][j]);
        }
    return change;
}

static double solve(int rank, int ranks, int rows, long iterations)
{
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int below = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
    row *bands[2] = {new_band(rank, rows), new_band(rank, rows)};
    double change = 0;
    for (long step = 0; step < iterations; step++) {
        exchange_halo(bands[step % 2], rows, above, below);
        double own_change = relax(bands[step % 2], bands[1 - step % 2], rows);
        MPI_Allreduce(&own_change, &change, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    free(bands[0]);
    free(bands[1]);
    return sqrt(change);
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    double imbalance = argc > 1 ? strtod(argv[1], NULL) : DEFAULT_IMBALANCE;
    long iterations = argc > 2 ? strtol(argv[2], NULL, 10) : DEFAULT_ITERATIONS;
    if (argc > 3 || !(imbalance > 0) || iterations < 1) {
        if (rank == 0)
            fprintf(stderr, "usage: %s [IMBALANCE [ITERATIONS]], both above 0\n", argv[0]);
        MPI_Finalize();
        return 2;
    }
    double residual = solve(rank, ranks, rows_of(rank, ranks, imbalance), iterations);
    if (rank == 0)
        printf("residual %.6f after %ld iterations on %d ranks\n", residual, iterations, ranks);
    MPI_Finalize();
    return 0;
}
