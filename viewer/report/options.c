#include "viewer/report/options.h"

#include <string.h>

#include "viewer/cli/trace_choice.h"
#include "viewer/report/name_match.h"
#include "viewer/sections/profile/line_remarks.h"

static _Noreturn void print_help(void)
{
    puts(
        "usage: mpitrace-report [OPTION]... [TRACE]\n"
        "       mpitrace-report --compare [OPTION]... TRACE TRACE...\n"
        "       mpitrace-report --jobs [OPTION]... PATH...\n"
        "Says why an MPI job is slow, or why it hangs. TRACE is an OTF2 anchor file, a pack, or\n"
        "the folder of a trace, also while its job runs. By default it is the newest in this "
        "folder.\n"
        "\n"
        "  --format text|json|csv  csv takes one section\n"
        "  --section NAME,...      show these sections in full, or 'all' but the long lists\n"
        "                          calls, messages, steps and hotspot_ranks\n"
        "  --from S, --to S        only this window, in seconds from the start of the trace\n"
        "  --skip PATTERN,...      functions, files or libraries that are not your code\n"
        "  --keep PATTERN,...      those that are, though they look like a library or a wrapper\n"
        "  --remarks FILE,...      the compiler's remarks: whether hot loops are vectorised\n"
        "  --compare               what changed between runs; its sections are runs,\n"
        "                          functions, lines, sites, hotspots, regions and file_lines\n"
        "  --scaling strong|weak   for --compare: whether the problem grew with the ranks (weak)\n"
        "  --jobs                  rank the jobs in these folders or packs by the core-hours\n"
        "                          lost; --section then takes jobs, programs and users\n"
        "  --findings N            for --jobs: find what slows only the N worst, which is quicker\n"
        "                          (default: all that are printed)\n"
        "  --fail-under NAME=0.8   exit with status 3 if an efficiency is lower: parallel,\n"
        "                          load_balance, communication, serialization, transfer, hybrid,\n"
        "                          openmp, openmp_serialization, openmp_load_balance or\n"
        "                          openmp_scheduling, and with --compare computation_scalability\n"
        "                          or global\n"
        "  --threads N             default: the cores that this process may run on\n"
        "  --memory SIZE           the most to use, such as 2G (default: what is available);\n"
        "                          the rest goes to scratch in $TMPDIR\n"
        "  --parallel              share the work among the processes of srun or mpirun\n"
        "  --help, --version\n"
        "\n"
        "sections:");
    for (const struct section *const *section = report_sections; *section; section++)
        printf("  %-22s  %s\n", (*section)->name, (*section)->summary);
    exit(cli_finish(TRACE_OK));
}

static const struct format *parse_format(const char *text)
{
    static const struct format *const formats[] = {&format_text, &format_json, &format_csv};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (name_matches(text, strlen(text), formats[i]->name))
            return formats[i];
    cli_usage_error("--format takes text, json or csv, not '%s'", text);
}

static bool parse_weak(const char *text)
{
    bool weak = name_matches(text, strlen(text), "weak");
    if (!weak && !name_matches(text, strlen(text), "strong"))
        cli_usage_error("--scaling takes strong or weak, not '%s'", text);
    return weak;
}

static size_t parse_findings(const char *text)
{
    char *end;
    long long count = strtoll(text, &end, 10);
    if (end == text || *end || count < 0)
        cli_usage_error("--findings takes a number of jobs, not '%s'", text);
    return count;
}

static void add_section(struct options *options, const struct section *section)
{
    size_t at = 0;
    while (options->sections[at] && options->sections[at] != section && at + 1 < MAX_SECTIONS)
        at++;
    options->sections[at] = section;
}

static bool choose_tables(const char *const *names, size_t count, const char *name, size_t length,
                          unsigned *tables)
{
    unsigned chosen = 0;
    for (size_t table = 0; table < count; table++)
        if (name_matches(name, length, "all") || name_matches(name, length, names[table]))
            chosen |= 1U << table;
    *tables |= chosen;
    return chosen;
}

static void choose_section(struct options *options, const char *name, size_t length)
{
    const char *mode = options->jobs ? "--jobs has" : options->compare ? "--compare has" : NULL;
    bool all = name_matches(name, length, "all");
    bool known =
        options->jobs
            ? choose_tables(jobs_table_names, JOBS_TABLES, name, length, &options->ranking.tables)
            : options->compare && choose_tables(compare_table_names, COMPARE_TABLES, name, length,
                                                &options->compare_tables);
    for (const struct section *const *at = report_sections; !mode && *at; at++)
        if (all ? !(*at)->on_request : name_matches(name, length, (*at)->name)) {
            add_section(options, *at);
            known = true;
        }
    if (!known)
        cli_usage_error("%s no section '%.*s'", mode ? mode : "there is", (int)length, name);
}

static void choose_sections(struct options *options, const char *list)
{
    do {
        size_t length = strcspn(list, ",");
        choose_section(options, list, length);
        list += length;
    } while (*list++);
}

static bool shows_hot_lines(const struct options *options)
{
    const struct section *const *at = options->sections;
    while (*at && strcmp((*at)->name, "hot_lines") != 0)
        at++;
    return !options->compare && (*at || !options->sections[0]);
}

static void check_jobs(const struct options *options, bool scaling_given)
{
    const struct window *window = &options->common.window;
    const char *other = options->compare          ? "--compare"
                        : scaling_given           ? "--scaling"
                        : options->parallel       ? "--parallel"
                        : options->thresholds.any ? "--fail-under"
                        : options->remarks.count  ? "--remarks"
                        : window->has_from        ? "--from"
                        : window->has_to          ? "--to"
                                                  : NULL;
    if (other)
        cli_usage_error("--jobs does not go with %s", other);
    if (options->trace_count == 0)
        cli_usage_error("--jobs takes a store, or other folders and packs");
    if (options->format == &format_csv && __builtin_popcount(options->ranking.tables) != 1)
        cli_usage_error("--format csv takes one section: jobs, programs or users");
}

static void check(const struct options *options, bool scaling_given)
{
    if (options->compare && options->trace_count < 2)
        cli_usage_error("--compare takes two traces or more");
    if (options->ranking.has_findings)
        cli_usage_error("--findings needs --jobs");
    if (!options->compare && scaling_given)
        cli_usage_error("--scaling needs --compare");
    if (!options->compare && (options->thresholds.set[FIGURE_GLOBAL] ||
                              options->thresholds.set[FIGURE_COMPUTATION_SCALABILITY]))
        cli_usage_error("global and computation_scalability need --compare");
    if (options->remarks.count && !shows_hot_lines(options))
        cli_usage_error("--remarks needs the section hot_lines of one trace");
    bool one_table = options->compare ? __builtin_popcount(options->compare_tables) == 1
                                      : options->sections[0] && !options->sections[1];
    if (options->format == &format_csv && !one_table)
        cli_usage_error("--format csv takes one section, such as --section functions");
}

enum {
    FORMAT = CLI_OWN_OPTION,
    SECTION,
    COMPARE,
    JOBS,
    FINDINGS,
    SCALING,
    FAIL_UNDER,
    PARALLEL,
    REMARKS
};

static const struct option known_options[] = {{"format", required_argument, NULL, FORMAT},
                                              {"section", required_argument, NULL, SECTION},
                                              {"compare", no_argument, NULL, COMPARE},
                                              {"jobs", no_argument, NULL, JOBS},
                                              {"findings", required_argument, NULL, FINDINGS},
                                              {"scaling", required_argument, NULL, SCALING},
                                              {"fail-under", required_argument, NULL, FAIL_UNDER},
                                              {"parallel", no_argument, NULL, PARALLEL},
                                              {"remarks", required_argument, NULL, REMARKS},
                                              CLI_WINDOW_OPTIONS,
                                              CLI_CODE_OPTIONS,
                                              CLI_MEMORY_OPTION,
                                              CLI_COMMON_OPTIONS,
                                              {0}};

static void take_option(struct options *options, int option)
{
    switch (option) {
    case FORMAT:
        options->format = parse_format(optarg);
        break;
    case COMPARE:
        options->compare = true;
        break;
    case JOBS:
        options->jobs = true;
        break;
    case FINDINGS:
        options->ranking.findings = parse_findings(optarg);
        options->ranking.has_findings = true;
        break;
    case SCALING:
        options->weak = parse_weak(optarg);
        break;
    case FAIL_UNDER:
        thresholds_parse(&options->thresholds, optarg);
        break;
    case PARALLEL:
        options->parallel = true;
        break;
    case REMARKS:
        line_remarks_option(optarg, &options->remarks);
        break;
    case 'h':
        print_help();
    }
}

void options_parse(int argc, char **argv, struct options *options)
{
    *options = (struct options){.format = &format_text};
    /* What a section's name means depends on --compare, which may follow it. */
    const char *lists[MAX_SECTIONS];
    size_t list_count = 0;
    bool scaling_given = false;
    for (int option;
         (option = cli_next_option(argc, argv, known_options, NULL, &options->common)) != -1;) {
        scaling_given |= option == SCALING;
        if (option != SECTION)
            take_option(options, option);
        else if (list_count < COUNT_OF(lists))
            lists[list_count++] = optarg;
        else
            cli_usage_error("--section is given more than %d times", MAX_SECTIONS);
    }
    for (size_t i = 0; i < list_count; i++)
        choose_sections(options, lists[i]);
    if (list_count == 0) {
        options->compare_tables = (1U << COMPARE_TABLES) - 1;
        options->ranking.tables =
            options->format == &format_csv ? 1U << JOBS_JOBS : (1U << JOBS_TABLES) - 1;
    }
    options->brief = list_count == 0 && options->format->for_people;
    options->traces = argv + optind;
    options->trace_count = trace_choice_filter(options->traces, argc - optind, options->jobs);
    (options->jobs ? check_jobs : check)(options, scaling_given);
    if (!options->jobs && !options->compare)
        options->trace =
            trace_choice_make(options->traces, options->trace_count, ", or add --compare");
}
