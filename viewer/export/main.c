/* mpitrace-export: writes a trace, or a part of it, for another tool. */
#include <strings.h>

#include "trace/diagnosis/words.h"
#include "viewer/cli/input.h"
#include "viewer/cli/trace_choice.h"
#include "viewer/export/export.h"

/* The formats, in the order of --help. X(name) stands for export_name. */
#define FORMATS(X) X(vampir) X(scalasca) X(paraver) X(perfetto) X(folded)

#define DECLARE(name) extern const struct export_format export_##name;
#define ADDRESS(name) &export_##name,

FORMATS(DECLARE)

static const struct export_format *const formats[] = {FORMATS(ADDRESS)};

static _Noreturn void print_help(void)
{
    puts("Usage: mpitrace-export --format FORMAT [OPTION]... [TRACE] -o PATH\n"
         "Write a trace, or a part of it, for another tool.\n"
         "TRACE is an OTF2 anchor file, the folder of a trace or of a job's journals, or a pack.\n"
         "By default it is the newest in this folder.\n");
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        printf("      %-17s%-10s%s\n", i ? "" : "--format FORMAT", formats[i]->name,
               formats[i]->summary);
    puts("  -o, --output PATH    where to write; a name that ends in .gz is compressed, and - is\n"
         "                       standard output for perfetto and folded\n"
         "      --from SECONDS   leave out what is earlier, counted from the start of the trace\n"
         "      --to SECONDS     leave out what is later\n"
         "      --ranks LIST     keep only these ranks, such as 0,4-7\n"
         "      --world-peers    for vampir: name peers by world rank, as ViTE needs to draw\n"
         "                       messages on other communicators than MPI_COMM_WORLD\n"
         "      --skip PATTERN,...\n"
         "                       functions, files or libraries that are not your code\n"
         "      --keep PATTERN,...\n"
         "                       those that are, though they look like a library or a wrapper\n"
         "      --memory SIZE    the most to use, such as 2G (default: what is available); the "
         "rest\n"
         "                       goes to scratch in $TMPDIR\n"
         "      --threads N      work on N threads (default: the cores that it may run on)\n"
         "  -h, --help           show this help\n"
         "      --version        show the version");
    exit(cli_finish(TRACE_OK));
}

/* "a, b or c" */
static struct words format_names(void)
{
    struct words names = words_format("%s", formats[0]->name);
    for (size_t i = 1; i < COUNT_OF(formats); i++)
        names = words_format("%s%s%s", names.text, i + 1 < COUNT_OF(formats) ? ", " : " or ",
                             formats[i]->name);
    return names;
}

struct options {
    const char *trace;
    const struct export_format *format;
    struct cli_options common;
    struct export_request request;
};

static const struct export_format *parse_format(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(name, formats[i]->name) == 0)
            return formats[i];
    cli_usage_error("--format takes %s, not '%s'", format_names().text, name);
}

static void check_options(const struct options *options)
{
    const struct export_request *request = &options->request;
    if (!request->output || !*request->output)
        cli_usage_error("name the output with -o");
    if (!options->format->print && strcasecmp(request->output, "-") == 0)
        cli_usage_error("%s has several files, so it cannot go to standard output",
                        options->format->name);
    if (request->ranks && !rank_list_is_valid(request->ranks))
        cli_usage_error("--ranks takes a list such as 0,4-7, not '%s'", request->ranks);
    if (request->world_peers && options->format != &export_vampir)
        cli_usage_error("--world-peers is only for --format vampir");
}

static struct options parse_options(int argc, char **argv)
{
    enum { FORMAT = CLI_OWN_OPTION, RANKS, WORLD_PEERS };
    static const struct option known[] = {{"format", required_argument, NULL, FORMAT},
                                          {"ranks", required_argument, NULL, RANKS},
                                          {"world-peers", no_argument, NULL, WORLD_PEERS},
                                          CLI_WINDOW_OPTIONS,
                                          CLI_CODE_OPTIONS,
                                          CLI_MEMORY_OPTION,
                                          CLI_OUTPUT_OPTION,
                                          CLI_COMMON_OPTIONS,
                                          {0}};
    struct options options = {0};
    struct export_request *request = &options.request;
    for (int option; (option = cli_next_option(argc, argv, known, NULL, &options.common)) != -1;) {
        switch (option) {
        case 'h':
            print_help();
        case FORMAT:
            options.format = parse_format(optarg);
            break;
        case RANKS:
            if (request->ranks)
                cli_usage_error("give --ranks once, with a list such as 0,4-7");
            request->ranks = optarg;
            break;
        case WORLD_PEERS:
            request->world_peers = true;
            break;
        }
    }
    options.trace =
        trace_choice_make(argv + optind, argc - optind, ", and name the output with -o");
    request->output = options.common.output;
    if (!options.format)
        cli_usage_error("choose a --format: %s", format_names().text);
    check_options(&options);
    return options;
}

int main(int argc, char **argv)
{
    struct options options = parse_options(argc, argv);
    trace_choice_tell();
    struct cli_input input;
    trace_status status = cli_input_open(options.trace, &options.common, &team_alone, &input);
    if (status == TRACE_OK) {
        options.request.input = input.request;
        status = export_run(options.format, &options.request);
        cli_input_close(&input);
    }
    return cli_finish(status);
}
