/*
 * What a command must remove if it is interrupted: its temporary files and folders. The command's
 * signal handler calls leftovers_interrupt(). No handler is installed here, and nothing is listed
 * until leftovers_track() is called, which the tracer never does. For any thread; errno is kept.
 */
#ifndef MPITRACE_BASE_LEFTOVERS_H
#define MPITRACE_BASE_LEFTOVERS_H

/* In the order of their removal. */
enum leftover_kind {
    LEFTOVER_FINISHED,     /* a file, or a folder that gets no more files */
    LEFTOVER_IN_USE,       /* a folder that threads or other processes may be filling */
    LEFTOVER_EMPTY_FOLDER, /* stays if anything is in it */
};

/* A folder in use first gets this suffix, so that its writers find it no more. */
#define LEFTOVER_SUFFIX "-removed"

/* `end` is called when an interrupt has removed everything, perhaps in a signal handler. */
void leftovers_track(void (*end)(void));

/* Async-signal-safe. Returns if a thread is in a step, whose end then does the work. */
void leftovers_interrupt(void);

/*
 * These enclose a step that an interrupt must not split, such as making a folder and listing it.
 * Steps may nest, and must not wait for anything. Once the removal has begun, no step begins: the
 * thread sleeps until the process ends.
 */
void leftovers_begin_step(void);
void leftovers_end_step(void);

/* Without memory the path is not listed, and is left as after SIGKILL. */
void leftovers_add(const char *path, enum leftover_kind kind);
void leftovers_forget(const char *path);

/* mkdir(), which lists the new folder as LEFTOVER_EMPTY_FOLDER. */
int leftovers_make_folder(const char *path);

#endif
