/*
 * Which file each descriptor is. The kernel is asked at a descriptor's first use, so it does not
 * matter when or how that was opened. The answer holds until it is seen to be closed, and is
 * checked again after each heartbeat in case that was not seen.
 *
 * Asking takes longer than an open. So a thread remembers where the names that it has opened led,
 * until the next heartbeat or until the process changes what a name may mean.
 */
#ifndef MPITRACE_SOURCES_IO_DESCRIPTORS_H
#define MPITRACE_SOURCES_IO_DESCRIPTORS_H

#include <stdio.h>

#include "pmpi/record/stream.h"

enum { DESCRIPTORS_MOST = 1 << 16, OPENED_NAMES = 1024 };

/* A `file` is twice (its number in the journal + 1), plus this. 0 is none. */
enum { FILE_IS_SYNCHRONOUS = 1 };

/* What stdio_calls.c knows of the stream on a descriptor. */
struct stdio_state {
    const void *user; /* the only thread that has used it, or NULL */
    const char *read_to, *written_to;
    int64_t offset;       /* the kernel's, plus 1; or 0 */
    uint64_t pushed_back; /* bytes that were counted, and that ungetc() has put back */
};

/* What cxx_statements.c knows of the file buffer on a descriptor. */
struct filebuf_state {
    uint64_t unwritten; /* bytes that were counted, and have not reached the system */
    uint64_t unread;    /* bytes that came from the system, and were not counted */
};

struct descriptor {
    atomic_uint epoch; /* in which it was checked, or 0 if nothing is known */
    bool is_file, is_synchronous;
    bool is_presumed; /* its file and identity are those of an earlier open of the same name */
    bool has_fortran_bytes; /* its statements count them, and not the runtime's system calls */
    uint8_t access;         /* O_RDONLY, O_WRONLY or O_RDWR */
    uint32_t files[JOURNAL_INTERFACES]; /* 0 until it is used through that interface */
    struct guest_file identity;
    struct stdio_state stdio;
    struct filebuf_state filebuf;
};

/* What an open gave. */
struct opened_name {
    uint64_t key;   /* a hash of the name and of the other arguments */
    unsigned epoch; /* in which it holds */
    uint32_t file;
    uint8_t access;
    struct guest_file identity;
};

extern __attribute__((visibility("hidden"))) struct descriptor *descriptors;
extern __attribute__((visibility("hidden"))) atomic_uint descriptors_epoch;

/* False without memory. */
bool descriptors_start(void);

/* A child of vfork() has the process's memory, but descriptors of its own. */
bool descriptors_are_shared_by_caller(void);

/* These three may run a section, which must not be open yet. */
uint32_t descriptor_look_up(int number, enum journal_interface interface);
uint32_t descriptors_failed_open(enum journal_interface interface);

/* Sets `file`, `access` and `identity`. Returns whether they hold for the next open of the name. */
bool descriptor_look_up_opened(int number, enum journal_interface interface, const char *name,
                               struct opened_name *opened);

/* Gives a new descriptor what is remembered, without a system call. It is a tracked number. */
STREAM_INLINE void descriptor_presume(int number, enum journal_interface interface,
                                      const struct opened_name *opened)
{
    /* One by one, since clearing the whole becomes a slow string instruction. */
    struct descriptor *known = &descriptors[number];
    known->is_file = known->is_presumed = true;
    known->is_synchronous = opened->file & FILE_IS_SYNCHRONOUS;
    known->has_fortran_bytes = false;
    known->access = opened->access;
    memset(known->files, 0, sizeof known->files);
    known->files[interface] = opened->file;
    known->identity = opened->identity;
    known->stdio = (struct stdio_state){0};
    known->filebuf = (struct filebuf_state){0};
    atomic_store_explicit(&known->epoch, opened->epoch, memory_order_release);
}

/* 0 for a socket, a pipe, a device and the like, unless it is a standard stream. */
STREAM_INLINE uint32_t descriptor_file(int number, enum journal_interface interface)
{
    if (likely((unsigned)number < DESCRIPTORS_MOST)) {
        const struct descriptor *known = &descriptors[number];
        if (likely(known->epoch == descriptors_epoch) &&
            (likely(known->files[interface]) || !known->is_file))
            return known->files[interface];
    }
    return number < 0 ? 0 : descriptor_look_up(number, interface);
}

/* The rest is safe anywhere. */
static inline bool descriptor_has_fortran_bytes(int number)
{
    return (unsigned)number < DESCRIPTORS_MOST && descriptors[number].has_fortran_bytes;
}

static inline void descriptor_forget(int number)
{
    if ((unsigned)number < DESCRIPTORS_MOST)
        atomic_store_explicit(&descriptors[number].epoch, 0, memory_order_release);
}

static inline void descriptors_doubt_all(void)
{
    descriptors_epoch += 2; /* it stays odd, and so never is 0 */
}

/* Negative for a stream in memory. fileno() would set errno then. */
static inline int descriptor_of_stream(const FILE *stream)
{
    enum { GLIBC_IS_FILEBUF = 0x2000 };
    return stream && stream->_flags & GLIBC_IS_FILEBUF ? stream->_fileno : -1;
}

#endif
