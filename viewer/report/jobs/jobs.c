#include "viewer/report/jobs/jobs.h"

#include <string.h>

#include "trace/base/keyed_array.h"
#include "viewer/printer/numbers.h"
#include "viewer/report/jobs/ranking.h"
#include "viewer/sections/section.h"

enum { BRIEF_ROWS = 10, MOST_WARNINGS = 10 };

const char *const jobs_table_names[JOBS_TABLES] = {"jobs", "programs", "users"};

static const char *const state_names[JOB_STATES] = {"finished", "unfinished", "running", "unknown",
                                                    "unreadable"};

#define HOURS_COLUMNS                                                                              \
    {"core_hours", "core-hours", COLUMN_NUMBER}, {"lost_core_hours", "lost", COLUMN_NUMBER},       \
    {                                                                                              \
        "efficiency", "efficiency", COLUMN_FRACTION                                                \
    }

static const struct table job_table = {
    "jobs", "Jobs", .brief_rows = BRIEF_ROWS,
    TABLE_COLUMNS({NULL, "", COLUMN_ID}, {"path", NULL, COLUMN_TEXT}, {"user", "user", COLUMN_TEXT},
                  {"program", "program", COLUMN_TEXT}, {"slurm_job", "job", COLUMN_TEXT},
                  {"start_time", NULL, COLUMN_TEXT}, {"state", NULL, COLUMN_TEXT},
                  {"ranks", NULL, COLUMN_COUNT}, {"threads", NULL, COLUMN_COUNT},
                  {"nodes", NULL, COLUMN_COUNT}, {"cores", "cores", COLUMN_COUNT},
                  {"seconds", "time", COLUMN_SECONDS}, HOURS_COLUMNS, {NULL, "why", COLUMN_TEXT},
                  {"finding_kind", NULL, COLUMN_TEXT}, {"finding_seconds", NULL, COLUMN_SECONDS},
                  {"finding", NULL, COLUMN_TEXT}, {"verdict", NULL, COLUMN_TEXT},
                  {"diagnosis", NULL, COLUMN_TEXT}, {"error", NULL, COLUMN_TEXT},
                  {"analysed", NULL, COLUMN_FLAG})};

#define SUM_COLUMNS(name)                                                                          \
    TABLE_COLUMNS({name, "", COLUMN_TEXT}, {"jobs", "jobs", COLUMN_COUNT}, HOURS_COLUMNS,          \
                  {"worst_job", NULL, COLUMN_TEXT}, {NULL, "worst job", COLUMN_ID})

static const struct table program_table = {"programs", "Programs", .brief_rows = BRIEF_ROWS,
                                           SUM_COLUMNS("program")};
static const struct table user_table = {"users", "Users", .brief_rows = BRIEF_ROWS,
                                        SUM_COLUMNS("user")};

/* Of the jobs that could be read. */
struct job_sum {
    const char *name;
    uint64_t jobs;
    size_t worst; /* its index */
    double core_hours, lost_core_hours;
    double judged_hours, useful_hours; /* of those that have an efficiency */
};

static int compare_sums(const void *left, const void *right)
{
    const struct job_sum *a = left, *b = right;
    int order = ranking_compare(a->lost_core_hours, b->lost_core_hours);
    return order ? order : COMPARE(a->worst, b->worst);
}

static struct job_sum start_sum(const char *name, size_t worst)
{
    return (struct job_sum){name, .worst = worst, .lost_core_hours = NAN};
}

static void add_to_sum(struct job_sum *sum, const struct job_row *row)
{
    sum->jobs++;
    sum->core_hours += row->core_hours;
    if (isnan(row->lost_core_hours))
        return;
    sum->lost_core_hours = fmax(sum->lost_core_hours, 0) + row->lost_core_hours;
    sum->judged_hours += row->core_hours;
    sum->useful_hours += row->core_hours * row->efficiency;
}

static size_t count_shown(const struct printer *printer, size_t rows)
{
    return printer->brief ? earlier(rows, BRIEF_ROWS) : rows;
}

static void print_sums(struct printer *printer, const struct table *table, const job_array *jobs,
                       enum job_text by)
{
    KEYED_ARRAY(struct job_sum) sums = {0};
    for (size_t i = 0; i < jobs->count; i++) {
        const struct job *job = &jobs->items[i];
        const char *name = job_text(job, by);
        uint64_t key = name ? hash_bytes(0, name, strlen(name)) : 0;
        if (job->row->state == JOB_UNREADABLE)
            continue;
        struct job_sum *sum = keyed_item(&sums, key, start_sum(name, i));
        if (sum)
            add_to_sum(sum, job->row);
        else
            printer_check(printer, TRACE_NO_MEMORY);
    }
    if (sums.items)
        array_sort(&sums, compare_sums);
    printer_begin(printer, table);
    for (size_t i = 0; sums.items && i < count_shown(printer, sums.count); i++) {
        const struct job_sum *sum = &sums.items[i];
        printer_row(printer, value_text(sum->name), value_integer(sum->jobs),
                    value_real(sum->core_hours), value_real(sum->lost_core_hours),
                    value_real(sum->useful_hours / sum->judged_hours),
                    value_text(jobs->items[sum->worst].path), value_integer(sum->worst + 1));
    }
    printer_end(printer);
    keyed_free(&sums);
}

static struct value value_count(uint32_t count)
{
    return value_if(count, value_integer(count));
}

static void print_job(struct printer *printer, const struct job *job, size_t number)
{
    const struct job_row *row = job->row;
    const char *state = state_names[row->state], *kind = job_text(job, JOB_FINDING_KIND);
    const char *why = row->state != JOB_FINISHED ? state
                      : job->is_from_digest      ? "not analysed"
                                                 : kind;
    printer_row(printer, value_integer(number), value_text(job->path),
                value_text(job_text(job, JOB_USER)), value_text(job_text(job, JOB_PROGRAM)),
                value_text(job_text(job, JOB_SLURM_JOB)), value_text(job_text(job, JOB_STARTED)),
                value_text(state), value_count(row->ranks), value_count(row->threads),
                value_count(row->nodes), value_count(row->cores), value_real(row->seconds),
                value_real(row->core_hours), value_real(row->lost_core_hours),
                value_real(row->efficiency), value_text(why), value_text(kind),
                value_real(row->finding_seconds), value_text(job_text(job, JOB_FINDING)),
                value_text(job_text(job, JOB_VERDICT)), value_text(job_text(job, JOB_DIAGNOSIS)),
                value_text(job_text(job, JOB_ERROR)), value_integer(!job->is_from_digest));
}

/* In the order of the job's own report. */
static void print_reasons(struct printer *printer, const struct job *job, size_t number)
{
    static const enum job_text reasons[] = {JOB_ERROR, JOB_DIAGNOSIS, JOB_VERDICT, JOB_FINDING};
    struct words label = words_format("%zu.", number);
    printer_prose(printer, PROSE_ASIDE, label.text, "%s", job->path);
    memset(label.text, ' ', strlen(label.text));
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (job_text(job, reasons[i]))
            printer_prose(printer, PROSE_PLAIN, label.text, "%s", job_text(job, reasons[i]));
    if (job->is_from_digest)
        printer_prose(printer, PROSE_PLAIN, label.text, "It was not analysed.");
}

static void print_jobs(struct printer *printer, const job_array *jobs)
{
    size_t shown = count_shown(printer, jobs->count);
    printer_begin(printer, &job_table);
    for (size_t i = 0; i < shown; i++)
        print_job(printer, &jobs->items[i], i + 1);
    printer_end(printer);
    if (shown < jobs->count)
        printer_prose(printer, PROSE_ASIDE, "", "--section jobs has the other %s.",
                      words_counted(jobs->count - shown, "job").text);
    if (shown)
        printer_prose(printer, PROSE_HEADING, "", "First findings");
    for (size_t i = 0; i < shown && printer->format->for_people; i++)
        print_reasons(printer, &jobs->items[i], i + 1);
}

/* Nothing is known to be lost in the time that was not recorded on all ranks. */
static bool is_judged_in_part(const struct job_row *row)
{
    return row->state != JOB_UNREADABLE &&
           !(row->lost_core_hours >= 0.999 * (1 - row->efficiency) * row->core_hours);
}

static void print_headline(struct printer *printer, const job_array *jobs)
{
    struct job_sum all = start_sum(NULL, 0);
    bool may_be_more = false;
    for (size_t i = 0; i < jobs->count; i++) {
        if (jobs->items[i].row->state != JOB_UNREADABLE)
            add_to_sum(&all, jobs->items[i].row);
        may_be_more |= is_judged_in_part(jobs->items[i].row);
    }
    struct words lost =
        words_format(", of which %s%s were lost (%s)", may_be_more ? "at least " : "",
                     number_words(all.lost_core_hours).text,
                     words_percent(all.lost_core_hours / all.core_hours).text);
    struct words others =
        words_format("; %s could not be read", words_count(jobs->count - all.jobs).text);
    printer_prose(printer, PROSE_HEADING, "", "%s: %s core-hours%s%s",
                  words_counted(jobs->count, "job").text, number_words(all.core_hours).text,
                  all.lost_core_hours > 0 ? lost.text : "",
                  all.jobs < jobs->count ? others.text : "");
}

static void print_source(struct printer *printer, const job_array *jobs)
{
    size_t count = 0;
    ARRAY_EACH (job, *jobs)
        count += job->is_from_digest;
    if (count)
        printer_prose(printer, PROSE_ASIDE, "",
                      "Not analysed: %s, whose times were added up when %s ended.",
                      words_counted(count, "job").text, count == 1 ? "it" : "they");
}

static void warn_of_unreadable(const job_array *jobs)
{
    size_t count = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        const char *path = jobs->items[i].path, *error = job_text(&jobs->items[i], JOB_ERROR);
        if (error && count++ < MOST_WARNINGS)
            cli_note("warning: %s%s%s", strstr(error, path) ? "" : path,
                     strstr(error, path) ? "" : ": ", error);
    }
    if (count > MOST_WARNINGS)
        cli_note("warning: %zu more jobs could not be read", count - MOST_WARNINGS);
}

/* A job that two of the paths lead to counts once. */
static trace_status find_all(char *const *paths, int count, job_array *jobs)
{
    struct map seen = {0};
    size_t kept = 0;
    for (int i = 0; i < count; i++)
        TRACE_TRY(jobs_find(paths[i], jobs));
    TRACE_TRY(map_reserve(&seen, jobs->count + 1));
    for (size_t i = 0; i < jobs->count; i++) {
        uint64_t before = 0;
        if (map_increment(&seen, jobs->items[i].identity, &before) == TRACE_OK && before)
            free(jobs->items[i].path);
        else
            jobs->items[kept++] = jobs->items[i];
    }
    jobs->count = kept;
    map_free(&seen);
    return TRACE_OK;
}

static trace_status print_all(job_array *jobs, unsigned tables, struct printer printer)
{
    warn_of_unreadable(jobs);
    printer_open(&printer);
    print_headline(&printer, jobs);
    print_source(&printer, jobs);
    if (tables >> JOBS_JOBS & 1)
        print_jobs(&printer, jobs);
    if (tables >> JOBS_PROGRAMS & 1)
        print_sums(&printer, &program_table, jobs, JOB_PROGRAM);
    if (tables >> JOBS_USERS & 1)
        print_sums(&printer, &user_table, jobs, JOB_USER);
    return printer_close(&printer);
}

trace_status jobs_report(char *const *paths, int count, const struct cli_options *options,
                         struct jobs_request request, struct printer printer)
{
    size_t shown = request.tables >> JOBS_JOBS & 1 ? count_shown(&printer, SIZE_MAX) : 0;
    job_array jobs = {0};
    struct job_cache cache;
    job_cache_open(&cache, paths, count, options);
    trace_status status = find_all(paths, count, &jobs);
    if (status == TRACE_OK)
        status =
            ranking_make(&jobs, request.has_findings ? request.findings : shown, options, &cache);
    if (status == TRACE_OK)
        status = print_all(&jobs, request.tables, printer);
    jobs_free(&jobs);
    return status;
}
