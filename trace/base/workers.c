#include "trace/base/workers.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

struct batch {
    workers_job *job;
    void *context;
    size_t count;
    atomic_size_t next_index;
    atomic_uint next_worker;
    _Atomic trace_status status;
    char error[TRACE_ERROR_SIZE];
};

unsigned workers_available(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

static void *work(void *argument)
{
    struct batch *batch = argument;
    unsigned worker = batch->next_worker++;
    for (size_t index; batch->status == TRACE_OK && (index = batch->next_index++) < batch->count;) {
        trace_status status = batch->job(batch->context, index, worker), unset = TRACE_OK;
        if (status != TRACE_OK && atomic_compare_exchange_strong(&batch->status, &unset, status))
            snprintf(batch->error, sizeof batch->error, "%s", trace_error());
    }
    return NULL;
}

trace_status workers_run(unsigned threads, size_t count, workers_job *job, void *context)
{
    struct batch batch = {.job = job, .context = context, .count = count};
    size_t wanted = threads < count ? threads : count, started = 0;
    pthread_t *others = wanted > 1 ? calloc(wanted - 1, sizeof *others) : NULL;
    /* Threads that cannot be had only make the work slower. */
    while (others && started + 1 < wanted && !pthread_create(&others[started], NULL, work, &batch))
        started++;
    work(&batch);
    while (started)
        pthread_join(others[--started], NULL);
    free(others);
    if (batch.status != TRACE_OK)
        trace_set_error("%s", batch.error);
    return batch.status;
}
