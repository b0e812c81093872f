/* The page up to its data: markup, style and scripts. embed.py generates the definitions. */
#ifndef MPITRACE_WEB_PAGE_START_H
#define MPITRACE_WEB_PAGE_START_H

#include <stddef.h>

extern const unsigned char page_start[];
extern const size_t page_start_size;

#endif
