"""The facts of the headers, as C sees them.

Clang reads the names and types, and a program that it builds from those prints sizes and values.
"""
import json
import pathlib
import re
from typing import Any, Iterator

from facts import Facts, Fault, parse, run

UNPROMISED = ("RK_VERSION_MINOR", "RK_VERSION_PATCH")

PROBE = r"""
#include <rookery.h>
#include <stdio.h>
#include <string.h>

static void show(const char *key, const void *value, size_t size) {
    printf("%s:", key);
    for (size_t at = 0; at < size; at += 8) {
        unsigned long long word = 0;
        memcpy(&word, (const char *)value + at, size - at < 8 ? size - at : 8);
        printf(" %#llx", word);
    }
    putchar('\n');
}

#define CONSTANT(key, name) { \
    static const __typeof__(name) value = name; \
    if (_Generic(value, char *: 1, const char *: 1, default: 0)) \
        printf("%s: \"%s\"\n", key, (const char *)&value); \
    else if (_Generic(value, int: 1, default: 0)) \
        printf("%s: %d\n", key, *(const int *)&value); \
    else \
        show(key, &value, sizeof value); \
}
"""

Node = dict[str, Any]


def children(node: Node, kind: str) -> list[Node]:
    return [child for child in node.get("inner", []) if child.get("kind") == kind]


def type_of(node: Node) -> str:
    """Releases of Clang differ in how they spell `bool`, and in a space before `[`."""
    return re.sub(r"\b_Bool\b", "bool", node["type"]["qualType"]).replace(" [", "[")


def printing(key: str, form: str, *values: str) -> str:
    arguments = ", ".join([json.dumps(f"{key}: {form}\n"), *values])
    return f"printf({arguments});"


def fields(record: Node, prefix: str = "") -> Iterator[tuple[str, Node]]:
    """The members, with those of an unnamed struct or union in its place."""
    inner = record
    for node in record.get("inner", []):
        if node["kind"] == "RecordDecl":
            inner = node
        elif node["kind"] == "FieldDecl" and re.search(r"\((unnamed|anonymous)", type_of(node)):
            yield from fields(inner, f"{prefix}{node['name']}." if "name" in node else prefix)
        elif node["kind"] == "FieldDecl":
            yield prefix + node["name"], node


def describe_declaration(node: Node) -> Iterator[str]:
    """The statements that print the facts of a declaration."""
    kind, name = node["kind"], node.get("name", "")
    if kind == "EnumDecl":
        for constant in children(node, "EnumConstantDecl"):
            if constant["name"].startswith("RK_"):
                yield printing(f"enumerator {constant['name']}",
                               f"%lld, in enum {name}" if name else "%lld",
                               f"(long long){constant['name']}")
    if not name.startswith("rk_"):
        return
    if kind == "EnumDecl":
        yield printing(f"enum {name}", "size %zu", f"sizeof(enum {name})")
    elif kind == "RecordDecl" and node.get("completeDefinition"):
        whole = f"{node['tagUsed']} {name}"
        yield printing(whole, "size %zu, alignment %zu", f"sizeof({whole})", f"_Alignof({whole})")
        for path, field in fields(node):
            if field.get("isBitfield"):
                raise Fault(f"{name}.{path} is a bit-field, which has no offset to record")
            yield printing(f"field {name}.{path}", f"offset %zu, size %zu, {type_of(field)}",
                           f"offsetof({whole}, {path})", f"sizeof((({whole} *)0)->{path})")
    elif kind == "TypedefDecl":
        if any(not part.get("ownedTagDecl", node)["name"] for part in node["inner"]):
            raise Fault(f"the type {name} needs a tag, by which to record its layout")
        yield printing(f"typedef {name}", type_of(node))
    elif kind in ("FunctionDecl", "VarDecl") and not (
            node.get("storageClass") == "static" or node.get("inline")):
        yield printing(f"{'function' if kind == 'FunctionDecl' else 'variable'} {name}",
                       type_of(node))
    elif kind == "FunctionDecl" and "__" not in name:
        yield printing(f"inline {name}", type_of(node))


def describe_macros(definitions: str) -> Iterator[str]:
    found = re.findall(r"^#define ((?:rk|RK)_(?!_)\w+)(\(.*?\))? ?(.*)", definitions, re.MULTILINE)
    for name, parameters, body in sorted(found):
        if parameters:
            yield printing(f"macro {name}", re.sub(r"\w+", "_", parameters).replace(",", ", "))
        elif not body or body.startswith("__attribute__") or name in UNPROMISED:
            yield printing(f"macro {name}", "defined")
        else:
            yield f'CONSTANT("constant {name}", {name})'


def read_headers(clang: list[str], scratch: pathlib.Path) -> Facts:
    include = "#include <rookery.h>\n"
    tree = json.loads(run(*clang, "-fsyntax-only", "-Xclang", "-ast-dump=json", "-xc", "-",
                          text=include))
    statements = [statement for node in tree["inner"] for statement in describe_declaration(node)]
    # This leaves out the macros of inline.h, which only stand in for functions.
    statements += describe_macros(run(*clang, "-U__OPTIMIZE__", "-E", "-dM", "-xc", "-",
                                      text=include))
    run(*clang, "-o", scratch / "probe", "-xc", "-",
        text=PROBE + "int main(void) {\n" + "\n".join(statements) + "\n}\n")
    return parse(run(scratch / "probe"))
