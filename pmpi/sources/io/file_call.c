#include "pmpi/sources/io/file_call.h"

#include "pmpi/record/callers.h"
#include "pmpi/record/paths.h"
#include "pmpi/record/region.h"

/* So many short operations in a row are recorded before the next are folded. */
enum { SHORTEST_RUN = 8 };

HOT_DATA struct file_thresholds file_thresholds;

static void define_region(void *argument)
{
    struct file_function *function = argument;
    bool moves_data = function->operation <= JOURNAL_FILE_FLUSH;
    function->region = 1 + region_define(function->name, OTF2_PARADIGM_NONE,
                                         moves_data ? OTF2_REGION_ROLE_FILE_IO
                                                    : OTF2_REGION_ROLE_FILE_IO_METADATA);
}

static bool is_last_record(const struct file_call *call)
{
    const struct stream *stream = &call->thread->calls;
    return stream->cursor == call->record.end && stream->generation == call->record.generation;
}

/* A FILE_CALL must not stay the last record, which would say that it never returned. */
static void withdraw(struct file_call *call)
{
    if (call->site && tentative_is_last(&call->record, call->thread))
        tentative_take_back(&call->record, call->thread);
    else if (is_last_record(call))
        stream_put_at(&call->thread->calls, JOURNAL_FILE_RETURN, call->began, FIELDS(0, 0, 0, 0));
}

void file_calls_abandon(struct file_thread *own, unsigned depth)
{
    __atomic_store_n(&own->opening, 0, __ATOMIC_RELAXED);
    for (; own->depth > depth; own->depth--)
        if (own->calls[own->depth - 1].kind != FILE_CALL_INNER)
            withdraw(&own->calls[own->depth - 1]);
    if (own->fortran.parameters && own->fortran.call >= own->calls + depth)
        own->fortran.parameters = NULL;
    if (!depth)
        own->synced = NULL;
}

/* By longjmp. A Fortran statement is no one call, so only its caller's frame tells. */
static bool was_left(const struct file_call *call, struct call_origin now)
{
    if (call->kind == FILE_CALL_STATEMENT && call->interface == JOURNAL_INTERFACE_FORTRAN)
        return now.stack_pointer > call->origin.stack_pointer;
#if defined(__x86_64__)
    if (address_range_holds(call->thread->stack, call->origin.stack_pointer, 1) &&
        ((const uintptr_t *)call->origin.stack_pointer)[-1] != call->origin.return_address)
        return true;
#endif
    return now.stack_pointer >= call->origin.stack_pointer;
}

/* Which file a Fortran unit is shows only in the calls that are made for it. */
static bool is_made_for(const struct file_call *statement, const struct file_call_request *request)
{
    if (request->kind != FILE_CALL_PLAIN || request->interface != statement->interface)
        return false;
    /* What a read has to write out first is an operation of its own, if that has bytes. */
    if (statement->key.function->operation == JOURNAL_FILE_READ &&
        request->function->operation == JOURNAL_FILE_WRITE &&
        !descriptor_has_fortran_bytes(request->descriptor))
        return false;
    return request->descriptor == statement->descriptor ||
           (statement->interface == JOURNAL_INTERFACE_FORTRAN && !statement->outcome.bytes &&
            !statement->own->fortran.nested);
}

static struct file_call *begin_inner(struct file_thread *own,
                                     const struct file_call_request *request, uint32_t file)
{
    struct file_call *call = file_call_push(own, own->depth, request);
    call->kind = FILE_CALL_INNER;
    call->key = (struct file_site_key){.function = request->function, .file = file};
    call->outcome.is_irregular = true;
    call->began = clock_now();
    return call;
}

static void end_inner(const struct file_call *call, struct file_call *statement)
{
    struct file_outcome *outcome = &statement->outcome;
    if (!(call->outcome.flags & JOURNAL_FILE_BUFFERED)) {
        outcome->flags &= ~JOURNAL_FILE_BUFFERED;
        outcome->system_ticks +=
            (call->outcome.ended ? call->outcome.ended : clock_now()) - call->began;
    }
    unsigned operation = call->key.function->operation, own = statement->key.function->operation;
    /* A runtime may read in order to write or seek, which the program has not asked for. */
    if (operation != JOURNAL_FILE_READ || own == JOURNAL_FILE_READ)
        file_call_add_bytes(statement, call->outcome.bytes, false);
    if (operation == JOURNAL_FILE_OPEN && own == JOURNAL_FILE_OPEN)
        outcome->flags = call->outcome.flags;
    outcome->is_irregular |= statement->key.file != call->key.file;
    statement->key.file = call->key.file;
    statement->descriptor = call->descriptor;
}

static void write_call(struct file_call *call)
{
    struct thread *thread = call->thread;
    struct stream *stream = &thread->calls;
    struct file_site *site = file_totals_find_site(&call->own->totals, thread, call->key);
    const struct file_site_key *key = &call->key;
    const uint64_t fields[] = {key->function->region - 1, key->address, key->callers, key->file / 2,
                               key->function->operation};
    call_close_polls(thread);
    if (stream->cursor > stream->limit)
        stream_make_room(stream, 0);
    /* A literal stays, for the site's next calls to repeat. */
    bool is_repeat = site->generation == stream->generation;
    tentative_begin(&call->record, thread);
    call->began = clock_now();
    if (is_repeat) {
        stream_repeat(stream, &site->call, JOURNAL_FILE_CALL, call->began);
    } else {
        stream_put_at(stream, JOURNAL_FILE_CALL, call->began, fields, COUNT_OF(fields));
        const struct stream_recent *recent =
            stream_find(stream, JOURNAL_FILE_CALL, fields, COUNT_OF(fields));
        if (recent) {
            site->call = recent->reference;
            site->generation = stream->generation;
        }
    }
    call->record.end = stream->cursor;
    call->record.generation = stream->generation;
    call->site = is_repeat ? site : NULL;
    call->outcome.is_irregular |= !is_repeat || call->own->depth > 1;
}

static struct file_thread *register_thread(void)
{
    struct thread *thread = thread_register_lightly();
    struct file_thread *own = file_thread_of(thread);
    if (own || !thread)
        return own;
    KEEP_ERRNO;
    own = source_create_state(&io_source, thread);
    for (size_t i = 0; own && i < FILE_MOST_OPEN_CALLS; i++)
        own->calls[i] = (struct file_call){.thread = thread, .own = own};
    return own;
}

/*
 * A statement on cin or cerr first flushes cout. If that interrupted it, it would lose its time,
 * and neither could be folded. So it is taken to begin after the flush.
 */
static bool postpone(struct file_call *statement, const struct file_call_request *request)
{
    struct file_outcome *outcome = &statement->outcome;
    if (statement->own->depth > 1 || statement->interface != JOURNAL_INTERFACE_CXX ||
        request->interface != JOURNAL_INTERFACE_CXX || request->kind != FILE_CALL_PLAIN ||
        !(outcome->flags & JOURNAL_FILE_BUFFERED) || !statement->site ||
        !tentative_is_last(&statement->record, statement->thread))
        return false;
    tentative_take_back(&statement->record, statement->thread);
    statement->record.end = NULL;
    outcome->is_postponed = true;
    return true;
}

static void resume(struct file_call *statement)
{
    statement->outcome.is_postponed = false;
    write_call(statement);
}

static struct file_call *begin_recorded(const struct file_call_request *request, uint32_t file)
{
    struct file_thread *own = register_thread();
    if (!own)
        return NULL;
    struct thread *thread = thread_current();
    /* A handler may have interrupted the writing of a record. */
    if ((thread->has_stale_sites ||
         !path_cache_find(&thread->paths, path_key_of_call(FILE_PATH_KEY, request->origin))) &&
        paths_lead_through_handler(thread, request->origin))
        return NULL;
    file_thread_set_forwarded(own, false);
    if (recorder.modes & RECORDER_OFF)
        return NULL;
    while (own->depth && was_left(&own->calls[own->depth - 1], request->origin))
        file_calls_abandon(own, own->depth - 1);
    if (own->depth == FILE_MOST_OPEN_CALLS)
        return NULL;
    for (struct file_call *outer = own->calls; outer < own->calls + own->depth; outer++)
        if (!postpone(outer, request))
            outer->outcome.is_interrupted = outer->outcome.is_irregular = true;
    if (thread->must_check_stream)
        thread_check_stream(thread);
    if (thread->has_stale_sites)
        callers_forget_sites(thread);
    if (!request->function->region)
        section_run(define_region, request->function);
    struct call_path path = paths_find(thread, FILE_PATH_KEY, request->origin)->path;
    struct file_call *call = file_call_push(own, own->depth, request);
    if (recorder.modes & RECORDER_OFF) {
        own->depth--;
        return NULL;
    }
    call->key = (struct file_site_key){request->function, path.site, path.callers, file};
    write_call(call);
    file_thread_set_forwarded(own, true);
    return call;
}

struct file_call *file_call_begin_slowly(struct file_function *function, struct call_origin origin,
                                         int descriptor, enum journal_interface interface,
                                         enum file_call_kind kind)
{
    const struct file_call_request request = {function, origin, descriptor, interface, kind};
    struct thread *thread = thread_current();
    if (recorder.modes & FILE_UNRECORDED_MODES || (thread && thread->open_calls) ||
        section_is_open())
        return NULL;
    struct file_thread *own = file_thread_of(thread);
    const struct file_call *outer = own && own->depth ? &own->calls[own->depth - 1] : NULL;
    bool is_within = outer && !was_left(outer, origin);
    /* Another tool's wrapper of the same call, or a signal handler. */
    if (is_within && (outer->kind != FILE_CALL_STATEMENT || own->depth == FILE_MOST_OPEN_CALLS))
        return NULL;
    uint32_t file = descriptor_file(descriptor, interface);
    if (is_within && is_made_for(outer, &request))
        return begin_inner(own, &request, file);
    if ((!file && descriptor != FILE_NOT_YET_KNOWN) || function->traits & FILE_ONLY_INNER)
        return NULL;
    return begin_recorded(&request, file);
}

static bool continues_run(struct file_call *call, const struct file_total *one)
{
    struct file_thread *own = call->own;
    if (one->ticks >= file_thresholds.short_ticks || one->bytes > FILE_MOST_FOLDED_BYTES)
        return false;
    own->streak = call->record.start == own->streak_end ? own->streak + 1 : 1;
    return (own->streak > SHORTEST_RUN || own->totals.used) && call->site &&
           tentative_is_last(&call->record, call->thread);
}

static void fold(struct file_call *call, struct file_total one)
{
    struct file_totals *totals = &call->own->totals;
    unsigned flags = call->outcome.flags & ~JOURNAL_FILE_BUFFERED;
    tentative_take_back(&call->record, call->thread);
    struct file_site *site = file_totals_find_site(totals, call->thread, call->key);
    /* The fast path takes a site's flags to be zero, unless the function is one that opens. */
    if (flags && call->key.function->operation != JOURNAL_FILE_OPEN) {
        file_total_write(call->thread, &call->key, call->outcome.flags, &one);
        return;
    }
    if (totals->used && (one.last - totals->since >= file_thresholds.total_ticks ||
                         (site->used && site->flags != flags)))
        file_totals_write(totals, call->thread);
    site->flags = flags;
    file_totals_add(totals, site, call->outcome.flags & JOURNAL_FILE_BUFFERED, one);
    call->thread->has_totals = true;
}

static void end_recorded(struct file_call *call)
{
    const struct file_outcome *outcome = &call->outcome;
    uint64_t ended = outcome->ended ? outcome->ended : clock_now();
    struct file_total one = file_call_measure(call, ended > call->began ? ended : call->began);
    bool is_interrupted = outcome->is_interrupted || !is_last_record(call);
    if (!call->key.file) {
        withdraw(call);
    } else if (is_interrupted || outcome->is_late) {
        uint64_t sure = file_outcome_system_ticks(outcome, ended);
        if (is_interrupted)
            one = (struct file_total){1, one.bytes, sure, 0, ended - sure, ended};
        withdraw(call);
        file_total_write(call->thread, &call->key, outcome->flags, &one);
    } else if (continues_run(call, &one)) {
        fold(call, one);
    } else {
        stream_put_at(&call->thread->calls, JOURNAL_FILE_RETURN, one.last,
                      FIELDS(call->key.file / 2, file_site_flags(&call->key, outcome->flags),
                             one.bytes, one.format_ticks));
    }
    call->own->streak_end = call->thread->calls.cursor;
}

void file_call_end_slowly(struct file_call *call)
{
    struct file_thread *own = call->own;
    unsigned depth = call - own->calls;
    if (depth >= own->depth)
        return; /* it was taken to have been left */
    __atomic_store_n(&own->opening, 0, __ATOMIC_RELAXED);
    file_thread_set_forwarded(own, false);
    if (call->kind == FILE_CALL_INNER)
        end_inner(call, call - 1);
    else if (!(recorder.modes & RECORDER_OFF))
        end_recorded(call);
    __atomic_store_n(&own->depth, depth, __ATOMIC_RELEASE);
    if (depth && call[-1].outcome.is_postponed && !(recorder.modes & RECORDER_OFF))
        resume(call - 1);
    file_thread_set_forwarded(own, depth > 0);
}
