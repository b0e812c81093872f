/* The numbers that Extrae gives to states, event types and MPI calls, which Paraver's views use. */
#ifndef MPITRACE_EXPORT_PARAVER_NUMBERING_H
#define MPITRACE_EXPORT_PARAVER_NUMBERING_H

#include "trace/model/definitions.h"

enum prv_state {
    STATE_IDLE = 0,
    STATE_RUNNING = 1,
    STATE_NOT_CREATED = 2,
    STATE_RECEIVE = 3,
    STATE_SEND = 4,
    STATE_SYNCHRONIZATION = 5,
    STATE_PROBE = 6,
    STATE_FORK_JOIN = 7,
    STATE_WAIT = 8,
    STATE_IMMEDIATE_SEND = 10,
    STATE_IMMEDIATE_RECEIVE = 11,
    STATE_IO = 12,
    STATE_COLLECTIVE = 13,
    STATE_TRACING_OFF = 14,
    STATE_OTHER = 15,
    STATE_SEND_RECEIVE = 16,
    STATE_TRANSFER = 17,
    /* Ours, well above those of Extrae. */
    STATE_TOTALLED_MPI = 100,
    STATE_TOTALLED = 101,
};

enum prv_event_type {
    TYPE_SAMPLED_FUNCTION = 30000000, /* plus the depth, from 0; the same for lines */
    TYPE_SAMPLED_LINE = 30000100,
    TYPE_APPLICATION = 40000001,
    TYPE_PRESET_COUNTER = 42000000,
    TYPE_OTHER_COUNTER = 44000000,
    TYPE_POINT_TO_POINT = 50000001,
    TYPE_COLLECTIVE = 50000002,
    TYPE_OTHER = 50000003,
    TYPE_ONE_SIDED = 50000004,
    TYPE_IO = 50000005,
    TYPE_IO_SIZE = 50000110,
    TYPE_ONE_SIDED_SIZE = 50001000,
    TYPE_ONE_SIDED_TARGET = 50001001,
    TYPE_COLLECTIVE_SENT = 50100001,
    TYPE_COLLECTIVE_RECEIVED = 50100002,
    TYPE_COLLECTIVE_IS_ROOT = 50100003,
    TYPE_COLLECTIVE_COMM = 50100004,
    TYPE_PARALLEL = 60000001,
    TYPE_BARRIER = 60000005,
    TYPE_NAMED_LOCK = 60000006,
    TYPE_UNNAMED_LOCK = 60000007,
    TYPE_PARALLEL_FUNCTION = 60000018,
    TYPE_USER_FUNCTION = 60000019,
    TYPE_TASKWAIT = 60000022,
    TYPE_TASK_FUNCTION = 60000023,
    TYPE_PARALLEL_LINE = 60000118,
    TYPE_TASK_LINE = 60000123,
    TYPE_DEVICE_CALL = 63000000,
    TYPE_DEVICE_COPY = 63000001,
    TYPE_DEVICE_BYTES = 63000004,
    TYPE_KERNEL = 63000006,
    TYPE_CALLER = 70000001, /* plus the depth, from 0; the same for lines */
    TYPE_CALLER_LINE = 80000001,
    /* Ours. */
    TYPE_CALLS = 90000001,
    TYPE_WAITING = 90000002,
    TYPE_PATTERN = 90000003,
    TYPE_UNFINISHED = 90000004,
    TYPE_VIA = 90000005,
    TYPE_THREAD_WAIT = 90000006,
    TYPE_THREAD_WAIT_LINE = 90000007,
    TYPE_TOTALLED = 90000008,
    TYPE_STRETCH = 90000009,
};

enum {
    MOST_FRAMES = 99,
    USUAL_CALLERS = 3,    /* each level is written again for every call */
    FIRST_CODE_VALUE = 3, /* of regions and contexts; Extrae reserves those below */
    VALUE_TOTALLED_CALLS = 999,
    TAG_TOTALLED = INT32_MAX,
    FIRST_OWN_CALL = 1000, /* for functions that Extrae does not know */
};

enum { VALUE_BEGIN = 1, VALUE_PARALLEL_REGION = 3, VALUE_LOCK = 3, VALUE_MEMCPY = 3 };

struct call_number {
    enum prv_event_type type; /* 0 for a region that is neither MPI's nor a device's runtime's */
    uint32_t value;
    enum prv_state state;
    const char *name; /* Extrae's, without "MPI_"; or NULL for a value of our own */
};

struct call_number numbering_of_call(const struct definitions *defs, uint32_t region);

/* Of the event that brackets a wait in OpenMP. */
enum prv_event_type numbering_of_wait(const struct region *wait);

uint32_t numbering_of_metric(const struct definitions *defs, uint32_t metric);

#endif
