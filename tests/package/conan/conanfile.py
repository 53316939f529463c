"""Builds tests/package/consumer against the package that Conan has made, and runs it."""
# mypy: allow-subclassing-any, disable-error-code="import"
import io

from conan import ConanFile
from conan.tools.cmake import CMake, cmake_layout


class Consumer(ConanFile):
    settings = "os", "arch", "compiler", "build_type"
    generators = "CMakeDeps", "CMakeToolchain"

    def requirements(self) -> None:
        self.requires(self.tested_reference_str)

    def layout(self) -> None:
        cmake_layout(self, src_folder="../consumer")

    def build(self) -> None:
        cmake = CMake(self)
        erlang = self.dependencies["rookery"].options.erlang
        cmake.configure({"LIBRARIES": "rookery;erlang" if erlang else "rookery"})
        cmake.build()

    def check(self, program: str, expected: str) -> None:
        printed = io.StringIO()
        self.run(f"./{program}", stdout=printed, env="conanrun")
        assert printed.getvalue().strip() == expected, printed.getvalue()

    def test(self) -> None:
        self.check("with-rookery", "table file subprocess group snapshot")
        if self.dependencies["rookery"].options.erlang:
            self.run("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout - "
                     ">localhost.pem")
            self.check("with-erlang", "{tls,erlang}")
