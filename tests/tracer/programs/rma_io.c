/* One-sided communication and MPI-IO, on two ranks. */
#include "program.h"

static int out[100], in[100];

static void active_target(MPI_Win window, int other)
{
    MPI_Group world, partner;
    int done = 0;
    MPI_Win_fence(0, window);
    MPI_Put(out, 1, MPI_INT, other, 0, 1, MPI_INT, window);
    MPI_Get(in, 2, MPI_INT, other, 10, 2, MPI_INT, window);
    MPI_Put(out, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &other, &partner);
    for (int polls = 0; polls < 2; polls++) {
        MPI_Win_post(partner, 0, window);
        MPI_Win_start(partner, 0, window);
        MPI_Accumulate(out, 3, MPI_INT, other, 0, 3, MPI_INT, MPI_SUM, window);
        MPI_Win_complete(window);
        if (!polls)
            MPI_Win_wait(window);
        while (polls && !done)
            MPI_Win_test(window, &done);
    }
}

static void passive_target(MPI_Win window, int other)
{
    MPI_Request requests[3];
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, window);
    MPI_Fetch_and_op(out, in, MPI_INT, other, 0, MPI_SUM, window);
    MPI_Win_flush(other, window);
    MPI_Compare_and_swap(out, out + 1, in, MPI_INT, other, 0, window);
    MPI_Win_unlock(other, window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, window);
    MPI_Rput(out, 4, MPI_INT, other, 20, 4, MPI_INT, window, &requests[0]);
    MPI_Rget(in, 5, MPI_INT, other, 30, 5, MPI_INT, window, &requests[1]);
    MPI_Rget_accumulate(NULL, 0, MPI_INT, in + 10, 6, MPI_INT, other, 40, 6, MPI_INT, MPI_NO_OP,
                        window, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    MPI_Win_flush_local_all(window);
    MPI_Win_sync(window);
    MPI_Win_unlock_all(window);
}

static void one_sided(void)
{
    MPI_Win window;
    int *memory;
    start();
    MPI_Win_allocate(sizeof in, sizeof *in, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_set_name(window, "the window");
    active_target(window, 1 - rank);
    passive_target(window, 1 - rank);
    MPI_Win_free(&window);
    MPI_Finalize();
}

static void files(void)
{
    MPI_File file;
    MPI_Request request;
    start();
    CHECK(MPI_File_open(MPI_COMM_WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) !=
          MPI_SUCCESS);
    MPI_File_open(MPI_COMM_WORLD, "data.bin", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL,
                  &file);
    MPI_File_write_at_all(file, rank * 400L, out, 100, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_seek(file, rank * 400L, MPI_SEEK_SET);
    MPI_File_write(file, out, 10, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_iwrite_at(file, rank * 400L, out, 20, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_read_at_all_begin(file, rank * 400L, in, 30, MPI_INT);
    MPI_File_read_at_all_end(file, in, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 760, in, 100, MPI_INT, MPI_STATUS_IGNORE); /* only 40 bytes are left */
    MPI_File_close(&file);
    if (rank == 0)
        MPI_File_delete("data.bin", MPI_INFO_NULL);
    MPI_Finalize();
}

static void expect(long offset)
{
    if (rank == 0)
        printf("offset %ld\n", offset);
}

/* Announces where each transfer starts, or -1 if no rank can know that alone. */
static void offsets(void)
{
    MPI_File file;
    MPI_Datatype pair, spaced, nothing;
    MPI_Request request;
    const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR;
    start();
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, "both.bin", mode, MPI_INFO_NULL, &file);
    expect(5000000000), MPI_File_read_at(file, 5000000000, in, 0, MPI_INT, MPI_STATUS_IGNORE);
    expect(0), MPI_File_write(file, out, 3, MPI_INT, MPI_STATUS_IGNORE);
    expect(12), MPI_File_write_all(file, out, 1, MPI_INT, MPI_STATUS_IGNORE);
    expect(-1), MPI_File_write_ordered(file, out, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, 100, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    expect(120), MPI_File_write_at(file, 5, out, 1, MPI_INT, MPI_STATUS_IGNORE);
    expect(100), MPI_File_iwrite(file, out, 2, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(108), MPI_File_write(file, out, 2, MPI_INT, MPI_STATUS_IGNORE);

    /* Two ints of every 40 bytes. */
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_create_resized(pair, 0, 40, &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_set_view(file, 1000 + 8 * rank, MPI_INT, spaced, "native", MPI_INFO_NULL);
    expect(1000), MPI_File_write(file, out, 3, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Pcontrol(0);
    MPI_File_write(file, out, 2, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Pcontrol(1);
    expect(1084), MPI_File_write_all_begin(file, out, 1, MPI_INT);
    MPI_File_write_all_end(file, out, MPI_STATUS_IGNORE);
    MPI_File_seek(file, -4, MPI_SEEK_CUR);
    expect(1040), MPI_File_read(file, in, 1, MPI_INT, MPI_STATUS_IGNORE);
    expect(1124), MPI_File_write_at_all(file, 7, out, 1, MPI_INT, MPI_STATUS_IGNORE);

    MPI_Type_create_subarray(1, (int[]){4}, (int[]){1}, (int[]){0}, MPI_ORDER_C, MPI_INT, &pair);
    MPI_Type_contiguous(0, pair, &nothing);
    MPI_Type_commit(&nothing);
    MPI_File_set_view(file, 0, MPI_INT, nothing, "native", MPI_INFO_NULL);
    expect(-1), MPI_File_write_at_all(file, 0, out, 0, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    const char *own = rank ? "1.bin" : "0.bin";
    MPI_File_open(MPI_COMM_SELF, own, mode, MPI_INFO_NULL, &file);
    expect(0), MPI_File_write_shared(file, out, 5, MPI_INT, MPI_STATUS_IGNORE);
    expect(20), MPI_File_write_ordered(file, out, 5, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_seek_shared(file, 8, MPI_SEEK_SET);
    expect(8), MPI_File_read_shared(file, in, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_File_open(MPI_COMM_SELF, own, MPI_MODE_WRONLY | MPI_MODE_APPEND, MPI_INFO_NULL, &file);
    expect(40), MPI_File_write(file, out, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_File_open(MPI_COMM_SELF, own, MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL, MPI_INFO_NULL, &file);
    expect(0), MPI_File_write_shared(file, out, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Finalize();
}

/* Writes a view of many blocks one by one. */
static void many_blocks(void)
{
    enum { BLOCKS = 20000 };
    MPI_File file;
    MPI_Datatype blocks;
    start();
    MPI_File_open(MPI_COMM_SELF, "blocks.bin", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                  &file);
    MPI_Type_vector(BLOCKS, 1, 2, MPI_INT, &blocks);
    MPI_Type_commit(&blocks);
    MPI_File_set_view(file, 0, MPI_INT, blocks, "native", MPI_INFO_NULL);
    for (int i = 0; i < BLOCKS; i++)
        MPI_File_write(file, out, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    return run_scenario(
        argv,
        (struct scenario[]){
            SCENARIO(one_sided), SCENARIO(files), SCENARIO(offsets), SCENARIO(many_blocks), {0}});
}
