/*
 * Catches the SIGBUS with which a file system refuses an access to one of the tracer's mappings.
 * Every other SIGBUS takes the course that it would have taken without the tracer. The program
 * stays free to replace the handler or to block the signal, so a thread must ask from time to time
 * whether it is still protected. Call these in a section.
 */
#ifndef MPITRACE_GUEST_BUS_ERRORS_H
#define MPITRACE_GUEST_BUS_ERRORS_H

#include <stdbool.h>

/* Runs in a section of the thread that faulted. Returns whether the access may now be repeated. */
typedef bool bus_error_repair(const void *address);

/*
 * Puts our handler in front of the program's current action, unless it is there. Returns false if
 * that cannot be: the program ignores the signal, or has set too many different actions.
 */
bool bus_errors_catch(bus_error_repair *repair);

/* Puts the earlier action back, unless the program has set another since. */
void bus_errors_release(void);

/* Whether the kernel could run a handler on this thread, in place of killing the process. */
bool bus_errors_reach_thread(void);

#endif
