/* mpitrace: turns its options into variables, sets LD_PRELOAD, and executes the program. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "pmpi/launcher/launch.h"
#include "pmpi/launcher/untraced.h"

enum { FAILED = 1, BAD_USAGE = 2, CANNOT_RUN = 126, NOT_FOUND = 127 };

static const struct {
    const char *option, *value, *variable, *help;
} settings[] = {
    {"dir", "DIR", "MPITRACE_DIR", "output folder (default: mpitrace-PROGRAM-JOB.STEP)"},
    {"mode", "trace|summary", "MPITRACE_MODE", "a trace (default), or one pack of 1M a rank"},
    {"store", "DIR", "MPITRACE_STORE", "a central folder for that pack; nothing is printed"},
    {"merge", "finalize|later", "MPITRACE_MERGE",
     "in MPI_Finalize (default), or by mpitrace-merge"},
    {"polls", "fold|all", "MPITRACE_POLLS", "fold (default) runs of failed tests, or keep all"},
    {"exclude", "NAMES", "MPITRACE_EXCLUDE", "functions or groups whose local calls are left out"},
    {"max-size", "SIZE", "MPITRACE_MAX_SIZE",
     "a rank's budget; past it, totals and some detail (default: 4G)"},
    {"start", "TIME|pcontrol", "MPITRACE_START",
     "only totals before this time after MPI_Init, such as 2h"},
    {"stop", "TIME", "MPITRACE_STOP", "only totals after this time"},
    {"clock", "auto|monotonic", "MPITRACE_CLOCK", "the source of time (default: auto)"},
    {"live", "map|copy", "MPITRACE_LIVE", "map (default) the latest calls to a file, or copy them"},
    {"callers", "N", "MPITRACE_CALLERS", "frames kept of each call's path (default: 128)"},
    {"init-timeout", "S", "MPITRACE_INIT_TIMEOUT",
     "wait for ranks without the library (default: 10)"},
    {"openmp", "on|off", "MPITRACE_OPENMP", "record OpenMP's regions and waits (default: on)"},
    {"io", "[on|off]", "MPITRACE_IO", "record file I/O outside MPI, by file and line"},
    {"sample", "[HZ]", "MPITRACE_SAMPLE", "sample call stacks, 200 times a second or HZ"},
    {"counters", "NAMES", "MPITRACE_COUNTERS",
     "perf or PAPI counters to read at each call and region"},
    {"functions", "NAMES", "MPITRACE_FUNCTIONS",
     "instrumented functions to record; -NAME leaves one out"},
    {"annotations", "on|off", "MPITRACE_ANNOTATIONS",
     "record NVTX ranges and Kokkos regions (default: on)"},
    {"throttle", "TIME", "MPITRACE_THROTTLE",
     "only count frequent functions and ranges below this (default: 10us)"},
};
enum { SETTINGS = sizeof settings / sizeof *settings, FIRST_SETTING = 256 };

static int print_help(void)
{
    puts("Usage: srun mpitrace [OPTION]... PROGRAM [ARGUMENT]...\n"
         "Run an unmodified MPI program and trace it. Put mpitrace after srun or mpirun.\n");
    for (int i = 0; i < SETTINGS; i++)
        printf("  --%s %-*s  %s\n", settings[i].option, 19 - (int)strlen(settings[i].option),
               settings[i].value, settings[i].help);
    puts("  --help, --version\n\n"
         "Each option sets a variable: --max-size sets MPITRACE_MAX_SIZE, and so on.\n"
         "Then run mpitrace-report on the trace. See mpitrace(1).");
    return 0;
}

/* Sets a variable to two lists, of which either may be NULL or empty. */
static int set_joined(const char *variable, const char *first, const char *second)
{
    char *value;
    first = first ? first : "";
    second = second ? second : "";
    if (asprintf(&value, "%s%s%s", first, *first && *second ? ":" : "", second) < 0)
        return FAILED;
    setenv(variable, value, 1);
    free(value);
    return 0;
}

static int set_preload(void)
{
    char self[PATH_MAX], path[2 * PATH_MAX], library[PATH_MAX];
    if (!realpath("/proc/self/exe", self)) {
        perror("mpitrace: /proc/self/exe");
        return FAILED;
    }
    *strrchr(self, '/') = '\0';
    snprintf(path, sizeof path, "%s/%s/libmpitrace.so", self, LIB_FROM_BIN);
    if (!realpath(path, library)) {
        fprintf(stderr, "mpitrace: %s: %s\n", path, strerror(errno));
        return FAILED;
    }
    if (strpbrk(library, " :")) {
        fprintf(stderr,
                "mpitrace: LD_PRELOAD cannot hold the space or colon in %s; move the install\n",
                library);
        return FAILED;
    }
    /*
     * AddressSanitizer's runtime refuses to start after a preloaded library, lest that replace a
     * function which it intercepts. Ours replaces none.
     */
    if (set_joined("ASAN_OPTIONS", "verify_asan_link_order=0", getenv("ASAN_OPTIONS")) != 0)
        return FAILED;
    /* The front would be too late for libraries' constructors, and for Python's first lines. */
    snprintf(path, sizeof path, "%.*s/" LAUNCH_ANNOTATIONS_LIBRARY,
             (int)(strrchr(library, '/') - library), library);
    if (launch_wants_annotations())
        setenv(LAUNCH_NVTX_VARIABLE, path, false);
    const char *preloaded = getenv("LD_PRELOAD");
    if (launch_rank_variable() && !(preloaded && strstr(preloaded, "libmpitrace.so")))
        setenv(LAUNCH_RANK_ONLY_VARIABLE, "1", true);
    /* Ours goes last: a preloaded sanitizer must be first, and other tools work either way. */
    return set_joined("LD_PRELOAD", getenv("LD_PRELOAD"), library);
}

/* Whether the word after --sample or --io is its value, and not the program. */
static bool is_value(const char *word)
{
    static const char *const switches[] = {"on", "off", "yes", "no", "true", "false"};
    static const char *const units[] = {"", "hz", "/s", "k", "khz"};
    char *unit;
    strtod(word, &unit);
    for (size_t i = 0; i < sizeof switches / sizeof *switches; i++)
        if (strcasecmp(word, switches[i]) == 0)
            return true;
    for (size_t i = 0; unit > word && i < sizeof units / sizeof *units; i++)
        if (strcasecmp(unit, units[i]) == 0)
            return true;
    return false;
}

int main(int argc, char **argv)
{
    struct option options[SETTINGS + 3] = {{"help", no_argument, NULL, 'h'},
                                           {"version", no_argument, NULL, 'V'}};
    for (int i = 0; i < SETTINGS; i++)
        options[i + 2] = (struct option){
            settings[i].option, *settings[i].value == '[' ? optional_argument : required_argument,
            NULL, FIRST_SETTING + i};
    argv[0] = "mpitrace"; /* for getopt's messages */
    for (int option; (option = getopt_long(argc, argv, "+h", options, NULL)) != -1;) {
        if (option == 'h')
            return print_help();
        if (option == 'V')
            return puts("mpitrace " PACKAGE_VERSION) < 0;
        if (option < FIRST_SETTING)
            return BAD_USAGE;
        if (!optarg)
            optarg = optind + 1 < argc && is_value(argv[optind]) ? argv[optind++] : "on";
        setenv(settings[option - FIRST_SETTING].variable, optarg, 1);
    }
    if (optind == argc) {
        fputs("mpitrace: name a program to run; see mpitrace --help\n", stderr);
        return BAD_USAGE;
    }
    if (set_preload() != 0)
        return FAILED;
    if (!launch_uses_store())
        untraced_explain(argv[optind]);
    execvp(argv[optind], argv + optind);
    int error = errno;
    fprintf(stderr, "mpitrace: cannot run %s: %s\n", argv[optind], strerror(error));
    return error == ENOENT ? NOT_FOUND : CANNOT_RUN;
}
