#include "pmpi/guest/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* The linker defines this for each library. */
extern __attribute__((visibility("hidden"))) const Elf64_Ehdr __ehdr_start;

/* A loaded library, and the handle through which its functions are found, or NULL for glibc's. */
struct library {
    char *base;
    const Elf64_Dyn *dynamic;
    void *scope;
};

static uint64_t dynamic_value(const struct library *library, int64_t tag)
{
    for (const Elf64_Dyn *entry = library->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The dynamic linker has made some of the addresses absolute. */
static const void *dynamic_table(const struct library *library, int64_t tag)
{
    uint64_t address = dynamic_value(library, tag);
    return address < (uintptr_t)library->base ? library->base + address : (const char *)address;
}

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

/* The version of a symbol that the linker chose, and the file that had it, or else NULL. */
static const char *needed_version(const struct library *library, size_t symbol, const char **file)
{
    const char *strings = dynamic_table(library, DT_STRTAB);
    const Elf64_Half *versions = dynamic_table(library, DT_VERSYM);
    const Elf64_Verneed *provider = dynamic_table(library, DT_VERNEED);
    for (uint64_t left = dynamic_value(library, DT_VERNEEDNUM); left; left--) {
        const Elf64_Vernaux *needed = (const void *)((const char *)provider + provider->vn_aux);
        for (unsigned i = 0; i < provider->vn_cnt; i++) {
            if (needed->vna_other == versions[symbol]) {
                *file = strings + provider->vn_file;
                return strings + needed->vna_name;
            }
            needed = (const void *)((const char *)needed + needed->vna_next);
        }
        provider = (const void *)((const char *)provider + provider->vn_next);
    }
    return NULL;
}

/* NULL leaves the symbol as the dynamic linker bound it. */
static char *find_function(const struct library *library, size_t index)
{
    const Elf64_Sym *symbol = (const Elf64_Sym *)dynamic_table(library, DT_SYMTAB) + index;
    const char *name = (const char *)dynamic_table(library, DT_STRTAB) + symbol->st_name;
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || is_allocator(name) || is_sanitizers(name))
        return NULL;
    if (symbol->st_shndx != SHN_UNDEF)
        return library->scope ? library->base + symbol->st_value : NULL;
    const char *file = NULL, *version = needed_version(library, index, &file);
    if (library->scope)
        return version ? dlvsym(library->scope, name, version) : dlsym(library->scope, name);
    if (!version || strncmp(version, "GLIBC_", 6) != 0)
        return NULL;
    void *handle = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    return handle ? dlvsym(handle, name, version) : NULL;
}

static void bind_relocations(const struct library *library, int64_t table_tag, int64_t size_tag)
{
    const Elf64_Rela *relocations = dynamic_table(library, table_tag);
    for (size_t i = 0; i < dynamic_value(library, size_tag) / sizeof *relocations; i++) {
        size_t symbol = ELF64_R_SYM(relocations[i].r_info);
        char *function = symbol ? find_function(library, symbol) : NULL;
        if (function)
            *(void **)(library->base + relocations[i].r_offset) =
                function + relocations[i].r_addend;
    }
}

/* The pages that the dynamic linker made read-only when it had relocated them. */
static bool protect_relocated(const struct library *library, int protection)
{
    const Elf64_Ehdr *header = (const void *)library->base;
    const Elf64_Phdr *segments = (const void *)(library->base + header->e_phoff);
    uint64_t page_mask = ~(getauxval(AT_PAGESZ) - 1);
    for (unsigned i = 0; i < header->e_phnum; i++) {
        uint64_t start = segments[i].p_vaddr & page_mask;
        uint64_t end = (segments[i].p_vaddr + segments[i].p_memsz) & page_mask;
        if (segments[i].p_type == PT_GNU_RELRO)
            return mprotect(library->base + start, end - start, protection) == 0;
    }
    return true;
}

static void bind_library(const struct library *library)
{
    if (!protect_relocated(library, PROT_READ | PROT_WRITE))
        return;
    bind_relocations(library, DT_RELA, DT_RELASZ);
    bind_relocations(library, DT_JMPREL, DT_PLTRELSZ);
    protect_relocated(library, PROT_READ);
}

void imports_bind_to_glibc(void)
{
    bind_library(&(struct library){(char *)&__ehdr_start, _DYNAMIC, NULL});
}

/* Whether a library from `first` on needs the later one, which else another thread has loaded. */
static bool is_needed(const struct link_map *first, const struct link_map *later)
{
    for (const struct link_map *map = first; map != later; map = map->l_next) {
        struct library library = {(char *)map->l_addr, map->l_ld, NULL};
        const char *strings = dynamic_table(&library, DT_STRTAB);
        for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == DT_NEEDED &&
                strcmp(basename(strings + entry->d_un.d_val), basename(later->l_name)) == 0)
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
        bind_library(&(struct library){(char *)map->l_addr, map->l_ld, handle});
}
