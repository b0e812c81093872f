/* The functions that the source wraps. The file of each interface lists its own. */
#ifndef MPITRACE_SOURCES_IO_WRAPPED_H
#define MPITRACE_SOURCES_IO_WRAPPED_H

#include <stdatomic.h>

#include "pmpi/guest/rebind.h"
#include "pmpi/guest/thunk.h"
#include "trace/journal/format.h"

enum file_trait {
    FILE_FORMATS = 1,    /* it converts between values and text */
    FILE_SYNCS = 2,      /* it waits for the storage */
    FILE_ONLY_INNER = 4, /* it counts only as a part of a statement's time in the system */
};

struct file_function {
    const char *symbol; /* a final * stands for any rest */
    const char *name;   /* of its region */
    thunk_handler *handler;
    uint8_t operation;  /* a journal_file_operation */
    uint8_t traits;     /* of enum file_trait */
    uint8_t argument;   /* which one the handler needs, such as the stream */
    uint8_t counting;   /* for the handler: how its bytes are found */
    atomic_uint region; /* its number + 1, once it is defined */
    /*
     * No thunk can pass on floating-point or variable arguments, so such a function has a wrapper.
     * That calls `next`: the function itself, or else `successor` in the same library.
     */
    void *wrapper, *next;
    const char *successor;
};

/* A row. Its further members follow as designated initialisers. */
#define FILE_FUNCTION(its_symbol, its_name, its_operation, ...)                                    \
    {                                                                                              \
        .symbol = (its_symbol), .name = (its_name), .operation = JOURNAL_FILE_##its_operation,     \
        __VA_ARGS__                                                                                \
    }

/* Each list ends with a row of zeros. */
extern struct file_function posix_functions[], stdio_functions[], cxx_functions[],
    fortran_functions[];

/* For libstdc++'s own calls, these come before the rows of stdio. */
extern struct file_function synced_functions[];

/* Set once some code has putc_unlocked() or getc_unlocked() inlined. */
extern __attribute__((visibility("hidden"))) bool stdio_has_inlined_calls;

/* A thunk's `function` is its row, and its `context` the interface that its calls count under. */
static inline struct file_function *function_of_thunk(const struct thunk *thunk)
{
    return (struct file_function *)thunk->function;
}

static inline enum journal_interface interface_of_thunk(const struct thunk *thunk)
{
    return (uintptr_t)thunk->context;
}

/* For a section. */
void fortran_start(void);

/* Whether the variable is a pointer in SQLite's table of system calls. */
bool sqlite_table_holds(void *const *place);

/* After a call that libstdc++ has made on a descriptor, whose arguments are given. */
struct file_call;
void cxx_after_system_call(struct file_call *call, const uintptr_t *arguments);

#endif
