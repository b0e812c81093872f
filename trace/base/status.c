#include "trace/base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[TRACE_ERROR_SIZE];

void trace_set_error(const char *format, ...)
{
    char text[TRACE_ERROR_SIZE]; /* An argument may be the previous message. */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, sizeof message);
}

const char *trace_error(void)
{
    return message;
}
