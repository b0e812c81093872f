import os

from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

from spack.package import depends_on, license, requires, variant, version


class Mpitrace(AutotoolsPackage):
    """Traces an unmodified MPI job into OTF2, and says why it is slow or why it hangs."""

    # The tarball is taken from the current folder. It holds this file, so it has no checksum here.
    url = f"file://{os.getcwd()}/mpitrace-0.1.0.tar.gz"
    manual_download = True

    license("BSD-3-Clause")

    version("0.1.0")

    variant("mpi", default=True, description="Build the tracer, not only the offline commands")
    variant("papi", default=False, description="Accept PAPI's counter names", when="+mpi")

    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("cxx", type="build")  # for its run-time library, which demangles names
    depends_on("pkgconfig", type="build")
    depends_on("python@3.6:", type="build")

    depends_on("elfutils")
    depends_on("jansson")
    depends_on("otf2@3:")
    depends_on("zlib-api")
    depends_on("mpi", when="+mpi")
    depends_on("papi", when="+papi")

    def configure_args(self):
        spec = self.spec
        return [
            f"--with-mpi={spec['mpi'].mpicc}" if spec.satisfies("+mpi") else "--without-mpi",
            "--with-papi" if spec.satisfies("+papi") else "--without-papi",
            "--without-cmocka",
        ]
