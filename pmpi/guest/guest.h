/*
 * What a library needs to run inside someone else's program without disturbing it: keeping errno,
 * printing past stdio, telling its descriptors from the program's, and keeping signals away from
 * its writes and threads.
 */
#ifndef MPITRACE_GUEST_GUEST_H
#define MPITRACE_GUEST_GUEST_H

#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define OUT_OF_LINE __attribute__((noinline))
/* Keeps the variables of the fast paths on a few cache lines, which a system call leaves cold. */
#define HOT_DATA __attribute__((section(".hot_data")))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

static inline void guest_restore_errno(const int *saved)
{
    errno = *saved;
}

/* Opens a slow path: errno is as it was when the block is left. */
#define KEEP_ERRNO                                                                                 \
    const int kept_errno __attribute__((cleanup(guest_restore_errno), unused)) = errno

static inline void guest_restore_locale(const locale_t *saved)
{
    uselocale(*saved);
}

/* Until the block is left, letters and numbers are read as in C. glibc allocates nothing for it. */
#define USE_C_LOCALE                                                                               \
    const locale_t kept_locale __attribute__((cleanup(guest_restore_locale), unused)) =            \
        uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0))

/* Zeroed memory that is aligned for anything, and taken only where it is used; or NULL. */
void *guest_map(size_t size);

/* In a section: writes one line to standard error, in one piece and past the program's stdio. */
void guest_print(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* From now on, this library's guest_print() prints nothing. */
void guest_silence(void);

/* The program may close our descriptor, and open a file of its own under that number. */
struct guest_file {
    int descriptor; /* -1 once it is closed, or could not be opened */
    dev_t device;
    ino_t inode;
};

/* Returns an errno, or 0. */
int guest_file_open(struct guest_file *file, const char *path, int flags);

/* Describes any descriptor without waiting for a file server. Returns its S_IFMT bits, or 0. */
mode_t guest_file_identify(int descriptor, struct guest_file *file);

/* False for a zeroed one. It waits for no file server, and is safe in a signal handler. */
bool guest_file_is_open(const struct guest_file *file);

/* The same, and gives the size as this host last saw it. */
bool guest_file_size(const struct guest_file *file, uint64_t *size);

/* Returns an errno, or 0. */
int guest_file_close(struct guest_file *file);

/* The stack that the kernel takes to run a signal handler. */
size_t guest_signal_frame_size(void);

/* Between these two, a write that goes too far or nowhere fails without raising a signal. */
void guest_block_write_signals(sigset_t *before);
void guest_unblock_write_signals(const sigset_t *before);

/* Starts a thread that takes none of the program's signals. */
bool guest_start_thread(pthread_t *thread, void *(*run)(void *));
void guest_join_thread(pthread_t thread);

/* Whether the kernel's id is that of a thread which has been started so. */
bool guest_is_own_thread(pid_t id);

/* How many have been started and not joined. */
extern __attribute__((visibility("hidden"))) _Atomic unsigned guest_thread_count;

#endif
