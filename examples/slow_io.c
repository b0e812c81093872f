/*
 * Slow I/O. Each rank writes its part of a checkpoint one value at a time. --fixed writes it in one
 * collective call. The file is removed when it is closed.
 */
#include "example.h"

enum { COUNT = 400000 };

int main(int argc, char **argv)
{
    static double values[COUNT];
    MPI_Init(&argc, &argv);
    struct example job = example_start(argc, argv);
    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, "slow_io.checkpoint",
                  MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                  &file);
    work(3);
    MPI_Offset start = (MPI_Offset)sizeof values * job.rank;
    if (job.fixed)
        MPI_File_write_at_all(file, start, values, COUNT, MPI_DOUBLE, MPI_STATUS_IGNORE);
    else
        for (int i = 0; i < COUNT; i++)
            MPI_File_write_at(file, start + i * (MPI_Offset)sizeof *values, &values[i], 1,
                              MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Finalize();
    return 0;
}
