/* Records what happens within a thread's part: its waits, the tasks that it runs, and its locks. */
#include "pmpi/sources/openmp/constructs.h"
#include "pmpi/sources/openmp/openmp_thread.h"

/*
 * Returns false if it is passed over. What is nested too deeply counts as the innermost construct's
 * time, so a wait needs room for one `inner`.
 */
STREAM_INLINE bool begin(struct open_construct *open, enum journal_kind kind,
                         struct call_origin origin, uint32_t inner, const uint64_t *fields,
                         size_t count)
{
    struct thread *thread = thread_current();
    struct openmp_thread *own = openmp_thread_of(thread);
    bool is_ready = likely(own) && openmp_thread_is_ready(thread);
    open->construct = NULL;
    if (!is_ready && !(own = openmp_thread_prepare(origin.stack_pointer)))
        return false;
    struct nesting *nesting = &own->nesting;
    if (!nesting_has_room(nesting, inner))
        return false;
    thread = nesting->thread;
    known_code_define(&own->code, origin.return_address - 1);
    uint64_t now = clock_now();
    if (nesting_has_due_totals(nesting, now)) {
        nesting_write_totals(nesting);
        is_ready = false;
    }
    bool is_paused = !is_ready && recorder.modes & RECORDER_PAUSED;
    bool is_outright = own->outright_constructs;
    own->outright_constructs -= is_outright;
    bool is_tentative = is_paused || (nesting->rate.is_frequent && !is_outright);
    struct construct *construct = nesting_push(nesting, thread, kind, is_tentative);
    if (unlikely(is_paused))
        nesting_note_pause(nesting);
    construct->nested = 0;
    memcpy(construct->fields, fields, count * sizeof *fields);
    const struct stream_recent *recent = stream_find(&thread->calls, kind, fields, count);
    construct->entered =
        likely(is_ready && recent)
            ? nesting_repeat(thread, construct, &recent->reference, now, is_tentative)
            : nesting_put(nesting, kind, now, is_tentative, construct->fields, count);
    *open = (struct open_construct){construct, own};
    return true;
}

/* Whether it is still open, and now the innermost. */
STREAM_INLINE bool prepare_end(const struct open_construct *open)
{
    return likely(open->construct) && (nesting_may_end(&open->own->nesting, open->construct) ||
                                       nesting_prepare_end(&open->own->nesting, open->construct));
}

STREAM_INLINE void add_to_total(struct nesting *nesting, struct construct *construct,
                                struct total_key key, uint64_t now)
{
    struct tiny_totals *totals = &nesting->totals;
    struct total_list *list = &construct[-1].totals;
    uint64_t ticks = now - construct->entered;
    if (totals_has_any(totals, &construct->totals))
        totals_move_out(totals, &construct->totals, list, construct->entered);
    struct total *total = totals_guess(totals, list, totals->last_found, &key);
    if (unlikely(!total)) {
        struct total_key copy = key; /* so that the fast path keeps it in registers */
        total = totals_search(totals, list, &copy, construct->entered);
    }
    /* If the polls around it are folded into one call, its time is that call's. */
    bool is_in_polls = unlikely(nesting->thread->polled_function) && ticks < recorder.fold_ticks;
    total_add(total, list, is_in_polls ? 0 : ticks - construct->nested, now);
}

/* Returns whether it is kept. */
STREAM_INLINE bool end(struct nesting *nesting, struct construct *construct, struct total_key key,
                       uint64_t now)
{
    if (rate_is_old(&nesting->rate, now))
        rate_begin_span(&nesting->rate, now);
    bool is_tiny = rate_count(&nesting->rate, now - construct->entered);
    bool is_kept =
        !tentative_is_last(&construct->records, nesting->thread) ||
        (unlikely(construct->status.pause) ? !construct_is_in_pause(construct)
                                           : !is_tiny || !totals_have_room(&nesting->totals, 0));
    if (is_kept) {
        nesting->rate.bytes += NESTING_USUAL_SIZE + nesting_write_leave(nesting, now);
    } else {
        tentative_take_back(&construct->records, nesting->thread);
        if (likely(!construct->status.pause))
            add_to_total(nesting, construct, key, now);
    }
    nesting_pop(nesting, nesting->thread, construct, now - construct->entered);
    return is_kept;
}

void construct_begin_task(struct open_construct *task, const void *body)
{
    struct call_origin origin = {address_in_body(body), (uintptr_t)__builtin_dwarf_cfa()};
    if (begin(task, JOURNAL_TASK_BEGIN, origin, 0, FIELDS((uintptr_t)body)))
        task->own->nesting.thread->body = address_in_body(body);
}

void construct_end_task(struct open_construct *task)
{
    if (!prepare_end(task))
        return;
    struct nesting *nesting = &task->own->nesting;
    struct construct *construct = task->construct, *outer = construct - 1;
    uint64_t now = nesting_not_before_last(nesting, clock_now());
    end(nesting, construct,
        (struct total_key){.fields = {construct->fields[0]}, .kind = JOURNAL_TASK_BEGIN}, now);
    if (outer->status.part != PART_ARRIVED)
        return;
    outer->last_active = now;
    if (!outer->team)
        return;
    share_add(&outer->share,
              nesting_share_since(nesting, now - construct->entered, &construct->waited_before));
    if (outer->status.kind == JOURNAL_TEAM_BEGIN)
        nesting_leave_share(nesting->thread, outer);
}

void construct_begin_wait(struct open_construct *wait, enum journal_wait kind,
                          struct call_origin origin, const void *lock)
{
    begin(wait, JOURNAL_WAIT_BEGIN, origin, 1,
          FIELDS(kind, origin.return_address, (uintptr_t)lock));
}

/* The last acquisition of that lock, or NULL. */
STREAM_INLINE struct held_lock *find_held(struct openmp_thread *own, const void *lock)
{
    for (uint32_t i = own->held_count; unlikely(i); i--)
        if (own->held[i - 1].lock == lock)
            return &own->held[i - 1];
    return NULL;
}

static void forget_held(struct openmp_thread *own, struct held_lock *held)
{
    for (own->held_count--; held < own->held + own->held_count; held++)
        held[0] = held[1];
}

/* The oldest makes room, since another thread may have released it. */
static void note_held(struct openmp_thread *own, const void *lock, bool is_recorded)
{
    if (own->held_count == OPENMP_MOST_HELD)
        forget_held(own, own->held);
    own->held[own->held_count++] = (struct held_lock){lock, is_recorded};
}

void construct_end_wait(struct open_construct *wait)
{
    if (!prepare_end(wait))
        return;
    struct nesting *nesting = &wait->own->nesting;
    struct construct *construct = wait->construct;
    uint64_t now = nesting_not_before_last(nesting, clock_now());
    uint64_t ticks = now - construct->entered - construct->nested;
    struct total_key key = {.fields = {construct->fields[0], construct->fields[1]},
                            .kind = JOURNAL_WAIT_BEGIN};
    const void *lock = (const void *)construct->fields[2];
    nesting->waited.all += ticks;
    if (key.fields[0] >= JOURNAL_WAIT_CRITICAL)
        nesting->waited.for_locks += ticks;
    bool is_kept = end(nesting, construct, key, now);
    /* A nested lock's inner release must not pass for that of its recorded acquisition. */
    if (lock && (is_kept || find_held(wait->own, lock)))
        note_held(wait->own, lock, is_kept);
}

void construct_release_lock(const void *lock)
{
    struct thread *thread = thread_current();
    struct openmp_thread *own = openmp_thread_of(thread);
    struct held_lock *held = own ? find_held(own, lock) : NULL;
    if (likely(!held))
        return;
    bool is_recorded = held->is_recorded;
    forget_held(own, held);
    if (!is_recorded || thread->open_calls || recorder.modes & RECORDER_OFF)
        return;
    call_close_polls(thread);
    stream_put_at(&thread->calls, JOURNAL_LOCK_RELEASE, clock_now(), FIELDS((uintptr_t)lock));
}
