/*
 * The journal: what the tracer writes and the merger reads. docs/journal.md describes it in prose.
 *
 * DIR/journal/RANK.journal is a header followed by blocks. DIR/journal/RANK.live is an array of
 * slots, mapped by the process or copied there: each holds the block that one stream is filling. It
 * is removed when the rank closes its journal. Numbers are little-endian.
 *
 * A stream is a sequence of records with one writer. A block decodes on its own:
 *
 *   head := varint
 *   head odd    LEAVE of the innermost open call or region, head >> 1 ticks after the last time
 *   head zero   a literal: kind (byte), 2 * fields + has data (byte), the fields (varints),
 *               and if it has data, its size (varint) and bytes
 *   head even   a repeat of literal number head / 2 - 1 of this block, counted from 0
 *
 * A literal or repeat of a timed kind is followed by a varint of the ticks since the last time.
 * Readers skip kinds that they do not know, and take fields that are missing as zero.
 */
#ifndef MPITRACE_JOURNAL_FORMAT_H
#define MPITRACE_JOURNAL_FORMAT_H

#include <stdbool.h>
#include <stdint.h>

#define JOURNAL_FOLDER "journal"
#define JOURNAL_SUFFIX ".journal"
#define JOURNAL_LIVE_SUFFIX ".live"
#define JOURNAL_MAGIC "mpitrace"
#define JOURNAL_BLOCK_MAGIC 0xb10c4d50u

enum {
    JOURNAL_VERSION = 3, /* docs/journal.md says what the older ones lack */
    JOURNAL_SLOT_SIZE = 65536,
    JOURNAL_MAX_FIELDS = 8,
    JOURNAL_MAX_AWAITED = 64,
};

/* A wildcard source or tag, every target of a window, or no communicator. */
#define JOURNAL_ANY UINT32_MAX

/* While its process lives, the file carries an open-file-description write lock. */
struct journal_header {
    char magic[8];
    uint32_t version;
    uint32_t checksum; /* zlib's CRC-32 of the rest of the header */
    uint64_t run;      /* random, and the same on every rank of a run */
    uint32_t rank, ranks;
    uint64_t clock_domain;     /* ranks with the same value read the very same clocks */
    uint64_t ticks_per_second; /* a first estimate; CLOCK records give a better one */
    char host[72];
};

enum journal_stream_kind {
    /* Definitions, for thread 0 only. Its blocks are written twice, since all others need them. */
    JOURNAL_STREAM_DEFINITIONS = 1,
    JOURNAL_STREAM_CALLS,   /* a thread's calls and regions; thread 0 initialised MPI */
    JOURNAL_STREAM_SAMPLES, /* a thread's stack samples */
    JOURNAL_STREAM_MONITOR, /* CLOCK and READING records, up to a second apart; thread 0 only */
};

/* A slot that is not mapped is copied into the live file with each heartbeat. */
enum journal_copy {
    JOURNAL_COPY_NONE,  /* the slot has every record */
    JOURNAL_COPY_BUSY,  /* its stream was growing, so later records are likely */
    JOURNAL_COPY_STILL, /* its stream had not grown for a heartbeat, or the process was ending */
};

/*
 * While the rank cannot write its slots, the live file ends with this many zeros plus the errno. A
 * file's size can still be changed when nothing can be written.
 */
enum { JOURNAL_LIVE_ERROR_BASE = 1024, JOURNAL_LIVE_MOST_ERROR = 255 };

struct journal_block {
    uint32_t magic;
    uint32_t checksum; /* CRC-32 of the rest of this header and the records; unset in a slot */
    uint32_t size;     /* bytes of whole records that follow */
    uint32_t stream_kind;
    uint32_t thread;
    uint32_t sequence;               /* counts the stream's blocks from 0 */
    uint64_t time;                   /* the last time before this block */
    uint64_t requests;               /* how many requests the thread had posted before this block */
    uint32_t depth;                  /* calls and regions that were open before this block */
    uint32_t copy;                   /* in a slot: a journal_copy */
    uint64_t flush_begin, flush_end; /* when the previous block was being written, or zero */
};

/*
 * A slot with a zero magic is unused. To reuse one, the writer appends its block to the journal,
 * zeroes the magic, sets up the next block and sets the magic. A slot's block whose sequence number
 * the journal already has is therefore stale.
 */
struct journal_slot {
    /*
     * While `polls` is not zero, the innermost open call stands for that many failed polls, the
     * last of which ended at `polls_end`. If `poll_begin` is later than that, one more had begun. A
     * POLLS record in that call takes precedence.
     */
    uint64_t polls, polls_end, poll_begin;
    /* The first requests that the call entered at `awaited_at` waits for or tests. */
    uint64_t awaited_at, awaited_count;
    uint64_t awaited[JOURNAL_MAX_AWAITED]; /* thread << JOURNAL_REQUEST_BITS | number */
    struct journal_block block;
    uint8_t records[];
};

/*
 * Records marked "posts" give a request the thread's next number, counted from 1. A `request` field
 * is 2 * (requests posted so far - number) for one of this thread's, and 2 * (thread <<
 * JOURNAL_REQUEST_BITS | number) + 1 for another thread's.
 */
enum { JOURNAL_REQUEST_BITS = 40 };

/*
 * The kinds of record, with their fields and, after a semicolon, their data. Times are in ticks.
 * `comm`, `window`, `file`, `function`, `name` and `set` are small numbers that the rank gave out
 * in its definitions. Peers and roots are ranks in the communicator. Operations, roots,
 * paradigms, roles, modes, flags, levels and types have the values of OTF2's enumerations. Lists in
 * data are varints.
 */
enum journal_kind {
    /* Timed kinds. */
    JOURNAL_ENTER = 1,      /* function, return address (0: unknown), path of its callers or 0 */
    JOURNAL_REGION_ENTER,   /* name */
    JOURNAL_FUNCTION_ENTER, /* address of an instrumented function */
    JOURNAL_SAMPLE, /* interrupted address, 1 in a call. The period is the PROPERTY sample_period_ns
                     */
    JOURNAL_CLOCK,  /* CLOCK_MONOTONIC ns, CLOCK_REALTIME ns; also among the definitions */
    JOURNAL_PAUSE,  /* MPI_Pcontrol(0): later messages of this rank are missing */
    JOURNAL_RESUME,
    JOURNAL_MODULE, /* load bias, start, end, flags, size of build id; build id, then path */
    JOURNAL_END,    /* journal_end, errno or exit status; a definition */
    /* OpenMP. The first four are left like a region. See below. */
    JOURNAL_FORK,         /* body, return address, path of its callers or 0, threads asked for */
    JOURNAL_TEAM_BEGIN,   /* body, forking thread, its forks open before, index, team's size */
    JOURNAL_TASK_BEGIN,   /* body */
    JOURNAL_WAIT_BEGIN,   /* journal_wait, return address, lock or 0 */
    JOURNAL_LOCK_RELEASE, /* lock */
    /*
     * The kind of record that it stands for and its first three fields, how many, their ticks, and
     * how many ticks ago the first began and the last ended; for a FORK, a list: the sum of each
     * execution's longest work, and then (thread, work, waiting for locks) by index in the team.
     */
    JOURNAL_TOTALS,
    /* File I/O outside MPI. None of these opens a frame. See below. */
    JOURNAL_FILE_CALL = 26, /* region, return address, path of its callers or 0, file + 1 or 0,
                               journal_file_operation */
    JOURNAL_FILE_RETURN,    /* file + 1, journal_file_flags, bytes, ticks of formatting */
    /*
     * The fields of a FILE_CALL; a list: flags, bytes and ticks of formatting, how many, their
     * ticks, and how many ticks ago the first began and the last ended.
     */
    JOURNAL_FILE_TOTALS,
    JOURNAL_FIRST_UNTIMED = 32,

    /* These belong to the next timed record or LEAVE. */
    JOURNAL_FRAME = JOURNAL_FIRST_UNTIMED, /* a further return address, innermost first */
    JOURNAL_READING,                       /* set; the list of its metrics' values */
    JOURNAL_USAGE,                         /* the journal_usage_fields; at some ends of calls */

    /* Opening records: they happen when their call is entered. */
    JOURNAL_SEND = 40,      /* comm, peer, tag, bytes */
    JOURNAL_ISEND,          /* comm, peer, tag, bytes; posts */
    JOURNAL_IRECV,          /* comm, peer or ANY, tag or ANY; posts */
    JOURNAL_EXPECT,         /* comm, peer or ANY, tag or ANY: what a receive or probe waits for */
    JOURNAL_COLLECTIVE,     /* operation, comm, root, sent, received; ends at the LEAVE */
    JOURNAL_ICOLLECTIVE,    /* operation, comm, root, sent, received; posts */
    JOURNAL_RMA_PUT,        /* window, target, bytes, 1 if it posts */
    JOURNAL_RMA_GET,        /* window, target, bytes, 1 if it posts */
    JOURNAL_RMA_ATOMIC,     /* window, target, sent, 1 if it posts, received, type */
    JOURNAL_RMA_LOCK,       /* window, target or ANY, type */
    JOURNAL_RMA_COLLECTIVE, /* operation, window, level, comm; ends at the LEAVE */
    JOURNAL_IO_BEGIN,       /* file, mode, flags, bytes, offset in bytes + 1 or 0; posts */
    JOURNAL_FAILED,         /* the call returned an error: its opening records did not happen */

    /* Closing records: they happen when their call is left. */
    JOURNAL_RECV = 64,        /* comm, peer, tag, bytes, 1 if the message may have another size */
    JOURNAL_ISEND_DONE,       /* request; also when an active send is freed */
    JOURNAL_IRECV_DONE,       /* request, and the fields of a RECV */
    JOURNAL_ICOLLECTIVE_DONE, /* request, operation, comm, root, sent, received */
    JOURNAL_CANCELLED,        /* request; also a failed one, unless it is a receive */
    JOURNAL_ABANDONED,        /* request, journal_abandoned: a receive whose message was not seen */
    JOURNAL_COMM_CREATE,      /* comm; comes before the end of its collective */
    JOURNAL_COMM_DESTROY,     /* comm */
    JOURNAL_COLLECTIVE_ON,    /* comm: the call's COLLECTIVE ends on this one instead */
    JOURNAL_RMA_DONE,         /* request, window */
    JOURNAL_RMA_COMPLETE,     /* window, target or ANY, 1 if remotely too: all that are open */
    JOURNAL_RMA_UNLOCK,       /* window, target or ANY */
    JOURNAL_RMA_GROUP_SYNC,   /* window, level, group */
    JOURNAL_RMA_SYNC,         /* window */
    JOURNAL_IO_DONE,          /* request, file, bytes */
    JOURNAL_IO_OPEN,          /* file, access mode, creation flags, status flags */
    JOURNAL_IO_CLOSE,         /* file, 1 if that deletes it */
    JOURNAL_IO_SEEK,          /* file, offset (two's complement), whence, resulting offset */
    JOURNAL_IO_DELETE,        /* file */
    JOURNAL_POLLS,            /* how many failed polls the call stands for, if more than one */
    /*
     * ISEND_DONE and IRECV_DONE in a form that repeats, however many requests are outstanding. The
     * first field is the zigzag of what to add to the request of the block's previous record of
     * that kind, or to zero, to get thread << JOURNAL_REQUEST_BITS | number.
     */
    JOURNAL_NEXT_ISEND_DONE,
    JOURNAL_NEXT_IRECV_DONE,

    /*
     * Definitions. One is always written before a record uses it, except that a window's follows
     * its RMA_COLLECTIVE. A `key` is a hash that all ranks concerned compute alike, without
     * communication; equal keys mean the same object.
     */
    JOURNAL_FUNCTION = 96, /* function, region role; its name */
    JOURNAL_GROUP, /* key, size, index of the first member here; runs of (first world rank, count,
                      zigzag stride). A long group takes several records. `group` is this key */
    JOURNAL_COMM,  /* comm, key, journal_comm_kind, parent comm or ANY, group, remote group,
 1 if it is a series (see below), and which of its parent's */
    JOURNAL_COMM_NAME,  /* comm; its name. The last one counts */
    JOURNAL_CARTESIAN,  /* comm; the list of (size, 1 if periodic) for each dimension */
    JOURNAL_NEIGHBOURS, /* comm; the list of ranks that this one receives from, or a further part */
    JOURNAL_WINDOW,     /* window, key, comm */
    JOURNAL_WINDOW_NAME, /* window; its name */
    JOURNAL_FILE,        /* file, key, comm or ANY if it is only deleted or not MPI's,
                            journal_interface; its path */
    JOURNAL_SYNC,     /* CLOCK_MONOTONIC ns, what to add to get rank 0's (two's complement), and the
                         uncertainty of that in ns */
    JOURNAL_PROPERTY, /* 1 if it is the whole job's; name, a zero byte, value. The last one counts
                       */
    JOURNAL_REGION,   /* name, 1 for a step, paradigm, region role; its text. Without a paradigm it
                         is the user's: a loop if it is a step, or else code */
    JOURNAL_METRIC,   /* set, index in it, metric mode, 1 if it is the process's and not a thread's;
                         name, unit and description, with a zero byte between them */
    JOURNAL_THROTTLED, /* address of an instrumented function or name of a region, its unrecorded
                          calls so far, 1 for a region */
    /*
     * comm, lineage, local comm, the call's key as a child of that, the leader's peer comm or ANY,
     * the leader's link or 0, 1 if another thread was joining groups too. It precedes the COMM of
     * one that joins two groups. See below.
     */
    JOURNAL_COMM_JOIN,
    JOURNAL_OPEN_RECEIVES, /* some receives were still open when MPI was finalised */
    JOURNAL_PATH, /* path, that of its callers or 0, return address. Paths count from 1, in order */
    JOURNAL_SCRIPT_FUNCTION, /* its number, its first line; name, a zero byte, file */
    JOURNAL_DIRECTIVE,       /* a WAIT_BEGIN's return address, line; file, a zero byte, function */

    /* What stands for records that were folded. The headers in totals/ have the details. */
    JOURNAL_STRETCH = 128, /* the members of a totals_stretch */
    JOURNAL_ROWS,          /* a bit for each totals_kind that was coarsened; rows */
    JOURNAL_BINS,          /* shift, the first one's number; a list of (MPI, unrecorded) */
    JOURNAL_STATE,         /* the list of a totals_state's numbers */
    JOURNAL_OPEN_FRAMES,   /* the list of some of its frames */
    JOURNAL_OPEN_REQUESTS, /* and of its requests */
    JOURNAL_EDGE = 136,    /* edge_flags; the rows */
};

static inline bool journal_record_posts(unsigned kind, const uint64_t *fields)
{
    if (kind >= JOURNAL_RMA_PUT && kind <= JOURNAL_RMA_ATOMIC)
        return fields[3] != 0;
    return kind == JOURNAL_ISEND || kind == JOURNAL_IRECV || kind == JOURNAL_ICOLLECTIVE ||
           kind == JOURNAL_IO_BEGIN;
}

/*
 * A series is a communicator that the program never sees. It has its parent's groups, and holds
 * operations that match only each other: the starts of one persistent collective, or of the n-th
 * partitioned requests of each peer and tag. No record creates or destroys it.
 *
 * The two groups that an intercommunicator joins share no parent, so each rank counts those with
 * the same groups. The hash of that count is the lineage: a term of the sum that is its key, and
 * the key of all that descends from it. Threads that join groups at once may count in different
 * orders. The merger then replaces the lineage, by pairing the sides through their leaders' links.
 */

/*
 * A frame of a script stands wherever a return address or an interrupted one may: it is this bit,
 * plus its SCRIPT_FUNCTION << JOURNAL_SCRIPT_LINE_BITS, plus its line or 0.
 */
#define JOURNAL_SCRIPT_FRAME (UINT64_C(1) << 63)
enum { JOURNAL_SCRIPT_LINE_BITS = 24 };

/*
 * A body is the address of the function that the compiler made of a construct's code. The LEAVE of
 * a FORK is the join. A TEAM_BEGIN belongs to the last FORK of that thread and depth that is not
 * later. Its LEAVE is the thread's arrival at the closing barrier, where it stays until the join,
 * and may run tasks. One that is later than that FORK's join was totalled, and does not count. A
 * lock is held from the LEAVE of its WAIT_BEGIN. docs/journal.md has the rules for TOTALS.
 */
enum journal_wait {
    JOURNAL_WAIT_BARRIER,
    JOURNAL_WAIT_IMPLICIT_BARRIER, /* at the end of a loop, of sections or of a reduction */
    JOURNAL_WAIT_TASKWAIT,         /* also for a task group, or for dependences */
    JOURNAL_WAIT_CRITICAL,
    JOURNAL_WAIT_LOCK,
    JOURNAL_WAIT_ATOMIC,
    JOURNAL_WAIT_ORDERED,
};

/*
 * A FILE_CALL counts if its FILE_RETURN is the next record, or if it is the thread's last: then it
 * never returned. Any other is among the FILE_TOTALS, or was not about a file.
 */
enum journal_file_operation {
    JOURNAL_FILE_READ,
    JOURNAL_FILE_WRITE,
    JOURNAL_FILE_FLUSH,
    JOURNAL_FILE_OPEN,
    JOURNAL_FILE_CLOSE,
    JOURNAL_FILE_SEEK,
};

enum journal_file_flags {
    JOURNAL_FILE_BUFFERED = 1,
    JOURNAL_FILE_SYNCED = 2,
    JOURNAL_FILE_BYTES_READ = 4,   /* the bytes of an operation other than a read or a write */
    JOURNAL_FILE_ACCESS_SHIFT = 3, /* an open has its OTF2_IoAccessMode in the two bits from here */
};

enum journal_interface {
    JOURNAL_INTERFACE_MPI,
    JOURNAL_INTERFACE_POSIX,
    JOURNAL_INTERFACE_STDIO,
    JOURNAL_INTERFACE_CXX,
    JOURNAL_INTERFACE_FORTRAN,
    JOURNAL_INTERFACES,
};

/*
 * A thread's totals since its first USAGE, in nanoseconds and bytes, without the tracer's writing.
 * What is neither blocked nor preempted of the time off the CPU could not be told.
 */
enum journal_usage_field {
    JOURNAL_USAGE_OFF_CPU,
    JOURNAL_USAGE_BLOCKED,
    JOURNAL_USAGE_PREEMPTED,
    JOURNAL_USAGE_SYSTEM,
    JOURNAL_USAGE_CHILDREN, /* the CPU time of the process's children that have been waited for */
    JOURNAL_USAGE_BYTES_READ,
    JOURNAL_USAGE_BYTES_WRITTEN,
    JOURNAL_USAGE_IO_CALLS, /* that moved them, plus 1; or 0 if the kernel counts neither */
    JOURNAL_USAGE_FIELDS,
};

/* Added to the `operation` of a neighbourhood collective, for which OTF2 has no number. */
enum { JOURNAL_NEIGHBOURHOOD = 256 };

enum journal_abandoned {
    JOURNAL_ABANDONED_FREED,    /* or it failed */
    JOURNAL_ABANDONED_DOUBTFUL, /* it was being cancelled, and probably took no message */
    JOURNAL_ABANDONED_COMPLETE, /* it completed in this call, and the MPI did not say with what */
};

enum journal_module_flags {
    JOURNAL_MODULE_PROGRAM = 1,
    JOURNAL_MODULE_MPI = 2,    /* the MPI, a plug-in or a language binding of it */
    JOURNAL_MODULE_TRACER = 4, /* mpitrace itself */
};

enum journal_comm_kind {
    JOURNAL_COMM_WORLD, /* always comm 0 */
    JOURNAL_COMM_SELF,  /* always comm 1 */
    JOURNAL_COMM_INTRA, /* the groups of this kind and the next hold world ranks only */
    JOURNAL_COMM_INTER,
    JOURNAL_COMM_FOREIGN, /* it reaches outside the world; no message record names it */
};

/*
 * The first END counts, unless it is EXITED: an exit handler may still finalise MPI. A journal
 * without one was killed, or is still being written.
 */
enum journal_end {
    JOURNAL_END_FINALIZED,
    JOURNAL_END_EXITED,  /* exit() without MPI_Finalize */
    JOURNAL_END_ABORTED, /* MPI_Abort */
    JOURNAL_END_STOPPED, /* recording stopped with an errno, or 0 at MPITRACE_MAX_SIZE */
};

#endif
