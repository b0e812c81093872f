/*
 * What the offline commands share: common options, messages, progress, exit statuses, and the
 * team to work in.
 */
#ifndef MPITRACE_CLI_CLI_H
#define MPITRACE_CLI_CLI_H

#include <getopt.h>
#include <stdio.h>

#include "trace/read/read.h"

enum cli_exit { CLI_DONE = 0, CLI_BAD_INPUT = 1, CLI_BAD_USAGE = 2 };

/* Prints one line on standard error, after the command's name. In a team, only member 0 does. */
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Says what is wrong with the command line, and exits. */
_Noreturn void cli_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* In powers of 1000, as mail servers count; with an i, as in MiB, in powers of 1024. Or exits. */
uint64_t cli_parse_size(const char *option, const char *text);

struct cli_options {
    const char *output; /* or NULL */
    unsigned threads;   /* 0 unless it was given */
    uint64_t memory;    /* likewise */
    struct window window;
    struct code_choice code; /* lasts as long as the process */
    bool is_one_of_many;     /* so the trace is read in silence, and left as it is */
};

/* A command numbers its own options from CLI_OWN_OPTION. */
enum {
    CLI_THREADS = 256,
    CLI_VERSION,
    CLI_FROM,
    CLI_TO,
    CLI_SKIP,
    CLI_KEEP,
    CLI_MEMORY,
    CLI_OWN_OPTION
};

/* For a command's table of options: those of every command, of one that writes files, and so on. */
// clang-format off
#define CLI_COMMON_OPTIONS {"threads", required_argument, NULL, CLI_THREADS}, \
                           {"help", no_argument, NULL, 'h'}, \
                           {"version", no_argument, NULL, CLI_VERSION}
#define CLI_OUTPUT_OPTION  {"output", required_argument, NULL, 'o'}
#define CLI_MEMORY_OPTION  {"memory", required_argument, NULL, CLI_MEMORY}
#define CLI_WINDOW_OPTIONS {"from", required_argument, NULL, CLI_FROM}, \
                           {"to", required_argument, NULL, CLI_TO}
#define CLI_CODE_OPTIONS   {"skip", required_argument, NULL, CLI_SKIP}, \
                           {"keep", required_argument, NULL, CLI_KEEP}
// clang-format on

/*
 * Stores the options above, and exits after a mistake, --version or --help. Returns the next of the
 * command's own options, or -1. If `help` is NULL, 'h' counts among those.
 */
int cli_next_option(int argc, char **argv, const struct option *known, const char *help,
                    struct cli_options *options);

/* Shows work that has lasted a while: in place on a terminal, else as an occasional line. */
progress_callback cli_progress;

/* This process alone or, for --parallel, all that the launcher started. Catches interrupts. */
trace_status cli_join_team(bool parallel, const struct team **team);

/* Prints the error if there is one, checks standard output, and leaves the team. */
enum cli_exit cli_finish(trace_status status);

#endif
