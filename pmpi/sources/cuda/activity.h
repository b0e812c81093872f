/*
 * Has CUPTI record the devices' kernels, copies and memsets, and reads those records. For one
 * thread at a time, in a section.
 */
#ifndef MPITRACE_SOURCES_CUDA_ACTIVITY_H
#define MPITRACE_SOURCES_CUDA_ACTIVITY_H

#include <stdbool.h>

/* Returns CUPTI's error, or 0. `wake` is called on any thread when activity_write() is due. */
int activity_enable(void (*wake)(void));
void activity_disable(void);

/*
 * Has CUPTI hand back the buffers whose work is over, or at the end all. It never waits for a
 * device, but may for a lock of the driver's.
 */
void activity_flush(bool is_last);

/* Writes what has been handed back. */
void activity_write(bool is_last);

#endif
