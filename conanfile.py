"""The recipe for Conan 2; see docs/building.md."""
# Conan has no type stubs, and the linter's Python does not have Conan.
# mypy: allow-subclassing-any, disable-error-code="import"
import pathlib
import re
from typing import Any

from conan import ConanFile
from conan.errors import ConanException, ConanInvalidConfiguration
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout
from conan.tools.files import copy


class Rookery(ConanFile):
    name = "rookery"
    description = "Erlang's process model as a C library"
    package_type = "library"
    languages = "C"
    settings: Any = "os", "arch", "compiler", "build_type"
    options: Any = {"shared": [True, False], "erlang": [True, False]}
    default_options = {"shared": False, "erlang": False}
    options_description = {
        "erlang": "Also librookery-tls and librookery-erlang, on the system's OpenSSL and zlib"}
    exports_sources = "CMakeLists.txt", "cmake/*", "include/*", "src/*"
    test_package_folder = "tests/package/conan"

    def set_version(self) -> None:
        header = pathlib.Path(self.recipe_folder, "include/rookery/base.h").read_text()
        self.version = ".".join(re.findall(r"#define RK_VERSION_[A-Z]+ (\d+)", header))

    def validate(self) -> None:
        if self.settings.os != "Linux" or self.settings.arch not in ("x86_64", "armv8"):
            raise ConanInvalidConfiguration("Rookery runs on Linux, on x86-64 and AArch64")

    def layout(self) -> None:
        cmake_layout(self)

    def generate(self) -> None:
        toolchain = CMakeToolchain(self)
        toolchain.cache_variables.update(
            ROOKERY_PARTS=bool(self.options.erlang), ROOKERY_WITH_MPI=False, ROOKERY_PROGRAMS=False,
            ROOKERY_TESTS=False, ROOKERY_INSTALL=False)
        toolchain.generate()

    def build(self) -> None:
        """Builds the standard variety alone, where CMake's own rules would install all three."""
        cmake = CMake(self)
        cmake.configure()
        if self.options.erlang and not pathlib.Path(self.build_folder, "erlang.map").exists():
            raise ConanException("the option erlang needs pkg-config to find OpenSSL 3 and zlib")
        library = "rookery-erlang" if self.options.erlang else "rookery"
        cmake.build(target=library if self.options.shared else f"{library}-static")

    def package(self) -> None:
        for pattern, source in (("include/*.h", self.source_folder),
                                ("lib/librookery*", self.build_folder)):
            copy(self, pattern, source, self.package_folder)

    def package_info(self) -> None:
        self.cpp_info.set_property("cmake_target_name", "rookery::all")
        self.cpp_info.set_property("pkg_config_name", "rookery-all")
        self.add_component("rookery", [], ["m", "dl", "pthread"])
        core = self.cpp_info.components["rookery"]
        core.cflags = core.cxxflags = ["-fstack-clash-protection"]
        core.exelinkflags = core.sharedlinkflags = ["-Wl,--eh-frame-hdr"]
        if self.options.erlang:
            self.add_component("tls", ["rookery"], ["ssl", "crypto"])
            self.add_component("erlang", ["tls"], ["ssl", "crypto", "z"])

    def add_component(self, name: str, requires: list[str], system_libs: list[str]) -> None:
        """Its names for CMake and pkg-config are those of an installed Rookery."""
        library = name if name == "rookery" else f"rookery-{name}"
        component = self.cpp_info.components[name]
        component.libs, component.requires, component.system_libs = [library], requires, system_libs
        component.set_property("cmake_target_name", f"rookery::{name}")
        component.set_property("pkg_config_name", library)
