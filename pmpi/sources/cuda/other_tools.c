#include "pmpi/sources/cuda/other_tools.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "pmpi/guest/rebind.h"
#include "pmpi/guest/thunk.h"
#include "trace/base/array.h"

static void (*before_use)(void);
static atomic_bool was_used;

const char *other_tools_find_variable(void)
{
    static const char *const variables[] = {"CUDA_INJECTION64_PATH", "NSYS_PROFILING_SESSION_ID",
                                            "NV_NSIGHT_INJECTION_TRANSPORT_TYPE",
                                            "NV_SANITIZER_INJECTION_TRANSPORT_TYPE"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value && *value)
            return variables[i];
    }
    return NULL;
}

bool other_tools_start_with(const char *function)
{
    static const char *const prefixes[] = {"cuptiSubscribe", "cuptiActivityRegister",
                                           "cuptiActivityEnable", "cuptiProfilerInitialize",
                                           "cuptiFinalize"};
    for (size_t i = 0; i < COUNT_OF(prefixes) && function[0] == 'c' && function[1] == 'u'; i++)
        if (strncmp(function, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static struct thunk_result before_call(struct thunk_call *call, const struct thunk *thunk)
{
    (void)call;
    before_use();
    return thunk_jump(thunk);
}

static void *replace(const struct import *import)
{
    if (import->was_used)
        was_used = true;
    return thunk_get(&(struct thunk){.handler = before_call, .target = import->target});
}

bool other_tools_watch(void (*step_aside)(void))
{
    static struct rebinder rebinder = {.wants = other_tools_start_with, .replace = replace};
    before_use = step_aside;
    rebind_add(&rebinder);
    return was_used;
}
