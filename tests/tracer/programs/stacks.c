/* Programs with little stack. Each checks that the memory beside its stack stays as it was. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "program.h"

enum { PAINT = 0x5a, BESIDE = 1 << 20, PAGE = 4096, ROOMY = 1 << 20 };

/* `size` bytes above a guard page, with data below that. */
static char *make_stack(size_t size)
{
    char *data =
        mmap(0, BESIDE + PAGE + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(data, PAINT, BESIDE + PAGE + size);
    mprotect(data + BESIDE, PAGE, PROT_NONE);
    return data + BESIDE + PAGE;
}

/* Returns how much of the stack was used. */
static size_t check_and_free(char *stack, size_t size)
{
    for (const char *at = stack - PAGE - BESIDE; at < stack - PAGE; at++)
        CHECK(*at == PAINT);
    size_t unused = 0;
    while (unused < size && stack[unused] == PAINT)
        unused++;
    munmap(stack - PAGE - BESIDE, BESIDE + PAGE + size);
    return size - unused;
}

static size_t run_as_coroutine(void (*work)(void), size_t size)
{
    static ucontext_t caller, coroutine;
    char *stack = make_stack(size);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, work, 0);
    swapcontext(&caller, &coroutine);
    return check_and_free(stack, size);
}

static void init(void)
{
    MPI_Init(NULL, NULL);
}

static void finalize(void)
{
    MPI_Finalize();
}

/* Enough to fill several of the tracer's blocks. */
static void local_calls(void)
{
    for (int i = 0; i < 100000; i++)
        MPI_Comm_size(MPI_COMM_WORLD, &size);
}

static void messages(void)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    for (int i = 0, in; i < 20000; i++) {
        MPI_Irecv(&in, 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[0]);
        MPI_Isend(&i, 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[1]);
        MPI_Waitall(2, requests, statuses);
    }
}

/* This takes next to nothing untraced, so it shows all that a wait takes. */
static void empty_waits(void)
{
    MPI_Request none = MPI_REQUEST_NULL;
    MPI_Status status;
    MPI_Waitall(1, &none, &status);
    MPI_Testsome(1, &none, &size, &rank, &status);
}

static void communicators(void)
{
    MPI_Comm comm;
    MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){1}, (int[]){1}, 0, &comm);
    MPI_Comm_set_name(comm, "ring");
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, (int[2]){0}, 1, MPI_INT, comm);
    MPI_Comm_free(&comm);
}

/* More files than the tracer keeps totals for. */
static void file_io(void)
{
    for (int i = 0; i < 300; i++) {
        char name[] = {'f', 'a' + i / 26, 'a' + i % 26, 0};
        int file = creat(name, 0644);
        for (int n = 0; n < 20; n++)
            CHECK(write(file, name, 1) == 1);
        CHECK(close(file) == 0 && unlink(name) == 0);
    }
}

/* On one rank, prints the bytes of stack that each kind of call takes. */
static void measure(void)
{
    static const struct scenario steps[] = {
        SCENARIO(init),          SCENARIO(local_calls), SCENARIO(messages), SCENARIO(empty_waits),
        SCENARIO(communicators), SCENARIO(file_io),     SCENARIO(finalize)};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        printf("%s %zu\n", steps[i].name, run_as_coroutine(steps[i].run, ROOMY));
}

static void *own_mpi(void *unused)
{
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return unused;
}

static void small_thread(void)
{
    enum { SIZE = 128 << 10 };
    pthread_t thread;
    pthread_attr_t attributes;
    char *stack = make_stack(SIZE);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, SIZE);
    pthread_create(&thread, &attributes, own_mpi, NULL);
    pthread_join(thread, NULL);
    check_and_free(stack, SIZE);
}

__attribute__((noinline)) static void spin(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

static void compute_with_signal_stack(size_t signal_size, size_t coroutine_size)
{
    char *stack = make_stack(signal_size);
    start();
    CHECK(!signal_size ||
          sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = signal_size}, NULL) == 0);
    spin();
    run_as_coroutine(spin, coroutine_size);
    MPI_Finalize();
    check_and_free(stack, signal_size);
}

/* The room that the kernel's signal frame needs. */
static size_t frame_size(void)
{
#ifdef _SC_MINSIGSTKSZ
    return sysconf(_SC_MINSIGSTKSZ);
#else /* glibc before 2.34 */
    enum { AUX_MINSIGSTKSZ = 51 };
    return getauxval(AUX_MINSIGSTKSZ) ? getauxval(AUX_MINSIGSTKSZ) : SIGSTKSZ;
#endif
}

static void small_coroutine(void)
{
    compute_with_signal_stack(0, frame_size() + 1024);
}

static void small_signal_stack(void)
{
    compute_with_signal_stack(frame_size(), ROOMY);
}

/* As Go does it. The first samples, on the thread's own stack, show the tracer that stack. */
static void tiny_coroutine_with_signal_stack(void)
{
    compute_with_signal_stack(64 << 10, 1024);
}

static void handle(int signal, void (*handler)(int), int flags)
{
    sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags | SA_RESTART},
              NULL);
}

static void start_with_signal_stack(void)
{
    sigaltstack(&(stack_t){.ss_sp = make_stack(ROOMY), .ss_size = ROOMY}, NULL);
    start();
}

static void start_ticks(int signal, void (*handler)(int), int flags)
{
    timer_t timer;
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal, ._sigev_un._tid = getpid()};
    handle(signal, handler, flags);
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 97000}, {0, 97000}}, NULL);
}

static void fill_stack(int signal)
{
    volatile char frame[4096];
    for (size_t i = 0; i < sizeof frame; i++)
        frame[i] = signal;
}

static void define_names(void)
{
    for (int i = 0; i < 100000; i++)
        MPI_Comm_set_name(MPI_COMM_SELF, "name");
}

static void finalize_in_handler(int signal)
{
    (void)signal;
    MPI_Finalize();
}

static void call_in_handler(int signal)
{
    (void)signal;
    define_names();
}

static void finalize_on_signal_stack(void)
{
    start_with_signal_stack();
    start_ticks(SIGALRM, fill_stack, SA_ONSTACK);
    handle(SIGUSR1, finalize_in_handler, SA_ONSTACK);
    raise(SIGUSR1);
}

static void calls_on_signal_stack(void)
{
    start_with_signal_stack();
    handle(SIGUSR1, call_in_handler, SA_ONSTACK);
    raise(SIGUSR1);
    MPI_Finalize();
}

static void profiler_on_signal_stack(void)
{
    start_with_signal_stack();
    start_ticks(SIGPROF, fill_stack, SA_ONSTACK);
    spin();
    MPI_Finalize();
}

static const char *stack_top;

/* A garbage collector would scan from here to the top. */
static void expect_own_stack(int signal)
{
    char here = signal;
    CHECK(&here<stack_top && & here> stack_top - ROOMY);
}

static void collector(void)
{
    stack_top = __builtin_frame_address(0);
    start();
    start_ticks(SIGPWR, expect_own_stack, 0);
    define_names();
    MPI_Finalize();
    signal(SIGPWR, SIG_IGN);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    return run_scenario(argv, (struct scenario[]){SCENARIO(measure),
                                                  SCENARIO(small_thread),
                                                  SCENARIO(small_coroutine),
                                                  SCENARIO(small_signal_stack),
                                                  SCENARIO(tiny_coroutine_with_signal_stack),
                                                  SCENARIO(finalize_on_signal_stack),
                                                  SCENARIO(calls_on_signal_stack),
                                                  SCENARIO(profiler_on_signal_stack),
                                                  SCENARIO(collector),
                                                  {0}});
}
