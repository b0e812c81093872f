/* Reads the tables that the dynamic linker uses of a loaded object, without asking that linker. */
#ifndef MPITRACE_GUEST_ELF_OBJECT_H
#define MPITRACE_GUEST_ELF_OBJECT_H

#include <link.h>
#include <stdbool.h>

#include "pmpi/guest/safe_read.h"

struct elf_object {
    const char *path; /* empty for the program */
    char *base;       /* what was added to its addresses */
    const Elf64_Phdr *segments;
    unsigned segment_count;
    const Elf64_Dyn *dynamic; /* NULL if it has none; then it has no symbols either */
    const Elf64_Sym *symbols;
    const char *strings;
    struct address_range range;
    struct address_range relro; /* the pages that are made read-only once it is relocated */
    uintptr_t unwind_index;     /* its .eh_frame_hdr, or 0 */
};

struct elf_object elf_describe(const char *path, uintptr_t base, const Elf64_Phdr *segments,
                               unsigned count);

static inline bool elf_holds(const struct elf_object *object, const void *address)
{
    return address_range_holds(object->range, (uintptr_t)address, 1);
}

bool elf_protect_relro(const struct elf_object *object, int protection);

/* The address is that of an aligned word. */
bool elf_is_writable(void *address);

/* From a function's start to the next one's, by an .eh_frame_hdr, which may be 0. Or empty. */
struct address_range elf_function_around(uintptr_t table, uintptr_t address);

/* A place that the dynamic linker fills with the address of a symbol. */
struct elf_reference {
    void **place;
    const Elf64_Rela *relocation;
    const Elf64_Sym *symbol;
    const char *name;
};

/* Start it as {0}. */
struct elf_cursor {
    unsigned table;
    const Elf64_Rela *next, *end;
};

bool elf_next_reference(const struct elf_object *object, struct elf_cursor *cursor,
                        struct elf_reference *reference);

bool elf_imports(const struct elf_object *object, const char *name);

/*
 * An instruction that names a slot by its distance, which is the instruction's last four bytes.
 * The code is not decoded, so this may also be data, or parts of other instructions.
 */
struct elf_slot_use {
    const void *slot;
    const uint8_t *distance;
    bool is_call; /* or a jump through it. Any other takes the address that it holds */
};

/*
 * Visits each use of a place in `slots` by its code. Only x86-64's code is searched, and only the
 * first 32 MiB of a segment, since it must all be read.
 */
void elf_find_slot_uses(const struct elf_object *object, struct address_range slots,
                        void (*visit)(struct elf_slot_use use, void *argument), void *argument);

/* False only if it imports nothing that is wanted. Much quicker than a walk of its references. */
bool elf_may_import(const struct elf_object *object, bool (*wants)(const char *name));

/* The version of a symbol that the linker chose, and the file that had it, or else NULL. */
const char *elf_needed_version(const struct elf_object *object, const Elf64_Sym *symbol,
                               const char **file);

/*
 * The symbol that the dynamic linker would take from this object for a reference with that version,
 * or with none. It is undefined if the object is a program that has taken the function's address:
 * then its value is the program's own stub, which stands for the function everywhere.
 */
const Elf64_Sym *elf_find_symbol(const struct elf_object *object, const char *name,
                                 const char *version);

/* The object's own function of that name, or NULL. */
void *elf_find_function(const struct elf_object *object, const char *name);

/* Goes through the names of the libraries that it needs. Start `entry` as NULL. */
const char *elf_next_needed(const struct elf_object *object, const Elf64_Dyn **entry);

/* Whether the object is the library that another one needs under this name. */
bool elf_has_name(const struct elf_object *object, const char *needed);

bool elf_needs(const struct elf_object *object, const struct elf_object *library);

#endif
