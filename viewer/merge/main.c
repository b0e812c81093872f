/* mpitrace-merge: turns a run's journals into an OTF2 trace or a pack, and a pack into a trace. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "trace/folder/merge.h"
#include "trace/folder/pack.h"
#include "viewer/cli/cli.h"
#include "viewer/cli/destination.h"
#include "viewer/cli/trace_choice.h"

static const char help[] =
    "Usage: mpitrace-merge [OPTION]... [DIR]\n"
    "       mpitrace-merge --pack [-o FILE] [DIR]\n"
    "       mpitrace-merge [-o DIR] PACK\n"
    "Turn the journals of a job that has ended, died or is still running into DIR/trace.otf2.\n"
    "By default DIR is the newest run in this folder.\n"
    "\n"
    "  -o, --output PATH  write the trace into this folder, and leave DIR as it is;\n"
    "                     with --pack, the file to write (default: DIR.pack), or -\n"
    "      --keep         keep the journals; those of an incomplete run are always kept\n"
    "      --pack         write one compressed file instead, which every command accepts\n"
    "      --threads N    use N threads (default: the cores that it may run on)\n"
    "      --parallel     share the ranks among the processes that srun or mpirun started\n"
    "  -h, --help         show this text\n"
    "      --version      show the version\n"
    "\n"
    "The path of the trace or pack is printed on standard output.\n"
    "Exit status: 0 done, 1 the input could not be used, 2 wrong usage.\n";

struct options {
    const char *input, *output;
    unsigned threads;
    bool keep, pack, parallel;
};

static struct options parse_options(int argc, char **argv)
{
    enum { KEEP = CLI_OWN_OPTION, PACK, PARALLEL };
    static const struct option known[] = {{"keep", no_argument, NULL, KEEP},
                                          {"pack", no_argument, NULL, PACK},
                                          {"parallel", no_argument, NULL, PARALLEL},
                                          CLI_OUTPUT_OPTION,
                                          CLI_COMMON_OPTIONS,
                                          {0}};
    struct options options = {0};
    struct cli_options common = {0};
    for (int option; (option = cli_next_option(argc, argv, known, help, &common)) != -1;) {
        switch (option) {
        case KEEP:
            options.keep = true;
            break;
        case PACK:
            options.pack = true;
            break;
        case PARALLEL:
            options.parallel = true;
            break;
        }
    }
    options.output = common.output;
    options.threads = common.threads;
    if (options.pack && options.parallel)
        cli_usage_error("--pack runs in one process, without --parallel");
    if (options.output && !*options.output)
        cli_usage_error("-o needs a path");
    if (options.output && !options.pack && strcmp(options.output, "-") == 0)
        cli_usage_error("a trace is a folder: only --pack can write to standard output");
    options.input = trace_choice_make(argv + optind, argc - optind, " folder or pack");
    return options;
}

/* Collective. What may be replaced there depends on the run, and is for trace/folder to decide. */
static trace_status check_place(const char *output, const struct team *team)
{
    return team_agree(team, team->member == 0 ? destination_check_place(output) : TRACE_OK);
}

static bool is_within(const char *path, const char *real_folder)
{
    char real[PATH_MAX];
    size_t length = strlen(real_folder);
    return realpath(path, real) && strncmp(real, real_folder, length) == 0 && real[length] == '/';
}

static trace_status write_pack(const struct input_source *source, const char *name,
                               const struct destination *destination,
                               const struct merge_driver *driver, struct merge_packed *packed)
{
    if (destination->is_file)
        return merge_make_pack(source, (struct pack_target){destination->path, -1}, driver, packed);
    int descriptor = destination_open_directly(name, destination);
    if (descriptor < 0)
        return trace_fail("cannot write %s: %s", name, strerror(errno));
    trace_status status =
        merge_make_pack(source, (struct pack_target){name, descriptor}, driver, packed);
    if (close(descriptor) != 0 && status == TRACE_OK)
        return trace_fail("cannot write %s: %s", name, strerror(errno));
    return status;
}

static trace_status make_pack(const struct options *options, const struct input_source *source,
                              const struct merge_driver *driver)
{
    char folder[PATH_MAX] = "", beside[PATH_MAX + sizeof PACK_SUFFIX];
    if (!source->directory[0])
        return trace_fail(source->kind == INPUT_PACK ? "%s is a pack already"
                                                     : "%s is a file: name the run's folder",
                          source->path);
    /* "." and a trailing slash must not put the pack inside the folder. */
    snprintf(beside, sizeof beside, "%s" PACK_SUFFIX,
             realpath(source->directory, folder) ? folder : source->directory);
    const char *pack = options->output ? options->output : beside;
    struct merge_packed packed = {0};
    struct destination destination;
    destination_resolve(pack, &destination);
    if (destination.descriptor < 0)
        TRACE_TRY(check_place(pack, driver->team));
    TRACE_TRY(write_pack(source, pack, &destination, driver, &packed));
    if (packed.from_archive)
        cli_note("the journals were removed by the merge, so the pack holds the OTF2 files; for a "
                 "much smaller one, run the job with MPITRACE_MERGE=later and pack it first");
    /* What becomes of a stream is unknown, so the folder may still be the only copy. */
    if (!destination.is_file)
        return TRACE_OK;
    bool is_small = packed.bytes < 1000000;
    cli_note("packed into %.1f %s; %s%s is no longer needed", packed.bytes / (is_small ? 1e3 : 1e6),
             is_small ? "kB" : "MB", is_within(pack, folder) ? "the rest of " : "",
             source->directory);
    puts(pack);
    return TRACE_OK;
}

static trace_status unpack(const struct options *options, const char *pack,
                           const struct merge_driver *driver, struct merge_result *result)
{
    char folder[PATH_MAX];
    const char *suffix = strrchr(basename(pack), '.');
    if (suffix && suffix != basename(pack))
        snprintf(folder, sizeof folder, "%.*s", (int)(suffix - pack), pack);
    else if (!options->output)
        return trace_fail("name a folder for %s with -o", pack);
    const char *output = options->output ? options->output : folder;
    TRACE_TRY(check_place(output, driver->team));
    return merge_pack_into(pack, output, options->keep, driver, result);
}

static void describe(const struct merge_result *result)
{
    if (result->was_there)
        cli_note("%s has been merged already", result->folder);
    else if (result->running_ranks)
        cli_note("the job is still running, so this is a snapshot; merge again when it has ended");
    else if (result->finalized_ranks < result->ranks)
        cli_note("the trace is incomplete: %u of %u ranks recorded MPI_Finalize; mpitrace-report "
                 "says what is known of the others",
                 result->finalized_ranks, result->ranks);
}

static trace_status merge(const struct options *options, const struct input_source *source,
                          const struct merge_driver *driver)
{
    struct merge_result result = {0};
    if (source->kind == INPUT_PACK) {
        TRACE_TRY(unpack(options, source->path, driver, &result));
    } else if (source->has_journals) {
        struct merge_request request = {source->directory, options->output, MERGE_PERMANENT,
                                        .keep_journals = options->keep};
        if (options->output)
            TRACE_TRY(check_place(options->output, driver->team));
        trace_status status = merge_folder(&request, driver, &result);
        if (status != TRACE_OK && result.write_failed && !options->output)
            return trace_fail("%s; the journals are kept, and -o DIR writes elsewhere",
                              trace_error());
        TRACE_TRY(status);
    } else if (!source->directory[0]) {
        return trace_fail("%s is not a pack: name the run's folder", source->path);
    } else if (options->output) {
        return trace_fail("%s has been merged already and has no journals: copy it instead",
                          source->directory);
    } else {
        cli_note("%s has been merged already", source->directory);
        if (driver->team->member == 0)
            puts(source->path);
        return TRACE_OK;
    }
    describe(&result);
    if (driver->team->member == 0)
        printf("%s%s" ARCHIVE_ANCHOR_NAME "\n", result.folder,
               result.folder[strlen(result.folder) - 1] == '/' ? "" : "/");
    return TRACE_OK;
}

int main(int argc, char **argv)
{
    struct options options = parse_options(argc, argv);
    /* Processes that a launcher starts usually have a core each, whatever they may run on. */
    unsigned threads = options.parallel ? 1 : workers_available();
    struct merge_driver driver = {.threads = options.threads ? options.threads : threads,
                                  .progress = cli_progress,
                                  .note = cli_note};
    struct input_source source;
    trace_status status = cli_join_team(options.parallel, &driver.team);
    trace_choice_tell();
    if (status == TRACE_OK)
        status = input_classify(options.input, driver.team, &source);
    if (status == TRACE_OK)
        status = options.pack ? make_pack(&options, &source, &driver)
                              : merge(&options, &source, &driver);
    if (status == TRACE_NO_MEMORY)
        status =
            trace_fail("%s: use --parallel on several nodes, or fewer --threads", trace_error());
    return cli_finish(status);
}
