/* Cuts a log into lines, and finds the compilers' messages among whatever else it holds. */
#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>
#include <zlib.h>

#include "trace/base/files.h"
#include "viewer/remarks/reader.h"

/* Of a longer line, such as a linker's command, only the start is looked at. */
enum { BUFFER_SIZE = 1 << 18 };

/* The lines within which a message that another compiler broke into is taken to end. */
enum { GARBLED_LINES = 200 };

enum { ESCAPE = '\033' };

/* Removes colours (ESC [ ... letter) and hyperlinks (ESC ] ... BEL or ESC \). */
static void remove_escapes(char *line)
{
    char *to = strchr(line, ESCAPE);
    if (!to)
        return;
    for (const char *at = to; *at;) {
        if (*at != ESCAPE) {
            *to++ = *at++;
            continue;
        }
        at++;
        if (*at == ']')
            at += strcspn(at, "\a\033");
        else if (*at == '[' || *at == '(')
            at += 1 + strspn(at + 1, "0123456789;:?");
        at += *at && *at != ESCAPE;
    }
    *to = '\0';
}

/* Where ":LINE:COLUMN: " or ":LINE: " stands after a file's name. */
struct position {
    char *start, *end;
    uint32_t line, column;
};

static bool find_position(char *text, struct position *found)
{
    for (char *colon = text; (colon = strchr(colon, ':')); colon++) {
        if (colon == text || !isdigit((unsigned char)colon[1]))
            continue;
        char *end;
        *found = (struct position){.start = colon, .line = strtoul(colon + 1, &end, 10)};
        if (end[0] == ':' && isdigit((unsigned char)end[1]))
            found->column = strtoul(end + 1, &end, 10);
        if (end[0] != ':' || end[1] != ' ')
            continue;
        /* A time of day has only digits before it. */
        const char *name = colon;
        while (name > text && isdigit((unsigned char)name[-1]))
            name--;
        if (name < colon && colon - name <= 2 && (name - text < 2 || name[-2] != '.'))
            continue;
        found->end = end + 2;
        return true;
    }
    return false;
}

/* clang ends a remark with its option, which tells the pass and the kind. */
static bool take_clang_option(char *text, enum message_kind *kind)
{
    char *option = strstr(text, " [-Rpass");
    if (!option) {
        *kind = starts_with(text, "loop not vectorized: ") ? CLANG_ANALYSIS
                : starts_with(text, "vectorized ") || starts_with(text, "interleaved ")
                    ? CLANG_PASSED
                    : CLANG_MISSED;
        return true;
    }
    *option++ = '\0';
    *kind = starts_with(option, "[-Rpass-missed")     ? CLANG_MISSED
            : starts_with(option, "[-Rpass-analysis") ? CLANG_ANALYSIS
                                                      : CLANG_PASSED;
    return !strchr(option, '=') || strstr(option, "=loop-vectorize");
}

/* The text after the word for its kind, or NULL if it is no remark. */
static char *after_kind(char *text, enum message_kind *kind)
{
    static const struct {
        const char *word;
        enum message_kind kind;
    } kinds[] = {{"note: ", GCC_NOTE},
                 {"missed: ", GCC_MISSED},
                 {"optimized: ", GCC_OPTIMIZED},
                 {"remark: ", CLANG_PASSED}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (starts_with(text, kinds[i].word)) {
            *kind = kinds[i].kind;
            return text + strlen(kinds[i].word);
        }
    return NULL;
}

/*
 * gcc writes a message in pieces, so another compiler's position can stand before it. Returns
 * whether this line is such a one, or follows one whose messages have not all ended.
 */
static bool is_garbled(struct remark_reader *reader, char *line, unsigned positions)
{
    if (positions <= 1 && reader->unfinished == 0)
        return false;
    bool has_message = strstr(line, "missed: ") || strstr(line, "optimized: ") ||
                       strstr(line, "note: ") || strstr(line, "vectoriz") ||
                       strstr(line, "statement clobbers") || strstr(line, "***** ");
    if (positions > 1 && has_message) {
        reader->unfinished += positions - 1;
        reader->patience = GARBLED_LINES;
    } else if (reader->unfinished && --reader->patience == 0) {
        reader->unfinished = 0;
    } else if (reader->unfinished && positions == 0 && has_message) {
        reader->unfinished--;
    }
    reader->summary->garbled += has_message;
    return true;
}

/* gcc 8 ends some notes without a new line. Returns the note that follows on this one, if any. */
static char *next_note(const char *line, struct position first, struct position second)
{
    char *name = second.start;
    const char *own = first.start;
    while (own > line && own[-1] == name[-1] && own[-1] != ' ')
        own--, name--;
    bool is_pair = starts_with(first.end, "note: ") && starts_with(second.end, "note: ") &&
                   first.line == second.line && name > first.end + strlen("note: ");
    return is_pair ? name : NULL;
}

static trace_status take_message(struct remark_reader *reader, char *line)
{
    struct position first, other;
    struct compiler_message message;
    if (!find_position(line, &first))
        return is_garbled(reader, line, 0), paths_follow_make(reader, line);
    char *text = after_kind(first.end, &message.kind), *next = NULL;
    unsigned positions = 1;
    if (!text || message.kind != CLANG_PASSED) /* clang writes whole lines */
        for (char *at = first.end; !next && find_position(at, &other); at = other.end)
            positions += !(next = positions == 1 ? next_note(line, first, other) : NULL);
    if (is_garbled(reader, line, positions) || !text)
        return TRACE_OK;
    if (message.kind == CLANG_PASSED && !take_clang_option(text, &message.kind))
        return TRACE_OK;
    *first.start = '\0';
    message = (struct compiler_message){message.kind, line, first.line, first.column, text};
    if (!next)
        return messages_take(reader, &message);
    struct words own = words_format("%.*s", (int)(next - text), text);
    message.text = own.text;
    TRACE_TRY(messages_take(reader, &message));
    message.text = other.end + strlen("note: ");
    return messages_take(reader, &message);
}

static trace_status take_line(struct remark_reader *reader, char *line)
{
    bool taken;
    remove_escapes(line);
    TRACE_TRY(record_take_line(reader, line, &taken));
    return taken ? TRACE_OK : take_message(reader, line);
}

/* ninja ends its status lines with a carriage return alone. Leaves `*at` on an unfinished line. */
static trace_status take_lines(struct remark_reader *reader, char **at, char *end)
{

    for (char *stop; (stop = *at + strcspn(*at, "\r\n")) < end; *at = stop + 1) {
        *stop = '\0';
        if (stop > *at)
            TRACE_TRY(take_line(reader, *at));
    }
    return TRACE_OK;
}

static trace_status check_start(const char *path, const char *start, size_t size)
{
    if (starts_with(start, "\xff\xfe") || starts_with(start, "\xfe\xff") ||
        (size >= 4 && (start[0] ? !start[1] && start[2] && !start[3] : start[1] && !start[2])))
        return trace_fail("%s is in UTF-16: convert it with iconv -f UTF-16 -t UTF-8", path);
    if (starts_with(start, "[{\"format\""))
        return trace_fail("%s is gcc's JSON record, which is not read: compile with "
                          "-fopt-info-vec-optimized-missed=FILE instead",
                          path);
    if (starts_with(start, "RMRK"))
        return trace_fail("%s is clang's binary record, which is not read: compile with "
                          "-fsave-optimization-record=yaml instead",
                          path);
    return TRACE_OK;
}

static trace_status take_file(struct remark_reader *reader, const char *path, gzFile file,
                              char *buffer)
{
    size_t kept = 0;
    for (bool is_first = true;; is_first = false) {
        int size = gzread(file, buffer + kept, BUFFER_SIZE - kept), error;
        const char *problem = gzerror(file, &error);
        if (size < 0 || error != Z_OK)
            return trace_fail("cannot read the remarks in %s", problem);
        char *at = buffer, *end = buffer + kept + size;
        *end = '\0';
        if (is_first)
            TRACE_TRY(check_start(path, buffer, size));
        if (is_first && starts_with(buffer, "\xef\xbb\xbf"))
            at += strlen("\xef\xbb\xbf");
        TRACE_TRY(take_lines(reader, &at, end));
        kept = end - at;
        *end = '\0';
        if (size == 0 || kept == BUFFER_SIZE) {
            TRACE_TRY(take_line(reader, at));
            kept = 0;
        }
        if (size == 0)
            return TRACE_OK;
        memmove(buffer, at, kept);
    }
}

static void start_log(struct remark_reader *reader, const char *path)
{
    char real[PATH_MAX];
    struct stat status;
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode) && realpath(path, real);
    reader->written_ns =
        is_file ? status.st_mtim.tv_sec * 1000000000ULL + status.st_mtim.tv_nsec : UINT64_MAX;
    file_parent(reader->folder, is_file ? real : "/");
    paths_leave_all(reader);
    reader->previous_file = NONE;
    reader->header.weight = REASON_NONE;
    reader->unfinished = 0;
    reader->record.is_open = false;
}

trace_status log_read(struct remark_reader *reader, const char *path)
{
    start_log(reader, path);
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return trace_fail("cannot read the remarks in %s: %s", path, strerror(errno));
    /* Not from calloc(), which may spill it: zlib hands it to the kernel. */
    char *buffer = array_allocate_aligned(BUFFER_SIZE + 2, 1);
    trace_status status = buffer ? take_file(reader, path, file, buffer) : trace_no_memory();
    free(buffer);
    gzclose(file);
    return status;
}
