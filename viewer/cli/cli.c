#include "viewer/cli/cli.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#include "config.h"
#include "trace/base/spill/spill.h"
#include "trace/read/memory.h"
#include "viewer/cli/interrupts.h"
#include "viewer/cli/parallel.h"
#include "viewer/cli/patterns.h"

enum { MAX_THREADS = 4096 };

static const struct team *own_team = &team_alone;
static bool progress_on_screen;

static void progress_erase(void)
{
    if (progress_on_screen)
        fputs("\r\033[K", stderr);
    progress_on_screen = false;
}

/* Makes control characters visible. It allocates nothing, so it can report a lack of memory. */
static void put_text(const char *text, FILE *stream)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool upper_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0; /* C1, in UTF-8 */
        at += upper_control;
        if (*at < 0x20 || *at == 0x7f || upper_control)
            fprintf(stream, "\\x%02x", *at);
        else
            putc(*at, stream);
    }
}

void cli_note(const char *format, ...)
{
    if (own_team->member != 0)
        return;
    char text[2 * TRACE_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    interrupts_check();
    progress_erase();
    fprintf(stderr, "%s: ", program_invocation_short_name);
    put_text(text, stderr);
    putc('\n', stderr);
}

void cli_usage_error(const char *format, ...)
{
    char text[TRACE_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    cli_note("%s; see %s --help", text, program_invocation_short_name);
    exit(CLI_BAD_USAGE);
}

static unsigned parse_threads(const char *text)
{
    char *end;
    long threads = strtol(text, &end, 10);
    if (*end || threads < 1 || threads > MAX_THREADS)
        cli_usage_error("--threads takes a number from 1 to %d, not '%s'", MAX_THREADS, text);
    return threads;
}

static double parse_seconds(const char *option, const char *text)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1},      {"s", 1},     {"ms", 1e-3}, {"us", 1e-6},
                 {"µs", 1e-6}, {"ns", 1e-9}, {"min", 60}};
    char *end;
    double value = strtod(text, &end);
    for (size_t i = 0; i < COUNT_OF(units) && end != text && value >= 0 && isfinite(value); i++)
        if (strcmp(end + strspn(end, " "), units[i].name) == 0)
            return value * units[i].seconds;
    cli_usage_error("%s takes seconds, such as 1.5 or 20ms, not '%s'", option, text);
}

uint64_t cli_parse_size(const char *option, const char *text)
{
    static const char prefixes[] = "kmgt";
    char *unit;
    double size = strtod(text, &unit);
    unit += strspn(unit, " ");
    const char *prefix = *unit ? strchr(prefixes, *unit | 0x20) : NULL;
    bool binary = prefix && (*++unit | 0x20) == 'i';
    unit += binary;
    for (const char *at = prefixes; prefix && at <= prefix; at++)
        size *= binary ? 1024 : 1000;
    if (!(size >= 1 && size < 1e18) || (*unit && strcasecmp(unit, "b") != 0))
        cli_usage_error("%s takes a size such as 100M, not '%s'", option, text);
    return size;
}

static void add_patterns(const char *option, const char *text, text_array *patterns)
{
    size_t before = patterns->count;
    trace_status status = patterns_split(text, patterns);
    if (status != TRACE_OK)
        exit(cli_finish(status));
    if (patterns->count == before)
        cli_usage_error("%s takes functions, files or libraries, such as 'mp_*,comm.f90'", option);
}

static bool has_output_option(const struct option *known)
{
    while (known->name && known->val != 'o')
        known++;
    return known->name;
}

int cli_next_option(int argc, char **argv, const struct option *known, const char *help,
                    struct cli_options *options)
{
    static struct code_choice code;
    struct window *window = &options->window;
    for (;;) {
        int option = getopt_long(argc, argv, has_output_option(known) ? ":ho:" : ":h", known, NULL);
        switch (option) {
        case 'o':
            options->output = optarg;
            break;
        case CLI_THREADS:
            options->threads = parse_threads(optarg);
            break;
        case CLI_MEMORY:
            options->memory = cli_parse_size("--memory", optarg);
            if (options->memory < SPILL_LEAST_MEMORY)
                cli_usage_error("--memory must be at least %dM, not '%s'",
                                SPILL_LEAST_MEMORY / 1000000, optarg);
            break;
        case CLI_FROM:
            window->has_from = true;
            window->from = parse_seconds("--from", optarg);
            break;
        case CLI_TO:
            window->has_to = true;
            window->to = parse_seconds("--to", optarg);
            break;
        case CLI_SKIP:
            add_patterns("--skip", optarg, &code.skip);
            options->code = code;
            break;
        case CLI_KEEP:
            add_patterns("--keep", optarg, &code.keep);
            options->code = code;
            break;
        case 'h':
            if (!help)
                return option;
            fputs(help, stdout);
            exit(cli_finish(TRACE_OK));
        case CLI_VERSION:
            printf("%s %s\n", program_invocation_short_name, PACKAGE_VERSION);
            exit(cli_finish(TRACE_OK));
        case ':':
            cli_usage_error("%s needs a value", argv[optind - 1]);
        case '?':
            if (strncmp(argv[optind - 1], "--", 2) != 0)
                cli_usage_error("unknown option -%c", optopt);
            cli_usage_error("unknown option %s", argv[optind - 1]);
        default:
            if (option == -1 && window->has_to && window->to <= window->from)
                cli_usage_error("--to must be later than %s", window->has_from ? "--from" : "0");
            return option;
        }
    }
}

void cli_progress(const char *stage, uint64_t done, uint64_t total)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static double due;
    if (own_team->member != 0 || total == 0 || pthread_mutex_trylock(&lock) != 0)
        return;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    double now = clock.tv_sec + clock.tv_nsec * 1e-9;
    if (now >= due) {
        bool terminal = isatty(STDERR_FILENO), first = due == 0;
        due = now + (!terminal ? 10 : first ? 1 : 0.1);
        progress_erase();
        if (!first && done < total) {
            fprintf(stderr, "%s: %s, %.0f%%%s", program_invocation_short_name, stage,
                    100.0 * done / total, terminal ? "" : "\n");
            progress_on_screen = terminal;
        }
    } else if (done >= total) {
        progress_erase();
    }
    pthread_mutex_unlock(&lock);
}

trace_status cli_join_team(bool parallel, const struct team **team)
{
    interrupts_catch();
    if (parallel) {
        TRACE_TRY(parallel_join(&own_team));
        interrupts_catch(); /* UCX, which MPIs load, takes SIGHUP for itself */
    }
    *team = own_team;
    return TRACE_OK;
}

enum cli_exit cli_finish(trace_status status)
{
    progress_erase();
    if (status == TRACE_OK && (fflush(stdout) != 0 || ferror(stdout)))
        status = trace_fail("cannot write the output: %s", strerror(errno));
    if (status == TRACE_OK)
        status = pager_check();
    if (status == TRACE_NO_MEMORY && spill_cap())
        status = memory_advise(own_team);
    if (status != TRACE_OK)
        cli_note("%s", trace_error());
    interrupts_check();
    parallel_leave();
    return status == TRACE_OK ? CLI_DONE : CLI_BAD_INPUT;
}
