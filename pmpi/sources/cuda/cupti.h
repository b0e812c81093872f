/*
 * The little of CUPTI and of the CUDA driver that the tracer uses, so that it builds without CUDA.
 * Each version of CUPTI adds to the end of its records; these are the beginnings that versions 11
 * to 13 share. `make check-cupti` compares this file with NVIDIA's headers.
 */
#ifndef MPITRACE_SOURCES_CUDA_CUPTI_H
#define MPITRACE_SOURCES_CUDA_CUPTI_H

#include <stddef.h>
#include <stdint.h>

enum { CUPTI_OLDEST_MAJOR = 11, CUPTI_NEWEST_MAJOR = 13 };

enum { CUPTI_OK = 0, CUPTI_NO_MEMORY = 8, CUPTI_HAS_SUBSCRIBER = 39 };
enum { CUPTI_DRIVER_CALLS = 1, CUPTI_RUNTIME_CALLS = 2 };
enum { CUPTI_CALL_ENTERED = 0 };
enum { CUPTI_FLUSH_COMPLETE = 0, CUPTI_FLUSH_ALL = 1 };

/* CUPTI has another kind for kernels, which would run them one at a time. */
enum cupti_kind { CUPTI_COPY = 1, CUPTI_MEMSET = 2, CUPTI_KERNEL = 10, CUPTI_PEER_COPY = 22 };

enum cupti_direction {
    CUPTI_HOST_TO_DEVICE = 1,
    CUPTI_DEVICE_TO_HOST,
    CUPTI_HOST_TO_ARRAY,
    CUPTI_ARRAY_TO_HOST,
    CUPTI_ARRAY_TO_ARRAY,
    CUPTI_ARRAY_TO_DEVICE,
    CUPTI_DEVICE_TO_ARRAY,
    CUPTI_DEVICE_TO_DEVICE,
    CUPTI_HOST_TO_HOST,
    CUPTI_PEER_TO_PEER,
    CUPTI_DIRECTIONS,
};

struct cupti_kernel {
    uint32_t kind, unused_settings[3];
    uint64_t start, end, unused_completed;
    uint32_t device, context, stream, unused_sizes[10], correlation;
    int64_t unused_grid;
    const char *name;
};

/* Also of a memset, which has no direction. */
struct cupti_copy {
    uint32_t kind;
    uint8_t direction, unused_settings[3];
    uint64_t bytes, start, end;
    uint32_t device, context, stream, correlation;
};

struct cupti_peer_copy {
    struct cupti_copy copy; /* but for its `correlation` */
    uint32_t unused_ends[3], correlation;
};

/* What a callback learns of a call to the driver or the runtime. */
struct cupti_call {
    uint32_t site;
    const char *unused_function;
    void *const *arguments; /* right for as long as they are handles */
    const int *result;
    const char *unused_symbol;
    void *context_handle;
    uint32_t context;
    uint64_t *kept; /* from its entry to its exit */
    uint32_t correlation;
};

typedef void cupti_callback(void *unused, uint32_t domain, uint32_t id, const void *call);
typedef void cupti_buffer_giver(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void cupti_buffer_taker(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                                size_t used);

/* Each returns 0 or an error. */
#define CUPTI_FUNCTIONS(X)                                                                         \
    X(cuptiGetResultString, int result, const char **text)                                         \
    X(cuptiGetTimestamp, uint64_t *nanoseconds)                                                    \
    X(cuptiSubscribe, void **subscriber, cupti_callback *callback, void *unused)                   \
    X(cuptiUnsubscribe, void *subscriber)                                                          \
    X(cuptiGetCallbackName, uint32_t domain, uint32_t id, const char **name)                       \
    X(cuptiEnableCallback, uint32_t enable, void *subscriber, uint32_t domain, uint32_t id)        \
    X(cuptiGetStreamIdEx, void *context, void *stream, uint8_t is_per_thread, uint32_t *id)        \
    X(cuptiActivityRegisterCallbacks, cupti_buffer_giver *give, cupti_buffer_taker *take)          \
    X(cuptiActivityEnable, uint32_t kind)                                                          \
    X(cuptiActivityDisable, uint32_t kind)                                                         \
    X(cuptiActivityFlushAll, uint32_t how)                                                         \
    X(cuptiActivityGetNextRecord, uint8_t *buffer, size_t used, void **record)                     \
    X(cuptiActivityGetNumDroppedRecords, void *context, uint32_t stream, size_t *dropped)

/* None of these initialises CUDA or makes a context. */
#define CUDA_DRIVER_FUNCTIONS(X)                                                                   \
    X(cuDriverGetVersion, int *version)                                                            \
    X(cuDeviceGetCount, int *count)                                                                \
    X(cuDeviceGetName, char *name, int size, int device)                                           \
    X(cuDeviceGetUuid, void *uuid, int device)                                                     \
    X(cuDevicePrimaryCtxGetState, int device, unsigned *flags, int *is_active)

enum { CUDA_UUID_SIZE = 16 };

#endif
