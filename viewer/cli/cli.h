/* What the offline commands share: messages, exit statuses, progress, and the team to work in. */
#ifndef MPITRACE_CLI_CLI_H
#define MPITRACE_CLI_CLI_H

#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>

#include "trace/base/workers.h"
#include "trace/team/team.h"

enum cli_exit { CLI_DONE = 0, CLI_BAD_INPUT = 1, CLI_BAD_USAGE = 2 };

/* Prints one line on standard error, after the command's name. In a team, only member 0 does. */
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints text from outside with its control characters made visible. */
void cli_put_text(const char *text, FILE *stream);

/* Says what is wrong with the command line, and exits. */
_Noreturn void cli_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Handles the result of getopt_long(), called with a leading ':', for an option that it refused. */
_Noreturn void cli_option_error(int result, char **argv);

_Noreturn void cli_print_version(void);

/* The options of the commands that write files. A command numbers its own from CLI_OWN_OPTION. */
enum { CLI_THREADS = 256, CLI_VERSION, CLI_OWN_OPTION };

#define CLI_COMMON_OPTIONS                                                                         \
    {"output", required_argument, NULL, 'o'}, {"threads", required_argument, NULL, CLI_THREADS},   \
        {"help", no_argument, NULL, 'h'},                                                          \
    {                                                                                              \
        "version", no_argument, NULL, CLI_VERSION                                                  \
    }

/* Deals with the common options and with mistakes. Returns the next of the others, or -1. */
int cli_next_option(int argc, char **argv, const struct option *known, const char *help,
                    const char **output, unsigned *threads);

/* The value of --threads, and of --from or --to in seconds. A bad one is a usage error. */
unsigned cli_parse_threads(const char *text);
double cli_parse_seconds(const char *option, const char *text);

/* Shows work that has lasted a while: in place on a terminal, else as an occasional line. */
progress_callback cli_progress;

/* This process alone or, for --parallel, all that the launcher started. */
trace_status cli_join_team(bool parallel, const struct team **team);

/* Prints the error if there is one, checks standard output, and leaves the team. */
enum cli_exit cli_finish(trace_status status);

#endif
