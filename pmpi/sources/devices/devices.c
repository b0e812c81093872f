/*
 * The source that notes a GPU's runtime in the process. Time outside MPI is then no proof of work,
 * since a thread may only be waiting for its device.
 */
#include <string.h>

#include "pmpi/guest/module_watch.h"
#include "pmpi/record/definitions.h"
#include "pmpi/record/source.h"
#include "trace/base/array.h"

/*
 * The libraries without which no device runs. The vendor-neutral loaders of OpenCL and Level Zero
 * are not among them, since hwloc brings those into any process.
 */
static const struct {
    const char *library, *runtime;
} runtimes[] = {
    {"libcuda", "CUDA"},
    {"libcudart", "CUDA"},
    {"libamdhip64", "HIP"},
    {"libhsa-runtime64", "ROCm"},
    {"libze_intel_gpu", "Level Zero"},
    {"libnvidia-opencl", "OpenCL"},
    {"libamdocl64", "OpenCL"},
    {"libigdrcl", "OpenCL"},
};

/* A Python wheel's copy has a hash in its name, as in libcudart-d0da41ae.so.11.0. */
static bool is_library(const char *path, const char *library)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    size_t length = strlen(library);
    return strncmp(name, library, length) == 0 && (name[length] == '.' || name[length] == '-');
}

static bool note_runtime(const struct dl_phdr_info *object, void *context)
{
    size_t *first = context;
    for (size_t i = 0; i < *first; i++)
        if (is_library(object->dlpi_name, runtimes[i].library))
            *first = i;
    return false;
}

static void look_for_runtime(struct stream *unused)
{
    (void)unused;
    static uint64_t seen;
    static size_t named = COUNT_OF(runtimes);
    size_t first = named;
    module_watch_visit(&seen, note_runtime, &first);
    if (first < named)
        define_property(false, PROPERTY_GPU_RUNTIME, "%s", runtimes[named = first].runtime);
}

struct source devices_source = {.monitor = look_for_runtime};
