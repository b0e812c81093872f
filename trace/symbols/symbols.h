/*
 * Finds the functions and source lines of addresses in one executable or library. It reads the
 * file's symbols and debug information once for all addresses, looks for separate debug files on
 * this machine only, and reads nothing from a file whose build id has changed.
 */
#ifndef MPITRACE_SYMBOLS_SYMBOLS_H
#define MPITRACE_SYMBOLS_SYMBOLS_H

#include "trace/base/pool.h"

#define SYMBOL_NO_TEXT UINT32_MAX

/* Texts are numbers in a pool, or SYMBOL_NO_TEXT where they are unknown. */
struct symbol_frame {
    uint32_t name, linkage_name;
    uint32_t file, line; /* of the address, or of the call of the next inlined frame */
    uint32_t declared_file, declared_line; /* where the function is declared */
};

#define SYMBOL_UNKNOWN_FRAME                                                                       \
    ((struct symbol_frame){SYMBOL_NO_TEXT, SYMBOL_NO_TEXT, SYMBOL_NO_TEXT, 0, SYMBOL_NO_TEXT, 0})

struct symbol {
    uint64_t address; /* as in the file, without the load bias */
    /* The function, then those inlined into it, innermost last. Empty if nothing is known. */
    ARRAY(struct symbol_frame) frames;
};

enum symbol_file_state { SYMBOL_FILE_FOUND, SYMBOL_FILE_REBUILT, SYMBOL_FILE_MISSING };

struct symbol_query {
    const char *path;
    const uint8_t *build_id;
    size_t build_id_size;   /* zero if the file had none */
    struct symbol *symbols; /* in ascending order of address */
    size_t count;
    struct pool *texts;
    bool saves_memory; /* so the system's large debug files give only the names of functions */
};

/* Fills in the symbols' frames, which the caller frees. Fails only for lack of memory. */
trace_status symbols_resolve(const struct symbol_query *query, enum symbol_file_state *state);

/* Sets a frame's names from a linker's name, from a name in the source, or from both. */
trace_status symbols_name_frame(struct pool *texts, const char *linkage_name,
                                const char *plain_name, struct symbol_frame *frame);

/*
 * Maps the address of each function of a file that is loaded at `bias` to its linker's name, as a
 * pointer. The file stays mapped for ever. One that cannot be read has no functions.
 */
trace_status symbols_list_functions(const char *path, uint64_t bias, struct map *names);

#endif
