/*
 * steps STEP...: every rank takes these steps in turn. A step that starts with "sh:" is a command
 * for the shell, in which $RANK and $LIVE are the rank and its live file. A number sets how many
 * messages the next steps exchange. The others are the functions below.
 */
#define _GNU_SOURCE 1
#include <ctype.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../../trace/journal/format.h"
#include "../tracer/programs/program.h"

static long messages = 100;
static char **next_step, signal_stack[1 << 16];
static sigjmp_buf after_fault;
static volatile char *bad_page;

static void take_steps(void);

static void init(void)
{
    char text[4096];
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    know_rank();
    snprintf(text, sizeof text, "%s/journal/%d.live", getenv("MPITRACE_DIR"), rank);
    setenv("LIVE", text, 1);
    snprintf(text, sizeof text, "%d", rank);
    setenv("RANK", text, 1);
    printf("process %d %d\n", rank, getpid());
}

static void finalize(void)
{
    MPI_Finalize();
}

/* Messages to oneself need no other rank to be on a processor. */
static void exchange(void)
{
    for (long i = 0, value = 0; i < messages; i++)
        MPI_Sendrecv_replace(&value, 1, MPI_LONG, rank, 0, rank, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
    sent_many(rank, messages, 8 * messages);
}

static void ring(void)
{
    for (long i = 0, value = 0, got; i < messages; i++)
        MPI_Sendrecv(&value, 1, MPI_LONG, (rank + 1) % size, 0, &got, 1, MPI_LONG,
                     (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    sent_many((rank + 1) % size, messages, 8 * messages);
}

static void barrier(void)
{
    CHECK(MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS);
}

static void hang(void)
{
    puts("hanging");
    CHECK(MPI_Recv(&messages, 1, MPI_LONG, rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE) < 0);
}

static void die(void)
{
    raise(SIGKILL);
}

static void abort_job(void)
{
    MPI_Abort(MPI_COMM_WORLD, 9);
}

static void compute(void)
{
    for (clock_t until = clock() + CLOCKS_PER_SEC / 10; clock() < until;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

static void *run_thread(void *unused)
{
    take_steps();
    return unused;
}

/* The steps up to "join" are taken on another thread, with a small stack. */
static void thread(void)
{
    pthread_t other;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 17);
    CHECK(pthread_create(&other, &attributes, run_thread, NULL) == 0);
    pthread_join(other, NULL);
}

/* The child outlives the rank's MPI_Finalize. */
static void fork_child(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (fork() == 0) {
        close(ends[1]);
        _exit(read(ends[0], ends, 1));
    }
}

/* As a program does that closes all descriptors, and then opens files of its own. */
static void take_descriptors(void)
{
    for (int number = 3; number < 256; number++) {
        char link[64], path[4096] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", number);
        if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/journal/"))
            CHECK(dup2(fileno(fopen("own.txt", "a+")), number) == number);
    }
}

/* That of a thread's calls is a whole slot, and that of the definitions is shorter. */
static void *find_mapping(void)
{
    char line[4096];
    void *start, *end, *found = NULL;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, ".live") && sscanf(line, "%p-%p", &start, &end) == 2 &&
            (char *)end - (char *)start >= 1 << 16)
            found = start;
    fclose(maps);
    return found;
}

static void is_mapped(void)
{
    CHECK(find_mapping());
}

static void is_not_mapped(void)
{
    CHECK(!find_mapping());
}

/* What Lustre sends for a store over the quota: the page can still be read. */
static void refuse_store(void)
{
    siginfo_t info = {.si_signo = SIGBUS, .si_code = BUS_ADRERR};
    CHECK((info.si_addr = find_mapping()));
    CHECK(syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), SIGBUS, &info) == 0);
}

static void block(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static void unblock(void)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
}

static void use_signal_stack(void)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, 0) == 0);
}

/* Too small for the kernel's frame on most processors. */
static void use_tiny_signal_stack(void)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = 2048}, 0) == 0 ||
          sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = 5120}, 0) == 0);
}

static void on_plain_signal(int signal)
{
    stack_t stack;
    sigset_t mask;
    sigaltstack(NULL, &stack);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    printf("handled %d, on its stack %d, blocked %d %d\n", signal, stack.ss_flags & SS_ONSTACK,
           sigismember(&mask, SIGBUS), sigismember(&mask, SIGUSR1));
    if (bad_page)
        siglongjmp(after_fault, 1);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    printf("handled code %d, own %d, context %d\n", info->si_code,
           bad_page ? info->si_addr == bad_page : info->si_pid == getpid(), context != NULL);
    on_plain_signal(signal);
}

static void handle_with(int flags)
{
    struct sigaction action = {.sa_handler = on_plain_signal, .sa_flags = flags};
    if (flags & SA_SIGINFO)
        action.sa_sigaction = on_signal;
    sigaddset(&action.sa_mask, SIGUSR1);
    CHECK(sigaction(SIGBUS, &action, NULL) == 0);
}

static void handle(void)
{
    handle_with(SA_SIGINFO | SA_ONSTACK);
}

static void handle_once(void)
{
    handle_with(SA_RESETHAND | SA_NODEFER);
}

static void ignore(void)
{
    signal(SIGBUS, SIG_IGN);
}

static void show_action(void)
{
    struct sigaction action;
    sigaction(SIGBUS, NULL, &action);
    printf("handled by %d %d %d %d\n", action.sa_handler == SIG_DFL, action.sa_handler == SIG_IGN,
           action.sa_sigaction == on_signal, action.sa_handler == on_plain_signal);
}

static void send_signal(void)
{
    kill(getpid(), SIGBUS);
}

static void own_fault(void)
{
    bad_page = mmap(NULL, 1, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0);
    if (!sigsetjmp(after_fault, 1))
        *bad_page = 1;
    bad_page = NULL;
}

static void save_and_restore(void)
{
    signal(SIGBUS, signal(SIGBUS, SIG_DFL));
}

static struct sigaction replaced;

/* The registers of the other two arguments hold no pointers. */
static bool call_replaced(int signal)
{
    void (*volatile handler)(int, long, long) = (void *)replaced.sa_handler;
    puts("handled in a chain"); // NOLINT(bugprone-signal-handler): our own fault
    if (replaced.sa_handler != SIG_DFL)
        handler(signal, 77, 77);
    return replaced.sa_handler != SIG_DFL;
}

static void chain_and_recover(int signal)
{
    call_replaced(signal);
    siglongjmp(after_fault, 1);
}

static void chain_or_die(int number)
{
    if (!call_replaced(number))
        signal(number, SIG_DFL);
}

static void chain_with_info(int signal, siginfo_t *info, void *context)
{
    puts("handled in a chain");
    if (replaced.sa_flags & SA_SIGINFO)
        replaced.sa_sigaction(signal, info, context);
}

static void chain(void)
{
    replaced.sa_handler = signal(SIGBUS, chain_and_recover);
}

static void chain_fatally(void)
{
    replaced.sa_handler = signal(SIGBUS, chain_or_die);
}

/* Sets the handler unless it is there. */
static void arm(void)
{
    struct sigaction current, own = {.sa_sigaction = chain_with_info, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, NULL, &current);
    if (current.sa_sigaction != chain_with_info)
        sigaction(SIGBUS, &own, &replaced);
}

static void name_world(void)
{
    char name[32];
    for (long i = 1; i <= messages; i++) {
        snprintf(name, sizeof name, "name_%ld", i);
        MPI_Comm_set_name(MPI_COMM_WORLD, name);
    }
}

static void count_writes(void)
{
    char line[256];
    FILE *counts = fopen("/proc/thread-self/io", "r");
    while (counts && fgets(line, sizeof line, counts))
        if (strstr(line, "syscw"))
            fputs(line, stdout);
}

/* Waits until the live file says that some thread stands still. */
static void await_still_copy(void)
{
    const char *live = getenv("LIVE");
    int file = live ? open(live, O_RDONLY) : -1;
    for (uint32_t slot = 0, copy = 0; copy != JOURNAL_COPY_STILL; usleep(1000))
        if (pread(file, &copy, sizeof copy,
                  JOURNAL_SLOT_SIZE * slot++ + offsetof(struct journal_slot, block.copy)) !=
            sizeof copy)
            slot = 0;
    close(file);
}

static void wait_in_handler(MPI_Comm *comm, int *error, ...)
{
    (void)comm;
    (void)error;
    await_still_copy();
}

static void long_call(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(wait_in_handler, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER);
}

static const volatile struct journal_slot *watched_slot;

// NOLINTBEGIN(bugprone-signal-handler): programs do this
static void finalize_between_blocks(int signal)
{
    (void)signal;
    if (!watched_slot || watched_slot->block.magic || syscall(SYS_gettid) != getpid())
        return;
    watched_slot = NULL;
    MPI_Finalize();
    _exit(7);
}
// NOLINTEND(bugprone-signal-handler)

/* Each write to the rank's files sends a signal, also the one by which a slot grows. */
static void watch_files(void)
{
    char folder[4096];
    snprintf(folder, sizeof folder, "%s/journal", getenv("MPITRACE_DIR"));
    int watched = open(folder, O_RDONLY);
    CHECK((watched_slot = find_mapping()));
    signal(SIGIO, finalize_between_blocks);
    CHECK(fcntl(watched, F_NOTIFY, DN_MODIFY | DN_MULTISHOT) == 0);
}

static const struct scenario steps[] = {SCENARIO(init),
                                        SCENARIO(finalize),
                                        SCENARIO(exchange),
                                        SCENARIO(ring),
                                        SCENARIO(barrier),
                                        SCENARIO(hang),
                                        SCENARIO(die),
                                        SCENARIO(abort_job),
                                        SCENARIO(compute),
                                        SCENARIO(thread),
                                        SCENARIO(fork_child),
                                        SCENARIO(take_descriptors),
                                        SCENARIO(is_mapped),
                                        SCENARIO(is_not_mapped),
                                        SCENARIO(refuse_store),
                                        SCENARIO(block),
                                        SCENARIO(use_signal_stack),
                                        SCENARIO(use_tiny_signal_stack),
                                        SCENARIO(handle),
                                        SCENARIO(handle_once),
                                        SCENARIO(ignore),
                                        SCENARIO(show_action),
                                        SCENARIO(send_signal),
                                        SCENARIO(own_fault),
                                        SCENARIO(unblock),
                                        SCENARIO(save_and_restore),
                                        SCENARIO(chain),
                                        SCENARIO(chain_fatally),
                                        SCENARIO(arm),
                                        SCENARIO(name_world),
                                        SCENARIO(count_writes),
                                        SCENARIO(await_still_copy),
                                        SCENARIO(long_call),
                                        SCENARIO(watch_files),
                                        {0}};

static void take_steps(void)
{
    for (char *step; (step = *next_step) && (next_step++, strcmp(step, "join") != 0);) {
        if (isdigit(*step))
            messages = strtol(step, NULL, 10);
        else if (strncmp(step, "sh:", 3) == 0)
            CHECK(system(step + 3) == 0);
        else
            run_scenario((char *[]){NULL, step}, steps);
    }
}

int main(int argc, char **argv)
{
    next_step = argv + (argc > 0);
    take_steps();
}
