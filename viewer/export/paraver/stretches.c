/*
 * A thread's totalled stretches. Each part becomes its time outside MPI and then its time in MPI,
 * and its messages get records at its first stretch, so that Paraver's tables add up.
 */
#include "viewer/cli/cli.h"
#include "viewer/export/paraver/line.h"

/* Paraver counts records, and each takes some 50 bytes. */
enum { MOST_TOTALLED_SENDS = 1000000 };

trace_status paraver_count_totalled_sends(struct paraver *paraver)
{
    const struct exported_trace *trace = &paraver->trace;
    uint64_t messages = 0;
    for (uint32_t location = 0; location < paraver->defs->locations.count; location++) {
        if (trace->selection.number[paraver->defs->locations.items[location].rank] == NONE)
            continue;
        send_totals sends = {0};
        trace_status status = export_totalled_sends(trace, location, &sends);
        ARRAY_EACH (sum, sends)
            messages = earlier(messages + sum->messages, INT64_MAX);
        keyed_free(&sends);
        TRACE_TRY(status);
    }
    paraver->joins_sends = messages > MOST_TOTALLED_SENDS;
    if (paraver->joins_sends)
        cli_note("the %s totalled messages get one record for each pair of ranks, so Paraver has "
                 "their bytes but not their number; mpitrace-report --section matrix has both",
                 words_count(messages).text);
    return TRACE_OK;
}

static void write_sends(struct prv_buffer *buffer, const struct prv_thread *thread, uint64_t now)
{
    const struct exported_trace *trace = &buffer->paraver->trace;
    send_totals sends = {0};
    if (export_totalled_sends(trace, thread->location, &sends) != TRACE_OK)
        buffer->status = TRACE_NO_MEMORY;
    ARRAY_EACH (sum, sends) {
        uint32_t receiver = trace->model.defs.ranks.items[sum->key].first_location +
                            model_rank(&trace->model, sum->key)->leader;
        uint64_t records = buffer->paraver->joins_sends ? 1 : sum->messages;
        for (uint64_t i = 0; i < records; i++) {
            begin_record(buffer, '3', thread, now);
            put_time(buffer, now);
            put_address(buffer, &buffer->threads[receiver]);
            put_time(buffer, now);
            put_time(buffer, now);
            put_pair(buffer, sum->bytes / records + (i < sum->bytes % records), TAG_TOTALLED);
            end_record(buffer);
        }
    }
    keyed_free(&sends);
}

void stretches_enter(struct prv_buffer *buffer, struct prv_thread *thread, const struct call *call)
{
    struct prv_stretch *own = &thread->stretch;
    if (!own->end)
        write_sends(buffer, thread, call->enter);
    *own = (struct prv_stretch){call->enter, call->leave, .part = own->part};
    write_event(buffer, thread, call->enter, TYPE_STRETCH, VALUE_BEGIN);
}

static void end_mpi(struct prv_buffer *buffer, struct prv_thread *thread)
{
    if (thread->stretch.in_mpi)
        write_event(buffer, thread, thread->stretch.now, TYPE_OTHER, 0);
    thread->stretch.in_mpi = false;
}

void stretches_write_state(struct prv_buffer *buffer, struct prv_thread *thread)
{
    struct prv_stretch *own = &thread->stretch;
    const struct thread_totals *totals = &thread->line->totals;
    end_mpi(buffer, thread);
    uint64_t begin = own->now;
    if (own->mpi) {
        own->now += own->mpi;
        own->mpi = 0;
        own->in_mpi = true;
        write_state(buffer, thread, begin, own->now, STATE_TOTALLED_MPI);
        write_event(buffer, thread, begin, TYPE_OTHER, VALUE_TOTALLED_CALLS);
        return;
    }
    while (own->part < totals->parts.count && totals->parts.items[own->part].end <= begin)
        own->part++;
    uint64_t end = own->part < totals->parts.count
                       ? earlier(totals->parts.items[own->part].end, own->end)
                       : own->end;
    struct stretch_time time = thread_totals_between(totals, begin, end);
    own->mpi = time.mpi;
    own->now = end - time.mpi;
    /* In a team, the time outside MPI may be waiting or idleness as well as work. */
    write_state(buffer, thread, begin, own->now,
                time.unrecorded             ? STATE_TRACING_OFF
                : thread->line->spans.count ? STATE_TOTALLED
                                            : STATE_RUNNING);
}

void stretches_leave(struct prv_buffer *buffer, struct prv_thread *thread)
{
    end_mpi(buffer, thread);
    write_event(buffer, thread, thread->stretch.end, TYPE_STRETCH, 0);
}
