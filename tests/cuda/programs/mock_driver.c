/* A CUDA driver with two devices. MOCK_SWAP shows them in the other order. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mock.h"

enum { NOT_INITIALISED = 3 };

extern struct mock_driver mock_driver;
static atomic_uint correlations;

static void report(const char *function, struct cupti_call *call, uint32_t site)
{
    call->site = site;
    if (function && mock_driver.tool)
        mock_driver.tool->call(function, call);
}

static void run(const char *outer, const char *inner, void *const *arguments, long microseconds,
                const struct mock_work *work)
{
    uint64_t kept;
    struct cupti_call call = {.arguments = arguments,
                              .result = &(int){0},
                              .context = 1,
                              .kept = &kept,
                              .correlation = ++correlations};
    report(outer, &call, 0);
    report(inner, &call, 0);
    if (work && mock_driver.tool)
        mock_driver.tool->work(work, call.correlation);
    if (microseconds)
        usleep(microseconds);
    report(inner, &call, 1);
    report(outer, &call, 1);
}

static void init(void)
{
    mock_driver.is_initialised = 1;
}

static void launch(const char *function, void *const *arguments, const struct mock_work *work)
{
    run(NULL, function, arguments, 0, work);
}

static void call(const char *outer, const char *inner, void *const *arguments, long microseconds)
{
    run(outer, inner, arguments, microseconds, NULL);
}

struct mock_driver mock_driver = {.init = init, .launch = launch, .call = call};

static int state(void)
{
    return mock_driver.is_initialised ? 0 : NOT_INITIALISED;
}

int cuDriverGetVersion(int *version)
{
    const char *text = getenv("MOCK_VERSION");
    *version = text ? strtol(text, NULL, 10) : 13000;
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = 2;
    return state();
}

int cuDeviceGetName(char *name, int size, int device)
{
    snprintf(name, size, "Mock %d", device ^ !!getenv("MOCK_SWAP"));
    return state();
}

int cuDeviceGetUuid(void *uuid, int device)
{
    memset(uuid, 0xa0 + (device ^ !!getenv("MOCK_SWAP")), CUDA_UUID_SIZE);
    return state();
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active)
{
    *flags = 0;
    *is_active = device == 0;
    return state();
}
