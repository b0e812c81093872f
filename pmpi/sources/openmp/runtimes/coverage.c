#include "pmpi/sources/openmp/runtimes/coverage.h"

#include <stdio.h>

#include "pmpi/record/definitions.h"

enum { MOST_NAMES = 8, NAME_SIZE = 64 };

static char names[MOST_NAMES][NAME_SIZE], missed_object[NAME_SIZE];
static atomic_uint name_count;
static const char *_Atomic missed_because;

void coverage_add_runtime(const char *name)
{
    for (unsigned i = 0; i < name_count; i++)
        if (strncmp(names[i], name, NAME_SIZE - 1) == 0)
            return;
    if (name_count < MOST_NAMES) {
        snprintf(names[name_count], NAME_SIZE, "%s", name);
        name_count++;
    }
}

void coverage_miss(const char *reason, const struct elf_object *object)
{
    static atomic_flag has_reason = ATOMIC_FLAG_INIT;
    if (missed_because || atomic_flag_test_and_set(&has_reason))
        return;
    if (object)
        snprintf(missed_object, NAME_SIZE, " (%.60s)",
                 *object->path ? basename(object->path) : "the program");
    missed_because = reason;
}

void coverage_define(void)
{
    static unsigned defined_names;
    static bool has_defined_miss;
    unsigned count = name_count;
    if (count > defined_names) {
        char list[MOST_NAMES * (NAME_SIZE + 2)], *end = list;
        for (defined_names = 0; defined_names < count; defined_names++)
            end = stpcpy(stpcpy(end, defined_names ? ", " : ""), names[defined_names]);
        define_property(false, PROPERTY_OPENMP, "%s", list);
    }
    if (count && missed_because && !has_defined_miss) {
        define_property(false, PROPERTY_OPENMP_UNRECORDED, "%s%s", missed_because, missed_object);
        has_defined_miss = true;
    }
}
