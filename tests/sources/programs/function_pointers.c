/* Compares addresses of fclose that it took at different times, and writes 5 bytes to `kept`. */
#include <mpi.h>
#include <stdio.h>

static int (*volatile initialized)(FILE *) = fclose;

static __attribute__((noinline)) int is_fclose(int (*function)(FILE *))
{
    return function == fclose;
}

int main(void)
{
    int (*volatile early)(FILE *) = fclose;
    MPI_Init(NULL, NULL);
    FILE *file = fopen("kept", "w");
    fwrite("bytes", 1, 5, file);
    early(file);
    printf("%d %d\n", is_fclose(early), is_fclose(initialized));
    MPI_Finalize();
    return 0;
}
