/*
 * SIGHUP, SIGINT, SIGPIPE and SIGTERM remove a command's temporary files (trace/base/leftovers.h),
 * and then end it as they would have without a handler.
 */
#ifndef MPITRACE_CLI_INTERRUPTS_H
#define MPITRACE_CLI_INTERRUPTS_H

/*
 * Signals that were ignored at the first call, as under nohup, stay ignored. Call it again after
 * loading a library that may set handlers of its own.
 */
void interrupts_catch(void);

/* Removes the same files, and exits with status 1. Async-signal-safe. */
_Noreturn void interrupts_fail(void);

/* Does not return once an interrupt is removing files, since what fails then is no news. */
void interrupts_check(void);

#endif
