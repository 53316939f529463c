"""The facts that only C++ sees: templates, overloads, and what macros make of C++'s own types.

The templates have internal names, but a linker keeps one copy of each for a whole program, whose
objects may come from the headers of several releases. So their forms are promised too.
"""
import json
import pathlib
import re
from typing import Iterator

from facts import PROGRAMS, Facts, Fault, parse, run
from headers import Node, children, type_of


def declarations(clang: list[str]) -> Iterator[Node]:
    """With a filter, Clang writes one JSON document for each declaration that matches."""
    text = run(*clang, "-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang",
               "-ast-dump-filter=rk_", "-xc++", "-", text="#include <rookery.h>\n")
    for start in re.finditer(r"^\{", text, re.MULTILINE):
        yield json.JSONDecoder().raw_decode(text, start.start())[0]


def parameters(template: Node) -> str:
    return ", ".join((type_of(node) if node["kind"].startswith("NonType") else "typename")
                     + "..." * node.get("isParameterPack", False)
                     for node in template["inner"] if node["kind"].endswith("ParmDecl"))


def members(record: Node) -> str:
    """The data members, which make up the layout."""
    return "; ".join(f"{type_of(node)} {node['name']}" for node in children(record, "FieldDecl"))


def describe(node: Node) -> Iterator[tuple[str, str]]:
    kind, name = node["kind"], node.get("name", "")
    if kind == "ClassTemplateDecl":
        record = children(node, "CXXRecordDecl")[0]
        yield f"template {name}<{parameters(node)}>", f"struct {{{members(record)}}}"
    elif kind == "ClassTemplateSpecializationDecl":
        arguments = ", ".join(map(type_of, children(node, "TemplateArgument")))
        yield f"template {name}<{arguments}>", f"struct {{{members(node)}}}"
    elif kind == "FunctionTemplateDecl":
        yield f"template {name}<{parameters(node)}>", type_of(children(node, "FunctionDecl")[0])
    elif kind == "FunctionDecl" and node.get("storageClass") != "static":
        if node.get("mangledName", name) == name:
            return
        if not node.get("inline"):
            raise Fault(f"{name} has C++ linkage in C++, where no program could link with it")
        result, _, arguments = type_of(node).partition("(")
        yield f"overload {name}({arguments}", result.strip()


def read_templates(clang: list[str]) -> Facts:
    return dict(fact for node in declarations(clang) for fact in describe(node))


def read_cxx_baked(clang: list[str], libraries: pathlib.Path, scratch: pathlib.Path) -> Facts:
    run(*clang, PROGRAMS / "baked_cxx.cpp", "-o", scratch / "baked_cxx",
        libraries / "librookery.so", f"-Wl,-rpath,{libraries}")
    return parse(run(scratch / "baked_cxx"))
