/* Another tool, which counts what LLVM's runtime tells it through OMPT. */
#include <omp-tools.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_long regions, parts, tasks, acquisitions, waits;

#define COUNTER(count)                                                                             \
    static void count_##count(void)                                                                \
    {                                                                                              \
        (count)++;                                                                                 \
    }
COUNTER(regions)
COUNTER(tasks)
COUNTER(acquisitions)

static void count_parts(ompt_scope_endpoint_t endpoint)
{
    parts += endpoint == ompt_scope_begin;
}

static void count_waits(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint)
{
    waits += endpoint == ompt_scope_begin && kind != ompt_sync_region_reduction;
}

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data)
{
    (void)device, (void)data;
    ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
    set(ompt_callback_parallel_begin, count_regions);
    set(ompt_callback_implicit_task, (ompt_callback_t)count_parts);
    set(ompt_callback_task_create, count_tasks);
    set(ompt_callback_mutex_acquired, count_acquisitions);
    set(ompt_callback_sync_region, (ompt_callback_t)count_waits);
    return 1;
}

static void finalize(ompt_data_t *data)
{
    (void)data;
    printf("OMPT saw %ld regions, %ld parts, %ld tasks, %ld acquisitions and %ld waits\n", regions,
           parts, tasks, acquisitions, waits);
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime)
{
    (void)version, (void)runtime;
    static ompt_start_tool_result_t result = {initialize, finalize, {0}};
    return &result;
}
