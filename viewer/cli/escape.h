/* Names come from a trace, and may hold any bytes. This keeps them text wherever they go. */
#ifndef MPITRACE_CLI_ESCAPE_H
#define MPITRACE_CLI_ESCAPE_H

#include <jansson.h>

#include "trace/base/array.h"

enum escape_level {
    ESCAPE_INVALID,  /* bytes that are not UTF-8 become \xNN */
    ESCAPE_CONTROLS, /* so do control characters, and those that reorder text become \uNNNN */
};

/* Replaces the buffer's content by the escaped text and a zero byte, which is not counted. */
trace_status escape_text(const char *text, enum escape_level level, byte_array *buffer);

/* The same as a JSON string, or NULL without memory. */
json_t *escape_json(const char *text, enum escape_level level);

#endif
