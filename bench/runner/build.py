"""Builds programs under build/bench/, through a Ninja file written for those chosen."""

import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import BENCH, BUILD, ROOT, BenchError, toolchains
from .catalog import COMPILED_SUFFIXES, RAMIE, Program

_RULES = """\
builddir = build/bench
rule compile
  command = $run
  description = BENCH $out
  depfile = $out.d
  deps = gcc
rule toolchain
  command = $run
  description = BENCH $out
"""
_COMPILERS = {".c": ("CC", "cc", "-std=gnu23"), ".cpp": ("CXX", "c++", "-std=gnu++23")}
_FLAGS = ["-O2", "-g", "-pthread", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror"]


def _always_linked(library: str) -> list[str]:
    """A library that only replaces libc's symbols is dropped by the default --as-needed."""
    return ["-Wl,--push-state,--no-as-needed", f"-l{library}", "-Wl,--pop-state"]


@dataclass(frozen=True)
class Linkage:
    """How Ramie's side is linked. Peers in C, C++ and Rust always get jemalloc."""

    static: bool
    jemalloc: bool

    @property
    def folder(self) -> str:
        return RAMIE + ("-static" if self.static else "") + ("" if self.jemalloc else "-libc")


def build(programs: list[Program], linkage: Linkage) -> dict[Path, Path]:
    """Brings the programs up to date, and returns the executable of each source."""
    executables = {}
    edges = {}
    for program in programs:
        source = program.source
        if source.suffix in COMPILED_SUFFIXES:
            folder = linkage.folder if program.runtime == RAMIE else program.runtime
            executables[source] = BUILD / "bench" / folder / source.stem
            edges[source] = _edge(program, executables[source], linkage)
        else:
            executables[source] = source

    with tempfile.NamedTemporaryFile("w", suffix=".ninja", encoding="utf-8") as plan:
        plan.write(_RULES + "".join(edges.values()))
        plan.flush()
        ninja = ["ninja", "-f", plan.name]
        if subprocess.run(ninja, cwd=ROOT, stdout=sys.stderr, check=False).returncode != 0:
            raise BenchError("the build failed")
    return executables


def _edge(program: Program, output: Path, linkage: Linkage) -> str:
    source = program.source
    rule = "toolchain"
    inputs = [source]
    if source.suffix == ".go":
        inputs += sorted(BENCH.glob("harness/*.go"))
        commands = [toolchains.go_command(source, output)]
    elif source.suffix == ".rs":
        inputs += sorted([*BENCH.glob("harness/*.rs"), *source.parent.glob("*/*.rs")])
        commands = toolchains.cargo_commands(program, output, _always_linked("jemalloc"))
    else:
        rule = "compile"
        if program.runtime == RAMIE and linkage.static:
            inputs.append(BUILD / "libramie.a")
        commands = [_compile_command(program, output, linkage)]

    paths = " ".join(str(path.relative_to(ROOT)) for path in inputs)
    run = " && ".join(map(shlex.join, commands)).replace("$", "$$")
    return f"build {output.relative_to(ROOT)}: {rule} {paths}\n  run = {run}\n"


def _compile_command(program: Program, output: Path, linkage: Linkage) -> list[str]:
    variable, compiler, standard = _COMPILERS[program.source.suffix]
    target = output.relative_to(ROOT)
    command = [*shlex.split(os.environ.get(variable) or compiler), standard, *_FLAGS]
    command += ["-MMD", "-MF", f"{target}.d", "-o", str(target)]
    command.append(str(program.source.relative_to(ROOT)))

    is_peer = program.runtime != RAMIE
    if is_peer or linkage.jemalloc:
        command += _always_linked("jemalloc")
    command += ["-O3", "-DNDEBUG"] if is_peer else _ramie_flags(program, linkage)
    packages = [name for name in program.libraries if not name.startswith(RAMIE)]
    return command + _pkg_config(packages) + program.flags


def _ramie_flags(program: Program, linkage: Linkage) -> list[str]:
    flags = ["-Iinclude", "-fstack-clash-protection", "-Lbuild", f"-Wl,-rpath,{BUILD}"]
    companions = [name for name in program.libraries if name.startswith(f"{RAMIE}-")]
    # A companion library loads libramie.so, so a static copy would be a second runtime.
    if linkage.static and not companions:
        return [*flags, "build/libramie.a", *_pkg_config(["hwloc"])]
    return [*flags, *(flag for name in companions for flag in _always_linked(name)), "-lramie"]


def _pkg_config(packages: list[str]) -> list[str]:
    if not packages:
        return []
    command = ["pkg-config", "--cflags", "--libs", *packages]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    if answer.returncode != 0:
        raise BenchError(answer.stderr.strip())
    return shlex.split(answer.stdout)
