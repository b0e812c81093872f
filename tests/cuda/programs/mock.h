/* What stands in for the CUDA driver and for CUPTI on a machine without a GPU. */
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "pmpi/sources/cuda/cupti.h"

/* A kernel, or without a name a copy or a memset. Times are CUPTI's. */
struct mock_work {
    const char *name;
    uint32_t device, stream;
    uint64_t start, end;
    uint32_t kind, direction;
    uint64_t bytes;
};

/* How the driver reaches CUPTI. */
struct mock_tool {
    void (*call)(const char *function, const struct cupti_call *call);
    void (*work)(const struct mock_work *work, uint32_t correlation);
};

/* How a program reaches the driver: it looks up `mock_driver`. */
struct mock_driver {
    void (*init)(void);
    void (*launch)(const char *function, void *const *arguments, const struct mock_work *work);
    /* Calls the runtime's function, unless that is NULL, and from there the driver's. */
    void (*call)(const char *outer, const char *inner, void *const *arguments, long microseconds);
    int is_initialised;
    const struct mock_tool *tool;
};

static inline uint64_t mock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}
