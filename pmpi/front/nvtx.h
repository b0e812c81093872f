/*
 * NVTX's ranges and marks. Each module of a program has its own copy of NVTX, which at its first
 * use asks the library in NVTX_INJECTION64_PATH for the functions to call.
 */
#ifndef MPITRACE_FRONT_NVTX_H
#define MPITRACE_FRONT_NVTX_H

#include "pmpi/front/nvtx_abi.h"

/* Gives one copy our functions. Returns 0 if it must do without a tool. */
int nvtx_attach(nvtx_table_getter *get_table);

#endif
