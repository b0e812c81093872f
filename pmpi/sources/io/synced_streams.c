#include "pmpi/sources/io/synced_streams.h"

/* A longer write is an inner call, whose bytes are right even if it fails half way. */
enum { MOST_UNTIMED_BYTES = 4096 };

enum { GLIBC_IS_LINE_BUFFERED = 0x200 };
enum { ROW_FWRITE, ROW_PUTC, ROW_FFLUSH, ROW_GETC, ROW_UNGETC };

struct synced_input synced_input;

#define NEXT(row, function) ((__typeof__(function) *)synced_functions[ROW_##row].next)

/* Apart from the wrappers, so that they need no frame. The last argument is the stream. */
static OUT_OF_LINE int call_slowly(unsigned row, struct call_origin origin, int byte, FILE *stream)
{
    const uintptr_t arguments[4] = {row == ROW_PUTC ? (uintptr_t)byte : (uintptr_t)stream,
                                    (uintptr_t)stream};
    return (int)stdio_call_for_cxx(&synced_functions[row], origin, arguments);
}

static OUT_OF_LINE size_t write_slowly(const void *data, size_t size, size_t count, FILE *stream,
                                       struct call_origin origin)
{
    const uintptr_t arguments[] = {(uintptr_t)data, size, count, (uintptr_t)stream};
    return stdio_call_for_cxx(&synced_functions[ROW_FWRITE], origin, arguments);
}

/* The one that writes through that stream, or NULL. An interrupted one needs its calls' times. */
STREAM_INLINE struct file_call *find_statement(const FILE *stream)
{
    struct file_thread *own = file_thread_of(thread_current());
    return likely(own && own->synced == stream && own->depth == 1 &&
                  !own->calls[0].outcome.is_interrupted)
               ? own->calls
               : NULL;
}

/* A number is converted before any of it is written, so its formatting ends here. */
STREAM_INLINE void reach_system(struct file_call *statement)
{
    struct file_outcome *outcome = &statement->outcome;
    outcome->flags &= ~JOURNAL_FILE_BUFFERED;
    if (outcome->formats && !outcome->ends_in_system) {
        outcome->ends_in_system = true;
        outcome->system_ticks -= clock_now();
    }
}

STREAM_INLINE bool is_filled_by(const FILE *stream, size_t bytes)
{
    return bytes >= (size_t)(stream->_IO_buf_end - stream->_IO_write_ptr) || !stream->_IO_write_ptr;
}

STREAM_INLINE bool has_line_end(const char *data, size_t bytes)
{
    while (bytes && data[bytes - 1] != '\n')
        bytes--;
    return bytes;
}

static size_t wrap_fwrite(const void *data, size_t size, size_t count, FILE *stream)
{
    struct file_call *statement = find_statement(stream);
    size_t bytes = size * count;
    if (unlikely(!statement || bytes > MOST_UNTIMED_BYTES))
        return write_slowly(data, size, count, stream, CALL_ORIGIN);
    statement->outcome.bytes += bytes;
    if (is_filled_by(stream, bytes) || (stream->_flags & GLIBC_IS_LINE_BUFFERED &&
                                        !statement->outcome.formats && has_line_end(data, bytes)))
        reach_system(statement);
    return NEXT(FWRITE, wrap_fwrite)(data, size, count, stream);
}

static int wrap_putc(int byte, FILE *stream)
{
    struct file_call *statement = find_statement(stream);
    if (unlikely(!statement))
        return call_slowly(ROW_PUTC, CALL_ORIGIN, byte, stream);
    statement->outcome.bytes++;
    if (is_filled_by(stream, 1) || (stream->_flags & GLIBC_IS_LINE_BUFFERED && byte == '\n'))
        reach_system(statement);
    return NEXT(PUTC, wrap_putc)(byte, stream);
}

/* libstdc++ flushes cout before each use of cin or cerr, which would interrupt that statement. */
static int wrap_fflush(FILE *stream)
{
    if (stream && stream->_IO_write_ptr != stream->_IO_write_base) {
        struct file_call *statement = find_statement(stream);
        if (!statement)
            return call_slowly(ROW_FFLUSH, CALL_ORIGIN, 0, stream);
        reach_system(statement);
    }
    return NEXT(FFLUSH, wrap_fflush)(stream);
}

STREAM_INLINE bool is_being_read(const FILE *stream)
{
    return likely(stream == atomic_load_explicit(&synced_input.stream, memory_order_relaxed));
}

static int wrap_getc(FILE *stream)
{
    if (!is_being_read(stream) || unlikely(stream->_IO_read_ptr >= stream->_IO_read_end))
        return call_slowly(ROW_GETC, CALL_ORIGIN, 0, stream);
    synced_input_add(1);
    return NEXT(GETC, wrap_getc)(stream);
}

static int wrap_ungetc(int byte, FILE *stream)
{
    if (!is_being_read(stream) || unlikely(byte == EOF))
        return stdio_push_back(NEXT(UNGETC, wrap_ungetc), byte, stream);
    synced_input_add(-1);
    return NEXT(UNGETC, wrap_ungetc)(byte, stream);
}

#define ROW(row, name, operation, stream, bytes)                                                   \
    [ROW_##row] = FILE_FUNCTION(#name, #name, operation, .wrapper = (void *)wrap_##name,           \
                                .argument = (stream), .counting = (bytes))

struct file_function synced_functions[] = {
    ROW(FWRITE, fwrite, WRITE, 3, ITEMS),    ROW(PUTC, putc, WRITE, 1, CHARACTER),
    ROW(FFLUSH, fflush, FLUSH, 0, NO_BYTES), ROW(GETC, getc, READ, 0, CHARACTER),
    ROW(UNGETC, ungetc, READ, 1, NO_BYTES),  {0},
};
