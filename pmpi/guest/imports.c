#include "pmpi/guest/imports.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#include "pmpi/guest/elf_object.h"

/* The linker defines this for each library. */
extern __attribute__((visibility("hidden"))) const Elf64_Ehdr __ehdr_start;

/* Memory passes between glibc and its callers, so a process can have only one allocator. */
static bool is_allocator(const char *name)
{
    static const char *const names[] = {
        "malloc",        "calloc",         "realloc",  "reallocarray", "free",
        "aligned_alloc", "posix_memalign", "memalign", "valloc",       "malloc_usable_size"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/* A sanitizer must know of every thread that may call its allocator. */
static bool is_sanitizers(const char *name)
{
    return (strcmp(name, "pthread_create") == 0 || strcmp(name, "pthread_join") == 0) &&
           dlsym(RTLD_DEFAULT, "__interceptor_pthread_create");
}

/*
 * `scope` is the handle through which the library's functions are found, or NULL for glibc's. A
 * result of NULL leaves the symbol as the dynamic linker bound it.
 */
static char *find_function(const struct elf_object *library, void *scope,
                           const struct elf_reference *reference)
{
    const Elf64_Sym *symbol = reference->symbol;
    const char *name = reference->name;
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || is_allocator(name) || is_sanitizers(name))
        return NULL;
    if (symbol->st_shndx != SHN_UNDEF)
        return scope ? library->base + symbol->st_value : NULL;
    const char *file = NULL, *version = elf_needed_version(library, symbol, &file);
    if (scope)
        return version ? dlvsym(scope, name, version) : dlsym(scope, name);
    if (!version || strncmp(version, "GLIBC_", 6) != 0)
        return NULL;
    void *handle = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    return handle ? dlvsym(handle, name, version) : NULL;
}

/* A library's file starts with its header, which is loaded with the rest. */
static struct elf_object describe(const char *path, uintptr_t base)
{
    const Elf64_Ehdr *header = (const void *)base;
    return elf_describe(path, base, (const void *)(base + header->e_phoff), header->e_phnum);
}

static void bind_library(struct elf_object library, void *scope)
{
    if (!elf_protect_relro(&library, PROT_READ | PROT_WRITE))
        return;
    struct elf_reference reference;
    for (struct elf_cursor cursor = {0}; elf_next_reference(&library, &cursor, &reference);) {
        char *function = find_function(&library, scope, &reference);
        if (function)
            *reference.place = function + reference.relocation->r_addend;
    }
    elf_protect_relro(&library, PROT_READ);
}

void imports_bind_to_glibc(void)
{
    bind_library(describe("", (uintptr_t)&__ehdr_start), NULL);
}

/* Whether a library from `first` on needs the later one, which else another thread has loaded. */
static bool is_needed(const struct link_map *first, const struct link_map *later)
{
    for (const struct link_map *map = first; map != later; map = map->l_next) {
        struct elf_object library = describe(map->l_name, map->l_addr);
        if (elf_needs(&library, &(struct elf_object){.path = later->l_name}))
            return true;
    }
    return false;
}

void imports_bind_deeply(void *handle)
{
    struct link_map *first;
    if (dlinfo(handle, RTLD_DI_LINKMAP, &first) != 0)
        return;
    for (const struct link_map *map = first; map && (map == first || is_needed(first, map));
         map = map->l_next)
        bind_library(describe(map->l_name, map->l_addr), handle);
}
