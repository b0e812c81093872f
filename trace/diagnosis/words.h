/*
 * Figures as people read them, for the sentences of findings and for the text report. Each comes
 * back by value, so that `words_seconds(t).text` can be an argument of printf().
 */
#ifndef MPITRACE_DIAGNOSIS_WORDS_H
#define MPITRACE_DIAGNOSIS_WORDS_H

#include <stddef.h>
#include <stdint.h>

struct words {
    char text[256];
};

/* Cuts what does not fit, between two characters. */
struct words words_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

struct words words_count(uint64_t count);   /* 1,234,567 */
struct words words_seconds(double seconds); /* 12.3 s, 0.30 s, 45.6 ms */
struct words words_bytes(double bytes);     /* 512 B, 1.50 MiB */
struct words words_percent(double part);    /* 37%, 0.4% */

/* "1 call", "1,200 calls" */
struct words words_counted(uint64_t count, const char *noun);

/* "0-3, 8", and after a few ranges "and 12 more". The ranks ascend. */
struct words words_rank_list(const uint32_t *ranks, size_t count);

/* "rank 0" or "ranks 0-3, 8" */
struct words words_ranks(const uint32_t *ranks, size_t count);

struct words words_capital(struct words words);

#endif
