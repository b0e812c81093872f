#include "pmpi/record/call.h"

#include <string.h>

#include "pmpi/guest/section.h"
#include "pmpi/record/bounded.h"
#include "pmpi/record/callers.h"
#include "pmpi/record/definitions.h"
#include "pmpi/record/modules.h"
#include "pmpi/record/paths.h"
#include "pmpi/record/range.h"
#include "pmpi/record/source.h"

/* A flush is done before a call's time is read, unless the call writes more than this. */
enum { USUAL_CALL_SIZE = 256 };

enum { POLLS_OF_A_LOOP = 16 };

OUT_OF_LINE void call_close_polls(struct thread *thread)
{
    if (!thread->polled_function)
        return;
    struct stream *stream = &thread->calls;
    uint64_t polls = stream->slot->polls, ended = stream->slot->polls_end;
    thread->polled_function = 0;
    if (polls > 1)
        stream_put(stream, JOURNAL_POLLS, FIELDS(polls));
    __atomic_store_n(&stream->slot->polls, 0, __ATOMIC_RELEASE);
    if (recorder.modes & RECORDER_DETAILED)
        sources_put_metrics(thread);
    stream_leave(stream, ended);
}

void call_close_all(struct thread *thread, uint32_t depth)
{
    thread->open_calls = 0;
    if (recorder.modes & RECORDER_OFF)
        return;
    call_close_polls(thread);
    while (thread->calls.depth > depth)
        stream_leave(&thread->calls, clock_now());
}

/* For a call that did not return. A blocking receive may have taken a message all the same. */
static void warn_if_receive(void *function)
{
    static const char *const receives[] = {"MPI_Recv", "MPI_Mrecv", "MPI_Sendrecv"};
    static atomic_bool has_warned;
    const char *name = ((const struct function *)function)->name;
    for (size_t i = 0; i < sizeof receives / sizeof *receives; i++)
        if (strncmp(name, receives[i], strlen(receives[i])) == 0 && !strstr(name, "_init") &&
            !atomic_exchange(&has_warned, true))
            define_property(true, PROPERTY_NOTE "::left_receive",
                            "a receive was left by an exception or longjmp: if it took a message, "
                            "later ones with that peer and tag are paired wrongly");
}

/* For an open call whose frame is gone from the stack: it was left by longjmp. */
static void close_left_call(struct thread *thread)
{
    section_run(warn_if_receive, &functions[thread->outer_function]);
    call_close_all(thread, thread->outer_depth);
}

bool call_is_under_way(struct thread *thread, uintptr_t stack_pointer)
{
    if (thread->open_calls && stack_pointer >= thread->outer_stack)
        close_left_call(thread);
    return thread->open_calls;
}

static inline void note_outermost(struct thread *thread, struct call_origin origin,
                                  uint32_t function, uint32_t depth)
{
    thread->outer_stack = origin.stack_pointer;
    thread->outer_function = function;
    thread->outer_depth = depth;
}

static inline void open_call(struct call *call, struct thread *thread, struct call_origin origin,
                             enum call_state state)
{
    if (thread->open_calls++ == 0)
        note_outermost(thread, origin, call->function,
                       thread->calls.depth - (thread->polled_function != 0));
    call->thread = thread;
    call->state = state;
}

/* Just before the ENTER or LEAVE at `time`. */
static inline void read_usage_if_due(struct thread *thread, uint64_t time)
{
    if (unlikely(time >= thread->off_cpu.due))
        off_cpu_put_reading(thread, time);
}

/* `time` is 0 for the present. */
static void write_enter(struct call *call, uint64_t time)
{
    struct function *function = &functions[call->function];
    struct stream *stream = call_stream(call);
    call_close_polls(call->thread);
    if (!function->is_defined) {
        /* It may be the last call, such as MPI_Finalize or MPI_Abort. */
        if (call->thread->open_calls == 1)
            sources_put_totals(call->thread);
        define_text(JOURNAL_FUNCTION, FIELDS(call->function, function->role), function->name);
        function->is_defined = true;
        off_cpu_hasten(&call->thread->off_cpu);
    }
    if (stream->cursor + USUAL_CALL_SIZE > stream->limit && !(recorder.modes & RECORDER_WAITING)) {
        stream->is_between_calls = stream->depth == call->thread->outer_depth;
        stream_make_room(stream, USUAL_CALL_SIZE);
        stream->is_between_calls = false;
    }
    if (recorder.modes & RECORDER_DETAILED) {
        if (call->state != CALL_FOLDING)
            sources_read_metrics(call->thread);
        sources_put_metrics(call->thread);
    }
    if (!time)
        read_usage_if_due(call->thread, time = clock_now());
    stream_put_at(stream, JOURNAL_ENTER, time,
                  FIELDS(call->function, call->path.site, call->path.callers));
    stream->depth++;
    call->state = CALL_RECORDED;
}

OUT_OF_LINE bool call_record_late(struct call *call, bool even_if_paused)
{
    unsigned blocking_modes =
        RECORDER_OFF | RECORDER_STOPPED | (even_if_paused ? 0 : RECORDER_PAUSED);
    if (!call_is_tracked(call) || recorder.modes & blocking_modes)
        return false;
    if (call->state == CALL_TRACKED_ONLY) {
        call->path = paths_find(call->thread, call->function, call->origin)->path;
        call->follows_polls = false;
    }
    write_enter(call, call->entered);
    return true;
}

/*
 * Polls along another path start a run of their own. But a loop may take turns between several
 * paths to one site, so a path that this spell of polling has met before joins the present run,
 * unless the last path had a loop of its own.
 */
static inline bool continue_polls(struct call *call, struct thread *thread,
                                  struct call_origin origin, struct known_path *known)
{
    if (thread->polled_function != call->function + 1 ||
        thread->polled_path.site != known->path.site || thread->open_calls)
        return false;
    struct journal_slot *slot = thread->calls.slot;
    call->entered = clock_now();
    if (call->entered - slot->polls_end >= recorder.fold_ticks)
        return false;
    bool is_other_path = thread->polled_path.callers != known->path.callers;
    call->follows_polls = !is_other_path || thread->streak < POLLS_OF_A_LOOP;
    if (unlikely(is_other_path) && (!call->follows_polls || known->polling != thread->polling))
        return false;
    slot->poll_begin = call->entered;
    open_call(call, thread, origin, CALL_FOLDING);
    return true;
}

static enum call_state choose_state(const struct function *function, const struct stream *stream)
{
    if (recorder.modes & RECORDER_OFF)
        return CALL_UNTRACED;
    /* Until MPI_Init there is no file, so half of the first block must do. */
    bool is_block_full =
        recorder.modes & RECORDER_WAITING && stream->slot->block.size > stream->capacity / 2;
    return function->is_excluded || is_block_full ||
                   recorder.modes & (RECORDER_PAUSED | RECORDER_STOPPED)
               ? CALL_TRACKED_ONLY
               : CALL_RECORDED;
}

/* Lets the path's next calls in this block take the fast path. */
static void remember_enter(const struct call *call, struct known_path *known)
{
    struct stream *stream = call_stream(call);
    const struct stream_recent *recent = stream_find(
        stream, JOURNAL_ENTER, FIELDS(call->function, call->path.site, call->path.callers));
    if (recent) {
        known->enter = recent->reference;
        known->generation = stream->generation;
    }
}

static OUT_OF_LINE void *begin_slowly(struct call *call, struct call_origin origin)
{
    const struct function *function = &functions[call->function];
    call->state = CALL_INNER;
    /* This is the MPI's own call on our behalf, or that of a signal handler which interrupted us.
     */
    if (unlikely(guest_thread()->section) && section_is_open()) {
        if (!function->is_abort)
            return function->real;
        section_abandon();
    }
    if (unlikely(function->is_abort))
        modules_must_not_allocate = true;
    /* Another tool calls back into us, so its inner calls must be told apart even while off. */
    struct thread *thread = recorder.modes & RECORDER_OFF && function->next == function->real
                                ? NULL
                                : thread_register();
    if (!thread)
        return function->real;
    if (unlikely(thread->must_check_stream))
        thread_check_stream(thread);
    call_is_under_way(thread, origin.stack_pointer);
    if (unlikely(thread->has_totals))
        sources_put_totals(thread);
    ranges_catch_up(thread);
    if (unlikely(thread->has_stale_sites))
        callers_forget_sites(thread);
    if (!callers_is_program(thread, function, origin.return_address))
        return function->real;
    if (unlikely(thread->open_calls) && !(recorder.modes & RECORDER_OFF) &&
        address_range_holds(thread->stack, thread->outer_stack, 1) &&
        paths_find(thread, call->function, origin)->path.is_outermost)
        close_left_call(thread);
    recorder_notice_stop();
    enum call_state state = choose_state(function, &thread->calls);
    if (state != CALL_RECORDED) {
        call->origin = origin;
        open_call(call, thread, origin, state);
        call->entered = clock_now();
        return function->next;
    }
    struct known_path *known = paths_find(thread, call->function, origin);
    call->path = known->path;
    call->follows_polls = false;
    if (continue_polls(call, thread, origin, known))
        return function->next;
    if (call->follows_polls)
        known->polling = thread->polling;
    open_call(call, thread, origin, state);
    write_enter(call, 0);
    remember_enter(call, known);
    return function->next;
}

/* So the compiler lays the fast path out straight, and still optimises the slow one for speed. */
static __attribute__((cold, noinline)) void *begin_seldom(struct call *call,
                                                          struct call_origin origin)
{
    return begin_slowly(call, origin);
}

STREAM_INLINE void start(struct call *call, uint32_t function)
{
    call->function = function;
    call->returned = 0;
    call->outcome = CALL_UNDER_WAY;
}

/* An excluded function never gets here, since its paths have no `enter`. */
STREAM_INLINE bool may_begin_quickly(const struct thread *thread)
{
    return likely(!(thread->open_calls | thread->polled_function | thread->has_requests |
                    recorder.modes)) &&
           likely(thread->calls.cursor + USUAL_CALL_SIZE <= thread->calls.limit);
}

/* There is room for both records, so the reference stays good. */
static OUT_OF_LINE void *begin_after_long_gap(struct call *call, struct thread *thread,
                                              const struct known_path *known, uint64_t now)
{
    read_usage_if_due(thread, now);
    stream_repeat(&thread->calls, &known->enter, JOURNAL_ENTER, now);
    call->thread = thread;
    call->state = CALL_RECORDED;
    return functions[call->function].next;
}

/* Only the program's calls have known paths, so such a call needs no other check. */
STREAM_INLINE void *begin_quickly(struct call *call, struct thread *thread, uint32_t function,
                                  struct call_origin origin, const struct known_path *known)
{
    struct stream *stream = &thread->calls;
    note_outermost(thread, origin, function, stream->depth++);
    thread->open_calls = 1;
    uint64_t now = clock_counter();
    if (unlikely(!stream_repeat_soon(stream, &known->enter, now, &recorder.long_ticks)))
        return begin_after_long_gap(call, thread, known, now);
    /* After the stream's bytes, which might alias them, so that the wrapper need not load them. */
    call->thread = thread;
    call->state = CALL_RECORDED;
    return functions[function].next;
}

void *call_begin(struct call *call, uint32_t function, struct call_origin origin)
{
    struct thread *thread = thread_current();
    start(call, function);
    const struct known_path *known =
        likely(thread) && may_begin_quickly(thread)
            ? path_cache_find(&thread->paths, path_key_of_call(function, origin))
            : NULL;
    if (likely(known) && likely(known->generation == thread->calls.generation))
        return begin_quickly(call, thread, function, origin, known);
    return begin_seldom(call, origin);
}

void *call_begin_poll(struct call *call, uint32_t function, struct call_origin origin)
{
    struct thread *thread = thread_current();
    start(call, function);
    if (unlikely(!thread) || unlikely(recorder.modes | thread->has_requests))
        return begin_slowly(call, origin);
    struct known_path *known = path_cache_find(&thread->paths, path_key_of_call(function, origin));
    if (unlikely(!known))
        return begin_slowly(call, origin);
    call->path = known->path;
    call->follows_polls = false;
    if (continue_polls(call, thread, origin, known))
        return functions[function].next;
    return may_begin_quickly(thread) && likely(known->generation == thread->calls.generation)
               ? begin_quickly(call, thread, function, origin, known)
               : begin_slowly(call, origin);
}

static inline uint64_t time_of_return(const struct call *call)
{
    return call->returned ? call->returned : clock_now();
}

/* Returns whether the poll now counts in a run, whose LEAVE is written when the run ends. */
static inline bool fold(struct call *call)
{
    struct thread *thread = call->thread;
    struct journal_slot *slot = thread->calls.slot;
    if (call->outcome != CALL_FOUND_NOTHING || !functions[call->function].is_poll)
        return false;
    thread->streak = call->path.callers == thread->streak_callers ? thread->streak + 1 : 1;
    thread->streak_callers = call->path.callers;
    if (call->state == CALL_FOLDING && thread->polled_function) {
        slot->polls++;
        __atomic_store_n(&slot->polls_end, time_of_return(call), __ATOMIC_RELEASE);
        return true;
    }
    if (call->state != CALL_RECORDED || thread->open_calls || !recorder.fold_ticks)
        return false;
    slot->polls_end = time_of_return(call);
    __atomic_store_n(&slot->polls, 1, __ATOMIC_RELEASE);
    thread->polled_function = call->function + 1;
    thread->polled_path = call->path;
    thread->polling += !call->follows_polls;
    return true;
}

static OUT_OF_LINE void leave(struct thread *thread, uint64_t time)
{
    read_usage_if_due(thread, time);
    stream_leave(&thread->calls, time);
}

static OUT_OF_LINE void end_slowly(struct call *call)
{
    struct thread *thread = call->thread;
    /* With user-level threads a call can outlive what looked like a longjmp. */
    if (call->state == CALL_INNER || thread->open_calls == 0)
        return;
    thread->open_calls--;
    if (unlikely(recorder.modes & (RECORDER_OFF | RECORDER_DETAILED))) {
        if (recorder.modes & RECORDER_OFF)
            return;
        if (call->state != CALL_TRACKED_ONLY)
            sources_read_metrics(thread);
    }
    if (fold(call))
        return;
    if (call->state == CALL_FOLDING)
        call_record_late(call, true);
    if (call->state != CALL_RECORDED)
        return;
    if (call->outcome == CALL_UNDER_WAY)
        section_run(warn_if_receive, &functions[call->function]);
    if (call->outcome == CALL_FAILED || call->outcome == CALL_UNDER_WAY)
        stream_put(&thread->calls, JOURNAL_FAILED, NULL, 0);
    if (recorder.modes & RECORDER_DETAILED)
        sources_put_metrics(thread);
    leave(thread, time_of_return(call));
}

void call_end(struct call *call)
{
    uint64_t returned = call->returned;
    if (unlikely(!returned) && !recorder.modes)
        returned = clock_counter();
    if (unlikely(!returned) || unlikely(call->state != CALL_RECORDED) ||
        unlikely(call->outcome != CALL_SUCCEEDED) || unlikely(call->thread->open_calls != 1) ||
        unlikely(call_stream(call)->cursor > call_stream(call)->limit)) {
        end_slowly(call);
        return;
    }
    call->thread->open_calls = 0;
    if (unlikely(!stream_leave_soon(call_stream(call), returned, &recorder.long_ticks)))
        leave(call->thread, returned);
}

void call_control(struct call *call, int level)
{
    struct thread *thread = call->thread;
    bool paused = recorder.modes & RECORDER_PAUSED;
    if (level == 1)
        bounded_start_detail();
    if (level == 1 && paused) {
        recorder.resumptions++;
        recorder.modes &= ~RECORDER_PAUSED;
        call_close_polls(thread);
        stream_put_at(&thread->calls, JOURNAL_RESUME, call->entered, NULL, 0);
        off_cpu_put_extra_reading(thread, call->entered);
        call_record(call);
    } else if (level == 0 && !paused) {
        if (call->state == CALL_RECORDED)
            off_cpu_put_extra_reading(thread, clock_now());
        call_end(call);
        call->state = CALL_INNER;
        call_close_polls(thread);
        stream_put_at(&thread->calls, JOURNAL_PAUSE, clock_now(), NULL, 0);
        recorder.modes |= RECORDER_PAUSED;
    }
}
