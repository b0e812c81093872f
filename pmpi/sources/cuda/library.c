#include "pmpi/sources/cuda/library.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "pmpi/guest/module_watch.h"
#include "pmpi/record/definitions.h"
#include "pmpi/record/modules.h"
#include "trace/base/array.h"

struct cuda_functions cuda;

/* What the loaded objects say about where CUPTI is. A path is empty if it is unknown. */
struct hints {
    char cupti[PATH_MAX];
    char runtime_folder[PATH_MAX];
    int runtime_major;
    char packages[PATH_MAX]; /* Python's */
    char python_prefix[PATH_MAX];
};

void cuda_set_unrecorded(const char *format, ...)
{
    static struct section_lock lock;
    static struct {
        const char *format;
        char text[512];
    } reasons[4];
    section_lock(&lock);
    size_t place = 0;
    while (place + 1 < COUNT_OF(reasons) && reasons[place].format &&
           reasons[place].format != format)
        place++;
    reasons[place].format = format;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reasons[place].text, sizeof reasons[place].text, format, arguments);
    va_end(arguments);
    char all[sizeof reasons], *end = all;
    for (size_t i = 0; i < COUNT_OF(reasons) && reasons[i].format; i++)
        end = stpcpy(stpcpy(end, i ? "; " : ""), reasons[i].text);
    define_property(false, PROPERTY_GPU_UNRECORDED, "%s", all);
    section_unlock(&lock);
}

static bool is_named(const char *path, const char *prefix)
{
    return strncmp(basename(path), prefix, strlen(prefix)) == 0;
}

bool cuda_is_driver(const char *path)
{
    return is_named(path, "libcuda.so");
}

static bool take_driver(const struct dl_phdr_info *object, void *path)
{
    return cuda_is_driver(object->dlpi_name) && snprintf(path, PATH_MAX, "%s", object->dlpi_name);
}

const char *cuda_find_driver(void)
{
    static uint64_t seen;
    static char path[PATH_MAX];
    *path = '\0';
    module_watch_visit(&seen, take_driver, path);
    return *path ? path : NULL;
}

static void keep_start(char kept[PATH_MAX], const char *path, const char *end)
{
    snprintf(kept, PATH_MAX, "%.*s", (int)(end - path), path);
}

static bool take_hints(const struct dl_phdr_info *object, void *context)
{
    struct hints *hints = context;
    const char *path = object->dlpi_name, *packages = strstr(path, "-packages/");
    if (is_named(path, "libcupti.") || is_named(path, "libcupti-"))
        keep_start(hints->cupti, path, path + strlen(path));
    if (packages && !*hints->packages)
        keep_start(hints->packages, path, strchr(packages, '/'));
    if (is_named(path, "libcudart.") || is_named(path, "libcudart-")) {
        const char *version = strstr(basename(path), ".so.");
        hints->runtime_major = version ? strtol(version + strlen(".so."), NULL, 10) : 0;
        keep_start(hints->runtime_folder, path, basename(path));
        /* A path through the runtime then starts at the program's call. */
        modules_mark(object->dlpi_phdr, MODULE_TOOL);
    }
    return false;
}

/* A virtual environment shows only in the name under which its interpreter was started. */
static void find_python_prefix(struct hints *hints)
{
    const char *name = program_invocation_name, *bin = strstr(name, "/bin/python");
    if (bin)
        keep_start(hints->python_prefix, name, bin);
}

static void *open_library(const char *path)
{
    return dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
}

/* `below` is a pattern for glob(). */
static void *open_below(const char *root, const char *below, int major)
{
    char pattern[2 * PATH_MAX];
    glob_t found;
    if (!root || !*root)
        return NULL;
    snprintf(pattern, sizeof pattern, "%s/%s/libcupti.so.%d{,.*}", root, below, major);
    if (glob(pattern, GLOB_BRACE, NULL, &found) != 0)
        return NULL;
    void *handle = NULL;
    for (size_t i = 0; i < found.gl_pathc && !handle; i++)
        handle = open_library(found.gl_pathv[i]);
    globfree(&found);
    return handle;
}

#define IN_PACKAGES "nvidia/{cuda_cupti,cu[0-9]*}/lib"
#define IN_PREFIX "lib/python3*/site-packages/" IN_PACKAGES
#define IN_TOOLKIT "{.,lib64,lib,extras/CUPTI/lib64}"

/*
 * Python's packages come first: a package that is imported later gets the CUPTI that is loaded, and
 * may not work with an older one than its own.
 */
static void *open_nearby(const struct hints *hints, int major)
{
    const struct {
        const char *root, *below;
    } places[] = {
        {hints->python_prefix, IN_PREFIX},
        {hints->packages, IN_PACKAGES},
        {hints->packages[0] ? getenv("VIRTUAL_ENV") : NULL, IN_PREFIX},
        {hints->runtime_folder, "{.,../../cuda_cupti/lib,{..,../../..}/extras/CUPTI/lib64}"},
        {getenv("CUDA_HOME"), IN_TOOLKIT},
        {getenv("CUDA_PATH"), IN_TOOLKIT},
        {getenv("CUDA_ROOT"), IN_TOOLKIT},
    };
    void *handle = NULL;
    for (size_t i = 0; i < COUNT_OF(places) && !handle; i++)
        handle = open_below(places[i].root, places[i].below, major);
    return handle;
}

static void *open_of_system(const struct hints *unused, int major)
{
    (void)unused;
    char name[32];
    snprintf(name, sizeof name, "libcupti.so.%d", major);
    void *handle = open_library(name);
    /* The names of version 11 have the minor version too. */
    for (int minor = 8; major == 11 && minor >= 0 && !handle; minor--) {
        snprintf(name, sizeof name, "libcupti.so.11.%d", minor);
        handle = open_library(name);
    }
    return handle ? handle : open_below("/usr/local/cuda", IN_TOOLKIT, major);
}

/* A CUPTI that misses a function of the driver's can crash, and a later one may have other records.
 */
static bool is_too_new(void *handle, int newest)
{
    for (int major = newest + 1; major < 2 * CUPTI_NEWEST_MAJOR; major++) {
        char name[32];
        snprintf(name, sizeof name, "libcupti.so.%d", major);
        if (dlopen(name, RTLD_LAZY | RTLD_NOLOAD) == handle) {
            cuda_set_unrecorded("%s is too new for the driver or for this mpitrace", name);
            return true;
        }
    }
    return false;
}

static void *open_named(const char *named, int newest)
{
    void *handle = NULL;
    for (int major = newest; major >= CUPTI_OLDEST_MAJOR && !handle; major--)
        handle = open_below(named, IN_TOOLKIT, major);
    if (!handle && !(handle = open_library(named)))
        cuda_set_unrecorded("CUPTI does not load: %s", dlerror());
    return handle && !is_too_new(handle, newest) ? handle : NULL;
}

/* CUPTI needs a driver of its own major version or a later one. */
static void *open_cupti(const char *named, int driver_major)
{
    static struct hints hints;
    module_watch_visit(&(uint64_t){0}, take_hints, &hints);
    find_python_prefix(&hints);
    int newest = driver_major < CUPTI_NEWEST_MAJOR ? driver_major : CUPTI_NEWEST_MAJOR;
    if (*hints.cupti) /* a process cannot use two */
        return open_named(hints.cupti, newest);
    if (named)
        return open_named(named, newest);
    void *(*const searches[])(const struct hints *, int) = {open_nearby, open_of_system};
    void *handle = NULL;
    bool fits = hints.runtime_major >= CUPTI_OLDEST_MAJOR && hints.runtime_major <= newest;
    for (size_t i = 0; i < COUNT_OF(searches) && fits && !handle; i++)
        handle = searches[i](&hints, hints.runtime_major);
    for (size_t i = 0; i < COUNT_OF(searches); i++)
        for (int major = newest; major >= CUPTI_OLDEST_MAJOR && !handle; major--)
            handle = searches[i](&hints, major);
    if (!handle)
        cuda_set_unrecorded("no CUPTI was found for CUDA %d: name libcupti.so with --cupti",
                            newest);
    return handle;
}

static bool bind(void *handle, const char *name, void *function)
{
    void *found = dlsym(handle, name);
    memcpy(function, &found, sizeof found);
    if (!found)
        cuda_set_unrecorded("this version of CUDA lacks %s", name);
    return found != NULL;
}

#define BIND(name, ...) &&bind(handle, #name, &cuda.name)

static bool bind_driver(void *handle)
{
    if (!(true CUDA_DRIVER_FUNCTIONS(BIND)))
        return false;
    /* Since CUDA 11.4: it tells the partitions of one GPU apart. */
    void *newer = dlsym(handle, "cuDeviceGetUuid_v2");
    if (newer)
        memcpy(&cuda.cuDeviceGetUuid, &newer, sizeof newer);
    return true;
}

static bool bind_cupti(void *handle)
{
    return true CUPTI_FUNCTIONS(BIND);
}

bool cuda_load(const char *driver_path, const char *named)
{
    /* This waits for the dlopen() that brings the driver, which may bring a CUPTI too. */
    void *driver = dlopen(driver_path, RTLD_LAZY | RTLD_NOLOAD);
    int version = 0;
    if (!driver || !bind_driver(driver) || cuda.cuDriverGetVersion(&version) != 0) {
        cuda_set_unrecorded("the CUDA driver %s does not work", driver_path);
        return false;
    }
    module_watch_begin();
    void *cupti = open_cupti(named, version / 1000);
    bool is_bound = cupti && bind_cupti(cupti);
    if (is_bound) {
        modules_mark((void *)cuda.cuDriverGetVersion, MODULE_TOOL);
        modules_mark((void *)cuda.cuptiSubscribe, MODULE_TOOL);
    }
    module_watch_end();
    return is_bound;
}
