#include "trace/merge/alignment/logs.h"

enum { SPOOL_MEMORY = 1 << 20, LEAST_WRITER_BITS = 8, MOST_WRITER_BITS = 12, WRITERS_PER_RANK = 8 };

static trace_status keep_chunk(void *context, const void *item)
{
    struct spool *spool = context;
    const struct log_chunk *chunk = item;
    struct spool_log *log = spool_append(spool, chunk->key, chunk->bytes, 1 + chunk->bytes[0]);
    if (log)
        log->note |= chunk->note;
    return spool->status;
}

trace_status logs_start(struct time_logs *logs, const struct team *team, uint32_t ranks,
                        const char *scratch_folder)
{
    unsigned bits = LEAST_WRITER_BITS;
    while (bits < MOST_WRITER_BITS && 1U << bits < WRITERS_PER_RANK * ranks)
        bits++;
    *logs = (struct time_logs){
        .stream = batch_stream_start(team, sizeof(struct log_chunk), keep_chunk, &logs->spool),
        .hash_shift = 64 - bits};
    spool_start(&logs->spool, SPOOL_MEMORY, scratch_folder);
    trace_status status = allocate_items(logs->writers, 1U << bits);
    return team_agree(team, status == TRACE_OK ? array_reserve(&logs->used, 1U << bits) : status);
}

static void send_chunk(struct time_logs *logs, struct log_writer *writer)
{
    writer->chunk.bytes[0] = writer->at - writer->chunk.bytes - 1;
    batch_stream_send(&logs->stream, writer->member, &writer->chunk);
}

void logs_start_chunk(struct time_logs *logs, struct log_writer *writer, uint64_t id,
                      uint32_t member, uint64_t key)
{
    if (writer->id)
        send_chunk(logs, writer);
    else
        logs->used.items[logs->used.count++] = writer;
    writer->id = id;
    writer->at = writer->chunk.bytes + 1;
    writer->time = writer->last = writer->chunk.note = 0;
    writer->member = member;
    writer->chunk.key = key;
}

void logs_flush(struct time_logs *logs)
{
    while (logs->used.count) {
        struct log_writer *writer = logs->used.items[--logs->used.count];
        send_chunk(logs, writer);
        writer->id = 0;
    }
}

static void free_writers(struct time_logs *logs)
{
    free(logs->writers);
    logs->writers = NULL;
    array_free(&logs->used);
}

trace_status logs_finish(struct time_logs *logs, trace_status status)
{
    free_writers(logs);
    return batch_stream_finish(&logs->stream, status);
}

void logs_free(struct time_logs *logs)
{
    free_writers(logs);
    spool_free(&logs->spool);
}
