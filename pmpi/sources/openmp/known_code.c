#include "pmpi/sources/openmp/known_code.h"

#include <string.h>

#include "pmpi/guest/section.h"

/* What is taken to belong to an address outside every module, such as in generated code. */
enum { UNKNOWN_SIZE = 4096 };

struct segment_request {
    uintptr_t address;
    struct address_range *segment;
};

static void define_segment(void *argument)
{
    const struct segment_request *request = argument;
    uintptr_t start = request->address / UNKNOWN_SIZE * UNKNOWN_SIZE;
    struct module_code code = {.range = {start, start + UNKNOWN_SIZE}};
    modules_find_code(request->address, &code);
    modules_classify(request->address);
    *request->segment = code.range;
}

void known_code_search(struct known_code *code, uintptr_t address)
{
    unsigned unloaded = modules_unloaded;
    if (code->unloaded != unloaded) {
        memset(code, 0, sizeof *code);
        code->unloaded = unloaded;
    }
    for (uint32_t i = 0; i < code->found && i < KNOWN_CODE_MOST; i++)
        if (address_range_holds(code->segments[i], address, 1))
            return;
    struct segment_request request = {address, &code->segments[code->found++ % KNOWN_CODE_MOST]};
    section_run(define_segment, &request);
}
