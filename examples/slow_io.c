/*
 * Slow I/O. Each rank writes its checkpoint file one cell at a time. --fixed writes it in one
 * call. The file is removed when it is closed.
 */
#include "example.h"

enum { COUNT = 600000 };

int main(int argc, char **argv)
{
    static char cells[COUNT];
    MPI_Init(&argc, &argv);
    struct example job = example_start(argc, argv);
    char name[64];
    snprintf(name, sizeof name, "slow_io.%d.checkpoint", job.rank);
    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    work(0.5);
    int piece = job.fixed ? COUNT : 1;
    for (int at = 0; at < COUNT; at += piece)
        MPI_File_write_at(file, at, &cells[at], piece, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Finalize();
    return 0;
}
