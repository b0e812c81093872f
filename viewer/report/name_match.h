/* Compares a name on the command line with a known one, forgiving how people type it. */
#ifndef MPITRACE_REPORT_NAME_MATCH_H
#define MPITRACE_REPORT_NAME_MATCH_H

#include <ctype.h>
#include <stdbool.h>
#include <stddef.h>

/* Case and surrounding spaces do not count, and a hyphen is as good as an underscore. */
static inline bool name_matches(const char *typed, size_t length, const char *name)
{
    const char *end = typed + length;
    while (typed < end && *typed == ' ')
        typed++;
    while (end > typed && end[-1] == ' ')
        end--;
    for (; typed < end && *name; typed++, name++)
        if ((*typed == '-' ? '_' : tolower((unsigned char)*typed)) != *name)
            return false;
    return typed == end && !*name;
}

#endif
