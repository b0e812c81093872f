/*
 * The names that a program registers and later refers to by a handle. They are kept for good, since
 * libraries end ranges as late as in their destructors. Equal names get the same number.
 */
#ifndef MPITRACE_FRONT_RANGE_NAMES_H
#define MPITRACE_FRONT_RANGE_NAMES_H

#include <stdint.h>

/* Takes no lock, so it also works in a forked child. When there is no more room it returns 0. */
uint32_t range_names_add(const char *name);

/* Any number that stands for no name gives that of the regions past the limit. */
const char *range_names_text(uint32_t number);

#endif
