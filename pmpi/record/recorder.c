#include "pmpi/record/recorder.h"

#include <unistd.h>

#include "pmpi/record/bounded.h"
#include "pmpi/record/call.h"
#include "pmpi/record/clock.h"
#include "pmpi/record/definitions.h"
#include "pmpi/record/functions.h"
#include "pmpi/record/monitor.h"
#include "pmpi/record/paths.h"
#include "pmpi/record/settings.h"
#include "pmpi/record/source.h"
#include "trace/base/order.h"

HOT_DATA struct recorder recorder = {.modes = RECORDER_WAITING};

static void forget_journal(void *unused)
{
    (void)unused;
    journal_forget();
}

/* The child would share our slots, and hold the files and the journal's lock after our end. */
static void in_forked_child(void)
{
    recorder.modes |= RECORDER_OFF;
    section_run(forget_journal, NULL);
}

void recorder_prepare(struct source *const *sources)
{
    USE_C_LOCALE;
    settings_read();
    clock_choose(settings.monotonic_clock);
    if (!clock_uses_counter)
        recorder.modes |= RECORDER_SYSTEM_CLOCK;
    unwind_prepare();
    if (definitions_open() && pthread_atfork(NULL, NULL, in_forked_child) == 0)
        define_clock();
    else
        recorder.modes |= RECORDER_OFF;
    sources_prepare(sources);
    functions_apply_exclusions();
}

void recorder_describe_host(struct journal_header *header)
{
    gethostname(header->host, sizeof header->host - 1);
    header->clock_domain = clock_domain(header->host);
    header->ticks_per_second = clock_ticks_per_second();
}

void recorder_start(void)
{
    thread_become_first();
    thread_check_stream(thread_current());
    streams_attach();
    define_clock();
    recorder.fold_ticks = settings.keep_all_polls ? 0 : clock_ticks_per_second() / 1000000;
    recorder.ticks_per_millisecond = clock_ticks_per_second() / 1000;
    recorder.long_ticks = earlier(recorder.ticks_per_millisecond / 150, STREAM_TWO_BYTE_TICKS);
    recorder.modes &= ~RECORDER_WAITING;
    monitor_start();
}

void recorder_notice_stop(void)
{
    int cause = journal_stop_cause();
    if (likely(!cause) || atomic_fetch_or(&recorder.modes, RECORDER_STOPPED) & RECORDER_STOPPED)
        return;
    define(JOURNAL_END, FIELDS(JOURNAL_END_STOPPED, cause == BUDGET_EXHAUSTED ? 0 : cause));
}

struct ending {
    enum journal_end how;
    int status;
};

static void announce_end(void *argument)
{
    const struct ending *ending = argument;
    struct thread *thread = thread_current();
    if (thread) {
        stream_check(&thread->calls);
        call_close_polls(thread);
        if (!thread->open_calls)
            sources_put_totals(thread);
    }
    define_clock();
    define(JOURNAL_END, FIELDS(ending->how, (unsigned)ending->status));
    /* What is held in memory only would be lost. */
    if (streams_unmapped_cause() && definitions_flush() && thread)
        stream_flush(&thread->calls);
    live_copy_all(true);
}

void recorder_announce_end(enum journal_end how, int status)
{
    if (!(recorder.modes & (RECORDER_OFF | RECORDER_WAITING)))
        section_run(announce_end, &(struct ending){how, status});
}

void recorder_finish(void)
{
    recorder.modes |= RECORDER_OFF;
    if (!journal_is_open())
        return;
    monitor_stop();
    live_unmap_all();
    paths_release();
    SOURCES_CALL(finish);
    define_clock();
    for (struct thread *thread = thread_first(); thread; thread = thread->next) {
        call_close_polls(thread);
        off_cpu_stop(&thread->off_cpu);
        if (thread->number == 0)
            bounded_note_last_call(thread->calls.time);
    }
    /* The END goes last, so that a journal which has it has everything. */
    definitions_save(false);
    bool whole = streams_save();
    journal_complete();
    recorder_notice_stop();
    define(JOURNAL_END, FIELDS(JOURNAL_END_FINALIZED, 0));
    journal_close(definitions_flush() && whole);
}
