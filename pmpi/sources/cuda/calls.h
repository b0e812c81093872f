/*
 * The program's calls into CUDA, which CUPTI reports on the calling thread. Those that can wait for
 * a device become regions, and launches and synchronisations go into the logs of order.h.
 */
#ifndef MPITRACE_SOURCES_CUDA_CALLS_H
#define MPITRACE_SOURCES_CUDA_CALLS_H

#include <stdbool.h>
#include <stdint.h>

#include "pmpi/record/source.h"

/* What the source keeps for each thread: the call that is its open region. */
struct open_cuda_call {
    uint32_t domain, id; /* zero if there is none */
};

extern struct source cuda_source;

/* Returns CUPTI's error, or 0. */
int cuda_calls_subscribe(void);

/* First gives the calls that other threads are in a moment to end, while they are recorded. */
void cuda_calls_unsubscribe(void);

/* Whether the program has launched any work since the subscription, or a kernel. */
bool cuda_calls_have_launched(bool a_kernel);

#endif
