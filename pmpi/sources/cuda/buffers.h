/*
 * The buffers that CUPTI fills with records of kernels and copies. It asks for them and hands them
 * back on any thread, so that takes no lock.
 */
#ifndef MPITRACE_SOURCES_CUDA_BUFFERS_H
#define MPITRACE_SOURCES_CUDA_BUFFERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cuda_buffer {
    struct cuda_buffer *next;
    size_t used;
    _Alignas(8) uint8_t records[];
};

/* `wake` is called when so many are full that they should be taken. Returns CUPTI's error, or 0. */
int cuda_buffers_register(void (*wake)(void));

/* Whether CUPTI has any, or has handed back one that is not freed. */
bool cuda_buffers_are_in_use(void);

/* The list of those that CUPTI has handed back. Free each. */
struct cuda_buffer *cuda_buffers_take(void);
void cuda_buffer_free(struct cuda_buffer *buffer);

#endif
