#include "pmpi/sources/openmp/openmp_thread.h"

#include "pmpi/record/callers.h"
#include "pmpi/record/range.h"
#include "pmpi/sources/openmp/affinity.h"

static void create(void *thread)
{
    struct openmp_thread *own = source_state(&constructs_source, thread);
    if (own) {
        own->nesting.thread = thread;
        own->nesting.top = own->nesting.open;
    }
}

struct openmp_thread *openmp_thread_prepare(uintptr_t stack_pointer)
{
    if (recorder.modes & (RECORDER_WAITING | RECORDER_STOPPED | RECORDER_OFF) || section_is_open())
        return NULL;
    struct thread *thread = thread_register_lightly();
    if (!thread || call_is_under_way(thread, stack_pointer))
        return NULL;
    if (!openmp_thread_of(thread))
        section_run(create, thread);
    if (thread->must_check_stream)
        thread_check_stream(thread);
    if (thread->has_stale_sites)
        callers_forget_sites(thread);
    ranges_catch_up(thread);
    if (thread->calls.cursor + NESTING_ROOM > thread->calls.limit)
        stream_make_room(&thread->calls, NESTING_ROOM);
    recorder_notice_stop();
    return recorder.modes & RECORDER_STOPPED ? NULL : openmp_thread_of(thread);
}

static void define_affinity(void *argument)
{
    struct openmp_thread *own = argument;
    affinity_define(own->nesting.thread, &own->affinity);
}

void openmp_thread_join_team(struct openmp_thread *own)
{
    if (!own->affinity)
        section_run(define_affinity, own);
}

static void start(uint32_t rank, const char *warnings[SOURCE_MOST_WARNINGS])
{
    (void)rank, (void)warnings;
    thresholds_start();
}

/* The thread that had this state may have ended as a worker, even before the join. */
static void begin_thread(void)
{
    struct openmp_thread *own = openmp_thread_of(thread_current());
    if (own && !(recorder.modes & RECORDER_OFF) && nesting_is_idle_worker(&own->nesting))
        nesting_retire_part(&own->nesting);
}

/* Those of a closing barrier wait, since they go with their part if that is taken back. */
static void put_totals(struct thread *thread)
{
    struct openmp_thread *own = openmp_thread_of(thread);
    if (own && !(recorder.modes & RECORDER_OFF) && own->nesting.top->status.part != PART_ARRIVED)
        nesting_write_totals(&own->nesting);
}

static void monitor(struct stream *stream)
{
    (void)stream;
    for (struct thread *thread = thread_first(); thread; thread = thread->next) {
        struct openmp_thread *own = openmp_thread_of(thread);
        if (own && own->affinity && !thread->has_ended)
            affinity_define(thread, &own->affinity);
    }
}

static bool is_between_parts(const struct nesting *nesting)
{
    return nesting->top == nesting->open + 1 && nesting_is_idle_worker(nesting);
}

/* What it has open, as after pthread_exit() in a body, has got its LEAVE by now. */
static void end_thread(struct thread *thread)
{
    struct openmp_thread *own = openmp_thread_of(thread);
    if (!own)
        return;
    struct nesting *nesting = &own->nesting;
    own->held_count = 0;
    if (is_between_parts(nesting))
        return;
    for (uint32_t level = 0; own->teams && level < OPENMP_TEAM_LEVELS; level++)
        team_add_pending(&own->teams[level]);
    if (nesting->top > nesting->open)
        totals_drop(&nesting->totals, &nesting->open[1].totals);
    nesting->top = nesting->open;
    nesting->forks = 0;
    put_totals(thread);
}

/* Not for other threads that are within a construct, which may be writing a record. */
static void finish(void)
{
    for (struct thread *thread = thread_first(); thread; thread = thread->next) {
        struct openmp_thread *own = openmp_thread_of(thread);
        if (!own || !own->nesting.top || thread->open_calls)
            continue;
        struct nesting *nesting = &own->nesting;
        if (is_between_parts(nesting))
            nesting_retire_part(nesting);
        if (nesting->top == nesting->open || thread == thread_current())
            nesting_write_totals(nesting);
    }
}

struct source constructs_source = {.start = start,
                                   .begin_thread = begin_thread,
                                   .put_totals = put_totals,
                                   .monitor = monitor,
                                   .end_thread = end_thread,
                                   .finish = finish,
                                   .state_size = sizeof(struct openmp_thread)};
