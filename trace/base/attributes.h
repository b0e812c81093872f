/*
 * The attributes that mpitrace gives to events. The merger numbers them in this order in every
 * archive, so they need no mapping. A reader finds them by name.
 */
#ifndef MPITRACE_BASE_ATTRIBUTES_H
#define MPITRACE_BASE_ATTRIBUTES_H

#include <otf2/OTF2_GeneralDefinitions.h>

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
    ATTRIBUTE_COUNT,
};

static const struct {
    const char *name, *description;
    OTF2_Type type;
} attribute_definitions[ATTRIBUTE_COUNT] = {
    {"mpitrace::site", "Where the call was made", OTF2_TYPE_CALLING_CONTEXT},
    {"mpitrace::calls", "The failed polls that this stands for", OTF2_TYPE_UINT64},
    {"mpitrace::sources", "The neighbours that it receives from", OTF2_TYPE_GROUP},
    {"mpitrace::unfinished", "The call never returned", OTF2_TYPE_UINT8},
    {"mpitrace::comm", "The communicator that it waits on", OTF2_TYPE_COMM},
    {"mpitrace::source", "The rank that it waits for", OTF2_TYPE_UINT32},
    {"mpitrace::tag", "The message's tag", OTF2_TYPE_UINT32},
    {"mpitrace::operation", "The collective that it waits in", OTF2_TYPE_UINT32},
    {"mpitrace::root", "The root of that collective", OTF2_TYPE_UINT32},
};

#endif
