/* The wrappers of the functions that work on descriptors. */
#include <sys/syscall.h>

#include "pmpi/sources/io/file_open.h"

static struct thunk_result on_descriptor(struct thunk_call *arguments, const struct thunk *thunk)
{
    FILE_CALL call =
        file_call_begin_thunk(arguments, thunk, (int)arguments->registers[0], FILE_CALL_PLAIN);
    if (!call)
        return thunk_jump(thunk);
    struct thunk_result result = thunk_forward(arguments, thunk, THUNK_SHORT);
    if (function_of_thunk(thunk)->operation <= JOURNAL_FILE_WRITE && (ssize_t)result.value > 0)
        call->outcome.bytes = result.value;
    if (interface_of_thunk(thunk) == JOURNAL_INTERFACE_CXX)
        cxx_after_system_call(call, arguments->registers);
    else if (interface_of_thunk(thunk) == JOURNAL_INTERFACE_FORTRAN &&
             descriptor_has_fortran_bytes(call->descriptor))
        call->outcome.bytes = 0;
    return result;
}

/*
 * After a system call every return is mispredicted, and a thunk has two more than a wrapper. So the
 * most frequent functions have both. Their rows come first.
 */
#define EACH_FREQUENT(X)                                                                           \
    X(read, "read", READ)                                                                          \
    X(__read_chk, "read", READ)                                                                    \
    X(pread, "pread", READ)                                                                        \
    X(pread64, "pread", READ)                                                                      \
    X(__pread_chk, "pread", READ)                                                                  \
    X(__pread64_chk, "pread", READ)                                                                \
    X(readv, "readv", READ)                                                                        \
    X(preadv, "preadv", READ)                                                                      \
    X(preadv64, "preadv", READ)                                                                    \
    X(write, "write", WRITE)                                                                       \
    X(pwrite, "pwrite", WRITE)                                                                     \
    X(pwrite64, "pwrite", WRITE)                                                                   \
    X(writev, "writev", WRITE)                                                                     \
    X(pwritev, "pwritev", WRITE)                                                                   \
    X(pwritev64, "pwritev", WRITE)                                                                 \
    X(lseek, "lseek", SEEK)                                                                        \
    X(lseek64, "lseek", SEEK)

#define ROW_NUMBER(symbol, name, operation) ROW_##symbol,
enum { EACH_FREQUENT(ROW_NUMBER) ROW_OPEN, ROW_OPEN64, ROW_CLOSE };

/* All arguments are in registers, so a function ignores those that it does not have. */
#define TRANSFER_WRAPPER(symbol, name, operation)                                                  \
    static ssize_t wrap_##symbol(int descriptor, void *data, size_t size, size_t fourth,           \
                                 size_t fifth)                                                     \
    {                                                                                              \
        struct file_function *function = &posix_functions[ROW_##symbol];                           \
        FILE_CALL call = file_call_begin(function, CALL_ORIGIN, descriptor,                        \
                                         JOURNAL_INTERFACE_POSIX, FILE_CALL_PLAIN);                \
        ssize_t result =                                                                           \
            ((__typeof__(wrap_##symbol) *)function->next)(descriptor, data, size, fourth, fifth);  \
        if (JOURNAL_FILE_##operation != JOURNAL_FILE_SEEK && call && result > 0)                   \
            call->outcome.bytes = result;                                                          \
        return result;                                                                             \
    }

EACH_FREQUENT(TRANSFER_WRAPPER)

static struct thunk_result on_open(struct thunk_call *arguments, const struct thunk *thunk)
{
    struct file_opening opening = {.path = (const char *)arguments->registers[0],
                                   .flags = (int)arguments->registers[1]};
    return file_open_by_thunk(arguments, thunk, &opening);
}

static struct thunk_result on_open_at(struct thunk_call *arguments, const struct thunk *thunk)
{
    struct file_opening opening = {.path = (const char *)arguments->registers[1],
                                   .flags = (int)arguments->registers[2],
                                   .is_in_folder = (int)arguments->registers[0] != AT_FDCWD};
    return file_open_by_thunk(arguments, thunk, &opening);
}

#define OPEN_WRAPPER(row)                                                                          \
    static int wrap_##row(const char *path, int flags, mode_t mode)                                \
    {                                                                                              \
        struct file_function *function = &posix_functions[ROW_##row];                              \
        const struct file_opening opening = {                                                      \
            function->next, {(uintptr_t)path, flags, mode}, path, .flags = flags};                 \
        return (int)file_open(function, CALL_ORIGIN, JOURNAL_INTERFACE_POSIX, &opening);           \
    }

OPEN_WRAPPER(OPEN)
OPEN_WRAPPER(OPEN64)

STREAM_INLINE struct file_call *begin_close(struct file_function *function,
                                            struct call_origin origin, int descriptor,
                                            enum journal_interface interface)
{
    bool is_own = !(recorder.modes & FILE_UNRECORDED_MODES) &&
                  file_thread_has_descriptors(file_thread_of(thread_current()));
    struct file_call *call =
        is_own ? file_call_begin(function, origin, descriptor, interface, FILE_CALL_PLAIN) : NULL;
    /* Before, since another thread may then get that number at once. */
    descriptor_forget(descriptor);
    return call;
}

static struct thunk_result on_close(struct thunk_call *arguments, const struct thunk *thunk)
{
    FILE_CALL call = begin_close(function_of_thunk(thunk), file_origin(arguments),
                                 (int)arguments->registers[0], interface_of_thunk(thunk));
    return call ? thunk_forward(arguments, thunk, 1) : thunk_jump(thunk);
}

static int wrap_close(int descriptor)
{
    struct file_function *function = &posix_functions[ROW_CLOSE];
    FILE_CALL call = begin_close(function, CALL_ORIGIN, descriptor, JOURNAL_INTERFACE_POSIX);
    (void)call;
    return ((__typeof__(wrap_close) *)function->next)(descriptor);
}

static struct thunk_result on_duplicate(struct thunk_call *arguments, const struct thunk *thunk)
{
    struct thunk_result result = thunk_forward(arguments, thunk, THUNK_SHORT);
    descriptor_forget((int)result.value);
    return result;
}

static struct thunk_result on_vfork(struct thunk_call *arguments, const struct thunk *thunk)
{
    (void)arguments;
    struct file_thread *own = file_thread_of(thread_current());
    if (own)
        own->is_no_child = false;
    return thunk_jump(thunk);
}

/* After it, any descriptor or name may stand for another file. */
static struct thunk_result on_change(struct thunk_call *arguments, const struct thunk *thunk)
{
    struct thunk_result result = thunk_forward(arguments, thunk, THUNK_SHORT);
    descriptors_doubt_all();
    return result;
}

/* A link to a folder may have had that name. Programs often try it before each open, in vain. */
static struct thunk_result on_new_folder(struct thunk_call *arguments, const struct thunk *thunk)
{
    struct thunk_result result = thunk_forward(arguments, thunk, THUNK_SHORT);
    if ((int)result.value == 0)
        descriptors_doubt_all();
    return result;
}

static struct thunk_result on_system_call(struct thunk_call *arguments, const struct thunk *thunk)
{
    if ((long)arguments->registers[0] == SYS_close)
        descriptor_forget((int)arguments->registers[1]);
    return thunk_jump(thunk);
}

#define ROW(symbol, name, its_handler, operation, its_traits)                                      \
    FILE_FUNCTION(symbol, name, operation, .handler = (its_handler), .traits = (its_traits))
#define WITH_64(name, handler, operation)                                                          \
    ROW(name, name, handler, operation, 0), ROW(name "64", name, handler, operation, 0)
#define UNRECORDED(symbol, its_handler) ROW(symbol, NULL, its_handler, CLOSE, 0)
#define FREQUENT(symbol, name, operation)                                                          \
    [ROW_##symbol] = FILE_FUNCTION(#symbol, name, operation, .handler = on_descriptor,             \
                                   .wrapper = (void *)wrap_##symbol),

HOT_DATA struct file_function posix_functions[] = {
    EACH_FREQUENT(FREQUENT) /* with its comma */
        [ROW_OPEN] =
            FILE_FUNCTION("open", "open", OPEN, .handler = on_open, .wrapper = (void *)wrap_OPEN),
    [ROW_OPEN64] =
        FILE_FUNCTION("open64", "open", OPEN, .handler = on_open, .wrapper = (void *)wrap_OPEN64),
    [ROW_CLOSE] =
        FILE_FUNCTION("close", "close", CLOSE, .handler = on_close, .wrapper = (void *)wrap_close),
    ROW("preadv2", "preadv2", on_descriptor, READ, 0),
    ROW("preadv64v2", "preadv2", on_descriptor, READ, 0),
    ROW("pwritev2", "pwritev2", on_descriptor, WRITE, 0),
    ROW("pwritev64v2", "pwritev2", on_descriptor, WRITE, 0),
    ROW("fsync", "fsync", on_descriptor, FLUSH, FILE_SYNCS),
    ROW("fdatasync", "fdatasync", on_descriptor, FLUSH, FILE_SYNCS),
    ROW("syncfs", "syncfs", on_descriptor, FLUSH, FILE_SYNCS),
    ROW("ftruncate", "ftruncate", on_descriptor, SEEK, FILE_ONLY_INNER),
    ROW("ftruncate64", "ftruncate", on_descriptor, SEEK, FILE_ONLY_INNER),
    WITH_64("openat", on_open_at, OPEN),
    WITH_64("creat", on_open, OPEN),
    ROW("__open_2", "open", on_open, OPEN, 0),
    ROW("__open64_2", "open", on_open, OPEN, 0),
    ROW("__openat_2", "openat", on_open_at, OPEN, 0),
    ROW("__openat64_2", "openat", on_open_at, OPEN, 0),
    WITH_64("mkstemp", on_open, OPEN),
    WITH_64("mkostemp", on_open, OPEN),
    WITH_64("mkstemps", on_open, OPEN),
    WITH_64("mkostemps", on_open, OPEN),
    UNRECORDED("dup", on_duplicate),
    UNRECORDED("dup2", on_duplicate),
    UNRECORDED("dup3", on_duplicate),
    UNRECORDED("close_range", on_change),
    UNRECORDED("closefrom", on_change),
    UNRECORDED("chdir", on_change),
    UNRECORDED("fchdir", on_change),
    UNRECORDED("rename", on_change),
    UNRECORDED("renameat", on_change),
    UNRECORDED("renameat2", on_change),
    UNRECORDED("symlink", on_change),
    UNRECORDED("symlinkat", on_change),
    UNRECORDED("mkdir", on_new_folder),
    UNRECORDED("mkdirat", on_new_folder),
    UNRECORDED("vfork", on_vfork),
    UNRECORDED("clone", on_vfork),
    UNRECORDED("syscall", on_system_call),
    {0},
};
