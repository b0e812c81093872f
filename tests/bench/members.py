"""What each rank reads, writes, sends and holds in MPI_Finalize's merge, as the job grows."""
from bench import measure
from harness import job_merges

SIZES = [256, 1024, 4096]
ENDINGS = {"finished": False, "killed": True}


def counts_of(run):
    counts = job_merges.measure(run, "run", timeout=1800)
    measure.clear_scratch()
    return counts


def kilobytes(size):
    return f"{size / 1000:,.0f} kB"


def growth(ending):
    runs = [counts_of(job_merges.halo(size, killed=ENDINGS[ending])) for size in SIZES]
    rows = []
    for name in job_merges.MEASURES:
        for which in "largest", "total":
            values = [counts[name][which] for counts in runs]
            rows.append([f"{name}, {which}", *map(kilobytes, values),
                         f"{values[-1] / values[0]:.1f}"])
    measure.table(f"The members of a merge in the job: a halo exchange and collectives, {ending}",
                  ["64 ranks a host", *(f"{size:,} ranks" for size in SIZES),
                   f"growth, against {SIZES[-1] // SIZES[0]}"], *rows)


def barriers():
    rows = []
    for ending, killed in ENDINGS.items():
        counts = counts_of(job_merges.barriers(1024, killed=killed))
        sizes = (counts["journals"], counts["otf2"], counts["read"]["total"],
                 counts["written"]["total"])
        rows.append([ending, *map(kilobytes, sizes), f"{job_merges.io_ratio(counts):.1f}"])
    measure.table("64 barriers on 1,024 ranks, one member for each",
                  ["", "journals", "OTF2", "read", "written", "I/O over journals and OTF2"], *rows)


def members():
    for ending in ENDINGS:
        growth(ending)
    barriers()
