#include "pmpi/guest/lookup.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/auxv.h>

enum { NOTED_OPENINGS = 16 };

/* A library and all that it needs, in the order in which the dynamic linker searches them. */
struct search_list {
    const struct elf_object *root;
    size_t count;
    uint16_t members[LOOKUP_MOST_OBJECTS];
};

static struct elf_object objects[LOOKUP_MOST_OBJECTS];
static size_t object_count;

/* Each is the hash of a file's name, with the lowest bit set for RTLD_DEEPBIND. */
static _Atomic uint64_t openings[NOTED_OPENINGS];
static atomic_uint opening_count;

static struct search_list local_scope;

static uint64_t hash_of_name(const char *path)
{
    uint64_t hash = 1;
    for (const char *letter = basename(path); *letter; letter++)
        hash = hash * 257 + (unsigned char)*letter;
    return hash << 1;
}

void lookup_note_dlopen(const char *path, int flags)
{
    openings[opening_count++ % NOTED_OPENINGS] = hash_of_name(path) | !!(flags & RTLD_DEEPBIND);
}

static bool was_opened(const struct elf_object *object, bool deeply)
{
    for (size_t i = 0; i < NOTED_OPENINGS; i++)
        if (openings[i] == (hash_of_name(object->path) | deeply))
            return true;
    return false;
}

static int add_object(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (object_count == LOOKUP_MOST_OBJECTS)
        return 1;
    objects[object_count++] =
        elf_describe(info->dlpi_name, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum);
    return 0;
}

size_t lookup_list_objects(const struct elf_object **list)
{
    object_count = 0;
    local_scope.root = NULL;
    *list = objects;
    return dl_iterate_phdr(add_object, NULL) ? 0 : object_count;
}

const struct elf_object *lookup_owner(const void *address)
{
    for (size_t i = 0; i < object_count; i++)
        if (elf_holds(&objects[i], address))
            return &objects[i];
    return NULL;
}

static bool is_in_scope(const struct search_list *scope, size_t number)
{
    for (size_t i = 0; i < scope->count; i++)
        if (scope->members[i] == number)
            return true;
    return false;
}

static void find_scope(struct search_list *scope, const struct elf_object *root)
{
    if (scope->root == root)
        return;
    scope->root = root;
    scope->members[0] = root - objects;
    scope->count = 1;
    for (size_t next = 0; next < scope->count; next++) {
        const Elf64_Dyn *entry = NULL;
        for (const char *name; (name = elf_next_needed(&objects[scope->members[next]], &entry));) {
            size_t number = 0;
            while (number < object_count && !elf_has_name(&objects[number], name))
                number++;
            if (number < object_count && !is_in_scope(scope, number))
                scope->members[scope->count++] = number;
        }
    }
}

/*
 * Those that came with the program are in the global scope, in this order, and are never unloaded.
 * The dynamic linker is among them, which spares most programs the search for the rest.
 */
static bool came_with_program(const struct elf_object *object)
{
    static size_t known;
    size_t number = object - objects;
    for (size_t i = number; i < object_count; i++)
        if ((uintptr_t)objects[i].base == getauxval(AT_BASE) && objects[i].base)
            return true;
    if (!known) {
        find_scope(&local_scope, objects);
        for (size_t i = 0; i < local_scope.count; i++)
            known = local_scope.members[i] >= known ? local_scope.members[i] + 1u : known;
    }
    return number < known;
}

/* The library whose dlopen() brought this one. A library is loaded for the first that needs it. */
static const struct elf_object *find_root(const struct elf_object *object)
{
    for (const struct elf_object *earlier = objects; earlier < object; earlier++)
        if (elf_needs(earlier, object))
            return find_root(earlier);
    return object;
}

struct found_symbol {
    const struct elf_object *object; /* NULL for none */
    const Elf64_Sym *symbol;
};

static struct found_symbol find_in(const struct elf_object *object, const char *name,
                                   const char *version)
{
    const Elf64_Sym *symbol = object ? elf_find_symbol(object, name, version) : NULL;
    return (struct found_symbol){symbol && symbol->st_shndx != SHN_UNDEF ? object : NULL, symbol};
}

static struct found_symbol find_from(const struct elf_object *first, const char *name,
                                     const char *version)
{
    struct found_symbol found = {0};
    for (; first < objects + object_count && !found.object; first++)
        found = find_in(first, name, version);
    return found;
}

static struct found_symbol find_local(const struct elf_object *root, const char *name,
                                      const char *version)
{
    struct found_symbol found = {0};
    find_scope(&local_scope, root);
    for (size_t i = 0; i < local_scope.count && !found.object; i++)
        found = find_in(&objects[local_scope.members[i]], name, version);
    return found;
}

bool lookup_answer(struct lookup_questions *questions)
{
    if (questions->answered == questions->count)
        return false;
    void *program = dlopen(NULL, RTLD_LAZY);
    for (size_t i = questions->answered; i < questions->count; i++) {
        questions->items[i].answer = dlsym(program, questions->items[i].name);
        /* Binding to a later library keeps it loaded for the caller's sake. This does the same. */
        if (questions->items[i].answer)
            (void)!dlsym(RTLD_DEFAULT, questions->items[i].name);
    }
    questions->answered = questions->count;
    dlclose(program);
    while (dlerror())
        continue;
    return true;
}

static enum lookup_outcome find_global(const char *name, const char *version,
                                       struct lookup_questions *questions,
                                       struct found_symbol *found)
{
    size_t i = 0;
    while (i < questions->count && strcmp(questions->items[i].name, name) != 0)
        i++;
    if (i == LOOKUP_MOST_QUESTIONS || strlen(name) >= sizeof questions->items->name)
        return LOOKUP_IN_DOUBT;
    if (i == questions->count)
        snprintf(questions->items[questions->count++].name, sizeof questions->items->name, "%s",
                 name);
    if (i >= questions->answered)
        return LOOKUP_ASKED;
    *found = find_in(lookup_owner(questions->items[i].answer), name, version);
    return found->object || !questions->items[i].answer ? LOOKUP_DONE : LOOKUP_IN_DOUBT;
}

/* The global scope comes before the one of the dlopen(), unless that had RTLD_DEEPBIND. */
static enum lookup_outcome find_definition(const struct elf_object *object, const char *name,
                                           const char *version, struct lookup_questions *questions,
                                           struct found_symbol *found)
{
    struct found_symbol first = *found = find_from(objects, name, version);
    if (!first.object)
        return LOOKUP_DONE;
    bool is_global = came_with_program(first.object);
    if (is_global && came_with_program(object))
        return LOOKUP_DONE;
    bool is_only = !find_from(first.object + 1, name, version).object;
    if (is_global && is_only)
        return LOOKUP_DONE;
    const struct elf_object *root = find_root(object);
    struct found_symbol local = find_local(root, name, version);
    if (local.object && is_only)
        return LOOKUP_DONE;
    enum lookup_outcome outcome =
        is_global ? LOOKUP_DONE : find_global(name, version, questions, found);
    if (outcome != LOOKUP_DONE || !local.object || local.object == found->object)
        return outcome;
    if (found->object && was_opened(root, true) == was_opened(root, false))
        return LOOKUP_IN_DOUBT;
    if (!found->object || was_opened(root, true))
        *found = local;
    return LOOKUP_DONE;
}

enum lookup_outcome lookup_function(const struct elf_object *object, const char *name,
                                    const char *version, struct lookup_questions *questions,
                                    void **function)
{
    struct found_symbol found;
    enum lookup_outcome outcome = find_definition(object, name, version, questions, &found);
    *function = NULL;
    if (outcome != LOOKUP_DONE || !found.object)
        return outcome;
    /* Such a symbol is code that chooses the function, and only the dynamic linker may run it. */
    if (ELF64_ST_TYPE(found.symbol->st_info) == STT_GNU_IFUNC)
        return LOOKUP_IN_DOUBT;
    *function = found.object->base + found.symbol->st_value;
    return LOOKUP_DONE;
}
