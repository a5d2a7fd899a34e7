"""What `cmake --install` and the Debian package hold, used from outside the project."""

import os
import re
import shutil
import subprocess

import pytest
from samples import EXAMPLE, ROOT, code_blocks

EMBED = ROOT / "docs/examples/embed.c"


def output(*arguments, **options):
    return subprocess.check_output(arguments, text=True, **options)


@pytest.fixture(scope="module")
def prefix(tosa_jit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output("cmake", "--install", tosa_jit.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def lib(prefix):
    return next(prefix.rglob("libtosa_jit.a")).parent


def assert_embeds(program, lib):
    shown = output(program, EXAMPLE / "graph.json", env=os.environ | {"LD_LIBRARY_PATH": str(lib)})
    assert shown == "edges: 0 75 75 0\n"


@pytest.mark.parametrize("target", ["tosa_jit", "tosa_jit_static"])
def test_find_package(prefix, lib, tmp_path, target):
    (project,) = code_blocks("docs/embedding.md", "cmake")
    (tmp_path / "CMakeLists.txt").write_text(project.replace("TosaJit::tosa_jit", f"TosaJit::{target}"))
    shutil.copy(EMBED, tmp_path)
    output("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", tmp_path / "build")
    assert_embeds(tmp_path / "build/embed", lib)


def test_pkg_config_from_c_and_cxx(lib, tmp_path):
    flags = output("pkg-config", "--cflags", "--libs", lib / "pkgconfig/tosa-jit.pc").split()
    strict = "-Wall", "-Wextra", "-Wpedantic", "-Werror"
    for compiler, standard, source in (
        ("cc", "c99", EMBED),
        ("c++", "c++11", ROOT / "docs/examples/embed.cpp"),
    ):
        output(compiler, f"-std={standard}", *strict, source, *flags, "-o", tmp_path / compiler)
        assert_embeds(tmp_path / compiler, lib)


def test_libraries_export_only_the_header_s_names(prefix, lib):
    header = re.sub(r"(?m)^#.*", "", (prefix / "include/tosa_jit.h").read_text())
    declared = set(re.findall(r"TJ_API[^;(]*?(tj_\w+)\(", header))
    assert set(output("nm", "-Dj", "--defined-only", lib / "libtosa_jit.so").split()) == declared
    assert set(output("nm", "-gj", "--defined-only", lib / "libtosa_jit.a").split()) == declared


def test_manual_page_has_every_subcommand(prefix):
    page = (prefix / "share/man/man1/tosa-jit.1").read_text()
    for fact in ".SH RUN", ".SH CONFORM", r"\-\-junit FILE", r"\-\-ifm_name":
        assert fact in page


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("con", "conform"),
        ("run --dump", "--dump-intermediates"),
        ("dump --stage ll", "llvm llvm-opt"),
        ("--ofm_n", "--ofm_name"),
    ],
)
def test_completion(prefix, typed, offered):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _tosa_jit "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    completion = prefix / "share/bash-completion/completions/tosa-jit"
    assert (
        output("bash", "-c", script, completion, prefix / "bin/tosa-jit", *typed.split()).strip() == offered
    )


@pytest.mark.parametrize(
    "page", ["README.md", "docs/command-line.md", "docs/reference-model.md", "docs/ahead-of-time.md"]
)
def test_the_manual_s_sessions_print_what_they_show(prefix, tmp_path, page):
    """In a console block, a line that ends in "..." stands for any line that starts so."""
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
    environment = os.environ | {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    steps = "".join(code_blocks(page, "console")).replace("$ tools/run", "$ tosa-jit").split("$ ")[1:]
    assert steps
    for step in steps:
        line, *want = step.splitlines()
        got = output(line, shell=True, cwd=tmp_path, env=environment, stderr=subprocess.STDOUT)
        pattern = "".join(
            re.escape(w[:-3]) + ".*\n" if w.endswith("...") else re.escape(w) + "\n" for w in want
        )
        assert re.fullmatch(pattern, got), f"{line}\n{got}"


def test_debian_package(tosa_jit, tmp_path):
    quick = "CPACK_DEBIAN_COMPRESSION_TYPE=zstd"
    output("cpack", "--config", tosa_jit.with_name("CPackConfig.cmake"), "-B", tmp_path, "-D", quick)
    (package,) = tmp_path.glob("*.deb")
    depends = output("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libllvm", "libcjson1", "libc6")), depends
    output("dpkg-deb", "--extract", package, tmp_path / "root")
    assert "1 passed" in output(tmp_path / "root/usr/bin/tosa-jit", "conform", EXAMPLE)


def test_the_readme_s_first_command_works_from_any_folder(tosa_jit, tmp_path):
    if tosa_jit.parent.resolve() != ROOT / "build":
        pytest.skip("tools/run uses build/, and another build is being tested")
    assert output(ROOT / "tools/run", "run", EXAMPLE, cwd=tmp_path).startswith("edges: int8")


def test_the_drawing_boxes_fused_operators(prefix):
    drawing = output(prefix / "bin/tosa-jit", "dump", EXAMPLE, "--stage", "dot")
    boxes = [part.split("\n  }")[0] for part in drawing.split("subgraph cluster_")[1:]]
    assert any("CONV2D" in box and "RESCALE" in box for box in boxes)


def test_a_diagnostic_shows_the_exporter_s_location(prefix, tmp_path):
    graph = tmp_path / "graph.json"
    graph.write_text("""{
      version: {_major: 1, _minor: 0, _patch: 0, _draft: false},
      regions: [{name: "main", blocks: [{
        name: "main", inputs: ["x"], outputs: ["y"],
        tensors: [{name: "x", shape: [2], type: "FP32"}, {name: "y", shape: [3], type: "FP32"}],
        operators: [{op: "ABS", attribute_type: "AbsAttribute", attribute: {}, inputs: ["x"], outputs: ["y"],
                     location: {text: "model.py:12"}}]}]}]}""")
    done = subprocess.run(
        [prefix / "bin/tosa-jit", "check", graph], capture_output=True, text=True, check=False
    )
    assert done.returncode == 2
    assert "(ABS -> y) at model.py:12:" in done.stderr
