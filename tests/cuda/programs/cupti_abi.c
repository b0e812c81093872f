/* Compiles only if pmpi/sources/cuda/cupti.h agrees with NVIDIA's headers. */
#if __has_include(<cupti.h>)
#include <cupti.h>

#include "pmpi/sources/cuda/cupti.h"

#define EQUAL(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #ours)
#define SAME(ours, our_field, theirs, their_field)                                                 \
    _Static_assert(offsetof(struct ours, our_field) == offsetof(theirs, their_field) &&            \
                       sizeof((struct ours *)0)->our_field == sizeof((theirs *)0)->their_field,    \
                   #theirs "." #their_field)

EQUAL(CUPTI_OK, CUPTI_SUCCESS);
EQUAL(CUPTI_NO_MEMORY, CUPTI_ERROR_OUT_OF_MEMORY);
EQUAL(CUPTI_HAS_SUBSCRIBER, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
EQUAL(CUPTI_DRIVER_CALLS, CUPTI_CB_DOMAIN_DRIVER_API);
EQUAL(CUPTI_RUNTIME_CALLS, CUPTI_CB_DOMAIN_RUNTIME_API);
EQUAL(CUPTI_CALL_ENTERED, CUPTI_API_ENTER);
EQUAL(CUPTI_FLUSH_COMPLETE, CUPTI_ACTIVITY_FLAG_NONE);
EQUAL(CUPTI_FLUSH_ALL, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
EQUAL(CUPTI_COPY, CUPTI_ACTIVITY_KIND_MEMCPY);
EQUAL(CUPTI_MEMSET, CUPTI_ACTIVITY_KIND_MEMSET);
EQUAL(CUPTI_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
EQUAL(CUPTI_PEER_COPY, CUPTI_ACTIVITY_KIND_MEMCPY2);
EQUAL(CUPTI_HOST_TO_DEVICE, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
EQUAL(CUPTI_DEVICE_TO_HOST, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
EQUAL(CUPTI_HOST_TO_ARRAY, CUPTI_ACTIVITY_MEMCPY_KIND_HTOA);
EQUAL(CUPTI_ARRAY_TO_HOST, CUPTI_ACTIVITY_MEMCPY_KIND_ATOH);
EQUAL(CUPTI_ARRAY_TO_ARRAY, CUPTI_ACTIVITY_MEMCPY_KIND_ATOA);
EQUAL(CUPTI_ARRAY_TO_DEVICE, CUPTI_ACTIVITY_MEMCPY_KIND_ATOD);
EQUAL(CUPTI_DEVICE_TO_ARRAY, CUPTI_ACTIVITY_MEMCPY_KIND_DTOA);
EQUAL(CUPTI_DEVICE_TO_DEVICE, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD);
EQUAL(CUPTI_HOST_TO_HOST, CUPTI_ACTIVITY_MEMCPY_KIND_HTOH);
EQUAL(CUPTI_PEER_TO_PEER, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP);
EQUAL(CUDA_UUID_SIZE, sizeof(CUuuid));

SAME(cupti_call, site, CUpti_CallbackData, callbackSite);
SAME(cupti_call, arguments, CUpti_CallbackData, functionParams);
SAME(cupti_call, result, CUpti_CallbackData, functionReturnValue);
SAME(cupti_call, context_handle, CUpti_CallbackData, context);
SAME(cupti_call, context, CUpti_CallbackData, contextUid);
SAME(cupti_call, kept, CUpti_CallbackData, correlationData);
SAME(cupti_call, correlation, CUpti_CallbackData, correlationId);

EQUAL(0, offsetof(cuStreamSynchronize_params, hStream));
EQUAL(0, offsetof(cuEventSynchronize_params, hEvent));
EQUAL(0, offsetof(cuEventDestroy_v2_params, hEvent));
EQUAL(sizeof(void *), offsetof(cuEventRecord_params, hStream));
EQUAL(sizeof(void *), offsetof(cuEventRecordWithFlags_params, hStream));
EQUAL(sizeof(void *), offsetof(cuGraphLaunch_params, hStream));

#define WORK(ours, theirs)                                                                         \
    SAME(ours, kind, theirs, kind);                                                                \
    SAME(ours, start, theirs, start);                                                              \
    SAME(ours, end, theirs, end);                                                                  \
    SAME(ours, device, theirs, deviceId);                                                          \
    SAME(ours, context, theirs, contextId);                                                        \
    SAME(ours, stream, theirs, streamId);
#define KERNEL(theirs)                                                                             \
    WORK(cupti_kernel, theirs)                                                                     \
    SAME(cupti_kernel, correlation, theirs, correlationId);                                        \
    SAME(cupti_kernel, name, theirs, name);
#define MEMSET(theirs)                                                                             \
    WORK(cupti_copy, theirs)                                                                       \
    SAME(cupti_copy, bytes, theirs, bytes);                                                        \
    SAME(cupti_copy, correlation, theirs, correlationId);
#define MEMCPY(theirs)                                                                             \
    MEMSET(theirs)                                                                                 \
    SAME(cupti_copy, direction, theirs, copyKind);
#define MEMCPYPTOP(theirs)                                                                         \
    WORK(cupti_copy, theirs)                                                                       \
    SAME(cupti_copy, bytes, theirs, bytes);                                                        \
    SAME(cupti_copy, direction, theirs, copyKind);                                                 \
    SAME(cupti_peer_copy, correlation, theirs, correlationId);

/* tests/tools/check-cupti lists the versions of each record that the headers have. */
RECORDS
#endif
