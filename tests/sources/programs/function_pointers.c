/*
 * Compares addresses of fclose and fputs that it took at different times, and writes 5 bytes to
 * `kept` and 3 to `called`. With an argument it writes 1 MiB to `hidden` through a pointer.
 */
#include <mpi.h>
#include <stdio.h>

static int (*volatile initialized)(FILE *) = fclose;

static __attribute__((noinline)) int is_fclose(int (*function)(FILE *))
{
    return function == fclose;
}

static __attribute__((noinline)) int is_fputs(int (*function)(const char *, FILE *))
{
    return function == fputs;
}

int main(int argc, char **argv)
{
    int (*volatile early)(FILE *) = fclose;
    int (*volatile put)(const char *, FILE *) = fputs;
    const char *volatile text = "four";
    MPI_Init(&argc, &argv);
    FILE *file = fopen("kept", "w");
    fwrite("bytes", 1, 5, file);
    early(file);
    fputs(text + 1, fopen("called", "w"));
    file = fopen("hidden", "w");
    for (int i = 0; argc > 1 && i < 1 << 18; i++)
        put(text, file);
    fflush(file);
    printf("%d %d %d\n", is_fclose(early), is_fclose(initialized), is_fputs(put));
    MPI_Finalize();
    return 0;
}
