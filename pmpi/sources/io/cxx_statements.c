/*
 * The wrappers of libstdc++'s streams of char. A stream is followed to its descriptor through the
 * layout of its classes, which has not changed since GCC 3.4. A statement's bytes are those of its
 * inner calls, corrected by what it leaves in the stream's buffer.
 */
#include <unistd.h>

#include "pmpi/sources/io/synced_streams.h"
#include "trace/base/order.h"

enum {
    BUFFER_IN_IOS = 232,
    FILE_IN_SYNCED_BUFFER = 64,
    FILE_IN_FILEBUF = 64 + sizeof(pthread_mutex_t),
    KNOWN_CLASSES = 16,
    OFFSET_BITS = 8,
};

/* How every std::streambuf starts. One that is synchronized with stdio has only null pointers. */
struct streambuf {
    const uintptr_t *table;
    const char *read_base, *read_to, *read_end, *write_base, *written_to;
};

struct statement {
    struct file_call *call;
    const struct streambuf *buffer;
    const FILE *synced; /* or NULL, if the buffer is the C++ stream's own */
    bool reads;
};

/* Where a buffer with this virtual table has its FILE, or 0 if it has none. */
static size_t find_offset_of_file(const uintptr_t *table)
{
    static const struct {
        const char *name;
        size_t offset;
    } classes[] = {
        {"St13basic_filebufIcSt11char_traitsIcEE", FILE_IN_FILEBUF},
        {"N9__gnu_cxx13stdio_filebufIcSt11char_traitsIcEEE", FILE_IN_FILEBUF},
        {"N9__gnu_cxx18stdio_sync_filebufIcSt11char_traitsIcEEE", FILE_IN_SYNCED_BUFFER},
    };
    const char *const *type = (const char *const *)table[-1]; /* NULL under -fno-rtti */
    for (size_t i = 0; type && i < COUNT_OF(classes); i++)
        if (strcmp(type[1], classes[i].name) == 0)
            return classes[i].offset;
    return 0;
}

STREAM_INLINE const struct streambuf *buffer_of(const char *stream)
{
    const char *ios = stream + (*(const ptrdiff_t *const *)stream)[-3];
    return *(const struct streambuf *const *)(ios + BUFFER_IN_IOS);
}

STREAM_INLINE size_t offset_of_file(const struct streambuf *buffer)
{
    static _Atomic uintptr_t known[KNOWN_CLASSES]; /* a virtual table, and that offset */
    if (!buffer)
        return 0;
    const uintptr_t *table = buffer->table;
    _Atomic uintptr_t *cell =
        &known[path_key(0, (uintptr_t)table) / (UINT64_MAX / KNOWN_CLASSES + 1)];
    uintptr_t entry = *cell;
    if (unlikely(entry >> OFFSET_BITS != (uintptr_t)table))
        *cell = entry = (uintptr_t)table << OFFSET_BITS | find_offset_of_file(table);
    return entry % (1 << OFFSET_BITS);
}

STREAM_INLINE struct filebuf_state *state_of(const struct file_call *call)
{
    return (unsigned)call->descriptor < DESCRIPTORS_MOST ? &descriptors[call->descriptor].filebuf
                                                         : NULL;
}

void cxx_after_system_call(struct file_call *call, const uintptr_t *arguments)
{
    struct filebuf_state *state = state_of(call);
    uint64_t *bytes = &call->outcome.bytes;
    unsigned operation = call->key.function->operation;
    if (!state)
        return;
    if (operation == JOURNAL_FILE_WRITE) {
        uint64_t unwritten = state->unwritten, counted = earlier(*bytes, unwritten);
        *bytes -= counted;
        state->unwritten = unwritten - counted;
    } else if (operation == JOURNAL_FILE_READ && call->kind != FILE_CALL_INNER) {
        *bytes += state->unread; /* code that is not wrapped has used up the buffer */
        state->unread = 0;
    } else if (operation == JOURNAL_FILE_SEEK && (arguments[1] || (int)arguments[2] != SEEK_CUR)) {
        state->unread = 0; /* unlike tellg(), that drops the buffer */
    }
}

STREAM_INLINE struct statement begin(struct file_function *function, struct call_origin origin,
                                     const void *stream, bool reads)
{
    const struct streambuf *buffer = buffer_of(stream);
    size_t offset = offset_of_file(buffer);
    const FILE *file = offset ? *(const FILE *const *)((const char *)buffer + offset) : NULL;
    const FILE *synced = offset == FILE_IN_SYNCED_BUFFER ? file : NULL;
    int descriptor = descriptor_of_stream(file);
    struct file_call *call = descriptor < 0
                                 ? NULL
                                 : file_call_begin(function, origin, descriptor,
                                                   JOURNAL_INTERFACE_CXX, FILE_CALL_STATEMENT);
    if (call) {
        call->outcome.flags = JOURNAL_FILE_BUFFERED;
        call->outcome.formats = function->traits & FILE_FORMATS;
        if (synced)
            synced_statement_begin(call, synced, reads);
    }
    return (struct statement){call, buffer, synced, reads};
}

STREAM_INLINE uint64_t bytes_between(const char *first, const char *last)
{
    return first && last > first ? last - first : 0;
}

STREAM_INLINE void end(const struct statement *statement)
{
    struct file_call *call = statement->call;
    const struct streambuf *buffer = statement->buffer;
    if (!call)
        return;
    struct filebuf_state *state = state_of(call);
    if (statement->synced) {
        synced_statement_end(call, statement->synced, statement->reads);
    } else if (state && statement->reads) {
        uint64_t uncounted = state->unread + call->outcome.bytes;
        uint64_t unread = earlier(uncounted, bytes_between(buffer->read_to, buffer->read_end));
        call->outcome.bytes = uncounted - unread;
        state->unread = unread;
    } else if (state) {
        uint64_t unwritten = bytes_between(buffer->write_base, buffer->written_to);
        file_call_add_bytes(call, unwritten - earlier(unwritten, state->unwritten), false);
        state->unwritten = unwritten;
    }
    file_call_end(&call);
}

/* It also ends if an exception passes through. */
#define STATEMENT const struct statement __attribute__((cleanup(end)))

static struct thunk_result on_statement(struct thunk_call *arguments, const struct thunk *thunk)
{
    struct file_function *function = function_of_thunk(thunk);
    STATEMENT statement = begin(function, file_origin(arguments), (void *)arguments->registers[0],
                                function->operation == JOURNAL_FILE_READ);
    return statement.call ? thunk_forward(arguments, thunk, THUNK_SHORT) : thunk_jump(thunk);
}

/*
 * After a system call every return is mispredicted, so what writes has a wrapper in place of a
 * thunk. A row with several symbols uses it for the first.
 */
#define EACH_OUTPUT(X)                                                                             \
    X(INT, "_ZNSolsEi", "operator<<", WRITE, FILE_FORMATS)                                         \
    X(UNSIGNED, "_ZNSolsEj", "operator<<", WRITE, FILE_FORMATS)                                    \
    X(LONG, "_ZNSo9_M_insertIlEERSoT_", "operator<<", WRITE, FILE_FORMATS)                         \
    X(UNSIGNED_LONG, "_ZNSo9_M_insertImEERSoT_", "operator<<", WRITE, FILE_FORMATS)                \
    X(TEXT, "_ZSt16__ostream_insertIcSt11char_traitsIcEE*", "operator<<", WRITE, 0)                \
    X(TEXT_OPERATOR, "_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_*", "operator<<", WRITE, \
      0)                                                                                           \
    X(ENDL, "_ZSt4endlIcSt11char_traitsIcEE*", "std::endl", WRITE, 0)                              \
    X(PUT, "_ZNSo3putEc", "ostream::put", WRITE, 0)                                                \
    X(WRITE, "_ZNSo5writeEPKcl", "ostream::write", WRITE, 0)                                       \
    X(FLUSH, "_ZNSo5flushEv", "ostream::flush", FLUSH, 0)

/* The rows with a wrapper come first. */
#define ROW_NUMBER(row, ...) ROW_##row,
enum {
    EACH_OUTPUT(ROW_NUMBER) ROW_DOUBLE,
    ROW_LONG_DOUBLE,
    ROW_FLOAT_OPERATOR,
    ROW_DOUBLE_OPERATOR,
    ROW_LONG_OPERATOR
};

static OUT_OF_LINE void *output(void *stream, uintptr_t second, uintptr_t third,
                                struct file_function *function, struct call_origin origin)
{
    STATEMENT statement = begin(function, origin, stream, false);
    (void)statement;
    return ((void *(*)(void *, uintptr_t, uintptr_t))function->next)(stream, second, third);
}

#define OUTPUT_WRAPPER(row, ...)                                                                   \
    static void *wrap_##row(void *stream, uintptr_t second, uintptr_t third)                       \
    {                                                                                              \
        return output(stream, second, third, &cxx_functions[ROW_##row], CALL_ORIGIN);              \
    }

EACH_OUTPUT(OUTPUT_WRAPPER)

/* No thunk can pass on a floating-point argument. */
#define FLOATING_WRAPPER(row, type)                                                                \
    static void *wrap_##row(void *stream, type value)                                              \
    {                                                                                              \
        struct file_function *function = &cxx_functions[ROW_##row];                                \
        STATEMENT statement = begin(function, CALL_ORIGIN, stream, false);                         \
        (void)statement;                                                                           \
        return ((void *(*)(void *, type))function->next)(stream, value);                           \
    }

FLOATING_WRAPPER(DOUBLE, double)
FLOATING_WRAPPER(LONG_DOUBLE, long double)
FLOATING_WRAPPER(FLOAT_OPERATOR, float)
FLOATING_WRAPPER(DOUBLE_OPERATOR, double)
FLOATING_WRAPPER(LONG_OPERATOR, long double)

#define FLOATING(row, symbol)                                                                      \
    [ROW_##row] = FILE_FUNCTION(symbol, "operator<<", WRITE, .traits = FILE_FORMATS,               \
                                .wrapper = (void *)wrap_##row)
#define ROW(symbol, name, operation, its_traits)                                                   \
    FILE_FUNCTION(symbol, name, operation, .handler = on_statement, .traits = (its_traits))
#define OUTPUT(row, symbol, name, operation, its_traits)                                           \
    [ROW_##row] = FILE_FUNCTION(symbol, name, operation, .handler = on_statement,                  \
                                .traits = (its_traits), .wrapper = (void *)wrap_##row),
#define INSERTS(symbol) ROW(symbol, "operator<<", WRITE, FILE_FORMATS)
#define INSERTS_TYPE(type) INSERTS("_ZNSolsE" type), INSERTS("_ZNSo9_M_insertI" type "EERSoT_")

struct file_function cxx_functions[] = {
    EACH_OUTPUT(OUTPUT) /* with its comma */
    FLOATING(DOUBLE, "_ZNSo9_M_insertIdEERSoT_"),
    FLOATING(LONG_DOUBLE, "_ZNSo9_M_insertIeEERSoT_"),
    FLOATING(FLOAT_OPERATOR, "_ZNSolsEf"),
    FLOATING(DOUBLE_OPERATOR, "_ZNSolsEd"),
    FLOATING(LONG_OPERATOR, "_ZNSolsEe"),
    INSERTS_TYPE("x"),
    INSERTS_TYPE("y"),
    INSERTS_TYPE("b"),
    INSERTS_TYPE("PKv"),
    INSERTS("_ZNSolsEl"),
    INSERTS("_ZNSolsEm"),
    INSERTS("_ZNSolsEs"),
    INSERTS("_ZNSolsEt"),
    ROW("_ZNSi10_M_extractI*", "operator>>", READ, FILE_FORMATS),
    ROW("_ZNSirsER*", "operator>>", READ, FILE_FORMATS),
    ROW("_ZStrsIcSt11char_traitsIcESaIcEERSt13basic_istream*", "operator>>", READ, 0),
    ROW("_ZStrsIcSt11char_traitsIcEERSt13basic_istreamIT_T0_ES6_RS3_", "operator>>", READ, 0),
    ROW("_ZStrsIcSt11char_traitsIcEERSt13basic_istreamIT_T0_ES6_PS3_", "operator>>", READ, 0),
    ROW("_ZSt17__istream_extractRSiPcl", "operator>>", READ, 0),
    ROW("_ZNSi3getE*", "istream::get", READ, 0),
    ROW("_ZNSi4peekEv", "istream::peek", READ, 0),
    ROW("_ZNSi6ignoreE*", "istream::ignore", READ, 0),
    ROW("_ZNSi8readsomeEPcl", "istream::readsome", READ, 0),
    ROW("_ZNSi4readEPcl", "istream::read", READ, 0),
    ROW("_ZNSi7getlineEPcl*", "istream::getline", READ, 0),
    ROW("_ZSt7getlineIcSt11char_traitsIcESaIcEERSt13basic_istream*", "std::getline", READ, 0),
    {0},
};
