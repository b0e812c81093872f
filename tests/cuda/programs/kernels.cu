/*
 * Uses a GPU in the way that its first argument names, and prints what it knows of that: lines of
 * `RANK KEY VALUE`. With a second argument, CUDA starts before MPI does.
 */
#include <cuda_runtime.h>
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <vector>

static int rank;
static const long MS = 1000000;

#define CHECK(call) check(call, __LINE__)
#define SAY(key, value) printf("%d %s %.17g\n", rank, key, (double)(value)), fflush(stdout)
/* Also says on which line the call is. */
#define WAIT(function, ...) CHECK(function(__VA_ARGS__)), SAY(#function, __LINE__)

static void check(cudaError_t error, int line)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "line %d: %s\n", line, cudaGetErrorString(error));
        exit(1);
    }
}

static __device__ void spin(long nanoseconds)
{
    long began, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(began));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - began < nanoseconds);
}

#define SPINNING_KERNEL(name)                                                                      \
    extern "C" __global__ void name(long nanoseconds)                                              \
    {                                                                                              \
        spin(nanoseconds);                                                                         \
    }
SPINNING_KERNEL(timed)
SPINNING_KERNEL(in_graph)
SPINNING_KERNEL(brief)
SPINNING_KERNEL(endless)

namespace solver {
template <typename Number> __global__ void scale(Number *values, Number factor)
{
    values[blockIdx.x * blockDim.x + threadIdx.x] *= factor;
}
} // namespace solver

/* Each of a pair waits to see the other, which only kernels that run at once can. */
__global__ void meet(volatile int *flags, int own)
{
    flags[own] = 1;
    for (int i = 0; i < 2000 && !flags[!own]; i++)
        spin(MS);
    flags[2 + own] = flags[!own];
    spin(MS);
}

static void copy_and_scale(cudaStream_t stream)
{
    const size_t count = 1 << 18, bytes = count * sizeof(double);
    double *pinned, *values, *other;
    std::vector<double> result(count / 4);
    CHECK(cudaMallocHost(&pinned, bytes));
    CHECK(cudaMalloc(&values, bytes));
    CHECK(cudaMalloc(&other, bytes));
    for (size_t i = 0; i < count; i++)
        pinned[i] = i;
    CHECK(cudaMemsetAsync(other, 0, bytes, stream));
    CHECK(cudaMemcpyAsync(values, pinned, bytes, cudaMemcpyHostToDevice, stream));
    for (int i = 0; i < 3 + rank; i++)
        solver::scale<<<count / 256, 256, 0, stream>>>(values, 2.0);
    CHECK(cudaMemcpyAsync(other, values, bytes / 2, cudaMemcpyDeviceToDevice, stream));
    WAIT(cudaStreamSynchronize, stream);
    WAIT(cudaMemcpy, result.data(), other, bytes / 4, cudaMemcpyDeviceToHost);
    SAY("bytes", bytes), SAY("scalings", 3 + rank), SAY("result", result[1000]);
}

static void time_kernel(cudaStream_t stream)
{
    cudaEvent_t before, after;
    float milliseconds;
    CHECK(cudaEventCreate(&before));
    CHECK(cudaEventCreate(&after));
    cudaFuncAttributes loads_it;
    CHECK(cudaFuncGetAttributes(&loads_it, timed));
    CHECK(cudaEventRecord(before, stream));
    timed<<<1, 1, 0, stream>>>(100 * MS * (1 + rank));
    CHECK(cudaEventRecord(after, stream));
    WAIT(cudaEventSynchronize, after);
    CHECK(cudaEventElapsedTime(&milliseconds, before, after));
    SAY("spun_ns", 100 * MS * (1 + rank)), SAY("events_ns", milliseconds * MS);
}

static void run_graph(cudaStream_t stream)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 3; i++)
        in_graph<<<1, 1, 0, stream>>>(MS / 10);
    usleep(600000); /* the tracer's flushes must not spoil a capture */
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    for (int i = 0; i < 4; i++)
        CHECK(cudaGraphLaunch(executable, stream));
    SAY("in_graph", 3 * 4);
}

static void meet_on(cudaStream_t *streams)
{
    int *flags;
    CHECK(cudaHostAlloc(&flags, 4 * sizeof *flags, cudaHostAllocMapped));
    memset(flags, 0, 4 * sizeof *flags);
    for (int i = 0; i < 2; i++)
        meet<<<1, 1, 0, streams[i]>>>(flags, i);
    WAIT(cudaDeviceSynchronize);
    SAY("met", flags[2] && flags[3]);
}

static void known(void)
{
    cudaStream_t streams[2];
    cudaDeviceProp device;
    for (int i = 0; i < 2; i++)
        CHECK(cudaStreamCreate(&streams[i]));
    copy_and_scale(streams[0]);
    time_kernel(streams[0]);
    MPI_Barrier(MPI_COMM_WORLD);
    run_graph(streams[1]);
    meet_on(streams);
    brief<<<1, 1 << 20>>>(0);
    SAY("error", cudaGetLastError());
    CHECK(cudaGetDeviceProperties(&device, 0));
    printf("%d name %s\n%d uuid ", rank, device.name, rank);
    for (unsigned char byte : device.uuid.bytes)
        printf("%02x", byte);
    printf("\n");
}

/* Each kernel has an MPI call just before its launch, and one kind of wait after it. */
static void order(void)
{
    cudaStream_t stream;
    cudaEvent_t event;
    int *value, copy;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CHECK(cudaMalloc(&value, sizeof *value));
    for (int i = 0; i < 2000; i++) {
        MPI_Barrier(MPI_COMM_SELF);
        brief<<<1, 1, 0, i % 4 == 3 ? 0 : stream>>>(i % 5 * MS / 4);
        if (i % 4 == 2)
            CHECK(cudaEventRecord(event, stream));
        CHECK(i % 4 == 0   ? cudaDeviceSynchronize()
              : i % 4 == 1 ? cudaStreamSynchronize(stream)
              : i % 4 == 2 ? cudaEventSynchronize(event)
                           : cudaMemcpy(&copy, value, sizeof copy, cudaMemcpyDeviceToHost));
    }
    SAY("brief", 2000);
}

static void run_brief(int count, long nanoseconds = 0)
{
    for (int i = 0; i < count; i++)
        brief<<<1, 1>>>(nanoseconds);
    CHECK(cudaDeviceSynchronize());
}

static void killed(void)
{
    run_brief(1000);
    SAY("brief", 1000);
    sleep(1);
    endless<<<1, 1>>>(20000 * MS);
    alarm(2);
    WAIT(cudaDeviceSynchronize);
}

/* A forked child exits, the context is destroyed, and work is under way at the end. */
static void endings(void)
{
    run_brief(10);
    if (fork() == 0)
        exit(0);
    wait(NULL);
    run_brief(10);
    CHECK(cudaDeviceReset());
    for (int i = 0; i < 200; i++) {
        cudaStream_t stream;
        CHECK(cudaStreamCreate(&stream));
        brief<<<1, 1, 0, stream>>>(0);
        CHECK(cudaStreamSynchronize(stream));
        CHECK(cudaStreamDestroy(stream));
    }
    SAY("brief", 220);
    endless<<<1, 1>>>(1000 * MS);
}

static void ranges(void)
{
    nvtxRangePushA("step");
    run_brief(10, MS);
    nvtxRangePop();
    SAY("brief", 10);
}

static void exits(void)
{
    run_brief(10);
    SAY("brief", 10);
    exit(0);
}

/* The least of several rounds. */
static void measure(const char *key, int batches, int launches, long nanoseconds)
{
    double least = 1e9;
    for (int round = 0; round < 7; round++) {
        double began = MPI_Wtime();
        for (int i = 0; i < batches; i++)
            run_brief(launches, nanoseconds);
        least = fmin(least, MPI_Wtime() - began);
    }
    SAY(key, least * 1e9 / batches / launches);
}

static void cost(void)
{
    measure("launch_ns", 1, 30000, 0);
    measure("launch_and_wait_ns", 5000, 1, 0);
    measure("step_ns", 100, 10, MS / 10);
    SAY("brief", 7 * (30000 + 5000 + 1000));
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"known", known},     {"order", order}, {"killed", killed},
                {"endings", endings}, {"exits", exits}, {"cost", cost},
                {"ranges", ranges}};
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc > 2)
        CHECK(cudaFree(NULL));
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (const auto &way : ways)
        if (strcmp(way.name, argv[1]) == 0)
            way.run();
    MPI_Finalize();
}
