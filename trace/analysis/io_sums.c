#include "trace/analysis/io_results.h"

void io_sums_add(struct io_sums *sums, const struct io_sums *more)
{
    sums->reads += more->reads;
    sums->read_bytes += more->read_bytes;
    sums->read_ticks += more->read_ticks;
    sums->writes += more->writes;
    sums->written_bytes += more->written_bytes;
    sums->write_ticks += more->write_ticks;
    sums->other_ticks += more->other_ticks;
    for (int i = 0; i < IO_SIZES; i++)
        sums->sizes[i] += more->sizes[i];
    sums->calls += more->calls;
    sums->opens += more->opens;
    sums->open_ticks += more->open_ticks;
    sums->syncs += more->syncs;
    sums->sync_ticks += more->sync_ticks;
    sums->format_ticks += more->format_ticks;
}

/* The limits are powers of two, so the mean of a total puts all its calls in the right class. */
void io_sums_add_size(struct io_sums *sums, uint64_t bytes, uint64_t count)
{
    static const uint64_t limits[IO_SIZES - 1] = {512, 4 << 10, 64 << 10, 1 << 20};
    int size = 0;
    while (count && size < IO_SIZES - 1 && bytes / count >= limits[size])
        size++;
    sums->sizes[size] += count;
}

void io_sums_add_call(struct io_sums *sums, const struct file_call *call)
{
    sums->calls += call->count;
    *(call->reads ? &sums->read_bytes : &sums->written_bytes) += call->bytes;
    if (call->action == FILE_READ || call->action == FILE_WRITE) {
        *(call->reads ? &sums->reads : &sums->writes) += call->count;
        *(call->reads ? &sums->read_ticks : &sums->write_ticks) += call->ticks;
        /* Where a Fortran unit cannot be read, a statement in its buffer has no known size. */
        if (call->bytes || !call->is_buffered)
            io_sums_add_size(sums, call->bytes, call->count);
    } else {
        sums->other_ticks += call->ticks;
    }
    sums->opens += call->action == FILE_OPEN ? call->count : 0;
    sums->open_ticks += call->action == FILE_OPEN || call->action == FILE_CLOSE ? call->ticks : 0;
    sums->syncs += call->syncs ? call->count : 0;
    sums->sync_ticks += call->syncs ? call->ticks : 0;
    sums->format_ticks += call->format_ticks;
}
