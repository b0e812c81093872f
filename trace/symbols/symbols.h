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

/* Packs hold these numbers. */
enum symbol_file_state {
    SYMBOL_FILE_FOUND,
    SYMBOL_FILE_REBUILT,
    SYMBOL_FILE_MISSING,
    SYMBOL_FILE_PARTLY_READ, /* for lack of effort: the frames are right, but some are left out */
};

/* Where the last function of a route is. Packs hold these numbers. */
enum route_end {
    ROUTE_GOES_ON,   /* in this file, and each of its tail calls makes a further route */
    ROUTE_UNKNOWN,   /* in this file or anywhere, and its tail calls are unknown */
    ROUTE_ELSEWHERE, /* in another file */
};

enum { MOST_ROUTES = 32 };

/*
 * A function that ends in a call leaves the stack before its callee runs. A route is one way from
 * the call at an address to the next frame: the lines of its tail calls, outermost first, and then
 * the function that it has reached, without a line. Number 0 is only the function that was called.
 */
struct symbol_route {
    uint64_t address;
    uint32_t number;
    enum route_end end;
    const struct symbol_frame *frames;
    size_t count;
    uint64_t same_as; /* if not 0, this stands for all the routes of that earlier address */
};

/* The bytes that are left for frames beyond one for each address: inlined and restored ones. */
struct symbol_room {
    uint64_t left;
    bool was_short; /* so some are left out, and nothing is taken any more */
};

static inline bool symbol_room_take(struct symbol_room *room, uint64_t bytes)
{
    room->was_short |= bytes > room->left;
    room->left -= room->was_short ? 0 : bytes;
    return !room->was_short;
}

/*
 * A limit on the debug information that queries read. Its unit is a byte of entries, which takes
 * some 5 ns and a byte of memory. Unlike a deadline, it gives the same lines on a busy machine.
 */
struct symbol_effort {
    uint64_t left;
    /* Within a query. */
    bool was_short;
    struct map paid_tables; /* of lines, which libdw keeps */
};

typedef trace_status route_handler(void *context, const struct symbol_route *route);

struct symbol_query {
    const char *path;
    const uint8_t *build_id;
    size_t build_id_size;   /* zero if the file had none */
    struct symbol *symbols; /* in ascending order of address */
    size_t count;
    struct pool *texts;
    struct symbol_room *room;
    struct symbol_effort *effort; /* NULL for no limit */
    bool saves_memory; /* so the system's large debug files give only the names of functions */
    route_handler
        *add_route; /* for each address that is the last byte of a call, if any is known */
    void *context;
};

/* Fills in the symbols' frames, which the caller frees. Fails only for lack of memory. */
trace_status symbols_resolve(const struct symbol_query *query, enum symbol_file_state *state);

/* Sets a frame's names from a linker's name, from a name in the source, or from both. Either may be
 * NULL. */
trace_status symbols_name_frame(struct pool *texts, const char *linkage_name,
                                const char *plain_name, struct symbol_frame *frame);

/*
 * Maps the address of each function of a file that is loaded at `bias` to its linker's name, as a
 * pointer. The file stays mapped for ever. One that cannot be read has no functions.
 */
trace_status symbols_list_functions(const char *path, uint64_t bias, struct map *names);

#endif
