/*
 * Which of the names on a command line is the trace. A pattern such as mpitrace-app-* also matches
 * earlier runs, and the pages and packs that were made from them. See docs/report.md.
 */
#ifndef MPITRACE_CLI_TRACE_CHOICE_H
#define MPITRACE_CLI_TRACE_CHOICE_H

#include <stdbool.h>

/*
 * Removes what was made from a run and named after it, and returns how many names are left. A
 * folder that is no trace stays if `keeps_folders`.
 */
int trace_choice_filter(char **names, int count, bool keeps_folders);

/*
 * The one trace among `names`, or the newest of several runs with the tracer's own names. Without
 * names, the newest in the current folder. Otherwise it exits with a usage error, which ends in
 * `remedy` if there were several.
 */
char *trace_choice_make(char **names, int count, const char *remedy);

/* Names the trace, if it was one of several. In a team, call it after joining. */
void trace_choice_tell(void);

#endif
