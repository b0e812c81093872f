#include "viewer/cli/trace_choice.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/folder/input.h"
#include "trace/folder/pack.h"
#include "trace/otf2/archive_writer.h"
#include "viewer/cli/cli.h"

/* In order of preference: an export is newer than the run that it was made from. */
enum trace_kind { NO_TRACE, OTHER_TRACE, RECORDED_RUN };

struct candidate {
    char name[PATH_MAX];
    enum trace_kind kind;
    uint64_t run;        /* its id, or 0 */
    uint32_t start_time; /* as its anchor or pack gives it, or else by its files */
    double file_time;
};

static struct candidate chosen, unreadable;
static int traces_seen;
static bool was_searched_for;

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, 0) == 0;
}

static bool is_folder(const char *name)
{
    struct stat facts;
    return stat(name, &facts) == 0 && S_ISDIR(facts.st_mode);
}

/* The folder of a trace.otf2 or of a pack's run, which need not exist; or else `name` itself. */
static const char *folder_of(const char *name, char folder[PATH_MAX])
{
    if (matches("*/" ARCHIVE_ANCHOR_NAME, name))
        return file_parent(folder, name);
    int length = strlen(name) - (matches("*" PACK_SUFFIX, name) ? strlen(PACK_SUFFIX) : 0);
    while (length > 1 && name[length - 1] == '/')
        length--;
    snprintf(folder, PATH_MAX, "%.*s", length, name);
    return folder;
}

static bool has_default_name(const char *name)
{
    char folder[PATH_MAX];
    return matches("mpitrace-*-*", basename(folder_of(name, folder)));
}

/* Whether the tracer could have made it, though it may be unreadable, or empty so far. */
static bool looks_like_a_run(const char *name)
{
    char folder[PATH_MAX];
    return has_default_name(name) && !matches("*.tiles", folder_of(name, folder)) &&
           (is_folder(name) || matches("*" PACK_SUFFIX, name));
}

/* Sets `origin` as far as that is known. */
static enum trace_kind identify(const char *name, struct pack_origin *origin)
{
    char folder[PATH_MAX], path[PATH_MAX];
    struct archive_origin merged;
    struct input_source source;
    struct journal first;
    struct stat facts;
    *origin = (struct pack_origin){0};
    if (stat(name, &facts) != 0 || !(S_ISDIR(facts.st_mode) || S_ISREG(facts.st_mode)))
        return NO_TRACE;
    if (S_ISREG(facts.st_mode) && !matches("*" ARCHIVE_ANCHOR_SUFFIX, name))
        return pack_identify(name, origin) ? RECORDED_RUN : NO_TRACE;
    folder_of(name, folder);
    if (archive_read_origin(file_join(path, folder, ARCHIVE_ANCHOR_NAME), &merged)) {
        *origin = (struct pack_origin){merged.run, merged.start_time};
        return RECORDED_RUN;
    }
    if (input_has_journals(folder)) {
        if (journal_identify(file_join(path, folder, JOURNAL_FOLDER), 0, &first) == TRACE_OK &&
            first.state == JOURNAL_VALID)
            origin->run = first.header.run;
        return RECORDED_RUN;
    }
    return input_classify(name, &team_alone, &source) == TRACE_OK &&
                   (source.kind != INPUT_ANCHOR || access(source.path, R_OK) == 0)
               ? OTHER_TRACE
               : NO_TRACE;
}

static enum trace_kind kind_of(const char *name)
{
    return identify(name, &(struct pack_origin){0});
}

static void take_earlier(const char *path, double *time)
{
    struct statx facts;
    if (statx(AT_FDCWD, path, 0, STATX_MTIME | STATX_BTIME, &facts) != 0)
        return;
    const struct statx_timestamp *stamps[] = {&facts.stx_mtime, &facts.stx_btime};
    for (size_t i = 0; i < (facts.stx_mask & STATX_BTIME ? 2U : 1U); i++)
        *time = fmin(*time, stamps[i]->tv_sec + stamps[i]->tv_nsec * 1e-9);
}

/* The earliest time of a run's files, since merging it later changes the others. */
static double file_time_of(const char *name)
{
    char folder[PATH_MAX], path[PATH_MAX];
    double time = INFINITY;
    take_earlier(name, &time);
    if (matches("*" PACK_SUFFIX, name))
        return time;
    take_earlier(folder_of(name, folder), &time);
    take_earlier(file_join(path, folder, JOURNAL_FOLDER), &time);
    take_earlier(file_join(path, folder, ARCHIVE_ANCHOR_NAME), &time);
    return time;
}

/* A run's folder is read faster than its pack, and may hold more. */
static bool is_pack_beside_its_run(const char *name)
{
    char folder[PATH_MAX];
    struct pack_origin packed, beside;
    return matches("*" PACK_SUFFIX, name) &&
           identify(folder_of(name, folder), &beside) == RECORDED_RUN &&
           pack_identify(name, &packed) && packed.run == beside.run;
}

static bool is_newer(const struct candidate *one, const struct candidate *other)
{
    return one->start_time != other->start_time ? one->start_time > other->start_time
           : one->file_time != other->file_time ? one->file_time > other->file_time
                                                : strverscmp(one->name, other->name) > 0;
}

/* Of one run the original is preferred, since a copy may be a snapshot from before its end. */
static bool is_preferred(const struct candidate *one, const struct candidate *other)
{
    return one->kind != other->kind             ? one->kind > other->kind
           : one->run && one->run == other->run ? one->file_time < other->file_time
                                                : is_newer(one, other);
}

static void consider(const char *name)
{
    struct pack_origin origin;
    struct candidate other = {.kind = identify(name, &origin)};
    if (other.kind == NO_TRACE && !looks_like_a_run(name))
        return;
    snprintf(other.name, sizeof other.name, "%s", name);
    other.run = origin.run;
    other.file_time = file_time_of(name);
    other.start_time =
        origin.start_time ? origin.start_time : fmin(fmax(other.file_time, 0), UINT32_MAX);
    struct candidate *best = other.kind == NO_TRACE ? &unreadable : &chosen;
    if (is_preferred(&other, best))
        *best = other;
    traces_seen += other.kind != NO_TRACE;
}

static void search_current_folder(void)
{
    was_searched_for = true;
    if (kind_of(".") == RECORDED_RUN) {
        consider(".");
        return;
    }
    DIR *folder = opendir(".");
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && !is_pack_beside_its_run(entry->d_name))
            consider(entry->d_name);
    if (folder)
        closedir(folder);
}

/* Whether another name is this one without its extension, as "run" is for "run.html". */
static bool extends_another(const char *name, char *const *names, int count)
{
    for (int i = 0; i < count; i++) {
        char folder[PATH_MAX];
        size_t length = strlen(folder_of(names[i], folder));
        if (strcmp(name, names[i]) != 0 && strncmp(name, folder, length) == 0 &&
            name[length] == '.' && kind_of(names[i]) != NO_TRACE)
            return true;
    }
    return false;
}

static bool is_given(const char *name, char *const *names, int count)
{
    while (count > 0 && strcmp(names[count - 1], name) != 0)
        count--;
    return count > 0;
}

static bool is_made_from_a_run(const char *name, char *const *names, int count)
{
    char folder[PATH_MAX];
    struct stat facts;
    if (matches("*" PACK_SUFFIX, name))
        return has_default_name(name) && is_given(folder_of(name, folder), names, count) &&
               is_pack_beside_its_run(name);
    return stat(name, &facts) == 0 && kind_of(name) == NO_TRACE &&
           ((has_default_name(name) && !looks_like_a_run(name)) ||
            extends_another(name, names, count));
}

int trace_choice_filter(char **names, int count, bool keeps_folders)
{
    for (int i = count - 1; i >= 0 && count > 1; i--) {
        if ((keeps_folders && is_folder(names[i])) || !is_made_from_a_run(names[i], names, count))
            continue;
        count--;
        memmove(names + i, names + i + 1, (count - i) * sizeof *names);
    }
    return count;
}

char *trace_choice_make(char **names, int count, const char *remedy)
{
    count = trace_choice_filter(names, count, false);
    if (count == 1)
        return names[0];
    for (int i = 0; i < count; i++) {
        if (!has_default_name(names[i]) || access(names[i], F_OK) != 0)
            cli_usage_error("%d traces were given: give one%s", count, remedy);
        consider(names[i]);
    }
    if (count == 0)
        search_current_folder();
    if (chosen.kind != NO_TRACE)
        return chosen.name;
    if (!unreadable.name[0])
        cli_usage_error(count ? "none of these names is a trace"
                              : "name a trace, since this folder holds none");
    return unreadable.name; /* opening it tells why it cannot be read */
}

void trace_choice_tell(void)
{
    if (traces_seen && unreadable.name[0] && is_newer(&unreadable, &chosen))
        cli_note("reading %s; %s is newer, but holds no trace that can be read", chosen.name,
                 unreadable.name);
    else if (traces_seen > 1)
        cli_note("reading %s, the newest run %s", chosen.name,
                 was_searched_for ? "in this folder" : "of those given");
    else if (traces_seen == 1)
        cli_note("reading %s", strcmp(chosen.name, ".") ? chosen.name : "the run in this folder");
}
