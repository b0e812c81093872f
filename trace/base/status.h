/*
 * The one status type. Whoever first understands an error describes it with trace_fail();
 * callers only pass the status up, and the command prints trace_error() once. Nothing under
 * trace/ prints or exits, because the merger also runs inside the user's job.
 */
#ifndef MPITRACE_BASE_STATUS_H
#define MPITRACE_BASE_STATUS_H

typedef enum { TRACE_OK, TRACE_FAILED, TRACE_NO_MEMORY } trace_status;

enum { TRACE_ERROR_SIZE = 1024 };

/* Sets the calling thread's error message: one line, without a full stop. */
void trace_set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *trace_error(void);

#define trace_fail(...) (trace_set_error(__VA_ARGS__), TRACE_FAILED)
#define trace_no_memory() (trace_set_error("out of memory"), TRACE_NO_MEMORY)

/* Returns the status of a step that failed. For functions that have nothing to unwind. */
#define TRACE_TRY(step)                                                                            \
    do {                                                                                           \
        trace_status step_status_ = (step);                                                        \
        if (step_status_ != TRACE_OK)                                                              \
            return step_status_;                                                                   \
    } while (0)

#endif
