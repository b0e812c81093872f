/*
 * The wrappers of libgfortran's statements. A READ or WRITE lasts from one call to another, with
 * those for the items of its list in between. The runtime could say which descriptor a unit has,
 * but only under a lock that this thread may hold. So that is learnt from its inner calls.
 */
#include <unistd.h>

#include "pmpi/sources/io/file_call.h"

/* How the argument of every statement starts, and some of its flags. */
struct fortran_parameters {
    int32_t flags, unit;
};

enum {
    IS_LIST_DIRECTED = 1 << 7,
    HAS_FORMAT = 1 << 12,
    HAS_INTERNAL_UNIT = 1 << 14,
    HAS_NAMELIST = 1 << 15,
};

enum { KNOWN_UNITS = 1024 };

/* The unit in the upper half, and its descriptor + 1. Units that share a cell are learnt anew. */
static _Atomic uint64_t units[KNOWN_UNITS];

static void set_descriptor(uint32_t unit, int descriptor)
{
    atomic_store_explicit(&units[unit % KNOWN_UNITS],
                          descriptor < 0 ? 0 : (uint64_t)unit << 32 | (descriptor + 1U),
                          memory_order_relaxed);
}

static int descriptor_of(uint32_t unit)
{
    uint64_t known = units[unit % KNOWN_UNITS];
    return known && known >> 32 == unit ? (int)known - 1 : FILE_NOT_YET_KNOWN;
}

void fortran_start(void)
{
    set_descriptor(5, STDIN_FILENO);
    set_descriptor(6, STDOUT_FILENO);
    set_descriptor(0, STDERR_FILENO);
}

static struct thunk_result on_transfer(struct thunk_call *arguments, const struct thunk *thunk)
{
    const struct fortran_parameters *parameters = (const void *)arguments->registers[0];
    struct file_thread *own = file_thread_of(thread_current());
    if (own && own->fortran_parameters) {
        own->nested_statements++;
        return thunk_jump(thunk);
    }
    if (parameters->flags & HAS_INTERNAL_UNIT)
        return thunk_jump(thunk);
    struct file_call *call = file_call_begin_thunk(
        arguments, thunk, descriptor_of(parameters->unit), FILE_CALL_STATEMENT);
    if (call) {
        call->outcome.flags = JOURNAL_FILE_BUFFERED;
        call->outcome.formats = parameters->flags & (IS_LIST_DIRECTED | HAS_FORMAT | HAS_NAMELIST);
        call->outcome.is_irregular |= !call->key.file;
        call->own->fortran_parameters = parameters;
        call->own->fortran_statement = call;
        call->own->nested_statements = 0;
    }
    return thunk_jump(thunk);
}

static struct thunk_result on_transfer_done(struct thunk_call *arguments, const struct thunk *thunk)
{
    const struct fortran_parameters *parameters = (const void *)arguments->registers[0];
    struct file_thread *own = file_thread_of(thread_current());
    if (!own || !own->fortran_parameters)
        return thunk_jump(thunk);
    uint32_t unit = parameters->unit;
    struct thunk_result result = thunk_forward(arguments, thunk, 1);
    if (own->fortran_parameters != parameters) {
        own->nested_statements -= own->nested_statements > 0;
        return result;
    }
    struct file_call *call = own->fortran_statement;
    own->fortran_parameters = NULL;
    if (unlikely(!(call->outcome.flags & JOURNAL_FILE_BUFFERED)))
        set_descriptor(unit, call->descriptor);
    file_call_end(&call);
    return result;
}

/* An OPEN with NEWUNIT sets the unit in its parameters. */
static struct thunk_result on_statement(struct thunk_call *arguments, const struct thunk *thunk)
{
    const struct fortran_parameters *parameters = (const void *)arguments->registers[0];
    unsigned operation = function_of_thunk(thunk)->operation;
    int descriptor =
        operation == JOURNAL_FILE_OPEN ? FILE_NOT_YET_KNOWN : descriptor_of(parameters->unit);
    FILE_CALL call = file_call_begin_thunk(arguments, thunk, descriptor, FILE_CALL_STATEMENT);
    if (call) {
        call->outcome.flags = operation == JOURNAL_FILE_FLUSH ? JOURNAL_FILE_BUFFERED : 0;
        call->outcome.is_irregular = true;
    }
    struct thunk_result result = thunk_forward(arguments, thunk, 1);
    set_descriptor(parameters->unit, operation == JOURNAL_FILE_CLOSE ? -1
                                     : call                          ? call->descriptor
                                                                     : descriptor);
    return result;
}

#define ROW(symbol, name, its_handler, operation)                                                  \
    FILE_FUNCTION("_gfortran_st_" symbol, "Fortran " name, operation, .handler = (its_handler))

struct file_function fortran_functions[] = {
    ROW("write", "WRITE", on_transfer, WRITE),
    ROW("write_done", "WRITE", on_transfer_done, WRITE),
    ROW("read", "READ", on_transfer, READ),
    ROW("read_done", "READ", on_transfer_done, READ),
    ROW("open", "OPEN", on_statement, OPEN),
    ROW("close", "CLOSE", on_statement, CLOSE),
    ROW("flush", "FLUSH", on_statement, FLUSH),
    ROW("rewind", "REWIND", on_statement, SEEK),
    ROW("backspace", "BACKSPACE", on_statement, SEEK),
    ROW("endfile", "ENDFILE", on_statement, SEEK),
    {0},
};
