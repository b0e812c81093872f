/* Computes and writes a checkpoint in each step: checkpoint WHO HOW, as in "checkpoint root text".
 */
#include <unistd.h>

#include "../../../examples/example.h"

enum { STEPS = 4, VALUES = 60000 };

static double values[VALUES];

static size_t dump(FILE *file, const char *how)
{
    size_t bytes = 0;
    if (strcmp(how, "binary") == 0)
        return sizeof *values * fwrite(values, sizeof *values, VALUES, file);
    for (int i = 0; i < VALUES; i++)
        if (strcmp(how, "text") == 0)
            bytes += fprintf(file, "%.17e\n", values[i]); /* text */
        else
            bytes += write(fileno(file), &values[i], sizeof *values); /* tiny */
    return bytes;
}

int main(int argc, char **argv)
{
    int rank;
    char name[32];
    size_t bytes = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    snprintf(name, sizeof name, "dump.%d", rank);
    for (int i = 0; i < VALUES; i++)
        values[i] = 1e-200 / (i + 3);
    FILE *file = rank == 0 || strcmp(argv[1], "all") == 0 ? fopen(name, "w") : NULL;
    for (int step = 0; step < STEPS; step++) {
        work(0.03);
        bytes += file ? dump(file, argv[2]) : 0;
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (file)
        fclose(file);
    MPI_Finalize();
    printf("%zu\n", bytes);
    return 0;
}
