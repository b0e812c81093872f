/*
 * An operation that opens a file. Which file that is shows only once it has returned. A name that
 * the thread remembers takes no system call, and its open is folded like any other operation.
 */
#ifndef MPITRACE_SOURCES_IO_FILE_OPEN_H
#define MPITRACE_SOURCES_IO_FILE_OPEN_H

#include <fcntl.h>
#include <otf2/OTF2_Definitions.h>

#include "pmpi/sources/io/file_call.h"

/* A call of a function that opens a file. Both texts may be NULL. */
struct file_opening {
    const void *target;
    uintptr_t arguments[4];
    const char *path, *mode;
    int flags;
    bool is_in_folder; /* a relative path starts at a descriptor */
    bool gives_stream; /* and not a descriptor */
};

/* The slow paths of file_open(). A `key` of 0 says that the name cannot be remembered. */
void file_open_look_up(struct file_call *call, int descriptor, const char *path, uint64_t key,
                       unsigned epoch);
void file_open_add_late(struct file_function *function, struct call_origin origin, int descriptor,
                        enum journal_interface interface, uint64_t began);

/* For a thunk's handler. It sets the target and the arguments. */
struct thunk_result file_open_by_thunk(const struct thunk_call *arguments,
                                       const struct thunk *thunk, struct file_opening *opening);

/* At each heartbeat. A file has no name before its open returns, so this notes the path. */
void file_open_note_hanging(void);

/* hash_bytes() would take longer than all the rest. */
STREAM_INLINE uint64_t file_open_mix(uint64_t key, uint64_t word)
{
    __extension__ unsigned __int128 product = (unsigned __int128)(key ^ word) * 0x9e3779b97f4a7c15;
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

STREAM_INLINE uint64_t file_open_mix_short(uint64_t key, const char *text)
{
    uint64_t word = 0;
    while (*text)
        word = (word << 8 | word >> 56) ^ (uint8_t)*text++;
    return file_open_mix(key, word);
}

/* Only if the open has succeeded, so that its texts can be read. */
STREAM_INLINE uint64_t file_open_key(const struct file_call *call,
                                     const struct file_opening *opening)
{
    const char *path = opening->path;
    if (unlikely(!path) || (opening->is_in_folder && *path != '/'))
        return 0;
    uint64_t word, length = strlen(path);
    uint64_t key = path_key((uintptr_t)call->key.function + call->interface,
                            length << 32 | (unsigned)opening->flags);
    if (opening->mode)
        key = file_open_mix_short(key, opening->mode);
    if (length < sizeof word)
        return file_open_mix_short(key, path);
    const char *last = path + length - sizeof word;
    for (; path < last; path += sizeof word) {
        memcpy(&word, path, sizeof word);
        key = file_open_mix(key, word);
    }
    memcpy(&word, last, sizeof word);
    return file_open_mix(key, word);
}

STREAM_INLINE void file_open_describe(struct file_call *call, int descriptor,
                                      const struct opened_name *opened)
{
    _Static_assert(O_RDONLY == OTF2_IO_ACCESS_MODE_READ_ONLY &&
                       O_WRONLY == OTF2_IO_ACCESS_MODE_WRITE_ONLY &&
                       O_RDWR == OTF2_IO_ACCESS_MODE_READ_WRITE,
                   "they are numbered alike");
    call->outcome.flags = (opened->access <= O_RDWR ? opened->access : O_RDONLY)
                          << JOURNAL_FILE_ACCESS_SHIFT;
    call->descriptor = descriptor;
    call->key.file = opened->file;
}

/* `epoch` is from before the open. */
STREAM_INLINE void file_open_find(struct file_call *call, int descriptor,
                                  const struct file_opening *opening, unsigned epoch)
{
    struct file_thread *own = call->own;
    uint64_t key = (unsigned)descriptor < DESCRIPTORS_MOST ? file_open_key(call, opening) : 0;
    const struct opened_name *known = &own->opened[key % OPENED_NAMES];
    if (unlikely(known->key != key || known->epoch != epoch || !file_thread_has_descriptors(own))) {
        file_open_look_up(call, descriptor, opening->path, key, epoch);
        return;
    }
    descriptor_presume(descriptor, call->interface, known);
    file_open_describe(call, descriptor, known);
    /* It began at a site without a file. */
    struct file_site *site = file_totals_probe(&own->totals, call->key);
    if (likely(!call->outcome.is_irregular && site->key.function &&
               site->flags == call->outcome.flags))
        call->site = site;
    else
        call->outcome.is_irregular = true;
}

STREAM_INLINE uintptr_t file_open(struct file_function *function, struct call_origin origin,
                                  enum journal_interface interface,
                                  const struct file_opening *opening)
{
    /* Libraries' helper threads open much that is no file, and get no stream for that. */
    bool is_new_thread = unlikely(!thread_current());
    FILE_CALL call = is_new_thread ? NULL
                                   : file_call_begin(function, origin, FILE_NOT_YET_KNOWN,
                                                     interface, FILE_CALL_PLAIN);
    if (call) {
        __atomic_store_n(&call->own->opens, call->own->opens + 1, __ATOMIC_RELAXED);
        __atomic_store_n(&call->own->opening, (uintptr_t)opening->path, __ATOMIC_RELEASE);
    }
    unsigned epoch = descriptors_epoch;
    uint64_t began = is_new_thread ? clock_now() : 0;
    const uintptr_t *words = opening->arguments;
    uintptr_t result =
        ((uintptr_t(*)(uintptr_t, ...))opening->target)(words[0], words[1], words[2], words[3]);
    int descriptor =
        opening->gives_stream ? descriptor_of_stream((const FILE *)result) : (int)result;
    descriptor_forget(descriptor);
    if (call) {
        __atomic_store_n(&call->own->opening, 0, __ATOMIC_RELAXED);
        file_open_find(call, descriptor, opening, epoch);
    } else if (is_new_thread) {
        file_open_add_late(function, origin, descriptor, interface, began);
    }
    return result;
}

#endif
