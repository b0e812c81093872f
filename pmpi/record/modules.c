#include "pmpi/record/modules.h"

#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

#include "pmpi/record/definitions.h"
#include "pmpi/record/usage.h"
#include "trace/base/array.h"
#include "trace/base/map.h"

enum { MAX_BUILD_ID = 64 };

struct module {
    uintptr_t wanted; /* the address that is searched for */
    uintptr_t bias, start, end;
    size_t build_id_size;
    uint8_t build_id[MAX_BUILD_ID];
    char path[PATH_MAX]; /* empty for the program */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map marked, defined;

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
    for (const ElfW(Phdr) *segment = segments; segment < last; segment++)
        if (segment->p_type == PT_NOTE)
            read_build_id(module, (const char *)(object->dlpi_addr + segment->p_vaddr), segment);
    return 1;
}

/* The kernel knows the absolute path even after the program has changed its folder. */
static void find_absolute_path(struct module *module)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return;
    for (char line[PATH_MAX + 128]; fgets(line, sizeof line, maps);) {
        char *rest, *path = strchr(line, '/');
        uintptr_t start = strtoumax(line, &rest, 16), end = strtoumax(rest + 1, NULL, 16);
        if (path && start <= module->wanted && module->wanted < end) {
            const char *deleted = strstr(path, " (deleted)\n");
            int length = deleted ? deleted - path : (int)strcspn(path, "\n");
            snprintf(module->path, sizeof module->path, "%.*s", length, path);
            break;
        }
    }
    usage_count_read(lseek(fileno(maps), 0, SEEK_CUR));
    fclose(maps);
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
    pthread_mutex_lock(&lock);
    if (map_get(&marked, module.start) == MAP_ABSENT)
        map_put(&marked, module.start, kind);
    pthread_mutex_unlock(&lock);
}

enum module_kind modules_classify(uintptr_t address)
{
    KEEP_ERRNO;
    struct module module = {.wanted = address};
    if (!dl_iterate_phdr(describe_if_wanted, &module))
        return MODULE_USER;
    /* Another object can be loaded where one was unloaded. */
    uint64_t identity = hash_bytes(module.end, module.path, strlen(module.path)) >> 1;
    pthread_mutex_lock(&lock);
    uint64_t kind = map_get(&marked, module.start);
    if (kind == MAP_ABSENT)
        kind = kind_by_name(module.path);
    if (map_get(&defined, module.start) != identity) {
        map_put(&defined, module.start, identity);
        define_module(&module, kind);
    }
    pthread_mutex_unlock(&lock);
    return kind;
}
