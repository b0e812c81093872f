/*
 * The wrappers of stdio. Its system calls do not pass through the dynamic linker. Whether a call
 * made any shows in the stream's pointers, which are a part of glibc's binary interface.
 */
#include "pmpi/sources/io/stdio_calls.h"

#include <stdarg.h>
#include <unistd.h>

#include "pmpi/sources/io/file_open.h"
#include "trace/base/order.h"

bool stdio_has_inlined_calls;

/* In place of the stream's place among the arguments. */
enum { STANDARD_INPUT = 8, STANDARD_OUTPUT };

/* A stream before a call. */
struct stdio_before {
    const char *read_to, *read_end, *written_to;
    char first;     /* of the buffer, before a scan */
    int64_t offset; /* the kernel's, before a scan; or negative */
};

void stdio_add_inlined_bytes(struct file_call *call, const FILE *stream)
{
    static const char several_users;
    struct stdio_state *state = stdio_state_of(call->descriptor);
    if (!state)
        return;
    state->user =
        !state->user || state->user == call->thread ? (const void *)call->thread : &several_users;
    if (state->user != call->thread)
        return;
    unsigned operation = call->key.function->operation;
    if (operation != JOURNAL_FILE_READ && state->written_to &&
        state->written_to >= stream->_IO_write_base && state->written_to < stream->_IO_write_ptr)
        file_call_add_bytes(call, stream->_IO_write_ptr - state->written_to, false);
    else if (operation != JOURNAL_FILE_WRITE && state->read_to &&
             state->read_to >= stream->_IO_read_base && state->read_to < stream->_IO_read_ptr)
        file_call_add_bytes(call, stream->_IO_read_ptr - state->read_to, true);
}

static void forget_stream(int descriptor)
{
    struct stdio_state *state = stdio_state_of(descriptor);
    if (state && (state->read_to || state->written_to || state->offset || state->pushed_back))
        *state = (struct stdio_state){.user = state->user};
}

static int64_t ask_offset(int descriptor)
{
    KEEP_ERRNO;
    return lseek(descriptor, 0, SEEK_CUR);
}

/* Returns whether the call is recorded. */
STREAM_INLINE bool look_before(struct file_call *call, const FILE *stream,
                               enum byte_counting counting, struct stdio_before *before)
{
    if (unlikely(!call)) {
        forget_stream(descriptor_of_stream(stream));
        return false;
    }
    if (unlikely(stdio_has_inlined_calls) && call->kind != FILE_CALL_INNER)
        stdio_add_inlined_bytes(call, stream);
    *before = (struct stdio_before){stream->_IO_read_ptr, stream->_IO_read_end,
                                    stream->_IO_write_ptr, 0, -1};
    if (counting == SCANNED) {
        struct stdio_state *state = stdio_state_of(call->descriptor);
        before->first = before->read_to < before->read_end ? *stream->_IO_read_base : 0;
        before->offset = state && state->offset ? state->offset - 1 : ask_offset(call->descriptor);
    }
    return true;
}

/*
 * A scan does not say how much it has taken. If it has refilled the buffer, the kernel's offset
 * tells. A refill that goes unnoticed is made up for at the next.
 */
static void look_after_scan(struct file_call *call, const FILE *stream,
                            const struct stdio_before *before)
{
    const char *read_to = stream->_IO_read_ptr;
    int64_t offset = before->offset, bytes = read_to - before->read_to;
    if (bytes >= 0 && stream->_IO_read_end == before->read_end && read_to < before->read_end &&
        before->read_to < before->read_end && *stream->_IO_read_base == before->first) {
        call->outcome.flags |= JOURNAL_FILE_BUFFERED;
    } else {
        offset = offset < 0 ? offset : ask_offset(call->descriptor);
        bytes = before->read_end - before->read_to +
                (offset < 0 ? read_to - stream->_IO_read_base
                            : offset - before->offset - (stream->_IO_read_end - read_to));
    }
    call->outcome.bytes += bytes > 0 ? bytes : 0;
    struct stdio_state *state = stdio_state_of(call->descriptor);
    if (state)
        state->offset = offset < 0 ? -1 : offset + 1;
}

void stdio_subtract_pushed_back(struct file_call *call, struct stdio_state *state)
{
    uint64_t pushed_back = state->pushed_back, *bytes = &call->outcome.bytes;
    bool reads = call->key.function->operation == JOURNAL_FILE_READ;
    uint64_t again = reads ? earlier(*bytes, pushed_back) : 0;
    *bytes -= again;
    state->pushed_back = reads ? pushed_back - again : 0;
}

STREAM_INLINE void look_after(struct file_call *call, const FILE *stream,
                              enum byte_counting counting, const struct stdio_before *before,
                              uint64_t bytes)
{
    const struct file_function *function = call->key.function;
    struct stdio_state *state = stdio_state_of(call->descriptor);
    if (counting == SCANNED) {
        look_after_scan(call, stream, before);
    } else {
        uint64_t moved = function->operation == JOURNAL_FILE_READ
                             ? stream->_IO_read_ptr - before->read_to
                             : stream->_IO_write_ptr - before->written_to;
        call->outcome.bytes += bytes;
        if (moved == bytes && (bytes || function->operation == JOURNAL_FILE_WRITE ||
                               function->operation == JOURNAL_FILE_FLUSH))
            call->outcome.flags |= JOURNAL_FILE_BUFFERED;
        if (state && (moved != bytes || !bytes))
            state->offset = 0;
    }
    if (state && unlikely(state->pushed_back))
        stdio_subtract_pushed_back(call, state);
    call->outcome.formats =
        function->traits & FILE_FORMATS && call->outcome.flags & JOURNAL_FILE_BUFFERED;
    stdio_note_pointers(state, stream);
}

STREAM_INLINE uint64_t count_bytes(enum byte_counting counting, const uintptr_t *arguments,
                                   uintptr_t result)
{
    switch (counting) {
    case RESULT_INT:
        return (int)result > 0 ? (int)result : 0;
    case RESULT_SIZE:
        return (ssize_t)result > 0 ? result : 0;
    case ITEMS:
        return result * arguments[1];
    case CHECKED_ITEMS:
        return result * arguments[2];
    case CHARACTER:
        return (int)result != EOF;
    case TEXT_GIVEN:
    case LINE_GIVEN:
        return (int)result == EOF ? 0
                                  : strlen((const char *)arguments[0]) + (counting == LINE_GIVEN);
    case TEXT_RETURNED:
        return result ? strlen((const char *)result) : 0;
    default:
        return 0;
    }
}

static struct thunk_result on_stream(struct thunk_call *arguments, const struct thunk *thunk)
{
    const struct file_function *function = function_of_thunk(thunk);
    const FILE *stream = function->argument < STANDARD_INPUT
                             ? (const FILE *)arguments->registers[function->argument]
                         : function->argument == STANDARD_INPUT ? stdin
                                                                : stdout;
    struct stdio_before before;
    FILE_CALL call =
        file_call_begin_thunk(arguments, thunk, descriptor_of_stream(stream), FILE_CALL_PLAIN);
    if (!look_before(call, stream, function->counting, &before))
        return thunk_jump(thunk);
    struct thunk_result result = thunk_forward(arguments, thunk, THUNK_SHORT);
    look_after(call, stream, function->counting, &before,
               count_bytes(function->counting, arguments->registers, result.value));
    return result;
}

uintptr_t stdio_call_for_cxx(struct file_function *function, struct call_origin origin,
                             const uintptr_t arguments[4])
{
    typedef uintptr_t any(uintptr_t, uintptr_t, uintptr_t, uintptr_t);
    const FILE *stream = (const FILE *)arguments[function->argument];
    struct stdio_before before;
    FILE_CALL call = file_call_begin(function, origin, descriptor_of_stream(stream),
                                     JOURNAL_INTERFACE_CXX, FILE_CALL_PLAIN);
    bool is_recorded = look_before(call, stream, NO_BYTES, &before);
    uintptr_t result =
        ((any *)function->next)(arguments[0], arguments[1], arguments[2], arguments[3]);
    if (is_recorded)
        look_after(call, stream, NO_BYTES, &before,
                   count_bytes(function->counting, arguments, result));
    return result;
}

/* A byte that an inlined call has taken is not counted yet. */
int stdio_push_back(int (*next)(int, FILE *), int byte, FILE *stream)
{
    struct stdio_state *state = stdio_state_of(descriptor_of_stream(stream));
    bool was_counted =
        state && (!stdio_has_inlined_calls || state->read_to == stream->_IO_read_ptr);
    int result = next(byte, stream);
    if (was_counted && result != EOF) {
        state->pushed_back++;
        state->read_to = stream->_IO_read_ptr;
    }
    return result;
}

static struct thunk_result on_push_back(struct thunk_call *arguments, const struct thunk *thunk)
{
    return (struct thunk_result){.value = stdio_push_back((int (*)(int, FILE *))thunk->target,
                                                          (int)arguments->registers[0],
                                                          (FILE *)arguments->registers[1])};
}

static struct thunk_result on_open(struct thunk_call *arguments, const struct thunk *thunk)
{
    struct file_opening opening = {.path = (const char *)arguments->registers[0],
                                   .mode = (const char *)arguments->registers[1],
                                   .gives_stream = true};
    return file_open_by_thunk(arguments, thunk, &opening);
}

static struct thunk_result on_temporary(struct thunk_call *arguments, const struct thunk *thunk)
{
    return file_open_by_thunk(arguments, thunk, &(struct file_opening){.gives_stream = true});
}

static struct thunk_result on_reopen(struct thunk_call *arguments, const struct thunk *thunk)
{
    descriptor_forget(descriptor_of_stream((const FILE *)arguments->registers[2]));
    return on_open(arguments, thunk);
}

STREAM_INLINE struct file_call *begin_close(struct file_function *function,
                                            struct call_origin origin, const FILE *stream,
                                            enum journal_interface interface)
{
    int descriptor = descriptor_of_stream(stream);
    struct file_call *call =
        file_call_begin(function, origin, descriptor, interface, FILE_CALL_PLAIN);
    if (call && stdio_has_inlined_calls)
        stdio_add_inlined_bytes(call, stream);
    descriptor_forget(descriptor);
    return call;
}

static struct thunk_result on_close(struct thunk_call *arguments, const struct thunk *thunk)
{
    FILE_CALL call = begin_close(function_of_thunk(thunk), file_origin(arguments),
                                 (const FILE *)arguments->registers[0], interface_of_thunk(thunk));
    return call ? thunk_forward(arguments, thunk, 1) : thunk_jump(thunk);
}

static struct thunk_result on_print_to_descriptor(struct thunk_call *arguments,
                                                  const struct thunk *thunk)
{
    FILE_CALL call =
        file_call_begin_thunk(arguments, thunk, (int)arguments->registers[0], FILE_CALL_PLAIN);
    if (!call)
        return thunk_jump(thunk);
    struct thunk_result result = thunk_forward(arguments, thunk, THUNK_SHORT);
    call->outcome.bytes = count_bytes(RESULT_INT, NULL, result.value);
    return result;
}

/* The rows with a wrapper come first: those of frequent system calls, or of variable arguments. */
enum {
    ROW_FOPEN,
    ROW_FOPEN64,
    ROW_FCLOSE,
    ROW_FPRINTF,
    ROW_PRINTF,
    ROW_DPRINTF,
    ROW_FPRINTF_CHK,
    ROW_PRINTF_CHK,
    ROW_DPRINTF_CHK,
    ROW_FSCANF,
    ROW_SCANF,
    ROW_FSCANF_C99,
    ROW_SCANF_C99,
    ROW_FSCANF_C23,
    ROW_SCANF_C23,
};

#define OPEN_WRAPPER(row)                                                                          \
    static FILE *wrap_##row(const char *path, const char *mode)                                    \
    {                                                                                              \
        struct file_function *function = &stdio_functions[ROW_##row];                              \
        const struct file_opening opening = {                                                      \
            function->next, {(uintptr_t)path, (uintptr_t)mode}, path, mode, .gives_stream = true}; \
        return (FILE *)file_open(function, CALL_ORIGIN, JOURNAL_INTERFACE_STDIO, &opening);        \
    }

OPEN_WRAPPER(FOPEN)
OPEN_WRAPPER(FOPEN64)

static int wrap_FCLOSE(FILE *stream)
{
    struct file_function *function = &stdio_functions[ROW_FCLOSE];
    FILE_CALL call = begin_close(function, CALL_ORIGIN, stream, JOURNAL_INTERFACE_STDIO);
    (void)call;
    return ((__typeof__(wrap_FCLOSE) *)function->next)(stream);
}

/* A successor takes a stream or a descriptor, a flag if it is fortified, the format and the list.
 */
STREAM_INLINE int call_successor(const struct file_function *function, uintptr_t first,
                                 const int *flag, const char *format, va_list list)
{
    typedef int plain(uintptr_t, const char *, va_list);
    typedef int fortified(uintptr_t, int, const char *, va_list);
    return flag ? ((fortified *)function->next)(first, *flag, format, list)
                : ((plain *)function->next)(first, format, list);
}

STREAM_INLINE int convert(unsigned row, struct call_origin origin, FILE *stream, const int *flag,
                          const char *format, va_list list)
{
    struct file_function *function = &stdio_functions[row];
    enum byte_counting counting = row >= ROW_FSCANF ? SCANNED : RESULT_INT;
    struct stdio_before before;
    FILE_CALL call = file_call_begin(function, origin, descriptor_of_stream(stream),
                                     JOURNAL_INTERFACE_STDIO, FILE_CALL_PLAIN);
    if (!look_before(call, stream, counting, &before))
        return call_successor(function, (uintptr_t)stream, flag, format, list);
    int result = call_successor(function, (uintptr_t)stream, flag, format, list);
    look_after(call, stream, counting, &before, count_bytes(counting, NULL, result));
    return result;
}

STREAM_INLINE int print_to_descriptor(unsigned row, struct call_origin origin, int descriptor,
                                      const int *flag, const char *format, va_list list)
{
    struct file_function *function = &stdio_functions[row];
    FILE_CALL call =
        file_call_begin(function, origin, descriptor, JOURNAL_INTERFACE_STDIO, FILE_CALL_PLAIN);
    int result = call_successor(function, descriptor, flag, format, list);
    if (call)
        call->outcome.bytes = count_bytes(RESULT_INT, NULL, result);
    return result;
}

/* Its last arguments are the wrapper's fixed parameters, which end with `format`. */
#define VARIADIC_WRAPPER(row, work, first, flag, ...)                                              \
    static int wrap_##row(__VA_ARGS__, ...)                                                        \
    {                                                                                              \
        va_list list;                                                                              \
        va_start(list, format);                                                                    \
        int result = work(ROW_##row, CALL_ORIGIN, first, flag, format, list);                      \
        va_end(list);                                                                              \
        return result;                                                                             \
    }

VARIADIC_WRAPPER(FPRINTF, convert, stream, NULL, FILE *stream, const char *format)
VARIADIC_WRAPPER(PRINTF, convert, stdout, NULL, const char *format)
VARIADIC_WRAPPER(DPRINTF, print_to_descriptor, to, NULL, int to, const char *format)
VARIADIC_WRAPPER(FPRINTF_CHK, convert, stream, &flag, FILE *stream, int flag, const char *format)
VARIADIC_WRAPPER(PRINTF_CHK, convert, stdout, &flag, int flag, const char *format)
VARIADIC_WRAPPER(DPRINTF_CHK, print_to_descriptor, to, &flag, int to, int flag, const char *format)
VARIADIC_WRAPPER(FSCANF, convert, stream, NULL, FILE *stream, const char *format)
VARIADIC_WRAPPER(SCANF, convert, stdin, NULL, const char *format)
VARIADIC_WRAPPER(FSCANF_C99, convert, stream, NULL, FILE *stream, const char *format)
VARIADIC_WRAPPER(SCANF_C99, convert, stdin, NULL, const char *format)
VARIADIC_WRAPPER(FSCANF_C23, convert, stream, NULL, FILE *stream, const char *format)
VARIADIC_WRAPPER(SCANF_C23, convert, stdin, NULL, const char *format)

#define FREQUENT(row, symbol, name, operation, its_handler)                                        \
    [ROW_##row] = FILE_FUNCTION(symbol, name, operation, .handler = (its_handler),                 \
                                .wrapper = (void *)wrap_##row)
#define VARIADIC(row, symbol, name, operation, its_successor)                                      \
    [ROW_##row] = FILE_FUNCTION(symbol, name, operation, .traits = FILE_FORMATS,                   \
                                .wrapper = (void *)wrap_##row, .successor = (its_successor))
#define FULL_ROW(symbol, name, its_handler, operation, its_traits, stream, bytes)                  \
    FILE_FUNCTION(symbol, name, operation, .handler = (its_handler), .traits = (its_traits),       \
                  .argument = (stream), .counting = (bytes))
#define ROW(symbol, name, operation, argument, counting)                                           \
    FULL_ROW(symbol, name, on_stream, operation, 0, argument, counting)
#define WITH_UNLOCKED(name, operation, argument, counting)                                         \
    ROW(name, name, operation, argument, counting),                                                \
        ROW(name "_unlocked", name, operation, argument, counting)
#define PRINTS(symbol, name, argument)                                                             \
    FULL_ROW(symbol, name, on_stream, WRITE, FILE_FORMATS, argument, RESULT_INT)
#define SCANS(symbol, name, argument)                                                              \
    FULL_ROW(symbol, name, on_stream, READ, FILE_FORMATS, argument, SCANNED)
#define OPENS(name, handler)                                                                       \
    FULL_ROW(name, name, handler, OPEN, 0, 0, NO_BYTES),                                           \
        FULL_ROW(name "64", name, handler, OPEN, 0, 0, NO_BYTES)

struct file_function stdio_functions[] = {
    FREQUENT(FOPEN, "fopen", "fopen", OPEN, on_open),
    FREQUENT(FOPEN64, "fopen64", "fopen", OPEN, on_open),
    FREQUENT(FCLOSE, "fclose", "fclose", CLOSE, on_close),
    VARIADIC(FPRINTF, "fprintf", "fprintf", WRITE, "vfprintf"),
    VARIADIC(PRINTF, "printf", "printf", WRITE, "vfprintf"),
    VARIADIC(DPRINTF, "dprintf", "dprintf", WRITE, "vdprintf"),
    VARIADIC(FPRINTF_CHK, "__fprintf_chk", "fprintf", WRITE, "__vfprintf_chk"),
    VARIADIC(PRINTF_CHK, "__printf_chk", "printf", WRITE, "__vfprintf_chk"),
    VARIADIC(DPRINTF_CHK, "__dprintf_chk", "dprintf", WRITE, "__vdprintf_chk"),
    VARIADIC(FSCANF, "fscanf", "fscanf", READ, "vfscanf"),
    VARIADIC(SCANF, "scanf", "scanf", READ, "vfscanf"),
    VARIADIC(FSCANF_C99, "__isoc99_fscanf", "fscanf", READ, "__isoc99_vfscanf"),
    VARIADIC(SCANF_C99, "__isoc99_scanf", "scanf", READ, "__isoc99_vfscanf"),
    VARIADIC(FSCANF_C23, "__isoc23_fscanf", "fscanf", READ, "__isoc23_vfscanf"),
    VARIADIC(SCANF_C23, "__isoc23_scanf", "scanf", READ, "__isoc23_vfscanf"),
    PRINTS("vfprintf", "vfprintf", 0),
    PRINTS("__vfprintf_chk", "vfprintf", 0),
    PRINTS("vprintf", "vprintf", STANDARD_OUTPUT),
    PRINTS("__vprintf_chk", "vprintf", STANDARD_OUTPUT),
    FULL_ROW("vdprintf", "vdprintf", on_print_to_descriptor, WRITE, 0, 0, NO_BYTES),
    FULL_ROW("__vdprintf_chk", "vdprintf", on_print_to_descriptor, WRITE, 0, 0, NO_BYTES),
    SCANS("vfscanf", "vfscanf", 0),
    SCANS("__isoc99_vfscanf", "vfscanf", 0),
    SCANS("__isoc23_vfscanf", "vfscanf", 0),
    SCANS("vscanf", "vscanf", STANDARD_INPUT),
    SCANS("__isoc99_vscanf", "vscanf", STANDARD_INPUT),
    SCANS("__isoc23_vscanf", "vscanf", STANDARD_INPUT),
    WITH_UNLOCKED("fwrite", WRITE, 3, ITEMS),
    WITH_UNLOCKED("fputs", WRITE, 1, TEXT_GIVEN),
    WITH_UNLOCKED("fputc", WRITE, 1, CHARACTER),
    WITH_UNLOCKED("putc", WRITE, 1, CHARACTER),
    WITH_UNLOCKED("putchar", WRITE, STANDARD_OUTPUT, CHARACTER),
    ROW("puts", "puts", WRITE, STANDARD_OUTPUT, LINE_GIVEN),
    ROW("_IO_putc", "putc", WRITE, 1, CHARACTER),
    ROW("__overflow", "putc", WRITE, 0, CHARACTER),
    WITH_UNLOCKED("fread", READ, 3, ITEMS),
    ROW("__fread_chk", "fread", READ, 4, CHECKED_ITEMS),
    ROW("__fread_unlocked_chk", "fread", READ, 4, CHECKED_ITEMS),
    WITH_UNLOCKED("fgets", READ, 2, TEXT_RETURNED),
    ROW("__fgets_chk", "fgets", READ, 3, TEXT_RETURNED),
    ROW("__fgets_unlocked_chk", "fgets", READ, 3, TEXT_RETURNED),
    WITH_UNLOCKED("fgetc", READ, 0, CHARACTER),
    WITH_UNLOCKED("getc", READ, 0, CHARACTER),
    WITH_UNLOCKED("getchar", READ, STANDARD_INPUT, CHARACTER),
    ROW("_IO_getc", "getc", READ, 0, CHARACTER),
    ROW("__uflow", "getc", READ, 0, CHARACTER),
    ROW("getline", "getline", READ, 2, RESULT_SIZE),
    ROW("getdelim", "getdelim", READ, 3, RESULT_SIZE),
    ROW("__getdelim", "getline", READ, 3, RESULT_SIZE),
    FULL_ROW("ungetc", NULL, on_push_back, READ, 0, 1, NO_BYTES),
    WITH_UNLOCKED("fflush", FLUSH, 0, NO_BYTES),
    ROW("fseek", "fseek", SEEK, 0, NO_BYTES),
    ROW("fseeko", "fseeko", SEEK, 0, NO_BYTES),
    ROW("fseeko64", "fseeko", SEEK, 0, NO_BYTES),
    ROW("fsetpos", "fsetpos", SEEK, 0, NO_BYTES),
    ROW("fsetpos64", "fsetpos", SEEK, 0, NO_BYTES),
    ROW("rewind", "rewind", SEEK, 0, NO_BYTES),
    OPENS("tmpfile", on_temporary),
    OPENS("freopen", on_reopen),
    {0},
};
