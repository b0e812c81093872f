/*
 * Gives the mock driver the work that its first argument names. It loads the driver as a static
 * CUDA runtime does: after MPI_Init, or before it if there is a second argument. MOCK_LOAD names a
 * further library.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mock.h"

static const uint64_t US = 1000, MS = 1000000, HOUR = 3600000000000;
static struct mock_driver *driver;
static int rank, was_initialised;

#define SAY(key, value) printf("%d %s %ld\n", rank, key, (long)(value)), fflush(stdout)
#define HANDLES(...) ((void *const[]){__VA_ARGS__})

static void kernel(const char *name, uint32_t device, uint32_t stream, uint64_t start, uint64_t end)
{
    driver->launch("cuLaunchKernel", NULL,
                   &(struct mock_work){name, device, stream, start, end, 0, 0, 0});
}

static void sleep_until(uint64_t time)
{
    while (mock_now() < time)
        usleep(200);
}

/* Work that ran from just after its launch, and is over. */
static void run(const char *function, struct mock_work work)
{
    work.start = mock_now() + 10 * US;
    work.end = work.start + 50 * US;
    driver->launch(function, NULL, &work);
    sleep_until(work.end);
}

static void run_kernels(const char *name, int count)
{
    for (int i = 0; i < count; i++)
        run("cuLaunchKernel", (struct mock_work){.name = name, .stream = 7});
}

static void synchronise(void)
{
    driver->call("cudaDeviceSynchronize_v3020", "cuCtxSynchronize", NULL, 1000);
    SAY("line", __LINE__ - 1);
}

static void known(void)
{
    run_kernels("_ZN6solver5scaleIdEEvPT_S1_", 3 + rank);
    run("cuMemcpyHtoDAsync_v2", (struct mock_work){.stream = 7,
                                                   .kind = CUPTI_COPY,
                                                   .direction = CUPTI_HOST_TO_DEVICE,
                                                   .bytes = 5000000000});
    run("cuMemcpyDtoH_v2",
        (struct mock_work){
            .stream = 7, .kind = CUPTI_COPY, .direction = CUPTI_ARRAY_TO_HOST, .bytes = 16});
    run("cuMemsetD8Async", (struct mock_work){.stream = 7, .kind = CUPTI_MEMSET, .bytes = 0});
    run("cuMemsetD8Async", (struct mock_work){.device = 1,
                                              .stream = 8,
                                              .kind = CUPTI_PEER_COPY,
                                              .direction = CUPTI_PEER_TO_PEER,
                                              .bytes = 32});
    synchronise(), SAY("caller", __LINE__);
    driver->call("cudaGetLastError_v3020", NULL, NULL, 0);
    MPI_Pcontrol(0);
    run_kernels("paused", 2);
    synchronise();
    MPI_Pcontrol(1);
    /* They are reported out of order, and two overlap. */
    uint64_t now = mock_now() + 200 * MS;
    kernel("third", 0, 9, now + 30 * MS, now + 40 * MS);
    kernel("first", 0, 9, now, now + 20 * MS);
    kernel("second", 0, 9, now + 10 * MS, now + 25 * MS);
    sleep_until(now + 40 * MS);
    if (fork() == 0)
        exit(0);
    wait(NULL);
}

/* CUPTI's times are off by half a millisecond, either way. */
static void order(void)
{
    void *stream = (void *)7, *event = &rank;
    for (int i = 0; i < 100; i++) {
        MPI_Barrier(MPI_COMM_SELF);
        uint64_t start = mock_now() + (i % 2 ? 500 * US : -500 * US);
        struct mock_work work = {"brief", 0, 7, start, start + 20 * US, 0, 0, 0};
        work.stream = i % 5 == 3 ? 8 : i % 5 == 4 ? 0 : 7;
        driver->launch(i % 5 == 3 ? "cuGraphLaunch" : "cuLaunchKernel", HANDLES(NULL, stream),
                       &work);
        driver->call(NULL, "cuEventRecord", HANDLES(event, stream), 0);
        static const char *const waits[] = {"cuCtxSynchronize", "cuStreamSynchronize",
                                            "cuEventSynchronize", "cuStreamSynchronize",
                                            "cuMemcpyDtoH_v2"};
        driver->call(NULL, waits[i % 5], HANDLES(i % 5 == 2 ? event : stream), 30);
        usleep(1100);
    }
    SAY("brief", 100);
}

/* No wait is for this kernel: one is for another stream, and one for an event that is new. */
static void unrelated(void)
{
    void *event = &rank;
    uint64_t start = mock_now() + 500 * US;
    kernel("brief", 0, 7, start, start + 400 * US);
    driver->call(NULL, "cuEventRecord", HANDLES(event, (void *)7), 0);
    driver->call(NULL, "cuEventDestroy_v2", HANDLES(event), 0);
    driver->call(NULL, "cuEventSynchronize", HANDLES(event), 0);
    driver->call(NULL, "cuStreamSynchronize", HANDLES((void *)8), 0);
    usleep(2000);
}

static void streams(void)
{
    for (uint32_t stream = 0; stream < 200; stream++)
        run("cuLaunchKernel", (struct mock_work){.name = "brief", .stream = stream});
    uint64_t now = mock_now();
    for (uint32_t stream = 200; stream < 240; stream++)
        kernel("crowded", 0, stream, now + 100 * MS, now + 200 * MS);
    sleep_until(now + 200 * MS);
}

/* More work is under way than the tracer has buffers for. */
static void flood(void)
{
    run_kernels("brief", 1);
    usleep(300000);
    uint64_t now = mock_now();
    for (int i = 0; i < 400000; i++)
        kernel("endless", 0, 7, now, now + HOUR);
    SAY("endless", 400000);
}

static void killed(void)
{
    run_kernels("brief", 100);
    sleep(1);
    kernel("endless", 0, 7, mock_now(), mock_now() + HOUR);
    alarm(1);
    driver->call("cudaDeviceSynchronize_v3020", "cuCtxSynchronize", NULL, 60000000);
}

static void exits(void)
{
    run_kernels("brief", 10);
    exit(0);
}

static void brief(void)
{
    run_kernels("brief", 10);
}

static void ignore(void *unused, uint32_t domain, uint32_t id, const void *call)
{
    (void)unused, (void)domain, (void)id, (void)call;
}

static void subscribe_through(const char *library, const char *name)
{
    int (*subscribe)(void **, cupti_callback *, void *) = dlsym(dlopen(library, RTLD_LAZY), name);
    void *handle;
    SAY("subscribed", subscribe(&handle, ignore, NULL) == 0);
}

static void looks_up(void)
{
    brief();
    subscribe_through("libcupti.so.13", "cuptiSubscribe");
    brief();
}

static void imports(void)
{
    brief();
    subscribe_through("libprofiler.so", "start_profiler");
    brief();
}

static void load_driver(void)
{
    driver = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "mock_driver");
    was_initialised = driver->is_initialised;
    driver->init();
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"known", known},     {"order", order}, {"unrelated", unrelated},
                {"streams", streams}, {"flood", flood}, {"killed", killed},
                {"exits", exits},     {"brief", brief}, {"looks_up", looks_up},
                {"imports", imports}};
    if (getenv("MOCK_LOAD"))
        dlopen(getenv("MOCK_LOAD"), RTLD_NOW);
    if (argc > 2)
        load_driver();
    if (argc > 2 && strcmp(argv[2], "subscribed") == 0)
        subscribe_through("libcupti.so.13", "cuptiSubscribe");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1)
        setenv("MOCK_SWAP", "", 1);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcmp(ways[i].name, argv[1]) == 0) {
            if (!driver)
                load_driver();
            ways[i].run();
        }
    void *cupti = dlopen("libcupti.so.13", RTLD_LAZY | RTLD_NOLOAD);
    SAY("was_initialised", was_initialised);
    SAY("has_cupti", cupti != NULL);
    MPI_Finalize();
}
