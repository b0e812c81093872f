#include "pmpi/guest/elf_object.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "trace/base/order.h"

/* A symbol's version is an index, of which the first two stand for none. */
enum { VERSION_HIDDEN = 0x8000, OLDEST_VERSION = 2 };

enum { MOST_SEARCHED_CODE = 32 << 20 };

/* After the filter come the buckets, and then a hash for each symbol from the first on. */
struct gnu_table {
    uint32_t bucket_count, first_symbol, filter_size, filter_shift;
    uint64_t filter[];
};

/* An .eh_frame_hdr as linkers write it. Its entries are sorted, and relative to its start. */
enum { USUAL_ENCODINGS = 0x3b031b01 };
struct unwind_index {
    uint32_t encodings, frames, count;
    struct index_entry {
        int32_t start, description;
    } entries[];
};

static uint64_t dynamic_value(const struct elf_object *object, int64_t tag)
{
    for (const Elf64_Dyn *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* NULL if it has none. The dynamic linker has made some of the addresses absolute. */
static const void *dynamic_table(const struct elf_object *object, int64_t tag)
{
    uint64_t address = dynamic_value(object, tag);
    return address && address < (uintptr_t)object->base ? object->base + address
                                                        : (const char *)address;
}

struct elf_object elf_describe(const char *path, uintptr_t base, const Elf64_Phdr *segments,
                               unsigned count)
{
    struct elf_object object = {.path = path,
                                .base = (char *)base,
                                .segments = segments,
                                .segment_count = count,
                                .range.start = UINTPTR_MAX};
    uintptr_t page_mask = ~(getauxval(AT_PAGESZ) - 1);
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        uintptr_t start = base + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD) {
            object.range.start = start < object.range.start ? start : object.range.start;
            object.range.end = end > object.range.end ? end : object.range.end;
        } else if (segment->p_type == PT_DYNAMIC) {
            object.dynamic = (const Elf64_Dyn *)start;
        } else if (segment->p_type == PT_GNU_EH_FRAME) {
            object.unwind_index = start;
        } else if (segment->p_type == PT_GNU_RELRO) {
            object.relro = (struct address_range){start & page_mask, end & page_mask};
        }
    }
    object.symbols = dynamic_table(&object, DT_SYMTAB);
    object.strings = dynamic_table(&object, DT_STRTAB);
    return object;
}

bool elf_protect_relro(const struct elf_object *object, int protection)
{
    size_t size = object->relro.end - object->relro.start;
    return !size || mprotect((void *)object->relro.start, size, protection) == 0;
}

/* The kernel adds 0 to the word, and answers a page that is read-only with an error. */
bool elf_is_writable(void *address)
{
    int nobody = 0;
    return syscall(SYS_futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0, 0, address,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}

static int compare_with_entry(const void *offset, const void *element)
{
    const struct index_entry *entry = element;
    intptr_t wanted = *(const intptr_t *)offset;
    return wanted < entry[0].start ? -1 : wanted >= entry[1].start;
}

struct address_range elf_function_around(uintptr_t table, uintptr_t address)
{
    const struct unwind_index *index = (const void *)table;
    if (!index || index->encodings != USUAL_ENCODINGS || !index->count)
        return (struct address_range){0};
    const struct index_entry *entry = bsearch(&(intptr_t){address - table}, index->entries,
                                              index->count - 1, sizeof *entry, compare_with_entry);
    return entry ? (struct address_range){table + entry[0].start, table + entry[1].start}
                 : (struct address_range){0};
}

/* The relocations that need no symbol come first, and are most of a large library's. */
static bool open_next_table(const struct elf_object *object, struct elf_cursor *cursor)
{
    if (cursor->table == 2)
        return false;
    bool is_plt = cursor->table++;
    cursor->next = cursor->end = dynamic_table(object, is_plt ? DT_JMPREL : DT_RELA);
    if (cursor->next) {
        cursor->end += dynamic_value(object, is_plt ? DT_PLTRELSZ : DT_RELASZ) / sizeof(Elf64_Rela);
        cursor->next += is_plt ? 0 : dynamic_value(object, DT_RELACOUNT);
    }
    return true;
}

bool elf_next_reference(const struct elf_object *object, struct elf_cursor *cursor,
                        struct elf_reference *reference)
{
    do {
        while (cursor->next < cursor->end) {
            const Elf64_Rela *relocation = cursor->next++;
            if (!ELF64_R_SYM(relocation->r_info))
                continue;
            const Elf64_Sym *symbol = &object->symbols[ELF64_R_SYM(relocation->r_info)];
            *reference =
                (struct elf_reference){(void **)(object->base + relocation->r_offset), relocation,
                                       symbol, object->strings + symbol->st_name};
            return true;
        }
    } while (open_next_table(object, cursor));
    return false;
}

bool elf_imports(const struct elf_object *object, const char *name)
{
    struct elf_reference reference;
    for (struct elf_cursor cursor = {0}; elf_next_reference(object, &cursor, &reference);)
        if (reference.symbol->st_shndx == SHN_UNDEF && strcmp(reference.name, name) == 0)
            return true;
    return false;
}

void elf_find_slot_uses(const struct elf_object *object, struct address_range slots,
                        void (*visit)(struct elf_slot_use use, void *argument), void *argument)
{
#if defined(__x86_64__)
    /* An instruction's last six bytes: its opcode, its ModRM byte, and the distance from its end.
     */
    enum { TAIL = 6, MODRM_MASK = 0xc7, RELATIVE = 0x05, CALL = 0x15, JUMP = 0x25 };
    for (const Elf64_Phdr *segment = object->segments;
         segment < object->segments + object->segment_count; segment++) {
        if (segment->p_type != PT_LOAD || ~segment->p_flags & (PF_X | PF_R))
            continue;
        const uint8_t *at = (const uint8_t *)object->base + segment->p_vaddr;
        const uint8_t *end = at + earlier(segment->p_filesz, MOST_SEARCHED_CODE);
        for (; at + TAIL <= end; at++) {
            int32_t distance;
            memcpy(&distance, at + 2, sizeof distance);
            uintptr_t target = (uintptr_t)at + TAIL + distance;
            if (target - slots.start < slots.end - slots.start && (at[1] & MODRM_MASK) == RELATIVE)
                visit((struct elf_slot_use){(const void *)target, at + 2,
                                            at[0] == 0xff && (at[1] == CALL || at[1] == JUMP)},
                      argument);
        }
    }
#else
    (void)object, (void)slots, (void)visit, (void)argument;
#endif
}

/*
 * A library's undefined symbols come before those in its hash table. That does not hold for the
 * program, nor for a library that exports nothing, whose table has one bucket.
 */
bool elf_may_import(const struct elf_object *object, bool (*wants)(const char *name))
{
    const struct gnu_table *table = dynamic_table(object, DT_GNU_HASH);
    if (!*object->path || !table || table->bucket_count <= 1)
        return true;
    for (uint32_t number = 1; number < table->first_symbol; number++)
        if (wants(object->strings + object->symbols[number].st_name))
            return true;
    return false;
}

static unsigned version_of(const struct elf_object *object, const Elf64_Sym *symbol)
{
    const Elf64_Half *versions = dynamic_table(object, DT_VERSYM);
    return versions ? versions[symbol - object->symbols] : VER_NDX_GLOBAL;
}

const char *elf_needed_version(const struct elf_object *object, const Elf64_Sym *symbol,
                               const char **file)
{
    unsigned index = version_of(object, symbol);
    const Elf64_Verneed *provider = dynamic_table(object, DT_VERNEED);
    for (uint64_t left = dynamic_value(object, DT_VERNEEDNUM); left; left--) {
        const Elf64_Vernaux *needed = (const void *)((const char *)provider + provider->vn_aux);
        for (unsigned i = 0; i < provider->vn_cnt; i++) {
            if (needed->vna_other == index) {
                *file = object->strings + provider->vn_file;
                return object->strings + needed->vna_name;
            }
            needed = (const void *)((const char *)needed + needed->vna_next);
        }
        provider = (const void *)((const char *)provider + provider->vn_next);
    }
    return NULL;
}

static bool defines_version(const struct elf_object *object, unsigned index, const char *version)
{
    const Elf64_Verdef *defined = dynamic_table(object, DT_VERDEF);
    for (uint64_t left = dynamic_value(object, DT_VERDEFNUM); left; left--) {
        const Elf64_Verdaux *name = (const void *)((const char *)defined + defined->vd_aux);
        if (defined->vd_ndx == index)
            return strcmp(object->strings + name->vda_name, version) == 0;
        defined = (const void *)((const char *)defined + defined->vd_next);
    }
    return false;
}

struct symbol_search {
    const char *name, *version;
    const Elf64_Sym *found;
};

/*
 * Returns whether the search is over. A symbol without a version serves every reference. A
 * reference without one is taken to be old: it gets the oldest version, or else the default.
 */
static bool consider(const struct elf_object *object, uint32_t number, struct symbol_search *search)
{
    const Elf64_Sym *symbol = &object->symbols[number];
    if (!symbol->st_value || strcmp(object->strings + symbol->st_name, search->name) != 0)
        return false;
    unsigned version = version_of(object, symbol), index = version & ~VERSION_HIDDEN;
    bool fits = symbol->st_shndx == SHN_UNDEF || version < OLDEST_VERSION ||
                (search->version ? defines_version(object, index, search->version)
                                 : index == OLDEST_VERSION);
    if (fits || !(search->version || version & VERSION_HIDDEN))
        search->found = symbol;
    return fits;
}

static void search_gnu_table(const struct elf_object *object, const struct gnu_table *table,
                             struct symbol_search *search)
{
    uint32_t bucket_count = table->bucket_count, hash = 5381;
    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_size);
    const uint32_t *hashes = buckets + bucket_count;
    for (const char *letter = search->name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    /* The lowest bit of a stored hash marks the end of its chain. */
    for (uint32_t number = bucket_count ? buckets[hash % bucket_count] : 0; number; number++) {
        uint32_t stored = hashes[number - table->first_symbol];
        if (((stored | 1) == (hash | 1) && consider(object, number, search)) || stored & 1)
            return;
    }
}

/* Few objects have only the old kind of table, so its hashes are not worth using. */
static void search_all(const struct elf_object *object, uint32_t count,
                       struct symbol_search *search)
{
    for (uint32_t number = 1; number < count; number++)
        if (consider(object, number, search))
            return;
}

const Elf64_Sym *elf_find_symbol(const struct elf_object *object, const char *name,
                                 const char *version)
{
    struct symbol_search search = {name, version, NULL};
    const struct gnu_table *table = dynamic_table(object, DT_GNU_HASH);
    const uint32_t *old_table = table ? NULL : dynamic_table(object, DT_HASH);
    if (table)
        search_gnu_table(object, table, &search);
    else if (old_table)
        search_all(object, old_table[1], &search);
    return search.found;
}

void *elf_find_function(const struct elf_object *object, const char *name)
{
    const Elf64_Sym *symbol = elf_find_symbol(object, name, NULL);
    return symbol && symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC
               ? object->base + symbol->st_value
               : NULL;
}

const char *elf_next_needed(const struct elf_object *object, const Elf64_Dyn **entry)
{
    for (*entry = *entry ? *entry + 1 : object->dynamic; *entry && (*entry)->d_tag != DT_NULL;
         ++*entry)
        if ((*entry)->d_tag == DT_NEEDED)
            return object->strings + (*entry)->d_un.d_val;
    return NULL;
}

bool elf_has_name(const struct elf_object *object, const char *needed)
{
    if (strcmp(basename(object->path), basename(needed)) == 0)
        return true;
    uint64_t own_name = dynamic_value(object, DT_SONAME);
    return own_name && strcmp(object->strings + own_name, needed) == 0;
}

bool elf_needs(const struct elf_object *object, const struct elf_object *library)
{
    const Elf64_Dyn *entry = NULL;
    for (const char *needed; (needed = elf_next_needed(object, &entry));)
        if (elf_has_name(library, needed))
            return true;
    return false;
}
