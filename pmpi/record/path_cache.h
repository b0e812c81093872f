/*
 * A thread's known call paths. Unwinding takes microseconds, so a path is unwound once, and the
 * words of the stack that the unwinder depended on are kept. A later call of the same function from
 * the same address and stack pointer only compares those, innermost first. So it reads just what
 * the unwinder would, and never a frame that has gone.
 *
 * Paths that begin alike form a tree: where a word differs, its value picks the branch to go on in.
 */
#ifndef MPITRACE_RECORD_PATH_CACHE_H
#define MPITRACE_RECORD_PATH_CACHE_H

#include "pmpi/record/stream.h"
#include "pmpi/record/unwind/unwind.h"

enum { PATH_CACHE_BITS = 12, PATH_MOST_WORDS = 642 };

/* Where an MPI function was called. */
struct call_origin {
    uintptr_t return_address;
    uintptr_t stack_pointer; /* the caller's */
};

#define CALL_ORIGIN                                                                                \
    ((struct call_origin){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa()})

/* What a call's ENTER says of its path. */
struct call_path {
    uintptr_t site;    /* the return address in the program; 0 if a script's frames must tell */
    uint32_t callers;  /* the number of a JOURNAL_PATH, or 0 */
    bool is_outermost; /* the whole of the thread's own stack was seen, and no other MPI call on it
                        */
};

/* A branch of the tree, and the path at its end. */
struct known_path {
    uint64_t key;
    struct known_path *next; /* in its bucket */
    uint64_t generation;     /* of the stream, for which `enter` holds */
    struct stream_reference enter;
    union {
        uint32_t polling; /* see continue_polls() */
        uint32_t fork;    /* of a parallel region: the number of its struct known_fork */
    };
    struct call_path path;
    const struct stack_word *end; /* of its words, which follow it in pairs: at least one */
};

/* Zeroed, it is empty. It never calls malloc(), which MPI_Abort may have interrupted. */
struct path_cache {
    char *memory;
    size_t used;
    struct known_path *buckets[1 << PATH_CACHE_BITS];
};

/* Two pairs have the same key once in 2^64 times. */
STREAM_INLINE uint64_t path_key(uint64_t first, uint64_t second)
{
    const uint64_t factor = 0x9e3779b97f4a7c15;
    return (first * factor + second) * factor;
}

/* `function` is the number of one, or a hash of whatever else tells calls from one place apart. */
STREAM_INLINE uint64_t path_key_of_call(uint64_t function, struct call_origin origin)
{
    return path_key(origin.stack_pointer, origin.return_address) + function;
}

STREAM_INLINE struct known_path *path_cache_get(const struct path_cache *cache, uint64_t key)
{
    struct known_path *known = cache->buckets[key >> (64 - PATH_CACHE_BITS)];
    while (likely(known) && unlikely(known->key != key))
        known = known->next;
    return known;
}

STREAM_INLINE uintptr_t stack_word_now(const struct stack_word *word)
{
    return *(const uintptr_t *)word->slot;
}

STREAM_INLINE struct stack_word *known_path_words(const struct known_path *known)
{
    return (struct stack_word *)(known + 1);
}

STREAM_INLINE const struct stack_word *pair_compare(const struct stack_word *pair)
{
    if (unlikely(stack_word_now(pair) != pair->value))
        return pair;
    return unlikely(stack_word_now(pair + 1) != pair[1].value) ? pair + 1 : NULL;
}

/* The first of a branch's words that the stack does not have, or NULL. */
STREAM_INLINE const struct stack_word *known_path_compare(const struct known_path *known)
{
    const struct stack_word *word = known_path_words(known), *differing = pair_compare(word);
    /* The first pair stands apart, since a shallow path has no more. */
    while (likely(!differing) && unlikely((word += 2) != known->end))
        differing = pair_compare(word);
    return differing;
}

STREAM_INLINE uint64_t path_key_of_branch(const struct stack_word *differing)
{
    return path_key((uintptr_t)differing, stack_word_now(differing));
}

/* The calling thread's present path, or NULL. It is valid until the cache is next changed. */
STREAM_INLINE struct known_path *path_cache_find(const struct path_cache *cache, uint64_t key)
{
    for (;;) {
        struct known_path *known = path_cache_get(cache, key);
        const struct stack_word *differing = likely(known) ? known_path_compare(known) : NULL;
        if (likely(!differing))
            return known;
        key = path_key_of_branch(differing);
    }
}

/* The rest is for sections. Empties the cache unless two more paths fit. False without memory. */
bool path_cache_make_room(struct path_cache *cache);

/* Adds the present path, which path_cache_find() does not find, with the words that tell it. */
struct known_path *path_cache_add(struct path_cache *cache, uint64_t key,
                                  const struct stack_word *words, size_t count);

/* Empties it, and gives its memory back. */
void path_cache_clear(struct path_cache *cache);

#endif
