#include "pmpi/sources/io/descriptors.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pmpi/record/definitions.h"
#include "trace/base/array.h"
#include "trace/base/map.h"

/* Beyond the first, files are named after their folders, and beyond the second all alike. */
enum { MOST_PATHS = 1000, MOST_NAMES = 1200, NAME_CELLS = 2048 };

HOT_DATA struct descriptor *descriptors;
HOT_DATA atomic_uint descriptors_epoch = 1;

static pid_t process;
static struct section_lock lock;

/* Not a map, which would allocate: this can run in a signal handler. */
static struct file_name {
    uint64_t key;
    uint32_t file;
} names[NAME_CELLS];
static unsigned name_count;

bool descriptors_start(void)
{
    process = getpid();
    descriptors = guest_map(DESCRIPTORS_MOST * sizeof *descriptors);
    return descriptors != NULL;
}

bool descriptors_are_shared_by_caller(void)
{
    return getpid() == process;
}

/* 0 if it is new, and there are `most` already. */
static uint32_t file_of_name(const char *name, enum journal_interface interface, unsigned most)
{
    uint64_t key = hash_bytes(interface, name, strlen(name));
    size_t cell = key % NAME_CELLS;
    while (names[cell].file && names[cell].key != key)
        cell = (cell + 1) % NAME_CELLS;
    if (!names[cell].file && name_count < most) {
        uint32_t number = definitions_number_file();
        define_text(JOURNAL_FILE, FIELDS(number, 0, JOURNAL_ANY, interface), name);
        names[cell] = (struct file_name){key, 2 * (number + 1)};
        name_count++;
    }
    return names[cell].file;
}

/* It may overwrite the path, which has room for one more character. */
static uint32_t file_of_path(char *path, enum journal_interface interface)
{
    static bool has_noted;
    uint32_t file = file_of_name(path, interface, *path == '/' ? MOST_PATHS : NAME_CELLS);
    if (file)
        return file;
    if (!has_noted)
        define_property(true, PROPERTY_NOTE "::files",
                        "a rank used more than %d files, so later ones are counted by folder",
                        MOST_PATHS);
    has_noted = true;
    memcpy(strrchr(path, '/'), "/*", sizeof "/*");
    file = file_of_name(path, interface, MOST_NAMES);
    return file ? file : file_of_name("(other files)", interface, NAME_CELLS);
}

/* These look like regular files, but are the kernel's state or plain memory. */
static bool is_pseudo_file(const char *path)
{
    static const char *const prefixes[] = {"/proc/", "/sys/", "/memfd:"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* Returns whether the descriptor is recorded. */
static bool find_path(int number, mode_t type, char path[PATH_MAX])
{
    static const char *const standard[] = {"(standard input)", "(standard output)",
                                           "(standard error)"};
    static const char deleted[] = " (deleted)";
    if (!S_ISREG(type) && !S_ISBLK(type)) {
        if (number <= STDERR_FILENO)
            snprintf(path, PATH_MAX, "%s", standard[number]);
        return number <= STDERR_FILENO;
    }
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", number);
    ssize_t length = readlink(link, path, PATH_MAX - 2), kept = length - (ssize_t)strlen(deleted);
    if (length <= 0 || *path != '/') {
        snprintf(path, PATH_MAX, "(other files)");
        return true;
    }
    path[kept > 0 && memcmp(path + kept, deleted, strlen(deleted)) == 0 ? kept : length] = 0;
    return !is_pseudo_file(path);
}

struct file_request {
    int number;
    enum journal_interface interface;
    const char *name; /* by which it was opened, or NULL */
    struct opened_name found;
    bool is_no_link; /* the name's last part is the file's own */
};

/* A file that was made anew under a known name is no reason to forget its stream. */
static void take_identity(struct descriptor *known, struct guest_file identity, mode_t type)
{
    bool is_recorded = S_ISREG(type) || S_ISBLK(type) || identity.descriptor <= STDERR_FILENO;
    int flags = is_recorded ? fcntl(identity.descriptor, F_GETFL) : 0;
    if (!known->epoch || !known->is_presumed) {
        known->stdio = (struct stdio_state){0};
        known->filebuf = (struct filebuf_state){0};
        known->has_fortran_bytes = false;
    }
    known->epoch = 0;
    memset(known->files, 0, sizeof known->files);
    known->identity = identity;
    known->is_file = true;
    known->is_synchronous = S_ISREG(type) && flags & O_DSYNC;
    known->access = flags & O_ACCMODE;
}

/* A link often has the name of its target. */
static bool ends_in_file(const char *name, const char *path)
{
    char first;
    return strcmp(basename(name), basename(path)) == 0 &&
           (strcmp(name, path) == 0 || readlink(name, &first, 1) < 0);
}

static void update(struct descriptor *known, struct file_request *request)
{
    struct guest_file identity;
    char path[PATH_MAX];
    unsigned epoch = descriptors_epoch;
    mode_t type = guest_file_identify(request->number, &identity);
    if (!type)
        return;
    if (!known->epoch || identity.device != known->identity.device ||
        identity.inode != known->identity.inode)
        take_identity(known, identity, type);
    known->is_presumed = false;
    uint32_t *file = &known->files[request->interface];
    if (known->is_file && !*file && (known->is_file = find_path(request->number, type, path))) {
        request->is_no_link = request->name && ends_in_file(request->name, path);
        *file = file_of_path(path, request->interface) + known->is_synchronous;
    }
    request->found =
        (struct opened_name){.file = *file, .access = known->access, .identity = identity};
    known->epoch = epoch;
}

static void look_up(void *argument)
{
    struct file_request *request = argument;
    if (!descriptors_are_shared_by_caller())
        return;
    section_lock(&lock);
    if (request->number < 0)
        request->found.file = file_of_name("(failed opens)", request->interface, NAME_CELLS);
    else if (request->number < DESCRIPTORS_MOST)
        update(&descriptors[request->number], request);
    else
        update(&(struct descriptor){0}, request);
    section_unlock(&lock);
}

uint32_t descriptor_look_up(int number, enum journal_interface interface)
{
    struct file_request request = {.number = number, .interface = interface};
    section_run(look_up, &request);
    return request.found.file;
}

uint32_t descriptors_failed_open(enum journal_interface interface)
{
    static _Atomic uint32_t files[JOURNAL_INTERFACES];
    if (!files[interface])
        files[interface] = descriptor_look_up(-1, interface);
    return files[interface];
}

/* A link is often there to be pointed elsewhere, and by another process. */
bool descriptor_look_up_opened(int number, enum journal_interface interface, const char *name,
                               struct opened_name *opened)
{
    struct file_request request = {.number = number, .interface = interface, .name = name};
    section_run(look_up, &request);
    *opened = request.found;
    return request.is_no_link;
}
