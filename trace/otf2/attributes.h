/*
 * The attributes that mpitrace gives to events. The merger numbers them in this order in every
 * archive, so they need no mapping. A reader finds them by name.
 */
#ifndef MPITRACE_OTF2_ATTRIBUTES_H
#define MPITRACE_OTF2_ATTRIBUTES_H

#include <otf2/OTF2_GeneralDefinitions.h>

#include "trace/rules/properties.h"

enum attribute {
    ATTRIBUTE_SITE,
    ATTRIBUTE_CALLS,
    ATTRIBUTE_SOURCES,
    ATTRIBUTE_UNFINISHED,
    ATTRIBUTE_COMM,
    ATTRIBUTE_SOURCE,
    ATTRIBUTE_TAG,
    ATTRIBUTE_OPERATION,
    ATTRIBUTE_ROOT,
    ATTRIBUTE_LOST,
    ATTRIBUTE_FREED,
    ATTRIBUTE_OFFSET,
    ATTRIBUTE_REGION,
    ATTRIBUTE_DURATION,
    ATTRIBUTE_FIRST,
    ATTRIBUTE_LAST,
    ATTRIBUTE_THREAD,
    ATTRIBUTE_LOCK_WAIT,
    ATTRIBUTE_LONGEST_WORK,
    ATTRIBUTE_BYTES,
    ATTRIBUTE_BUFFERED,
    ATTRIBUTE_SYNC,
    ATTRIBUTE_FORMAT,
    ATTRIBUTE_OFF_CPU, /* these eight come together */
    ATTRIBUTE_BLOCKED,
    ATTRIBUTE_PREEMPTED,
    ATTRIBUTE_SYSTEM,
    ATTRIBUTE_CHILDREN,
    ATTRIBUTE_BYTES_READ,
    ATTRIBUTE_BYTES_WRITTEN,
    ATTRIBUTE_IO_CALLS,
    ATTRIBUTE_COUNT,
};

static const struct {
    const char *name, *description;
    OTF2_Type type;
} attribute_definitions[ATTRIBUTE_COUNT] = {
    {PROPERTY_PREFIX "site", "Where the call was made", OTF2_TYPE_CALLING_CONTEXT},
    {PROPERTY_PREFIX "calls", "The calls that this stands for", OTF2_TYPE_UINT64},
    {PROPERTY_PREFIX "sources", "The neighbours that it receives from", OTF2_TYPE_GROUP},
    {PROPERTY_PREFIX "unfinished", "The call never returned", OTF2_TYPE_UINT8},
    {PROPERTY_PREFIX "comm", "The communicator that it waits on", OTF2_TYPE_COMM},
    {PROPERTY_PREFIX "source", "The rank that it waits for", OTF2_TYPE_UINT32},
    {PROPERTY_PREFIX "tag", "The message's tag", OTF2_TYPE_UINT32},
    {PROPERTY_PREFIX "operation", "The collective that it waits in", OTF2_TYPE_UINT32},
    {PROPERTY_PREFIX "root", "The root of that collective", OTF2_TYPE_UINT32},
    {PROPERTY_PREFIX "lost", "This thread's records were lost, not paused", OTF2_TYPE_UINT8},
    {PROPERTY_PREFIX "freed", "The receive completed unseen, before this time", OTF2_TYPE_UINT8},
    /* OTF2's conventions fix this one's name and type. */
    {"Offset", "The byte of the file at which the operation starts", OTF2_TYPE_UINT64},
    {PROPERTY_PREFIX "region", "The construct that was totalled", OTF2_TYPE_REGION},
    {PROPERTY_PREFIX "duration_ns", "How long they took together", OTF2_TYPE_UINT64},
    {PROPERTY_PREFIX "first_ns", "How long ago the first began", OTF2_TYPE_UINT64},
    {PROPERTY_PREFIX "last_ns", "How long ago the last ended", OTF2_TYPE_UINT64},
    {PROPERTY_PREFIX "thread", "The member of the team that this is about", OTF2_TYPE_LOCATION},
    {PROPERTY_PREFIX "lock_wait_ns", "How long it waited for locks in them", OTF2_TYPE_UINT64},
    {PROPERTY_PREFIX "longest_work_ns", "The sum of the longest work in each", OTF2_TYPE_UINT64},
    {PROPERTY_PREFIX "bytes", "How much is copied or set", OTF2_TYPE_UINT64},
    {PROPERTY_PREFIX "buffered", "The operation made no system call", OTF2_TYPE_UINT8},
    {PROPERTY_PREFIX "sync", "The operation waited for the storage", OTF2_TYPE_UINT8},
    {PROPERTY_PREFIX "format_ns", "How long it converted values and text", OTF2_TYPE_UINT64},
    {PROPERTY_PREFIX "off_cpu_ns", "The thread's time off the CPU so far", OTF2_TYPE_UINT64},
    {PROPERTY_PREFIX "blocked_ns", "The part in which it could not run", OTF2_TYPE_UINT64},
    {PROPERTY_PREFIX "preempted_ns", "The part in which it waited for a CPU", OTF2_TYPE_UINT64},
    {PROPERTY_PREFIX "system_ns", "Its time in the kernel so far", OTF2_TYPE_UINT64},
    {PROPERTY_PREFIX "children_ns", "The CPU time of ended child processes", OTF2_TYPE_UINT64},
    {PROPERTY_PREFIX "bytes_read", "What its system calls have read", OTF2_TYPE_UINT64},
    {PROPERTY_PREFIX "bytes_written", "What its system calls have written", OTF2_TYPE_UINT64},
    {PROPERTY_PREFIX "io_calls", "Its system calls that read or write", OTF2_TYPE_UINT64},
};

#endif
