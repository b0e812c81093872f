/*
 * Gets between the program and a library without exporting a symbol: it rewrites the slots through
 * which the loaded objects call the functions that they import. Each replacement is told where the
 * call would have gone, so another tool's wrapper stays in the chain, and so does the right one of
 * two copies of a library. A thunk (thunk.h) can keep that for it.
 *
 * Calls within one object, through other pointers, or from another namespace are not seen.
 */
#ifndef MPITRACE_GUEST_REBIND_H
#define MPITRACE_GUEST_REBIND_H

#include "pmpi/guest/lookup.h"

struct import {
    const struct elf_object *object; /* the caller */
    const char *name;
    void *target;  /* never NULL: a weak import of a missing function stays as it is */
    bool was_used; /* false also where the slot cannot tell */
};

/* All hooks but the last run under the dynamic linker's lock, and may call only lookup.h's. */
struct rebinder {
    /* It is asked about every import of every object, so it must be quick. NULL for none. */
    bool (*wants)(const char *name);
    /* Returns what is to be called instead, or NULL. */
    void *(*replace)(const struct import *import);

    /* These may be NULL. The first sees each new object at least once; false leaves it alone. */
    bool (*admits)(const struct elf_object *object);
    /*
     * Whether a program may compare the function's address with one that it took earlier. A slot
     * from which an object takes it then stays as it is, and the linker's stub for the calls
     * is redirected (redirect.h). Calls that pass no stub are missed.
     */
    bool (*keeps_address)(const char *name);
    /* Whether a variable that was initialized to a wanted function is to be replaced too. */
    bool (*takes_variable)(void *const *place);
    /* Wanted imports of the object could not be replaced. NULL stands for all objects. */
    void (*miss)(const struct elf_object *object);
    /* After new objects, on any thread. It must not wait for the dynamic linker. */
    void (*changed)(void);

    uint64_t loads_done;
    bool is_program_done;
    struct rebinder *next;
};

/* These are for sections. */

/* Applies it to the objects that are loaded, and from now on in each update. Only once for each. */
void rebind_add(struct rebinder *rebinder);

/*
 * Deals with the objects that have been loaded since. Unless it `may_wait` for another thread's
 * dlopen(), as the tracer's own threads must not, it can leave some for later.
 */
void rebind_update(bool may_wait);

/*
 * From now on the program's next dlopen() or dlsym() after a dlopen() starts with an update, so
 * that a new library is covered before the program has the address of any of its functions.
 */
void rebind_follow_loading(void);

/* Ends the updates, as fork() does in the child. What has been replaced stays so. */
void rebind_stop(void);

#endif
