/* mpitrace-view: writes a trace as one HTML page. */
#include <string.h>
#include <sys/stat.h>

#include "viewer/cli/destination.h"
#include "viewer/cli/input.h"
#include "viewer/cli/trace_choice.h"
#include "viewer/sections/profile/line_remarks.h"
#include "viewer/view/excerpt.h"
#include "viewer/view/meta.h"
#include "viewer/view/page.h"

enum { DEFAULT_MAX_SIZE = 25000000 };

static const char help[] =
    "Usage: mpitrace-view [OPTION]... [TRACE]\n"
    "Write a trace as one HTML page, which opens from disk in any browser.\n"
    "TRACE is an OTF2 anchor file, the folder of a trace or of a job's journals, or a pack.\n"
    "By default it is the newest in this folder.\n"
    "\n"
    "  -o, --output FILE    the page; by default TRACE's name with .html, in this folder\n"
    "      --from SECONDS   leave out what is earlier, counted from the start of the trace\n"
    "      --to SECONDS     leave out what is later\n"
    "      --max-size SIZE  the most that the page may take, such as 10M (default 25M); detail\n"
    "                       that does not fit goes into a folder beside it, FILE.tiles\n"
    "      --skip PATTERN,...\n"
    "                       functions, files or libraries that are not your code\n"
    "      --keep PATTERN,...\n"
    "                       those that are, though they look like a library or a wrapper\n"
    "      --remarks FILE,...\n"
    "                       show the compiler's vectorisation remarks beside the hot lines\n"
    "      --memory SIZE    the most to use, such as 2G (default: what is available); the rest\n"
    "                       goes to scratch in $TMPDIR\n"
    "      --threads N      work on N threads (default: the cores that it may run on)\n"
    "  -h, --help           show this help\n"
    "      --version        show the version\n";

struct options {
    const char *trace;
    uint64_t max_size;
    text_array remarks;
    struct cli_options common;
};

static struct options parse_options(int argc, char **argv)
{
    enum { MAX_SIZE = CLI_OWN_OPTION, REMARKS };
    static const struct option known[] = {{"max-size", required_argument, NULL, MAX_SIZE},
                                          {"remarks", required_argument, NULL, REMARKS},
                                          CLI_WINDOW_OPTIONS,
                                          CLI_CODE_OPTIONS,
                                          CLI_MEMORY_OPTION,
                                          CLI_OUTPUT_OPTION,
                                          CLI_COMMON_OPTIONS,
                                          {0}};
    struct options options = {.max_size = DEFAULT_MAX_SIZE};
    for (int option; (option = cli_next_option(argc, argv, known, help, &options.common)) != -1;) {
        if (option == MAX_SIZE)
            options.max_size = cli_parse_size("--max-size", optarg);
        else
            line_remarks_option(optarg, &options.remarks);
    }
    if (options.common.output && !*options.common.output)
        cli_usage_error("-o needs a name");
    options.trace = trace_choice_make(argv + optind, argc - optind, ", and name the page with -o");
    return options;
}

/* The last part of the trace's path, without the extension if it is a file. */
static char *name_of(const char *trace)
{
    struct stat found;
    char *path = realpath(trace, NULL);
    char *name = strdup(path && path[1] ? basename(path) : "trace");
    char *dot = name ? strrchr(name, '.') : NULL;
    if (dot && dot != name && stat(trace, &found) == 0 && !S_ISDIR(found.st_mode))
        *dot = '\0';
    free(path);
    return name;
}

static trace_status summarise(const struct read_request *input, const text_array *remarks,
                              const char *name, struct page *page)
{
    struct analysis_request request = {
        *input, .wanted = ANALYSE_DEFAULT | ANALYSE_CRITICAL_INTERVALS | ANALYSE_STEPS |
                          ANALYSE_TOP_DOWN | ANALYSE_MESSAGES};
    struct report report = {0};
    struct lanes lanes = {0};
    trace_status status = report_open(&request, &report);
    if (status == TRACE_OK)
        status = line_remarks_find(&report, remarks);
    if (status == TRACE_OK)
        status = lanes_build(&report.model, &report.results, input->threads, &lanes);
    if (status == TRACE_OK)
        status = tiles_build(&lanes, input->threads, &page->tree);
    if (status == TRACE_OK)
        status = meta_describe(&report, &lanes, &page->tree, name, &page->meta);
    if (status == TRACE_OK)
        status = excerpt_pack(&report, &page->report);
    lanes_free(&lanes);
    line_remarks_free(&report);
    report_close(&report);
    return status;
}

static trace_status view(const struct options *options, const char *name, const char *path)
{
    struct cli_input input;
    TRACE_TRY(destination_check_file(path, false)); /* the page is opened only after the work */
    TRACE_TRY(cli_input_open(options->trace, &options->common, &team_alone, &input));
    struct page page = {.path = path, .max_size = options->max_size};
    trace_status status = summarise(&input.request, &options->remarks, name, &page);
    cli_input_close(&input);
    if (status == TRACE_OK)
        status = page_write(&page);
    array_free(&page.meta);
    array_free(&page.report);
    tiles_free(&page.tree);
    return status;
}

int main(int argc, char **argv)
{
    struct options options = parse_options(argc, argv);
    trace_choice_tell();
    char *name = name_of(options.trace), *usual;
    if (!name || asprintf(&usual, "%s.html", name) < 0) {
        free(name);
        return cli_finish(trace_no_memory());
    }
    trace_status status =
        view(&options, name, options.common.output ? options.common.output : usual);
    if (status == TRACE_OK && !options.common.output)
        cli_note("wrote %s", usual);
    free(usual);
    free(name);
    texts_free(&options.remarks);
    return cli_finish(status);
}
