/*
 * Tells which function the dynamic linker will give an object for a name that it has not bound yet.
 * dlsym() cannot: it searches the scope of its own caller, and treats versions differently.
 */
#ifndef MPITRACE_GUEST_LOOKUP_H
#define MPITRACE_GUEST_LOOKUP_H

#include "pmpi/guest/elf_object.h"

enum { LOOKUP_MOST_OBJECTS = 4096, LOOKUP_MOST_QUESTIONS = 256 };

/*
 * Only dlsym() knows which later libraries are in the global scope, and it must not run under the
 * lock that keeps the objects in place. So a lookup may leave a question, and be repeated.
 */
struct lookup_questions {
    size_t count, answered;
    struct {
        char name[64];
        void *answer;
    } items[LOOKUP_MOST_QUESTIONS];
};

/* Returns whether there were any. It waits for any dlopen() of another thread. */
bool lookup_answer(struct lookup_questions *questions);

/* Notes how a library is about to be opened, since its scopes cannot be read afterwards. */
void lookup_note_dlopen(const char *path, int flags);

/* The rest is for a callback of dl_iterate_phdr(), which holds that lock. */

/* Lists the objects in the order of their loading. Returns 0 if there are too many. */
size_t lookup_list_objects(const struct elf_object **list);

const struct elf_object *lookup_owner(const void *address);

enum lookup_outcome {
    LOOKUP_DONE,  /* the function is NULL if there is none */
    LOOKUP_ASKED, /* repeat it after lookup_answer() */
    LOOKUP_IN_DOUBT,
};

enum lookup_outcome lookup_function(const struct elf_object *object, const char *name,
                                    const char *version, struct lookup_questions *questions,
                                    void **function);

#endif
