AC_INIT([mpitrace], [0.1.0])
AC_CONFIG_AUX_DIR([m4/aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
# Copying a release changes the order of its files' times, which must not call for Autotools.
AS_IF([test -f "$srcdir/.release"], [: "${enable_maintainer_mode=no}"])
AM_MAINTAINER_MODE([enable])

AC_PROG_CC
AM_PROG_AS
AM_PROG_AR
AC_PROG_RANLIB
AC_PATH_PROG([PYTHON], [python3])
AS_IF([test -z "$PYTHON"], [AC_MSG_ERROR([python3 was not found. Install python3.])])
AC_ARG_VAR([TEST_PYTHON], [the Python that has pytest and otf2, for make check])
: "${TEST_PYTHON:=/usr/bin/python3}"

# Before 2.34, glibc has this in a library of its own.
AC_SEARCH_LIBS([dlopen], [dl])
MPITRACE_REQUIRE([OTF2], [otf2 >= 3.0], [OTF2 3.0 or later], [libopen-trace-format2-dev])
MPITRACE_REQUIRE([ZLIB], [zlib], [zlib], [zlib1g-dev])
MPITRACE_REQUIRE([LIBDW], [libdw], [elfutils' libdw], [libdw-dev])
MPITRACE_RPATH([ISOLATED_RPATH], [$OTF2_LIBS $LIBDW_LIBS $ZLIB_LIBS], [otf2 libdw zlib])
# The static library spares every rank the loading of libstdc++.
AC_CHECK_LIB([supc++], [__cxa_demangle], [DEMANGLE_LIBS="-lsupc++ -Wl,--exclude-libs,libsupc++.a"],
    [AC_CHECK_LIB([stdc++], [__cxa_demangle], [DEMANGLE_LIBS=-lstdc++],
        [AC_MSG_ERROR([the C++ run-time library, which makes C++ names readable, was not found. Install g++.])])])
AC_SUBST([DEMANGLE_LIBS])
MPITRACE_REQUIRE([JANSSON], [jansson], [Jansson], [libjansson-dev])
# The tracer loads PAPI on demand, and the form of its soname changes between versions.
MPITRACE_OPTIONAL([PAPI], [papi], [libpapi-dev],
    [MPITRACE_SONAME([PAPI], [papi], [PAPI_library_init])
     test -n "$soname" || have_PAPI="no (its shared library cannot be linked)"])
PKG_CHECK_VAR([PAPI_LIBDIR], [papi], [libdir])
AC_DEFINE_UNQUOTED([PAPI_LIBDIR], ["$PAPI_LIBDIR"], [Where the tracer first looks for PAPI.])
MPITRACE_OPTIONAL([CMOCKA], [cmocka], [libcmocka-dev])
MPITRACE_FIND_MPIS

# The wrappers of frequent calls take in helpers from other files, which saves a tenth of their cost.
AC_CACHE_CHECK([whether $CC can optimise at link time], [mpitrace_cv_lto],
    [saved_CFLAGS=$CFLAGS CFLAGS="$CFLAGS -flto=auto"
     AC_LINK_IFELSE([AC_LANG_PROGRAM()], [mpitrace_cv_lto=yes], [mpitrace_cv_lto=no])
     CFLAGS=$saved_CFLAGS])
AS_IF([test $mpitrace_cv_lto = yes], [AC_SUBST([LTO_CFLAGS], [-flto=auto])])

# Older versions of gcc forget that an initializer names its fields, if it holds a compound literal.
AC_CACHE_CHECK([whether $CC warns of fields that are left out on purpose], [mpitrace_cv_field_warnings],
    [saved_CFLAGS=$CFLAGS CFLAGS="$CFLAGS -Werror=missing-field-initializers"
     AC_COMPILE_IFELSE([AC_LANG_SOURCE([[struct { int *a, b; } s = {.a = (int[]){1}};]])],
        [mpitrace_cv_field_warnings=no], [mpitrace_cv_field_warnings=yes])
     CFLAGS=$saved_CFLAGS])
AS_IF([test $mpitrace_cv_field_warnings = yes],
    [AC_SUBST([WARNING_CFLAGS], [-Wno-missing-field-initializers])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([mpitrace $VERSION will be installed in $prefix
  MPICH family:        ${MPICH_MPICC:-no (install libmpich-dev, or give --with-mpi)}
  Open MPI:            ${OPENMPI_MPICC:-no (install libopenmpi-dev, or give --with-mpi)}
  MPI 5 standard ABI:  ${MPIABI_MPICC:-no (give --with-mpi=mpicc_abi)}
  PAPI counters:       $have_PAPI
  unit tests, cmocka:  $have_CMOCKA])
