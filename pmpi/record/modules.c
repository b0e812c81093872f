#include "pmpi/record/modules.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmpi/guest/safe_read.h"
#include "pmpi/record/definitions.h"
#include "pmpi/record/thread.h"
#include "pmpi/record/usage.h"
#include "trace/base/array.h"
#include "trace/base/map.h"

enum {
    MAX_BUILD_ID = 64,
    MOST_DEFINED = 4096,
    MOST_MARKED = 64,
    SEARCHED_DATA = 256 << 10,
    MOST_HANDLES = 16
};

struct module {
    uintptr_t wanted; /* the address that is searched for */
    uintptr_t bias, start, end;
    uintptr_t data, data_end; /* its initialised variables that stay writable */
    struct module_code code;  /* its range is empty unless `wanted` is in code */
    size_t build_id_size;
    uint8_t build_id[MAX_BUILD_ID];
    char path[PATH_MAX]; /* empty for the program */
};

/* An object that the journal has, and whose addresses no later one has taken. */
struct defined_module {
    uintptr_t start, end;
    uint64_t identity;
    atomic_bool is_watched; /* until it is unloaded */
};

atomic_uint modules_unloaded;
atomic_bool modules_must_not_allocate;

static struct section_lock lock;
/* They never move, since exit handlers point at them. An entry with an `end` of 0 is free. */
static struct defined_module defined[MOST_DEFINED];
static size_t defined_count;

/* Each is an object's start plus its kind. No lock, since a signal handler may bind a function. */
static _Atomic uintptr_t marked[MOST_MARKED];

static void read_build_id(struct module *module, const char *notes, const ElfW(Phdr) * segment)
{
    size_t mask = segment->p_align == 8 ? 7 : 3;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t content = (at + sizeof *note + note->n_namesz + mask) & ~mask;
        at = (content + note->n_descsz + mask) & ~mask;
        if (at <= segment->p_memsz && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
            memcmp(note + 1, "GNU", 4) == 0 && note->n_descsz <= MAX_BUILD_ID) {
            module->build_id_size = note->n_descsz;
            memcpy(module->build_id, notes + content, note->n_descsz);
        }
    }
}

static void find_code(struct module *module, const struct dl_phdr_info *object)
{
    struct module_code *code = &module->code;
    const ElfW(Phdr) *last = object->dlpi_phdr + object->dlpi_phnum;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < last; segment++)
        if (segment->p_type == PT_GNU_EH_FRAME)
            code->table = object->dlpi_addr + segment->p_vaddr;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < last; segment++) {
        uintptr_t at = object->dlpi_addr + segment->p_vaddr;
        struct address_range range = {at, segment->p_type == PT_LOAD ? at + segment->p_memsz : at};
        if (segment->p_flags & PF_X && address_range_holds(range, module->wanted, 1))
            code->range = range;
        if (segment->p_flags & PF_R && address_range_holds(range, code->table, 1))
            code->table_segment = range;
    }
}

static int describe_if_wanted(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct module *module = argument;
    const ElfW(Phdr) *segments = object->dlpi_phdr, *last = segments + object->dlpi_phnum;
    uintptr_t start = UINTPTR_MAX, end = 0;
    for (const ElfW(Phdr) *segment = segments; segment < last; segment++) {
        uintptr_t at = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD) {
            start = at < start ? at : start;
            end = at + segment->p_memsz > end ? at + segment->p_memsz : end;
        }
    }
    if (module->wanted < start || module->wanted >= end)
        return 0;
    module->bias = object->dlpi_addr;
    module->start = start;
    module->end = end;
    snprintf(module->path, sizeof module->path, "%s", object->dlpi_name);
    find_code(module, object);
    uintptr_t protected_end = 0;
    for (const ElfW(Phdr) *segment = segments; segment < last; segment++) {
        uintptr_t at = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_NOTE) {
            read_build_id(module, (const char *)at, segment);
        } else if (segment->p_type == PT_GNU_RELRO) {
            protected_end = at + segment->p_memsz;
        } else if (segment->p_type == PT_LOAD && segment->p_flags & PF_W && segment->p_filesz) {
            module->data = at;
            module->data_end = at + segment->p_filesz;
        }
    }
    module->data = protected_end > module->data ? protected_end : module->data;
    return 1;
}

/* Returns whether this line of /proc/self/maps is the module's. */
static bool take_mapped_path(struct module *module, const char *line)
{
    char *rest, *path = strchr(line, '/');
    uintptr_t start = strtoumax(line, &rest, 16), end = strtoumax(rest + 1, NULL, 16);
    if (!path || module->wanted < start || module->wanted >= end)
        return false;
    static const char deleted[] = " (deleted)";
    int length = strlen(path), kept = length - (int)strlen(deleted);
    snprintf(module->path, sizeof module->path, "%.*s",
             kept > 0 && strcmp(path + kept, deleted) == 0 ? kept : length, path);
    return true;
}

/*
 * The kernel knows the absolute path even after the program has changed its folder. Without stdio,
 * which allocates: this may be MPI_Abort in a signal handler.
 */
static void find_absolute_path(struct module *module)
{
    int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0)
        return;
    char text[2 * PATH_MAX];
    bool is_found = false;
    for (ssize_t size = 0, got;
         !is_found && (got = read(maps, text + size, sizeof text - size)) > 0;) {
        usage_count_read(got);
        size += got;
        char *line = text;
        for (char *end; !is_found && (end = memchr(line, '\n', text + size - line));
             line = end + 1) {
            *end = 0;
            is_found = take_mapped_path(module, line);
        }
        size -= line - text;
        memmove(text, line, size);
    }
    close(maps);
}

static enum module_kind kind_by_name(const char *path)
{
    static const struct {
        const char *prefix;
        enum module_kind kind;
    } known[] = {
        {"libmpi.", MODULE_MPI},
        {"libmpich.", MODULE_MPI},
        {"libmpi_abi.", MODULE_MPI},
        {"libpmpi", MODULE_MPI},
        {"mca_", MODULE_MPI},
        {"libmca_", MODULE_MPI},
        {"libopen-pal", MODULE_MPI},
        {"libmpi_mpifh", MODULE_BINDING},
        {"libmpi_usempi", MODULE_BINDING},
        {"libmpi_cxx", MODULE_BINDING},
        {"libmpi_ilp64", MODULE_BINDING},
        {"libmpichfort", MODULE_BINDING},
        {"libmpichcxx", MODULE_BINDING},
        {"libmpifort", MODULE_BINDING},
        {"libmpicxx", MODULE_BINDING},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strncmp(basename(path), known[i].prefix, strlen(known[i].prefix)) == 0)
            return known[i].kind;
    return MODULE_USER;
}

static void define_module(struct module *module, enum module_kind kind)
{
    uint64_t flags = (*module->path ? 0 : JOURNAL_MODULE_PROGRAM) |
                     (kind == MODULE_TRACER ? JOURNAL_MODULE_TRACER : 0) |
                     (kind == MODULE_MPI || kind == MODULE_BINDING ? JOURNAL_MODULE_MPI : 0);
    if (*module->path != '/')
        find_absolute_path(module);
    char data[MAX_BUILD_ID + PATH_MAX];
    char *end = stpcpy(mempcpy(data, module->build_id, module->build_id_size), module->path);
    define_data(JOURNAL_MODULE,
                FIELDS(module->bias, module->start, module->end, flags, module->build_id_size),
                data, end - data);
}

void modules_mark(const void *address, enum module_kind kind)
{
    struct module module = {.wanted = (uintptr_t)address};
    /* The program's calls stay its own, even if it has wrappers or an MPI linked in. */
    if (!dl_iterate_phdr(describe_if_wanted, &module) || !*module.path ||
        kind_by_name(module.path) != MODULE_USER)
        return;
    for (size_t i = 0; i < MOST_MARKED; i++) {
        uintptr_t mark = 0;
        if (atomic_compare_exchange_strong(&marked[i], &mark, module.start + kind) ||
            mark - module.start <= MODULE_TRACER)
            return;
    }
}

static enum module_kind kind_of(const struct module *module)
{
    for (size_t i = 0; i < MOST_MARKED && marked[i]; i++)
        if (marked[i] - module->start <= MODULE_TRACER)
            return marked[i] - module->start;
    return kind_by_name(module->path);
}

static uint64_t identity_of(const struct module *module)
{
    return hash_bytes(hash_bytes(module->start, module->path, strlen(module->path)),
                      module->build_id, module->build_id_size);
}

bool modules_find_code(uintptr_t address, struct module_code *code)
{
    struct module module = {.wanted = address};
    if (!dl_iterate_phdr(describe_if_wanted, &module) || !module.code.range.end)
        return false;
    *code = module.code;
    code->identity = identity_of(&module);
    code->kind = kind_of(&module);
    return true;
}

static int read_removals(struct dl_phdr_info *object, size_t size, void *removals)
{
    (void)size;
    *(uint64_t *)removals = object->dlpi_subs;
    return 1;
}

uint64_t modules_count_removals(void)
{
    uint64_t removals = 0;
    dl_iterate_phdr(read_removals, &removals);
    return removals;
}

/* From the Itanium C++ ABI, which C libraries follow too. */
int __cxa_atexit(void (*function)(void *), void *argument, void *object_handle);

static void on_unload(void *known)
{
    ((struct defined_module *)known)->is_watched = false;
    modules_unloaded++;
    threads_ask_for_check(); /* writes their totals, before those addresses mean other code */
    for (struct thread *thread = thread_first(); thread; thread = thread->next)
        thread->has_stale_sites = true;
}

/*
 * dlclose() runs the exit handlers that are registered under the object's __dso_handle. That
 * variable is not exported, but it is among the first, and holds its own address. A handler under
 * any other such variable runs at exit, and does no harm. Wrapping dlclose() would export it, and
 * asking the dynamic linker at each call would slow every plug-in.
 */
static void watch_for_unloading(const struct module *module, struct defined_module *known)
{
    /* The object may have guard pages, or another thread may be loading or unloading it. */
    struct safe_reader reader;
    safe_reader_reset(&reader, syscall(SYS_gettid), SAFE_READ_CACHE_SIZE);
    uintptr_t end = module->data + SEARCHED_DATA < module->data_end ? module->data + SEARCHED_DATA
                                                                    : module->data_end;
    unsigned found = 0;
    for (uintptr_t at = (module->data + 7) & ~(uintptr_t)7, value;
         at < end && found < MOST_HANDLES && safe_read(&reader, at, &value, sizeof value);
         at += sizeof value) {
        if (value == at) {
            known->is_watched = true;
            __cxa_atexit(on_unload, known, (void *)at);
            found++;
        }
    }
}

/* Returns NULL past the limit, where an object is defined anew for each of its sites. */
static struct defined_module *find_or_define(struct module *module, enum module_kind kind)
{
    uint64_t identity = identity_of(module);
    struct defined_module *vacant = NULL;
    for (struct defined_module *other = defined; other < defined + defined_count; other++) {
        if (other->end && other->identity == identity)
            return other;
        if (other->start < module->end && module->start < other->end)
            other->end = 0;
        vacant = other->end ? vacant : other;
    }
    define_module(module, kind);
    if (!vacant && defined_count < MOST_DEFINED)
        vacant = &defined[defined_count++];
    if (vacant)
        *vacant = (struct defined_module){module->start, module->end, identity, false};
    return vacant;
}

enum module_kind modules_classify(uintptr_t address)
{
    struct module module = {.wanted = address};
    if (!dl_iterate_phdr(describe_if_wanted, &module))
        return MODULE_USER;
    enum module_kind kind = kind_of(&module);
    bool is_library = *module.path;
    section_lock(&lock);
    struct defined_module *known = find_or_define(&module, kind);
    if (known && is_library && kind == MODULE_USER && !known->is_watched &&
        !modules_must_not_allocate)
        watch_for_unloading(&module, known);
    section_unlock(&lock);
    return kind;
}
