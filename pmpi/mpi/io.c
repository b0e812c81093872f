#include "pmpi/mpi/io.h"

#include <stdatomic.h>

#include "pmpi/mpi/bytes.h"
#include "pmpi/mpi/comm.h"
#include "pmpi/record/definitions.h"

struct handle_table file_handles = HANDLE_TABLE_EMPTY;
static atomic_uint next_number;

struct io_file io_open(MPI_Comm handle, const char *path, int access)
{
    struct comm *comm = path ? comm_find_recorded(handle) : NULL;
    if (!comm)
        return (struct io_file){.is_recorded = false};
    struct io_file file = {.number = next_number++, .is_recorded = true, .access = access};
    define_text(JOURNAL_FILE, FIELDS(file.number, comm_next_child(comm).key, comm->number), path);
    return file;
}

void io_opened(struct mpi_call *call, struct io_file *file, MPI_File handle)
{
    file->handle = handle;
    if (!file->is_recorded || !handles_add(&file_handles, HANDLE_KEY(handle), file, sizeof *file) ||
        !call_record(&call->call))
        return;
    int access = file->access;
    uint64_t mode = access & MPI_MODE_RDWR     ? OTF2_IO_ACCESS_MODE_READ_WRITE
                    : access & MPI_MODE_WRONLY ? OTF2_IO_ACCESS_MODE_WRITE_ONLY
                                               : OTF2_IO_ACCESS_MODE_READ_ONLY;
    uint64_t creation = (access & MPI_MODE_CREATE ? OTF2_IO_CREATION_FLAG_CREATE : 0) |
                        (access & MPI_MODE_EXCL ? OTF2_IO_CREATION_FLAG_EXCLUSIVE : 0) |
                        (access & MPI_MODE_UNIQUE_OPEN ? OTF2_IO_CREATION_FLAG_UNIQUE : 0) |
                        (access & MPI_MODE_SEQUENTIAL ? OTF2_IO_CREATION_FLAG_NO_SEEK : 0);
    uint64_t status = (access & MPI_MODE_APPEND ? OTF2_IO_STATUS_FLAG_APPEND : 0) |
                      (access & MPI_MODE_DELETE_ON_CLOSE ? OTF2_IO_STATUS_FLAG_DELETE_ON_CLOSE : 0);
    stream_put(call_stream(&call->call), JOURNAL_IO_OPEN,
               FIELDS(file->number, mode, creation, status));
}

struct io_file *io_close(const MPI_File *handle)
{
    return handle ? handles_find(&file_handles, HANDLE_KEY(*handle)) : NULL;
}

void io_closed(struct mpi_call *call, struct io_file *file)
{
    if (!file)
        return;
    if (call_record(&call->call))
        stream_put(call_stream(&call->call), JOURNAL_IO_CLOSE,
                   FIELDS(file->number, (file->access & MPI_MODE_DELETE_ON_CLOSE) != 0));
    handles_remove(&file_handles, HANDLE_KEY(file->handle), file);
}

void io_deleted(struct mpi_call *call, const char *path)
{
    if (!call_record(&call->call))
        return;
    uint32_t number = next_number++;
    define_text(JOURNAL_FILE, FIELDS(number, hash_bytes(0, path, strlen(path)), JOURNAL_ANY), path);
    stream_put(call_stream(&call->call), JOURNAL_IO_DELETE, FIELDS(number));
}

static struct io_file *find_recorded(struct mpi_call *call, MPI_File handle)
{
    struct io_file *file = handles_find(&file_handles, HANDLE_KEY(handle));
    return file && call_record(&call->call) ? file : NULL;
}

void io_seek_done(struct mpi_call *call, MPI_File handle, MPI_Offset offset, int whence,
                  bool is_shared)
{
    const struct io_file *file = find_recorded(call, handle);
    if (!file)
        return;
    /* Asking for the shared position would take a lock that other ranks want. */
    MPI_Offset position, byte = -1;
    if (!is_shared && PMPI_File_get_position(handle, &position) == MPI_SUCCESS)
        PMPI_File_get_byte_offset(handle, position, &byte);
    uint64_t from = whence == MPI_SEEK_SET   ? OTF2_IO_SEEK_FROM_START
                    : whence == MPI_SEEK_CUR ? OTF2_IO_SEEK_FROM_CURRENT
                                             : OTF2_IO_SEEK_FROM_END;
    stream_put(call_stream(&call->call), JOURNAL_IO_SEEK, FIELDS(file->number, offset, from, byte));
}

static void begin(struct mpi_call *call, const struct io_file *file, OTF2_IoOperationMode mode,
                  OTF2_IoOperationFlag flags, uint64_t bytes)
{
    stream_put(call_stream(&call->call), JOURNAL_IO_BEGIN,
               FIELDS(file->number, mode, flags, bytes));
    call->operation = (struct operation){
        mode == OTF2_IO_OPERATION_MODE_READ ? OPERATION_READ : OPERATION_WRITE, file->number,
        .bytes = bytes, .request = operation_number_request(&call->call)};
}

void io_transfer(struct mpi_call *call, MPI_File handle, MPI_Count count, MPI_Datatype type,
                 OTF2_IoOperationMode mode, enum io_coordination how)
{
    const struct io_file *file = find_recorded(call, handle);
    if (file)
        begin(call, file, mode,
              how | (call->form == FORM_NONBLOCKING ? OTF2_IO_OPERATION_FLAG_NON_BLOCKING : 0),
              bytes_of(&call->call, count, type));
}

void io_split_begun(struct mpi_call *call, MPI_File handle)
{
    struct io_file *file = handles_find(&file_handles, HANDLE_KEY(handle));
    if (file)
        file->split = call->operation;
}

void io_end_split(struct mpi_call *call, MPI_File handle)
{
    struct io_file *file = handles_find(&file_handles, HANDLE_KEY(handle));
    if (!file)
        return;
    call->operation = file->split;
    file->split.kind = OPERATION_NONE;
}

void io_sync(struct mpi_call *call, MPI_File handle)
{
    const struct io_file *file = find_recorded(call, handle);
    if (file)
        begin(call, file, OTF2_IO_OPERATION_MODE_FLUSH, OTF2_IO_OPERATION_FLAG_COLLECTIVE, 0);
}
