/* Totals of file operations at the edges of a cut's window. */
#ifndef MPITRACE_EXPORT_VAMPIR_FILE_TOTALS_H
#define MPITRACE_EXPORT_VAMPIR_FILE_TOTALS_H

#include <otf2/otf2.h>
#include <stdbool.h>

enum file_record_kind {
    FILE_RECORD_TRANSFER,
    FILE_RECORD_OPEN,
    FILE_RECORD_CLOSE,
    FILE_RECORD_SEEK
};

struct file_record {
    enum file_record_kind kind;
    OTF2_IoHandleRef handle;
    uint8_t mode;
    uint64_t bytes, id;
};

enum { FILE_TOTAL_ATTRIBUTES = 7 };

struct file_total {
    uint64_t first_position, last_position; /* of its Enter and its Leave */
    uint32_t id, path, site;                /* as in an open frame */
    bool is_context;
    struct file_record records[2];
    uint32_t record_count;
    uint64_t begin, end, values[FILE_TOTAL_ATTRIBUTES];
};

struct event_pass;

/* For the survey: a record in a call of file I/O, and that call's Leave. */
void pass_note_file_record(struct event_pass *pass, struct file_record record);
void pass_survey_file_call(struct event_pass *pass, uint64_t position,
                           const OTF2_AttributeList *attributes);

/* Whether a record is of such a total, whose share is written at its last. */
bool pass_replaces_file_total(struct event_pass *pass, uint64_t position);

/* Writes the shares of those that were recorded after the window. */
void pass_write_late_file_totals(struct event_pass *pass);

#endif
