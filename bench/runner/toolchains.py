"""Provides the compilers of the Go and Rust peers."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from . import BENCH, BUILD, CACHE, BenchError
from .catalog import Program

GO_VERSION = (1, 25)
DEBIAN_CRATES = "/usr/share/cargo/registry"


def _is_current_go(go: str) -> bool:
    output = subprocess.run([go, "version"], capture_output=True, text=True, check=False).stdout
    version = re.search(r"go(\d+)\.(\d+)", output)
    return version is not None and (int(version[1]), int(version[2])) >= GO_VERSION


def find_go() -> str:
    """A current Go: the PATH's, else the cache's, which is installed on first use."""
    prefix = CACHE / "go"
    cached = str(prefix / "bin" / "go")
    for candidate in (shutil.which("go"), shutil.which(cached)):
        if candidate and _is_current_go(candidate):
            return candidate

    version = ".".join(map(str, GO_VERSION))
    if not shutil.which("micromamba"):
        raise BenchError(
            f"the Go peers need Go {version} or later. Put it on the PATH, or install micromamba, "
            "with which this command fetches it; --peers or --alone leaves Go out"
        )
    print(f"bench: installing Go in {prefix}", file=sys.stderr)
    install = ["micromamba", "create", "-qy", "-p", str(prefix), "--override-channels"]
    install += ["-c", "conda-forge", f"go-nocgo>={version}"]
    if subprocess.run(install, stdout=sys.stderr, check=False).returncode != 0:
        raise BenchError(f"micromamba could not install Go; put Go {version} or later on the PATH")
    return cached


def go_command(source: Path, output: Path) -> list[str]:
    settings = [f"GOCACHE={CACHE / 'go-build'}", "GOTOOLCHAIN=local", "CGO_ENABLED=0"]
    return ["env", *settings, find_go(), "build", "-C", str(BENCH), "-o", str(output), str(source)]


def cargo_commands(program: Program, output: Path, link_flags: list[str]) -> list[list[str]]:
    """Writes a manifest for one Rust program, and returns the commands that build `output`."""
    # Checkouts share cargo's target folder, in which executables are told apart by name alone.
    name = f"{output.name}-{hashlib.sha256(bytes(output)).hexdigest()[:12]}"
    manifest = BUILD / "bench" / "manifests" / name / "Cargo.toml"
    text = _manifest(name, program)
    if not manifest.exists() or manifest.read_text(encoding="utf-8") != text:
        manifest.parent.mkdir(parents=True, exist_ok=True)
        manifest.write_text(text, encoding="utf-8")

    target = CACHE / "cargo"
    cargo = ["cargo", "rustc", "--quiet", "--release", "--offline", "--bin", name]
    cargo += ["--manifest-path", str(manifest), "--target-dir", str(target)]
    cargo += ["--config", 'source.crates-io.replace-with="debian"']
    cargo += ["--config", f'source.debian.directory="{DEBIAN_CRATES}"']
    cargo += ["--", *(f"-Clink-arg={flag}" for flag in link_flags), *program.flags]
    # Debian's folder decides the versions, and a lock file would not survive its upgrade.
    unlock = ["rm", "-f", str(manifest.with_suffix(".lock"))]
    return [unlock, cargo, ["cp", str(target / "release" / name), str(output)]]


def _manifest(name: str, program: Program) -> str:
    dependencies = ""
    for crate in program.crates:
        crate_name, *features = crate.split("+")
        dependencies += f'{crate_name} = {{ version = "*", features = {json.dumps(features)} }}\n'
    return f"""\
[package]
name = "{name}"
version = "0.0.0"
edition = "2021"

[lib]
name = "harness"
path = {json.dumps(str(BENCH / "harness" / "harness.rs"), ensure_ascii=False)}

[[bin]]
name = "{name}"
path = {json.dumps(str(program.source), ensure_ascii=False)}

[profile.release]
lto = true
codegen-units = 1
panic = "abort"

[workspace]

[dependencies]
{dependencies}"""
