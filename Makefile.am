ACLOCAL_AMFLAGS = -I m4
ARFLAGS = cr

# Everything is position-independent and hidden: the same objects go into the commands and into
# the libraries that run inside a job.
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_builddir) \
    $(OTF2_CFLAGS) $(ZLIB_CFLAGS) $(LIBDW_CFLAGS) $(JANSSON_CFLAGS) $(PAPI_CFLAGS)
AM_CFLAGS = -std=c11 -Wall -Wextra $(WARNING_CFLAGS) -fPIC -fvisibility=hidden -pthread
AM_LDFLAGS = -pthread -Wl,--as-needed
LINK_SHARED = $(AM_LDFLAGS) -shared

# Shared objects are linked as programs, which needs no libtool and keeps the install movable.
moduledir = $(libdir)/mpitrace
LIB_FROM_BIN = $(shell realpath -ms --relative-to=$(bindir) $(libdir))

bin_PROGRAMS =
module_PROGRAMS =
noinst_LIBRARIES =
check_PROGRAMS =
dist_man_MANS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE README.md bootstrap docs examples m4/mpi_flags.py

# The libraries of trace/ in the order of linking: each uses only those after it.
MERGE_LIBS = libfolder.a libmerge.a libotf2io.a libsymbols.a libjournal.a libtotals.a \
    librules.a libteam.a libbase.a $(OTF2_LIBS) $(LIBDW_LIBS) $(ZLIB_LIBS) $(DEMANGLE_LIBS)
TRACE_LIBS = libdiagnosis.a libanalysis.a libread.a libmodel.a $(MERGE_LIBS) $(JANSSON_LIBS) -lm

include trace/base/base.am
include trace/team/team.am
include trace/rules/rules.am
include trace/journal/journal.am
include trace/symbols/symbols.am
include trace/otf2/otf2.am
include trace/merge/merge.am
include trace/folder/folder.am
include trace/model/model.am
include trace/read/read.am
include trace/analysis/analysis.am
include trace/diagnosis/diagnosis.am
include viewer/cli/cli.am
include viewer/printer/printer.am
include viewer/remarks/remarks.am
include viewer/sections/sections.am
include viewer/web/web.am
include viewer/merge/merge.am
include viewer/report/report.am
include viewer/view/view.am
include viewer/export/export.am
include viewer/shell/shell.am
include pmpi/include/include.am
include pmpi/launcher/launcher.am
include pmpi/generate/generate.am
include pmpi/guest/guest.am
include pmpi/isolated/isolated.am
include pmpi/front/front.am
include pmpi/annotations/annotations.am
include pmpi/budget/budget.am
include pmpi/record/record.am
include pmpi/sources/sources.am
include pmpi/mpi/mpi.am
include pmpi/job/job.am
include pmpi/backend/backend.am
include tests/tests.am
