/* Faults of file I/O. See cases.h. */
#include <fcntl.h>
#include <unistd.h>

#include "cases.h"

enum { STATE_BYTES = 4 << 20, STEPS = 2 };

static char state[STATE_BYTES];

static const char *own_file(void)
{
    static char name[32];
    snprintf(name, sizeof name, "output.%d", rank);
    return name;
}

static int create(void)
{
    int file = open(own_file(), O_WRONLY | O_CREAT, 0600);
    require(file >= 0, "open");
    return file;
}

/* Rank 0 saves the whole state over and over. Once would do, and only what has changed. */
static void checkpoints(void)
{
    int file = create();
    for (int step = 0; step < STEPS; step++) {
        work(50);
        double end = cpu_milliseconds() + 60; /* so that it weighs alike on any file system */
        while (rank == 0 && !fixed && cpu_milliseconds() < end)
            require(pwrite(file, state, STATE_BYTES, 0) > 0, "pwrite"); /* checkpoints */
        if (rank == 0 && fixed)
            require(pwrite(file, state, 1 << 16, 0) > 0, "pwrite");
        MPI_Barrier(WORLD); /* after the checkpoints */
    }
    close(file);
}

/* Threads compute, and then the first of them saves the state. */
static void threads_then_dump(void)
{
    int file = create();
    for (int step = 0; step < STEPS; step++) {
#pragma omp parallel
        work(50);
        for (double end = cpu_milliseconds() + 80; !fixed && cpu_milliseconds() < end;)
            require(pwrite(file, state, STATE_BYTES, 0) > 0, "pwrite");
        require(pwrite(file, state, 1 << 16, 0) > 0, "pwrite");
        MPI_Barrier(WORLD); /* threads_then_dump */
    }
    close(file);
}

/* Each particle is written by itself. */
static void particles(void)
{
    enum { PARTICLE = 8, COUNT = 60000 };
    int file = create();
    size_t piece = fixed ? COUNT * PARTICLE : PARTICLE;
    for (int step = 0; step < STEPS; step++) {
        work(60);
        for (size_t at = 0; at < COUNT * PARTICLE; at += piece)
            require(write(file, state + at, piece) > 0, "write"); /* particles */
        MPI_Barrier(WORLD);                                       /* after the particles */
    }
    close(file);
}

/* A log is forced to the disk after each entry. */
static void synced_log(void)
{
    int file = create();
    work(100);
    for (double end = MPI_Wtime() + 0.15; !fixed && MPI_Wtime() < end;)
        for (int entry = 0; entry < 10; entry++) {
            require(write(file, state, 80) > 0, "write");
            require(fsync(file) == 0, "fsync"); /* synced_log */
        }
    require(write(file, state, 80) > 0, "write");
    close(file);
}

/* A table is opened for each look-up. */
static void lookups(void)
{
    close(create());
    work(100);
    for (int lookup = 0; lookup < (fixed ? 1 : 20000); lookup++) {
        int file = open(own_file(), O_RDONLY); /* lookups */
        require(file >= 0, "open");
        close(file);
    }
}

/* A field is saved as text. */
static void text_field(void)
{
    enum { COUNT = 200000 };
    static double field[COUNT];
    for (int i = 0; i < COUNT; i++)
        field[i] = 1.0 / (i + 3);
    work(120);
    FILE *file = fopen(own_file(), "w");
    require(file, "fopen");
    if (fixed)
        fwrite(field, sizeof *field, COUNT, file);
    for (int i = 0; i < COUNT && !fixed; i++)
        fprintf(file, "%.17g\n", field[i]); /* text_field */
    fclose(file);
}

/* The output is small and collective, but rank 1 has more to do before it. */
static void straggler(void)
{
    MPI_File file;
    MPI_Status status;
    MPI_File_open(WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    for (int step = 0; step < STEPS; step++) {
        work(fixed ? 80 : 30 + 100 * rank);
        MPI_File_write_at_all(file, 8 * rank, state, 8, MPI_CHAR, &status); /* straggler */
    }
    MPI_File_close(&file);
}

int main(int argc, char **argv)
{
    static const struct planted_case cases[] = {
        CASE(checkpoints), CASE(threads_then_dump), CASE(particles), CASE(synced_log),
        CASE(lookups),     CASE(text_field),        CASE(straggler), {0}};
    return run_case(cases, argc, argv);
}
