/*
 * With -DLIBRARY, an MPI of no known ABI; otherwise a program that uses it. One function has more
 * arguments than fit in registers, which shows that the front's stubs pass them all on.
 */
#include <stdio.h>

int MPI_Init(int *argc, char ***argv);
int MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
                 long k, long l);
int MPI_Pcontrol(int level, ...);

#ifdef LIBRARY
#include <stdarg.h>

int PMPI_Get_library_version(char *version, int *length)
{
    *length = snprintf(version, 32, "Strange MPI");
    return 0;
}

int MPI_Init(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    return 0;
}

int MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
                 long k, long l)
{
    return printf("%ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld\n", a, b, c, d, e, f, g, h, i, j,
                  k, l) < 0;
}

int MPI_Pcontrol(int level, ...)
{
    va_list rest;
    va_start(rest, level);
    printf("%d %g\n", level, va_arg(rest, double));
    va_end(rest);
    return 0;
}
#else
int main(void)
{
    int failed = MPI_Init(NULL, NULL);
    for (int twice = 0; twice < 2; twice++)
        failed |= MPI_Sendrecv(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12) | MPI_Pcontrol(3, 2.5);
    return failed;
}
#endif
