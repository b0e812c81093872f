/* A library that is linked to CUPTI, as PyTorch is. */
#include "mock.h"

int cuptiSubscribe(void **handle, cupti_callback *callback, void *unused);

int start_profiler(void **handle, cupti_callback *callback, void *unused)
{
    return cuptiSubscribe(handle, callback, unused);
}
