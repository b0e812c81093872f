/* The checksum of a journal's header and blocks. */
#ifndef MPITRACE_JOURNAL_CHECKSUM_H
#define MPITRACE_JOURNAL_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* What zlib's crc32() gives, and on x86 several times as fast. Safe in a signal handler. */
uint32_t journal_checksum(uint32_t so_far, const void *bytes, size_t size);

#endif
