/*
 * The wrappers of libgfortran's statements. A READ or WRITE lasts from one call to another, with
 * those for the items of its list in between. Its bytes are how far it moves its unit. That can be
 * read only under the unit's lock, so the runtime's locking is wrapped too. Where the unit cannot
 * be read, its descriptor and bytes are those of the statement's inner calls.
 */
#include <unistd.h>

#include "pmpi/sources/io/file_call.h"
#include "pmpi/sources/io/fortran_units.h"

/* The argument of a READ or WRITE, and some of its flags. Every statement's has the first two. */
struct fortran_parameters {
    int32_t flags, unit;
    char before_record[40];
    int64_t record;
    char before_position[96];
    int64_t position;
};

enum {
    OUTCOME = 3,
    OUTCOME_ERROR = 1,
    IS_LIST_DIRECTED = 1 << 7,
    HAS_RECORD = 1 << 9,
    HAS_FORMAT = 1 << 12,
    HAS_INTERNAL_UNIT = 1 << 14,
    HAS_NAMELIST = 1 << 15,
    HAS_POSITION = 1 << 17,
};

enum { KNOWN_UNITS = 1024, LONGEST_RECORD_MARKER = 8 };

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

STREAM_INLINE struct fortran_transfer *open_transfer(void)
{
    struct file_thread *own = file_thread_of(thread_current());
    return own && own->fortran.parameters && own->fortran.runtime ? &own->fortran : NULL;
}

STREAM_INLINE int64_t position_of(const struct fortran_transfer *transfer)
{
    return fortran_unit_position(transfer->runtime, transfer->unit, transfer->is_formatted);
}

STREAM_INLINE void take_unit(struct fortran_transfer *transfer, const struct fortran_unit *unit)
{
    struct file_call *call = transfer->call;
    int descriptor = fortran_unit_descriptor(transfer->runtime, unit);
    if (unlikely(descriptor != call->descriptor) && !(recorder.modes & RECORDER_OFF)) {
        set_descriptor(unit->number, descriptor);
        call->descriptor = descriptor;
        call->key.file = descriptor_file(descriptor, JOURNAL_INTERFACE_FORTRAN);
        call->outcome.is_irregular = true;
    }
    if ((unsigned)descriptor < DESCRIPTORS_MOST)
        descriptors[descriptor].has_fortran_bytes = unit->stream->buffer;
    transfer->unit = unit;
}

/* Only under the lock. The unit may be open only once the statement has begun. */
STREAM_INLINE bool has_unit(struct fortran_transfer *transfer)
{
    if (transfer->unit || !transfer->is_measured)
        return transfer->unit;
    const struct fortran_unit *unit = fortran_unit_of_lock(transfer->runtime, transfer->lock);
    enum fortran_unit_state state = fortran_unit_state(
        transfer->runtime, unit, transfer->parameters->unit, transfer->is_formatted);
    if (state == FORTRAN_UNIT_NOT_OPEN)
        return false;
    transfer->is_measured = state == FORTRAN_UNIT_READABLE;
    if (transfer->is_measured)
        take_unit(transfer, unit);
    return transfer->is_measured;
}

/* The first lock that a statement takes, other than the runtime's static ones, is its unit's. */
STREAM_INLINE void after_lock(const pthread_mutex_t *lock)
{
    struct fortran_transfer *transfer = open_transfer();
    if (!transfer || transfer->lock || transfer->is_ending ||
        address_range_holds(transfer->runtime->range, (uintptr_t)lock, 1))
        return;
    transfer->lock = lock;
    transfer->unit = NULL;
    transfer->is_measured = true;
    transfer->start = has_unit(transfer) ? position_of(transfer) : 0;
}

/* What the statement has moved its unit by, without the distance to its first item. */
STREAM_INLINE int64_t find_advance(const struct fortran_transfer *transfer,
                                   const struct fortran_unit *unit)
{
    const struct fortran_parameters *parameters = transfer->parameters;
    int64_t start = transfer->start, end = position_of(transfer);
    bool has_record = parameters->flags & HAS_RECORD;
    if (parameters->flags & (HAS_RECORD | HAS_POSITION)) {
        if ((parameters->flags & OUTCOME) == OUTCOME_ERROR)
            return 0;
        start = !unit->stream->buffer ? 0
                : has_record          ? (parameters->record - 1) * unit->record_length
                                      : parameters->position - 1;
    }
    /* Without a buffer, this is what an earlier statement has read ahead. */
    if (start < 0 && unit->is_writing)
        start = 0;
    /* The rest of a record is skipped, not read. */
    if (transfer->items_end >= 0 &&
        end - transfer->items_end > (has_record ? 0 : LONGEST_RECORD_MARKER))
        end = transfer->items_end;
    return end - start;
}

/* The statement of a derived type releases the lock too, though the outer one goes on. */
STREAM_INLINE void before_unlock(const pthread_mutex_t *lock)
{
    struct fortran_transfer *transfer = open_transfer();
    if (!transfer || transfer->lock != lock || transfer->nested)
        return;
    if (transfer->is_ending && has_unit(transfer)) {
        uint64_t *bytes = &transfer->call->outcome.bytes;
        int64_t moved = find_advance(transfer, transfer->unit) +
                        (transfer->unit->stream->buffer ? 0 : (int64_t)*bytes);
        *bytes = moved > 0 ? moved : 0;
    }
    transfer->lock = NULL;
}

enum { LOCK, TRY_LOCK, UNLOCK, LOCKING_FUNCTIONS };

typedef int locking_function(pthread_mutex_t *lock);
static locking_function *next_locking[LOCKING_FUNCTIONS];

STREAM_INLINE int take_lock(unsigned function, pthread_mutex_t *lock)
{
    int error = next_locking[function](lock);
    if (!error)
        after_lock(lock);
    return error;
}

static int wrap_lock(pthread_mutex_t *lock)
{
    return take_lock(LOCK, lock);
}

static int wrap_try_lock(pthread_mutex_t *lock)
{
    return take_lock(TRY_LOCK, lock);
}

static int wrap_unlock(pthread_mutex_t *lock)
{
    before_unlock(lock);
    return next_locking[UNLOCK](lock);
}

static unsigned find_locking(const char *name)
{
    static const char *const names[] = {[LOCK] = "pthread_mutex_lock",
                                        [TRY_LOCK] = "pthread_mutex_trylock",
                                        [UNLOCK] = "pthread_mutex_unlock"};
    unsigned function = 0;
    while (function < LOCKING_FUNCTIONS && strcmp(name, names[function]) != 0)
        function++;
    return function;
}

static bool is_locking(const char *name)
{
    return find_locking(name) < LOCKING_FUNCTIONS;
}

static void *wrap_locking(const struct import *import)
{
    static locking_function *const wrappers[] = {
        [LOCK] = wrap_lock, [TRY_LOCK] = wrap_try_lock, [UNLOCK] = wrap_unlock};
    unsigned function = find_locking(import->name);
    if (function == LOCKING_FUNCTIONS)
        return NULL;
    if (!next_locking[function])
        next_locking[function] = (locking_function *)import->target;
    return (void *)next_locking[function] == import->target ? (void *)wrappers[function] : NULL;
}

void fortran_start(void)
{
    static struct rebinder locking = {
        .wants = is_locking, .replace = wrap_locking, .admits = fortran_runtime_add};
    rebind_add(&locking);
    set_descriptor(5, STDIN_FILENO);
    set_descriptor(6, STDOUT_FILENO);
    set_descriptor(0, STDERR_FILENO);
}

/*
 * Whether a statement of a function in another's list is an operation of its own. One on the same
 * unit is the I/O of a derived type, and moves the unit for the outer one.
 */
static bool is_apart(const struct file_thread *own, const struct fortran_parameters *parameters)
{
    return !own->fortran.has_outer && parameters->unit != own->fortran.parameters->unit;
}

static struct thunk_result on_transfer(struct thunk_call *arguments, const struct thunk *thunk)
{
    const struct fortran_parameters *parameters = (const void *)arguments->registers[0];
    struct file_thread *own = file_thread_of(thread_current());
    bool is_nested = own && own->fortran.parameters;
    struct file_call *call = NULL;
    if (!(parameters->flags & HAS_INTERNAL_UNIT) &&
        (likely(!is_nested) || is_apart(own, parameters)))
        call = file_call_begin_thunk(arguments, thunk, descriptor_of(parameters->unit),
                                     FILE_CALL_STATEMENT);
    if (!call && is_nested)
        own->fortran.nested++;
    if (call) {
        call->outcome.flags = JOURNAL_FILE_BUFFERED;
        call->outcome.formats = parameters->flags & (IS_LIST_DIRECTED | HAS_FORMAT | HAS_NAMELIST);
        call->outcome.is_irregular |= !call->key.file;
        struct fortran_transfer *transfer = &call->own->fortran;
        transfer->has_outer = is_nested && transfer->parameters;
        if (unlikely(transfer->has_outer)) {
            own->outer_fortran = *transfer;
            own->outer_fortran.has_outer = false;
        }
        transfer->call = call;
        transfer->nested = 0;
        transfer->runtime = fortran_runtime_of(thunk->target);
        transfer->lock = NULL;
        transfer->items_end = -1;
        transfer->is_formatted = call->outcome.formats;
        transfer->is_ending = false;
        transfer->parameters = parameters;
    }
    return thunk_jump(thunk);
}

static struct thunk_result on_transfer_done(struct thunk_call *arguments, const struct thunk *thunk)
{
    const struct fortran_parameters *parameters = (const void *)arguments->registers[0];
    struct file_thread *own = file_thread_of(thread_current());
    if (!own || !own->fortran.parameters)
        return thunk_jump(thunk);
    struct fortran_transfer *transfer = &own->fortran;
    if (transfer->parameters != parameters) {
        struct thunk_result result = thunk_forward(arguments, thunk, 1);
        transfer->nested -= transfer->nested > 0;
        return result;
    }
    uint32_t unit = parameters->unit;
    struct file_call *call = transfer->call;
    if (function_of_thunk(thunk)->operation == JOURNAL_FILE_READ && !transfer->is_formatted &&
        transfer->lock && has_unit(transfer))
        transfer->items_end = position_of(transfer);
    transfer->is_ending = true;
    struct thunk_result result = thunk_forward(arguments, thunk, 1);
    if (transfer->parameters != parameters)
        return result;
    transfer->parameters = NULL;
    if (unlikely(!(call->outcome.flags & JOURNAL_FILE_BUFFERED)))
        set_descriptor(unit, call->descriptor);
    file_call_end(&call);
    if (unlikely(transfer->has_outer))
        *transfer = own->outer_fortran;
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
