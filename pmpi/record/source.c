#include "pmpi/record/source.h"

struct source *const *source_list;

void sources_prepare(struct source *const *list)
{
    source_list = list;
    for (size_t i = 0; list[i]; i++)
        list[i]->index = i;
    SOURCES_CALL(prepare);
}

void sources_read_metrics(struct thread *thread)
{
    thread->is_reading_metrics = true;
    SOURCES_CALL(read_metrics, thread);
    thread->is_reading_metrics = false;
}

void sources_put_metrics(struct thread *thread)
{
    SOURCES_CALL(put_metrics, thread);
}

void sources_put_totals(struct thread *thread)
{
    SOURCES_CALL(put_totals, thread);
}

void *source_create_state(const struct source *source, struct thread *thread)
{
    return thread->source_states[source->index] = guest_map(source->state_size);
}
