#include "pmpi/sources/cuda/calls.h"

#include <fnmatch.h>
#include <stdio.h>

#include "pmpi/record/clock.h"
#include "pmpi/record/region.h"
#include "pmpi/sources/cuda/library.h"
#include "pmpi/sources/cuda/order.h"
#include "trace/base/array.h"

enum { MOST_IDS = 2048, LONGEST_NAME = 40, WAITS_FOR_OPEN_CALLS = 1000, MILLISECOND = 1000000 };

enum trait {
    IS_REGION = 1,
    LAUNCHES = 2,
    LAUNCHES_KERNEL = 4,
    LAUNCHES_GRAPH = 8,
    AWAITS_CONTEXT = 16,
    AWAITS_STREAM = 32,
    AWAITS_DEFAULT_STREAM = 64,
    AWAITS_EVENT = 128,
    RECORDS_EVENT = 256,
    DESTROYS_EVENT = 512,
    HAS_OWN_DEFAULT_STREAM = 1024, /* compiled for one on each thread */
};

/*
 * By name, so that no version's numbers are needed. The runtime calls the driver, so the driver's
 * functions alone tell the order. An asynchronous copy waits too, if its memory is not pinned, and
 * so does the freeing of memory.
 */
static const struct {
    const char *pattern;
    unsigned traits;
} known_functions[] = {
    {"cu*Synchronize", IS_REGION},
    {"cu?(da)Memcpy*", IS_REGION},
    {"cu@(da|Mem)Free?(Host)", IS_REGION},
    {"cuMem@(cpy|set)*", LAUNCHES},
    {"cuLaunch*Kernel*", LAUNCHES | LAUNCHES_KERNEL},
    {"cuGraphLaunch", LAUNCHES | LAUNCHES_GRAPH},
    {"cuCtxSynchronize", AWAITS_CONTEXT},
    {"cuStreamSynchronize", AWAITS_STREAM},
    {"cuMemcpy[AD]toH", AWAITS_DEFAULT_STREAM},
    {"cuEventSynchronize", AWAITS_EVENT},
    {"cuEventRecord?(WithFlags)", RECORDS_EVENT},
    {"cuEventDestroy", DESTROYS_EVENT},
};

static struct cuda_function {
    unsigned traits;
    char name[LONGEST_NAME];
} functions[2][MOST_IDS]; /* by domain, from CUPTI_DRIVER_CALLS */

static void *subscriber;
static atomic_bool is_closing;
static atomic_uint open_regions, traits_seen;

static void begin_region(const struct cuda_function *function, uint32_t domain, uint32_t id,
                         struct call_origin origin)
{
    struct thread *thread = section_is_open() || is_closing ? NULL : region_thread();
    struct open_cuda_call *open = thread ? source_state(&cuda_source, thread) : NULL;
    if (!open || open->domain || thread->open_calls)
        return;
    *open = (struct open_cuda_call){domain, id};
    open_regions++;
    region_begin_at(function->name, OTF2_PARADIGM_CUDA, OTF2_REGION_ROLE_WRAPPER, origin);
}

static void end_region(const struct cuda_function *function, uint32_t domain, uint32_t id)
{
    struct thread *thread = thread_current();
    struct open_cuda_call *open = thread ? source_find_state(&cuda_source, thread) : NULL;
    if (!open || open->domain != domain || open->id != id)
        return;
    open->domain = 0;
    region_end(function->name, OTF2_PARADIGM_CUDA);
    open_regions--;
}

static void note_entry(unsigned traits, const struct cupti_call *call)
{
    *call->kept = clock_now();
    if (traits & LAUNCHES)
        *order_launch(call->correlation) =
            (struct launch){*call->kept, UINT64_MAX, call->correlation, ORDER_ANY_STREAM,
                            recorder.modes & RECORDER_PAUSED};
}

static bool find_stream(unsigned traits, const struct cupti_call *call, void *handle, uint32_t *id)
{
    return cuda.cuptiGetStreamIdEx(call->context_handle, handle,
                                   (traits & HAS_OWN_DEFAULT_STREAM) != 0, id) == CUPTI_OK;
}

/* Whether a call that succeeded has seen work finished, and which. */
static bool find_awaited(unsigned traits, const struct cupti_call *call,
                         struct synchronisation *wait)
{
    if (traits & AWAITS_EVENT)
        return order_find_event(call->arguments[0], wait) && wait->since <= *call->kept;
    if (traits & (AWAITS_STREAM | AWAITS_DEFAULT_STREAM))
        return find_stream(traits, call, traits & AWAITS_STREAM ? call->arguments[0] : NULL,
                           &wait->stream);
    return traits & AWAITS_CONTEXT;
}

static void note_success(unsigned traits, const struct cupti_call *call)
{
    uint64_t now = clock_now();
    if (traits & ~traits_seen)
        traits_seen |= traits;
    if (traits & LAUNCHES)
        order_launch(call->correlation)->returned = now;
    if (traits & LAUNCHES_GRAPH)
        find_stream(traits, call, call->arguments[1], &order_launch(call->correlation)->stream);
    struct synchronisation wait = {*call->kept, 0, call->context, ORDER_ANY_STREAM,
                                   call->correlation};
    if (traits & RECORDS_EVENT && find_stream(traits, call, call->arguments[1], &wait.stream)) {
        order_set_event(call->arguments[0], wait);
    } else if (traits & (RECORDS_EVENT | DESTROYS_EVENT)) {
        order_set_event(call->arguments[0], (struct synchronisation){.since = UINT64_MAX});
    } else if (find_awaited(traits, call, &wait)) {
        wait.returned = now;
        order_add_synchronisation(wait);
    }
}

static void on_call(void *unused, uint32_t domain, uint32_t id, const void *data)
{
    (void)unused;
    __builtin_unwind_init(); /* a known call path looks for the caller's registers on the stack */
    if (domain - CUPTI_DRIVER_CALLS > 1 || id >= MOST_IDS || recorder.modes & RECORDER_OFF)
        return;
    KEEP_ERRNO;
    const struct cupti_call *call = data;
    const struct cuda_function *function = &functions[domain - CUPTI_DRIVER_CALLS][id];
    if (call->site == CUPTI_CALL_ENTERED) {
        if (function->traits & IS_REGION)
            begin_region(function, domain, id, CALL_ORIGIN);
        if (domain == CUPTI_DRIVER_CALLS)
            note_entry(function->traits, call);
        return;
    }
    if (domain == CUPTI_DRIVER_CALLS && *call->result == 0)
        note_success(function->traits, call);
    if (function->traits & IS_REGION)
        end_region(function, domain, id);
}

/* CUPTI's names end in a version and a variant, as in cudaMemcpy_ptds_v7000. */
static void describe(struct cuda_function *function, const char *name)
{
    snprintf(function->name, sizeof function->name, "%.*s", (int)strcspn(name, "_"), name);
    for (size_t i = 0; i < COUNT_OF(known_functions); i++)
        if (fnmatch(known_functions[i].pattern, function->name, FNM_EXTMATCH) == 0)
            function->traits |= known_functions[i].traits;
    if (function->traits && strstr(name, "_pt"))
        function->traits |= HAS_OWN_DEFAULT_STREAM;
}

int cuda_calls_subscribe(void)
{
    int error = order_open() ? cuda.cuptiSubscribe(&subscriber, on_call, NULL) : CUPTI_NO_MEMORY;
    for (uint32_t domain = CUPTI_DRIVER_CALLS; !error && domain <= CUPTI_RUNTIME_CALLS; domain++)
        for (uint32_t id = 1; id < MOST_IDS; id++) {
            struct cuda_function *function = &functions[domain - CUPTI_DRIVER_CALLS][id];
            const char *name = NULL;
            if (cuda.cuptiGetCallbackName(domain, id, &name) == CUPTI_OK && name)
                describe(function, name);
            if (function->traits)
                cuda.cuptiEnableCallback(1, subscriber, domain, id);
        }
    return error;
}

void cuda_calls_unsubscribe(void)
{
    is_closing = true;
    for (int i = 0; i < WAITS_FOR_OPEN_CALLS && open_regions && !(recorder.modes & RECORDER_OFF);
         i++)
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    cuda.cuptiUnsubscribe(subscriber);
}

bool cuda_calls_have_launched(bool a_kernel)
{
    return traits_seen & (a_kernel ? LAUNCHES_KERNEL : LAUNCHES);
}
