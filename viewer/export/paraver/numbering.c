#include "viewer/export/paraver/numbering.h"

#include <string.h>

struct known_call {
    const char *name;
    uint32_t value;
};

// clang-format off
static const struct known_call point_to_point[] = {
    {"Send", 1}, {"Recv", 2}, {"Isend", 3}, {"Irecv", 4}, {"Wait", 5}, {"Waitall", 6},
    {"Bsend", 33}, {"Ssend", 34}, {"Rsend", 35}, {"Ibsend", 36}, {"Issend", 37}, {"Irsend", 38},
    {"Cancel", 40}, {"Sendrecv", 41}, {"Sendrecv_replace", 42}, {"Waitany", 59}, {"Waitsome", 60},
    {"Probe", 61}, {"Iprobe", 62}, {"Bsend_init", 112}, {"Recv_init", 116}, {"Send_init", 117},
    {"Rsend_init", 121}, {"Ssend_init", 122}, {"Mprobe", 190}, {"Improbe", 191}, {"Mrecv", 192},
    {"Imrecv", 193}, {0},
};

static const struct known_call collective[] = {
    {"Bcast", 7}, {"Barrier", 8}, {"Reduce", 9}, {"Allreduce", 10}, {"Alltoall", 11},
    {"Alltoallv", 12}, {"Gather", 13}, {"Gatherv", 14}, {"Scatter", 15}, {"Scatterv", 16},
    {"Allgather", 17}, {"Allgatherv", 18}, {"Scan", 30}, {"Reduce_scatter", 80}, {"Ireduce", 154},
    {"Iallreduce", 155}, {"Ibarrier", 156}, {"Ibcast", 157}, {"Ialltoall", 158},
    {"Ialltoallv", 159}, {"Iallgather", 160}, {"Iallgatherv", 161}, {"Igather", 162},
    {"Igatherv", 163}, {"Iscatter", 164}, {"Iscatterv", 165}, {"Ireduce_scatter", 166},
    {"Iscan", 167}, {"Reduce_scatter_block", 168}, {"Ireduce_scatter_block", 169},
    {"Alltoallw", 170}, {"Ialltoallw", 171}, {"Neighbor_allgather", 174},
    {"Ineighbor_allgather", 175}, {"Neighbor_allgatherv", 176}, {"Ineighbor_allgatherv", 177},
    {"Neighbor_alltoall", 178}, {"Ineighbor_alltoall", 179}, {"Neighbor_alltoallv", 180},
    {"Ineighbor_alltoallv", 181}, {"Neighbor_alltoallw", 182}, {"Ineighbor_alltoallw", 183},
    {"Exscan", 214}, {"Iexscan", 215}, {0},
};

static const struct known_call other[] = {
    {"Comm_rank", 19}, {"Comm_size", 20}, {"Comm_create", 21}, {"Comm_dup", 22}, {"Comm_split", 23},
    {"Comm_group", 24}, {"Comm_free", 25}, {"Comm_remote_group", 26}, {"Comm_remote_size", 27},
    {"Comm_test_inter", 28}, {"Comm_compare", 29}, {"Init", 31}, {"Finalize", 32}, {"Test", 39},
    {"Cart_create", 43}, {"Cart_shift", 44}, {"Cart_coords", 45}, {"Cart_get", 46},
    {"Cart_map", 47}, {"Cart_rank", 48}, {"Cart_sub", 49}, {"Cartdim_get", 50}, {"Dims_create", 51},
    {"Graph_get", 52}, {"Graph_map", 53}, {"Graph_create", 54}, {"Graph_neighbors", 55},
    {"Graphdims_get", 56}, {"Graph_neighbors_count", 57}, {"Topo_test", 58}, {"Pack", 76},
    {"Unpack", 77}, {"Op_create", 78}, {"Op_free", 79}, {"Attr_delete", 81}, {"Attr_get", 82},
    {"Attr_put", 83}, {"Group_difference", 84}, {"Group_excl", 85}, {"Group_free", 86},
    {"Group_incl", 87}, {"Group_intersection", 88}, {"Group_rank", 89}, {"Group_range_excl", 90},
    {"Group_range_incl", 91}, {"Group_size", 92}, {"Group_translate_ranks", 93},
    {"Group_union", 94}, {"Group_compare", 95}, {"Intercomm_create", 96}, {"Intercomm_merge", 97},
    {"Keyval_free", 98}, {"Keyval_create", 99}, {"Abort", 100}, {"Error_class", 101},
    {"Errhandler_create", 102}, {"Errhandler_free", 103}, {"Errhandler_get", 104},
    {"Error_string", 105}, {"Errhandler_set", 106}, {"Get_processor_name", 107},
    {"Initialized", 108}, {"Wtick", 109}, {"Wtime", 110}, {"Address", 111}, {"Buffer_attach", 113},
    {"Buffer_detach", 114}, {"Request_free", 115}, {"Get_count", 118}, {"Get_elements", 119},
    {"Pack_size", 120}, {"Start", 123}, {"Startall", 124}, {"Testall", 125}, {"Testany", 126},
    {"Test_cancelled", 127}, {"Testsome", 128}, {"Type_commit", 129}, {"Type_contiguous", 130},
    {"Type_extent", 131}, {"Type_free", 132}, {"Type_hindexed", 133}, {"Type_hvector", 134},
    {"Type_indexed", 135}, {"Type_lb", 136}, {"Type_size", 137}, {"Type_struct", 138},
    {"Type_ub", 139}, {"Type_vector", 140}, {"Comm_spawn", 151}, {"Comm_spawn_multiple", 152},
    {"Request_get_status", 153}, {"Dist_graph_create", 173}, {"Comm_split_type", 194},
    {"Comm_dup_with_info", 211}, {"Dist_graph_create_adjacent", 212}, {"Comm_create_group", 213},
    {0},
};

static const struct known_call one_sided[] = {
    {"Win_create", 63}, {"Win_free", 64}, {"Put", 65}, {"Get", 66}, {"Accumulate", 67},
    {"Win_fence", 68}, {"Win_complete", 69}, {"Win_start", 70}, {"Win_post", 71}, {"Win_wait", 72},
    {"Win_test", 73}, {"Win_lock", 74}, {"Win_unlock", 75}, {"Get_accumulate", 172},
    {"Fetch_and_op", 184}, {"Compare_and_swap", 185}, {"Win_flush", 186}, {"Win_flush_all", 187},
    {"Win_flush_local", 188}, {"Win_flush_local_all", 189}, {0},
};

static const struct known_call io[] = {
    {"File_open", 141}, {"File_close", 142}, {"File_read", 143}, {"File_read_all", 144},
    {"File_write", 145}, {"File_write_all", 146}, {"File_read_at", 147}, {"File_read_at_all", 148},
    {"File_write_at", 149}, {"File_write_at_all", 150}, {"File_write_all_begin", 195},
    {"File_write_all_end", 196}, {"File_read_all_begin", 197}, {"File_read_all_end", 198},
    {"File_write_at_all_begin", 199}, {"File_write_at_all_end", 200},
    {"File_read_at_all_begin", 201}, {"File_read_at_all_end", 202}, {"File_read_ordered", 203},
    {"File_read_ordered_begin", 204}, {"File_read_ordered_end", 205}, {"File_read_shared", 206},
    {"File_write_ordered", 207}, {"File_write_ordered_begin", 208}, {"File_write_ordered_end", 209},
    {"File_write_shared", 210}, {0},
};

static const struct known_call device_calls[] = {
    {"cudaLaunch", 1}, {"cudaMemcpy", 3}, {"cudaDeviceSynchronize", 4},
    {"cudaStreamSynchronize", 5}, {"cudaMemcpyAsync", 7}, {"cudaMalloc", 11}, {"cudaFree", 13},
    {"cudaMemcpyToSymbol", 25}, {"cudaMemcpyFromSymbol", 26}, {"cudaMemset", 34},
    {"cudaMemsetAsync", 35}, {"cudaEventRecord", 36}, {"cudaEventSynchronize", 37}, {0},
};

/* PAPI's presets, in the order of their codes. */
static const char *const presets[] = {
    "L1_DCM", "L1_ICM", "L2_DCM", "L2_ICM", "L3_DCM", "L3_ICM", "L1_TCM", "L2_TCM", "L3_TCM",
    "CA_SNP", "CA_SHR", "CA_CLN", "CA_INV", "CA_ITV", "L3_LDM", "L3_STM", "BRU_IDL", "FXU_IDL",
    "FPU_IDL", "LSU_IDL", "TLB_DM", "TLB_IM", "TLB_TL", "L1_LDM", "L1_STM", "L2_LDM", "L2_STM",
    "BTAC_M", "PRF_DM", "L3_DCH", "TLB_SD", "CSR_FAL", "CSR_SUC", "CSR_TOT", "MEM_SCY", "MEM_RCY",
    "MEM_WCY", "STL_ICY", "FUL_ICY", "STL_CCY", "FUL_CCY", "HW_INT", "BR_UCN", "BR_CN", "BR_TKN",
    "BR_NTK", "BR_MSP", "BR_PRC", "FMA_INS", "TOT_IIS", "TOT_INS", "INT_INS", "FP_INS", "LD_INS",
    "SR_INS", "BR_INS", "VEC_INS", "RES_STL", "FP_STAL", "TOT_CYC", "LST_INS", "SYC_INS", "L1_DCH",
    "L2_DCH", "L1_DCA", "L2_DCA", "L3_DCA", "L1_DCR", "L2_DCR", "L3_DCR", "L1_DCW", "L2_DCW",
    "L3_DCW", "L1_ICH", "L2_ICH", "L3_ICH", "L1_ICA", "L2_ICA", "L3_ICA", "L1_ICR", "L2_ICR",
    "L3_ICR", "L1_ICW", "L2_ICW", "L3_ICW", "L1_TCH", "L2_TCH", "L3_TCH", "L1_TCA", "L2_TCA",
    "L3_TCA", "L1_TCR", "L2_TCR", "L3_TCR", "L1_TCW", "L2_TCW", "L3_TCW", "FML_INS", "FAD_INS",
    "FDV_INS", "FSQ_INS", "FNV_INS", "FP_OPS", "SP_OPS", "DP_OPS", "VEC_SP", "VEC_DP", "REF_CYC",
};
// clang-format on

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Large-count forms share their function's number, and MPI_Init_thread that of MPI_Init. */
static bool is_form_of(const char *name, const char *known)
{
    if (!starts_with(name, known))
        return false;
    const char *rest = name + strlen(known);
    return !*rest || strcmp(rest, "_c") == 0 || strcmp(rest, "_thread") == 0;
}

static enum prv_state state_of_message_call(unsigned traits)
{
    bool immediate = traits & TRAIT_MAKES_REQUEST;
    if (traits & TRAIT_SENDS)
        return immediate                 ? STATE_IMMEDIATE_SEND
               : traits & TRAIT_RECEIVES ? STATE_SEND_RECEIVE
                                         : STATE_SEND;
    if (traits & TRAIT_RECEIVES)
        return immediate ? STATE_IMMEDIATE_RECEIVE : STATE_RECEIVE;
    return STATE_OTHER;
}

static enum prv_state state_of_one_sided_call(unsigned traits)
{
    return traits & TRAIT_CLOSES_EXPOSURE                   ? STATE_WAIT
           : traits & (TRAIT_ACCESSES_WINDOW | TRAIT_FENCE) ? STATE_TRANSFER
                                                            : STATE_OTHER;
}

static struct call_number number_by_group(const struct region *function)
{
    switch (function->group) {
    case GROUP_POINT_TO_POINT:
        return (struct call_number){TYPE_POINT_TO_POINT,
                                    .state = state_of_message_call(function->traits)};
    case GROUP_WAIT:
    case GROUP_TEST:
        return (struct call_number){TYPE_POINT_TO_POINT, .state = STATE_WAIT};
    case GROUP_PROBE:
    case GROUP_IPROBE:
        return (struct call_number){TYPE_POINT_TO_POINT, .state = STATE_PROBE};
    case GROUP_COLLECTIVE:
    case GROUP_NEIGHBOURHOOD:
        return (struct call_number){TYPE_COLLECTIVE, .state = STATE_COLLECTIVE};
    case GROUP_ONE_SIDED:
        return (struct call_number){TYPE_ONE_SIDED,
                                    .state = state_of_one_sided_call(function->traits)};
    case GROUP_FILE:
        return (struct call_number){TYPE_IO, .state = STATE_IO};
    default:
        return (struct call_number){TYPE_OTHER, .state = STATE_OTHER};
    }
}

static struct call_number number_of_device_call(const struct region *function, uint32_t region)
{
    struct call_number number = {TYPE_DEVICE_CALL, FIRST_OWN_CALL + region,
                                 .state = strstr(function->name, "Memcpy") ? STATE_TRANSFER
                                                                           : STATE_SYNCHRONIZATION};
    const char *name = strcmp(function->name, "cudaLaunchKernel") ? function->name : "cudaLaunch";
    for (const struct known_call *known = device_calls; known->name; known++)
        if (strcmp(name, known->name) == 0)
            return (struct call_number){number.type, known->value, number.state, known->name};
    return number;
}

struct call_number numbering_of_call(const struct definitions *defs, uint32_t region)
{
    static const struct known_call *const by_type[] = {point_to_point, collective, other, one_sided,
                                                       io};
    const struct region *function = &defs->regions.items[region];
    if (function->kind == REGION_DEVICE_WAIT || function->kind == REGION_DEVICE_CALL)
        return number_of_device_call(function, region);
    if (function->kind != REGION_MPI)
        return (struct call_number){.state = STATE_TRACING_OFF};
    const char *name = function->name +
                       (starts_with(function->name, FUNCTION_PREFIX) ? strlen(FUNCTION_PREFIX) : 0);
    struct call_number number = number_by_group(function);
    number.value = FIRST_OWN_CALL + region;
    for (size_t i = 0; i < COUNT_OF(by_type); i++)
        for (const struct known_call *known = by_type[i]; known->name; known++)
            if (is_form_of(name, known->name))
                return (struct call_number){TYPE_POINT_TO_POINT + i, known->value, number.state,
                                            known->name};
    return number;
}

/* Extrae counts OpenMP's lock routines among the named critical sections. */
enum prv_event_type numbering_of_wait(const struct region *wait)
{
    if (wait->kind == REGION_LOCK_WAIT)
        return starts_with(wait->name, "omp_") ? TYPE_NAMED_LOCK : TYPE_UNNAMED_LOCK;
    return starts_with(wait->name, "!$omp task") ? TYPE_TASKWAIT : TYPE_BARRIER;
}

uint32_t numbering_of_metric(const struct definitions *defs, uint32_t metric)
{
    const char *name = defs->metrics.items[metric].name;
    for (size_t i = 0; starts_with(name, "PAPI_") && i < COUNT_OF(presets); i++)
        if (strcmp(name + strlen("PAPI_"), presets[i]) == 0)
            return TYPE_PRESET_COUNTER + i;
    return TYPE_OTHER_COUNTER + metric;
}
