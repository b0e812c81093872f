/*
 * Everything but the fast path runs in a section: on a stack of the tracer's own, with no
 * cancellation, and with the default floating-point environment. Afterwards that environment, errno
 * and dlerror() are as the program left them.
 *
 * Most signals stay unblocked, or the kernel would hand them to a thread that does not expect them.
 * So a handler of the program's can interrupt a section. If it never returns, the section is
 * abandoned.
 */
#ifndef MPITRACE_GUEST_SECTION_H
#define MPITRACE_GUEST_SECTION_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * It lies in the front's thread-local storage. A preloaded library's is fast, safe in a signal
 * handler and at a fixed distance from the thread pointer; a loaded one's is not.
 */
struct guest_thread {
    struct thread *recorded;                     /* the back end's state */
    struct section *section;                     /* the innermost that is under way, or NULL */
    const struct bus_error_call *bus_error_call; /* the innermost, unless it was left by longjmp */
    bool has_called_dlopen;                      /* since it last looked for new objects */
};

/* Distances from the thread pointer. The front finds them, and its back end takes a copy. */
struct guest_offsets {
    ptrdiff_t thread;
    ptrdiff_t dlerror; /* of glibc's state; 0 before version 2.34, which keeps it elsewhere */
};

extern __attribute__((visibility("hidden"))) struct guest_offsets guest_offsets;

static inline char *thread_pointer(void)
{
#if defined(__x86_64__)
    char *pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
#else
    return __builtin_thread_pointer();
#endif
}

static inline struct guest_thread *guest_thread(void)
{
    return (void *)(thread_pointer() + guest_offsets.thread);
}

typedef void section_work(void *argument);

/* Sections nest. Safe in a signal handler. */
void section_run(section_work *work, void *argument);

/* For work that only takes locks and stores: on the caller's stack, and without a system call. */
void section_run_brief(section_work *work, void *argument);

/*
 * The same on a stack of the tracer's, for a signal handler that is not on a signal stack and whose
 * mask holds the real-time signals and SIGPWR.
 */
void section_run_in_handler(section_work *work, void *argument);

/* With a stack as large as a main thread's, for work that calls MPI or other libraries. */
void section_run_large(section_work *work, void *argument);

/*
 * Where the program or the MPI enters the tracer: whether that happens from within a section, where
 * nothing may be recorded. A section that was left by longjmp is abandoned first.
 */
bool section_is_open(void);

/* Whether the address is on the stack of one of this thread's open sections. */
bool section_has_on_stack(uintptr_t address);

/* Releases the locks of this thread's sections, which will never go on since the program ends. */
void section_abandon(void);

/* A lock that knows its owner at every instruction, so that it can be abandoned. Zeroed, it is
 * free. */
struct section_lock {
    struct guest_thread *_Atomic owner;
};

/* Only in a section. Locks are released in reverse order. */
void section_lock(struct section_lock *lock);
bool section_try_lock(struct section_lock *lock);
void section_unlock(struct section_lock *lock);

#endif
