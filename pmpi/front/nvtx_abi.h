/* The part of NVTX's binary interface that we use. It has not changed since version 2. */
#ifndef MPITRACE_FRONT_NVTX_ABI_H
#define MPITRACE_FRONT_NVTX_ABI_H

#include <stddef.h>
#include <stdint.h>

enum { NVTX_CALLBACKS_TABLE = 1, NVTX_NO_LEVEL = -2 };
enum nvtx_module { NVTX_CORE = 1, NVTX_DOMAINS = 5 };
enum nvtx_message { NVTX_BYTES = 1, NVTX_WIDE, NVTX_REGISTERED };

enum nvtx_core_function {
    NVTX_MARK_EX = 1,
    NVTX_MARK_A,
    NVTX_MARK_W,
    NVTX_START_EX,
    NVTX_START_A,
    NVTX_START_W,
    NVTX_END,
    NVTX_PUSH_EX,
    NVTX_PUSH_A,
    NVTX_PUSH_W,
    NVTX_POP,
};

enum nvtx_domain_function {
    NVTX_DOMAIN_MARK = 1,
    NVTX_DOMAIN_START,
    NVTX_DOMAIN_END,
    NVTX_DOMAIN_PUSH,
    NVTX_DOMAIN_POP,
    NVTX_REGISTER_A = 10,
    NVTX_REGISTER_W,
    NVTX_CREATE_DOMAIN_A,
    NVTX_CREATE_DOMAIN_W,
};

struct nvtx_event {
    uint64_t unused[4]; /* its version, category, colour and payload */
    int32_t message_type;
    const void *message;
};

typedef void nvtx_function(void);

struct nvtx_callbacks {
    size_t size;
    /* `slots` becomes an array of the places where NVTX keeps the tool's functions. */
    int (*get_slots)(enum nvtx_module module, nvtx_function ****slots, unsigned *count);
};

typedef const void *nvtx_table_getter(uint32_t table);

#endif
