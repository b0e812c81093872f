#include "trace/base/workers.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

struct work_list {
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
    struct work_list *list = argument;
    unsigned worker = list->next_worker++;
    for (size_t index; list->status == TRACE_OK && (index = list->next_index++) < list->count;) {
        trace_status status = list->job(list->context, index, worker), unset = TRACE_OK;
        if (status != TRACE_OK && atomic_compare_exchange_strong(&list->status, &unset, status))
            snprintf(list->error, sizeof list->error, "%s", trace_error());
    }
    return NULL;
}

trace_status workers_run(unsigned threads, size_t count, workers_job *job, void *context)
{
    struct work_list list = {.job = job, .context = context, .count = count};
    size_t wanted = threads < count ? threads : count, started = 0;
    pthread_t *others = wanted > 1 ? calloc(wanted - 1, sizeof *others) : NULL;
    /* Threads that cannot be had only make the work slower. */
    while (others && started + 1 < wanted && !pthread_create(&others[started], NULL, work, &list))
        started++;
    work(&list);
    while (started)
        pthread_join(others[--started], NULL);
    free(others);
    if (list.status != TRACE_OK)
        trace_set_error("%s", list.error);
    return list.status;
}
