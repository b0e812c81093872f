#include "pmpi/guest/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* The linker defines this for each library. */
extern __attribute__((visibility("hidden"))) const Elf64_Ehdr __ehdr_start;

static char *base(void)
{
    return (char *)&__ehdr_start;
}

static uint64_t dynamic_value(int64_t tag)
{
    for (const Elf64_Dyn *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The dynamic linker has made some of the addresses absolute. */
static const void *dynamic_table(int64_t tag)
{
    uint64_t address = dynamic_value(tag);
    return address < (uintptr_t)base() ? base() + address : (const char *)address;
}

/* Memory passes between glibc and its callers, so a process can have only one allocator. */
static bool is_allocator(const char *name)
{
    static const char *const names[] = {"malloc", "calloc",        "realloc",       "reallocarray",
                                        "free",   "aligned_alloc", "posix_memalign"};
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

/* The definition that the linker chose, if it is glibc's, or else NULL. */
static void *find_in_glibc(const char *name, Elf64_Half version)
{
    const char *strings = dynamic_table(DT_STRTAB);
    const Elf64_Verneed *library = dynamic_table(DT_VERNEED);
    for (uint64_t left = dynamic_value(DT_VERNEEDNUM); left; left--) {
        const Elf64_Vernaux *needed = (const void *)((const char *)library + library->vn_aux);
        for (unsigned i = 0; i < library->vn_cnt; i++) {
            if (needed->vna_other == version &&
                strncmp(strings + needed->vna_name, "GLIBC_", 6) == 0) {
                void *handle = dlopen(strings + library->vn_file, RTLD_LAZY | RTLD_NOLOAD);
                return handle ? dlvsym(handle, name, strings + needed->vna_name) : NULL;
            }
            needed = (const void *)((const char *)needed + needed->vna_next);
        }
        library = (const void *)((const char *)library + library->vn_next);
    }
    return NULL;
}

static void bind_relocations(int64_t table_tag, int64_t size_tag)
{
    const Elf64_Rela *relocations = dynamic_table(table_tag);
    const Elf64_Sym *symbols = dynamic_table(DT_SYMTAB);
    const Elf64_Half *versions = dynamic_table(DT_VERSYM);
    for (size_t i = 0; i < dynamic_value(size_tag) / sizeof *relocations; i++) {
        size_t index = ELF64_R_SYM(relocations[i].r_info);
        const char *name = (const char *)dynamic_table(DT_STRTAB) + symbols[index].st_name;
        if (ELF64_ST_TYPE(symbols[index].st_info) != STT_FUNC ||
            symbols[index].st_shndx != SHN_UNDEF || is_allocator(name) || is_sanitizers(name))
            continue;
        char *function = find_in_glibc(name, versions[index]);
        if (function)
            *(void **)(base() + relocations[i].r_offset) = function + relocations[i].r_addend;
    }
}

/* The pages that the dynamic linker made read-only when it had relocated them. */
static bool protect_relocated(int protection)
{
    const Elf64_Phdr *segments = (const void *)(base() + __ehdr_start.e_phoff);
    uint64_t page_mask = ~(getauxval(AT_PAGESZ) - 1);
    for (unsigned i = 0; i < __ehdr_start.e_phnum; i++) {
        uint64_t start = segments[i].p_vaddr & page_mask;
        uint64_t end = (segments[i].p_vaddr + segments[i].p_memsz) & page_mask;
        if (segments[i].p_type == PT_GNU_RELRO)
            return mprotect(base() + start, end - start, protection) == 0;
    }
    return true;
}

void imports_bind_to_glibc(void)
{
    if (!protect_relocated(PROT_READ | PROT_WRITE))
        return;
    bind_relocations(DT_RELA, DT_RELASZ);
    bind_relocations(DT_JMPREL, DT_PLTRELSZ);
    protect_relocated(PROT_READ);
}
