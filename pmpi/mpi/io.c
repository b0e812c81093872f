#include "pmpi/mpi/io.h"

#include "pmpi/budget/held.h"
#include "pmpi/mpi/bytes.h"
#include "pmpi/mpi/comm.h"
#include "pmpi/record/definitions.h"

struct handle_table file_handles = HANDLE_TABLE_EMPTY;

struct io_file io_open(MPI_Comm handle, const char *path, int access)
{
    struct comm *comm = path ? comm_find_recorded(handle) : NULL;
    if (!comm)
        return (struct io_file){.ranks = 0};
    struct io_file file = {
        .number = definitions_number_file(), .ranks = comm->peers, .access = access};
    define_text(JOURNAL_FILE, FIELDS(file.number, comm_next_object(comm), comm->number), path);
    return file;
}

void io_opened(struct mpi_call *call, struct io_file *file, MPI_File handle)
{
    if (!file->ranks)
        return;
    file->view = file_view_open(handle, file->access, file->ranks);
    if (!handles_add(&file_handles, HANDLE_KEY(handle), file, sizeof *file) ||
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
    held_remove(JOURNAL_FILE, file->number);
    handles_remove(&file_handles, HANDLE_KEY(file->view.handle), file);
}

void io_deleted(struct mpi_call *call, const char *path)
{
    if (!call_record(&call->call))
        return;
    uint32_t number = definitions_number_file();
    define_text(JOURNAL_FILE, FIELDS(number, hash_bytes(0, path, strlen(path)), JOURNAL_ANY), path);
    stream_put(call_stream(&call->call), JOURNAL_IO_DELETE, FIELDS(number));
    held_remove(JOURNAL_FILE, number);
}

static struct io_file *find_recorded(struct mpi_call *call, MPI_File handle)
{
    struct io_file *file = handles_find(&file_handles, HANDLE_KEY(handle));
    return file && call_record(&call->call) ? file : NULL;
}

void io_seek_done(struct mpi_call *call, MPI_File handle, MPI_Offset offset, int whence,
                  enum file_pointer pointer)
{
    struct io_file *file = handles_find(&file_handles, HANDLE_KEY(handle));
    if (!file)
        return;
    bool is_recorded = call_record(&call->call);
    MPI_Offset byte = file_view_seek(&file->view, pointer, offset, whence, is_recorded);
    if (!is_recorded)
        return;
    uint64_t from = whence == MPI_SEEK_SET   ? OTF2_IO_SEEK_FROM_START
                    : whence == MPI_SEEK_CUR ? OTF2_IO_SEEK_FROM_CURRENT
                                             : OTF2_IO_SEEK_FROM_END;
    stream_put(call_stream(&call->call), JOURNAL_IO_SEEK, FIELDS(file->number, offset, from, byte));
}

/* A collective call must name its file to be matched. A seek is the record that says least else. */
static void name_file(struct mpi_call *call, const struct io_file *file, OTF2_IoSeekOption from)
{
    if (call_record(&call->call))
        stream_put(call_stream(&call->call), JOURNAL_IO_SEEK,
                   FIELDS(file->number, 0, from, OFFSET_UNKNOWN));
}

void io_view_set(struct mpi_call *call, MPI_File handle, MPI_Offset displacement,
                 MPI_Datatype etype, MPI_Datatype filetype, const char *representation)
{
    struct io_file *file = handles_find(&file_handles, HANDLE_KEY(handle));
    if (!file)
        return;
    file_view_set(&file->view, displacement, etype, filetype, representation);
    name_file(call, file, OTF2_IO_SEEK_FROM_START);
}

void io_setting_changed(struct mpi_call *call, MPI_File handle)
{
    const struct io_file *file = handles_find(&file_handles, HANDLE_KEY(handle));
    if (file)
        name_file(call, file, OTF2_IO_SEEK_FROM_CURRENT);
}

static void begin(struct mpi_call *call, const struct io_file *file, OTF2_IoOperationMode mode,
                  OTF2_IoOperationFlag flags, uint64_t bytes, MPI_Offset offset)
{
    stream_put(call_stream(&call->call), JOURNAL_IO_BEGIN,
               FIELDS(file->number, mode, flags, bytes, offset < 0 ? 0 : (uint64_t)offset + 1));
    call->operation = (struct operation){
        mode == OTF2_IO_OPERATION_MODE_READ ? OPERATION_READ : OPERATION_WRITE, file->number,
        .bytes = bytes, .request = operation_number_request(&call->call)};
}

void io_transfer(struct mpi_call *call, MPI_File handle, struct file_start start, MPI_Count count,
                 MPI_Datatype type, OTF2_IoOperationMode mode, enum io_coordination how)
{
    struct io_file *file = handles_find(&file_handles, HANDLE_KEY(handle));
    if (!file)
        return;
    /* The pointers move in a pause too. */
    bool is_recorded = call_record(&call->call);
    uint64_t bytes = bytes_of(&call->call, count, type);
    MPI_Offset offset = file_view_transfer(&file->view, start, bytes, is_recorded);
    if (is_recorded)
        begin(call, file, mode,
              how | (call->form == FORM_NONBLOCKING ? OTF2_IO_OPERATION_FLAG_NON_BLOCKING : 0),
              bytes, offset);
}

void io_transfer_failed(MPI_File handle)
{
    struct io_file *file = handles_find(&file_handles, HANDLE_KEY(handle));
    if (file)
        file_view_forget_positions(&file->view);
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
        begin(call, file, OTF2_IO_OPERATION_MODE_FLUSH, OTF2_IO_OPERATION_FLAG_COLLECTIVE, 0,
              OFFSET_UNKNOWN);
}
