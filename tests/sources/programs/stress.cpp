/* Does, under sampling and for the CPU seconds given, all that a signal handler could upset. */
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <dlfcn.h>
#include <link.h>
#include <poll.h>
#include <stdexcept>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <vector>

#include "work.h"

static double seconds;
static volatile long profile_ticks, ticks_in_program;
extern char __executable_start, etext;

static void allocate()
{
    for (size_t bytes = 1; bytes < 1 << 20; bytes += 1 + bytes / 50) {
        void *volatile memory = malloc(bytes);
        free(memory);
    }
}

static void load()
{
    void *library = dlopen(getenv("PLUGIN"), RTLD_NOW);
    CHECK(library);
    dl_iterate_phdr([](dl_phdr_info *, size_t, void *) { return 0; }, nullptr);
    dlclose(library);
}

static void throw_and_catch()
{
    try {
        throw std::runtime_error("expected");
    } catch (const std::exception &) {
    }
}

/* None of these is restarted after a handler has run. */
static void sleep_briefly()
{
    static const int events = epoll_create1(EPOLL_CLOEXEC);
    static std::vector<pollfd> many(200, pollfd{events, POLLIN, 0});
    timespec moment = {0, 1000};
    timeval instant = {0, 1};
    epoll_event event;
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    CHECK(sigtimedwait(&all, nullptr, &moment) == SIGCHLD || errno == EAGAIN);
    CHECK(ppoll(many.data(), many.size(), &moment, &none) == 0);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    CHECK(nanosleep(&moment, nullptr) == 0);
    CHECK(select(0, nullptr, nullptr, nullptr, &instant) == 0);
    CHECK(poll(many.data(), many.size(), 0) == 0 && epoll_wait(events, &event, 1, 0) == 0);
}

static void start_children()
{
    std::thread([] { burn(0.004); }).join();
    int status;
    pid_t child = fork();
    if (child == 0) {
        burn(0.005);
        execlp("true", "true", nullptr);
        _exit(1);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void communicate()
{
    int sum;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
    CHECK(sum == rank);
    burn(0);
}

static void repeat(void (*action)(), double share)
{
    for (double end = cpu_seconds() + share * seconds; cpu_seconds() < end;)
        action();
}

static void crowd()
{
    std::vector<std::thread> threads;
    for (auto action : {allocate, load, load, throw_and_catch})
        threads.emplace_back(repeat, action, 0.2);
    threads.emplace_back(repeat, start_children, 0.02);
    repeat(communicate, 0.2);
    for (auto &thread : threads)
        thread.join();
    CHECK(setuid(getuid()) == 0); /* needs glibc's handler of the signal that we share */
}

static void sleeps()
{
    for (int signal = 1; signal < NSIG; signal++) /* as a daemon does */
        ::signal(signal, SIG_DFL);
    repeat(sleep_briefly, 1);
}

/* What gprof does. */
static void profiled()
{
    struct sigaction action = {};
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    action.sa_sigaction = [](int, siginfo_t *, void *context) {
#if defined(__x86_64__)
        char *address = (char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
#else
        char *address = (char *)((ucontext_t *)context)->uc_mcontext.pc;
#endif
        profile_ticks = profile_ticks + 1;
        ticks_in_program = ticks_in_program + (address >= &__executable_start && address < &etext);
    };
    sigaction(SIGPROF, &action, nullptr);
    itimerval timer = {{0, 10000}, {0, 10000}}, off = {};
    setitimer(ITIMER_PROF, &timer, nullptr);
    burn(seconds);
    setitimer(ITIMER_PROF, &off, nullptr);
    printf("ticks %ld\nin_program %ld\n", profile_ticks, ticks_in_program);
}

static void polls()
{
    repeat(
        [] {
            for (int i = 0, flag; i < 1000; i++)
                MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
        },
        1);
    burn(seconds / 4); /* all the samples of the polling may fall within MPI */
}

/* Hardly two samples of this have the same address. */
static void long_loop()
{
    repeat(
        [] {
            for (int i = 0; i < 2000; i++)
                __asm__ volatile(".rept 4000\nnop\n.endr");
        },
        1);
}

static void replaced()
{
    burn(seconds);
    execlp("sh", "sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; echo alive",
           nullptr);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    seconds = strtod(argv[2], nullptr);
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &argc);
    know_rank();
    const scenario scenarios[] = {SCENARIO(crowd),
                                  SCENARIO(polls),
                                  SCENARIO(sleeps),
                                  SCENARIO(profiled),
                                  SCENARIO(replaced),
                                  SCENARIO(long_loop),
                                  {}};
    run_scenario(argv, scenarios);
    finish();
}
