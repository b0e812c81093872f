/* PAPI's presets and native events. The library is loaded only for a name that the kernel lacks. */
#include "config.h"
#include "pmpi/sources/counters/provider.h"

#ifdef HAVE_PAPI
#include <dlfcn.h>
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>

#include "pmpi/record/proc_file.h"
#include "pmpi/record/usage.h"

/* clang-format off */
#define PAPI_FUNCTIONS(X) \
    X(library_init) X(thread_init) X(register_thread) X(unregister_thread) X(strerror) \
    X(get_component_info) X(event_name_to_code) X(get_event_info) X(create_eventset) X(add_event) \
    X(remove_event) X(start) X(read) X(stop) X(cleanup_eventset) X(destroy_eventset)
/* clang-format on */
#define DECLARE(name) __typeof__(PAPI_##name) *(name);
#define LOOK_UP(name) &&(papi.name = dlsym(library, "PAPI_" #name))

static struct {
    PAPI_FUNCTIONS(DECLARE)
} papi;

static char unavailable[512]; /* why, if it is */

/* A group is one event set. PAPI_read() makes system calls that count as reading. */
enum { EVENT_SET = 0, BYTES_OF_A_READ = 1 };

static void *open_library(void)
{
    void *library = dlopen(PAPI_LIBDIR "/" PAPI_SONAME, RTLD_NOW | RTLD_LOCAL);
    return library ? library : dlopen(PAPI_SONAME, RTLD_NOW | RTLD_LOCAL);
}

static void load(void)
{
    /* A thread can run only one event set, so ours would make the program's fail. */
    if (dlsym(RTLD_DEFAULT, "PAPI_library_init")) {
        snprintf(unavailable, sizeof unavailable, "the program uses PAPI itself");
        return;
    }
    void *library = open_library();
    if (!(library PAPI_FUNCTIONS(LOOK_UP))) {
        snprintf(unavailable, sizeof unavailable, "PAPI cannot be loaded (%s)", dlerror());
        return;
    }
    int error = papi.library_init(PAPI_VER_CURRENT);
    if (error != PAPI_VER_CURRENT || (error = papi.thread_init(pthread_self)) != PAPI_OK)
        snprintf(unavailable, sizeof unavailable, "PAPI does not start (error %d)", error);
}

/* Without CPU counters PAPI rejects even valid names, so that is then the cause to give. */
static const char *explain_missing_cpu_events(void)
{
    const PAPI_component_info_t *cpu = papi.get_component_info(0);
    if (!cpu || !cpu->disabled)
        return NULL;
    if (strstr(cpu->disabled_reason, "paranoid"))
        return counters_explain_errno(EACCES);
    static __thread char cause[PAPI_HUGE_STR_LEN + 64];
    snprintf(cause, sizeof cause, "PAPI has no counters on this machine (%s)",
             cpu->disabled_reason);
    return cause;
}

static bool find(struct counter *counter)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    int code;
    counter->code = UINT64_MAX;
    if (*unavailable)
        return true;
    papi.register_thread(); /* PAPI 7.0 crashes on a name after a thread has unregistered */
    if (papi.event_name_to_code(counter->metric.name, &code) != PAPI_OK)
        return explain_missing_cpu_events() != NULL;
    counter->code = (unsigned)code;
    static PAPI_event_info_t info; /* the counter is defined before the next is looked for */
    if (papi.get_event_info(code, &info) == PAPI_OK) {
        counter->metric.description = info.long_descr;
        counter->metric.unit = *info.units ? info.units : "#";
    }
    return true;
}

static const char *explain(int error)
{
    switch (error) {
    case PAPI_EPERM:
        return counters_explain_errno(EACCES);
    case PAPI_ENOEVNT:
        return counters_explain_errno(ENOENT);
    case PAPI_ECNFLCT:
    case PAPI_ECOUNT:
    case PAPI_EINVAL:
        return counters_explain_errno(ENOSPC);
    default:
        return explain_missing_cpu_events() ? explain_missing_cpu_events() : papi.strerror(error);
    }
}

static uint64_t measure_read(int set)
{
    char before[256], after[256];
    long long values[METRICS_MOST_IN_SET];
    size_t own = proc_read_once("/proc/thread-self/io", before, sizeof before);
    papi.read(set, values);
    proc_read_once("/proc/thread-self/io", after, sizeof after);
    uint64_t bytes = proc_find_number(after, "rchar:") - proc_find_number(before, "rchar:");
    usage_count_read(bytes - own);
    return bytes - own;
}

static void close_set(const struct counter_group *group)
{
    int set = group->handles[EVENT_SET];
    papi.stop(set, NULL);
    papi.cleanup_eventset(set);
    papi.destroy_eventset(&set);
    papi.unregister_thread();
}

static const char *add(struct counter_group *group, const struct counter *counter)
{
    if (counter->code == UINT64_MAX)
        return *unavailable ? unavailable : explain_missing_cpu_events();
    int *set = &group->handles[EVENT_SET], code = (int)counter->code, error;
    if (group->count)
        papi.stop(*set, NULL);
    else if (*set = PAPI_NULL, (error = papi.create_eventset(set)) != PAPI_OK)
        return explain(error);
    if ((error = papi.add_event(*set, code)) == PAPI_OK && (error = papi.start(*set)) != PAPI_OK)
        papi.remove_event(*set, code);
    if (error == PAPI_OK)
        group->handles[BYTES_OF_A_READ] = measure_read(*set);
    else if (group->count)
        papi.start(*set);
    else
        close_set(group);
    return error == PAPI_OK ? NULL : explain(error);
}

static bool read_set(const struct counter_group *group, uint64_t *values)
{
    long long counts[METRICS_MOST_IN_SET];
    usage_count_read(group->handles[BYTES_OF_A_READ]);
    if (papi.read(group->handles[EVENT_SET], counts) != PAPI_OK)
        return false;
    memcpy(values, counts, group->count * sizeof *values);
    return true;
}

const struct counter_provider papi_provider = {find, add, read_set, close_set};

#else

static bool find(struct counter *counter)
{
    (void)counter;
    return true;
}

static const char *add(struct counter_group *group, const struct counter *counter)
{
    (void)group, (void)counter;
    return "the kernel has no event of that name, and PAPI is not built in";
}

const struct counter_provider papi_provider = {find, add, NULL, NULL};

#endif
