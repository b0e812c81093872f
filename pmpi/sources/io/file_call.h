/*
 * One operation on a file, from its wrapper's first line to its last. Its FILE_CALL is written at
 * once, so that a thread that hangs or is killed shows where. If it then proves to be one of a run
 * of short ones, the record is taken back and it is added to a total.
 *
 * A statement is an operation of Fortran or C++. The calls that its runtime makes for it are inner
 * ones: they give it their bytes and their time, and have no records.
 */
#ifndef MPITRACE_SOURCES_IO_FILE_CALL_H
#define MPITRACE_SOURCES_IO_FILE_CALL_H

#include "pmpi/record/source.h"
#include "pmpi/record/tentative.h"
#include "pmpi/sources/io/descriptors.h"
#include "pmpi/sources/io/file_totals.h"
#include "trace/base/array.h"

/* In place of a descriptor: the operation will show which it is. */
enum { FILE_NOT_YET_KNOWN = -100 };

enum {
    FILE_MOST_OPEN_CALLS = 3,
    FILE_PATH_KEY = 1 << 20 /* beyond the numbers of MPI's functions */
};

enum file_call_kind { FILE_CALL_PLAIN, FILE_CALL_STATEMENT, FILE_CALL_INNER };

/* What the wrapper tells of the outcome. All is zero at first. */
struct file_outcome {
    uint64_t bytes;
    uint64_t ended;        /* or zero, if it lasts until file_call_end() */
    uint64_t system_ticks; /* of its inner calls */
    uint8_t flags;         /* journal_file_flags, without SYNCED */
    bool formats;          /* its time outside inner calls went into that */
    bool ends_in_system;   /* `system_ticks` has subtracted when the last of those began */
    bool is_irregular;     /* it cannot be folded at the site at which it began */
    bool is_interrupted;   /* another operation lay in it, so only its inner calls' time is sure */
    bool is_postponed;     /* its FILE_CALL was taken back, until the operation in it has ended */
    bool is_late;          /* it had begun before file_call_begin() */
};

struct file_call {
    struct file_outcome outcome;
    struct file_site_key key;
    struct file_site *site;
    struct thread *thread;
    struct file_thread *own;
    uint64_t began;
    struct call_origin origin;
    int descriptor;
    uint8_t kind, interface;
    struct tentative record;
};

/* A READ or WRITE of Fortran. */
struct fortran_transfer {
    const struct fortran_parameters *parameters; /* its argument, or NULL if none is open */
    struct file_call *call;
    unsigned nested;                 /* statements in it that are no operations of their own */
    struct fortran_runtime *runtime; /* NULL if its unit cannot be read */
    const pthread_mutex_t *lock;     /* the unit's, while that is held */
    const struct fortran_unit *unit; /* once it is known to be open and readable */
    int64_t start, items_end;        /* the unit's positions */
    bool is_formatted, is_measured, is_ending, has_outer;
};

struct file_thread {
    unsigned depth;    /* how many of `calls` are open */
    bool is_forwarded; /* the last is in the wrapped function, so nothing here is being changed */
    bool puts_totals;  /* it is writing them outside any operation */
    bool is_no_child;  /* it was seen not to be a child of vfork(), and has not called that since */
    /* For the heartbeat, which names the file of an open that hangs. */
    uintptr_t opening; /* the path that the last call was given, or 0 */
    unsigned opens;
    struct file_call calls[FILE_MOST_OPEN_CALLS];
    struct fortran_transfer fortran;
    const FILE *synced;        /* through which the C++ statement in calls[0] writes, or NULL */
    unsigned streak;           /* short operations with no other record between them */
    const uint8_t *streak_end; /* the stream's cursor after the last */
    struct file_totals totals;
    struct fortran_transfer outer_fortran; /* the one whose list has led to `fortran`, if any */
    struct opened_name opened[OPENED_NAMES];
};

struct file_thresholds {
    uint64_t short_ticks; /* an operation that takes less may be folded */
    uint64_t total_ticks; /* how long totals are added to before they are written */
};

extern __attribute__((visibility("hidden"))) struct source io_source;
extern __attribute__((visibility("hidden"))) struct file_thresholds file_thresholds;

enum {
    FILE_UNRECORDED_MODES = RECORDER_WAITING | RECORDER_PAUSED | RECORDER_STOPPED | RECORDER_OFF
};

struct file_call_request {
    struct file_function *function;
    struct call_origin origin;
    int descriptor;
    uint8_t interface, kind;
};

struct file_call *file_call_begin_slowly(struct file_function *function, struct call_origin origin,
                                         int descriptor, enum journal_interface interface,
                                         enum file_call_kind kind);
void file_call_end_slowly(struct file_call *call);

STREAM_INLINE struct file_thread *file_thread_of(const struct thread *thread)
{
    return thread ? source_find_state(&io_source, thread) : NULL;
}

/* MPI_Finalize on another thread reads this. Once it is false, test for RECORDER_OFF. */
STREAM_INLINE void file_thread_set_forwarded(struct file_thread *own, bool is_forwarded)
{
    __atomic_store_n(&own->is_forwarded, is_forwarded, __ATOMIC_RELEASE);
    atomic_signal_fence(memory_order_seq_cst);
}

STREAM_INLINE struct file_call *file_call_push(struct file_thread *own, unsigned depth,
                                               const struct file_call_request *request)
{
    struct file_call *call = &own->calls[depth];
    call->outcome = (struct file_outcome){0};
    call->origin.return_address = request->origin.return_address;
    call->origin.stack_pointer = request->origin.stack_pointer;
    call->descriptor = request->descriptor;
    call->kind = request->kind;
    call->interface = request->interface;
    /* A signal handler, and MPI_Finalize on another thread, see the call only once it is whole. */
    atomic_signal_fence(memory_order_seq_cst);
    own->depth = depth + 1;
    atomic_signal_fence(memory_order_seq_cst);
    return call;
}

/*
 * Returns NULL if the operation is not recorded. A signal handler's path is never known, so its
 * calls all take the slow path.
 */
STREAM_INLINE struct file_call *file_call_begin(struct file_function *function,
                                                struct call_origin origin, int descriptor,
                                                enum journal_interface interface,
                                                enum file_call_kind kind)
{
    __builtin_unwind_init(); /* a known call path looks for the caller's registers on the stack */
    struct thread *thread = thread_current();
    struct file_thread *own = file_thread_of(thread);
    if (unlikely(!own) || unlikely(recorder.modes & FILE_UNRECORDED_MODES) ||
        unlikely(thread->open_calls | thread->polled_function | own->depth |
                 (thread->has_requests & ~THREAD_HAS_TOTALS)) ||
        unlikely(guest_thread()->section))
        return file_call_begin_slowly(function, origin, descriptor, interface, kind);
    uint32_t file = descriptor_file(descriptor, interface);
    if (unlikely(!file) && descriptor != FILE_NOT_YET_KNOWN)
        return NULL;
    struct stream *stream = &thread->calls;
    const struct known_path *known =
        path_cache_find(&thread->paths, path_key_of_call(FILE_PATH_KEY, origin));
    if (unlikely(!known))
        return file_call_begin_slowly(function, origin, descriptor, interface, kind);
    struct file_site_key key = {function, known->path.site, known->path.callers, file};
    struct file_site *site = own->calls[0].site; /* most follow one at the same site */
    if (unlikely(!site) || unlikely(!file_site_has_key(site, key)))
        site = file_totals_probe(&own->totals, key);
    if (unlikely(site->generation != stream->generation) ||
        unlikely(stream->cursor > stream->limit))
        return file_call_begin_slowly(function, origin, descriptor, interface, kind);
    struct file_call *call = file_call_push(
        own, 0, &(struct file_call_request){function, origin, descriptor, interface, kind});
    if (unlikely(recorder.modes & RECORDER_OFF)) {
        own->depth = 0;
        return NULL;
    }
    call->key = key;
    call->site = site;
    tentative_begin(&call->record, thread);
    stream_repeat_late(stream, &site->call, call->began = clock_now());
    call->record.end = stream->cursor;
    file_thread_set_forwarded(own, true);
    return call;
}

STREAM_INLINE struct call_origin file_origin(const struct thunk_call *arguments)
{
    return (struct call_origin){arguments->return_address, (uintptr_t)arguments->stack};
}

STREAM_INLINE struct file_call *file_call_begin_thunk(const struct thunk_call *arguments,
                                                      const struct thunk *thunk, int descriptor,
                                                      enum file_call_kind kind)
{
    return file_call_begin(function_of_thunk(thunk), file_origin(arguments), descriptor,
                           interface_of_thunk(thunk), kind);
}

STREAM_INLINE uint64_t file_outcome_system_ticks(const struct file_outcome *outcome, uint64_t ended)
{
    return outcome->system_ticks + (unlikely(outcome->ends_in_system) ? ended : 0);
}

/* Only for an operation that was not interrupted. */
STREAM_INLINE struct file_total file_call_measure(const struct file_call *call, uint64_t ended)
{
    const struct file_outcome *outcome = &call->outcome;
    uint64_t ticks = ended - call->began;
    uint64_t system_ticks = outcome->formats ? file_outcome_system_ticks(outcome, ended) : ticks;
    uint64_t format_ticks = ticks > system_ticks ? ticks - system_ticks : 0;
    return (struct file_total){1, outcome->bytes, ticks, format_ticks, call->began, ended};
}

STREAM_INLINE void file_call_end(struct file_call *const *opened)
{
    struct file_call *call = *opened;
    if (!call)
        return;
    struct file_outcome *outcome = &call->outcome;
    struct file_thread *own = call->own;
    struct thread *thread = call->thread;
    if (unlikely(outcome->is_irregular)) {
        file_call_end_slowly(call);
        return;
    }
    uint64_t ended = clock_now();
    file_thread_set_forwarded(own, false);
    if (unlikely(!own->totals.used) || unlikely(recorder.modes & RECORDER_OFF) ||
        unlikely(ended - call->began >= file_thresholds.short_ticks) ||
        unlikely(ended - own->totals.since >= file_thresholds.total_ticks) ||
        unlikely(outcome->bytes > FILE_MOST_FOLDED_BYTES) ||
        unlikely(!tentative_is_last(&call->record, thread))) {
        outcome->ended = ended;
        file_call_end_slowly(call);
        return;
    }
    file_totals_add(&own->totals, call->site, outcome->flags & JOURNAL_FILE_BUFFERED,
                    file_call_measure(call, ended));
    tentative_take_back(&call->record, thread);
    __atomic_store_n(&own->depth, 0, __ATOMIC_RELEASE);
}

/* The operation also ends if an exception or the thread's cancellation passes through. */
#define FILE_CALL struct file_call *__attribute__((cleanup(file_call_end)))

/* Also for a flush, a close or a seek. */
static inline void file_call_add_bytes(struct file_call *call, uint64_t bytes, bool are_read)
{
    call->outcome.bytes += bytes;
    if (bytes && call->key.function->operation > JOURNAL_FILE_WRITE) {
        call->outcome.flags |= are_read ? JOURNAL_FILE_BYTES_READ : 0;
        call->outcome.is_irregular = true;
    }
}

/* A child of vfork() runs as its parent's thread, and has descriptors of its own. */
static inline bool file_thread_has_descriptors(struct file_thread *own)
{
    if (!own)
        return descriptors_are_shared_by_caller();
    if (unlikely(!own->is_no_child))
        own->is_no_child = descriptors_are_shared_by_caller();
    return own->is_no_child;
}

/* Drops the calls above `depth`, which will never end. */
void file_calls_abandon(struct file_thread *own, unsigned depth);

#endif
