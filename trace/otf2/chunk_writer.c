#include "trace/otf2/chunk_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "trace/base/files.h"

enum { WRITE_BEHIND_SIZE = 4 << 20 };

static trace_status cannot_write(int error)
{
    return trace_fail("cannot write the trace: %s", strerror(error));
}

static void start_chunk(struct chunk_file *file)
{
    file->chunk[0] = CHUNK_HEADER;
    file->chunk[1] = CHUNK_LITTLE_ENDIAN;
    file->at = chunk_put_word(chunk_put_word(file->chunk + 2, file->events + 1), 0);
}

static void write_chunk(struct chunk_file *file, size_t size)
{
    chunk_put_word(file->chunk + CHUNK_LAST_EVENT_OFFSET, file->events);
    if (!file->error && !file_write_at(file->descriptor, file->chunk, size, file->offset))
        file->error = errno;
    file->offset += size;
}

trace_status chunk_file_open(struct chunk_file *file, const char *folder, uint64_t location,
                             const char *suffix, uint64_t chunk_size)
{
    char name[48], path[PATH_MAX];
    snprintf(name, sizeof name, ARCHIVE_STEM "/%" PRIu64 "%s", location, suffix);
    *file = (struct chunk_file){.chunk_size = chunk_size};
    file->descriptor =
        open(file_join(path, folder, name), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file->descriptor < 0)
        return cannot_write(errno);
    if (!(file->chunk = malloc(chunk_size))) {
        close(file->descriptor);
        return trace_no_memory();
    }
    file->limit = file->chunk + chunk_size - CHUNK_RECORD_ROOM;
    start_chunk(file);
    return TRACE_OK;
}

void chunk_file_flush(struct chunk_file *file)
{
    memset(file->at, END_OF_CHUNK, file->chunk + file->chunk_size - file->at);
    write_chunk(file, file->chunk_size);
    if (file->will_be_synced && file->offset % WRITE_BEHIND_SIZE == 0)
        sync_file_range(file->descriptor, file->offset - WRITE_BEHIND_SIZE, WRITE_BEHIND_SIZE,
                        SYNC_FILE_RANGE_WRITE);
    start_chunk(file);
}

trace_status chunk_file_close(struct chunk_file *file)
{
    *file->at++ = END_OF_FILE;
    *file->at++ = END_OF_BUFFER;
    write_chunk(file, file->at - file->chunk);
    free(file->chunk);
    /* A network file system may report a full disk only now. */
    if (close(file->descriptor) != 0 && !file->error)
        file->error = errno;
    return file->error ? cannot_write(file->error) : TRACE_OK;
}
