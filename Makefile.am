ACLOCAL_AMFLAGS = -I m4
ARFLAGS = cr

# Everything is position-independent and hidden: the same objects go into the commands and into
# the libraries that run inside a job.
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_builddir) \
    $(OTF2_CFLAGS) $(ZLIB_CFLAGS) $(LIBDW_CFLAGS) $(JANSSON_CFLAGS) $(PAPI_CFLAGS)
AM_CFLAGS = -std=c11 -Wall -Wextra -fPIC -fvisibility=hidden -pthread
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
EXTRA_DIST = LICENSE README.md bootstrap docs examples

include trace/base/base.am
include viewer/cli/cli.am
include trace/merge/merge.am
include trace/analysis/analysis.am
include viewer/report/report.am
include trace/analysis/profile/profile.am
include viewer/view/view.am
include viewer/export/export.am
include pmpi/inside/inside.am
include pmpi/pmpi.am
include tests/tests.am
