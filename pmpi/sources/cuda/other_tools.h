/*
 * CUPTI serves one tool at a time, and any other comes before the tracer: one that attaches when
 * CUDA starts, such as Nsight, or the program itself, as with PyTorch's profiler.
 */
#ifndef MPITRACE_SOURCES_CUDA_OTHER_TOOLS_H
#define MPITRACE_SOURCES_CUDA_OTHER_TOOLS_H

#include <stdbool.h>

/* The variable that announces a tool of the first kind, or NULL. */
const char *other_tools_find_variable(void);

/* Whether a tool starts its use of CUPTI with the function of this name. */
bool other_tools_start_with(const char *function);

/*
 * In a section: has `step_aside` run before any object calls such a function. Returns whether one
 * has done so already.
 */
bool other_tools_watch(void (*step_aside)(void));

#endif
