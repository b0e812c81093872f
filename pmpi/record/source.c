#include "pmpi/record/source.h"

#include <sys/mman.h>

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

/* A mapping is aligned for any state, and takes memory only where it is used. */
void *source_create_state(const struct source *source, struct thread *thread)
{
    KEEP_ERRNO;
    void *state =
        mmap(NULL, source->state_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return thread->source_states[source->index] = state == MAP_FAILED ? NULL : state;
}
