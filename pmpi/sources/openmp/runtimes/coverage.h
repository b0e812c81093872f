/* Tells the trace which OpenMP runtimes a rank has, and why some of their work is not recorded. */
#ifndef MPITRACE_SOURCES_OPENMP_RUNTIMES_COVERAGE_H
#define MPITRACE_SOURCES_OPENMP_RUNTIMES_COVERAGE_H

#include "pmpi/guest/elf_object.h"

/* From one thread at a time. */
void coverage_add_runtime(const char *name);

/* The first reason is kept, with the name of the object unless that is NULL. It takes no lock. */
void coverage_miss(const char *reason, const struct elf_object *object);

/* In a section, on one thread at a time: defines the properties that have changed. */
void coverage_define(void);

#endif
