#include "pmpi/front/module_search.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pmpi/guest/guest.h"

static const Elf64_Phdr *segment_at(const struct dl_phdr_info *module, const void *address)
{
    uintptr_t offset = (uintptr_t)address - module->dlpi_addr;
    for (const Elf64_Phdr *segment = module->dlpi_phdr;
         segment < module->dlpi_phdr + module->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_filesz)
            return segment;
    return NULL;
}

struct address_search {
    const void *address;
    struct dl_phdr_info *module;
};

static int keep_if_holds(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct address_search *search = argument;
    *search->module = *object;
    return segment_at(object, search->address) != NULL;
}

bool module_search_at(const void *address, struct dl_phdr_info *module)
{
    return dl_iterate_phdr(keep_if_holds, &(struct address_search){address, module});
}

static bool read_at(int file, void *into, size_t size, uint64_t offset)
{
    return pread(file, into, size, (off_t)offset) == (ssize_t)size;
}

static bool read_section_header(int file, const Elf64_Ehdr *header, size_t index,
                                Elf64_Shdr *section)
{
    return read_at(file, section, sizeof *section, header->e_shoff + index * sizeof *section);
}

/* The file may have been built anew since it was loaded. */
static bool is_loaded_as_in_file(const struct dl_phdr_info *module, int file,
                                 const Elf64_Sym *symbol)
{
    const char *function = (const char *)module->dlpi_addr + symbol->st_value;
    char code[64];
    size_t size = symbol->st_size < sizeof code ? symbol->st_size : sizeof code;
    const Elf64_Phdr *segment = segment_at(module, function);
    return size && segment && segment->p_flags & PF_R &&
           segment_at(module, function + size - 1) == segment &&
           read_at(file, code, size, segment->p_offset + symbol->st_value - segment->p_vaddr) &&
           memcmp(code, function, size) == 0;
}

static void search_file(const struct dl_phdr_info *module, int file, const char *const *names,
                        size_t count, void **functions)
{
    Elf64_Ehdr header;
    Elf64_Shdr table = {0}, strings;
    if (!read_at(file, &header, sizeof header, 0))
        return;
    for (size_t i = 0; table.sh_type != SHT_SYMTAB; i++)
        if (i == header.e_shnum || !read_section_header(file, &header, i, &table))
            return;
    if (!read_section_header(file, &header, table.sh_link, &strings) || table.sh_size > INT32_MAX ||
        strings.sh_size > INT32_MAX)
        return;
    size_t size = table.sh_size + strings.sh_size + 1;
    Elf64_Sym *symbols = guest_map(size);
    if (!symbols)
        return;
    char *texts = (char *)symbols + table.sh_size;
    bool is_read = read_at(file, symbols, table.sh_size, table.sh_offset) &&
                   read_at(file, texts, strings.sh_size, strings.sh_offset);
    for (size_t i = 0; is_read && i < table.sh_size / sizeof *symbols; i++) {
        const Elf64_Sym *symbol = &symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_name >= strings.sh_size)
            continue;
        for (size_t k = 0; k < count; k++)
            if (strcmp(texts + symbol->st_name, names[k]) == 0 &&
                is_loaded_as_in_file(module, file, symbol))
                functions[k] = (char *)module->dlpi_addr + symbol->st_value;
    }
    munmap(symbols, size);
}

void module_search_functions(const struct dl_phdr_info *module, const char *const *names,
                             size_t count, void **functions)
{
    const char *path = *module->dlpi_name ? module->dlpi_name : NULL;
    void *handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    for (size_t i = 0; i < count; i++) {
        void *exported = handle ? dlsym(handle, names[i]) : NULL;
        functions[i] = segment_at(module, exported) ? exported : NULL;
    }
    if (handle)
        dlclose(handle);
    while (dlerror())
        continue;
    int file = functions[0] ? -1 : open(path ? path : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    search_file(module, file, names, count, functions);
    close(file);
}

bool module_search_has_text(const struct dl_phdr_info *module, const char *text)
{
    for (const Elf64_Phdr *segment = module->dlpi_phdr;
         segment < module->dlpi_phdr + module->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
            memmem((const char *)module->dlpi_addr + segment->p_vaddr, segment->p_filesz, text,
                   strlen(text) + 1))
            return true;
    return false;
}

bool module_search_has_text_beside(const char *constant, const char *text)
{
    struct dl_phdr_info module;
    if (!module_search_at(constant, &module))
        return false;
    const Elf64_Phdr *segment = segment_at(&module, constant);
    size_t before = (uintptr_t)constant - module.dlpi_addr - segment->p_vaddr,
           after = segment->p_filesz - before;
    for (size_t reach = 4096;; reach *= 4) {
        size_t back = reach < before ? reach : before, ahead = reach < after ? reach : after;
        if (memmem(constant - back, back + ahead, text, strlen(text) + 1))
            return true;
        if (back + ahead == segment->p_filesz)
            return false;
    }
}
